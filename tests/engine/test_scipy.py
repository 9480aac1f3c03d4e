"""`ag.scipy` against SciPy for values, and against PyTorch or differences for derivatives."""

import inspect
import itertools
import operator
import re
import subprocess
import sys

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import autograd_lite.scipy
from autograd_lite.errors import IN_AG_SCIPY

RNG = np.random.default_rng(0)
S = np.cov(RNG.normal(size=(3, 9)))
X = [-np.inf, -1e3, -40, -1, 0, 1e-9, 0.3, 1, 2, 7, 40, 1e3, np.nan]
# For each method: a smooth point (x first), and values to try for the parameters after x.
PLACING = [[0, 0.25], [1, 2.5, 0, -1]]
METHODS = {
    **{f"norm.{x}": ([0.3, 0.1, 1.2], PLACING) for x in ("logpdf", "cdf", "logcdf", "sf", "logsf")},
    "t.logpdf": ([0.3, 4.0, 0.1, 1.2], [[0.5, 3, 99, 101, 1e12, np.inf, 0], *PLACING]),
    "gamma.logpdf": ([0.7, 2.5, 0.1, 1.2], [[0.5, 1, 3, 0], *PLACING]),
    "beta.logpdf": ([0.7, 2.5, 70.0, 0.1, 1.2], [[0.5, 1, 3, -1], [0.5, 1, 80], *PLACING]),
    "expon.logpdf": ([0.7, 0.1, 1.2], PLACING),
    "laplace.logpdf": ([0.7, 0.1, 1.2], [[0, 0.25], [2.5, 0, -1]]),
    "chi2.logpdf": ([0.7, 2.5, 0.1, 1.2], [[1, 2, 7, 0], *PLACING]),
    "lognorm.logpdf": ([0.7, 0.8, 0.1, 1.2], [[0.5, 3, 0], *PLACING]),
    "nbinom.logpmf": ([3, 2.5, 0.4], [[0.5, 2, 2000, -1], [0, 0.3, 1, 1.5], [0, 1]]),
    "poisson.logpmf": ([3, 2.5], [[0, 0.5, 900, -1], [0, 1]]),
    "binom.logpmf": ([3, 7, 0.4], [[0, 2, 7, 2000, 2.5, -1], [0, 0.3, 1, 1.5], [0, 1]]),
}
METHODS |= {name.replace("logp", "p"): x for name, x in METHODS.items()}


def method(library, name):
    distribution, function = name.split(".")
    return getattr(getattr(library.stats, distribution), function)


@pytest.mark.parametrize("name", METHODS)
def test_densities_are_scipys_in_the_tails_outside_the_support_and_for_bad_parameters(name):
    grid = np.array(list(itertools.product(X, *METHODS[name][1]))).T
    with np.errstate(all="ignore"):
        expected = method(scipy, name.replace("beta.pdf", "beta.logpdf"))(*grid)
    if name == "beta.pdf":  # SciPy's own raises an OverflowError at the poles
        expected = np.exp(expected)
    ours = method(ag.scipy, name)
    assert_allclose(ours(*grid), expected, 1e-10, 1e-300 if "log" not in name else 1e-13)
    assert_array_equal(ours(*map(ag.Tensor, grid)).data, ours(*grid))
    for numbers in grid.T[::37].tolist():
        assert_allclose(ours(*map(ag.Value, numbers)).data, ours(*map(np.array, numbers)), 1e-12)


@pytest.mark.parametrize("name", [x for x in METHODS if re.search(r"\.log|cdf", x)])
def test_their_gradients_are_the_slopes_of_scipys_and_their_hessians_are_differences(name):
    point = METHODS[name][0]
    fixed = [x for x in point if type(x) is int]
    theta = np.array(point[len(fixed) :])
    gradient = ag.grad(lambda x: method(ag.scipy, name)(*fixed, *x))
    steps, weights = 1e-3 * np.arange(-3, 4), np.array([-1, 9, -45, 0, 45, -9, 1]) / 60e-3
    around = theta[:, None, None] + np.eye(len(theta))[..., None] * steps
    expected = method(scipy, name)(*fixed, *around) @ weights  # differences of the sixth order
    assert_allclose(gradient(theta), expected, 1e-9, 1e-11)
    assert_allclose(ag.jit(gradient)(theta), expected, 1e-9, 1e-11)
    assert ag.gradcheck(gradient, theta)


