"""Kernels that walk along axes: what they share, a fused chain of operations, and a reduction."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .arithmetic import Emitter, Operation, add, maximum, minimum
from .ir import BOOL, FLOAT64, DType, Vector, constant
from .machine import Target
from .memory import Axes, Axis, Shape, View, blank, merged_axes
from .words import Index
from .writer import Pointer, Writer

MOST_SHORT_TERMS = 64  # in each lane of a sum that may stay in float32


class Work:
    """What a kernel does, whatever the sizes and strides of its operands. The target comes last."""

    def loops(self, views: Sequence[View]) -> tuple[Axes, Any]:
        """The axes along which a kernel might be cut, and what else it must know of the views."""
        return merged_axes(views), ()

    def write(self, writer: Writer, axes: Axes, inner: Any, target: Target) -> Vector | None:
        """Gives whether the program must stop, if that can happen."""
        raise NotImplementedError


class Walk(NamedTuple):
    """The kernel that does some `work` on operands of these `dtypes`, by its `loops`."""

    work: Work
    axes: Axes
    inner: Any
    dtypes: tuple[DType, ...]

    def __call__(self, target: Target) -> str:
        writer = Writer(*self.dtypes)
        return writer.finished(self.work.write(writer, self.axes, self.inner, target))


def places(*axes: Axis) -> int:
    return math.prod(axis.size for axis in axes)


def moved(pointers: Sequence[Pointer], i: Index, axis: Axis) -> list[Pointer]:
    return [p.moved(i, stride) for p, stride in zip(pointers, axis.strides, strict=True)]


def nest(
    axes: Sequence[Axis], pointers: list[Pointer], carried: list[Vector] | None = None
) -> Iterator[list[Pointer]]:
    """A loop for each of the `axes`. Gives the pointers at each place."""
    if not axes:
        yield pointers
        return
    for i in pointers[0].writer.loop(axes[0].size, carried):
        yield from nest(axes[1:], moved(pointers, i, axes[0]), carried)


@dataclass(frozen=True)
class Chain(Work):
    """Loads its first operands, runs `lines` on them, and stores the values numbered `stored`.

    Values are numbered as they appear: the loaded ones, the `constants`, and one for each line.
    With `in_place` it writes over what it reads, and so must compute no element twice.
    """

    constants: tuple[float, ...]
    lines: tuple[tuple[Operation, tuple[int, ...]], ...]
    stored: tuple[int, ...]
    in_place: bool

    def write(self, writer: Writer, axes: Axes, inner: Any, target: Target) -> None:
        last, loaded = axes[-1], len(writer.operands) - len(self.stored)
        used = [x for line in self.lines for x in zip(line[1], line[0].dtypes, strict=True)]
        least = 1 if {0, 1}.issuperset(last.strides) and last.size >= target.vector_bytes else 4
        width = target.vector_bytes // max(least, *(dtype.itemsize for _, dtype in used))
        # Several vectors at a time keep the processor busy while one waits for a long chain.
        widest = _widest(last.size, width, 2)

        def still(at: Sequence[Pointer], axes: Sequence[Axis]) -> dict[Any, Vector]:
            """What stays the same along `axes` is loaded and cast before their loops."""
            same = {i for i in range(loaded) if not any(axis.strides[i] for axis in axes)}
            return {(i, dtype): at[i].load().cast(dtype) for i, dtype in used if i in same}

        # A loop over a short row would cost more than a line or two.
        is_slight = len(self.lines) <= 2 and last.size <= 4 * widest and len(axes) > 1
        along = writer.written_out if is_slight else writer.covering
        along = writer.tiles if self.in_place else along
        numbers = still(writer.operands, axes)
        for row in nest(axes[:-1], writer.operands):
            fixed = still(row, [last]) | numbers
            for start, lanes in along(last.size, widest):
                here = moved(row, start, last)
                values = [here[i].load(lanes, last.strides[i]) for i in range(loaded)]
                values += [constant(writer, x, FLOAT64, lanes) for x in self.constants]
                for operation, args in self.lines:
                    operands = [
                        fixed[i, dtype].spread(lanes) if (i, dtype) in fixed else values[i]
                        for i, dtype in zip(args, operation.dtypes, strict=True)
                    ]
                    values.append(operation.emit(*operands))
                for i, value in enumerate(self.stored, start=loaded):
                    here[i].store(values[value], last.strides[i])


def _widest(size: int, width: int, most: int) -> int:
    """The lanes of up to `most` vectors, with which covering `size` repeats little work."""
    while most > 1 and (size < most * width or -size % (most * width) > -size % width + size / 8):
        most //= 2
    return min(size, most * width)


def _identity(combine: Emitter, dtype: DType) -> float:
    """The result for no elements."""
    if combine not in (maximum, minimum):
        return 1 if combine is operator.and_ else 0
    least, greatest = (0, 1) if dtype == BOOL else (-math.inf, math.inf)
    if dtype.kind in "iu":
        least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
    return least if combine is maximum else greatest


@dataclass(frozen=True)
class Reduce(Work):
    """Along these `axes` of its operand. Long sums of floats are made in float64."""

    combine: Emitter  # `add`, `maximum`, `minimum`, `and_` or `or_`
    axes: Shape

    def loops(self, views: Sequence[View]) -> tuple[Axes, Axes]:
        source, result = views
        kept = source.transposed([i for i in range(len(source.shape)) if i not in self.axes])
        reduced = source.transposed(sorted(self.axes, key=lambda i: -abs(source.strides[i])))
        return merged_axes([kept, blank(kept.shape, result.dtype)]), merged_axes([reduced])

    def write(self, writer: Writer, axes: Axes, inner: Axes, target: Target) -> None:
        combine, dtype = self.combine, writer.operands[1].dtype
        kept, (size, [stride]) = axes[-1], inner[-1]
        is_across = kept.size > 1 and (kept.strides[0] == 1 or size < 4)
        # Several registers, so that additions overlap.
        along = min(target.vector_bytes // 2, 1 << size.bit_length() - 1)
        is_long = places(*inner) > MOST_SHORT_TERMS * (1 if is_across else along)
        if combine is add and dtype.kind == "f" and is_long:
            dtype = FLOAT64
        identity = _identity(combine, dtype)
        if is_across:  # a lane for each of several results
            widest = _widest(kept.size, target.vector_bytes // max(4, dtype.itemsize), 4)
            for row in nest(axes[:-1], writer.operands):
                for start, lanes in writer.covering(kept.size, widest):
                    source, result = moved(row, start, kept)
                    total = [constant(writer, identity, dtype, lanes)]
                    for [x] in nest(inner, [source], total):
                        total[0] = combine(total[0], x.load(lanes, kept.strides[0]).cast(dtype))
                    result.store(total[0], kept.strides[1])
            return
        for source, result in nest(axes, writer.operands):  # all the lanes for one result
            total = [constant(writer, identity, dtype, along)]
            for [line] in nest(inner[:-1], [source], total):
                for i, fresh in writer.once_each(size, along, identity, total):
                    terms = line.moved(i, stride).load(along, stride)
                    total[0] = combine(total[0], fresh(terms.cast(dtype)))
            result.store(total[0].folded(combine))
