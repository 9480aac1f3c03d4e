"""What `check` takes, how it marks, and what it says."""

import os
import pickle

import numpy as np
import pytest

import autograd_lite as ag
import nn

from .corpus.exercise import Mistake
from .corpus.layers import BATCH_NORM, RECURRENT
from .corpus.measuring import marked
from .corpus.networks import SIGMOID_ROWS, TANH_COLUMNS
from .coursework import by_numbers

NO_SLOPE = Mistake("z2", "missing_slope", "da2 * a2 * (1 - a2)", "da2")
TIMES_Z = Mistake("z1", "wrong_slope", "a1 * (1 - a1)", "a1 * (1 - a1) * z1")


def leaf(data):
    return ag.Tensor(data, requires_grad=True)


def network(*mistakes, **options):
    return SIGMOID_ROWS.graph(**options), SIGMOID_ROWS.answers(*mistakes, **options)


def with_mark(verdict, mark):
    return [name for name, own in verdict.marks.items() if own == mark]


@pytest.mark.parametrize("spelling", ["d{}", "d_{}", "grad_{}", "{}_grad"])
def test_gradients_are_found_in_names_by_their_spelling(spelling):
    scope, answers = network(NO_SLOPE)
    scope |= {spelling.format(name): x for name, x in answers.items()}
    verdict = ag.check(scope["E"], names=scope)
    assert (verdict.ok, verdict.name, verdict.mistake) == (False, "z2", "missing_slope")
    assert list(verdict.marks) == ["a2", "z2", "W2", "b2", "a1", "z1", "W1", "b1"]
    assert verdict.text.startswith(f"{spelling.format('z2')} is wrong")


def test_grads_may_be_keyed_by_node_by_name_or_by_spelling_and_labels_serve_as_names():
    scope, answers = network(NO_SLOPE)
    scope["W2"].label = "W²"
    by_node = ag.check(scope["E"], {scope[name]: answers[name] for name in ("W2", "b1")})
    assert (by_node.name, by_node.mistake) == ("W²", "missing_slope")
    assert list(by_node.marks.values()) == ["wrong", "follows"]
    assert ag.check(scope["E"], {"W²": answers["W2"]}).name == "W²"
    assert ag.check(scope["E"], {"dW2": answers["W2"]}, names=scope).name == "W2"


def test_any_subset_will_do():
    scope, answers = network(NO_SLOPE)
    rng = np.random.default_rng(0)
    for _ in range(12):
        chosen = [name for name in answers if name != "a2" and rng.random() < 0.4] or ["W2"]
        verdict = ag.check(scope["E"], {name: answers[name] for name in chosen}, names=scope)
        assert with_mark(verdict, "wrong") == chosen[:1]
        # Below the output layer, Rashid's shortcut gives the same numbers.
        is_told_apart = chosen[0] in ("z2", "W2", "b2")
        assert verdict.mistake == ("missing_slope" if is_told_apart else None)
        assert is_told_apart or "Rashid" in verdict.text


@pytest.mark.parametrize(("leaves", "wrong"), [(False, ["z2", "z1"]), (True, ["W2", "W1"])])
def test_two_independent_mistakes_are_two(leaves, wrong):
    verdict = marked(SIGMOID_ROWS, NO_SLOPE, TIMES_Z, leaves=leaves)
    assert with_mark(verdict, "wrong") == wrong and verdict.mistake == "missing_slope"
    assert "left out" in verdict.text and "multiplied by its argument, z1" in verdict.text


def test_two_mistakes_on_the_way_to_one_answer_are_both_told():
    half = Mistake("a2", "missing_factor_2", "2 * (a2 - y)", "a2 - y")
    text = marked(SIGMOID_ROWS, half, NO_SLOPE, leaves=True).text
    assert "factor 2" in text and "slope of sigmoid is left out" in text
    both = [x for x in BATCH_NORM.mistakes if x.wrong in ("dout", "dxc")]
    text = marked(BATCH_NORM, *both, leaves=True).text
    assert "not multiplied by gamma" in text and "mu" in text


