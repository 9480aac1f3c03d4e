"""Factorisations with several results. Matrices fill the last two axes.

Where eigenvalues or singular values repeat, their vectors are one choice among many and have no
derivative. Using those vectors makes the gradient NaN or ∞. The values and other vectors are safe.
"""

import math
from typing import Any

import numpy as np

from .factorisations import half_diagonal, if_finite, triangle
from .joint import Joint
from .linalg import transposed


def _row(xp: Any, v: Any) -> Any:
    return xp.reshape(v, shape=(*v.shape[:-1], 1, v.shape[-1]))


def _columns(xp: Any, a: Any, start: int | None, stop: int | None) -> Any:
    return xp.index(a, key=(..., slice(start, stop)))


def _projected(xp: Any, basis: Any, a: Any) -> Any:
    return xp.matmul(transposed(xp, basis), a)


def _largest(xp: Any, a: Any) -> Any:
    """The largest size in each matrix, as plain data."""
    if 0 in a.shape:
        return 0.0
    return xp.max(xp.abs(a), axis=(a.ndim - 2, a.ndim - 1), keepdims=True)


def _divided(xp: Any, top: Any, gaps: Any, values: Any) -> Any:
    """`top / gaps`. A gap lost in the rounding of `values` counts as 0, and 0 / 0 as 0."""
    is_lost = xp.abs(gaps) <= 4 * float(np.finfo(values.dtype).eps) * _largest(xp, values)
    inverses = xp.where(is_lost, np.inf, 1.0 / xp.where(is_lost, 1.0, gaps))
    return xp.absorbing_multiply(top, inverses)


def _turning(xp: Any, vectors: Any, g: Any, values: Any) -> Any:
    """How much each vector's turning towards each other one matters, over the gap between them."""
    is_itself = np.eye(values.shape[-1], dtype=bool)
    coupling = xp.where(is_itself, 0.0, _projected(xp, vectors, g))
    return _divided(xp, coupling, values - transposed(xp, values), values)


def _without_complement(xp: Any, basis: Any, g: Any, count: int) -> tuple[Any, Any]:
    """The first `count` columns of an orthogonal `basis`, and a gradient that speaks for the rest.

    The rest only has to stay orthogonal to them. How it turns within itself is arbitrary, so a
    result that depends on that gets NaN.
    """
    if basis.shape[-1] == count:
        return basis, g
    first, rest = _columns(xp, basis, None, count), _columns(xp, basis, count, None)
    if g is None:
        return first, None
    g_rest = _columns(xp, g, count, None)
    within = _projected(xp, rest, g_rest)
    tolerance = math.sqrt(np.finfo(basis.dtype).eps) * _largest(xp, g_rest)
    is_arbitrary = _largest(xp, within - transposed(xp, within)) > tolerance
    share = _columns(xp, g, None, count) - xp.matmul(rest, _projected(xp, g_rest, first))
    return first, share * xp.astype(xp.where(is_arbitrary, np.nan, 1.0), dtype=basis.dtype)


def _eigh_rule(xp: Any, gs: Any, outs: Any, args: Any, wanted: Any, UPLO: str = "L") -> list[Any]:
    """Only one triangle is read, so only that has a gradient."""
    (g_values, g_vectors), (values, vectors) = gs, outs
    terms = [] if g_values is None else [vectors * _row(xp, g_values)]
    if g_vectors is not None:
        terms.append(xp.matmul(vectors, _turning(xp, vectors, g_vectors, _row(xp, values))))
    share = xp.matmul(sum(terms[1:], terms[0]), transposed(xp, vectors))
    lower = half_diagonal(xp, share + transposed(xp, share))
    return [lower if UPLO == "L" else transposed(xp, lower)]


def _through_singular_vectors(xp: Any, u: Any, g: Any, s: Any) -> Any:
    """The share that comes through `u`, before its product with the other side's vectors."""
    turning = _turning(xp, u, g, s)
    both_ways = _divided(xp, turning + transposed(xp, turning), s + transposed(xp, s), s)
    share = xp.matmul(u, both_ways * s)
    if u.shape[-2] == u.shape[-1]:
        return share
    return share + _divided(xp, g - xp.matmul(u, _projected(xp, u, g)), s, s)


def _svd_rule(xp: Any, gs: Any, outs: Any, args: Any, wanted: Any, **params: Any) -> list[Any]:
    (g_u, g_s, g_vh), (u, s, vh) = gs, outs
    count, s = s.shape[-1], _row(xp, s)
    u, g_u = _without_complement(xp, u, g_u, count)
    g_v = None if g_vh is None else transposed(xp, g_vh)
    v, g_v = _without_complement(xp, transposed(xp, vh), g_v, count)

    terms = [] if g_s is None else [(u * _row(xp, g_s), v)]
    if g_u is not None:
        terms.append((_through_singular_vectors(xp, u, g_u, s), v))
    if g_v is not None:
        terms.append((u, _through_singular_vectors(xp, v, g_v, s)))
    first, *others = (xp.matmul(left, transposed(xp, right)) for left, right in terms)
    return [sum(others, first)]


def _through_square_r(xp: Any, q: Any, r: Any, g_q: Any, g_r: Any) -> Any:
    lower = half_diagonal(xp, xp.matmul(r, transposed(xp, g_r)) - _projected(xp, g_q, q))
    right = g_q + xp.matmul(q, lower + transposed(xp, lower))
    return transposed(xp, xp.solve(r, transposed(xp, right)))


def _qr_rule(xp: Any, gs: Any, outs: Any, args: Any, wanted: Any, mode: str) -> list[Any]:
    (q, r), (a,) = outs, args
    g_q, g_r = (
        np.zeros(x.shape, x.dtype) if g is None else g for g, x in zip(gs, outs, strict=True)
    )
    rows, columns = a.shape[-2:]
    if rows >= columns:
        q, g_q = _without_complement(xp, q, g_q, columns)
        r, g_r = (xp.index(x, key=(..., slice(columns), slice(None))) for x in (r, g_r))
        return [_through_square_r(xp, q, r, g_q, g_r)]
    # The leading square fixes q, and the rest of r is qᵀ times the rest of a.
    g_rest = _columns(xp, g_r, rows, None)
    g_q = g_q + xp.matmul(_columns(xp, a, rows, None), transposed(xp, g_rest))
    r, g_r = (_columns(xp, x, None, rows) for x in (r, g_r))
    parts = _through_square_r(xp, q, r, g_q, g_r), xp.matmul(q, g_rest)
    return [xp.concatenate(*parts, axis=a.ndim - 1, bounds=(0, rows, columns))]


def _read(a: Any, UPLO: str = "L") -> Any:
    return triangle(a, UPLO == "L")


def _eigh(a: Any, UPLO: str = "L") -> Any:
    return if_finite(np.linalg.eigh)(np.where(_read(a, UPLO), a, 0), UPLO=UPLO)


eigh = Joint("eigh", _eigh, _eigh_rule, on_matrices=True, reads=_read)
svd = Joint("svd", if_finite(np.linalg.svd), _svd_rule, on_matrices=True)
qr = Joint("qr", if_finite(np.linalg.qr), _qr_rule, on_matrices=True)
