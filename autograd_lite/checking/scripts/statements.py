"""The statements that ran before a call, in a script, a function or a notebook, and their names."""

import ast
import re
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any, NamedTuple

from ..repair.flow import names_in
from ..repair.source import Source, lines_of

MOST_CELLS = 50


class Statement(NamedTuple):
    file: str
    node: Any
    source: str

    @property
    def text(self) -> str:
        """Without its own margin. A later line within brackets may have a narrower one."""
        text = ast.get_source_segment(self.source, self.node) or ""
        return re.sub(rf"(?<=\n)[ \t]{{0,{self.node.col_offset}}}", "", text)


def before(frame: FrameType) -> list[Statement]:
    """Those that lead to where `frame` is now, in their order. Of a loop, the current turn's."""
    code, file, found = frame.f_code, frame.f_code.co_filename, list[Statement]()
    if code.co_name == "<module>":
        *earlier, _ = frame.f_globals.get("_ih") or [""]  # IPython's history
        for number, cell in list(enumerate(earlier))[-MOST_CELLS:]:
            found += (Statement(f"cell {number}", node, cell) for node in _parsed(cell))
        file = f"cell {len(earlier)}" if earlier else file
        body = _parsed(text := "".join(lines_of(code)))
    else:
        body, text = (source.tree.body, source.text) if (source := Source.of(code)) else ([], "")
    return found + [Statement(file, node, text) for node in _up_to(body, frame.f_lineno)]


def _parsed(source: str) -> list[ast.stmt]:
    try:
        return ast.parse(source).body
    except SyntaxError:  # the file has changed, or the cell never ran
        return []


def _up_to(body: Sequence[Any], line: int) -> Iterator[ast.stmt]:
    for node in body:
        if node.end_lineno >= line:
            for block in _blocks(node):
                if block and block[0].lineno <= line <= block[-1].end_lineno:
                    yield from _up_to(block, line)
            return
        yield node


def _blocks(node: Any) -> list[Any]:
    return [getattr(node, field, []) for field in ("body", "orelse")]


def _private(node: ast.AST) -> set[str]:
    """The variables of its comprehensions, and the parameters of its functions."""
    loops = (x.target for x in ast.walk(node) if isinstance(x, ast.comprehension))
    return names_in(*loops) | {x.arg for x in ast.walk(node) if isinstance(x, ast.arg)}


def read_and_bound(body: Sequence[Any]) -> tuple[set[str], set[str]]:
    """The variables that `body` reads before it assigns them, and those that it assigns anew."""
    read: set[str] = set()
    bound: set[str] = set()
    for node in body:
        if isinstance(node, ast.FunctionDef):
            own = {x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg)}
            read |= read_and_bound([*node.args.defaults, *node.body])[0] - own - bound
            bound.add(node.name)
            continue
        is_compound = isinstance(node, ast.stmt) and hasattr(node, "body")
        heads = [x for x in ast.iter_child_nodes(node) if not isinstance(x, ast.stmt)]
        parts = heads if is_compound else [node]
        names = [x for part in parts for x in ast.walk(part) if isinstance(x, ast.Name)]
        own = {name for part in parts for name in _private(part)}
        is_update = isinstance(node, ast.AugAssign)
        read |= {x.id for x in names if is_update or isinstance(x.ctx, ast.Load)} - own - bound
        bound |= {x.id for x in names if isinstance(x.ctx, ast.Store)} - own
        inner = [read_and_bound(block) for block in _blocks(node)] if is_compound else []
        read |= {name for own, _ in inner for name in own} - bound
        bound |= {name for _, own in inner for name in own}
    return read, bound
