"""Functions of each complex element, in real arithmetic. Here z = x + iy.

On a branch cut the sign of a zero picks the side, as in NumPy.
"""

import math
from typing import Any

import numpy as np

from ..engine import Variable, data_of, xp
from ..engine.operands import NUMPY_FUNCTIONS
from ..engine.realness import COMPLEX_FUNCTIONS, holds_complex
from ..functions import where, zeros_like
from ..ops.elementwise import LN2, LN10
from ..ops.table import shape_of
from .pairs import joined
from .parts import Function, full_parts, operand, parts, typed_parts, version_of

_MOST_PRODUCTS = 100  # a smaller whole exponent is done by multiplying, as NumPy does it


def _of_parts(formula: Function, name: str = "") -> Function:
    """The function whose `formula` takes each argument's two parts, and gives the result's."""

    def version(*numbers: Any) -> Any:
        return joined(*formula(*parts(*numbers)))

    version.__qualname__ = name or formula.__name__
    return version_of(version.__qualname__)(version)


add = _of_parts(lambda a, b, c, d: (a + c, b + d), "add")
subtract = _of_parts(lambda a, b, c, d: (a - c, b - d), "subtract")
multiply = _of_parts(lambda a, b, c, d: (a * c - b * d, a * d + b * c), "multiply")
negative = _of_parts(lambda x, y: (-x, -y), "negative")
conjugate = version_of("conj")(_of_parts(lambda x, y: (+x, -y), "conjugate"))
sinh = _of_parts(lambda x, y: (xp.sinh(x) * xp.cos(y), xp.cosh(x) * xp.sin(y)), "sinh")
cosh = _of_parts(lambda x, y: (xp.cosh(x) * xp.cos(y), xp.sinh(x) * xp.sin(y)), "cosh")


@_of_parts
def divide(a: Any, b: Any, c: Any, d: Any) -> Any:
    """Smith's method: scaled by the larger part of c + id, so that nothing is squared."""
    is_flat = abs(data_of(c)) >= abs(data_of(d))
    large, small = xp.where(is_flat, c, d), xp.where(is_flat, d, c)
    ratio = xp.divide(small, xp.where(large == 0, 1.0, large))
    u, v = xp.where(is_flat, 1.0, ratio), xp.where(is_flat, ratio, 1.0)
    scale = large + small * ratio
    return xp.divide(a * u + b * v, scale), xp.divide(b * u - a * v, scale)


def _turned(z: Any, sign: float) -> Any:
    """z times i or −i. A product would lose the signs of zeros."""
    x, y = parts(z)
    return joined(-sign * y, sign * x)


def _is_zero(x: Any, y: Any) -> Any:
    return xp.logical_and(x == 0, y == 0)


@version_of()
def angle(z: Any, deg: bool = False) -> Any:
    """At 0 there is no angle to change, and the gradient is 0."""
    x, y = (z, 0) if np.result_type(z).kind in "biu" else parts(z)  # integers keep NumPy's dtype
    radians = xp.arctan2(y, x)
    radians = xp.where(_is_zero(x, y), data_of(radians), radians)
    return radians * (180 / math.pi) if deg else radians


@_of_parts
def sign(x: Any, y: Any) -> Any:
    length = xp.where(_is_zero(x, y), math.inf, xp.hypot(x, y))
    return x / length, y / length


@version_of("where")
def chosen(condition: Any, *branches: Any) -> Any:
    if holds_complex(condition):
        return np.where(operand(condition) != 0, *branches)
    a, b, c, d = typed_parts(*branches)
    return joined(where(condition, a, c), where(condition, b, d))


@_of_parts
def exp(x: Any, y: Any) -> Any:
    length = xp.exp(x)
    return length * xp.cos(y), length * xp.sin(y)


@_of_parts
def expm1(x: Any, y: Any) -> Any:
    return xp.expm1(x) * xp.cos(y) - 2.0 * xp.sin(0.5 * y) ** 2, xp.exp(x) * xp.sin(y)


def _scale(x: Any, y: Any) -> Any:
    """A constant factor that takes the largest numbers and the smallest away from the limits."""
    x, y = data_of(x), data_of(y)
    size = xp.maximum(abs(x), abs(y))
    one = xp.minimum(size, 0.0) + 1.0  # in their dtype
    return xp.where(size > 2.0**100, one / 16, xp.where(size < 2.0**-100, one * 2.0**60, one))


@_of_parts
def log(x: Any, y: Any) -> Any:
    k = _scale(x, y)
    return xp.log(xp.hypot(k * x, k * y)) - xp.log(k), xp.arctan2(y, x)


@version_of()
def log1p(z: Any, /) -> Any:
    x, y = parts(z)
    is_near, far = xp.hypot(data_of(x), data_of(y)) < 0.5, log(joined(1.0 + x, +y))
    x, y = xp.where(is_near, x, 0.0), xp.where(is_near, y, 0.0)
    return joined(xp.where(is_near, 0.5 * xp.log1p(x * (2.0 + x) + y * y), far.real), far.imag)


@_of_parts
def sqrt(x: Any, y: Any) -> Any:
    """The larger part comes from a sum that cannot cancel, and the other from 2·re·im = y."""
    is_right, is_above, k = x >= 0, xp.arctan2(data_of(y), -1.0) > 0, _scale(x, y)
    total = k * xp.where(is_right, x, -x) + xp.hypot(k * x, k * y)
    large = xp.sqrt(0.5 * total) / xp.sqrt(k)
    large = xp.where(xp.logical_or(is_right, is_above), large, -large)
    small = 0.5 * y / xp.where(large == 0, 1.0, large)
    return xp.where(is_right, large, small), xp.where(is_right, small, large)


