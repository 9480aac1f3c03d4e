"""The printed code against the engine, on numbers that `derive` has not seen."""

import os
import random

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.ops import TABLE, Elementwise

from ..compiler.test_random_programs import MOVES, counted
from ..engine.calls import CALLS, arguments_for
from ..graphs import tracked
from .fresh import assert_holds_for_other_numbers

STRESS = int(os.environ.get("STRESS", "0"))
ROWS = [op for op in TABLE.values() if isinstance(op, Elementwise) and op.public]
# These calls make plain data that has no name, which the code then reads from its scope.
UNNAMED_DATA = (
    "cross_entropy",
    "np.arg",
    "np.array(",
    "[[0",
    "[1, 1, 7]",
    "_like(",
    "np.arange(",
    "rfft",
    "stats.",
    "sym",
)


@pytest.mark.parametrize("kind", [tracked, lambda x: ag.Value(x[0])], ids=["tensors", "values"])
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("op", ROWS, ids=lambda op: op.name)
def test_each_elementwise_row(op, named, kind):
    def build(seed):
        points = np.random.default_rng(seed).uniform(*op.domain, (len(op.rules), 5))
        names = dict(zip("ab", map(kind, points), strict=False))
        out = getattr(ag, op.name)(*names.values())
        return ag.sum(ag.sin(out)), {**names, "out": out} if named else names

    assert_holds_for_other_numbers(build)


# Each function has a named result. Without STRESS, they take turns at the two unnamed endings.
ENDINGS = [
    (text, ending)
    for i, text in enumerate(CALLS)
    for ending in ("named", *(["summed", "squared"] if STRESS else [["summed", "squared"][i % 2]]))
]


@pytest.mark.parametrize(("text", "ending"), ENDINGS)
def test_each_function(text, ending):
    def build(seed):
        f, arrays = arguments_for(text, seed=seed)
        names = dict(zip(f.__code__.co_varnames, map(tracked, arrays), strict=False))
        out = f(*names.values())
        if ending == "named":
            return ag.sum(ag.sin(out)), {**names, "out": out}
        return ag.sum(out) if ending == "summed" else ag.sum(out * out), names

    if "[np.argmax" in text:
        pytest.skip("one integer as an index is part of the graph, as the outcome of an `if` is")
    suffice = not any(test in text for test in UNNAMED_DATA)
    assert_holds_for_other_numbers(build, names_suffice=suffice, tolerance=1e-8)


@pytest.mark.parametrize("program", range(STRESS or 45))
def test_a_random_program(program):
    def build(seed):
        rng, numbers = random.Random(program), np.random.default_rng([program, seed])
        sizes = rng.sample((0, 1, 1, 2, 3, 3, 4, 5)[program % 5 != 0 :], 3)
        shapes = [rng.choices(sizes, k=rng.choice([0, 1, 1, 2, 2, 2, 3])) for _ in range(5)]
        arrays = [np.array(numbers.normal(size=shape)) for shape in shapes]
        values = [*map(tracked, arrays[:3]), ag.Value(numbers.normal()), *arrays[3:]]
        names = {f"x{i}": x for i, x in enumerate(values)}
        for step in range(rng.randint(2, 14)):
            x, y = rng.choice(values[-3:] + values), rng.choice(values)
            move = rng.choice(MOVES)
            # A Python number that the program computes cannot be told from one that it was given.
            made = move(rng, np.atleast_1d(x) if move is counted else x, y)
            if np.size(made) < 2000 and np.ndim(made) < 5:
                values.append(made)
                if rng.random() < 0.5 and all(made is not x for x in names.values()):
                    names[f"y{step}"] = made
        ends = [rng.choice([ag.sin, ag.negative])(x) for x in [values[0], *values[-4:]]]
        return sum(ag.sum(x) / (1 + np.size(x)) for x in ends), names

    assert_holds_for_other_numbers(build, names_suffice=False)
