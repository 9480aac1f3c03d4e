"""Special functions, tails, convolutions and matrix functions, against SciPy and differences."""

import itertools

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from autograd_lite.scipy import linalg, signal, special, stats

X = [
    -np.inf,
    -1e3,
    -40.5,
    -3,
    -1,
    -0.5,
    0,
    1e-9,
    0.3,
    0.5 + 2**-20,
    1,
    2,
    7,
    40,
    1e3,
    np.inf,
    np.nan,
]
OF_ONE = (
    "gamma gammasgn rgamma logit ndtr ndtri erfinv erfcinv j0 j1 y0 y1 i0 i1 i0e i1e k0 k1 k0e k1e"
)
# For each function, its arguments before the last.
FUNCTIONS = {
    **dict.fromkeys(OF_ONE.split(), ()),
    **dict.fromkeys(["jv", "yv", "iv", "kv", "ive", "kve", "gammainc", "gammaincc"], (2.5,)),
    **dict.fromkeys(["jn", "yn", "kn", "polygamma", "stdtr"], (3,)),
    **dict.fromkeys(["betainc", "betaincc"], (2.5, 0.5)),
}
# For each distribution: shape parameters by which its tails have no derivative, and the others.
SHAPES = {
    **dict.fromkeys(["norm", "expon", "laplace"], ((), (0.1, 1.2))),
    **dict.fromkeys(["t", "gamma", "chi2"], ((2.5,), (0.1, 1.2))),
    **dict.fromkeys(["binom", "nbinom"], ((7,), (0.4,))),
    "beta": ((2.5, 0.5), (0.1, 1.2)),
    "lognorm": ((), (0.8, 0.1, 1.2)),
    "poisson": ((), (2.5,)),
}
TAILS = list(itertools.product(SHAPES, ["cdf", "logcdf", "sf", "logsf"]))


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_special_function_is_scipys_to_the_last_digits(name, dtype):
    x = np.array(X, dtype)
    x = x[np.isfinite(x)] if name in ("rgamma", "gammasgn", "kn", "yn") else x
    with np.errstate(all="ignore"):
        expected = getattr(scipy.special, name)(*FUNCTIONS[name], x.astype(float)).astype(dtype)
    found = np.asarray(getattr(special, name)(*FUNCTIONS[name], ag.Tensor(x)))
    assert_allclose(found, expected, max(8 * np.finfo(dtype).eps, 1e-12), strict=True)


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"gammasgn"}))
def test_its_first_three_derivatives_are_differences(name):
    def f(x):
        return getattr(special, name)(*FUNCTIONS[name], x)

    for _ in range(3):
        assert ag.gradcheck(f, np.array([0.3, 0.6]))
        f = ag.elementwise_grad(f)


def test_the_reciprocal_of_gamma_and_beta_are_smooth_through_its_poles():
    assert_allclose(ag.elementwise_grad(special.rgamma)(np.array([0.0, -1, -2])), [1, -1, 2])
    a, b = np.array([0.5, -0.5, -1.5, 300, 1e8]), np.array([2, 0.5, 0.2, 400, 0.5])
    assert_allclose(special.beta(a, b), scipy.special.beta(a, b), 1e-11)
    assert ag.gradcheck(special.beta, -0.5, 0.5)
    assert special.multigammaln(2.5, 3) == pytest.approx(scipy.special.multigammaln(2.5, 3))


@pytest.mark.parametrize(
    "call",
    [
        *("special.gammainc(p, 1)", "special.betainc(1, p, 0.5)", "scipy.special.jv(p, 1)"),
        *("special.polygamma(p, 1)", "stats.t.cdf(1, p)", "stats.gamma(a=p).logsf(1)"),
        *("stats.nbinom.cdf(1, p, 0.5)", "np.quantile([1, 2], p / 4, method='lower')"),
    ],
)
def test_an_argument_with_no_derivative_may_not_be_tracked(call):
    with pytest.raises(TypeError, match=r"a derivative of .* by \w+\. Pass a plain number"):
        eval(call, globals(), {"p": ag.Value(2.0)})
    with ag.no_grad():
        assert float(eval(call, globals(), {"p": ag.Value(2.0)})) == eval(
            call, globals(), {"p": 2.0}
        )


