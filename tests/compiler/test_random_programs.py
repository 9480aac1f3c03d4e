"""Random programs with changing state, compiled against eager. Set STRESS to run more of them."""

import ctypes
import mmap
import operator
import os
import random
import sys

import numpy as np
import pytest

import autograd_lite as ag

COUNT = int(os.environ.get("STRESS", "30"))
NODES = (ag.Value, ag.Tensor)
SIZES = (0, 1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 17, 33, 50)
UNARY = [ag.tanh, ag.sigmoid, ag.sin, ag.relu, ag.softplus, ag.elu, ag.negative, ag.abs, ag.gelu]
UNARY += [lambda x: ag.log(x * x + 1), lambda x: ag.exp(-x * x), lambda x: ag.sqrt(x * x + 2)]
UNARY += [lambda x: x * 0.5 + 1, lambda x: x**2 / 4, lambda x: ag.astype(x, np.float64)]
BINARY = [ag.add, ag.subtract, ag.multiply, ag.logaddexp, lambda x, y: x / (y * y + 1)]
BINARY += [lambda x, y: ag.where(x > 0.1234, y, x * 2), lambda x, y: ag.maximum(x, y + 0.0123)]
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
EXACT = [operator.eq, operator.ne, operator.lt, operator.ge, operator.add, operator.mul]
EXACT += [np.maximum, np.logical_or, lambda i, j: i * 1 - j, lambda i, j: np.where(i, j, i)]


def reduced(rng, x, y):
    axis = tuple(i for i in range(np.ndim(x)) if rng.random() < 0.5)
    function = rng.choice([ag.sum, ag.sum, ag.logsumexp] + [ag.max, ag.mean] * (np.size(x) > 0))
    return ag.tanh(function(x, axis, keepdims=rng.random() < 0.5) / 8)


def sliced(rng, x, y):
    def part(size):
        choices = [slice(None), slice(None, None, -1), slice(1, None), slice(None, None, 2)]
        return rng.choice(choices + ([rng.randrange(size), -1] if size else []))

    key = [part(size) for size in np.shape(x)]
    key.insert(rng.randint(0, len(key)), rng.choice([None, ...]))
    return ag.reshape(x, np.shape(x))[tuple(key)]


def reshaped(rng, x, y):
    shape = rng.sample(np.shape(x), np.ndim(x))
    return ag.reshape(x, rng.choice([shape, [np.size(x)], [1, *shape][:4] + shape[3:]]))


def multiplied(rng, x, y):
    x, y = np.atleast_1d(x), np.atleast_1d(y)
    if y.ndim > 1 and rng.random() < 0.5:
        y = y.mT
    if y.shape[-2:][0] != x.shape[-1] or (x.ndim > 2 < y.ndim and x.shape[:-2] != y.shape[:-2]):
        y = x.mT if x.ndim > 1 else x
    return x @ y / 16


def combined(rng, x, y):
    try:
        np.broadcast_shapes(np.shape(x), np.shape(y))
    except ValueError:
        y = ag.tanh(ag.sum(y) / 64)
    return rng.choice(BINARY)(x, y)


def gathered(rng, x, y):
    x = np.atleast_1d(x)
    return x[[rng.randrange(len(x)) for _ in range(3)]] if len(x) else x


@np.errstate(over="ignore")  # NumPy warns when a single integer wraps around
def counted(rng, x, y):
    """Through comparisons and integers, and back. Python numbers give Python's booleans."""
    y = y if np.shape(x) == np.shape(y) else ag.sum(y)
    whole = [x > 0.1234, y < 0.4321, x < -0.6789]
    for _ in range(rng.randint(1, 5)):
        i, j = rng.choice(whole), rng.choice(whole)
        if rng.random() < 0.4:
            whole.append(ag.astype(i, rng.choice(INTEGERS)) * rng.choice([1, 3, 100]))
        else:
            whole.append(rng.choice(EXACT)(i, j))
    return x * 0.5 + ag.sin(ag.astype(whole[-1] % 7, np.float64))


MOVES = [lambda rng, x, y: rng.choice(UNARY)(x), combined] * 4 + [multiplied, multiplied]
MOVES += [reduced, sliced, reshaped, gathered, counted, counted]
MOVES += [
    lambda rng, x, y: ag.transpose(x, rng.sample(range(np.ndim(x)), np.ndim(x))),
    lambda rng, x, y: ag.stack([x, ag.sin(x)], rng.randint(0, np.ndim(x))),
    lambda rng, x, y: ag.concatenate([ag.ravel(x), ag.ravel(y)]),
    lambda rng, x, y: ag.broadcast_to(x, (2, *np.shape(x))),
    lambda rng, x, y: ag.cumsum(x) / 64,
]


