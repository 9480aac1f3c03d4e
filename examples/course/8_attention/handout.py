"""Attention

Each of n queries scores m keys. A softmax along each row turns the scores into weights, and the
output is the weighted mean of the values:

    S = Q Kᵀ / √d        A = softmax(S)        out = A V

Q is (n, d), K is (m, d), and V is (m, e). Go back through the three steps in turn. The softmax is
not elementwise: raising one score lowers all the other weights of its row.
"""

import numpy as np


def attention_forward(Q, K, V):
    """Give out, cache."""
    raise NotImplementedError


def attention_backward(dout, cache):
    """Give dQ, dK, dV."""
    raise NotImplementedError
