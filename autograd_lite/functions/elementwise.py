"""Functions of each element: one for every elementwise row of the table, and compositions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine import Variable, data_of, is_concrete, require
from ..engine.operands import apply, as_operand, xp
from ..engine.realness import NotReal, retried
from ..ops import TABLE, Elementwise
from ..ops.elementwise import LN2
from .arguments import as_floats, as_scalar, cast, dtype_of, widened
from .registry import define, implements, register


def _function(op: Elementwise) -> Callable[..., Any]:
    def unary(x: Any, /) -> Any:
        try:
            return apply(op, as_operand(x))
        except NotReal:
            return retried(op.name, (x,), {})

    def binary(x1: Any, x2: Any, /) -> Any:
        try:
            return apply(op, as_operand(x1), as_operand(x2))
        except NotReal:
            return retried(op.name, (x1, x2), {})

    ufunc = getattr(np, op.name, None)
    ufuncs = [ufunc] if isinstance(ufunc, np.ufunc) else []
    function: Callable[..., Any] = (
        unary if (ufuncs[0].nin if ufuncs else len(op.rules)) == 1 else binary
    )
    function.__name__ = function.__qualname__ = op.name
    function.__module__ = "autograd_lite"
    function.__doc__ = f"The {op.name} of each element, for numbers, arrays and nodes."
    return register(function, *ufuncs)


# Comparisons have no rules and no public name, but NumPy's ufuncs for them still come to us.
_FUNCTIONS = {
    op: _function(op)
    for op in TABLE.values()
    if isinstance(op, Elementwise) and (op.public or not op.rules)
}
ROWS = {op.name: function for op, function in _FUNCTIONS.items() if op.public}


@implements()
def where(condition: Any, x: Any, y: Any, /) -> Any:
    """`x` where `condition` holds, else `y`. The other branch gets exactly zero gradient."""
    condition = data_of(as_operand(condition))
    if condition.__class__ is int:
        require(
            (condition != -1) & (condition != -2),
            "where got the condition -1 or -2, which is what ~ makes of a Python boolean. "
            "Write np.logical_not(x > 0) in place of ~(x > 0).",
            TypeError,
        )
    if np.result_type(condition).kind != "b":
        condition = xp.not_equal(condition, 0)
    return xp.where(condition, as_operand(x), as_operand(y))


register(lambda c, x=None, y=None, /: np.nonzero(c) if x is y is None else where(c, x, y), np.where)


@implements(np.square)
def square(x: Any, /) -> Any:
    """Each element times itself."""
    return xp.multiply(x := as_operand(x), x)


@implements(np.reciprocal)
def reciprocal(x: Any, /) -> Any:
    """One over each element."""
    return xp.divide(1.0, as_operand(x))


@implements(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    """`a` held between two bounds, of which either may be None. A tie shares the gradient."""
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise ValueError("clip got one bound twice. Pass a_min and a_max, or min and max.")
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = as_operand(a)
    if not isinstance(a, Variable) and (dtype := np.result_type(a)).kind in "iu":
        # A bound that these integers cannot hold leaves them all as they are.
        low = None if type(low) is int and low < np.iinfo(dtype).min else low
        high = None if type(high) is int and high > np.iinfo(dtype).max else high
    if low is not None:
        a = xp.maximum(a, as_operand(low))
    if high is not None:
        a = xp.minimum(a, as_operand(high))
    return xp.copy(a) if low is None and high is None else a


@implements()
def softplus(x: Any, /) -> Any:
    """log(1 + eˣ), without overflow."""
    return xp.logaddexp(as_operand(x), 0.0)


@implements()
def leaky_relu(x: Any, /, negative_slope: Any = 0.01) -> Any:
    """x where x > 0, else `negative_slope` · x."""
    x = as_operand(x)
    return xp.where(xp.greater(x, 0.0), x, xp.multiply(as_operand(negative_slope), x))


@implements()
def elu(x: Any, /, alpha: Any = 1.0) -> Any:
    """x where x > 0, else `alpha` · (eˣ − 1)."""
    x = as_operand(x)
    return xp.where(xp.greater(x, 0.0), x, xp.multiply(as_operand(alpha), xp.expm1(x)))


@implements()
def gelu(x: Any, /) -> Any:
    """x · Φ(x), with the exact normal distribution function Φ."""
    return _gated(x := as_operand(x), normal_cdf(x))


@implements()
def silu(x: Any, /) -> Any:
    """x · σ(x)."""
    return _gated(x := as_operand(x), xp.sigmoid(x))


def normal_cdf(x: Any) -> Any:
    # 1 + erf would round to 0 in the lower tail.
    return 0.5 * xp.erfc(xp.multiply(x, -math.sqrt(0.5)))


def _gated(x: Any, gate: Any) -> Any:
    """x · gate, for a gate that rises from 0 to 1. At ±∞ the product would meet 0 · ∞."""
    if is_concrete(endless := xp.isinf(x)) and not np.any(endless):
        return xp.multiply(x, gate)
    chosen = xp.where(endless, xp.relu(x), xp.multiply(x, gate))
    return chosen if np.ndim(x) else xp.multiply(chosen, 1.0)  # one number, and no array of one


@implements(np.round, np.around)
def round(a: Any, decimals: int = 0) -> Any:
    kind = dtype_of(a).kind
    if kind != "f" and decimals >= 0:
        return xp.rint(a) if kind == "b" else xp.copy(a)
    unit = 10.0 ** abs(decimals)
    rounded = xp.rint(a * unit) / unit if decimals > 0 else xp.rint(a / unit) * unit
    return rounded if kind == "f" else cast(rounded, dtype_of(a))


@implements(np.select)
def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return default


@implements(np.nan_to_num)
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if dtype_of(x).kind != "f":
        return xp.copy(x)
    largest = float(np.finfo(dtype_of(x)).max)
    x = where(x == math.inf, largest if posinf is None else posinf, x)
    x = where(x == -math.inf, -largest if neginf is None else neginf, x)
    return as_scalar(where(xp.isnan(x), nan, x))


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    x, *coefficients = widened(x, *(p if isinstance(p, list | tuple) else as_operand(p)))
    y = np.zeros_like(x)
    for coefficient in coefficients:
        y = xp.add(xp.multiply(y, x), coefficient)
    return y


@implements(np.sinc)
def sinc(x: Any) -> Any:
    angle = math.pi * x
    # Near 0 the quotient's derivatives cancel, and the series has none of that trouble.
    terms = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(10))]
    return as_scalar(where(abs(angle) < 1, polyval(terms, angle * angle), xp.sin(angle) / angle))


@implements(np.trunc, np.fix)
def trunc(x: Any, /) -> Any:
    return as_scalar(where(x < 0, xp.ceil(x), xp.floor(x)))


@implements(np.heaviside)
def heaviside(x: Any, at_zero: Any, /) -> Any:
    x = as_operand(x)
    return as_scalar(where(x == 0, at_zero, xp.relu(xp.sign(x * 1.0))))


def _is_false(x: Any) -> Any:
    return xp.logical_not(as_operand(x))


def _unless_nan(x: Any, y: Any) -> Any:
    return where(xp.isnan(as_operand(x)), y, x)


define(
    {
        np.fabs: lambda x, /: xp.abs(as_floats(x)),
        np.float_power: lambda x, y, /: xp.power(as_floats(x, np.float64), as_operand(y)),
        np.deg2rad: lambda x, /: x * (math.pi / 180),
        np.rad2deg: lambda x, /: x * (180 / math.pi),
        np.fmax: lambda x, y, /: xp.maximum(_unless_nan(x, y), _unless_nan(y, x)),
        np.fmin: lambda x, y, /: xp.minimum(_unless_nan(x, y), _unless_nan(y, x)),
        np.logaddexp2: lambda x, y, /: xp.logaddexp(as_operand(x) * LN2, as_operand(y) * LN2) / LN2,
        np.radians: lambda x, /: x * (math.pi / 180),
        np.degrees: lambda x, /: x * (180 / math.pi),
        np.logical_xor: lambda x, y, /: xp.not_equal(_is_false(x), _is_false(y)),
        np.isposinf: lambda x: x == math.inf,
        np.isneginf: lambda x: x == -math.inf,
    }
)
