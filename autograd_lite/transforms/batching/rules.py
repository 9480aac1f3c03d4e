"""Batching rules for rows that act on elements, along axes, or on whole matrices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...engine.operands import apply, xp
from ...engine.plain import require, uniform
from ...ops import elementwise as rows
from ...ops.table import PYTHON_NUMBERS
from ...tracing import Step
from .batch import Batch, converted, looped, moved, reshaped, stacked, with_rank


def elementwise(step: Step, size: int, *args: Any) -> Any:
    operands = [with_rank(x, len(step.shape)) for x in args]
    for i, recorded in enumerate(step.args):
        is_condition = step.op is rows.where and i == 0
        # A Python number takes the dtype of what it meets. An array of them must be told to.
        if isinstance(args[i], Batch) and recorded.form in PYTHON_NUMBERS and not is_condition:
            operands[i] = converted(operands[i], _working_dtype(step))
    return apply(step.op, *operands, **step.params)


def _working_dtype(step: Step) -> np.dtype[Any]:
    if step.op.rules:
        return step.dtype
    return np.result_type(*(x.form() if x.form in PYTHON_NUMBERS else x.dtype for x in step.args))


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
        return apply(step.op, with_rank(a, ndim), with_rank(b, ndim), **step.params)
    tall = moved(b.data, ndim - 1, 0)
    wide = reshaped(tall, (len(a), math.prod(tall.shape[1:])))
    return moved(reshaped(apply(step.op, a, wide, **step.params), tall.shape), 0, ndim - 1)