def test_a_habit_in_every_layer_is_found_from_the_first_weights_alone():
    habit = Mistake("Z2", "missing_slope", " * (1 - A", " + 0 * (1 - A")
    scope = TANH_COLUMNS.graph()
    verdict = ag.check(scope["E"], {"W1": TANH_COLUMNS.answers(habit)["W1"]}, names=scope)
    assert verdict.mistake == "missing_slope"


def test_a_habit_in_a_loop_is_one_mistake():
    verdict = marked(RECURRENT, RECURRENT.mistakes[0])
    assert with_mark(verdict, "wrong") == ["hs[3]"]
    assert with_mark(verdict, "right") == ["hs[4]", "Wy"]


def test_what_follows_an_unknown_mistake_is_not_blamed_and_no_cause_is_made_up():
    odd = Mistake("z2", None, "da2 * a2 * (1 - a2)", "da2 * np.cos(3 * a2)")
    verdict = marked(SIGMOID_ROWS, odd)
    assert (with_mark(verdict, "wrong"), verdict.mistake) == (["z2"], None)
    assert with_mark(verdict, "right") == ["a2"] and "cannot name the cause" in verdict.text


@pytest.mark.parametrize("decimals", [None, 3])
def test_no_cause_is_made_up_for_single_numbers(decimals):
    rng = np.random.default_rng(1)
    for _ in range(int(os.environ.get("STRESS", "5"))):
        w, b, x = map(ag.Value, rng.normal(size=3))
        error = (ag.tanh(w * x + b) - 2) ** 2
        dz = rng.uniform(3, 9)
        grads = {w: dz * x.data, b: dz}
        grads = {node: round(g, decimals or 17) for node, g in grads.items()}
        verdict = by_numbers(error, grads, decimals=decimals)
        assert not verdict and verdict.mistake is None, verdict


def test_causes_that_give_the_same_numbers_are_both_told_and_neither_is_named():
    a, b = ag.Value(2.0), ag.Value(-2.0)
    verdict = ag.check(a * b, {"a": 2.0}, names=locals())
    assert (verdict.name, verdict.mistake) == ("a", None)
    assert "sign is flipped" in verdict.text and "by a in place of b" in verdict.text


def test_a_local_slope_that_is_not_chained_is_told_so():
    x, w = ag.Value(1.3), ag.Value(0.7)
    z = w * x
    verdict = ag.check(ag.tanh(z) ** 2, {"w": 1.3}, names=locals())
    assert verdict.mistake == "wrong_operand" and "chain rule multiplies it by dz" in verdict.text


def test_a_gradient_may_be_sent_through_the_maximum_of_a_softmax_or_not():
    z, onehot = leaf(np.random.default_rng(0).normal(size=(4, 3))), np.eye(3)[[0, 2, 1, 1]]
    powers = np.exp(z - z.max(1, keepdims=True))
    loss = -(onehot * np.log(powers / powers.sum(1, keepdims=True))).sum()
    through = z.data == z.data.max(1, keepdims=True)
    for without_the_sum in (-onehot, through - onehot):
        assert ag.check(loss, {z: without_the_sum}).mistake == "missing_path"


def test_a_constant_on_a_whole_loss_of_several_terms_is_one_mistake():
    v, w = leaf([0.4, -1.1]), leaf([2.0, 0.3])
    loss = np.sin(v * w).sum() + np.linalg.norm(v) + (w**2).sum()
    loss.backward()
    verdict = ag.check(loss, {v: -v.grad, w: -w.grad})
    assert verdict.mistake == "flipped_sign" and len(with_mark(verdict, "wrong")) == 1


def test_the_advice_fits_the_graph():
    at_result = Mistake("Z2", "slope_at_activation", "(1 - A2**2)", "(1 - np.tanh(A2) ** 2)")
    text = marked(TANH_COLUMNS, at_result).text
    assert "tanh" in text and "1 − A2²" in text and "sigmoid" not in text and "(1 − A2)" not in text


