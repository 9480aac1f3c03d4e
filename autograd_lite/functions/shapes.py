"""Functions that rearrange elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from ..graph import Node
from ..operand import Operand, as_operand, xp
from ..ops.table import shape_of
from ..tensor import float_dtype
from .registry import implements


@implements(np.reshape)
def reshape(a: Any, shape: int | Sequence[int]) -> Any:
    """The same elements in another shape. One size may be -1."""
    sizes = tuple(int(size) for size in np.atleast_1d(shape))
    return xp.reshape(as_operand(a), shape=sizes)


@implements(np.transpose)
def transpose(a: Any, axes: Sequence[int] | None = None) -> Any:
    """The axes reversed, or in the given order."""
    a = as_operand(a)
    ndim = len(shape_of(a))
    order = range(ndim)[::-1] if axes is None else normalize_axis_tuple(tuple(axes), ndim)
    return xp.transpose(a, axes=tuple(order))


def _reshape_method(a: Any, *shape: Any) -> Any:
    return reshape(a, shape[0] if len(shape) == 1 else shape)


def _transpose_method(a: Any, *axes: Any) -> Any:
    return transpose(a, axes[0] if len(axes) == 1 and not np.isscalar(axes[0]) else axes or None)


Operand.reshape = _reshape_method  # type: ignore[attr-defined]
Operand.transpose = _transpose_method  # type: ignore[attr-defined]


@implements(np.astype, method=True)
def astype(x: Any, dtype: DTypeLike, /) -> Any:
    """A copy in another dtype: float32 or float64, for a node."""
    x = as_operand(x)
    return xp.astype(x, dtype=float_dtype(dtype) if isinstance(x, Node) else np.dtype(dtype))


@implements(np.stack)
def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    """Join numbers, arrays or nodes of one shape along a new axis."""
    parts = [as_operand(part) for part in arrays]
    shapes = list(dict.fromkeys(map(shape_of, parts)))
    if len(shapes) != 1:
        raise ValueError(f"stack needs one or more parts of one shape, but got shapes {shapes}.")
    return xp.stack(*parts, axis=normalize_axis_index(axis, len(shapes[0]) + 1))
