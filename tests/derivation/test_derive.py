"""What `derive` prints for the networks of a course, and that it holds for other numbers."""

import functools
import re

import numpy as np
import pytest

import autograd_lite as ag
import nn
from autograd_lite.functions import networks

from .fresh import (
    assert_gives_the_gradients,
    assert_holds_for_other_numbers,
    given,
    lines,
    run,
    tracked,
)


@given(x=(4, 3), y=(4, 2), W1=(5, 3), b1=(5,), W2=(2, 5), b2=(2,))
def rows(x, y, W1, b1, W2, b2):
    z1 = x @ W1.T + b1
    a1 = ag.sigmoid(z1)
    z2 = a1 @ W2.T + b2
    a2 = ag.sigmoid(z2)
    E = ((a2 - y) ** 2).sum()
    return locals()


def test_a_sigmoid_network_gives_the_textbooks_formulas():
    assert lines(rows) == [
        "da2 = 2 * (a2 - y)",
        "dz2 = da2 * a2 * (1 - a2)",
        "dW2 = dz2.T @ a1",
        "db2 = dz2.sum(axis=0)",
        "da1 = dz2 @ W2",
        "dz1 = da1 * a1 * (1 - a1)",
        "dW1 = dz1.T @ x",
        "db1 = dz1.sum(axis=0)",
    ]


def test_the_same_steps_come_as_text_as_latex_and_as_an_exercise():
    E, names = rows(0)
    d = ag.derive(E, names=names)
    assert [" ".join(line.split()) for line in str(d).splitlines()[:4]] == [
        "δa2 = ∂E/∂a2 = 2 (a2 − y) (4, 2)",
        "δz2 = ∂E/∂z2 = δa2 ⊙ a2 ⊙ (1 − a2) (4, 2)",
        "∂E/∂W2 = δz2ᵀ a1 (2, 5)",
        "∂E/∂b2 = Σ[axis 0] δz2 (2,)",
    ]
    assert r"\frac{\partial E}{\partial W_{2}} &= \delta_{z_{2}}^{\top}\,a_{1} && (2, 5)" in d.latex
    assert d.latex in d._repr_latex_()
    assert d.exercise.splitlines() == [re.sub("= .*", "= ...", x) for x in d.code.splitlines()]


def test_the_scope_holds_copies_of_what_is_read_and_no_gradient_is_touched():
    E, names = rows(0)
    names["W1"].grad = np.full((5, 3), 7.0)
    d = ag.derive(E, names={**names, "rate": 0.1, "title": "net", "module": np, "dW1": np.ones(3)})
    assert set(d.scope) == {"np", "a1", "a2", "W2", "x", "y"}
    assert type(d.scope["W2"]) is np.ndarray
    assert not np.shares_memory(d.scope["W2"], names["W2"].data)
    assert (names["W1"].grad == 7).all() and names["W2"].grad is None and names["z1"].grad is None


@pytest.mark.parametrize(("batch", "outputs"), [(4, 2), (1, 2), (4, 1)])
def test_samples_may_be_columns(batch, outputs):
    @given(X=(3, batch), Y=(outputs, batch), W1=(5, 3), b1=(5, 1), W2=(outputs, 5))
    def columns(X, Y, W1, b1, W2):
        Z = W1 @ X + b1
        H = ag.tanh(Z)
        A = W2 @ H
        E = 0.5 * ((A - Y) ** 2).sum()
        return locals()

    assert lines(columns) == [
        "dA = A - Y",
        "dW2 = dA @ H.T",
        "dH = W2.T @ dA",
        "dZ = dH * (1 - H**2)",
        "dW1 = dZ @ X.T",
        "db1 = dZ" + ".sum(axis=1, keepdims=True)" * (batch > 1),
    ]


@pytest.mark.parametrize("layer", [lambda x, W: W @ x, lambda x, W: x @ W.T, ag.inner])
def test_one_sample_gives_an_outer_product_and_a_penalty_a_visible_sum(layer):
    @given(x=(3,), y=(2,), W=(2, 3))
    def build(x, y, W):
        z = layer(x, W)
        a = ag.relu(z)
        E = ((a - y) ** 2).sum() + 0.01 * (W * W).sum()
        return locals()

    assert lines(build)[1:] == ["dz = da * (z > 0)", "dW = np.outer(dz, x) + 0.02 * W"]


