"""Graphs of scalars that are long enough for the compiler to hold them as integers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from autograd_lite.engine.operands import xp

pytest.importorskip("llvmlite", minversion="0.44")

MOVES = [
    lambda x, y, z: ag.tanh(x * y + z),
    lambda x, y, z: ag.sin(z + x * x) - y / 3,
    lambda x, y, z: ag.where(x < y, z, -x),
    lambda x, y, z: (x * y + y * z) / (1 + x * x + y * y + z * z),
    lambda x, y, z: ag.maximum(x, y) * 0.5 + ag.relu(z) * 0.25,
]


def native(f):
    return ag.jit(f, backend="native")


def test_a_long_chain_has_the_gradient_of_its_closed_form():
    def compound(rate, steps=6000):
        y = 1.0
        for _ in range(steps):
            y = y + rate * y
        return y

    f = native(ag.value_and_grad(compound))
    for rate in (1e-4, -2e-4):
        assert_allclose(f(rate), [(1 + rate) ** 6000, 6000 * (1 + rate) ** 5999], 1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_long_runs_of_numbers_between_array_operations_match_eager(seed):
    rolls = np.random.default_rng(seed).integers(2**30, size=20_000).tolist()

    def f(numbers, array):
        left, numbers = iter(rolls), list(numbers)

        def pick(options):
            return options[next(left) % len(options)]

        def three():
            return [pick(numbers) for _ in range(3)]

        while len(numbers) < 1500:
            for _ in range(pick([1, 5, 200])):
                numbers.append(pick(MOVES)(*three()))
            array = ag.tanh(array * numbers[-1] + ag.stack(three()))
            numbers.append(xp.item(array[pick(range(3))]))
        return sum(numbers) + array.sum()

    eager = ag.value_and_grad(f, (0, 1))
    compiled, rng = native(eager), np.random.default_rng(seed)
    for _ in range(2):
        args = rng.normal(size=4).tolist(), rng.normal(size=3)
        (value, gradients), (expected, its_gradients) = compiled(*args), eager(*args)
        assert_allclose(np.hstack([value, *gradients]), np.hstack([expected, *its_gradients]), 1e-9)


def test_a_long_run_rounds_as_python_does_and_gives_its_products_and_booleans():
    def f(x, y):
        results = []
        for i in range(5000):
            product = x * y
            x, y = 3.9 * (x - x * x), 0.25 + product
            if i % 500 == 0:
                results += [product, x < y]
        return results

    compiled = native(f)
    for args in [(0.3, 0.4), (0.7, 0.1)]:
        assert compiled(*args) == f(*args)


def test_a_scans_body_may_hold_a_long_run():
    def f(rate, xs):
        def step(total, x):
            y = xp.item(total + x)
            for _ in range(6500):
                y = y - rate * y
            return ag.stack([y])[0], total

        return ag.scan(step, 0.0, xs)[0]

    kept = (1 - 1e-4) ** 6500
    assert_allclose(float(native(f)(1e-4, np.array([1.0, 2.0]))), (kept + 2) * kept, 1e-10)


def test_an_array_keeps_its_room_until_the_last_number_is_read_from_it():
    def f(x, y):
        a = 2 * x
        a[0] = y
        b = ag.stack([y, y, y])
        return a[0] + a[1] + a[2], b * x[1:]

    for y in (5.0, 7.0):
        total, b = native(f)(np.arange(4.0), y)
        assert total == y + 6
        assert_array_equal(b.data, [y, 2 * y, 3 * y])
