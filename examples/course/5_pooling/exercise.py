import autograd_lite as ag


def judge(student, x, size, stride):
    pair = student.pool_forward, student.pool_backward
    return ag.check_layer(*pair, x, size, stride, reference=ag.max_pool2d)


def check_pooling(student, rng):
    return judge(student, rng.normal(size=(2, 3, 4, 6)), size=2, stride=2)


def check_overlapping_windows(student, rng):
    return judge(student, rng.normal(size=(2, 3, 4, 5)), size=3, stride=1)
