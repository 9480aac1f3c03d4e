"""`scan` against the Python loop that it stands for."""

import random
import tracemalloc
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn
from autograd_lite import objects

RNG = np.random.default_rng(0)
XS = RNG.normal(size=(6, 3))
P = RNG.uniform(0.2, 0.8, size=3)


def python_loop(f, init, xs=None, length=None, reverse=False):
    length = len(objects.leaves(xs)[0]) if length is None else length
    state, ys = init, [None] * length
    for t in reversed(range(length)) if reverse else range(length):
        state, ys[t] = f(state, objects.rebuild(xs, [x[t] for x in objects.leaves(xs)]))
    columns = zip(*map(objects.leaves, ys), strict=True)
    return state, objects.rebuild(ys[0], [ag.stack(list(column)) for column in columns])


def garch(scan, p, xs):
    def step(variance, r):
        return p[0] + p[1] * r**2 + p[2] * variance, ag.log(variance) + r**2 / variance

    return scan(step, 1.0, xs[:, 0])[1].sum()


def nested_state_backwards(scan, p, xs):
    def step(s, x):
        a, [b] = s["pair"]
        return {"h": ag.tanh(s["h"] * p + x["row"]), "pair": (b, [a * x["one"]])}, (s["h"], a)

    init = {"pair": (p[0], [2.0]), "h": np.zeros(3)}
    last, (hs, firsts) = scan(step, init, {"row": xs, "one": xs[:, 1]}, reverse=True)
    return (hs * xs).sum() + (firsts**2).sum() + last["pair"][0]


def counters_and_flags(scan, p, xs):
    def step(state, x):
        (count, seen, total), (place, flag, row) = state, x
        total = total + ag.where(seen, p[place] ** 2 * count, row[count % 3])
        return (count + 1, seen | flag, total), count

    rows = np.array([0, 2, 1, -1, 0, 2]), np.arange(6) == 2, xs
    (count, _, total), counts = scan(step, (0, False, 0), rows)
    return total * count + counts.sum()


def loop_in_loop(scan, p, xs):
    def outer(h, x):
        h, inner = scan(lambda c, k: (ag.sin(c * p + k * x), c.sum()), h, x)
        return h, inner * p

    return (scan(outer, p * 2, xs)[1] ** 2).sum()


def assigning(scan, p, xs):
    def step(h, x):
        h[1:] += h[0] * x[1:]
        h[0] = ag.sin(h[2]) * p[0]
        return h, None

    return (scan(step, ag.ones(3), xs)[0] ** 2).sum()


def masked(scan, p, xs):
    def step(h, x):
        return h + ag.where(x > 0, ag.sqrt(x * p * h), 0.0) + ag.log(h * [1, 0, 1])[0], None

    return scan(step, np.full(3, 2.0), xs)[0].sum()


def gradient_in_body(scan, p, xs):
    def step(h, _):
        return h - 0.1 * ag.grad(lambda u: ag.sum(ag.cos(u * p) + u**2))(h), None

    return (scan(step, XS[0], length=4)[0] * xs[1]).sum()


CUBE = ag.primitive(lambda x: x**3, lambda g, out, x: 3 * g * x**2)


def with_primitive(scan, p, xs):
    return scan(lambda h, x: (ag.sin(CUBE(h) * p + x), None), p, xs)[0].sum()


def kalman(scan, p, xs):
    move, seen = np.eye(3) + 0.1 * XS[:3], XS[3:5]

    def step(state, z):
        mean, spread = move @ state[0], move @ state[1] @ move.T + ag.diag(p)
        surprise, s = z - seen @ mean, seen @ spread @ seen.T + p[0] * np.eye(2)
        gain = spread @ seen.T @ np.linalg.inv(s)
        white = np.linalg.solve(np.linalg.cholesky(s), surprise)
        cost = np.linalg.slogdet(s)[1] + white @ white
        return (mean + gain @ surprise, spread - gain @ seen @ spread), cost

    return scan(step, (np.zeros(3), np.eye(3)), xs[:, :2])[1].sum()


WIDE = RNG.normal(size=(3, 24)), RNG.normal(size=(24, 24)) / 5


def recurrent(scan, p, xs):
    u, w = p[:, None] * WIDE[0], p[0] * WIDE[1]

    def step(state, x):
        h, batch = state
        h = ag.tanh(x @ u + w @ h + p[1])
        return (h, ag.sigmoid(batch @ w.T @ w + h)), batch[0] * h

    return (scan(step, (np.zeros(24), WIDE[0]), xs)[1] ** 2).sum()


