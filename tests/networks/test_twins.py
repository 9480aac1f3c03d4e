"""A twin that takes a model's file predicts as the model does, or is refused."""

from array import array
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd_lite as ag
import nn

X = np.random.default_rng(0).normal(size=(6, 3))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


class Caching(nn.Module):
    def __init__(self, seed, keep):
        self.layer, self.keep = nn.Linear(3, 2, seed=seed), keep
        self.first, self.seen, self.named = None, [], {}

    def forward(self, x):
        self.keep(self, h := self.layer(x))
        return h


KEEPS = [
    lambda model, h: setattr(model, "last", h),
    lambda model, h: setattr(model, "first", h.detach()),
    lambda model, h: setattr(model, "seen", [h, 2 * h]),
    lambda model, h: model.named.update(h=h),
]
USES = [lambda m: None, lambda m: m(X), lambda m: m.predict(X), lambda m: m.predict(X[:2])]


@pytest.mark.filterwarnings("ignore:What was loaded holds no numbers for last")
@pytest.mark.parametrize("keep", KEEPS)
def test_cached_activations_never_stop_a_load(path, keep):
    for use in USES:
        use(model := Caching(0, keep))
        nn.save(path, model)
        for twins_use in USES:
            twins_use(twin := Caching(1, keep))
            nn.load(path, twin)
            assert_array_equal(twin.predict(X), model.predict(X))


class Holding(nn.Module):
    def __init__(self, held, use):
        self.held, self.use = held, use

    def forward(self, x):
        return self.use(self.held, x)


@pytest.mark.parametrize(
    ("make", "use"),
    [
        (lambda k: slice(k, k + 1), lambda held, x: x[:, held]),
        (lambda k: [range(k, k + 2)], lambda held, x: x[:, held[0]]),
        (lambda k: Fraction(1, k + 2), lambda held, x: x * float(held)),
        (lambda k: array("d", [k, 1, 2]), lambda held, x: x * np.array(held)),
        (lambda k: np.full(3, k).dot, lambda held, x: held(x.T)),
        (lambda k: pytest.importorskip("scipy.stats").norm(k), lambda held, x: held.pdf(x)),
        (lambda k: SimpleNamespace(f=["sin", "cos"][k]), lambda held, x: getattr(np, held.f)(x)),
        (lambda k: type("Table", (), {"row": np.full(3, k)})(), lambda held, x: x * held.row),
    ],
)
def test_what_no_file_holds_is_compared(path, make, use):
    nn.save(path, Holding(make(0), use))
    nn.load(path, Holding(make(0), use))
    with pytest.raises(ValueError, match=r"was not loaded.*but here it is"):
        nn.load(path, Holding(make(1), use))


def test_a_helpers_text_stays_out_of_the_file_and_may_differ_if_it_is_not_read(path):
    def model(token):
        return Holding(SimpleNamespace(f="arctan", token=token), lambda c, x: getattr(np, c.f)(x))

    nn.save(path, model("secret"))
    nn.load(path, twin := model("other"))
    assert twin.held.token == "other"
    assert b"secret" not in path.read_bytes()
    assert b"arctan" not in path.read_bytes()


def test_a_layer_of_the_class_and_a_scaled_parameter_are_saved(path):
    def model(seed):
        class Net(nn.Module):
            layer = nn.Linear(3, 2, seed=seed)

            def __init__(self):
                self.scale = 0.1 * nn.Parameter([seed + 1.0, 2.0])

            def forward(self, x):
                return self.layer(ag.tanh(x)) * self.scale

        return Net()

    nn.save(path, first := model(0))
    nn.load(path, twin := model(1))
    assert_array_equal(twin.predict(X), first.predict(X))
