import autograd_lite as ag


def convolution(x, w, b, stride, pad):
    return ag.conv2d(x, w, b, stride=stride, padding=pad)


def judge(student, rng, stride, pad):
    x, w, b = rng.normal(size=(2, 2, 5, 7)), rng.normal(size=(4, 2, 3, 3)), rng.normal(size=4)
    pair = student.conv_forward, student.conv_backward
    return ag.check_layer(*pair, x, w, b, stride, pad, reference=convolution)


def check_convolution(student, rng):
    return judge(student, rng, stride=1, pad=0)


def check_stride_and_padding(student, rng):
    return judge(student, rng, stride=2, pad=1)
