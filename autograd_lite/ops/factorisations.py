"""Operations on matrices, which fill the last two axes.

A matrix that has no inverse or no Cholesky factor gives NaN, as 0/0 does.
"""

from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from .linalg import on_all_columns, transposed
from .special import scipy
from .table import Kernel, Op

_BLOCK = 32  # rows that a triangular solve takes at a time
_LARGEST_UNHALVED = 160  # rows of a Cholesky factor, for its rule


def one_by_one(function: Kernel, *matrices: Any) -> Any:
    """`function` at each place in the batch, in the last matrix's shape. NaN where it fails."""
    batch = np.broadcast_shapes(*(m.shape[:-2] for m in matrices))
    stacks = [np.broadcast_to(m, batch + m.shape[-2:]) for m in matrices]
    out = np.full(stacks[-1].shape, np.nan, np.result_type(*matrices))
    for place in np.ndindex(batch):
        with suppress(np.linalg.LinAlgError):
            out[place] = function(*(stack[place] for stack in stacks))
    return out


def or_nan(function: Kernel) -> Kernel:
    """A kernel for which one bad matrix spoils only its own place in the batch."""

    def forward(*matrices: Any) -> Any:
        with suppress(np.linalg.LinAlgError):
            return function(*matrices)
        return one_by_one(function, *matrices)

    return forward


def if_finite(function: Kernel) -> Kernel:
    """A kernel that gives NaN for a matrix with a NaN or ∞, on which LAPACK may fail or hang."""

    def forward(a: Any, **params: Any) -> Any:
        is_bad = ~np.isfinite(a).all((-2, -1))
        if not is_bad.any():
            return function(a, **params)
        results = function(np.where(is_bad[..., None, None], 0, a), **params)
        for result in results if isinstance(results, tuple) else [results]:
            result[is_bad] = np.nan
        return results

    return forward


_inverse, _solve = or_nan(np.linalg.inv), or_nan(np.linalg.solve)


@cache
def _has_scipy() -> bool:
    return find_spec("scipy") is not None


def _solve_triangular(a: Any, b: Any, lower: bool) -> Any:
    if a.ndim == 2:
        return on_all_columns(partial(_solve_columns, a, lower=lower), b)
    if a.shape[-1] > _BLOCK:
        return _solve_by_blocks(a, b, lower)
    return _solve(np.tril(a) if lower else np.triu(a), b)


def _solve_columns(a: Any, b: Any, lower: bool) -> Any:
    """SciPy has a BLAS of its own. Given several columns, its threads fight those of NumPy's."""
    if not b.size or not _has_scipy():  # `cholesky` must work without it
        return _solve_by_blocks(a, b, lower)
    if b.shape[1] > 1 and np.isfinite(x := _solve_by_blocks(a, b, lower)).all():
        return x
    # Only true substitution keeps a NaN or an overflow from the rows that are solved before it.
    solve = partial(scipy("linalg").solve_triangular, lower=lower, check_finite=False)
    return or_nan(solve)(a, b)


def _solve_by_blocks(a: Any, b: Any, lower: bool) -> Any:
    """Substitution, a block of rows at a time, so that nearly all the work is matrix products."""
    n, batch = a.shape[-1], np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    x = np.empty(batch + b.shape[-2:], np.result_type(a, b))
    for start in range(0, n, _BLOCK)[:: 1 if lower else -1]:
        rows = slice(start, start + _BLOCK)
        solved = slice(start) if lower else slice(rows.stop, n)
        block = np.triu(a[..., rows, rows].mT if lower else a[..., rows, rows])
        inverse = _inverse(block)  # of an upper triangle, in which LAPACK swaps no rows
        block, inverse = (block.mT, inverse.mT) if lower else (block, inverse)
        rest = b[..., rows, :] - a[..., rows, solved] @ x[..., solved, :]
        guess = inverse @ rest
        rest -= block @ guess  # an inverse loses digits, and one correction wins them back
        np.add(guess, inverse @ rest, out=x[..., rows, :])
    return x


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


def _solve_by_matrix(xp: Any, g: Any, out: Any, a: Any, b: Any) -> Any:
    return -xp.matmul(xp.solve(transposed(xp, a), g), transposed(xp, out))


def _inverse_rule(xp: Any, g: Any, out: Any, a: Any) -> Any:
    return -xp.matmul(transposed(xp, out), xp.matmul(g, transposed(xp, out)))


def triangle(a: Any, lower: bool = True) -> Any:
    """Which elements lie in one triangle of `a`, with its diagonal."""
    is_below = np.tri(a.shape[-1], dtype=bool)
    return is_below if lower else is_below.T