def test_a_point_outside_the_support_has_no_gradient_and_a_bad_parameter_has_nan():
    def f(x, a, scale):
        return ag.scipy.stats.gamma.pdf(x, a, scale=scale).sum()

    inside = ag.grad(f, (0, 1, 2))(np.array([1.0]), 2.5, 2.0)
    found = ag.grad(f, (0, 1, 2))(np.array([-1, 1, np.inf]), 2.5, 2.0)
    assert_allclose(np.hstack(found), [0, *inside[0], 0, *inside[1:]])
    assert np.isnan(ag.grad(f, 2)(np.ones(1), 2.5, -2.0))
    assert ag.grad(lambda mu: ag.scipy.stats.poisson.logpmf(0, mu))(0.0) == -1
    assert ag.grad(lambda p: ag.scipy.stats.binom.logpmf(4, 4, p))(1.0) == 4


def test_an_interval_that_is_open_at_one_end_has_the_gradient_of_its_other_end():
    cdf = ag.scipy.stats.norm.cdf
    found = ag.grad(lambda x: cdf(1.0, *x) - cdf(-np.inf, *x))(np.array([0.0, 1.0]))
    assert_allclose(found, -scipy.stats.norm.pdf(1.0))


def test_a_density_keeps_the_kind_and_width_of_its_arguments():
    t = ag.scipy.stats.t
    assert type(t.logpdf(1, 3)) is float
    assert type(t.logpdf(ag.Value(1.0), df=3)) is ag.Value
    assert t.logpdf(ag.Tensor(np.ones(2, np.float32)), 3, scale=2).dtype == np.float32
    assert t(3, scale=2).pdf(1) == pytest.approx(scipy.stats.t(3, scale=2).pdf(1))
    with pytest.raises(TypeError, match=r"df, loc=0, scale=1"):
        t.logpdf(1.0)


@pytest.mark.parametrize(
    ("shape", "mean", "cov"),
    [
        ((3,), S[0], S),
        ((2, 4, 3), None, S),
        ((1, 3), S[0], 2.0),
        ((5, 3), S[0], np.diag(S)),
        ((5,), 0.5, 2.0),
        ((), None, 1),
    ],
)
def test_the_multivariate_normal_takes_scipys_shapes(shape, mean, cov):
    x = RNG.normal(size=shape)
    ours, theirs = ag.scipy.stats.multivariate_normal, scipy.stats.multivariate_normal
    assert_allclose(ours.pdf(ag.Tensor(x), mean, cov).data, theirs.pdf(x, mean, cov), strict=True)
    assert_allclose(ours(mean, cov).logpdf(x), theirs.logpdf(x, mean, cov), strict=True)


def test_the_multivariate_normal_has_the_textbook_gradient_and_nan_for_a_bad_matrix(backend):
    logpdf, x = ag.scipy.stats.multivariate_normal.logpdf, S[1]
    gradients = ag.grad(lambda mean, cov: logpdf(x, mean, (cov + cov.T) / 2), (0, 1))
    by_mean, by_cov = ag.jit(gradients, backend=backend)(S[0], S)
    alpha = np.linalg.solve(S, x - S[0])
    assert_allclose(by_mean, alpha, atol=1e-12)
    assert_allclose(by_cov, (np.outer(alpha, alpha) - np.linalg.inv(S)) / 2, atol=1e-12)
    assert ag.gradcheck(gradients, S[0], S)
    expected = [np.nan, scipy.stats.multivariate_normal.logpdf(x, cov=S)]
    assert_allclose(logpdf(x, cov=ag.Tensor([-S, S])).data, expected)
    assert np.isnan(logpdf(x, cov=-S))


