"""Matrix products, a tile at a time. A tile's sums stay in registers from start to end."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NamedTuple

from .ir import DType, Index, Pointer, Vector, Writer
from .loops import Axis, nest
from .machine import Target

TILE_ROWS = 6


class ProductKernel(NamedTuple):
    """C = A B, for A of m × k and B of k × n, at each place along `batch`. C's rows are dense.

    With `by_dots`, A's rows and B's columns are dense. Without, B's rows should be.
    """

    batch: tuple[Axis, ...]
    m: int
    n: int
    k: int
    a_strides: tuple[int, ...]
    b_strides: tuple[int, ...]
    dtype: DType
    by_dots: bool

    def text(self, target: Target) -> str:
        writer, width = Writer(), target.vector_bytes // self.dtype.itemsize
        sums = target.registers * 3 // 4
        if self.by_dots:
            rows = min(self.m, 3 if sums < 24 else 4)
            columns = min(self.n, sums // rows, 8)
            rows = min(self.m, sums // columns, 8)
        else:
            vectors = min(-(-self.n // width), sums // min(self.m, TILE_ROWS), 8)
            rows, columns = min(self.m, sums // vectors, 8), vectors * width
        tile = self._dots if self.by_dots else self._outer_products

        def matrices(pointers: Sequence[Pointer]) -> None:
            a, b, c = pointers

            def strip(j: Index, n: int) -> None:
                def one(i: Index, m: int) -> None:
                    corner = c.moved(i, self.n).moved(j)
                    a_rows, b_columns = a.moved(i, self.a_strides[0]), b.moved(j, self.b_strides[1])
                    tile(a_rows, b_columns, corner, m, n, width)

                writer.tiles(self.m, rows, one)

            writer.tiles(self.n, columns, strip)

        nest(self.batch, [writer.operand(i, self.dtype) for i in range(3)], matrices)
        return writer.text()

    def _outer_products(
        self, a: Pointer, b: Pointer, c: Pointer, m: int, n: int, width: int
    ) -> None:
        """Add up, over k, one element of each of A's rows times a piece of a row of B."""
        writer, (a_row, a_next), (b_next, b_column) = a.writer, self.a_strides, self.b_strides
        pieces = [(j, min(width, n - j)) for j in range(0, n, width)]

        def include(k: Index, *sums: Vector) -> list[Vector]:
            a_k, b_k, totals = a.moved(k, a_next), b.moved(k, b_next), iter(sums)
            right = [b_k.moved(j, b_column).load(lanes, b_column) for j, lanes in pieces]
            results = []
            for i in range(m):
                left = a_k.moved(i, a_row).load()
                results += [left.spread(y.lanes).times_plus(y, next(totals)) for y in right]
            return results

        zeros = [writer.constant(0, self.dtype, lanes) for _, lanes in pieces] * m
        totals = iter(writer.loop(self.k, include, zeros))
        for i in range(m):
            for j, _ in pieces:
                c.moved(i * self.n + j).store(next(totals))

    def _dots(self, a: Pointer, b: Pointer, c: Pointer, m: int, n: int, width: int) -> None:
        """A vector of partial sums for each row of A and column of B."""
        writer = a.writer
        width = min(width, 1 << (self.k - 1).bit_length())
        whole, rest = divmod(self.k, width)

        def include(k: Index, *sums: Vector, lanes: int = width) -> list[Vector]:
            a_k, b_k, totals = a.moved(k, width), b.moved(k, width), iter(sums)
            left = [a_k.moved(i, self.a_strides[0]).load(lanes).padded(width) for i in range(m)]
            results = []
            for j in range(n):
                right = b_k.moved(j, self.b_strides[1]).load(lanes).padded(width)
                results += [x.times_plus(right, next(totals)) for x in left]
            return results

        sums = writer.loop(whole, include, [writer.constant(0, self.dtype, width)] * (m * n))
        sums = include(whole, *sums, lanes=rest) if rest else sums
        for i in range(m):
            for j in range(0, n, 4):
                c.moved(i * self.n + j).store(_totals(sums[i::m][j : j + 4]))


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
