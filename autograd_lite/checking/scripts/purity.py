"""What is known to do nothing but compute, and so may be run again. All else is not."""

from __future__ import annotations

import ast
import builtins
import math
from collections.abc import Mapping
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ...engine import Tensor
from ...engine.variable import Variable

LONGEST = 10_000  # a longer list is a data set, too slow to copy for each trial
BUILTINS = {
    name: getattr(builtins, name)
    for name in """abs all any bool dict divmod enumerate float int isinstance len list locals map
    max min pow range reversed round slice sorted str sum tuple zip""".split()  # noqa: SIM905
} | {"print": lambda *args, **options: None}
_STATEMENTS = (
    *(ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.For, ast.If, ast.With, ast.Assert),
    *(ast.FunctionDef, ast.Return, ast.Pass, ast.Break, ast.Continue),
)
# NumPy's that are neither ufuncs nor functions that another array type may take over.
_OF_NUMPY = """arange array asarray ascontiguousarray c_ e empty errstate eye float32 float64 full
identity indices inf linalg ndenumerate ndindex newaxis ones pi r_ zeros""".split()  # noqa: SIM905
_METHODS = {name for kind in (np.ndarray, list, dict) for name in dir(kind)}
_METHODS -= {"tofile", "dump", "ctypes"}
_NOT_METHODS = {*dir(np.ndarray), *dir(Tensor)} - _METHODS
_PLAIN = (np.ndarray, np.generic, Variable, int, float, str, slice, range, type(None))


def is_data(thing: Any, depth: int = 4) -> bool:
    """Numbers, arrays and nodes, in Python's own containers."""
    if type(thing) in (list, tuple, dict, SimpleNamespace):
        holder = vars(thing) if type(thing) is SimpleNamespace else thing
        items = holder.values() if type(holder) is dict else holder
        return depth > 0 and len(items) <= LONGEST and all(is_data(x, depth - 1) for x in items)
    return isinstance(thing, _PLAIN) and str(getattr(thing, "dtype", "")) != "object"


def is_pure_function(thing: Any) -> bool:
    if isinstance(thing, np.ufunc) or any(thing is x for x in vars(math).values()):
        return True
    return isinstance(thing, type(np.sum)) and not thing.__name__.startswith("save")


def _offers(module: str, name: str) -> bool:
    if module in ("numpy", "autograd_lite.numpy"):
        return name in _OF_NUMPY or is_pure_function(getattr(np, name, None))
    if module == "autograd_lite":
        return name == "no_grad" or callable(getattr(Tensor, name, None))
    return module == "math"


def only_computes(statement: ast.AST, scope: Mapping[str, Any]) -> bool:
    """Whether it does, provided that each variable is data, a module or a function that does."""
    nodes = list(ast.walk(statement))
    opened = {x.value: x.attr for x in nodes if isinstance(x, ast.Attribute)}

    def is_allowed(node: ast.AST) -> bool:
        if isinstance(node, ast.Name) and isinstance(module := scope.get(node.id), ModuleType):
            return node in opened and _offers(module.__name__, opened[node])
        if isinstance(node, ast.Attribute):
            is_of_module = isinstance(scope.get(getattr(node.value, "id", "")), ModuleType)
            is_known = is_of_module or node.attr not in _NOT_METHODS
            return is_known and not node.attr.startswith("_")
        if isinstance(node, ast.stmt):
            return isinstance(node, _STATEMENTS) and not getattr(node, "decorator_list", None)
        return not isinstance(node, ast.Yield | ast.YieldFrom | ast.Await)

    return all(map(is_allowed, nodes))
