"""A recurrence comes out as a loop that runs backwards, and holds for other numbers."""

import os
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn

from ..graphs import tracked
from .fresh import assert_holds_for_other_numbers, by_names, given, lines, run


def rnn(length):
    @given(xs=(length, 2, 4), h0=(2, 5), Wx=(4, 5), Wh=(5, 5))
    def build(xs, h0, Wx, Wh):
        h = h0
        for t in range(length):
            h = ag.tanh(xs[t] @ Wx + h @ Wh)
        return {"E": (h**2).sum(), "xs": xs, "h0": h0, "Wx": Wx, "Wh": Wh, "h": h}

    return build


def test_sixty_turns_are_one_loop_forwards_and_one_back():
    assert lines(rnn(60), tolerance=1e-6) == [
        "h_at = {-1: h0}",
        "for t in range(60):",
        "    h_at[t] = np.tanh(xs[t] @ Wx + h_at[t - 1] @ Wh)  # xs[t]: recognised by value",
        "dh_at = {}",
        "dWx = np.zeros(Wx.shape)",
        "dWh = np.zeros(Wh.shape)",
        "dh_next = 2 * h",
        "for t in reversed(range(60)):",
        "    dh_at[t] = dh_next",
        "    dh_pre = dh_at[t] * (1 - h_at[t] ** 2)",
        "    dWx += xs[t].T @ dh_pre",
        "    dWh += h_at[t - 1].T @ dh_pre",
        "    dh_next = dh_pre @ Wh.T",
        "dh = dh_at[59]",
    ]


def test_the_mathematics_and_the_exercise_keep_the_loop():
    E, names = rnn(5)(0)
    d = ag.derive(E, names=names)
    assert "for t = 4, …, 0:" in str(d) and "δWh += h[t − 1]ᵀ δh_pre" in str(d)
    assert "for t in reversed(range(5)):\n    dh_at[t] = ...\n" in d.exercise
    assert "    dWh += ..." in d.exercise and r"h_{t - 1}" in d.latex


def test_two_turns_are_written_out():
    assert lines(rnn(2))[-1] == "dWh = h0.T @ dh_1_pre + h_1.T @ dh_pre"


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("length", [2, 40])
def test_a_scan_is_a_loop(length, reverse):
    @given(xs=(length, 3), b=(3,), W=(3, 3))
    def build(xs, b, W):
        h, ys = ag.scan(lambda h, x: (ag.tanh(W @ h / 4 + x), h * x), b, xs, reverse=reverse)
        E = (h**2).sum() + ag.sin(ys).sum()
        return locals()

    assert ("for t in reversed(range(40)):" in lines(build)) == (length == 40)


def test_a_scan_too_long_to_open_is_a_function_in_the_scope():
    W = tracked(0.5)
    h, _ = ag.scan(lambda h, _: (ag.sin(W * h + 1), None), tracked(1.0), length=8000)
    d = ag.derive(h, names={"W": W})
    h.backward()
    assert run(d.code, d.scope)["dW"] == pytest.approx(W.grad) and "scan_gradients" in d.code


def characters(seed):
    rng = np.random.default_rng(seed)
    Wx, Wh, Wy = (tracked(rng.normal(size=shape)) for shape in ((5, 4), (5, 5), (4, 5)))
    xs, targets = list(rng.normal(size=(6, 4, 1))), rng.permutation([0, 1, 1, 3, 2, 0])
    hs, ys, ps, E = {-1: rng.normal(size=(5, 1))}, {}, {}, 0
    for t in range(6):
        hs[t] = np.tanh(Wx @ xs[t] + Wh @ hs[t - 1])
        ys[t] = Wy @ hs[t]
        ps[t] = np.exp(ys[t]) / np.sum(np.exp(ys[t]))
        E += -np.log(ps[t][targets[t], 0])
    return E, locals()


