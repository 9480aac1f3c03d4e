"""What the graph does not see, or sees only in steps, comes out as the user would write it."""

import gc
import weakref

import numpy as np
import pytest

import autograd_lite as ag
import nn

from ..graphs import tracked
from .fresh import assert_holds_for_other_numbers, given, lines, run


@pytest.mark.parametrize("dtype", [float, np.float32, int])
def test_binary_cross_entropy_follows_fresh_labels(dtype):
    p, y = tracked([0.2, 0.4, 0.5, 0.8]), np.array([0, 1, 1, 0], dtype)
    d = ag.derive(-np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)), names={"p": p, "y": y})
    assert "c1" not in d.code
    found = run(d.code, d.scope | {"y": 1 - y})
    np.testing.assert_allclose(4 * found["dp"], [-1 / 0.2, 1 / 0.6, 1 / 0.5, -1 / 0.8])


@pytest.mark.parametrize(
    "text",
    [
        *("1 - y", "-y", "2 * y - 1", "y**2", "1 / y", "np.log(y)", "np.sqrt(y)", "y / 255"),
        *("0.3 * y", "x - y", "y - x", "x + y", "x * y", "1 - y[:, None]"),
    ],
)
def test_plain_data_one_step_from_named_data_is_written_in_those_names(text):
    def build(seed):
        x, y = np.random.default_rng(seed).random((2, 5))
        data = eval(text, {"np": np, "x": x, "y": y})
        W = tracked(np.ones_like(data))
        return (W * data).sum(), {"W": W, "x": x, "y": y}

    assert lines(build) == [f"dW = {text}  # {text}: recognised by value"]


def test_a_match_that_may_be_chance_says_so_and_a_certain_one_does_not():
    x, W = np.array([1.0, 2.0]), tracked([3.0, 4.0])
    by_chance = ag.derive((W * np.maximum(x, 0)).sum(), names=locals())
    assert by_chance.code == "dW = x  # x: recognised by value"
    assert ag.derive((W * x).sum(), names=locals()).code == "dW = x"


def test_zeros_are_not_taken_for_other_zeros():
    x, W = np.zeros(2), tracked([3.0, 4.0])
    d = ag.derive((W * np.zeros(2)).sum(), names=locals())
    assert run(d.code, d.scope | {"x": np.ones(2)})["dW"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("lam / (2 * m) * S", "lam / m * W"),
        ("lam * S / (2 * m)", "lam / m * W"),
        ("lam / m * S", "2 * lam / m * W"),
        ("lam / 2 * S", "lam * W"),
        ("-lam * S", "-2 * lam * W"),
        ("1 / m * S", "2 * W / m"),
        ("S / np.sqrt(m)", "2 * W / np.sqrt(m)"),
    ],
)
def test_named_numbers_keep_their_names(text, formula):
    def build(seed):
        W = tracked(np.random.default_rng(seed).normal(size=7))
        names = {"W": W, "lam": 0.3 + seed, "m": 7, "lr": 0.3 + seed}
        return eval(text, {"np": np, "S": (W**2).sum(), **names}), names

    [line] = lines(build)
    assert line.startswith(f"dW = {formula}  # ") and line.endswith("recognised by value")


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("0.3 / 14 * S", "3 * W / 70"),
        ("0.01 / 3 * S", "W / 150"),
        ("-S / 4", "-W / 2"),
        ("0.01 * S / 4", "0.005 * W"),
        ("0.1 * S", "0.2 * W"),
        ("S / 20", "W / 10"),
    ],
)
def test_other_numbers_are_reduced_and_borrow_no_name(text, formula):
    W = tracked(np.ones((10, 20)))
    names = {"W": W, "n": 10, "epoch": 4, "lr": 0.1}
    assert ag.derive(eval(text, {"S": (W**2).sum()}), names=names).code == f"dW = {formula}"


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("1 / (1 + np.exp(-W))", "da * a * (1 - a)"),
        ("(np.exp(-W) + 1) ** -1", "da * a * (1 - a)"),
        ("np.exp(W) / (1 + np.exp(W))", "da * a * (1 - a)"),
        ("1 / (1 + np.exp(W))", "-da * a * (1 - a)"),
        ("np.maximum(0, W)", "da * np.heaviside(W, 0.5)  # heaviside: a tie with 0 gets half"),
        ("1 / W", "-da / W**2"),
        ("2 / (1 + np.exp(-W))", None),
        ("1 / (2 + np.exp(-W))", None),
        ("np.exp(-W) / (1 + np.exp(W))", None),
    ],
)
def test_an_activation_that_is_written_out_has_the_textbooks_slope(text, formula):
    @given(W=(5,))
    def build(W):
        a = eval(text, {"np": np, "W": W})
        return {"E": ag.sin(a).sum(), "a": a, "W": W}

    last = lines(build)[-1]
    assert last == f"dW = {formula}" if formula else "(1 - a)" not in last


def test_the_named_steps_of_an_activation_get_their_lines_and_count_once():
    @given(W=(5,))
    def build(W):
        e = np.exp(-W)
        total = 1 + e
        a = 1 / total
        E = ag.sin(a).sum()
        return locals()

    assert {"dtotal = -da / total**2", "de = dtotal", "dW = da * a * (1 - a)"} <= set(lines(build))


