import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag

A = np.array([[1.0, 2, 0], [0, 3, -1]])
X = np.array([0.3, -0.2, 0.5])


def field(x):
    return np.tanh(A @ x)


FIELD_JACOBIAN = A / np.cosh(A @ X)[:, None] ** 2


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_jacobian_vjp_and_jvp_are_the_hand_derived_matrix():
    assert_allclose(ag.jacobian(field)(X), FIELD_JACOBIAN)
    assert_allclose(ag.vjp(field, X)[1]([1, 2])[0], [1, 2] @ FIELD_JACOBIAN)
    assert_allclose(ag.jvp(field, (X,), ([1, 2, 3],))[1], FIELD_JACOBIAN @ [1, 2, 3])


def test_a_tall_jacobian_is_right_too():
    t = np.linspace(0, 1, 50)
    found = ag.jacobian(lambda p: p[0] * np.exp(p[1] * t))(np.array([2.0, -1]))
    assert_allclose(found, np.stack([np.exp(-t), 2 * t * np.exp(-t)], 1))


def test_results_go_straight_into_scipy():
    optimize = pytest.importorskip("scipy.optimize")
    assert_allclose(ag.hessian(rosenbrock)(X), optimize.rosen_hess(X))
    assert_allclose(ag.hvp(rosenbrock, (X,), (X,)), optimize.rosen_hess_prod(X, X))
    best = optimize.minimize(
        ag.value_and_grad(rosenbrock),
        X,
        jac=True,
        hess=ag.hessian(rosenbrock),
        method="trust-exact",
    )
    assert_allclose(best.x, 1, atol=1e-4)
    fit = optimize.least_squares(lambda x: field(x) - 0.5, X, ag.jacobian(field))
    assert_allclose(field(fit.x), 0.5, atol=1e-7)


def test_nested_calls_do_not_confuse_their_variables():
    assert ag.grad(lambda x: x * ag.grad(lambda y: x + y)(1.0))(1.0) == 1
    assert ag.grad(lambda x: x * ag.grad(lambda y: x * y)(x))(3.0) == 6
    assert ag.grad(lambda x: ag.jvp(lambda y: x * y**2, (x,), (1.0,))[1])(3.0) == 12


def test_containers_keep_their_shape_and_aux_passes_through():
    def f(p, k):
        return k * p["a"] * p["b"][0].sum(), {"twice": 2 * p["a"]}

    (value, aux), (dp, dk) = ag.value_and_grad(f, (0, 1), has_aux=True)({"a": 2.0, "b": [X]}, 3.0)
    assert (value, aux) == (pytest.approx(3.6), {"twice": 4})
    assert type(dk) is float and dp["a"] == pytest.approx(1.8)
    assert_array_equal(dp["b"], [[6, 6, 6]])


def test_transforms_touch_no_grad_and_work_under_no_grad():
    w = ag.Value(2.0)
    assert isinstance(ag.grad(lambda x: w * x * x)(3.0), ag.Value) and w.grad == 0
    with ag.no_grad():
        slope = ag.grad(lambda x: w * x * x)(3.0)
    assert type(slope) is float and slope == 12


def test_every_transform_compiles(backend):
    def everything(x):
        return [
            ag.hessian(rosenbrock)(x),
            ag.hvp(rosenbrock, (x,), (x,)),
            ag.jacobian(field)(x),
            ag.jvp(field, (x,), (x,))[1],
            ag.vjp(field, x)[1](x[:2])[0],
            ag.elementwise_grad(np.sin)(x),
        ]

    compiled = ag.jit(everything, backend=backend)
    for x in (X, 2 * X):
        for found, expected in zip(compiled(x), everything(x), strict=True):
            assert_allclose(found, expected, strict=True)


def test_grad_of_an_array_names_the_other_transforms():
    with pytest.raises(TypeError, match="jacobian"):
        ag.grad(field)(X)


cube = ag.primitive(lambda x: np.asarray(x) ** 3, lambda g, out, x: 3 * g * x**2, name="cube")


