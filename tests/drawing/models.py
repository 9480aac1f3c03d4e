"""Models as users write them. Each function gives its variables, among them the loss `E`."""

import numpy as np

import autograd_lite as ag
import nn


class Attention(nn.Module):
    def __init__(self, width, heads):
        self.heads = heads
        self.query, self.key, self.value, self.out = (
            nn.Linear(width, width, seed=seed) for seed in range(4)
        )

    def forward(self, x):
        length, width = x.shape
        q, k, v = (
            layer(x).reshape(length, self.heads, -1).transpose(1, 0, 2)
            for layer in (self.query, self.key, self.value)
        )
        weights = ag.softmax(q @ k.transpose(0, 2, 1) / (width / self.heads) ** 0.5, axis=-1)
        return self.out((weights @ v).transpose(1, 0, 2).reshape(length, width))


class Block(nn.Module):
    def __init__(self, width):
        self.norm1, self.attention = nn.LayerNorm(width), Attention(width, 2)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width, seed=5), ag.gelu, nn.Linear(4 * width, width, seed=6)
        )

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class Cell(nn.Module):
    def __init__(self):
        self.read, self.recur = nn.Linear(3, 8, seed=0), nn.Linear(8, 8, seed=1)

    def forward(self, x, h):
        return ag.tanh(self.read(x) + self.recur(h))


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape) / 2


def transformer():
    block, x, y = Block(16), normal(6, 16), np.arange(6)
    E = nn.cross_entropy(block(x), y)
    return locals()


def encoder():
    """A block with the library's own attention."""

    class Encoder(Block):
        def forward(self, x):
            h = self.norm1(x)
            x = x + self.attention(h, h, h)[0]
            return x + self.mlp(self.norm2(x))

    block, x = Encoder(8), normal(5, 2, 8)
    block.attention = nn.MultiheadAttention(8, 2, seed=0)
    E = (block(x) ** 2).mean()
    return locals()


def attention_head():
    x = normal(5, 8)
    Wq, Wk, Wv = (nn.Parameter(w) for w in normal(3, 8, 4))
    q, k, v = x @ Wq, x @ Wk, x @ Wv
    p = ag.softmax(q @ k.T / 2, axis=-1)
    E = ((p @ v) ** 2).mean()
    return locals()


def recurrent_loop():
    xs, h = normal(10, 4, 3), np.zeros((4, 8))
    Wx, Wh, b = (nn.Parameter(normal(*shape)) for shape in ((3, 8), (8, 8), (8,)))
    for t in range(10):
        h = ag.tanh(xs[t] @ Wx + h @ Wh + b)
    E = (h**2).mean()
    return locals()


def recurrent_cell():
    cell, xs, h = Cell(), normal(10, 4, 3), np.zeros((4, 8))
    for t in range(10):
        h = cell(xs[t], h)
    E = (h**2).mean()
    return locals()


def recurrent_scalars():
    w, u, h = ag.Value(0.9), ag.Value(0.5), ag.Value(0.1, requires_grad=False)
    for t in range(10):
        h = ag.tanh(w * h + u * (t / 10))
    E = (h - 1) ** 2
    return locals()


def two_layers():
    x, y = normal(2, 2), np.array([[1.0], [0.0]])
    W1, b1, W2, b2 = (nn.Parameter(normal(*shape)) for shape in ((3, 2), (3,), (1, 3), (1,)))
    z1 = x @ W1.T + b1
    a1 = ag.sigmoid(z1)
    z2 = a1 @ W2.T + b2
    a2 = ag.sigmoid(z2)
    E = ((a2 - y) ** 2).sum()
    return locals()


def classifier():
    model, x, y = nn.MLP([20, 12, 3], activation="relu", seed=0), normal(8, 20), np.arange(8) % 3
    E = nn.cross_entropy(model(x), y)
    return locals()


def neurons(sizes=(2, 2, 1)):
    model = nn.ScalarMLP(sizes, seed=0)
    E = nn.mse_loss(model([1.0, 0.5, -1.0][: sizes[0]]), [1.0])
    return locals()


def long_loop():
    xs, h, hs = normal(60, 1, 3), np.zeros((1, 4)), []
    Wx, Wh, b = (nn.Parameter(normal(*shape)) for shape in ((3, 4), (4, 4), (4,)))
    for t in range(60):
        h = ag.tanh(xs[t] @ Wx + h @ Wh + b)
        hs.append(h)
    E = (ag.stack(hs) ** 2).mean()
    return locals()


def lstm_loop():
    xs, h, c = normal(10, 1, 3), np.zeros((1, 2)), np.zeros((1, 2))
    W, U, b = (nn.Parameter(normal(*shape)) for shape in ((3, 8), (2, 8), (8,)))
    for t in range(10):
        z = xs[t] @ W + h @ U + b
        c = ag.sigmoid(z[:, :2]) * c + ag.sigmoid(z[:, 2:4]) * ag.tanh(z[:, 4:6])
        h = ag.sigmoid(z[:, 6:]) * ag.tanh(c)
    E = (h**2).mean()
    return locals()


def lstm():
    layer, xs = nn.LSTM(3, 2, seed=0), normal(10, 1, 3)
    hs, _ = layer(xs)
    E = (hs**2).mean()
    return locals()


def scanned():
    xs, h0, W = nn.Parameter(normal(5, 2)), nn.Parameter(normal(2)), nn.Parameter(normal(2, 2))
    h, _ = ag.scan(lambda h, x: (ag.tanh(W @ h + x),) * 2, h0, xs)
    E = (h**2).sum()
    return locals()


def convolution():
    x, K = nn.Parameter(normal(1, 1, 5, 5)), nn.Parameter(normal(2, 1, 2, 2))
    z = ag.conv2d(x, K)
    p = ag.max_pool2d(z, 2)
    q = ag.avg_pool2d(p, 2)
    E = (q**2).sum()
    return locals()
