"""A recurrent network

The same two matrices serve at every time step. Going back through time, each step adds its share to
their gradients, and passes the rest on to the state before.
"""

import numpy as np

from autograd_lite import Tensor

rng = np.random.default_rng(0)
x = rng.normal(size=(4, 2))  # four time steps
U, W = rng.normal(size=(2, 2, 2)) / 2
U = Tensor(U, requires_grad=True)
W = Tensor(W, requires_grad=True)

h = [np.zeros(2)]
for t in range(4):
    h.append(np.tanh(U @ x[t] + W @ h[t]))
E = ((h[4] - 0.5) ** 2).sum()

# Your own gradients, back through time.
g, dW = 2 * (h[4] - 0.5), np.zeros((2, 2))
for t in reversed(range(4)):
    g = g * (1 - h[t + 1] ** 2)
    dW = dW + np.outer(g, h[t])
    g = W.T @ g
