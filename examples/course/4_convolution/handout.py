"""A convolution

First put `pad` zeros around each image. Then slide each filter over it, `stride` pixels at a time:

    out[n, f, i, j] = b[f] + Σ_c,u,v  w[f, c, u, v] · padded[n, c, i·stride + u, j·stride + v]

x is (images, channels, height, width), w is (filters, channels, k, k), and b is (filters,). The
output has 1 + (height + 2·pad − k) // stride rows, and its columns are counted the same way.

Loops are welcome. On the way back, visit the same windows. A pixel lies in several of them.
"""

import numpy as np


def conv_forward(x, w, b, stride, pad):
    """Give out, cache."""
    raise NotImplementedError


def conv_backward(dout, cache):
    """Give dx, dw, db."""
    raise NotImplementedError
