"""Has each planted mistake marked. To see the figures and any misses, from the project's folder:

python -m tests.checking.corpus.measuring
"""

import functools
import itertools
from collections import Counter

import numpy as np

from ..coursework import by_numbers

# What the student hands in: every gradient, the leaves' alone, those to 4 decimals, or in float32.
WAYS = {
    "all": {},
    "leaves": {"leaves": True},
    "rounded": {"decimals": 4},
    "float32": {"dtype": np.float32},
    "leaves, rounded": {"leaves": True, "decimals": 4},
}


def marked(exercise, *mistakes, leaves=False, decimals=None, **options):
    scope, answers = exercise.graph(**options), exercise.answers(*mistakes, **options)
    answers = {name: x for name, x in answers.items() if name in exercise.leaves or not leaves}
    if decimals is not None:
        answers = {name: np.round(x, decimals) for name, x in answers.items()}
    return by_numbers(scope["E"], answers, names=scope, decimals=decimals)


def spoilt_leaves(exercise, mistake, seed):
    right, wrong = exercise.answers(seed=seed), exercise.answers(mistake, seed=seed)
    return [
        name
        for name in right
        if name in exercise.leaves
        and (
            np.shape(right[name]) != np.shape(wrong[name])
            or not np.allclose(right[name], wrong[name])
        )
    ]


@functools.cache
def outcome(exercise, mistake, seed=0, **way):
    """Whether the place is right, and if the mistake is "named", "unnamed" or "misnamed"."""
    verdict = marked(exercise, mistake, seed=seed, **way)
    place = mistake.place
    if way.get("leaves"):
        place = spoilt_leaves(exercise, mistake, seed)[0]
    naming = {mistake.code: "named"}.get(
        verdict.mistake, "misnamed" if verdict.mistake else "unnamed"
    )
    return verdict.name == place, naming, verdict


def report(exercises, seeds=(0,)):
    cases = [(exercise, mistake) for exercise in exercises for mistake in exercise.mistakes]
    print(f"{len(cases)} mistakes in {len(exercises)} exercises, with seeds {list(seeds)}")
    for title, way in WAYS.items():
        counts = Counter()
        for seed, (exercise, mistake) in itertools.product(seeds, cases):
            is_placed, naming, verdict = outcome(exercise, mistake, seed, **way)
            counts.update([naming, "placed" if is_placed else "misplaced"])
            if not is_placed or naming != "named":
                print(
                    f"    {exercise.title}, seed {seed}: {mistake}:", verdict.name, verdict.mistake
                )
        for seed, exercise in itertools.product(seeds, exercises):
            verdict = marked(exercise, seed=seed, **way)
            counts[
                "right answers " + ("ok" if verdict else "wrong" if verdict.name else "undecided")
            ] += 1
        print(f"{title}: {dict(counts)}")


if __name__ == "__main__":
    from . import further, layers, networks

    report([*networks.EXERCISES, *layers.EXERCISES], range(2))
    report(further.EXERCISES, range(2))
