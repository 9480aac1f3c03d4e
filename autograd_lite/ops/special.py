"""Special functions of each element. Their kernels are SciPy's, which loads when one first runs."""

import math
from importlib import import_module
from typing import Any

import numpy as np

from .table import Elementwise, Rule

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_HALF_ROOT_PI = 0.5 * math.sqrt(math.pi)
_FAR_TAIL = 8.0
BESSEL = ("jv", "yv", "iv", "kv", "ive", "kve")


def scipy(name: str) -> Any:
    """The module `scipy.<name>`."""
    try:
        return import_module(f"scipy.{name}")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This function needs scipy.{name}. Install it with `pip install scipy`."
        ) from error


def _row(name: str, *rules: Rule | None, libm: str | None = None) -> Elementwise:
    """The function of this name in `scipy.special`. A rule is None where there is no formula."""

    def forward(*args: Any) -> Any:
        special = scipy("special")
        # Orders 0 and 1 have kernels of their own, which are quicker and reach further.
        if name in BESSEL and type(args[0]) is float and args[0] in (0, 1):
            return getattr(special, name.replace("v", str(int(args[0]))))(args[1])
        return np.asarray(getattr(special, name)(*args), np.result_type(*args, 1.0))[()]

    return Elementwise(name, forward, None, *rules, libm=libm, public=False)


def _polygamma(n: Any, x: Any) -> Any:
    special = scipy("special")
    found = special.polygamma(n, x) if np.any(n) else special.psi(x + np.zeros_like(n))
    return np.asarray(found, np.result_type(x, 1.0))[()]


def _log_ndtr_rule(xp: Any, g: Any, out: Any, x: Any) -> Any:
    """φ(x) / Φ(x). Far to the left their logarithms cancel, and a continued fraction serves."""
    is_far = x < -_FAR_TAIL
    fraction = depth = xp.where(is_far, -x, _FAR_TAIL)
    for k in range(16, 0, -1):
        fraction = depth + float(k) / fraction
    near = xp.where(is_far, 0.0, -0.5 * x * x - LOG_ROOT_TWO_PI - out)
    return g * xp.where(is_far, fraction, xp.exp(near))


def _gamma_density(xp: Any, a: Any, x: Any) -> Any:
    log = xp.absorbing_multiply(a - 1.0, xp.log(x)) - x - xp.gammaln(a)
    return xp.where(x == math.inf, 0.0, xp.exp(log))


def _beta_density(xp: Any, a: Any, b: Any, x: Any) -> Any:
    ends = xp.absorbing_multiply(a - 1.0, xp.log(x)) + xp.absorbing_multiply(b - 1.0, xp.log1p(-x))
    return xp.exp(ends - xp.betaln(a, b))


def _t_density(xp: Any, df: Any, t: Any) -> Any:
    return xp.exp(-0.5 * (df + 1.0) * xp.log1p(t * t / df) - xp.betaln(0.5 * df, 0.5)) / xp.sqrt(df)


def _digamma(xp: Any, x: Any) -> Any:
    return xp.polygamma(0.0, x)


# fmt: off
gamma = _row("gamma", lambda xp, g, out, x: g * out * _digamma(xp, x))
gammaln = _row("gammaln", lambda xp, g, out, x: g * _digamma(xp, x), libm="lgamma")
polygamma = Elementwise("polygamma", _polygamma, None,
    None, lambda xp, g, out, n, x: g * xp.polygamma(n + 1.0, x), public=False)
betaln = _row("betaln")  # plain data, for the constant of a density

# Distribution functions, whose slopes are densities, and their inverses.
log_ndtr = _row("log_ndtr", _log_ndtr_rule)
gammainc = _row("gammainc", None, lambda xp, g, out, a, x: g * _gamma_density(xp, a, x))
gammaincc = _row("gammaincc", None, lambda xp, g, out, a, x: -g * _gamma_density(xp, a, x))
betainc = _row("betainc", None, None, lambda xp, g, out, *abx: g * _beta_density(xp, *abx))
betaincc = _row("betaincc", None, None, lambda xp, g, out, *abx: -g * _beta_density(xp, *abx))
stdtr = _row("stdtr", None, lambda xp, g, out, df, t: g * _t_density(xp, df, t))
ndtri = _row("ndtri", lambda xp, g, out, p: g * xp.exp(0.5 * out * out + LOG_ROOT_TWO_PI))
erfinv = _row("erfinv", lambda xp, g, out, y: g * _HALF_ROOT_PI * xp.exp(out * out))
erfcinv = _row("erfcinv", lambda xp, g, out, y: -g * _HALF_ROOT_PI * xp.exp(out * out))

# Bessel functions of order v. The last two are scaled, by exp(−|x|) and by exp(x).
jv = _row("jv", None, lambda xp, g, out, v, x: g * (xp.jv(v - 1.0, x) - xp.jv(v + 1.0, x)) / 2.0)
yv = _row("yv", None, lambda xp, g, out, v, x: g * (xp.yv(v - 1.0, x) - xp.yv(v + 1.0, x)) / 2.0)
iv = _row("iv", None, lambda xp, g, out, v, x: g * (xp.iv(v - 1.0, x) + xp.iv(v + 1.0, x)) / 2.0)
kv = _row("kv", None, lambda xp, g, out, v, x: -g * (xp.kv(v - 1.0, x) + xp.kv(v + 1.0, x)) / 2.0)
ive = _row("ive", None, lambda xp, g, out, v, x:
    g * ((xp.ive(v - 1.0, x) + xp.ive(v + 1.0, x)) / 2.0 - xp.sign(x) * out))
kve = _row("kve", None, lambda xp, g, out, v, x:
    g * (out - (xp.kve(v - 1.0, x) + xp.kve(v + 1.0, x)) / 2.0))
# fmt: on