def stopped_gradient(scan, p, xs):
    def step(state, x):
        h, aside = state
        return (h * (p * x).detach() + p, ag.sqrt(0 * aside * p)), None

    return scan(step, (p, p), xs)[0][0].sum()


MODELS = [
    *(garch, nested_state_backwards, counters_and_flags, loop_in_loop, assigning, masked),
    *(gradient_in_body, with_primitive, kalman, recurrent, stopped_gradient),
]
every_model = pytest.mark.parametrize("model", MODELS)
every_backend = pytest.mark.parametrize("backend", ["numpy", "auto"])


def assert_same(found, expected, rtol=1e-9):
    for a, b in zip(objects.leaves(found), objects.leaves(expected), strict=True):
        assert np.isfinite(b).all()
        assert_allclose(a, b, rtol=rtol, atol=1e-12)


@every_model
def test_values_and_gradients_are_the_loops(model):
    both = ag.value_and_grad(model, (1, 2))
    assert_same(both(ag.scan, P, XS), both(python_loop, P, XS))


@every_model
def test_second_derivatives_and_jvp_are_the_loops(model):
    def derivatives(scan):
        def f(p, xs):
            return model(scan, p, xs)

        return ag.hvp(f, (P, XS), (1 - P, XS[::-1])), ag.jvp(f, (P, XS), (1 - P, XS[::-1]))

    assert_same(derivatives(ag.scan), derivatives(python_loop))


@every_model
@every_backend
def test_compiled_gradients_are_the_loops(model, backend):
    compiled = ag.jit(ag.value_and_grad(lambda *a: model(ag.scan, *a), (0, 1)), backend=backend)
    compiled(P / 2, -XS)
    assert_same(compiled(P, XS), ag.value_and_grad(model, (1, 2))(python_loop, P, XS))


@every_backend
def test_the_third_derivative_of_a_power(backend):
    def fifth(x):
        return ag.scan(lambda y, _: (y * x, None), 1.0, length=5)[0]

    third = ag.grad(ag.grad(ag.grad(fifth)))
    assert third(2.0) == ag.jit(third, backend=backend)(2.0) == 60 * 4


def test_backward_reaches_captured_values_and_tensors():
    rate, shift = ag.Value(2.0), ag.Tensor([1.0, 1.0], requires_grad=True)
    last, ys = ag.scan(lambda y, _: (y * rate, y * shift), ag.Value(3.0), length=3)
    assert isinstance(last, ag.Value) and last.data == 24
    (last + ys.sum()).backward()
    assert rate.grad == 36 + 2 * (3 + 12)
    assert_array_equal(shift.grad, [21, 21])


def test_plain_data_gives_plain_data_of_the_same_kinds():
    def step(s, x):
        return (s[0] + x, s[1] + 1, ~s[2], s[3] * 2), s[1]

    last, ys = ag.scan(step, (0.0, 0, True, np.ones(2, np.float32)), np.arange(3.0))
    assert list(map(type, last)) == [float, int, bool, np.ndarray] and last[:3] == (3.0, 3, False)
    assert last[3].dtype == np.float32 and ys.tolist() == [0, 1, 2] and ys.dtype == np.int64


def test_a_bare_number_takes_the_dtype_that_the_body_gives_it():
    xs = ag.Tensor(np.ones(4, np.float32), requires_grad=True)
    total, _ = ag.scan(lambda total, x: (total + x * x, None), 0, xs)
    total.backward()
    assert total.dtype == xs.grad.dtype == np.float32 and xs.grad.tolist() == [2] * 4


@every_backend
def test_no_steps_leave_the_state_and_give_empty_outputs(backend):
    def f(h, xs):
        last, ys = ag.scan(lambda h, x: (h / x, h[:2]), h, xs)
        return (last**2).sum() + ys.sum(), ys

    for gradient in (g := ag.grad(f, has_aux=True), ag.jit(g, backend=backend)):
        found, ys = gradient(P, XS[:0])
        assert_array_equal(found, 2 * P)
        assert ys.shape == (0, 2)


@every_backend
@pytest.mark.parametrize("length", [0, 2])
def test_changing_a_result_changes_nothing_else(backend, length):
    def f(h, xs):
        h, xs = h + 1, xs + 1
        last, (ys, zs) = ag.scan(lambda h, x: (h, (x, x)), h, xs)
        last += 5
        ys += 5
        return h, xs, zs

    for run in (f, ag.jit(f, backend=backend)):
        assert all((x == 1).all() for x in run(np.zeros(50), np.zeros((length, 50))))


