"""The table of derivatives. A row is: name, array kernel, float kernel, one rule an argument."""

import math
import operator
import sys
from typing import Any

import numpy as np

from . import error_function
from .table import COPY, EXTREME, SELECT, SUM, Elementwise, Rule, is_tracked, zeros_like

POSITIVE = (0.2, 3.0)
INSIDE_UNIT = (-0.9, 0.9)
LN2, LN10 = math.log(2), math.log(10)
LARGEST_EXPONENT = math.log(sys.float_info.max)


def _flat(xp: Any, g: Any, out: Any, *args: Any) -> Any:
    return zeros_like(g)


def _power_by_base(xp: Any, g: Any, out: Any, x: Any, y: Any) -> Any:
    if type(y) is not float:
        # x⁰ is flat, also at 0, where y·xʸ⁻¹ would be 0·∞.
        flat = (y == 0) & xp.logical_not(xp.isfinite(xp.divide(1.0, x)))
        return g * (y * xp.power(x, xp.where(flat, 1.0, y) - 1.0))
    if y == 0:
        return zeros_like(g)
    return g * (y * (x if y == 2 else xp.power(x, y - 1)))


def _power_by_exponent(xp: Any, g: Any, out: Any, x: Any, y: Any) -> Any:
    return g * (out * xp.log(xp.where((x == 0) & (y >= 0), 1.0, x)))


def _share(xp: Any, g: Any, loses: Any, ties: Any) -> Any:
    return xp.where(loses, 0.0, xp.where(ties, 0.5 * g, g))


def _softmax_share(xp: Any, g: Any, out: Any, x: Any, y: Any) -> Any:
    tied_at_infinity = (x == y) & xp.isinf(x)
    share = xp.sigmoid(xp.where(tied_at_infinity, 0.0, x - y))
    return xp.where(out == -math.inf, 0.0, g * share)


def _tanh_share(xp: Any, g: Any, out: Any, x: Any) -> Any:
    twice = 2.0 * x
    return g * (4.0 * xp.sigmoid(twice) * xp.sigmoid(-twice))


def _fading(slope: Rule) -> Rule:
    """A rule whose slope dies away. At ±∞ its own derivatives are 0, and not 0 · ∞."""

    def rule(xp: Any, g: Any, *numbers: Any) -> Any:
        if is_tracked(numbers[-1]):
            numbers = tuple(xp.where(xp.isinf(x), xp.detach(x), x) for x in numbers)
        return slope(xp, g, *numbers)

    return rule


def _at_tip(xp: Any, share: Any, is_tip: Any, x: Any) -> Any:
    """`share`, with the slope NaN wherever x leaves the tip of a cone, which has no curvature."""
    if not is_tracked(x) or (type(is_tip) in (bool, np.ndarray) and not np.any(is_tip)):
        return share
    away = xp.blanked(is_tip, x - xp.detach(x))  # 0, and any change of it gives ∞ − ∞ below
    # `jvp` keeps only what depends on the share. This 1 does, and so takes the NaN along.
    one = 1.0 + xp.blanked(False, share)
    infinite = xp.absorbing_multiply
    return share + infinite(away, math.inf) + infinite(away * one, -math.inf)


def _absolute_share(xp: Any, g: Any, out: Any, x: Any) -> Any:
    """The kink is flat, as a penalty needs. But a curve that follows may cancel it: |x|² is x²."""
    share = g * xp.sign(x)
    return _at_tip(xp, share, x == 0, x) if is_tracked(g) else share


def _hypot_share(xp: Any, g: Any, out: Any, x: Any, y: Any) -> Any:
    direction = xp.where(out == 0, 0.0, x / xp.where(out == 0, 1.0, out))
    return _at_tip(xp, g * direction, out == 0, x)


def _over_squares(xp: Any, top: Any, x: Any, y: Any) -> Any:
    length = xp.hypot(x, y)
    return top / length / length


