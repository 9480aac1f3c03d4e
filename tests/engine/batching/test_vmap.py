"""`vmap`'s arguments, and how it nests with transforms, modules and `jit`."""

import functools
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn

from ...graphs import tracked
from .loops import assert_as_a_loop, assert_same, looped

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(5, 3)), RNG.normal(size=(2, 3))


def test_trees_of_axes_and_keywords_are_as_in_jax():
    jax = pytest.importorskip("jax")

    def f(p, pair, *, shift):
        return {"y": p["w"] @ p["x"] * pair[0] + shift, "rest": [pair[1][:, None] * p["x"], p["w"]]}

    cube = RNG.normal(size=(2, 5))
    args, shift = ({"w": W, "x": X.T}, (X[:, 0], cube)), X[:, :2]
    for out_axes in (0, -1, {"rest": [-2, None], "y": 1}):
        in_axes = [{"x": -1, "w": None}, (0, 1)]
        found, expected = (m.vmap(f, in_axes, out_axes)(*args, shift=shift) for m in (ag, jax))
        for ours, theirs in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
            assert ours.shape == theirs.shape
            assert_allclose(ours, theirs, 1e-5, 1e-6)


def test_what_is_not_mapped_may_be_anything_and_may_be_read():
    weight = tracked([1.0, 2.0, 3.0])

    def f(x, mask, power, how, nothing):
        assert how == "text" and nothing is None and list(np.unique(mask)) == [False, True]
        return (x * weight if weight.sum() > 0 else x)[mask] ** len(range(power))

    found = ag.vmap(f, (0, None, None, None, 0))(X, np.array([True, False, True]), 2, "text", None)
    assert_allclose(found.data, (X * [1, 2, 3])[:, ::2] ** 2)


def test_a_sample_indexes_a_table_that_is_shared():
    rows = np.array([4, 0, 4])
    assert_array_equal(ag.vmap(lambda table, i: table[i], (None, 0))(X, rows), X[rows])
    assert_array_equal(ag.vmap(lambda i: ag.array(X)[i])(rows).data, X[rows])


def test_the_outer_samples_cannot_be_read_by_an_inner_function():
    inner = ag.vmap(lambda a, b: a if b.sum() > 0 else -a, (0, None))
    assert_array_equal(inner(X, np.ones(2)), X)
    with pytest.raises(ag.JitError, match="cannot read the numbers"):
        ag.vmap(lambda b: inner(X, b))(X)


def test_a_shared_array_that_was_read_does_not_go_stale_under_jit(backend):
    sign = np.ones(1)
    f = ag.jit(lambda x: ag.vmap(lambda a: a if sign[0] > 0 else -a)(x), backend=backend)
    for sign[0] in (1, -1, 1):
        assert_array_equal(f(X), sign * X)
    with pytest.raises(ag.JitError, match="cannot read the numbers"):
        ag.jit(ag.vmap(lambda a, s: a if s[0] > 0 else -a, (0, None)), backend=backend)(X, sign)


def test_results_are_nodes_where_the_function_gives_nodes():
    found = ag.vmap(lambda x: (x, x.detach(), x.data, x > 0, ag.zeros(2), 1.0))(tracked(X))
    kinds = [getattr(y, "requires_grad", type(y)) for y in found]
    assert kinds == [True, False, np.ndarray, np.ndarray, False, np.ndarray]
    with ag.no_grad():
        assert not ag.vmap(ag.sin)(tracked(X)).requires_grad


def test_results_have_memory_of_their_own():
    x = X.copy()
    found = ag.vmap(lambda x, w: (x, x[1:], w, y := -x, y), (0, None))(x, W)
    for a, b in itertools.combinations([x, W, *found], 2):
        assert b.flags.writeable and not np.shares_memory(a, b)
    t = ag.Tensor(X)
    ag.vmap(lambda x: x)(t)[0] = 0
    assert_array_equal(t.data, X)


def test_it_nests_with_itself():
    distances = ag.vmap(ag.vmap(lambda a, b: np.linalg.norm(a - b), (None, 0)), (0, None), 1)
    assert_allclose(distances(X, W), np.linalg.norm(X - W[:, None], axis=-1))
    assert_allclose(ag.vmap(lambda a: ag.vmap(lambda b: a @ b)(W))(X), X @ W.T)


def total(f):
    return lambda x: ag.sum(ag.sin(f(x)))


