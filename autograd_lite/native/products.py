"""Matrix products, cut into tiles in an order that suits the caches."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from . import machine
from .ir import BOOL, INT, DType
from .loops import WORTH_UNROLLING, Axis, nest
from .machine import Target
from .tiles import Matrix, Tile
from .transposes import transposed
from .writer import Index, Pointer, Writer

TILE_ROWS = 6
SIDE = 8  # of the squares in which a transposed B is copied
SCRATCH_BYTES = 32 * 1024
LONGEST_SUM = 2**14  # terms. More, added one by one, would round too much.


def suits_dots(m: int, n: int, k: int, dtype: DType) -> bool:
    """Whether dot products are quicker than transposing B first, when B's columns are dense.

    Either way, the last vector of a line is partly idle. Adding up a vector's lanes costs about as
    much as three more terms, and the transpose as much as six more rows.
    """
    width = machine.host().vector_bytes // dtype.itemsize
    by_dots = (k + -k % width + 3 * width) / k
    return min(m, n) < 4 or by_dots < (n + -n % width) / n + 6 / m


class ProductKernel(NamedTuple):
    """C = A B, for A of m × k and B of k × n, at each place along `batch`. C's rows are dense.

    With `by_dots`, A's rows and B's columns are dense. Without, B's rows should be.
    If C stands still along an axis of `batch`, the products are added to it. The fourth
    operand is scratch memory.
    """

    batch: tuple[Axis, ...]
    m: int
    n: int
    k: int
    a_strides: tuple[int, ...]
    b_strides: tuple[int, ...]
    c_stride: int
    dtype: DType
    by_dots: bool

    def text(self, target: Target) -> str:
        writer, width = Writer(), target.vector_bytes // self.dtype.itemsize
        rows, columns = self._tile_shape(target.registers * 3 // 4, width)
        *operands, scratch = (writer.operand(i, self.dtype) for i in range(4))
        work = self.m * self.n * self.k * math.prod(axis.size for axis in self.batch)
        is_summed = any(axis.size > 1 and axis.strides[2] == 0 for axis in self.batch)

        # All the tiles of a strip read the same columns of B. The sum is cut into blocks for which
        # those stay in the nearest cache, and if they lie far apart they are first copied together.
        depth, packs = self.k, False
        if not self.by_dots and self.m > 2 * rows:
            deepest = min(256, SCRATCH_BYTES // (columns * self.dtype.itemsize))
            depth = math.ceil(self.k / math.ceil(self.k / deepest))
            reach = depth * abs(self.b_strides[0]) * self.dtype.itemsize
            packs = self.n > columns and self.m >= 8 * rows and reach > SCRATCH_BYTES
            packs = packs or self.b_strides[1] > 1

        def block(pointers: Sequence[Pointer], start: Index, k: int) -> None:
            a, b, c = pointers
            a, b = a.moved(start, self.a_strides[1]), b.moved(start, self.b_strides[0])
            adds = is_summed or (depth < self.k and writer.assembled([str(start)], INT).cast(BOOL))

            def strip(j: Index, n: int) -> None:
                right = Matrix(b.moved(j, self.b_strides[1]), *self.b_strides)
                if packs:
                    right = _copied(right, Matrix(scratch, columns, 1), k, n)

                def one(i: Index, m: int) -> None:
                    left = Matrix(a.moved(i, self.a_strides[0]), *self.a_strides)
                    corner = Matrix(c.moved(i, self.c_stride).moved(j), self.c_stride, 1)
                    tile = Tile(left, right, corner, m, n, k, adds)
                    if packs:  # C is large too, and can arrive while the sums are made
                        for row, column in itertools.product(range(m), range(0, n, width)):
                            corner.at(row, column).prefetch()
                    if self.by_dots:
                        tile.by_dots(width)
                    else:
                        tile.by_outer_products(width, unrolled=work >= WORTH_UNROLLING * width)

                writer.tiles(self.m, rows, one)

            writer.tiles(self.n, columns, strip)

        nest(self.batch, operands, lambda at: writer.tiles(self.k, depth, partial(block, at)))
        return writer.text()

    def _tile_shape(self, sums: int, width: int) -> tuple[int, int]:
        """The rows and columns of a tile that keeps at most `sums` vectors in registers."""
        if self.by_dots:
            rows = min(self.m, 3 if sums < 24 else 4)
            columns = min(self.n, sums // rows, 8)
            return min(self.m, sums // columns, 8), columns
        vectors = min(-(-self.n // width), sums // min(self.m, TILE_ROWS), 8)
        return min(self.m, sums // vectors, 8), vectors * width


def _copied(source: Matrix, target: Matrix, rows: int, columns: int) -> Matrix:
    def copy_row(i: Index) -> None:
        target.at(i, 0).store(source.at(i, 0).load(columns, source.across))

    def copy_square(j: Index, i: Index) -> None:
        corner, other = source.moved(i, j), target.moved(i, j)
        for row, line in enumerate(transposed([corner.at(0, c).load(SIDE) for c in range(SIDE)])):
            other.at(row, 0).store(line)

    writer = source.start.writer
    if source.down == 1 and min(rows, columns) >= SIDE:
        writer.covering(
            columns, SIDE, lambda j: writer.covering(rows, SIDE, partial(copy_square, j))
        )
    else:
        writer.loop(rows, copy_row)
    return target
