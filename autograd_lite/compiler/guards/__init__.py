"""The checks that say when a recorded program still does what its function would do.

`checks` writes a line for each step of the survey in `tracing/reach`. `twins` copies what leads to
an array, so that the recording sees stand-ins and nobody else does. `recording` joins the two.
"""

from .recording import Guards
from .source import Miss, Source

__all__ = ["Guards", "Miss", "Source"]
