"""Each mistake is made here as a student would make it, on random networks."""

import numpy as np
import pytest

import nn

from ..oracle import sigmoid


def by_hand(weights, biases, x, y, mistake=None):
    """The δ's and weight gradients, with one sample a column."""
    z, a = [], [x]
    for w, b in zip(weights, biases, strict=True):
        z.append(w @ a[-1] + b[:, None])
        a.append(sigmoid(z[-1]))
    error, deltas, grads = 2 * (a[-1] - y), [], []
    error = {"flipped_sign": -1, "missing_factor_2": 0.5, "extra_mean": 1 / y.size}.get(
        mistake, 1
    ) * error
    for i, w in reversed(list(enumerate(weights))):
        at = a[i + 1] if mistake == "slope_at_activation" else z[i]
        delta = error if mistake == "missing_slope" else error * sigmoid(at) * sigmoid(-at)
        deltas.insert(0, delta)
        grads.insert(0, delta @ a[i].T)
        w = w - 0.7 * grads[0] if mistake == "updated_weights" else w
        w = w.T if mistake == "untransposed_weights" and len(w) == len(w.T) else w
        error = w.T @ (error if mistake == "rashid_shortcut" else delta)
    if mistake == "reversed_layers":
        return deltas[::-1], grads[::-1]
    return deltas, [g.T for g in grads] if mistake == "transposed_gradient" else grads


