"""A function in LLVM's text. Its counts, addresses and branches are spelled as Python spells them.

A `for` over one of its loops writes that loop: Python goes through the body once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple


def _operator(instruction: str) -> Callable[[Word, Index], Word]:
    def method(self: Word, other: Index) -> Word:
        name = self.writer.emit(f"{instruction} i64 {self}, {other}")
        is_test = instruction.startswith("icmp")
        return self.writer.word(f"zext i1 {name} to i64") if is_test else Word(self.writer, name)

    return method


class Word:
    """A 64-bit integer or address that is known only as the code runs. A test gives 0 or 1."""

    def __init__(self, writer: Code, name: str) -> None:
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

    writer: Code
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


class Text(str):
    """A single function, whose table must end with its `sizes`."""

    sizes: list[int]


class Code:
    """One function, written from top to bottom. Its table has so many `words` before its sizes."""

    def __init__(self, words: int = 0) -> None:
        self.lines: list[str] = []
        self._block, self._words = "%entry", words
        self._declarations: dict[str, str] = {}
        self._entry: list[str] = []
        self._sizes: list[int] = []

    def text(self, status: Index = 0, name: str = "kernel") -> Text:
        head = f"define i64 @{name}(ptr %bases, ptr %table, ptr %own) nounwind {{\nentry:"
        body = *self._entry, *self.lines, f"ret i64 {status}"
        text = Text("\n".join([*self._declarations.values(), head, *body, "}\n"]))
        text.sizes = self._sizes
        return text

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def at_entry(self, instruction: str) -> str:
        """As `emit`, but at the start of the function, outside all loops."""
        name = f"%e{len(self._entry)}"
        self._entry.append(f"{name} = {instruction}")
        return name

    def call(self, result_type: str, function: str, typed_args: Iterable[str]) -> str:
        args = list(typed_args)
        if function not in self._declarations:
            types = ", ".join(a[: a.index(">") + 1] if a[0] == "<" else a.split()[0] for a in args)
            self._declarations[function] = f"declare {result_type} @{function}({types})"
        return f"call {result_type} @{function}({', '.join(args)})"

    def word(self, instruction: str) -> Word:
        return Word(self, self.emit(instruction))

    def parameters(self) -> list[Word]:
        return [self.word(f"ptrtoint ptr %{name} to i64") for name in ("bases", "table", "own")]

    def read(self, i: object, kind: str = "i64", table: str = "%table") -> str:
        place = self.at_entry(f"getelementptr {kind}, ptr {table}, i64 {i}")
        return self.at_entry(f"load {kind}, ptr {place}")

    def size(self, x: Index) -> Word:
        """`x`, kept out of the text."""
        if not isinstance(x, int):
            return x
        self._sizes.append(x)
        return Word(self, self.read(self._words + len(self._sizes) - 1))

    def variable(self, first: Index) -> Cell:
        """For what a branch leaves behind."""
        cell = Cell(self, self.at_entry("alloca i64"))
        cell.set(first)
        return cell

    def start(self, block: str) -> None:
        self._block = block
        self.do(f"{block[1:]}:")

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

    def loop(self, count: Index, carried: list[Any] | None = None) -> Iterator[Index]:
        """Over `range(count)`. A `Word` must be positive.

        The body finds in `carried` the vectors that it left there in the round before.
        """
        if isinstance(count, int) and count < 2:
            yield from range(count)
            return
        carried = carried or []
        before, firsts = self._block, list(carried)
        self.go_to(head := f"%loop{len(self.lines)}")
        first_phi, i = len(self.lines), self.word("")
        carried[:] = inside = [x.derived("") for x in firsts]
        yield i
        following = self.emit(f"add nuw nsw i64 {i}, 1")
        phis = [f"{i} = phi i64 [0, {before}], [{following}, {self._block}]"] + [
            f"{x.name} = phi {x.type} [{first.name}, {before}], [{last.name}, {self._block}]"
            for first, x, last in zip(firsts, inside, carried, strict=True)
        ]
        self.lines[first_phi : first_phi + len(phis)] = phis
        again = self.emit(f"icmp ne i64 {following}, {self.size(count)}")
        self.do(f"br i1 {again}, label {head}, label {head}.end")
        self.start(f"{head}.end")

    def each(self, count: Word) -> Iterator[Any]:
        """As `loop`, for a count that may be 0."""
        with self.when(count):
            yield from self.loop(count)

    def give(self, result: Index) -> None:
        """Return from the function, here."""
        self.do(f"ret i64 {result}")
        self.start(f"%unreached{len(self.lines)}")

    def give_if(self, condition: Word, result: Index) -> None:
        with self.when(condition):
            self.give(result)