def test_the_text_has_the_right_line_and_the_first_number_that_differs():
    right, given = SIGMOID_ROWS.answers()["z2"], SIGMOID_ROWS.answers(NO_SLOPE)["z2"]
    for leaves in (True, False):
        text = marked(SIGMOID_ROWS, NO_SLOPE, leaves=leaves).text
        assert "    dz2 = da2 * a2 * (1 - a2)" in text.splitlines()
    assert f"dz2[0, 0] is {given[0, 0]:.4g}, and should be {right[0, 0]:.4g}." in text


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda x: np.ones(7), "wrong_shape"),
        (lambda x: x.ravel(), "wrong_shape"),
        (lambda x: x.T, "transposed_gradient"),
        (lambda x: x * np.nan, "not_finite"),
        (lambda x: None, "missing_layer"),
        (lambda x: 0 * x, None),
    ],
)
def test_an_answer_that_is_out_of_shape_is_marked_and_the_rest_is_still_judged(spoil, code):
    scope, answers = network()
    verdict = ag.check(scope["E"], answers | {"z2": spoil(answers["z2"])}, names=scope)
    assert (verdict.name, verdict.mistake) == ("z2", code)
    assert len(with_mark(verdict, "right")) == len(answers) - 1


def test_a_vector_may_be_a_row_or_a_column():
    scope, answers = network()
    assert ag.check(
        scope["E"], {"b1": answers["b1"][None], "b2": answers["b2"][:, None]}, names=scope
    )


def test_a_statistic_that_is_not_summed_is_one_mistake():
    unsummed = Mistake("mu", "wrong_reduction", "-dxc.sum(axis=0)", "-dxc")
    verdict = marked(BATCH_NORM, unsummed)
    assert (verdict.marks["mu"], verdict.marks["x"]) == ("wrong", "follows")


def test_lists_of_layers_may_be_short_or_reversed():
    scope, answers = network()
    names = {"Ws": [scope["W1"], scope["W2"]], "dWs": [answers["W1"], answers["W2"]]}
    assert ag.check(scope["E"], names=names).marks == {"Ws[1]": "right", "Ws[0]": "right"}
    verdict = ag.check(scope["E"], {"Ws": names["dWs"][::-1]}, names=names)
    assert (verdict.mistake, with_mark(verdict, "wrong")) == ("reversed_layers", ["Ws[1]"])
    assert ag.check(scope["E"], {"Ws": names["dWs"][:1]}, names=names).mistake == "missing_layer"


def test_a_dict_of_parameters_takes_a_dict_of_gradients():
    scope, answers = network(NO_SLOPE)
    names = {"params": {name: scope[name] for name in SIGMOID_ROWS.leaves}}
    grads = {f"d{name}": answers[name] for name in SIGMOID_ROWS.leaves}
    assert ag.check(scope["E"], grads, names=names).name == "W2"
    assert ag.check(scope["E"], names=names | {"d_params": grads}).name == "params['W2']"


def test_a_list_of_values_is_one_array():
    x, y = np.array([0.5, -1.2, 2.0]), np.array([0.3, 0.9])
    weights = np.array([[0.1, 0.7, -0.4], [0.8, 0.2, 0.3]])
    w = [[ag.Value(number) for number in row] for row in weights]
    a = [ag.tanh(sum(wk * xk for wk, xk in zip(row, x.tolist(), strict=True))) for row in w]
    error = sum((aj - yj) ** 2 for aj, yj in zip(a, y.tolist(), strict=True))
    out = np.tanh(weights @ x)
    da = (2 * (out - y)).tolist()
    dw = np.outer(da * (1 - out**2), x).tolist()
    assert ag.check(error, names=locals()).marks == {"a": "right", "w": "right"}
    verdict = ag.check(error, {"w": np.outer(da, x)}, names=locals())
    assert (verdict.name, verdict.mistake) == ("w", "missing_slope") and "dw[0][0]" in verdict.text
    assert ag.check(error, {"w": np.transpose(dw)}, names=locals()).mistake == "transposed_gradient"
    assert ag.check(error, {w[1][2]: dw[1][2], tuple(w[0]): dw[0]})


