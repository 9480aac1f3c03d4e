"""Mistakes that would train badly or score wrongly in silence, and the words that they get."""

import numpy as np
import pytest

import autograd_lite as ag
import nn

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RNG = np.random.default_rng(0)
PIXELS = RNG.integers(0, 256, (33, 16), dtype=np.uint8)
X = PIXELS / 255
LABELS = (X[:, 0] > 0.5).astype(int)


def fit(model, x=X, y=LABELS, lr=1e-9, **options):
    options.setdefault("loss", nn.cross_entropy)
    return nn.fit(model, x, y, optimizer=nn.SGD(model.parameters(), lr), **options)


def linear(width=16, outputs=2):
    return nn.Linear(width, outputs, seed=0)


@pytest.mark.parametrize(
    ("model", "x", "cure"),
    [
        (nn.MLP([16, 4, 2], activation="relu"), PIXELS, "x / 255"),
        (nn.ScalarMLP([16, 2], output="linear"), PIXELS.tolist(), "x / 255"),
        (linear(3), PIXELS[:, :3], "x / 255"),
        (nn.Sequential(lambda x: x.reshape(-1, 16), linear()), X.reshape(-1, 4, 4) * 200, "/ 255"),
        (linear(), PIXELS * 257.0, "Standardise"),
        (linear(), PIXELS - 128.0, "Standardise"),
    ],
)
def test_unscaled_inputs_get_a_warning_at_the_callers_line(model, x, cure):
    with pytest.warns(UserWarning, match=cure) as caught:
        fit(model, x, jit=False)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (linear(), X),
        (linear(), X * 16),
        (linear(1), np.linspace(0, 200, 33)),
        (nn.Sequential(lambda x: x / 255, linear()), PIXELS),
        (nn.Sequential(nn.LayerNorm(16), linear()), PIXELS),
        (nn.Sequential(nn.Embedding(256, 2), lambda x: x.mean(1)), PIXELS),
    ],
)
def test_inputs_that_are_small_or_that_the_model_scales_get_none(model, x):
    assert np.isfinite(fit(model, x, jit=False).loss)


def by_hand(z):
    return ag.exp(z) / ag.exp(z).sum(-1, keepdims=True)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("last", [ag.softmax, by_hand])
def test_a_softmax_before_cross_entropy_gets_a_warning(last, jit):
    with pytest.warns(UserWarning, match="Remove the softmax"):
        fit(nn.Sequential(linear(), last), jit=jit)


def test_squashed_logits_get_a_warning_in_a_loop_of_ones_own():
    z = linear()(X)
    with pytest.warns(UserWarning, match="Remove the softmax") as caught:
        nn.cross_entropy(ag.softmax(z), LABELS)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="Remove the sigmoid"):
        nn.binary_cross_entropy_with_logits(ag.sigmoid(z[:, 0]), LABELS)


def test_true_logits_get_no_warning():
    z = linear()(X)
    for logits in (z, ag.log_softmax(z), z * 0, z * 0 + [0, 1], ag.relu(z)):
        assert np.isfinite(nn.cross_entropy(logits, LABELS).item())


@pytest.mark.parametrize(
    ("outputs", "loss", "y"),
    [
        (2, nn.cross_entropy, LABELS),
        (1, nn.mse_loss, LABELS),
        (2, nn.mse_loss, np.eye(2)[LABELS]),
        (1, nn.binary_cross_entropy_with_logits, LABELS),
    ],
)
def test_a_squeeze_that_eats_a_last_batch_of_one_is_named(outputs, loss, y):
    with pytest.raises(ValueError, match=r"ends in squeeze\(\).*squeeze\(-1\)"):
        fit(nn.Sequential(linear(outputs=outputs), ag.squeeze), y=y, loss=loss)


def test_accuracy_names_the_squeeze_too():
    with pytest.raises(ValueError, match=r"squeeze\(-1\)"):
        nn.accuracy([0.1, 0.7, 0.2], [1])


