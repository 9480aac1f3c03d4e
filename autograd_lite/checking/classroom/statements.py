"""Which of a file's top-level statements a name depends on.

A handed-in file also trains, plots and asks for input. None of that runs unless it is needed.
"""

import ast
import symtable
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..repair.flow import base_name

ANY_NAME = "*"  # what `from module import *` binds
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Statement(NamedTuple):
    """A statement, and what it does with the file's global names."""

    place: str
    tree: ast.stmt
    reads: set[str]
    assigns: set[str]  # `def` and `class` too
    imports: set[str]
    changes: set[str]  # as in `table[key] = x` or `table.update(x)`
    sets_when_called: set[str]  # what its functions declare `global`


def statements_of(module: ast.Module, place: str) -> list[Statement]:
    return [_statement(tree, place) for tree in module.body if not _is_main_block(tree)]


def needed_for(names: Iterable[str], statements: Sequence[Statement]) -> list[Statement]:
    """In the file's order, those that give these names their values, and all that they need."""
    imported = {name for x in statements for name in x.imports}
    setters = [x for x in statements if x.sets_when_called]
    writers: dict[str, list[int]] = {}
    for index, x in enumerate(statements):
        written = x.assigns | x.imports | (x.changes - imported)  # `plt.show()` changes no name
        if not isinstance(x.tree, _DEFINITIONS):
            written = written.union(*(f.sets_when_called for f in setters if f.assigns & x.reads))
        for name in written:
            writers.setdefault(name, []).append(index)

    chosen: set[int] = set()
    waiting = [*names, ANY_NAME]
    while waiting:
        for index in writers.pop(waiting.pop(), ()):
            chosen.add(index)
            waiting += statements[index].reads
    return [statements[index] for index in sorted(chosen)]


def _is_main_block(tree: ast.stmt) -> bool:
    is_plain_if = isinstance(tree, ast.If) and not tree.orelse
    return is_plain_if and ast.unparse(tree.test) == "__name__ == '__main__'"  # type: ignore[attr-defined]


def _statement(tree: ast.stmt, place: str) -> Statement:
    top = symtable.symtable(ast.unparse(tree), place, "exec")
    outer = top.get_symbols()
    inner = [x for scope in _scopes(top) for x in scope.get_symbols() if x.is_global()]
    stars = {x.name for x in ast.walk(tree) if isinstance(x, ast.alias) and x.name == ANY_NAME}
    return Statement(
        place,
        tree,
        reads={x.get_name() for x in (*outer, *inner) if x.is_referenced()},
        assigns={x.get_name() for x in outer if x.is_assigned()},
        imports={x.get_name() for x in outer if x.is_imported()} | stars,
        changes=set(filter(None, _changed(tree))),
        sets_when_called={x.get_name() for x in inner if x.is_assigned() or x.is_imported()},
    )


def _scopes(table: symtable.SymbolTable) -> list[symtable.SymbolTable]:
    return [x for child in table.get_children() for x in (child, *_scopes(child))]


def _changed(tree: ast.AST) -> Iterator[str | None]:
    match tree:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return
        case ast.Expr(ast.Call(ast.Attribute() as method)):
            yield base_name(method)
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            yield base_name(tree)
    yield from (name for child in ast.iter_child_nodes(tree) for name in _changed(child))
