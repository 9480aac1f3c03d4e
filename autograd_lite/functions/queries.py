"""NumPy functions that ask about an array, or make one like it. No gradient is involved."""

from typing import Any

import numpy as np

from ..engine.operands import METHODS, NUMPY_FUNCTIONS, Operand, as_operand, xp
from ..engine.variable import Variable, data_of
from .arguments import cast, dtype_of, in_rows, layout_of, ndim_of, reading
from .registry import implements
from .shapes import broadcast_to

# These depend on shapes and dtypes alone, so `jit` needs no numbers for them.
OF_LAYOUT: list[Any] = [np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj]
OF_LAYOUT += [np.zeros_like, np.ones_like, np.empty_like]
# These give booleans or integers, which have no gradient to lose.
OF_DATA: list[Any] = [np.allclose, np.isclose, np.array_equal, np.count_nonzero, np.nonzero]
OF_DATA += [np.flatnonzero, np.argwhere, np.searchsorted, np.digitize]


def numbers_in(x: Any) -> Any:
    return np.asarray(data_of(x)) if isinstance(x, Operand) else x


NUMPY_FUNCTIONS.update({f: reading(f, layout_of) for f in OF_LAYOUT})
NUMPY_FUNCTIONS.update({f: reading(f, numbers_in) for f in OF_DATA})


@implements(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    """NumPy hands this over only when it is given `like=`."""
    return cast(broadcast_to(fill_value, shape), dtype or dtype_of(fill_value))


@implements(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    filled = broadcast_to(fill_value, np.shape(a) if shape is None else shape)
    return cast(filled, dtype or dtype_of(a))


@implements(np.copy, np.positive, np.conjugate)
def copy(a: Any, order: str = "K") -> Any:
    """The layout matters, since it decides whether a later reshape is a view."""
    if not isinstance(a := as_operand(a), Variable | np.ndarray):
        return a
    if order == "F" and ndim_of(a) > 1:
        return xp.copy(in_rows(a.T).T)
    return in_rows(a) if order == "C" else xp.copy(a)


METHODS["copy"] = lambda a, order="C": copy(a, order)
NUMPY_FUNCTIONS[np.real] = lambda val: val
