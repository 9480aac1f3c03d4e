"""The loops of a kernel, and the memory that it reads and writes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .ir import BOOL, DType, Vector, stored_type
from .words import Control

# A position in memory, in elements: an integer, or the name of an i64.
Index = int | str


class Writer(Control):
    """Instructions, with addresses and loops."""

    def address(self, pointer: str, kind: str, index: Index) -> str:
        return self.emit(f"getelementptr {kind}, ptr {pointer}, i64 {index}") if index else pointer

    def read(self, kind: str, pointer: str, index: Index = 0) -> str:
        return self.emit(f"load {kind}, ptr {self.address(pointer, kind, index)}")

    def operand(self, position: int, dtype: DType) -> Pointer:
        slot, offset = (self.read("i64", "%table", 2 * position + i) for i in (0, 1))
        is_own = self.emit(f"icmp slt i64 {slot}, 0")
        shared = self.read("ptr", "%bases", self.emit(f"select i1 {is_own}, i64 0, i64 {slot}"))
        base = self.emit(f"select i1 {is_own}, ptr %own, ptr {shared}")
        return Pointer(self, self.address(base, "i8", offset), dtype)

    def loop(
        self, count: Index, body: Callable[..., Any], carried: Sequence[Vector] = ()
    ) -> list[Vector]:
        """`carried = body(i, *carried)` for i in `range(count)`. A named count must be positive."""
        if count == 0:
            return list(carried)
        if count == 1:
            return list(body(0, *carried) or ())
        before, head = self.block, f"%loop{len(self.lines)}"
        self.do(f"br label {head}")
        self.start(head)
        first_phi, i = len(self.lines), self.emit("")
        inside = [x.derived("") for x in carried]
        after = list(body(i, *inside) or ())
        following = self.emit(f"add nuw nsw i64 {i}, 1")
        phis = [f"{i} = phi i64 [0, {before}], [{following}, {self.block}]"] + [
            f"{x.name} = phi {x.type} [{first.name}, {before}], [{last.name}, {self.block}]"
            for first, x, last in zip(carried, inside, after, strict=True)
        ]
        self.lines[first_phi : first_phi + len(phis)] = phis
        again = self.emit(f"icmp ne i64 {following}, {count}")
        self.do(f"br i1 {again}, label {head}, label {head}.end")
        self.start(f"{head}.end")
        return after

    def loop_in_pairs(
        self, count: int, body: Callable[..., Any], carried: Sequence[Vector]
    ) -> list[Vector]:
        """As `loop`, with `body` written twice a round, which halves the cost of counting."""

        def pair(half: Index, *carried: Vector) -> Any:
            i = self.scaled(half, 2)
            following = i + 1 if isinstance(i, int) else self.emit(f"add nsw i64 {i}, 1")
            return body(following, *body(i, *carried))

        after = self.loop(count // 2, pair, carried)
        return list(body(count - 1, *after)) if count % 2 else after

    def scaled(self, i: Index, factor: int) -> Index:
        if isinstance(i, int):
            return i * factor
        if factor == 0:
            return 0
        return i if factor == 1 else self.emit(f"mul nsw i64 {i}, {factor}")

    def tiles(self, size: int, tile: int, body: Callable[[Index, int], None]) -> None:
        """`body(start, length)` for each whole tile in `range(size)`, and for what is left."""
        self.loop(size // tile, lambda i: body(self.scaled(i, tile), tile))
        if size % tile:
            body(size - size % tile, size % tile)

    def covering(self, size: int, tile: int, body: Callable[[Index], None]) -> None:
        """`body(start)` for whole tiles that cover `range(size)`. The last two may overlap."""

        def one(i: Index) -> None:
            start = self.scaled(i, tile)
            if size % tile:
                start = self.emit(
                    self.call("i64", "llvm.smin.i64", [f"i64 {start}", f"i64 {size - tile}"])
                )
            body(start)

        self.loop(-(-size // tile), one)


@dataclass(frozen=True)
class Pointer:
    """An address of elements. Stores touch only their lanes, and loads nothing beyond them."""

    writer: Writer
    name: str
    dtype: DType

    def moved(self, i: Index, stride: int = 1) -> Pointer:
        writer = self.writer
        name = writer.address(self.name, stored_type(self.dtype), writer.scaled(i, stride))
        return Pointer(writer, name, self.dtype)

    def load(self, lanes: int = 1, stride: int = 1) -> Vector:
        writer, kind = self.writer, stored_type(self.dtype)
        stored = np.dtype(np.uint8) if self.dtype == BOOL else self.dtype
        if stride == 1 and lanes > 1:
            name = writer.emit(f"load <{lanes} x {kind}>, ptr {self.name}, align 1")
            return Vector(writer, name, stored, lanes).cast(self.dtype)
        if stride == -1 and lanes > 1:
            return self.moved(1 - lanes).load(lanes).picked(reversed(range(lanes)))
        if stride == 2 and lanes > 2:
            # The second vector starts one early, so as to end at the last element that is wanted.
            wanted = (i if i < lanes else i + 1 for i in range(0, 2 * lanes, 2))
            return self.load(lanes).picked(wanted, self.moved(lanes - 1).load(lanes))
        scalars = [writer.read(kind, self.name, i * stride) for i in range(lanes if stride else 1)]
        return writer.assembled(scalars, stored).spread(lanes).cast(self.dtype)

    def prefetch(self) -> None:
        """Ask for this line in the second cache, ahead of its use."""
        hints = [f"ptr {self.name}", "i32 0", "i32 2", "i32 1"]
        self.writer.do(self.writer.call("void", "llvm.prefetch.p0", hints))

    def store(self, x: Vector, stride: int = 1) -> None:
        x = x.cast(self.dtype).cast(np.dtype(np.uint8) if self.dtype == BOOL else self.dtype)
        if stride == 1 and x.lanes > 1:
            self.writer.do(f"store {x}, ptr {self.name}, align 1")
            return
        for i in range(x.lanes):
            place = self.moved(i, stride).name
            self.writer.do(f"store {stored_type(x.dtype)} {x.lane(i)}, ptr {place}")
