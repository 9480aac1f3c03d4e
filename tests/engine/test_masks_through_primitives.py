"""What a selection leaves out gives no gradient, also through a user's own operation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag

root = ag.primitive(np.sqrt, lambda g, out, x: g / (2 * out))
double = ag.primitive(lambda x: 2 * x, lambda g, out, x: 2 * g)
power = ag.primitive(
    np.power, lambda g, out, x, p: g * p * out / x, lambda g, out, x, p: g * out * np.log(x)
)
lengths = ag.primitive(lambda x: np.hypot(*x.T), lambda g, out, x: (g / out)[:, None] * x)
X = np.array([-1.0, 0.0, 4.0])

FORMS = {
    "eager": lambda f: f,
    "jit": ag.jit,
    "vmap": lambda f: lambda x: ag.vmap(f)(np.stack([x, x]))[1],
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    ("f", "x", "slopes"),
    [
        (lambda x: ag.where(x > 0, root(x), 2 * x).sum(), X, [2, 2, 0.25]),
        (lambda x: root(x)[2], X, [0, 0, 0.25]),
        (lambda x: ag.where(x > 0, double(ag.sqrt(x)), 0).sum(), X, [0, 0, 0.5]),
        (lambda p: power(X, p[0])[2], np.array([0.5]), [2 * np.log(4)]),
        (lambda x: lengths(x)[1], np.array([[0.0, 0], [3, 4]]), [[0, 0], [0.6, 0.8]]),
    ],
)
def test_an_element_that_is_left_out_gives_no_nan(f, x, slopes, form):
    assert_allclose(form(ag.grad(f))(x), slopes)


def test_a_compiled_gradient_follows_each_calls_own_selection():
    slopes = ag.jit(ag.grad(lambda x: ag.where(x > 0, root(x), 0).sum()))
    for x in (np.array([1.0, 4, 16]), X, X[::-1].copy()):
        assert_allclose(slopes(x), np.where(x > 0, 0.5 / np.sqrt(np.maximum(x, 1)), 0))


def test_each_row_of_a_jacobian_leaves_the_others_out():
    assert_allclose(ag.jacobian(root)(np.array([4.0, 0])), [[0.25, 0], [0, np.inf]])


def test_an_element_that_a_selected_result_depends_on_keeps_its_nan():
    def rule(g, out, x):
        return np.cumsum((g / (2 * out))[::-1])[::-1]

    roots_of_sums = ag.primitive(lambda x: np.sqrt(np.cumsum(x)), rule)
    # The rule spreads the last result's NaN to x[0], whose true slope is not 0.
    assert np.isnan(ag.grad(lambda x: roots_of_sums(x)[1])(np.array([1.0, 3, -9]))[0])


def test_a_function_that_refuses_nan_raises_nothing_in_the_trial():
    strict = ag.primitive(lambda x: np.sqrt(np.asarray_chkfinite(x)), lambda g, y, x: g / (2 * y))
    assert ag.grad(lambda x: strict(x)[2])(X)[2] == 0.25


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_rule_that_turns_a_nan_into_a_number_never_sees_one_that_was_left_out(form):
    spread = ag.primitive(
        lambda c: c * np.array([0.0, 4.0]),
        lambda g, out, c: ag.where(np.isnan(total := g @ np.array([0.0, 4.0])), 0.0, total),
    )
    slope = ag.grad(lambda c: ag.sqrt(spread(c[0]))[1])
    assert_allclose(form(slope)(np.ones(1)), [1])
