"""Every form of NumPy indexing, and the functions that pick elements."""

import operator
from typing import Any

import numpy as np

from ..engine.operands import NUMPY_FUNCTIONS, Operand, as_operand, xp
from ..engine.plain import is_concrete, numbers_now, require
from ..errors import JitError
from ..ops.shapes import INDEX_ARRAY, along
from ..ops.table import shape_of
from .arguments import as_floats, cast, dtype_of, in_rows, ndim_of, one_axis
from .registry import Misfit, define, implements, unsupported
from .shapes import moveaxis, ravel

_ARRAYS = (Operand, np.ndarray, list, tuple, range)


def index(a: Any, key: Any) -> Any:
    """`a[key]`, as a result of its own and no view."""
    template, arrays = parsed(key)
    return xp.index(as_operand(a), *arrays, key=template)


NUMPY_FUNCTIONS[np.ndarray.__getitem__] = lambda a, key: a._read(*parsed(key))
NUMPY_FUNCTIONS[np.ndarray.__setitem__] = lambda a, key, x: a._write(*parsed(key), as_operand(x))


def parsed(key: Any) -> tuple[tuple[Any, ...], list[Any]]:
    """Index arrays become arguments of the operation, and the rest is its constant key."""
    template: list[Any] = []
    arrays: list[Any] = []
    for part in key if isinstance(key, tuple) else (key,):
        if type(part) is int:
            template.append(part)
        elif isinstance(part, _ARRAYS) or (
            hasattr(part, "__array__") and not isinstance(part, np.generic)
        ):
            template.append(INDEX_ARRAY)
            arrays.append(_index_array(part))
        elif isinstance(part, slice):
            ends = (part.start, part.stop, part.step)
            template.append(slice(*(None if end is None else operator.index(end) for end in ends)))
        else:
            template.append(part.item() if isinstance(part, np.generic) else part)
    return tuple(template), arrays


def _index_array(part: Any) -> Any:
    array = as_operand(part)
    if isinstance(part, list | tuple | range) and array.size == 0:
        return array.astype(np.intp)
    if dtype_of(array).kind not in "biu":
        raise IndexError(
            "An index array must hold integers or booleans, and a Tensor holds floats. "
            "Convert whole numbers with .astype(int), which gives plain integers."
        )
    return array


def part_of(a: Any, axis: int, start: int | None, stop: int | None) -> Any:
    """The slice `start:stop` of a non-negative axis."""
    return xp.index(a, key=along(axis, slice(start, stop)))


@implements(np.take)
def take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    a, axis = one_axis(a, axis)
    indices, size = _index_array(indices), a.shape[axis]
    if dtype_of(indices) != np.intp:  # booleans are numbers here, and `size` may not fit
        indices = xp.astype(indices, dtype=np.dtype(np.intp))
    if mode == "wrap":
        indices = xp.remainder(indices, size)
    elif mode == "clip":
        indices = xp.minimum(xp.maximum(indices, 0), size - 1)
    elif mode != "raise":
        raise unsupported(f"take with mode={mode!r}", "Use 'raise', 'wrap' or 'clip'.")
    taken = index(a, along(axis, indices))
    return in_rows(taken) if axis and ndim_of(taken) > 1 else taken


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    """From each line along `axis`, the elements that the matching line of `indices` names."""
    arr, axis = one_axis(arr, axis)
    return index(arr, key_along(arr, indices, axis))


def key_along(arr: Any, indices: Any, axis: int) -> tuple[Any, ...]:
    indices = _index_array(indices)
    if ndim_of(indices) != arr.ndim or dtype_of(indices).kind == "b":
        advice = "The indices must be integers, with as many axes. Add an axis: indices[:, None]."
        raise Misfit(advice, arr, indices)
    key = list(np.indices(arr.shape, sparse=True))
    key[axis] = indices
    return tuple(key)


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    """For each integer from 0, how often it is in `x`, or the sum of its `weights`.

    Under `jit` the length may not depend on an argument: pass a `minlength` beyond all of `x`.
    """
    x, size = as_operand(np.zeros(0, int) if isinstance(x, list) and not x else x), minlength
    if dtype_of(x).kind not in "biu":
        raise TypeError("bincount counts integers, but x holds floats. Pass x.astype(int).")
    x = cast(x, np.intp)
    weights = np.ones(shape_of(x), np.intp) if weights is None else as_floats(weights)
    if ndim_of(x) != 1 or shape_of(weights) != shape_of(x) or operator.index(size) < 0:
        raise Misfit("It takes a vector, a weight for each, and a minlength from 0.", x, weights)
    require(x >= 0, "bincount got a negative integer. Number the bins from 0.")
    if len(x) and numbers_now(x).max() >= size:
        try:
            size = int(x.max()) + 1
        except JitError:
            raise unsupported(
                "a bincount whose length depends on the data", "Pass a minlength beyond all of x."
            ) from None
    elif not is_concrete(x):
        require(x < size, f"Compiled, bincount keeps its length of {size}. Raise minlength.")
    return xp.scatter(weights, x, key=(INDEX_ARRAY,), shape=(operator.index(size),))


def _diagonal_places(rows: int, columns: int, offset: int) -> tuple[Any, Any]:
    places = np.arange(max(-offset, 0), min(rows, columns - offset))
    return places, places + offset


@implements(np.diagonal, view=np.diagonal)
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    a = moveaxis(a, (axis1, axis2), (-2, -1))
    return index(a, (..., *_diagonal_places(a.shape[-2], a.shape[-1], offset)))


@implements(np.diag)
def diag(v: Any, k: int = 0) -> Any:
    """The `k`-th diagonal of a matrix, or the matrix that has a vector as that diagonal."""
    v = as_operand(v)
    if ndim_of(v) == 2:
        return diagonal(v, k)
    if ndim_of(v) != 1:
        raise ValueError(f"diag takes a vector or a matrix, not shape {shape_of(v)}.")
    size = len(v) + abs(operator.index(k))
    places = _diagonal_places(size, size, k)
    return xp.scatter(v, *places, key=(INDEX_ARRAY, INDEX_ARRAY), shape=(size, size))


define({np.diagflat: lambda v, k=0: diag(ravel(v), k)})


def _triangle(m: Any, k: int) -> Any:
    if not shape_of(m):
        raise Misfit("It takes a matrix, not one number.", m)
    return np.tri(m.shape[-2:][0], m.shape[-1], k, bool)


@implements(np.tril)
def tril(m: Any, k: int = 0) -> Any:
    """`m` with zeros above its `k`-th diagonal."""
    return xp.where(_triangle(m := as_operand(m), k), m, m.dtype.type(0))


@implements(np.triu)
def triu(m: Any, k: int = 0) -> Any:
    """`m` with zeros below its `k`-th diagonal."""
    return xp.where(_triangle(m := as_operand(m), k - 1), m.dtype.type(0), m)
