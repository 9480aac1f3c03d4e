"""Mistakes planted in plain NumPy are placed and named, and right answers are never blamed."""

import functools
import itertools

import numpy as np
import pytest

import autograd_lite as ag

from .corpus import further, layers, measuring, networks
from .corpus.measuring import WAYS, marked

EXERCISES = [*networks.EXERCISES, *layers.EXERCISES, *further.EXERCISES]
every_exercise = pytest.mark.parametrize("exercise", EXERCISES, ids=lambda x: x.title)
# A transposed kernel gives the numbers of transposed patches, so neither is named.
AMBIGUOUS = ["* K.T"]
outcome = functools.cache(measuring.outcome)


@every_exercise
@pytest.mark.parametrize("way", WAYS)
def test_a_right_answer_is_ok(exercise, way):
    for seed in range(3):
        verdict = marked(exercise, seed=seed, **WAYS[way])
        assert verdict and (verdict.name, verdict.mistake) == (None, None), verdict


@every_exercise
@pytest.mark.parametrize("decimals", [2, 4])
def test_work_that_rounds_every_line_is_never_blamed(exercise, decimals):
    for seed in range(2):
        scope, answers = exercise.graph(seed), exercise.answers(seed=seed, decimals=decimals)
        verdict = ag.check(scope["E"], answers, names=scope, decimals=decimals)
        assert set(verdict.marks.values()) <= {"right", "undecided"}, verdict


@every_exercise
def test_each_mistake_is_placed_and_named_from_all_answers_and_from_the_leaves(exercise):
    ways = ["leaves"] if set(exercise.answers()) == set(exercise.leaves) else ["all", "leaves"]
    for way, mistake in itertools.product(ways, exercise.mistakes):
        is_placed, naming, verdict = outcome(exercise, mistake, **WAYS[way])
        expected = "unnamed" if mistake.wrong in AMBIGUOUS else "named"
        assert (is_placed, naming) == (True, expected), f"{mistake}\n{verdict}"


@every_exercise
def test_rounded_mistakes_are_placed_and_never_misnamed(exercise):
    for mistake in exercise.mistakes[3::4]:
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
