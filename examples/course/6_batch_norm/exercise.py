import autograd_lite as ag


def batch_norm(x, gamma, beta, eps):
    return gamma * (x - x.mean(axis=0)) / (x.var(axis=0) + eps) ** 0.5 + beta


def check_batch_norm(student, rng):
    x, gamma, beta = rng.normal(1, 2, size=(5, 3)), rng.normal(size=3), rng.normal(size=3)
    pair = student.batch_norm_forward, student.batch_norm_backward
    # A large eps shows whether it is in the right place.
    return ag.check_layer(*pair, x, gamma, beta, 0.1, reference=batch_norm)
