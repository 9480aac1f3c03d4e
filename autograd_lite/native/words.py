"""Counts, addresses and branches in the function being written, spelled as Python spells them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from .ir import Instructions


def _operator(instruction: str) -> Callable[[Word, Index], Word]:
    def method(self: Word, other: Index) -> Word:
        name = self.writer.emit(f"{instruction} i64 {self}, {other}")
        is_test = instruction.startswith("icmp")
        return self.writer.word(f"zext i1 {name} to i64") if is_test else Word(self.writer, name)

    return method


class Word:
    """A 64-bit integer or address that is known only as the code runs. A test gives 0 or 1."""

    def __init__(self, writer: Control, name: str) -> None:
        self.writer, self.name = writer, name

    def __str__(self) -> str:
        return self.name

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __sub__, __floordiv__, __mod__ = _operator("sub"), _operator("udiv"), _operator("urem")
    __and__, __or__ = _operator("and"), _operator("or")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __lt__, __gt__ = _operator("icmp slt"), _operator("icmp sgt")
    equals, differs = _operator("icmp eq"), _operator("icmp ne")

    def truth(self) -> str:
        return self.writer.emit(f"icmp ne i64 {self}, 0")

    def choose(self, yes: Index, no: Index) -> Word:
        return self.writer.word(f"select i1 {self.truth()}, i64 {yes}, i64 {no}")

    def at_most(self, other: Index) -> Word:
        return (self < other).choose(self, other)

    def at_least(self, other: Index) -> Word:
        return (self > other).choose(self, other)

    def pointer(self) -> str:
        return self.writer.emit(f"inttoptr i64 {self} to ptr")

    def cell(self, i: Index = 0) -> Cell:
        """Word i of the memory at this address."""
        return Cell(self.writer, (self + i * 8).pointer())

    def __getitem__(self, i: Index) -> Word:
        return self.cell(i).get()

    def __call__(self, *args: Index) -> Word:
        """Call the function at this address."""
        return self.writer.word(f"call i64 {self.pointer()}({', '.join(f'i64 {x}' for x in args)})")


Index = int | Word


class Cell(NamedTuple):
    """A word of memory. With an `order`, such as "acquire", other threads may use it too."""

    writer: Control
    pointer: str

    def get(self, order: str = "") -> Word:
        return self.writer.word(
            f"load {order and 'atomic'} i64, ptr {self.pointer} {order}, align 8"
        )

    def set(self, x: Index, order: str = "") -> None:
        self.writer.do(f"store {order and 'atomic'} i64 {x}, ptr {self.pointer} {order}, align 8")

    def change(self, how: str, x: Index, order: str) -> Word:
        """As one step, "add", "sub" or "xchg". Gives the old value."""
        return self.writer.word(f"atomicrmw {how} ptr {self.pointer}, i64 {x} {order}")

    def replace(self, old: Index, new: Index) -> Word:
        """As one step, and only if it still holds `old`. Gives whether it did."""
        found = self.writer.emit(
            f"cmpxchg ptr {self.pointer}, i64 {old}, i64 {new} acq_rel monotonic"
        )
        return self.writer.word(f"extractvalue {{ i64, i1 }} {found}, 0").equals(old)


class Control(Instructions):
    """Instructions, with branches. What a branch or a round leaves behind goes in a `variable`."""

    def word(self, instruction: str) -> Word:
        return Word(self, self.emit(instruction))

    def parameters(self) -> list[Word]:
        return [self.word(f"ptrtoint ptr %{name} to i64") for name in ("bases", "table", "own")]

    def variable(self, first: Index) -> Cell:
        cell = Cell(self, self.at_entry("alloca i64"))
        cell.set(first)
        return cell

    def go_to(self, block: str) -> None:
        """Go on in a new block."""
        self.do(f"br label {block}")
        self.start(block)

    @contextmanager
    def when(self, condition: Word) -> Iterator[None]:
        test = condition.truth()
        self.do(f"br i1 {test}, label {test}.then, label {test}.end")
        self.start(f"{test}.then")
        yield
        self.go_to(f"{test}.end")

    @contextmanager
    def forever(self) -> Iterator[Callable[[Word], None]]:
        """A loop. It gives a function, which leaves the loop if its condition holds."""
        self.go_to(head := f"%loop{len(self.lines)}")

        def leave_if(condition: Word) -> None:
            test = condition.truth()
            self.do(f"br i1 {test}, label {head}.end, label {test}.else")
            self.start(f"{test}.else")

        yield leave_if
        self.do(f"br label {head}")
        self.start(f"{head}.end")

    @contextmanager
    def counting(self, start: Index, end: Index) -> Iterator[Word]:
        """A loop over `range(start, end)`, which may be empty."""
        counter = self.variable(start)
        with self.forever() as leave_if:
            leave_if((i := counter.get()).equals(end))
            yield i
            counter.set(i + 1)

    def give(self, result: Index) -> None:
        """Return from the function, here."""
        self.do(f"ret i64 {result}")
        self.start(f"%unreached{len(self.lines)}")
