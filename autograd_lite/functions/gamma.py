"""The gamma and beta functions of `scipy.special`, and their kin."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import data_of, require, xp
from .arguments import as_scalar, cast, dtype_of
from .elementwise import where
from .registry import define, implements
from .special import constant, in_float64, real


@implements("gammasgn")
def gammasgn(x: Any, /) -> Any:
    """The sign of Γ(x), as plain data. Below 0 it alternates between the poles."""
    x = data_of(real(x))
    below = where(xp.floor(x) == x, math.nan, 1.0 - 2.0 * xp.remainder(xp.floor(x), 2.0))
    return as_scalar(where(x < 0, below, xp.sign(xp.gamma(x))))


@implements("rgamma")
@in_float64
def rgamma(x: Any, /) -> Any:
    """1 / Γ(x). By reflection, it is smooth through the poles of Γ."""
    whole = xp.rint(data_of(x))
    sine = xp.sin(math.pi * (x - whole)) * (1.0 - 2.0 * xp.remainder(whole, 2.0))
    reflected = xp.absorbing_multiply(sine / math.pi, xp.gamma(1.0 - x))
    return as_scalar(where(x < 0.5, reflected, xp.divide(1.0, xp.gamma(x))))


@implements("betaln")
@in_float64
def betaln(a: Any, b: Any, /) -> Any:
    """log |B(a, b)|."""
    small, large = where(a < b, a, b), where(a < b, b, a)
    return xp.subtract(xp.gammaln(small), log_gamma_ratio(large, small))


@np.errstate(all="ignore")
def log_gamma_ratio(x: Any, step: Any) -> Any:
    """log |Γ(x + step) / Γ(x)|. For a large x the two cancel, and Stirling's series serves."""

    def correction(z: Any) -> Any:
        r = xp.divide(1.0, z)
        return r * (1 / 12 - r * r * (1 / 360 - r * r / 1260))

    end = x + step
    leading = (x - 0.5) * xp.log1p(xp.divide(step, x)) + step * (xp.log(end) - 1.0)
    series = leading + (correction(end) - correction(x))
    return where((x > 50) & (end > 50), series, xp.gammaln(end) - xp.gammaln(x))


@implements()
def polygamma(n: Any, x: Any) -> Any:
    """The n-th derivative of `digamma`."""
    x = real(x)
    n = constant(n, "polygamma", "n")
    return xp.polygamma(cast(n, dtype_of(x)) if np.ndim(n) else n, x)


@implements()
def multigammaln(a: Any, d: int) -> Any:
    """The logarithm of the gamma function in `d` dimensions."""
    a, d = real(a), operator.index(d)
    require(
        xp.logical_not(a <= (d - 1) / 2), f"multigammaln needs a > (d − 1) / 2 = {(d - 1) / 2}."
    )
    return sum((xp.gammaln(a - j / 2) for j in range(d)), d * (d - 1) / 4 * math.log(math.pi))


@implements("beta")
@in_float64
@np.errstate(all="ignore")
def beta(a: Any, b: Any, /) -> Any:
    """B(a, b) = Γ(a) Γ(b) / Γ(a + b)."""
    positive = xp.exp(betaln(a, b))
    signed = gammasgn(a) * gammasgn(b) * gammasgn(a + b) * positive
    at_pole = xp.gamma(a) * xp.gamma(b) * rgamma(a + b)
    return as_scalar(where(positive == 0, where((a > 0) & (b > 0), positive, at_pole), signed))


def _gamma_share(row: str) -> Callable[..., Any]:
    """The share of Γ(a)'s integral that lies on one side of x. It has no derivative by `a`."""
    return lambda a, x, /: getattr(xp, row)(constant(a, row, "a"), real(x))


def _beta_share(row: str) -> Callable[..., Any]:
    """The same for B(a, b)."""
    return lambda a, b, x, /: getattr(xp, row)(
        constant(a, row, "a"), constant(b, row, "b"), real(x)
    )


define({row: _gamma_share(row) for row in ("gammainc", "gammaincc")})
define({row: _beta_share(row) for row in ("betainc", "betaincc")})
define(
    {
        "gamma": lambda x, /: xp.gamma(real(x)),
        "gammaln": lambda x, /: xp.gammaln(real(x)),
        "psi": lambda x, /: xp.polygamma(0.0, real(x)),
    }
)
