"""Softmax with cross-entropy

Row i of z holds sample i's score for each class, and labels[i] is the number of its true class.
The loss is the mean, over the n samples, of −log of the probability given to the true class:

    p[i, j] = exp(z[i, j]) / Σ_k exp(z[i, k])
    E = −(1/n) Σ_i log p[i, labels[i]]

Differentiate both steps together, and most terms cancel. Your function must also work for scores
near 1000, whose exp overflows: subtracting one number from a whole row leaves p as it is.
"""

import numpy as np


def softmax_loss(z, labels):
    """Give E, dz."""
    raise NotImplementedError
