"""Distributions in several dimensions."""

from typing import Any

import numpy as np

from ..engine import data_of, require, xp
from ..functions import linalg, reductions
from ..functions.arguments import as_floats, dtype_of, ndim_of
from ..functions.joining import concatenate
from ..functions.registry import unsupported
from ..functions.shapes import at_least, reshape, squeeze
from ..functions.special import in_float64, real, xlogy
from ..ops.special import LOG_ROOT_TWO_PI
from .distributions import Distribution, method


class MultivariateNormal(Distribution):
    @method
    def logpdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
        """The logarithm of the density at each point along x's last axis.

        `cov` is one variance, a vector of them, or a matrix whose lower triangle is read. NaN
        unless it is positive definite. Leading axes of `mean` and `cov` are a batch.
        """
        if allow_singular:
            raise unsupported("allow_singular=True", "Add a small number to cov's diagonal.")
        x, cov = at_least(1, as_floats(x)), real(1 if cov is None else cov)
        centre = 0.0 if mean is None else real(mean)
        size = (np.shape(centre) or np.shape(cov) or (1,))[-1]
        if size == 1 and x.ndim == 1:
            x = reshape(x, (-1, 1))
        if x.shape[-1] != size or any(n != size for n in np.shape(cov)[-2:]):
            raise ValueError(
                f"multivariate_normal got x of shape {x.shape}, mean of shape {np.shape(centre)} "
                f"and cov of shape {np.shape(cov)}. Their last sizes must agree, and cov be square."
            )
        whitened, spreads = _whitened(x - centre, cov)
        terms = -0.5 * whitened * whitened - xp.log(spreads) - LOG_ROOT_TWO_PI
        return squeeze(reductions.sum(terms, -1))[()]

    @method
    def pdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
        """The density."""
        return xp.exp(self.logpdf(x, mean, cov, allow_singular))

    @method
    def entropy(self, mean: Any = None, cov: Any = 1) -> Any:
        """The mean of −`logpdf`, which is its value at the centre plus ½ for each dimension."""
        cov = real(1 if cov is None else cov)
        centre = np.zeros((np.shape(mean) or np.shape(cov) or (1,))[-1], dtype_of(cov))
        return 0.5 * len(centre) - self.logpdf(centre, centre, cov)


def _whitened(deviations: Any, cov: Any) -> tuple[Any, Any]:
    """The deviations as independent standard normals, and how much each was shrunk by."""
    if ndim_of(cov) < 2:
        return xp.divide(deviations, xp.sqrt(cov)), xp.sqrt(cov)
    lower = linalg.cholesky(cov)
    if lower.ndim == 2:  # one solve for all the points
        columns = reshape(deviations, (-1, len(lower))).T
        whitened = reshape(xp.solve_triangular(lower, columns, lower=True).T, deviations.shape)
    else:
        whitened = xp.solve_triangular(lower, deviations[..., None], lower=True)[..., 0]
    # Rounding can leave a singular matrix a tiny positive pivot. The bound is SciPy's for float64.
    spreads, variances = (np.diagonal(m, 0, -2, -1) for m in (lower, cov))
    least = max(1e6 * np.finfo(float).eps, 16 * np.finfo(lower.dtype).eps)
    is_singular = data_of(spreads) ** 2 < float(least) * data_of(variances)
    return whitened, spreads * xp.astype(xp.where(is_singular, np.nan, 1.0), dtype=lower.dtype)


class Dirichlet(Distribution):
    @method
    def logpdf(self, x: Any, alpha: Any) -> Any:
        """The logarithm of the density of the shares along x's first axis. The last is optional."""
        return in_float64(_dirichlet)(x, alpha)

    @method
    def pdf(self, x: Any, alpha: Any) -> Any:
        """The density."""
        return xp.exp(self.logpdf(x, alpha))


def _dirichlet(x: Any, alpha: Any) -> Any:
    if ndim_of(alpha) != 1 or ndim_of(x) not in (1, 2) or len(alpha) - len(x) not in (0, 1):
        raise ValueError(
            f"dirichlet got x of shape {np.shape(x)} and alpha of shape {np.shape(alpha)}. It "
            "takes a vector alpha, and one row of x for each of its elements: a point is a column."
        )
    if len(x) < len(alpha):
        x = concatenate([x, 1.0 - reductions.sum(x, 0, keepdims=True)])
    is_astray = (x < 0) | (abs(reductions.sum(data_of(x), 0) - 1.0) > 1e-5)  # room for float32
    require(~is_astray, "dirichlet needs shares from 0 up that add up to 1 along x's first axis.")
    height = xp.gammaln(reductions.sum(alpha)) - reductions.sum(xp.gammaln(alpha))
    log = height + reductions.sum(xlogy(alpha - 1.0, x.T), -1)
    return squeeze(log * xp.where(reductions.all(alpha > 0), 1.0, np.nan))[()]