@every_backend
def test_dropout_differs_by_step_and_call_and_the_gradient_sees_the_same(backend):
    dropout = nn.Dropout(0.5, seed=0)

    def f(xs):
        ys = ag.scan(lambda _, x: (None, dropout(x)), None, xs)[1]
        return ys.sum(), ys

    for gradient in (g := ag.grad(f, has_aux=True), ag.jit(g, backend=backend)):
        found, ys = gradient(np.ones((4, 50)))
        assert_array_equal(found, ys)
        assert len(np.unique(ys, axis=0)) == 4 and set(ys.flat) == {0, 2}
        assert (gradient(np.ones((4, 50)))[1] != ys).any()


@every_backend
def test_the_body_is_traced_once_and_what_it_captures_stays_current(backend, capsys):
    data, weight, settings = np.ones(3), ag.Tensor(np.ones(3)), {"scale": 1.0}

    def step(h, _):
        print("traced")
        return h + data * weight * settings["scale"], None

    f = ag.jit(lambda h: ag.scan(step, h, length=1000)[0], backend=backend)
    assert_allclose(f(np.zeros(3)).data, 1000)
    data[:], weight.data = 2, np.full(3, 3.0)
    assert_allclose(f(np.zeros(3)).data, 6000)
    assert capsys.readouterr().out == "traced\n"
    settings["scale"] = 0.5
    assert_allclose(f(np.zeros(3)).data, 3000)


@every_backend
@pytest.mark.parametrize("width", [3, 100])
def test_a_bad_index_or_label_at_a_later_step_raises(backend, width):
    def picked(table, places):
        return ag.scan(lambda h, i: (h + (table * h)[i], None), 1.0, places)[0]

    def scored(table, labels):
        return ag.scan(lambda h, i: (h, nn.cross_entropy(table[None] * h, i)), 1.0, labels)[0]

    for f, error, shape in [(picked, IndexError, (3,)), (scored, ValueError, (3, 1))]:
        for run in (f, ag.jit(f, backend=backend)):
            good = run(np.ones(width), np.reshape([0, 1, 2], shape))
            with pytest.raises(error):
                run(np.ones(width), np.reshape([0, 1, width], shape))
            assert run(np.ones(width), np.reshape([0, 1, 2], shape)) == good


def noise(generator=np.random.default_rng(0)):  # noqa: B008
    return generator.normal()


@pytest.mark.parametrize(
    ("f", "init", "options", "error", "text"),
    [
        (lambda s, x: ((s, s), x), P, {"xs": XS}, TypeError, r"holds state and .* state\[0\]"),
        (lambda s, x: ({"b": x}, x), {"a": P}, {"xs": XS}, TypeError, "keep its structure"),
        (lambda s, x: ([x], x), [0.0], {"xs": XS}, ValueError, r"state\[0\] .* \(\) .* \(3,\)"),
        (lambda s, x: (s + x, x), np.float32(P), {"xs": XS}, TypeError, "float32 .* float64"),
        (lambda s, x: (s / 2, x), np.arange(3), {"xs": XS}, TypeError, "int64 .* float64"),
        (lambda s, x: s + x, P, {"xs": XS}, TypeError, "return a pair"),
        (lambda s, x: (s, "y"), P, {"xs": XS}, TypeError, "cannot take y"),
        (max, P, {"xs": (XS, P)}, ValueError, r"len\(xs\[0\]\) is 6, len\(xs\[1\]\) is 3"),
        (max, P, {"xs": XS, "length": 2}, ValueError, "length is 2"),
        (max, P, {"xs": [1.0, 2.0]}, ValueError, "np.array"),
        (max, P, {}, ValueError, "xs or length"),
        (max, P, {"length": -1}, ValueError, "0 or more"),
        (max, P, {"length": 2.0}, TypeError, "integer"),
        (lambda s, x: (s if s > 0 else -s, x), 1.0, {"xs": XS}, ag.JitError, "scan .* branch"),
    ],
)
def test_bad_input_is_named(f, init, options, error, text):
    with pytest.raises(error, match=text):
        ag.scan(f, init, **options)


def test_an_anomaly_in_the_loop_is_reported():
    with ag.detect_anomaly(), pytest.raises(FloatingPointError, match="scan gave NaN"):
        ag.scan(lambda h, _: (ag.log(h), None), ag.Value(2.0), length=5)


