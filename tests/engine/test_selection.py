"""Whatever leaves an element out masks it in the same way, eagerly and compiled."""

import tracemalloc

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn
from autograd_lite.tracing import trace

FIRST = np.array([True, False])
# Each keeps the first of two elements, which is the larger.
SELECTIONS = {
    "where": lambda y: ag.where(FIRST, y, 0.0),
    "where on data": lambda y: ag.where(y > 1, y, 0.0),
    "maximum": lambda y: ag.maximum(y, 1.0),
    "minimum": lambda y: -ag.minimum(-y, -1.0),
    "clip": lambda y: ag.clip(y, 1.0, 9.0),
    "relu": lambda y: ag.relu(y - 1),
    "max": ag.max,
    "min": lambda y: -ag.min(-y),
    "index": lambda y: y[0],
    "slice": lambda y: y[:1],
    "index array": lambda y: y[[0]],
    "boolean index": lambda y: y[FIRST],
    "many indices": lambda y: sum(y[0] for _ in range(16)) / 16,
    "sort": lambda y: np.sort(y)[-1],
    "diagonal": lambda y: np.diag(ag.stack([y, y[::-1]])) / 2,
    "tril": lambda y: np.tril(y[None]),
    "after shapes": lambda y: ag.concatenate([y, y]).reshape(2, 2).T[0, 1],
    "after a sum": lambda y: ag.broadcast_to(y, (4, 2)).mean(0)[0],
    "after cumsum": lambda y: ag.cumsum(y)[0],
    "after a product": lambda y: (y[:, None] @ np.ones((1, 3)))[0, 1],
    "after a product on the right": lambda y: (np.ones((3, 1)) @ y[None])[1, 0],
    "after a layer": lambda y: ag.affine(y[:, None], np.ones((1, 1)), np.ones(1))[0],
    "in a stack of matrices": lambda y: 1 / ag.inv(y.reshape(2, 1, 1))[0],
    "in a window": lambda y: np.lib.stride_tricks.sliding_window_view(y, 1)[0],
    "rows of a scan": lambda y: ag.scan(lambda c, x: (c + x, c + x), 0.0, y)[1][0],
    "the state of a scan": lambda y: ag.scan(lambda c, _: (c[::-1], None), y, length=2)[0][0],
    "a scan of no steps": lambda y: ag.scan(lambda c, _: (c, None), y, length=0)[0][0],
    "what a scan captures": lambda y: ag.scan(lambda c, _: (c + y[0] / 2, None), 0.0, length=2)[0],
    "where in a scan": lambda y: ag.scan(
        lambda c, row: (ag.where(row[1], c + row[0], c), None), 0.0, (y, FIRST)
    )[0],
    "a later step of a scan": lambda y: ag.scan(lambda c, x: (x, None), 0.0, y, reverse=True)[0],
}


@pytest.mark.parametrize("select", SELECTIONS.values(), ids=SELECTIONS)
def test_an_infinite_slope_that_is_left_out_gives_zero_in_every_order(select, run):
    def f(v):
        return ag.sum(select(ag.sqrt(v)))

    v = np.array([4.0, 0.0])
    assert_allclose(run(ag.grad(f))(v), [0.25, 0])
    assert_allclose(run(lambda v: ag.jvp(f, (v,), (np.ones(2),))[1])(v), 0.25)
    assert_allclose(run(ag.hessian(f))(v), [[-1 / 32, 0], [0, 0]], atol=1e-15)


@pytest.mark.parametrize("rows", [1, 9])
def test_each_row_and_column_of_a_jacobian_selects(rows, run):
    found = run(ag.jacobian(lambda v: ag.tile(ag.sqrt(v), rows)))(np.array([4.0, 0.0]))
    assert_array_equal(found, [[0.25, 0], [0, inf]] * rows)


