"""Whatever a model holds, and however, is trained, switched, saved and told from another's."""

import argparse
import enum
import functools
import itertools
import logging
from collections import deque
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import autograd_lite as ag
import nn

from .test_whole_state import KEEPERS, X, Y, either_way

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@dataclass(frozen=True)
class Frozen:
    part: object


class Helper:
    def __init__(self, part):
        self.part = part


def far(part):
    return Helper(Helper(Helper(Helper(Helper(part)))))


WAYS = KEEPERS | {
    "an attribute": (lambda part: part, lambda x: x),
    "a tuple": (lambda part: (part, len), lambda x: x[0]),
    "a dict": (lambda part: {3: part}, lambda x: x[3]),
    "a deque": (lambda part: deque([part]), lambda x: x[0]),
    "a dataclass": (Frozen, lambda x: x.part),
    "a namespace": (lambda part: SimpleNamespace(part=part), lambda x: x.part),
    "a helper's class": (lambda part: type("Kit", (), {"part": part})(), lambda x: x.part),
    "helpers in helpers": (far, lambda x: x.part.part.part.part.part),
}
WAYS["an array of objects"] = (lambda part: np.array([part, None], object), lambda x: x[0])
every_way = pytest.mark.parametrize("way", WAYS)


def keeping(way, part, use):
    keep, take = WAYS[way]

    class Keeping(nn.Module):
        def __init__(self):
            self.linear, self.kept = nn.Linear(2, 1, seed=0), keep(part)
            self.log = logging.getLogger("training")

        def forward(self, x):
            return self.linear(x) + use(take(self.kept), x)

    return Keeping()


def fit(model, x=X, y=Y, **options):
    options = {"batch_size": 4, "seed": 0, "jit": False, **options}
    return nn.fit(model, x, y, optimizer=nn.SGD(model.parameters(), 0.05), **options)


@every_way
def test_a_layer_trains_and_changes_mode_wherever_it_is_kept(way):
    def trained(way):
        model = keeping(way, layer := nn.Linear(2, 1, seed=1), lambda layer, x: layer(x))
        fit(model)
        assert len(model.parameters()) == len(model.state_dict()) == 4
        assert model.modules() == [model, model.linear, layer]
        assert not model.eval().training and not layer.training
        return layer.weight.data

    assert_equal(trained(way), trained("an attribute"))
    assert (trained(way) != nn.Linear(2, 1, seed=1).weight.data).all()


@either_way
def test_a_layer_that_the_class_holds_trains_like_one_of_the_instance(jit):
    class Net(nn.Module):
        made = []  # noqa: RUF012
        layer, dropouts = nn.Linear(2, 1, seed=0), (nn.Dropout(0.2),)

        def __init__(self):
            self.made.append(self)
            self.gain = nn.Parameter(1.0)

        def forward(self, x):
            return self.layer(self.dropouts[0](x)) * self.gain

    class Twin(nn.Module):
        forward = Net.forward

    model, twin, _ = Net(), Twin(), Net()
    assert list(model.state_dict()) == ["gain", "layer.weight", "layer.bias"]
    twin.gain = nn.Parameter(1.0)
    twin.layer, twin.dropouts = nn.Linear(2, 1, seed=0), (nn.Dropout(0.2),)
    assert fit(model, epochs=2, jit=jit) == fit(twin, epochs=2, jit=jit)
    assert_equal(model.state_dict(), twin.state_dict())
    assert not model.eval().dropouts[0].training


@pytest.mark.parametrize("way", [way for way in WAYS if way != "a helper's class"])
@pytest.mark.parametrize("make", [lambda rng: rng.normal(size=(2, 1)), lambda rng: rng.normal()])
def test_plain_arrays_and_numbers_come_back_wherever_they_are_kept(way, make, tmp_path):
    def use(plain, x):
        return np.sum(x.T * plain, 0)[:, None]

    model, twin = (keeping(way, make(np.random.default_rng(seed)), use) for seed in (0, 1))
    nn.save(tmp_path / "model", model)
    nn.load(tmp_path / "model", twin)
    assert_equal(twin.predict(X), model.predict(X))
    assert list(twin.state_dict()) == ["linear.weight", "linear.bias"]


