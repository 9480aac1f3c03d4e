"""How a function becomes NumPy's answer for nodes, and what becomes of calls that do not fit it."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..engine import boxes, modes
from ..engine.habits import KEYWORDS
from ..engine.operands import METHODS, NUMPY_FUNCTIONS, ArrayOperand
from ..engine.realness import COMPOSING, NotReal, name_of, retried
from ..engine.views import viewing
from ..errors import located

Function = TypeVar("Function", bound=Callable[..., Any])
_FORMER_NAMES = {"newshape": "shape"}  # NumPy 2.0's
# Where the other keyword alone would give another number than PyTorch's.
_AS_IN_PYTORCH = {
    "norm": "For PyTorch's norm(x, p), write np.linalg.vector_norm(x, ord=p), with axis= for dim=. "
    "For p='fro' or 'nuc', write ord= here.",
    **dict.fromkeys(("var", "std"), "PyTorch's default is ddof=1, and NumPy's is ddof=0."),
}
_FOR_POSITIONS = {"transpose": " To exchange two axes, write ag.swapaxes(t, axis1, axis2)."}


class Misfit(ValueError):
    """Operands whose shapes do not suit a function. The user gets a `kind` of error, which begins
    with that function's name: "inner got shapes (3,) and (4,). Their last sizes must be equal."
    """

    def __init__(self, advice: str, *operands: Any, kind: type[Exception] = ValueError) -> None:
        *others, last = (str(np.shape(x)) for x in operands)
        shapes = f"shapes {', '.join(others)} and {last}" if others else f"shape {last}"
        super().__init__(f"got {shapes}. {advice}")
        self.kind = kind


def unsupported(what: str, fix: str) -> Exception:
    """The error for an option of NumPy's that has no counterpart here."""
    return modes.unsupported(f"autograd_lite does not support {what}. {fix}")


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
            except Misfit as misfit:
                raise misfit.kind(f"{name} {misfit}") from None
            except NotReal:
                return retried(_complex_name(function, numpy_functions), args, options)
            except TypeError:
                if isinstance(out := options.get("out"), ArrayOperand):
                    del options["out"]
                    out[...] = entry(*args, **options)
                    return out
                if (again := _respelled(function, numpy_functions, args, options)) is None:
                    raise
            return entry(*again.args, **again.kwargs)

        COMPOSING.add(entry.__code__)  # type: ignore[attr-defined]
        return register(entry, *numpy_functions)

    return decorate


def define(table: Mapping[Any, Callable[..., Any]]) -> None:
    """`implements`, for a table that gives each of NumPy's or SciPy's functions in one line."""
    for theirs, ours in table.items():
        ours.__name__ = ours.__qualname__ = name_of(theirs).rpartition(".")[2]
        ours.__doc__ = f"`{ours.__name__}`, for numbers, arrays and nodes."
        implements(theirs)(ours)


def _respelled(
    function: Callable[..., Any], numpys: Sequence[Any], args: Sequence[Any], options: Any
) -> inspect.BoundArguments | None:
    """A call that has failed, as `function` takes it, if it suits one of `numpys`.

    None if it fits as it is, and an error that explains it if it suits none.
    """
    ours, name = inspect.signature(function), function.__name__
    try:
        ours.bind(*args, **options)
    except TypeError as error:
        misfit = str(error)
    else:
        return None
    offer = f"Here it takes {', '.join(ours.parameters)}."
    strangers = [key for key in options if key not in ours.parameters]
    if habits := [f"{KEYWORDS[key]} for {key}=" for key in strangers if key in KEYWORDS]:
        renaming = "" if "p" in strangers and name == "norm" else f"Write {', and '.join(habits)}. "
        advice = f"{renaming}{_AS_IN_PYTORCH.get(name, '')}".strip()
        raise TypeError(located(f"{name} has NumPy's arguments. {advice}")) from None

    for theirs in numpys:
        try:
            call = inspect.signature(theirs).bind(*args, **options)
        except (TypeError, ValueError):  # before NumPy 2.4, what is written in C has no signature
            continue
        if isinstance(theirs, np.ufunc) and "args" in call.signature.parameters:
            continue  # or it has only (*args, **kwargs)
        given = _by_our_names(call, list(ours.parameters))
        for key in (key for key in given if key not in ours.parameters):
            cure = f"{offer} Do the rest with np.where or other operations."
            raise unsupported(f"{name}'s argument {key!r}", cure) from None
        (call := ours.bind_partial()).arguments.update(given)
        return ours.bind(*call.args, **call.kwargs)
    raise TypeError(located(f"{name}: {misfit}. {offer}{_FOR_POSITIONS.get(name, '')}")) from None


def _by_our_names(call: inspect.BoundArguments, ours: list[str]) -> dict[str, Any]:
    """The arguments of a call of NumPy's function that differ from its defaults."""
    given: dict[str, Any] = {}
    for position, (name, x) in enumerate(call.arguments.items()):
        parameter = call.signature.parameters[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            given |= x
        elif type(x) is not type(parameter.default) or x != parameter.default:
            is_unnamed = parameter.kind is parameter.POSITIONAL_ONLY and position < len(ours)
            given[ours[position] if is_unnamed else _FORMER_NAMES.get(name, name)] = x
    return given
