"""Tensors to fill by item assignment, and tensors built from numbers and nodes."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..engine import Tensor, Variable, as_operand
from ..objects import is_complex
from .arguments import Dtype, Ints, cast, dtype_of, integers
from .registry import implements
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
    return cast(x, dtype) if x is not object else cast(x, dtype or x.dtype)  # type: ignore[no-any-return]
