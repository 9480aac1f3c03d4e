"""Functions that give the same elements another shape or order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ..engine.operands import METHODS, as_operand, xp
from ..engine.variable import Variable, data_of
from ..errors import warn
from ..ops.table import shape_of
from .arguments import (
    Axis,
    Ints,
    as_scalar,
    axes_of,
    cast,
    integers,
    listed_axes,
    ndim_of,
    unsupported,
)
from .registry import define, implements


@implements(
    np.reshape, view=lambda a, shape, order="C", **_: a.reshape(integers(shape), order=order)
)
def reshape(a: Any, /, shape: Ints, order: str = "C") -> Any:
    """The same elements in another shape. One size may be -1."""
    if order == "F":
        return transpose(reshape(transpose(a), integers(shape)[::-1]))
    if isinstance(order, int):
        raise unsupported("PyTorch's flatten(1)", "Write t.reshape(len(t), -1).")
    if order != "C":
        raise unsupported(f"order={order!r}, which depends on memory layout", "Use 'C' or 'F'.")
    return xp.reshape(as_operand(a), shape=integers(shape))


def at_least(ndim: int, a: Any) -> Any:
    """`a` with axes of size 1 in front, up to `ndim` axes."""
    a = as_operand(a)
    return a if ndim_of(a) >= ndim else reshape(a, (1,) * (ndim - ndim_of(a)) + shape_of(a))


@implements(np.ravel, view=np.ravel)
def ravel(a: Any, order: str = "C") -> Any:
    """The elements along one axis."""
    return reshape(a, -1, order)


@implements()
def flatten(a: Any, order: str = "C") -> Any:
    return xp.copy(ravel(a, order))


@implements(np.squeeze)
def squeeze(a: Any, axis: Axis = None) -> Any:
    """Drop the given axes of size 1, or all of them."""
    a = as_operand(a)
    shape, axes = shape_of(a), axes_of(a, axis)
    if axis is not None and any(shape[i] != 1 for i in axes):
        raise ValueError(f"squeeze drops only axes of size 1, not axis {axis} of shape {shape}.")
    return reshape(a, [size for i, size in enumerate(shape) if size != 1 or i not in axes])


def _reshaped_as(numpys: Callable[..., Any], a: Any, *args: Any) -> Any:
    """`a` in the shape that NumPy's function gives an array like it."""
    shape = numpys(np.empty(shape_of(a := as_operand(a)), bool), *args).shape
    return a if shape == shape_of(a) and not args else reshape(a, shape)


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Ints) -> Any:
    """Insert axes of size 1, at these positions of the result."""
    return _reshaped_as(np.expand_dims, a, integers(axis))


def _at_least(numpys: Callable[..., Any]) -> Callable[..., Any]:
    def widen(*arys: Any) -> Any:
        found = tuple(_reshaped_as(numpys, a) for a in arys)
        return found[0] if len(found) == 1 else found

    return widen


@implements(np.transpose, view=np.transpose)
def transpose(a: Any, axes: Sequence[int] | None = None) -> Any:
    """The axes reversed, or in the given order."""
    a = as_operand(a)
    return xp.transpose(a, axes=listed_axes(a, axes)[:: -1 if axes is None else 1])


def _transposed_as(numpys: Callable[..., Any], a: Any, *args: Any) -> Any:
    """NumPy's function reorders the axes of an array whose strides are their numbers."""
    ndim = ndim_of(a := as_operand(a))
    numbered = np.ndarray((1,) * ndim, bool, b"0", 0, range(ndim))
    return transpose(a, numpys(numbered, *args).strides)


@implements(np.swapaxes)
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    """Exchange two axes."""
    order = list(range(ndim_of(a := as_operand(a))))
    i, j = normalize_axis_index(axis1, len(order)), normalize_axis_index(axis2, len(order))
    order[i], order[j] = j, i
    return transpose(a, order)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Ints, destination: Ints) -> Any:
    """Move axes to new positions. The others keep their order."""
    return _transposed_as(np.moveaxis, a, integers(source), integers(destination))


@implements(np.broadcast_to, view=np.broadcast_to)
def broadcast_to(array: Any, shape: Ints) -> Any:
    """`array` repeated along new axes and axes of size 1."""
    return xp.broadcast_to(as_operand(array), shape=integers(shape))


@implements(np.flip, view=np.flip)
def flip(m: Any, axis: Axis = None) -> Any:
    """Reverse the order along `axis`, or along every axis."""
    m = as_operand(m)
    axes = axes_of(m, axis)
    steps = (-1 if i in axes else None for i in range(ndim_of(m)))
    return xp.index(m, key=tuple(slice(None, None, step) for step in steps))


@implements(np.rot90)
def rot90(m: Any, k: int = 1, axes: Sequence[int] = (0, 1)) -> Any:
    first, second = listed_axes(m, axes)
    flipped = flip(m, [(), (second,), (first, second), (first,)][k % 4])
    return swapaxes(flipped, first, second) if k % 2 else flipped


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    parts = list(map(as_operand, args))
    shape = np.broadcast_shapes(*map(np.shape, parts))
    return tuple(x if np.shape(x) == shape else broadcast_to(x, shape) for x in parts)


def with_axes(least: int, a: Any, name: str) -> Any:
    if ndim_of(a := as_operand(a)) < least:
        raise ValueError(f"{name} needs {least} or more axes, but got shape {np.shape(a)}.")
    return a


define({f: _at_least(f) for f in (np.atleast_1d, np.atleast_2d, np.atleast_3d)})
define(
    {
        np.flipud: lambda m: flip(with_axes(1, m, "flipud"), 0),
        np.fliplr: lambda m: flip(with_axes(2, m, "fliplr"), 1),
        np.rollaxis: lambda a, axis, start=0: _transposed_as(np.rollaxis, a, axis, start),
        np.matrix_transpose: lambda x, /: swapaxes(x, -1, -2),
        np.linalg.matrix_transpose: lambda x, /: swapaxes(x, -1, -2),
    }
)


@implements(np.astype)
def astype(x: Any, dtype: DTypeLike, /, *, copy: bool = True) -> Any:
    """A copy in float32 or float64. Integers and booleans have no gradient, and are plain data."""
    x, dtype = as_operand(x), np.dtype(dtype)
    if not copy and shape_of(x) and x.dtype == dtype:
        return x
    result = cast(data_of(x) if dtype.kind in "biu" else x, dtype)
    return result if isinstance(x, np.ndarray) else as_scalar(result)


def _astype_method(
    a: Any,
    dtype: DTypeLike,
    order: str = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Any:
    if not np.can_cast(a.dtype, dtype, casting):
        raise TypeError(f"Cannot cast {a.dtype} to {np.dtype(dtype)} with casting={casting!r}.")
    return astype(a, dtype, copy=copy)


def _reshape_method(a: Any, *shape: Any, **options: Any) -> Any:
    return reshape(a, shape[0] if len(shape) == 1 else shape, **options)


def _transpose_method(a: Any, *axes: Any) -> Any:
    if len(axes) == 2 and isinstance(a, Variable):
        advice = f"To exchange two axes, as PyTorch's does, write t.swapaxes{axes}."
        if a.ndim != 2:
            raise ValueError(f"transpose takes the new order of all {a.ndim} axes. {advice}")
        if axes[0] in (0, -2) and axes[1] in (1, -1):
            warn(f"transpose{axes} lists the axes in their order, so it changes nothing. {advice}")
    return transpose(a, axes[0] if len(axes) == 1 else axes or None)


METHODS.update(astype=_astype_method, reshape=_reshape_method, transpose=_transpose_method)
