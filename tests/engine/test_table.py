"""Every row of the table, checked without being named here. A new row gets these tests at once."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.ops import TABLE, Elementwise

from ..graphs import nodes_behind
from .calls import CALLS, arguments_for

special = pytest.importorskip("scipy.special")

ROWS = [op for op in TABLE.values() if isinstance(op, Elementwise) and op.public]
EDGES = [0.0, np.inf, -np.inf, np.nan, 1.0, -1.0, 0.5, -2.5, 20.0]
OUTSIDE_NUMPY = {"sigmoid": special.expit, "erf": special.erf, "erfc": special.erfc}
OUTSIDE_NUMPY["relu"] = lambda x: np.clip(x, 0, None)

every_row = pytest.mark.parametrize("op", ROWS, ids=lambda op: op.name)
both_widths = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def smooth_points(op, count=5):
    return list(np.random.default_rng(1).uniform(*op.domain, (len(op.rules), count)))


def all_points(op, dtype):
    edges = np.array(list(itertools.product(EDGES, repeat=len(op.rules)))).T
    return list(np.hstack([edges, smooth_points(op, 20)]).astype(dtype))


def with_slopes(op):
    function = getattr(ag, op.name)
    slopes = ag.elementwise_grad(function, tuple(range(len(op.rules))))
    return lambda *args: [function(*args), *slopes(*args)]


def assert_close(found, expected, dtype, name=""):
    tolerance = 20 * np.finfo(dtype).eps
    assert_allclose(found, expected, tolerance, np.finfo(dtype).tiny, err_msg=name, strict=True)


@every_row
@both_widths
def test_values_are_numpys(op, dtype):
    points = all_points(op, dtype)
    with np.errstate(all="ignore"):
        expected = (OUTSIDE_NUMPY.get(op.name) or getattr(np, op.name))(*points)
    assert_close(getattr(ag, op.name)(*map(ag.Tensor, points)).data, expected, dtype)


@every_row
def test_first_and_second_derivatives_are_central_differences(op):
    points = smooth_points(op)
    assert ag.gradcheck(with_slopes(op), *points).max_error < 1e-5
    assert ag.gradcheck(with_slopes(op), *(float(x[0]) for x in points)).max_error < 1e-5


@every_row
def test_value_agrees_with_tensor(op):
    points = all_points(op, np.float64)
    found = []
    for numbers in np.transpose(points).tolist():
        values = list(map(ag.Value, numbers))
        result = getattr(values[0], op.name)(*values[1:])
        result.backward()
        found.append([result.data, *(value.grad for value in values)])
    assert {type(x) for row in found for x in row} == {float}
    assert_close(np.transpose(found), np.array(with_slopes(op)(*points)), np.float64)


@pytest.mark.parametrize("count", [1, 2])
def test_compiled_arrays_and_numbers_agree_with_eager(count, backend):
    """All the rows of so many arguments share a program, which is quicker to compile."""
    rows = [op for op in ROWS if len(op.rules) == count]
    functions = list(map(with_slopes, rows))
    compiled = ag.jit(lambda xs: [f(*xs[i]) for i, f in enumerate(functions)], backend=backend)
    wide, narrow = ([all_points(op, dtype) for op in rows] for dtype in (np.float64, np.float32))
    numbers = np.transpose(wide, (2, 0, 1)).tolist()
    for calls in (narrow, wide, *numbers):
        for op, f, args, found in zip(rows, functions, calls, compiled(calls), strict=True):
            dtype = np.float32 if calls is narrow else np.float64
            assert_close(np.array(found), np.array(f(*args)), dtype, op.name)


def test_the_list_of_calls_reaches_every_other_row_that_has_a_rule():
    reached = {op.name for op in ROWS}
    for text in CALLS:
        f, args = arguments_for(text)
        leaves = [ag.Tensor(x, requires_grad=True) for x in args]
        first = ag.grad(lambda *xs, f=f: ag.sum(ag.sin(f(*xs))))(*leaves)
        reached |= {node.op for node in nodes_behind(first)}
    assert {op.name for op in TABLE.values() if op.rules} - reached == {"item"}