class Walker:
    def __init__(self):
        self.parts = {"sources": [SimpleNamespace(rng=np.random.default_rng(0))]}
        self.normal = np.random.default_rng(0).normal

    def kick(self):
        return self.parts["sources"][0].rng.normal()

    def step(self, x, _):
        return x + self.kick(), None

    def __call__(self, x, _):
        return x + self.normal(), None


@dataclass(slots=True)
class Slotted:
    source: random.Random


@pytest.mark.parametrize(
    "step",
    [
        Walker().step,
        Walker(),
        lambda x, _, walker=Walker(): walker.step(x, None),  # noqa: B008
        partial(
            lambda slotted, x, _: (x + slotted.source.random(), None), Slotted(random.Random())
        ),
    ],
)
def test_a_generator_that_an_object_holds_draws_anew_at_each_step(step):
    positions = ag.scan(lambda x, _: (step(x, None)[0], x), 0.0, length=5)[1]
    assert len(set(np.diff(positions).round(9))) == 4


def test_a_distribution_of_scipys_draws_what_it_would_in_a_loop():
    noise = scipy.stats.norm()
    noise.random_state = np.random.default_rng(0)
    draws = ag.scan(lambda x, _: (x, noise.rvs()), 0.0, length=3)[1]
    assert_allclose(draws, np.random.default_rng(0).normal(size=3))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_float_state_takes_the_width_of_the_rows(dtype):
    xs = np.array([0.1, 0.2, 0.3], dtype)
    last, before = ag.scan(lambda total, x: (total + x, total), 0.0, xs)
    assert (last.dtype, before.dtype) == (dtype, dtype)
    assert (last, before.tolist()) == (xs[0] + xs[1] + xs[2], [0, xs[0], xs[0] + xs[1]])


def filled_by(loop, w, size):
    def step(state, i):
        state[i] = np.sin(state[i - 1]) * w + 1
        state[:2] += w
        return state, None

    return (loop(step, np.zeros(size), np.arange(1, size))[0] ** 2).sum()


def test_assigning_to_a_large_state_has_the_derivatives_of_a_python_loop(run):
    def python_loop(step, state, xs):
        state = ag.Tensor(state)
        for x in xs:
            state, _ = step(state, x)
        return state, None

    for transform in (ag.grad, ag.hessian):
        found = run(transform(partial(filled_by, ag.scan, size=60)))(0.5)
        assert_allclose(found, transform(partial(filled_by, python_loop, size=60))(0.5))


def test_the_gradient_keeps_only_the_items_that_each_step_overwrites():
    tracemalloc.start()
    try:
        ag.grad(partial(filled_by, ag.scan, size=1000))(0.5)
        assert tracemalloc.get_traced_memory()[1] < 8 * 1000**2 / 8  # of all the states
    finally:
        tracemalloc.stop()


def test_an_object_may_hold_a_generator_that_the_step_does_not_draw_from():
    walker = Walker()
    assert ag.scan(lambda x, _: (x + len(walker.parts["sources"]), None), 0.0, length=3)[0] == 3


@pytest.mark.parametrize("form", [lambda f: f, ag.jit], ids=["eager", "jit"])
def test_a_nan_that_only_the_ignored_last_state_reads_gives_no_gradient(form):
    def f(w, xs):
        return ag.scan(lambda h, x: (h + w @ x, h), np.zeros(2), xs)[1].sum()

    xs = np.array([[1.0, 2], [3, 4], [np.nan, np.nan]])
    assert_allclose(form(ag.grad(f))(np.eye(2), xs), [[5, 8], [5, 8]])


@pytest.mark.parametrize(
    "advance",
    [lambda a, b: (b, a + b), lambda a, b: (a * b, b + 1), lambda a, b: ((a << 40) % 10**18, b)],
)
def test_pythons_integers_in_the_state_never_wrap_around(advance):
    expected = 1, 1
    for _ in range(100):
        expected = advance(*expected)
    assert ag.scan(lambda state, _: (advance(*state), None), (1, 1), length=100)[0] == expected


@pytest.mark.parametrize("xs", [np.arange(5.0), np.ones(5, int)])
def test_a_sum_of_comparisons_is_that_of_the_python_loop(xs):
    def step(total, x):
        return total + x, (total > 1) + (total > 2)

    total, expected = 0.0, []
    for x in xs:
        total, y = step(total, x)
        expected.append(y)
    assert ag.scan(step, 0.0, xs)[1].tolist() == expected


