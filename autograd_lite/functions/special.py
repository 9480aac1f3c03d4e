"""The ufuncs of `scipy.special` that likelihoods and physics use. They are known by their names."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import FLOAT32, FLOAT64, data_of
from ..engine.modes import mode
from ..engine.operands import NUMPY_FUNCTIONS, as_operand, xp
from ..ops.special import BESSEL
from ..ops.table import PYTHON_NUMBERS, is_tracked
from .arguments import as_floats, as_scalar, cast, dtype_of
from .elementwise import normal_cdf, softplus, where
from .registry import define, implements, unsupported


def real(x: Any) -> Any:
    """`x` in floats. One of Python's numbers stays one, which does not widen float32."""
    x = as_operand(x)
    return xp.multiply(x, 1.0) if x.__class__ in PYTHON_NUMBERS else as_floats(x)


def constant(x: Any, function: str, name: str) -> Any:
    """`real(x)`, for an argument by which there is no derivative."""
    if is_tracked(x := real(x)) and mode().grad:
        raise unsupported(
            f"a derivative of {function} by {name}", f"Pass a plain number, or {name}.detach()."
        )
    return x


def in_float64(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a formula whose large terms cancel: float32 is widened, and only the result rounded."""

    @functools.wraps(function)
    def widely(*args: Any) -> Any:
        given = list(map(real, args))
        result = function(*(cast(x, FLOAT64) if dtype_of(x) == FLOAT32 else x for x in given))
        return as_scalar(cast(result, FLOAT32)) if dtype_of(*given) == FLOAT32 else result

    return widely


@implements("logit")
@np.errstate(all="ignore")
def logit(p: Any, /) -> Any:
    """log(p / (1 − p)), the inverse of the sigmoid."""
    p = real(p)
    # Near ½ the two logarithms cancel.
    return as_scalar(
        where(abs(p - 0.5) < 0.25, 2.0 * xp.arctanh(2.0 * p - 1.0), xp.log(p) - xp.log1p(-p))
    )


def _fixed_at_infinity(x: Any) -> Any:
    """`x`, but constant at ±∞, where the derivatives of a flat function meet 0 · ∞."""
    return where(xp.isinf(x), data_of(x), x)


@implements("ndtr")
@in_float64
def ndtr(x: Any, /) -> Any:
    """Φ(x), the distribution function of the standard normal."""
    return normal_cdf(_fixed_at_infinity(x))


@implements("stdtr")
def stdtr(df: Any, t: Any, /) -> Any:
    """The distribution function of Student's t. It has no derivative by `df`."""
    df, t = constant(df, "stdtr", "df"), _fixed_at_infinity(real(t))
    return as_scalar(where(df == math.inf, normal_cdf(t), xp.stdtr(df, t)))


@implements("xlogy")
def xlogy(x: Any, y: Any, /) -> Any:
    """x · log(y), and 0 where x is 0."""
    return _times_logarithm(real(x), real(y), xp.log)


@implements("xlog1py")
def xlog1py(x: Any, y: Any, /) -> Any:
    """x · log(1 + y), and 0 where x is 0."""
    return _times_logarithm(real(x), real(y), xp.log1p)


def _times_logarithm(x: Any, y: Any, log: Any) -> Any:
    """Where x is 0 the result is flat in y, but its slope in x is still the logarithm."""
    plain = log(data_of(y))
    is_edge = xp.logical_and(x == 0, xp.logical_not(xp.isfinite(plain)))
    is_undefined = xp.logical_and(is_edge, xp.logical_and(xp.isnan(plain), y == y))
    at_edge = where(is_undefined, -math.inf, plain)
    return xp.absorbing_multiply(x, where(is_edge, at_edge, log(where(is_edge, 1.0, y))))


def _bessel(row: str) -> dict[str, Callable[..., Any]]:
    """The function of any order, and those of orders 0 and 1: `jv`, `j0` and `j1`."""
    of_order = getattr(xp, row)
    return {
        row: lambda v, x, /: of_order(constant(v, row, "v"), real(x)),
        row.replace("v", "0"): lambda x: of_order(0.0, real(x)),
        row.replace("v", "1"): lambda x: of_order(1.0, real(x)),
    }


def _whole(n: Any, function: str) -> Any:
    return xp.sign(n := constant(n, function, "n")) * xp.floor(xp.abs(n))


for _row in BESSEL:
    define(_bessel(_row))
NUMPY_FUNCTIONS[np.i0] = NUMPY_FUNCTIONS["i0"]
define(
    {
        "erf": lambda x, /: xp.erf(_fixed_at_infinity(real(x))),
        "erfc": lambda x, /: xp.erfc(_fixed_at_infinity(real(x))),
        "erfinv": lambda y, /: xp.erfinv(real(y)),
        "erfcinv": lambda y, /: xp.erfcinv(real(y)),
        "log_ndtr": lambda x, /: xp.log_ndtr(where((x := real(x)) == math.inf, math.inf, x)),
        "ndtri": lambda p, /: xp.ndtri(real(p)),
        "expit": lambda x, /: xp.sigmoid(real(x)),
        "log_expit": lambda x, /: -softplus(-real(x)),
        "yn": lambda n, x, /: xp.yv(_whole(n, "yn"), real(x)),
        "kn": lambda n, x, /: xp.kv(_whole(n, "kn"), real(x)),
    }
)
