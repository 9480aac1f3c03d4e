"""Products of vectors, matrices and stacks of them."""

import functools
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.operands import as_operand, xp
from ..ops.table import shape_of
from . import reductions
from .arguments import Dtype, Ints, as_scalar, listed_axes, ndim_of, widened
from .indexing import diagonal
from .joining import pad, stack
from .registry import Misfit, define, implements
from .shapes import flip, moveaxis, ravel, reshape


@implements(np.matmul, np.linalg.matmul)
def matmul(a: Any, b: Any, /) -> Any:
    """The matrix product `a @ b`. Axes before the last two are a batch.

    One of the two may be a SciPy sparse matrix, which is a constant.
    """
    try:
        a, b, product = as_operand(a), as_operand(b), xp.matmul
    except TypeError:
        if _is_sparse(a) == _is_sparse(b):
            raise
        a, b = (x if _is_sparse(x) else as_operand(x) for x in (a, b))
        product = _sparse_product
    left, right = shape_of(a), shape_of(b)
    if not left or not right:
        raise Misfit("Use * to multiply by one number.", a, b)
    if left[-1] != right[-2:][0]:
        cause = f"The left has {left[-1]} columns, but the right has {right[-2:][0]} rows."
        raise Misfit(f"{cause} Transpose or reshape one of them.", a, b)
    batches = zip(left[-3::-1], right[-3::-1], strict=False)
    if len(right) > 2 and any(len({1, *sizes}) == 3 for sizes in batches):
        raise Misfit("The sizes before the last two must broadcast. Make them equal or 1.", a, b)
    return product(a, b)


def _is_sparse(x: Any) -> bool:
    module = sys.modules.get("scipy.sparse")  # whoever has such a matrix has loaded it
    return module is not None and bool(module.issparse(x))


def _sparse_product(a: Any, b: Any) -> Any:
    """`a @ b`, of which one is a sparse matrix."""
    is_left = _is_sparse(a)
    matrix, x = (a, b) if is_left else (b, a)
    if matrix.ndim != 2:
        raise Misfit("The sparse one must have two axes. Reshape it.", a, b)
    csr = matrix.tocsr()
    arrays = as_operand(csr.data), csr.indices, csr.indptr
    # x @ A is (Aᵀ @ xᵀ)ᵀ.
    columns = x[:, None] if x.ndim == 1 else x if is_left else x.mT
    shape = tuple(map(int, csr.shape))
    product = xp.sparse_matmul(columns, *arrays, shape=shape, transposed=not is_left)
    if x.ndim == 1:
        return xp.reshape(product, shape=product.shape[:1])
    return product if is_left else product.mT


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    """The sum of products over the last axis of both: `a @ b.T` for matrices."""
    a, b = as_operand(a), as_operand(b)
    left, right = shape_of(a), shape_of(b)
    if not left or not right:
        return xp.multiply(*widened(a, b))
    if left[-1] != right[-1]:
        raise Misfit("Their last sizes must be equal.", a, b)
    if len(right) == 2:
        return xp.inner(a, b)
    rows = xp.reshape(b, shape=(math.prod(right[:-1]), right[-1]))
    return as_scalar(xp.reshape(xp.inner(a, rows), shape=left[:-1] + right[:-1]))


@implements()
def affine(x: Any, weight: Any, bias: Any, /) -> Any:
    """`x @ weight.T + bias` in one node, for a matrix and a vector with one element a row of it."""
    x, weight, bias = as_operand(x), as_operand(weight), as_operand(bias)
    shape = shape_of(weight)
    if len(shape) != 2 or shape_of(x)[-1:] != shape[1:] or shape_of(bias) != shape[:1]:
        advice = "It takes (..., in), (out, in) and (out,). Transpose or reshape one of them."
        raise Misfit(advice, x, weight, bias)
    return xp.affine(x, weight, bias)


