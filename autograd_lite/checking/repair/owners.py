"""Which code is the person's own, to open, copy or change, and which may be run unasked."""

import ast
import builtins
import opcode
import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ... import objects
from ...errors import is_users

_WRITTEN_IN_PYTHON = 1 << 9  # among a class's flags
_BACKWARD_JUMPS = {code for name, code in opcode.opmap.items() if "BACKWARD" in name}
FORMULA = {
    *("np", "numpy", "math", "exp", "log", "log1p", "tanh", "sqrt", "square", "power", "abs"),
    *("maximum", "minimum", "where", "clip", "sum", "max", "mean", "astype", "float", "sign"),
    *("zeros_like", "ones_like", "empty_like", "copy", "shape", "reshape", "ndim", "dtype", "cosh"),
    *("multiply", "divide", "T", "len", "pi", "float64", "array", "asarray", "int"),
    *("dot", "matmul", "outer", "transpose", "arange", "range", "argmax", "var", "std", "sigmoid"),
}


def is_own_code(code: CodeType) -> bool:
    return is_users(code) and "-packages" not in code.co_filename


def is_own_function(thing: Any) -> bool:
    return type(thing) is FunctionType and is_own_code(thing.__code__)


def is_own_module(module: ModuleType) -> bool:
    if (file := vars(module).get("__file__")) is None:  # a notebook, or a folder with no __init__
        return vars(module).get("__spec__") is None or "__path__" in vars(module)
    return is_own_code(is_own_code.__code__.replace(co_filename=file))


def is_own_class(kind: type) -> bool:
    """One that `exec` made may name no module, or `builtins`."""
    module = sys.modules.get(kind.__module__, builtins)
    is_own = module is builtins or is_own_module(module)
    return is_own and bool(kind.__flags__ & _WRITTEN_IN_PYTHON)


def is_own_data(thing: Any) -> bool:
    """A container, or an instance of the person's class. A module's names are no such data."""
    if type(thing) is dict:
        return "__builtins__" not in thing and "__spec__" not in thing and thing is not sys.modules
    return objects.is_container(thing) or type(thing) is set or is_own_class(type(thing))


def is_arithmetic(node: ast.AST) -> bool:
    """Whether an expression may be evaluated where the person did not write it."""
    calls = (x.func for x in ast.walk(node) if isinstance(x, ast.Call))
    return all(getattr(x, "attr", getattr(x, "id", "")) in FORMULA for x in calls)


def is_formula(function: Any, depth: int = 3) -> bool:
    """Whether it is a function that is plainly arithmetic, and has no loop."""
    if type(function) is not FunctionType or depth < 0:
        return False
    code = function.__code__
    others = map(function.__globals__.get, set(code.co_names) - FORMULA)
    has_loop = not _BACKWARD_JUMPS.isdisjoint(code.co_code[::2])
    return not has_loop and all(is_formula(x, depth - 1) for x in others)