def test_cross_entropy_and_an_embedding_are_given_whole():
    @given(ids=range(6, 7), y=range(6, 7), Wc=(7, 7))
    def build(ids, y, Wc):
        z = Wc[ids]
        E = nn.cross_entropy(z, y)
        return locals()

    assert lines(build)[1:] == [
        "onehot = y[:, None] == np.arange(7)",
        "dz = (p - onehot) / 6",
        "dWc = np.zeros_like(Wc)",
        "np.add.at(dWc, ids, dz)",
    ]


@pytest.mark.parametrize(
    "loss",
    [
        functools.partial(nn.cross_entropy, reduction="sum"),
        functools.partial(nn.cross_entropy, label_smoothing=0.1),
        functools.partial(nn.cross_entropy, ignore_index=1),
        lambda z, y: (nn.cross_entropy(z, y, reduction="none") ** 2).sum(),
        lambda z, y: -ag.log_softmax(z)[np.arange(6), y].mean(),
        lambda z, y: -ag.log(ag.softmax(z)[range(6), y]).mean(),
        lambda z, y: (ag.logsumexp(z - z.data.max(1, keepdims=True), 1) ** 2).sum(),
        lambda z, y: (z * z.detach()).sum() + (ag.where(abs(z) < 0.7, z * z, z) * (z > 0.1)).sum(),
        lambda z, y: nn.mse_loss(z[:, 0], y),
        lambda z, y: (-y * ag.sin(z[:, 0]) - (1 - y) * ag.cos(z[:, 1])).mean(),
        lambda z, y: (np.eye(4)[y] * ag.log_softmax(z)).sum(),
    ],
)
def test_labels_shifts_masks_and_detached_values_are_not_frozen(loss):
    @given(y=range(6, 4), W=(6, 4))
    def build(y, W):
        return {"E": loss(W, y), "W": W, "y": y}

    assert_holds_for_other_numbers(build)


@pytest.mark.parametrize(
    ("loss", "target"),
    [(nn.cross_entropy, ag.softmax), (nn.binary_cross_entropy_with_logits, ag.sigmoid)],
)
def test_targets_may_be_probabilities(loss, target):
    @given(scores=(1, 4), W=(1, 4))
    def build(scores, W):
        y = target(scores)
        return {"E": loss(W, y, reduction="sum"), "W": W, "y": y}

    assert lines(build)[-1] == "dW = p - y"


def test_attention_has_softmaxs_rule_on_one_line():
    @given(X=(5, 4), y=(5, 3), Wq=(4, 4), Wk=(4, 4), Wv=(4, 3))
    def build(X, y, Wq, Wk, Wv):
        Q, K, V = X @ Wq, X @ Wk, X @ Wv
        S = Q @ K.T / np.sqrt(4)
        A = ag.softmax(S)
        E = ((A @ V - y) ** 2).sum()
        return locals()

    assert {
        "dS = A * (dA - (dA * A).sum(axis=1, keepdims=True))",
        "dQ = dS @ K / 2",
        "dK = dS.T @ Q / 2",
    } <= set(lines(build))


def test_batch_norm_in_steps_shows_each_path():
    @given(Wx=(6, 3), y=(6, 3))
    def build(Wx, y):
        mu = Wx.mean(0)
        diff = Wx - mu
        var = (diff**2).mean(0)
        xhat = diff * (var + 1e-5) ** -0.5
        E = (xhat * y).sum()
        return locals()

    assert lines(build)[2:] == [
        "ddiff = dvar * diff / 3 + dxhat * (var + 1e-5) ** -0.5",
        "dmu = -ddiff.sum(axis=0)",
        "dWx = dmu / 6 + ddiff",
    ]


def test_the_branch_that_is_not_taken_may_be_nan():
    @given(W=(12,))
    def build(W):
        root = ag.sqrt(W)
        y = ag.where(W > 0, 3 * root * W, 2 * W)
        E = ag.sin(y).sum()
        return locals()

    assert "np.where(W > 0, " in lines(build)[-1]
    W = tracked([1.0, 4.0])
    d = ag.derive(ag.where(W > 0, ag.sqrt(W), 2 * W).sum(), names={"W": W})
    assert run(d.code, {"np": np, "W": np.array([-1.0, 0, 4])})["dW"].tolist() == [2, 2, 0.25]


