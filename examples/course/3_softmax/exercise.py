import numpy as np

import autograd_lite as ag


def cross_entropy(z, labels):
    return -ag.log_softmax(z, axis=1)[np.arange(len(z)), labels].mean()


def check_softmax(student, rng):
    z, labels = rng.normal(size=(5, 3)), rng.integers(3, size=5)
    return ag.check_loss(student.softmax_loss, z, labels, reference=cross_entropy)


def check_large_scores(student, rng):
    z, labels = 1000 + rng.normal(size=(5, 3)), rng.integers(3, size=5)
    return ag.check_loss(student.softmax_loss, z, labels, reference=cross_entropy)
