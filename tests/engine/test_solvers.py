"""Differential equations and roots: SciPy's numbers, and derivatives from closed forms."""

import inspect

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn
from autograd_lite.scipy.integrate import odeint, solve_ivp
from autograd_lite.scipy.optimize import brentq, root

TIMES = np.array([0.5, 1.0, 2.0])
TIGHT = {"rtol": 1e-8, "atol": 1e-10}


def solved(method, f, y0, times, **options):
    """A row for each of the times, of which the first is the start."""
    if method == "odeint":
        return odeint(f, y0, times, tfirst=True, **options)
    return solve_ivp(f, (times[0], times[-1]), y0, method, times, **options).y.T


def decay(k, y0=1.0):
    return odeint(lambda y, t: -k * y, y0, [0.0, 2.0])[-1, 0]


@pytest.mark.parametrize("ours", [odeint, solve_ivp, brentq, root])
def test_the_arguments_and_their_defaults_are_scipys(ours):
    module = scipy.integrate if ours in (odeint, solve_ivp) else scipy.optimize
    found, expected = (
        {name: x.default for name, x in inspect.signature(f).parameters.items()}
        for f in (ours, getattr(module, ours.__name__))
    )
    assert list(found.items()) == list(expected.items())


@pytest.mark.parametrize("method", ["RK45", "DOP853", "Radau", "BDF", "LSODA"])
@pytest.mark.parametrize("t_eval", [None, TIMES])
def test_the_solution_is_scipys(method, t_eval):
    def f(t, y, k):
        return [y[1], np.sin(t) - k * y[0]]

    ours = solve_ivp(f, (0, 3), [1, 0], method, t_eval, args=(2.0,))
    theirs = scipy.integrate.solve_ivp(f, (0, 3), [1, 0], method, t_eval, args=(2.0,))
    assert_array_equal(ours.t, theirs.t)
    assert_allclose(ours.y, theirs.y, 1e-9, 1e-12)
    assert ours.success


@pytest.mark.parametrize("method", ["odeint", "RK45", "DOP853", "BDF", "LSODA"])
def test_derivatives_by_the_start_the_times_and_a_parameter_are_the_closed_forms(method):
    def numerical(y0, times, k):
        return solved(method, lambda t, y: -k * t * y, y0, times, **TIGHT)

    def exact(y0, times, k):
        return y0 * ag.exp(-k * (times[:, None] ** 2 - times[0] ** 2) / 2)

    for times in (TIMES, TIMES[::-1]):
        found, expected = (
            ag.grad(lambda *args, f=f: ag.sum(f(*args) ** 2), (0, 1, 2))(
                np.array([1.0, 2]), times, 0.7
            )
            for f in (numerical, exact)
        )
        assert_allclose(np.hstack(found), np.hstack(expected), 5e-6)


@pytest.mark.parametrize("method", ["odeint", "Radau", "BDF", "LSODA"])
def test_a_stiff_chain_of_reactions_has_the_gradient_of_its_closed_form(method):
    def numerical(k):
        def f(t, y):
            return [-k[0] * y[0], k[0] * y[0] - k[1] * y[1]]

        return 1e6 * solved(method, f, [1, 0], [0, 1, 3], rtol=1e-6, atol=1e-14)[1:, 1]

    def exact(k):
        t = np.array([1.0, 3.0])
        return 1e6 * k[0] / (k[1] - k[0]) * (ag.exp(-k[0] * t) - ag.exp(-k[1] * t))

    k = np.array([0.5, 1e6])
    assert_allclose(ag.jacobian(numerical)(k), ag.jacobian(exact)(k), 1e-4)


@pytest.mark.parametrize(
    "options",
    [{"method": "odeint", "ml": 1, "mu": 1}, {"method": "BDF", "jac": lambda t, y: 1 / 0}],
)
def test_diffusion_along_many_cells_has_the_gradient_of_its_mode(options):
    wave, rate = np.sin(np.arange(1, 30) * np.pi / 30), 4 * np.sin(np.pi / 60) ** 2

    def last(d):
        def f(t, u):
            return d * np.diff(np.pad(u, 1), 2)

        return solved(f=f, y0=wave, times=[0, 1], **options, **TIGHT)[-1]

    assert_allclose(ag.jvp(last, (50.0,), (1.0,))[1], -rate * np.exp(-50 * rate) * wave, 1e-5)


def test_parameters_in_args_in_a_closure_and_in_a_module_all_get_gradients():
    layer, k, c = nn.Linear(2, 2, seed=0), ag.Value(0.5), ag.Tensor(0.3, requires_grad=True)
    y0, weight = np.array([1.0, -1.0]), layer.weight.data.astype(float)
    odeint(lambda y, t, c: layer(y) - layer.bias - k * c * y, y0, [0, 1], (c,))[-1].sum().backward()

    def exact(weight, k, c):
        return ag.sum(ag.scipy.linalg.expm(weight - k * c * np.eye(2)) @ y0)

    expected = ag.grad(exact, (0, 1, 2))(weight, 0.5, 0.3)
    for leaf, gradient in zip((layer.weight, k, c), expected, strict=True):
        assert_allclose(leaf.grad, gradient, 1e-5)


