"""Everyday NumPy functions that are a line or two of the others. They are reached through `np.`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..engine.operands import as_operand, xp
from ..ops.elementwise import LN2
from . import reductions
from .arguments import as_floats, as_scalar, cast, dtype_of, ndim_of, one_axis, widened
from .elementwise import where
from .indexing import part_of
from .joining import concatenate, stack
from .registry import implements
from .shapes import at_least, ravel, reshape


@implements(np.atleast_1d)
def atleast_1d(*arys: Any) -> Any:
    return at_least(1, *arys) if len(arys) == 1 else tuple(map(atleast_1d, arys))


@implements(np.atleast_2d)
def atleast_2d(*arys: Any) -> Any:
    return at_least(2, *arys) if len(arys) == 1 else tuple(map(atleast_2d, arys))


@implements(np.hstack)
def hstack(tup: Sequence[Any], *, dtype: DTypeLike | None = None) -> Any:
    parts = [at_least(1, part) for part in tup]
    return concatenate(parts, min(1, parts[0].ndim - 1), dtype=dtype)


@implements(np.vstack)
def vstack(tup: Sequence[Any], *, dtype: DTypeLike | None = None) -> Any:
    return concatenate([at_least(2, part) for part in tup], dtype=dtype)


@implements(np.column_stack)
def column_stack(tup: Sequence[Any]) -> Any:
    parts = map(as_operand, tup)
    return concatenate([p if ndim_of(p) > 1 else reshape(p, (-1, 1)) for p in parts], 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: int | None = None) -> Any:
    return concatenate([arr, values], axis)


@implements(np.fabs)
def fabs(x: Any, /) -> Any:
    return xp.abs(as_floats(x))


@implements(np.float_power)
def float_power(x: Any, y: Any, /) -> Any:
    return xp.power(as_floats(x, np.float64), as_operand(y))


@implements(np.deg2rad, np.radians)
def deg2rad(x: Any, /) -> Any:
    return xp.multiply(x, math.pi / 180)


@implements(np.rad2deg, np.degrees)
def rad2deg(x: Any, /) -> Any:
    return xp.multiply(x, 180 / math.pi)


@implements(np.fmax)
def fmax(x: Any, y: Any, /) -> Any:
    return xp.maximum(*_without_lone_nan(x, y))


@implements(np.fmin)
def fmin(x: Any, y: Any, /) -> Any:
    return xp.minimum(*_without_lone_nan(x, y))


def _without_lone_nan(x: Any, y: Any) -> tuple[Any, Any]:
    x, y = as_operand(x), as_operand(y)
    return where(xp.isnan(x), y, x), where(xp.isnan(y), x, y)


@implements(np.logaddexp2)
def logaddexp2(x: Any, y: Any, /) -> Any:
    return xp.logaddexp(as_operand(x) * LN2, as_operand(y) * LN2) / LN2


@implements(np.trunc, np.fix)
def trunc(x: Any, /) -> Any:
    return as_scalar(where(x < 0, xp.ceil(x), xp.floor(x)))


@implements(np.heaviside)
def heaviside(x: Any, at_zero: Any, /) -> Any:
    x = as_operand(x)
    return as_scalar(where(x == 0, at_zero, xp.relu(xp.sign(x * 1.0))))


@implements(np.logical_xor)
def logical_xor(x: Any, y: Any, /) -> Any:
    return xp.not_equal(xp.logical_not(as_operand(x)), xp.logical_not(as_operand(y)))


@implements(np.isposinf)
def isposinf(x: Any) -> Any:
    return x == math.inf


@implements(np.isneginf)
def isneginf(x: Any) -> Any:
    return x == -math.inf


@implements(np.vander)
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    x = cast(x, np.promote_types(dtype_of(x), int)) if dtype_of(x).kind != "f" else x
    powers = range(len(x) if N is None else N)
    return stack([x**n for n in (powers if increasing else reversed(powers))], 1)


@implements(np.select)
def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return default


@implements(np.round, np.around, method=True)
def round(a: Any, decimals: int = 0) -> Any:
    kind = dtype_of(a).kind
    if kind != "f" and decimals >= 0:
        return xp.rint(a) if kind == "b" else xp.copy(a)
    unit = 10.0 ** abs(decimals)
    rounded = xp.rint(a * unit) / unit if decimals > 0 else xp.rint(a / unit) * unit
    return rounded if kind == "f" else cast(rounded, dtype_of(a))


@implements(np.sinc)
def sinc(x: Any) -> Any:
    angle = math.pi * x
    # Near 0 the quotient's derivatives cancel, and the series has none of that trouble.
    terms = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(10))]
    return as_scalar(where(abs(angle) < 1, polyval(terms, angle * angle), xp.sin(angle) / angle))


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    x, *coefficients = widened(x, *(p if isinstance(p, list | tuple) else as_operand(p)))
    y = np.zeros_like(x)
    for coefficient in coefficients:
        y = xp.add(xp.multiply(y, x), coefficient)
    return y


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y, axis = one_axis(y, axis)
    if x is not None and ndim_of(x := as_operand(x)) == 1:
        dx = reshape(reductions.diff(x), (-1,) + (1,) * (y.ndim - 1 - axis))
    elif x is not None:
        dx = reductions.diff(x, axis=axis)
    heights = xp.add(part_of(y, axis, 1, None), part_of(y, axis, None, -1))
    return reductions.sum(xp.multiply(heights, dx) / 2, axis)


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    long, short = sorted((ravel(a), ravel(v)), key=len, reverse=True)
    n, m = len(long), len(short)
    cuts = {"full": (0, n + m - 1), "same": ((m - 1) // 2, (m - 1) // 2 + n), "valid": (m - 1, n)}
    if mode not in cuts:
        raise ValueError(f"convolve's mode must be 'full', 'same' or 'valid', but is {mode!r}.")
    start, stop = cuts[mode]
    zeros = np.zeros(m - 1, long.dtype)
    padded = concatenate([zeros, long, zeros])
    windows = stack([padded[start + k : stop + k] for k in reversed(range(m))])
    return xp.matmul(short, windows)


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = ravel(a), ravel(v)
    # NumPy slides the shorter along the longer, which decides the centre for "same".
    return convolve(a, v[::-1], mode) if len(a) >= len(v) else convolve(v, a[::-1], mode)[::-1]


def _along_first_axis(function: Any) -> Any:
    return lambda a, axis=0, **options: function(a, axis, **options)


_ufunc: np.ufunc
for _ufunc, _method, _function in (
    (np.add, "reduce", reductions.sum),
    (np.multiply, "reduce", reductions.prod),
    (np.maximum, "reduce", reductions.max),
    (np.minimum, "reduce", reductions.min),
    (np.add, "accumulate", reductions.cumsum),
):
    implements((_ufunc, _method))(_along_first_axis(_function))


def _outer(ufunc: np.ufunc) -> Any:
    def outer(a: Any, b: Any, /) -> Any:
        a, b = widened(a, b)
        return ufunc(reshape(a, np.shape(a) + (1,) * ndim_of(b)), b)

    return outer


for _ufunc in (np.add, np.subtract, np.multiply, np.divide, np.maximum, np.minimum):
    implements((_ufunc, "outer"))(_outer(_ufunc))
