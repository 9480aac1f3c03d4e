"""Kernels take quicker ways on large arrays, and give the same numbers."""

import math

import numpy as np
import pytest

import autograd_lite as ag
import nn


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_the_error_function_of_an_array_is_that_of_the_c_library(name, dtype):
    special = [0.0, -0.0, 1e-30, -1e-30, 1e30, math.inf, -math.inf, math.nan]
    x = np.concatenate([np.linspace(-7, 28, 20_001), special]).astype(dtype)
    expected = np.array([getattr(math, name)(number) for number in x.tolist()], dtype)
    info = np.finfo(dtype)
    found = getattr(ag, name)(x)
    np.testing.assert_allclose(found, expected, 6 * info.eps, info.tiny * info.eps * 4, strict=True)


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_a_choice_between_an_array_and_zero_has_numpys_bits(zero):
    rng = np.random.default_rng(0)
    x = rng.choice(np.float32([1.5, -2, -0.0, np.inf, np.nan]), (3, 1, 900))
    condition = rng.random((3, 4, 900)) < 0.5
    for branches in [(x, zero), (zero, x)]:
        assert ag.where(condition, *branches).tobytes() == np.where(condition, *branches).tobytes()


def test_the_gradient_of_many_rows_of_a_table_counts_their_uses():
    table = ag.Tensor(np.ones((5, 30)), requires_grad=True)
    rows = np.random.default_rng(0).integers(-5, 5, (20, 10))
    (table[rows] * np.arange(30)).sum().backward()
    assert (table.grad == np.outer(np.bincount(rows.ravel() % 5), np.arange(30))).all()


@pytest.mark.parametrize("run", [lambda f: f, ag.jit])
def test_the_cross_entropy_of_a_very_sure_answer_keeps_its_digits(run):
    loss = run(nn.cross_entropy)(np.float32([[0, 20]]), np.array([1]))
    assert float(loss) == pytest.approx(math.exp(-20), rel=1e-6, abs=0)


def test_a_wide_scan_has_the_first_and_second_derivatives_of_its_loop():
    rng = np.random.default_rng(0)
    xs, start = rng.normal(size=(5, 20, 30)), rng.normal(size=(30, 30)) / 5

    def total(w, scans):
        def step(h, x):
            h = ag.tanh(h @ w + x) * ag.sigmoid(h)
            return h, ag.exp(h)

        if scans:
            return ag.scan(step, xs[0], xs)[1][1:].sum()
        h, ys = xs[0], []
        for x in xs:
            h, y = step(h, x)
            ys.append(y)
        return sum(ys[1:]).sum()

    for derivative in (ag.grad(total), ag.grad(lambda *args: (ag.grad(total)(*args) ** 2).sum())):
        np.testing.assert_allclose(derivative(start, True), derivative(start, False), 1e-9)
