"""All that a run steps or holds is saved, resumed and rolled back, and no thread disturbs it."""

import errno
import functools
import random
import subprocess
import sys
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_equal

import autograd_lite as ag
import nn

X = np.random.default_rng(0).normal(size=(12, 2))
Y = X[:, :1] * 3
either_way = pytest.mark.parametrize("jit", [False, True])


class Centred(nn.Module):
    """Keeps a running mean, in each of the ways that people do."""

    def __init__(self, way):
        self.way, self.count = way, 0
        self.linear, self.dropout = nn.Linear(2, 1, seed=0), nn.Dropout(0.2, seed=0)
        self.mean = None if way == "born late" else ag.Tensor([0.0])
        self.helper = SimpleNamespace(means={"z": ag.Tensor([0.0])})

    def forward(self, x):
        z = self.linear(self.dropout(x))
        if self.training:
            self.note(z.mean(0).detach())
        return z - 0.1 * self.current()

    def current(self):
        return self.helper.means["z"] + (0.0 if self.mean is None else self.mean)

    def note(self, new):
        if self.way == "assigned":
            self.mean.data = 0.9 * self.mean.data + 0.1 * new.data
        elif self.way == "in place":
            self.mean.data[...] = 0.9 * self.mean.data + 0.1 * new.data
        elif self.way == "in a helper":
            self.helper.means["z"].data = 0.9 * self.current().data + 0.1 * new.data
        else:
            self.count += 1
            self.mean = self.current() + (new - self.current()) / self.count


class Run:
    def __init__(self, way="assigned"):
        self.model, self.shift, self.scale = Centred(way), ag.Value(0.0), nn.Parameter([1.0])
        self.optimizer = nn.Adam([*self.model.parameters(), self.shift, self.scale], 0.05)

    def fit(self, y=Y, **options):
        shift, scale = self.shift, self.scale

        def loss(a, y):
            return nn.mse_loss(a * scale + shift, y)

        options = {"batch_size": 4, "seed": 0, "jit": False, "loss": loss, **options}
        return nn.fit(self.model, X, y, optimizer=self.optimizer, **options)

    def state(self):
        model = self.model
        numbers = model.current().data, model.count, self.shift.data, self.scale.data.copy()
        stream = model.dropout.generator.bit_generator.state
        return numbers, stream, model.state_dict(), self.optimizer.state_dict()


every_way = pytest.mark.parametrize(
    ("way", "jit"),
    [(way, False) for way in ("assigned", "in place", "in a helper", "replaced", "born late")]
    + [("assigned", True), ("in a helper", True)],
)


@every_way
def test_a_resumed_run_ends_like_an_unbroken_one(way, jit, tmp_path):
    whole = (unbroken := Run(way)).fit(epochs=6, jit=jit)
    Run(way).fit(epochs=3, jit=jit, checkpoint=tmp_path / "run")
    resumed = Run(way)
    assert resumed.fit(epochs=6, jit=jit, checkpoint=tmp_path / "run") == whole
    assert_equal(resumed.state(), unbroken.state())


@every_way
@pytest.mark.parametrize("epochs_before", [0, 2])
def test_a_diverging_epoch_is_undone_wholly(way, jit, epochs_before):
    (run := Run(way)).fit(epochs=epochs_before, jit=jit)
    run.optimizer.lr = 1e200
    before = run.state()
    with pytest.raises(FloatingPointError, match="in epoch 1"), np.errstate(all="ignore"):
        run.fit(jit=jit, seed=None)
    assert_equal(run.state(), before)


@dataclass(slots=True)
class Slotted:
    part: object

    def get(self):
        return self.part


class Tagged(dict):
    def __init__(self, part):
        self.part = part


