"""Every equation on the page is true. They are read as a person reads them, and evaluated."""

import re
from decimal import Decimal

import numpy as np
import pytest
import scipy.special

import autograd_lite as ag
import nn
from autograd_lite.derivation import derive_beside
from autograd_lite.drawing import layout, page_data
from autograd_lite.ops import TABLE, Elementwise
from tests.drawing import models

SIGNS = {"×": "*", "⊙": "*", "·": "*", "^": "**", "−": "-", "ᵀ": ".T", "∞": "inf", "NaN": "nan"}
POWERS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
NUMBER = r"\d+\.\d+(?:e-?\d+)?"
FUNCTIONS = {**vars(scipy.special), **vars(np), "σ": scipy.special.expit}
FUNCTIONS |= {"max": np.maximum, "min": np.minimum}


@pytest.fixture
def sheets(monkeypatch):
    """The page's steps, without the cost of its pictures."""
    monkeypatch.setattr(layout, "to_svg", lambda dot: "<svg></svg>")
    return lambda root, boxes=True, **options: page_data(ag.draw(root, **options), boxes=boxes)[
        "sheets"
    ]


def text_of(line):
    return "".join(x if isinstance(x, str) else x["text"] for x in line["pieces"]).strip()


def captions(sheet):
    shown = ([x for x in step["lines"] if x["kind"] != "givens"] for step in sheet["steps"])
    return ["\n".join(map(text_of, lines)) for lines in shown]


def in_python(text):
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda power: f"**{power[0].translate(POWERS)}", text)
    for sign, code in SIGNS.items():
        text = text.replace(sign, code)
    return text


def evaluated(side):
    """None for a notation that this reader does not know. Side by side, arrays are multiplied."""

    def matrix(match):
        return f"array([[{match[1].replace(';', '], [')}]])"

    code = re.sub(r"(?<![\]\w)])\[([-\de.,; ]*)\]", matrix, in_python(side))
    code = re.sub(r"(?<=[)T]) (?=array|\()", " @ ", code)
    code = re.sub(r"(?<=\d) (?=[a-z(σ])", " * ", code)
    code = re.sub(NUMBER, r"float64(\g<0>)", code)
    if re.search(r"\||Σ|⁻¹|axis|repeat|added|[)\]]\[|[<>=≤≥≠]", side):
        return None
    with np.errstate(all="ignore"):
        try:
            return eval(code, dict(FUNCTIONS))
        except (NameError, SyntaxError):
            return None


def count_true_equations(sheets):
    """Each side in numbers must give the last side, to one unit of its last decimal."""
    count = 0
    for line in (x for sheet in sheets for step in sheet["steps"] for x in step["lines"]):
        if line["kind"] == "numbers":
            sides = [x["text"][3:] for x in line["pieces"] if x["text"].startswith(" = ")]
            *sides, last = sides
            places = (Decimal(x).as_tuple().exponent for x in re.findall(NUMBER, in_python(last)))
            unit = 10.0 ** max(places, default=-20)
            for found in (x for x in map(evaluated, sides) if x is not None):
                np.testing.assert_allclose(
                    np.ravel(found), np.ravel(evaluated(last)), 1e-6, 1.02 * unit, err_msg=sides
                )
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


@pytest.mark.parametrize(
    "model",
    [models.neurons, models.two_layers, models.convolution, scales, small_classifier, moved_about],
)
def test_every_equation_in_numbers_holds_as_it_is_written(sheets, model):
    names = model()
    assert count_true_equations(sheets(names["E"], names=names)) >= 12


def test_each_operation_has_a_rule_in_symbols_and_true_numbers(sheets):
    for op in (op for op in TABLE.values() if isinstance(op, Elementwise) and op.public):
        leaves = [ag.Value(op.domain[1] * k) for k in (0.9, 0.4)][: len(op.rules)]
        [sheet] = sheets(getattr(ag, op.name)(*leaves) * -3)
        rule, *_, numbers = sheet["steps"][-1]["lines"]
        assert (len(rule["pieces"]), numbers["kind"]) == (3, "numbers"), op
        assert count_true_equations([sheet]) >= 3, op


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
    assert "∂E/∂W = xᵀ δh" in rules and len(rules) == 15
    for rule in rules:
        first, *others = map(value, rule.split(" = "))
        assert all(np.allclose(first, other) for other in others), rule


