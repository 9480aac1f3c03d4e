"""Which of a person's variables are answers, and that none is passed over in silence."""

import numpy as np
import pytest

import autograd_lite as ag

from .coursework import leaf, worked

LATER = ["dZ1", "db1"]


def test_a_pytorch_tensor_is_judged():
    torch = pytest.importorskip("torch")
    names = worked(without=LATER)
    for dtype in (torch.float64, torch.float32):
        right = torch.tensor(names["dW1"], dtype=dtype, requires_grad=True)
        assert ag.check(names["L"], names=names | {"dW1": right}).marks["W1"] == "right"
        assert ag.check(names["L"], names=names | {"dW1": -right}).mistake == "flipped_sign"
    rows = list(torch.tensor(names["dW1"]))
    assert ag.check(names["L"], {"W1": rows}, names=names)


@pytest.mark.parametrize("spelling", ["dLdW1", "dL_dW1", "dE_dW1", "dJ_dW1", "nabla_W1"])
def test_an_answer_may_be_a_list_and_be_spelled_as_a_quotient(spelling):
    names = worked(without=LATER)
    names[spelling] = (-names.pop("dW1")).tolist()
    verdict = ag.check(names["L"], names=names)
    assert verdict.name == "W1" and verdict.text.startswith(f"{spelling} is wrong")


def test_a_local_derivative_is_no_gradient_of_the_loss():
    w = ag.Value(2.0)
    L = w * 3
    E = L**2
    dL_dw, dE_dw = 3.0, 36.0
    verdict = ag.check(E, names=locals())
    assert verdict.marks == {"w": "right"}


@pytest.mark.parametrize("spelling", ["dw1", "dW_1", "gradW1", "gW1", "delta1", "W1grad"])
def test_what_looks_like_an_answer_and_matches_no_node_is_listed(spelling):
    names = worked(without=LATER)
    names[spelling] = -names.pop("dW1")
    for given in (names[spelling], names[spelling].tolist()):
        text = ag.check(names["L"], names=names | {spelling: given}).text
        assert f"no node has a name to match: {spelling}." in text


def test_answers_in_a_dict_that_match_no_node_are_listed():
    names = worked(without=LATER)
    loose = {"grads": {"dW1": -names.pop("dW1")}}
    assert "match: grads." in ag.check(names["L"], names=names | loose).text
    names = {"p": {"W1": names["W1"], "W2": names["W2"]}, "L": names["L"], "dW2": names["dW2"]}
    names["dp"] = {"dW2": names.pop("dW2"), "dw1": loose["grads"]["dW1"]}
    assert "match: dp['dw1']." in ag.check(names["L"], names=names).text


def test_an_answer_finds_its_node_in_a_dict_of_parameters():
    names = worked()
    names["parameters"] = {name: names.pop(name) for name in ("W1", "b1", "W2", "b2")}
    assert ag.check(names["L"], names=names | {"db1": -names["db1"]}).name == "b1"


def test_data_and_settings_are_not_listed():
    names = worked() | {"data": np.ones((3, 7)), "depth": 2, "decay": 0.9, "device": "cpu"}

    class Lazy:
        __len__ = __getitem__ = pytest.fail

    names["ds"] = Lazy()
    names["grads"] = {"dW1": names["dW1"]}
    assert ag.check(names["L"], names=names).text.count("\n") == 0


@pytest.mark.parametrize("unreadable", ["todo", object(), [[1.0, 2.0], [3.0]], {1.0}, 1j])
def test_an_answer_that_cannot_be_read_is_an_error(unreadable):
    names = worked() | {"dW1": unreadable}
    with pytest.raises((TypeError, ValueError), match="dW1 is not an array of numbers"):
        ag.check(names["L"], names=names)


def test_a_key_may_be_spelled_as_a_variable_that_is_in_names_too():
    names = worked()
    assert ag.check(names["L"], {"dW2": names["dW2"]}, names=names).marks == {"W2": "right"}
    w = leaf([1, 2])
    dw = 2 * w
    assert ag.check((w**2).sum(), {"dw": dw}, names=locals())
