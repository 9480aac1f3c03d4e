"""NumPy's shorthands for flipping, splitting and adding axes. They are reached through `np.`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..engine.operands import as_operand
from ..engine.plain import require
from .arguments import Ints, cast, dtype_of, ndim_of
from .indexing import diag, take, take_along_axis
from .joining import concatenate, split, stack
from .registry import implements
from .shapes import broadcast_to, flip, moveaxis, ravel, reshape, swapaxes, transpose


def _with_axes(least: int, a: Any, name: str) -> Any:
    if ndim_of(a := as_operand(a)) < least:
        raise ValueError(f"{name} needs {least} or more axes, but got shape {np.shape(a)}.")
    return a


@implements(np.flipud)
def flipud(m: Any) -> Any:
    return flip(_with_axes(1, m, "flipud"), 0)


@implements(np.fliplr)
def fliplr(m: Any) -> Any:
    return flip(_with_axes(2, m, "fliplr"), 1)


@implements(np.rot90)
def rot90(m: Any, k: int = 1, axes: Sequence[int] = (0, 1)) -> Any:
    first, second = normalize_axis_tuple(tuple(axes), ndim_of(m))
    flipped = flip(m, [(), (second,), (first, second), (first,)][k % 4])
    return swapaxes(flipped, first, second) if k % 2 else flipped


@implements(np.rollaxis)
def rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    # NumPy arranges an array whose sizes are its axes' numbers.
    return transpose(a, np.rollaxis(np.empty(range(ndim_of(a))), axis, start).shape)


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> Any:
    return swapaxes(x, -1, -2)


@implements(np.atleast_3d)
def atleast_3d(*arys: Any) -> Any:
    if len(arys) != 1:
        return tuple(map(atleast_3d, arys))
    shape = np.shape(a := as_operand(*arys))
    return a if len(shape) > 2 else reshape(a, (*(1, 1, *shape)[-2:], 1))


@implements(np.dstack)
def dstack(tup: Sequence[Any]) -> Any:
    return concatenate(list(map(atleast_3d, tup)), 2)


@implements(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Ints) -> Any:
    return split(_with_axes(2, ary, "vsplit"), indices_or_sections, 0)


@implements(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Ints) -> Any:
    return split(_with_axes(1, ary, "hsplit"), indices_or_sections, min(1, ndim_of(ary) - 1))


@implements(np.dsplit)
def dsplit(ary: Any, indices_or_sections: Ints) -> Any:
    return split(_with_axes(3, ary, "dsplit"), indices_or_sections, 2)


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    parts = list(map(as_operand, args))
    shape = np.broadcast_shapes(*map(np.shape, parts))
    return tuple(x if np.shape(x) == shape else broadcast_to(x, shape) for x in parts)


@implements(np.diagflat)
def diagflat(v: Any, k: int = 0) -> Any:
    return diag(ravel(v), k)


@implements(np.choose)
def choose(a: Any, choices: Any, *, mode: str = "raise") -> Any:
    parts = list(map(as_operand, choices))
    dtype = dtype_of(*parts)  # Python's numbers do not widen float32
    a, *parts = broadcast_arrays(a, *(cast(x, dtype) for x in parts))
    if dtype_of(a).kind not in "biu":
        raise TypeError("choose picks by integers, but got floats. Pass a.astype(int).")
    if mode == "raise":
        require((a >= 0) & (a < len(parts)), f"choose got an index outside 0 to {len(parts) - 1}.")
    picked = take(np.arange(len(parts)), a, mode=mode)
    return take_along_axis(stack(parts), reshape(picked, (1, *np.shape(a))), 0)[0].copy()


@implements(np.apply_along_axis)
def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any
) -> Any:
    lines = moveaxis(arr, axis, -1)
    others, axis = lines.shape[:-1], axis % lines.ndim
    results = stack([func1d(lines[place], *args, **kwargs) for place in np.ndindex(others)])
    new = range(results.ndim - 1)
    whole = reshape(results, others + results.shape[1:])
    return moveaxis(whole, [len(others) + i for i in new], [axis + i for i in new])
