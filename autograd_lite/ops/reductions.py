"""Operations along axes. `axis` is a sorted tuple of non-negative axes, or one such axis."""

import math
from typing import Any

import numpy as np

from .shapes import along
from .table import EXTREME, SUM, Op, shape_of

Axes = tuple[int, ...]
MOST_SHORT_TERMS = 2**13  # that are added one by one in float32. More would round too much.


def restore_axes(xp: Any, reduced: Any, x: Any, axis: Axes) -> Any:
    """`reduced` with the collapsed axes of `x` back at size 1."""
    kept = tuple(1 if i in axis else size for i, size in enumerate(shape_of(x)))
    return xp.reshape(reduced, shape=kept)


def _sum(x: Any, axis: Axes, keepdims: Any) -> Any:
    """In C's order, so that the rounding does not depend on how `x` lies in memory."""
    x = np.asarray(x, order="C")
    if x.size > MOST_SHORT_TERMS and x.dtype == np.float32:
        # NumPy adds in pairs along the last axes alone, and one by one along those before them.
        last_kept = max((i for i, n in enumerate(x.shape) if n > 1 and i not in axis), default=0)
        if math.prod(x.shape[i] for i in axis if i < last_kept) > MOST_SHORT_TERMS:
            return np.add.reduce(x, axis, np.float64, keepdims=keepdims).astype(x.dtype)
    return np.add.reduce(x, axis, keepdims=keepdims)


def _cumsum(x: Any, axis: int) -> Any:
    is_long = np.result_type(x) == np.float32 and x.shape[axis] > MOST_SHORT_TERMS
    return np.cumsum(x, axis, np.float64).astype(x.dtype) if is_long else np.cumsum(x, axis)


def _sum_rule(xp: Any, g: Any, out: Any, x: Any, axis: Axes, keepdims: bool) -> Any:
    return xp.broadcast_to(restore_axes(xp, g, x, axis) if shape_of(g) else g, shape=shape_of(x))


def _extremum_rule(xp: Any, g: Any, out: Any, x: Any, axis: Axes, keepdims: bool) -> Any:
    """Tied winners share the gradient. A NaN wins, as it does in the forward pass."""
    wins = (x == restore_axes(xp, out, x, axis)) | xp.isnan(x)
    winners = xp.sum(xp.astype(wins, dtype=out.dtype), axis=axis, keepdims=True)
    return xp.where(wins, restore_axes(xp, g, x, axis) / winners, 0.0)


def _cumsum_rule(xp: Any, g: Any, out: Any, x: Any, axis: int) -> Any:
    backwards = along(axis, slice(None, None, -1))
    return xp.index(xp.cumsum(xp.index(g, key=backwards), axis=axis), key=backwards)


total = Op("sum", _sum, _sum_rule, kind=SUM)
largest = Op("max", np.maximum.reduce, _extremum_rule, kind=EXTREME)
smallest = Op("min", np.minimum.reduce, _extremum_rule, kind=EXTREME)
any_true = Op("any", np.logical_or.reduce)
all_true = Op("all", np.logical_and.reduce)
cumsum = Op("cumsum", _cumsum, _cumsum_rule, kind=SUM)
argmax = Op("argmax", np.argmax)
argmin = Op("argmin", np.argmin)
argsort = Op("argsort", lambda x, axis: np.argsort(x, axis, kind="stable"))
