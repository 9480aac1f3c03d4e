"""Spreads, norms and softmax: reductions that need care with rounding, overflow and kinks.

Several subtract a shift on which the result does not depend. It is plain data, so it costs the
backward pass nothing, and derivatives of every order are still right.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import data_of, is_concrete, xp
from ..ops.reductions import restore_axes
from ..ops.table import shape_of
from . import reductions
from .arguments import Axis, Dtype, as_floats, as_scalar, axes_of, dtype_of, listed_axes
from .decompositions import svd
from .elementwise import clip
from .registry import implements
from .shapes import expand_dims, moveaxis, squeeze


def centred(a: Any, axis: Axis) -> Any:
    """`a` minus its mean. Equal elements give exact zeros, although their mean may be rounded."""
    axes = axes_of(a, axis)
    first = tuple(slice(1 if i in axes else None) for i in range(len(shape_of(a))))
    a = xp.subtract(a, xp.index(data_of(a), key=first))
    return xp.subtract(a, reductions.mean(a, axes, keepdims=True))


@implements(np.var)
def var(
    a: Any,
    axis: Axis = None,
    dtype: Dtype = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
) -> Any:
    """The sum of squared deviations over n − `ddof`. `correction` is another name for `ddof`."""
    return _variance(centred(as_floats(a, dtype), axis), axis, keepdims, ddof, correction)


def _variance(deviations: Any, axis: Axis, keepdims: bool, ddof: float, correction: Any) -> Any:
    if correction is not None and ddof:
        raise ValueError("ddof and correction mean the same. Pass one of them.")
    freedom = reductions.count_of(deviations, axis) - float(correction or ddof)
    squares = reductions.sum(xp.multiply(deviations, deviations), axis, keepdims=keepdims)
    return xp.divide(squares, max(freedom, 0.0))


@implements(np.std)
def std(
    a: Any,
    axis: Axis = None,
    dtype: Dtype = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
) -> Any:
    """The square root of `var`. Its gradient is 0 where all elements are equal."""
    deviations = centred(as_floats(a, dtype), axis)
    return _root(lambda x: _variance(x, axis, keepdims, ddof, correction), deviations, axis, 2)


def _root(total_of: Callable[[Any], Any], x: Any, axis: Axis, order: float) -> Any:
    """A root of `total_of(x)`. At the tip of that cone the gradient is 0, and the Hessian NaN."""

    def root(total: Any) -> Any:
        return xp.sqrt(total) if order == 2 else xp.power(total, 1 / order)

    is_tip = xp.equal(total := total_of(x), 0.0)
    if is_concrete(is_tip) and not np.any(is_tip):
        return root(total)
    total = total_of(xp.tip(restore_axes(xp, is_tip, x, axes_of(x, axis)), x))
    return as_scalar(xp.blanked(xp.logical_not(is_tip), root(total + is_tip)))


def _power(x: Any, exponent: float) -> Any:
    """A power of x ≥ 0, with slope 0 at 0 where it would be infinite."""
    power = xp.sqrt(x) if exponent == 0.5 else xp.power(x, exponent)
    return as_scalar(xp.where(xp.equal(x, 0.0), 0.0, power)) if 0 < exponent < 1 else power


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Any:
    """A vector norm over one axis, or a matrix norm over two. Its gradient at zero is 0."""
    x = as_floats(x)
    axes = listed_axes(x, axis)
    if ord is None or (ord in ("fro", "f") and len(axes) == 2):
        return _vector_norm(x, axis=axes, keepdims=keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        return _vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) == 2 and ord in (2, -2, "nuc"):
        values = svd(moveaxis(x, axes, (-2, -1)), compute_uv=False)
        size = _vector_norm(values, axis=-1, ord=1 if ord == "nuc" else ord * math.inf)
        return expand_dims(size, axes) if keepdims else size
    if len(axes) != 2 or ord not in (1, -1, math.inf, -math.inf):
        raise ValueError(
            f"norm has no ord={ord!r} over {len(axes)} axes. Pass one axis and any number, or two "
            "axes and 'fro', 'nuc', ±1, ±2 or ±inf."
        )
    summed, compared = axes if abs(ord) == 1 else axes[::-1]
    sums = reductions.sum(xp.abs(x), summed, keepdims=True)
    extreme = _vector_norm(sums, axis=compared, keepdims=True, ord=ord * math.inf)
    return extreme if keepdims else as_scalar(squeeze(extreme, axes))


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.vector_norm)
def _vector_norm(x: Any, /, *, axis: Axis = None, keepdims: bool = False, ord: float = 2) -> Any:
    x, ord = as_floats(x), float(ord)
    total = functools.partial(reductions.sum, axis=axis, keepdims=keepdims)
    if ord == 2:
        return _root(lambda x: total(xp.multiply(x, x)), x, axis, 2)
    sizes = xp.abs(x)
    if ord == -math.inf:
        return reductions.min(sizes, axis, keepdims=keepdims)
    if ord == math.inf and reductions.count_of(x, axis):
        return reductions.max(sizes, axis, keepdims=keepdims)
    if ord in (0, 1, math.inf):
        return total(xp.sign(xp.where(xp.isnan(x), 1.0, sizes)) if ord == 0 else sizes)

    def total_of(x: Any) -> Any:
        sizes = xp.where(x < 0, -x, x) if ord > 2 else xp.abs(x)  # that power is smooth at 0
        return total(_power(sizes, ord))

    return _root(total_of, x, axis, ord) if ord > 1 else _power(total_of(x), 1 / ord)


def _peak(x: Any, axes: tuple[int, ...]) -> Any:
    """The shift that keeps exponentials from overflowing."""
    largest = xp.sum if 0 in shape_of(x) else xp.max  # an empty array has no maximum
    return largest(data_of(x), axis=axes, keepdims=True)


def finite_peak(x: Any, axes: tuple[int, ...]) -> Any:
    limit = float(np.finfo(dtype_of(x)).max)
    return clip(_peak(x, axes), -limit, limit)


def less_one(terms: Any, leading: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    """Σ terms − 1. The `leading` parts are added apart, so that a small rest keeps its digits."""
    rest, whole = (xp.sum(x, axis=axes, keepdims=keepdims) for x in (terms - leading, leading))
    return xp.add(rest, xp.subtract(whole, 1.0))


def _excess(shifted: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    """Σ eˣ − 1, for an x whose largest element is 0."""
    terms = xp.exp(shifted)
    return less_one(terms, xp.astype(xp.equal(terms, 1.0), dtype=dtype_of(terms)), axes, keepdims)


@implements()
def logsumexp(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    """log Σ eᵃ, without overflow. Where every term is −∞, the gradient is 0."""
    a = as_floats(a)
    axes = axes_of(a, axis)
    peak = finite_peak(a, axes)
    excess = _excess(xp.subtract(a, peak), axes, keepdims)
    logarithm = xp.where(xp.equal(excess, -1.0), -math.inf, xp.log1p(excess))
    return xp.add(logarithm, xp.reshape(peak, shape=shape_of(excess)))


@implements()
def softmax(x: Any, axis: Axis = -1) -> Any:
    """eˣ / Σ eˣ along `axis`, without overflow."""
    axes = axes_of(x := as_floats(x), axis)
    weights = xp.exp(xp.subtract(x, _peak(x, axes)))
    return xp.divide(weights, xp.sum(weights, axis=axes, keepdims=True))


@implements()
def log_softmax(x: Any, axis: Axis = -1) -> Any:
    """The logarithm of `softmax`, finite even where that rounds to 0."""
    axes = axes_of(x := as_floats(x), axis)
    shifted = xp.subtract(x, _peak(x, axes))
    return xp.subtract(shifted, xp.log1p(_excess(shifted, axes, keepdims=True)))