@pytest.mark.parametrize("way", [lambda f: f, ag.jit])
def test_a_column_that_leaves_zero_to_one_holds_logits(way):
    accuracy, labels = way(nn.accuracy), np.array([0, 1, 1, 1])
    assert accuracy(np.array([[-2], [0.2], [0.4], [3]]), labels) == 1
    assert accuracy(np.array([[0], [0.2], [0.4], [1]]), labels) == 0.5
    assert accuracy(np.array([-0.1, 0.2, 0.6, 1.1]) > 0.5, labels) == 0.75
    assert accuracy(np.array([-0.1, 0.2, 0.4, np.nan]), labels) == 0.75


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (nn.mse_loss, 0.5),
        (lambda a, y: abs(a - y).mean(), 0.5),
        (nn.binary_cross_entropy_with_logits, 1),
        (lambda a, y: nn.binary_cross_entropy_with_logits(a, y), 1),
    ],
)
def test_validation_reads_one_output_as_its_loss_does(loss, expected):
    model, data = linear(1, 1), ([-2, 3, 0.2, 0.4], [0, 1, 1, 1])
    model.weight.data = [[1.0]]
    history = fit(model, *data, lr=0.0, loss=loss, validation=data, batch_size=2, jit=False)
    assert history.val_accuracy == [expected]


@pytest.mark.parametrize("way", [lambda f: f, ag.jit])
def test_a_derivative_through_predict_is_refused_and_a_constant_is_not(way):
    model = linear(1, 1)
    with pytest.raises((TypeError, ag.JitError), match=r"predict keeps no graph.*model\.eval"):
        way(ag.grad(lambda x: model.predict(2 * x).sum()))(np.ones(1))
    with pytest.raises(TypeError, match="predict keeps no graph"):
        ag.grad(lambda k: nn.Sequential(lambda x: k * x).predict(np.ones(1)).sum())(2.0)
    slope = way(ag.grad(lambda k: k * model.predict(np.ones(1)).sum()))(2.0)
    assert slope == pytest.approx(model.weight.item())


def test_a_frame_with_other_columns_is_refused_also_after_loading(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame(X[:, :3], columns=["a", "b", "c"])
    turned, twin = frame[["c", "b", "a"]], linear(3)
    fit(model := linear(3), frame)
    nn.save(tmp_path / "model", model)
    nn.load(tmp_path / "model", twin)
    assert (twin.predict(frame) == model.predict(X[:, :3])).all()
    for call in (
        lambda: model.predict(turned),
        lambda: model.predict(turned.iloc[0]),
        lambda: model(turned),
        lambda: twin.predict(frame.rename(columns={"a": "c", "c": "d"})),
        lambda: fit(model, turned),
        lambda: fit(linear(3), frame, validation=(turned, LABELS)),
    ):
        with pytest.raises(ValueError, match="column 0 is c, and should be a"):
            call()


@pytest.mark.parametrize("jit", [False, True])
def test_a_batch_norm_in_eval_mode_stays_frozen_unless_the_whole_model_is(jit):
    model = nn.Sequential(nn.BatchNorm1d(16).eval(), linear())
    fit(model, batch_size=11, jit=jit)
    assert not model[0].running_mean.data.any() and not model[0].training
    fit(model.eval(), batch_size=11, jit=jit)
    assert model[0].num_batches_tracked.item() == 3 and not model.training


def test_a_sure_and_right_logit_keeps_its_loss_and_its_slope_in_float32():
    for z, y in ((20, 1), (-20, 0)):
        loss, slope = ag.value_and_grad(nn.binary_cross_entropy_with_logits)(
            *np.float32([[z], [y]])
        )
        np.testing.assert_allclose([loss, -np.sign(z) * slope[0]], 2.0611536e-9, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("ModuleList", "a plain list"),
        ("MSELoss", "nn.mse_loss"),
        ("RMSProp", "nn.RMSprop"),
        ("relu6", "no attribute 'relu6'$"),
        ("softplus", "ag.softplus"),
        ("TransformerEncoder", "nn.MultiheadAttention"),
        ("GroupNorm", "subclass of nn.Module"),
    ],
)
def test_a_name_that_nn_lacks_says_what_to_write(name, advice):
    with pytest.raises(AttributeError, match=advice):
        getattr(nn, name)


def test_noise_from_a_new_generator_is_fresh_at_every_step():
    model = nn.Sequential(lambda x: x + np.random.default_rng().normal(size=x.shape), linear())
    with pytest.warns(UserWarning, match="trains it eagerly"):
        assert len(set(fit(model, lr=0.0, epochs=6, batch_size=33, shuffle=False).loss)) == 6
    with pytest.raises(ag.JitError, match="default_rng"):
        fit(model, jit=True)


def test_a_dropout_that_forward_builds_drops_other_numbers_at_every_step():
    model = nn.Sequential(lambda x: nn.Dropout(seed=None)(x), linear())
    with pytest.warns(UserWarning, match="trains it eagerly"):
        assert len(set(fit(model, lr=0.0, epochs=6, batch_size=33, shuffle=False).loss)) == 6
