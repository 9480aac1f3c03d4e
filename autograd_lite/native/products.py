"""Matrix products, cut into tiles in an order that suits the caches."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from . import machine
from .ir import BOOL, INT, DType, Vector
from .loops import Axis, nest
from .machine import Target
from .tiles import Matrix, Tile
from .transposes import copy_by_squares
from .words import Index
from .writer import Pointer, Writer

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
    If C stands still along an axis of `batch`, the products are added to it.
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
        writer, width = Writer(*[self.dtype] * 3), target.vector_bytes // self.dtype.itemsize
        rows, columns = self._tile_shape(target.registers * 3 // 4, width)
        scratch = Matrix(Pointer(writer, "%own", self.dtype), columns * width, 1)
        is_summed = any(axis.size > 1 and axis.strides[2] == 0 for axis in self.batch)
        lanes = 1 if self.by_dots else min(width, self.n)

        # All the tiles of a strip read the same columns of B. The sum is cut into blocks for which
        # those stay in the nearest cache, and if they lie far apart they are first copied together.
        blocks, packs = 1, False
        if not self.by_dots and self.m > 2 * rows:
            deepest = min(256, SCRATCH_BYTES // (columns * target.vector_bytes))
            blocks = -(-self.k // deepest)
            reach = self.k // blocks * abs(self.b_strides[0]) * self.dtype.itemsize
            packs = self.n > columns * width and self.m >= 8 * rows and reach > SCRATCH_BYTES
            packs = packs or self.b_strides[1] > 1

        def block(pointers: Sequence[Pointer], number: Index) -> None:
            start: Index = 0
            k: Index = self.k
            adds: bool | Vector = is_summed
            if blocks > 1:
                total, count = writer.size(k), writer.size(blocks)
                start, end = total * number // count, total * (number + 1) // count
                k, adds = end - start, is_summed or writer.assembled([number], INT).cast(BOOL)
            a = Matrix(pointers[0], *self.a_strides).moved(0, start)
            b = Matrix(pointers[1], *self.b_strides).moved(start, 0)
            c = Matrix(pointers[2], self.c_stride, 1)

            def strip(first: Index, count: int) -> None:
                j = first * lanes
                pieces: list[Index] = [i * lanes for i in range(count)]
                if self.n % lanes and count > 1:  # the last strip is never a single vector
                    pieces[-1] = (writer.size(self.n - lanes) - j).at_most(pieces[-1])
                right = b.moved(0, j)
                if packs:
                    right = _copied(right, scratch, k, pieces, lanes)

                def one(i: Index, m: int) -> None:
                    tile = Tile(a.moved(i, 0), right, c.moved(i, j), m, adds)
                    if packs:  # C is large too, and can arrive while the sums are made
                        for row, column in itertools.product(range(m), pieces):
                            tile.c.at(row, column).prefetch()
                    if self.by_dots:
                        tile.by_dots(self.k, count, width)
                    else:
                        tile.by_outer_products(k, pieces, lanes)

                writer.evenly(self.m, rows, one)

            writer.evenly(-(-self.n // lanes), columns, strip)

        nest(self.batch, writer.operands, lambda at: writer.loop(blocks, partial(block, at)))
        return writer.text()

    def _tile_shape(self, sums: int, width: int) -> tuple[int, int]:
        """How many sums a tile has down and across. Each is a vector, and takes a register."""
        if self.by_dots:
            rows = min(self.m, 3 if sums < 24 else 4)
            columns = min(self.n, sums // rows, 8)
            return min(self.m, sums // columns, 8), columns
        vectors = min(-(-self.n // width), sums // min(self.m, TILE_ROWS), 8)
        return min(self.m, sums // vectors, 8), vectors


def _copied(
    source: Matrix, target: Matrix, rows: Index, pieces: Sequence[Index], lanes: int
) -> Matrix:
    def copy_row(i: Index) -> None:
        for j in pieces:
            target.at(i, j).store(source.at(i, j).load(lanes, source.across))

    if source.down == 1:
        most = min(SIDE, lanes, rows if isinstance(rows, int) else SIDE)  # a block has more rows
        copy_by_squares(source, target, rows, pieces[-1] + lanes, 1 << most.bit_length() - 1)
    else:
        source.start.writer.loop(rows, copy_row)
    return target