class Dice:
    """The same choices in every call, in Python that `jit` can read."""

    def __init__(self, seed):
        self.state = seed

    def random(self):
        self.state = (self.state * 6364136223846793005 + 1442695040888963407) % 2**64
        return (self.state >> 11) / 2**53

    def randrange(self, count):
        return int(self.random() * count)

    def randint(self, low, high):
        return low + self.randrange(high - low + 1)

    def choice(self, items):
        return items[self.randrange(len(items))]

    def sample(self, items, count):
        return sorted(items, key=lambda _: self.random())[:count]


def program(seed, leaves):
    def f(*inputs):
        rng, values = Dice(seed), [*leaves, *inputs]
        for _ in range(rng.randint(2, 14)):
            x, y = rng.choice(values[-3:] + values), rng.choice(values)
            made = rng.choice(MOVES)(rng, x, y)
            if np.size(made) < 20_000 and np.ndim(made) < 5:
                values.append(made)
        loss = sum(ag.sum(ag.sin(x)) / (1 + np.size(x)) for x in [leaves[0], *values[-4:]])
        loss.backward()
        for leaf in leaves:
            if leaf.grad is not None and rng.random() < 0.7:
                old = leaf.data
                old = np.flip(old) if rng.random() < 0.2 and np.ndim(old) else old
                leaf.data = old - 0.1 * ag.tanh(leaf.grad)
            if rng.random() < 0.5:
                leaf.grad = 0.0 if isinstance(leaf, ag.Value) else None
        return [loss, *rng.sample(values, 2)]

    return f


def fenced(array, at_end):
    """A copy that touches a page which may be neither read nor written."""
    page, libc = mmap.PAGESIZE, ctypes.CDLL(None)
    inside = (array.nbytes // page + 1) * page
    memory = np.frombuffer(mmap.mmap(-1, inside + 2 * page), np.uint8)
    for start in (0, page + inside):
        assert libc.mprotect(ctypes.c_void_p(memory.ctypes.data + start), page, 0) == 0
    start = page + (inside - array.nbytes if at_end else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def laid_out(rng, array):
    if not array.ndim or sys.platform == "win32":
        return array
    if rng.random() < 0.6:
        array = fenced(array, rng.random() < 0.7)
    else:
        array = rng.choice([np.asfortranarray(array), np.repeat(array, 2, 0)[::2]])
    array.flags.writeable = False
    return array


def history(seed, compile, followed=()):
    rng, numbers = random.Random(-seed), np.random.default_rng(seed)
    sizes = rng.sample(SIZES[seed % 5 != 0 :], 3)
    dtype = np.float32 if seed % 3 == 0 else np.float64
    shapes = [tuple(rng.choices(sizes, k=rng.choice([0, 1, 1, 2, 2, 2, 3]))) for _ in range(5)]
    leaves = [
        ag.Tensor(numbers.normal(size=s), requires_grad=True, dtype=dtype) for s in shapes[:3]
    ]
    leaves.append(ag.Value(0.3))
    f = compile(program(seed, leaves))
    for call in range(6):
        arrays = [laid_out(rng, np.array(numbers.normal(size=s), dtype)) for s in shapes[3:]]
        if seed % 7 == 0:
            arrays[1] = leaves[0].data if call % 2 else arrays[0]
        results = [x.data if isinstance(x, NODES) else x for x in f(*arrays, numbers.normal())]
        grads = [np.array(np.nan if leaf.grad is None else leaf.grad) for leaf in leaves]
        yield [np.array(leaf.data) for leaf in leaves] + grads + results
        # Some programs are chaotic, so each call starts from the state that the other run had.
        for leaf, data in zip(leaves, followed[call] if followed else (), strict=False):
            leaf.data = data


@pytest.mark.parametrize("seed", range(1, COUNT + 1))
def test_a_random_program_matches_eager(seed, backend):
    compiled = list(history(seed, lambda f: ag.jit(f, backend=backend)))
    tolerance = 2e-3 if seed % 3 == 0 else 1e-9
    for call, eager in zip(compiled, history(seed, lambda f: f, compiled), strict=True):
        for found, expected in zip(call, eager, strict=True):
            assert type(found) is type(expected)
            np.testing.assert_allclose(found, expected, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("seed", range(1001, 1001 + COUNT // 2))
def test_a_random_program_cut_into_pieces_matches_eager(seed, cut_finely):
    test_a_random_program_matches_eager(seed, "native")
