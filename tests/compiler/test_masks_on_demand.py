"""A compiled loop has no masks until a call meets a NaN that they would leave out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import autograd_lite as ag
import nn

CLEAN = np.random.default_rng(0).normal(size=(5, 4, 3))
PADDED = np.where(np.arange(5)[:, None, None] < 3, CLEAN, np.nan)


def states(w, xs):
    return ag.scan(lambda h, x: (new := ag.tanh(h @ w) * x, new), xs[0], xs)[1]


def learner(before=lambda x: x):
    layer, dropout = nn.Linear(3, 3, bias=False, seed=0), nn.Dropout(0.5, seed=0)
    optimizer = nn.Adam(layer.parameters(), 0.1)

    def step(x):
        outputs = states(layer.weight, dropout(before(x)))
        outputs[:3].sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        return outputs.grad

    return layer, step


def test_batches_with_and_without_a_nan_train_as_eager_code_does(jit):
    (twin, eager), (layer, step) = learner(), learner()
    step = jit(step)
    for x in (PADDED, CLEAN, PADDED, PADDED, CLEAN, CLEAN[:4], PADDED):
        assert_equal(step(x), eager(x))
    for found, right in zip(layer.parameters(), twin.parameters(), strict=True):
        assert np.isfinite(right.data).all()
        assert_allclose(found.data, right.data, atol=1e-9)


def test_a_call_gives_the_same_bits_after_one_that_met_a_nan(jit):
    w = np.random.default_rng(1).normal(size=(3, 3))
    gradient = jit(ag.grad(lambda w, xs: states(w, xs)[:3].sum()))
    first = gradient(w, CLEAN)
    assert_allclose(gradient(w, PADDED), first)
    assert_equal(gradient(w, CLEAN), first)


@pytest.mark.parametrize("x", [CLEAN, PADDED], ids=["clean", "padded"])
def test_a_primitive_runs_once_a_call(x, jit):
    calls = []
    step = jit(learner(ag.primitive(lambda x: calls.append(1) or x, lambda g, out, x: g))[1])
    step(x)
    calls.clear()
    step(x)
    assert calls == [1]
