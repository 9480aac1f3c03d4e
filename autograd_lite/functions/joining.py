"""Functions that join arrays, cut them up, or repeat their elements."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..engine import Operand, Variable, as_operand, require, xp
from ..ops.shapes import bounds_of
from ..ops.table import shape_of
from .arguments import (
    Axis,
    Dtype,
    Ints,
    cast,
    dtype_of,
    in_rows,
    integers,
    ndim_of,
    one_axis,
    widened,
)
from .indexing import index, part_of, take, take_along_axis
from .registry import Misfit, define, implements, unsupported
from .shapes import astype, at_least, broadcast_arrays, broadcast_to, moveaxis, ravel, reshape


@implements(np.stack)
def stack(arrays: Iterable[Any], axis: int = 0, *, dtype: Dtype = None) -> Any:
    """Join numbers, arrays or nodes of one shape along a new axis."""
    parts = widened(*arrays)
    shapes = list(dict.fromkeys(map(shape_of, parts)))
    if len(shapes) != 1:
        raise ValueError(f"stack needs one or more parts of one shape, but got shapes {shapes}.")
    return cast(xp.stack(*parts, axis=normalize_axis_index(axis, len(shapes[0]) + 1)), dtype)


@implements(np.concatenate)
def concatenate(arrays: Iterable[Any], /, axis: int | None = 0, *, dtype: Dtype = None) -> Any:
    """Join arrays or nodes along an axis that they have. For None, they are flattened."""
    parts = [ravel(part) if axis is None else as_operand(part) for part in arrays]
    shapes = [shape_of(part) for part in parts]
    if not shapes or not all(shapes):
        cause = f"concatenate needs one or more parts with axes, but got shapes {shapes}."
        raise ValueError(f"{cause} Use stack to join single numbers.")
    axis = normalize_axis_index(axis or 0, len(shapes[0]))
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) != 1:
        raise Misfit(f"Only axis {axis} may differ. Reshape them, or choose another axis.", *parts)
    bounds = bounds_of(shape[axis] for shape in shapes)
    return cast(xp.concatenate(*parts, axis=axis, bounds=bounds), dtype)


@implements(np.array_split, view=np.array_split)
def array_split(ary: Any, indices_or_sections: Ints, axis: int = 0) -> list[Any]:
    ary, axis = one_axis(ary, axis)
    if np.ndim(indices_or_sections):
        cuts = [0, *integers(indices_or_sections), ary.shape[axis]]
    else:
        sections = np.array_split(np.arange(ary.shape[axis]), *integers(indices_or_sections))
        cuts = [0, *accumulate(map(len, sections))]
    return [part_of(ary, axis, start, stop) for start, stop in pairwise(cuts)]


@implements(np.split)
def split(ary: Any, indices_or_sections: Ints, axis: int = 0) -> list[Any]:
    """A list of so many equal parts, or of the parts between these indices."""
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        advice = f"Axis {axis} does not divide into {len(parts)} equal parts."
        raise Misfit(f"{advice} Pass the indices at which to cut.", ary)
    return parts


@implements(np.roll)
def roll(a: Any, shift: Ints, axis: Axis = None) -> Any:
    """Shift the elements along `axis`. Those that leave at one end enter at the other."""
    a = as_operand(a)
    if axis is None:
        return reshape(roll(ravel(a), shift, 0), shape_of(a))
    if not integers(axis):
        return xp.copy(a)
    for steps, given in np.broadcast(integers(shift), integers(axis)):
        i = normalize_axis_index(given, ndim_of(a))
        cut = -int(steps) % max(a.shape[i], 1)
        a = concatenate([part_of(a, i, cut, None), part_of(a, i, None, cut)], i)
    return a


@implements(np.tile)
def tile(A: Any, reps: Ints) -> Any:
    """The whole of `A`, repeated `reps` times along each axis."""
    A, counts = as_operand(A), integers(reps)
    if any(count < 0 for count in counts):
        raise ValueError(f"tile cannot repeat a negative number of times, but got {reps}.")
    shape = (1,) * (len(counts) - ndim_of(A)) + shape_of(A)
    pairs = list(zip((1,) * (len(shape) - len(counts)) + counts, shape, strict=True))
    if set(counts) <= {1}:  # NumPy then keeps the layout
        return xp.copy(reshape(A, shape))
    spaced = reshape(A, [n for size in shape for n in (1, size)])
    copies = broadcast_to(spaced, [n for pair in pairs for n in pair])
    return in_rows(reshape(copies, [count * size for count, size in pairs]))


@implements(np.repeat)
def repeat(a: Any, repeats: Ints, axis: int | None = None) -> Any:
    """Each element along `axis`, repeated. `repeats` is one count, or one for each element."""
    a, axis = one_axis(a, axis)
    return take(a, np.repeat(np.arange(a.shape[axis]), integers(repeats)), axis)


_PAD_BY_INDEX = ("edge", "reflect", "symmetric", "wrap")
_PAD_BY_STATISTIC: dict[str, Any] = {"maximum": np.max, "minimum": np.min, "mean": np.mean}


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    """`array` with `pad_width` more elements before and after, along each axis.

    `mode` is "constant", "edge", "reflect", "symmetric", "wrap", "maximum", "minimum" or "mean".
    """
    modes = ("constant", *_PAD_BY_INDEX, *_PAD_BY_STATISTIC)
    if mode not in modes:
        raise unsupported(f"pad with mode={mode!r}", f"Use one of {', '.join(modes)}.")
    array, widths = xp.copy(as_operand(array)), np.asarray(pad_width)
    if widths.dtype.kind not in "iu" or (widths < 0).any():
        raise ValueError(f"pad_width must hold integers that are not negative, not {pad_width}.")
    sides = (ndim_of(array), 2)
    constants = broadcast_to(constant_values, sides)
    for axis, width in enumerate(np.broadcast_to(widths, sides).tolist()):
        if not any(width):
            continue
        if mode in _PAD_BY_INDEX:
            places = np.pad(np.arange(array.shape[axis]), width, mode)  # type: ignore[call-overload]
            array = take(array, places, axis)
            continue
        if mode == "constant":
            fills = [index(constants, (axis, side)) for side in (0, 1)]
        else:
            statistic = _PAD_BY_STATISTIC[mode](array, axis, keepdims=True)
            fills = [statistic if statistic.dtype == array.dtype else np.rint(statistic)] * 2
        ends = [(*array.shape[:axis], n, *array.shape[axis + 1 :]) for n in width]
        before, after = map(broadcast_to, [cast(fill, array.dtype) for fill in fills], ends)
        array = concatenate([before, array, after], axis)
    return array


def _places(obj: Any) -> Any:
    """They decide the result's shape, so their numbers are needed."""
    return np.asarray(obj) if isinstance(obj, Operand) else obj


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    arr, axis = one_axis(arr, axis)
    return take(arr, np.delete(np.arange(arr.shape[axis]), _places(obj)), axis)


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    arr, values = as_operand(arr), as_operand(values)
    # NumPy arranges the elements' numbers, and the elements follow.
    old = np.arange(np.size(arr)).reshape(np.shape(arr))
    new = old.size + np.arange(np.size(values)).reshape(np.shape(values))
    # A node must not be cut off from its gradient by becoming integers.
    dtype = np.result_type(dtype_of(arr), 1.0) if isinstance(values, Variable) else dtype_of(arr)
    both = concatenate([arr, astype(values, dtype)], None)
    return both[np.insert(old, _places(obj), new, axis)]


