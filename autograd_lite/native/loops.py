"""Kernels that walk over elements: a fused chain of elementwise operations, and a reduction."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import arithmetic
from .arithmetic import Operation
from .ir import BOOL, FLOAT64, DType, Vector
from .machine import Target
from .writer import Index, Pointer, Writer

# A loop of this many rounds is written twice over. A shorter one would not repay the compiling.
WORTH_UNROLLING = 2**11


class Axis(NamedTuple):
    """One loop, with each operand's stride along it."""

    size: int
    strides: tuple[int, ...]


def merged_axes(shape: Sequence[int], strides: Sequence[Sequence[int]]) -> tuple[Axis, ...]:
    """As few loops as visit `shape` in order, for operands with these strides. At least one."""
    axes: list[Axis] = []
    for size, *steps in zip(shape, *strides, strict=True):
        if axes and all(a == size * b for a, b in zip(axes[-1].strides, steps, strict=True)):
            axes[-1] = Axis(axes[-1].size * size, tuple(steps))
        elif size != 1:
            axes.append(Axis(size, tuple(steps)))
    return tuple(axes) or (Axis(1, (0,) * len(strides)),)


def moved(pointers: Sequence[Pointer], i: Index, axis: Axis) -> list[Pointer]:
    return [p.moved(i, stride) for p, stride in zip(pointers, axis.strides, strict=True)]


def nest(
    axes: Sequence[Axis],
    pointers: Sequence[Pointer],
    body: Callable[..., Any],
    carried: Sequence[Vector] = (),
) -> Any:
    """`carried = body(pointers, *carried)` at each place along `axes`."""
    if not axes:
        return body(pointers, *carried)

    def inner(i: Index, *carried: Vector) -> Any:
        return nest(axes[1:], moved(pointers, i, axes[0]), body, carried)

    return pointers[0].writer.loop(axes[0].size, inner, carried)


class MapKernel(NamedTuple):
    """Loads its first operands, runs `lines` on them, and stores the values numbered `stored`.

    Values are numbered as they appear: the loaded ones, then one for each line.
    """

    axes: tuple[Axis, ...]
    dtypes: tuple[DType, ...]
    lines: tuple[tuple[Operation, tuple[int, ...]], ...]
    stored: tuple[int, ...]

    def text(self, target: Target) -> str:
        writer, last = Writer(), self.axes[-1]
        pointers = [writer.operand(i, dtype) for i, dtype in enumerate(self.dtypes)]
        loaded = len(pointers) - len(self.stored)
        fixed = {
            i: pointers[i].load()
            for i in range(loaded)
            if not any(axis.strides[i] for axis in self.axes)
        }
        used = [dtype for operation, _ in self.lines for dtype in operation.dtypes]
        width = target.vector_bytes // max(4, *(dtype.itemsize for dtype in used))
        is_long = math.prod(axis.size for axis in self.axes) >= WORTH_UNROLLING * width
        # Numbers are cast before the loop.
        cast = {
            (i, dtype): fixed[i].cast(dtype)
            for operation, args in self.lines
            for i, dtype in zip(args, operation.dtypes, strict=True)
            if i in fixed
        }

        def piece(starts: Sequence[Pointer], start: Index, lanes: int) -> None:
            here = moved(starts, start, last)
            values = [here[i].load(lanes, last.strides[i]) for i in range(loaded)]
            for operation, args in self.lines:
                operands = [
                    cast[i, dtype].spread(lanes) if i in fixed else values[i]
                    for i, dtype in zip(args, operation.dtypes, strict=True)
                ]
                values.append(operation.emit(*operands))
            for i, value in enumerate(self.stored, start=loaded):
                here[i].store(values[value], last.strides[i])

        def row(starts: Sequence[Pointer]) -> None:
            # Two vectors at a time keep the processor busy while one waits for a long chain.
            paired = last.size - last.size % (2 * width) if is_long else 0
            writer.tiles(paired, 2 * width, functools.partial(piece, starts))
            rest = moved(starts, paired, last)
            writer.tiles(last.size - paired, width, functools.partial(piece, rest))

        nest(self.axes[:-1], pointers, row)
        return writer.text()


class Reduction(NamedTuple):
    """How two partial results combine, and the result for no elements."""

    combine: Callable[[Vector, Vector], Vector]
    identity: float

    def identity_in(self, dtype: DType) -> float:
        if dtype.kind == "f" or math.isfinite(self.identity):
            return self.identity
        least, greatest = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return least if self.identity < 0 else greatest


TOTAL = Reduction(arithmetic.add, 0)
GREATEST, LEAST = Reduction(arithmetic.maximum, -math.inf), Reduction(arithmetic.minimum, math.inf)


class ReduceKernel(NamedTuple):
    """Reduces its first operand into its second. Floats add up in float64."""

    reduction: Reduction
    kept: tuple[Axis, ...]
    reduced: tuple[Axis, ...]
    dtypes: tuple[DType, DType]

    def text(self, target: Target) -> str:
        writer, combine, dtype = Writer(), self.reduction.combine, self.dtypes[1]
        if self.reduction == TOTAL and dtype.kind == "f":
            dtype = FLOAT64
        identity = self.reduction.identity_in(dtype)
        width = target.vector_bytes // 2  # several registers, so that additions overlap
        kept, reduced = self.kept[-1], self.reduced[-1]

        def across(pointers: Sequence[Pointer]) -> None:
            """A lane for each of several results."""

            def piece(start: Index, lanes: int) -> None:
                def include(here: Sequence[Pointer], total: Vector) -> list[Vector]:
                    return [combine(total, here[0].load(lanes, kept.strides[0]).cast(dtype))]

                here = moved(pointers, start, kept)
                [total] = nest(
                    self.reduced, here, include, [writer.constant(identity, dtype, lanes)]
                )
                here[1].store(total, kept.strides[1])

            writer.tiles(kept.size, width, piece)

        def along(pointers: Sequence[Pointer]) -> None:
            """All the lanes for one result."""
            lanes = min(width, 1 << (reduced.size - 1).bit_length())
            whole, rest = divmod(reduced.size, lanes)

            def row(here: Sequence[Pointer], total: Vector) -> list[Vector]:
                def include(i: Index, total: Vector, count: int = lanes) -> list[Vector]:
                    x = here[0].moved(i, lanes * reduced.strides[0]).load(count, reduced.strides[0])
                    return [combine(total, x.cast(dtype).padded(lanes, identity))]

                [total] = writer.loop(whole, include, [total])
                return include(whole, total, rest) if rest else [total]

            start = writer.constant(identity, dtype, lanes)
            [total] = nest(self.reduced[:-1], pointers, row, [start])
            pointers[1].store(total.folded(combine))

        operands = [writer.operand(i, dtype) for i, dtype in enumerate(self.dtypes)]
        if kept.size > 1 and (kept.strides[0] == 1 or reduced.size < 4):
            nest(self.kept[:-1], operands, across)
        else:
            nest(self.kept, operands, along)
        return writer.text()
