"""The rules for rows that pick elements or put them back: indices and windows.

Whatever strides can express becomes a view. Other index arrays are read by a `Gather`, after a
check of their bounds.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..ops.shapes import INDEX_ARRAY, along, is_long_scatter
from ..ops.table import CONSTANT
from ..ops.windows import are_disjoint, window_layout
from ..tracing.program import Step
from .builder import Builder
from .gathers import Check, Gather, Move
from .ir import BOOL, FLOAT64, INT
from .memory import Buffer, Shape, View, blank, in_full

Array = np.ndarray[Any, Any]


class Selection(NamedTuple):
    """`x[key]`: each element lies where `view` says, moved on by an index along each extent."""

    view: View
    indices: tuple[View, ...] = ()
    extents: tuple[tuple[int, int], ...] = ()
    may_repeat: bool = False


def index(builder: Builder, step: Step, x: View, *arrays: View) -> View | None:
    chosen = _select(builder, step, x, arrays)
    if chosen is None or not chosen.indices:
        return chosen and chosen.view
    operands = [chosen.view, *chosen.indices]
    return builder.add(Gather("get", chosen.extents), operands, blank(step.shape, step.dtype))


def scatter(builder: Builder, step: Step, x: View, *arrays: View) -> View | None:
    is_long = is_long_scatter(step.dtype, arrays)
    target = blank(step.shape, FLOAT64 if is_long else step.dtype)
    if (chosen := _select(builder, step, target, arrays)) is None:
        return None
    builder.clear(target)
    _put(builder, "add", x, chosen)
    return builder.dense(target, step.dtype) if is_long else target


def assigned(builder: Builder, step: Step, x: View, value: View, *arrays: View) -> View | None:
    fits = step.args[1].op is CONSTANT or np.can_cast(step.args[1].dtype, step.dtype)
    if step.dtype.kind in "iu" and not fits:
        return None  # NumPy may refuse a number that does not fit
    target = blank(step.shape, step.dtype)
    if (chosen := _select(builder, step, target, arrays)) is None:
        return None
    if value.buffer is x.buffer:  # so that the copy is x's last reader, and can take its room
        value = builder.dense(value, value.dtype)
    builder.copy(x, target)
    _put(builder, "set", value, chosen)
    return target


def windows(builder: Builder, step: Step, x: View) -> View:
    return x.strided(*window_layout(x.shape, x.strides, **step.params))


def overlap_add(builder: Builder, step: Step, parts: View) -> View:
    geometry = {name: step.params[name] for name in ("size", "stride", "dilation")}
    target = blank(step.shape, step.dtype)
    places = target.strided(*window_layout(target.shape, target.strides, **geometry))
    builder.clear(target)
    _put(builder, "add", parts, Selection(places, may_repeat=not are_disjoint(**geometry)))
    return target


def _put(builder: Builder, move: Move, x: View, chosen: Selection) -> None:
    shape = chosen.view.shape
    if len(x.shape) > len(shape):  # NumPy lets a value have more axes in front, of size 1
        x = builder.reshaped(x, x.shape[len(x.shape) - len(shape) :])
    if not chosen.may_repeat:
        builder.copy(x, chosen.view)
    elif 0 not in shape:
        operands = [x.broadcast(shape), *chosen.indices]
        builder.add(Gather(move, chosen.extents), operands, chosen.view)


def _select(builder: Builder, step: Step, x: View, arrays: Sequence[View]) -> Selection | None:
    """NumPy's indexing of `x` by the step's key. `arrays` are the last of the step's operands."""
    key = step.params["key"]
    if bool in map(type, key):
        return None
    if not arrays:
        return Selection(x.indexed(key))
    if (parts := _parts(key, step.args[-len(arrays) :], arrays)) is None:
        return None

    rest, picks, first = _split(parts, x)
    shape = np.broadcast_shapes(*(pick.shape for _, pick in picks))
    start, strides, indices, extents = rest.start, np.zeros(len(shape), int), [], []
    for axis, pick in picks:
        size, stride = x.shape[axis], x.strides[axis]
        if not isinstance(pick, View):
            pick = np.arange(size)[pick]  # checks a constant once, and counts it from the front
            if (steps := _even_steps(np.broadcast_to(pick, shape))) is not None:
                start, strides = start + int(pick.flat[0]) * stride, strides + steps * stride
                continue
            pick = Buffer(pick.shape, INT, value=pick).whole()
        else:
            builder.check(pick, Check(-size, size, functools.partial(_misindex, x.shape, axis)))
        indices.append(pick.broadcast(shape))
        extents.append((size, stride))

    def inserted(into: Shape, entries: Sequence[int]) -> Shape:
        return (*into[:first], *entries, *into[first:])

    whole, still = inserted(rest.shape, shape), (0,) * len(rest.shape)
    view = rest._replace(start=start).strided(whole, inserted(rest.strides, strides.tolist()))
    spread = [pick.strided(whole, inserted(still, pick.strides)) for pick in indices]
    return Selection(view, tuple(spread), tuple(extents), may_repeat=True)


def _parts(key: Sequence[Any], steps: Sequence[Step], views: Sequence[View]) -> list[Any] | None:
    """`key` with an array for each constant index, and a view for each other."""
    parts: list[Any] = []
    arrays = zip(steps, views, strict=True)
    for part in key:
        if part is not INDEX_ARRAY:
            parts.append(np.array(part) if type(part) is int else part)
            continue
        step, view = next(arrays)
        if step.dtype != BOOL:
            parts.append(np.asarray(step.params["value"]) if step.op is CONSTANT else view)
        elif step.op is CONSTANT and step.shape and step.params["value"].any():
            parts += step.params["value"].nonzero()
        else:
            return None
    return parts


def _split(parts: Sequence[Any], x: View) -> tuple[View, list[tuple[int, Any]], int]:
    """What the slices leave of `x`; each array with its axis; and where the arrays' axes go."""
    is_array = [isinstance(part, View | np.ndarray) for part in parts]
    are_neighbours = all(is_array[is_array.index(True) :][: sum(is_array)])
    parts = in_full(parts, len(x.shape))
    first = next(i for i, part in enumerate(parts) if isinstance(part, View | np.ndarray))
    by_axis = enumerate(part for part in parts if part is not None)
    picks = [(axis, part) for axis, part in by_axis if type(part) is not slice]
    rest = x.indexed([part if part is None or type(part) is slice else 0 for part in parts])
    return rest, picks, first if are_neighbours else 0


def _even_steps(indices: Array) -> Array | None:
    """By how much the indices grow along each axis, if they do so evenly, as `arange` does."""
    differences = [np.diff(indices, axis=axis) for axis in range(indices.ndim)]
    if any(d.size and d.min() != d.max() for d in differences):
        return None
    return np.array([d.flat[0] if d.size else 0 for d in differences], int)


def _misindex(shape: Shape, axis: int, indices: Array) -> None:
    """Let NumPy raise the error that it raises in eager code."""
    np.broadcast_to(False, shape)[along(axis, indices)]
