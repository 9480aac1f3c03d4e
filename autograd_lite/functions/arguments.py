"""NumPy's ways of passing axes, shapes and dtypes, in the one form that the table takes."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from ..engine import Variable, as_operand, xp
from ..engine.tensors import Tensor, float_dtype
from ..objects import Pair
from ..ops.table import shape_of

Axis = int | Sequence[int] | None
Dtype = DTypeLike | None
Ints = int | Sequence[int]
NUMPY = tuple(map(int, np.__version__.split(".")[:2]))


def ndim_of(x: Any) -> int:
    return len(shape_of(x))


def layout_of(x: Any) -> Any:
    """Plain data of the same shape, dtype and order as `x`. To ask is no use of the numbers."""
    if isinstance(x, Pair):
        return np.empty(shape_of(x), x.dtype)
    if not isinstance(x, Tensor):
        return 0.0 if isinstance(x, Variable) else x
    return np.empty_like(x._node.outline if x._alias is None else x._alias.shadow, x.dtype)


def dtype_of(*operands: Any) -> np.dtype[Any]:
    """The dtype of one operand, or the one that several have in common."""
    return np.result_type(*(x.dtype if isinstance(x, Tensor) else layout_of(x) for x in operands))


def nested(read: Callable[[Any], Any], x: Any) -> Any:
    """`read(x)`, or that of each item inside lists and tuples."""
    return type(x)(nested(read, item) for item in x) if type(x) in (list, tuple) else read(x)


def reading(function: Callable[..., Any], read: Callable[[Any], Any]) -> Callable[..., Any]:
    """`function`, on what `read` makes of its arguments."""

    def answer(*args: Any, **options: Any) -> Any:
        return function(*nested(read, args), **{k: nested(read, x) for k, x in options.items()})

    return answer


def integers(sizes: Any) -> tuple[int, ...]:
    """One integer or several, as a tuple of Python's."""
    several = isinstance(sizes, Sequence) or shape_of(sizes)
    return tuple(map(operator.index, sizes if several else [sizes]))


def axes_of(x: Any, axis: Axis) -> tuple[int, ...]:
    """The axes to collapse: sorted and non-negative."""
    ndim = len(shape_of(x))
    if axis is None or (ndim == 0 and axis in (0, -1)):
        return tuple(range(ndim))
    if type(axis) is int:
        return (normalize_axis_index(axis, ndim),)
    return tuple(sorted(listed_axes(x, axis)))


def listed_axes(x: Any, axis: Axis) -> tuple[int, ...]:
    """Non-negative axes in their given order. None is all of them."""
    return axes_of(x, None) if axis is None else normalize_axis_tuple(integers(axis), ndim_of(x))


def one_axis(x: Any, axis: int | None) -> tuple[Any, int]:
    """`x` and a non-negative axis of it. For None, `x` is flattened."""
    x = as_operand(x)
    if axis is None or not shape_of(x):
        x = xp.reshape(x, shape=(-1,))
    return x, normalize_axis_index(axis or 0, ndim_of(x))


def cast(x: Any, dtype: Dtype) -> Any:
    """`x` as an operand, in `dtype` if one is given."""
    x = as_operand(x)
    if dtype is None:
        return x
    return xp.astype(x, dtype=float_dtype(dtype) if isinstance(x, Variable) else np.dtype(dtype))


def widened(*operands: Any) -> list[Any]:
    """The operands, for a function that NumPy gives arrays: beside integers, an int is an int64."""
    parts = list(map(as_operand, operands))
    if int not in map(type, parts) or dtype_of(*parts).kind == "f":
        return parts
    return [np.asarray(x) if type(x) is int else x for x in parts]


def in_rows(x: Any) -> Any:
    """A copy in C order, for a function whose result NumPy lays out so."""
    return xp.astype(x, dtype=x.dtype) if ndim_of(x) > 1 else xp.copy(x)


def as_floats(x: Any, dtype: Dtype = None) -> Any:
    """`cast`, with integers and booleans as float64, since their differences may wrap around."""
    x = cast(x, dtype)
    return x if isinstance(x, Variable) or dtype_of(x).kind == "f" else cast(x, np.float64)


def as_scalar(x: Any) -> Any:
    """A plain result with no axes as NumPy gives it: a scalar, which `+=` does not overwrite."""
    return x[()] if isinstance(x, np.ndarray) and not x.shape else x
