"""`fit` and `predict` on a tuple or a dict of arrays, and with the other losses."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import nn

RNG = np.random.default_rng(0)
USERS, FEATURES, Y = RNG.integers(5, size=14), RNG.normal(size=(14, 2)), RNG.normal(size=14)


class Spread(nn.Module):
    def __init__(self):
        self.table = nn.Embedding(5, 2, seed=0, dtype=np.float32)
        self.head = nn.Linear(2, 1, seed=0, dtype=np.float32)

    def forward(self, users, features):
        return self.head(self.table(users) * features)


class Whole(Spread):
    def forward(self, x):
        return super().forward(**x) if isinstance(x, dict) else super().forward(*x)


class Joined(Spread):
    def forward(self, x):
        return super().forward(x[:, 0].astype(int), x[:, 1:])


def fit(model, x, y=Y, lr=0.1, **options):
    options = {
        "epochs": 3,
        "batch_size": 4,
        "seed": 0,
        "validation": (x, y),
        "jit": False,
    } | options
    return nn.fit(model, x, y, optimizer=nn.SGD(model.parameters(), lr), **options)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("kind", [Spread, Whole])
@pytest.mark.parametrize("x", [(USERS.tolist(), FEATURES), {"features": FEATURES, "users": USERS}])
def test_several_inputs_train_like_the_same_columns_in_one_array(kind, x, jit):
    expected = fit(one := Joined(), table := np.column_stack([USERS, FEATURES]))
    history = fit(model := kind(), x, jit=jit)
    assert_allclose(history.loss + history.val_loss, expected.loss + expected.val_loss, rtol=1e-5)
    assert_allclose(model.predict(x), one.predict(table), atol=1e-6)


def test_they_are_resumed_and_each_is_checked(tmp_path):
    fit(Spread(), x := (USERS, FEATURES), epochs=1, checkpoint=tmp_path / "run")
    assert fit(Spread(), x, checkpoint=tmp_path / "run") == fit(Spread(), x)
    for features, message in (
        (FEATURES + 1, r"training x\[1\] was"),
        (FEATURES[1:], r"x\[1\] has 13 rows"),
        (FEATURES * np.nan, r"x\[1\], row 0"),
    ):
        with pytest.raises(ValueError, match=message):
            fit(Spread(), (USERS, features), checkpoint=tmp_path / "run")


def test_the_columns_of_each_frame_are_noted():
    frame = pytest.importorskip("pandas").DataFrame(FEATURES, columns=["a", "b"])
    fit(model := Spread(), (USERS, frame))
    with pytest.raises(ValueError, match=r"x\[1\] has the columns b, a"):
        model.predict((USERS, frame[["b", "a"]]))


@pytest.mark.parametrize("count", [2, 3])
def test_a_tuple_of_rows_is_still_one_table(count):
    def run(x):
        return fit(nn.Linear(2, 1, seed=0), x, Y[:count])

    assert run(tuple(FEATURES[:count])) == run(FEATURES[:count])


@pytest.mark.parametrize("loss", [nn.cross_entropy, nn.nll_loss])
def test_validation_weighs_classes_on_axis_one_as_one_batch_would(loss):
    x, labels = RNG.normal(size=(300, 2, 5)), np.sort(RNG.integers(3, size=(300, 5)), 0)
    model = nn.Sequential(nn.Conv1d(2, 3, 1, seed=0), nn.LogSoftmax(1))
    loss = partial(loss, weight=[1.0, 5.0, 0.1], axis=1, ignore_index=0)
    history = fit(model, x, labels, loss=loss, epochs=1, batch_size=100)
    assert_allclose(history.val_loss, loss(outputs := model.predict(x), labels))
    assert_allclose(history.val_accuracy, np.mean((outputs.argmax(1) == labels)[labels > 0]))


@pytest.mark.parametrize("loss", [nn.l1_loss, nn.huber_loss, nn.binary_cross_entropy])
def test_flat_targets_suit_one_output_compiled_and_on_values(loss):
    def run(kind, jit):
        return fit(kind([2, 1], seed=0), FEATURES, Y > 0, loss=loss, jit=jit)

    compiled, scalar = run(nn.MLP, True), run(nn.ScalarMLP, False)
    assert_allclose(compiled.loss, scalar.loss)
    assert_equal(compiled.val_accuracy, scalar.val_accuracy)
