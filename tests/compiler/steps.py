"""What the tests of compiled steps share."""

import functools

import autograd_lite as ag
import nn

# Native code has a test of the guards on top of Python's, so it is the one to try where it exists.
strict_jit = functools.partial(ag.jit, backend=ag.jit(abs).backend)


def training_step(model, optimizer, loss=nn.mse_loss):
    def step(x, y):
        error = loss(model(x), y)
        error.backward()
        optimizer.step()
        optimizer.zero_grad()
        return error

    return step
