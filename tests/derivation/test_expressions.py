"""One step as an expression: its four notations, its value, and its numbers written in."""

import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn
from autograd_lite.derivation import Expression, Steps
from autograd_lite.reading import Graph, Sweep, loss_node

from ..graphs import tracked


def steps_of(root, **names):
    graph = Graph(loss_node(root, "a test"), names)
    own = {node: texts[0] for node, texts in graph.names.items()}
    return Steps(graph, own, Sweep(graph).gradients), graph


def show(x):
    return f"{x:.2f}".replace("-", "−")


def test_one_share_comes_in_four_notations_and_has_the_engines_value():
    x, W = tracked(np.eye(2, 3)), tracked(np.arange(12.0).reshape(3, 4))
    z = x @ W
    E = (z**2).sum()
    steps, graph = steps_of(E, x=x, W1=W, z=z)
    share = steps.share(graph.node("z"), 0)
    assert (share.code, share.text) == ("dz @ W1.T", "δz W1ᵀ")
    assert share.latex == r"\delta_{z}\,W_{1}^{\top}"
    assert "".join(ElementTree.fromstring(f"<math>{share.mathml}</math>").itertext()) == "δzW1⊤"
    assert [(x.name, x.is_gradient) for x in share.operands] == [("δz", True), ("W1", False)]
    assert share.in_shapes().text == "⟨2×4⟩ ⟨3×4⟩ᵀ"
    assert steps.forward(graph.node("z")).code == "x @ W1"
    E.backward()
    assert_allclose(share.value, x.grad)


def test_a_function_is_one_step_and_its_helpers_are_glossed():
    z, y = tracked(np.ones((2, 4))), np.array([0, 3])
    steps, graph = steps_of(nn.cross_entropy(z, y), z=z, y=y)
    whole = steps.through([graph.root], graph.node("z"))
    assert whole.text == "(p − onehot) / 2"
    glosses = {name.text: meaning.text for name, meaning in whole.glosses}
    assert glosses == {"p": "softmax[axis 1](z)", "onehot": "onehot(y)"}
    assert_allclose(whole.value, (0.25 - np.eye(4)[y]) / 2)


def test_a_value_is_computed_from_the_digits_that_are_shown():
    a, b = ag.Value(-0.0149), ag.Value(-3.0)
    c = a * b
    steps, graph = steps_of(c, a=a, b=b, c=c)
    shown = steps.forward(graph.root).in_numbers(show)
    assert shown.text == "(−0.01) × (−3.00)" and shown.value == pytest.approx(0.03)


def test_functions_can_be_worked_out_first():
    a = ag.Value(0.0)
    steps, graph = steps_of(a.exp() * a.cos() + a, a=a)
    assert steps.forward(graph.root).worked_out().in_numbers(show).text == "1.00 × 1.00 + 0.00"


def test_each_of_several_results_brings_its_whole_gradient():
    f, before = tracked([0.3, 0.6]), tracked([1.0, 2.0])
    c = f * before
    h = ag.tanh(c)
    steps, graph = steps_of((h * c).sum(), f=f, before=before, c=c, h=h)
    assert steps.through([graph.node("c"), graph.node("h")], graph.node("f")).text == "δc ⊙ before"


def test_a_convolution_says_what_its_signs_mean():
    x, W = tracked(np.ones((1, 1, 4, 4))), tracked(np.ones((2, 1, 3, 3)))
    z = ag.conv2d(x, W)
    steps, graph = steps_of(z.sum(), x=x, W=W, z=z)
    share = steps.through([graph.node("z")], graph.node("x"))
    assert share.text == "pad(δz, 2) ⋆ flip(W)"
    assert {sentence.split()[0] for sentence in share.legend} == {"pad", "⋆", "flip"}


def test_a_sketch_stops_at_names_and_stays_short():
    r, h = tracked([1.0]), tracked([2.0])
    steps, graph = steps_of((1 - ag.tanh(r * h)) * np.array([1.5]), r=r, h=h)
    assert steps.sketch(graph.root) == "(1 - tanh(r * h)) * 1.5"


def test_lines_can_be_built_from_names():
    slope = Expression.partial("E", Expression.name("W")[0, 1], 2.0)
    line = slope * Expression.delta("z¹", 3.0) + Expression.numbers(-1.0, show)
    assert (line.text, line.value) == ("∂E/∂W[0, 1] · δz⁽¹⁾ + (−1.00)", 5)


TEXTS = [
    *(
        "δ",
        "δ₁",
        "δ²",
        "Δw",
        "θ_hat",
        "z¹₂,₁",
        "x′",
        "∂",
        "ŷ",
        "naïve",
        "Größe",
        "权重",
        "вес",
        "🙂",
    ),
    *(
        "50% of x",
        "a_b^c",
        r"$\input{x}$",
        "a&b#c~d",
        "{",
        "}",
        "\\",
        "[x",
        "x\ny",
        "",
        " ",
        "'\"`",
    ),
    *("<b>", "</math>", "x²y³", "ﬁ", "µ", "Α", "e\u0301", "\u0301", "\u202e", "alpha_beta", "eps1"),
]


@pytest.mark.parametrize("text", TEXTS)
def test_any_text_stays_text_in_mathml(text):
    math = ElementTree.fromstring(f"<math>{Expression.partial('E', text).mathml}</math>")
    assert all(x.tag.startswith("m") for x in math.iter())


def compiles(formulas, folder):
    if shutil.which("pdflatex") is None:
        pytest.skip("pdflatex is not installed")
    body = "\n\n".join(f"\\[{x}\\]" for x in formulas)
    source = (
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    )
    (folder / "formulas.tex").write_text(source, encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "formulas.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, encoding="latin-1", check=False)
    assert run.returncode == 0, run.stdout[-1500:]


def test_latex_compiles_with_any_label_and_any_kind_of_line(tmp_path):
    formulas = []
    for text in TEXTS:
        x = tracked(np.ones((2, 2))).named(text)
        cube = ag.primitive(lambda x: x**3, lambda g, out, x: g * np.asarray(x) ** 2 * 3, name=text)
        formulas.append(ag.derive((cube(x.T @ x**2).named(text) ** 3).sum().named(text)).latex)
    x, W = np.random.default_rng(0).normal(size=(4, 1, 6, 6)), tracked(np.ones((2, 1, 3, 3)))
    h = a = ag.max_pool2d(ag.where(W > 0, W, 1e-5 * W).sum() * ag.conv2d(x, W, stride=2), 2)
    hs = []
    for t in range(4):
        hs.append(h := ag.sigmoid(abs(h) * a[t]))
    E = nn.cross_entropy(h.reshape(4, 2), [0, 1, 1, 0]) + ag.norm(W)
    compiles([*formulas, ag.derive(E, names=locals()).latex], tmp_path)


def test_a_notebook_shows_letters_that_pdflatex_lacks():
    d = ag.derive(ag.Value(2.0, label="权") ** 2)
    assert "权" in d._repr_latex_() and "U{+}6743" in d.latex
