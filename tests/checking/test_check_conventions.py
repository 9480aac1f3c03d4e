"""Where courses differ, each way is right and is mentioned, and its near neighbours are wrong."""

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.checking.key import AnswerKey

from .coursework import checked, leaf

LATE_MEAN = [("(A2 - Y) / m", "A2 - Y"), ("A1.T", "A1.T / m"), ("X.T", "X.T / m")]
LATE_MEAN += [("keepdims=True)", "keepdims=True) / m")]
NO_SLOPE = (" * (1 - A1**2)", "")


def test_the_mean_may_be_left_until_the_weights():
    verdict = checked(*LATE_MEAN)
    assert verdict and "1/7 is left out of dZ2, dZ1" in verdict.text


def test_the_mean_is_missing_unless_the_weights_are_given_and_right():
    assert checked(*LATE_MEAN, without=["dW1", "db1", "dW2", "db2"]).mistake == "missing_mean"
    assert checked(*LATE_MEAN[:3]).mistake == "missing_mean"
    assert not checked(*LATE_MEAN, ("dW2 =", "dA1 = W2.T @ dZ2 * 3\ndW2 ="))


@pytest.mark.parametrize(
    "guards",
    [
        [("log(A2)", "log(A2 + 1e-5)")],
        [("log(A2)", "log(A2 + 1e-5)"), ("log(1 - A2)", "log(1 - A2 + 1e-5)")],
        [("log(1 - A2)", "log(1.0001 - A2)")],
        [("b2\n", "b2 - 14\n"), ("log(A2)", "log(np.clip(A2, 1e-4, 1 - 1e-4))")],
    ],
)
def test_a_guard_in_the_loss_may_be_left_out_of_the_gradient(guards):
    verdict = checked(*guards)
    assert verdict and "The guard in `log(" in verdict.text
    assert checked(*guards, NO_SLOPE).mistake == "missing_slope"


def test_a_guard_may_be_in_the_gradient_alone_but_a_large_term_is_no_guard():
    guarded = "((1 - Y) / (1 - A2 + {0}) - Y / (A2 + {0})) * A2 * (1 - A2)"
    verdict = checked(("(A2 - Y)", guarded.format(1e-5)))
    assert verdict and "a guard of 1e-05" in verdict.text
    assert not checked(("(A2 - Y)", guarded.format(0.01)))
    assert not checked(("log(A2)", "log(A2 + 0.01)"))


def test_the_epsilon_of_a_normalisation_is_no_guard():
    x = leaf([0.1, 0.2])
    loss = (1 / np.sqrt(x + 1e-5)).sum()
    assert not ag.check(loss, {x: -0.5 * x.data**-1.5})


@pytest.mark.parametrize("pool", [np.max, lambda x: x.max(0).max(), lambda x: -(-x).min()])
@pytest.mark.parametrize(
    ("shares", "is_right"),
    [
        ([1, 0, 0, 0], True),
        ([0, 0, 0, 1], True),
        ([0, 1, 0, 0], True),
        ([1 / 3, 1 / 3, 0, 1 / 3], True),
        ([1, 1, 0, 1], False),
        ([0.5, 0, 0, 0], False),
        ([2, 0, 0, -1], False),
        ([0, 0, 1, 0], False),
    ],
)
def test_tied_elements_may_share_in_any_way_that_adds_up(pool, shares, is_right):
    x = leaf([[3, 3], [0, 3]])
    grads = {x: 2 * np.reshape(shares, (2, 2))}
    assert ag.check(2 * pool(x), grads).ok is is_right
    assert AnswerKey(2 * pool(x)).accepts(grads) is is_right


def test_each_overlapping_window_may_break_its_tie_in_its_own_way():
    rng = np.random.default_rng(0)
    x, dout, dx = leaf(rng.integers(0, 2, 14)), rng.normal(size=12), np.zeros(14)
    out = np.stack([x[i : i + 3].max() for i in range(12)])
    for i in range(12):
        window = x.data[i : i + 3]
        dx[i + rng.choice(np.flatnonzero(window == window.max()))] += dout[i]
    verdict = ag.check((out * dout).sum(), {x: dx})
    assert verdict and "tie" in verdict.text


def test_each_function_may_take_its_own_side_of_a_kink():
    x = leaf([-2, -1, 0.5, 1, 2])
    for inside in ([0, 1, 1, 1, 0], [0, 0, 1, 0, 0], [0, 1, 1, 0, 0]):
        assert ag.check(np.clip(x, -1, 1).sum(), {x: inside})
    assert not ag.check(np.clip(x, -1, 1).sum(), {x: [0, 2, 1, 1, 0]})


def masked(z):
    h = z.copy()
    h[z < 0] = 0
    return h


@pytest.mark.parametrize("relu", [masked, lambda z: z * (z > 0), lambda z: (z >= 0) * z])
def test_a_relu_that_is_written_as_a_mask_has_a_kink_too(relu):
    z = leaf([-1, 0, 2])
    assert ag.check(relu(z).sum(), {z: [0, 0, 1]}) and ag.check(relu(z).sum(), {z: [0, 1, 1]})
    assert not ag.check(relu(z).sum(), {z: [1, 1, 1]})


@pytest.mark.parametrize(
    ("activation", "slope"),
    [
        (lambda z: np.maximum(0, z), lambda h: h > 0),
        (lambda z: z * (z > 0), lambda h: h > 0),
        (np.tanh, lambda h: 1 - h**2),
        (lambda z: 1 / (1 + np.exp(-z)), lambda h: h * (1 - h)),
    ],
)
def test_a_gradient_may_be_overwritten_by_that_of_an_input_with_no_name(activation, slope):
    rng = np.random.default_rng(0)
    x, W, V = rng.normal(size=(6, 3)), leaf(rng.normal(size=(3, 4))), rng.normal(size=(4, 2))
    h = activation(x @ W)
    loss = ((h @ V) ** 2).sum()
    dh = 2 * h.data @ V @ V.T * slope(h.data)
    dW = x.T @ dh
    verdict = ag.check(loss, names=locals())
    assert verdict and "dh is taken as the gradient of what goes into" in verdict.text
    dh = dh * slope(-h.data)
    assert not ag.check(loss, names=locals())


def test_the_gradient_of_a_square_is_not_taken_for_that_of_its_base():
    w = leaf([1, 2])
    square = (w - 5) ** 2
    assert not ag.check(square.sum(), {square: 2 * (w.data - 5)})


def test_a_mistake_is_still_named_in_a_gradient_that_is_masked_in_place():
    rng = np.random.default_rng(0)
    x, W, V = rng.normal(size=(6, 3)), leaf(rng.normal(size=(3, 4))), rng.normal(size=(4, 2))
    h = np.maximum(0, x @ W)
    dh = h.data @ V @ V.T
    dh[h.data <= 0] = 0
    assert ag.check(((h @ V) ** 2).sum(), names=locals()).mistake == "missing_factor_2"
