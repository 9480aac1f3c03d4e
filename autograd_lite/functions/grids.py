"""NumPy's functions that make grids, or work along them. They are reached by `np.`."""

from typing import Any

import numpy as np

from ..engine import as_operand, data_of, is_concrete, xp
from . import arguments, reductions
from .arguments import Axis, as_floats, as_scalar, cast, dtype_of, in_rows, ndim_of
from .elementwise import clip, where
from .indexing import index, part_of
from .joining import concatenate, stack
from .registry import Misfit, implements, unsupported
from .shapes import broadcast_to, moveaxis, ravel, reshape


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
    axes = arguments.listed_axes(f, axis)
    spacings = [as_floats(spacing) for spacing in varargs or (1.0,)]
    if len(spacings) == 1 and not ndim_of(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        cure = "Pass one number, or a number or the coordinates for each axis."
        raise TypeError(f"gradient got {len(spacings)} spacings for {len(axes)} axes. {cure}")
    slopes = tuple(
        cast(moveaxis(_slopes(moveaxis(f, i, -1), spacing, edge_order), -1, i), f.dtype)
        for i, spacing in zip(axes, spacings, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def _slopes(f: Any, spacing: Any, edge_order: int) -> Any:
    """Along the last axis, the slope of the parabola through each point and its neighbours."""
    size = f.shape[-1]
    if edge_order not in (1, 2) or size <= edge_order:
        raise Misfit(f"edge_order={edge_order} must be 1 or 2, and below the number of points.", f)
    if np.shape(spacing) not in ((), (size,)):
        raise Misfit("Pass one coordinate for each point, or one spacing.", f, spacing)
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
    if arguments.NUMPY >= (2, 6):  # before that, integers' steps wrap around
        p = arguments.cast(p, dtype)
    p, steps = as_floats(p), as_floats(reductions.diff(p))
    # Of two turns that are equally good, NumPy takes the fewer.
    turns = np.sign(steps) * np.ceil(abs(steps) / period - 0.5)
    turns = turns if discont is None else where(abs(steps) < discont, 0.0, turns)
    rest = p[..., 1:] - period * reductions.cumsum(turns, -1)
    whole = moveaxis(concatenate([p[..., :1], rest], -1), -1, axis)
    return whole if dtype.kind == "f" else whole.astype(dtype)


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y, axis = arguments.one_axis(y, axis)
    if x is not None and ndim_of(x := as_operand(x)) == 1:
        dx = reshape(reductions.diff(x), (-1,) + (1,) * (y.ndim - 1 - axis))
    elif x is not None:
        dx = reductions.diff(x, axis=axis)
    heights = xp.add(part_of(y, axis, 1, None), part_of(y, axis, None, -1))
    return reductions.sum(xp.multiply(heights, dx) / 2, axis)


@implements(np.vander)
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    x = cast(x, np.promote_types(dtype_of(x), int)) if dtype_of(x).kind != "f" else x
    powers = range(len(x) if N is None else N)
    return stack([x**n for n in (powers if increasing else reversed(powers))], 1)