def test_the_gradient_is_of_the_equations_as_they_were_when_solved():
    k, weights = ag.Value(0.5), np.ones(1)
    y = odeint(lambda y, t: -k * weights * y, 1.0, [0, 2])[-1, 0]
    weights[0] = 9
    y.backward()
    assert k.grad == pytest.approx(-2 * np.exp(-1), 1e-6)


def test_higher_derivatives_are_the_closed_forms():
    assert ag.grad(ag.grad(ag.grad(decay)))(1.5) == pytest.approx(-8 * np.exp(-3), 1e-5)
    found = ag.hessian(lambda p: decay(*p))(np.array([1.5, 3.0]))
    assert_allclose(found, np.exp(-3) * np.array([[12, -2], [-2, 0]]), atol=1e-6)


def test_the_solvers_own_steps_and_its_dense_output_have_derivatives():
    def ends(k, end):
        found = solve_ivp(lambda t, y: -k * y, (0, end), [1], dense_output=True, **TIGHT)
        return found.y[0, -1] + found.sol([end / 2, 0.0])[0, 0]

    def exact(k, end):
        return ag.exp(-k * end) + ag.exp(-k * end / 2)

    assert_allclose(ag.grad(ends, (0, 1))(0.5, 2.0), ag.grad(exact, (0, 1))(0.5, 2.0), 1e-6)
    with pytest.raises(ag.JitError, match="Pass t_eval"):
        ag.jit(ends, backend="numpy")(0.5, 2.0)


def test_the_moment_of_an_event_is_a_root_of_the_dense_output():
    def half_life(k):
        found = solve_ivp(lambda t, y: -k * y, (0, 3), [1], "DOP853", [3], True, **TIGHT)
        return brentq(lambda t: found.sol(t)[0] - 0.5, 0, 3)

    assert ag.grad(half_life)(0.5) == pytest.approx(-4 * np.log(2), 1e-6)


def square_root(p):
    return brentq(lambda x: x * x - p, 0, 10)


@pytest.mark.parametrize(
    ("f", "slope"), [(decay, lambda k: -2 * np.exp(-2 * k)), (square_root, lambda p: 0.5 / p**0.5)]
)
def test_a_solver_works_compiled_batched_derived_and_drawn(f, slope, backend):
    compiled = ag.jit(ag.grad(f), backend=backend)
    assert_allclose([compiled(x) for x in TIMES], slope(TIMES), 1e-5)
    assert_allclose(ag.vmap(ag.grad(f))(TIMES), slope(TIMES), 1e-5)
    assert_allclose(ag.elementwise_grad(ag.vmap(f))(TIMES), slope(TIMES), 1e-5)
    name = "solve_ivp" if f is decay else "root"
    assert name in str(ag.derive(f(ag.Value(2.0, label="k"))))
    assert name in ag.draw(f(ag.Value(2.0)), expand=True).dot


@pytest.mark.parametrize("method", ["odeint", "RK45", "Radau", "LSODA"])
@pytest.mark.parametrize(
    "f", [lambda t, y: y * y, lambda t, y: ag.log(-y), lambda t, y: ag.sqrt(1 - t)]
)
def test_a_solution_that_does_not_exist_is_an_error(method, f):
    with pytest.raises(RuntimeError, match="could not solve"):
        solved(method, f, ag.Tensor([1.0], requires_grad=True), [0, 2])


