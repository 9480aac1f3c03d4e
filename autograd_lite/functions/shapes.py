"""Functions that give the same elements another shape or order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from ..engine.operands import METHODS, as_operand, xp
from ..engine.variable import Variable, data_of
from ..errors import warn
from ..ops.table import shape_of
from .arguments import Axis, Ints, as_scalar, axes_of, cast, integers, ndim_of, unsupported
from .registry import implements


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


@implements(np.ravel, method=True, view=np.ravel)
def ravel(a: Any, order: str = "C") -> Any:
    """The elements along one axis."""
    return reshape(a, -1, order)


@implements(method=True)
def flatten(a: Any, order: str = "C") -> Any:
    return xp.copy(ravel(a, order))


@implements(np.squeeze, method=True)
def squeeze(a: Any, axis: Axis = None) -> Any:
    """Drop the given axes of size 1, or all of them."""
    a = as_operand(a)
    shape, axes = shape_of(a), axes_of(a, axis)
    if axis is not None and any(shape[i] != 1 for i in axes):
        raise ValueError(f"squeeze drops only axes of size 1, not axis {axis} of shape {shape}.")
    return reshape(a, [size for i, size in enumerate(shape) if size != 1 or i not in axes])


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Ints) -> Any:
    """Insert axes of size 1, at these positions of the result."""
    a, added = as_operand(a), integers(axis)
    shape = list(shape_of(a))
    for i in sorted(normalize_axis_tuple(added, len(shape) + len(added))):
        shape.insert(i, 1)
    return reshape(a, shape)


@implements(np.transpose, view=np.transpose)
def transpose(a: Any, axes: Sequence[int] | None = None) -> Any:
    """The axes reversed, or in the given order."""
    a = as_operand(a)
    ndim = ndim_of(a)
    order = range(ndim)[::-1] if axes is None else normalize_axis_tuple(integers(axes), ndim)
    return xp.transpose(a, axes=tuple(order))


@implements(np.swapaxes, method=True)
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    """Exchange two axes."""
    a = as_operand(a)
    order = list(range(ndim_of(a)))
    i, j = (normalize_axis_index(axis, len(order)) for axis in (axis1, axis2))
    order[i], order[j] = j, i
    return transpose(a, order)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Ints, destination: Ints) -> Any:
    """Move axes to new positions. The others keep their order."""
    a = as_operand(a)
    old, new = (normalize_axis_tuple(integers(x), ndim_of(a)) for x in (source, destination))
    if len(old) != len(new):
        raise ValueError(f"moveaxis needs a destination for each source, but got {old} and {new}.")
    order = [i for i in range(ndim_of(a)) if i not in old]
    for position, axis in sorted(zip(new, old, strict=True)):
        order.insert(position, axis)
    return transpose(a, order)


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