def test_a_later_tie_with_zero_still_gets_half():
    z = tracked([1.0, -1.0])
    d = ag.derive(np.maximum(0, z).sum(), names={"z": z})
    assert run(d.code, d.scope | {"z": np.array([0.0, 2.0])})["dz"].tolist() == [0.5, 1]


@pytest.mark.parametrize(
    ("make", "shape", "axis"),
    [
        (lambda: nn.LayerNorm(4), (3, 4), "1"),
        (lambda: nn.BatchNorm1d(4), (3, 4), "0"),
        (lambda: nn.BatchNorm1d(4, affine=False), (3, 4), "0"),
        (lambda: nn.BatchNorm2d(4), (2, 4, 3, 3), "(0, 2, 3)"),
    ],
)
def test_a_normalisation_has_its_rule_on_one_line(make, shape, axis):
    def build(seed):
        rng, layer = np.random.default_rng(seed), make()
        x, y = tracked(rng.normal(size=shape)), rng.normal(size=shape)
        names = dict(zip(("gamma", "beta"), layer.parameters(), strict=False))
        for parameter in names.values():
            parameter.data = rng.normal(size=4)
        return (ag.sin(layer(x)) * y).sum(), {"x": x, "y": y, **names}

    mean = f".mean(axis={axis}, keepdims=True)"
    last = lines(build)[-1].replace("batchnorm1d1", "xhat")
    assert last == f"dx = (dxhat - dxhat{mean} - xhat * (dxhat * xhat){mean}) / std"


@pytest.mark.parametrize(
    "text",
    [
        "(W - W.mean(0)) / np.sqrt(W.var(0) + 1e-5)",
        "(W - W.mean(1)) / np.sqrt(W.var(1) + 1e-5)",
        "(W - W.mean(0)) / np.sqrt(W.var(1) + 1e-5)",
        "(W - W.mean(0)) / np.sqrt(W.var(0, ddof=1) + 1e-5)",
        "(W - W.mean(0)) / np.sqrt(W.detach().var(0) + 1e-5)",
        "(W - W.mean()) / np.sqrt(W.var() + b)",
    ],
)
def test_what_only_looks_like_a_normalisation_keeps_its_own_gradient(text):
    @given(W=(3, 3), b=())
    def build(W, b):
        return {"E": ag.sin(eval(text, {"np": np, "W": W, "b": b * b})).sum(), "W": W, "b": b}

    assert_holds_for_other_numbers(build, names_suffice=False)


def test_the_last_state_of_a_list_is_called_as_the_others_are():
    W, h, hs = ag.Value(0.5), 1.0, []
    for _ in range(2):
        hs.append(h := ag.tanh(W * h))
    code = ag.derive(h * h, names=locals()).code.splitlines()
    assert code[:2] == ["dhs_1 = 2 * hs_1", "dh = dhs_1"]


def test_a_new_axis_is_undone_without_a_scatter():
    @given(W=(4, 3), y=range(4, 3))
    def build(W, y):
        return {"E": ag.sin(W - W[np.arange(4), y][:, None]).sum(), "W": W, "y": y}

    assert lines(build)[-1] == "np.add.at(dW, (np.arange(4), y), -du1.sum(axis=1))"


def test_a_layers_number_is_no_power_in_latex():
    model = nn.MLP([3, 4, 2], seed=0)
    assert "(1 - a^{(2)})" in ag.derive(model(np.ones((5, 3))).sum(), names=locals()).latex


def test_a_graph_keeps_no_module_alive():
    model = nn.LayerNorm(3)
    out, reference = model(tracked([1.0, 2.0, 4.0])), weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None and ag.derive(out[0]).code


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("np.pad(W, ((1, 1), (2, 0)))", "np.cos(np.pad(W, ((1, 1), (2, 0))))[1:4, 2:6]"),
        ("np.pad(np.pad(W, 1), 2)", None),
        ("np.pad(W, 1, constant_values=2)", None),
    ],
)
def test_padding_with_zeros_is_one_call_and_is_undone_by_one_slice(text, formula):
    @given(W=(3, 4))
    def build(W):
        return {"E": ag.sin(eval(text, {"np": np, "W": W})).sum(), "W": W}

    last = lines(build)[-1]
    assert formula is None or last == f"dW = {formula}"


@pytest.mark.parametrize("data", [2.0, [2.0], [[2.0]]])
@pytest.mark.parametrize("reduction", ["var", "mean", "sum", "prod", "max"])
def test_a_reduction_may_be_over_one_number(reduction, data):
    x = tracked(data)
    d = ag.derive(3 * getattr(x, reduction)(), names={"x": x})
    assert np.array_equal(
        run(d.code, d.scope)["dx"], np.full(x.shape, 0 if reduction == "var" else 3)
    )


@pytest.mark.parametrize("factorise", [np.linalg.svd, np.linalg.qr, np.linalg.eigh])
def test_a_curve_of_one_among_several_named_results_is_derived(factorise):
    @given(A=(3, 3))
    def build(A):
        u, s, *_ = factorise(A := tracked(A))
        E = (s**2).sum() + (u[..., 0] ** 2 * 3).sum()
        return {"E": E, "A": A, "u": u, "s": s}

    assert lines(build)[-1].startswith("dA = ")
