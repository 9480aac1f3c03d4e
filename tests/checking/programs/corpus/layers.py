"""Right solutions in the style of `out, cache` pairs, with samples as rows."""
# ruff: noqa: RUF059

import numpy as np


def affine_forward(x, w, b):
    flat = x.reshape(x.shape[0], -1)
    return flat.dot(w) + b, (x, w, b)


def affine_backward(dout, cache):
    x, w, b = cache
    dx = dout.dot(w.T).reshape(x.shape)
    dw = x.reshape(x.shape[0], -1).T.dot(dout)
    db = np.sum(dout, axis=0)
    return dx, dw, db


def leaky_forward(x, alpha):
    out = x.copy()
    out[x < 0] *= alpha
    return out, {"x": x, "alpha": alpha}


def leaky_backward(dout, cache):
    dx = np.array(dout, copy=True)
    dx[cache["x"] < 0] *= cache["alpha"]
    return dx


def batchnorm_forward(x, gamma, beta, settings):
    eps, momentum = settings.get("eps", 1e-5), settings.get("momentum", 0.9)
    mean, var = x.mean(axis=0), x.var(axis=0)
    settings["running_mean"] *= momentum
    settings["running_mean"] += (1 - momentum) * mean
    xhat = (x - mean) / np.sqrt(var + eps)
    return gamma * xhat + beta, (x, xhat, mean, var, gamma, eps)


def batchnorm_backward(dout, cache):
    x, xhat, mean, var, gamma, eps = cache
    N, D = x.shape
    dbeta = dout.sum(axis=0)
    dgamma = (dout * xhat).sum(axis=0)
    dxhat = dout * gamma
    dvar = np.sum(dxhat * (x - mean) * -0.5 * (var + eps) ** -1.5, axis=0)
    dmean = -np.sum(dxhat, axis=0) / np.sqrt(var + eps)
    dx = dxhat / np.sqrt(var + eps) + dvar * 2 * (x - mean) / N + dmean / N
    return dx, dgamma, dbeta


def layernorm_forward(x, gain, shift, eps):
    centred = x - np.mean(x, axis=-1, keepdims=True)
    std = np.sqrt(np.mean(centred**2, axis=-1, keepdims=True) + eps)
    normed = centred / std
    return normed * gain + shift, (normed, std, gain)


def layernorm_backward(dy, cache):
    normed, std, gain = cache
    g = dy * gain
    along = np.mean(g * normed, axis=-1, keepdims=True)
    dx = (g - g.mean(axis=-1, keepdims=True) - normed * along) / std
    return dx, np.sum(dy * normed, axis=(0, 1)), np.sum(dy, axis=(0, 1))


def dropout_forward(x, settings):
    np.random.seed(settings["seed"])
    keep = settings["p"]
    mask = np.random.rand(*x.shape) < keep
    return x * mask / keep, (settings, mask)


def dropout_backward(dout, cache):
    settings, mask = cache
    return dout * mask / settings["p"]


def conv_forward(x, w, b, settings):
    stride, pad = settings["stride"], settings["pad"]
    N, C, H, W = x.shape
    F, _, HH, WW = w.shape
    padded = np.pad(x, ((0, 0), (0, 0), (pad, pad), (pad, pad)), "constant")
    out = np.zeros((N, F, 1 + (H + 2 * pad - HH) // stride, 1 + (W + 2 * pad - WW) // stride))
    for n in range(N):
        for f in range(F):
            for i in range(out.shape[2]):
                for j in range(out.shape[3]):
                    patch = padded[n, :, i * stride : i * stride + HH, j * stride : j * stride + WW]
                    out[n, f, i, j] = np.sum(patch * w[f]) + b[f]
    return out, (x, w, b, settings)


def conv_backward(dout, cache):
    x, w, b, settings = cache
    stride, pad = settings["stride"], settings["pad"]
    N, C, H, W = x.shape
    F, _, HH, WW = w.shape
    padded = np.pad(x, ((0, 0), (0, 0), (pad, pad), (pad, pad)), "constant")
    dpadded, dw = np.zeros_like(padded), np.zeros_like(w)
    db = dout.sum(axis=(0, 2, 3))
    for n in range(N):
        for f in range(F):
            for i in range(dout.shape[2]):
                for j in range(dout.shape[3]):
                    top, left = i * stride, j * stride
                    dw[f] += padded[n, :, top : top + HH, left : left + WW] * dout[n, f, i, j]
                    dpadded[n, :, top : top + HH, left : left + WW] += w[f] * dout[n, f, i, j]
    dx = dpadded[:, :, pad : pad + H, pad : pad + W]
    return dx, dw, db


def conv1d_forward(x, w, stride):
    k = len(w)
    steps = (len(x) - k) // stride + 1
    out = np.array([x[i * stride : i * stride + k].dot(w) for i in range(steps)])
    return out, (x, w, stride)


def conv1d_backward(dout, cache):
    x, w, stride = cache
    k = len(w)
    dx, dw = np.zeros(len(x)), np.zeros(k)
    for i in range(len(dout)):
        dw += dout[i] * x[i * stride : i * stride + k]
        dx[i * stride : i * stride + k] += dout[i] * w
    return dx, dw


def same_forward(image, kernel):
    k = len(kernel)
    padded = np.pad(image, k // 2)
    out = np.empty(image.shape)
    for r, c in np.ndindex(*image.shape):
        out[r, c] = (padded[r : r + k, c : c + k] * kernel).sum()
    return out, kernel


def same_backward(dout, kernel):
    flipped = kernel[::-1, ::-1]
    dimage, _ = same_forward(dout, flipped)
    return dimage


def pool_forward(x, size, stride):
    N, H, W = x.shape
    out = np.zeros((N, (H - size) // stride + 1, (W - size) // stride + 1))
    for n, i, j in np.ndindex(*out.shape):
        out[n, i, j] = np.max(x[n, i * stride : i * stride + size, j * stride : j * stride + size])
    return out, (x, size, stride)


def pool_backward(dout, cache):
    x, size, stride = cache
    dx = np.zeros(x.shape)
    for n, i, j in np.ndindex(*dout.shape):
        window = x[n, i * stride : i * stride + size, j * stride : j * stride + size]
        r, c = np.unravel_index(np.argmax(window), window.shape)
        dx[n, i * stride + r, j * stride + c] += dout[n, i, j]
    return dx


def average_forward(x, f):
    N, H, W = x.shape
    return x.reshape(N, H // f, f, W // f, f).mean(axis=(2, 4)), f


def average_backward(dout, f):
    return np.repeat(np.repeat(dout, f, axis=1), f, axis=2) / (f * f)


def embedding_forward(ids, table):
    return table[ids], (ids, table.shape)


def embedding_backward(dout, cache):
    ids, shape = cache
    dtable = np.zeros(shape)
    np.add.at(dtable, ids, dout)
    return dtable


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def attention_forward(Q, K, V):
    d = Q.shape[-1]
    P = softmax(Q @ K.transpose(0, 2, 1) / np.sqrt(d))
    return P @ V, (Q, K, V, P)


def attention_backward(dout, cache):
    Q, K, V, P = cache
    dV = P.transpose(0, 2, 1) @ dout
    dP = np.einsum("bqd,bkd->bqk", dout, V)
    dS = P * (dP - np.sum(dP * P, axis=-1, keepdims=True))
    dS = dS / np.sqrt(Q.shape[-1])
    dQ = dS @ K
    dK = dS.transpose(0, 2, 1) @ Q
    return dQ, dK, dV