def test_lists_of_states_are_read_as_they_are_and_their_gradients_are_by_turn():
    E, names = characters(0)
    d = assert_holds_for_other_numbers(characters)
    assert {
        "    dys[t] = ps[t] - onehot",
        "    dhs[t] = Wy.T @ dys[t] + dhs_next",
        "    dWh += dhs_pre @ hs[t - 1].T",
    } <= set(d.code.splitlines())
    E, names = characters(1)
    E.backward()
    found = run(d.code, by_names(d, names))
    for t in range(6):
        assert_allclose(found["dhs"][t], names["hs"][t].grad)


@pytest.mark.parametrize("width", [3, 40], ids=["small", "large"])
@pytest.mark.parametrize("reads", [False, True], ids=["written", "read"])
def test_states_may_be_kept_in_an_array(width, reads):
    @given(x=(2, 9, width), W=(width, width))
    def build(x, W):
        H, h = ag.Tensor(np.zeros(x.shape)), np.zeros((2, width))
        for t in range(9):
            h = np.tanh(x[:, t] + (H[:, t - 1] if reads and t else h) @ W / width)
            H[:, t] = h
        return {"E": (H**2).sum(), "x": x, "W": W, "H": H}

    code = assert_holds_for_other_numbers(build, names_suffice=not reads).code
    assert reads or " = dH[:, t] + dh_next\n" in code, code


@pytest.mark.parametrize("layer", ["LSTM", "GRU", "RNN"])
def test_our_recurrent_layers_are_short_loops(layer):
    def build(seed):
        model = getattr(nn, layer)(3, 4, num_layers=2, seed=seed)
        x = np.random.default_rng(seed).normal(size=(10, 2, 3))
        weights = {f"W{i}": x for i, x in enumerate(model.parameters())}
        return ag.sin(model(x)[0]).sum(), {"x": x, **weights}

    found = lines(build)
    assert found.count("for t in reversed(range(10)):") == 2 and len(found) < 80


def lstm(state, x, Wx, Wh):
    z = x @ Wx + state[0] @ Wh
    a, b, c = (1 / (1 + np.exp(-z[k : k + 2])) for k in (0, 2, 4))
    memory = np.tanh(z[6:]) * a + b * state[1]
    return c * np.tanh(memory), memory


@pytest.mark.parametrize("scanned", [False, True])
def test_an_lstm_with_no_names_of_its_own_gets_the_textbooks(scanned):
    @given(xs=(4, 3), Wx=(3, 8), Wh=(2, 8))
    def build(xs, Wx, Wh):
        state = np.zeros(2), np.zeros(2)
        if scanned:
            state, _ = ag.scan(lambda state, x: (lstm(state, x, Wx, Wh), None), state, xs)
        for x in () if scanned else xs:
            state = lstm(state, x, Wx, Wh)
        return {"E": ag.sin(state[0]).sum(), "xs": xs, "Wx": Wx, "Wh": Wh}

    assert {
        "    c_at[t] = g_at[t] * i_at[t] + f_at[t] * c_at[t - 1]",
        "    h_at[t] = o_at[t] * np.tanh(c_at[t])",
        "    dWx += np.outer(xs[t], dz_t)",
        "    dc_next = dc_t * f_at[t]",
    } <= set(lines(build))


def test_a_grus_gates_have_their_usual_letters():
    model, x = nn.GRU(3, 4, seed=0), np.random.default_rng(0).normal(size=(3, 2, 3))
    text = str(ag.derive(model(x)[0].sum(), names=locals()))
    assert "h[t] = (1 − z[t]) ⊙ n[t] + z[t] ⊙ h[t − 1]" in text and "r[t] = σ(" in text


def test_a_loop_over_rows_reads_them_by_turn_though_the_last_has_a_name():
    @given(xs=(4, 3), W=(3, 3))
    def build(xs, W):
        h = np.zeros(3)
        for x in xs:
            h = np.tanh(W @ h + x)
        E = h.sum()
        return locals()

    assert "np.tanh(W @ h_at[t - 1] + xs[t])" in assert_holds_for_other_numbers(build).code