# Each keeps a part, and gives it back when it is passed to the second function.
KEEPERS = {
    "slots": (Slotted, lambda x: x.part),
    "a dict's attribute": (Tagged, lambda x: x.part),
    "a read-only mapping": (lambda part: MappingProxyType({"a": part}), lambda x: x["a"]),
    "an array of objects": (lambda part: np.array([part]), lambda x: x[0]),
    "a closure": (lambda part: lambda: part, lambda x: x()),
    "a default": (lambda part: lambda kept=part: kept, lambda x: x()),
    "a partial": (lambda part: functools.partial(lambda x: x, part), lambda x: x()),
    "a method": (lambda part: Slotted(part).get, lambda x: x()),
}


def resumed_and_unbroken(run, path):
    """The losses of two runs. `run` gives a new model and `fit`'s options."""

    def losses(epochs, checkpoint):
        model, options = run()
        options = {"optimizer": nn.SGD(model.parameters(), 0.05), "batch_size": 4, **options}
        return nn.fit(model, X, Y, epochs=epochs, seed=0, checkpoint=checkpoint, **options).loss

    losses(2, path)
    return losses(5, path), losses(5, None)


@pytest.mark.parametrize(("keep", "take"), KEEPERS.values(), ids=KEEPERS)
def test_state_is_found_wherever_a_model_keeps_it(keep, take, tmp_path):
    class Keeping(nn.Module):
        def __init__(self):
            self.linear, self.kept = nn.Linear(2, 1, seed=0), keep(Centred("assigned"))

        def forward(self, x):
            return self.linear(x) + take(self.kept)(x)

    resumed, unbroken = resumed_and_unbroken(lambda: (Keeping(), {"jit": False}), tmp_path / "run")
    assert resumed == unbroken
    model = Keeping()
    with pytest.raises(FloatingPointError), np.errstate(all="ignore"):
        nn.fit(model, X, Y, optimizer=nn.SGD(model.parameters(), 1e200), batch_size=4, jit=False)
    assert take(model.kept).mean.data == 0


@either_way
def test_what_a_loss_closes_over_is_resumed(jit, tmp_path):
    def run():
        level, dropout = ag.Tensor(1.0), nn.Dropout(0.3)

        def loss(a, y):
            error = nn.mse_loss(dropout(a), y)
            level.data = 0.9 * level.data + 0.1 * error.data
            return error / level

        dropout.generator = np.random.default_rng(0)
        return nn.Linear(2, 1, seed=0), {"loss": loss, "jit": jit}

    resumed, unbroken = resumed_and_unbroken(run, tmp_path / "run")
    assert resumed == unbroken


def test_the_generators_deques_and_sets_of_optimizers_and_schedulers_are_resumed(tmp_path):
    class Langevin(nn.Optimizer):
        def update(self, theta, grad):
            return (theta - self.lr * (grad + self.noise.normal(size=theta.shape)),)

    class Windowed(nn.Scheduler):
        def next_lr(self, metric):
            self.recent.append(metric)
            self.seen.add((self.epoch, "ended"))
            return 0.1 / (sum(self.recent) + len(self.seen))

    def run():
        optimizer = Langevin((model := nn.Linear(2, 1, seed=0)).parameters(), 0.05)
        optimizer.noise, scheduler = np.random.default_rng(0), Windowed(optimizer)
        scheduler.recent, scheduler.seen = deque(maxlen=3), set()
        return model, {"optimizer": optimizer, "scheduler": scheduler, "jit": False}

    resumed, unbroken = resumed_and_unbroken(run, tmp_path / "run")
    assert resumed == unbroken
    scheduler = run()[1]["scheduler"]
    scheduler.load_state_dict({"initial_lr": 0.05, "epoch": 3, "lr": 0.01})  # the first release's
    assert (scheduler.epoch, scheduler.recent) == (3, deque())


def test_weights_that_an_epochs_last_step_spoils_are_rolled_back():
    model = nn.Linear(2, 1, seed=0)
    before, optimizer = model.state_dict(), nn.SGD(model.parameters(), 0.1)
    with pytest.raises(FloatingPointError, match="in epoch 1"):  # the slope is ∞ · 0
        nn.fit(model, X, Y, optimizer=optimizer, epochs=3, loss=lambda a, y: ag.sqrt(a * 0).sum())
    assert_equal(model.state_dict(), before)


