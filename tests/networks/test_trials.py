"""The runs that `fit` and `diagnose` make for their own checks leave no trace."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import autograd_lite as ag
import nn

from .test_holdings import fit
from .test_whole_state import X, Y, either_way


class Lazy(nn.Module):
    """Centres on the mean of the first batch that it sees."""

    def __init__(self):
        self.linear, self.mean = nn.Linear(2, 1, seed=0), None

    def forward(self, x):
        if self.mean is None:
            self.mean, self.dropout = np.mean(x, axis=0), nn.Dropout(0.1, seed=0)
        return self.linear(self.dropout(x - self.mean))


class Stateful(nn.Module):
    def __init__(self):
        self.gru, self.h = nn.GRU(2, 1, batch_first=True, seed=0), None

    def forward(self, x):
        out, h = self.gru(x[:, None], self.h)
        self.h = h.detach()
        return out[:, 0]


@either_way
def test_what_a_model_sets_up_comes_from_its_first_step_and_is_resumed(jit, tmp_path):
    options = {"shuffle": False, "validation": (X[::-1], Y), "jit": jit}
    whole = fit(model := Lazy(), epochs=3, **options)
    assert_equal(model.mean, X[:4].mean(0))
    fit(Lazy(), checkpoint=tmp_path / "run", **options)
    assert fit(Lazy(), epochs=3, checkpoint=tmp_path / "run", **options) == whole


def test_a_recurrent_layer_that_keeps_its_state_trains_as_in_a_plain_loop():
    twin, losses = Stateful(), []
    optimizer = nn.SGD(twin.parameters(), 0.05)
    for i in (0, 4, 8):
        (loss := nn.mse_loss(twin(X[i : i + 4]), Y[i : i + 4])).backward()
        optimizer.step(), optimizer.zero_grad(), losses.append(loss.item())
    assert_allclose(fit(Stateful(), shuffle=False, validation=(X, Y)).loss, np.mean(losses))


def test_a_model_for_one_size_of_batch_trains_and_is_validated():
    model = nn.Sequential(lambda x: x + np.ones((4, 2)), nn.Linear(2, 1, seed=0))
    history = fit(model, validation=(X, Y))
    assert_allclose(history.val_loss, np.mean((model[1].predict(X + 1) - Y) ** 2))


def test_diagnose_leaves_a_lazy_model_as_it_was():
    nn.diagnose(model := Lazy(), X, Y)
    assert model.mean is None and not hasattr(model, "dropout")


class Relative:
    def __call__(self, a, y):
        error = nn.mse_loss(a, y.reshape(-1, 1))
        if not hasattr(self, "first"):
            self.first = error.item()
        return error / self.first


@either_way
@pytest.mark.parametrize("y", [Y, Y[:, 0]])
def test_a_loss_that_keeps_its_first_value_gets_the_first_steps_and_is_resumed(y, jit, tmp_path):
    def run(epochs, checkpoint=None):
        options = {"loss": Relative(), "batch_size": 12, "jit": jit, "checkpoint": checkpoint}
        return fit(nn.Linear(2, 1, seed=0), X, y, epochs=epochs, **options).loss

    assert run(1, tmp_path / "run") == [1]
    assert run(3, tmp_path / "run") == run(3)


NOISE = {
    "a dropout made in forward": ("None", "nn.Dropout(0.3)(x)"),
    "SciPy": ("None", "x + stats.norm.rvs(size=x.shape)"),
    "pandas": ("pandas.DataFrame(X)", "x + kept.sample(1).to_numpy()"),
    "scikit-learn": ("None", "x + utils.shuffle(x)"),
    "Sobol": ("stats.qmc.Sobol(2, seed=0)", "x + kept.random(4)"),
    "spawn": ("np.random.default_rng(0)", "x + kept.spawn(1)[0].normal()"),
    "seeds": ("np.random.SeedSequence(0)", "x + np.random.default_rng(kept.spawn(1)[0]).normal()"),
    "a running scaler": ("preprocessing.StandardScaler()", "kept.partial_fit(x).transform(x)"),
}


@pytest.mark.parametrize("function", ["lambda x: {}", "lambda x, kept=kept: {}"])
@pytest.mark.parametrize(("kept", "line"), NOISE.values(), ids=NOISE)
def test_a_checkpoint_changes_no_draw_from_any_source(kept, line, function, tmp_path):
    names = ("pandas", "scipy.stats", "sklearn.utils", "sklearn.preprocessing")
    modules = {name.rpartition(".")[2]: pytest.importorskip(name) for name in names}

    def run(epochs, checkpoint=None):
        np.random.seed(0), nn.manual_seed(0)
        script = modules | {"np": np, "nn": nn, "X": X, "__name__": "script"}
        script["kept"] = eval(kept, script)
        model = nn.Sequential(eval(function.format(line), script), nn.Linear(2, 1, seed=0))
        try:
            return fit(model, epochs=epochs, checkpoint=checkpoint)
        finally:
            nn.manual_seed(None)

    run(1, tmp_path / "run"), run(2, tmp_path / "run")
    assert run(4, tmp_path / "run") == run(4)


def test_resuming_leaves_a_global_generator_alone_that_the_run_has_not_used(tmp_path):
    for epochs in (1, 2):
        np.random.seed(epochs), random.seed(epochs)
        fit(nn.Linear(2, 1), epochs=epochs, checkpoint=tmp_path / "run")
    assert np.random.rand() == np.random.RandomState(2).rand()
    assert random.random() == random.Random(2).random()


class Product(nn.Module):
    def __init__(self, kind):
        self.b, self.w = kind(1.0), kind(2.0)

    def forward(self, x):
        y = self.b
        y *= self.w
        return y * x[:, :1]


def test_predict_and_validation_step_no_parameter():
    model = Product(ag.Value)
    with ag.no_grad():
        assert_equal([model.predict(X), model.predict(X)], [2 * X[:, :1]] * 2)
    assert fit(model, epochs=2, validation=(X, Y)).loss == fit(Product(ag.Value), epochs=2).loss
    with pytest.raises(RuntimeError, match="tracked leaf cannot be changed in place"):
        Product(nn.Parameter).predict(X)


def test_a_step_that_forward_takes_under_no_grad_is_taken_in_predict_too():
    model = Product(ag.Value)
    model.forward = ag.no_grad()(model.forward)
    model.predict(X)
    assert model.b.item() == 2


def test_a_schedulers_draws_from_a_global_generator_are_resumed(tmp_path):
    def run(epochs, checkpoint=None):
        np.random.seed(0)
        optimizer = nn.SGD((model := nn.Linear(2, 1, seed=0)).parameters(), 0.1)
        scheduler = nn.LambdaLR(optimizer, lambda _: np.random.rand())
        options = {"optimizer": optimizer, "scheduler": scheduler, "checkpoint": checkpoint}
        return nn.fit(model, X, Y, epochs=epochs, seed=0, jit=False, **options)

    run(2, tmp_path / "run")
    assert run(4, tmp_path / "run") == run(4)
