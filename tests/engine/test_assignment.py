"""Item assignment gives NumPy's numbers, through aliases and views too, or raises."""

import gc
import os
import sys
import tracemalloc
import types
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag

from ..graphs import tracked
from .calls import CALLS, arguments_for

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PLAIN = types.SimpleNamespace(zeros=np.zeros, array=np.array)
MASK = np.arange(12).reshape(3, 4) % 5 == 0
KEYS = [0, -1, (1, 2), np.s_[1:], np.s_[::-1, ::2], ..., (), (None, 1), np.s_[..., 0], [2, 0], True]
KEYS += [[0, 0, 1], ([0, 1, 1], [3, 2, 2]), np.s_[:, [1, 1]], MASK, MASK[:, 0], np.s_[1:1], []]


def agrees(f, x, backend=None):
    """`f(xp, x)` has NumPy's value and the gradient of its central differences."""
    weights = np.random.default_rng(0).normal(size=np.shape(f(PLAIN, x)))

    def total(xp, x):
        return (f(xp, x) * weights).sum()

    both = ag.value_and_grad(lambda x: total(ag, x))
    both = ag.jit(both, backend=backend) if backend else both
    for point in (x, x + 0.25):
        steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
        slopes = [(total(PLAIN, point + h) - total(PLAIN, point - h)) / 2e-6 for h in steps]
        value, gradient = both(point)
        assert_allclose(value, total(PLAIN, point), 1e-12, 1e-12)
        assert_allclose(gradient.ravel(), slopes, 1e-5, 1e-6)


@pytest.mark.parametrize("how", [None, "numpy", "native"])
@pytest.mark.parametrize("key", KEYS, ids=repr)
def test_every_form_of_index(key, how):
    def f(xp, x):
        t = xp.array(x * 2)
        before = t * t
        t[key] = np.sin(x[key])
        t[key] += x[0, 0]
        t[key] *= x[key]
        return t + before

    agrees(f, np.random.default_rng(1).normal(size=(3, 4)), how)


def random_edits(seed, shape, count):
    """Writes and reads through a changing set of views of one array."""
    drawn = tuple(np.random.default_rng(seed).integers(10**6, size=16 * count).tolist())

    def f(xp, x):
        draws, t = iter(drawn), xp.zeros(shape)

        def choice(options):
            return options[next(draws) % len(options)]

        t[...] = x[0]
        views, total = [t], 0.0

        def key(view, fancy):
            parts = []
            for size in view.shape:
                i = choice(range(size))
                choices = [i, i, slice(i, None), slice(None, None, -2), slice(None)]
                parts.append(choice(choices + [[i, 0, i]] * fancy))
            return tuple(parts)

        for _ in range(count):
            view, move, factor = choice(views), choice(range(100)) / 100, x[choice(range(len(x)))]
            if move < 0.2:
                made = choice(
                    [view[key(view, False)], view.T, view.reshape(-1), view.ravel(), np.flip(view)]
                )
                views += [made] if made.ndim else []
            elif move < 0.5:
                view[key(view, True)] = factor
            elif move < 0.7:
                place = key(view, True)
                view[place] = np.tanh(view[place] + factor)
            elif move < 0.85:
                view[key(view, True)] += factor
            else:
                total = total + np.sin(view[key(view, True)]).sum()
        return np.concatenate([view.ravel() for view in views]) + total

    return f


@pytest.mark.parametrize("seed", range(int(os.environ.get("STRESS", 12))))
def test_random_edits_through_views(seed):
    shape, how = [(3, 4), (18, 17), (7, 6, 7)][seed % 3], [None, None, "numpy", "native"][seed % 4]
    agrees(random_edits(seed, shape, 60), np.array([0.3, -0.7, 1.1]), how)


@pytest.mark.parametrize("text", [*CALLS, "np.real(A)", "np.ravel(A[:, ::2])", "np.take(A, 1, 0)"])
def test_a_result_follows_its_arguments_exactly_where_numpys_is_a_view(text):
    oracle, arrays = arguments_for(text, oracle=True)
    tensors = list(map(ag.Tensor, arrays))
    expected, result = oracle(*arrays), arguments_for(text)[0](*tensors)
    for x in (*arrays, *tensors):
        x[...] = 7.0
    assert_allclose(getattr(result, "data", result), expected, 1e-9, 1e-12)


