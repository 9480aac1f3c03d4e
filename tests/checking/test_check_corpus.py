"""Mistakes planted in plain NumPy are placed and named, and right answers are never blamed."""

import itertools
import os

import numpy as np
import pytest

from .corpus import further, layers, networks
from .corpus.measuring import WAYS, marked, outcome
from .coursework import by_numbers

EXERCISES = [*networks.EXERCISES, *layers.EXERCISES, *further.EXERCISES]
every_exercise = pytest.mark.parametrize("exercise", EXERCISES, ids=lambda x: x.title)
# A transposed kernel gives the numbers of transposed patches, so neither is named.
AMBIGUOUS = ["* K.T"]


@every_exercise
@pytest.mark.parametrize("way", WAYS)
def test_a_right_answer_is_ok(exercise, way):
    verdict = marked(exercise, seed=list(WAYS).index(way), **WAYS[way])
    assert verdict and (verdict.name, verdict.mistake) == (None, None), verdict


@every_exercise
@pytest.mark.parametrize("decimals", [2, 4])
def test_work_that_rounds_every_line_is_never_blamed(exercise, decimals):
    scope, answers = exercise.graph(decimals), exercise.answers(seed=decimals, decimals=decimals)
    verdict = by_numbers(scope["E"], answers, names=scope, decimals=decimals)
    assert set(verdict.marks.values()) <= {"right", "undecided"}, verdict


@every_exercise
def test_each_mistake_is_placed_and_named_from_all_answers_and_from_the_leaves(exercise):
    # The leaves alone are the harder case: the place too must be found from the numbers.
    # The mistakes take the two ways in turn, and with STRESS set each takes both.
    has_steps = set(exercise.answers()) != set(exercise.leaves)
    ways = ["leaves", "all"] if has_steps else ["leaves"]
    turns = zip(itertools.cycle(ways), exercise.mistakes)
    both = itertools.product(ways, exercise.mistakes)
    for way, mistake in both if os.environ.get("STRESS") else turns:
        is_placed, naming, verdict = outcome(exercise, mistake, **WAYS[way])
        expected = "unnamed" if mistake.wrong in AMBIGUOUS else "named"
        assert (is_placed, naming) == (True, expected), f"{mistake}\n{verdict}"


@every_exercise
def test_rounded_mistakes_are_placed_and_never_misnamed(exercise):
    for mistake in exercise.mistakes[3::6]:
        is_placed, naming, verdict = outcome(exercise, mistake, seed=1, decimals=4)
        assert is_placed and naming != "misnamed", f"{mistake}\n{verdict}"


@pytest.mark.parametrize("way", ["all", "leaves"])
def test_one_mistake_is_marked_once_and_only_what_it_spoils_follows(way):
    exercise = networks.SIGMOID_ROWS
    right = exercise.answers()
    for mistake in exercise.mistakes:
        given, marks = exercise.answers(mistake), outcome(exercise, mistake, **WAYS[way])[2].marks
        spoilt = [name for name in marks if not np.array_equal(given[name], right[name])]
        expected = dict.fromkeys(marks, "right") | dict.fromkeys(spoilt, "follows")
        assert marks == expected | {spoilt[0]: "wrong"}, mistake
