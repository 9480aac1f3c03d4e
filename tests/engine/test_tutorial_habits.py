"""What tutorials on SciPy call works on nodes, or its error says what to write."""

import inspect

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose
from scipy.stats import norm

import autograd_lite as ag
from autograd_lite.scipy import integrate, optimize, stats


def circle_and_line(v, radius):
    return [v[0] ** 2 + v[1] ** 2 - radius**2, v[1] - 2 * v[0]]


def test_fsolve_takes_scipys_arguments_and_finds_its_root():
    ours, theirs = (inspect.signature(x.fsolve).parameters for x in (optimize, scipy.optimize))
    assert [(x.name, x.default) for x in ours.values()] == [
        (x.name, x.default) for x in theirs.values()
    ]
    given = circle_and_line, (1, 1), 3.0, None, True
    x, report, flag, _ = optimize.fsolve(*given)
    expected, their_report, their_flag, _ = scipy.optimize.fsolve(*given)
    assert_allclose(x, expected, 1e-12)
    assert_allclose(report["fvec"], their_report["fvec"], atol=1e-12)
    assert flag == their_flag


@pytest.mark.parametrize("transform", [lambda f: f, ag.jit])
def test_fsolves_root_moves_with_its_parameter(transform):
    slope = transform(ag.jacobian(lambda r: optimize.fsolve(circle_and_line, [1, 1], args=(r,))))
    assert_allclose(slope(np.array(3.0)), np.array([1, 2]) / np.sqrt(5))


def test_fsolve_raises_where_there_is_no_root():
    with pytest.raises(RuntimeError, match="fsolve found no root"):
        optimize.fsolve(lambda x: x**2 + 1, 1.0)


@pytest.mark.parametrize(("method", "sign"), [("ppf", 1), ("isf", -1)])
@pytest.mark.parametrize("name", ["norm", "lognorm", "expon", "laplace"])
def test_a_quantile_is_scipys_and_its_slope_is_one_over_the_density(name, method, sign):
    shapes = [0.7] if name == "lognorm" else []
    ours, theirs = getattr(stats, name), getattr(scipy.stats, name)
    q = np.array([-0.1, 0, 1e-30, 0.2, 0.5, 0.9, 1, 1.1, np.nan])
    for scale in (2.0, 0.0, -1.0):
        found = getattr(ours, method)(ag.Tensor(q), *shapes, 0.25, scale).data
        with np.errstate(all="ignore"):
            assert_allclose(found, getattr(theirs, method)(q, *shapes, 0.25, scale), 1e-12)
    q, ours, theirs = q[3:6], ours(*shapes, scale=2.0), theirs(*shapes, scale=2.0)
    slopes = ag.elementwise_grad(getattr(ours, method))(q)
    assert_allclose(slopes, sign / theirs.pdf(getattr(theirs, method)(q)))


@pytest.mark.parametrize(
    "options", [{}, {"axis": 0}, {"period": 4}, {"discont": 5.0}, {"discont": 0.1}]
)
def test_unwrap_is_numpys_and_passes_the_gradient_on(options):
    phases = np.random.default_rng(0).integers(-9, 10, (4, 9)).astype(float)  # with ties for 4
    expected, weights = np.unwrap(phases, **options), np.arange(36.0).reshape(4, 9)
    compiled = ag.jit(ag.value_and_grad(lambda p: (np.unwrap(p, **options) * weights).sum()))
    assert_allclose(np.unwrap(ag.Tensor(phases), **options).data, expected, atol=1e-12)
    assert_allclose(compiled(phases)[0], (expected * weights).sum())
    assert_allclose(compiled(phases)[1], weights)


def filling(y, t):
    slope = np.zeros_like(y)
    slope[0] = -y[0]
    return slope


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda x: scipy.fft.rfft(x), "np.fft takes nodes"),
        (lambda x: scipy.fftpack.fft(x), "np.fft takes nodes"),
        (lambda x: ag.scipy.fft, "np.fft takes nodes"),
        (lambda x: scipy.interpolate.interp1d([0, 2], [0, 1])(x), "np.interp"),
        (lambda x: scipy.integrate.trapezoid(x), "np.trapezoid"),
        (lambda x: scipy.integrate.quad(lambda t: t * x[0], 0, 1), "solve_ivp"),
        (lambda x: scipy.optimize.bisect(lambda t: t - x[0], 0, 3), "brentq or fsolve"),
        (lambda x: optimize.newton, "brentq or fsolve"),
        (lambda x: optimize.curve_fit, "SciPy's own, and give it derivatives"),
        (lambda x: norm.ppf(x), "ag.scipy.stats.norm.ppf"),
        (lambda x: optimize.brentq(lambda z: norm.cdf(z) - 0.3, -5, 5), "ag.scipy.stats.norm"),
        (lambda x: integrate.odeint(filling, x[:1], [0, 1]), "ag.zeros_like"),
        (lambda x: x.normal_(0, 1), "nn.init.normal_"),
    ],
)
def test_the_error_says_what_to_write(call, advice):
    with pytest.raises((TypeError, AttributeError, ag.JitError), match=advice):
        call(ag.Tensor(np.ones(4), requires_grad=True))


@pytest.mark.parametrize("solver", ["bisect", "brentq", "brenth", "ridder"])
def test_scipys_root_finders_stop_at_the_first_node(solver):
    """Their C code goes on after a failed `float`, and Python may then lose the error."""
    a, calls = ag.Value(1.0), []
    with pytest.raises(TypeError, match=r"ag\.scipy\.optimize\.brentq"):
        getattr(scipy.optimize, solver)(lambda t: calls.append(t) or t - a, 0, 3)
    assert calls == [0]
    assert getattr(scipy.optimize, solver)(lambda t: t - a.detach(), 0, 3) == pytest.approx(1)


def test_flat_says_what_to_write():
    with pytest.raises(AttributeError, match=r"Write t\.ravel\(\)"):
        _ = ag.Tensor([1.0]).flat
