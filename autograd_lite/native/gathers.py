"""Kernels that follow index arrays, and the one that checks them first."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

from .arithmetic import add
from .ir import BOOL, INT, DType, Vector
from .loops import Axis, moved, nest
from .machine import Target
from .words import Index
from .writer import Pointer, Writer


class Extent(NamedTuple):
    """The axis that an index array runs along."""

    size: int
    stride: int


class Move(enum.Enum):
    GET = enum.auto()
    SET = enum.auto()
    ADD = enum.auto()


class IndexKernel(NamedTuple):
    """Moves elements from or to its first operand, in order. The second is the other side.

    Each further operand holds indices, which choose a place in the first along one of `extents`.
    """

    move: Move
    axes: tuple[Axis, ...]
    extents: tuple[Extent, ...]
    dtypes: tuple[DType, ...]

    def text(self, target: Target) -> str:
        writer, last = Writer(*self.dtypes), self.axes[-1]
        chosen_stride, other_stride, *index_strides = last.strides
        # Lanes must be evenly spaced, and no two may write one place.
        is_line = chosen_stride != 0 and not any(index_strides)
        width = target.vector_bytes // max(4, self.dtypes[0].itemsize) if is_line else 1

        def row(starts: Sequence[Pointer]) -> None:
            if is_line:
                starts = [self._located(starts), *starts[1:]]

            def piece(start: Index, lanes: int) -> None:
                here = moved(starts, start, last)
                chosen = here[0] if is_line else self._located(here)
                if self.move is Move.GET:
                    here[1].store(chosen.load(lanes, chosen_stride), other_stride)
                    return
                x = here[1].load(lanes, other_stride).cast(chosen.dtype)
                if self.move is Move.ADD:
                    x = add(chosen.load(lanes, chosen_stride), x)
                chosen.store(x, chosen_stride)

            writer.tiles(last.size, width, piece)

        nest(self.axes[:-1], writer.operands, row)
        return writer.text()

    def _located(self, pointers: Sequence[Pointer]) -> Pointer:
        place = pointers[0]
        for indices, (size, stride) in zip(pointers[2:], self.extents, strict=True):
            i = place.writer.word(f"extractelement {indices.load().cast(INT)}, i32 0")
            end = place.writer.size(size)
            i = (i < 0).choose(i + end, i)
            # They were checked, but another thread may have written to them since.
            place = place.moved(((i > -1) & (i < end)).choose(i, 0), stride)
        return place


class CheckKernel(NamedTuple):
    """Stops the program unless every element of its operand is in `range(low, high)`."""

    axes: tuple[Axis, ...]
    low: int
    high: int
    dtype: DType

    def text(self, target: Target) -> str:
        writer = Writer(self.dtype)
        low, high = (writer.assembled([writer.size(x)], INT) for x in (self.low, self.high))

        def include(here: Sequence[Pointer], fails: Vector) -> list[Vector]:
            x = here[0].load().cast(INT)
            return [fails | x.test("<", low) | x.test(">=", high)]

        start = writer.constant(False, BOOL, 1)
        [fails] = nest(self.axes, writer.operands, include, [start])
        return writer.text(fails.cast(INT).lane(0))
