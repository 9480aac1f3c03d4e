"""Products and linear algebra."""

from typing import Any

import numpy as np

from ..operand import as_operand, xp
from ..ops.table import shape_of
from .registry import implements


@implements(np.matmul)
def matmul(a: Any, b: Any, /) -> Any:
    """The matrix product `a @ b`. Axes before the last two are a batch."""
    a, b = as_operand(a), as_operand(b)
    left, right = shape_of(a), shape_of(b)
    if not left or not right:
        raise ValueError(f"matmul got shapes {left} and {right}. Use * to multiply by one number.")
    if left[-1] != right[-2:][0]:
        raise ValueError(
            f"matmul got shapes {left} and {right}: the left has {left[-1]} columns, but the right "
            f"has {right[-2:][0]} rows. Transpose or reshape one of them."
        )
    return xp.matmul(a, b)


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    """The sum of products over the last axis of both: `a @ b.T` for matrices."""
    a, b = as_operand(a), as_operand(b)
    left, right = shape_of(a), shape_of(b)
    if not left or not right:
        return xp.multiply(a, b)
    if left[-1] != right[-1]:
        raise ValueError(f"inner got shapes {left} and {right}. Their last sizes must be equal.")
    if len(right) == 2:
        return xp.inner(a, b)
    rows = xp.reshape(b, shape=(int(np.prod(right[:-1])), right[-1]))
    return xp.reshape(xp.inner(a, rows), shape=left[:-1] + right[:-1])