def test_a_network_of_arrays_shows_delta_and_the_weight_gradient_with_their_rules(sheets):
    model = nn.MLP([2, 1], bias=False)
    model.load_state_dict({"layers.0.weight": [[1.0, 0.0]]})
    steps = captions(sheets(model([[1.0, 2.0]]).sum().named("E"))[0])
    assert (
        "δ⁽¹⁾ = ∂E/∂z⁽¹⁾ = δa⁽¹⁾ ⊙ a⁽¹⁾ ⊙ (1 − a⁽¹⁾)\n"
        "= [1.0000] ⊙ [0.7311] ⊙ (1 − [0.7311]) = [0.1966]"
    ) in steps
    assert steps[-1] == "∂E/∂W⁽¹⁾ = δz⁽¹⁾ᵀ x\n= [0.1966]ᵀ [1.0000, 2.0000] = [0.1966, 0.3932]"


def test_a_weight_that_is_used_transposed_has_its_rule_and_all_its_numbers_in_one_step(sheets):
    x, W = np.array([[1.0, 2, 3, 4, 5]]), nn.Parameter(np.ones((2, 5)))
    z = x @ W.T
    last = captions(sheets(z.sum().named("E"), names=locals())[0])[-1]
    row = "1.0000, 2.0000, 3.0000, 4.0000, 5.0000"
    assert last.startswith("∂E/∂W = δzᵀ x\n") and last.endswith(f"= [{row}; {row}]")


def test_a_function_passes_its_gradient_back_in_one_step_and_says_what_it_reads(sheets):
    last = captions(sheets(nn.cross_entropy(nn.Parameter(np.zeros((2, 2))), [1, 0]))[0])[-1]
    assert "softmax" in last and "onehot" in last and "= [1, 0]" in last
    assert "= [0.2500, −0.2500; −0.2500, 0.2500]" in last


def test_each_share_is_named_as_one_and_the_gradient_has_one_value(sheets):
    x = ag.Value(3.0, label="x")
    steps = captions(sheets((x * x + x).named("y"))[0])
    shares = [step for step in steps if "This is share" in step]
    assert [re.search(r"\nshare (\d) =.*\n.* (\S+)$", x).groups() for x in shares] == [
        ("1", "1.0000"),
        ("2", "3.0000"),
        ("3", "3.0000"),
    ]
    assert [step for step in steps if "/∂x" in step] == [
        "Paths meet at x, so their shares add up.\n∂y/∂x = share 1 + share 2 + share 3\n"
        "= 1.0000 + 3.0000 + 3.0000 = 7.0000"
    ]


def questions(sheet):
    return {x["question"]["name"]["text"]: x["question"] for x in sheet["steps"] if x["question"]}


def accepts(question, answer):
    return any(least <= answer <= most for least, most in question["accepted"])


def test_a_quiz_accepts_what_the_shown_numbers_give_and_zero_for_next_to_zero(sheets):
    x, v = ag.Value(1.0, label="x"), ag.Value(1.0, label="v")
    E = ((x * 3).named("z") * -0.00064 + (v * 0.1 + v * 0.2 - v * 0.3)).named("E")
    asked = questions(sheets(E)[0])
    assert asked["∂E/∂z"]["shown"] == "−0.0006" and asked["∂E/∂x"]["shown"] == "−0.0019"
    assert accepts(asked["∂E/∂x"], -0.0018) and accepts(asked["∂E/∂x"], -0.00192)
    assert not any(accepts(asked["∂E/∂x"], wrong) for wrong in (0, 0.0018, -0.0006, -0.0021))
    assert "e−" in asked["∂E/∂v"]["shown"] and accepts(asked["∂E/∂v"], 0)
    assert not accepts(asked["∂E/∂v"], 1e-3)


