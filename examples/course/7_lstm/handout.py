"""One step of an LSTM

The cell takes an input x of shape (n, inputs), and its last state h and memory c, both (n, H).
W is (4H, inputs + H), and b is (4H,). Cut z into four blocks of H columns, in this order:

    z = [x, h] Wᵀ + b        i = σ(z₁),   f = σ(z₂),   g = tanh(z₃),   o = σ(z₄)
    c′ = f · c + i · g        h′ = o · tanh(c′)

The output is np.stack([h′, c′]), so dout[0] is the gradient that arrives at h′, and dout[1] the one
that arrives at c′ from the next step. That is not all of c′'s gradient.
"""

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def lstm_forward(x, h, c, W, b):
    """Give out, cache."""
    raise NotImplementedError


def lstm_backward(dout, cache):
    """Give dx, dh, dc, dW, db."""
    raise NotImplementedError
