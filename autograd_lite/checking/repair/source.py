"""The text of a person's function, and the code that a changed text gives.

A change is a splice of the text, so what is shown is exactly what was run.
"""

from __future__ import annotations

import ast
import inspect
import linecache
import tokenize
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from types import CodeType, FunctionType
from typing import Any, NamedTuple

# In a text, HOOK stands for an object of ours. It becomes a constant of the code, and so needs no
# name in the person's module. OPEN and CLOSE are brackets that are shown only where they matter.
_MARK = "autograd_lite hook"
HOOK, OPEN, CLOSE = repr(_MARK), "\x02", "\x03"
_BRACKETS = str.maketrans(OPEN + CLOSE, "()")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class Wrap(NamedTuple):
    """Text to put around an expression, which may itself be changed."""

    start: int
    end: int
    before: str
    after: str


def bracketed(text: str) -> str:
    return text.translate(_BRACKETS)


def lines_of(code: CodeType, namespace: Any = None) -> list[str]:
    linecache.checkcache(code.co_filename)  # it may have been edited and run again
    return [x.rstrip("\r\n") + "\n" for x in linecache.getlines(code.co_filename, namespace)]


class Source:
    """`text` is the function alone, with the line numbers that it has in its file.

    If it is indented, the first line stands for its class, or for the function around it.
    """

    def __init__(self, function: Any, code: CodeType, text: str) -> None:
        self.function, self.original, self.text = function, code, text
        self._lines = text.split("\n")
        self._starts = [0, *accumulate(len(x) + 1 for x in self._lines)]
        functions = (x for x in ast.walk(ast.parse(text)) if isinstance(x, ast.FunctionDef))
        self.tree, *_ = (x for x in functions if x.name == code.co_name)
        self.parents = {x: node for node in ast.walk(self.tree) for x in ast.iter_child_nodes(node)}
        nodes: Any = [x for statement in self.tree.body for x in ast.walk(statement)]
        self.statements = sorted((x for x in nodes if isinstance(x, ast.stmt)), key=self.span)
        self.expressions = [x for x in nodes if isinstance(x, ast.expr)]

    @classmethod
    def of(cls, function: FunctionType | CodeType) -> Source | None:
        """None for a lambda, and where the text cannot be read."""
        code = function if isinstance(function, CodeType) else function.__code__
        lines, start = lines_of(code, getattr(function, "__globals__", None)), code.co_firstlineno
        owner, free = ["_", *code.co_qualname.split(".")][-2], ", ".join(code.co_freevars)
        head = (
            f"def _outer({free}):" if free else f"class {owner if owner.isidentifier() else '_'}:"
        )
        with suppress(StopIteration, SyntaxError, tokenize.TokenError, ValueError):
            first = next(i for i in range(start - 1, len(lines)) if lines[i].lstrip()[:4] == "def ")
            before = head * lines[first][0].isspace() + "\n" * first
            source = cls(function, code, before + "".join(inspect.getblock(lines[first:])))
            return source if source.code().co_freevars == code.co_freevars else None
        return None

    def span(self, node: Any) -> tuple[int, int]:
        start = self._offset(node.lineno, node.col_offset)
        return start, self._offset(node.end_lineno, node.end_col_offset)

    def _offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())

    def __getitem__(self, node: Any) -> str:
        return self.text[slice(*self.span(node))]

    def has(self, splice: Splice) -> bool:
        """Whether it is so already."""
        return self.text[splice.start : splice.end] == splice.text.strip(OPEN + CLOSE)

    def put(self, node: Any, text: str) -> Splice:
        return Splice(*self.span(node), text)

    def wrap(self, node: Any, before: str, after: str) -> Wrap:
        return Wrap(*self.span(node), before, after)

    def ancestors(self, node: Any) -> Iterator[Any]:
        while (node := self.parents.get(node)) is not None:
            yield node

    def spliced(self, splices: Iterable[Splice], wraps: Sequence[Wrap] = ()) -> str:
        """The changed text. A wrap goes where a splice takes away what it would be around."""
        splices = list(splices)
        cuts = [(x.start, 2, (0, 0), x.end, x.text) for x in splices]
        for rank, (start, end, before, after) in enumerate(wraps):
            touching = (x for x in splices if x.end > start and end > x.start)
            if all(start <= x.start and x.end <= end for x in touching):
                cuts.append((start, 1, (-end, rank), start, before))
                cuts.append((end, 0, (-start, -rank), end, after))
        pieces, done = [], 0
        for start, _, _, end, text in sorted(cuts):
            pieces += [self.text[done:start], text]
            done = end
        return "".join(pieces) + self.text[done:]

    def code(
        self, splices: Iterable[Splice] = (), wraps: Sequence[Wrap] = (), hook: Any = None
    ) -> CodeType:
        text = bracketed(self.spliced(splices, wraps))
        if free := ", ".join(self.original.co_freevars):
            # The new code must take the same closure, even if it no longer reads all of it.
            last = self.tree.body[-1]
            indent = self._lines[last.lineno - 1][: last.col_offset]
            text += f"\n{indent}if 0: {free}" * indent.isspace()
        code = compile(text, self.original.co_filename, "exec", dont_inherit=True)
        while code.co_name != self.tree.name:
            code = [x for x in code.co_consts if isinstance(x, CodeType)][-1]
        return _hooked(code, hook)

    def changed(self, splices: Sequence[Splice]) -> Source:
        return Source(self.function, self.original, _tidied(self.spliced(splices)))


def _hooked(code: CodeType, hook: Any) -> CodeType:
    constants = (hook if x == _MARK else x for x in code.co_consts)
    inner = (_hooked(x, hook) if type(x) is CodeType else x for x in constants)
    return code.replace(co_consts=tuple(inner))


def _tidied(text: str) -> str:
    """Without the optional brackets that make no difference."""
    meaning = ast.dump(ast.parse(bracketed(text)))

    def means_the_same(other: str) -> bool:
        try:
            return ast.dump(ast.parse(bracketed(other))) == meaning
        except SyntaxError:
            return False

    while (end := text.find(CLOSE)) >= 0:
        start = text.rindex(OPEN, 0, end)
        before, inner, after = text[:start], text[start + 1 : end], text[end + 1 :]
        options = [before + inner + after]
        if before.endswith("(") and after.startswith(")") and before[-2] in " (*/-+@":
            options.insert(0, before[:-1] + inner + after[1:])
        text = next(filter(means_the_same, options), f"{before}({inner}){after}")
    return text


@contextmanager
def installed(codes: Mapping[FunctionType, CodeType]) -> Iterator[None]:
    """A block in which these functions run other code, however they are called."""
    before = {function: function.__code__ for function in codes}
    try:
        for function, code in codes.items():
            function.__code__ = code
        yield
    finally:
        for function, code in before.items():
            function.__code__ = code