def test_multiplying_along_an_arrow_as_shown_is_always_right(sheets):
    names = models.neurons((3, 4, 4, 1))
    [sheet], count = sheets(names["E"], boxes=False), 0
    for step in (x for x in sheet["steps"] if x["question"]):
        *_, side, _ = ["", *captions({"steps": [step]})[0].split("\n")[-1].split("= ")]
        if re.fullmatch(r"[−\d.e()]+( [×+] [−\d.e()]+)+ ", side):
            shown = re.sub(NUMBER + "(?!e)", lambda x: f"{float(x[0]):.4f}", in_python(side))
            count += (is_rounded_alike := "0.0000" not in shown)
            assert not is_rounded_alike or accepts(step["question"], eval(shown)), side
    assert count > 60


def test_inputs_show_their_gradients(sheets, chain):
    asked = questions(sheets(chain.E)[0])
    assert (asked["∂E/∂x"]["shown"], asked["∂E/∂y"]["shown"]) == ("−0.0280", "0.6499")
    assert not chain.x.requires_grad


def test_an_input_gets_no_gradient_that_would_leave_out_a_path(sheets):
    names = models.transformer()  # the first LayerNorm works on the plain x, which leaves no graph
    steps = "".join(x for sheet in sheets(names["E"], names=names) for x in captions(sheet))
    assert "∂E/∂weight" in steps and "∂E/∂x" not in steps


def test_an_array_output_says_why_there_is_no_sweep(sheets):
    assert "not one number" in captions(sheets(nn.Parameter([1.0, 2.0]) * 2)[0])[-1]


def test_an_operation_with_several_results_is_one_step(sheets):
    a = nn.Parameter([[2.0, 1.0], [1.0, 2.0]])
    w, v = np.linalg.eigh(a)
    E = w[1] + 0 * v.sum()
    [sheet] = sheets(E, names=locals())
    steps = captions(sheet)
    assert "eigh(a)" in steps[1] and "= [1.0000, 3.0000]" in steps[1]
    # It reads the lower triangle, and here w[1] = (a₀₀ + a₁₁) / 2 + a₁₀.
    assert "= [0.5000, 0.0000; 1.0000, 0.5000]" in steps[-1]
    assert count_true_equations([{"steps": sheet["steps"][-1:]}])


def test_eigenvectors_have_the_textbooks_rule(sheets):
    a = nn.Parameter([[2.0, 1.0], [1.0, 3.0]])
    w, V = np.linalg.eigh(a)
    last = captions(sheets(V[0, 0] + 0 * w.sum(), names=locals())[0])[-1]
    assert "F ⊙ (Vᵀ δV − δVᵀ V)) Vᵀ" in last and "F = (1 − I) / (w − w[:, None] + I)" in last


def test_a_scan_of_one_turn_states_its_rule(sheets):
    W, h0, xs = nn.Parameter(np.eye(2)), nn.Parameter([0.1, 0.3]), np.array([[0.5, 0.2]])
    h, _ = ag.scan(lambda h, x: (np.tanh(W @ h + x), None), h0, xs)
    steps = "\n".join(captions(sheets((h**2).sum(), names=locals())[0]))
    assert "h = tanh(W h0 + xs[0])" in steps and "= Wᵀ (δh ⊙ (1 − h²))" in steps


def test_a_convolution_and_pools_have_the_textbooks_rules(sheets):
    names = models.convolution()
    steps = "\n".join(captions(sheets(names["E"], names=names, boxes=False)[0]))
    assert "∂E/∂K = x ⋆ δz" in steps and "flip(K)" in steps and "⋆ is a convolution" in steps
    assert "upsample(δq) / 4" in steps and not re.search("windows\\(|overlap_add", steps)


def test_a_scan_states_one_turn_and_opens_as_its_loop(sheets):
    names = models.scanned()
    whole, loop, *_ = sheets(names["E"], names=names)
    steps = "\n".join(captions(whole))
    assert "h₅ = tanh(W h₄ + xs[4])" in steps and "δh₄ = Wᵀ (δh₅ ⊙ (1 − h₅²))" in steps
    assert "passes back through" not in steps and loop["title"] == "scan"
    assert count_true_equations([loop]) > 10


@pytest.mark.parametrize("model", [models.lstm, models.lstm_loop])
def test_an_lstm_has_a_page_with_the_rule_of_its_cell(sheets, model):
    names = model()
    steps = "\n".join(captions(sheets(names["E"], names=names, boxes=model is models.lstm)[0]))
    assert re.search(r"δc₉ = δc₁₀ ⊙ σ\(z₁₀\[:, 2:4\]\)|= δc ⊙ σ\(z\[:, :2\]\)", steps)
    assert re.search(r"δh₉ = δz₁₀ weight_hh_l0|= δz Uᵀ", steps)