TRANSFORMS = {
    "grad": lambda f: ag.grad(total(f)),
    "jacobian": ag.jacobian,
    "hessian": lambda f: ag.hessian(total(f)),
    "jvp": lambda f: lambda x: ag.jvp(f, (x,), (x * x,))[1],
    "vjp": lambda f: lambda x: (pair := ag.vjp(f, x))[1](pair[0])[0],
    "hvp": lambda f: lambda x: ag.hvp(total(f), (x,), (x,)),
    "jit": functools.partial(ag.jit, backend="numpy"),
}


@pytest.mark.parametrize("outer", TRANSFORMS)
@pytest.mark.parametrize("inner", TRANSFORMS)
def test_it_stands_between_any_two_transforms(outer, inner):
    f = TRANSFORMS[inner](lambda x: ag.tanh(W @ x) * x[0])
    found, expected = (TRANSFORMS[outer](g)(X[:2]) for g in (ag.vmap(f), looped(f, [0])))
    assert_same(found, expected)


@pytest.mark.parametrize("inner", [lambda f: f, ag.jacobian, TRANSFORMS["jvp"]])
def test_captured_weights_get_their_gradients(inner, backend):
    w, b = tracked(W), ag.Value(0.5)
    f = inner(lambda x: ag.tanh(w @ x * b))

    def slopes(mapped, x):
        w.grad, b.grad = None, 0.0
        ag.sin(mapped(x)).sum().backward()
        return ag.concatenate([w.grad, b.grad], None)

    compiled = ag.jit(functools.partial(slopes, ag.vmap(f)), backend=backend)
    for _ in range(3):
        w.data = w.data * 0.9
        expected = slopes(looped(f, [0]), X)
        assert_same(slopes(ag.vmap(f), X), expected)
        assert_same(compiled(X), expected)


def test_a_pullback_made_outside_is_mapped_and_keeps_its_graph():
    w = tracked(W)
    _, pull = ag.vjp(lambda x: (w @ x) ** 2 / 2, X[0])
    [rows] = ag.vmap(pull)(np.eye(2))
    assert_allclose(rows.data, (W @ X[0])[:, None] * W)
    rows.sum().backward()
    assert_allclose(w.grad, np.outer(W.sum(1), X[0]) + (W @ X[0])[:, None])


def test_a_detached_factor_passes_no_gradient(backend):
    slope = ag.grad(lambda x: ag.vmap(lambda w: w * w.detach())(x).sum())
    assert_array_equal(slope(X), X)
    assert_array_equal(ag.jit(slope, backend=backend)(X), X)
    w = tracked(X[0])
    ag.vmap(lambda x: x * w * w.data)(X).sum().backward()
    assert_allclose(w.grad, X.sum(0) * X[0])


def test_a_branch_that_is_not_taken_is_masked(backend):
    def f(x):
        return ag.where(x > 0, ag.sqrt(x), 2 * x)

    for slope in (ag.vmap(ag.grad(f)), ag.elementwise_grad(ag.vmap(f))):
        for run in (slope, ag.jit(slope, backend=backend)):
            assert_array_equal(run(np.array([-1.0, 0, 4])), [2, 2, 0.25])


def test_a_sample_of_missing_data_that_is_left_out_reaches_no_weight():
    x = np.array([X[0], [np.nan] * 3])
    slope = ag.grad(lambda w: ag.vmap(lambda row: ag.sin(w @ row))(x)[0].sum())(W)
    assert_allclose(slope, np.outer(np.cos(W @ X[0]), X[0]))


def test_modules_and_losses_give_what_they_give_on_a_batch():
    model = nn.Sequential(nn.Embedding(7, 3), nn.LayerNorm(3), nn.Linear(3, 4))
    words, labels = np.array([0, 6, 6, 2]), np.array([3, 0, 1, 1])
    each = ag.vmap(lambda word, label: nn.cross_entropy(model(word), label))
    found = []
    for loss in (each(words, labels).mean(), nn.cross_entropy(model(words), labels)):
        model.zero_grad()
        loss.backward()
        found.append(np.concatenate([loss.data, *(p.grad for p in model.parameters())], None))
    assert_allclose(*found)
    with pytest.raises(ValueError, match="label outside"):
        each(words, np.array([0, 0, 0, 4]))
    assert each(words[:0], labels[:0]).shape == (0,)


def test_each_sample_has_its_own_dropout_in_every_call(backend):
    x, layer = np.ones((6, 50)), nn.Dropout(0.5, seed=0)
    assert_array_equal(ag.vmap(layer)(x), looped(nn.Dropout(0.5, seed=0), [0])(x))
    both = ag.vmap(ag.value_and_grad(lambda x: layer(x).sum()))
    compiled = ag.jit(both, backend=backend)
    values, slopes = map(np.concatenate, zip(both(x), compiled(x), compiled(x), strict=True))
    assert len(np.unique(slopes, axis=0)) == 18
    assert_array_equal(values, slopes.sum(1))
    nested = ag.vmap(ag.vmap(lambda _: layer(x[0])))(x[:, :2])
    assert len(np.unique(nested.reshape(12, 50), axis=0)) == 12


