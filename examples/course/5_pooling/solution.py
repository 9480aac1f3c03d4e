import numpy as np


def pool_forward(x, size, stride):
    height, width = (1 + (length - size) // stride for length in x.shape[2:])
    out = np.zeros((*x.shape[:2], height, width))
    for n, c, i, j in np.ndindex(out.shape):
        top, left = i * stride, j * stride
        out[n, c, i, j] = x[n, c, top : top + size, left : left + size].max()
    return out, (x, size, stride)


def pool_backward(dout, cache):
    x, size, stride = cache
    dx = np.zeros_like(x)
    for n, c, i, j in np.ndindex(dout.shape):
        rows, cols = slice(i * stride, i * stride + size), slice(j * stride, j * stride + size)
        mask = x[n, c, rows, cols] == x[n, c, rows, cols].max()
        dx[n, c, rows, cols] += dout[n, c, i, j] * mask / mask.sum()
    return dx
