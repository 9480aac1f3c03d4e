"""Plain data: the numbers and arrays inside nodes, handled so that a trace can follow."""

from typing import Any

import numpy as np

from ..ops.table import PYTHON_NUMBERS
from .modes import mode, paused
from .operands import Operand, xp

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def is_concrete(data: Any) -> bool:
    """Whether Python may read the numbers of `data`, as it may not those that a trace follows."""
    return not isinstance(data, Operand)


def numbers_now(data: Any) -> Any:
    """The numbers of `data` in this call alone. A compiled call will not look at them again."""
    if is_concrete(data):
        return data
    with paused():
        return xp.detach(data)


def is_number(data: Any) -> bool:
    return data.__class__ in PYTHON_NUMBERS or isinstance(data, np.generic)


def as_float(number: Any) -> Any:
    """One number as a Python float."""
    if number.__class__ is float:
        return number
    if is_concrete(number) or number._rank:
        return float(number.item() if isinstance(number, np.ndarray) else number)
    number = xp.reshape(number, shape=()) if getattr(number, "shape", ()) else number
    return xp.item(xp.astype(number, dtype=FLOAT64))


def conformed(data: Any, like: Any) -> Any:
    """Fresh `data` as state keeps it: a float, or a C-ordered array of `like`'s dtype."""
    if like.__class__ in PYTHON_NUMBERS:
        return as_float(data)
    if not is_concrete(data) and not data._rank:
        return xp.astype(data, dtype=like.dtype)
    array = np.asarray(data, like.dtype, order="C")
    return array if array.base is None else array.copy()


def require(condition: Any, message: str, error: type[Exception] = ValueError) -> None:
    """Raise `error(message)` unless `condition` holds everywhere, in compiled calls too."""
    every_axis = tuple(range(np.ndim(condition)))
    xp.require(xp.all(condition, axis=every_axis, keepdims=False), message=message, error=error)


def is_sure(condition: Any) -> bool:
    """Whether `condition` is known to hold everywhere, in compiled calls too."""
    if is_concrete(condition):
        return bool(np.all(condition))
    return (tracer := mode().tracer) is not None and tracer.is_sure_of(condition)


def uniform(generator: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """`generator.random(shape, dtype)`, drawn anew in every compiled call."""
    if (tracer := mode().tracer) is not None:
        return tracer.uniform(generator, shape, dtype)
    return generator.random(shape, dtype)
