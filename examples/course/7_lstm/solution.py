import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def lstm_forward(x, h, c, W, b):
    joined = np.hstack([x, h])
    z1, z2, z3, z4 = np.split(joined @ W.T + b, 4, axis=1)
    i, f, g, o = sigmoid(z1), sigmoid(z2), np.tanh(z3), sigmoid(z4)
    c_next = f * c + i * g
    h_next = o * np.tanh(c_next)
    return np.stack([h_next, c_next]), (joined, c, c_next, i, f, g, o, W)


def lstm_backward(dout, cache):
    joined, c, c_next, i, f, g, o, W = cache
    dh_next = dout[0]
    dc_next = dout[1] + dh_next * o * (1 - np.tanh(c_next) ** 2)
    dz1 = dc_next * g * i * (1 - i)
    dz2 = dc_next * c * f * (1 - f)
    dz3 = dc_next * i * (1 - g**2)
    dz4 = dh_next * np.tanh(c_next) * o * (1 - o)
    dz = np.hstack([dz1, dz2, dz3, dz4])
    dx, dh = np.split(dz @ W, [-c.shape[1]], axis=1)
    dc = dc_next * f
    return dx, dh, dc, dz.T @ joined, dz.sum(axis=0)
