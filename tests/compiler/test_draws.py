"""A draw from a NumPy generator is made afresh in each call, sample and step, as it is eagerly."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn

from ..engine.calls import CALLS, arguments_for

DRAWS = [
    lambda rng, x: x + rng.normal(),
    lambda rng, x: x * rng.random(x.shape) - rng.uniform(-1, 1, size=3),
    lambda rng, x: rng.normal(x, scale=np.abs(x) + 1),
    lambda rng, x: x[rng.permutation(3)] + x[rng.choice(3, p=[0.2, 0.3, 0.5])],
    lambda rng, x: (rng.poisson(4.0), x * rng.binomial(1, 0.5, 3))[1],
    lambda rng, x: ag.grad(lambda y: (y * y * rng.standard_normal(3)).sum())(x),
    lambda rng, x: ag.vmap(lambda y: y * rng.normal() + rng.random())(x),
    lambda rng, x: ag.scan(lambda total, y: (total + y * rng.normal(), total), 0.0, x)[1],
]


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
@pytest.mark.parametrize("draw", DRAWS)
def test_compiled_calls_get_the_numbers_of_eager_ones(jit, make, draw):
    ours, theirs = make(0), make(0)
    f = jit(lambda x: draw(ours, x))
    for call in range(6):
        x = np.arange(3.0) + call
        assert_allclose(f(x), draw(theirs, x))
        assert ours.random() == theirs.random()


@pytest.mark.parametrize("text", CALLS[:: 1 if "STRESS" in os.environ else 7])
def test_a_draw_goes_straight_into_any_function_and_its_gradient(text):
    f, (first, *others) = arguments_for(text)

    def loss(rng, *given):
        scale, *rest = given
        return ag.sum(ag.sin(f(rng.normal(first, 1e-3), *rest) * scale))

    ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
    slopes = ag.grad(lambda given, rng: loss(rng, *given))
    found = ag.jit(lambda given: slopes(given, ours))([0.5, *others])
    for x, y in zip(found, slopes([0.5, *others], theirs), strict=True):
        assert_allclose(x, y, 1e-7, 1e-9)


def test_a_model_trains_on_a_batch_that_is_drawn_in_the_step(jit):
    def losses(form):
        model, rng = nn.MLP([2, 8, 1], seed=0), np.random.default_rng(0)
        optimizer = nn.SGD(model.parameters(), 0.5)

        @form
        def step():
            optimizer.zero_grad()
            (loss := (model(rng.normal(size=(32, 2))) ** 2).mean()).backward()
            optimizer.step()
            return loss

        return [step().item() for _ in range(6)]

    assert_allclose(losses(jit), losses(lambda f: f))


def test_numpys_global_generator_is_drawn_from_too(jit):
    f = jit(lambda x: x + np.random.randn(2))
    np.random.seed(0)
    assert_array_equal([f(0.0), f(0.0)], np.random.RandomState(0).randn(2, 2))


def test_each_sample_and_each_step_gets_what_it_would_in_a_loop():
    rng, expected = np.random.default_rng(0), np.random.default_rng(0).normal(size=(2, 50))
    assert_array_equal(ag.vmap(lambda x: x + rng.normal())(np.zeros(50)), expected[0])
    assert_array_equal(ag.scan(lambda c, _: (c, rng.normal()), 0.0, length=50)[1], expected[1])
    fresh = ag.vmap(lambda x: x + np.random.default_rng().normal())(np.zeros(50))
    assert len(set(fresh)) == 50


class Denoiser(nn.Module):
    def __init__(self):
        self.layers = nn.Sequential(nn.Dropout(0.25, seed=1), nn.Linear(2, 2, seed=0))
        self.rng = np.random.default_rng(2)

    def forward(self, x):
        return self.layers(x + self.rng.normal(0, 0.3, x.shape))


def test_a_denoiser_trains_as_it_does_eagerly():
    x = np.random.default_rng(0).normal(size=(32, 2))
    weights = []
    for jit in (True, False):
        model = Denoiser()
        optimizer = nn.SGD(model.parameters(), 0.1)
        nn.fit(model, x, x, loss=nn.mse_loss, optimizer=optimizer, epochs=3, seed=0, jit=jit)
        weights.append(model.layers[1].weight.data)
    assert_allclose(*weights)


def test_a_step_that_draws_still_updates_its_state_in_place():
    pytest.importorskip("llvmlite", minversion="0.44")
    rng, w = np.random.default_rng(0), ag.zeros(3)
    step = ag.jit(lambda: setattr(w, "data", w.data + rng.normal()))
    assert len({(step(), w.data.ctypes.data) for _ in range(9)}) == 1


def test_a_call_that_fails_rewinds_its_generators(jit):
    model, twin = Denoiser(), Denoiser()
    f, x = jit(lambda x, labels: nn.cross_entropy(model(x), labels)), np.ones((1, 2))
    for label in (0, 1, 0):
        assert_allclose(f(x, np.array([label])).item(), nn.cross_entropy(twin(x), [label]).item())
        with pytest.raises(ValueError, match="outside"):
            f(x, np.array([7]))
