"""A recurrent network

The same matrix serves at every time step. Going back through time, each step adds its share to the
matrix's gradient, and passes the rest on to the state before.
"""

import numpy as np

import autograd_lite as ag

rng = np.random.default_rng(0)
x = rng.normal(size=(3, 2))  # 3 steps
start = rng.normal(size=(2, 2)) / 2
W = ag.Tensor(start, requires_grad=True)

h = [np.zeros(2)]
for t in range(3):
    h.append(np.tanh(W @ h[t] + x[t]))
E = (h[3] ** 2).sum()

# Your own gradients, back through time.
g, dW = 2 * h[3], np.zeros((2, 2))
for t in reversed(range(3)):
    g = g * (1 - h[t + 1] ** 2)
    dW = dW + np.outer(g, h[t])
    g = W.T @ g