@every_backend
@pytest.mark.parametrize("shape", [(), (7, 1), (8,), (7, 8)])
def test_a_compiled_sum_of_chosen_parts_of_products_leaves_the_rest_out(shape, backend):
    rng = np.random.default_rng(0)
    a, b, chosen = rng.random((5, 7, 3)), rng.random((5, 3, 8)), rng.random((5, *shape)) < 0.6
    chosen[2], a[2], b[2] = False, np.nan, np.inf

    def f(*xs):
        first = np.zeros((7, 8))
        return ag.scan(lambda s, x: (s + ag.where(x[2], x[0] @ x[1], 0.0), None), first, xs)

    expected = sum(np.where(c, x @ y, 0) for x, y, c in zip(a, b, chosen, strict=True))
    assert_allclose(ag.jit(f, backend=backend)(a, b, chosen)[0], expected)


@every_backend
@pytest.mark.parametrize("shape", [(7, 1), (8,)])
def test_a_nan_in_a_chosen_part_of_a_product_stays_there(shape, backend):
    rng = np.random.default_rng(0)
    a, b, chosen = rng.random((5, 7, 3)), rng.random((5, 3, 8)), rng.random((5, *shape)) < 0.6
    a[1, 2, 0], b[1, 0, 3], b[4, 0, 5], chosen[4] = np.nan, np.nan, np.inf, True

    def f(*xs):
        first = np.zeros((7, 8))
        return ag.scan(lambda s, x: (s + ag.where(x[2], x[0] @ x[1], 0.0), None), first, xs)

    expected = sum(np.where(c, x @ y, 0) for x, y, c in zip(a, b, chosen, strict=True))
    assert_allclose(ag.jit(f, backend=backend)(a, b, chosen)[0], expected)


def shared(state, x):
    a, b = state
    a += x
    return (a, b), b.sum()


def sharing(state, x):
    a, b = state
    a += x
    return (a, a[:]), b.sum()


def swapped(state, x):
    first, second = state.values()
    return {"b": second + x, "a": first * 2}, first


@pytest.mark.parametrize(
    ("f", "make"),
    [
        (shared, lambda: (np.zeros(1),) * 2),
        (sharing, lambda: (np.zeros(1), np.zeros(1))),
        (swapped, lambda: {"a": 1.0, "b": 0.0}),
        (lambda c, x: (c + x, 2 * c if np.isscalar(c) else c), lambda: 1.0),
        (lambda c, x: (c + x, c * (2 + isinstance(c, np.ndarray))), lambda: np.ones(2)),
    ],
)
def test_the_function_finds_the_state_as_a_python_loop_gives_it(f, make, run):
    xs, state, ys = np.arange(1.0, 5), make(), []
    for x in xs:
        state, y = f(state, x)
        ys.append(np.array(y))
    np.testing.assert_equal(run(lambda xs: ag.scan(f, make(), xs))(xs), (state, np.array(ys)))


def test_a_change_that_cannot_reach_a_view_in_init_is_refused():
    z = np.zeros(2)
    with pytest.raises(TypeError, match=r"state\[0\].*same numbers"):
        ag.scan(shared, (z, z[:1]), np.ones(3))


@pytest.mark.parametrize(
    ("f", "init"),
    [
        (lambda n, x: (n + 1, x * 0.9**n / (n * n + 1) * (-1) ** n * (n > 1) * (n < 9)), 0),
        (lambda n, x: ((5 * n + 1) % 7, (n > 2) * (n < 5) + n**2 + (n << 3)), 1),
        (lambda n, x: (ag.where(n > 3, 0, n + 2), n // 2), 0),
        (lambda s, x: ({"b": s["b"] + x, "a": s["a"] * 2}, None), {"a": 1.0, "b": 0.0}),
        (lambda c, x: (c[0] if isinstance(c, tuple) else c + 2 * x, None), 1.0),
        (lambda c, x: (ag.scan(lambda d, _: (d * x, None), c, length=2)[0], type(x) is int), 1.0),
        (lambda s, x: ((s[0] + x, s[1]), None), (np.zeros(2),) * 2),
    ],
)
def test_ordinary_loops_are_not_run_step_by_step(f, init, capsys):
    ag.scan(lambda *args: print("called") or f(*args), init, np.ones(20))
    assert capsys.readouterr().out.count("called") <= 2
