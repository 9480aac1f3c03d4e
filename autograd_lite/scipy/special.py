"""`scipy.special`, for numbers, arrays and nodes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import data_of, xp
from ..engine.operands import NUMPY_FUNCTIONS
from ..functions import reductions, statistics
from ..functions.arguments import Axis, as_floats, axes_of
from ..functions.elementwise import where
from ..functions.gamma import multigammaln, polygamma
from ..functions.registry import implements
from ..functions.shapes import broadcast_to, reshape
from ..functions.special import real

# What answers for SciPy's own ufuncs, when they are given nodes, and their other names.
_UFUNCS = {name: x for name, x in NUMPY_FUNCTIONS.items() if isinstance(name, str)}
_UFUNCS |= {"digamma": _UFUNCS["psi"], "jn": _UFUNCS["jv"]}
globals().update(_UFUNCS)
__all__ = ["multigammaln", "polygamma", *sorted(_UFUNCS)]
__getattr__: Callable[[str], Any]  # the package gives it


@implements()
@np.errstate(all="ignore")
def logsumexp(
    a: Any, axis: Axis = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """log Σ b·eᵃ, without overflow. With `return_sign`: that of the sum's size, and its sign."""
    if b is None and not return_sign:
        return statistics.logsumexp(a, axis, keepdims=keepdims)
    a, b = as_floats(a), real(1.0 if b is None else b)
    a = broadcast_to(a, np.broadcast_shapes(np.shape(a), np.shape(b)))
    peak = statistics.finite_peak(where(b == 0, -math.inf, data_of(a)), axes_of(a, axis))
    shifted = xp.subtract(a, peak)
    # A term of weight 0 has no part in the peak, and so may overflow.
    is_lost = xp.logical_and(b == 0, xp.logical_not(xp.isfinite(xp.exp(data_of(shifted)))))
    terms = xp.absorbing_multiply(b, where(is_lost, math.inf, xp.exp(shifted)))
    total = reductions.sum(terms, axis, keepdims=keepdims)
    size = xp.abs(total) if return_sign else total
    leading = where(data_of(shifted) == 0, data_of(terms), 0.0)
    excess = statistics.less_one(terms, leading, axes_of(a, axis), keepdims)
    logarithm = where(xp.abs(excess) < 0.5, xp.log1p(excess), xp.log(size))
    result = xp.add(where(total == 0, -math.inf, logarithm), reshape(peak, np.shape(total)))
    return (result, xp.sign(data_of(total))) if return_sign else result


def softmax(x: Any, axis: Axis = None) -> Any:
    """eˣ / Σ eˣ along `axis`. As in SciPy, the default is the whole array."""
    return statistics.softmax(x, axis)


def log_softmax(x: Any, axis: Axis = None) -> Any:
    """The logarithm of `softmax`, finite even where that rounds to 0."""
    return statistics.log_softmax(x, axis)
