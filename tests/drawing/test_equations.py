"""Every equation on the page is true. They are read as a person reads them, and evaluated."""

import json
import re
from decimal import Decimal

import numpy as np
import pytest
import scipy.special

import autograd_lite as ag
import nn
from autograd_lite.ops import TABLE, Elementwise
from tests.drawing import models

SIGNS = {"×": "*", "⊙": "*", "÷": "/", "^": "**", "−": "-", "ᵀ": ".T", "∞": "inf", "NaN": "nan"}
POWERS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
NUMBER = r"\d+\.\d+(?:e-?\d+)?"


@pytest.fixture
def sheets(tmp_path, monkeypatch):
    """The page's steps, without the cost of its pictures."""
    monkeypatch.setattr("autograd_lite.drawing.page.document.render_all", lambda dots: [])

    def sheets(root, **options):
        ag.draw(root, tmp_path / "page.html", **options)
        html = (tmp_path / "page.html").read_text("utf-8")
        return json.loads(re.search(r'application/json">(.*?)</script>', html)[1])

    return sheets


def as_lists(rows):
    return f"[{', '.join('[' + ', '.join(row) + ']' for row in rows)}]"


def as_array(rows):
    return f"array({as_lists(rows).replace('[', '(').replace(']', ',)')})"


def text_of(line, matrix=as_lists):
    return "".join(x if isinstance(x, str) else matrix(x) for x in line["pieces"])


def captions(sheet):
    return ["\n".join(map(text_of, step["lines"])) for step in sheet["steps"]]


def in_python(text):
    for sign, code in SIGNS.items():
        text = text.replace(sign, code)
    return text


def evaluated(side):
    side = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda power: f"**{power[0].translate(POWERS)}", side)
    code = re.sub(r"(?<![\]\w)])\[[-\de., ]*\]", r"array(\g<0>)", in_python(side))
    code = re.sub(NUMBER, r"float64(\g<0>)", code)
    with np.errstate(all="ignore"):
        return eval(code, {**vars(scipy.special), **vars(np), "scipy": scipy})


def count_true_equations(sheets):
    """Each side in numbers must give the last side, to one unit of its last decimal."""
    count = 0
    for line in (x for sheet in sheets for step in sheet["steps"] for x in step["lines"]):
        if line["kind"] == "numbers":
            _, *sides, last = f" {text_of(line, as_array)}".split(" = ")
            places = (Decimal(x).as_tuple().exponent for x in re.findall(NUMBER, in_python(last)))
            unit = 10.0 ** max(places, default=-20)
            for side in sides:
                np.testing.assert_allclose(evaluated(side), evaluated(last), 1e-6, 1.02 * unit)
                count += 1
    return count


def scales():
    w, x = ag.Value(1.4321e-4), ag.Value(-2345.6789)
    E = ag.exp(w * x * 30) / w + ag.sigmoid(w * 9e4) * x - (x * x) ** 0.5
    return locals()


def small_classifier():
    model = nn.MLP([2, 3, 2], activation="tanh", seed=0, dtype=np.float32)
    E = nn.cross_entropy(model(models.normal(2, 2)), [0, 1]) + ag.var(model.layers[0].weight)
    return locals()


def moved_about():
    t = nn.Parameter(models.normal(2, 3))
    u = ag.concatenate([t[:, ::-1], t.max(axis=0, keepdims=True)]).cumsum(axis=1)
    u[0, 1] = t[1, 2]
    E = ag.where(u > 0, u, ag.softmax(u, axis=0))[[0, 0, 2]].mean() + np.linalg.det(u)
    return locals()


@pytest.mark.parametrize("expand", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        models.neurons,
        models.two_layers,
        models.recurrent_scalars,
        scales,
        small_classifier,
        moved_about,
    ],
)
def test_every_equation_in_numbers_holds_as_it_is_written(sheets, model, expand):
    names = model()
    assert count_true_equations(sheets(names["E"], names=names, expand=expand)) >= 12


