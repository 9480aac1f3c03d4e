"""How a function becomes NumPy's answer for nodes, and a method of theirs."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ..engine import boxes
from ..engine.operands import METHODS, NUMPY_FUNCTIONS, ArrayOperand
from ..engine.realness import COMPOSING, NotReal, name_of, retried
from ..engine.views import viewing
from .spellings import respelled

Function = TypeVar("Function", bound=Callable[..., Any])


def register(function: Function, *numpy_functions: Any) -> Function:
    """Answer for these NumPy functions, ufuncs or `(ufunc, "method")` pairs.

    Where an operand has a method of its name, the first function of that name is the method.
    """
    NUMPY_FUNCTIONS.update(dict.fromkeys(numpy_functions, function))
    METHODS.setdefault(function.__name__, function)
    return function


def _complex_name(function: Any, numpy_functions: tuple[Any, ...]) -> str:
    if numpy_functions:
        return name_of(numpy_functions[0])
    # SciPy's `correlate` is not NumPy's, and must not get its complex version.
    package, name = function.__module__.removeprefix("autograd_lite."), function.__name__
    return name if package.startswith("functions.") else f"{package}.{name}"


def implements(
    *numpy_functions: Any, view: Callable[..., Any] | None = None
) -> Callable[[Function], Function]:
    """`register` a composed function, which leaves its name on the graph.

    `view` does the same to a plain array, for a function whose result NumPy may give as a view.
    """

    def decorate(function: Any) -> Any:
        name = function.__name__
        call: Callable[..., Any] = boxes.call if view is None else viewing(view)

        @functools.wraps(function)
        def entry(*args: Any, **options: Any) -> Any:
            try:
                return call(name, function, args, options)
            except NotReal:
                return retried(_complex_name(function, numpy_functions), args, options)
            except TypeError:
                if isinstance(out := options.get("out"), ArrayOperand):
                    del options["out"]
                    out[...] = entry(*args, **options)
                    return out
                if (again := respelled(function, numpy_functions, args, options)) is None:
                    raise
            return call(name, function, *again)

        COMPOSING.add(entry.__code__)  # type: ignore[attr-defined]
        return register(entry, *numpy_functions)

    return decorate


def define(table: Mapping[Any, Callable[..., Any]]) -> None:
    """`implements`, for a table that gives each of NumPy's or SciPy's functions in one line."""
    for theirs, ours in table.items():
        ours.__name__ = ours.__qualname__ = name_of(theirs).rpartition(".")[2]
        ours.__doc__ = f"`{ours.__name__}`, for numbers, arrays and nodes."
        implements(theirs)(ours)