def test_a_modules_parameters_have_their_paths():
    model = nn.Sequential(nn.Linear(3, 4, seed=0), ag.relu, nn.Linear(4, 2, seed=1))
    x, labels = np.random.default_rng(0).normal(size=(5, 3)), np.array([0, 1, 1, 0, 1])
    loss = nn.cross_entropy(model(x), labels)
    loss.backward()
    grads = {f"model.{name}": p.grad for name, p in model.named_parameters()}
    assert ag.check(loss, grads, names=locals())
    verdict = ag.check(loss, {name: 5 * g for name, g in grads.items()}, names=locals())
    assert verdict.mistake == "missing_mean" and len(with_mark(verdict, "wrong")) == 1


def test_cross_entropy_cut_to_its_diagonal_is_named():
    logits, labels = leaf(np.random.default_rng(0).normal(size=(4, 3))), np.array([0, 2, 1, 1])
    p, onehot = ag.softmax(logits.data), np.eye(3)[labels]
    given = {logits: -onehot / p / 4 * p * (1 - p)}
    assert ag.check(nn.cross_entropy(logits, labels), given).mistake == "diagonal_only"


def test_stray_variables_are_no_answers():
    dt, data, d, d_model, grad_fn = 0.1, np.ones(3), 4, 16, print
    t, x, fn = leaf([0.5, 1.0]), np.array([1.0, 2.0]), leaf(1.0)
    model, w, unused = nn.Linear(2, 1, seed=0), leaf([2.0, 3.0]), leaf(1.0)
    loss = (w * (t + dt) * x).sum() * fn
    dw, dx, dunused = np.array([0.6, 2.2]), np.zeros(2), 0.0
    verdict = ag.check(loss, names=locals())
    assert verdict.marks == {"w": "right"}
    assert "dunused is not judged" in verdict.text and "dx is not judged" in verdict.text


def test_a_variable_left_over_from_a_loop_is_no_answer():
    w, h, states = ag.Value(0.7), ag.Value(0.5), [0.5]
    for _ in range(4):
        h = ag.tanh(w * h)
        states.append(h.data)
    loss, dh, dw = h**2, 2 * states[-1], 0.0
    for t in (4, 3, 2, 1):
        dw += dh * (1 - states[t] ** 2) * states[t - 1]
        dh = dh * (1 - states[t] ** 2) * 0.7
    verdict = ag.check(loss, names=locals())
    assert verdict.marks == {"w": "right"} and "dh is not judged" in verdict.text


def test_blanks_are_passed_over_and_mentioned():
    scope, answers = network()
    verdict = ag.check(scope["E"], names=scope | {"da2": answers["a2"], "dz2": ..., "dW2": None})
    assert verdict.marks == {"a2": "right"} and "Left blank: dz2, dW2." in verdict.text


def test_answers_may_be_nodes_and_no_grad_is_touched():
    w = leaf([1.0, 2.0])
    square = w**2
    loss = square.sum()
    assert ag.check(loss, {w: 2 * w}) and not ag.check(loss, {w: w})
    assert w.grad is None and square.grad is None
    loss.backward()
    with ag.no_grad(), ag.detect_anomaly():
        assert not ag.check(loss, {w: [5, -1], square: [1, 1]})
    assert w.grad.tolist() == [2, 4] and square.grad.tolist() == [1, 1]


