"""Functions of square matrices. Axes before the last two are a batch."""

import operator
from collections import namedtuple
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import as_operand, xp
from ..ops.factorisations import triangle
from ..ops.table import shape_of
from .arguments import as_floats, ndim_of
from .registry import Misfit, implements
from .shapes import swapaxes

SlogdetResult = namedtuple("SlogdetResult", "sign logabsdet")


def square_matrices(a: Any, taken: Callable[[Any], Any] = as_floats) -> Any:
    if ndim_of(a := taken(a)) < 2 or a.shape[-1] != a.shape[-2]:
        advice = "It needs a square matrix, or a stack of them. Make the last two sizes equal."
        raise Misfit(advice, a, kind=np.linalg.LinAlgError)
    return a


def symmetric_from(a: Any, *, lower: bool) -> Any:
    """The symmetric matrix that has one triangle of `a`."""
    return xp.where(triangle(a, lower), a, a.mT)


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    """The x for which `a @ x` is `b`, a vector or a matrix. NaN where `a` is singular."""
    return solved_by(xp.solve, square_matrices(a), b)


def solved_by(solver: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """`solver(a, b)`, which takes matrices alone, for a `b` that may be a vector."""
    b = as_floats(b)
    if shape_of(b)[-2:][:1] != a.shape[-1:]:
        advice = f"The second needs {a.shape[-1]} rows. For a stack of vectors, pass b[..., None]."
        raise Misfit(advice, a, b)
    if b.ndim > 1:
        return solver(a, b)
    return xp.reshape(solver(a, xp.reshape(b, shape=(*b.shape, 1))), shape=(*a.shape[:-2], len(b)))


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    """The inverse. NaN where `a` is singular."""
    return xp.inv(square_matrices(a))


@implements(np.linalg.det)
def det(a: Any) -> Any:
    """The determinant. Its derivatives are right for singular matrices too."""
    return xp.det(square_matrices(a))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> SlogdetResult:
    """The determinant's sign, as plain data, and the logarithm of its size."""
    a = square_matrices(a)
    return SlogdetResult(xp.det_sign(a), xp.logabsdet(a))


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    """The lower triangular L with `L @ L.T == a`, or `L.T`. NaN unless `a` is positive definite.

    Only that triangle of `a` is read, and only that triangle gets a gradient.
    """
    a = square_matrices(a)
    return swapaxes(xp.cholesky(swapaxes(a, -1, -2)), -1, -2) if upper else xp.cholesky(a)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    a = square_matrices(a, as_operand)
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
