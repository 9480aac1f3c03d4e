"""Operations along axes. `axis` is a sorted tuple of non-negative axes, or one such axis."""

from typing import Any

import numpy as np

from .shapes import along
from .table import EXTREME, SUM, Op, shape_of

Axes = tuple[int, ...]


def restore_axes(xp: Any, reduced: Any, x: Any, axis: Axes) -> Any:
    """`reduced` with the collapsed axes of `x` back at size 1."""
    kept = tuple(1 if i in axis else size for i, size in enumerate(shape_of(x)))
    return xp.reshape(reduced, shape=kept)


def _sum(x: Any, axis: Axes, keepdims: Any) -> Any:
    """In C's order, so that the rounding does not depend on how `x` lies in memory."""
    return np.add.reduce(np.asarray(x, order="C"), axis, keepdims=keepdims)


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
cumsum = Op("cumsum", np.cumsum, _cumsum_rule, kind=SUM)
argmax = Op("argmax", np.argmax)
argmin = Op("argmin", np.argmin)
argsort = Op("argsort", lambda x, axis: np.argsort(x, axis, kind="stable"))
