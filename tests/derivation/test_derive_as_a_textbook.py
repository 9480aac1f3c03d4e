"""Cross-entropies, convolutions and pooling have the textbook's lines, however they are spelled."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import autograd_lite as ag
import nn

from ..graphs import tracked
from .fresh import assert_holds_for_other_numbers, given, lines, run


def last_line(build, name):
    """The line for `name`, without its remark."""
    return [x for x in lines(build) if x.startswith(f"{name} ")][-1].partition("  #")[0]


SIGMOIDS = [
    "ag.sigmoid(Z2)",
    "1 / (1 + np.exp(-Z2))",
    "0.5 * (1 + np.tanh(Z2 / 2))",
    "1 - 1 / (1 + np.e**Z2)",
    "np.where(Z2 >= 0, 1 / (1 + np.exp(-Z2)), np.exp(Z2) / (1 + np.exp(Z2)))",
]
BINARY_LOSSES = [
    "-(Y * np.log(A2) + (1 - Y) * np.log(1 - A2)).mean()",
    "-(Y @ np.log(A2).T + (1 - Y) @ np.log(1 - A2).T).sum() / 7",
    "-np.log(A2**Y * (1 - A2) ** (1 - Y)).mean()",
    "np.log1p(np.exp((2 * Y - 1) * -Z2)).mean() + 0 * A2.sum()",
    "(np.maximum(Z2, 0) - Z2 * Y + np.log1p(np.exp(-abs(Z2)))).mean() + 0 * A2.sum()",
    "nn.binary_cross_entropy(A2, Y)",
]


def network(sigmoid, loss):
    def build(seed):
        rng = np.random.default_rng(seed)
        X, Y = rng.normal(size=(3, 7)), rng.permutation([0.0, 0, 0, 1, 1, 1, 1])[None]
        W1, W2 = tracked(rng.normal(size=(4, 3))), tracked(rng.normal(size=(1, 4)))
        A1 = np.tanh(W1 @ X)
        names = {"X": X, "Y": Y, "W1": W1, "W2": W2, "A1": A1, "Z2": W2 @ A1}
        names["A2"] = eval(sigmoid, globals(), names)
        return eval(loss, {**globals(), "nn": nn}, names), names

    return build


@pytest.mark.parametrize(
    ("sigmoid", "loss"),
    [*((x, BINARY_LOSSES[0]) for x in SIGMOIDS), *((SIGMOIDS[1], x) for x in BINARY_LOSSES[1:])],
)
def test_a_sigmoid_with_cross_entropy_gives_the_error(sigmoid, loss):
    assert last_line(network(sigmoid, loss), "dZ2") == "dZ2 = (A2 - Y) / 7"


@pytest.mark.parametrize(
    "loss",
    [
        "-(Y * np.log(A2 + 1e-12) + (1 - Y) * np.log(1 - A2 + 1e-12)).mean()",
        "-(Y * np.log(np.clip(A2, 1e-4, 2)) + (1 - Y) * np.log(1 - A2)).mean()",
        "-(Y * np.log(A2) * 2 + (1 - Y) * np.log(1 - A2)).mean()",
        "((A2 - Y) ** 2).mean()",
    ],
)
def test_a_loss_that_differs_anywhere_keeps_the_sigmoids_own_slope(loss):
    assert last_line(network(SIGMOIDS[1], loss), "dZ2") == "dZ2 = dA2 * A2 * (1 - A2)"


@pytest.mark.parametrize("softmax", [
    "np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)",
    "(e := np.exp(z - z.max(axis=1, keepdims=True))) / e.sum(axis=1)[:, None]",
    "(np.exp(z - z.data.max()).T / np.exp(z - z.data.max()).sum(1)).T",
    "np.exp(z - np.log(np.exp(z).sum(1, keepdims=True)))",
    "ag.softmax(z)",
])  # fmt: skip
@pytest.mark.parametrize(("loss", "formula"), [
    ("-(y * np.log(p)).sum()", "p - y"),
    ("-np.log(p[np.arange(5), labels]).mean()", "(p - onehot) / 5"),
    ("(p**2).sum()", "p * (dp - (dp * p).sum(axis=1, keepdims=True))"),
])  # fmt: skip
def test_a_softmax_in_any_spelling_has_the_textbooks_line(softmax, loss, formula):
    def build(seed):
        rng = np.random.default_rng(seed)
        labels = rng.integers(0, 3, 5)
        names = {"z": tracked(rng.normal(size=(5, 3))), "y": np.eye(3)[labels], "labels": labels}
        names["p"] = eval(softmax, globals(), names)
        return eval(loss, globals(), names), names

    assert last_line(build, "dz") == f"dz = {formula}"


def test_logits_less_their_logsumexp_give_the_error_too():
    @given(W=(5, 3), y=range(5, 3))
    def build(W, y):
        return {"E": (np.log(np.exp(W).sum(1)) - W[np.arange(5), y]).mean(), "W": W, "y": y}

    assert last_line(build, "dW") == "dW = (p - onehot) / 5"


def test_the_error_is_found_among_other_shares():
    @given(W=(6,))
    def build(W):
        y = np.roll([0, 1, 1, 0, 1, 0], int(9 * W.data[0]))
        losses = y * np.log(ag.sigmoid(W)) + (1 - y) * np.log(1 - ag.sigmoid(W))
        return {"E": (W**2).sum() - losses.mean(), "W": W, "y": y}

    assert last_line(build, "dW") == "dW = (p - y) / 6 + 2 * W"


def test_the_error_says_what_it_takes_for_granted_and_does_not_take_it_otherwise():
    z, y = tracked(np.arange(6.0).reshape(2, 3)), np.eye(3)[:2]
    p = ag.softmax(z)
    assert "p - y  # since y sums to 1" in ag.derive(-(y * np.log(p)).sum(), names=locals()).code
    y = y + 1
    code = ag.derive(-(y * np.log(p)).sum(), names=locals()).code
    assert code.endswith("dz = p * y.sum(axis=1, keepdims=True) - y")


@pytest.mark.parametrize(
    "text", ["ag.sigmoid(np.clip(W, -50, 50))", "np.where(W > -9, 1 / (1 + np.exp(-W)), 0)"]
)
def test_a_limit_that_no_number_reaches_is_not_dropped(text):
    W = tracked([1.0, -1.0])
    d = ag.derive(eval(text, globals(), {"W": W}).sum(), names={"W": W})
    assert run(d.code, d.scope | {"W": np.array([-60.0, 0])})["dW"].tolist() == [0, 0.25]


def assert_needs_numpy_alone(d):
    assert not any(map(callable, d.scope.values()))


@pytest.mark.parametrize(
    "options",
    [{}, {"padding": "same"}, {"stride": 2}, {"stride": (3, 1), "padding": 4, "dilation": (1, 2)}],
)
def test_a_convolutions_gradients_are_convolutions(options):
    @given(Wx=(2, 2, 8, 7), W=(3, 2, 2, 3), b=(3,))
    def build(Wx, W, b):
        z = ag.conv2d(Wx, W, b, **options)
        return {"E": ag.sin(z).sum(), "x": Wx, "W": W, "b": b, "z": z}

    d = assert_holds_for_other_numbers(build)
    assert "\ndW = correlate(" in d.code and "\ndx = correlate(" in d.code
    assert "\ndb = dz.sum(axis=(0, 2, 3))" in d.code and str(d).count("⋆") == 3
    assert_needs_numpy_alone(d)


def in_loops(x, w, b, stride=2):
    out = ag.Tensor(np.zeros((2, 3, 3, 3)))
    for n, f, i, j in itertools.product(*map(range, out.shape)):
        out[n, f, i, j] = np.sum(x[n, :, stride * i :, stride * j :][:, :3, :3] * w[f]) + b[f]
    return out


def channels_last(x, w, b):
    places = itertools.product(range(5), repeat=2)
    rows = [np.tensordot(x[:, i : i + 3, j : j + 3], w, 3) + b for i, j in places]
    return np.stack(rows, 1).reshape(2, 5, 5, 3)


def by_columns(x, w, b):
    columns = sliding_window_view(x, (3, 3), (2, 3))
    return np.einsum("ncijab,fcab->nfij", columns, w) + b[:, None, None]


def along_one_axis(x, w, b):
    return np.stack([x[i : i + 3] @ w for i in range(0, 8, 2)]) + b


@pytest.mark.parametrize("first", ["x", "Wx"], ids=["plain", "tracked"])
@pytest.mark.parametrize(
    ("convolve", "x", "w", "b"),
    [
        (in_loops, (2, 2, 7, 7), (3, 2, 3, 3), (3,)),
        (channels_last, (2, 7, 7, 2), (3, 3, 2, 3), (3,)),
        (by_columns, (2, 2, 5, 6), (3, 2, 3, 3), (3,)),
        (along_one_axis, (9,), (3,), ()),
    ],
)
def test_a_convolution_that_is_written_out_is_one_too(convolve, x, w, b, first):
    @given(**{first: x}, W=w, b=b)
    def build(**names):
        z = convolve(*names.values())
        return {"E": ag.sin(z).sum(), "z": z, **names}

    found = lines(build)
    assert any(x.startswith("dW = correlate(") for x in found)
    assert any(x.startswith("dWx = correlate(") for x in found) == (first == "Wx")


def pooled_in_loops(x):
    corners = range(0, 6, 2)
    return ag.array(
        [[x[:, i : i + 2, j : j + 2].max((1, 2)) for j in corners] for i in corners]
    ).transpose(2, 0, 1)


@pytest.mark.parametrize(
    ("pool", "formula"),
    [
        (lambda x: ag.max_pool2d(x, 2), "upsample(δp / ties) ⊙ wins"),
        (lambda x: x.reshape(2, 3, 2, 3, 2).max((2, 4)), "upsample(δp / ties) ⊙ wins"),
        (pooled_in_loops, "upsample(δp / ties) ⊙ wins"),
        (lambda x: ag.avg_pool2d(x, 3), "upsample(δp) / 9"),
        (lambda x: ag.max_pool2d(x, 3, 2), "put back"),
        (lambda x: ag.avg_pool2d(x, 3, 1, 1), "put back"),
    ],
)
def test_pooling_hands_each_gradient_back_to_its_window_even_at_ties(pool, formula):
    @given(W=(2, 6, 6))
    def build(W):
        a = ag.relu(W - 1)
        p = pool(a)
        return {"E": ag.sin(p).sum(), "W": W, "a": a, "p": p}

    d = assert_holds_for_other_numbers(build)
    assert formula in str(d)
    assert_needs_numpy_alone(d)
