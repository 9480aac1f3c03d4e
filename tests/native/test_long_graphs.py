"""Graphs of scalars that are long enough for the compiler to hold them as integers."""

import os
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from autograd_lite.engine.operands import xp
from autograd_lite.ops import TABLE, Elementwise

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


def after_many_steps(x):
    for _ in range(2100):
        x = x * 0.9999 + 1e-5
    return x


def test_a_long_program_of_floats_takes_under_twenty_bytes_a_step_to_record():
    def peak_of(count):
        def orbit(x):
            for _ in range(count // 2):
                x = x * x - 0.5
            raise EOFError  # so that nothing is compiled

        compiled = native(orbit)
        tracemalloc.start()
        try:
            with pytest.raises(EOFError):
                compiled(0.5)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    _, short, long = map(peak_of, (2, 5000, 25_000))
    assert long - short < 20 * 20_000


@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_every_function_of_floats_gives_its_own_result_late_in_a_long_program(backend):
    pytest.importorskip("scipy")
    rows = [op for op in TABLE.values() if isinstance(op, Elementwise)]
    logical = ("where", "blanked", "tip", "astype", "invert", "bitwise", "betaln")

    def f(x):
        x = after_many_steps(x)
        low, high = x < 0.5, x > 0.2
        results = [xp.where(low, x, 2.0), xp.blanked(high, x), low & high, low ^ high, low + high]
        for op in rows:
            count = len(op.rules) or getattr(op.forward, "nin", 0)
            if not op.name.startswith(logical):
                results.append(getattr(xp, op.name)(*[x + 0.5, 0.25, x][:count]))
        return results

    compiled = ag.jit(f, backend=backend)
    for x in (0.3, 0.9):
        found, expected = compiled(x), f(x)
        assert list(map(type, found)) == list(map(type, expected))
        assert_allclose(found, expected, 1e-12)


@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_numpys_numbers_keep_their_types_and_change_in_place_late_in_a_long_program(backend):
    def f(v):
        x = after_many_steps(v[0])
        a = np.where(True, x, x)
        b, earlier = a, a + 0
        a += v[1]
        sum_ = a.copy()
        a[...] = np.sin(x) ** 2
        low = x < 1
        chosen = [np.where(low, x, 0), np.where(low, 1, 0), np.where(low, low, False), ~low]
        return [
            x,
            b,
            earlier,
            sum_,
            low,
            *chosen,
            low & 1,
            x * np.float32(2),
            2 // x,
            a.astype(np.float32),
        ]

    compiled = ag.jit(f, backend=backend)
    for v in np.array([[0.3, 2.0], [1.9, -1.0]]):
        for found, expected in zip(compiled(v), f(v), strict=True):
            assert (type(found), found.dtype) == (type(expected), expected.dtype)
            assert_allclose(found, expected, 1e-12)


def test_a_long_loop_on_the_items_of_an_array_has_its_closed_forms_gradient():
    def f(p):
        y, rate = p
        for _ in range(1500):
            y = y + rate * y
        return y

    growth = (1 + 1e-4) ** 1499
    assert_allclose(native(ag.grad(f))(np.array([2, 1e-4])), [growth * 1.0001, 3000 * growth])


def test_late_in_a_long_program_a_branch_on_captured_numbers_and_a_primitive_see_true_ones():
    table, expected = np.array([0.5, -2.0]), after_many_steps(0.3)

    def checked(x):
        assert abs(x) == expected
        return x

    def f(x):
        x, y = after_many_steps(x), xp.item(table[1]) * 2.0
        return ag.primitive(checked, np.multiply)(x if y < 0 else -x)

    assert native(f)(0.3) == expected
    table[1] = 1.0
    assert native(f)(0.3) == -expected


def test_a_long_chain_has_the_gradient_of_its_closed_form():
    def compound(rate, steps=6000):
        y = 1.0
        for _ in range(steps):
            y = y + rate * y
        return y

    f = native(ag.value_and_grad(compound))
    for rate in (1e-4, -2e-4):
        assert_allclose(f(rate), [(1 + rate) ** 6000, 6000 * (1 + rate) ** 5999], 1e-10)


@pytest.mark.parametrize("seed", range(int(os.environ.get("STRESS", "1"))))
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


def test_a_caught_division_by_zero_is_seen_at_the_end_of_a_long_graph():
    def ratio(a, b):
        for _ in range(3000):
            a = a * 0.5 + 1.0
        try:
            return a / b
        except ZeroDivisionError:
            return 0.0

    with pytest.warns(UserWarning, match="eagerly"):
        assert ag.jit(ratio)(1.0, 0.0) == 0.0
