"""One call for numbers, arrays and nodes, with NumPy's signatures. A file a family."""

# ruff: noqa: F401
# mypy: implicit-reexport
from . import gamma, grids, queries, special, summaries, writes
from .creation import array, full, ones, zeros, zeros_like
from .decompositions import eigh, eigvalsh, lstsq, pinv, qr, svd
from .einsum import einsum
from .elementwise import (
    ROWS,
    clip,
    elu,
    gelu,
    leaky_relu,
    reciprocal,
    silu,
    softplus,
    square,
    where,
)
from .indexing import bincount, diag, take_along_axis, tril, triu
from .joining import concatenate, pad, repeat, roll, split, stack, tile
from .linalg import cholesky, det, inv, slogdet, solve
from .networks import (
    avg_pool2d,
    conv1d,
    conv2d,
    conv_transpose2d,
    max_pool2d,
    scaled_dot_product_attention,
)
from .products import affine, dot, inner, matmul, outer, tensordot, trace
from .reductions import argmax, argmin, cumsum, diff, max, mean, min, prod, sort, sum
from .resampling import adaptive_avg_pool2d, interpolate
from .shapes import (
    astype,
    broadcast_to,
    expand_dims,
    flip,
    moveaxis,
    ravel,
    reshape,
    squeeze,
    swapaxes,
    transpose,
)
from .statistics import log_softmax, logsumexp, norm, softmax, std, var

# A public elementwise row of the table is a function here without being named a second time.
globals().update(ROWS)
__all__ = [name for name, x in globals().items() if callable(x)]