@pytest.mark.parametrize(
    "op", [op for op in TABLE.values() if isinstance(op, Elementwise) and op.public], ids=str
)
def test_each_operation_has_a_rule_in_symbols_and_true_numbers(sheets, op):
    leaves = [ag.Value(op.domain[1] * k) for k in (0.9, 0.4)][: len(op.rules)]
    [sheet] = sheets(getattr(ag, op.name)(*leaves) * -3)
    assert [line["kind"] for line in sheet["steps"][-1]["lines"]] == ["rule", "rule", "numbers"]
    assert count_true_equations([sheet]) >= 3


def test_the_rules_in_symbols_hold_for_the_gradients_of_the_engine(sheets):
    x, W, b = (nn.Parameter(models.normal(*shape)) for shape in ((7, 5), (5, 6), (6,)))
    h = x @ W
    z = h + b
    a = ag.sigmoid(z)
    r = a * h
    E = r.sum()
    known = {name: node for name, node in locals().items() if isinstance(node, ag.Tensor)}
    [sheet] = sheets(E, names=known)
    E.backward()
    scope = {name: x.data for name, x in known.items()} | {"σ": scipy.special.expit}
    scope |= {f"δ{name}": x.grad for name, x in known.items()}
    scope |= {"share1": a.data, "share2": z.grad, "repeat": np.broadcast_to}

    def value(side):
        side = in_python(side).replace("∂E/∂", "δ").replace("share ", "share")
        side = re.sub(r"Σ (\w+)", r"\1.sum()", re.sub(r"Σ\[axis 0\] (\w+)", r"\1.sum(0)", side))
        return eval(re.sub(r"(?<=\w) (?=\w)", " @ ", side), scope)

    rules = [text_of(x) for step in sheet["steps"] for x in step["lines"] if x["kind"] == "rule"]
    assert "∂E/∂W = δW = xᵀ δh" in rules and len(rules) == 15
    for rule in rules:
        first, *others = map(value, rule.split(" = "))
        assert all(np.allclose(first, other) for other in others), rule


def test_a_network_of_arrays_shows_delta_and_the_weight_gradient_with_their_rules(sheets):
    model = nn.MLP([2, 1], bias=False)
    model.load_state_dict({"layers.0.weight": [[1.0, 0.0]]})
    steps = captions(sheets(model([[1.0, 2.0]]).sum().named("E"))[0])
    assert (
        "δ⁽¹⁾ = ∂E/∂z⁽¹⁾ = δz⁽¹⁾ = δa⁽¹⁾ ⊙ a⁽¹⁾ ⊙ (1 − a⁽¹⁾)\n"
        "= [[1.0000]] ⊙ [[0.7311]] ⊙ (1 − [[0.7311]]) = [[0.1966]]"
    ) in steps
    assert steps[-1].startswith("∂E/∂W⁽¹⁾ = δW⁽¹⁾ = δz⁽¹⁾ᵀ x\n")
    assert steps[-1].endswith("= [[0.1966, 0.3932]]")


def test_a_weight_that_is_used_transposed_has_its_rule_in_one_step(sheets):
    x, W = np.array([[1.0, 2.0]]), nn.Parameter(np.ones((3, 2)))
    z = x @ W.T
    last = captions(sheets(z.sum().named("E"), names=locals())[0])[-1]
    assert last.startswith("∂E/∂W = δW = δzᵀ x\n")
    assert last.endswith("= [[1.0000, 2.0000], [1.0000, 2.0000], [1.0000, 2.0000]]")


def test_a_function_passes_its_gradient_back_in_one_step(sheets):
    z, y = nn.Parameter(np.zeros((2, 2))), np.array([1, 0])
    E = nn.cross_entropy(z, y)
    rule, numbers = captions(sheets(E, names=locals())[0])[-1].splitlines()
    assert "softmax" in rule and "onehot(y)" in rule
    assert numbers.endswith("= [[0.2500, −0.2500], [−0.2500, 0.2500]]")


def test_data_that_a_rule_names_and_no_node_shows_is_written_out(sheets):
    E = nn.cross_entropy(nn.Parameter(np.zeros((2, 2))), [1, 0])
    rule, _, remark = captions(sheets(E)[0])[-1].splitlines()
    assert remark == f"Here {re.search(r'onehot.(.+?)[)]', rule)[1]} = [1, 0]."


