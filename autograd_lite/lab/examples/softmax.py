"""Softmax with cross-entropy

Four samples are scored for three classes. Differentiate the softmax and the logarithm together, and
most terms cancel: what is left is p − y.
"""

import numpy as np

import autograd_lite as ag

rng = np.random.default_rng(0)
x = rng.normal(size=(4, 2))
y = np.eye(3)[[0, 2, 1, 2]]  # one-hot
start = rng.normal(size=(3, 2))
W = ag.Tensor(start, requires_grad=True)

z = x @ W.T
p = ag.softmax(z)
E = -(y * np.log(p)).sum() / 4

# Your own gradients.
dz = (p - y) / 4
dW = dz.T @ x