def test_plain_data_keeps_its_types_and_may_be_absent_from_the_twin(tmp_path):
    model, twin = nn.Linear(1, 1).eval(), nn.Linear(1, 1)
    data = {
        "mask": np.array([[True, False]]),
        "rate": np.float32(0.1),
        "words": {("a", 1): [None, float("inf")], 2: {3}},
        "recent": deque([1.5], maxlen=2),
        "activation": "relu",
        "phase": 1j,
    }
    data["mean"] = ag.Tensor([0.5])
    vars(model).update(data)
    nn.save(tmp_path / "model", model)
    nn.load(tmp_path / "model", twin)
    assert {name: repr(getattr(twin, name)) for name in data} == {
        k: repr(x) for k, x in data.items()
    }
    assert twin.training


def test_an_array_too_large_for_the_header_comes_back_too(tmp_path, monkeypatch):
    monkeypatch.setattr("nn.checkpoints.saving._ROOM_IN_THE_HEADER", 1000)
    model, twin = nn.Linear(1, 1), nn.Linear(1, 1)
    model.table = np.arange(4_000.0)
    nn.save(tmp_path / "model", model)
    nn.load(tmp_path / "model", twin)
    assert np.array_equal(twin.table, model.table)
    assert int.from_bytes((tmp_path / "model").read_bytes()[:8], "little") < model.table.nbytes


def test_loading_leaves_what_the_program_shares_with_the_model_alone(tmp_path):
    def build(n):
        shared = np.full(2, n), {"epochs": n}, Helper(n), argparse.Namespace(epochs=n)
        model = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
        for layer in model:
            layer.array, layer.settings, layer.config, layer.args = shared
        return model, shared

    nn.save(tmp_path / "model", build(1)[0])
    twin, (array, settings, config, args) = build(2)
    nn.load(tmp_path / "model", twin)
    assert [(x.array[0], x.settings["epochs"], x.config.part) for x in twin] == [(1, 1, 1)] * 2
    assert (array[0], settings["epochs"], config.part, args.epochs) == (2, 2, 2, 2)


def test_a_trainer_that_the_model_knows_is_no_part_of_it():
    model, critic = nn.Linear(1, 1), nn.Linear(1, 1)
    model.trainer = Helper(critic)
    model.trainer.optimizer = nn.SGD(critic.parameters(), 0.1)
    assert len(model.parameters()) == 4
    model.trainer.model = model
    assert model.parameters() == [model.weight, model.bias]


def test_a_block_whose_function_names_the_whole_model_does_not_own_it():
    class Whole(nn.Module):
        def __init__(self):
            self.head, self.scale = nn.Linear(1, 1), 2.0
            self.block = nn.Sequential(nn.Linear(1, 1), lambda x: x * self.scale, self.squash)

        def squash(self, x):
            return ag.tanh(x)

    model = Whole()
    assert model.block.eval().parameters() == model.block[0].parameters()
    assert model.training and model.head.training and len(model.parameters()) == 4


def test_a_weight_that_a_closure_or_a_compiled_function_shares_has_one_key():
    layer, hidden = nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False)
    model = nn.Sequential(lambda x: x @ layer.weight, layer, ag.jit(lambda x: hidden(x)))
    model.predict(X)
    assert list(model.state_dict()) == ["layers.1.weight", "layers.2.__wrapped__.hidden.weight"]


def test_a_state_without_a_helpers_tensor_loads_with_a_warning():
    model = keeping("a dataclass", kept := ag.Tensor(3.0), None)
    with pytest.warns(UserWarning, match="no numbers for kept.part"):
        model.load_state_dict({"linear.weight": [[1, 2]], "linear.bias": [5]})
    assert (kept.item(), model.linear.bias.item()) == (3, 5)


