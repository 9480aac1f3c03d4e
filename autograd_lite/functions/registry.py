"""How a function becomes NumPy's answer for nodes, and a method of theirs."""

from collections.abc import Callable
from typing import Any, TypeVar

from ..operand import NUMPY_FUNCTIONS, Operand

Function = TypeVar("Function", bound=Callable[..., Any])


def implements(*numpy_functions: Any, method: bool = False) -> Callable[[Function], Function]:
    """Answer for these NumPy functions, ufuncs or `(ufunc, "method")` pairs."""

    def register(function: Function) -> Function:
        NUMPY_FUNCTIONS.update(dict.fromkeys(numpy_functions, function))
        if method:
            setattr(Operand, function.__name__, function)
        return function

    return register
