"""A dense layer, and a ReLU

Each layer is a pair of functions. The forward one gives its output, and a cache of whatever the
backward one will need. The backward one gets that cache and dout = ∂E/∂out. It gives the gradient
of each array that the forward one took, in the same order and shape.

A batch x has one sample a row, and W[j, k] is the weight from input k to neuron j:

    affine:  out = x Wᵀ + b        x is (n, inputs), W is (outputs, inputs), b is (outputs,)
    relu:    out = max(z, 0)       for each element

Let the shapes guide you: few products of dout, x and W have the shape of W.
"""

import numpy as np


def affine_forward(x, W, b):
    """Give out, cache."""
    raise NotImplementedError


def affine_backward(dout, cache):
    """Give dx, dW, db."""
    raise NotImplementedError


def relu_forward(z):
    """Give out, cache."""
    raise NotImplementedError


def relu_backward(dout, cache):
    """Give dz."""
    raise NotImplementedError
