"""`check` tells the cause that the student had, in words that they can act on, and no other."""

import functools

import numpy as np
import pytest

import autograd_lite as ag
import nn
from autograd_lite.checking import AnswerKey

from .coursework import by_numbers, checked

LABELS = np.array([0, 2, 1, 3, 3, 0])
ONEHOT = np.eye(4)[LABELS]


def leaves(*shapes):
    rng = np.random.default_rng(0)
    return [ag.Tensor(rng.normal(size=shape), requires_grad=True) for shape in shapes]


def data(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def causes(verdict):
    return [line for line in verdict.text.splitlines() if " is wrong" in line and line[0] != " "]


def test_no_mistake_is_invented_to_make_up_for_a_misplaced_one():
    x, y, (W1, W2) = data(7, 3), data(7, 2), leaves((3, 4), (4, 2))
    h = np.tanh(x @ W1)
    o = h @ W2
    loss = ((o - y) ** 2).sum() / 7 + 0.1 * ((W1**2).sum() + (W2**2).sum())
    error = 2 * (o.data - y)
    dW2 = h.data.T @ error
    dW1 = x.T @ (error @ W2.data.T * (1 - h.data**2)) + 0.2 * W1.data
    verdict = by_numbers(loss, names=locals())
    assert verdict.marks == {"W2": "wrong", "W1": "follows"}
    assert "`W2**2` is left out" in verdict.text and "1/n is missing, where n = 7" in verdict.text


def test_independent_slips_in_two_weights_are_each_explained_alone():
    x, (mu, ls) = data(9), leaves((), ())
    sigma = np.exp(ls)
    r = (x - mu) / sigma
    loss = (0.5 * r**2 + np.log(sigma)).sum()
    dmu, dls = r.data.sum() / sigma.data, 1 - (r.data**2).sum()
    first, second = causes(verdict := by_numbers(loss, names=locals()))
    assert first == "dmu is wrong. The sign is flipped."
    assert "counted once, in place of 9 times" in second and "Besides" not in verdict.text


def test_a_wrong_n_is_told_with_both_numbers_and_no_square_off_the_path_is_blamed():
    x, (W, b) = data(6, 3), leaves((3, 4), (4,))
    s = x @ W + b
    loss = nn.cross_entropy(s, LABELS) + 0.1 * (W * W).sum()
    error = (ag.softmax(s.data, axis=1) - ONEHOT) / 4
    dW, db = x.T @ error + 0.2 * W.data, error.sum(0)
    verdict = by_numbers(loss, names=locals())
    assert verdict.marks == {"W": "wrong", "b": "follows"}
    assert "divided by 4 in place of 6" in verdict.text
    dW = x.T @ (error * 4 / 12) + 0.2 * W.data
    assert "square" not in by_numbers(loss, {W: dW}).text


def test_a_slip_in_softmaxs_rule_is_one_mistake():
    [s] = leaves((6, 4))
    p = ag.softmax(s, axis=1)
    loss = -(ONEHOT * np.log(p)).sum(axis=1).mean()
    dp = -ONEHOT / p.data / 6
    ds = p.data * (dp - dp.sum(1, keepdims=True))
    [cause] = causes(by_numbers(loss, names=locals()))
    assert "summed without its weights" in cause and "Besides" not in cause


def test_no_slip_is_named_in_a_step_that_the_student_never_saw():
    [s] = leaves((6, 4))
    powers = np.exp(s.data - s.data.max(1, keepdims=True))
    # These are the numbers that cross_entropy's inner exp would give with its slope applied twice.
    given = (powers**2 / powers.sum(1, keepdims=True) - ONEHOT) / 6
    verdict = by_numbers(nn.cross_entropy(s, LABELS), {s: given})
    assert not verdict and verdict.mistake is None and "exp" not in causes(verdict)[0]


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (lambda p: p, "The one-hot term is left out"),
        (lambda p: -ONEHOT, "The probabilities p are left out"),
        (lambda p: p - 1, "1 is taken from every class"),
    ],
)
def test_a_term_of_cross_entropy_is_called_as_in_a_textbook(written, words):
    [s] = leaves((6, 4))
    given = written(ag.softmax(s.data, axis=1)) / 6
    assert words in by_numbers(nn.cross_entropy(s, LABELS), {s: given}).text


