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


def _reduced(x: Vector, bias: int) -> tuple[Vector, Vector]:
    """n + bias in the lowest bits of an integer, and q near 0, for which eˣ = 2ⁿ (1 + q)."""
    # Adding this number rounds to an integer, and leaves that integer in the lowest bits.
    rounder = x.like(1.5 * 2.0 ** np.finfo(x.dtype).nmant + bias)
    shifted = x.times_plus(1 / math.log(2), rounder)
    n = shifted - rounder
    r = n.times_plus(-LN2_LOW, n.times_plus(-LN2_HIGH, x))
    terms = range(2, 8 if x.dtype == FLOAT32 else 14)
    q = _polynomial(r, [1 / math.factorial(k) for k in terms]).times_plus(r * r, r)
    return _integers(shifted), q


def _bias(x: Vector) -> int:
    """What the exponent of a float is counted from."""
    return np.finfo(x.dtype).maxexp - 1


def _with_exponent(biased: Vector, like: Vector) -> Vector:
    return (biased << np.finfo(like.dtype).nmant).reinterpreted(like.dtype)


def exp(x: Vector) -> Vector:
    limit = 110 if x.dtype == FLOAT32 else 760
    # A mask of −∞ is common, and on some processors an underflow takes a hundred cycles.
    vanishes = x.test("<", -limit)
    n, q = _reduced(vanishes.choose(0, x.test(">", limit).choose(limit, x)), 2 * _bias(x))
    half = n >> 1  # in two factors, 2ⁿ reaches infinity and the subnormal numbers by itself
    first = _with_exponent(half, x)
    return vanishes.choose(0, q.times_plus(first, first) * _with_exponent(n - half, x))


def _decay(x: Vector) -> tuple[Vector, Vector]:
    """exp(−|x|), and that less 1. A sigmoid, a tanh and their slopes all come from these."""
    vanishes = abs(x).test(">", math.log(np.finfo(x.dtype).max))
    n, q = _reduced(-vanishes.choose(0, abs(x)), _bias(x) + 2)
    scale = vanishes.choose(0, _with_exponent(n, x)) * 0.25  # which may be subnormal
    return q.times_plus(scale, scale), q.times_plus(scale, scale - 1)


def sigmoid(x: Vector) -> Vector:
    small = _decay(x)[0]
    large = 1 / (1 + small)
    return _integers(x).test("<", 0).choose(small * large, large)


def tanh(x: Vector) -> Vector:
    small, less_one = _decay(2 * x)
    return (less_one * (1 / (1 + small))).intrinsic("copysign", x)


def expm1(x: Vector) -> Vector:
    n, q = _reduced(x.test("<", -40).choose(-40, x), _bias(x))
    scale = _with_exponent(n, x)
    return x.test(">", 40).choose(exp(x), q.times_plus(scale, scale - 1)).intrinsic("copysign", x)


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