def _where(condition: Any, x: Any, y: Any) -> Any:
    """NumPy's stumbles at each change of a condition. To keep or to clear bits takes no branch."""
    if type(condition) is not np.ndarray or condition.size < 2048:
        return np.where(condition, x, y)
    kept, other = (y, x) if type(x) is float else (x, y)
    if not (
        type(kept) is np.ndarray
        and (type(other), condition.dtype) == (float, bool)
        and repr(other) == "0.0"
        and kept.dtype in (np.float32, np.float64)
        and kept.flags.c_contiguous
        and condition.flags.c_contiguous
    ):
        return np.where(condition, x, y)
    out, bits = np.empty(np.broadcast(condition, kept).shape, kept.dtype), f"i{kept.itemsize}"
    np.multiply(kept.view(bits), condition if kept is x else ~condition, out=out.view(bits))
    return out


def _sigmoid(x: Any) -> Any:
    # An unsigned integer cannot be negated.
    is_float = type(x) is np.ndarray and x.dtype.kind == "f"
    return np.reciprocal(np.exp(-x if is_float else -1.0 * x) + 1.0)


def _absorbing_multiply(x: Any, y: Any) -> Any:
    product = np.multiply(x, y)
    if not (lost := np.isnan(product)).any():
        return product
    return np.where(lost & ~np.isnan(x) & ~np.isnan(y), 0.0, product)[()]


def _power(x: Any, y: Any) -> Any:
    if type(y) is float and y == 2 and type(x) is np.ndarray and x.dtype.kind == "f":
        return x * x
    if np.ndim(y) == 0 and y == 0.5:
        # Some NumPy versions take the square root here, which differs at −∞.
        return np.power(np.where(x == -math.inf, math.inf, x).astype(np.result_type(x, y)), y)
    return np.power(x, y)


# fmt: off
add = Elementwise("add", np.add, operator.add,
    lambda xp, g, out, x, y: g,
    lambda xp, g, out, x, y: g, kind=SUM, never_raises=True)
subtract = Elementwise("subtract", np.subtract, operator.sub,
    lambda xp, g, out, x, y: g,
    lambda xp, g, out, x, y: -g, kind=SUM, never_raises=True)
multiply = Elementwise("multiply", np.multiply, operator.mul,
    lambda xp, g, out, x, y: g * y,
    lambda xp, g, out, x, y: g * x, factors=(0, 1), never_raises=True)
# x · y, where an infinity stands for a number too large to hold: so 0 · ∞ is 0.
absorbing_multiply = Elementwise("absorbing_multiply", _absorbing_multiply, None,
    lambda xp, g, out, x, y: xp.absorbing_multiply(g, y),
    lambda xp, g, out, x, y: xp.absorbing_multiply(g, x), public=False)
divide = Elementwise("divide", np.divide, operator.truediv,
    lambda xp, g, out, x, y: g / y,
    lambda xp, g, out, x, y: -(g / y) * out, factors=(0,), domain=POSITIVE)
negative = Elementwise("negative", np.negative, operator.neg,
    lambda xp, g, out, x: -g, kind=SUM, never_raises=True)
power = Elementwise("power", _power, math.pow,
    _power_by_base, _power_by_exponent, libm="pow", domain=POSITIVE)
remainder = Elementwise("remainder", np.remainder, operator.mod,
    lambda xp, g, out, x, y: g,
    lambda xp, g, out, x, y: -g * xp.floor_divide(x, y), domain=POSITIVE)
floor_divide = Elementwise("floor_divide", np.floor_divide, operator.floordiv,
    _flat, _flat, domain=POSITIVE)

sqrt = Elementwise("sqrt", np.sqrt, math.sqrt,
    lambda xp, g, out, x: g / (2.0 * out + 0.0), domain=POSITIVE)  # + 0.0 turns −0 into 0
