import numpy as np


def affine_forward(x, W, b):
    out = x @ W.T + b
    return out, (x, W)


def affine_backward(dout, cache):
    x, W = cache
    dx = dout @ W
    dW = dout.T @ x
    db = dout.sum(axis=0)
    return dx, dW, db


def relu_forward(z):
    return np.maximum(z, 0), z


def relu_backward(dout, cache):
    z = cache
    return dout * (z > 0)