def test_a_scan_leaves_out_the_steps_whose_results_are_dropped(run):
    def costs(w, xs):
        return ag.scan(lambda c, x: (ag.sqrt(c * x), c * x), w, xs)[1]

    padded = np.array([[4.0, 3.0, nan, nan], [4.0, 3.0, 0.0, 0.0]])
    slope = ag.grad(lambda w, xs, kept: ag.where(kept, costs(w, xs), 0.0).sum())
    slopes = run(ag.vmap(slope, (None, 0, None)))(1.0, padded, np.arange(4) < 2)
    assert_allclose(slopes, [7, 7])  # of 4w + 3√(4w)
    ignoring_the_last_state = ag.grad(lambda w, xs: costs(w, xs).sum())
    assert_allclose(run(ignoring_the_last_state)(1.0, padded[1, :3]), 7)
    assert np.isnan(run(ignoring_the_last_state)(1.0, padded[1]))  # the last row reads √0


def test_the_last_output_of_a_recurrent_layer_costs_no_masks_in_its_loop():
    lstm = nn.LSTM(2, 3, seed=0)
    steps = trace(ag.grad(lambda x: lstm(x)[0][-1].sum()), np.ones((4, 2, 2))).steps
    bodies = [step.params["body"] for step in steps if "body" in step.params]
    assert len(bodies) >= 2
    assert not any(step.op.name == "where" for body in bodies for step in body.steps)


def test_a_floor_under_a_length_gives_zeros(run):
    slope = run(ag.grad(lambda v: ag.maximum(ag.sqrt(v @ v), 1e-6)))
    assert_array_equal(slope(np.zeros(3)), 0)


def test_values_select_too(run):
    for f in (lambda x: ag.maximum(x.sqrt(), 1.0), lambda x: (x.log() * 2 + 1).relu()):
        x = ag.Value(0.0)
        run(lambda x, f=f: f(x).backward())(x)
        assert x.grad == 0
    assert run(ag.grad(lambda w, x: ag.maximum(w * x, -100.0)))(1.0, -inf) == 0


@pytest.mark.parametrize("select", [lambda y: y[0], lambda y: ag.where(FIRST, y, 0.0).sum()])
def test_rows_of_missing_data_that_are_left_out_reach_no_weight(select, run):
    x = np.array([[1.0, 2.0], [nan, inf]])
    slope = run(ag.grad(lambda w, x: select(ag.tanh(x @ w.T).sum(1))))
    assert_array_equal(slope(np.zeros((3, 2)), x), [[1, 2]] * 3)


def test_an_infinite_slope_that_is_selected_still_shows(run):
    v = np.array([4.0, 0.0])
    assert_array_equal(run(ag.grad(lambda v: ag.sqrt(v)[1]))(v), [0, inf])
    assert_array_equal(run(ag.grad(lambda v: 0 * ag.sqrt(v)[1]))(v), [0, nan])
    assert_array_equal(run(ag.grad(lambda v: (y := ag.sqrt(v))[0] + 0 * y.sum()))(v), [0.25, nan])


@pytest.mark.parametrize(
    ("activation", "choices"),
    [(ag.relu, 1), (lambda z: ag.maximum(z, 0.0), 2), (ag.leaky_relu, 4)],
)
def test_a_network_with_no_infinite_slope_carries_no_mask_past_its_activation(activation, choices):
    def loss(weights, a):
        for w in weights:
            a = activation(a @ w)
        return ((a - 1) ** 2).mean()

    steps = trace(ag.grad(loss), [np.eye(2)] * 3, np.eye(2)).steps
    names = [step.op.name for step in steps]
    assert names.count("where") <= 3 * choices and "any" not in names


def test_picking_each_rows_label_masks_nothing_behind_the_last_product():
    def loss(weights, a, labels):
        for w in weights:
            a = ag.tanh(a @ w)
        return ag.take_along_axis(ag.log_softmax(a), labels, 1).sum()

    def choices(depth):
        steps = trace(ag.grad(loss), [np.eye(2)] * depth, np.eye(2), np.zeros((2, 1), int)).steps
        return sum(step.op.name == "where" for step in steps)

    assert choices(6) == choices(2)


