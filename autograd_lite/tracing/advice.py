"""The exact rewrite for the expression that has just asked for a stand-in's numbers."""

import ast
import functools
import inspect
import linecache
from typing import TypeGuard

import numpy as np

from ..errors import user_frame

_PAIRWISE = {"max": "maximum", "min": "minimum"}


def rewrite_here() -> str:
    """A sentence that says what to write in its place, or "" if that cannot be told."""
    if (frame := user_frame()) is None:
        return ""
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals)))
    except SyntaxError:  # a notebook's cell may hold more than Python
        return ""
    place = inspect.getframeinfo(frame, 0).positions
    # Python blames a branch on the whole conditional expression, or on a part of its test.
    for node in ast.walk(tree):
        spans = [node, *_clauses(node.test)] if isinstance(node, ast.IfExp) else [node]
        is_here = any(_span(x) == place for x in spans if isinstance(x, ast.expr))
        if is_here and (better := _rewritten(node)):
            return f" Write {better} in place of {ast.unparse(node)}."
    return ""


def _span(node: ast.expr) -> tuple[int | None, ...]:
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def _clauses(test: ast.expr) -> list[ast.expr]:
    """`test`, and all that `and`, `or` and `not` join in it."""
    parts = test.values if isinstance(test, ast.BoolOp) else [test.operand] if _is_not(test) else []
    return [test, *(clause for part in parts for clause in _clauses(part))]


def _is_not(test: ast.expr) -> TypeGuard[ast.UnaryOp]:
    return isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)


def _condition(test: ast.expr) -> str:
    if isinstance(test, ast.BoolOp):
        joined = "np.logical_and({}, {})" if type(test.op) is ast.And else "np.logical_or({}, {})"
        return functools.reduce(joined.format, map(_condition, test.values))
    return f"np.logical_not({_condition(test.operand)})" if _is_not(test) else ast.unparse(test)


def _key(key: ast.expr) -> str | None:
    """The key without the slices whose ends may be live, if it can be written so."""
    match key:
        case ast.Tuple(parts):  # there an array in place of a slice could move or pair up axes
            texts = list(map(ast.unparse, parts))
            return ", ".join(texts) if texts == list(map(_key, parts)) else None
        case ast.Slice(ast.expr() as start, ast.BinOp(left, ast.Add(), length), None) if ast.dump(
            left
        ) == ast.dump(start):
            return f"{ast.unparse(start)} + np.arange({ast.unparse(length)})"
        case ast.Slice() if any(isinstance(x, ast.Name) for x in ast.walk(key)):
            return None
    return ast.unparse(key)


def _rewritten(node: ast.AST) -> str | None:
    if isinstance(node, ast.IfExp):
        branches = ", ".join(map(ast.unparse, (node.body, node.orelse)))
        return f"ag.where({_condition(node.test)}, {branches})"
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        key = _key(node.slice)
        return key and f"ag.array({ast.unparse(node.value)})[{key}]"
    if not isinstance(node, ast.Call) or node.keywords or not node.args:
        return None
    name, args = ast.unparse(node.func), list(map(ast.unparse, node.args))
    if name in _PAIRWISE and len(args) > 1:
        return functools.reduce(f"ag.{_PAIRWISE[name]}({{}}, {{}})".format, args)
    if name in _PAIRWISE:
        is_lazy = isinstance(node.args[0], ast.GeneratorExp)
        return f"ag.{name}([{args[0][1:-1]}])" if is_lazy else f"ag.{name}({args[0]})"
    module, _, function = name.partition(".")
    ufunc = getattr(np, function, None)
    if module == "math" and isinstance(ufunc, np.ufunc) and ufunc.nin == len(args):
        return f"np.{function}({', '.join(args)})"
    return None