cbrt = Elementwise("cbrt", np.cbrt, math.cbrt,
    _fading(lambda xp, g, out, x: g / (3.0 * out * out)), libm="cbrt", domain=POSITIVE)
exp = Elementwise("exp", np.exp, math.exp, lambda xp, g, out, x: g * out, libm="exp")
exp2 = Elementwise("exp2", np.exp2, math.exp2, lambda xp, g, out, x: g * out * LN2, libm="exp2")
expm1 = Elementwise("expm1", np.expm1, math.expm1,
    lambda xp, g, out, x: g * xp.exp(x), libm="expm1")
log = Elementwise("log", np.log, math.log,
    lambda xp, g, out, x: g / x, libm="log", domain=POSITIVE)
log2 = Elementwise("log2", np.log2, math.log2,
    lambda xp, g, out, x: g / (x * LN2), libm="log2", domain=POSITIVE)
log10 = Elementwise("log10", np.log10, math.log10,
    lambda xp, g, out, x: g / (x * LN10), libm="log10", domain=POSITIVE)
log1p = Elementwise("log1p", np.log1p, math.log1p,
    lambda xp, g, out, x: g / (1.0 + x), libm="log1p", domain=POSITIVE)
logaddexp = Elementwise("logaddexp", np.logaddexp, None,
    _softmax_share,
    lambda xp, g, out, x, y: _softmax_share(xp, g, out, y, x), bounded=True)

sin = Elementwise("sin", np.sin, math.sin,
    lambda xp, g, out, x: g * xp.cos(x), libm="sin", bounded=True)
cos = Elementwise("cos", np.cos, math.cos,
    lambda xp, g, out, x: -g * xp.sin(x), libm="cos", bounded=True)
tan = Elementwise("tan", np.tan, math.tan,
    lambda xp, g, out, x: g * (1.0 + out * out), libm="tan", domain=INSIDE_UNIT)
arcsin = Elementwise("arcsin", np.arcsin, math.asin,
    lambda xp, g, out, x: g / xp.sqrt((1.0 - x) * (1.0 + x)), libm="asin", domain=INSIDE_UNIT)
arccos = Elementwise("arccos", np.arccos, math.acos,
    lambda xp, g, out, x: -g / xp.sqrt((1.0 - x) * (1.0 + x)), libm="acos", domain=INSIDE_UNIT)
arctan = Elementwise("arctan", np.arctan, math.atan,
    _fading(lambda xp, g, out, x: g / (1.0 + x * x)), libm="atan", bounded=True)
arctan2 = Elementwise("arctan2", np.arctan2, math.atan2,
    lambda xp, g, out, y, x: g * _over_squares(xp, x, x, y),
    lambda xp, g, out, y, x: -g * _over_squares(xp, y, x, y), libm="atan2", domain=POSITIVE)
hypot = Elementwise("hypot", np.hypot, math.hypot,
    _hypot_share,
    lambda xp, g, out, x, y: _hypot_share(xp, g, out, y, x), libm="hypot")

sinh = Elementwise("sinh", np.sinh, math.sinh, lambda xp, g, out, x: g * xp.cosh(x), libm="sinh")
cosh = Elementwise("cosh", np.cosh, math.cosh, lambda xp, g, out, x: g * xp.sinh(x), libm="cosh")
# 1 − tanh² and σ(1 − σ) round to 0 in the tails; these forms keep every digit.
tanh = Elementwise("tanh", np.tanh, math.tanh,
    _tanh_share, libm="tanh", bounded=True, never_raises=True)
sigmoid = Elementwise("sigmoid", _sigmoid,
    lambda x: 0.0 if -x > LARGEST_EXPONENT else 1.0 / (1.0 + math.exp(-x)),
    lambda xp, g, out, x: g * (out * xp.sigmoid(-x)), bounded=True, never_raises=True)