def test_a_switch_is_refused_only_where_its_moment_has_a_derivative():
    def dosed(rate, until):
        return odeint(lambda y, t: ag.where(t < until, rate, 0.0), 0.0, [0, 2])[-1, 0]

    def falling(slope, y0):
        return odeint(lambda y, t: slope(y), y0, [0, 2])[-1, 0]

    assert ag.grad(dosed)(3.0, 0.5) == pytest.approx(0.5, 1e-5)
    kinked = ag.grad(falling, 1)(lambda y: ag.where(y > 0, -1 - y, -1.0), 1.0)
    assert kinked == pytest.approx(0.5, 1e-5)  # y(2) = log(1 + y₀) − 2
    with pytest.raises(RuntimeError, match=r"jumps near t = 0\.5"):
        ag.grad(dosed, 1)(3.0, 0.5)
    with pytest.raises(RuntimeError, match="jumps"):
        ag.grad(falling, 1)(lambda y: ag.where(y > 0, -1.0, -2.0), 1.0)
    with pytest.raises(RuntimeError, match="jumps"):
        ag.grad(falling, 1)(lambda y: 1 + y % 1.5, 1.0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: odeint(lambda y, t: y if t < 1 else -y, 1.0, TIMES), r"ag\.where"),
        (lambda: odeint(lambda y, t: y + np.random.normal(), 1.0, TIMES), "random"),
        (lambda: odeint(lambda y, t: [y, y], 1.0, TIMES), "2 numbers for 1 unknowns"),
        (lambda: odeint(lambda y, t: y, np.eye(2), TIMES), "a vector as y0"),
        (lambda: solve_ivp(lambda t, y: y, (0, 1), [1], events=max), "brentq"),
        (lambda: solve_ivp(lambda t, y: y, (0, 1), [1], t_eval=TIMES), "inside t_span"),
        (lambda: ag.grad(lambda y: odeint(lambda y, t: -y, y, TIMES).sum())(np.ones(9999)), "scan"),
        (lambda: ag.jacobian(lambda y: odeint(lambda y, t: y**0.5, y, TIMES))(0.0), "sqrt at 0"),
        (lambda: brentq(lambda x: x * x + 1, 0, 1), "different signs"),
        (lambda: brentq(lambda x: x**3 - 2, 0, 9, maxiter=2, disp=False), "converge"),
        (lambda: brentq(ag.tan, 1, 2), "a pole"),
        (lambda: root(lambda x: x * x + 1, 1.0), "found no root"),
        (lambda: ag.grad(lambda p: root(lambda x: x * x + p, 1.0, (), "lm").x[0])(1.0), "is not 0"),
        (lambda: ag.grad(lambda p: brentq(lambda x: ag.sign(x - p) + x / 9, 0, 2))(0.7), "jumps"),
    ],
)
def test_what_cannot_be_solved_or_differentiated_says_why(call, message):
    with pytest.raises((RuntimeError, ValueError, TypeError, MemoryError), match=message):
        call()


def test_a_root_has_derivatives_of_every_order_and_none_by_its_bracket():
    f, found = square_root, []
    for _ in range(4):
        found.append(f(4.0))
        f = ag.grad(f)
    assert_allclose(found, [2, 1 / 4, -1 / 32, 3 / 256])
    both = ag.grad(lambda p, end: brentq(lambda x, p: x**3 - p, 0, end, p), (0, 1))(8.0, 5.0)
    assert_allclose(both, [1 / 12, 0])
    assert type(square_root(4.0)) is float
    assert type(square_root(ag.Value(4.0))) is ag.Value


@pytest.mark.parametrize("method", ["hybr", "lm", "broyden1"])
def test_the_root_of_a_system_has_the_jacobian_of_its_closed_form(method):
    def numerical(p):
        def f(x, area):
            return [x[0] * x[1] - area, x[0] - p[1] * x[1]]

        return root(f, [3, 1], (p[0],), method, tol=1e-10).x

    def exact(p):
        return ag.sqrt(ag.stack([p[0] * p[1], p[0] / p[1]]))

    p = np.array([3.0, 2.0])
    assert_allclose(ag.hessian(numerical)(p), ag.hessian(exact)(p), 1e-6)
    assert_allclose(ag.jacobian(numerical)(p), ag.jacobian(exact)(p), 1e-6)


@pytest.mark.parametrize(
    "solve",
    [
        lambda a, b: odeint(lambda y, t: b - a * y, [1.0], TIMES),
        lambda a, b: odeint(lambda y, t, k: -k * y, b, TIMES, args=(a,)),
        lambda a, b: solve_ivp(lambda t, y: b - a * y, (0, 1), [1.0]).y[0, -1],
        lambda a, b: brentq(lambda x: a * x**3 - b, 0, 2),
        lambda a, b: root(lambda x: a * x**3 - b, [1.0]).x,
    ],
)
def test_a_solvers_backward_pass_is_printed_in_every_notation(solve):
    names = {"a": ag.Value(0.5), "b": ag.Value(0.2)}
    derivation = ag.derive(total := ag.sum(solve(*names.values())), names=names)
    assert "∂a" in str(derivation) and "partial" in derivation.latex and derivation.exercise
    exec(derivation.code, scope := dict(derivation.scope))
    total.backward()
    assert_allclose([scope["da"], scope["db"]], [x.grad for x in names.values()])
    assert ag.check(total, {name: scope[f"d{name}"] for name in names}, names=names)


def test_an_optimizer_finds_the_rate_of_a_decay():
    optimizer = nn.SGD([k := nn.Parameter(0.5)], 1.0)
    for _ in range(30):
        optimizer.zero_grad()
        ((decay(k) - np.exp(-1.2)) ** 2).backward()
        optimizer.step()
    assert_allclose(k.item(), 0.6, 1e-5)
