"""One tile of a matrix product. Its sums stay in registers from start to end."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .ir import Vector
from .words import Index
from .writer import Pointer


class Matrix(NamedTuple):
    """An address, and the strides to the next row and to the next column."""

    start: Pointer
    down: int
    across: int

    def at(self, i: Index, j: Index) -> Pointer:
        return self.start.moved(i, self.down).moved(j, self.across)

    def moved(self, i: Index, j: Index) -> Matrix:
        return self._replace(start=self.at(i, j))


class Tile(NamedTuple):
    """C = A B, or C += A B where `adds` holds. That may be known only as the kernel runs."""

    a: Matrix
    b: Matrix
    c: Matrix
    m: int
    adds: bool | Vector

    def by_outer_products(self, k: Index, pieces: Sequence[Index], lanes: int) -> None:
        """Add up, over k, one element of each of A's rows times some `pieces` of a row of B."""
        writer, rows = self.c.start.writer, [self.a.moved(i, 0) for i in range(self.m)]
        columns = [self.b.moved(0, j) for j in pieces]

        def include(k: Index, *sums: Vector) -> list[Vector]:
            right = [column.at(k, 0).load(lanes, column.across) for column in columns]
            left = (row.at(0, k).load(lanes, 0) for row in rows)
            return _with_products(sums, left, right)

        zeros = [writer.constant(0, self.c.start.dtype, lanes)] * (self.m * len(pieces))
        totals = iter(writer.loop(k, include, zeros))
        for i in range(self.m):
            self._store(i, pieces, [next(totals) for _ in pieces])

    def by_dots(self, k: int, n: int, width: int) -> None:
        """A vector of partial sums for each row of A and each of n columns of B."""
        writer, m, lanes = self.c.start.writer, self.m, min(width, 1 << k.bit_length() - 1)
        rows, columns = [self.a.at(i, 0) for i in range(m)], [self.b.at(0, j) for j in range(n)]

        def include(k: Index, fresh: Callable[..., Vector], *sums: Vector) -> list[Vector]:
            left, right = ((fresh(x.moved(k).load(lanes)) for x in y) for y in (rows, columns))
            return _with_products(sums, right, list(left))

        zeros = [writer.constant(0, self.c.start.dtype, lanes)] * (m * n)
        sums, pieces = writer.once_each(k, lanes, 0, include, zeros), range(0, n, 4)
        for i in range(m):
            self._store(i, pieces, [_totals(sums[i::m][j : j + 4]) for j in pieces])

    def _store(self, row: int, pieces: Sequence[Index], totals: Sequence[Vector]) -> None:
        """Pieces may overlap, so all are read before any is written."""
        start = self.c.at(row, 0)
        places = [start.moved(j) for j in pieces]
        if self.adds:
            earlier = [place.load(x.lanes) for place, x in zip(places, totals, strict=True)]
            if isinstance(self.adds, Vector):
                earlier = [self.adds.spread(x.lanes).choose(x, 0) for x in earlier]
            totals = list(map(operator.add, totals, earlier))
        for place, x in zip(places, totals, strict=True):
            place.store(x)


def _with_products(
    sums: Sequence[Vector], passing: Iterable[Vector], held: Sequence[Vector]
) -> list[Vector]:
    """Each of `passing` is loaded in its turn, and multiplied by all of `held`."""
    totals = iter(sums)
    return [x.times_plus(y, next(totals)) for x in passing for y in held]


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
