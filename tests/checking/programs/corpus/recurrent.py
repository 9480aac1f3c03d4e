"""Right solutions with helpers, loops over time and dicts of parameters."""

import numpy as np


def sigmoid(x):
    out = np.empty_like(x)
    out[x >= 0] = 1 / (1 + np.exp(-x[x >= 0]))
    out[x < 0] = np.exp(x[x < 0]) / (1 + np.exp(x[x < 0]))
    return out


def step_forward(x, prev_h, Wx, Wh, b):
    next_h = np.tanh(x @ Wx + prev_h @ Wh + b)
    return next_h, (x, prev_h, Wx, Wh, next_h)


def step_backward(dnext_h, cache):
    x, prev_h, Wx, Wh, next_h = cache
    dz = dnext_h * (1 - next_h**2)
    return dz @ Wx.T, dz @ Wh.T, x.T @ dz, prev_h.T @ dz, dz.sum(0)


def rnn_forward(x, h0, Wx, Wh, b):
    N, T, _ = x.shape
    h, caches, state = np.zeros((N, T, len(b))), [], h0
    for t in range(T):
        state, cache = step_forward(x[:, t], state, Wx, Wh, b)
        h[:, t] = state
        caches.append(cache)
    return h, caches


def rnn_backward(dh, caches):
    N, T, H = dh.shape
    D = caches[0][0].shape[1]
    dx, carry = np.zeros((N, T, D)), np.zeros((N, H))
    dWx, dWh, db = np.zeros((D, H)), np.zeros((H, H)), np.zeros(H)
    for t in range(T - 1, -1, -1):
        dx[:, t], carry, dWx_t, dWh_t, db_t = step_backward(dh[:, t] + carry, caches[t])
        dWx += dWx_t
        dWh += dWh_t
        db += db_t
    return dx, carry, dWx, dWh, db


def lstm_forward(x, prev_h, prev_c, Wx, Wh, b):
    H = prev_h.shape[1]
    a = x.dot(Wx) + prev_h.dot(Wh) + b
    i, f, o = sigmoid(a[:, :H]), sigmoid(a[:, H : 2 * H]), sigmoid(a[:, 2 * H : 3 * H])
    g = np.tanh(a[:, 3 * H :])
    next_c = f * prev_c + i * g
    next_h = o * np.tanh(next_c)
    return next_h, next_c, (x, prev_h, prev_c, Wx, Wh, i, f, o, g, next_c)


def lstm_backward(dnext_h, dnext_c, cache):
    x, prev_h, prev_c, Wx, Wh, i, f, o, g, next_c = cache
    dc = dnext_c + dnext_h * o * (1 - np.tanh(next_c) ** 2)
    di = dc * g * i * (1 - i)
    df = dc * prev_c * f * (1 - f)
    do = dnext_h * np.tanh(next_c) * o * (1 - o)
    dg = dc * i * (1 - g**2)
    da = np.hstack((di, df, do, dg))
    dprev_c = dc * f
    return da.dot(Wx.T), da.dot(Wh.T), dprev_c, x.T.dot(da), prev_h.T.dot(da), da.sum(axis=0)


def gru_forward(xt, h, parameters):
    both = np.zeros((len(h) + len(xt), xt.shape[1]))
    both[: len(h)], both[len(h) :] = h, xt
    z = sigmoid(np.dot(parameters["Wz"], both) + parameters["bz"])
    c = np.tanh(np.dot(parameters["Wc"], both))
    return z * h + (1 - z) * c, (both, h, z, c, parameters)


def gru_backward(dnext, cache):
    both, h, z, c, parameters = cache
    dz = dnext * (h - c) * z * (1 - z)
    dc = dnext * (1 - z) * (1 - c * c)
    dboth = np.dot(parameters["Wz"].T, dz) + np.dot(parameters["Wc"].T, dc)
    return {
        "dWz": np.dot(dz, both.T),
        "dWc": np.dot(dc, both.T),
        "dbz": np.sum(dz, axis=1, keepdims=True),
        "dxt": dboth[len(h) :],
        "dh": dboth[: len(h)] + dnext * z,
    }


def characters_loss(parameters, inputs, targets):
    U, W, V = parameters["U"], parameters["W"], parameters["V"]
    hs, ps, loss = {-1: np.zeros((len(W), 1))}, {}, 0
    for t in range(len(inputs)):
        hs[t] = np.tanh(U[:, [inputs[t]]] + np.dot(W, hs[t - 1]))
        scores = np.exp(np.dot(V, hs[t]))
        ps[t] = scores / np.sum(scores)
        loss += -np.log(ps[t][targets[t], 0])
    dU, dW, dV = np.zeros_like(U), np.zeros_like(W), np.zeros_like(V)
    later = np.zeros_like(hs[0])
    for t in reversed(range(len(inputs))):
        dy = np.copy(ps[t])
        dy[targets[t]] -= 1
        dV += np.dot(dy, hs[t].T)
        dh = np.dot(V.T, dy) + later
        raw = (1 - hs[t] * hs[t]) * dh
        dU[:, inputs[t]] += raw[:, 0]
        dW += np.dot(raw, hs[t - 1].T)
        later = np.dot(W.T, raw)
    return loss, {"U": dU, "W": dW, "V": dV}
