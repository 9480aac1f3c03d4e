"""Where things stand in a program's text. A place is a line and two columns, as an editor's."""

import ast
import linecache
import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from .watch import PLACE

_SPAN = attrgetter("lineno", "end_lineno", "col_offset", "end_col_offset")
_STUB = re.compile(r"""pass|\.\.\.|return( None)?|raise NotImplementedError.*|(['"]).*\2""", re.S)


class Source:
    def __init__(self, text: str) -> None:
        self.text, self.lines = text, text.split("\n")
        # With no time of change, linecache never looks for a file of that name.
        linecache.cache[PLACE] = len(text), None, [f"{x}\n" for x in self.lines], PLACE
        self.tree = ast.parse(text, PLACE)
        self._numbers = list(_numbers_in(self.tree))
        self._assigned: dict[str, list[ast.expr]] = {}
        for statement in self.tree.body:
            if isinstance(statement, ast.Assign):
                for name, value in _pairs(statement.targets[0], statement.value):
                    self._assigned.setdefault(name, []).append(value)

    def definition(self, name: str) -> tuple[Any, ...] | None:
        """The span of what a global variable is set to, if it is set once."""
        values = self._assigned.get(name, [])
        return _SPAN(values[0]) if len(values) == 1 else None

    def is_unwritten(self, name: str) -> bool:
        """Whether the function of that name is still a stub, as in a handout."""
        functions = (x for x in ast.walk(self.tree) if isinstance(x, ast.FunctionDef))
        body = next((x.body for x in functions if x.name == name), None)
        return body is not None and all(_STUB.fullmatch(ast.unparse(x)) for x in body)

    def literal(self, number: float, span: tuple[Any, ...]) -> list[int] | None:
        """The place of `number`, if it is written exactly once within `span`."""
        first, last, start, end = span
        found = [
            x
            for x, value in self._numbers
            if value == number and (first, start) <= (x.lineno, x.col_offset) < (last, end)
        ]
        if len(found) != 1 or (x := found[0]).end_lineno != x.lineno:
            return None
        line = self.lines[x.lineno - 1].encode()  # Python counts in UTF-8, and a browser in UTF-16
        ends = (line[:i].decode().encode("utf-16-le") for i in (x.col_offset, x.end_col_offset))
        return [x.lineno, *(len(text) // 2 for text in ends)]


def _pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple):
        is_paired = isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts)
        for i, name in enumerate(target.elts):
            yield from _pairs(name, value.elts[i] if is_paired else value)  # type: ignore[attr-defined]


def _numbers_in(tree: ast.AST) -> Iterator[tuple[Any, float]]:
    """Those that stand alone. One in a formula could not be replaced by just any other."""
    for parent in ast.walk(tree):
        if isinstance(parent, ast.Call | ast.keyword | ast.Assign | ast.Tuple | ast.List):
            for x in ast.iter_child_nodes(parent):
                match x:
                    case ast.Constant(int(value) | float(value)) if type(value) is not bool:
                        yield x, value
                    case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
                        yield x, -value
