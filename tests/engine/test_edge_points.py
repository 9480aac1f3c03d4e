"""Points where a formula meets 0 · ∞ or 0 / 0, although the function is well defined."""

import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import autograd_lite as ag


def test_p_log_p_falls_steeply_from_zero(run):
    f = run(ag.value_and_grad(lambda p: ag.sum(special.xlogy(p, p))))
    assert f(0.0) == (0, -np.inf)
    assert_array_equal(f(np.array([0.0, 1.0]))[1], [-np.inf, 1])


@pytest.mark.parametrize("function", [special.xlogy, special.xlog1py])
def test_a_logarithm_times_zero_is_flat(function, run):
    y = np.array([0, -1, -2, np.inf, 3])
    value, slopes = run(ag.value_and_grad(lambda y: function(0, y).sum()))(y)
    assert value == 0
    assert_array_equal(slopes, 0)
    assert np.isnan(function(0, ag.Tensor(np.nan)).data)


@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 64), (np.float64, 400)])
@pytest.mark.parametrize("step", [1, -1])
def test_an_overflow_does_not_spoil_a_product_with_a_zero(dtype, size, step, run):
    x = np.arange(size, dtype=dtype)[::step]
    for product in (np.prod, lambda x: np.cumprod(x)[-1]):
        value, slopes = run(ag.value_and_grad(product))(x)
        assert value == 0
        assert_array_equal(slopes[::step], [np.inf] + [0] * (size - 1))
    assert_array_equal(np.cumprod(ag.Tensor(x[::step])).data, 0)


def test_a_product_in_range_survives_parts_that_are_not():
    x = np.array([1e-30, 1, 1e30, 1e30], np.float32)
    assert_allclose(ag.prod(ag.Tensor(x)).data, 1e30, 1e-6)
    assert_allclose(np.cumprod(ag.Tensor(x)).data, np.cumprod(x), 1e-6)


@pytest.mark.parametrize("x", [[0, np.inf], [2, np.inf, 0, 1], [np.nan, 0], [-0.0, 2], [np.inf, 2]])
def test_a_true_infinity_times_zero_is_still_nan(x):
    with np.errstate(all="ignore"):
        assert repr(ag.prod(ag.Tensor(x)).item()) == repr(float(np.prod(x)))
        assert_array_equal(np.cumprod(ag.Tensor(x)).data, np.cumprod(x))


@pytest.mark.parametrize(
    ("knots", "heights"),
    [
        ([2, 2], [0, 1]),
        ([1, 2, 2, 3], [0, 1, 5, 6]),
        ([1, 1, 2, 2], [7, 0, 1, 5]),
        ([2], [4]),
        ([1, 2, 3], [np.inf, 1, -np.inf]),
        ([1, 2, 3], [0, 1, np.nan]),
    ],
)
def test_interp_is_numpys_at_jumps_and_beside_infinite_heights(knots, heights, run):
    x = np.array([-np.inf, 0, 1, 1.5, 2, 2.5, 3, 4, np.inf])
    assert_array_equal(np.interp(ag.Tensor(x), knots, heights).data, np.interp(x, knots, heights))
    slopes = run(ag.grad(lambda y: np.interp(2.0, knots, y)))(np.array(heights, float))
    assert_array_equal(slopes, np.eye(len(knots))[np.searchsorted(knots, 2, "right") - 1])


def test_the_median_of_a_huge_number_is_that_number():
    assert np.median(ag.Tensor([1.7e308])).item() == 1.7e308


def test_log_ndtr_keeps_its_digits_in_the_tails(run):
    value, slope = run(ag.value_and_grad(special.log_ndtr))(-40.0)
    assert_allclose([value, slope], [-804.608442, 40.024969], atol=1e-6, rtol=0)
    x = np.array([-1e150, -1e8, -300, -8.001, -7.999, -1, 0, 5, 30])
    expected = math.sqrt(2 / math.pi) / special.erfcx(-x / math.sqrt(2))
    slopes = ag.elementwise_grad(special.log_ndtr)
    assert_allclose(run(slopes)(x), expected, 1e-12)
    assert_allclose(run(ag.elementwise_grad(slopes))(np.array([-1e8, 1e8])), [-1, 0])
    assert_array_equal(slopes(np.array([-np.inf, np.inf])), [np.inf, 0])


