"""NumPy functions that ask about an array, or make a blank one like it. No gradient is involved."""

import sys
from typing import Any

import numpy as np

from ..engine.operands import NUMPY_FUNCTIONS, Operand, xp
from ..engine.variable import data_of, untracked_data
from ..objects import Pair
from .arguments import layout_of, reading

# These depend on shapes and dtypes alone, so `jit` needs no numbers for them.
OF_LAYOUT: list[Any] = [np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj]
OF_LAYOUT += [np.zeros_like, np.ones_like, np.empty_like]
# These give booleans or integers, which have no gradient to lose.
OF_DATA: list[Any] = [np.allclose, np.isclose, np.array_equal, np.count_nonzero, np.nonzero]
OF_DATA += [np.flatnonzero, np.argwhere, np.searchsorted, np.digitize]


def _numbers_in(x: Any) -> Any:
    if isinstance(x, Pair):
        return np.asarray(x.data)  # type: ignore[attr-defined]
    return np.asarray(data_of(x)) if isinstance(x, Operand) else x


def _isnan(x: Any) -> Any:
    """SciPy's root finders ask this of each result. Their C code would overlook a later error."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("autograd_lite."):
        frame = frame.f_back
    if frame.f_globals.get("__name__") == "scipy.optimize._zeros_py":
        untracked_data(x, "SciPy's solver")
    return xp.isnan(x)


NUMPY_FUNCTIONS.update({f: reading(f, layout_of) for f in OF_LAYOUT})
NUMPY_FUNCTIONS.update({f: reading(f, _numbers_in) for f in OF_DATA})

NUMPY_FUNCTIONS.update({np.isnan: _isnan, np.real: lambda val: val})