@pytest.mark.parametrize(
    "text",
    [
        "special.logsumexp(a * 1000)",
        "special.logsumexp(a, 0, b[:, :1] ** 2, True)",
        "special.logsumexp(a + np.array([0, 0, 2000]), 1, np.array([1, 2, 0]))",
        "np.stack(special.logsumexp(a, 1, b[:, 0], return_sign=True))",
        "special.log_softmax(a) + special.softmax(a, 0)",
        "special.betaln(a * a * 1e12, b[0, 0] ** 2)",
        "linalg.solve(a, b, transposed=True)",
        "linalg.solve(a + 3 * np.eye(3), b, assume_a='pos')",
        "linalg.solve(a, b, lower=True, assume_a='sym')",
        "linalg.solve_triangular(a, b, 1, True, True)",
        "linalg.cho_solve(linalg.cho_factor(a + 3 * np.eye(3), lower=True), b)",
        "linalg.cho_solve((a, False), b[:, 0])",
        "linalg.cholesky(a + 3 * np.eye(3))",
        "linalg.expm(a)",
    ],
)
def test_a_call_in_scipys_words_gives_scipys_answer_and_its_differences(text):
    a, b = np.random.default_rng(2).uniform(-1, 1, (3, 3)), S[:, :2]

    def call(library, a, b):
        return eval(text, dict(np=np, special=library.special, linalg=library.linalg, a=a, b=b))  # noqa: C408

    expected = call(scipy, a, b)
    assert_allclose(call(ag.scipy, a, b), expected, 1e-12, strict=True)
    assert_allclose(call(ag.scipy, ag.Tensor(a), ag.Tensor(b)).data, expected, 1e-12, strict=True)
    assert ag.gradcheck(lambda a, b: call(ag.scipy, a, b), a, b)


@pytest.mark.parametrize(
    "shapes", [((2, 3, 3), (3, 2)), ((3, 3), (2, 3, 2)), ((2, 3, 3), (2, 3, 1))]
)
def test_stacks_of_matrices_have_pytorchs_gradients(shapes):
    torch = pytest.importorskip("torch")
    a, b = (RNG.normal(size=shape) for shape in shapes)
    theirs = [torch.tensor(x, requires_grad=True) for x in (a, b)]
    solved = torch.linalg.solve_triangular(*theirs, upper=True)
    torch.sin(torch.matrix_exp(theirs[0]) @ solved).sum().backward()

    def f(a, b):
        return (
            1e30 * ag.sin(ag.scipy.linalg.expm(a) @ ag.scipy.linalg.solve_triangular(a, b))
        ).sum()

    for found, expected in zip(ag.grad(f, (0, 1))(a, b), theirs, strict=True):
        assert_allclose(found, 1e30 * expected.grad.numpy(), 1e-6)  # a large gradient loses nothing


def test_a_singular_or_indefinite_matrix_gives_nan():
    linalg, b = ag.scipy.linalg, ag.Tensor(np.ones(3))
    assert np.isnan(linalg.solve_triangular(0 * S, b).data).all()
    assert np.isnan(linalg.cho_solve(linalg.cho_factor(-S), b).data).all()


@pytest.mark.parametrize(
    "path", [f"{m}.{x}" for m in ("special", "linalg") for x in IN_AG_SCIPY[m]]
)
def test_our_arguments_are_scipys(path):
    ours, theirs = (inspect.signature(eval(f"x.{path}", {"x": x})) for x in (ag.scipy, scipy))
    dropped = ("disp", "blocksize") if path == "linalg.sqrtm" else ()  # SciPy deprecates them
    assert list(ours.parameters) == [x for x in theirs.parameters if x not in dropped]


