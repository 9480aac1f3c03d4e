"""The checks that say when a recorded program still does what its function would do.

`checks` writes a line for each step of the survey in `tracing/reach`. `twins` adds a copy of what
is met, so that the recording sees stand-ins and nobody else does. `recording` adds the stand-ins.
"""

from .recording import Guards
from .source import Miss, Source

__all__ = ["Guards", "Miss", "Source"]
