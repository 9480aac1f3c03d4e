"""Buffers, strided views of them, and their places in one block of memory."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from .ir import FLOAT64, DType

ALIGNMENT = 64
ARENA = 0  # the slot of the program's own memory; the arrays of a call have the slots after it
OWN = -1  # stands for the memory of whichever thread runs a piece
Shape = tuple[int, ...]


@functools.lru_cache(maxsize=1024)
def dense_strides(shape: Shape) -> Shape:
    return tuple(0 if size == 1 else math.prod(shape[i + 1 :]) for i, size in enumerate(shape))


class Buffer:
    """Room for one dense array. It is written once, whole or in parts, and then only read."""

    __slots__ = ("_lender", "dtype", "offset", "shape", "slot", "value")

    def __init__(self, shape: Shape, dtype: DType, slot: int = ARENA, value: Any = None) -> None:
        self.shape = shape
        self.dtype = dtype
        self.slot = slot
        self.offset: int | None = None if slot == ARENA else 0
        self.value = value  # a constant's
        self._lender: Buffer | None = None

    @property
    def home(self) -> Buffer:
        """The buffer whose room this one has: itself, unless it has taken over another's."""
        return self._lender or self

    def take_over(self, other: Buffer) -> None:
        self._lender, self.slot, self.offset = other.home, other.slot, other.offset

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def whole(self) -> View:
        return View(self, 0, self.shape, dense_strides(self.shape))


class Register(Buffer):
    """One number on the scalar tape. A float32 or a boolean is kept as the equal float64."""

    __slots__ = ()

    def __init__(self, value: float | None = None) -> None:
        super().__init__((), FLOAT64, value=value)


class View(NamedTuple):
    """Elements of a buffer. `start` and `strides` count elements. Size 1 has stride 0."""

    buffer: Buffer
    start: int
    shape: Shape
    strides: Shape

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    def is_whole(self) -> bool:
        buffer, start, shape, strides = self
        return shape == buffer.shape and strides == dense_strides(shape) and not start

    def bounds(self, more_axes: Sequence[tuple[int, int]] = ()) -> tuple[int, int]:
        """The first and the last element in memory. `more_axes` are sizes with strides."""
        first = last = self.start
        for size, stride in (*zip(self.shape, self.strides, strict=True), *more_axes):
            if stride < 0:
                first += (size - 1) * stride
            else:
                last += (size - 1) * stride
        return first, last

    def place(self) -> tuple[int, int]:
        """The slot, and the offset in bytes. It is checked here that no element lies outside."""
        buffer = self.buffer
        assert buffer.offset is not None
        first, last = self.bounds()
        assert 0 in self.shape or 0 <= first <= last < math.prod(buffer.shape), "out of bounds"
        return buffer.slot, buffer.offset + self.start * buffer.dtype.itemsize

    def broadcast(self, shape: Shape) -> View:
        if shape == self.shape:
            return self
        in_front = (0,) * (len(shape) - len(self.shape))
        return View(self.buffer, self.start, shape, in_front + self.strides)

    def strided(self, shape: Shape, strides: Shape) -> View:
        steps = (0 if size == 1 else step for size, step in zip(shape, strides, strict=True))
        return View(self.buffer, self.start, shape, tuple(steps))

    def transposed(self, axes: Sequence[int]) -> View:
        shape, strides = (tuple(part[i] for i in axes) for part in (self.shape, self.strides))
        return View(self.buffer, self.start, shape, strides)

    def reshaped(self, shape: Shape) -> View | None:
        """The same elements in another shape, if strides can express that."""
        runs, strides = list(merged_axes([self])), []
        left, stride = 1, 0  # of the run of evenly spaced elements that is being cut up
        for size in reversed(shape):
            if left == 1 and size != 1:
                left, (stride,) = runs.pop()
            if left % size:
                return None
            strides.append(0 if size == 1 else stride)
            left, stride = left // size, stride * size
        return View(self.buffer, self.start, shape, tuple(reversed(strides)))

    def indexed(self, key: Sequence[Any]) -> View:
        """NumPy's basic indexing: integers, slices, None and `...`."""
        start, axes, old = self.start, [], zip(self.shape, self.strides, strict=True)
        for part in in_full(key, len(self.shape)):
            size, stride = (1, 0) if part is None else next(old)
            taken = range(size)[slice(None) if part is None else part]
            if isinstance(taken, int):
                start += taken * stride
            else:
                start += taken.start * stride
                axes.append((len(taken), taken.step * stride if len(taken) != 1 else 0))
        return View(self.buffer, start, tuple(n for n, _ in axes), tuple(s for _, s in axes))


def blank(shape: Shape, dtype: DType) -> View:
    """All of a new buffer."""
    return Buffer(shape, dtype).whole()


def in_full(key: Sequence[Any], ndim: int) -> list[Any]:
    """An index with a slice for each axis that it leaves to `...`, or does not reach."""
    named = sum(part is not None and part is not ... for part in key)
    at = next((i for i, part in enumerate(key) if part is ...), len(key))
    return [*key[:at], *[slice(None)] * (ndim - named), *key[at + 1 :]]


class Axis(NamedTuple):
    """One loop, with each operand's stride along it."""

    size: int
    strides: tuple[int, ...]


Axes = tuple[Axis, ...]


def merged_axes(views: Sequence[View], depth: int | None = None) -> Axes:
    """As few loops as visit the first `depth` axes of these views in order. At least one."""
    axes: list[Axis] = []
    for size, *steps in zip(views[0].shape[:depth], *(x.strides for x in views), strict=False):
        if axes and all(a == size * b for a, b in zip(axes[-1].strides, steps, strict=True)):
            axes[-1] = Axis(axes[-1].size * size, tuple(steps))
        elif size != 1:
            axes.append(Axis(size, tuple(steps)))
    return tuple(axes) or (Axis(1, (0,) * len(views)),)


class Arena:
    """Hands out offsets. A released buffer's room goes to the next one of its size."""

    def __init__(self) -> None:
        self.size = 0
        self.constants: list[Buffer] = []
        self._free: dict[int, list[int]] = defaultdict(list)

    def place(self, buffer: Buffer) -> None:
        if buffer.offset is not None:
            return
        if buffer.home is not buffer:
            self.place(buffer.home)
            buffer.offset = buffer.home.offset
            return
        room, is_constant = self._room(buffer), buffer.value is not None
        if self._free[room] and not is_constant:
            buffer.offset = self._free[room].pop()
        else:
            buffer.offset = self.size + -self.size % min(room, ALIGNMENT)
            self.size = buffer.offset + room
        if is_constant:
            self.constants.append(buffer)

    def place_within(self, buffer: Buffer, limit: int) -> bool:
        """Place `buffer`, unless the arena would grow past `limit`."""
        room = self._room(buffer)
        if fits := bool(self._free[room]) or self.size + room <= limit:
            self.place(buffer)
        return fits

    def release(self, buffer: Buffer) -> None:
        if buffer.slot == ARENA and buffer.value is None and buffer.offset is not None:
            self._free[self._room(buffer)].append(buffer.offset)

    @staticmethod
    def _room(buffer: Buffer) -> int:
        if type(buffer) is Register:
            return 8
        return max(buffer.nbytes + -buffer.nbytes % ALIGNMENT, ALIGNMENT)
