import numpy as np

import autograd_lite as ag


def step(x, h, c, W, b):
    i, f, g, o = np.split(np.hstack([x, h]) @ W.T + b, 4, axis=1)
    c = ag.sigmoid(f) * c + ag.sigmoid(i) * np.tanh(g)
    return np.stack([ag.sigmoid(o) * np.tanh(c), c])


def check_lstm(student, rng):
    x, h, c = rng.normal(size=(5, 4)), rng.normal(size=(5, 3)), rng.normal(size=(5, 3))
    W, b = rng.normal(size=(12, 7)) / 2, rng.normal(size=12)
    pair = student.lstm_forward, student.lstm_backward
    return ag.check_layer(*pair, x, h, c, W, b, reference=step)
