"""Who may overwrite an array. An array that anybody else holds or views keeps its numbers.

This is the one place that reads reference counts.
"""

from collections.abc import Callable, Sequence
from sys import getrefcount
from typing import Any

import numpy as np

from .operands import Operand, xp

# The locks of the steps that are overwriting arrays now. A step adds its own before it asks who
# holds them, so that whoever takes an array later waits until it is whole.
overwriting: set[Any] = set()


def _references_when_unshared() -> int:
    holder = [np.empty(0)]
    return max(map(getrefcount, tuple(holder)))


_UNSHARED = _references_when_unshared()


def unshared(arrays: Sequence[Any], copy: Callable[[Any], Any] = np.array) -> Sequence[Any]:
    """`arrays`, with a `copy` of each that more than its node and this tuple refer to."""
    if not arrays or max(map(getrefcount, arrays)) <= _UNSHARED:
        return arrays
    counts = list(map(getrefcount, arrays))
    return [copy(x) if count > _UNSHARED else x for x, count in zip(arrays, counts, strict=True)]


def writable(holder: Any) -> Any:
    """The array of a node or a cell, replaced by a copy if overwriting it could be noticed."""
    [array] = unshared((holder.data,))
    if not (array.flags.owndata and array.flags.carray):
        array = array.copy()
    holder.data = array
    return array


def handed_out(array: Any) -> Any:
    """`array`, for the user to keep, once no other thread is in the middle of writing it."""
    for lock in tuple(overwriting):
        with lock:
            pass
    return array


def owned(result: Any) -> Any:
    """An operation's result as a node keeps it: an array that is no view of another."""
    if isinstance(result, np.ndarray) and result.base is None:
        return result
    return xp.copy(result) if isinstance(result, Operand) else np.array(result)
