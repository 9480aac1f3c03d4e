"""Kernels that walk over elements: a fused chain of elementwise operations, and a reduction."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import arithmetic
from .arithmetic import Operation
from .ir import BOOL, FLOAT64, DType, Vector
from .machine import Target
from .words import Index
from .writer import Pointer, Writer

MOST_SHORT_TERMS = 64  # in each lane of a sum that may stay in float32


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


def places(*axes: Axis) -> int:
    return math.prod(axis.size for axis in axes)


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

    Values are numbered as they appear: the loaded ones, the `constants`, and one for each line.
    With `in_place` it writes over what it reads, and so must compute no element twice.
    """

    axes: tuple[Axis, ...]
    dtypes: tuple[DType, ...]
    constants: tuple[float, ...]
    lines: tuple[tuple[Operation, tuple[int, ...]], ...]
    stored: tuple[int, ...]
    in_place: bool

    def text(self, target: Target) -> str:
        writer, last = Writer(*self.dtypes), self.axes[-1]
        loaded = len(self.dtypes) - len(self.stored)
        used = [x for line in self.lines for x in zip(line[1], line[0].dtypes, strict=True)]
        least = 1 if {0, 1}.issuperset(last.strides) and last.size >= target.vector_bytes else 4
        width = target.vector_bytes // max(least, *(dtype.itemsize for _, dtype in used))
        # Several vectors at a time keep the processor busy while one waits for a long chain.
        lanes = _widest(last.size, width, 2)

        def still(at: Sequence[Pointer], axes: Sequence[Axis]) -> dict[Any, Vector]:
            """What stays the same along `axes` is loaded and cast before their loops."""
            same = {i for i in range(loaded) if not any(axis.strides[i] for axis in axes)}
            return {(i, dtype): at[i].load().cast(dtype) for i, dtype in used if i in same}

        def piece(starts: Sequence[Pointer], fixed: Any, start: Index, lanes: int = lanes) -> None:
            here = moved(starts, start, last)
            values = [here[i].load(lanes, last.strides[i]) for i in range(loaded)]
            values += [writer.constant(x, FLOAT64, lanes) for x in self.constants]
            for operation, args in self.lines:
                operands = [
                    fixed[i, dtype].spread(lanes) if (i, dtype) in fixed else values[i]
                    for i, dtype in zip(args, operation.dtypes, strict=True)
                ]
                values.append(operation.emit(*operands))
            for i, value in enumerate(self.stored, start=loaded):
                here[i].store(values[value], last.strides[i])

        def row(starts: Sequence[Pointer]) -> None:
            walk(last.size, lanes, partial(piece, starts, still(starts, [last]) | numbers))

        # A loop over a short row would cost more than a line or two.
        is_slight = len(self.lines) <= 2 and last.size <= 4 * lanes and len(self.axes) > 1
        walk: Any = writer.written_out if is_slight else writer.covering
        walk = writer.tiles if self.in_place else walk
        numbers = still(writer.operands, self.axes)
        nest(self.axes[:-1], writer.operands, row)
        return writer.text()


def _widest(size: int, width: int, most: int) -> int:
    """The lanes of up to `most` vectors, with which covering `size` repeats little work."""
    while most > 1 and (size < most * width or -size % (most * width) > -size % width + size / 8):
        most //= 2
    return min(size, most * width)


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
    """Reduces its first operand into its second. Long sums of floats are made in float64."""

    reduction: Reduction
    kept: tuple[Axis, ...]
    reduced: tuple[Axis, ...]
    dtypes: tuple[DType, DType]

    def text(self, target: Target) -> str:
        writer, combine, dtype = Writer(*self.dtypes), self.reduction.combine, self.dtypes[1]
        kept, reduced, terms = self.kept[-1], self.reduced[-1], places(*self.reduced)
        is_across = kept.size > 1 and (kept.strides[0] == 1 or reduced.size < 4)
        # Several registers, so that additions overlap.
        along = min(target.vector_bytes // 2, 1 << reduced.size.bit_length() - 1)
        is_long = terms > MOST_SHORT_TERMS * (1 if is_across else along)
        if self.reduction == TOTAL and dtype.kind == "f" and is_long:
            dtype = FLOAT64
        across = _widest(kept.size, target.vector_bytes // max(4, dtype.itemsize), 4)
        identity = self.reduction.identity_in(dtype)
        first = [writer.constant(identity, dtype, across if is_across else along)]

        def several(pointers: Sequence[Pointer], start: Index) -> None:
            """A lane for each of several results."""

            def include(here: Sequence[Pointer], total: Vector) -> list[Vector]:
                return [combine(total, here[0].load(across, kept.strides[0]).cast(dtype))]

            here = moved(pointers, start, kept)
            here[1].store(nest(self.reduced, here, include, first)[0], kept.strides[1])

        def row(here: Sequence[Pointer], total: Vector) -> list[Vector]:
            """All the lanes for one result."""

            def include(i: Index, fresh: Callable[..., Vector], total: Vector) -> list[Vector]:
                x = here[0].moved(i, reduced.strides[0]).load(along, reduced.strides[0])
                return [combine(total, fresh(x.cast(dtype)))]

            return writer.once_each(reduced.size, along, identity, include, [total])

        def results(at: Sequence[Pointer]) -> None:
            if is_across:
                writer.covering(kept.size, across, partial(several, at))
            else:
                at[1].store(nest(self.reduced[:-1], at, row, first)[0].folded(combine))

        nest(self.kept[:-1] if is_across else self.kept, writer.operands, results)
        return writer.text()