def test_a_value_that_a_loop_leaves_has_its_gradient_under_its_own_name():
    def build(seed):
        k, x, v = ag.Value(0.3 + seed), 1.0, 0.0
        for _ in range(9):
            v = v - k * x / 8
            x = x + v / 8
        return x * x, {"k": k, "x": x, "v": v}

    assert any(line.startswith("dx = ") for line in lines(build))


def test_a_loop_is_not_counted_against_the_limit():
    w = h = ag.Value(0.9)
    for _ in range(700):
        h = (h * w + 0.5).tanh()
    d = ag.derive(h, names={"w": w})
    h.backward()
    assert run(d.code, d.scope)["dw"] == pytest.approx(w.grad) and len(d.code) < 1000


STEPS = [
    lambda a, b, n: np.tanh(a @ n["W"] + b),
    lambda a, b, n: a * ag.sigmoid(b) + n["b"],
    lambda a, b, n: np.where(a > 0, a, 0.1 * b),
    lambda a, b, n: np.maximum(a @ n["W"].T, b) / 2,
    lambda a, b, n: ag.softmax(a) + np.exp(b) / np.exp(b).sum(0),
    lambda a, b, n: a - b.mean(0) + n["xs"][n["t"]],
    lambda a, b, n: np.concatenate([a[:, 1:], n["Ws"][n["t"], :, :1]], 1) + b / 2,
    lambda a, b, n: ag.leaky_relu(a) * 0.9 ** n["t"] + n["W"][n["y"][n["t"]]],
    lambda a, b, n: a + nn.cross_entropy(b, n["y"][[n["t"], 0]]) * n["b"],
    lambda a, b, n: a * n["rows"][n["t"]] + ag.sin(b),
]


@pytest.mark.parametrize("program", range(int(os.environ.get("STRESS", "10"))))
def test_a_random_loop(program):
    def build(seed):
        rng, numbers = random.Random(program), np.random.default_rng([program, seed])
        length = rng.choice([3, 4, 9])
        names = {"xs": numbers.normal(size=(length, 2, 3)), "y": np.arange(length) ** 2 % 3}
        shapes = {"W": (3, 3), "b": (3,), "Ws": (length, 2, 3), "h0": (2, 3)}
        names |= {name: tracked(numbers.normal(size=shape) / 2) for name, shape in shapes.items()}
        names["rows"] = [tracked(numbers.random(3)) for _ in range(length)]
        states = [rng.choice([names["h0"], names["h0"] * 2, np.zeros((2, 3))]) for _ in range(2)]
        body = [(rng.choice(STEPS), rng.randrange(2 + i), rng.randrange(2 + i)) for i in range(3)]
        kept, loss, turns = rng.choice([2, 3, 4]), 0.0, []
        for t in range(length):
            values = list(states)
            for step, a, b in [(STEPS[0], 0, 1), *body]:
                values.append(step(values[a], values[b], names | {"t": t}))
            states = [values[-1], values[2]]
            turns.append(values[kept])
            loss = loss + (values[kept] ** 2).sum() if program % 2 else loss
        names |= {f"v{i}": x for i, x in enumerate(values) if rng.random() < 0.4}
        names |= {"turns": turns} if rng.random() < 0.3 else {}
        ends = [loss, ag.sin(states[0]).sum(), rng.choice([0.0, ag.cos(ag.stack(turns)).sum()])]
        return sum(ends), names

    assert_holds_for_other_numbers(build, names_suffice=False, tolerance=1e-8)


def test_a_scan_within_a_scan_that_starts_from_a_float():
    def build(seed):
        X, w = np.random.default_rng(seed).normal(size=(2, 5, 4))
        w = ag.Tensor(w[0], requires_grad=True)

        def row(total, x):
            return ag.scan(lambda s, u: (np.sin(s) + u, None), total, x * w)[0], None

        return ag.scan(row, 0.0, X)[0], {"w": w, "X": X}

    assert_holds_for_other_numbers(build, names_suffice=False)