def case(seed, mistake=None, **options):
    rng = np.random.default_rng(seed)
    sizes = rng.permutation([3, 4, 5, 3])[: 3 + seed // 2]
    if mistake == "untransposed_weights" or seed % 4 == 0:
        sizes[:] = sizes[0]
    model, samples = nn.MLP(sizes, seed=rng), (7, 1, 1, 7)[seed]
    state = {name: rng.normal(size=x.shape) for name, x in model.state_dict().items()}
    model.load_state_dict(state)
    x, y, arrays = (
        rng.normal(size=(sizes[0], samples)),
        rng.random((sizes[-1], samples)),
        [*state.values()],
    )
    explanation = nn.explain(model, x, y, samples="columns", **options)
    return explanation, *by_hand(arrays[::2], arrays[1::2], x, y, mistake)


def rounded(arrays, decimals):
    return arrays if decimals is None else [x.round(decimals) for x in arrays]


# Square and not, with two layers and three, for one sample and for several.
every_network = pytest.mark.parametrize("seed", range(4))
both_precisions = pytest.mark.parametrize("decimals", [None, 4])
AT_THE_OUTPUT = ["flipped_sign", "missing_factor_2", "extra_mean", "missing_slope"]
AT_THE_OUTPUT += ["slope_at_activation", "reversed_layers", "transposed_gradient"]
IN_HIDDEN_LAYERS = ["untransposed_weights", "updated_weights", "rashid_shortcut"]


@every_network
@both_precisions
def test_a_right_answer_is_ok(seed, decimals):
    explanation, deltas, grads = case(seed)
    verdict = explanation.check(
        deltas=rounded(deltas, decimals),
        weight_grads=rounded(grads, decimals),
        bias_grads=rounded([d.sum(1) for d in deltas], decimals),
        decimals=decimals,
    )
    assert verdict and (verdict.ok, verdict.layer, verdict.mistake) == (True, None, None)


@pytest.mark.parametrize(("seed", "decimals"), [(0, None), (1, 4), (2, None), (3, 4)])
@pytest.mark.parametrize("mistake", AT_THE_OUTPUT + IN_HIDDEN_LAYERS)
def test_each_mistake_is_named_with_its_layer(seed, decimals, mistake):
    explanation, deltas, grads = case(seed, mistake)
    answers = {"weight_grads": grads} | ({} if "gradient" in mistake else {"deltas": deltas})
    for name, arrays in answers.items():
        verdict = explanation.check(**{name: rounded(arrays, decimals)}, decimals=decimals)
        layer = len(grads) - (mistake in IN_HIDDEN_LAYERS)
        assert (bool(verdict), verdict.mistake, verdict.layer) == (False, mistake, layer), verdict


@pytest.mark.parametrize(("seed", "factor"), [(0, -0.5), (1, 0.037), (2, -0.5), (3, 0.037)])
@pytest.mark.parametrize("mistake", IN_HIDDEN_LAYERS)
def test_a_common_constant_is_told_and_the_search_goes_on(seed, mistake, factor):
    explanation, deltas, _ = case(seed, mistake)
    verdict = explanation.check(deltas=[factor * d for d in deltas])
    assert verdict.layer == len(deltas) and f"{factor} times" in verdict.text
    words = {"untransposed_weights": "transpose", "updated_weights": "updated"}
    assert words.get(mistake, "Rashid") in verdict.text


@every_network
def test_the_means_missing_one_over_n_is_named(seed):
    explanation, deltas, _ = case(seed, loss=nn.mse_loss)
    assert explanation.check(deltas=deltas).mistake == "missing_mean"


@every_network
@both_precisions
def test_a_slip_of_the_pen_is_located_but_not_named(seed, decimals):
    explanation, deltas, _ = case(seed)
    deltas[0][1, 0] += 0.05
    verdict = explanation.check(deltas=rounded(deltas, decimals), decimals=decimals)
    assert (verdict.ok, verdict.layer, verdict.mistake) == (False, 1, None)
    assert "cannot name the cause" in verdict.text


@every_network
@pytest.mark.parametrize(
    "written", [lambda x: x.round(4), np.vectorize(lambda x: float(f"{x:.5g}"))]
)
def test_rounding_that_was_not_declared_is_never_blamed(seed, written):
    explanation, deltas, _ = case(seed)
    verdict = explanation.check(deltas=list(map(written, deltas)))
    assert verdict.mistake is None and "undecided" in verdict.text


def test_a_layer_too_small_for_the_decimals_is_undecided():
    explanation = nn.explain(nn.MLP([1] * 9, seed=0), [1.0], [1.0])
    verdict = explanation.check(deltas=[x.delta.round(4) for x in explanation.layers], decimals=4)
    assert (verdict.ok, verdict.mistake) == (False, None) and "too coarse" in verdict.text


def test_the_worked_example_on_paper():
    model = nn.ScalarMLP([1, 1, 1], bias=False)
    model.load_state_dict({name: [[1.0]] for name in model.state_dict()})
    check = nn.explain(model, [1.0], [1.0]).check
    assert check(deltas=[-0.0280, -0.1426], weight_grads=[-0.0280, -0.1042], decimals=4)
    assert check(a_grads=[[-0.1426], [-0.6500]], decimals=4)
    assert check(deltas=[0.0140, 0.0713], decimals=4).mistake == "flipped_sign"
    assert check(deltas=[-0.1426, -0.1426], decimals=4).mistake == "missing_slope"
    assert check(deltas=[-0.1278, -0.1426], decimals=4).mistake == "rashid_shortcut"
    assert check(deltas=[-0.0500, -0.1426], decimals=4).mistake is None


def tiny(w1, w2, **options):
    model = nn.MLP([len(w1[0]), len(w1), len(w2)], bias=False, **options)
    model.load_state_dict({"layers.0.weight": w1, "layers.1.weight": w2})
    return model


@pytest.mark.parametrize("seed", range(27))
def test_work_that_rounds_every_step_is_never_blamed(seed):
    rng, x = np.random.default_rng(seed), np.array([10.0, 20.0]) / (1 + seed % 9)
    w1, w2 = rng.normal(0, 0.3, (2, 2)).round(1), rng.normal(size=(1, 2)).round(1)
    a1 = sigmoid((w1 @ x).round(4)).round(4)
    a2 = sigmoid((w2 @ a1).round(4)).round(4)
    delta2 = (2 * (a2 - 1) * (a2 * (1 - a2)).round(4)).round(4)
    delta1 = ((w2.T @ delta2).round(4) * (a1 * (1 - a1)).round(4)).round(4)
    grads = rounded([np.outer(delta1, x), np.outer(delta2, a1)], 4)
    check = nn.explain(tiny(w1, w2), x, [1]).check
    verdict = check(deltas=[delta1, delta2], weight_grads=grads, decimals=4)
    assert verdict.ok or set(verdict.marks.values()) <= {"right", "undecided"}


def test_either_side_of_a_kink_will_do():
    check = nn.explain(tiny([[0.1, -0.3]], [[1.0]], activation="relu"), [3, 1], [1]).check
    assert check(deltas=[0, -2]) and check(deltas=[-2, -2]) and not check(deltas=[-1, -2])


def test_a_fitted_cause_is_only_a_guess_on_too_few_numbers():
    check = nn.explain(tiny([[1.0]], [[1.0]]), [1], [1]).check
    assert check(deltas=[-0.0084, -0.0428], decimals=4).mistake == "constant_factor"
    verdict = check(deltas=[-0.0295, -0.1426], decimals=4)
    assert verdict.mistake is None and "guess: The weights were updated" in verdict.text


def test_cross_entropy_has_no_factor_two_to_miss():
    model = nn.MLP([2, 3, 3], activation="tanh", seed=0)
    explanation = nn.explain(model, [[1, 2], [2, 1]], [1, 0], loss=nn.cross_entropy)
    assert (
        explanation.check(deltas=[x.delta / 2 for x in explanation.layers]).mistake == "extra_mean"
    )


def test_incomplete_answers_fail():
    explanation, deltas, _ = case(1)
    with pytest.raises(ValueError, match="nothing to judge"):
        explanation.check()
    for given in ([], deltas[1:], [None, *deltas[1:]]):
        assert explanation.check(deltas=given).mistake == "missing_layer"
    assert explanation.check(deltas=[deltas[0] * np.nan, *deltas[1:]]).mistake == "not_finite"
    assert explanation.check(deltas=[np.ones(99), *deltas[1:]]).mistake == "wrong_shape"
    assert not explanation.check(deltas=[0 * d for d in deltas])


def test_a_layer_that_may_only_inherit_an_unknown_mistake_is_not_passed_over():
    rng = np.random.default_rng(0)
    model = nn.MLP([3, 4, 2], seed=0)
    explanation = nn.explain(model, rng.normal(size=(30, 3)), rng.uniform(size=(30, 2)))
    verdict = explanation.check(weight_grads=[rng.normal(size=s) for s in [(4, 3), (2, 4)]])
    assert (verdict.layer, verdict.mistake) == (2, None)
    assert "dW1 is off too" in verdict.text
