"""A verdict is plain data, and its hints give away more and more."""

import dataclasses
import json

import pytest

from autograd_lite.checking import Verdict
from autograd_lite.checking.verdict import Edit, Fault, Report

from .corpus.measuring import outcome
from .corpus.networks import TANH_COLUMNS
from .coursework import checked


@pytest.mark.parametrize("mistake", TANH_COLUMNS.mistakes, ids=lambda x: x.wrong)
def test_the_first_two_hints_hold_no_formula(mistake):
    verdict = outcome(TANH_COLUMNS, mistake)[2]
    where, why, answer = verdict.hints
    assert where.startswith(f"d{mistake.place} is wrong") and len(where) < len(why)
    assert not set("=@*²−") & set(where + why) and answer == verdict.text


def test_a_verdict_comes_back_from_json_as_it_was():
    for verdict in (checked(), checked(("A1**2", "A1"))):
        assert len(verdict.hints) == 3
        assert Verdict(**json.loads(json.dumps(dataclasses.asdict(verdict)))) == verdict


def test_a_repair_takes_the_place_of_the_formula():
    edit = Edit("/home/a/layers.py", 31, "dx[i] = g", "dx[i] += g")
    fault = Fault("dx is wrong.", "It is overwritten.", "x", None, ["dx = …"], ["More."], [edit])
    verdict = Report({"x": "wrong"}, [fault]).verdict()
    assert (verdict.line, verdict.repair) == (31, "dx[i] += g")
    assert verdict.text.splitlines() == [
        "dx is wrong. It is overwritten.",
        "  layers.py, line 31:",
        "    -  dx[i] = g",
        "    +  dx[i] += g",
        "  More.",
    ]
    assert verdict.hints[0] == "dx is wrong. Look at layers.py, line 31."
    assert "+=" not in verdict.hints[1]


def test_right_gradients_of_a_wrong_forward_pass_are_not_ok():
    assert not Report({"x": "right"}, forward=False).verdict()
