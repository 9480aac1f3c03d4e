"""Kernels that follow index arrays, and the one that checks them first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .arithmetic import add
from .ir import BOOL, INT, Vector, constant
from .loops import Work, moved, nest
from .machine import Target
from .memory import Axes
from .writer import Pointer, Writer

Move = Literal["get", "set", "add"]


@dataclass(frozen=True)
class Gather(Work):
    """Moves elements from its first operand to its target, in order. The others hold indices.

    Each of those chooses a place along one of the `extents`, which are sizes with strides.
    """

    move: Move
    extents: tuple[tuple[int, int], ...] = ()

    @property
    def side(self) -> int:
        """Whether the places are chosen in the first operand, 0, or in the target, −1."""
        return 0 if self.move == "get" else -1

    def write(self, writer: Writer, axes: Axes, inner: Any, target: Target) -> None:
        last, itemsize = axes[-1], writer.operands[self.side].dtype.itemsize
        stride, *index_strides, its_stride = last.strides
        # Lanes must be evenly spaced, and no two may write one place.
        is_line = last.strides[self.side] != 0 and not any(index_strides)
        width = target.vector_bytes // max(4, itemsize) if is_line else 1
        for starts in nest(axes[:-1], writer.operands):
            row = self._located(starts) if is_line else starts
            for start, lanes in writer.tiles(last.size, width):
                here = moved(row, start, last)
                source, *_, result = here if is_line else self._located(here)
                x = source.load(lanes, stride).cast(result.dtype)
                if self.move == "add":
                    x = add(result.load(lanes, its_stride), x)
                result.store(x, its_stride)

    def _located(self, pointers: Sequence[Pointer]) -> list[Pointer]:
        found = list(pointers)
        for indices, (size, stride) in zip(pointers[1:-1], self.extents, strict=True):
            i, end = indices.load().cast(INT).lane(0), indices.writer.size(size)
            i = (i < 0).choose(i + end, i)
            # They were checked, but another thread may have written to them since.
            found[self.side] = found[self.side].moved(((i > -1) & (i < end)).choose(i, 0), stride)
        return found


@dataclass(frozen=True)
class Check(Work):
    """Stops the program unless its operand, which is the target too, is in `range(low, high)`.

    Given an array that is not, `complain` raises.
    """

    low: int
    high: int
    complain: Callable[[Any], None] = field(compare=False)

    def write(self, writer: Writer, axes: Axes, inner: Any, target: Target) -> Vector:
        low, high = writer.number(self.low), writer.number(self.high)
        fails = [constant(writer, False, BOOL)]
        for here, _ in nest(axes, writer.operands, fails):
            x = here.load().cast(INT)
            fails[0] |= x.test("<", low) | x.test(">=", high)
        return fails[0]
