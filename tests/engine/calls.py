"""Calls of every function that is not one elementwise row, written as plain NumPy."""

import functools
import re
import types

import numpy as np
import scipy
from scipy import special
from scipy.sparse import issparse

import autograd_lite as ag
import autograd_lite.scipy
import nn

# v and u are vectors, A and B matrices, S is positive definite, and T has three axes.
SHAPES = {"v": (4,), "u": (4,), "A": (3, 4), "B": (4, 2), "S": (4, 4), "T": (2, 3, 4), "c": ()}
SPARSE = scipy.sparse.csr_array(np.array([[0, 2, 0, -1], [0, 0, 0, 0], [3, 0, 1, 0]], np.float32))
CALLS = """
np.square(A); np.reciprocal(A); np.clip(A, -0.3, 0.4); np.clip(A, v, None); A % 0.7; A // 0.7 + A
np.where(A > 0, A, v); np.fabs(A); np.deg2rad(v); +A; abs(A); 2 ** A; c * A; np.copy(A)
x.affine(T, S, v); x.affine(u, S, v); x.softplus(A); x.leaky_relu(A); x.elu(A); x.gelu(A); x.silu(A)
np.sum(T); T.sum(axis=(0, 2), keepdims=True); np.mean(T, -1); np.max(T, 1); A.min(); np.ptp(A, 0)
np.prod(A, 0); T.prod(); np.var(A, 1, ddof=1); np.std(T); np.cumsum(A, 1); np.cumsum(A)
np.cumprod(A, 1); np.linalg.norm(A); np.linalg.norm(v, 1); np.linalg.norm(A, np.inf, axis=1)
np.linalg.norm(v, 3); np.linalg.norm(A, 1); np.average(A, 1, v * v); np.cov(A); np.nansum(A, 0)
x.logsumexp(T, (0, 2)); x.softmax(A, 0); x.log_softmax(A, -1); np.add.reduce(A)
v[np.argmax(u)] * v * u; A[np.argmin(A, 0), 0]; np.sort(A); np.sort(A, None); np.diff(A, 2)
np.diff(A, axis=0, prepend=0.0); np.trapezoid(A, v); np.polyval(v, A); np.convolve(v, u[:3], "same")
T.reshape(4, -1); np.reshape(T, (6, 4), order="F"); A.T; T.transpose(1, 2, 0); T.mT; A.flatten()
np.squeeze(A[None, :, None]); np.expand_dims(A, (0, -1)); np.ravel(A.T); np.swapaxes(T, 0, 2)
np.moveaxis(T, 0, -1); np.broadcast_to(v, (2, 3, 4)); np.concatenate([A, B.T]); np.stack([v, u], 1)
np.concatenate([A, v], None); np.hstack([v, c]); np.vstack([A, v]); np.column_stack([B, v])
np.append(v, c); np.split(A, 2, 1)[1]; np.split(v, [1, 3])[1]; np.flip(T, (0, 2)); np.roll(A, 5)
np.roll(A, (1, -1), (0, 1)); np.tile(A, (2, 1, 2)); np.repeat(A, [1, 0, 2], 0); np.repeat(v, 2)
np.pad(A, ((1, 0), (2, 1)), constant_values=3); np.pad(A, 2, "reflect"); np.pad(v, 1, "edge")
np.diag(v, -1); np.diag(A, 1); np.tril(T); np.triu(A, 1); np.atleast_2d(v); np.zeros_like(A) + A
np.take_along_axis(A, np.array([[0, 0], [3, 1], [2, 2]]), 1); np.take(A, [1, 1, 7]); sum(A) / len(A)
T[1]; T[..., ::-2]; T[:, None, 1:, -1]; T[[0, 0], :, [1, 3]]
A[:, np.array([True, False, True, True])]
T[np.array([[0], [1]]), [0, 2]]; A[()]; A[1:1]; np.full_like(A, 2.0) * A; A.astype(A.dtype)
A @ B; A @ v; v @ B; v @ u; T @ B; v @ T.mT; T[:, None] @ T.mT; np.dot(T, B); np.dot(A, T.mT)
np.inner(T, A); np.inner(v, u); np.outer(v, A); np.tensordot(T, A); np.tensordot(T, B, (2, 0))
np.einsum("ij,jk->ik", A, B); np.einsum("ii", S); np.einsum("...j,j", T, v); np.einsum("ii->i", S)
np.einsum("bij,jk,k->ib", T, S, v); np.einsum("ij,ij->", A, A); np.einsum("i,j->ji", v, u)
np.trace(A, 1); np.kron(A, B); np.cross(v[:3], u[1:]); np.vdot(A, A); np.subtract.outer(v, u)
np.linalg.solve(S, v); np.linalg.solve(S, B); np.linalg.solve(np.stack([S, S @ S]), B)
np.linalg.inv(S); np.linalg.det(S); np.linalg.det(T[:, :, 1:]); np.linalg.slogdet(-S)[1]
np.nanmean(A, 0); np.nan_to_num(A); np.select([A > 0.5, A > 0], [A, v], c); np.round(A, 1) + A.real
np.sinc(A); np.sinc(A - A) * A; np.median(A, 1); np.median(v[1:]); np.cov(v, u, bias=True)
np.corrcoef(A); np.linspace(c, v, 5); np.meshgrid(v, u[1:])[1] * np.meshgrid(v, u[1:])[0]
np.interp(A, np.sort(u) * 0.9, v); np.gradient(A, 0.5)[1]; np.gradient(v, c); np.delete(A, 1, 1)
np.insert(A, 1, v, 0); np.insert(v, [0, 2], c); np.block([[S, B], [A, A @ B]])
special.gammaln(A * A); special.psi(c * c); special.betaln(v * v, c * c); special.expit(A)
special.erf(A); special.ndtr(A); special.logit(A * A); special.log_expit(A); special.xlogy(A, v * v)
special.log_ndtr(12 * A); special.xlog1py(A, v * v); special.erfc(A)
np.median(T, (0, 2), keepdims=True); np.interp(A, xp=np.sort(u) * 0.9, fp=v, left=c, right=2.0)
np.gradient(A, np.arange(4) + np.sin(1.0 * v) / 3, axis=1, edge_order=2)
np.gradient(T, c, 2.0, axis=(2, 1))[0]
np.gradient(A, edge_order=2)[0]; np.average(T, (2, 1), A.T * A.T); np.cross(A[:, :3], A[:, 1:], 0)
np.linalg.cholesky(S); np.linalg.matrix_power(S, 3); np.linalg.multi_dot([A, S, B])
np.linalg.eigvalsh(S * v, "U"); np.linalg.eigh(S + T[:, 0, :, None] / 4).eigenvectors ** 2
np.linalg.svd(A, compute_uv=False); np.linalg.svd(T).Vh ** 2; np.linalg.svd(B, False).U ** 2
np.linalg.qr(B).Q; np.linalg.qr(T, "r"); np.linalg.qr(A.T, "complete").Q; np.linalg.svdvals(T)
np.linalg.pinv(T); np.linalg.pinv(B); np.linalg.lstsq(B, v)[0]; np.linalg.norm(A, 2)
np.linalg.matrix_norm(T, ord="nuc"); np.bincount([0, 2, 2, 1], v, 5).astype(np.result_type(v, 1.0))
np.full((2, 4), v, like=v); x.matmul(sparse, B); v @ sparse.T; x.matmul(T, sparse.T)
sp.special.logsumexp(A, 1, v * v); sp.special.softmax(A); sp.linalg.expm(T[:, :, 1:])
sp.linalg.solve_triangular(S, B, lower=True); sp.linalg.solve_triangular(S, v, "T")
sp.stats.t.logpdf(A, 3, v, 1 + c * c); sp.stats.multivariate_normal.logpdf(A, v, S)
sp.linalg.cho_solve(sp.linalg.cho_factor(S), v); sp.linalg.solve(S, B, assume_a="sym")
np.lib.stride_tricks.sliding_window_view(T, (2, 3), (2, 1))
np.lib.stride_tricks.sliding_window_view(A, (2, 2)); np.lib.stride_tricks.sliding_window_view(v, 4)
np.lib.stride_tricks.sliding_window_view(A, (2, 1, 2), (1, 0, -1))
np.linalg.norm(A * np.array([[1], [0], [1]], A.dtype), axis=1); np.block(A)
np.linalg.eigh(S * v, "U").eigenvectors[:, 1:]
np.flipud(A); np.fliplr(T); np.rot90(A); np.rot90(T, 3, (2, 0)); np.rot90(A, -2)
np.rollaxis(T, 2, 1); np.dsplit(T, 2)[0]
np.atleast_3d(v); np.dstack([A, A * A]); np.vsplit(A, 3)[1]; np.hsplit(v, [1])[1]
np.choose([0, 2, 1, 5], [v, A, 2.0], mode="clip"); np.fmax(A, v); np.fmin(A, 0.1)
np.diagflat(v, 1); np.i0(A)
np.logaddexp2(A, v); np.partition(A, 2)[:, 2]; np.quantile(A, 0.3); np.percentile(T, 100, (0, 2))
np.quantile(A, np.cos(1.0 * v[:2]) ** 2, 1, keepdims=True); np.quantile(A, 0.3, 1, method="hazen")
np.nanmax(A, 0) - np.nanmin(A); np.nanstd(A, 1, ddof=1); np.trunc(3 * A) * np.heaviside(A, 0.5) * A
np.vander(v, 3); np.correlate(v[:2], u, "same"); np.logspace(c, 1, 4); np.matrix_transpose(T)
np.apply_along_axis(np.diag, 0, A); np.add(*np.broadcast_arrays(A, v))
special.gamma(A + 2) * special.rgamma(A); special.beta(A, v * v + 1); special.ndtri(A * A)
special.erfinv(A / 2) + special.erfcinv(1 + v / 2)
special.gammainc(2.5, v * v) / special.gammaincc(2, v * v)
special.betainc(2, 0.5, v * v) * special.betaincc(1, 3, v * v); special.stdtr(3.5, A)
special.jv(1.5, v * v) * special.y1(u * u); special.iv(2, v) * special.k0(u * u)
special.i1e(v) * special.kve(0.5, u * u); sp.linalg.sqrtm(S + 0.1 * v)
sp.linalg.solve_banded((2, 1), S + 3 * (np.arange(4) == 1)[:, None].astype(S.dtype), B)
sp.signal.convolve(A, B, "same"); np.fft.irfft(np.fft.rfft(A) ** 2)
nn.cross_entropy(A, [1, -100, 0], reduction="none")
"""
CALLS = [call.strip() for call in re.split("[;\n]", CALLS.strip())]


