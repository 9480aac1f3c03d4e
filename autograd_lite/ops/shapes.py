"""Operations that move numbers without changing them."""

import math
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import numpy as np

from .table import MOVE, REARRANGE, SELECT, SUM, Op, Variadic, shape_of

# In an index's `key`, this stands where the next integer array among the arguments goes.
INDEX_ARRAY = "array"
Key = tuple[Any, ...]
_MANY_INDICES = 2**16


def filled(key: Key, arrays: tuple[Any, ...]) -> Key:
    if not arrays:
        return key
    remaining = iter(arrays)
    return tuple(next(remaining) if part is INDEX_ARRAY else part for part in key)


def is_long_scatter(dtype: Any, arrays: Iterable[Any]) -> bool:
    """Whether it adds in float64, since all its indices may be the same."""
    counts = (math.prod(x.shape) for x in arrays if shape_of(x) and x.dtype != bool)
    return bool(dtype == np.float32) and max(counts, default=0) > _MANY_INDICES


def _scatter(x: Any, *arrays: Any, key: Key, shape: tuple[int, ...]) -> Any:
    if arrays and is_long_scatter(np.result_type(x), arrays):
        return _scatter(np.float64(x), *arrays, key=key, shape=shape).astype(np.float32)
    out = np.zeros(shape, np.result_type(x))
    if key == (INDEX_ARRAY,) and out.ndim > 1 and np.size(x) >= max(out.size, 1024):
        # Rows, as of an embedding. NumPy has a quick way for single numbers alone.
        places = np.arange(out.size).reshape(shape)[arrays[0]]
        np.add.at(out.reshape(-1), places.ravel(), np.broadcast_to(x, places.shape).ravel())
    elif arrays:
        np.add.at(out, filled(key, arrays), x)  # a repeated index must add up
    else:
        out[key] = x
    return out


def _assigned(x: Any, value: Any, *arrays: Any, key: Key) -> Any:
    out = np.array(x)
    out[filled(key, arrays)] = value
    return out


def _broadcast_to(x: Any, shape: tuple[int, ...]) -> Any:
    if type(x) is np.ndarray and x.size == 1 and x.ndim <= len(shape):
        out = np.empty(shape, x.dtype)  # the gradient of a sum: filling is quicker than a view
        out.fill(x.item())
        return out
    return np.broadcast_to(x, shape)


def _stack(*parts: Any, axis: int) -> Any:
    dtype = np.result_type(*parts)  # Python numbers do not widen float32
    return np.stack([np.asarray(part, dtype) for part in parts], axis)


def bounds_of(sizes: Iterable[int]) -> tuple[int, ...]:
    """Where `concatenate` puts parts of these sizes: part i lies between bounds i and i + 1."""
    return (0, *accumulate(sizes))


def along(axis: int, part: Any) -> Key:
    """The key that takes `part` of one axis, and all of the others."""
    return (*[slice(None)] * axis, part)


# fmt: off
reshape = Op("reshape", lambda x, shape: np.asarray(x).reshape(shape),
    lambda xp, g, out, x, shape: xp.reshape(g, shape=shape_of(x)), kind=REARRANGE)
transpose = Op("transpose", lambda x, axes: np.asarray(x).transpose(axes),
    lambda xp, g, out, x, axes: xp.transpose(g, axes=tuple(map(axes.index, range(len(axes))))),
    kind=REARRANGE)
broadcast_to = Op("broadcast_to", _broadcast_to,
    lambda xp, g, out, x, shape: g, kind=MOVE)
index = Op("index", lambda x, *arrays, key: np.asarray(x)[filled(key, arrays)],
    lambda xp, g, out, x, *arrays, key: xp.scatter(g, *arrays, key=key, shape=shape_of(x)),
    kind=SELECT)
scatter = Op("scatter", _scatter,
    lambda xp, g, out, x, *arrays, key, shape: xp.index(g, *arrays, key=key), kind=SUM)
# `x[key] = value` in a copy of plain data. On nodes, that is composed from `where`.
assigned = Op("assigned", _assigned)
stack = Variadic("stack", _stack,
    lambda xp, g, position, parts, axis: xp.index(g, key=along(axis, position)), kind=MOVE)
concatenate = Variadic("concatenate", lambda *parts, axis, bounds: np.concatenate(parts, axis),
    lambda xp, g, position, parts, axis, bounds:
        xp.index(g, key=along(axis, slice(bounds[position], bounds[position + 1]))), kind=MOVE)
# fmt: on
