import numpy as np


def softmax_loss(z, labels):
    n = len(labels)
    e = np.exp(z - z.max(axis=1, keepdims=True))
    p = e / e.sum(axis=1, keepdims=True)
    E = -np.log(p[np.arange(n), labels]).mean()

    y = np.eye(z.shape[1])[labels]
    dz = (p - y) / n
    return E, dz
