"""One tile of a matrix product. Its sums stay in registers from start to end."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NamedTuple

from .ir import Vector
from .writer import Index, Pointer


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
    n: int
    k: int
    adds: bool | Vector

    def by_outer_products(self, width: int, *, unrolled: bool) -> None:
        """Add up, over k, one element of each of A's rows times a piece of a row of B."""
        writer, lanes = self.c.start.writer, min(width, self.n)
        # A last piece that overlaps its neighbour loads quicker than a short one.
        pieces = [min(j, self.n - lanes) for j in range(0, self.n, lanes)]

        def include(k: Index, *sums: Vector) -> list[Vector]:
            a, b, totals = self.a.moved(0, k), self.b.moved(k, 0), iter(sums)
            right = [b.at(0, j).load(lanes, b.across) for j in pieces]
            results = []
            for i in range(self.m):
                left = a.at(i, 0).load(lanes, 0)
                results += [left.times_plus(y, next(totals)) for y in right]
            return results

        zeros = [writer.constant(0, self.c.start.dtype, lanes)] * (self.m * len(pieces))
        totals = iter((writer.loop_in_pairs if unrolled else writer.loop)(self.k, include, zeros))
        for i in range(self.m):
            self._store(i, pieces, [next(totals) for _ in pieces])

    def by_dots(self, width: int) -> None:
        """A vector of partial sums for each row of A and column of B."""
        writer, m, n = self.c.start.writer, self.m, self.n
        width = min(width, 1 << (self.k - 1).bit_length())
        whole, rest = divmod(self.k, width)

        def include(piece: Index, *sums: Vector, lanes: int = width) -> list[Vector]:
            k = writer.scaled(piece, width)
            a, b, totals = self.a.moved(0, k), self.b.moved(k, 0), iter(sums)
            left = [a.at(i, 0).load(lanes).padded(width) for i in range(m)]
            results = []
            for j in range(n):
                right = b.at(0, j).load(lanes).padded(width)
                results += [x.times_plus(right, next(totals)) for x in left]
            return results

        zeros = [writer.constant(0, self.c.start.dtype, width)] * (m * n)
        sums = writer.loop(whole, include, zeros)
        sums = include(whole, *sums, lanes=rest) if rest else sums
        pieces = range(0, n, 4)
        for i in range(m):
            self._store(i, pieces, [_totals(sums[i::m][j : j + 4]) for j in pieces])

    def _store(self, row: int, pieces: Sequence[int], totals: Sequence[Vector]) -> None:
        """Pieces may overlap, so all are read before any is written."""
        places = [self.c.at(row, j) for j in pieces]
        if self.adds:
            earlier = [place.load(x.lanes) for place, x in zip(places, totals, strict=True)]
            if isinstance(self.adds, Vector):
                earlier = [self.adds.spread(x.lanes).choose(x, 0) for x in earlier]
            totals = list(map(operator.add, totals, earlier))
        for place, x in zip(places, totals, strict=True):
            place.store(x)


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