def test_the_errors_know_all_that_scipy_does_not_hand_over():
    for module, names in IN_AG_SCIPY.items():
        theirs = vars(getattr(scipy, module))
        ours = getattr(ag.scipy, module).__all__
        assert set(names) == {name for name in ours if not isinstance(theirs[name], np.ufunc)}


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda t: scipy.special.logsumexp(t), "ag.scipy.special.logsumexp"),
        (lambda t: scipy.special.softmax(t), "ag.scipy.special.softmax"),
        (lambda t: scipy.linalg.solve(S, t), "ag.scipy.linalg.solve."),
        (lambda t: scipy.linalg.solve_triangular(t, S), "ag.scipy.linalg.solve_triangular"),
        (lambda t: scipy.linalg.cho_factor(t), "ag.scipy.linalg.cho_factor"),
        (lambda t: scipy.linalg.cho_solve((S, True), t), "ag.scipy.linalg.cho_solve"),
        (lambda t: scipy.linalg.expm(t), "ag.scipy.linalg.expm"),
        (lambda t: scipy.stats.norm.logpdf(1.0, t), "ag.scipy.stats.norm.logpdf"),
        (lambda t: scipy.stats.gamma(2).pdf(t), "ag.scipy.stats.gamma.pdf"),
        (lambda t: scipy.stats.poisson.logpmf(2, t), "ag.scipy.stats.poisson.logpmf"),
        (lambda t: scipy.stats.multivariate_normal.logpdf(S, cov=t), "stats.multivariate_normal"),
        (lambda t: scipy.linalg.cosm(t), "ag.primitive"),
        (lambda t: scipy.stats.cauchy.pdf(t), "ag.primitive"),
        (lambda t: scipy.special.dawsn(t), "ag.primitive"),
    ],
)
def test_scipys_own_version_names_ours_and_the_users_line(call, advice, compiled):
    with pytest.raises((TypeError, ag.JitError)) as caught:
        (ag.jit(ag.grad(call), backend="numpy") if compiled else ag.grad(call))(S)
    assert advice in str(caught.value)
    assert f"test_scipy.py, line {call.__code__.co_firstlineno}" in str(caught.value)


def test_the_advice_to_use_ours_comes_first():
    with pytest.raises(ag.JitError, match=r"^scipy.linalg.expm takes no nodes. Write ag.scipy"):
        ag.jit(lambda a: scipy.linalg.expm(a))(S)


