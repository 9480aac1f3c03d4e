"""Eigenvalues, singular values, QR and least squares. Axes before the last two are a batch."""

import math
from collections import namedtuple
from typing import Any

import numpy as np

from ..engine import data_of, is_concrete, xp
from ..ops.table import shape_of
from . import reductions
from .arguments import as_floats, cast, dtype_of, ndim_of
from .indexing import take_along_axis
from .linalg import square_matrices, symmetric_from
from .registry import Misfit, define, implements, unsupported

EighResult = namedtuple("EighResult", "eigenvalues eigenvectors")
SVDResult = namedtuple("SVDResult", "U S Vh")
QRResult = namedtuple("QRResult", "Q R")


def _matrices(a: Any) -> Any:
    if ndim_of(a := as_floats(a)) < 2:
        advice = "It needs a matrix, or a stack of them. For one column, pass a[:, None]."
        raise Misfit(advice, a, kind=np.linalg.LinAlgError)
    return a


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns.

    Only the lower triangle is read and gets a gradient, or the upper for `UPLO="U"`.
    """
    a = square_matrices(a)
    if UPLO not in ("L", "l", "U", "u"):
        raise ValueError(f"UPLO names the triangle to read, 'L' or 'U', but is {UPLO!r}.")
    return EighResult(*(xp.eigh(a) if UPLO in "Ll" else xp.eigh(a, UPLO="U")))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    """The eigenvalues of `eigh`. Their gradient is finite even where they repeat."""
    return eigh(a, UPLO).eigenvalues


@implements(np.linalg.svd)
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """`U`, the falling singular values `S`, and `Vh`. Without `compute_uv`, only `S`.

    With `hermitian`, only the lower triangle is read and gets a gradient.
    """
    if hermitian:
        result = _svd_by_eigh(square_matrices(a))
    else:
        is_full = bool(full_matrices and compute_uv)
        result = SVDResult(*xp.svd(_matrices(a), full_matrices=is_full))
    return result if compute_uv else result.S


def _svd_by_eigh(a: Any) -> SVDResult:
    values, vectors = eigh(a)
    order = reductions.argsort(xp.abs(values))[..., ::-1]
    values, u = take_along_axis(values, order), take_along_axis(vectors, order[..., None, :])
    return SVDResult(u, xp.abs(values), xp.where(values[..., None, :] < 0, -u, u).mT)


define({np.linalg.svdvals: lambda x, /: svd(x, compute_uv=False)})


@implements(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    """`Q` with orthonormal columns and the upper triangular `R`. For `mode="r"`, only `R`."""
    if mode not in ("reduced", "complete", "r"):
        raise unsupported(f"qr with mode={mode!r}", "Use 'reduced', 'complete' or 'r'.")
    result = QRResult(*xp.qr(_matrices(a), mode="reduced" if mode == "r" else mode))
    return result.R if mode == "r" else result


def _rounding(a: Any) -> float:
    """The share of the largest singular value below which the others are noise."""
    return float(max(a.shape[-2:]) * np.finfo(a.dtype).eps)


@implements(np.linalg.pinv)
def pinv(
    a: Any, rcond: float | None = None, hermitian: bool = False, *, rtol: float | None = 1e-15
) -> Any:
    """The pseudo-inverse. Singular values up to `rcond`, or `rtol`, of the largest count as 0."""
    a = _matrices(a)
    if hermitian:
        a = symmetric_from(square_matrices(a), lower=True)
    cutoff = rtol if rcond is None else rcond
    cutoff = _rounding(a) if cutoff is None else float(cutoff)
    inverse = xp.pinv(a, rcond=cutoff)
    if cutoff <= _rounding(a) or 0 in a.shape:
        return inverse
    # The row's rule takes what is cut off to be 0. Where it is more than noise, it has a part.
    u, s, vh = xp.svd(a, full_matrices=False)
    shares = xp.divide(data_of(s), data_of(s)[..., :1])
    is_cut = reductions.any((shares <= cutoff) & (shares > _rounding(a)), -1)
    reciprocals = xp.where(shares > cutoff, xp.divide(1.0, s), 0.0)
    truncated = xp.matmul(vh.mT * reciprocals[..., None, :], u.mT)
    return xp.where(is_cut[..., None, None], truncated, inverse)


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Any, Any, Any, Any]:
    """The shortest x that brings `a @ x` nearest `b`, the squared residuals, a's rank, and its `S`.

    The residuals are empty unless `a` is tall and of full rank. Under `jit` a shape cannot depend
    on the rank, so those of a tall matrix of lower rank are NaN.
    """
    a, b = _matrices(a), as_floats(b)
    if a.ndim != 2 or len(shape_of(b)) not in (1, 2) or len(b) != len(a):
        advice = "It takes one matrix a, and a b with as many rows. For a stack, use pinv(a) @ b."
        raise Misfit(advice, a, b, kind=np.linalg.LinAlgError)
    dtype = dtype_of(a, b)
    a, columns = cast(a, np.float64), cast(b if b.ndim == 2 else b[:, None], np.float64)  # as NumPy
    cutoff = _rounding(a) if rcond is None else float(rcond)
    cutoff = cutoff if 0 < cutoff < 1 else float(np.finfo(a.dtype).epsneg)  # as LAPACK
    u, s, vh = xp.svd(a, full_matrices=False)
    counts = data_of(s) > cutoff * data_of(s)[:1]
    rank = reductions.sum(counts, dtype=np.intc)[()]

    # The pseudo-inverse gives the derivatives, and one factor at a time gives the digits.
    rough = xp.matmul(pinv(a, cutoff), columns)
    turned = xp.divide(xp.matmul(data_of(u).mT, data_of(columns)), data_of(s)[:, None])
    exact = xp.matmul(data_of(vh).mT, xp.where(counts[:, None], turned, 0.0))
    x = xp.add(exact, xp.subtract(rough, data_of(rough)))

    errors = xp.subtract(xp.matmul(a, x), columns)
    residuals = xp.where(rank == len(x), reductions.sum(errors * errors, 0), math.nan)
    if len(a) <= len(x) or (is_concrete(rank) and rank < len(x)):
        residuals = residuals[:0]
    return cast(x if b.ndim == 2 else x[:, 0], dtype), cast(residuals, dtype), rank, cast(s, dtype)
