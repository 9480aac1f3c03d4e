"""The exponential and the square root of matrices, which fill the last two axes."""

import warnings
from functools import partial
from typing import Any

import numpy as np

from .factorisations import if_finite, one_by_one
from .linalg import transposed
from .special import scipy
from .table import Op


def _root(a: Any) -> Any:
    """The principal root of one matrix, or NaN if that is not real."""
    with warnings.catch_warnings(action="ignore"):
        found = scipy("linalg").sqrtm(a.astype(np.float64))
    # Rounding can turn an eigenvalue of 0 negative, and its root is then about √ε.
    noise = np.sqrt(len(found) * np.finfo(a.dtype).eps) * abs(found).max(initial=0)
    return found.real if np.all(abs(found.imag) <= noise) else np.nan


def _size(xp: Any, a: Any) -> Any:
    """A power of two near the largest element of each matrix."""
    largest = xp.max(xp.abs(xp.detach(a)), axis=(a.ndim - 2, a.ndim - 1), keepdims=True)
    return xp.exp2(xp.floor(xp.log2(xp.where(largest == 0, 1.0, largest))))


def _rule(name: str, xp: Any, g: Any, out: Any, a: Any) -> Any:
    """The upper right block of the same function of [[aᵀ, g], [0, aᵀ]]."""
    n, a_t = a.shape[-1], transposed(xp, a)
    if not n:
        return g
    # The block is linear in g, and a large g would cost the diagonal blocks their digits.
    size = _size(xp, g) if name == "expm" else _size(xp, g) / _size(xp, a)
    halves = (0, n, 2 * n)
    beside = partial(xp.concatenate, axis=a.ndim - 1, bounds=halves)
    rows = beside(a_t, g / size), beside(np.zeros(a.shape, a.dtype), a_t)
    whole = getattr(xp, name)(xp.concatenate(*rows, axis=a.ndim - 2, bounds=halves))
    return size * xp.index(whole, key=(..., slice(n), slice(n, None)))


def _row(name: str, forward: Any) -> Op:
    return Op(name, if_finite(forward), partial(_rule, name), on_matrices=True)


expm = _row("expm", lambda a: scipy("linalg").expm(a))
sqrtm = _row("sqrtm", partial(one_by_one, _root))
