"""A copy whose source and target are dense along different axes, a square at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from .ir import Vector
from .loops import Work, nest
from .machine import Target
from .memory import Axes, View, merged_axes
from .words import Index
from .writer import Matrix, Writer

FAR = 2048  # bytes


@dataclass(frozen=True)
class Transpose(Work):
    def loops(self, views: Sequence[View]) -> tuple[Axes, Axes]:
        """The target is dense along the last axis, and the source along the inner one."""
        axes = list(merged_axes(views))
        rows = axes.pop([axis.strides[0] for axis in axes].index(1))
        return tuple(axes), (rows,)

    def write(self, writer: Writer, axes: Axes, inner: Axes, target: Target) -> None:
        [rows], columns, itemsize = inner, axes[-1], writer.operands[0].dtype.itemsize
        # Lines that lie far apart evict each other, so each is best read whole.
        widest = 16 if columns.strides[0] * itemsize >= FAR else 8
        most = min(target.vector_bytes // itemsize, widest, rows.size, columns.size)
        for pointers in nest(axes[:-1], writer.operands):
            source, result = map(Matrix, pointers, rows.strides, columns.strides)
            copy_by_squares(source, result, rows.size, columns.size, most)


def is_transpose(source: View, target: View) -> bool:
    """Whether this copy is one, and has room for squares."""
    if len(source.shape) < 2 or source.dtype != target.dtype:
        return False
    *outer, (columns, (step, its_step)) = merged_axes([source, target])
    rows = next((size for size, strides in outer if strides[0] == 1), 0)
    return min(rows, columns) >= 4 and step not in (0, 1) and its_step == 1


def copy_by_squares(source: Matrix, target: Matrix, rows: Index, columns: Index, most: int) -> None:
    """The source's columns are dense, and the target's rows. A square's side is at `most` this."""
    writer, side = source.start.writer, 1 << most.bit_length() - 1
    for i, _ in writer.covering(rows, side):
        for j, _ in writer.covering(columns, side):
            old, new = source.moved(i, j), target.moved(i, j)
            for row, line in enumerate(_transposed([old.at(0, c).load(side) for c in range(side)])):
                new.at(row, 0).store(line)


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
