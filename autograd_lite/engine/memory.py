"""What NumPy would share between a tensor and its views. Nodes themselves never share memory.

Each such tensor has a *shadow*: an array of booleans on which NumPy's own functions have made the
same view. It tells which cells of the whole the tensor shows.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .changes import loans
from .locks import new_lock
from .markers import EDITED
from .modes import mode, switched, unsupported
from .nodes import ArrayNode
from .operands import xp
from .patches import Patches, picked

Array = np.ndarray[Any, Any]

FEW_WRITES, FEW_CELLS, SMALL_SHARE = 8, 256, 1 / 8
writing = new_lock()  # so that threads can fill different cells of one tensor


class Memory:
    """The `whole` tensor as of its last use, and the `patches` written into it since.

    `version` counts the writes.
    """

    def __init__(self, tensor: Any) -> None:
        self.whole = tensor._node
        self.on = tensor._on
        self.tracer = mode().tracer
        self.shadow: Array = np.empty_like(self.whole.outline, bool)
        self.patches: Patches | None = None
        self.version = 0
        self.patches_from = FEW_WRITES  # the version from which small writes become patches
        self.is_bypassed = False
        self.swap: Any = None, None  # the second half of a swap of two rows, and what it writes
        self._views = (-1, 0)

    @functools.cached_property
    def numbers(self) -> Array:
        numbers = np.empty_like(self.shadow, np.intp)
        numbers[...] = np.arange(numbers.size).reshape(numbers.shape)
        return numbers

    def through(self, shadow: Array, whole: Array) -> Array:
        """The view of the array `whole` that `shadow` is of this memory's own."""
        width = whole.itemsize
        if whole.strides != tuple(stride * width for stride in self.shadow.strides):
            given, whole = whole, np.empty_like(self.shadow, whole.dtype)
            whole[...] = given
        start, origin = (x.__array_interface__["data"][0] for x in (shadow, self.shadow))
        strides = [stride * width for stride in shadow.strides]
        offset = (start - origin) * width
        return np.ndarray(shadow.shape, whole.dtype, whole.ravel("K"), offset, strides)

    def settled(self) -> ArrayNode:
        """One node for the whole, with every patch in it."""
        with writing:
            if self.patches is not None:
                if len(self.patches.pieces) <= FEW_WRITES:  # whole uses come between the writes
                    self.patches_from = 2 * self.version
                with switched(grad=True, tracer=self.tracer):
                    self.hold(self.patches.joined())
        return self.whole  # type: ignore[no-any-return]

    def hold(self, tensor: Any) -> None:
        """Make `tensor` the whole. What is computed from that takes its layout, as in NumPy."""
        self.whole, self.patches = laid_out(tensor, self.shadow)._settled(), None

    def read(self, cells: Any) -> Any:
        """A tensor of these cells, at a cost in proportion to their number."""
        if self.patches is None:
            return picked(self.on(self.whole), cells)
        self.is_bypassed = True
        return self.patches.read(cells)

    def is_tracked(self) -> bool:
        return bool(self.whole.requires_grad or (self.patches and self.patches.is_tracked))

    def changed(self) -> None:
        self.version += 1
        self.is_bypassed = False

    def puts_off(self, size: int) -> bool:
        """Whether a new view should wait for its use. Each is a copy, and `t.T[i]` needs none."""
        if size <= FEW_CELLS or mode().tracer is not None:
            return False
        born, count = self._views
        self._views = self.whole.born, count + 1 if born == self.whole.born else 1
        return self._views[1] > FEW_WRITES


@dataclass(slots=True, eq=False, repr=False)
class Alias:
    """One tensor's place in a memory. Its node shows the version that it has `seen`."""

    memory: Memory
    shadow: Array
    seen: int
    is_whole: bool = False
    is_exact: bool = True  # false if a traced number says where the view lies
    grad: bool = True  # false for a view of tracked numbers that was taken under `no_grad`
    origin: Any = None  # for a view made by indexing: the source's alias, key and arrays
    make: Any = None  # for one that has been put off: its function of the whole
    is_bypassed: bool = False  # whether parts of it were read straight from the whole

    def cells(self) -> Array:
        """For each of its elements, the flat index of its cell in the whole."""
        if not self.is_exact:
            raise unsupported(
                "This is a view at an index that changes from call to call, so a write to it or to "
                "its source cannot be followed. Write t[i, j] = x for t[i][j] = x, or use .copy()."
            )
        numbers = self.memory.numbers
        return numbers if self.is_whole else self.memory.through(self.shadow, numbers)

    def check_gradient_is_whole(self) -> None:
        if self.is_bypassed or self.memory.is_bypassed:
            raise RuntimeError(
                "This tensor has no .grad of its own: it was read piece by piece, so the gradients "
                "went straight to where the pieces came from. To see it, write `t = t.copy()` "
                "before reading it."
            )

    def is_stale(self, node: Any) -> bool:
        """Whether the numbers have changed since `node` was made to show them."""
        memory, whole = self.memory, self.memory.whole
        if self.seen != memory.version:
            return True
        if self.is_whole or memory.patches is not None:
            return False
        if whole.born > node.born and (not whole.inputs or whole.op is EDITED):
            return True  # by `.data =`, an optimizer's step or a load
        loan = loans.get(id(whole))
        if loan is None or not self.is_exact or not loan.was_held_since(whole, node.born):
            return False
        return bool(memory.through(self.shadow, whole.data).tobytes() != node.data.tobytes())

    def refreshed(self) -> ArrayNode:
        if self.is_whole:
            return self.memory.settled()
        with switched(grad=self.grad, tracer=self.memory.tracer):
            if self.make is not None:
                return self.make(self.memory.on(self.memory.settled()))._settled()  # type: ignore[no-any-return]
            if self.is_exact or self.origin is None:
                return self.memory.read(self.cells())._node  # type: ignore[no-any-return]
            source, key, arrays = self.origin
            return xp.index(self.memory.on(source.refreshed()), *arrays, key=key)._node  # type: ignore[no-any-return]


def laid_out(x: Any, like: Array) -> Any:
    """`x`, or a copy whose axes lie in memory as `like`'s do. That decides what is a view."""
    if like.flags.c_contiguous:
        return x
    order = _order(like)
    if order == _order(np.empty_like(x._node.outline if getattr(x, "_rank", 0) else x, bool)):
        return x
    rows = xp.astype(xp.transpose(x, axes=tuple(order)), dtype=x.dtype)
    return xp.copy(xp.transpose(rows, axes=tuple(map(order.index, range(like.ndim)))))


def _order(array: Array) -> list[int]:
    return sorted(range(array.ndim), key=lambda axis: -array.strides[axis])


def alias_of(tensor: Any) -> Alias:
    if tensor._alias is None:
        memory = Memory(tensor)
        with writing:
            tensor._alias = tensor._alias or Alias(memory, memory.shadow, 0, is_whole=True)
    return tensor._alias  # type: ignore[no-any-return]