@implements(np.dot)
def dot(a: Any, b: Any) -> Any:
    """The sum of products over the last axis of `a` and the rows of `b`: `a @ b` for matrices."""
    a, b = as_operand(a), as_operand(b)
    if not shape_of(a) or not shape_of(b):
        return xp.multiply(*widened(a, b))
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@implements(np.outer, np.linalg.outer)
def outer(a: Any, b: Any) -> Any:
    """The matrix of each element of `a` times each element of `b`."""
    return xp.multiply(reshape(a, (-1, 1)), ravel(b))


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: int | Sequence[Ints] = 2) -> Any:
    """The sum of products over a's last and b's first so many `axes`, or over two lists of them."""
    a, b = as_operand(a), as_operand(b)
    pair: Any = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    first, second = pair
    left, right = shape_of(a), shape_of(b)
    of_a, of_b = listed_axes(a, first), listed_axes(b, second)
    summed = [left[i] for i in of_a]
    if summed != [right[i] for i in of_b]:
        raise Misfit(f"The axes {of_a} and {of_b} differ in size. Pair axes of equal size.", a, b)
    rows = [size for i, size in enumerate(left) if i not in of_a]
    columns = [size for i, size in enumerate(right) if i not in of_b]
    a = reshape(moveaxis(a, of_a, range(-len(of_a), 0)), (math.prod(rows), math.prod(summed)))
    b = reshape(moveaxis(b, of_b, range(len(of_b))), (math.prod(summed), math.prod(columns)))
    return reshape(xp.matmul(a, b), rows + columns)


@implements(np.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Dtype = None) -> Any:
    """The sum along a diagonal."""
    return reductions.sum(diagonal(a, offset, axis1, axis2), -1, dtype)


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(a: Any, b: Any, /, *, axis: int = -1) -> Any:
    rows, columns = moveaxis(a, axis, -1)[..., None, :], moveaxis(b, axis, -1)[..., None]
    return as_scalar(matmul(rows, columns)[..., 0, 0])


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = as_operand(a), as_operand(b)
    ndim = max(ndim_of(a), ndim_of(b))
    left, right = ((1,) * (ndim - ndim_of(x)) + shape_of(x) for x in (a, b))
    blocks = xp.multiply(
        reshape(a, [n for size in left for n in (size, 1)]),
        reshape(b, [n for size in right for n in (1, size)]),
    )
    return reshape(blocks, [m * n for m, n in zip(left, right, strict=True)])


@implements(np.cross, np.linalg.cross)
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise Misfit("It needs vectors of 3 elements. Pad them with a zero.", a, b)
    pairs = ((1, 2), (2, 0), (0, 1))
    return stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in pairs], axisc)


def convolved(x: Any, kernel: Any, mode: str, padding: dict[str, Any] | None = None) -> Any:
    x, kernel = as_operand(x), as_operand(kernel)
    if ndim_of(x) != ndim_of(kernel) or 0 in (*shape_of(x), *shape_of(kernel)):
        raise Misfit("They need the same number of axes, none of them empty.", x, kernel)
    if not shape_of(x):
        return xp.multiply(x, kernel)
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode must be 'full', 'same' or 'valid', but is {mode!r}.")
    if kernel.size > x.size and (mode == "valid" or (mode == "full" and not padding)):
        x, kernel = kernel, x
    if mode != "valid":
        margins = [
            (k - 1, k - 1) if mode == "full" else (k // 2, (k - 1) // 2) for k in kernel.shape
        ]
        x = pad(x, margins, **padding or {})
    elif any(k > n for k, n in zip(kernel.shape, x.shape, strict=True)):
        raise Misfit("For mode='valid', one array must fit inside the other.", x, kernel)
    ones = (1,) * x.ndim
    windows = xp.windows(x, size=kernel.shape, stride=ones, dilation=ones)
    places = windows.shape[x.ndim :]
    columns = reshape(windows, (kernel.size, math.prod(places)))
    return reshape(xp.matmul(ravel(flip(kernel)), columns), places)


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    long, short = sorted((ravel(a), ravel(v)), key=len, reverse=True)
    return convolved(long, short, mode)


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = ravel(a), ravel(v)
    # NumPy slides the shorter along the longer, which decides the centre for "same".
    return convolve(a, v[::-1], mode) if len(a) >= len(v) else convolve(v, a[::-1], mode)[::-1]


define(
    {
        np.vdot: lambda a, b, /: matmul(ravel(a), ravel(b)),
        np.linalg.multi_dot: lambda arrays: functools.reduce(dot, arrays),
    }
)
