"""Products, spreads and norms of complex arrays."""

from typing import Any

import numpy as np

from ..engine.realness import holds_complex, without_version
from ..functions.arguments import axes_of
from .elementary import absolute, add, multiply
from .pairs import joined
from .parts import full_parts, operand, version_of


@version_of()
def prod(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """Halves are multiplied until one element is left, so a zero needs no care."""
    z = operand(a)
    axes = axes_of(z, axis)
    for i in axes:
        z = np.moveaxis(z, i, 0)
        while len(z) != 1:
            if len(z) % 2 or not len(z):
                z = np.concatenate([z, np.ones((1, *z.shape[1:]), z.dtype)])
            z = z if len(z) == 1 else z[::2] * z[1::2]
        z = np.moveaxis(z, 0, i)
    return np.sum(z, axes, keepdims=keepdims)


@version_of()
def cumprod(a: Any, axis: int | None = None) -> Any:
    """After each round, an element is the product of twice as many."""
    z = np.ravel(a) if axis is None else np.moveaxis(a, axis, 0)
    reach, z = 1, np.copy(z)
    while reach < len(z):
        z, reach = np.concatenate([z[:reach], z[reach:] * z[:-reach]]), 2 * reach
    return np.moveaxis(z, 0, axis or 0)


@version_of()
def var(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    real, imag = (np.var(x, axis, ddof=ddof, keepdims=keepdims) for x in full_parts(a))
    return real + imag


@version_of()
def std(a: Any, axis: Any = None, **options: Any) -> Any:
    return np.sqrt(var(a, axis, **options))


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
    if (
        ord in (None, 2, "fro") and axes
    ):  # the length of both parts is smooth where one element is 0
        return np.linalg.norm(np.concatenate(full_parts(x), axes[0]), ord, axis, keepdims)
    return np.linalg.norm(absolute(x), ord, axis, keepdims)


@version_of()
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    axes = axes_of(x, axis)
    sizes = np.concatenate(full_parts(x), axes[0]) if ord == 2 and axes else absolute(x)
    return np.linalg.vector_norm(sizes, axis=axis, keepdims=keepdims, ord=ord)


@version_of()
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@version_of()
def polyval(p: Any, x: Any) -> Any:
    total = multiply(0.0, x)
    for coefficient in operand(p):
        total = add(multiply(total, x), coefficient)
    return total


version_of("any")(lambda a, *args, **options: np.any(a != 0, *args, **options))
version_of("all")(lambda a, *args, **options: np.all(a != 0, *args, **options))
