"""Native loops and small matrices, against eager code and NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from autograd_lite import objects

pytest.importorskip("llvmlite")
from autograd_lite.native import host, machine

RNG = np.random.default_rng(0)


def native(f):
    return ag.jit(f, backend="native")


@pytest.fixture
def by_numpy(monkeypatch):
    """The names of the steps that are left to NumPy."""
    names, stage = [], host.Memory.stage

    def noting(self, step, *views):
        names.append(step.op.name)
        return stage(self, step, *views)

    monkeypatch.setattr(host.Memory, "stage", noting)
    return names


def swapping(w, xs):
    """State that trades places, stands still, is constant, or is a row itself."""

    def step(state, x):
        a, b, same, _, row = state
        return (b, a * w[0] + row, same, np.ones_like(x), x), (a, a, same, x, 2.0)

    return ag.scan(step, (w[0], w[1], w[2], w[0], w[1]), xs, reverse=True)


def products(w, xs):
    """Products before the state's path, on it and after it, with one matrix for all."""

    def step(h, x):
        h = ag.tanh(w @ h + ag.sin(x) @ w.T + ag.relu(h) @ w)
        return h, (ag.exp(h @ w / 9) * x, ag.outer(h, x)[1], (w @ h).max())

    return ag.scan(step, w[0], xs[::-1])


def looking_up(w, xs):
    def step(state, row):
        (h, i), (x, j) = state, row
        h = 0.5 * h + w[j] * x + w[i, ::-1] + h[np.array([1, 1, 0])].sum() / 9
        h[j] = h[i] * np.trace(w * h)
        return (h, h.argmax()), i

    return ag.scan(step, (w[0], 1), (xs, np.arange(len(xs)) % 3 - 1))


def nested(w, xs):
    def step(h, x):
        return ag.scan(lambda u, _: (ag.sin(u @ w + x), u[0]), h, length=3)

    return ag.scan(step, w[0], xs)


def sorting(w, xs):
    return ag.scan(lambda h, x: (ag.sin(np.sort(h + x) @ w), h * w[0, 0]), w[0], xs)


@pytest.mark.parametrize(("width", "dtype"), [(3, np.float64), (3, np.float32), (40, np.float64)])
@pytest.mark.parametrize("model", [swapping, products, looking_up, nested, sorting])
def test_results_and_gradients_are_eager_codes(model, width, dtype, by_numpy):
    def loss(w, xs):
        results = model(w, xs)
        return sum(ag.sum(ag.cos(x)) for x in objects.leaves(results)), results

    both = ag.grad(loss, (0, 1), has_aux=True)
    compiled, tolerance = native(both), 2000 * np.finfo(dtype).eps
    for _ in range(2):
        # Larger weights would make the loops chaotic, and magnify rounding.
        w, xs = (RNG.normal(0, 0.6 / width**0.5, (n, width)).astype(dtype) for n in (width, 5))
        for a, b in zip(objects.leaves(compiled(w, xs)), objects.leaves(both(w, xs)), strict=True):
            assert np.result_type(a) == np.result_type(b)
            assert_allclose(a, b, rtol=tolerance, atol=tolerance * np.abs(b).max())
    assert set(by_numpy) <= ({"argsort"} if model is sorting else set()) | {"item"}


def test_the_code_and_the_recording_do_not_grow_with_the_length(monkeypatch):
    rounds = []
    counted = ag.primitive(lambda x: rounds.append(x) or x, lambda g, out, x: g)
    native(lambda x: ag.scan(lambda h, _: (counted(h), None), x, length=50)[0])(1.0)
    assert 50 < len(rounds) < 60

    def likelihood(p, returns):
        step = lambda v, r: (p[0] + p[1] * r * r + p[2] * v, ag.log(v) + r * r / v)  # noqa: E731
        return ag.scan(step, 1.0, returns)[1].sum()

    lines, build = [], machine.build
    monkeypatch.setattr(machine, "build", lambda k, t: lines.append(k(t)) or build(k, t))
    sizes = []
    for length in (1024, 1024 * 1024):
        native(ag.grad(likelihood))(np.full(3, 0.3), np.ones(length))
        sizes.append("".join(lines).count("\n"))
        lines.clear()
    assert sizes[1] < 1.1 * sizes[0]


def test_a_loop_that_fails_changes_no_state():
    weight = ag.Tensor([1.0, 2.0])

    @native
    def update(places):
        weight.data = weight.data + 1
        return ag.scan(lambda total, i: (total + weight[i], None), 0.0, places)[0]

    assert update(np.array([0, 1])).item() == 5
    with pytest.raises(IndexError):
        update(np.array([0, 2]))
    assert weight.data.tolist() == [2, 3]


def test_floats_that_trade_places_keep_their_numbers():
    a, b = ag.Value(1.0), ag.Value(2.0)

    @native
    def trade():
        a.data, b.data = b.data, a.data
        return a.data

    assert [trade(), trade(), trade(), b.data] == [2, 1, 2, 1]


def factorised(a, b):
    square = a @ a.mT + np.eye(a.shape[-1], dtype=a.dtype)
    return (
        np.linalg.solve(a, b),
        np.linalg.inv(a),
        *np.linalg.slogdet(a),
        np.linalg.cholesky(square),
    )


@pytest.mark.parametrize(("n", "dtype"), [(1, float), (2, np.float32), (3, float), (6, float)])
def test_small_matrices_are_factorised_natively(n, dtype, by_numpy):
    a, b = RNG.normal(size=(2, 4, n, n)).astype(dtype), RNG.normal(size=(4, n, 2)).astype(dtype)
    a[0, 0] = np.eye(n)[::-1]  # it needs pivots
    for found, expected in zip(native(factorised)(a.mT, b), factorised(a.mT, b), strict=True):
        assert found.dtype == dtype
        assert_allclose(found, expected, rtol=1e4 * np.finfo(dtype).eps)
    assert not by_numpy


@pytest.mark.parametrize("lower", [False, True])
def test_a_small_triangular_system_reads_its_triangle_alone(lower, by_numpy):
    pytest.importorskip("scipy")
    a, b, triangle = RNG.normal(size=(4, 4)), RNG.normal(size=(4, 2)), np.tril if lower else np.triu
    spoilt = np.where(triangle(a) == 0, np.nan, a)
    found = native(lambda a, b: ag.scipy.linalg.solve_triangular(a, b, lower=lower))(spoilt, b)
    assert_allclose(triangle(a) @ found, b)
    assert not by_numpy


def test_a_bad_small_matrix_spoils_only_its_own_results():
    def f(a):
        return ag.inv(a), *ag.slogdet(a), ag.cholesky(a)

    a = np.array([[[4.0, 2], [2, 1]], [[0, 1], [0, 1]], [[4, 0], [0, 1]]])
    inverse, sign, size, lower = native(f)(a)
    assert np.isnan(inverse[:2]).all() and np.isnan(lower[:2]).all()
    assert_array_equal([inverse[2], lower[2]], [np.diag([0.25, 1]), np.diag([2, 1])])
    assert_array_equal([sign, size], [[0, 0, 1], [-np.inf, -np.inf, np.log(4)]])
