"""One call for numbers, arrays and nodes, with NumPy's signatures. A file a family."""

from . import arranging, bessel, gamma, grids, queries, recipes, special, summaries, windows, writes  # noqa: F401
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

__all__ = [
    "adaptive_avg_pool2d",
    "affine",
    "argmax",
    "argmin",
    "array",
    "astype",
    "avg_pool2d",
    "bincount",
    "broadcast_to",
    "cholesky",
    "clip",
    "concatenate",
    "conv1d",
    "conv2d",
    "conv_transpose2d",
    "cumsum",
    "det",
    "diag",
    "diff",
    "dot",
    "eigh",
    "eigvalsh",
    "einsum",
    "elu",
    "expand_dims",
    "flip",
    "full",
    "gelu",
    "inner",
    "interpolate",
    "inv",
    "leaky_relu",
    "log_softmax",
    "logsumexp",
    "lstsq",
    "matmul",
    "max",
    "max_pool2d",
    "mean",
    "min",
    "moveaxis",
    "norm",
    "ones",
    "outer",
    "pad",
    "pinv",
    "prod",
    "qr",
    "ravel",
    "reciprocal",
    "repeat",
    "reshape",
    "roll",
    "scaled_dot_product_attention",
    "silu",
    "slogdet",
    "softmax",
    "softplus",
    "solve",
    "sort",
    "split",
    "square",
    "squeeze",
    "stack",
    "std",
    "sum",
    "svd",
    "swapaxes",
    "take_along_axis",
    "tensordot",
    "tile",
    "trace",
    "transpose",
    "tril",
    "triu",
    "var",
    "where",
    "zeros",
    "zeros_like",
]

# A public elementwise row of the table is a function here without being named a second time.
globals().update(ROWS)
__all__ += list(ROWS)
