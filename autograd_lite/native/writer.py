"""The loops of a kernel, and the memory that it reads and writes.

A kernel's text holds no count of a loop, and no long stride. It reads those from its table, and
ends a ragged line with a vector that overlaps the one before. So other sizes get the same text,
which is compiled once.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .ir import BOOL, BYTE, INT, INT32, DType, Vector, stored_type
from .machine import Text
from .words import Control, Index, Word

LONGEST_WRITTEN_STRIDE = 16  # elements
Body = Callable[..., Any]


class Writer(Control):
    """Its table has a place for each of its `operands`, of these dtypes, and then its sizes."""

    def __init__(self, *dtypes: DType) -> None:
        super().__init__()
        self.operands = [Pointer(self, self._place(i), dtype) for i, dtype in enumerate(dtypes)]
        self._sizes: list[int] = []
        self.stride = functools.cache(self.size)  # equal strides can share a register

    def _read(self, kind: str, table: str, i: object) -> str:
        place = self.at_entry(f"getelementptr {kind}, ptr {table}, i64 {i}")
        return self.at_entry(f"load {kind}, ptr {place}")

    def _place(self, position: int) -> str:
        slot, offset = (self._read("i64", "%table", 2 * position + i) for i in (0, 1))
        is_own = self.at_entry(f"icmp slt i64 {slot}, 0")
        base = self.at_entry(
            f"select i1 {is_own}, ptr %own, ptr {self._read('ptr', '%bases', slot)}"
        )
        return self.at_entry(f"getelementptr i8, ptr {base}, i64 {offset}")

    def size(self, x: Index) -> Word:
        """`x`, kept out of the text."""
        if not isinstance(x, int):
            return x
        self._sizes.append(x)
        return Word(
            self, self._read("i64", "%table", 2 * len(self.operands) + len(self._sizes) - 1)
        )

    def text(self, status: object = 0, name: str = "kernel") -> Text:
        text = Text(super().text(status, name))
        text.sizes = self._sizes
        return text

    def loop(self, count: Index, body: Body, carried: Sequence[Vector] = ()) -> list[Vector]:
        """`carried = body(i, *carried)` for i in `range(count)`. A `Word` must be positive."""
        if count == 0:
            return list(carried)
        if count == 1:
            return list(body(0, *carried) or ())
        before = self.block
        self.go_to(head := f"%loop{len(self.lines)}")
        first_phi, i = len(self.lines), self.word("")
        inside = [x.derived("") for x in carried]
        after = list(body(i, *inside) or ())
        following = self.emit(f"add nuw nsw i64 {i}, 1")
        phis = [f"{i} = phi i64 [0, {before}], [{following}, {self.block}]"] + [
            f"{x.name} = phi {x.type} [{first.name}, {before}], [{last.name}, {self.block}]"
            for first, x, last in zip(carried, inside, after, strict=True)
        ]
        self.lines[first_phi : first_phi + len(phis)] = phis
        again = self.emit(f"icmp ne i64 {following}, {self.size(count)}")
        self.do(f"br i1 {again}, label {head}, label {head}.end")
        self.start(f"{head}.end")
        return after

    def tiles(self, size: int, tile: int, body: Callable[[Index, int], None]) -> None:
        """`body(start, length)` for each whole tile in `range(size)`, and for what is left."""
        self.loop(size // tile, lambda i: body(i * tile, tile))
        if rest := size % tile:
            body(self.size(size - rest) if size > tile else 0, rest)

    def evenly(self, size: int, most: int, body: Callable[[Index, int], None]) -> None:
        """As `tiles`, but they are of two lengths that differ by 1. The shorter come first."""
        count = -(-size // most)
        short, longer = divmod(size, count)
        self.loop(count - longer, lambda i: body(i * short, short))
        rest = self.size((count - longer) * short) if longer else 0
        self.loop(longer, lambda i: body(rest + i * (short + 1), short + 1))

    def covering(self, size: Index, tile: int, body: Callable[[Index], None]) -> None:
        """`body(start)` for whole tiles that cover `range(size)`. The last two may overlap."""
        if isinstance(size, int) and size % tile == 0:
            self.loop(size // tile, lambda i: body(i * tile))
        else:
            last = self.size(size - tile)
            self.loop((size + (tile - 1)) // tile, lambda i: body(last.at_most(i * tile)))

    def written_out(self, size: int, tile: int, body: Callable[[Index], None]) -> None:
        """As `covering`, with no loop."""
        for start in range(0, size, tile):
            body(start if start + tile <= size else self.size(size - tile))

    def once_each(
        self, size: int, lanes: int, filler: float, body: Body, carried: Sequence[Vector]
    ) -> list[Vector]:
        """`carried = body(start, fresh, *carried)` for vectors that cover `range(size)`.

        `fresh(x)` is x, with `filler` in the lanes that the vector before has covered.
        """
        whole, rest = divmod(size, lanes)
        carried = self.loop(whole, lambda i, *x: body(i * lanes, lambda x: x, *x), carried)
        if not rest:
            return carried
        seen = self.assembled([self.size(lanes - rest)], INT).cast(INT32).spread(lanes)
        is_seen = self.assembled(range(lanes), INT32).test("<", seen)
        return list(body(self.size(size - lanes), lambda x: is_seen.choose(filler, x), *carried))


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
        return writer.assembled(scalars, stored).spread(lanes).cast(self.dtype)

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
