"""Digits that a plain formula loses: in float32, in the tails, and near a singular matrix."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag

YEARS = np.arange(1990.0, 2021)
TINY = math.exp(-40)


def test_least_squares_in_float32_finds_a_line_through_years(run):
    a, b = np.stack([YEARS, np.ones(31)], 1), 2 * YEARS - 3975
    x, _, rank, _ = run(ag.lstsq)(a.astype(np.float32), b.astype(np.float32))
    assert_allclose(x, np.float32([2, -3975]), 1e-6, strict=True)
    assert rank == 2


def test_least_squares_leaves_no_more_than_numpys_residual_for_a_polynomial():
    a = np.vander(np.linspace(0, 1, 60), 16)
    b = a @ np.ones(16)
    ours, numpys = ag.lstsq(ag.Tensor(a), b)[0].data, np.linalg.lstsq(a, b)[0]
    assert np.linalg.norm(a @ ours - b) <= 20 * np.linalg.norm(a @ numpys - b)


@pytest.mark.parametrize("rcond", [None, -1, 0, 1e-3, 0.5, 1, 2])
def test_least_squares_cuts_off_where_numpy_does(rcond):
    a, b = np.vander(np.linspace(0, 1, 9), 6), np.sin(np.arange(9))
    for ours, numpys in zip(ag.lstsq(a, b, rcond), np.linalg.lstsq(a, b, rcond), strict=True):
        assert_allclose(ours, numpys, 1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "call",
    [
        *("eigh(a, 'U')", "eigh(a, 'l')", "svd(a)", "svd(a[:3])", "svd(a[:, :3], False)"),
        *("svd(a, hermitian=True)", "qr(a[:3])", "qr(a[:, :3], 'complete')", "slogdet(a)"),
    ],
)
def test_factors_have_numpys_signs(call, dtype):
    for a in np.random.default_rng(0).normal(size=(5, 5, 5)).astype(dtype):
        ours, numpys = (eval(call, dict(vars(np.linalg), a=x)) for x in (ag.Tensor(a), a))
        for found, expected in zip(ours, numpys, strict=True):
            assert_allclose(np.asarray(found), expected, atol=1e-5, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_term_far_below_the_largest_still_counts_in_a_logarithm(dtype, run):
    def f(x):
        weighted = ag.scipy.special.logsumexp(x, b=np.array([1, 3], dtype))
        return ag.logsumexp(x), -ag.log_softmax(x)[0], weighted / 3

    assert_allclose(run(f)(np.array([0, -40], dtype)), [TINY] * 3, 1e-6)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("how", [{"attn_mask": np.array([True, False])}, {"is_causal": True}])
def test_attention_ignores_a_hidden_key_and_value_whatever_they_hold(bad, how, run):
    def first(*qkv):
        return ag.scaled_dot_product_attention(*qkv, **how)[0, 0]

    q, k, v = np.ones((1, 1)), np.array([[1.0], [bad]]), np.array([[5.0], [bad]])
    value, gradients = run(ag.value_and_grad(first, (0, 1, 2)))(q, k, v)
    assert value == 5
    assert_array_equal(np.vstack(gradients).ravel(), [0, 0, 0, 1, 0])


def test_attention_shows_a_nan_to_the_queries_that_may_see_it():
    ones, v = np.ones((2, 1)), np.array([[5.0], [np.nan]])
    found = ag.scaled_dot_product_attention(ones, ones, v, is_causal=True)
    assert_array_equal(found, [[5], [np.nan]])


@pytest.mark.parametrize("size", [ag.norm, ag.std, lambda x: ag.norm(x, 3), lambda x: ag.hypot(*x)])
def test_the_tip_of_a_cone_has_a_zero_gradient_and_no_hessian(size, run):
    assert_array_equal(run(ag.grad(size))(np.zeros(2)), [0, 0])
    assert np.isnan(np.diag(run(ag.hessian(lambda x: size(x) ** 2))(np.zeros(2)))).all()


def test_a_tip_that_is_left_out_or_does_not_move_spoils_no_hessian(run):
    def distances(x):
        return ag.sum(ag.norm(x[:, None, None] - x[:, None], axis=-1) ** 2)

    def hinge(x):
        return ag.maximum(ag.norm(x) - 1, 0) ** 2

    assert_allclose(run(ag.hessian(distances))(np.array([0.0, 1.0])), [[4, -4], [-4, 4]])
    assert_array_equal(run(ag.hessian(hinge))(np.zeros(2)), np.zeros((2, 2)))


@pytest.mark.parametrize("f", [ag.erf, ag.erfc, ag.arctan, ag.arcsinh, ag.arccosh, ag.cbrt])
def test_a_function_that_levels_off_has_no_derivative_but_zero_at_infinity(f):
    for _ in range(3):
        f = ag.grad(f)
        assert f(math.inf) == 0


def test_the_advice_for_pytorchs_keywords_leads_to_pytorchs_numbers():
    x = ag.Tensor([[1.0, 2.0], [3.0, 4.0]])
    with pytest.raises(TypeError, match=r"np.linalg.vector_norm\(x, ord=p\)"):
        ag.norm(x, p=1)
    assert np.linalg.vector_norm(x, ord=1).item() == 10
    with pytest.raises(TypeError, match=r"axis= for dim=. PyTorch's default is ddof=1"):
        x.std(dim=0)


def test_long_float32_sums_do_not_drift(run):
    """Added one by one, each of these is off in its third digit."""
    count, zeros = 1_000_000, np.zeros(2, np.float32)
    x, rows = np.full((count, 2), 0.1, np.float32), np.zeros(count, int)
    found = [
        run(lambda x: ag.mean(x, 0))(x),
        run(lambda x: ag.cumsum(x, 0)[-1] / count)(x),
        run(ag.grad(lambda b, x: (x + b).mean() / 5))(zeros, x),
        run(ag.grad(lambda table, rows: table[rows].mean() / 5))(zeros[None], rows)[0],
    ]
    assert_allclose(found, np.full((4, 2), 0.1, np.float32), 1e-6, strict=True)


@pytest.mark.parametrize(("dtype", "x"), [(np.float64, -400.0), (np.float32, -50.0)])
def test_the_curvature_of_the_log_of_a_tiny_probability_is_finite(dtype, x, run):
    """The square of the probability is too small to hold."""
    found = run(ag.hessian(lambda x: ag.log(ag.exp(x) / (1 + x * x)).sum()))(np.array([x], dtype))
    assert_allclose(found, [[2 * (x * x - 1) / (1 + x * x) ** 2]], 1e-3)
