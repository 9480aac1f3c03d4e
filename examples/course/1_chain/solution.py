import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def chain(w, x, y):
    w1, w2 = w
    a1 = sigmoid(w1 * x)
    a2 = sigmoid(w2 * a1)
    delta2 = 2 * (a2 - y) * a2 * (1 - a2)
    delta1 = delta2 * w2 * a1 * (1 - a1)
    return (a2 - y) ** 2, np.array([delta1 * x, delta2 * a1])
