"""Functions that collapse axes, or run along one."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..engine import Variable, as_operand, data_of, xp
from ..ops.reductions import restore_axes
from ..ops.shapes import along
from ..ops.table import PYTHON_NUMBERS, shape_of
from .arguments import (
    NUMPY,
    Axis,
    Dtype,
    as_floats,
    as_scalar,
    axes_of,
    cast,
    dtype_of,
    one_axis,
    widened,
)
from .indexing import part_of, take_along_axis
from .joining import concatenate
from .registry import define, implements
from .shapes import broadcast_to, reshape


def count_of(a: Any, axis: Axis) -> int:
    """How many elements a reduction over `axis` gathers into each result."""
    return math.prod(shape_of(a)[i] for i in axes_of(a, axis))


def gathered(a: Any, axis: Axis) -> Any:
    """`a` with the axes of a reduction merged into one, which comes first."""
    axes = axes_of(a, axis)
    others = [i for i in range(len(shape_of(a))) if i not in axes]
    shape = (count_of(a, axes), *(shape_of(a)[i] for i in others))
    return xp.reshape(xp.transpose(a, axes=(*axes, *others)), shape=shape)


@implements(np.sum)
def sum(a: Any, axis: Axis = None, dtype: Dtype = None, *, keepdims: bool = False) -> Any:
    """The sum over `axis`, or over everything."""
    a = cast(a, dtype)
    total = xp.sum(a, axis=axes_of(a, axis), keepdims=keepdims)
    return total if dtype is None else as_scalar(cast(total, dtype))


@implements(np.mean)
def mean(a: Any, axis: Axis = None, dtype: Dtype = None, *, keepdims: bool = False) -> Any:
    """The average over `axis`, or over everything."""
    a = as_floats(a) if dtype is None else as_operand(a)
    if dtype is None and not isinstance(a, Variable) and dtype_of(a) == np.float16:
        wide = mean(a, axis, np.float32, keepdims=keepdims)  # the sum overflows float16
        return as_scalar(cast(wide, np.float16))
    axes = axes_of(a, axis)
    count = float(math.prod(map(shape_of(a).__getitem__, axes)))
    if dtype is None:
        return xp.divide(xp.sum(a, axis=axes, keepdims=keepdims), count)
    return as_scalar(cast(xp.divide(sum(a, axes, dtype, keepdims=keepdims), count), dtype))


def _multiplied_up(rounds: Callable[..., Any], gather: Any, a: Any, dtype: Dtype) -> Any:
    """The products that `rounds(factors, times)` forms. `gather` adds up where that multiplies.

    Nothing is divided, so zeros are right to any order. But parts of a product may overflow where
    the whole does not: float32 is widened for that, and an overflow does not spoil a zero.
    """
    dtype = np.prod(np.ones(0, dtype_of(a)), dtype=dtype).dtype  # NumPy widens small integers
    if dtype.kind != "f":
        return rounds(cast(a, dtype), xp.multiply)
    products = rounds(cast(a, np.float64), xp.absorbing_multiply)
    # 0, or NaN where an infinity among the factors themselves meets a zero.
    spoilt = xp.where(xp.equal(products, 0.0), gather(xp.multiply(data_of(a), 0.0)), 0.0)
    return cast(xp.subtract(products, xp.abs(spoilt)), dtype)


@implements(np.prod)
def prod(a: Any, axis: Axis = None, dtype: Dtype = None, *, keepdims: bool = False) -> Any:
    """The product over `axis`, or over everything."""
    a = as_operand(a)
    rows = _multiplied_up(in_pairs, lambda x: sum(x, 0), gathered(a, axis), dtype)
    return restore_axes(xp, rows, a, axes_of(a, axis)) if keepdims else rows[0]


def in_pairs(rows: Any, times: Callable[..., Any]) -> Any:
    """Multiply neighbouring rows, in rounds, until one is left."""
    while len(rows) != 1:
        if len(rows) % 2 or not len(rows):
            ones = np.ones((1, *rows.shape[1:]), rows.dtype)
            rows = concatenate([rows, ones])
        if len(rows) > 1:
            rows = times(rows[::2], rows[1::2])
    return rows


@implements(np.max, np.amax)
def max(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    """The largest element. Ties share the gradient equally."""
    return xp.max(a := as_operand(a), axis=axes_of(a, axis), keepdims=keepdims)


@implements(np.min, np.amin)
def min(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    """The smallest element. Ties share the gradient equally."""
    return xp.min(a := as_operand(a), axis=axes_of(a, axis), keepdims=keepdims)


@implements(np.any)
def any(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    return xp.any(a := as_operand(a), axis=axes_of(a, axis), keepdims=keepdims)


@implements(np.all)
def all(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    return xp.all(a := as_operand(a), axis=axes_of(a, axis), keepdims=keepdims)


@implements(np.argmax)
def argmax(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """The index of the first largest element, as plain integers."""
    return xp.argmax(as_operand(a), axis=axis, keepdims=keepdims)


@implements(np.argmin)
def argmin(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """The index of the first smallest element, as plain integers."""
    return xp.argmin(as_operand(a), axis=axis, keepdims=keepdims)


@implements(np.argsort)
def argsort(
    a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None, descending: bool = False
) -> Any:
    a, axis = one_axis(a, axis)
    if descending:  # unlike a flip, this keeps ties in their order and NaN at the end
        a = -data_of(a) if dtype_of(a).kind == "f" else ~a
    return xp.argsort(a, axis=axis)


@implements(np.sort)
def sort(
    a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None, descending: bool = False
) -> Any:
    """A sorted copy. Equal elements keep their order, whatever `kind` and `stable` say."""
    a, axis = one_axis(a, axis)
    return take_along_axis(a, argsort(a, axis, descending=descending), axis)


@implements(np.cumsum)
def cumsum(a: Any, axis: int | None = None, dtype: Dtype = None) -> Any:
    """The running sum along `axis`, or along the flattened array."""
    a, axis = one_axis(cast(a, dtype), axis)
    return cast(xp.cumsum(a, axis=axis), dtype)


@implements(np.cumprod)
def cumprod(a: Any, axis: int | None = None, dtype: Dtype = None) -> Any:
    a, axis = one_axis(a, axis)
    return _multiplied_up(partial(by_doubling, axis=axis), lambda x: cumsum(x, axis), a, dtype)


def by_doubling(a: Any, times: Callable[..., Any], axis: int) -> Any:
    done = 1  # each element holds the product of this many, and each round doubles that
    while done < a.shape[axis]:
        first, earlier, later = (a[along(axis, slice(*x))] for x in ([done], [-done], [done, None]))
        a, done = concatenate([first, times(earlier, later)], axis), 2 * done
    return a


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    """The difference of neighbours along `axis`, taken `n` times."""
    a = as_operand(a)
    if n < 0 or not shape_of(a):
        raise ValueError(f"diff needs n ≥ 0 and an axis, but got n={n} and shape {shape_of(a)}.")
    a, axis = one_axis(a, axis)
    if n and (prepend is not None or append is not None):
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = widened(*(part for part in (prepend, a, append) if part is not None))
        dtype = dtype_of(*parts)
        parts = [cast(p, dtype) if type(p) in PYTHON_NUMBERS else p for p in parts]
        a = concatenate([p if shape_of(p) else broadcast_to(p, edge) for p in parts], axis)
    difference = xp.not_equal if a.dtype == bool else xp.subtract
    for _ in range(n):
        a = difference(part_of(a, axis, 1, None), part_of(a, axis, None, -1))
    return a


def _along_first_axis(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, axis=0, **options: function(a, axis, **options)


def _outer(ufunc: np.ufunc) -> Any:
    def outer(a: Any, b: Any, /) -> Any:
        a, b = map(as_operand, (a, b)) if NUMPY >= (2, 6) else widened(a, b)
        return ufunc(reshape(a, np.shape(a) + (1,) * np.ndim(b)) if np.ndim(a) else a, b)

    return outer


_REDUCING: dict[Any, Any] = {np.add: sum, np.multiply: prod, np.maximum: max, np.minimum: min}
define({(ufunc, "reduce"): _along_first_axis(f) for ufunc, f in _REDUCING.items()})
define({(np.add, "accumulate"): _along_first_axis(cumsum)})
define({(ufunc, "outer"): _outer(ufunc) for ufunc in (*_REDUCING, np.subtract, np.divide)})
