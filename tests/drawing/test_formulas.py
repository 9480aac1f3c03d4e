import math

import pytest

import autograd_lite as ag
from autograd_lite.ops import TABLE, Elementwise

sympy = pytest.importorskip("sympy")


def test_the_two_neuron_delta_formulas_hold_symbolically(chain):
    x, y, w1, w2 = sympy.symbols("x y w1 w2")
    a1 = 1 / (1 + sympy.exp(-w1 * x))
    a2 = 1 / (1 + sympy.exp(-w2 * a1))
    delta2 = 2 * (a2 - y) * a2 * (1 - a2)
    delta1 = w2 * delta2 * a1 * (1 - a1)
    E = ag.to_sympy(chain.E)
    assert sympy.simplify(E.diff(w2) - delta2 * a1) == 0
    assert sympy.simplify(E.diff(w1) - delta1 * x) == 0


@pytest.mark.parametrize(
    "op", [op for op in TABLE.values() if isinstance(op, Elementwise) and op.public]
)
def test_every_row_becomes_a_formula_with_the_same_value(op):
    leaves = [ag.Value(op.domain[1] * k, label=f"x{k}") for k in (0.9, 0.4)][: len(op.rules)]
    node = getattr(ag, op.name)(*leaves)
    number = ag.to_sympy(node).subs({sympy.Symbol(x.label): x.data for x in leaves})
    assert float(number) == pytest.approx(node.data)


def test_leaves_with_one_label_stay_different_symbols():
    assert len(ag.to_sympy(ag.Value(1, label="w") - ag.Value(2, label="w")).free_symbols) == 2


def test_the_chain_rule_of_the_worked_example(chain):
    rule = ag.chain_rule(chain.E, chain.w1)
    assert str(rule).splitlines() == [
        "∂E/∂w1 = ∂E/∂u₁ · ∂u₁/∂a2 · ∂a2/∂z2 · ∂z2/∂a1 · ∂a1/∂z1 · ∂z1/∂w1",
        "       = (−0.6499) · 1.0000 · 0.2194 · 1.0000 · 0.1966 · 1.0000",
        "       = −0.0280",
        "where u₁ = a2 − y",
    ]
    assert r"\frac{\partial E}{\partial w_{1}} &=" in rule.latex


def test_the_paths_add_up_to_the_derivative():
    x = ag.Value(2.0, label="50% of x_1")
    h = x * x
    rule = ag.chain_rule(h * h + ag.where(x > 0, h, ag.log(-x)), x)
    assert len(rule.paths) == 6
    assert sum(math.prod(f.slope for f in path) for path in rule.paths) == rule.value == 36
    assert r"\mathrm{50\%\ of\ x\_1}" in rule.latex


def test_large_graphs_and_arrays_are_refused():
    y = x = ag.Value(1.0)
    for _ in range(40):
        y = y * y
    with pytest.raises(ValueError, match="64 paths"):
        ag.chain_rule(y, x)
    with pytest.raises(ValueError, match="5000 terms"):
        ag.to_sympy(y)
    with pytest.raises(ValueError, match="at most 200 nodes"):
        ag.to_sympy(sum([x] * 300))
    with pytest.raises(ValueError, match="single numbers"):
        ag.to_sympy(x * [1, 2])
    with pytest.raises(ValueError, match="output first"):
        ag.chain_rule(x, y)


def nested(function, times):
    y = ag.Value(0.5, label="x")
    for _ in range(times):
        y = function(y)
    return y


@pytest.mark.parametrize(
    ("function", "times", "cause"),
    [
        (ag.sigmoid, 190, "levels"),
        (ag.sin, 190, "levels"),
        (lambda y: (2 * y) ** 2, 30, "digits"),
        (lambda y: (y / 3) ** 1e14, 1, "digits"),
        (lambda y: ag.exp(1e14 * ag.log(2 * y)), 1, "digits"),
        (lambda y: 2 ** (y - y + 1e14), 1, "digits"),
    ],
)
def test_a_formula_that_sympy_could_not_work_out_or_print_is_refused(function, times, cause):
    with pytest.raises(ValueError, match=cause):
        ag.to_sympy(nested(function, times))


def test_a_formula_on_which_sympy_slows_down_is_refused(monkeypatch):
    monkeypatch.setattr("autograd_lite.drawing.formulas.TIME_LIMIT", 0.1)
    with pytest.raises(ValueError, match="too deeply"):
        ag.to_sympy(nested(ag.tanh, 40))


def test_a_formula_within_the_limits_prints():
    x = sympy.Symbol("x")
    assert sympy.latex(ag.to_sympy(nested(ag.sigmoid, 25))).count("e^") == 25
    assert ag.to_sympy(nested(lambda y: (2 * y) ** 2, 5)) == 2**62 * x**32
    assert ag.to_sympy(nested(lambda y: (y + 2) ** 1e9, 1)) == (x + 2) ** 10**9


def test_names_stay_text_in_sympys_latex():
    label = r"50% \input{a}"
    formula = ag.to_sympy(ag.Value(1.0, label=label) ** 2 * ag.Value(1.0, label="w_1"))
    assert sympy.latex(formula) == r"\mathrm{50\%\ \backslash input\{a\}}^{2} w_{1}"
    assert formula.subs({sympy.Symbol(label): 3, sympy.Symbol("w_1"): 2}) == 18
    assert ag.to_sympy(ag.Value(1.0, label=label) + 1).subs(sympy.Symbol(label), 3) == 4

    double = ag.primitive(lambda x: 2 * x, lambda g, out, x: 2 * g, name="5% {f}")
    call = double(ag.Value(1.0, label="x"))
    assert sympy.latex(ag.to_sympy(call**2)) == r"\mathrm{5\%\ \{f\}}\left(x\right)^{2}"


def test_a_row_that_drawing_does_not_know_is_a_function_of_its_name():
    y = ag.scipy.special.ndtri(ag.Value(0.3, label="p"))
    assert str(ag.to_sympy(y)) == "ndtri(p)" and ">ndtri<" in ag.draw(y).dot
