"""Right solutions to losses and whole networks: in loops, in columns, and in classes."""
# ruff: noqa: RUF059

import math

import numpy as np
from numpy import zeros


def hinge_loss(W, X, y, reg):
    dW, loss = zeros(W.shape), 0.0
    for i in range(len(X)):
        scores = X[i].dot(W)
        for j in range(W.shape[1]):
            margin = scores[j] - scores[y[i]] + 1
            if j != y[i] and margin > 0:
                loss += margin
                dW[:, j] += X[i]
                dW[:, y[i]] -= X[i]
    loss = loss / len(X) + reg * np.sum(W * W)
    dW /= len(X)
    dW += 2 * reg * W
    return loss, dW


def softmax_loss(W, X, y, reg):
    n = X.shape[0]
    scores = X @ W
    scores -= scores.max(axis=1, keepdims=True)
    p = np.exp(scores)
    p /= p.sum(axis=1, keepdims=True)
    loss = -np.log(p[range(n), y]).sum() / n + 0.5 * reg * np.sum(W**2)
    p[range(n), y] -= 1
    dW = X.T @ p / n + reg * W
    return float(loss), dW


def logistic(z):
    return 1 / (1 + np.exp(-z))


def logistic_slope(z):
    return logistic(z) * (1 - logistic(z))


def sampling_loss(centre, outside, target, negatives):
    hit = logistic(outside[target] @ centre)
    loss = -math.log(hit)
    dcentre, doutside = (hit - 1) * outside[target], np.zeros_like(outside)
    doutside[target] = (hit - 1) * centre
    for k in negatives:
        miss = logistic(-outside[k] @ centre)
        loss -= math.log(miss)
        dcentre += (1 - miss) * outside[k]
        doutside[k] += (1 - miss) * centre
    return loss, dcentre, doutside


def linear_forward(A, W, b):
    Z = W.dot(A) + b
    assert Z.shape == (W.shape[0], A.shape[1])
    return Z, (A, W, b)


def linear_backward(dZ, cache):
    A, W, b = cache
    m = A.shape[1]
    dW = 1.0 / m * np.dot(dZ, A.T)
    db = 1.0 / m * np.sum(dZ, axis=1, keepdims=True)
    dA = np.dot(W.T, dZ)
    assert dW.shape == W.shape
    return dA, dW, db


def two_layer_loss(X, Y, parameters):
    W1, b1, W2, b2 = (parameters[name] for name in ("W1", "b1", "W2", "b2"))
    m = X.shape[1]
    Z1 = np.dot(W1, X) + b1
    A1 = np.tanh(Z1)
    A2 = logistic(np.dot(W2, A1) + b2)
    cost = float(np.squeeze(-np.sum(Y * np.log(A2 + 1e-8) + (1 - Y) * np.log(1 - A2 + 1e-8)) / m))
    dZ2 = A2 - Y
    dW2 = np.dot(dZ2, A1.T) / m
    db2 = np.sum(dZ2, axis=1, keepdims=True) / m
    dZ1 = np.dot(W2.T, dZ2) * (1 - np.power(A1, 2))
    dW1 = np.dot(dZ1, X.T) / m
    db1 = np.sum(dZ1, axis=1, keepdims=True) / m
    return cost, {"dW1": dW1, "db1": db1, "dW2": dW2, "db2": db2}


def deep_loss(weights, biases, x, y):
    activations, zs = [x], []
    for w, b in zip(weights, biases, strict=True):
        zs.append(np.dot(w, activations[-1]) + b)
        activations.append(logistic(zs[-1]))
    nabla_w, nabla_b = [None] * len(weights), [None] * len(weights)
    delta = (activations[-1] - y) * logistic_slope(zs[-1])
    nabla_w[-1], nabla_b[-1] = np.dot(delta, activations[-2].T), delta
    for k in range(2, len(weights) + 1):
        delta = np.dot(weights[-k + 1].T, delta) * logistic_slope(zs[-k])
        nabla_w[-k], nabla_b[-k] = np.dot(delta, activations[-k - 1].T), delta
    return 0.5 * np.linalg.norm(activations[-1] - y) ** 2, (nabla_w, nabla_b)


class Layer:
    def __init__(self, rng):
        self.calls = 0
        self.rng = rng


class Dense(Layer):
    """It learns as it goes backward."""

    def __init__(self, inputs, outputs, rng):
        super().__init__(rng)
        self.weights = rng.normal(size=(inputs, outputs))

    def forward(self, x):
        self.calls += 1
        self.mask = self.rng.random(x.shape) > 0.3
        self.input = x * self.mask
        self.output = np.maximum(self.input.dot(self.weights), 0)
        return self.output

    def backward(self, grad):
        grad = grad * (self.output > 0)
        passed = grad.dot(self.weights.T) * self.mask
        self.weights -= 0.1 * self.input.T.dot(grad)
        return passed


def cosine_forward(u, v):
    nu, nv = np.linalg.norm(u, axis=1), np.linalg.norm(v, axis=1)
    cos = np.sum(u * v, axis=1) / (nu * nv)
    return cos, (u, v, nu[:, None], nv[:, None], cos[:, None])


def cosine_backward(dout, cache):
    u, v, nu, nv, cos = cache
    g = dout[:, None]
    du = g * (v / (nu * nv) - cos * u / nu**2)
    dv = g * (u / (nu * nv) - cos * v / nv**2)
    return du, dv