def test_a_diverging_epoch_puts_back_an_array_that_was_overwritten():
    def use(total, x):
        total += 1
        return 0.0

    model = keeping("a dataclass", total := np.zeros(1), use)
    optimizer = nn.SGD(model.parameters(), 1e200)
    nn.fit(model, X, Y, optimizer=optimizer, epochs=0)
    before = total.copy()
    with pytest.raises(FloatingPointError), np.errstate(all="ignore"):
        nn.fit(model, X, Y, optimizer=optimizer, batch_size=2, jit=False)
    assert total == before


class Swish(nn.Module):
    def forward(self, x):
        return ag.silu(x)


Side = enum.Enum("Side", ["LEFT", "RIGHT"])


class Holding(nn.Linear):
    def parts(self):
        return self.side, self.f, self.scale, self.scale.part


def holding(**attributes):
    vars(model := Holding(2, 2)).update(attributes)
    return model


@pytest.mark.parametrize(
    ("saved", "other", "message"),
    [
        (nn.Tanh(), nn.ReLU(), "model.layers.1 is Tanh, but here it is ReLU"),
        (Swish(), nn.Identity(), "is Swish, but here it is Identity"),
        (nn.Sequential(nn.ReLU()), nn.Sequential(), "layers.1.layers.0 is ReLU"),
        (nn.Sequential(), nn.Sequential(nn.Softmax()), "here it is Softmax"),
        (nn.Conv2d(1, 1, 3, stride=2), nn.Conv2d(1, 1, 3), r"stride is \[2, 2\]"),
        (nn.MultiheadAttention(4, 2), nn.MultiheadAttention(4, 1), "num_heads is 2"),
        (nn.LSTM(1, 1, batch_first=True), nn.LSTM(1, 1), "batch_first is True"),
        (nn.RNN(1, 1, 1, "relu"), nn.RNN(1, 1), "nonlinearity is relu"),
        (nn.LayerNorm(2, eps=0.1), nn.LayerNorm(2), "eps is 0.1"),
        (nn.LeakyReLU(0.2), nn.LeakyReLU(), "negative_slope is 0.2"),
        (nn.Upsample(4, mode="bilinear"), nn.Upsample(4), "mode is bilinear"),
        (*(nn.MLP([1, 1], activation=f) for f in (nn.Tanh(), nn.ReLU())), "activation is Tanh"),
        (holding(side=Side.LEFT), holding(side=Side.RIGHT), "side is LEFT"),
        (holding(f=ag.tanh), holding(f=np.sin), "f is tanh, but here it is sin"),
    ],
)
def test_another_model_is_refused_unless_the_weights_alone_are_asked_for(
    saved, other, message, tmp_path
):
    model, twin = (nn.Sequential(nn.Linear(2, 2), layer) for layer in (saved, other))
    nn.save(tmp_path / "model", model)
    before = twin.state_dict()
    with pytest.raises(ValueError, match=message):
        nn.load(tmp_path / "model", twin)
    assert_equal(twin.state_dict(), before)
    nn.load(tmp_path / "model", twin, weights_only=True)
    assert_equal(twin.state_dict(), model.state_dict())


def test_settings_for_training_alone_are_neither_compared_nor_restored(tmp_path):
    def build(p):
        return nn.Sequential(nn.Dropout(p), nn.BatchNorm1d(2, momentum=p), nn.GRU(2, 2, dropout=p))

    nn.save(tmp_path / "model", build(0.5))
    nn.load(tmp_path / "model", twin := build(0.0))
    assert (twin[0].p, twin[1].momentum, twin[2].dropout) == (0, 0, 0)
    nn.save(tmp_path / "model", nn.MLP([2, 1]))
    nn.load(tmp_path / "model", nn.ScalarMLP([2, 1]))


