"""Comparisons and tests. They have no rules, so they give plain booleans."""

import math
import operator

import numpy as np

from .table import Elementwise, Kernel


def _test(forward: np.ufunc, scalar: Kernel) -> Elementwise:
    return Elementwise(forward.__name__, forward, scalar, public=False)


less = _test(np.less, operator.lt)
less_equal = _test(np.less_equal, operator.le)
greater = _test(np.greater, operator.gt)
greater_equal = _test(np.greater_equal, operator.ge)
equal = _test(np.equal, operator.eq)
not_equal = _test(np.not_equal, operator.ne)
isnan = _test(np.isnan, math.isnan)
isinf = _test(np.isinf, math.isinf)
isfinite = _test(np.isfinite, math.isfinite)
logical_not = _test(np.logical_not, operator.not_)
logical_and = _test(np.logical_and, lambda x, y: bool(x and y))
logical_or = _test(np.logical_or, lambda x, y: bool(x or y))
bitwise_and = _test(np.bitwise_and, operator.and_)
bitwise_or = _test(np.bitwise_or, operator.or_)
bitwise_xor = _test(np.bitwise_xor, operator.xor)
invert = _test(np.invert, operator.invert)
