"""A 2-16-16-1 ReLU network on 100 points, with one node a number: the loss and its gradient."""

import functools
import gc

import numpy as np
from workloads import starting_weights

SIZES = (2, 16, 16, 1)
POINTS = np.random.default_rng(1).uniform(-1, 1, (100, 2)).tolist()
WEIGHTS = np.concatenate([w.ravel() for w in starting_weights(SIZES, float)]) + 0.01


def loss(weights, inputs, relu):
    total = 0.0
    for point, a in zip(POINTS, inputs, strict=True):
        start = 0
        for n_out in SIZES[1:]:
            biases, z = start + n_out * len(a), []
            for j in range(n_out):
                row = weights[start + j * len(a) : start + (j + 1) * len(a)]
                z.append(sum((w * x for w, x in zip(row, a, strict=True)), weights[biases + j]))
            a, start = z if n_out == 1 else list(map(relu, z)), biases + n_out
        total = total + (a[0] - point[0] * point[1]) ** 2
    return total / len(POINTS)


def eager(module, collector=True):
    value = __import__(module, fromlist=["Value"]).Value
    weights = [value(w) for w in WEIGHTS.tolist()]
    if not collector:
        gc.disable()

    def run():
        for w in weights:
            w.grad = 0.0
        total = loss(weights, [list(map(value, point)) for point in POINTS], value.relu)
        total.backward()
        return total.data, [w.grad for w in weights]

    return run


def compiled(backend):
    import autograd_lite as ag

    f = ag.jit(ag.value_and_grad(lambda w: loss(list(w), POINTS, ag.relu)), backend=backend)
    return functools.partial(f, WEIGHTS.tolist())


def casadi_machine():
    import casadi

    w = casadi.SX.sym("w", len(WEIGHTS))
    total = loss(casadi.vertsplit(w), POINTS, lambda z: casadi.fmax(z, 0))
    f = casadi.Function("f", [w], [total, casadi.densify(casadi.gradient(total, w))], {"cse": True})
    # Buffers spare CasADi the conversion of its arguments and results.
    (buffer, evaluate), value, gradient = f.buffer(), np.empty(1), np.empty(len(WEIGHTS))
    buffer.set_arg(0, memoryview(WEIGHTS))
    buffer.set_res(0, memoryview(value))
    buffer.set_res(1, memoryview(gradient))

    def run(alive=(f, buffer)):
        evaluate()
        return value[0], gradient

    return run


CONTENDERS = {
    "Value": functools.partial(eager, "autograd_lite"),
    "Value, collector off": functools.partial(eager, "autograd_lite", collector=False),
    "micrograd": functools.partial(eager, "micrograd.engine"),
    "micrograd, collector off": functools.partial(eager, "micrograd.engine", collector=False),
    "jit": functools.partial(compiled, "native"),
    "jit on NumPy": functools.partial(compiled, "numpy"),
    "CasADi": casadi_machine,
}