def overwritten(x):
    y = ag.log(x)
    y[1:] = 0.0
    return y.sum()


@pytest.mark.parametrize(
    "f",
    [
        lambda x: ag.sqrt(x)[0],
        lambda x: ag.sqrt(ag.relu(x)).sum(),
        lambda x: ag.maximum(ag.sqrt(abs(x)), 0.5).sum(),
        lambda x: ag.maximum(x, 0).sum() + ag.clip(x, -1, 4).sum() + (x * x).min() + abs(x).sum(),
        lambda x: np.linalg.norm(x[1:2]) + (x[:1] * np.ones(3)).std() + x.prod(),
        lambda x: np.linalg.det(ag.outer(x, x) * ag.array([1.0, 1, 1]) + np.diag([1.0, 0, 1])),
        lambda x: ag.stack([x, x]).max() + ag.hypot(x, x).sum(),
        overwritten,
    ],
)
def test_kinks_ties_and_unselected_nans_get_the_engines_gradient(f):
    x = tracked([4.0, 0.0, -1.0])
    E = f(x)
    d = ag.derive(E, names={"x": x})
    assert_gives_the_gradients(d.code, d.scope, E, {"x": x})
    assert np.isfinite(x.grad).all()


@pytest.mark.parametrize("size", [4, 40])
def test_items_may_be_assigned(size):
    @given(ids=range(5, 3), W=(size, 9), b=(5, 9))
    def build(ids, W, b):
        t = W * W
        for i in range(1, size):
            t[i] = ag.sin(t[i - 1]) + W[i]
        t[ids] = b
        t[t > 1.5] = b[0, 0]
        E = (t**2).sum()
        return locals()

    assert_holds_for_other_numbers(build, names_suffice=size == 4)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, bool, np.float32])
def test_named_data_keeps_its_type_and_the_arithmetic_is_in_floats(dtype):
    def build(seed):
        rng = np.random.default_rng(seed)
        y, W = rng.integers(0, 4, (5, 5)).astype(dtype) * dtype(60), tracked(rng.random((5, 5)))
        u, v = W * 1, W * 1
        return -(u * y).sum() * 3 - (y @ ag.sin(v)).sum() + (y / W).sum(), locals()

    assert assert_holds_for_other_numbers(build).scope["y"].dtype == dtype


def test_data_with_no_name_is_read_from_the_scope_and_the_code_says_so():
    @given(x=(8,), W=(8,))
    def build(x, W):
        E = ag.where((W > 0) & (x < 1), W * np.exp(x), W / (x > 0).sum()).sum() * float(x.std())
        return locals()

    d = assert_holds_for_other_numbers(build, names_suffice=False)
    assert len(d.scope) == 5
    assert "unnamed data" in d.code and "unnamed data" in str(d)


@pytest.mark.parametrize(
    ("forward", "remark"),
    [
        (lambda t: t * ~(t > 0), "unnamed data"),
        (lambda t: t * ((t > 0) & (t < 2)), "unnamed data"),
        (lambda t: t * (t * t).detach(), "unnamed data"),
        (lambda t: t[t.argsort()[:2]], "unnamed data"),
        (lambda t: t[t.argmax()] + t[t.argmin()] ** 2, "stay as recorded"),
        (lambda t: t[t.argmax() :], "stay as recorded"),
    ],
)
def test_the_code_says_once_what_it_cannot_compute_again(forward, remark):
    t = tracked([-1.3, 0.7, 2.5, 1.1])
    assert ag.derive(forward(t).sum(), names={"t": t}).code.count(remark) == 1


def test_an_array_that_was_overwritten_keeps_the_numbers_that_the_graph_saw():
    x, W = np.array([1.0, 2.0]), tracked([3.0, 4.0])
    E = (W * x).sum()
    x[:] = [5.0, 6.0]
    E = E + (W * W * x).sum()
    x[:] = 0
    d = ag.derive(E, names=locals())
    assert run(d.code, d.scope)["dW"].tolist() == [31, 50]


def test_labels_that_were_overwritten_count_as_they_were():
    y, z = np.array([0, 1]), tracked(np.zeros((2, 2)))  # any labels give this loss
    E = nn.cross_entropy(z, y)
    y[:] = [1, 0]
    d = ag.derive(E, names=locals())
    assert run(d.code, d.scope)["dz"].tolist() == [[-0.25, 0.25], [0.25, -0.25]]


