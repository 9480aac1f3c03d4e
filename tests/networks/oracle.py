"""Backpropagation derived by hand, in plain NumPy. It imports nothing of the product.

A batch has one sample a column here, as the formulas are written: Z = W X + B.
"""

from types import SimpleNamespace

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


# Each activation f, with its slope f′.
ACTIVATIONS = {
    "sigmoid": (sigmoid, lambda z: sigmoid(z) * sigmoid(-z)),
    "tanh": (np.tanh, lambda z: 1 / np.cosh(z) ** 2),
    "relu": (lambda z: np.maximum(z, 0), lambda z: (z > 0) * 1.0),
    "linear": (lambda z: z, np.ones_like),
}


def backpropagate(weights, biases, x, y, *, activation="sigmoid", output=None, reduction="sum"):
    """The squared error `loss`, and lists with one array a layer, first layer first.

    The lists are `z`, `a`, `slope`, `a_grad`, `delta`, `weight_grad` and `bias_grad`. `biases` may
    be None. `x` and `y` are (width, samples). `output` is the last activation, if it differs.
    """
    names = [activation] * (len(weights) - 1) + [output or activation]
    z, a, slope = [], [np.asarray(x, float)], []
    for layer, (w, name) in enumerate(zip(weights, names, strict=True)):
        f, f_prime = ACTIVATIONS[name]
        z.append(w @ a[-1] + (0 if biases is None else biases[layer][:, None]))
        a.append(f(z[-1]))
        slope.append(f_prime(z[-1]))

    n = a[-1].size if reduction == "mean" else 1
    a_grad = [2 * (a[-1] - y) / n]
    delta = [a_grad[0] * slope[-1]]
    for layer in reversed(range(len(weights) - 1)):
        a_grad.insert(0, weights[layer + 1].T @ delta[0])
        delta.insert(0, a_grad[0] * slope[layer])

    return SimpleNamespace(
        loss=np.sum((y - a[-1]) ** 2) / n,
        z=z,
        a=a[1:],
        slope=slope,
        a_grad=a_grad,
        delta=delta,
        weight_grad=[d @ before.T for d, before in zip(delta, a[:-1], strict=True)],
        bias_grad=[d.sum(axis=1) for d in delta],
    )