@version_of("power", "float_power")
def power(z: Any, w: Any, /) -> Any:
    if type(w) in (int, float) and abs(w) < _MOST_PRODUCTS and w == int(w):
        return _whole_power(z, int(w)) if w >= 0 else divide(1.0, _whole_power(z, -int(w)))
    if type(w) is float and w == 0.5:
        return sqrt(z)
    x, y, u, v = typed_parts(z, w)
    z, w, is_zero = joined(+x, +y), joined(+u, +v), _is_zero(x, y)
    # 0 has no logarithm. Its first powers keep their derivatives.
    is_pole = xp.logical_and(is_zero, xp.logical_and(u <= 0, w != 0))
    at_zero = z * xp.where(is_pole, math.nan, xp.minimum(abs(data_of(x)), 0.0))
    for n in range(3):
        at_zero = chosen(w == n, _whole_power(z, n), at_zero)
    return chosen(is_zero, at_zero, exp(multiply(w, log(chosen(is_zero, 1.0, z)))))


def _whole_power(z: Any, n: int) -> Any:
    if n < 2:
        x, y = full_parts(z)
        return joined(x**n, +y if n else 0.0)
    half = z if n < 4 else _whole_power(z, n // 2)
    return multiply(multiply(half, half), z) if n % 2 else multiply(half, half)


@_of_parts
def tanh(x: Any, y: Any) -> Any:
    """sinh z over cosh z, both divided by cosh x, which would overflow."""
    t, cos, sin = xp.tanh(x), xp.cos(y), xp.sin(y)
    sech_squared = 4.0 * xp.sigmoid(2.0 * x) * xp.sigmoid(-2.0 * x)
    scale = cos * cos + (t * sin) ** 2
    return t / scale, sech_squared * sin * cos / scale


# The inverse functions are Kahan's, from "Branch cuts for complex elementary functions" (1987).


def _roots(x: Any, y: Any) -> list[Any]:
    """The parts of √(1 − z) and of √(1 + z)."""
    return parts(sqrt(joined(1.0 - x, -y)), sqrt(joined(1.0 + x, +y)))


@_of_parts
def arcsin(x: Any, y: Any) -> Any:
    a, b, c, d = _roots(x, y)
    return xp.arctan2(x, a * c - b * d), xp.arcsinh(a * d - b * c)


@_of_parts
def arccos(x: Any, y: Any) -> Any:
    a, b, c, d = _roots(x, y)
    return 2.0 * xp.arctan2(a, c), xp.arcsinh(b * c - a * d)


@_of_parts
def arccosh(x: Any, y: Any) -> Any:
    a, b, c, d = parts(sqrt(joined(x - 1.0, +y)), sqrt(joined(x + 1.0, +y)))
    return xp.arcsinh(a * c + b * d), 2.0 * xp.arctan2(b, c)


@version_of()
def arctanh(z: Any, /) -> Any:
    a, b, c, d = parts(log1p(z), log1p(negative(z)))
    return joined(0.5 * (a - c), 0.5 * (b - d))


def _circular(hyperbolic: Function) -> Function:
    """As sin z is −i·sinh(iz). The same turns lead from arcsin to arcsinh."""
    return lambda z: _turned(hyperbolic(_turned(z, 1.0)), -1.0)


@version_of()
def equal(z: Any, w: Any, /) -> Any:
    a, b, c, d = parts(z, w)
    return xp.logical_and(a == c, b == d)


COMPLEX_FUNCTIONS |= {
    **dict.fromkeys(("abs", "absolute"), lambda z: xp.hypot(*parts(z))),
    "sin": _circular(sinh),
    "cos": lambda z: cosh(_turned(z, 1.0)),
    "tan": _circular(tanh),
    "arctan": _circular(arctanh),
    "arcsinh": _circular(arcsin),
    "exp2": lambda z: exp(multiply(z, LN2)),
    "log2": lambda z: joined(*(x / LN2 for x in parts(log(z)))),
    "log10": lambda z: joined(*(x / LN10 for x in parts(log(z)))),
    "square": lambda z: multiply(z, z),
    "reciprocal": lambda z: divide(1.0, z),
    "real": lambda val: val.real,
    "imag": lambda val: val.imag,
    "not_equal": lambda z, w: xp.logical_not(equal(z, w)),
    "isnan": lambda z: xp.logical_or(*map(xp.isnan, parts(z))),
    "isinf": lambda z: xp.logical_or(*map(xp.isinf, parts(z))),
    "isfinite": lambda z: xp.logical_and(*map(xp.isfinite, parts(z))),
    "isreal": lambda x: parts(x)[1] == 0,
    "iscomplex": lambda x: parts(x)[1] != 0,
}
# Code for complex numbers may be given real ones.
NUMPY_FUNCTIONS[np.angle] = angle
NUMPY_FUNCTIONS[np.imag] = lambda val: (
    zeros_like(val) if isinstance(val, Variable) else np.zeros_like(val) if shape_of(val) else 0.0
)
NUMPY_FUNCTIONS[np.isreal] = lambda x: np.ones(x.shape, bool)[()]
NUMPY_FUNCTIONS[np.iscomplex] = lambda x: np.zeros(x.shape, bool)[()]
