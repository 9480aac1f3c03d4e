"""Batching rules for the rows that take a key: `index`, `scatter` and `assigned`.

The key gets one more part, for the samples. NumPy puts the axes of index arrays in their place if
they are neighbours, and otherwise in front. A trial on a tiny array shows where they go.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...engine import xp
from ...ops.shapes import INDEX_ARRAY, Key, filled
from ...tracing import Step
from .batch import Batch, converted, looped, moved, reshaped, sample_shape, stacked, with_rank


class Selection(NamedTuple):
    """A key for the whole batch. `move` turns what it picks into the samples' picks, stacked."""

    key: Key
    arrays: list[Any]
    move: tuple[int, int, int]
    ndim: int  # of one sample's pick


def index(step: Step, size: int, x: Any, *arrays: Any) -> Any:
    chosen = _selection(step, size, arrays, len(sample_shape(x)))
    if isinstance(x, Batch):
        return moved(xp.index(x.data, *chosen.arrays, key=chosen.key), *chosen.move)
    # The samples' axis is the first of those that the arrays make.
    return moved(xp.index(x, *chosen.arrays[1:], **step.params), chosen.move[1] - 1, 0)


def scatter(step: Step, size: int, x: Any, *arrays: Any) -> Any:
    values, chosen = _placed(step, size, x, arrays)
    return xp.scatter(values, *chosen.arrays, key=chosen.key, shape=(size, *step.shape))


def assigned(step: Step, size: int, x: Any, value: Any, *arrays: Any) -> Any:
    if not any(isinstance(array, Batch) and array.data.dtype == bool for array in arrays):
        values, chosen = _placed(step, size, value, arrays)
        return xp.assigned(stacked(x, size), values, *chosen.arrays, key=chosen.key)
    # Each sample's mask picks another number of places.
    if step.params["key"] != (INDEX_ARRAY,) or sample_shape(value):
        return looped(step, size, x, value, *arrays)
    mask, ndim = arrays[0].data, len(step.shape)
    mask = reshaped(mask, mask.shape + (1,) * (ndim + 1 - mask.ndim))
    return xp.where(mask, converted(with_rank(value, ndim), step.dtype), with_rank(x, ndim))


def _placed(step: Step, size: int, values: Any, arrays: Sequence[Any]) -> tuple[Any, Selection]:
    """Where `values` go in a batch of the step's results, and `values` laid out to match."""
    chosen = _selection(step, size, arrays, len(step.shape))
    source, target, count = chosen.move
    values = with_rank(Batch(stacked(values, size)), chosen.ndim)
    return moved(values, target, source, count), chosen


def _selection(step: Step, size: int, arrays: Sequence[Any], ndim: int) -> Selection:
    """For the step's key into samples of `ndim` axes."""
    key, recorded = step.params["key"], step.args[len(step.args) - len(arrays) :]
    ranks = [1 if x.dtype == bool else len(x.shape) for x in recorded]
    made = max([int(bool in map(type, key)), *ranks])  # the axes that the arrays make together

    def tiny(x: Any, its: Step) -> Any:
        if its.dtype == bool:
            return np.ones([1] * len(its.shape), bool)
        return np.zeros([3] * isinstance(x, Batch) + [1] * made, int)

    # Every size is 1 or 0, but for the samples: there are 2 in the array, and 3 in its indices.
    trial = filled(
        tuple(0 if type(x) is int else x for x in key), tuple(map(tiny, arrays, recorded))
    )
    shape = np.empty([2] + [1] * ndim)[:, *trial].shape
    if 3 not in shape:
        return Selection((slice(None), *key), list(arrays), (shape.index(2), 0, 1), len(shape) - 1)
    indices = [np.arange(size).reshape(size, *[1] * made), *(with_rank(x, made) for x in arrays)]
    move = 1, max(shape.index(3), 1), made
    return Selection((INDEX_ARRAY, *key), indices, move, len(shape) - 2)