def test_a_loss_that_is_a_module_is_resumed_too(tmp_path):
    class Drifting(nn.Module):
        def __init__(self):
            self.offset = ag.Tensor(0.0)

        def forward(self, a, y):
            self.offset.data = self.offset.data + 0.1
            return nn.mse_loss(a + self.offset, y)

    Run().fit(epochs=1, loss=Drifting(), checkpoint=tmp_path / "run")
    resumed = Run().fit(epochs=2, loss=Drifting(), checkpoint=tmp_path / "run")
    assert resumed == Run().fit(epochs=2, loss=Drifting())


def test_save_and_load_carry_what_is_stepped_and_refuse_another_shape(tmp_path):
    (run := Run("in a helper")).fit(epochs=2)
    nn.save(tmp_path / "run", run.model, optimizer=run.optimizer)
    nn.load(tmp_path / "run", (fresh := Run()).model, optimizer=fresh.optimizer)
    assert_equal(fresh.state(), run.state())

    (other := Run()).model.helper.means["z"] = ag.Tensor([0.0, 0.0])
    before = other.state()
    with pytest.raises(ValueError, match=r"helper.means.z has shape \(1,\) in the state"):
        nn.load(tmp_path / "run", other.model, optimizer=other.optimizer)
    assert_equal(other.state(), before)


def test_the_state_of_one_parameter_is_not_given_to_another(tmp_path):
    model, extra = nn.Linear(2, 1), nn.Parameter([5.0])
    nn.save(tmp_path / "run", model, optimizer=nn.SGD(model.parameters(), 0.1))
    with pytest.raises(ValueError, match="has bias, and lacks a leaf outside the model"):
        nn.load(tmp_path / "run", model, optimizer=nn.SGD([model.weight, extra], 0.1))


@pytest.mark.parametrize(("locked", "message"), [(2, "Training goes on"), (3, "the last epoch")])
def test_a_locked_checkpoint_does_not_end_the_run(locked, message, tmp_path, monkeypatch, capsys):
    replace, calls = Path.replace, []

    def as_on_windows(draft, file):
        calls.append(file)
        if len(calls) == locked:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, file)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.warns(UserWarning, match=f"Epoch {locked} was not saved.*{message}"):
        assert Run().fit(epochs=3, checkpoint=tmp_path / "run") == Run().fit(epochs=3)
    assert Run().fit(epochs=4, checkpoint=tmp_path / "run") == Run().fit(epochs=4)
    assert f"after epoch {5 - locked} of 4" in capsys.readouterr().err


def test_fit_needs_safetensors_only_for_a_checkpoint():
    program = """if True:
        import sys
        sys.modules["safetensors"] = None
        import nn
        model = nn.Linear(1, 1)
        nn.fit(model, [1, 2], [2, 4], optimizer=nn.SGD(model.parameters(), 0.1), jit=False)
    """
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])


@either_way
def test_a_thread_inside_predict_leaves_dropout_on_for_one_that_trains(jit):
    inside, released = threading.Event(), threading.Event()

    def wait(x):
        inside.set()
        assert released.wait(20)
        return x

    def trained(disturbed):
        model = nn.Sequential(nn.Dropout(), nn.Linear(2, 1, seed=0))
        optimizer = nn.SGD(model.parameters(), 0.1)
        predictions = []

        class Disturber(nn.ConstantLR):
            def next_lr(self, metric):
                if disturbed and self.epoch == 1:
                    predictions.append(pool.submit(nn.Sequential(wait, model).predict, X))
                    assert inside.wait(20)
                return 0.1

        options = {"optimizer": optimizer, "scheduler": Disturber(optimizer), "jit": jit}
        with ThreadPoolExecutor(1) as pool:
            history = nn.fit(model, X, Y, epochs=6, seed=0, **options)
            if disturbed:
                released.set()
                assert_equal(predictions[0].result(), model[1].predict(X))
        return history

    assert trained(disturbed=True) == trained(disturbed=False)


