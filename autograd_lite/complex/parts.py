"""How a complex function begins: it is listed by name, and takes its arguments apart."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import FLOAT32, FLOAT64, Value, as_float, as_operand, xp
from ..engine.realness import COMPLEX_FUNCTIONS, NotReal, not_real, on_complex
from ..functions.arguments import dtype_of
from ..objects import is_complex
from ..ops.table import PYTHON_NUMBERS

Function = Callable[..., Any]


def version_of(*names: str) -> Callable[[Function], Function]:
    """Answer for NumPy's functions of these names, or else for the one of the same name."""

    def register(function: Function) -> Function:
        COMPLEX_FUNCTIONS.update(dict.fromkeys(names or [function.__name__], function))
        return function

    return register


def operand(x: Any) -> Any:
    """`x` as one number or array, be it real or complex."""
    if is_complex(x):
        return x
    try:
        return as_operand(x)
    except NotReal:
        if isinstance(x, list | tuple):
            return on_complex("stack", [x], {})
        if hasattr(x, "mask") or hasattr(x, "iloc") or isinstance(x, np.matrix):
            raise TypeError(f"Convert this complex {type(x).__name__} with np.asarray.") from None
        return np.asarray(x)


def is_weak(x: Any) -> bool:
    """Whether `x` takes the dtype of the arrays that it meets."""
    return x.__class__ in PYTHON_NUMBERS or isinstance(x, Value)


def parts(*numbers: Any) -> list[Any]:
    """The real and the imaginary part of each, all in one precision."""
    found = [y for x in map(operand, numbers) for y in _both(x)]
    dtype = FLOAT32 if dtype_of(*found, 0.0).itemsize <= 4 else FLOAT64
    return [_as(x, dtype) for x in found]


def typed_parts(*numbers: Any) -> list[Any]:
    """`parts`, with bare numbers in the arrays' dtype: `where` makes float64 of two bare ones."""
    found = parts(*numbers)
    if all(map(is_weak, found)):
        return found
    dtype = dtype_of(*found)
    return [xp.astype(x, dtype=dtype) if is_weak(x) else x for x in found]


def _both(x: Any) -> tuple[Any, Any]:
    return (x.real, x.imag) if is_complex(x) else (x, 0.0)


def _as(x: Any, dtype: np.dtype[Any]) -> Any:
    if is_weak(x):
        return x if isinstance(x, Value) else as_float(x)
    return x if x.dtype == dtype else xp.astype(x, dtype=dtype)


def full_parts(z: Any) -> tuple[Any, Any]:
    """The two parts in one shape and dtype, even if `z` is real."""
    z = operand(z)
    return (z.real, z.imag) if is_complex(z) else (z, zero_part(z))


def zero_part(x: Any) -> Any:
    return 0.0 if is_weak(x) else np.zeros(x.shape, x.dtype)


def real_dtype(dtype: Any) -> np.dtype[Any]:
    """The dtype of the parts of a complex `dtype`."""
    if np.dtype(dtype).kind != "c":
        raise not_real()
    return np.finfo(dtype).dtype
