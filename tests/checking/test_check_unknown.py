"""A mistake that has no name is marked once, and is placed only as far as the numbers show."""

import numpy as np
import pytest

import autograd_lite as ag


def network(samples):
    """The loss, the names, and a backward pass in which any step may be spoilt."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(samples, 5)), rng.normal(size=(samples, 3))
    shapes = (5, 4), (4,), (4, 3), (3,)
    W1, b1, W2, b2 = (ag.Tensor(rng.normal(size=s) / 2, requires_grad=True) for s in shapes)
    h = np.tanh(z := x @ W1 + b1)
    out = h @ W2 + b2

    def backward(*spoilt):
        def step(name, g):
            return g * rng.uniform(0.2, 3, g.shape) if name in spoilt else g

        dout = step("out", 2 * (out.data - y))
        dz = step("z", dout @ W2.data.T * (1 - h.data**2))
        grads = {"W2": h.data.T @ dout, "b2": dout.sum(0), "W1": x.T @ dz, "b1": dz.sum(0)}
        return {name: step(name, g) for name, g in grads.items()} | {"z": dz}

    names = {"x": x, "W1": W1, "b1": b1, "z": z, "h": h, "W2": W2, "b2": b2, "out": out}
    return ((out - y) ** 2).sum(), names, backward


@pytest.mark.parametrize(
    ("samples", "spoilt", "marks", "words"),
    [
        (3, ["out"], "wrong follows follows follows", "in dout or before"),
        (3, ["z"], "right right wrong follows", "in dz or before"),
        (40, ["out"], "wrong undecided undecided undecided", "perhaps only because of this"),
        (3, ["W2", "W1"], "wrong right wrong right", "dW1 is wrong. The check cannot"),
        (40, ["W2", "z"], "wrong right wrong undecided", "db1 is off too"),
        (3, ["W1", "b1"], "right right wrong undecided", "dW1 is wrong. The check cannot"),
    ],
)
def test_the_weights_behind_an_unknown_mistake(samples, spoilt, marks, words):
    loss, names, backward = network(samples)
    grads = backward(*spoilt)
    del grads["z"]
    verdict = ag.check(loss, grads, names=names)
    assert verdict.marks == dict(zip(grads, marks.split(), strict=True))
    assert not verdict and verdict.mistake is None and words in verdict.text


def test_answers_that_are_made_from_a_wrong_one_do_not_move_the_blame_before_it():
    loss, names, backward = network(3)
    grads = backward("z")
    verdict = ag.check(loss, {name: grads[name] for name in ("z", "W1", "b1")}, names=names)
    assert verdict.text.startswith("dz is wrong. The check cannot name the cause.")


def test_two_unrelated_answers_do_not_share_a_mistake_because_each_sums_to_zero():
    rng = np.random.default_rng(0)
    x, G = rng.normal(size=(9, 3)), rng.normal(size=(9, 4))
    W, b = (ag.Tensor(rng.normal(size=s), requires_grad=True) for s in [(3, 4), (4,)])
    p = ag.softmax(x @ W + b, axis=1)
    dW, db = (g - g.mean(-1, keepdims=True) for g in (rng.normal(size=(3, 4)), rng.normal(size=4)))
    verdict = ag.check((p * G).sum(), names=locals())
    assert verdict.marks == {"W": "wrong", "b": "undecided"}


def test_a_constant_on_one_of_several_ways_is_not_blamed_for_a_factor_on_all():
    w = ag.Tensor(np.random.default_rng(0).normal(size=(3, 5)), requires_grad=True)
    (loss := np.sin(w + (0.5 * np.cos(w)) + np.tanh(w).mean(1, keepdims=True)).sum()).backward()
    verdict = ag.check(loss, {w: 2 * w.grad})
    assert verdict.mistake == "constant_factor" and "0.5" not in verdict.text.splitlines()[0]
