"""The loops of a kernel, and the memory that it reads and writes.

A kernel's text holds no count of a loop, and no long stride. It reads those from its table, and
ends a ragged line with a vector that overlaps the one before. So other sizes get the same text,
which is compiled once.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .ir import BOOL, BYTE, INT, INT32, DType, Vector, assembled, stored_type
from .words import Code, Index

LONGEST_WRITTEN_STRIDE = 16  # elements


class Writer(Code):
    """Its table has a place for each of its `operands`, of these dtypes, and then its sizes."""

    def __init__(self, *dtypes: DType) -> None:
        super().__init__(2 * len(dtypes))
        self.operands = [Pointer(self, self._place(i), dtype) for i, dtype in enumerate(dtypes)]
        self.stride = functools.cache(self.size)  # equal strides can share a register

    def _place(self, position: int) -> str:
        slot, offset = self.read(2 * position), self.read(2 * position + 1)
        is_own, shared = self.at_entry(f"icmp slt i64 {slot}, 0"), self.read(slot, "ptr", "%bases")
        base = self.at_entry(f"select i1 {is_own}, ptr %own, ptr {shared}")
        return self.at_entry(f"getelementptr i8, ptr {base}, i64 {offset}")

    def finished(self, fails: Vector | None) -> str:
        return self.text(0 if fails is None else fails.cast(INT).lane(0))

    def number(self, x: Index) -> Vector:
        """`x` as a vector, and kept out of the text."""
        return assembled(self, [self.size(x)], INT)

    def tiles(self, size: int, tile: int) -> Iterator[tuple[Index, int]]:
        """The start and the length of each whole tile in `range(size)`, and of what is left."""
        for i in self.loop(size // tile):
            yield i * tile, tile
        if rest := size % tile:
            yield self.size(size - rest) if size > tile else 0, rest

    def evenly(self, size: int, most: int) -> Iterator[tuple[Index, int]]:
        """As `tiles`, but they are of two lengths that differ by 1. The shorter come first."""
        count = -(-size // most)
        short, longer = divmod(size, count)
        yield from self.tiles((count - longer) * short, short)
        rest = self.size((count - longer) * short) if longer else 0
        for i in self.loop(longer):
            yield rest + i * (short + 1), short + 1

    def covering(self, size: Index, tile: int) -> Iterator[tuple[Index, int]]:
        """As `tiles`, but all are whole. The last two may overlap."""
        if isinstance(size, int) and size % tile == 0:
            yield from self.tiles(size, tile)
        else:
            last = self.size(size - tile)
            for i in self.loop((size + (tile - 1)) // tile):
                yield last.at_most(i * tile), tile

    def written_out(self, size: int, tile: int) -> Iterator[tuple[Index, int]]:
        """As `covering`, with no loop."""
        for start in range(0, size, tile):
            yield start if start + tile <= size else self.size(size - tile), tile

    def once_each(
        self, size: int, lanes: int, filler: float, carried: list[Vector]
    ) -> Iterator[tuple[Index, Callable[[Vector], Vector]]]:
        """The start of each vector that covers `range(size)`, with a function `fresh`.

        `fresh(x)` is x, with `filler` in the lanes that the vector before has covered.
        """
        for i in self.loop(size // lanes, carried):
            yield i * lanes, lambda x: x
        if rest := size % lanes:
            seen = self.number(lanes - rest).cast(INT32).spread(lanes)
            is_seen = assembled(self, range(lanes), INT32).test("<", seen)
            yield self.size(size - lanes), lambda x: is_seen.choose(filler, x)


@dataclass(slots=True)
class Pointer:
    """An address of elements. Stores touch only their lanes, and loads nothing beyond them."""

    writer: Writer
    name: str
    dtype: DType

    def moved(self, i: Index, stride: int = 1) -> Pointer:
        if not i or not stride:
            return self
        writer = self.writer
        if stride != 1:
            i *= writer.stride(stride) if abs(stride) > LONGEST_WRITTEN_STRIDE else stride
        name = writer.emit(f"getelementptr {stored_type(self.dtype)}, ptr {self.name}, i64 {i}")
        return Pointer(writer, name, self.dtype)

    def _each(self, lanes: int, stride: int) -> list[str]:
        places = [self]
        while len(places) < lanes:
            places.append(places[-1].moved(1, stride))
        return [place.name for place in places]

    def load(self, lanes: int = 1, stride: int = 1) -> Vector:
        writer, kind = self.writer, stored_type(self.dtype)
        stored = BYTE if self.dtype == BOOL else self.dtype
        if stride == 1 and lanes > 1:
            name = writer.emit(f"load <{lanes} x {kind}>, ptr {self.name}, align 1")
            return Vector(writer, name, stored, lanes).cast(self.dtype)
        if stride == -1 and lanes > 1:
            return self.moved(1 - lanes).load(lanes).picked(reversed(range(lanes)))
        if stride == 2 and lanes > 2:
            # The second vector starts one early, so as to end at the last element that is wanted.
            wanted = (i if i < lanes else i + 1 for i in range(0, 2 * lanes, 2))
            return self.load(lanes).picked(wanted, self.moved(lanes - 1).load(lanes))
        places = self._each(lanes if stride else 1, stride)
        scalars = [writer.emit(f"load {kind}, ptr {place}") for place in places]
        return assembled(writer, scalars, stored).spread(lanes).cast(self.dtype)

    def prefetch(self) -> None:
        """Ask for this line in the second cache, ahead of its use."""
        hints = [f"ptr {self.name}", "i32 0", "i32 2", "i32 1"]
        self.writer.do(self.writer.call("void", "llvm.prefetch.p0", hints))

    def store(self, x: Vector, stride: int = 1) -> None:
        x = x.cast(self.dtype).cast(BYTE if self.dtype == BOOL else self.dtype)
        if stride == 1 and x.lanes > 1:
            self.writer.do(f"store {x}, ptr {self.name}, align 1")
            return
        for i, place in enumerate(self._each(x.lanes, stride)):
            self.writer.do(f"store {stored_type(x.dtype)} {x.lane(i)}, ptr {place}")


class Matrix(NamedTuple):
    """An address, and the strides to the next row and to the next column."""

    start: Pointer
    down: int
    across: int

    def at(self, i: Index, j: Index) -> Pointer:
        return self.start.moved(i, self.down).moved(j, self.across)

    def moved(self, i: Index, j: Index) -> Matrix:
        return self._replace(start=self.at(i, j))
