"""Calls that do not fit our signature: NumPy's are rewritten to fit, and the rest are explained.

This runs only after a call has failed, so a call that fits pays nothing.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from ..engine.habits import KEYWORDS
from ..errors import user_line
from .arguments import unsupported

Call = tuple[Sequence[Any], dict[str, Any]]
_FORMER_NAMES = {"newshape": "shape"}  # NumPy 2.0's
# Where the other keyword alone would give another number than PyTorch's.
_AS_IN_PYTORCH = {
    "norm": "For PyTorch's norm(x, p), write np.linalg.vector_norm(x, ord=p), with axis= for dim=. "
    "For p='fro' or 'nuc', write ord= here.",
    **dict.fromkeys(("var", "std"), "PyTorch's default is ddof=1, and NumPy's is ddof=0."),
}
_FOR_POSITIONS = {"transpose": " To exchange two axes, write ag.swapaxes(t, axis1, axis2)."}


def respelled(
    function: Callable[..., Any], numpys: Sequence[Any], args: Sequence[Any], options: Any
) -> Call | None:
    """The call as `function` takes it, if it suits one of `numpys`. None if it fits as it is."""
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
        raise TypeError(f"{name} has NumPy's arguments. {advice}\n  at {user_line()}") from None

    if (given := _named(numpys, args, options)) is not None:
        leading, named = given
        for key in named:
            if key not in ours.parameters:
                raise unsupported(
                    f"{name}'s argument {key!r}",
                    f"{offer} Do the rest with np.where or other operations.",
                ) from None
        for parameter in list(ours.parameters.values())[len(leading) :]:
            if parameter.kind is parameter.POSITIONAL_ONLY and parameter.name in named:
                leading.append(named.pop(parameter.name))
        return leading, named
    raise TypeError(
        f"{name}: {misfit}. {offer}{_FOR_POSITIONS.get(name, '')}\n  at {user_line()}"
    ) from None


def _named(
    numpys: Sequence[Any], args: Sequence[Any], options: Any
) -> tuple[list[Any], dict[str, Any]] | None:
    """The arguments that have no name, and by NumPy's names those that differ from its defaults."""
    for function in numpys:
        try:
            bound = inspect.signature(function).bind(*args, **options)
        except (TypeError, ValueError):  # before NumPy 2.4, what is written in C has no signature
            continue
        leading: list[Any] = []
        named: dict[str, Any] = {}
        for name, x in bound.arguments.items():
            parameter = bound.signature.parameters[name]
            if parameter.kind is parameter.POSITIONAL_ONLY:
                leading.append(x)
            elif parameter.kind is parameter.VAR_POSITIONAL:
                leading += x
            elif parameter.kind is parameter.VAR_KEYWORD:
                named |= x
            elif type(x) is not type(parameter.default) or x != parameter.default:
                named[_FORMER_NAMES.get(name, name)] = x
        return leading, named
    return None
