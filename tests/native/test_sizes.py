"""One kernel serves many sizes: it is compiled once, and is right and in bounds at each."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import autograd_lite as ag
import nn

pytest.importorskip("llvmlite", minversion="0.44")
from autograd_lite.native import executable, machine, pieces, products, schedule

pytestmark = pytest.mark.filterwarnings("ignore:.*record")


@pytest.fixture
def compiled(monkeypatch):
    """The texts that LLVM is given."""
    texts, parsed = [], machine.parsed
    monkeypatch.setattr(machine, "parsed", lambda text: texts.append(text) or parsed(text))
    machine.forget()
    return texts


@pytest.mark.parametrize("axis", ["length", "batch"])
def test_new_sizes_soon_need_no_new_code(axis, compiled, target):
    """Sixteen sizes leave every remainder of the widest vector."""
    layer, rng, counts = nn.RNN(5, 24, seed=0), np.random.default_rng(0), []

    def gradients(x):
        layer.zero_grad()
        (layer(x)[0] ** 2).mean().backward()
        return [p.grad for p in layer.parameters()]

    for size in range(17, 41):
        x = rng.normal(size=(size, 9, 5) if axis == "length" else (3, size, 5))
        for a, b in zip(ag.jit(gradients, backend="native")(x), gradients(x), strict=True):
            assert_allclose(a, b, atol=1e-14)
        counts.append("".join(compiled).count("define"))
    assert counts[-1] - counts[15] < counts[0] / 4


def test_loops_that_differ_in_one_constant_do_not_share_their_code():
    for rate in (0.25, 0.75):

        def f(w, xs, rate=rate):
            return ag.scan(lambda h, x: (rate * ag.tanh(h @ w) + x, None), w, xs)[0]

        w, xs = np.eye(40), np.ones((3, 40, 40))
        assert_allclose(ag.jit(f, backend="native")(w, xs), f(w, xs))


@pytest.mark.parametrize("seed", range(int(os.environ.get("STRESS", "2"))))
def test_a_ragged_line_counts_each_element_once(seed, target):
    rng = np.random.default_rng([seed, machine.host().vector_bytes])
    dtype, (m, k, n) = ["f4", "f8"][seed % 2], rng.integers(1, 70, 3)
    a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in [(m, k), (k, n)])
    w = ag.Tensor(b)

    def f(a, b, bt):
        w.data = w.data + b[0]
        return a @ b, a @ bt.T, b.sum(0), b.sum(1), b.max(1), a * a[:, :1]

    expected = a @ b, a @ b, b.sum(0), b.sum(1), b.max(1), a * a[:, :1]
    assert_equal(ag.jit(f, backend="native")(a, b, b.T.copy()), expected)
    assert_array_equal(w.data, b + b[0])


def test_an_infinity_where_vectors_overlap_stays_an_infinity():
    a = np.ones((2, 21), np.float32)
    a[0, 14] = np.inf
    found = ag.jit(lambda a: (a @ a.T, a.sum(1)), backend="native")(a)
    assert_equal(found, ([[np.inf, np.inf], [np.inf, 21]], [np.inf, 21]))


def test_a_ragged_strip_is_packed_within_its_room(target, monkeypatch):
    room = np.full(pieces.OWN_BYTES // 8 + 128, 7)
    monkeypatch.setattr(executable, "own_memory", lambda: room[64:-64])
    monkeypatch.setattr(pieces, "WORTH_SHARING", 2**62)
    rng = np.random.default_rng(0)
    a, bt = (rng.integers(-9, 9, shape).astype(float) for shape in [(203, 151), (259, 151)])
    assert_array_equal(ag.jit(lambda a, bt: a @ bt.T, backend="native")(a, bt), a @ bt.T)
    assert room[64] != 7
    assert_array_equal([room[:64], room[-64:]], 7)


STEPS = [
    lambda a, b: a + b,
    lambda a, b: a * b.mT,
    lambda a, b: a.mT / 2,
    lambda a, b: ag.tanh(a) * ag.sigmoid(b),
    lambda a, b: a @ b.mT / 9,
    lambda a, b: a.mT @ b[0] / 9,
    lambda a, b: a - b.mean(-1, keepdims=True),
    lambda a, b: a + b.max(1, keepdims=True),
    lambda a, b: a * b.mean(0).mean(0),
    lambda a, b: np.concatenate([a[:, 3:], b[:, :3]], 1),
    lambda a, b: np.where(b[..., :1] > 0.1, a.mT, 0.0),
    lambda a, b: a[..., ::-1] + 2 * np.broadcast_to(b[:, :1], a.shape),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("STRESS", "4"))))
def test_a_random_program_in_small_pieces_and_little_room_equals_eager(
    seed, cut_finely, monkeypatch
):
    rng = np.random.default_rng(seed)
    side = rng.integers(5, 42)
    room = products.SCRATCH_BYTES + int(8 * side**2 * rng.uniform(1, 5))
    monkeypatch.setattr(schedule, "OWN_BYTES", room)
    picks, x = (
        rng.integers(len(STEPS), size=(7, 2)),
        rng.normal(size=(rng.choice([2, 4]), side, side)),
    )

    def loss(x):
        values = [x]
        for step, other in picks:
            values.append(STEPS[step](values[-1], values[other % len(values)]))
        return (values[-1] ** 2).mean()

    expected = ag.grad(loss)(x)
    found = ag.jit(ag.grad(loss), backend="native")(x)
    assert_allclose(found, expected, atol=1e-12 * abs(expected).max())


@pytest.mark.parametrize("width", [256, 251])
@pytest.mark.parametrize("start", [0, 1])
def test_a_wide_layer_is_right_wherever_its_rows_begin(width, start, target):
    """Rows that do not begin at cache lines are copied, and both products read that copy."""
    rng = np.random.default_rng(width)
    x, w = (rng.integers(-9, 9, shape).astype("f4") for shape in [(40, 260), (70, width)])

    def products(x, w):
        rows = x[:, start : start + width]
        z = ag.inner(rows, w)
        return z, z.T @ rows, ag.inner((2 * x)[:, start : start + width], w)

    assert_equal(ag.jit(products, backend="native")(x, w), products(x, w))
