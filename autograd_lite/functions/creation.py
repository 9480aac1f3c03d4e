"""New arrays: to fill by item assignment, built from numbers and nodes, or copied."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..engine import Tensor, Variable, as_operand, xp
from ..engine.memory import laid_out
from ..engine.operands import METHODS
from ..objects import is_complex
from .arguments import Dtype, Ints, cast, dtype_of, in_rows, integers, layout_of, ndim_of
from .registry import define, implements
from .shapes import broadcast_to


def _filled(number: float, shape: Ints, dtype: DTypeLike) -> Tensor:
    if isinstance(dtype, int):
        raise TypeError(f"A shape is one argument. Write ({shape}, {dtype}) in its own brackets.")
    return Tensor(np.full(integers(shape), number), dtype=dtype)


@implements()
def zeros(shape: Ints, dtype: DTypeLike = np.float64) -> Tensor:
    """An untracked `Tensor` of zeros. What is assigned to its items keeps its gradient."""
    return _filled(0.0, shape, dtype)


@implements()
def ones(shape: Ints, dtype: DTypeLike = np.float64) -> Tensor:
    """An untracked `Tensor` of ones."""
    return _filled(1.0, shape, dtype)


@implements()
def full(shape: Ints, fill_value: Any, dtype: Dtype = None) -> Tensor:
    """A new `Tensor` that holds `fill_value` everywhere. A node keeps its gradient."""
    return array(broadcast_to(fill_value, shape), dtype)


def zeros_like(a: Any, dtype: Dtype = None) -> Tensor:
    """An untracked `Tensor` of zeros in the shape of `a`: float32 if that is, and else float64."""
    a = a if is_complex(a) else as_operand(a)
    return Tensor(np.zeros(np.shape(a), dtype_of(a)), dtype=dtype)


@implements()
def array(object: Any, dtype: Dtype = None) -> Tensor:
    """A new `Tensor` from nested lists of numbers, arrays and nodes, which keep their gradients."""
    x = as_operand(object)
    if not isinstance(x, Variable):
        return Tensor(x, dtype=dtype)
    # What a list has just been stacked into is new already.
    new = cast(x, dtype) if x is not object else cast(x, dtype or x.dtype)
    new._is_array = True  # even with no axes
    return new  # type: ignore[no-any-return]


@implements(np.copy, np.positive, np.conjugate)
def copy(a: Any, order: str = "K") -> Any:
    """The layout matters, since it decides whether a later reshape is a view."""
    if not isinstance(a := as_operand(a), Variable | np.ndarray):
        return a
    if order == "F" and ndim_of(a) > 1:
        return xp.copy(in_rows(a.T).T)
    return in_rows(a) if order == "C" else xp.copy(a)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    """NumPy hands this over only when it is given `like=`."""
    return cast(broadcast_to(fill_value, shape), dtype or dtype_of(fill_value))


def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    like = np.empty_like(layout_of(a), shape=shape)
    return laid_out(_full(like.shape, fill_value, dtype or dtype_of(a)), like)


define({np.full: _full, np.full_like: _full_like})
METHODS["copy"] = lambda a, order="C": copy(a, order)