def test_a_node_without_a_name_is_told_by_its_expression():
    g, (z, r, h, U) = data(3, 4), leaves((3, 4), (3, 4), (3, 4), (4, 4))
    loss = (((1 - z) * h + (r * h) @ U) * g).sum()
    names = locals()
    assert "by h in place of `r * h`" in by_numbers(loss, {U: h.data.T @ g}, names=names).text
    dh = g * z.data + g @ U.data.T * r.data
    assert "by z in place of `1 - z`" in by_numbers(loss, {h: dh}, names=names).text


def test_an_output_weight_that_is_overwritten_in_a_loop_is_told_so():
    xs, (W, V) = data(3, 5, 4), leaves((4, 4), (4, 2))
    hs, loss = [data(5, 4)], 0
    for x in xs:
        hs.append(np.tanh(x + hs[-1] @ W))
        loss = loss + 0.5 * ((hs[-1] @ V) ** 2).sum()
    loss.backward()
    dW, dV = W.grad, hs[1].data.T @ hs[1].data @ V.data
    assert "`hs[1] @ V` is kept, as by = in place of +=" in by_numbers(loss, names=locals()).text


@pytest.mark.parametrize(
    ("forward", "factor", "words"),
    [
        (lambda w: np.sin(w).mean(), 7 / 6, "divided by 6 in place of 7"),
        (lambda w: 0.3 / 7 * np.sin(w).sum(), 7, "a division by 7 is left out"),
        (lambda w: (np.sin(w) / np.sqrt(5)).sum(), np.sqrt(5), "division by 2.236 is left out"),
        (lambda w: np.sin(w).sum(), 3.3, "a constant has slipped in or out."),
        (lambda w: np.sin(w).mean(), 0.01, "perhaps a learning rate"),
    ],
)
def test_a_learning_rate_is_offered_only_where_nothing_fits_better(forward, factor, words):
    [w] = leaves((7,))
    (loss := forward(w)).backward()
    text = by_numbers(loss, {w: factor * w.grad}).text.lower()
    assert words in text and ("learning rate" in text) == (factor < 1)


def test_unnamed_data_in_a_quoted_line_is_explained():
    [w] = leaves((7,))
    text = by_numbers((w * data(7)).sum(), {"w": -data(7)}, names={"w": w}).text
    assert "    dw = c1" in text and "    # c1" in text


@pytest.mark.parametrize("is_boxed", [True, False])
@pytest.mark.parametrize(
    ("used", "code", "words"),
    [
        (lambda s: s, "wrong_operand", "The logits are used in place of the probabilities"),
        (np.exp, "wrong_operand", "bare exponentials"),
        (lambda s: np.exp(s) / np.exp(s).sum(0), "wrong_reduction", "along axis 0"),
    ],
)
def test_what_stands_for_the_probabilities_is_named(is_boxed, used, code, words):
    x, (W, b) = data(6, 3), leaves((3, 4), (4,))
    s = x @ W + b
    written_out = -(ONEHOT * np.log(ag.softmax(s, axis=1))).sum() / 6
    error = (used(s.data) - ONEHOT) / 6
    loss = nn.cross_entropy(s, LABELS) if is_boxed else written_out
    verdict = by_numbers(loss, {"W": x.T @ error, "b": error.sum(0)}, names=locals())
    assert verdict.marks == {"W": "wrong", "b": "follows"}
    assert verdict.mistake == code and words in verdict.text


def test_a_loop_that_runs_forwards_in_time_is_named():
    xs, ys, (U, W) = data(4, 5, 3), data(4, 5, 2), leaves((3, 2), (2, 2))
    hs, loss = [np.zeros((5, 2))], 0
    for t in range(4):
        hs.append(np.tanh(xs[t] @ U + hs[t] @ W))
        loss = loss + (hs[-1] * ys[t]).sum()
    states, dU, dW, carried = [hs[0], *(h.data for h in hs[1:])], 0, 0, 0
    for t in range(4):
        raw = (ys[t] + carried) * (1 - states[t + 1] ** 2)
        dU, dW, carried = dU + xs[t].T @ raw, dW + states[t].T @ raw, raw @ W.data.T
    verdict = by_numbers(loss, {"U": dU, "W": dW}, names={"U": U, "W": W})
    assert verdict.marks == {"U": "wrong", "W": "follows"} and "runs forwards" in verdict.text


