"""NumPy's functions that make grids, work along them, or rearrange. They are reached by `np.`."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..engine.operands import Operand, as_operand
from ..engine.plain import is_concrete
from ..engine.variable import Variable, data_of
from . import reductions
from .arguments import (
    Axis,
    as_floats,
    as_scalar,
    cast,
    dtype_of,
    in_rows,
    integers,
    ndim_of,
    one_axis,
    unsupported,
)
from .elementwise import clip, where
from .indexing import index, take
from .joining import concatenate
from .registry import implements
from .shapes import astype, at_least, broadcast_to, moveaxis, ravel, reshape


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    *,
    axis: int = 0,
) -> Any:
    start, stop = as_operand(start), as_operand(stop)
    dtype = np.result_type(start, stop, 1.0)
    shares, step = np.linspace(0, 1, num, endpoint, retstep=True, dtype=dtype)
    shares = shares.reshape(-1, *[1] * max(ndim_of(start), ndim_of(stop)))
    # Each end is left out of the other, so that its slope may be infinite.
    points = where(shares < 1, start * (1 - shares), 0) + where(shares > 0, stop * shares, 0)
    points = moveaxis(points, 0, axis) if axis else points
    return (points, (1.0 * stop - start) * float(step)) if retstep else points


@implements(np.logspace)
def logspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0) -> Any:
    if np.ndim(base):
        raise unsupported("logspace with several bases", "Write base ** np.linspace(start, stop).")
    return base ** linspace(start, stop, num, endpoint)


@implements(np.meshgrid)
def meshgrid(*xi: Any, sparse: bool = False, indexing: str = "xy") -> tuple[Any, ...]:
    lines = list(map(ravel, xi))
    blanks = [np.empty(len(x)) for x in lines]
    shapes = [x.shape for x in np.meshgrid(*blanks, indexing=indexing, sparse=True)]  # type: ignore[call-overload]
    whole = np.broadcast_shapes(*shapes)
    spaced = map(reshape, lines, shapes)
    return tuple(in_rows(x if sparse else broadcast_to(x, whole)) for x in spaced)


@implements(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, knots, heights = map(as_floats, (x, xp, fp))
    if ndim_of(knots) != 1 or np.shape(heights) != knots.shape or not len(knots):
        raise ValueError("interp needs one or more rising knots, and one height for each.")
    before = _count_up_to(data_of(knots)[1:-1], data_of(x))
    after = clip(before + 1, None, len(knots) - 1)
    x0, x1, y0, y1 = (index(a, place) for a in (knots, heights) for place in (before, after))
    # Two knots in one place are a jump, and there the later height counts.
    share = where(x0 == x1, 1.0, (x - x0) / where(x0 == x1, 1.0, x1 - x0))
    between = where(np.isnan(x), x, mixed(y0, y1, share))
    between = where(x > knots[-1], heights[-1] if right is None else right, between)
    return as_scalar(where(x < knots[0], heights[0] if left is None else left, between))


def _count_up_to(rising: Any, x: Any) -> Any:
    """How many of `rising` are at most `x`, by bisection."""
    if is_concrete(rising) and is_concrete(x):
        return np.searchsorted(rising, x, "right")
    count = np.zeros(np.shape(x), np.intp)
    for bit in reversed(range(len(rising).bit_length())):
        more = clip(count + 2**bit, None, len(rising))
        count = where(index(rising, more - 1) <= x, more, count)
    return count


def mixed(first: Any, second: Any, share: Any) -> Any:
    """An end that has no share has no part, even if it is infinite or NaN."""
    line = first + (second - first) * share
    ends = where(share == 1, 0.0, first) + where(share == 0, 0.0, second)
    return where(np.isfinite(second - first), line, ends)


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Axis = None, edge_order: int = 1) -> Any:
    f = as_floats(f)
    ndim = ndim_of(f)
    axes = normalize_axis_tuple(tuple(range(ndim)) if axis is None else integers(axis), ndim)
    spacings = [as_floats(spacing) for spacing in varargs or (1.0,)]
    if len(spacings) == 1 and not ndim_of(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(
            f"gradient got {len(spacings)} spacings for {len(axes)} axes. Pass one number, or a "
            "number or the coordinates for each axis."
        )
    slopes = tuple(
        cast(moveaxis(_slopes(moveaxis(f, i, -1), spacing, edge_order), -1, i), f.dtype)
        for i, spacing in zip(axes, spacings, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def _slopes(f: Any, spacing: Any, edge_order: int) -> Any:
    """Along the last axis, the slope of the parabola through each point and its neighbours."""
    size = f.shape[-1]
    if edge_order not in (1, 2) or size <= edge_order:
        raise ValueError(
            f"gradient got edge_order={edge_order} and {size} points. It takes 1 or 2, and needs "
            "more points than that."
        )
    if np.shape(spacing) not in ((), (size,)):
        raise ValueError(
            f"gradient got coordinates of shape {np.shape(spacing)} for {size} points. Pass one "
            "coordinate for each point, or one spacing."
        )
    steps = reductions.diff(spacing) if ndim_of(spacing) else broadcast_to(spacing, size - 1)
    chords = reductions.diff(f) / steps
    spans = steps[:-1] + steps[1:]
    if ndim_of(spacing):
        inside = (chords[..., :-1] * steps[1:] + chords[..., 1:] * steps[:-1]) / spans
    else:
        inside = (f[..., 2:] - f[..., :-2]) / spans  # the point itself, a NaN perhaps, has no part
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first = first - (chords[..., 1:2] - first) * (steps[0] / spans[0])
        last = last + (last - chords[..., -2:-1]) * (steps[-1] / spans[-1])
    return concatenate([first, inside, last], -1)


@implements(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Any:
    p = moveaxis(p, axis, -1)
    dtype = np.result_type(dtype_of(p), period)
    p, steps = as_floats(p), as_floats(reductions.diff(p))  # integers' steps wrap, as in NumPy
    # Of two turns that are equally good, NumPy takes the fewer.
    turns = np.sign(steps) * np.ceil(abs(steps) / period - 0.5)
    turns = turns if discont is None else where(abs(steps) < discont, 0.0, turns)
    rest = p[..., 1:] - period * reductions.cumsum(turns, -1)
    whole = moveaxis(concatenate([p[..., :1], rest], -1), -1, axis)
    return whole if dtype.kind == "f" else whole.astype(dtype)


def _places(obj: Any) -> Any:
    """They decide the result's shape, so their numbers are needed."""
    return np.asarray(obj) if isinstance(obj, Operand) else obj


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    arr, axis = one_axis(arr, axis)
    return take(arr, np.delete(np.arange(arr.shape[axis]), _places(obj)), axis)


def _holding(arr: Any, values: Any) -> np.dtype[Any]:
    """The dtype of `arr`, unless that would cut a node off from its gradient."""
    return np.result_type(dtype_of(arr), 1.0) if isinstance(values, Variable) else dtype_of(arr)


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    arr, values = as_operand(arr), as_operand(values)
    # NumPy arranges the elements' numbers, and the elements follow.
    old = np.arange(np.size(arr)).reshape(np.shape(arr))
    new = old.size + np.arange(np.size(values)).reshape(np.shape(values))
    both = concatenate([arr, astype(values, _holding(arr, values))], None)
    return both[np.insert(old, _places(obj), new, axis)]


@implements(np.block)
def block(arrays: Any) -> Any:
    def depth(x: Any) -> int:
        return 1 + depth(x[0]) if isinstance(x, list) else 0

    def rank(x: Any) -> int:
        return max(map(rank, x)) if isinstance(x, list) else ndim_of(x)

    def joined(x: Any) -> Any:
        if isinstance(x, list):
            return concatenate(list(map(joined, x)), -depth(x))
        return at_least(ndim, x)

    ndim = max(depth(arrays), rank(arrays))
    return joined(arrays) if isinstance(arrays, list) else in_rows(joined(arrays))