def test_a_primitive_works_in_sweeps_higher_orders_pictures_and_jit(backend):
    y = cube(x := ag.Value(2.0))
    y.backward()
    assert (y.data, x.grad, y.op) == (8, 12, "cube")
    assert ag.grad(ag.grad(cube))(2.0) == 12
    assert "cube" in ag.draw(y).dot
    compiled = ag.jit(ag.value_and_grad(lambda x: cube(x).sum()), backend=backend)
    for x in (X, X + 1, 2.0, 3.0):
        value, slope = compiled(x)
        assert_allclose(value, np.sum(x**3))
        assert_allclose(slope, 3 * x**2)


def test_a_compiled_primitive_follows_an_array_that_it_captures(backend):
    matrix = np.eye(3)
    product = ag.primitive(lambda x: np.asarray(matrix).dot(x), lambda g, out, x: g @ matrix)
    compiled = ag.jit(ag.value_and_grad(lambda x: product(x).sum()), backend=backend)
    for k in (1, 2, 3):
        matrix[0, 1] = k
        value, slope = compiled(X)
        assert_allclose([value, *slope], [X.sum() + k * X[1], 1, 1 + k, 1])


def test_gradcheck_notices_a_planted_wrong_rule():
    wrong = ag.primitive(np.sin, lambda g, out, x: g * np.cos(x) * np.array([1, 1, 1.001]))
    with pytest.raises(AssertionError, match=r"argument 1, element \[2\]"):
        ag.gradcheck(lambda k, x: k * wrong(x), 2.0, X)


def test_gradcheck_notices_a_wrong_rule_in_the_table(monkeypatch):
    from autograd_lite.ops import elementwise

    monkeypatch.setattr(elementwise.cos, "rules", (lambda xp, g, out, x: g * xp.sin(x),))
    with pytest.raises(AssertionError, match="argument 0"):
        ag.gradcheck(ag.cos, X)


def test_gradcheck_restores_float32_parameters():
    w = ag.Tensor(X, requires_grad=True, dtype=np.float32)
    before = w.data
    assert ag.gradcheck(lambda: field(w), params=[w]).max_error < 1e-9
    assert w.data is before and w.grad is None


@pytest.mark.parametrize("leaf", [ag.Value, lambda x: ag.Tensor([x], requires_grad=True)])
def test_detect_anomaly_names_the_operation_and_the_line(leaf):
    x = leaf(0.0)
    with ag.detect_anomaly():
        with pytest.raises(FloatingPointError, match=r"(?s)log gave infinity.*x.log\(\)"):
            x.log()
        root = ag.sqrt(x)
        with pytest.raises(FloatingPointError, match=r"(?s)sqrt .* backward.*root = ag.sqrt"):
            (root * 2).backward()


@pytest.mark.parametrize(
    "f", [lambda x: x * ~(x > 0), lambda x: x * ((x > 0) + (x > 1)), lambda x: x * ~(np.exp(x) > 1)]
)
def test_a_numpy_number_is_compared_as_it_is_without_the_transform(f, run):
    x = np.float64(9)
    assert run(ag.value_and_grad(f))(x) == (f(x), f(x) / 9)


def test_dataclasses_and_namespaces_cross_the_transforms():
    state = dataclasses.make_dataclass("State", ["position", "rest"], frozen=True, slots=True)

    def step(s, x):
        return state(s.position + s.rest.speed * x, s.rest), None

    def end(s):
        return ag.scan(step, s, np.array([1.0, 2.0]))[0].position

    slopes = ag.vmap(ag.grad(end))(state(np.zeros(2), SimpleNamespace(speed=np.ones(2))))
    assert (slopes.position.tolist(), slopes.rest.speed.tolist()) == ([1, 1], [3, 3])


def test_a_matrix_that_no_memory_holds_is_refused_at_once():
    with pytest.raises(MemoryError, match=r"100,000 by 100,000.*hvp"):
        ag.hessian(lambda x: (x**2).sum())(np.ones(100_000))


def test_the_habits_of_other_libraries_are_told_what_to_write():
    with pytest.raises(TypeError, match="Write argnums=1"):
        ag.grad(max, argnum=1)
    brentq = pytest.importorskip("scipy.optimize").brentq
    with pytest.raises(TypeError, match=r"Write ag\.scipy\.optimize\.brentq"):
        ag.grad(lambda a: brentq(lambda x: x * x - a, 0, 5))(2.0)
