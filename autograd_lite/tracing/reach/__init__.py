"""All that a function can reach, and whether a trace of it can stand for its later calls.

`names` reads what code names, `safe` lists what needs no watching, `places` reads and restores one
part of an object, and `survey` follows the names from object to object. `changes` tells the
function's changes from another thread's, and `repeats` is the test of `vmap` and `scan`.
"""

from .changes import Witness, other_threads
from .repeats import repeatable
from .survey import Found, Survey, Unwatchable

__all__ = ["Found", "Survey", "Unwatchable", "Witness", "other_threads", "repeatable"]
