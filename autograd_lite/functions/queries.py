"""NumPy functions that ask about an array, or make one like it. No gradient is involved."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.operands import METHODS, NUMPY_FUNCTIONS, Operand, as_operand, xp
from ..engine.variable import Variable, data_of
from .arguments import cast, dtype_of, in_rows, layout_of, ndim_of
from .registry import implements
from .shapes import broadcast_to


def _of_layout(function: Callable[..., Any]) -> None:
    """`function` depends on shapes and dtypes alone, so `jit` needs no numbers for it."""

    def answer(*args: Any, **options: Any) -> Any:
        return function(*map(layout_of, args), **{k: layout_of(x) for k, x in options.items()})

    NUMPY_FUNCTIONS[function] = answer


def _numbers(x: Any) -> Any:
    if type(x) in (list, tuple):
        return type(x)(map(_numbers, x))
    return np.asarray(data_of(x)) if isinstance(x, Operand) else x


def _of_data(function: Callable[..., Any]) -> None:
    """`function` gives booleans or integers, which have no gradient to lose."""

    def answer(*args: Any, **options: Any) -> Any:
        named = {k: _numbers(x) for k, x in options.items()}
        return function(*map(_numbers, args), **named)

    NUMPY_FUNCTIONS[function] = answer


_function: Any
for _function in (
    *(np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj),
    *(np.zeros_like, np.ones_like, np.empty_like),
):
    _of_layout(_function)

for _function in (
    *(np.allclose, np.isclose, np.array_equal, np.count_nonzero, np.nonzero),
    *(np.flatnonzero, np.argwhere, np.searchsorted, np.digitize),
):
    _of_data(_function)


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
