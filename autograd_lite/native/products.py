"""Matrix products, cut into tiles in an order that suits the caches.

A tile's sums stay in registers from start to end.
"""

import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from . import machine
from .ir import BOOL, DType, Vector, constant
from .loops import Work, nest
from .machine import Target
from .memory import Axes, Axis, View, merged_axes
from .transposes import copy_by_squares
from .words import Index
from .writer import Matrix, Pointer, Writer

TILE_ROWS = 6
SIDE = 8  # of the squares in which a transposed B is copied
SCRATCH_BYTES = 32 * 1024
LONGEST_SUM = 2**14  # terms. More, added one by one, would round too much.
Row = list[tuple[Index, Vector]]  # of a tile: each vector of results, after its first column


def suits_dots(m: int, n: int, k: int, dtype: DType) -> bool:
    """Whether dot products are quicker than transposing B first, when B's columns are dense.

    Either way, the last vector of a line is partly idle. Adding up a vector's lanes costs about as
    much as three more terms, and the transpose as much as six more rows.
    """
    width = machine.host().vector_bytes // dtype.itemsize
    by_dots = (k + -k % width + 3 * width) / k
    return min(m, n) < 4 or by_dots < (n + -n % width) / n + 6 / m


@dataclass(frozen=True)
class Product(Work):
    """C = A B, for A of m × k and B of k × n, with the same axes before those. C's rows are dense.

    With `by_dots`, A's rows and B's columns are dense. Without, B's rows should be.
    If C stands still along an axis of the batch, the products are added to it.
    """

    by_dots: bool

    def loops(self, views: Sequence[View]) -> tuple[Axes, Axes]:
        """The batch, C's rows and C's columns; and the terms of a sum."""
        (m, k), n = views[0].shape[-2:], views[1].shape[-1]
        (a_down, a_across), (b_down, b_across) = (x.strides[-2:] for x in views[:2])
        matrix = Axis(m, (a_down, 0, n)), Axis(n, (0, b_across, 1))
        return merged_axes(views, -2) + matrix, (Axis(k, (a_across, b_down, 0)),)

    def write(self, writer: Writer, axes: Axes, inner: Axes, target: Target) -> None:
        *batch, (m, (a_down, _, c_down)), (n, (_, b_across, _)) = axes
        [(k, (a_across, b_down, _))], dtype = inner, writer.operands[0].dtype
        width = target.vector_bytes // dtype.itemsize
        rows, columns = self._tile_shape(m, n, target.registers * 3 // 4, width)
        scratch = Matrix(Pointer(writer, "%own", dtype), columns * width, 1)
        is_summed = any(axis.size > 1 and axis.strides[2] == 0 for axis in batch)
        lanes = 1 if self.by_dots else min(width, n)

        # All the tiles of a strip read the same columns of B. The sum is cut into blocks for which
        # those stay in the nearest cache, and if they lie far apart they are first copied together.
        blocks, packs = 1, False
        if not self.by_dots and m > 2 * rows:
            blocks = -(-k // min(256, SCRATCH_BYTES // (columns * target.vector_bytes)))
            is_far = k // blocks * abs(b_down) * dtype.itemsize > SCRATCH_BYTES
            packs = b_across > 1 or (is_far and n > columns * width and m >= 8 * rows)

        for at in nest(batch, writer.operands):
            for start, terms, is_later in _blocks(writer, k, blocks):
                a = Matrix(at[0], a_down, a_across).moved(0, start)
                b = Matrix(at[1], b_down, b_across).moved(start, 0)
                c = Matrix(at[2], c_down, 1)
                for j, pieces in _strips(writer, n, lanes, columns):
                    strip = b.moved(0, j)
                    right = _copied(strip, scratch, terms, pieces, lanes) if packs else strip
                    for i, height in writer.evenly(m, rows):
                        left, tile = a.moved(i, 0), c.moved(i, j)
                        if packs:  # C is large too, and can arrive while the sums are made
                            for row, column in itertools.product(range(height), pieces):
                                tile.at(row, column).prefetch()
                        if self.by_dots:
                            sums = _dots(left, right, height, len(pieces), k, width)
                        else:
                            sums = _outer_products(left, right, height, pieces, terms, lanes)
                        for row, parts in enumerate(sums):
                            _store(tile.at(row, 0), parts, is_summed or is_later)

    def _tile_shape(self, m: int, n: int, sums: int, width: int) -> tuple[int, int]:
        """How many sums a tile has down and across. Each is a vector, and takes a register."""
        if self.by_dots:
            columns = min(n, sums // min(m, 3 if sums < 24 else 4), 8)
        else:
            columns = min(-(-n // width), sums // min(m, TILE_ROWS), 8)
        return min(m, sums // columns, 8), columns


def _blocks(writer: Writer, k: int, count: int) -> Iterator[tuple[Index, Index, bool | Vector]]:
    """The start and the length of each part of a sum, and whether another came before it."""
    if count == 1:
        yield 0, k, False
        return
    for number in writer.loop(count):
        total, parts = writer.size(k), writer.size(count)
        start, end = total * number // parts, total * (number + 1) // parts
        yield start, end - start, writer.number(number).cast(BOOL)


def _strips(writer: Writer, n: int, lanes: int, most: int) -> Iterator[tuple[Index, list[Index]]]:
    """The first column of each strip, and where its vectors begin within it."""
    for first, count in writer.evenly(-(-n // lanes), most):
        j = first * lanes
        pieces: list[Index] = [i * lanes for i in range(count)]
        if n % lanes and count > 1:  # the last strip is never a single vector
            pieces[-1] = (writer.size(n - lanes) - j).at_most(pieces[-1])
        yield j, pieces


def _copied(b: Matrix, scratch: Matrix, rows: Index, pieces: list[Index], lanes: int) -> Matrix:
    if b.down == 1:
        most = min(SIDE, lanes, rows if isinstance(rows, int) else SIDE)  # a block has more rows
        copy_by_squares(b, scratch, rows, pieces[-1] + lanes, most)
    else:
        for i in b.start.writer.loop(rows):
            for j in pieces:
                scratch.at(i, j).store(b.at(i, j).load(lanes, b.across))
    return scratch


def _outer_products(
    a: Matrix, b: Matrix, m: int, pieces: list[Index], k: Index, lanes: int
) -> Iterator[Row]:
    """Add up, over k, one element of each of A's rows times some `pieces` of a row of B."""
    rows, columns = [a.moved(i, 0) for i in range(m)], [b.moved(0, j) for j in pieces]
    sums = [constant(a.start.writer, 0, a.start.dtype, lanes)] * (m * len(pieces))
    for term in a.start.writer.loop(k, sums):
        right = [column.at(term, 0).load(lanes, b.across) for column in columns]
        _add_products(sums, (row.at(0, term).load(lanes, 0) for row in rows), right)
    for i in range(m):
        yield list(zip(pieces, sums[i * len(pieces) :], strict=False))


def _dots(a: Matrix, b: Matrix, m: int, n: int, k: int, width: int) -> Iterator[Row]:
    """A vector of partial sums for each of m rows of A and each of n columns of B."""
    writer, lanes = a.start.writer, min(width, 1 << k.bit_length() - 1)
    rows, columns = [a.at(i, 0) for i in range(m)], [b.at(0, j) for j in range(n)]
    sums = [constant(writer, 0, a.start.dtype, lanes)] * (m * n)
    for term, fresh in writer.once_each(k, lanes, 0, sums):
        left = [fresh(row.moved(term).load(lanes)) for row in rows]
        _add_products(sums, (fresh(column.moved(term).load(lanes)) for column in columns), left)
    for i in range(m):
        yield [(j, _totals(sums[i::m][j : j + 4])) for j in range(0, n, 4)]


def _add_products(sums: list[Vector], passing: Iterable[Vector], held: list[Vector]) -> None:
    """Each of `passing` is loaded in its turn, and multiplied by all of `held`."""
    totals = iter(sums)
    sums[:] = [x.times_plus(y, next(totals)) for x in passing for y in held]


def _totals(vectors: list[Vector]) -> Vector:
    """One lane for the sum of each vector's lanes. Neighbours share their shuffles."""
    count, parts = len(vectors), vectors[0].lanes
    while len(vectors) > 1 or parts > 1:
        pairs = zip(vectors[::2], [*vectors[1::2], None], strict=False)
        lanes = vectors[0].lanes * min(len(vectors), 2)
        if parts == 1:
            vectors = [x.picked(range(lanes), y) for x, y in pairs]
        else:
            halves = range(0, lanes, 2), range(1, lanes, 2)
            vectors = [operator.add(*(x.picked(half, y) for half in halves)) for x, y in pairs]
            parts //= 2
    return vectors[0].picked(range(count))


def _store(start: Pointer, parts: Row, adds: bool | Vector) -> None:
    """The parts may overlap, so all are read before any is written."""
    places, totals = [start.moved(j) for j, _ in parts], [x for _, x in parts]
    if adds:
        earlier = [place.load(x.lanes) for place, x in zip(places, totals, strict=True)]
        if isinstance(adds, Vector):
            earlier = [adds.spread(x.lanes).choose(x, 0) for x in earlier]
        totals = list(map(operator.add, totals, earlier))
    for place, x in zip(places, totals, strict=True):
        place.store(x)