def test_a_compiled_forward_follows_the_mode_of_each_call():
    class Compiled(nn.Module):
        def __init__(self):
            self.dropout, self.scale = nn.Dropout(seed=0), np.ones(200)

        @ag.jit
        def forward(self, x):
            return self.dropout(x * self.scale) + self.training

    model, x = Compiled(), np.ones(200)
    compiled_predict = ag.jit(model.predict)
    for _ in range(3):
        with ag.no_grad():
            assert set(np.asarray(model(x))) == {1, 3}
        assert set(model.predict(x)) == set(compiled_predict(x)) == {1}
        with ThreadPoolExecutor(1) as pool:
            assert set(pool.submit(model.predict, x).result()) == {1}


def test_a_mode_that_forward_sets_inside_predict_holds_there_and_no_longer():
    @dataclass
    class Sampling(nn.Module):
        dropout: nn.Dropout
        training: bool = True

        def forward(self, x):
            was = self.dropout.training
            x = self.dropout.train()(x)
            self.dropout.train(was)
            return x + self.training

    model = Sampling(nn.Dropout(seed=0))
    assert set(model.predict(np.ones(200))) == {0, 2}
    assert model.training and model.dropout.training


@pytest.mark.parametrize("place", ["RandomState", "Random", "helper's layer", "loss"])
def test_a_resumed_run_draws_the_numbers_of_an_unbroken_one(place, tmp_path):
    class Noisy(nn.Module):
        def __init__(self):
            self.layer = nn.Linear(2, 1, seed=0)
            self.old, self.plain = np.random.RandomState(1), random.Random(1)
            self.helper = SimpleNamespace(dropout=nn.Dropout(0.5, seed=1))

        def forward(self, x):
            noise = {"RandomState": self.old.normal(), "Random": self.plain.gauss()}
            x = self.helper.dropout(x) if place == "helper's layer" else x
            return self.layer(x) + noise.get(place, 0.0)

    class Forgetful(nn.Module):
        def __init__(self):
            self.dropout = nn.Dropout(0.5 if place == "loss" else 0.0, seed=2)

        def forward(self, a, y):
            return nn.mse_loss(self.dropout(a), y)

    def fit(**options):
        optimizer = nn.SGD((model := Noisy()).parameters(), 0.01)
        return nn.fit(model, X, Y, optimizer=optimizer, loss=Forgetful(), seed=0, **options)

    fit(epochs=1, jit=False, checkpoint=tmp_path / "run")
    assert fit(epochs=3, jit=False, checkpoint=tmp_path / "run") == fit(epochs=3, jit=False)


def test_a_load_that_is_interrupted_is_finished(tmp_path, monkeypatch):
    (run := Run("in a helper")).fit(epochs=2)
    nn.save(tmp_path / "run", run.model, optimizer=run.optimizer)
    fresh, load = Run(), nn.Module.load_state_dict

    def interrupted_once(model, state):
        monkeypatch.undo()
        load(model, state)
        raise KeyboardInterrupt

    monkeypatch.setattr(nn.Module, "load_state_dict", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        nn.load(tmp_path / "run", fresh.model, optimizer=fresh.optimizer)
    assert_equal(fresh.state(), run.state())


@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.RandomState, random.Random])
@pytest.mark.parametrize("holder", ["model", "loss"])
def test_a_generator_that_a_helper_holds_alone_is_resumed(kind, holder, tmp_path):
    def fit(**options):
        helper, model = SimpleNamespace(generator=kind(0)), nn.Linear(1, 1, seed=0)

        def noisy(x):
            return x + helper.generator.random()

        def loss(a, y):
            return nn.mse_loss(noisy(a), y)

        if holder == "model":
            model, loss = nn.Sequential(model, noisy), nn.mse_loss
        optimizer = nn.SGD(model.parameters(), 0.1)
        options |= {"optimizer": optimizer, "loss": loss, "seed": 0, "jit": False}
        return nn.fit(model, [1, 2], [2, 4], **options)

    fit(epochs=2, checkpoint=tmp_path / "run")
    assert fit(epochs=4, checkpoint=tmp_path / "run") == fit(epochs=4)