arcsinh = Elementwise("arcsinh", np.arcsinh, math.asinh,
    _fading(lambda xp, g, out, x: g / xp.hypot(x, 1.0)), libm="asinh")
arccosh = Elementwise("arccosh", np.arccosh, math.acosh,
    _fading(lambda xp, g, out, x: g / (xp.sqrt(x - 1.0) * xp.sqrt(x + 1.0))),
    libm="acosh", domain=(1.2, 4.0))
arctanh = Elementwise("arctanh", np.arctanh, math.atanh,
    lambda xp, g, out, x: g / ((1.0 - x) * (1.0 + x)), libm="atanh", domain=INSIDE_UNIT)
erf = Elementwise("erf", error_function.erf, math.erf,
    _fading(lambda xp, g, out, x: g * (2 / math.sqrt(math.pi) * xp.exp(-x * x))),
    libm="erf", bounded=True)
erfc = Elementwise("erfc", error_function.erfc, math.erfc,
    _fading(lambda xp, g, out, x: g * (-2 / math.sqrt(math.pi) * xp.exp(-x * x))),
    libm="erfc", bounded=True)

relu = Elementwise("relu", lambda x: np.maximum(x, 0), lambda x: 0.0 if x <= 0 else x,
    lambda xp, g, out, x: xp.where(out <= 0, 0.0, g), kind=EXTREME, never_raises=True)
absolute = Elementwise("abs", np.absolute, abs, _absolute_share, bounded=True)
sign = Elementwise("sign", np.sign, None, _flat)
floor = Elementwise("floor", np.floor, None, _flat, libm="floor")
rint = Elementwise("rint", np.rint, None, _flat, libm="rint")
ceil = Elementwise("ceil", np.ceil, None, _flat, libm="ceil")
maximum = Elementwise("maximum", np.maximum, lambda x, y: x if x >= y or x != x else y,
    lambda xp, g, out, x, y: _share(xp, g, x < y, x == y),
    lambda xp, g, out, x, y: _share(xp, g, y < x, x == y), kind=EXTREME, never_raises=True)
minimum = Elementwise("minimum", np.minimum, lambda x, y: x if x <= y or x != x else y,
    lambda xp, g, out, x, y: _share(xp, g, x > y, x == y),
    lambda xp, g, out, x, y: _share(xp, g, y > x, x == y), kind=EXTREME, never_raises=True)
where = Elementwise("where", _where, lambda condition, x, y: x if condition else y,
    None,
    lambda xp, g, out, condition, x, y: xp.where(condition, g, 0.0),
    lambda xp, g, out, condition, x, y: xp.where(condition, 0.0, g),
    kind=SELECT, never_raises=True, public=False)
# x where it counts, and 0 elsewhere. Unlike `where`, it sends no mask on to what lies behind x.
blanked = Elementwise("blanked", lambda counts, x: _where(counts, x, 0.0),
    lambda counts, x: x if counts else 0.0,
    None, lambda xp, g, out, counts, x: xp.blanked(counts, g),
    factors=(1,), never_raises=True, public=False)
# x itself, on its way into a length. Where that is 0, x has no second derivative.
tip = Elementwise("tip", lambda is_tip, x: np.where(is_tip, x, x), lambda is_tip, x: x,
    None, lambda xp, g, out, is_tip, x: _at_tip(xp, g, is_tip, x), never_raises=True, public=False)

# The same numbers in a new node, in another dtype, or as a Python number.
copy = Elementwise("copy", np.array, lambda x: x,
    lambda xp, g, out, x: g, kind=COPY, never_raises=True, public=False)
astype = Elementwise("astype", lambda x, dtype: np.asarray(x).astype(dtype, order="C"), None,
    lambda xp, g, out, x, dtype: g, kind=COPY, never_raises=True, public=False)
item = Elementwise("item", lambda x: x.item(), lambda x: x,
    lambda xp, g, out, x: g, kind=COPY, never_raises=True, public=False)
# fmt: on