@pytest.mark.parametrize(
    "text",
    [
        *("A.T.copy()", "np.copy(A.T)", "A.copy('F')", "A.T * 2", "np.meshgrid(v, u)[0]"),
        *("np.take(A, [0, 1], 1)", "np.tile(A.T, 2)", "np.broadcast_to(v, (2, 4)).copy()"),
    ],
)
def test_a_reshape_of_a_result_is_a_view_where_numpys_is(text):
    f, arrays = arguments_for(text)
    found, expected = f(*map(ag.Tensor, arrays)), f(*arrays)
    for x in (found, expected):
        x.reshape(-1)[1], x.T.ravel()[2] = 9, 8
    assert_array_equal(found.data, expected)


def alignment(xp, cost, nested=False, room=1):
    n, m = cost.shape
    table = xp.zeros((room * n + 1, room * m + 1))
    for i in range(n):
        for j in range(m):
            if nested:
                table[i + 1][j + 1] = cost[i][j] + 0.5 * (table[i][j + 1] + table[i + 1][j])
            else:
                table[i + 1, j + 1] = cost[i, j] + 0.5 * (table[i, j + 1] + table[i + 1, j])
    return table


@pytest.mark.parametrize(
    ("nested", "how"), [(False, None), (True, None), (False, "native"), (True, "numpy")]
)
def test_a_table_filled_cell_by_cell(nested, how):
    spread = np.random.default_rng(0).normal(size=(17, 17, 2))
    agrees(lambda xp, x: alignment(xp, spread @ x, nested), np.array([0.5, -1.0]), how)


def peak_memory(f):
    tracemalloc.start()
    try:
        f()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_table_costs_memory_in_proportion_to_its_cells():
    def filled(n):
        cost = tracked(np.ones((n, n)))
        return peak_memory(lambda: alignment(ag, cost, room=4).sum().backward())

    filled(5)  # whatever is loaded on first use
    assert filled(24) < 11 * filled(8)


def test_a_table_that_was_read_in_pieces_gives_no_partial_gradient():
    table = alignment(ag, tracked(np.ones((20, 20))))
    (table[-1, -1] + table.sum()).backward()
    with pytest.raises(RuntimeError, match=r"t = t.copy\(\)"):
        table.grad  # noqa: B018
    table = table.copy()
    (table[-1, -1] + table.sum()).backward()
    assert table.grad.sum() == table.size + 1


def test_earlier_uses_and_earlier_arrays_keep_what_they_had():
    w, t = tracked([1.0, 2.0]), ag.Tensor([3.0, 4.0], label="t")
    y, array = (w * t).sum(), t.data
    t[0] = w[1]
    (y + t.sum()).backward()
    assert (w.grad.tolist(), array.tolist(), t.label) == ([3, 5], [3, 4], "t")


def test_a_value_that_changes_later_stays_as_it_was_written():
    t, v = ag.zeros(1000), ag.Value(1.0)
    for i in range(20):
        t[i] = v
    v.data = 5.0
    assert t.data.sum() == 20
    with pytest.raises(RuntimeError, match="was changed"):
        t.sum().backward()


def test_an_overwritten_cell_contributes_nothing():
    def f(x):
        t = ag.sqrt(x)
        t[1] = 0
        return t.sum()

    assert_array_equal(ag.grad(f)(np.array([4.0, 0.0])), [0.25, 0])


@pytest.mark.parametrize("compile", [lambda f: f, ag.jit])
def test_a_tracked_leaf_is_assigned_under_no_grad_alone_and_that_is_a_change(compile):
    w = tracked(np.ones((2, 2)))
    row, y, held = w[0], (w * w).sum(), w.data
    for target in (w, row):
        with pytest.raises(RuntimeError, match="no_grad"):
            target[0] = 5

    @compile
    @ag.no_grad()
    def edit():
        w[0][1] = 5
        w[1] -= 1

    edit()
    assert (w.data.tolist(), row.data.tolist(), held.sum()) == ([[1, 5], [0, 0]], [1, 5], 4)
    assert w.requires_grad and not w.inputs
    with pytest.raises(RuntimeError, match="was changed"):
        y.backward()


def test_bad_assignments_name_the_cause_and_change_nothing():
    t = ag.zeros((2, 3))
    for key, value, error, message in [
        (0, [1, 2], ValueError, r"shape \(2,\) cannot be assigned to a part of shape \(3,\)"),
        (5, 1, IndexError, "out of bounds"),
        (0, "1", TypeError, "text"),
        (ag.zeros(1), 1, IndexError, "integers"),
    ]:
        with pytest.raises(error, match=message):
            t[key] = value
    with pytest.raises(ValueError, match="read-only"):
        np.broadcast_to(t, (4, 2, 3))[0] = 1
    assert not t.data.any()


