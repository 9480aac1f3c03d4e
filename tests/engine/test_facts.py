"""What each row says of itself is true of its numbers, wherever the list of calls uses it."""

import functools
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from autograd_lite.ops import TABLE, Elementwise, Kind
from autograd_lite.ops.table import arrays, quietly
from autograd_lite.tracing import evaluate, trace
from autograd_lite.tracing.evaluation import run_step

from .calls import CALLS, arguments_for


@functools.cache
def all_uses():
    """By row: a few arguments and settings that it really gets."""
    found = {op: [] for op in TABLE.values()}

    def note(step, args):
        gives_floats = step.dtype.kind == "f" or step.form is tuple
        if gives_floats and step.op in found and len(found[step.op]) < 8:
            found[step.op].append((args, step.params))
        return run_step(step, args)

    for f, args in map(arguments_for, CALLS):
        evaluate(trace(ag.grad(lambda *xs, f=f: ag.sum(ag.sin(f(*xs)))), *args), args, note)
    for op in TABLE.values():
        if isinstance(op, Elementwise) and op.public:
            found[op].append(([np.ones(5)] * len(op.rules), {}))
    found[TABLE["item"]].append(([np.ones(())], {}))
    return found


def uses(op):
    assert all_uses()[op]
    return all_uses()[op]


def rows(claim):
    return pytest.mark.parametrize("op", list(filter(claim, TABLE.values())), ids=lambda x: x.name)


def carriers(op, args):
    return [i for i in range(len(args)) if op.has_rule(i)]


def redrawn(args, positions, seed):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=np.shape(x)) if i in positions else x for i, x in enumerate(args)]


def assert_linear(op, args, params, positions):
    first, second = redrawn(args, positions, 1), redrawn(args, positions, 2)
    mixed = [2 * x - 3 * second[i] if i in positions else x for i, x in enumerate(first)]
    expected = 2 * op.compute(first, params) - 3 * op.compute(second, params)
    assert_allclose(op.compute(mixed, params), expected, atol=1e-5)


@rows(lambda op: op.linear)
def test_a_linear_row_is_linear_in_its_arguments_together(op):
    for args, params in uses(op):
        assert_linear(op, args, params, carriers(op, args))


@rows(lambda op: op.factors)
def test_a_row_is_linear_in_each_of_its_factors(op):
    for (args, params), position in itertools.product(uses(op), op.factors):
        assert_linear(op, args, params, [position])


@rows(lambda op: op.kind not in (Kind.SUM, Kind.PRODUCT, Kind.OTHER))
def test_a_row_that_moves_or_selects_makes_no_new_number(op):
    for given, params in uses(op):
        args = redrawn(given, carriers(op, given), 0)
        taken = np.concatenate([np.ravel(args[i]) for i in carriers(op, args)]).astype(np.float32)
        out = np.asarray(op.compute(args, params), np.float32)
        assert set(out.flat) <= {*taken, *([0] if op.name == "relu" else [])}
        if op.kind is Kind.COPY:
            assert_array_equal(out, taken.reshape(np.shape(args[0])), strict=True)
        elif op.kind is Kind.REARRANGE:
            assert sorted(out.flat) == sorted(taken)
        elif op.kind is Kind.MOVE:
            assert set(out.flat) == set(taken)


@rows(lambda op: op.kind is Kind.SUM)
def test_a_sum_has_no_weights_but_signs(op):
    for given, params in uses(op):
        args = redrawn(given, carriers(op, given), 0)
        for i in carriers(op, args):
            args[i] = np.rint(1000 * args[i])
        out = op.compute(args, params)
        assert_array_equal(out, np.rint(out))


@rows(lambda op: op.kind is Kind.PRODUCT)
def test_a_product_is_numpys(op):
    for (a, b, *bias), params in uses(op):
        expected = a @ (b if op.name == "matmul" else b.T) + sum(bias)
        assert_allclose(op.compute([a, b, *bias], params), expected)


@rows(lambda op: op.bounded and not op.linear)
def test_a_bounded_slope_stays_small_for_numbers_of_any_size(op):
    sizes = [0.0, 1e-300, 1e-8, 1.0, 40.0, 800.0, 1e150, 1e300]
    rng = np.random.default_rng(0)
    for (given, params), _ in itertools.product(uses(op), range(10)):
        args = [rng.choice(sizes, np.shape(x)) * rng.choice([-1, 1], np.shape(x)) for x in given]
        out = op.compute(args, params)
        for i in carriers(op, args):
            slopes = quietly(op.pull, i, arrays, np.ones_like(out), out, args, params)
            assert np.all(np.abs(slopes) < 2)


@rows(lambda op: op.on_matrices)
def test_a_row_on_matrices_treats_each_of_a_stack_alone(op):
    def results(args, params):
        out = op.compute(args, params)
        return out if isinstance(out, tuple) else (out,)

    args, params = uses(op if op.rules else TABLE["det"])[0]
    doubled = [2 * x for x in args]
    together = results(list(map(np.stack, zip(args, doubled, strict=True))), params)
    for both, *each in zip(together, results(args, params), results(doubled, params), strict=True):
        assert_allclose(both, each, atol=1e-12)