def test_one_wrong_slope_is_not_told_as_two_mistakes_that_give_it_by_chance():
    [z] = leaves((5, 3))
    names = {"z": z}
    verdict = by_numbers(-np.log(ag.sigmoid(-z)).sum(), {z: ag.sigmoid(-z.data)}, names=names)
    assert (verdict.name, verdict.mistake) == ("z", "wrong_slope")
    assert "mixed up" in verdict.text and "Besides" not in verdict.text
    verdict = by_numbers(np.where(z > 0, z, 0.1 * z).sum(), {z: np.where(z.data > 0, 0.1, 1)})
    assert "branches" in verdict.text and "Besides" not in verdict.text
    verdict = by_numbers(((z - 0.1) ** 2).sum(), {z: 2 * z.data}, names=names)
    assert "computed from z, in place of" in verdict.text and "Besides" not in verdict.text


def test_a_verdict_explains_its_own_letters_and_writes_a_ramps_slope_plainly():
    x, A, [v] = data(4), data(4, 4), leaves((4,))
    verdict = by_numbers(
        np.sqrt(v**2 + 1).sum(), {v: v.data * np.sqrt(v.data**2 + 1)}, names={"v": v}
    )
    assert "Here z is `v**2 + 1`" in verdict.text
    assert "x * (v > 0)" in by_numbers((np.maximum(0, v) * x).sum(), {v: x}, names=locals()).text
    assert "not multiplied by A" in by_numbers((A @ v * x).sum(), {v: x}, names=locals()).text


def test_a_kernel_that_is_flipped_over_shifted_slices_is_named():
    K, g, [x] = data(4), data(6), leaves((9,))
    loss = (sum(K[k] * x[k : k + 6] for k in range(4)) * g).sum()
    assert by_numbers(loss, {x: np.convolve(g, K)})
    assert by_numbers(loss, {x: np.convolve(g, K[::-1])}).mistake == "untransposed_weights"


def test_slips_in_a_division_by_a_norm_are_named():
    g, [x] = data(5, 3), leaves((5, 3))
    square = (x * x).sum(1, keepdims=True)
    norm = np.sqrt(square)
    (loss := (x / norm * g).sum()).backward()
    names, n = {"x": x, "square": square, "norm": norm}, norm.data
    dnorm, over_all = -(g * x.data).sum(1, keepdims=True) / n**2, -(g * x.data).sum() / n**2
    for grads, words in [
        ({x: x.grad / n}, "divided by the square of"),
        ({norm: over_all}, "summed over every axis"),
        ({x: g / n + over_all * x.data / n}, "summed over every axis"),
        ({norm: dnorm, square: dnorm / (2 * n**2)}, "The root is left out"),
    ]:
        verdict = by_numbers(loss, grads, names=names)
        assert verdict.mistake and words in verdict.text, verdict
    # Without dnorm, a slip in the quotient gives the same numbers.
    verdict = by_numbers(loss, {square: dnorm / (2 * n**2)}, names=names)
    assert verdict.mistake is None and "y³" in verdict.text and "root is left out" in verdict.text


def test_a_lost_term_is_not_told_as_a_slip_that_cancels_it():
    g, [v] = data(5), leaves((5,))
    loss = (v * g).sum() + (np.exp(v) - v).sum()
    assert by_numbers(loss, {v: g}).mistake == "missing_path"


def test_data_that_the_graph_never_saw_may_stand_in_but_an_answer_may_not():
    A, X, g, [W] = data(6, 6), data(6, 3), data(6, 4), leaves((3, 4))
    verdict = by_numbers((A @ X @ W * g).sum(), {W: X.T @ g}, names=locals())
    assert verdict.mistake == "wrong_operand" and "multiplied by X in place of" in verdict.text
    guess = data(3, 4)
    assert by_numbers((W * np.cos(guess)).sum(), {W: guess}, names=locals()).mistake is None
    [s] = leaves((6, 4))
    error = g - g.mean(1, keepdims=True)
    loss = -(ONEHOT * np.log(ag.softmax(s, axis=1))).sum() / 6
    assert by_numbers(loss, {s: error / 6}, names=locals()).mistake is None


def test_a_mask_that_is_the_wrong_way_round_is_named():
    g, mask, [h] = data(6, 4), ONEHOT / 0.8, leaves((6, 4))
    verdict = by_numbers((h * mask * g).sum(), {h: g * (mask == 0) / 0.8}, names=locals())
    assert "the opposite of mask" in verdict.text


@pytest.mark.parametrize(
    ("forward", "slope", "code"),
    [
        (lambda z: np.where(z > 0, z, np.exp(z) - 1), lambda z: z > 0, "wrong_slope"),
        (np.abs, np.ones_like, "missing_slope"),
        (lambda z: z**2, lambda z: 2 * z**2, "wrong_slope"),
    ],
)
def test_of_two_ways_to_tell_one_wrong_slope_the_plainer_is_named(forward, slope, code):
    g, [z] = data(5, 3), leaves((5, 3))
    assert by_numbers((forward(z) * g).sum(), {z: g * slope(z.data)}).mistake == code