@pytest.mark.parametrize("seed", range(10))
def test_going_on_from_ones_own_rounded_answers_is_right(seed):
    rng = np.random.default_rng(seed)
    x, w = 50 * rng.normal(size=3), leaf(rng.normal(size=(2, 3)) / 50)
    z = w @ x
    dz = np.cos(z.data).round(3)
    dw = np.outer(dz, x).round(3)
    assert ag.check(np.sin(z).sum(), names=locals(), decimals=3)
    alone = ag.check(np.sin(z).sum(), {w: dw}, decimals=3)
    assert alone.name is None and "wrong" not in alone.marks.values()


def test_rounding_that_is_not_declared_or_too_coarse_is_undecided():
    scope, answers = network()
    verdict = ag.check(scope["E"], {"W1": answers["W1"].round(4)}, names=scope)
    assert (verdict.ok, verdict.name, verdict.marks) == (False, None, {"W1": "undecided"})
    assert "decimals=4" in verdict.text
    verdict = ag.check(scope["E"], {"W1": answers["W1"].round(1)}, names=scope, decimals=1)
    assert verdict.marks == {"W1": "undecided"} and "too coarse" in verdict.text


def test_short_numbers_are_not_taken_for_rounded_where_the_right_ones_are_short():
    a, b = ag.Value(100.0), ag.Value(200.0)
    assert ag.check((a * b) ** 2, {"a": 8e6 + 2000}, names=locals()).marks == {"a": "wrong"}


def test_rtol_is_the_callers():
    x = ag.Value(np.pi)
    assert not ag.check(x**2, {x: 2.002 * np.pi}) and ag.check(x**2, {x: 2.002 * np.pi}, rtol=0.01)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_gradient_that_cancels_to_nothing_is_right_whatever_its_noise(dtype):
    rng = np.random.default_rng(0)
    b, x = leaf(rng.normal(size=3).astype(dtype)), rng.normal(size=(8, 3)).astype(dtype)
    z = x + b
    loss = np.sin((z - z.mean(0)) / z.std(0)).sum()
    assert ag.check(loss, {b: np.zeros(3)}) and ag.check(loss, {b: np.zeros(3)}, decimals=4)
    assert ag.check(loss, {b: np.full(3, np.finfo(dtype).eps)})
    assert ag.check(loss, {b: np.full(3, 0.0123)}).marks == {"x1": "wrong"}


def test_a_slope_from_a_saturated_result_is_right():
    z = leaf(np.float32([7.0, 8.0]))
    assert ag.check(np.tanh(z).sum(), {z: 1 - np.tanh(z.data) ** 2})


@pytest.mark.parametrize(
    "relu", [ag.relu, lambda z: np.maximum(0, z), lambda z: np.where(z > 0, z, 0)]
)
def test_either_side_of_a_kink_will_do(relu):
    z = leaf([-1.0, 0.0, 2.0])
    assert ag.check(relu(z).sum(), {z: [0, 0, 1]}) and ag.check(relu(z).sum(), {z: [0, 1, 1]})
    assert ag.check(relu(z).sum(), {z: [1, 1, 1]}).mistake == "missing_slope"


def test_a_tied_maximum_may_go_to_the_first():
    z = leaf([[1.0, 3.0, 3.0]])
    assert ag.check(z.max(1).sum(), {z: [[0, 1, 0]]}) and not ag.check(z.max(), {z: [[1, 0, 0]]})


def test_a_branch_not_taken_spoils_nothing():
    x = leaf([-1.0, 4.0, 9.0])
    loss = np.where(x > 0, np.sqrt(x), 0).sum()
    assert ag.check(loss, {x: [0, 1 / 4, 1 / 6]})
    assert ag.check(loss, {x: [0, -1 / 4, -1 / 6]}).mistake == "flipped_sign"
    assert ag.check(np.sqrt(x).sum(), {x: [0, 1 / 4, 1 / 6]}).marks == {"x1": "undecided"}


