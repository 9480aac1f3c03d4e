"""Awkward names, and graphs that `derive` refuses."""

import re

import numpy as np
import pytest

import autograd_lite as ag

from ..graphs import tracked
from .fresh import run

AWKWARD = ["np", "lambda", "el", "float", "1st", "a b", "a-b", "", "x\ny = 1/0", "ﬁ", "#", "∂"]
AWKWARD += [r"$\input{x}%&_^~", "<b>", "__import__('os')", "<0>", "None", "p", "u1", "t1"]


@pytest.mark.parametrize("as_label", [False, True])
@pytest.mark.parametrize("name", AWKWARD)
def test_any_name_gives_code_that_runs(name, as_label):
    x, w = tracked([1.0, 2.0]), tracked([3.0, 4.0])
    names = {"w": w, name: x}
    for text, node in names.items():
        node.label = text
    d = ag.derive((ag.exp(x * w)).sum(), names=None if as_label else names)
    found = run(d.code, d.scope)
    gradients = [found[key] for key in found.keys() - d.scope.keys() if key.startswith("d")]
    for expected in ([3, 4] * np.exp([3.0, 8.0]), [1, 2] * np.exp([3.0, 8.0])):
        assert any(np.allclose(g, expected) for g in gradients)
    assert name in str(d) or repr(name) in str(d)
    unescaped = re.sub(r"\\[{}$%&#_\\]", "", d.latex)
    assert unescaped.count("{") == unescaped.count("}")
    assert not re.search(r"[$%#~]|\\input|<b>", unescaped)


def test_data_keeps_its_name_when_a_gradient_would_take_it():
    x, dx = ag.Value(2.0), ag.Value(0.5)
    d = ag.derive(x * dx, names=locals())
    assert d.code.splitlines() == ["d_x = dx", "ddx = x"]


def test_nodes_with_one_label_stay_apart():
    a, b = ag.Value(2.0, label="w"), ag.Value(2.0, label="w")
    d = ag.derive(a * b.exp())
    found = run(d.code, {**d.scope, "w": 3.0, "w_2": 0.0})
    assert (found["dw"], found["dw_2"]) == (1, 3)


def test_a_large_graph_is_refused_and_a_part_of_it_is_not():
    first = h = ag.Value(0.5)
    for _ in range(2000):
        h = (h * h).tanh()
    v = ag.Value(2.0)
    E = v * h
    with pytest.raises(ValueError, match=r"too large.*Choose a part.*names="):
        ag.derive(E, names=locals())
    assert ag.derive(E, names={"h": h, "v": v}).code == "dv = h\ndh = v"


@pytest.mark.parametrize("step", [lambda h: ag.sin(h), lambda h: h * h + h, lambda h: h + 1e-3])
def test_a_deep_graph_gives_lines_that_python_can_read(step):
    x = h = ag.Value(1e-4)
    for _ in range(900):
        h = step(h)
    d = ag.derive(h, names={"x": x})
    h.backward()
    assert run(d.code, d.scope)["dx"] == pytest.approx(x.grad)
    assert max(map(len, d.code.splitlines())) < 500 and str(d)


def test_a_stale_graph_is_refused():
    w = tracked([1.0, 2.0])
    E = (w * w).sum()
    w.data = [0.0, 0.0]
    with pytest.raises(RuntimeError, match="was changed after"):
        ag.derive(E, names={"w": w})


@pytest.mark.parametrize(
    ("root", "names", "error", "message"),
    [
        (np.ones(1), None, TypeError, "takes a Value or a Tensor"),
        (tracked([1.0, 2.0]) * 2, None, ValueError, r"shape \(2,\).*sum"),
        (ag.Tensor(1.0) * 2, None, RuntimeError, "requires_grad=True"),
        (ag.Value(1.0) * 2, ["x"], TypeError, r"names=locals\(\)"),
    ],
)
def test_bad_input_names_its_cure(root, names, error, message):
    with pytest.raises(error, match=message):
        ag.derive(root, names=names)