@pytest.mark.parametrize(
    ("x", "text"), [(3.0, "3.0000²"), (-3.0, "(−3.0000)²"), (2e-5, "(2.00e−5)²")]
)
def test_a_square_is_written_as_on_a_blackboard(sheets, x, text):
    assert f"\n= {text} = " in captions(sheets(ag.Value(x) ** 2)[0])[1]


def test_a_rule_that_calls_a_factorisation_shows_the_factors(sheets):
    values = ag.svd(nn.Parameter(models.normal(2, 2)))[1]
    [sheet] = sheets((values * [1, 2]).sum())
    assert count_true_equations([sheet]) >= 3
    assert "⊙ [1.0000, 2.0000]) @ [[" in captions(sheet)[-1]


def test_a_node_used_twice_gets_two_shares_and_then_their_sum(sheets):
    x = ag.Value(3.0, label="x")
    first, second, total = captions(sheets((x * x).named("y"))[0])[-3:]
    assert "share 1 = ∂y/∂y × ∂y/∂(x as operand 1)" in first and "share 2 = " in second
    assert "∂y/∂x =" not in first + second
    assert total.endswith("∂y/∂x = share 1 + share 2\n∂y/∂x = 3.0000 + 3.0000 = 6.0000")


def test_inputs_show_their_gradients(sheets, chain):
    answers = {
        x["question"]["text"]: x["question"]["shown"]
        for x in sheets(chain.E)[0]["steps"]
        if "question" in x
    }
    assert (answers["∂E/∂x"], answers["∂E/∂y"]) == ("−0.0280", "0.6499")
    assert not chain.x.requires_grad


def test_an_input_gets_no_gradient_that_would_leave_out_a_path(sheets):
    names = models.transformer()  # the first LayerNorm works on the plain x, which leaves no graph
    steps = "".join(x for sheet in sheets(names["E"], names=names) for x in captions(sheet))
    assert "∂E/∂weight" in steps
    assert "∂E/∂x" not in steps


def test_a_weight_that_a_loop_shares_ends_with_the_engines_gradient(sheets):
    names = models.recurrent_loop()
    names["E"].backward()
    largest = max(names["Wh"].grad.ravel(), key=abs)
    whole, *others = sheets(names["E"], names=names)
    for sheet in [whole, *(x for x in others if x["title"].startswith("iteration"))]:
        [total] = [x for x in captions(sheet) if "∂E/∂Wh = share 1 + " in x]
        assert total.endswith(f"{largest:.4f}".replace("-", "−"))


def test_an_operation_with_several_results_is_one_step(sheets):
    a = nn.Parameter([[2.0, 1.0], [1.0, 2.0]])
    w, v = np.linalg.eigh(a)
    E = w[1] + 0 * v.sum()
    steps = captions(sheets(E, names=locals())[0])
    assert steps[1].startswith("eigh computes w, v from a.\nw = [1.0000, 3.0000]")
    # It reads the lower triangle, and here w[1] = (a₀₀ + a₁₁) / 2 + a₁₀.
    assert steps[-1].endswith("∂E/∂a = [[0.5000, 0.0000], [1.0000, 0.5000]]")


def test_a_closed_turn_or_module_has_its_rule_and_its_numbers_hold(sheets):
    names = models.recurrent_loop()
    steps = "\n".join(captions(sheets(names["E"], names=names)[0]))
    assert re.search(r"h = tanh\(xs\[9\] Wx \+ u\w+ Wh \+ b\)", steps)
    assert "= (δh ⊙ (1 − h²)) Whᵀ" in steps and "passes back through" not in steps
    whole, *_, closed = sheets(small_classifier()["E"])
    assert len(closed["steps"]) < len(whole["steps"]) and count_true_equations([closed])


def test_a_loss_a_pool_and_a_ramp_read_as_a_lecturer_writes_them(sheets):
    x, y = nn.Parameter(models.normal(1, 1, 2, 4)), np.array([1])
    z = ag.max_pool2d(x, 2).reshape(1, 2)
    a = np.maximum(0, z)
    E = nn.cross_entropy(a, y)
    steps = "\n".join(captions(sheets(E, names=locals())[0]))
    assert "E = −Σ (log softmax[axis 1](a) ⊙ onehot(y))" in steps and "heaviside" not in steps
    assert "⊙ wins / (Σ[axes 2, 3] wins)), where wins = [windows(x) = max" in steps
