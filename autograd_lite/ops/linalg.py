"""Matrix products."""

import math
from typing import Any

import numpy as np

from .special import scipy
from .table import PRODUCT, Kernel, Op


def transposed(xp: Any, x: Any) -> Any:
    """`x` with its last two axes swapped."""
    return xp.transpose(x, axes=(*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))


def on_all_columns(function: Kernel, x: Any) -> Any:
    """`function` of one matrix that has the columns of the whole stack `x` side by side."""
    if x.ndim == 2:
        return function(x)
    rows, *others = (columns := np.moveaxis(x, -2, 0)).shape
    result = function(columns.reshape(rows, math.prod(others)))
    return np.moveaxis(result.reshape(len(result), *others), 0, -2)


def _product(xp: Any, a: Any, b: Any) -> Any:
    """An outer product has nothing to sum: as a broadcast, `jit` fuses it with what follows."""
    suits_blas = type(a) is type(b) is np.ndarray and a.ndim == b.ndim == 2
    return a * b if a.shape[-1] == 1 and not suits_blas else xp.matmul(a, b)


def _as_matrices(xp: Any, g: Any, a: Any, b: Any) -> tuple[Any, Any, Any]:
    """Vectors get the axis of size 1 that `matmul` lends them, and so does the gradient."""
    if b.ndim == 1:
        b, g = xp.reshape(b, shape=(*b.shape, 1)), xp.reshape(g, shape=(*g.shape, 1))
    if a.ndim == 1:
        a = xp.reshape(a, shape=(1, *a.shape))
        g = xp.reshape(g, shape=(*g.shape[:-1], 1, g.shape[-1]))
    return g, a, b


def _matmul_by_left(xp: Any, g: Any, out: Any, a: Any, b: Any) -> Any:
    g, _, b = _as_matrices(xp, g, a, b)
    return _product(xp, g, transposed(xp, b))


def _matmul_by_right(xp: Any, g: Any, out: Any, a: Any, b: Any) -> Any:
    g, a, _ = _as_matrices(xp, g, a, b)
    gradient = _product(xp, transposed(xp, a), g)
    return xp.reshape(gradient, shape=gradient.shape[:-1]) if b.ndim == 1 else gradient


def _inner_by_matrix(xp: Any, g: Any, out: Any, x: Any, w: Any, *bias: Any) -> Any:
    if x.ndim != 2:
        rows = math.prod(x.shape[:-1])
        g, x = xp.reshape(g, shape=(rows, w.shape[0])), xp.reshape(x, shape=(rows, w.shape[1]))
    return _product(xp, g.T, x)


def _matmul(a: Any, b: Any) -> Any:
    if type(a) is type(b) is np.ndarray and a.ndim > 2 == b.ndim and a.shape[-1] == len(b):
        # One product for the whole stack, where NumPy would make one for each matrix.
        out = np.empty((*a.shape[:-1], b.shape[1]), np.result_type(a, b))
        rows = math.prod(a.shape[:-1])
        np.matmul(a.reshape(rows, len(b)), b, out=out.reshape(rows, b.shape[1]))
        return out
    # `dot` starts quicker, but takes a lone element for a factor, and then has 0 · ∞ = 0.
    suits_dot = a.ndim <= 2 and b.ndim <= 2 and a.size > 1 and b.size > 1
    return a.dot(b) if suits_dot else np.matmul(a, b)


def _affine(x: Any, w: Any, b: Any) -> Any:
    z = _matmul(x, w.T)
    fits = type(z) is type(b) is np.ndarray and (z.dtype, z.shape[-1:]) == (b.dtype, b.shape)
    return np.add(z, b, out=z) if fits else z + b


def _inner_by_samples(xp: Any, g: Any, out: Any, x: Any, w: Any, *bias: Any) -> Any:
    return xp.matmul(g, w)


def _sparse_matmul(x: Any, *csr: Any, shape: tuple[int, int], transposed: bool) -> Any:
    matrix = scipy("sparse").csr_array(csr, shape)
    return on_all_columns((matrix.T if transposed else matrix).dot, x)


# fmt: off
matmul = Op("matmul", _matmul, _matmul_by_left, _matmul_by_right, kind=PRODUCT, factors=(0, 1))
# x @ w.T for a matrix w, in one node, so that w's gradient has w's memory layout.
inner = Op("inner", lambda x, w: _matmul(x, w.T),
    _inner_by_samples, _inner_by_matrix, kind=PRODUCT, factors=(0, 1))
# The same plus a vector: a whole layer's z in one node. `jit` records it as those two steps.
affine = Op("affine", _affine,
    _inner_by_samples, _inner_by_matrix, lambda xp, g, out, x, w, b: g, kind=PRODUCT)
# A @ x for a constant sparse matrix A, which is given by the arrays of its CSR form.
sparse_matmul = Op("sparse_matmul", _sparse_matmul,
    lambda xp, g, out, x, *csr, shape, transposed:
        xp.sparse_matmul(g, *csr, shape=shape, transposed=not transposed), factors=(0,))
# fmt: on