def test_a_line_that_starts_from_the_wrong_gradient_or_the_wrong_part_is_named():
    g, k, (x, y) = data(5, 6), data(5, 3), leaves((5, 3), (5, 3))
    loss = (np.concatenate([x, y], axis=1) * g).sum()
    assert "wrong end" in by_numbers(loss, {x: g[:, 3:]}).text
    [a] = leaves((5, 6))
    loss = (a[:, :3] * k).sum() + np.sin(a[:, 3:]).sum()
    assert "each other's place" in by_numbers(loss, {a: np.hstack([np.cos(a.data[:, 3:]), k])}).text
    u = x * y
    v = u @ data(3, 2)
    w = v @ data(2, 3)
    verdict = by_numbers((w * k).sum(), {x: k * y.data}, names={"x": x, "u": u, "v": v, "w": w})
    assert "dw is used where du is needed" in verdict.text


def test_a_slip_in_a_sum_to_one_number_is_not_told_as_a_constant():
    g, [s] = data(6), leaves((6,))
    p = ag.softmax(s)
    verdict = by_numbers((p * g).sum(), {s: p.data * (g - g.mean())})
    assert not verdict and verdict.mistake is None


def test_one_wrong_factor_is_not_told_as_two_in_neighbouring_steps():
    t, y, [z] = np.exp(data(9)), data(9) ** 2, leaves((9,))
    s = np.log(1 + np.exp(z))
    rate = s * t
    dz = (rate.data - y) * t * ag.sigmoid(z.data)
    verdict = by_numbers((rate - y * np.log(rate)).sum(), names=locals())
    assert (verdict.name, verdict.mistake) == ("z", None)


def test_nodes_without_names_get_their_lines_under_derives_names():
    a, b = leaves((3,), (3,))
    h = np.tanh(a * b)
    loss = (h**3).sum()
    text = by_numbers(loss, {b: 3 * h.data**2 * a.data}).text
    assert text.startswith("dx2 is wrong") and "dx2 = " in ag.derive(loss).code
    assert "It should be" in text and "* x1\n" in text
    assert "dtanh_4 = 3 * tanh_4**2" in by_numbers(loss, {h: 3 * h.data}).text
    assert by_numbers(loss, {b: b.data}, names={"x1": a}).name == "x2"


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (lambda p, y: p - 1, "1 is taken from every class"),
        (lambda p, y: p - y[:, None], "the label is taken from every class"),
        (lambda p, y: p - np.isin(range(4), y), "[:, y] in place of [range(n), y]"),
        (lambda p, y: (p - np.eye(4)[y]) * p * (1 - p), "p(1 − p) as well"),
    ],
)
def test_slips_in_a_cross_entropy_that_is_written_out(written, words):
    [s], y = leaves((6, 4)), LABELS % 3
    p = np.exp(s) / np.exp(s).sum(axis=1, keepdims=True)
    loss = -np.log(p[range(6), y]).mean()
    assert words in by_numbers(loss, {s: written(p.data, y) / 6}).text


def test_a_gradient_for_a_whole_row_in_place_of_its_pick():
    [logp] = leaves((6, 4))
    verdict = by_numbers(-logp[range(6), LABELS].mean(), {logp: np.full((6, 4), -1 / 6)})
    assert "were not picked" in verdict.text


@pytest.mark.parametrize(
    ("axis", "n", "code"), [(0, 7, "wrong_reduction"), (1, 5, "constant_factor")]
)
def test_batch_norms_formula_half_changed_for_layer_norm(axis, n, code):
    [x], g = leaves((5, 7)), data(5, 7)
    sd = np.sqrt(x.var(axis=1, keepdims=True))
    y = (x - x.mean(axis=1, keepdims=True)) / sd
    common = g.sum(axis, keepdims=True) + y.data * (g * y.data).sum(axis, keepdims=True)
    assert by_numbers((y * g).sum(), {x: (g - common / n) / sd.data}).mistake == code


def test_a_lost_minus_inside_a_sigmoid_is_not_blamed_on_its_exp():
    U, v = leaves((9, 4), (4,))
    near, far = U[2] @ v, U[[5, 0, 7]] @ v
    loss = -np.log(1 / (1 + np.exp(-near))) - np.log(1 / (1 + np.exp(far))).sum()
    dv = -ag.sigmoid(-near.data) * U.data[2] + ag.sigmoid(-far.data) @ U.data[[5, 0, 7]]
    assert "σ and 1 − σ are mixed up" in by_numbers(loss, names=locals()).text


