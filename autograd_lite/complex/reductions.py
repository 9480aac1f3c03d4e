"""Products, spreads and norms of complex arrays."""

import functools
from typing import Any

import numpy as np

from ..engine.realness import COMPLEX_FUNCTIONS, holds_complex, without_version
from ..functions.arguments import axes_of
from ..functions.reductions import by_doubling, in_pairs
from .elementary import add, multiply
from .pairs import joined
from .parts import full_parts, operand, version_of


@version_of()
def prod(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """Halves are multiplied until one element is left, so a zero needs no care."""
    axes = axes_of(z := operand(a), axis)
    for i in axes:
        z = np.moveaxis(in_pairs(np.moveaxis(z, i, 0), multiply), 0, i)
    return np.sum(z, axes, keepdims=keepdims)


@version_of()
def cumprod(a: Any, axis: int | None = None) -> Any:
    z = np.copy(np.ravel(a) if axis is None else a)
    return by_doubling(z, multiply, *axes_of(z, axis))


@version_of()
def var(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    real, imag = (np.var(x, axis, ddof=ddof, keepdims=keepdims) for x in full_parts(a))
    return real + imag


@version_of()
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    if holds_complex(weights):
        raise without_version("The argument weights")
    return joined(*(np.average(x, axis, weights, keepdims=keepdims) for x in full_parts(a)))


@version_of()
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = operand(x)
    axes = axes_of(x, axis)
    if len(axes) == 2 and ord in (2, -2, "nuc"):
        raise without_version("svd")
    # The length of both parts is smooth where one element is 0.
    if ord in (None, 2, "fro") and axes:
        return np.linalg.norm(np.concatenate(full_parts(x), axes[0]), ord, axis, keepdims)
    return np.linalg.norm(np.abs(x), ord, axis, keepdims)


@version_of()
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    axes = axes_of(x, axis)
    sizes = np.concatenate(full_parts(x), axes[0]) if ord == 2 and axes else np.abs(x)
    return np.linalg.vector_norm(sizes, axis=axis, keepdims=keepdims, ord=ord)


@version_of()
def polyval(p: Any, x: Any) -> Any:
    return functools.reduce(lambda y, c: add(multiply(y, x), c), operand(p), multiply(0.0, x))


COMPLEX_FUNCTIONS |= {
    "std": lambda a, axis=None, **options: np.sqrt(var(a, axis, **options)),
    "matrix_norm": lambda x, /, *, keepdims=False, ord="fro": norm(x, ord, (-2, -1), keepdims),
    "any": lambda a, *args, **options: np.any(a != 0, *args, **options),
    "all": lambda a, *args, **options: np.all(a != 0, *args, **options),
}
