"""The engine is real. A call that meets complex data stops, and its complex version takes over."""

import sys
from collections.abc import Callable, Mapping, Sequence
from types import CodeType, FrameType
from typing import Any

import numpy as np

from ..errors import is_users, located
from ..objects import is_complex
from ..ops.table import PYTHON_NUMBERS

# Filled by `complex`: NumPy's functions by name, for arguments of which some are complex.
COMPLEX_FUNCTIONS: dict[str, Callable[..., Any]] = {}
# The code that is running while a function is composed from others.
COMPOSING: set[CodeType] = set()

_FACTORISING = {
    *("cholesky", "det", "eig", "eigh", "eigvals", "eigvalsh", "lstsq", "matrix_rank", "pinv"),
    *("qr", "slogdet", "svd", "svdvals"),
}


class NotReal(TypeError):
    """Complex data has come where only real numbers are taken."""


def holds_complex(x: Any) -> bool:
    """Whether `x` is complex, or is a nest of lists with something complex in it."""
    if type(x) is not list and type(x) is not tuple:
        return is_complex(x)
    return not PYTHON_NUMBERS.issuperset(map(type, x)) and any(map(holds_complex, x))


def not_real() -> NotReal:
    return NotReal(
        "Complex data cannot go where real numbers are expected: its imaginary part would be "
        "lost. Take z.real, z.imag or abs(z), or make the target complex, as "
        "ag.zeros(shape, complex) is."
    )


def without_version(name: str) -> NotReal:
    if name in _FACTORISING:
        reason = (
            f"{name} needs a factorisation, and complex matrices have none here. Work with the "
            "real matrix np.block([[a.real, -a.imag], [a.imag, a.real]])."
        )
    else:
        reason = f"{name} takes no complex numbers here. Apply it to z.real, z.imag or abs(z)."
    return NotReal(located(reason))


def name_of(function: Any) -> str:
    """The key of one of NumPy's functions, or of a pair such as `(np.add, "outer")`."""
    if isinstance(function, tuple):
        return f"{function[0].__name__}.{function[1]}"
    name: str = getattr(function, "__name__", function)
    if isinstance(function, str | np.ufunc):
        return name
    if callable(namesake := getattr(np, name, None)) and namesake is not function:
        return f"{function.__module__}.{name}"  # np.linalg.trace is not np.trace
    return name


def on_complex(name: str, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Call the complex version of NumPy's function `name`."""
    if name not in COMPLEX_FUNCTIONS:
        raise without_version(name) from None
    with np.errstate(all="ignore"):
        result = COMPLEX_FUNCTIONS[name](*args, **{k: x for k, x in options.items() if k != "out"})
    if (out := options.get("out")) is None:
        return result
    out[...] = result
    return out


def retried(name: str, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """`on_complex`, for a caller that has caught `NotReal`, unless it is a step of a composition.

    That may hold for real numbers alone, as `vdot` needs no conjugate. So it must start over too.
    """
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_code is not on_complex.__code__ and not is_users(frame.f_code):
        if frame.f_code in COMPOSING:
            raise not_real() from None
        frame = frame.f_back
    return on_complex(name, args, options)
