"""A tanh layer and one sigmoid output with cross-entropy, on 7 samples as columns."""

import numpy as np

import autograd_lite as ag

FORWARD = """
Z1 = W1 @ X + b1
A1 = np.tanh(Z1)
Z2 = W2 @ A1 + b2
A2 = 1 / (1 + np.exp(-Z2))
L = -(Y * np.log(A2) + (1 - Y) * np.log(1 - A2)).sum() / m
"""
BACKWARD = """
dZ2 = (A2 - Y) / m
dW2 = dZ2 @ A1.T
db2 = dZ2.sum(axis=1, keepdims=True)
dZ1 = W2.T @ dZ2 * (1 - A1**2)
dW1 = dZ1 @ X.T
db1 = dZ1.sum(axis=1, keepdims=True)
"""
SHAPES = {"W1": (4, 3), "b1": (4, 1), "W2": (1, 4), "b2": (1, 1)}


def worked(*changes, without=()):
    """The forward pass on nodes and the answers, after each (old, new) change to the code."""
    forward, backward = FORWARD, BACKWARD
    for old, new in changes:
        assert old in forward + backward, old
        forward, backward = forward.replace(old, new), backward.replace(old, new)
    rng = np.random.default_rng(0)
    data = {"np": np, "m": 7, "X": rng.normal(size=(3, 7)), "Y": 1.0 * (rng.random((1, 7)) < 0.5)}
    plain = data | {name: rng.normal(size=shape) for name, shape in SHAPES.items()}
    names = data | {name: ag.Tensor(plain[name], requires_grad=True) for name in SHAPES}
    exec(forward, names)
    exec(forward + backward, plain)
    return names | {x: plain[x] for x in plain if x not in names and x not in without}


def by_numbers(*args, **options):
    """`check`, called from where no line of the answers can be read, so it seeks no repair."""
    return ag.check(*args, **options)


def checked(*changes, without=()):
    names = worked(*changes, without=without)
    return ag.check(names["L"], names=names)


def leaf(data):
    return ag.Tensor(np.array(data, float), requires_grad=True)
