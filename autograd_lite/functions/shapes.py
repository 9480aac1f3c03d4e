"""Functions that give the same elements another shape or order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib import stride_tricks
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ..engine import Variable, as_operand, data_of, xp
from ..engine.operands import METHODS
from ..errors import warn
from ..ops.table import shape_of
from .arguments import Axis, Ints, as_scalar, axes_of, cast, integers, listed_axes, ndim_of
from .registry import Misfit, define, implements, unsupported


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
        raise Misfit(f"It drops only axes of size 1, and not axis {axis}.", a)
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


def _turned_as(numpys: Callable[..., Any], a: Any, *args: Any) -> Any:
    """NumPy's function reverses and reorders the axes of an array whose strides count them."""
    ndim = ndim_of(a := as_operand(a))
    strides = numpys(np.ndarray((1,) * ndim, bool, b"0", 0, range(1, ndim + 1)), *args).strides
    order, backwards = [abs(n) - 1 for n in strides], [-n - 1 for n in strides if n < 0]
    if backwards:
        a = flip(a, backwards)
    return a if backwards and order == sorted(order) else transpose(a, order)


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
    return _turned_as(np.moveaxis, a, integers(source), integers(destination))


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


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    parts = list(map(as_operand, args))
    shape = np.broadcast_shapes(*map(np.shape, parts))
    return tuple(x if np.shape(x) == shape else broadcast_to(x, shape) for x in parts)


@implements(stride_tricks.sliding_window_view, view=stride_tricks.sliding_window_view)
def sliding_window_view(
    x: Any, window_shape: Ints, axis: Axis = None, *, subok: bool = False, writeable: bool = False
) -> Any:
    """Each of these axes counts the window's positions, and the window's own axes come last."""
    if writeable:
        raise unsupported("writeable windows", "Assign to the array itself.")
    x, size = as_operand(x), integers(window_shape)
    named = range(ndim_of(x)) if axis is None else integers(axis)
    axes = [normalize_axis_index(i, ndim_of(x)) for i in named]
    if len(axes) != len(size):
        advice = f"It needs a window size for each of the axes {axes}, but has {size}."
        raise Misfit(f"{advice} Say which axes it slides along, as in axis=-1.", x)
    if len(set(axes)) < len(axes):
        return sliding_window_view(sliding_window_view(x, size[0], axes[0]), size[1:], axes[1:])
    last, ones = range(-len(axes), 0), (1,) * len(axes)
    windows = xp.windows(moveaxis(x, axes, last), size=size, stride=ones, dilation=ones)
    return moveaxis(windows, last, axes)


define({f: _at_least(f) for f in (np.atleast_1d, np.atleast_2d, np.atleast_3d)})
define(
    {
        np.flipud: lambda m: _turned_as(np.flipud, m),
        np.fliplr: lambda m: _turned_as(np.fliplr, m),
        np.rot90: lambda m, k=1, axes=(0, 1): _turned_as(np.rot90, m, k, axes),
        np.rollaxis: lambda a, axis, start=0: _turned_as(np.rollaxis, a, axis, start),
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