@implements(np.block)
def block(arrays: Any) -> Any:
    def depth(x: Any) -> int:
        return 1 + depth(x[0]) if isinstance(x, list) else 0

    def rank(x: Any) -> int:
        return max(map(rank, x)) if isinstance(x, list) else ndim_of(x)

    def joined(x: Any) -> Any:
        if isinstance(x, list):
            return concatenate(list(map(joined, x)), -depth(x))
        return at_least(ndim, x)

    ndim = max(depth(arrays), rank(arrays))
    return joined(arrays) if isinstance(arrays, list) else in_rows(joined(arrays))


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


@implements(np.hstack)
def hstack(tup: Sequence[Any], *, dtype: Dtype = None) -> Any:
    parts = [at_least(1, part) for part in tup]
    return concatenate(parts, min(1, parts[0].ndim - 1), dtype=dtype)


@implements(np.vstack)
def vstack(tup: Sequence[Any], *, dtype: Dtype = None) -> Any:
    return concatenate([at_least(2, part) for part in tup], dtype=dtype)


def _as_columns(x: Any) -> Any:
    return x if ndim_of(x := as_operand(x)) > 1 else reshape(x, (-1, 1))


def _splitting(least: int, axis: int) -> Callable[..., Any]:
    def along_axis(ary: Any, indices_or_sections: Ints) -> list[Any]:
        if ndim_of(ary) < least:
            raise Misfit(f"It needs {least} or more axes.", ary)
        return split(ary, indices_or_sections, min(axis, ndim_of(ary) - 1))

    return along_axis


define(
    {
        np.column_stack: lambda tup: concatenate(list(map(_as_columns, tup)), 1),
        np.dstack: lambda tup: concatenate([np.atleast_3d(as_operand(x)) for x in tup], 2),
        np.append: lambda arr, values, axis=None: concatenate([arr, values], axis),
        np.vsplit: _splitting(2, 0),
        np.hsplit: _splitting(1, 1),
        np.dsplit: _splitting(3, 2),
    }
)
