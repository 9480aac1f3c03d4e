"""Integers and booleans in native code, of every width and as Python's own, against NumPy."""

import itertools
import operator

import numpy as np
import pytest

import autograd_lite as ag

pytest.importorskip("llvmlite")

DTYPES = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)] + [np.dtype(bool)]
RELATIONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
BINARY = [np.add, np.multiply, np.maximum, np.minimum, np.floor_divide, np.remainder]
BINARY += [np.logical_and, np.logical_or, *RELATIONS]


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        return np.array([0, -1, 0.5, 2**24, 2**53, np.inf, np.nan], dtype)
    info = np.iinfo(dtype)
    small = [n for n in (-7, -1, 0, 1, 2, 7) if n >= info.min]
    return np.array([info.min, info.min + 1, *small, info.max - 1, info.max], dtype)


def assert_as_eager(f, *calls):
    compiled = ag.jit(f, backend="native")
    for args in calls:
        with np.errstate(all="ignore"):
            expected = f(*args)
        for position, (found, right) in enumerate(zip(compiled(*args), expected, strict=True)):
            assert type(found) is type(right), position
            np.testing.assert_array_equal(found, right, f"result {position}", strict=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_arithmetic_wraps_and_reduces_as_in_numpy(dtype):
    def f(x, y):
        results = [g(x, y) for g in (*BINARY, operator.and_, operator.or_, operator.xor)]
        results += [~x, abs(x), np.isnan(x), np.isfinite(x), np.where(x, y, x)]
        results += [g(x, axis) for g in (np.sum, np.max, np.min, np.any, np.all) for axis in (0, 1)]
        return results + ([] if dtype.kind == "b" else [x - y, -x, np.sign(x), ag.relu(x)])

    assert_as_eager(f, np.meshgrid(edges(dtype), edges(dtype)))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_mixed_dtypes_are_cast_and_compared_as_in_numpy(dtype):
    others = [edges(other) for other in (*DTYPES, np.dtype("f4"), np.dtype("f8"))]

    def f(x, others):
        later = others[DTYPES.index(dtype) :]  # the earlier ones have met this one in their turn
        pairs = [g(x[:, None], y) for y in later for g in (operator.lt, operator.eq, operator.add)]
        return pairs + [x.astype(y.dtype) for y in others]

    assert_as_eager(f, (edges(dtype), others))


def test_uint64_is_compared_with_int64_exactly():
    x, y = np.array([2**63, 2**53 + 1, 0], np.uint64), np.array([2**63 - 1, 2**53, -1])
    assert ag.jit(lambda x, y: x > y, backend="native")(x, y).all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_floats_are_truncated_to_integers(dtype):
    x = np.array([0.0, 0.9, 1.5, 99.99, 127.0], dtype)
    assert_as_eager(lambda x: [ag.astype(y, to) for to in DTYPES for y in (x, x[2])], [x])
    assert_as_eager(lambda x: [x.astype(np.int8), x.astype(int)], [-x])


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
def test_any_python_integer_can_be_compared_with_an_array(dtype):
    numbers = [-1, 300, 2**24 + 1, 2**63 - 1, -(2**63), 2**63, 10**30]
    f = lambda x: [g(y, n) for y in (x, x[-1]) for g in RELATIONS[:3] for n in numbers]  # noqa: E731
    assert_as_eager(f, [edges(np.dtype(dtype))])


def test_python_booleans_compare_and_count_as_in_python():
    def f(p, y):
        a, b = p > 0.5, y > 0.5
        results = [g(a, other) for g in RELATIONS for other in (b, True, 1, 0.5, np.int8(1))]
        results += [a + b, a - b, a * b, -a, a & b, a | b, a ^ b, a * p, (a + b) / 2, a & 3]
        return [*results, np.arange(3) * a, np.arange(3, dtype=np.uint8) + (a + b)]

    assert_as_eager(f, *itertools.product([0.7, 0.2], [1.0, 0.0]))


def test_python_integers_keep_all_their_digits():
    def f(p):
        n = (p > 5) * 2**53 + 1
        long = n * 2**70 + 1
        return [p == 2**53 + 1, p < 2**53 + 1, p == n, p * 10**30, long % 1000, long > p, long / 3]

    assert_as_eager(f, [2.0**53], [1.0])
