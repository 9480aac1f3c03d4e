"""Two neurons in a row

One input x goes through two sigmoid neurons with no biases, and is compared with a target y:

    z1 = w1 x,   a1 = σ(z1),   z2 = w2 a1,   a2 = σ(z2),   E = (a2 − y)²

The forward pass is written. Go back from E, one factor of the chain rule at a time. First find
δ2 = ∂E/∂z2, and from it δ1 = ∂E/∂z1. The slope of σ at z is σ(z) (1 − σ(z)).
"""

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def chain(w, x, y):
    """Give E, and the array [∂E/∂w1, ∂E/∂w2]. `w` is the array [w1, w2]."""
    a1 = sigmoid(w[0] * x)
    a2 = sigmoid(w[1] * a1)
    E = (a2 - y) ** 2

    dw = np.zeros(2)  # replace these zeros
    return E, dw