def test_a_long_loop_is_folded_and_its_weight_ends_with_the_engines_gradient(sheets):
    names = models.long_loop()
    names["E"].backward()
    largest = f"{max(names['Wh'].grad.ravel(), key=abs):.4f}".replace("-", "−")
    whole, *others = sheets(names["E"], names=names)
    assert len(whole["steps"]) < 50 and "iterations 2 to 59" in [x["title"] for x in others]
    assert "(δh ⊙ (1 − h²)) Whᵀ" in "\n".join(captions(whole))
    for sheet in [whole, *(x for x in others if x["title"].startswith("iteration"))]:
        [total] = [x for x in captions(sheet) if "∂E/∂Wh = share 1 + " in x]
        assert largest in total.rpartition("=")[2]


def all_captions(sheets):
    return "\n".join(x for sheet in sheets for x in captions(sheet))


def test_a_product_of_signed_numbers_is_not_bracketed_within_a_product(sheets):
    for op in (op for op in TABLE.values() if isinstance(op, Elementwise) and op.public):
        leaves = [ag.Value(op.domain[1] * k) for k in (0.9, 0.4)][: len(op.rules)]
        text = all_captions(sheets(getattr(ag, op.name)(*leaves) * -3))
        assert not re.search(r"(?<!\w)\(\(?−[\d.]+\)? × [\d.]+\) ×", text), text


def test_a_line_of_numbers_ends_at_its_result(sheets):
    x = ag.Value(3.0)
    text = all_captions(sheets((1 - x) * 2, names={"x": x}))
    assert text.endswith("= 2.0000 × (−1.0000) = −2.0000")


def test_no_gloss_equates_a_name_with_itself(sheets):
    z, y = nn.Parameter(np.eye(2)), np.array([0, 1])
    text = all_captions(sheets(nn.cross_entropy(z, y), names={"z": z, "y": y}))
    assert "(z), onehot is short for onehot(y), and y = [0, 1]. onehot gives each label" in text
    assert not re.search(r"(\w+) = \1\(", text)


@pytest.mark.parametrize("last", [3.0, np.inf])
def test_the_products_inside_prod_are_written_as_products(sheets, last):
    with np.errstate(all="ignore"):
        text = all_captions(sheets(ag.prod(nn.Parameter(np.array([1.0, 2.0, last])))))
    assert "absorbing" not in text and "⊙ [2.0000, 1.0000]" in text
    assert ("0 times anything is 0" in text) == (last == np.inf)


def test_a_long_loop_of_two_operations_folds_and_a_sum_of_products_does_not(sheets):
    w, h = ag.Value(0.9), ag.Value(1.0)
    total = sum(w * ag.Value(k) for k in range(14))
    for _ in range(60):
        h = ag.tanh(w * h)
    assert "iterations 2 to 59" in all_captions(sheets(h, boxes=False))
    assert "iteration" not in all_captions(sheets(total, boxes=False))


def test_formulas_beside_a_page_call_an_unnamed_node_what_the_page_does(sheets):
    w, b = ag.Value(3.0), ag.Value(-2.0)
    names = {"w": w, "b": b, "E": (w * w + b - 1) ** 2}
    data = page_data(ag.draw(names["E"], names=names))
    assert "u₁ = w²" in all_captions(data["sheets"]).replace("w · w", "w²")
    assert "u₂ = u₁ + b" in all_captions(data["sheets"])
    derivation = derive_beside(dict(data["madeUp"]), names["E"], names)
    assert "u2 = w · w + b" in str(derivation) and "u1" not in str(derivation)
    exec(derivation.code, derivation.scope)
    assert derivation.scope["dw"] == 72


def test_a_made_up_name_does_not_look_like_one_of_the_users(sheets):
    u1 = ag.Value(3.0)
    text = all_captions(sheets(ag.exp(ag.sin(u1)), names={"u1": u1}))
    assert "u₂ = sin(u1)" in text and "u₁" not in text