def test_a_users_primitive_and_a_row_with_several_results_are_steps_like_any():
    cube = ag.primitive(lambda x: x**3, lambda g, out, x: g * 3 * x**2, name="cube")
    a = leaf([[2.0, 0.5], [0.5, 1.0]])
    loss = cube(np.linalg.eigh(a)[0]).sum()
    assert ag.check(loss, {a: np.tril(3 * a.data @ a.data) * [[1, 0], [2, 1]]})
    verdict = ag.check(loss, {a: [[1, 0], [0, 1]]})
    assert verdict.mistake == "missing_slope" and "cube" in verdict.text


def test_a_mistake_behind_results_of_several_shapes_is_named():
    a = leaf([[2.0, 0.5], [0.3, 1.0]])
    u, s, _ = np.linalg.svd(a)
    loss = (s**2).sum() + (u**2).sum()  # the squares of a, and a constant
    assert ag.check(loss, {a: -2 * a.data}).mistake == "flipped_sign"


def test_names_stay_text_in_a_notebook():
    x = ag.Value(3.0, label="<b>$x$</b>")
    verdict = ag.check(x**2, {x: -6})
    page = verdict._repr_html_()
    assert "&lt;b&gt;$x$&lt;/b&gt;" in page and "<b>$x$" not in page
    assert str(verdict) == repr(verdict) == verdict.text
    assert pickle.loads(pickle.dumps(verdict)) == verdict


def test_bad_calls_name_their_cure():
    scope, answers = network()
    loss, w = scope["E"], scope["W1"]
    for error, words, call in [
        (ValueError, "nothing to judge", lambda: ag.check(loss)),
        (ValueError, "nothing to judge", lambda: ag.check(loss, {})),
        (ValueError, "nothing to judge", lambda: ag.check(loss, names=scope)),
        (ValueError, "The names are E, a2", lambda: ag.check(loss, {"W3": 0}, names=scope)),
        (ValueError, "x has no gradient", lambda: ag.check(loss, {"x": 0}, names=scope)),
        (ValueError, "has no gradient", lambda: ag.check(loss, {leaf(1.0): 0})),
        (ValueError, "both the gradient", lambda: ag.check(loss, {w: 0, "W1": 1}, names=scope)),
        (ValueError, r"\(out \* dout\)", lambda: ag.check(scope["a2"], {w: 0})),
        (RuntimeError, "requires_grad", lambda: ag.check(loss.detach(), {w: 0})),
        (ValueError, "rtol", lambda: ag.check(loss, {w: 0}, rtol=-1)),
        (ValueError, "decimals", lambda: ag.check(loss, {w: 0}, decimals=1.5)),
        (TypeError, "Value or a Tensor", lambda: ag.check(1.0, {w: 0})),
        (TypeError, "grads must map", lambda: ag.check(loss, [answers["W1"]])),
        (TypeError, "dW1 is not an array", lambda: ag.check(loss, {"W1": "x"}, names=scope)),
    ]:
        with pytest.raises(error, match=words):
            call()
    w.data = w.data + 1
    with pytest.raises(RuntimeError, match="was changed after"):
        ag.check(loss, {w: answers["W1"]})


@pytest.mark.parametrize("seed", range(6))
def test_any_wrong_answer_for_a_vector_that_is_read_item_by_item_gets_a_verdict(seed):
    t, (start, answer) = np.linspace(0, 1, 5), np.random.default_rng(seed).normal(size=(2, 3))
    w = ag.Tensor(start, requires_grad=True)
    assert not ag.check(((w[0] * np.sin(w[1] * t + w[2]) - np.cos(t)) ** 2).mean(), {w: answer})


def test_a_wrong_answer_beside_an_empty_batch_gets_a_verdict():
    w = ag.Tensor([0.6, 1.3, 0.9, 1.7], requires_grad=True)
    total = nn.MLP([4, 3, 2], activation="tanh", seed=0)(np.ones((0, 4)) * w).sum() + (w**2).sum()
    assert not ag.check(total, {w: 2 * w.data * [1, 0.7, 1.2, 1] + 0.01}, names={"w": w})