def test_a_primitive_loops_and_has_its_gradients(backend):
    def forward(x, c):
        assert x.shape == (3,) and np.shape(c) == ()
        return np.cumsum(x) * c

    f = ag.primitive(
        forward,
        lambda g, out, x, c: np.cumsum(g[::-1])[::-1] * c,
        lambda g, out, x, c: g @ np.cumsum(x),
    )
    for axes, args in [((0, 0), (X, X[:, 0])), ((None, 0), (X[0], X[:, 0]))]:
        assert_as_a_loop(f, axes, args)
        assert_as_a_loop(f, axes, args, functools.partial(ag.jit, backend=backend))
    slopes = ag.vmap(ag.grad(lambda x: f(x, 2.0).sum()))(X)
    assert_array_equal(slopes, [[6, 4, 2]] * 5)
    assert ag.vmap(f)(X[:0], X[:0, 0]).shape == (0, 3)


def test_detect_anomaly_sees_a_later_sample():
    with ag.detect_anomaly(), pytest.raises(FloatingPointError, match="log gave NaN"):
        ag.vmap(ag.log)(tracked([1.0, -1.0]))


def add_one(x):
    x += 1
    return x


@pytest.mark.parametrize("kind", [np.array, ag.Tensor, tracked])
def test_the_function_may_change_its_sample_and_the_callers_array_stays(kind):
    given = kind(X)
    found = ag.vmap(add_one)(given)
    with ag.no_grad():
        assert_array_equal(found, X + 1)
        assert_array_equal(given, X)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ag.vmap(np.add)(X, W), ValueError, r"args\[0\] has 5 and args\[1\] has 2"),
        (lambda: ag.vmap(lambda x, y: x)(X, y=W), ValueError, r"kwargs\['y'\] has 2"),
        (lambda: ag.vmap(np.add, (0,))(X, X), ValueError, "1 entries.*2 positional"),
        (lambda: ag.vmap(len, ([0, 0],))([X]), ValueError, r"args\[0\].*length 1"),
        (lambda: ag.vmap(len, ({"a": 0},))({"b": X}), ValueError, "keys 'b'"),
        (lambda: ag.vmap(len, ((0, 1),))(X), ValueError, "no container"),
        (lambda: ag.vmap(np.sin, -3)(X), ValueError, r"axis -3.*\(5, 3\)"),
        (lambda: ag.vmap(np.add)(X, 1.0), ValueError, r"args\[1\].*None in in_axes"),
        (lambda: ag.vmap(np.sin)([1.0, 2.0]), ValueError, "np.stack"),
        (lambda: ag.vmap(np.sin, None)(X), ValueError, "nothing to map"),
        (lambda: ag.vmap(np.sin, 0, None)(X), ValueError, "out_axes is None"),
        (lambda: ag.vmap(np.sin, 0, 2)(X), ValueError, "from -2 to 1"),
        (lambda: ag.vmap(np.sin, 0, (0, 0))(X), ValueError, "out_axes has"),
        (lambda: ag.vmap(np.sin, 0.0), TypeError, "an integer"),
        (lambda: ag.vmap(np.sin, {"a": 0}), TypeError, "positional"),
        (lambda: ag.vmap(X), TypeError, "takes a function"),
        (lambda: ag.vmap(lambda x: x if x[0] > 0 else -x)(X), ag.JitError, "ag.where"),
        (lambda: ag.vmap(lambda i: W[i])(np.arange(2)), ag.JitError, r"ag.array\(table\)"),
        (lambda: ag.vmap(lambda x: np.zeros(2).__setitem__(0, x[0]))(X), ag.JitError, "ag.zeros"),
        (lambda: ag.vmap(lambda x: x[x > 0])(X), ag.JitError, "boolean mask"),
        (lambda: ag.vmap(lambda x: x.sum().backward())(tracked(X)), ag.JitError, "ag.grad"),
    ],
)
def test_bad_input_gets_an_error_that_names_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_error_for_a_table_of_indices_gives_a_rewrite_that_works():
    x, groups = ag.array([10.0, 20.0, 30.0]), ag.array([2, 0, 1])
    with pytest.raises(IndexError, match=r"\.astype\(int\)"):
        ag.vmap(lambda i: x[groups[i]])(np.arange(3))
    assert ag.vmap(lambda i: x[groups[i].astype(int)])(np.arange(3)).data.tolist() == [30, 10, 20]