@pytest.mark.parametrize("size", [1, 2, 3, 6, 7, 10])
def test_compiled_interp_finds_the_interval_that_numpy_finds(size, backend):
    knots, heights = np.arange(size) * 2 // 3 * 1.0, np.cos(np.arange(size))
    x = np.arange(-1, 8, 0.5)
    found = ag.jit(np.interp, backend=backend)(x, knots, heights)
    assert_allclose(found, np.interp(x, knots, heights))


@pytest.mark.parametrize("run", [lambda f: f, lambda f: ag.jit(f, backend="numpy")])
def test_interp_needs_no_memory_for_each_pair_of_a_point_and_a_knot(run):
    knots = np.linspace(0, 1, 10_000)
    tracemalloc.start()
    slopes = run(ag.grad(lambda x: np.interp(x, knots, 3 * knots).sum()))(knots[1:] - 1e-5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(slopes, 3)
    assert peak < len(knots) ** 2 / 4


def test_a_list_of_tracked_nodes_is_compared_by_its_numbers():
    t = ag.Tensor([1.0, 2.0], requires_grad=True)
    assert np.array_equal(list(t), t) and np.allclose(t, list(t))
    assert not np.array_equal([t[1], t[0]], t)


def test_a_descending_sort_keeps_ties_in_order_and_nan_at_the_end(run):
    x = np.array([1, np.nan, 3, 1, -np.inf])
    slopes = ag.grad(lambda x: ag.sort(x, descending=True)[:3] @ np.array([5.0, 6, 7]))
    np.testing.assert_equal(run(slopes)(x), [6, 0, 5, 7, 0])
    np.testing.assert_equal(ag.Tensor(x).argsort(descending=True), [2, 0, 3, 4, 1])
    ordered = run(lambda x: ag.sort(x, descending=True))
    np.testing.assert_equal(ordered(np.uint8([0, 255, 0, 3])), [255, 3, 0, 0])


@pytest.mark.parametrize(
    "smooth",
    [
        lambda x: abs(x) ** 2,
        lambda x: abs(x) * abs(-x),
        lambda x: np.cos(abs(x)),
        lambda x: ag.norm(x) ** 2,
        lambda x: np.hypot(x, 0.0) ** 2,
        lambda x: np.maximum(x, 0) + np.log1p(np.exp(-abs(x))),
    ],
)
@pytest.mark.parametrize("zero", [0.0, np.zeros(1)])
def test_a_kink_that_cancels_gives_nan_and_no_wrong_curvature(smooth, zero):
    def f(x):
        return np.sum(smooth(x))

    def slope(x):
        return ag.jvp(f, (x,), (zero + 1,))[1]

    assert np.isnan(ag.hessian(f)(zero)).all()
    assert np.isnan(ag.jvp(ag.grad(f), (zero,), (zero + 1,))[1]).all()
    assert np.isnan(ag.grad(slope)(zero)).all()


def test_a_kink_that_does_not_cancel_keeps_its_zeros():
    x = np.array([0.0, 2.0])
    assert ag.hessian(lambda x: (x * x + 3 * abs(x)).sum())(x).tolist() == [[2, 0], [0, 2]]
    assert ag.hessian(lambda x: (ag.relu(x) ** 2).sum())(x).tolist() == [[0, 0], [0, 2]]
    assert ag.jvp(lambda x: abs(x) ** 2 + abs(x), (x,), (np.ones(2),))[1].tolist() == [0, 5]
    assert np.allclose(ag.hessian(lambda x: ag.norm(x, 3) ** 3)(x), [[0, 0], [0, 12]])
