"""Which statements of a function feed which, read from its text."""

import ast
from typing import Any

from .source import Source, Splice

SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Assert)


def own_parts(statement: Any) -> list[Any]:
    """Its expressions, without those of the statements inside it."""
    return [x for x in ast.iter_child_nodes(statement) if isinstance(x, ast.expr)]


def names_in(*nodes: Any) -> set[str]:
    return {x.id for node in nodes for x in ast.walk(node) if isinstance(x, ast.Name)}


def base_name(node: Any) -> str | None:
    """`a`, for `a`, `a[i]` and `a.b`."""
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Starred):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def targets_of(statement: Any) -> list[Any]:
    found = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    while any(isinstance(x, ast.Tuple | ast.List) for x in found):
        found = [x for target in found for x in getattr(target, "elts", [target])]
    return [x for x in found if x is not None]


def written(statement: Any, within: bool = False) -> set[str]:
    """The variables that it assigns or may change, and with `within` those of its blocks too.

    A call that stands alone, such as `np.add.at(a, ...)` or `a.append(...)`, writes to `a`.
    """
    if within:
        return {y for x in ast.walk(statement) if isinstance(x, ast.stmt) for y in written(x)}
    targets = targets_of(statement)
    if isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
        is_numpys = base_name(call.func) in ("np", "numpy") or isinstance(call.func, ast.Name)
        targets = call.args[:1] if is_numpys else [call.func]
    return {name for name in map(base_name, targets) if name}


def feeding(source: Source, end: Any, names: set[str]) -> set[Any]:
    """The statements that may have a part in what `names` hold at the statement `end`."""

    def loops(statement: Any) -> set[Any]:
        return {x for x in source.ancestors(statement) if isinstance(x, ast.For | ast.While)}

    found: set[Any] = set()
    pending = [(end, names)]
    while pending:
        user, read = pending.pop()
        for x in source.statements:
            is_before = source.span(x) < source.span(user) or loops(x) & loops(user)
            is_around = any(x is outer for outer in source.ancestors(user))
            if x not in found and (is_around or (is_before and written(x) & read)):
                found.add(x)
                pending.append((x, names_in(*own_parts(x))))
    return found


def first_result_alone(source: Source) -> list[Splice]:
    """What leaves of a loss function only the lines that compute the loss."""
    returns: list[Any] = [x for x in source.statements if isinstance(x, ast.Return)]
    if not returns or not all(isinstance(x.value, ast.Tuple) and x.value.elts for x in returns):
        return []
    needed = set().union(*(feeding(source, x, names_in(x.value.elts[0])) for x in returns))
    jumps = [x for x in source.statements if isinstance(x, ast.Break | ast.Continue)]
    for jump in jumps:
        needed |= feeding(source, jump, set()) if source.parents[jump] not in needed else set()
    splices = [source.put(x.value, f"({source[x.value.elts[0]]}, None)") for x in returns]
    for x in source.statements:
        is_outermost = source.parents[x] is source.tree or source.parents[x] in needed
        is_block = isinstance(x, ast.For | ast.If) and not source[x].startswith("elif")
        if x not in needed and is_outermost and (isinstance(x, SIMPLE) or is_block):
            splices.append(source.put(x, "pass" + "\n" * source[x].count("\n")))
    return splices