def test_an_assigned_tensor_keeps_its_dtype():
    t, x = ag.ones(2, np.float32), tracked([1.0])
    t[:1] = x
    t.sum().backward()
    assert (t.dtype, x.grad.dtype, ag.zeros_like(t).dtype) == (np.float32, np.float64, np.float32)


def test_array_builds_a_new_tensor_from_numbers_and_nodes():
    v, x = ag.Value(2.0), tracked([1.0, 1.0])
    built = ag.array([[v, 1], x * v])
    built.sum().backward()
    assert (built.data.tolist(), v.grad) == ([[2, 1], [2, 2]], 3)
    twin = ag.array(x)
    twin[0] = 9
    assert x.data[0] == 1 and ag.array([1, 2]).dtype == np.float64
    with pytest.raises(TypeError, match=r"ag\.array"):
        np.array([v, v])
    with pytest.raises(TypeError, match=r"ag\.zeros"):
        np.zeros(1)[0] = v
    with pytest.raises((TypeError, ValueError)) as caught:
        np.zeros_like(x)[0] = x[1]
    # NumPy puts an error of its own over that of anything that can be indexed.
    assert "ag.zeros" in str(caught.value.__cause__ or caught.value)


def test_inputs_are_the_users_own_objects_until_those_move_on():
    a, b = tracked([1.0]) * 1, tracked([2.0])
    y = (a * b).sum() + (a + 1).sum()
    product = y.inputs[0].inputs[0]
    assert product.inputs[0] is a and product.inputs[1] is b and y.inputs[0].inputs[0] is product
    a[0] = y
    old = product.inputs[0]
    assert old is not a and old is y.inputs[1].inputs[0].inputs[0] and old.data == 1


def test_an_assigned_tensor_is_freed_with_the_collector_off():
    gc.collect()
    gc.disable()
    try:
        table = alignment(ag, tracked(np.ones((17, 17))), nested=True)
        table.sum().backward()
        alive = weakref.ref(table)
        del table
        assert alive() is None and gc.collect() == 0
    finally:
        gc.enable()


def test_compiled_assignment_to_outside_tensors_at_changing_indices(backend):
    def history(compile):
        log, table = ag.zeros(4), ag.zeros((2, 3))
        tail = log[2:]

        @compile
        def step(i, x, row):
            log[i] += x
            row[row < x] = x
            fresh = i * 2.0
            fresh[0] = x
            return fresh

        for call in range(6):
            yield step(np.array([call % 4, 3]), call + 0.5, table[call % 2])
            yield from (log.data, tail.data, table.data)

    compiled = history(lambda f: ag.jit(f, backend=backend))
    for found, expected in zip(list(compiled), list(history(lambda f: f)), strict=True):
        assert_array_equal(found, expected)


def test_compiled_writes_that_cannot_be_followed_are_refused():
    def through_a_moving_view(x):
        t = ag.zeros((2, 2))
        t[np.argmax(x)][0] = 1

    def beside_a_view(t, view):
        t[0] = 1
        return view * 1

    with pytest.raises(ag.JitError, match=r"t\[i, j\]"):
        ag.jit(through_a_moving_view)(np.ones(2))
    with pytest.raises(ag.JitError, match="view"):
        ag.jit(beside_a_view)(t := ag.zeros(2), t[:1])


def through_a_slice(u):
    inner = u[1:]
    inner *= 2


def through_rows(u):
    for row in u:
        row *= 3


def through_another_name(u):
    w = u
    w *= u


@pytest.mark.parametrize("how", [None, "numpy", "native"])
@pytest.mark.parametrize("update", [through_a_slice, through_rows, through_another_name])
def test_an_update_is_seen_through_every_name(update, how):
    def f(xp, x):
        before = np.sin(u := x * 1)
        update(u)
        return u + before

    agrees(f, np.arange(4.0).reshape(2, 2), how)


def test_what_is_a_scalar_in_numpy_rebinds():
    u = ag.ones((2, 2))
    row, number, total = u[1], u[0, 0], u.sum()
    before = total
    row += 1
    number += 1
    total += 1
    assert (u[0].data.tolist(), u.shape, before.item()) == ([1, 1], (2, 2), 4)
    u[1] = row
    u[0] += 2
    assert u.data.tolist() == [[3, 3], [2, 2]]


@pytest.mark.parametrize("how", [None, "numpy"])
def test_an_updated_view_that_is_written_back_is_a_view_again(how):
    def f(xp, x):
        u = xp.array(x * 2)
        row = u[0]
        row += x[1]
        row *= x[0]
        u[0] = row
        row[0] = 5
        u[0, 1] = np.sin(x[1, 1])
        return u * row

    agrees(f, np.arange(6.0).reshape(2, 3), how)


