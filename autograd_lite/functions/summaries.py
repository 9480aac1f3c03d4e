"""NumPy's descriptive statistics. They are reached through `np.`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import as_operand, data_of, require, xp
from ..ops.reductions import restore_axes
from . import reductions
from .arguments import Axis, Dtype, as_floats, as_scalar, axes_of, cast, dtype_of, integers
from .elementwise import where
from .grids import mixed
from .indexing import take
from .joining import concatenate
from .registry import Misfit, define, implements
from .shapes import astype, at_least, broadcast_to, moveaxis, reshape
from .special import constant
from .statistics import centred


@implements(np.average)
def average(
    a: Any, axis: Axis = None, weights: Any = None, returned: Any = False, *, keepdims: bool = False
) -> Any:
    a = as_operand(a)
    if weights is None:
        result = reductions.mean(a, axis, keepdims=keepdims)
        total = np.full(np.shape(result), reductions.count_of(a, axis), dtype_of(result))[()]
    else:
        weights = _spread(as_operand(weights), a, axis)
        a = as_floats(a)
        weights = cast(weights, dtype_of(a, weights))
        total = reductions.sum(weights, axis, keepdims=keepdims)
        result = xp.divide(reductions.sum(xp.multiply(a, weights), axis, keepdims=keepdims), total)
    return (result, total) if returned else result


def _spread(weights: Any, a: Any, axis: Axis) -> Any:
    """One weight for each element of `a`."""
    shape = np.shape(a)
    if np.shape(weights) == shape:
        return weights
    axes = () if axis is None else integers(axis)
    if not axes or np.shape(weights) != tuple(shape[i] for i in axes):
        raise Misfit("Give one weight for each element, or each place along `axis`.", a, weights)
    padded = reshape(weights, np.shape(weights) + (1,) * (len(shape) - len(axes)))
    return broadcast_to(moveaxis(padded, range(len(axes)), axes), shape)


@implements(np.nansum)
def nansum(a: Any, axis: Axis = None, dtype: Dtype = None, *, keepdims: bool = False) -> Any:
    a = where(xp.isnan(a), 0.0, a) if dtype_of(a).kind == "f" else a
    return reductions.sum(a, axis, dtype, keepdims=keepdims)


@implements(np.nanmean)
def nanmean(a: Any, axis: Axis = None, dtype: Dtype = None, *, keepdims: bool = False) -> Any:
    a = as_floats(a, dtype)
    present = xp.astype(xp.logical_not(xp.isnan(a)), dtype=dtype_of(a))
    return nansum(a, axis, keepdims=keepdims) / reductions.sum(present, axis, keepdims=keepdims)


def _skipping_nan(extreme: Callable[..., Any], loser: float) -> Callable[..., Any]:
    def reduce(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
        if dtype_of(a).kind != "f":
            return extreme(a, axis, keepdims=keepdims)
        found = extreme(where(is_missing := xp.isnan(a), loser, a), axis, keepdims=keepdims)
        is_empty = reductions.all(is_missing, axis, keepdims=keepdims)
        return as_scalar(where(is_empty, math.nan, found))

    return reduce


@implements(np.nanvar)
def nanvar(a: Any, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    is_missing = xp.isnan(a := as_floats(a))
    deviations = where(is_missing, 0.0, a - nanmean(a, axis, keepdims=True))
    count = reductions.sum(cast(~is_missing, dtype_of(a)), axis, keepdims=keepdims)
    freedom = where(count > ddof, count - ddof, math.nan)
    return reductions.sum(deviations * deviations, axis, keepdims=keepdims) / freedom


@implements(np.nanstd)
def nanstd(a: Any, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    return xp.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))


@implements(np.median)
def median(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    a = as_floats(a)
    ordered = reductions.sort(reductions.gathered(a, axis), 0)
    size = len(ordered)
    middle = reductions.mean(ordered[(size - 1) // 2 : size // 2 + 1], 0)
    middle = where(reductions.any(xp.isnan(ordered), 0), math.nan, middle)
    return restore_axes(xp, middle, a, axes_of(a, axis)) if keepdims else as_scalar(middle)


@implements(np.quantile)
def quantile(
    a: Any, q: Any, axis: Axis = None, *, method: str = "linear", keepdims: bool = False
) -> Any:
    a, q = as_floats(a), as_operand(q)
    require((q >= 0) & (q <= 1), "A quantile must be from 0 to 1, and a percentile from 0 to 100.")
    ordered = reductions.sort(reductions.gathered(a, axis), 0)
    last = len(ordered) - 1
    if method == "linear":
        place = xp.multiply(q, float(last))
    else:  # NumPy says where among the sorted elements it falls
        q = constant(q, f"quantile with method={method!r}", "q")
        place = np.quantile(np.arange(last + 1.0), np.asarray(q), method=method)  # type: ignore[call-overload]
    low = astype(xp.minimum(xp.floor(data_of(place)), float(max(last - 1, 0))), np.intp)
    share = cast(place - low, dtype_of(a, q) if method == "linear" else dtype_of(a))
    share = reshape(share, np.shape(q) + (1,) * (ordered.ndim - 1))
    found = mixed(take(ordered, low, 0), take(ordered, low + 1, 0, mode="clip"), share)
    found = where(reductions.any(xp.isnan(ordered), 0), math.nan, found)
    kept = [1 if i in axes_of(a, axis) else size for i, size in enumerate(np.shape(a))]
    return reshape(found, (*np.shape(q), *kept)) if keepdims else as_scalar(found)


@implements(np.percentile)
def percentile(
    a: Any, q: Any, axis: Axis = None, *, method: str = "linear", keepdims: bool = False
) -> Any:
    return quantile(a, as_operand(q) / 100, axis, method=method, keepdims=keepdims)


def _partitioning(sort: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy leaves the order on each side of `kth` open. Here both sides are sorted."""

    def partition(a: Any, kth: Any, axis: int | None = -1, kind: Any = None) -> Any:
        size = reductions.count_of(a, axis)
        if not all(-size <= k < size for k in integers(kth)):
            raise ValueError(f"kth={kth} is outside an axis of {size} elements.")
        return sort(a, axis)

    return partition


@implements(np.ptp)
def ptp(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    return reductions.max(a, axis, keepdims=keepdims) - reductions.min(a, axis, keepdims=keepdims)


@implements(np.cov)
def cov(
    m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> Any:
    parts = [as_floats(part) for part in (m, y) if part is not None]
    rows = concatenate([at_least(2, x if rowvar or np.ndim(x) < 2 else x.T) for x in parts])
    deviations, lost = centred(rows, 1), int(not bias) if ddof is None else ddof
    return np.squeeze(xp.inner(deviations, deviations) / (rows.shape[1] - lost))


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariance = at_least(2, cov(x, y, rowvar))
    spread = xp.sqrt(np.diagonal(covariance))
    return np.squeeze(covariance / spread[:, None] / spread)


define({np.nanmax: _skipping_nan(reductions.max, -math.inf)})
define({np.nanmin: _skipping_nan(reductions.min, math.inf)})
define({np.partition: _partitioning(reductions.sort)})
define({np.argpartition: _partitioning(reductions.argsort)})
