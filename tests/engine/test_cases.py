"""Small inputs on which other engines have gone wrong. Arrays are summed before backward."""

import copy
import gc
import itertools
import math
import pickle
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag

from ..graphs import tracked

both_kinds = pytest.mark.parametrize("leaf", [ag.Value, tracked])


@pytest.fixture(params=["eager", "numpy", "native"])
def gradient(request):
    """`gradient(f, *data)` by `backward`, or by a compiled one."""

    def swept(f, *data):
        leaves = [ag.Value(x) if isinstance(x, float) else tracked(x) for x in data]

        def sweep(*leaves):
            f(*leaves).sum().backward()

        (sweep if request.param == "eager" else ag.jit(sweep, backend=request.param))(*leaves)
        return [leaf.grad for leaf in leaves] if len(leaves) > 1 else leaves[0].grad

    return swept


def test_a_million_additions_need_no_recursion_and_exit_cleanly():
    program = """if True:
        import gc, autograd_lite as ag
        gc.set_threshold(100_000)  # it still runs, but not a thousand times
        for x, n in (ag.Value(1.0), 1_000_000), (ag.Tensor(1.0, requires_grad=True), 20_000):
            y = x
            for _ in range(n):
                y = y + x
            y.backward()
            print(int(x.grad))
            del y
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, ["1000001", "20001"], "")


def test_a_graph_is_freed_at_once_with_the_collector_off():
    gc.collect()
    gc.disable()
    try:
        inner = tracked([1.0]) * (ag.Value(2.0) * 3).exp()
        y, alive = inner.sum(), weakref.ref(inner)
        y.backward()
        del inner, y
        assert alive() is None and gc.collect() == 0
    finally:
        gc.enable()


@both_kinds
def test_a_shared_node_gets_both_paths(leaf):
    x = leaf(2.0)
    h = x * x
    (h * h + h).backward()
    assert (x.grad, h.grad) == (36, 9)


@both_kinds
def test_leaves_accumulate_and_inner_nodes_hold_the_latest_sweep(leaf):
    x = leaf(2.0)
    square = x * x
    y = square * x
    for expected in (12, 24):
        y.backward()
        assert (x.grad, square.grad) == (expected, 2)


@both_kinds
def test_a_changed_leaf_stops_the_sweep_before_any_gradient_changes(leaf):
    w, other = leaf(3.0).named("w"), leaf(1.0)
    (other * 5).backward()
    y = w * w + other
    w.data = 7
    with pytest.raises(RuntimeError, match="'w' was changed after multiply"):
        y.backward()
    assert other.grad == 5 and not w.grad


def test_an_overwritten_operand_index_or_mask_leaves_the_gradient_alone():
    w, factors, places, mask = tracked([1, 2]), np.array([3.0, 4]), np.array([0]), np.eye(2)[0] > 0
    y = (w * factors).sum() + w[places].sum() + ag.where(mask, w, 0).sum()
    factors[:], places[:], mask[:] = 0, 1, False
    y.backward()
    assert_array_equal(w.grad, [5, 4])


@both_kinds
@pytest.mark.parametrize(
    "lose",
    [math.exp, float, ag.Value, ag.Tensor, lambda v: np.array([v, v]), np.zeros(1).fill],
)
def test_no_gradient_is_dropped_silently(leaf, lose):
    with pytest.raises((TypeError, ValueError)) as caught:
        lose(leaf(1.0))
    assert ".detach()" in f"{caught.value} {caught.value.__cause__}"


@pytest.mark.parametrize(
    "f",
    [
        lambda p: np.ma.array([1.0, 2], mask=[0, 1]) - p,
        lambda p: np.ma.exp(p),
        lambda p: np.ones((2, 2)).view(np.matrix) * p,
        lambda p: copy.deepcopy({"a": p})["a"],
        lambda p: sum(p.tolist()),
    ],
)
def test_numpy_code_that_would_change_its_meaning_is_refused(f):
    with pytest.raises(TypeError, match=r"Use|use|Write"):
        ag.grad(lambda p: np.sum(f(p)))(np.ones(2))


def test_storing_a_tracked_value_in_an_array_names_the_way_out():
    with pytest.raises(TypeError, match=r"\.item\(\)"):
        np.zeros(1)[0] = ag.Value(1.0)


@both_kinds
def test_a_loss_made_of_a_derivative_trains_a_captured_weight(leaf):
    w = leaf(3.0)
    (ag.grad(lambda x: w * x**2)(2.0) ** 2).backward()
    assert w.grad == 96


@pytest.mark.parametrize(
    ("x", "power", "value", "slope"),
    [(0.0, 0, 1, 0), (0.0, 0.5, 0, inf), (0.0, -1, inf, -inf), (-8.0, 0.5, nan, nan)],
)
def test_powers_follow_ieee(gradient, x, power, value, slope):
    assert_array_equal([(ag.Value(x) ** power).data, (tracked(x) ** power).data], value)
    assert_array_equal(
        [gradient(lambda x: x**power, x), gradient(lambda x: x**power, [x])[0]], slope
    )


def test_a_variable_exponent(gradient):
    assert_allclose(gradient(pow, 3.0, 2.0), [6, 9.887510598012987], rtol=1e-15)
    assert_array_equal(gradient(pow, [-3.0], [2.0]), [[-6], [nan]])


def test_a_node_on_the_right_gives_a_tracked_result(gradient):
    assert gradient(lambda v: 10 / v + sum([v, v]) + np.int64(2) * v, 2.0) == 1.5
    assert_array_equal(gradient(lambda t: np.array([2, 3]) * t, [1, 1]), [2, 3])
    assert gradient(lambda v: np.array([2, 3]) * v, 1.0) == 5


@both_kinds
def test_integers_become_floats(leaf):
    y = 1 / (x := leaf(2))
    y.backward()
    assert (y.data, x.grad) == (0.5, -0.25)


def test_sigmoid_saturates_quietly_and_keeps_its_small_slope(gradient):
    assert [ag.Value(x).sigmoid().data for x in (800, -800)] == [1, 0]
    points, slopes = [800.0, -800.0, 40.0, -40.0], [0, 0, *[4.248354255291589e-18] * 2]
    assert_allclose(gradient(ag.sigmoid, points), slopes, rtol=1e-14)
    assert_allclose([gradient(ag.sigmoid, x) for x in points], slopes, rtol=1e-14)


@pytest.mark.parametrize(
    ("power", "x", "found"), [(4, 2.0, [32, 48, 48, 24, 0]), (2, 0.0, [0, 2, 0])]
)
def test_derivatives_of_high_order(power, x, found):
    def f(x):
        return x**power

    assert [(f := ag.grad(f))(x) for _ in found] == found


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda x: x[[0, 0, 2]], [1, 2, 3], [2, 0, 1]),
        (lambda x: ag.where(x > 0, ag.sqrt(x), 2 * x), [-1, 0, 4], [2, 2, 0.25]),
        (lambda x: ag.where(x > 0, ag.sqrt(x), 2 * x), 0.0, 2),
        (lambda x: ag.where(x < 1, ag.sqrt(x) ** 2, x), [0], [nan]),
        (ag.norm, [0, 0], [0, 0]),
        (ag.std, [3, 3], [0, 0]),
        (ag.std, [0.1, 0.1, 0.1], [0, 0, 0]),
        (lambda x: ag.relu(x) + abs(x), [0], [0]),
        (ag.prod, [0, 2, 3], [6, 0, 0]),
        (ag.logsumexp, [1000, 1000], [0.5, 0.5]),
        (ag.logsumexp, [-inf, 0], [0, 1]),
        (ag.logsumexp, [-inf, -inf], [0, 0]),
        (ag.max, [1, 5, 5], [0, 0.5, 0.5]),
        (lambda x: ag.max(x, axis=0), [1, 5, 5], [0, 0.5, 0.5]),
        (lambda x: ag.maximum(x, x), 1.0, 1),
    ],
)
def test_gradients_at_the_edges(gradient, f, x, expected):
    assert_array_equal(gradient(f, x), expected)


@pytest.mark.parametrize(("m", "k", "n"), list(itertools.product([1, 3], repeat=3)))
@pytest.mark.parametrize("product", [ag.matmul, lambda a, b: ag.inner(a, b.T)])
@pytest.mark.parametrize(("operand", "seed"), [(0.0, inf), (inf, 0.0), (0.0, nan), (nan, 0.0)])
def test_a_zero_in_a_product_hides_no_infinity_or_nan(gradient, product, m, k, n, operand, seed):
    a, b = np.full((m, k), operand), np.full((k, n), operand)
    assert np.isnan(product(ag.Tensor(a), np.full((k, n), seed)).data).all()
    for found in gradient(lambda a, b: product(a, b) * seed, a, b):
        assert np.isnan(found).all()


def test_broadcasting_is_undone(gradient):
    column, row = gradient(ag.multiply, [[1], [2]], [10, 20, 30])
    assert (column.tolist(), row.tolist()) == ([[60], [60]], [3, 3, 3])


def test_assigned_items_keep_their_gradient(gradient):
    def f(x):
        t = ag.zeros(3)
        t[1:] = x * x
        return t

    assert_array_equal(gradient(f, [1, 2]), [2, 4])


@pytest.mark.parametrize("f", [ag.max, ag.mean, lambda x: x * np.ones(2)])
def test_a_float32_leaf_gets_a_float32_gradient(gradient, f):
    assert gradient(f, np.float32([1, 2])).dtype == np.float32


def test_numbers_and_values_never_widen_float32():
    assert (tracked([1], np.float32) * ag.Value(2.0) + 1.5).dtype == np.float32


def test_the_unselected_branch_is_silent_in_jvp_and_second_derivatives():
    x = np.array([-1.0, 0, 4])
    _, slopes = ag.jvp(lambda x: ag.where(x > 0, ag.sqrt(x), 2 * x), (x,), (np.ones(3),))
    assert_array_equal(slopes, [2, 2, 0.25])
    assert ag.grad(ag.grad(lambda x: ag.where(x < 1, x * x, x)))(0.0) == 2


@both_kinds
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_leaf_is_independent(leaf, clone):
    twin = clone(x := leaf(2.0))
    twin.data = 5
    (twin * twin).backward()
    assert (x.data, twin.grad) == (2, 10) and not x.grad


def test_backward_on_an_array_needs_a_seed_of_its_shape():
    y = (x := tracked([1, 2])) * 2
    with pytest.raises(ValueError, match=r"y.sum\(\).backward\(\)"):
        y.backward()
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        y.backward([1, 2, 3])
    assert x.grad is None


def test_a_tracked_leaf_changes_in_place_only_under_no_grad():
    p = same = tracked([1.0])
    old = p.data
    with pytest.raises(RuntimeError, match="no_grad"):
        p -= 1
    with ag.no_grad():
        p -= 1
    assert p is same and (p.data, old) == (0, 1)


def test_no_grad_is_local_to_its_thread():
    found = []
    with ag.no_grad():
        thread = threading.Thread(target=lambda: found.append((ag.Value(1) * 2).requires_grad))
        thread.start()
        thread.join()
        assert found == [True] and not (ag.Value(1) * 2).requires_grad


def test_micrograds_own_network_code_runs_on_value(monkeypatch):
    theirs = pytest.importorskip("micrograd.nn")

    def gradients():
        theirs.random.seed(0)
        model = theirs.MLP(2, [4, 4, 1])
        sum((1 - model([x, 0.5])).relu() ** 2 / 3 for x in (-1.0, 2.0)).backward()
        return [p.grad for p in model.parameters()]

    expected = gradients()
    monkeypatch.setattr(theirs, "Value", ag.Value)
    assert any(expected) and gradients() == pytest.approx(expected)


@pytest.mark.parametrize("compile", [lambda f: f, ag.jit])
@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: x * ~(np.exp(x) > 1), 9.0),
        (lambda x: x * ~(x * np.float64(2) + 1 > 0), 9.0),
        (lambda x: x * ((x > 0) + (x > 1)), 9.0),
        (lambda x: x * ((np.abs(x) > 0) + (np.sum(x) > 1)), 9.0),
    ],
)
def test_a_transform_leaves_the_meaning_of_a_comparison_alone(f, x, compile):
    assert compile(ag.value_and_grad(f))(x) == (f(x), f(x) / x)


def test_a_comparison_of_a_numpy_argument_is_negated_as_without_the_transform():
    assert ag.value_and_grad(lambda x: x * ~(x > 0))(np.float64(9)) == (0, 0)
