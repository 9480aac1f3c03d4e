"""Functions of square matrices. Axes before the last two are a batch."""

import operator
from collections import namedtuple
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.operands import as_operand, xp
from ..ops.factorisations import triangle
from ..ops.table import shape_of
from .arguments import as_floats
from .registry import implements
from .shapes import swapaxes

SlogdetResult = namedtuple("SlogdetResult", "sign logabsdet")


def square_matrices(a: Any, name: str, taken: Callable[[Any], Any] = as_floats) -> Any:
    shape = shape_of(a := taken(a))
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise np.linalg.LinAlgError(
            f"{name} needs a square matrix, or a stack of them, but got shape {shape}. "
            "Make the last two sizes equal."
        )
    return a


def symmetric_from(a: Any, *, lower: bool) -> Any:
    """The symmetric matrix that has one triangle of `a`."""
    return xp.where(triangle(a, lower), a, a.mT)


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    """The x for which `a @ x` is `b`, a vector or a matrix. NaN where `a` is singular."""
    return solved_by(xp.solve, square_matrices(a, "solve"), b)


def solved_by(solver: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """`solver(a, b)`, which takes matrices alone, for a `b` that may be a vector."""
    b = as_floats(b)
    if shape_of(b)[-2:][:1] != a.shape[-1:]:
        raise ValueError(
            f"solve got a of shape {a.shape} and b of shape {shape_of(b)}, but b needs "
            f"{a.shape[-1]} rows. For a stack of vectors, pass b[..., None]."
        )
    if b.ndim > 1:
        return solver(a, b)
    return xp.reshape(solver(a, xp.reshape(b, shape=(*b.shape, 1))), shape=(*a.shape[:-2], len(b)))


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    """The inverse. NaN where `a` is singular."""
    return xp.inv(square_matrices(a, "inv"))


@implements(np.linalg.det)
def det(a: Any) -> Any:
    """The determinant. Its derivatives are right for singular matrices too."""
    return xp.det(square_matrices(a, "det"))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> SlogdetResult:
    """The determinant's sign, as plain data, and the logarithm of its size."""
    a = square_matrices(a, "slogdet")
    return SlogdetResult(xp.det_sign(a), xp.logabsdet(a))


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    """The lower triangular L with `L @ L.T == a`, or `L.T`. NaN unless `a` is positive definite.

    Only that triangle of `a` is read, and only that triangle gets a gradient.
    """
    a = square_matrices(a, "cholesky")
    return swapaxes(xp.cholesky(swapaxes(a, -1, -2)), -1, -2) if upper else xp.cholesky(a)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    a = square_matrices(a, "matrix_power", as_operand)
    return power_by_squaring(a, operator.index(n), inv, xp.matmul)


def power_by_squaring(a: Any, n: int, inverse: Any, times: Any) -> Any:
    if n < 0:
        a, n = inverse(a), -n
    if n == 0:
        return np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape).copy()
    if n == 1:
        return a  # itself, as in NumPy
    even_part = power_by_squaring(times(a, a), n // 2, inverse, times)
    return times(even_part, a) if n % 2 else even_part