def test_backward_through_the_rows_of_a_tensor_makes_one_array_of_its_size():
    t = ag.Tensor(np.ones((2000, 50)), requires_grad=True)
    inner = t * 1
    total = sum(row.sum() * i for i, row in enumerate(inner))
    steps = trace(ag.grad(lambda t: sum(row.sum() for row in t[:40] * 1)), t.data).steps
    assert sum(step.shape == (40, 50) for step in steps) < 5
    tracemalloc.start()
    total.backward()
    assert tracemalloc.get_traced_memory()[1] < 20 * t.data.nbytes
    tracemalloc.stop()
    assert_array_equal(t.grad, np.arange(2000.0).repeat(50).reshape(t.shape))


def test_labels_that_might_be_ignored_send_no_mask_into_layers_of_bounded_slope():
    def loss(weights, a, labels):
        for w in weights:
            a = ag.tanh(a @ w)
        return nn.cross_entropy(2 * a @ weights[0], labels)

    def choices(depth):
        steps = trace(ag.grad(loss), [np.eye(2)] * depth, np.eye(2), np.zeros(2, int)).steps
        return sum(step.op.name in ("where", "any") for step in steps)

    assert choices(6) == choices(1) <= 3


def test_a_compiled_step_whose_first_batch_ignores_nothing_leaves_out_a_later_row(jit):
    slopes = jit(ag.grad(lambda x, labels: nn.cross_entropy(ag.sqrt(x), labels)))
    slopes(np.ones((2, 2)), np.array([0, 1]))
    found = slopes(np.array([[1.0, 1.0], [0.0, nan]]), np.array([0, -100]))
    assert_allclose(found, [[-0.25, 0.25], [0, 0]])


@pytest.mark.parametrize("compile", [lambda f: f, ag.jit])
def test_unread_cells_columns_and_ends_are_left_out(compile):
    def pooled(x):
        return ag.avg_pool2d(ag.sqrt(x).reshape(1, 1, 1, 4), (1, 3)).sum()

    def solved(x):
        return ag.solve(np.diag([1.0, 2.0]), ag.sqrt(x).reshape(2, 2))[:, 0].sum()

    x = np.array([1.0, 4.0, 9.0, 0.0])
    np.testing.assert_allclose(compile(ag.grad(pooled))(x), [1 / 6, 1 / 12, 1 / 18, 0])
    np.testing.assert_allclose(compile(ag.grad(solved))(x), [1 / 2, 0, 1 / 12, 0])
    last = compile(ag.grad(lambda x: np.linspace(ag.sqrt(x[3]), x[0], 3)[-1]))
    assert_array_equal(last(x), [1, 0, 0, 0])


@pytest.mark.parametrize("compile", [lambda f: f, ag.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    "reader",
    [
        ag.cholesky,
        lambda a: ag.cholesky(a.T, upper=True)[0],
        ag.eigvalsh,
        lambda a: ag.eigh(a.T, "U").eigenvalues[0],
        lambda a: ag.scipy.linalg.solve_triangular(a, np.ones(2), lower=True),
        lambda a: ag.scipy.linalg.solve_banded((0, 1), a[:, ::-1], np.ones(2)),
    ],
)
def test_an_infinite_slope_behind_an_unread_triangle_has_no_part(reader, compile):
    slopes = ag.grad(lambda x: reader(ag.sqrt(x)).sum())
    expected = slopes(np.array([[9.0, 1.0], [1.0, 16.0]]))  # with no infinite slope
    found = compile(slopes)(np.array([[9.0, 0.0], [1.0, 16.0]]))
    assert expected[0, 1] == 0 and np.allclose(found, expected)
