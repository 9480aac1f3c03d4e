"""Batching rules for rows that act on elements, along axes, or on whole matrices.

Where the samples share a factor or a matrix to solve by, they make one large product or system.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...engine import apply, require, uniform, xp
from ...ops import Op, linalg
from ...ops import elementwise as rows
from ...ops.table import PYTHON_NUMBERS
from ...tracing import Step
from .batch import (
    Batch,
    converted,
    data_in,
    looped,
    moved,
    reshaped,
    sample_shape,
    stacked,
    with_rank,
)


def aligned(step: Step, size: int, *args: Any) -> Any:
    """For a row that broadcasts its arguments, be it by elements or by matrices."""
    return apply(step.op, *(with_rank(x, len(step.shape)) for x in args), **step.params)


def elementwise(step: Step, size: int, *args: Any) -> Any:
    """A Python number takes the dtype of what it meets. An array of them must be told to."""
    operands = list(args)
    for i in range(step.op is rows.where, len(args)):  # a condition stays as it is
        if isinstance(args[i], Batch) and step.args[i].form in PYTHON_NUMBERS:
            met = (x.form() if x.form in PYTHON_NUMBERS else x.dtype for x in step.args)
            dtype = step.dtype if step.op.rules else np.result_type(*met)
            operands[i] = Batch(converted(args[i].data, dtype))
    return aligned(step, size, *operands)


def unchanged(step: Step, size: int, x: Batch, *constants: Any) -> Any:
    """For a row that takes any leading axes as a batch already."""
    if any(isinstance(constant, Batch) for constant in constants):
        return looped(step, size, x, *constants)
    return apply(step.op, x.data, *constants, **step.params)


def along_axes(step: Step, size: int, x: Batch) -> Any:
    data, axis = x.data, step.params["axis"]
    if axis is None:
        data, axis = reshaped(data, (size, math.prod(data.shape[1:]))), 0
    later = tuple(i + 1 for i in axis) if isinstance(axis, tuple) else axis + 1
    return reshaped(apply(step.op, data, **{**step.params, "axis": later}), (size, *step.shape))


def reshape(step: Step, size: int, x: Batch) -> Any:
    return reshaped(x.data, (size, *step.shape))


def transpose(step: Step, size: int, x: Batch) -> Any:
    return xp.transpose(x.data, axes=(0, *(axis + 1 for axis in step.params["axes"])))


def broadcast_to(step: Step, size: int, x: Batch) -> Any:
    return xp.broadcast_to(with_rank(x, len(step.shape)), shape=(size, *step.shape))


def joined(step: Step, size: int, *parts: Any) -> Any:
    alike = [converted(stacked(part, size), step.dtype) for part in parts]
    axis = step.params["axis"] % len(step.shape)
    return apply(step.op, *alike, **{**step.params, "axis": axis + 1})


def overlap_add(step: Step, size: int, parts: Batch) -> Any:
    return xp.overlap_add(parts.data, **{**step.params, "shape": (size, *step.shape)})


def required(step: Step, size: int, holds: Batch) -> Any:
    require(holds.data, **step.params)
    return holds.data


def drawn(step: Step, size: int) -> Any:
    """Each sample gets numbers of its own."""
    return uniform(step.params["generator"], (size, *step.shape), step.dtype)


def solved(step: Step, size: int, a: Any, b: Any) -> Any:
    """With one matrix for all, it is factorised once: the samples are more columns of `b`."""
    ndim = len(step.shape)
    if isinstance(a, Batch) or a.ndim > 2:
        return aligned(step, size, a, b)
    tall = moved(b.data, ndim - 1, 0)
    wide = reshaped(tall, (len(a), math.prod(tall.shape[1:])))
    return moved(reshaped(apply(step.op, a, wide, **step.params), tall.shape), 0, ndim - 1)


def matmul(step: Step, size: int, a: Any, b: Any) -> Any:
    if not isinstance(b, Batch) and b.ndim <= 2:
        product = _on_rows(linalg.matmul, a.data, b)
    elif not isinstance(a, Batch) and a.ndim <= 2:
        has_columns = b.data.ndim > 2
        columns = _swapped(b.data) if has_columns else b.data
        product = _on_rows(linalg.inner if a.ndim == 2 else linalg.matmul, columns, a)
        product = _swapped(product) if has_columns and a.ndim == 2 else product
    else:
        if len(sample_shape(b)) == 1:  # a vector keeps the axis that it is lent
            column = reshaped(data_in(b), (*data_in(b).shape, 1))
            b = Batch(column) if isinstance(b, Batch) else column
        ndim = max(len(sample_shape(a)), len(sample_shape(b)))
        product = xp.matmul(with_rank(a, ndim), with_rank(b, ndim))
    return reshaped(product, (size, *step.shape))


def inner(step: Step, size: int, x: Any, w: Any, *bias: Any) -> Any:
    """With a `bias`, this is `affine`."""
    if Batch not in map(type, (w, *bias)):
        return _on_rows(step.op, x.data, w, *bias)
    if isinstance(w, Batch):
        product = matmul(step, size, x, Batch(_swapped(w.data)))
    else:
        product = _on_rows(linalg.inner, data_in(x), w)
    return xp.add(product, with_rank(bias[0], len(step.shape))) if bias else product


def _swapped(x: Any) -> Any:
    return moved(x, x.ndim - 1, x.ndim - 2)


def _on_rows(op: Op, x: Any, *shared: Any) -> Any:
    """A product with all the rows of `x` as one matrix."""
    product = apply(op, reshaped(x, (math.prod(x.shape[:-1]), x.shape[-1])), *shared)
    return reshaped(product, x.shape[:-1] + product.shape[1:])
