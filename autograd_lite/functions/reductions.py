"""Functions that collapse axes."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..operand import as_operand, xp
from ..ops.table import shape_of
from .registry import implements

Axis = int | tuple[int, ...] | None


def axes_of(x: Any, axis: Axis) -> tuple[int, ...]:
    """`axis` in the form that the table takes: sorted and non-negative."""
    ndim = len(shape_of(x))
    return tuple(range(ndim) if axis is None else sorted(normalize_axis_tuple(axis, ndim)))


@implements(np.sum, method=True)
def sum(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    """The sum over `axis`, or over everything."""
    a = as_operand(a)
    return xp.sum(a, axis=axes_of(a, axis), keepdims=keepdims)


@implements(np.mean, method=True)
def mean(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    """The average over `axis`, or over everything."""
    a = as_operand(a)
    count = math.prod(shape_of(a)[i] for i in axes_of(a, axis))
    return xp.divide(sum(a, axis, keepdims=keepdims), count)


@implements(np.max, np.amax, method=True)
def max(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    """The largest element. Ties share the gradient equally."""
    a = as_operand(a)
    return xp.max(a, axis=axes_of(a, axis), keepdims=keepdims)


@implements(np.any, method=True)
def any(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    a = as_operand(a)
    return xp.any(a, axis=axes_of(a, axis), keepdims=keepdims)


@implements(np.all, method=True)
def all(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    a = as_operand(a)
    return xp.all(a, axis=axes_of(a, axis), keepdims=keepdims)
