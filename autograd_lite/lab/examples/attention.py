"""Attention

Three queries score three keys. A softmax along each row turns the scores into weights for the
values. Raising one score lowers the other weights of its row, and so `dS` has a sum in it.
"""

import numpy as np

import autograd_lite as ag

rng = np.random.default_rng(0)
Q, K, V, y = rng.normal(size=(4, 3, 4))
Q = ag.Tensor(Q, requires_grad=True)
K = ag.Tensor(K, requires_grad=True)
V = ag.Tensor(V, requires_grad=True)

S = Q @ K.T / 2  # 2 is √4
A = ag.softmax(S)
out = A @ V
E = ((out - y) ** 2).mean()

# Your own gradients. Add dK and dV.
dout = 2 * (out - y) / 12
dA = dout @ V.T
dS = A * (dA - (dA * A).sum(1)[:, None])
dQ = dS @ K / 2
