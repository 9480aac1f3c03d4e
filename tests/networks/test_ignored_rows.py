"""A row whose label is ignored has no part in a gradient, whatever lies behind it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn

W = np.array([[0.5, -1.0, 2.0], [1.0, 0.0, -0.5]])


def unit_rows(w, x):
    return (h := x @ w) / ag.sqrt((h**2).sum(-1, keepdims=True))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("ignored", [-100, 2])
@pytest.mark.parametrize(("model", "padding"), [(lambda w, x: x @ w, np.nan), (unit_rows, 0.0)])
def test_the_gradient_is_that_of_the_other_rows_alone(model, padding, ignored):
    x, labels = np.array([[1.0, 2.0], [padding, padding]]), np.array([0, ignored])
    slope = ag.grad(lambda w, x, y: nn.cross_entropy(model(w, x), y, ignore_index=ignored))
    for f in (slope, ag.jit(slope, backend="numpy")):
        assert_allclose(f(W, x, labels), slope(W, x[:1], labels[:1]), equal_nan=False)


@pytest.mark.parametrize(("model", "padding"), [(lambda w, x: x @ w, np.nan), (unit_rows, 0.0)])
def test_a_compiled_step_leaves_rows_out_though_its_first_batch_had_none(model, padding, backend):
    slope = ag.grad(lambda w, x, y: nn.cross_entropy(model(w, x), y))
    compiled, x = ag.jit(slope, backend=backend), np.array([[1.0, 2.0], [3.0, 1.0]])
    compiled(W, x, np.array([0, 1]))
    x[1] = padding
    assert_allclose(compiled(W, x, np.array([0, -100])), slope(W, x[:1], [0]), equal_nan=False)


def test_fit_gives_eager_weights_when_only_some_batches_have_an_ignored_label():
    x, labels = np.sin(np.arange(600.0)).reshape(200, 3), np.arange(200) % 4
    labels[[37, 38, 121, 199]] = -100

    def weights(jit):
        model = nn.MLP([3, 8, 4], activation="relu", seed=0)
        options = {"loss": nn.cross_entropy, "epochs": 3, "batch_size": 4, "progress": False}
        nn.fit(
            model, x, labels, optimizer=nn.SGD(model.parameters(), 0.1), seed=0, jit=jit, **options
        )
        return model.parameters()[0].data

    np.testing.assert_allclose(weights(True), weights(False), 1e-9)