def test_a_mask_is_not_blamed_for_a_relu_that_stands_in_for_its_slope():
    [s], keep = leaves((6, 4)), 1 - ONEHOT
    margins = np.maximum(0, s + 1) * keep
    verdict = by_numbers(margins.sum(), {s: margins.data}, names=locals())
    assert "relu itself" in verdict.text and verdict.mistake == "wrong_slope"


def test_a_mean_that_is_taken_at_the_weights_is_told_as_a_convention():
    X, Y, [W] = data(3, 8), data(2, 8), leaves((2, 3))
    Z = W @ X
    loss = ((Z - Y) ** 2).sum() / 8
    dZ = 2 * (Z.data - Y)
    dW = dZ @ X.T / 8
    assert "some courses" in by_numbers(loss, names=locals()).text
    dW = dZ @ X.T
    assert "some courses" not in by_numbers(loss, names=locals()).text


def test_the_slope_of_another_layer_is_named_though_it_only_broadcasts():
    verdict = checked(("A1**2", "np.tanh(Z2) ** 2"), without=["dZ1", "dZ2"])
    assert verdict.mistake == "wrong_slope" and "computed from Z2" in verdict.text
    assert verdict.marks["b1"] == "follows"


@pytest.mark.parametrize("factor", ["dW2", "np.cos(W2)"])
def test_the_advice_has_the_line_of_a_step_that_was_not_answered(factor):
    assert "    dA1 = W2.T @ dZ2" in checked(("= W2.T", f"= {factor}.T")).text.splitlines()


def test_the_whole_gradient_to_each_tied_element_is_named():
    x = ag.Tensor([[3.0, 1.0], [0.0, 3.0]], requires_grad=True)
    assert "must share it" in by_numbers(x.max(), {x: np.eye(2)}).text


def test_an_lstm_without_its_four_slopes_has_one_mistake():
    rng = np.random.default_rng(0)
    xs, dhs = rng.normal(size=(2, 5, 3)), rng.normal(size=(2, 5, 4))
    Ws = [ag.Tensor(rng.normal(size=(7, 4)) / 2, requires_grad=True) for _ in range(4)]
    h, c, loss, cache = ag.Tensor(np.zeros((5, 4))), ag.Tensor(np.zeros((5, 4))), 0, []
    for x, dh in zip(xs, dhs, strict=True):
        both, before = np.concatenate([x, h], axis=1), c
        i, f, o, g = *(ag.sigmoid(both @ W) for W in Ws[:3]), np.tanh(both @ Ws[3])
        c = f * c + i * g
        h = o * np.tanh(c)
        loss += (h * dh).sum()
        cache.append([node.data for node in (both, before, i, f, o, g, c)])
    dWs, dh, dc = np.zeros((4, 7, 4)), 0, 0
    for (both, before, i, f, o, g, c), own in zip(cache[::-1], dhs[::-1], strict=True):
        dc = dc + (dh + own) * o * (1 - np.tanh(c) ** 2)
        dzs = np.array([dc * g, dc * before, (dh + own) * np.tanh(c), dc * i])
        dWs += both.T @ dzs
        dh, dc = sum(dz @ W.data[3:].T for dz, W in zip(dzs, Ws, strict=True)), dc * f
    verdict = by_numbers(loss, {"Ws": dWs}, names={"Ws": Ws})
    assert verdict.mistake == "missing_slope" and "all left out" in verdict.text
    assert list(verdict.marks.values()) == ["wrong", "follows", "follows", "follows"]


def test_once_the_work_is_spent_the_first_mistake_is_placed_and_the_rest_is_undecided():
    rng = np.random.default_rng(0)
    Ws = [
        ag.Tensor(np.linalg.qr(rng.normal(size=(3, 3)))[0], requires_grad=True) for _ in range(60)
    ]
    h = functools.reduce(lambda h, W: np.tanh(h @ W), Ws, rng.normal(size=(2, 3)))
    key = AnswerKey(h.sum(), {"Ws": Ws})
    report = key.mark({"Ws": rng.normal(size=(60, 3, 3))}, seconds=0.05)
    assert list(report.marks.values()) == ["wrong"] + 59 * ["undecided"]
    assert key.graph.spent < 0.6