def test_a_librarys_object_with_other_numbers_is_refused(tmp_path):
    pandas = pytest.importorskip("pandas")
    scaler = pytest.importorskip("sklearn.preprocessing").StandardScaler
    pipeline = pytest.importorskip("sklearn.pipeline").make_pipeline
    for make in (
        lambda x: scaler().fit(x),
        lambda x: Helper(pipeline(scaler()).fit(x)),
        lambda x: pandas.DataFrame(x).mean(),
        np.ma.array,
    ):
        nn.save(tmp_path / "model", holding(scale=make(X)))
        nn.load(tmp_path / "model", holding(scale=make(X)))
        with pytest.raises(ValueError, match=r"model\.scale\S* is a .*set it as it was"):
            nn.load(tmp_path / "model", holding(scale=make(X + 1)))


@pytest.mark.parametrize("by_file", [True, False])
def test_an_optimizers_state_follows_its_parameters_in_any_order(by_file, tmp_path):
    def step(model, optimizer):
        (model.a + 20 * model.b).backward()
        optimizer.step()
        optimizer.zero_grad()

    first, second = nn.Module(), nn.Module()
    for model in (first, second):
        model.a, model.b = nn.Parameter(0.0), nn.Parameter(0.0)
    step(first, saved := nn.SGD([first.a, first.b], 0.1, momentum=0.5))
    optimizer = nn.SGD([second.b, second.a], 0.1, momentum=0.5)
    if by_file:
        nn.save(tmp_path / "run", first, optimizer=saved)
        nn.load(tmp_path / "run", second, optimizer=optimizer)
    else:
        second.load_state_dict(first.state_dict())
        optimizer.load_state_dict(saved.state_dict())
    step(second, optimizer)
    assert_allclose([second.a.item(), second.b.item()], [-0.25, -5])


def noisy(error):
    return error + 0.01 * np.random.default_rng().normal()


class Penalised(nn.Module):
    def __init__(self, penalty):
        self.penalty = penalty

    def forward(self, a, y):
        return noisy(nn.mse_loss(a, y) + (self.penalty * a * a).sum())


def with_penalty(a, y, penalty):
    return Penalised(penalty)(a, y)


@pytest.mark.parametrize("kind", [float, ag.Tensor, lambda x: np.full((4, 1), x)])
@pytest.mark.parametrize(
    "make",
    [
        Penalised,
        lambda penalty: lambda a, y: with_penalty(a, y, penalty),
        lambda penalty: lambda a, y, k=penalty: with_penalty(a, y, k),
        lambda penalty: functools.partial(with_penalty, penalty=penalty),
    ],
)
def test_a_loss_with_another_number_is_refused_even_if_it_is_noisy(make, kind, tmp_path):
    for epochs in (1, 2):
        fit(nn.Linear(2, 1), loss=make(kind(0.001)), epochs=epochs, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match=r"loss.* was .*, and is now"):
        fit(nn.Linear(2, 1), loss=make(kind(1.0)), epochs=3, checkpoint=tmp_path / "run")


def test_an_edit_to_forward_or_the_loss_is_noticed_and_nothing_changes(tmp_path):
    def run(f=ag.tanh, config=None, **options):
        config = {"epochs": 1, "penalty": 0.1} | (config or {})

        def loss(a, y):
            return nn.mse_loss(a, y) + config["penalty"] * abs(a).mean()

        kind = type("Net", (nn.Sequential,), {"forward": lambda self, x: f(self[1](self[0](x)))})
        models.append(kind(nn.Dropout(0.1), nn.Linear(2, 1, seed=0)))
        fit(models[-1], loss=loss, epochs=config["epochs"], checkpoint=tmp_path / "run")

    models = []
    run()
    for edit in ({"f": ag.sin}, {"config": {"penalty": 0.1001}}):
        with pytest.raises(ValueError, match="forward or the loss has been edited"):
            run(**edit)
        assert_equal(models[-1][1].state_dict(), nn.Linear(2, 1, seed=0).state_dict())
    run(config={"epochs": 2})


