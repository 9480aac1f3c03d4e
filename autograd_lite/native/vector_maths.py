"""exp, log and their kin on whole vectors: reduce the argument, then sum a polynomial."""

import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ..ops.error_function import NEAR_ZERO, TAIL
from .ir import FLOAT32, FLOAT64, INT32, Vector

# ln 2 in two parts. The first is so short that its product with any exponent is exact.
LN2_HIGH = 355 / 512
LN2_LOW = float(Decimal(2).ln() - Decimal(LN2_HIGH))


def _integers(x: Vector) -> Vector:
    return x.reinterpreted(np.dtype(f"i{x.dtype.itemsize}"))


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """Even and odd terms are summed apart, which halves the chain of dependent instructions."""
    square = x * x
    even, odd = (x.like(part[-1]) for part in (coefficients[::2], coefficients[1::2]))
    for coefficient in reversed(coefficients[::2][:-1]):
        even = even.times_plus(square, coefficient)
    for coefficient in reversed(coefficients[1::2][:-1]):
        odd = odd.times_plus(square, coefficient)
    return odd.times_plus(x, even)


def _clamped(x: Vector, limit: float) -> Vector:
    """`x` within ±limit. A NaN stays."""
    x = x.test(">", limit).choose(limit, x)
    return x.test("<", -limit).choose(-limit, x)


def _reduced(x: Vector) -> tuple[Vector, Vector]:
    """The integer n, and q near 0, for which eˣ = 2ⁿ (1 + q)."""
    # Adding this number rounds to an integer, and leaves that integer in the lowest bits.
    rounder = x.like(1.5 * 2.0 ** np.finfo(x.dtype).nmant)
    shifted = x.times_plus(1 / math.log(2), rounder)
    n = shifted - rounder
    r = n.times_plus(-LN2_LOW, n.times_plus(-LN2_HIGH, x))
    terms = range(2, 8 if x.dtype == FLOAT32 else 14)
    q = _polynomial(r, [1 / math.factorial(k) for k in terms]).times_plus(r * r, r)
    return _integers(shifted) - _integers(rounder), q


def _power_of_two(n: Vector, like: Vector) -> Vector:
    info = np.finfo(like.dtype)
    return ((n + (info.maxexp - 1)) << info.nmant).reinterpreted(like.dtype)


def exp(x: Vector) -> Vector:
    limit = 110 if x.dtype == FLOAT32 else 760
    # A mask of −∞ is common, and on some processors an underflow takes a hundred cycles.
    vanishes = x.test("<", -limit)
    n, q = _reduced(vanishes.choose(0, x.test(">", limit).choose(limit, x)))
    half = n >> 1  # in two factors, 2ⁿ reaches infinity and the subnormal numbers by itself
    first = _power_of_two(half, x)
    return vanishes.choose(0, q.times_plus(first, first) * _power_of_two(n - half, x))


def sigmoid(x: Vector) -> Vector:
    """All but the last choice is the same for −x, so a slope σ(x) σ(−x) needs one exponential."""
    vanishes = abs(x).test(">", math.log(np.finfo(x.dtype).max))
    n, q = _reduced(-vanishes.choose(0, abs(x)))
    scale = _power_of_two(n + 2, x)  # so that it is no subnormal number
    small = vanishes.choose(0, q.times_plus(scale, scale) * 0.25)
    large = 1 / (1 + small)
    return x.test("<", 0).choose(small * large, large)


def _moderate_expm1(x: Vector) -> Vector:
    n, q = _reduced(_clamped(x, 40))
    scale = _power_of_two(n, x)
    return q.times_plus(scale, scale - 1)


def expm1(x: Vector) -> Vector:
    return x.test(">", 40).choose(exp(x), _moderate_expm1(x)).intrinsic("copysign", x)


def tanh(x: Vector) -> Vector:
    t = _moderate_expm1(2 * abs(x))
    return (t / (t + 2)).intrinsic("copysign", x)


def log(x: Vector) -> Vector:
    info = np.finfo(x.dtype)
    is_subnormal = x.test("<", float(info.tiny))
    bits = _integers(is_subnormal.choose(x * 2.0**info.nmant, x))
    # x = 2ⁿ m, with m between √½ and √2.
    whole = (bits - _integers(x.like(math.sqrt(0.5)))) >> info.nmant
    f = (bits - (whole << info.nmant)).reinterpreted(x.dtype) - 1
    n = whole.cast(INT32).cast(x.dtype)
    n = is_subnormal.choose(n - info.nmant, n)
    # log m = 2 artanh s = 2s + 2s³/3 + …, and 2s = f − sf.
    s = f / (f + 2)
    terms = range(1, 6 if x.dtype == FLOAT32 else 12)
    rest = s * s * _polynomial(s * s, [2 / (2 * k + 1) for k in terms])
    result = n.times_plus(LN2_HIGH, n.times_plus(LN2_LOW, s.times_plus(rest - f, f)))
    result = x.test("==", 0).choose(-math.inf, x.test("<", 0).choose(math.nan, result))
    return x.test("<", math.inf).choose(result, x)


def log1p(x: Vector) -> Vector:
    u = x + 1
    # The quotient makes up for the rounding of u.
    corrected = log(u) * (x / (u - 1))
    return (u.test("==", 1) | x.test("==", math.inf)).choose(x, corrected)


def power(x: Vector, y: Vector) -> Vector:
    """For float32 alone: float64 has the digits to spare that the logarithm needs."""
    size = abs(x)
    result = exp(log(size.cast(FLOAT64)) * y.cast(FLOAT64)).cast(FLOAT32)
    is_one = y.test("==", 0) | (size.test("==", 1) & y.test("==", y)) | x.test("==", 1)
    result = is_one.choose(1, result)
    is_whole, is_even = (z.intrinsic("floor").test("==", z) for z in (y, y * 0.5))
    result = (is_whole & ~is_even).choose(result.intrinsic("copysign", x), result)
    return (x.test("<", 0) & x.test(">", -math.inf) & ~is_whole).choose(math.nan, result)


def _tail(x: Vector) -> Vector:
    """erfc |x|."""
    x = abs(x)
    x = x.test(">", 28).choose(28, x)
    # The rounding of x² would grow in the exponential. Half of x's digits square exactly.
    short = (_integers(x) & -(1 << np.finfo(x.dtype).nmant // 2 + 1)).reinterpreted(x.dtype)
    square = x * x
    excess = (short - x).times_plus(short + x, square - short * short)
    inverse = 1 / (x + 3)
    scaled = _polynomial((x - 3) * inverse, TAIL[x.dtype]) * inverse
    return scaled.times_plus(excess, scaled) * exp(-square)


def erfc(x: Vector) -> Vector:
    tail = _tail(x)
    return x.test("<", 0).choose(2 - tail, x.test("==", 0).choose(1, tail))


def erf(x: Vector) -> Vector:
    near_zero = _polynomial(x * x, NEAR_ZERO[x.dtype]).times_plus(x, x)
    return abs(x).test("<", 1).choose(near_zero, (1 - _tail(x)).intrinsic("copysign", x))