@pytest.mark.parametrize(("name", "tail"), TAILS)
def test_a_tail_is_scipys_and_has_the_derivatives_of_its_differences(name, tail):
    (fixed, free), ours = SHAPES[name], getattr(getattr(stats, name), tail)
    theirs = getattr(getattr(scipy.stats, name), tail)
    x = np.array([x for x in X if abs(x) != 1e3 or name != "laplace"])  # where SciPy's underflows
    with np.errstate(all="ignore"):
        expected = theirs(x, *fixed, *free)
    rounding = 1e-30 if name == "poisson" else 0  # SciPy takes the logarithm of a rounded 1
    assert_allclose(ours(x, *fixed, *free), expected, 1e-10, rounding)
    assert np.isnan(ours(x, *fixed, *free[:-1], -1.0)).all()

    def f(x, *free):
        return ag.sum(ours(x, *fixed, *free))

    points, gradient = np.array([0.4, 1.2]), ag.grad(f, tuple(range(1, len(free) + 1)))
    assert ag.gradcheck(lambda *args: [f(*args), *gradient(*args)], points, *free)
    end = np.inf if tail.endswith("cdf") else -np.inf
    assert_allclose(gradient(np.append(points, end), *free), gradient(points, *free))


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("poisson.logpmf", (2e7, 2e7)),
        ("binom.logpmf", (5e5, 1e6, 0.5)),
        ("nbinom.logpmf", (1e6, 1e6, 0.5)),
        ("gamma.logpdf", (1e6, 1e6)),
        ("chi2.pdf", (1e6, 1e6)),
        ("beta.logpdf", (0.5, 1e6, 1e6)),
        ("t.logpdf", (1, 40)),
        ("norm.cdf", (-12,)),
    ],
)
def test_float32_keeps_its_digits_where_large_terms_cancel(name, args, run):
    ours, theirs = (eval(name, vars(module)) for module in (stats, scipy.stats))
    found = run(ours)(*np.float32(args)[:, None])
    assert_allclose(found, np.float32([theirs(*args)]), 2e-7, strict=True)


def test_the_dirichlet_density_and_the_normals_entropy_are_scipys():
    x, alpha = np.array([[0.2, 0.5], [0.3, 0.5], [0.5, 0]]), np.array([0.5, 3, 1])
    for shares in (x, x[:, 0], x[:2]):
        expected = scipy.stats.dirichlet.pdf(shares, alpha)
        assert_allclose(stats.dirichlet(alpha).pdf(shares), expected, strict=True)
    assert ag.gradcheck(stats.dirichlet.logpdf, x[:2, 0], alpha)
    with pytest.raises(ValueError, match="add up to 1"):
        stats.dirichlet.logpdf(2 * x, alpha)
    found, expected = (
        m.multivariate_normal(alpha, x @ x.T + np.eye(3)) for m in (stats, scipy.stats)
    )
    assert found.entropy() == pytest.approx(expected.entropy())


@pytest.mark.parametrize("name", signal.__all__)
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_a_convolution_is_scipys_for_every_size(name, mode):
    rng = np.random.default_rng(0)
    pairs = [((5, 6), (2, 3)), ((4, 5), (3, 4)), ((2, 3), (4, 4)), ((3, 3), (3, 3))]
    pairs += [] if "2d" in name else [((7,), (4,)), ((2,), (5,)), ((3, 4, 2), (2, 2, 2))]
    edges = [("fill", 2.0), ("wrap",), ("symm",)] if "2d" in name else [()]
    for shapes, edge in itertools.product(pairs, edges):
        a, b = (rng.normal(size=shape) for shape in shapes)
        found = getattr(signal, name)(ag.Tensor(a), b, mode, *edge)
        assert_allclose(found.data, getattr(scipy.signal, name)(a, b, mode, *edge), strict=True)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_root_of_a_matrix_has_a_gradient_where_eigenvalues_repeat(scale):
    g = np.arange(9.0).reshape(3, 3)
    found = ag.grad(lambda a: ag.sum(linalg.sqrtm(a) * g))(scale * np.eye(3))
    assert_allclose(found * 2 * scale**0.5, g, atol=1e-12)


def test_a_matrix_with_no_real_root_gives_nan():
    stack = np.array([np.diag([4.0, -1]), np.diag([4.0, 0]), [[0, -1], [1, 0]]])
    assert_array_equal(np.isnan(linalg.sqrtm(stack)).all((1, 2)), [True, False, False])


@pytest.mark.parametrize(("below", "above"), [(1, 1), (0, 2), (2, 1), (0, 0)])
def test_a_banded_solve_has_the_gradient_of_the_dense_one_and_ignores_its_corners(below, above):
    rng, offsets = np.random.default_rng(0), range(above, -below - 1, -1)
    a, b = rng.normal(size=(5, 5)) + 4 * np.eye(5), rng.normal(size=5)

    def banded(a, b):
        rows = [
            ag.pad(ag.diag(a, k), (max(k, 0), max(-k, 0)), constant_values=np.nan) for k in offsets
        ]
        return ag.sum(ag.sin(linalg.solve_banded((below, above), ag.stack(rows), b)))

    def dense(a, b):
        return ag.sum(ag.sin(ag.solve(ag.triu(ag.tril(a, above), -below), b)))

    for found, expected in zip(*(ag.grad(f, (0, 1))(a, b) for f in (banded, dense)), strict=True):
        assert_allclose(found, expected, atol=1e-13)


@pytest.mark.parametrize(
    "text",
    [
        *("np.fmax(x, x[::-1])", "np.fmin(x, 1)", "np.nanmax(x)", "np.nanvar(x[:3])"),
        *("np.quantile(x, 0.5)", "np.quantile(x[1:4], [0, 0.5, 1])", "np.logaddexp2(x, 1100)"),
        *("np.heaviside(x, 0.5)", "np.trunc(x)", "np.choose(x > 0, [x, 7])"),
    ],
)
def test_numpys_functions_agree_at_nan_and_infinity(text):
    x = np.array([np.nan, -1.5, 0, 2, np.inf, 3])
    with np.errstate(all="ignore"):
        expected = eval(text)
    assert_allclose(np.asarray(eval(text, {"np": np, "x": ag.Tensor(x)})), expected)