def test_a_loop_of_updates_keeps_no_old_tensor():
    def summed(steps):
        total = ag.zeros(1000)
        for _ in range(steps):
            total += 1

    assert peak_memory(lambda: summed(200)) < 2 * peak_memory(lambda: summed(10))


@pytest.mark.parametrize("make", [lambda: ag.Value(1.0), lambda: tracked([1.0]) * 1])
def test_a_step_under_no_grad_moves_the_parameter(make):
    params = [make()]
    for _ in range(2):
        params[0].grad = 0 * params[0].data
        (params[0] * 2).sum().backward()
        with ag.no_grad():
            for p in params:
                p -= 0.25 * p.grad
    assert params[0].item() == 0


def test_a_parameter_that_was_computed_is_a_leaf_once_it_has_stepped():
    w = tracked([1.0]) * 0.5
    w.sum().backward()
    with ag.no_grad():
        w -= w.grad
    assert (w.data, w.grad, w.inputs, w.requires_grad) == (-0.5, 1, (), True)


def test_a_step_on_a_row_of_a_leaf_moves_the_leaf():
    w = tracked(np.ones((2, 2)))
    with ag.no_grad():
        row = w[0]
        row -= 1
    assert w.data.tolist() == [[0, 0], [1, 1]] and not w.inputs


def test_a_sum_that_starts_from_a_bias_is_silent_and_leaves_it_alone():
    bias, w = ag.Value(1.0), ag.Value(2.0)
    (bias * w).backward()
    for block in (ag.no_grad, warnings.catch_warnings):
        with block():
            acc = bias
            acc += w * 3.0
        assert (acc.data, bias.data) == (7, 1)


@pytest.mark.parametrize("compile", [lambda f: f, ag.jit])
@pytest.mark.parametrize("update", ["a += 1", "a @= 2 * np.eye(2)"])
def test_an_update_inside_a_function_reaches_the_caller(compile, update):
    exec(f"def f(a): {update}", scope := {"np": np, "__name__": __name__})
    compile(scope["f"])(t := ag.ones((2, 2)))
    assert t.data.tolist() == [[2, 2], [2, 2]]


def test_a_view_of_a_leaf_that_has_stepped_follows_it():
    w = tracked([1.0, 2.0])
    first = w[:1]
    with ag.no_grad():
        w -= 1
    assert w.data[0] == 0
    assert first.item() == 0


def test_a_view_taken_under_no_grad_loses_no_gradient_of_a_later_write():
    x, blank, computed = tracked([1.0, 2.0]), ag.zeros(3), tracked(np.ones(3)) * 1
    with ag.no_grad():
        view, cut_off = blank[:2], computed[:2]
    view[:] = x
    view.sum().backward()
    assert_array_equal(x.grad, 1)
    with pytest.raises(RuntimeError, match="outside no_grad"):
        cut_off[:] = x


@pytest.mark.parametrize(
    "way", ["t.T[i] = x", "t.reshape(-1)[i] = x", "t[0, i] = x * t.data[0, 0]"]
)
def test_filling_through_fresh_views_or_beside_data_costs_in_proportion(way):
    def filled(n):
        scope = {"t": ag.ones((20, n)), "x": ag.Value(1.0)}
        return peak_memory(lambda: exec(f"for i in range({n}): {way}", scope))

    assert filled(600) < 5 * filled(150)


@pytest.mark.parametrize("way", ["t.T[i]", "t.reshape(-1)[i]", "t[0][i]"])
def test_reading_through_fresh_views_costs_in_proportion(way):
    def read(n):
        numbers = np.arange(20.0 * n).reshape(20, n)
        t, text = tracked(numbers), f"sum({way}.sum() for i in range({n}))"
        peak = peak_memory(lambda: eval(text, {"t": t}).backward())
        assert (t.grad * numbers).sum() == eval(text, {"t": numbers})
        return peak

    assert read(600) < 5 * read(150)


def test_the_data_of_a_tensor_that_is_being_filled_is_current_and_keeps_its_numbers():
    t, held = ag.zeros(300), []
    for i in range(20):
        t[i] = 1
        held.append(t.data if i % 2 else t.data.copy())
    assert [array.sum() for array in held] == list(range(1, 21))


@pytest.mark.parametrize("size", [2, 1000])
def test_threads_fill_different_cells(size):
    t, before = ag.zeros(size), sys.getswitchinterval()

    def count(i):
        for _ in range(300):
            t[i] += 1

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(count, [0, 1]))
    finally:
        sys.setswitchinterval(before)
    assert t.data[:2].tolist() == [300, 300]
