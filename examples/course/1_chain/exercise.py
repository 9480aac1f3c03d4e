import autograd_lite as ag


def error(w, x, y):
    return (ag.sigmoid(w[1] * ag.sigmoid(w[0] * x)) - y) ** 2


def check_chain(student, rng):
    w, x, y = rng.normal(size=2), rng.uniform(1.2, 2), rng.random()
    return ag.check_loss(student.chain, w, x, y, reference=error)