def test_data_is_not_taken_for_a_later_node_that_happens_to_equal_it():
    @given(x=(3,), W=(3,))
    def build(x, W):
        y = ag.maximum(W, x + 100)
        E = (y * y).sum()
        return locals()

    assert_holds_for_other_numbers(build, names_suffice=False)


def test_values_give_the_worked_example_by_their_labels():
    x, y = (ag.Value(1.0, label=name, requires_grad=False) for name in "xy")
    w1, w2 = ag.Value(1.0, label="w₁"), ag.Value(1.0, label="w₂")
    a1 = (w1 * x).named("z₁").sigmoid().named("a₁")
    d = ag.derive(((w2 * a1).named("z₂").sigmoid().named("a₂") - y) ** 2)
    assert d.code.splitlines()[-2:] == ["dz1 = da1 * a1 * (1 - a1)", "dw1 = dz1 * x"]
    assert run(d.code, d.scope)["dz2"] == pytest.approx(-0.14256874745571213, rel=1e-12)


def test_with_no_names_at_all_the_leaves_are_numbered():
    d = ag.derive(ag.Value(2.0) * ag.Value(3.0).exp())
    found = run(d.code, d.scope)
    assert (found["dx1"], found["dx2"]) == pytest.approx((np.exp(3), 2 * np.exp(3)))


def test_lists_and_second_names_name_nodes_too():
    w = [ag.Value(2.0), ag.Value(3.0)]
    h = alias = w[0] * w[1]
    d = ag.derive(h * h, names=locals())
    assert d.code.splitlines() == [
        "dh = 2 * h",
        "dalias = dh",
        "dw_0 = dh * w_1",
        "dw_1 = dh * w_0",
    ]


MODELS = {
    "MLP": (lambda: nn.MLP([3, 4, 2], seed=0), (5, 3)),
    "layers": (
        lambda: nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4), ag.gelu, nn.Dropout(), ag.silu),
        (2, 5, 3),
    ),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_modules_parameters_are_named_by_their_label_or_their_path(kind):
    def build(seed):
        model, x = MODELS[kind][0](), np.random.default_rng(seed).normal(size=MODELS[kind][1])
        return ag.sin(model(x)).sum(), {"model": model, "x": x}

    (old, old_names), (E, names) = build(0), build(1)
    first = ag.derive(old, names=old_names)
    found = run(first.code, ag.derive(E, names=names).scope)
    E.backward()
    for path, parameter in zip(
        names["model"].state_dict(), names["model"].parameters(), strict=True
    ):
        label = parameter.label and parameter.label.translate(str.maketrans("¹²", "12"))
        name = label or f"model_{path.replace('.', '_')}"
        np.testing.assert_allclose(found[f"d{name}"], parameter.grad, atol=1e-12)


def test_convolution_pooling_and_attention_come_of_their_steps():
    @given(x=(2, 1, 6, 6), W=(3, 1, 3, 3), b=(3,), scores=(3, 3))
    def build(x, W, b, scores):
        mask = scores > -0.5
        maps = networks.conv2d(x, W, b, padding=1)
        q = networks.max_pool2d(maps, 2).reshape(2, 3, 9)
        E = ag.sin(networks.scaled_dot_product_attention(q, q, q, mask, is_causal=True)).sum()
        return locals()

    assert_holds_for_other_numbers(build)


def test_a_primitive_appears_by_its_own_rule():
    cube = ag.primitive(lambda x: x**3, lambda g, out, x: g * 3 * x**2, name="cube")
    # It is no exponential, and its rule needs real numbers.
    exp = ag.primitive(np.sin, lambda g, out, x: g * np.cos(np.asarray(x)), name="exp")

    @given(W=(4,))
    def build(W):
        y = cube(W)
        z = exp(exp(y))
        E = (z * z).sum()
        return locals()

    assert lines(build)[-1] == "dW = 3 * dy * W**2"


def test_the_formulas_come_from_the_table(monkeypatch):
    monkeypatch.setattr(ag.ops.TABLE["sin"], "rules", (lambda xp, g, out, x: 7 * g * xp.cosh(x),))
    x = ag.Value(1.0)
    assert ag.derive(x.sin(), names={"x": x}).code == "dx = 7 * np.cosh(x)"
