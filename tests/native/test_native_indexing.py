"""Index arrays in native code: NumPy's places, NumPy's errors, and no call back into NumPy."""

import os
import random
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn

pytest.importorskip("llvmlite")
host = pytest.importorskip("autograd_lite.native.host")


@pytest.fixture
def native(monkeypatch):
    """`jit`, failing the test if any step is left to NumPy."""

    def refuse(self, step, *views):
        pytest.fail(f"{step.op} runs through NumPy")

    monkeypatch.setattr(host.Memory, "stage", refuse)
    return lambda f: ag.jit(f, backend="native")


def random_key(rng, shape):
    """Its lists are constants of the program, and its arrays are read at each call."""
    numbers, key = np.random.default_rng(rng.randrange(2**32)), []
    for size in shape:
        indices = numbers.integers(-size, size, rng.choice([(), (3,), (2, 1), (2, 3)]))
        dtype = rng.choice([np.int8, np.int32, np.int64])
        even = np.arange(3) * rng.choice([0, 1, -1]) if size > 2 else np.zeros(3, int)
        mask = (numbers.permutation(size) < 3).tolist() if size > 2 else -1
        arrays = [indices.astype(dtype), (indices % size).astype(np.uint16), even, mask]
        key.append(
            rng.choice(
                [
                    *arrays,
                    even.tolist(),
                    indices.tolist(),
                    size - 1,
                    slice(None),
                    slice(None, None, -2),
                ]
            )
        )
    start = rng.randint(0, len(key))
    key[start : start + rng.randint(0, 1)] = [...]
    if rng.random() < 0.3:
        key.insert(rng.randint(0, len(key)), None)
    return key


@pytest.mark.parametrize("seed", range(int(os.environ.get("STRESS", "30"))))
def test_a_random_index_picks_and_adds_back_as_in_numpy(seed, native):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    x = numbers.integers(-99, 99, rng.choices([1, 3, 4, 19], k=rng.randint(1, 4))).astype("f4")
    key = tuple(random_key(rng, x.shape))

    def f(x, key):
        return x[key], ag.grad(lambda x: ag.sum(x[key] * x[key]))(x)

    picked, gradient = native(lambda x: f(x, key))(x)
    expected = np.zeros_like(x)
    np.add.at(expected, key, 2 * x[key])
    assert_array_equal(picked, x[key], strict=True)
    assert_array_equal(gradient, expected, strict=True)


@pytest.mark.parametrize("bad", [5, -6, 2**62, -(2**63)])
def test_an_index_out_of_bounds_raises_numpys_error_and_changes_nothing(bad, native):
    w, count = ag.Tensor(np.ones((2, 5)), requires_grad=True), ag.Tensor(np.zeros(3))

    @native
    def step(i):
        count.data = count.data + 1
        w[:, i].sum().backward()
        w.data, w.grad = w.data - w.grad, None

    step(np.array([0, -1, 0]))
    with pytest.raises(IndexError) as eagerly:
        np.ones((2, 5))[:, np.array([1, bad, 2])]
    with pytest.raises(IndexError, match=re.escape(str(eagerly.value))):
        step(np.array([1, bad, 2]))
    assert_array_equal(w.data, [[-1, 1, 1, 1, 0]] * 2)
    assert_array_equal(count.data, [1, 1, 1])


def test_a_step_with_an_embedding_and_computed_indices_trains_in_native_code(native):
    def losses(compile):
        model = nn.Sequential(nn.Embedding(12, 5, seed=0), nn.Linear(5, 4, seed=1))
        optimizer, rng = nn.Adam(model.parameters(), 0.1), np.random.default_rng(0)

        @compile
        def step(first, second, labels):
            scores = ag.log_softmax(model((first * 4 + second) % 12), -1)
            wrong = np.argmax(scores, -1) != labels
            loss = -ag.mean(np.take_along_axis(scores, labels[:, None], 1)[:, 0] * (1 + wrong))
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            return loss

        return [step(*rng.integers(0, 4, (3, 9))).item() for _ in range(6)]

    assert_allclose(losses(native), losses(lambda f: f), rtol=1e-10)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "?"])
def test_argmax_and_argmin_give_the_first_winner_or_nan(dtype, native):
    x = np.random.default_rng(0).integers(-2, 3, (5, 19, 3)).astype(dtype)
    if x.dtype.kind == "f":
        x[1, 7:9], x[2], x[3] = np.nan, np.inf, -np.inf

    def f(x):
        return [g(x, axis) for g in (np.argmax, np.argmin) for axis in (None, 0, 1, -1)]

    for found, expected in zip(native(f)(x), f(x), strict=True):
        assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("seed", range(int(os.environ.get("STRESS", "12"))))
def test_a_random_assignment_is_numpys_and_spares_earlier_readers(seed, native):
    rng, numbers = random.Random(-seed), np.random.default_rng(seed)
    x = numbers.integers(-99, 99, rng.choices([1, 3, 4, 19], k=rng.randint(1, 4)))
    x, key = x.astype(rng.choice(["f4", "i8"])), tuple(random_key(rng, x.shape))
    shape = x[key].shape[rng.randint(0, 2) :]
    values = numbers.integers(-99, 99, shape).astype(np.int16)

    def f(x, values):
        y = x * 2
        earlier = y + 1
        y[key] = values
        between = y.copy()
        y[...] = np.flip(y)
        y[key] = 7
        return earlier, y, between * 3, x

    np.testing.assert_equal(native(f)(x, values), f(x, values))


def test_a_table_of_plain_numbers_is_filled_from_its_own_cells(native):
    def f(x):
        table = x * 1.5
        for i, j in np.ndindex(5, 5):
            table[i + 1, j + 1] += np.minimum(table[i, j + 1], table[i + 1, j])
            table[0, j] = table[i, 0]
        table[1:] = table[:-1]
        return table

    compiled = native(f)
    for x in np.random.default_rng(0).normal(size=(3, 6, 6)):
        assert_array_equal(compiled(x), f(x))
