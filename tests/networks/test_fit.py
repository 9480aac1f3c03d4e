import functools
import gc
import io
import signal
import sys
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn

from . import oracle

RNG = np.random.default_rng(0)
X = RNG.normal(size=(50, 3))
LABELS = (X[:, 0] > 0).astype(int)
Y = nn.one_hot(LABELS, 2)


def fit(x=X, y=Y, model=None, lr=0.5, **options):
    model = model or nn.MLP([3, 4, 2], seed=0)
    options.setdefault("optimizer", nn.SGD(model.parameters(), lr))
    return model, nn.fit(model, x, y, **options)


@pytest.mark.parametrize("jit", [True, False])
def test_it_is_plain_descent_with_a_short_last_batch(jit):
    state = list(nn.MLP([3, 4, 2], seed=0).state_dict().values())
    weights, biases, losses = state[::2], state[1::2], []
    for _ in range(3):
        losses.append(0)
        for rows in (slice(i, i + 8) for i in range(0, 50, 8)):
            found = oracle.backpropagate(weights, biases, X[rows].T, Y[rows].T, reduction="mean")
            losses[-1] += found.loss * len(X[rows]) / 50
            for p, grad in zip(weights + biases, found.weight_grad + found.bias_grad, strict=True):
                p -= 0.5 * grad
    model, history = fit(epochs=3, batch_size=8, shuffle=False, jit=jit)
    assert_allclose(history.loss, losses, rtol=1e-12)
    assert_allclose(model.layers[0].weight.data, weights[0], rtol=1e-11)


def test_the_seed_covers_shuffling_and_dropout():
    def losses(seed, **options):
        model = nn.Sequential(nn.Linear(3, 9, seed=0), nn.Dropout(), nn.Linear(9, 2, seed=0))
        return fit(model=model, lr=0.01, epochs=2, batch_size=4, seed=seed, **options)[1].loss

    assert losses(1) == losses(1) != losses(2)
    assert_allclose(losses(1), losses(1, jit=False))


def test_validation_runs_in_eval_mode_and_feeds_the_plateau_scheduler(tmp_path):
    model = nn.Sequential(nn.Dropout(seed=0), nn.Linear(3, 2, seed=0)).eval()
    optimizer = nn.SGD(model.parameters(), 0.1)
    scheduler = nn.ReduceLROnPlateau(optimizer, patience=0, factor=0.5)
    options = {"optimizer": optimizer, "scheduler": scheduler, "loss": nn.cross_entropy, "seed": 0}
    _, history = fit(X, LABELS, model, validation=(X, 1 - LABELS), epochs=4, **options)
    assert history.lr == [0.1, 0.1, 0.05, 0.025] and not model.training
    assert history.val_loss[-1] == pytest.approx(nn.cross_entropy(model.predict(X), 1 - LABELS))
    assert history.val_accuracy[-1] == np.mean(model.predict(X).argmax(1) != LABELS)
    assert len(history.plot(tmp_path / "history.png").axes) == 3


def test_a_summed_validation_loss_is_on_the_scale_of_a_training_batch():
    loss = functools.partial(nn.mse_loss, reduction="sum")
    _, history = fit(lr=0.0, loss=loss, batch_size=5, validation=(X, Y))
    assert_allclose(history.val_loss, history.loss)


def test_lists_frames_and_scalar_networks_give_the_same_run():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(X).convert_dtypes()

    def losses(x, y, kind=nn.MLP):
        return fit(x, y, kind([3, 2, 1], seed=0), seed=0, epochs=2)[1].loss

    expected = losses(X, LABELS[:, None])
    assert losses(X.tolist(), LABELS.tolist()) == losses(frame, pandas.Series(LABELS)) == expected
    assert_allclose(losses(ag.Tensor(X), LABELS, nn.ScalarMLP), expected)


@pytest.mark.parametrize(
    "loss",
    [
        lambda a, y: ((a[:, 0] - y) ** 2).mean(),
        lambda a, y: ((a - y) ** 2).mean(),
        lambda a, y: nn.mse_loss(a, y),
    ],
)
def test_flat_targets_get_the_shape_that_a_custom_loss_was_written_for(loss):
    model, _ = fit(X[:, 0], 2 * X[:, 0], nn.Linear(1, 1, seed=0), lr=0.2, loss=loss, epochs=50)
    assert model.weight.item() == pytest.approx(2)


