"""A traced program does what its function did, on numbers, arrays and nodes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn
from autograd_lite.tracing import evaluate, trace

from ..graphs import tracked
from .calls import CALLS, arguments_for

X = np.array([1.0, 2.0])


def test_a_program_is_flat_and_prints():
    program = trace(lambda p: {"y": np.exp(p[0]) * np.exp(p[0]) + p[1]}, [X, 2.0])
    assert str(program).splitlines() == [
        "x0: float64[2]",
        "x1: float64[]",
        "v2 = exp(x0)",
        "v3 = multiply(v2, v2)",
        "v4 = add(v3, x1)",
        "return v4",
    ]
    assert_allclose(evaluate(program, [2 * X, 5.0])["y"], np.exp(4 * X) + 5)
    with pytest.raises(TypeError, match="takes 2 operands, but got 1"):
        evaluate(program, [X])


@pytest.mark.parametrize("text", CALLS)
@pytest.mark.parametrize("kind", [np.array, tracked])
def test_a_program_has_its_functions_values_and_gradients_on_other_numbers(text, kind):
    f, first = arguments_for(text)
    program, others = trace(f, *map(kind, first)), arguments_for(text, seed=1)[1]

    def results(g):
        every = tuple(range(len(others)))
        value, slopes = ag.value_and_grad(lambda *xs: ag.sum(ag.sin(g(*xs))), every)(*others)
        return value, *slopes

    for found, expected in zip(results(lambda *xs: evaluate(program, xs)), results(f), strict=True):
        assert_allclose(found, expected, 1e-10, 1e-12)


def under_no_grad(w):
    with ag.no_grad():
        return w + 0


@pytest.mark.parametrize("cut", [ag.Tensor.detach, lambda w: w.data, under_no_grad])
def test_what_stops_a_gradient_stays_in_the_program(cut):
    program = trace(lambda w: w * cut(w), tracked(X))
    evaluate(program, [w := tracked([3.0, 4.0])]).sum().backward()
    assert_array_equal(w.grad, [3, 4])


def test_captured_nodes_are_inputs_and_get_their_gradients():
    layer = nn.Linear(2, 1, bias=False)
    program = trace(layer, X)
    assert program.captured == [layer.weight]
    layer.weight.data = [[10, 1]]
    (y := evaluate(program, [np.array([3.0, 4.0])])).backward()
    assert (y.item(), layer.weight.grad.tolist()) == (34, [[3, 4]])


def test_traces_nest_with_each_other_and_with_jit(backend):
    w, table = ag.Value(2.0), np.array([1.0, 10.0])

    def f(x):
        y = np.sin(x)
        return evaluate(trace(lambda z: z * y * w * table, x), [x]).sum()

    both = ag.jit(ag.value_and_grad(f), backend=backend)
    for k in (1.0, 2.0, 3.0):
        w.data, table[0], x = k, -k, k * X
        value, slope = both(x)
        assert_allclose(value.item(), (x * np.sin(x) * k * table).sum())
        assert_allclose(slope.data, (np.sin(x) + x * np.cos(x)) * k * table)
        assert_allclose(evaluate(trace(f, X), [x]).item(), value.item())


@pytest.mark.parametrize(
    "change",
    [
        lambda w, x: setattr(w, "data", x),
        lambda w, x: (w * x).sum().backward(),
        ag.no_grad()(lambda w, x: w.__setitem__(0, 1.0)),
    ],
)
def test_a_change_to_an_outside_node_is_refused_and_not_made(change):
    w = tracked([0.0, 0.0])
    with pytest.raises(ag.JitError, match="cannot repeat a change"):
        trace(lambda x: change(w, x), X)
    assert not w.data.any() and w.grad is None


def test_a_stand_in_is_of_no_use_outside_its_trace():
    kept = []
    trace(kept.append, X)
    for use in (lambda: kept[0] + 1, lambda: trace(lambda x: x + kept[0], X)):
        with pytest.raises(ag.JitError, match="kept from inside trace"):
            use()
