"""Operations on square matrices, which fill the last two axes.

A matrix that has no inverse or no Cholesky factor gives NaN, as 0/0 does.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from .linalg import transposed
from .table import Kernel, Op


def _or_nan(function: Kernel) -> Kernel:
    """A kernel for which one bad matrix spoils only its own place in the batch."""

    def forward(*matrices: Any) -> Any:
        with suppress(np.linalg.LinAlgError):
            return function(*matrices)
        batch = np.broadcast_shapes(*(m.shape[:-2] for m in matrices))
        stacks = [np.broadcast_to(m, batch + m.shape[-2:]) for m in matrices]
        out = np.full(stacks[-1].shape, np.nan, np.result_type(*matrices))
        for place in np.ndindex(batch):
            with suppress(np.linalg.LinAlgError):
                out[place] = function(*(stack[place] for stack in stacks))
        return out

    return forward


_inverse = _or_nan(np.linalg.inv)


def _cofactors(a: Any) -> Any:
    """The gradient of the determinant. It exists for singular matrices too."""
    determinant = np.linalg.det(a)[..., None, None]
    out = np.multiply(determinant, _inverse(a).mT, order="C")
    lost = ~(np.isfinite(out) & (abs(determinant) >= np.finfo(a.dtype).tiny)).all((-2, -1))
    lost &= np.isfinite(a).all((-2, -1))
    if lost.any():
        out[lost] = _cofactors_without_dividing(a[lost])
    return out


def _cofactors_without_dividing(a: Any) -> Any:
    # Singular values are exact only relative to the largest, so rows and columns are evened out.
    rows = np.frexp(abs(a).max(-1, keepdims=True))[1]
    columns = np.frexp(abs(np.ldexp(a, -rows)).max(-2, keepdims=True))[1]
    u, values, vt = np.linalg.svd(np.ldexp(a, -rows - columns))
    others = np.where(np.eye(a.shape[-1], dtype=bool), 1.0, values[..., None, :]).prod(-1)
    sign = np.sign(np.linalg.det(u @ vt))[..., None, None]
    exponent = (rows + columns.mT).sum(-2, keepdims=True) - rows - columns
    return np.ldexp(sign * (u * others[..., None, :]) @ vt, exponent.astype(np.intc))


def _cofactors_rule(xp: Any, g: Any, out: Any, a: Any) -> Any:
    """A determinant is linear in each row: add up the cofactors with each row replaced by g's."""
    n = a.shape[-1]
    replaced = np.eye(n, dtype=bool)[:, :, None]
    g, a = (xp.reshape(m, shape=(*a.shape[:-2], 1, n, n)) for m in (g, a))
    terms = xp.where(replaced, 0.0, xp.cofactors(xp.where(replaced, g, a)))
    return xp.sum(terms, axis=(a.ndim - 3,), keepdims=False)


def _each_matrix(xp: Any, g: Any) -> Any:
    return xp.reshape(g, shape=(*g.shape, 1, 1))


def _solve_by_right(xp: Any, g: Any, out: Any, a: Any, b: Any) -> Any:
    return xp.solve(transposed(xp, a), g)


def _solve_by_matrix(xp: Any, g: Any, out: Any, a: Any, b: Any) -> Any:
    return -xp.matmul(_solve_by_right(xp, g, out, a, b), transposed(xp, out))


def _inverse_rule(xp: Any, g: Any, out: Any, a: Any) -> Any:
    return -xp.matmul(transposed(xp, out), xp.matmul(g, transposed(xp, out)))


def _cholesky_rule(xp: Any, g: Any, out: Any, a: Any) -> Any:
    """Only the lower triangle of `a` is read, so only that has a gradient."""
    n, upper = a.shape[-1], transposed(xp, out)
    lower = np.tri(n, dtype=bool)
    half_diagonal = (lower - 0.5 * np.eye(n)).astype(out.dtype)
    middle = xp.matmul(upper, xp.where(lower, g, 0.0)) * half_diagonal
    both_sides = xp.solve(upper, transposed(xp, xp.solve(upper, middle)))
    return (both_sides + transposed(xp, both_sides)) * half_diagonal


# fmt: off
solve = Op("solve", _or_nan(np.linalg.solve), _solve_by_matrix, _solve_by_right)
inv = Op("inv", _inverse, _inverse_rule)
cholesky = Op("cholesky", _or_nan(np.linalg.cholesky), _cholesky_rule)
det = Op("det", np.linalg.det, lambda xp, g, out, a: _each_matrix(xp, g) * xp.cofactors(a))
cofactors = Op("cofactors", _cofactors, _cofactors_rule)
det_sign = Op("det_sign", lambda a: np.linalg.slogdet(a).sign)
logabsdet = Op("logabsdet", lambda a: np.linalg.slogdet(a).logabsdet,
    lambda xp, g, out, a: _each_matrix(xp, g) * transposed(xp, xp.inv(a)))
# fmt: on