def test_scipy_loads_only_when_a_kernel_needs_it():
    program = """if True:
        import sys, autograd_lite.scipy.stats as stats
        stats.norm.logpdf(1.0)
        assert "scipy" not in sys.modules
        stats.gamma.logpdf(1.0, 2.0)
        assert "scipy.special" in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_singular_covariance_gives_nan_however_it_rounds():
    factors = np.random.default_rng(0).normal(size=(50, 3, 2))
    found = ag.scipy.stats.multivariate_normal.logpdf(np.ones(3), cov=factors @ factors.mT)
    assert np.isnan(found).all()


@pytest.mark.parametrize(
    ("name", "point", "position", "slope", "curvature"),
    [
        ("poisson.pmf", (0, 0.0), 1, -1, 1),
        ("poisson.pmf", (1, 0.0), 1, 1, -2),
        ("poisson.pmf", (2, 0.0), 1, 0, 1),
        ("binom.pmf", (1, 4, 0.0), 2, 4, -24),
        ("binom.pmf", (3, 4, 1.0), 2, -4, -24),
        ("binom.pmf", (1, 4, 1.0), 2, 0, 0),
        ("gamma.pdf", (0.0, 2, 0, 2), 0, 1 / 4, -1 / 4),
        ("gamma.pdf", (0.0, 1.5, 0, 2.0), 3, 0, 0),
        ("gamma.pdf", (0.0, 2.5), 1, 0, 0),
        ("beta.pdf", (0.0, 2, 2), 0, 6, -12),
        ("beta.pdf", (1.0, 2, 2), 0, -6, -12),
        ("norm.pdf", (np.inf, 0, 2.0), 2, 0, 0),
    ],
)
def test_a_density_has_its_slopes_where_it_falls_to_zero(name, point, position, slope, curvature):
    first = ag.grad(method(ag.scipy, name), position)
    assert_allclose([first(*point), ag.jit(first, backend="numpy")(*point)], slope)
    assert_allclose(ag.grad(first, position)(*point), curvature)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("ndimage", "special, stats, but no ndimage"),
        ("stats.cauchy", "poisson, t, but no cauchy.*ag.primitive"),
        ("special.dawsn", "yv, but no dawsn"),
        ("linalg.eigh", "Write np.linalg.eigh"),
    ],
)
def test_a_name_that_we_lack_says_what_there_is(path, message):
    with pytest.raises(AttributeError, match=message):
        operator.attrgetter(path)(ag.scipy)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("stack", [(), (2,)])
def test_a_large_ill_conditioned_triangle_is_solved_to_rounding(lower, stack):
    x = np.linspace(0, 10, 150)
    kernel = np.exp(-0.5 * (x[:, None] - x) ** 2) + 1e-12 * np.eye(150)
    a = scipy.linalg.cholesky(kernel, lower)
    unread = np.where(np.tri(150, dtype=bool) if lower else np.tri(150, dtype=bool).T, a, np.nan)
    found = ag.scipy.linalg.solve_triangular(unread + np.zeros((*stack, 1, 1)), kernel, lower=lower)
    assert (abs(a @ found - kernel) <= 1e-14 * abs(a) @ abs(found)).all()


def test_a_nan_spoils_only_the_rows_of_a_triangular_solve_that_read_it():
    b = np.array([[1.0, 1.0], [2.0, np.nan]])
    found = ag.scipy.linalg.solve_triangular(np.tri(2), b, lower=True)
    assert_array_equal(found, [[1, 1], [1, np.nan]])


@pytest.mark.parametrize("shape", [(325, 325), (2, 161, 161)])
def test_a_large_cholesky_factor_has_pytorchs_gradient_and_second_derivative(shape):
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(0)
    root, weights, direction = rng.normal(size=(3, *shape))
    a = root @ root.mT / shape[-1] + np.eye(shape[-1])

    def f(library, a, weights):
        return (library.sin(library.linalg.cholesky((a + a.mT) / 2)) * weights).sum()

    theirs = torch.tensor(a, requires_grad=True)
    [first] = torch.autograd.grad(
        f(torch, theirs, torch.tensor(weights)), theirs, create_graph=True
    )
    [second] = torch.autograd.grad(first, theirs, torch.tensor(direction))
    for backend in ("numpy", "auto"):
        gradient = ag.jit(ag.grad(lambda a: f(np, a, weights)), backend=backend)
        assert_allclose(gradient(a), first.detach().numpy(), atol=1e-11)
    found = ag.hvp(lambda a: f(np, a, weights), (a,), (direction,))
    assert_allclose(found, second.numpy(), atol=1e-11)


@pytest.mark.parametrize(
    ("name", "end"), [("ndtr", -np.inf), ("ndtr", np.inf), ("log_ndtr", np.inf)]
)
def test_the_open_end_of_an_interval_adds_nothing_to_a_hessian(name, end, run):
    def total(p, ends):
        return getattr(scipy.special, name)((ends - p[0]) / p[1]).sum()

    p, ends = np.array([0.3, 1.2]), np.array([0.5, end])
    for derivative in (ag.grad(total), ag.hessian(total)):
        assert_allclose(run(derivative)(p, ends), derivative(p, ends[:1]), equal_nan=False)


def test_a_distribution_takes_its_first_argument_by_scipys_name():
    ours, theirs = ag.scipy.stats, scipy.stats
    assert_allclose(ours.poisson.cdf(k=2, mu=1.5), theirs.poisson.cdf(k=2, mu=1.5))
    assert_allclose(ours.norm.ppf(q=0.3, scale=2), theirs.norm.ppf(q=0.3, scale=2))


@pytest.mark.parametrize("scale", [0.0, -1.0])
@pytest.mark.parametrize("tail", ["cdf", "logcdf", "sf", "logsf"])
@pytest.mark.parametrize("name", ["norm", "expon"])
def test_a_tail_with_a_scale_out_of_range_has_a_nan_gradient_there_alone(name, tail, scale):
    f = getattr(getattr(ag.scipy.stats, name), tail)
    slopes = ag.elementwise_grad(lambda s: f(0.4, scale=s))(np.array([scale, 1.0]))
    assert np.isnan(slopes).tolist() == [True, False]
