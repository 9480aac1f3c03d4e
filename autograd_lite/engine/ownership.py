"""Who may overwrite an array. An array that anybody else holds or views keeps its numbers.

This is the one place that acts on reference counts.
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


def is_held(node: Any) -> bool:
    """Whether anything but `node` could write into its array, or into a view of it."""
    return node.data.flags.writeable and getrefcount(node.data) > 2  # the node's, and this call's


def is_in_graph(tensor: Any) -> bool:
    """Whether the node of `tensor` was computed, or more than its handle and memory refer to it."""
    return bool(tensor._node.inputs) or getrefcount(tensor._node) > 2 + (tensor._alias is not None)


def writable(holder: Any) -> Any:
    """The array of a node, replaced by a copy if overwriting it could be noticed."""
    if is_held(holder) or not (holder.data.flags.owndata and holder.data.flags.carray):
        holder.data = holder.data.copy()
    return holder.data


def read_only(array: Any) -> Any:
    """A view of `array`, for the user to keep where a write would be lost."""
    view = array.view()
    view.flags.writeable = False
    return view


def owned(result: Any) -> Any:
    """An operation's result as a node keeps it: an array that is no view of another."""
    if isinstance(result, np.ndarray) and result.base is None:
        return result
    if isinstance(result, Operand):
        return xp.copy(result)
    # A broadcast array is laid out as NumPy would lay out what is computed from it.
    return np.positive(result) if 0 in getattr(result, "strides", ()) else np.array(result)
