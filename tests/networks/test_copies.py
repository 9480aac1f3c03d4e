"""A deep copy of a model has its own weights, even where only a function leads to them."""

import copy
import functools
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn

X = np.random.default_rng(0).normal(size=(4, 2))


class Net(nn.Module):
    def __init__(self, make):
        self.linear = nn.Linear(2, 2, seed=0)
        self.f = make(self)

    def forward(self, x):
        f = self.f
        while not callable(f):
            f = f[0]
        return f(x)


def recursive(model):
    layer, lock, weight = nn.Linear(2, 2, seed=1), threading.Lock(), nn.Parameter([1.0, 2.0])

    def f(x, depth=2, *, last=model.linear):
        with lock:
            x = layer(x) * weight
        return f(x, depth - 1) if depth else last(x)

    return f


def through_a_list(model):
    model.steps = steps = [lambda x: model.linear(x)]
    return lambda x: steps[0](x)


def through_a_tuple(model):
    model.steps = steps = (lambda x: model.linear(x), [])
    return lambda x: steps[0](x)


WAYS = {
    "self": lambda m: lambda x: m.linear(x),
    "a default": lambda m: lambda x, layer=m.linear: layer(x),
    "a method": lambda m: lambda x, f=m.linear.forward: f(x),
    "a nest": lambda m: ({0: [(lambda x: m.linear(x),)]},),
    "a chain": lambda m: nn.Sequential(ag.tanh, lambda x: m.linear(x)),
    "a partial": lambda m: functools.partial(lambda k, x: k * m.linear(x), 2),
    "vmap": lambda m: ag.vmap(lambda x: m.linear(x)),
    "vmap of a layer": lambda m: ag.vmap(m.linear),
    "jit": lambda m: ag.jit(lambda x: m.linear(x), backend="numpy"),
    "both": lambda m: ag.jit(ag.vmap(lambda x: m.linear(x)), backend="numpy"),
    "grad": lambda m: ag.grad(lambda x: m.linear(x).sum()),
    "recursion": recursive,
    "a list": through_a_list,
    "a tuple": through_a_tuple,
}


def shift(model):
    for leaf in model.parameters():
        leaf.data = leaf.data + 1


@pytest.mark.parametrize("make", WAYS.values(), ids=WAYS)
def test_a_copy_follows_its_own_weights(make):
    before = (model := Net(make)).predict(X)
    twin = copy.deepcopy(copy.deepcopy(model))
    assert twin.state_dict().keys() == model.state_dict().keys()
    shift(model)
    assert not np.allclose(model.predict(X), before)
    assert_allclose(twin.predict(X), before)
    shift(twin)
    assert_allclose(twin.predict(X), model.predict(X))


def test_a_function_that_leads_to_no_weights_or_only_to_a_trainer_is_shared():
    calls, model = [], Net(lambda m: ag.relu)
    trainer = SimpleNamespace(model=model, optimizer=nn.SGD(model.parameters(), 1), log=print)
    model.hooks = [lambda: calls.append(1), lambda: trainer.log]
    twin = copy.deepcopy(model)
    assert (twin.f, twin.hooks) == (ag.relu, model.hooks)


def test_functions_that_share_a_variable_share_its_copy():
    def make(model):
        count = 0

        def step():
            nonlocal count
            count += len(model.parameters())

        return step, lambda: (count, model)

    twin = copy.deepcopy(model := Net(make))
    twin.f[0]()
    assert (twin.f[1](), model.f[1]()) == ((2, twin), (0, model))
