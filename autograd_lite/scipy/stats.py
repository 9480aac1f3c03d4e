"""The distributions of `scipy.stats`, for numbers, arrays and nodes.

Outside the support a density is 0, its logarithm −∞, and the gradient 0. A parameter outside its
range gives NaN.
"""

import math
from typing import Any

from ..engine.operands import xp
from ..functions.elementwise import normal_cdf, where
from ..functions.gamma import betaln, log_gamma_ratio
from ..functions.special import stdtr
from ..ops.special import LOG_ROOT_TWO_PI
from .distributions import Continuous, Discrete, Invertible, Tails, Term
from .multivariate import Dirichlet, MultivariateNormal


def _norm(z: Any) -> Term:
    return Term(-0.5 * z * z - LOG_ROOT_TWO_PI)


def _t(z: Any, df: Any) -> Term:
    half = 0.5 * df
    height = log_gamma_ratio(half, 0.5) - 0.5 * xp.log(half) - LOG_ROOT_TWO_PI
    finite = height - (half + 0.5) * xp.log1p(xp.divide(z * z, df))
    return Term(where(df == math.inf, _norm(z).log, finite), is_valid=df > 0)


def _gamma(z: Any, a: Any) -> Term:
    return Term(-z - xp.gammaln(a), (z < 0) | (z == math.inf), a > 0, (a - 1.0, z))


def _beta(z: Any, a: Any, b: Any) -> Term:
    return Term(-betaln(a, b), (z < 0) | (z > 1), (a > 0) & (b > 0), (a - 1.0, z), (b - 1.0, z))


def _expon(z: Any) -> Term:
    return Term(-z, z < 0)


def _laplace(z: Any) -> Term:
    return Term(-abs(z) - math.log(2))


def _poisson(k: Any, mu: Any) -> Term:
    return Term(-mu - xp.gammaln(k + 1.0), k == math.inf, mu >= 0, (k, mu))


def _binom(k: Any, n: Any, p: Any) -> Term:
    ways = -xp.log1p(n) - betaln(k + 1.0, n - k + 1.0)
    is_valid = (n >= 0) & (xp.floor(n) == n) & (p >= 0) & (p <= 1)
    return Term(ways, k > n, is_valid, (k, p), (n - k, p))


def _chi2(z: Any, df: Any) -> Term:
    term = _gamma(0.5 * z, 0.5 * df)
    return term._replace(log=term.log - 0.5 * df * math.log(2), rising=(0.5 * df - 1.0, z))


def _lognorm(z: Any, s: Any) -> Term:
    log = xp.log(z)
    return Term(_norm(xp.divide(log, s)).log - log - xp.log(s), z <= 0, s > 0)


def _nbinom(k: Any, n: Any, p: Any) -> Term:
    ways = -xp.log(n + k) - betaln(k + 1.0, n)
    return Term(ways, k == math.inf, (n > 0) & (p > 0) & (p <= 1), (n, p), (k, p))


def _mirrored(below: Any, log_below: Any = None, inverse: Any = None, **others: Any) -> Tails:
    """The tails of a distribution that is symmetric about 0."""

    def mirror(tail: Any) -> Any:
        return tail and (lambda z, *shapes: tail(-z, *shapes))

    others |= {"log_below": log_below, "log_above": mirror(log_below)}
    return Tails(below, mirror(below), inverses=(inverse, lambda q: -inverse(q)), **others)


def _of_logarithm(tail: Any) -> Any:
    return lambda z, s: tail(xp.divide(xp.log(z), s))


def _laplace_below(z: Any) -> Any:
    return where(z < 0, 0.5 * xp.exp(z), 1.0 - 0.5 * xp.exp(-z))


def _laplace_log_below(z: Any) -> Any:
    return where(z < 0, z - math.log(2), xp.log1p(-0.5 * xp.exp(-z)))


def _laplace_quantile(q: Any) -> Any:
    return where(q < 0.5, xp.log(2.0 * q), -xp.log(2.0 * (1.0 - q)))


_POSITIVE, _COUNTS = (0.0, math.inf), (-1.0, math.inf)
_NORMAL = _mirrored(normal_cdf, xp.log_ndtr, xp.ndtri)

# fmt: off
norm = Invertible("norm", _norm, _NORMAL)
t = Continuous("t", _t, _mirrored(lambda z, df: stdtr(df, z), fixed=("df",)))
laplace = Invertible("laplace", _laplace,
    _mirrored(_laplace_below, _laplace_log_below, _laplace_quantile))
lognorm = Invertible("lognorm", _lognorm, Tails(
    _of_logarithm(_NORMAL.below), _of_logarithm(_NORMAL.above), _POSITIVE, (),
    _of_logarithm(_NORMAL.log_below), _of_logarithm(_NORMAL.log_above),
    inverses=(lambda q, s: xp.exp(s * xp.ndtri(q)), lambda q, s: xp.exp(-s * xp.ndtri(q)))))
expon = Invertible("expon", _expon, Tails(
    lambda z: -xp.expm1(-z), lambda z: xp.exp(-z), _POSITIVE, log_above=lambda z: -z,
    inverses=(lambda q: -xp.log1p(-q), lambda q: -xp.log(q))))
gamma = Continuous("gamma", _gamma, Tails(
    lambda z, a: xp.gammainc(a, z), lambda z, a: xp.gammaincc(a, z), _POSITIVE, ("a",)))
chi2 = Continuous("chi2", _chi2, Tails(
    lambda z, df: xp.gammainc(df / 2, z / 2), lambda z, df: xp.gammaincc(df / 2, z / 2),
    _POSITIVE, ("df",)))
beta = Continuous("beta", _beta, Tails(
    lambda z, a, b: xp.betainc(a, b, z), lambda z, a, b: xp.betaincc(a, b, z),
    (0.0, 1.0), ("a", "b")))

poisson = Discrete("poisson", _poisson, Tails(
    lambda k, mu: xp.gammaincc(k + 1.0, mu), lambda k, mu: xp.gammainc(k + 1.0, mu), _COUNTS))
binom = Discrete("binom", _binom, Tails(
    lambda k, n, p: where(k >= n, 1.0, xp.betaincc(k + 1.0, n - k, p)),
    lambda k, n, p: where(k >= n, 0.0, xp.betainc(k + 1.0, n - k, p)), _COUNTS, ("n",)))
nbinom = Discrete("nbinom", _nbinom, Tails(
    lambda k, n, p: xp.betainc(n, k + 1.0, p), lambda k, n, p: xp.betaincc(n, k + 1.0, p),
    _COUNTS, ("n",)))
# fmt: on

multivariate_normal = MultivariateNormal("multivariate_normal")
dirichlet = Dirichlet("dirichlet")
