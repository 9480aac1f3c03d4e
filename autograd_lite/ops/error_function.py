"""erf and erfc of whole arrays, which NumPy lacks. Native code sums the same series."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

# (x + 3) exp(x²) erfc(x) in powers of (x − 3) / (x + 3), from x = 0 to where erfc underflows: to
# 10.5 in float32, and to 27.5 in float64. They are Chebyshev fits, made with `mpmath.chebyfit`.
# fmt: off
TAIL = {
    FLOAT32: (
        1.0740069058441986, -0.8833944637484836, 0.5902284472024083, -0.31046651801320224,
        0.11952707769183597, -0.026837425744763773, -0.0012172093228500463, 0.0030796321469769255,
        -0.0004971422377149683, -0.00033315035514392625,
    ),
    FLOAT64: (
        1.0740069070883398, -0.8833944531698837, 0.5902283571041005, -0.31046726190055324,
        0.11952776128737946, -0.02682723462493867, -0.0012124166295302537, 0.0030340620078960485,
        -0.0005483096613882773, -0.0002767778985118868, 0.00010756125978404707,
        3.0398395857214974e-05, -1.7469531163649673e-05, -4.749811089571144e-06,
        2.7624151327076425e-06, 9.99581291027978e-07, -4.025735997562877e-07,
        -2.3331470746830066e-07, 4.014040714241591e-08, 4.8920275880392766e-08,
        2.49104231279171e-09, -6.421561420477452e-09, -1.6264297830467866e-09,
    ),
}
# fmt: on

_SLOPE = 2 / math.sqrt(math.pi)
# erf(x) / x − 1 in powers of x², for |x| < 1.
NEAR_ZERO = {
    dtype: [_SLOPE * (-1) ** k / (math.factorial(k) * (2 * k + 1)) - (k == 0) for k in range(terms)]
    for dtype, terms in ((FLOAT32, 10), (FLOAT64, 18))
}
_FEW, _BLOCK = 256, 16384  # elements: `math` is quicker for few, and a block stays in the cache


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    return total + coefficients[0]


def _tail(x: Any) -> Any:
    """erfc |x|."""
    x = np.abs(x).clip(0, 28)
    # The rounding of x² would grow in the exponential. Half of x's digits square exactly.
    cut = -(1 << np.finfo(x.dtype).nmant // 2 + 1)
    short = (x.view(f"i{x.itemsize}") & cut).view(x.dtype)
    square, inverse = x * x, 1 / (x + 3)
    excess = (short - x) * (short + x) + (square - short * short)
    scaled = _polynomial((x - 3) * inverse, TAIL[x.dtype]) * inverse
    return (scaled * excess + scaled) * np.exp(-square)


def _erfc(x: Any) -> Any:
    result = np.copysign(_tail(x), x) + np.signbit(x) * x.dtype.type(2)
    result[x == 0] = 1
    return result


def _erf(x: Any) -> Any:
    near_zero = _polynomial(x * x, NEAR_ZERO[x.dtype]) * x + x
    return np.copysign(np.where(np.abs(x) < 1, near_zero, 1 - _tail(x)), x)


def _kernel(of_number: Callable[[float], float], of_block: Callable[[Any], Any]) -> Any:
    def forward(x: Any) -> Any:
        x = np.asarray(x)
        out = np.empty(x.shape, np.result_type(x, 1.0))
        numbers, results = x.astype(out.dtype, copy=False).ravel(), out.ravel()
        if x.size <= _FEW or out.dtype not in TAIL:
            results[:] = list(map(of_number, numbers.tolist()))
            return out
        for start in range(0, x.size, _BLOCK):
            results[start : start + _BLOCK] = of_block(numbers[start : start + _BLOCK])
        return out

    return forward


erf, erfc = _kernel(math.erf, _erf), _kernel(math.erfc, _erfc)