def _beyond_numpy():
    return types.SimpleNamespace(
        matmul=lambda *pair: np.matmul(*(x.toarray() if issparse(x) else x for x in pair)),
        affine=lambda x, w, b: x @ w.T + b,
        softplus=lambda x: np.log1p(np.exp(x)),
        leaky_relu=lambda x: np.maximum(x, 0.01 * x),
        elu=lambda x: np.where(x > 0, x, np.exp(x) - 1),
        gelu=lambda x: x * special.ndtr(x),
        silu=lambda x: x * special.expit(x),
        logsumexp=special.logsumexp,
        softmax=special.softmax,
        log_softmax=special.log_softmax,
        cross_entropy=lambda z, labels, reduction: np.array(
            [
                -row[k] if k >= 0 else 0
                for row, k in zip(special.log_softmax(1.0 * z, -1), labels, strict=True)
            ],
            z.dtype if z.dtype.kind == "f" else float,
        ),
    )


def names_in(text):
    return [name for name in SHAPES if re.search(rf"(?<![.\w\"]){name}\b", text)]


@functools.cache
def _arrays(seed):
    rng = np.random.default_rng(seed)
    arrays = {name: rng.uniform(0.2, 1, s) * rng.choice([-1, 1], s) for name, s in SHAPES.items()}
    return arrays | {"S": arrays["S"] @ arrays["S"].T / 4 + np.eye(4)}


def arguments_for(text, dtype=np.float64, *, oracle=False, seed=0):
    """The call as a function, and its arguments. With `oracle`, SciPy does what NumPy lacks."""
    names, arrays = names_in(text), _arrays(seed)
    scope = {"np": np, "special": special, "sparse": SPARSE}
    scope |= {"x": _beyond_numpy(), "sp": scipy} if oracle else {"x": ag, "sp": ag.scipy}
    scope["nn"] = scope["x"] if oracle else nn
    f = eval(f"lambda {', '.join(names)}: {text}", scope)
    return f, [np.array(arrays[name], dtype) for name in names]