def with_cell(item):
    rows = X.tolist()
    rows[7][1] = item
    return rows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": with_cell(np.nan)}, r"x, row 7 \(counting from 0\), column 1, nan is missing"),
        ({"x": with_cell(None)}, "row 7.* missing"),
        ({"x": with_cell("n/a")}, "row 7.*'n/a' is no real number"),
        ({"x": [*X.tolist()[:49], [1.0]]}, "row 49"),
        ({"y": Y[:48]}, "x has 50 rows and y has 48, so y lacks row 48"),
        ({"validation": (with_cell(np.inf), Y)}, "validation x, row 7"),
        ({"x": X[:, :2]}, "takes 3 features"),
        ({"x": [], "y": []}, "at least one sample"),
        ({"y": LABELS}, "one_hot"),
        ({"y": LABELS, "loss": nn.cross_entropy}, "output='linear'"),
        ({"optimizer": nn.SGD([ag.Value(0)], 1)}, "none of this model's parameters"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_bad_input_is_refused_before_the_first_step(options, message):
    model = nn.MLP([3, 4, 2], seed=0)
    with pytest.raises(ValueError, match=message):
        fit(model=model, **options)
    np.testing.assert_equal(model.state_dict(), nn.MLP([3, 4, 2], seed=0).state_dict())


def test_a_missing_cell_of_a_frame_and_a_bad_label_are_named():
    frame = pytest.importorskip("pandas").DataFrame(with_cell(None), columns=["a", "age", "c"])
    with pytest.raises(ValueError, match=r"row 7.*column 'age'"):
        fit(frame.convert_dtypes())
    with pytest.raises(ValueError, match=r"row 49.*2 is no class from 0 to 1"):
        fit(X, [*LABELS[:49], 2], nn.Linear(3, 2), loss=nn.cross_entropy)


def test_targets_beyond_a_sigmoid_get_a_warning():
    with pytest.warns(UserWarning, match="ends in a sigmoid"):
        fit(y=Y * 5)


@pytest.mark.parametrize("jit", [True, False])
def test_divergence_names_the_epoch_and_the_cause_and_leaves_finite_weights(jit):
    model = nn.Linear(3, 2, seed=0)
    with pytest.raises(FloatingPointError, match=r"in epoch \d+.*learning rate"):
        fit(model=model, lr=50.0, epochs=999, jit=jit)
    assert np.isfinite(model.weight.data).all()
    with pytest.raises(FloatingPointError, match=r"epoch 1\. That was before any step"):
        fit(loss=lambda a, y: ag.log(-a).sum(), jit=jit)


def test_a_model_that_cannot_be_recorded_trains_eagerly_with_a_warning():
    def loss(a, y):
        return nn.mse_loss(a, y) if a.sum() > 0 else a.sum()

    with pytest.warns(UserWarning, match="(?s)trains it eagerly.*a.sum"):
        assert fit(loss=loss, seed=0)[1].loss == fit(seed=0, jit=False)[1].loss
    with pytest.raises(ag.JitError):
        fit(loss=loss, jit=True)


@pytest.mark.parametrize("jit", [True, False])
def test_ctrl_c_stops_between_steps_and_leaves_a_usable_model(jit):
    model = nn.MLP([3, 4, 2], seed=0)
    optimizer = nn.Adam(model.parameters())
    fit(model=model, optimizer=optimizer, jit=jit)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, signal.raise_signal, (signal.SIGINT,)).start()
    with pytest.raises(KeyboardInterrupt):
        fit(model=model, optimizer=optimizer, epochs=10**8, jit=jit)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert len(set(optimizer.state_dict()["t"])) == 1
    assert all(p.grad is None for p in model.parameters())
    assert np.isfinite(fit(model=model, optimizer=optimizer, jit=jit)[1].loss)


def test_the_bar_shows_on_a_terminal_only(monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    fit()
    assert capsys.readouterr() == ("", "")
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr("sys.stderr", terminal)
    fit(progress=False)
    assert not terminal.getvalue()
    fit(epochs=2)
    assert "epoch 2/2" in terminal.getvalue() and "loss" in terminal.getvalue()


def test_a_second_call_reuses_the_compiled_step_and_sees_changed_settings(capsys):
    def loss(a, y):
        print("recorded")
        return nn.mse_loss(a, y)

    def run(jit):
        model, printed = nn.Linear(3, 2, seed=0), []
        optimizer = nn.SGD(model.parameters(), 0.1, momentum=0.9)
        for optimizer.momentum in (0.9, 0.9, 0.1):
            fit(model=model, optimizer=optimizer, loss=loss, seed=0, jit=jit)
            printed.append(capsys.readouterr().out)
        return model.weight.data, printed

    compiled, printed = run(True)
    assert_allclose(compiled, run(False)[0])
    assert printed[0] and not printed[1]


def test_fit_keeps_neither_the_optimizer_nor_the_model_alive():
    model = nn.Linear(3, 2)
    optimizer = nn.Adam(model.parameters())
    fit(model=model, optimizer=optimizer, jit=True)
    held = weakref.ref(optimizer), weakref.ref(model)
    gc.collect()
    gc.disable()
    try:
        del model, optimizer
        assert held[0]() is None
    finally:
        gc.enable()
    gc.collect()
    assert held[1]() is None


def test_an_optimizer_from_before_a_layer_was_replaced_is_refused(tmp_path):
    model = nn.Sequential(nn.Linear(3, 4, seed=0), nn.Linear(4, 2, seed=1))
    optimizer = nn.SGD(model.parameters(), 0.1)
    model.layers = [model[0], nn.Linear(4, 2, seed=2)]
    before = model.state_dict()
    with pytest.raises(ValueError, match=r"lacks layers\.1\.weight.* holds .* new optimizer"):
        fit(model=model, optimizer=optimizer, checkpoint=tmp_path / "run")
    np.testing.assert_equal(model.state_dict(), before)
    assert not list(tmp_path.iterdir())


def test_an_optimizer_may_hold_a_part_of_the_model_and_whatever_gets_a_gradient():
    model, scale = nn.MLP([3, 4, 2], seed=0), nn.Parameter(1.0)
    hidden = functools.cache(lambda: scale)
    hidden.__wrapped__ = hidden() and None  # now no attribute leads to it
    optimizer = nn.SGD([*model.layers[1].parameters(), scale], 0.1)
    fit(model=model, optimizer=optimizer, loss=lambda a, y: nn.mse_loss(a * hidden(), y), jit=False)
    assert scale.item() != 1
