"""What a batching rule works on. The samples always lie along the first axis.

A rule is `rule(step, size, *args)`. Each argument is a `Batch` of `size` samples, or else is the
same for all of them. The rule gives the step's result for every sample, stacked.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...engine import apply, xp
from ...ops.table import PYTHON_NUMBERS, shape_of
from ...tracing import Step

Rule = Callable[..., Any]
Shape = tuple[int, ...]


class Batch:
    """A number, an array or a node for each sample, stacked in `data`."""

    __slots__ = ("data",)

    def __init__(self, data: Any) -> None:
        self.data = data


def data_in(x: Any) -> Any:
    return x.data if isinstance(x, Batch) else x


def marked(data: Any, is_batch: bool) -> Any:
    return Batch(data) if is_batch else data


def sample_shape(x: Any) -> Shape:
    return x.data.shape[1:] if isinstance(x, Batch) else shape_of(x)


def reshaped(x: Any, shape: Shape) -> Any:
    return x if shape_of(x) == shape else xp.reshape(x, shape=shape)


def converted(x: Any, dtype: np.dtype[Any]) -> Any:
    return x if hasattr(x, "dtype") and x.dtype == dtype else xp.astype(x, dtype=dtype)


def moved(x: Any, source: int, target: int, count: int = 1) -> Any:
    """`x` with the `count` axes that start at `source` starting at `target`."""
    if source == target:
        return x
    block = range(source, source + count)
    axes = [axis for axis in range(x.ndim) if axis not in block]
    axes[target:target] = block
    long_axes = [axis for axis in axes if x.shape[axis] != 1]
    if long_axes == sorted(long_axes):  # no number changes its place
        return reshaped(x, tuple(x.shape[axis] for axis in axes))
    return xp.transpose(x, axes=tuple(axes))


def with_rank(x: Any, ndim: int) -> Any:
    """The data of `x`, ready to broadcast against a batch whose samples have `ndim` axes."""
    if not isinstance(x, Batch):
        return x
    size, *shape = x.data.shape
    return reshaped(x.data, (size, *((1,) * ndim + tuple(shape))[len(shape) :]))


def stacked(x: Any, size: int) -> Any:
    """The data of a batch, or `size` times the same."""
    return x.data if isinstance(x, Batch) else xp.broadcast_to(x, shape=(size, *shape_of(x)))


def as_stack(output: Any, step: Step, size: int) -> Any:
    """A program's output for each sample, even if it is the same for all."""
    return converted(stacked(output, size), step.dtype)


def looped(step: Step, size: int, *args: Any) -> Any:
    """The rule for an operation that has no other: one sample after another."""
    several = step.form is tuple
    if not size:
        layouts = step.parts if several else [(step.shape, step.dtype)]
        empties = tuple(np.zeros((0, *shape), dtype) for shape, dtype in layouts)
        return empties if several else empties[0]

    def sample(x: Any, recorded: Step, i: int) -> Any:
        if not isinstance(x, Batch):
            return x
        picked = xp.index(x.data, key=(i,))
        return xp.item(picked) if recorded.form in PYTHON_NUMBERS else picked

    results = [
        apply(step.op, *map(sample, args, step.args, [i] * len(args)), **step.params)
        for i in range(size)
    ]
    if several:
        return tuple(xp.stack(*parts, axis=0) for parts in zip(*results, strict=True))
    if len(shapes := set(map(shape_of, results))) > 1:
        raise ValueError(
            f"{step.op.name} gave shapes {' and '.join(map(str, sorted(shapes)))} for different "
            "samples, which vmap cannot stack. Pad its results to one shape."
        )
    return xp.stack(*results, axis=0)
