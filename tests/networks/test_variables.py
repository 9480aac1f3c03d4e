"""State that no attribute leads to: global variables, methods' closures, classes and iterators."""

import itertools
from types import ModuleType

import numpy as np
import pytest
from numpy.testing import assert_equal

import autograd_lite as ag
import nn

from .test_holdings import X, Y, fit

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SCRIPT = """
from random import gauss, seed
from numpy.random import normal
seed(0), np.random.seed(0)
ENDING = "ter"
steps, recent, total, level, RATE, EPOCHS = 0, [], np.zeros(1), None, {rate}, {epochs}

def build():
    calls, rng, mean = 0, np.random.default_rng(0), ag.Tensor(0.0)

    class Net(nn.Linear):
        count = 0

        def forward(self, x):
            global steps, level
            nonlocal calls
            z = super().forward(x)
            if not self.training:
                return z
            {line}

        def report(self):
            return EPOCHS

        def jitter(self):
            return rng.normal()

    return Net(2, 1, seed=0)
"""
LINES = {
    "a global number": "steps += 1; return z + 1 / steps",
    "a global list": "recent.append(1); return z + 1 / len(recent)",
    "a global array": "total[:] += 1; return z + 1 / total",
    "a global tensor": "level = z.detach().mean() + (level or 0) / 2; return z + level / 9",
    "an imported sampler": "return z + gauss()",
    "a module's number": "config.steps += 1; return z + 1 / config.steps",
    "a closure's number": "calls += 1; return z + 1 / calls",
    "a closure's generator": "return z + rng.normal()",
    "a closure's tensor": "mean.data = mean.data + 0.1; return z + mean",
    "NumPy's sampler": "return z + normal() + np.random.rand()",
    "a method that is looked up": "return z + getattr(self, f'jit{ENDING}')()",
    "a class's number": "Net.count += 1; return z + 1 / Net.count",
}


def script(line, rate=1.0, epochs=1):
    (config := ModuleType("config")).steps = 0
    variables = {"np": np, "ag": ag, "nn": nn, "config": config, "__name__": "script"}
    exec(SCRIPT.format(line=line, rate=rate, epochs=epochs), variables)
    return variables["build"]()


@pytest.mark.parametrize("line", LINES.values(), ids=LINES)
def test_what_forward_reaches_by_a_variable_is_resumed_and_no_probe_disturbs_it(line, tmp_path):
    for epochs in (1, 2, 4):
        model = script(line, epochs=1 if "getattr" in line else epochs)
        history = fit(model, epochs=epochs, checkpoint=tmp_path / "run")
    assert history == fit(script(line), epochs=4)


@pytest.mark.parametrize("line", LINES.values(), ids=LINES)
def test_it_is_rolled_back_too(line):
    model = script(line)
    with pytest.raises(FloatingPointError), np.errstate(all="ignore"):
        nn.fit(model, X, Y, optimizer=nn.SGD(model.parameters(), 1e200), batch_size=4, jit=False)
    assert fit(model) == fit(script(line))


def test_a_changed_global_is_named_even_if_the_loss_is_noisy(tmp_path):
    line = "return z + RATE * np.random.default_rng().normal()"
    fit(script(line), checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match=r"globals\.RATE was 1\.0, and is now 2\.0"):
        fit(script(line, rate=2.0), epochs=2, checkpoint=tmp_path / "run")


def test_a_models_file_has_the_weights_that_it_reaches_and_no_other_global(tmp_path):
    def build(seed):
        variables = {"head": nn.Linear(2, 1, seed=seed), "rng": np.random.default_rng(seed)}
        body = nn.Linear(2, 2, seed=seed)
        tail = eval("lambda x: head(x) + 0 * rng.normal()", variables | {"__name__": "script"})
        return type("Net", (nn.Module,), {"forward": lambda _, x: tail(body(x))})(), variables

    nn.save(tmp_path / "model", model := build(0)[0])
    twin, variables = build(1)
    nn.load(tmp_path / "model", twin)
    assert variables["rng"].random() == np.random.default_rng(1).random()
    assert_equal(twin.predict(X), model.predict(X))


def test_a_global_array_that_was_drawn_anew_is_refused_and_one_rounded_otherwise_is_not(tmp_path):
    def build(table):
        return nn.Sequential(eval("lambda x: x @ B", {"B": table, "__name__": "script"}))

    nn.save(tmp_path / "model", build(X))
    nn.load(tmp_path / "model", build(X * (1 + 1e-12)))
    for other in (X[::-1], -X, np.random.default_rng(1).normal(size=X.shape)):
        with pytest.raises(ValueError, match=r"globals\.B is an array.*weights_only"):
            nn.load(tmp_path / "model", build(other))


@pytest.mark.parametrize("make", [iter, itertools.cycle, lambda xs: (x for x in xs)])
def test_fit_takes_one_item_a_step_from_an_iterator_and_refuses_to_resume_it(make, tmp_path):
    def run(epochs):
        shares = make(range(3 * epochs))

        def loss(a, y):
            return (a * 0).sum() + next(shares)

        options = {"loss": loss, "epochs": epochs, "checkpoint": tmp_path / "run"}
        return fit(nn.Linear(2, 1), X, Y[:, 0], **options)

    assert run(2).loss == pytest.approx([1, 4])
    saved = (tmp_path / "run").read_bytes()
    with pytest.raises(ValueError, match=r"iterator.*loss\.shares.*plain integer"):
        run(3)
    assert (tmp_path / "run").read_bytes() == saved


def test_validations_trial_of_a_loss_does_not_count_again_in_a_resumed_run(tmp_path):
    def run(epochs, checkpoint):
        calls, labels = [], (Y > 0).astype(int)

        def loss(a, y):
            calls.append(1)
            return nn.mse_loss(a, y) / len(calls)

        options = {"loss": loss, "epochs": epochs, "checkpoint": checkpoint}
        return fit(nn.Linear(2, 1, seed=0), X, labels, validation=(X, labels), **options)

    run(1, tmp_path / "run")
    assert run(3, tmp_path / "run") == run(3, None)