def half_diagonal(xp: Any, a: Any) -> Any:
    """The lower triangle of `a`, with its diagonal halved."""
    n = a.shape[-1]
    return a * (np.tri(n) - 0.5 * np.eye(n)).astype(a.dtype)


def _cholesky_rule(xp: Any, g: Any, out: Any, a: Any = None) -> Any:
    """Only the lower triangle of `a` is read, so only that has a gradient."""
    if out.shape[-1] > _LARGEST_UNHALVED:
        return _cholesky_rule_by_halves(xp, g, out)
    upper = transposed(xp, out)
    middle = half_diagonal(xp, xp.matmul(upper, xp.where(triangle(out), g, 0.0)))
    # A small matrix gains nothing from its zeros, and `solve` has native code for it.
    solve = partial(xp.solve_triangular, lower=False) if out.shape[-1] > 16 else xp.solve
    both_sides = solve(upper, transposed(xp, solve(upper, middle)))
    return half_diagonal(xp, both_sides + transposed(xp, both_sides))


def _cholesky_rule_by_halves(xp: Any, g: Any, out: Any) -> Any:
    """Back through L₁₁ = chol(A₁₁), L₂₁ = A₂₁L₁₁⁻ᵀ and L₂₂ = chol(A₂₂ − L₂₁L₂₁ᵀ).

    That skips the zeros, and so takes down to a quarter of the arithmetic.
    """
    n, half = out.shape[-1], out.shape[-1] // 2
    first, last = slice(half), slice(half, None)
    keys = (..., first, first), (..., last, first), (..., last, last)
    (g11, g21, g22), (l11, l21, l22) = ([xp.index(x, key=key) for key in keys] for x in (g, out))
    a22 = _cholesky_rule(xp, g22, l22)
    g21 = g21 - xp.matmul(a22 + transposed(xp, a22), l21)
    a12 = xp.solve_triangular(transposed(xp, l11), transposed(xp, g21), lower=False)
    a11 = _cholesky_rule(xp, g11 - xp.matmul(a12, l21), l11)
    beside = partial(xp.concatenate, axis=out.ndim - 1, bounds=(0, half, n))
    rows = beside(a11, np.zeros(a12.shape, a12.dtype)), beside(transposed(xp, a12), a22)
    return xp.concatenate(*rows, axis=out.ndim - 2, bounds=(0, half, n))


def _triangular_by_right(xp: Any, g: Any, out: Any, a: Any, b: Any, lower: bool) -> Any:
    return xp.solve_triangular(transposed(xp, a), g, lower=not lower)


def _triangular_by_matrix(xp: Any, g: Any, out: Any, a: Any, b: Any, lower: bool) -> Any:
    share = -xp.matmul(_triangular_by_right(xp, g, out, a, b, lower), transposed(xp, out))
    return xp.where(triangle(a, lower), share, 0.0)


def _pinv_rule(xp: Any, g: Any, out: Any, a: Any, rcond: float) -> Any:
    """The inverse's rule, and the turning of the column and row spaces. The rank stays as it is."""
    if a.shape[-2] < a.shape[-1]:  # so that no square of the longer side is formed
        g, out, a = (transposed(xp, x) for x in (g, out, a))
        return transposed(xp, _pinv_rule(xp, g, out, a, rcond))
    g_t, out_t = transposed(xp, g), transposed(xp, out)
    columns = xp.matmul(g_t, xp.matmul(out, out_t))
    rows = xp.matmul(out_t, xp.matmul(out, g_t))
    return (
        _inverse_rule(xp, g, out, a)
        + (columns - xp.matmul(a, xp.matmul(out, columns)))
        + (rows - xp.matmul(rows, xp.matmul(out, a)))
    )


_row = partial(Op, on_matrices=True)

# fmt: off
solve = _row("solve", _solve, _solve_by_matrix,
    lambda xp, g, out, a, b: xp.solve(transposed(xp, a), g), factors=(1,))
solve_triangular = _row("solve_triangular", _solve_triangular,
    _triangular_by_matrix, _triangular_by_right, factors=(1,), reads=triangle)
pinv = _row("pinv", if_finite(np.linalg.pinv), _pinv_rule)
inv = _row("inv", _inverse, _inverse_rule)
cholesky = _row("cholesky", or_nan(np.linalg.cholesky), _cholesky_rule, reads=triangle)
det = _row("det", np.linalg.det, lambda xp, g, out, a: _each_matrix(xp, g) * xp.cofactors(a))
cofactors = _row("cofactors", _cofactors, _cofactors_rule)
det_sign = _row("det_sign", lambda a: np.linalg.slogdet(a).sign)
logabsdet = _row("logabsdet", lambda a: np.linalg.slogdet(a).logabsdet,
    lambda xp, g, out, a: _each_matrix(xp, g) * transposed(xp, xp.inv(a)))
# fmt: on
