"""A copy whose source and target are dense along different axes, a square at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from .ir import DType, Vector
from .loops import Axis, merged_axes, nest
from .machine import Target
from .memory import View
from .tiles import Matrix
from .words import Index
from .writer import Pointer, Writer

FAR = 2048  # bytes


class TransposeKernel(NamedTuple):
    """The source is dense along `rows`, and the target along `columns`."""

    outer: tuple[Axis, ...]
    rows: Axis
    columns: Axis
    dtype: DType

    def text(self, target: Target) -> str:
        writer, rows, columns = Writer(self.dtype, self.dtype), self.rows, self.columns
        # Lines that lie far apart evict each other, so each is best read whole.
        widest = 16 if columns.strides[0] * self.dtype.itemsize >= FAR else 8
        most = min(target.vector_bytes // self.dtype.itemsize, widest, rows.size, columns.size)
        side = 1 << most.bit_length() - 1

        def matrix(pointers: Sequence[Pointer]) -> None:
            source, result = map(Matrix, pointers, rows.strides, columns.strides)
            copy_by_squares(source, result, rows.size, columns.size, side)

        nest(self.outer, writer.operands, matrix)
        return writer.text()


def transposing(source: View, target: View) -> TransposeKernel | None:
    """The kernel for this copy, if it is a transpose with room for squares."""
    if len(source.shape) < 2 or source.dtype != target.dtype:
        return None
    *outer, columns = merged_axes(source.shape, [source.strides, target.strides])
    rows = next((axis for axis in outer if axis.strides[0] == 1), None)
    if rows is None or columns.strides[0] in (0, 1) or columns.strides[1] != 1:
        return None
    outer.remove(rows)
    is_roomy = min(rows.size, columns.size) >= 4
    return TransposeKernel(tuple(outer), rows, columns, source.dtype) if is_roomy else None


def copy_by_squares(source: Matrix, target: Matrix, rows: Index, columns: Index, side: int) -> None:
    """The source's columns are dense, and the target's rows."""

    def square(i: Index, j: Index) -> None:
        old, new = source.moved(i, j), target.moved(i, j)
        for row, line in enumerate(_transposed([old.at(0, c).load(side) for c in range(side)])):
            new.at(row, 0).store(line)

    covering = source.start.writer.covering
    covering(rows, side, lambda i: covering(columns, side, lambda j: square(i, j)))


def _transposed(lines: list[Vector]) -> list[Vector]:
    """Swap the two blocks off the diagonal, then the like within each block, and so on."""
    side = half = len(lines)
    while half := half // 2:
        upper = [side + j - half if j & half else j for j in range(side)]
        lower = [lane + half for lane in upper]
        lines = [
            lines[i & ~half].picked(lower if i & half else upper, lines[i | half])
            for i in range(side)
        ]
    return lines
