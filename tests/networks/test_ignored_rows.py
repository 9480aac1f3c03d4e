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
