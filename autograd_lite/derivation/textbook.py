"""The rules that a textbook writes otherwise than the table, whose own are made for accuracy.

Each gives the table's numbers but for rounding, or else NaN, and the sweep then takes the table's.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..engine.operands import xp
from ..ops.linalg import transposed
from ..ops.reductions import restore_axes
from .terms.rewrites import outer
from .terms.rows import STEP
from .terms.tree import Name, Shape, Term, defined, term_of


def _relu(g: Term, out: Term, x: Term) -> Any:
    return g * ((out if out.weight < x.weight else x) > 0.0)


def _larger(g: Term, x: Any, y: Any) -> Any:
    """A tie shares the gradient."""
    if not isinstance(x, Term):
        return g * ((y < x).in_floats + 0.5 * (y == x))
    if not isinstance(y, Term) and y == 0 and np.all(x.data):
        return g * STEP(x)
    return g * ((x > y).in_floats + 0.5 * (x == y))


def by_winners(
    find: Callable[..., Any], g: Term, out: Term, x: Term, axis: Shape, keepdims: bool = False
) -> Any:
    """The rule of `xp.max` or `xp.min`. Tied winners share the gradient."""
    if not axis:
        return g
    # A recomputed x may differ in its last digit from the one that a stored result came of.
    best = restore_axes(xp, out, x, axis) if x.is_read else find(x, axis=axis, keepdims=True)
    wins = defined(Name("wins"), x == best)
    count = xp.sum(wins, axis=axis, keepdims=len(axis) < x.ndim)
    return restore_axes(xp, g, x, axis) * wins / count


def _matmul_by_left(g: Term, out: Term, a: Term, b: Term) -> Any:
    if b.ndim == 1:
        return g * b if a.ndim == 1 else outer(g, b) if a.ndim == 2 else None
    if a.ndim == 1:
        return xp.matmul(b, g) if b.ndim == 2 else None
    # The table writes this product as a broadcast where it sums over one element.
    return xp.matmul(g, transposed(xp, b)) if g.shape[-1] == 1 else None


def _matmul_by_right(g: Term, out: Term, a: Term, b: Term) -> Any:
    if a.ndim == 1:
        return g * a if b.ndim == 1 else outer(a, g) if b.ndim == 2 else None
    if b.ndim == 1:
        return xp.matmul(a.T, g) if a.ndim == 2 else None
    return xp.matmul(transposed(xp, a), g) if g.shape[-2] == 1 else None


def _inner_by_samples(g: Term, out: Term, x: Term, w: Term, *bias: Term) -> Any:
    return xp.matmul(w.T, g) if x.ndim == 1 else None


def _inner_by_matrix(g: Term, out: Term, x: Term, w: Term, *bias: Term) -> Any:
    return outer(g, x) if x.ndim == 1 else xp.matmul(g.T, x) if x.shape[:-1] == (1,) else None


def _determinant(g: Term, out: Term, a: Term) -> Any:
    return xp.reshape(g * out, shape=(*g.shape, 1, 1)) * transposed(xp, xp.inv(a))


def eigh(gs: Any, outs: Any, UPLO: str = "L") -> list[Any]:
    """V (diag(δw) + F ⊙ Vᵀ δV) Vᵀ and its transpose, on the triangle that is read.

    F has 1 / (wⱼ − wᵢ), and zeros on its diagonal.
    """
    (g_w, g_v), (w, v) = gs, outs
    if g_v is None or v.ndim != 2:
        return []
    eye, lower = term_of(np.eye(w.size)), term_of(np.tri(w.size))
    inverse_gaps = defined(Name("F"), (1.0 - eye) / (w - w.reshape(-1, 1) + eye))
    inside = inverse_gaps * (v.T @ g_v - g_v.T @ v)
    inside = inside if g_w is None else 2.0 * g_w * eye + inside
    share = (v @ inside @ v.T) * ((lower if UPLO == "L" else lower.T) - eye / 2.0)
    return [share] if share.is_finite else []


# By row, one `rule(g, out, *args)` for each argument. With None, or if it gives None: the table's.
RULES: dict[str, tuple[Callable[..., Any] | None, ...]] = {
    "sigmoid": (lambda g, out, x: g * out * (1.0 - out),),
    "tanh": (lambda g, out, x: g * (1.0 - out**2.0),),
    "relu": (_relu,),
    "divide": (None, lambda g, out, x, y: None if isinstance(x, Term) else -g * x / y**2.0),
    "maximum": (lambda g, out, x, y: _larger(g, x, y), lambda g, out, x, y: _larger(g, y, x)),
    "minimum": (lambda g, out, x, y: _larger(g, y, x), lambda g, out, x, y: _larger(g, x, y)),
    "max": (partial(by_winners, xp.max),),
    "min": (partial(by_winners, xp.min),),
    "power": (
        lambda g, out, x, y: g * y * x ** (y - 1.0) if isinstance(y, Term) else None,
        lambda g, out, x, y: g * out * xp.log(term_of(x)),
    ),
    "logaddexp": (
        lambda g, out, x, y: g * xp.sigmoid(x - y),
        lambda g, out, x, y: g * xp.sigmoid(y - x),
    ),
    "hypot": (lambda g, out, x, y: g * x / out, lambda g, out, x, y: g * y / out),
    "arctan2": (
        lambda g, out, y, x: g * x / (x * x + y * y),
        lambda g, out, y, x: -g * y / (x * x + y * y),
    ),
    "arcsin": (lambda g, out, x: g / xp.sqrt(1.0 - x * x),),
    "arccos": (lambda g, out, x: -g / xp.sqrt(1.0 - x * x),),
    "arcsinh": (lambda g, out, x: g / xp.sqrt(x * x + 1.0),),
    "arctanh": (lambda g, out, x: g / (1.0 - x * x),),
    "matmul": (_matmul_by_left, _matmul_by_right),
    "inner": (_inner_by_samples, _inner_by_matrix),
    "affine": (_inner_by_samples, _inner_by_matrix, None),
    "det": (_determinant,),
}
