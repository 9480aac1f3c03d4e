"""Batching rules for products. Where the samples share a factor, they make one large product."""

from __future__ import annotations

import math
from typing import Any

from ...engine.operands import apply, xp
from ...ops import Op, linalg
from ...tracing import Step
from .batch import Batch, data_in, moved, reshaped, sample_shape, with_rank


def matmul(step: Step, size: int, a: Any, b: Any) -> Any:
    if not isinstance(b, Batch) and b.ndim <= 2:
        product = _on_rows(linalg.matmul, a.data, b)
    elif not isinstance(a, Batch) and a.ndim <= 2:
        has_columns = b.data.ndim > 2
        columns = _swapped(b.data) if has_columns else b.data
        product = _on_rows(linalg.inner if a.ndim == 2 else linalg.matmul, columns, a)
        product = _swapped(product) if has_columns and a.ndim == 2 else product
    else:
        product = _stacks(a, b)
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


def _stacks(a: Any, b: Any) -> Any:
    """A product for each sample. Vectors keep the axis that they are lent."""
    if len(sample_shape(b)) == 1:
        column = reshaped(data_in(b), (*data_in(b).shape, 1))
        b = Batch(column) if isinstance(b, Batch) else column
    ndim = max(len(sample_shape(a)), len(sample_shape(b)))
    return xp.matmul(with_rank(a, ndim), with_rank(b, ndim))