SCRIPT = """
rng, level, dropout = np.random.default_rng(0), ag.Tensor(1.0), nn.Dropout(0.2)
np.random.seed(0)

class Sampling(nn.Linear):
    def forward(self, x):
        return super().forward(x + noise(x.shape))

def noise(shape):
    return 0.1 * (rng.normal(size=shape) + np.random.normal())

def annealed():
    steps, log = 0, []
    def loss(a, y):
        nonlocal steps
        steps += 1
        log.append(steps)
        level.data = 0.9 * level.data + 0.1 * a.data.mean() ** 2
        return nn.mse_loss(dropout(a), y) / level + steps * abs(a).mean() / 100
    return loss
"""


def test_global_generators_and_tensors_and_a_losss_counter_are_resumed(tmp_path):
    def run(epochs, checkpoint):
        exec(SCRIPT, script := {"np": np, "ag": ag, "nn": nn, "__name__": "script"})
        options = {"loss": script["annealed"](), "epochs": epochs, "checkpoint": checkpoint}
        return fit(script["Sampling"](2, 1, seed=0), **options)

    run(2, tmp_path / "run"), run(3, tmp_path / "run")
    assert run(5, tmp_path / "run") == run(5, None)


def test_compiled_noise_from_the_models_generator_is_eagers_and_is_resumed(tmp_path):
    def run(epochs, jit, checkpoint=None):
        rng = np.random.default_rng(0)
        model = keeping("a dataclass", rng, lambda rng, x: rng.normal(size=(len(x), 1)))
        del model.log
        return fit(model, epochs=epochs, jit=jit, checkpoint=checkpoint).loss

    run(2, True, tmp_path / "run")
    assert run(4, True, tmp_path / "run") == run(4, True) == pytest.approx(run(4, False))


@either_way
def test_the_seed_covers_a_dropout_that_only_a_closure_holds(jit):
    def run():
        inner, outer = nn.Dropout(), nn.Dropout()
        model = nn.Sequential(lambda x: inner(x), nn.Linear(2, 1, seed=0))
        return fit(model, loss=lambda a, y: nn.mse_loss(outer(a), y), jit=jit)

    assert run() == run()


@pytest.mark.parametrize(
    "transform",
    [
        *(ag.vmap, ag.jacobian, ag.elementwise_grad, ag.value_and_grad),
        lambda layer: ag.jit(ag.vmap(layer)),
        lambda layer: ag.primitive(lambda x: layer.predict(x), lambda g, out, x: g),
    ],
)
def test_a_layer_is_found_behind_a_transform(transform, tmp_path):
    layer, other = nn.Linear(2, 1, seed=0), nn.Linear(2, 1, seed=1)
    model = holding(f=transform(layer))
    assert model.eval().parameters()[2:] == layer.parameters() and not layer.training
    nn.save(tmp_path / "model", model)
    nn.load(tmp_path / "model", holding(f=transform(other)))
    assert_equal(other.state_dict(), layer.state_dict())


@pytest.mark.parametrize(
    "hide",
    [
        lambda x: {x: 1.0},
        lambda x: {1: x}.values(),
        lambda x: itertools.cycle([x]),
        lambda x: (part for part in [x]),
        lambda x: pytest.importorskip("pandas").Series({"a": [x]}),
    ],
)
@pytest.mark.parametrize("part", [nn.Dropout(), nn.Parameter([1.0])])
def test_a_layer_that_has_no_name_is_refused(hide, part):
    model = holding(kept=hide(part))
    for call in (model.parameters, model.eval, model.state_dict):
        with pytest.raises(TypeError, match=f"kept holds a {type(part).__name__} where it has no"):
            call()
    model.part = part
    model.eval()


def test_a_trainers_iterator_is_no_part_of_the_model():
    model = nn.Linear(1, 1)
    model.batches = iter([model, nn.Linear(1, 1)])
    assert len(model.parameters()) == 2
