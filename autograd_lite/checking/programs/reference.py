"""A forward pass against the teacher's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..nodes import Array
from ..repair import Score
from . import samples
from .program import Program
from .truth import largest

# People choose their own guards and epsilons, and none of the usual ones changes this much.
RTOL = 2e-4


class Comparison:
    """The reference's outputs for one set of numbers."""

    def __init__(self, program: Program, leaves: Sequence[Any], expected: list[Array]) -> None:
        self.program, self.leaves, self.expected = program, leaves, expected

    def score(self) -> Score:
        outs, gaps = self.program.output(self.leaves), {}
        names = [str(i) for i in range(len(self.expected))]
        for name, out, expected in zip(names, outs, self.expected, strict=False):
            if out.size == expected.size == 1:
                out = out.reshape(expected.shape)
            if out.shape != expected.shape:
                gaps[name] = -out
            elif not np.allclose(out, expected, 0, RTOL * largest(expected) + 1e-12, True):
                gaps[name] = expected - out
        wrong = {*gaps, *names[len(outs) :]}
        return Score(set(names) - wrong, wrong, gaps)


def comparisons(program: Program, reference: Program, rng: Any, wanted: Any) -> list[Comparison]:
    """For the given numbers, and for up to three further sets."""
    found = [Comparison(program, program.leaves, reference.output(program.leaves))]
    for is_near in (False, False, False, True, True, True):
        leaves = samples.further(reference, wanted, rng, is_near=is_near or program.is_bounded)
        if (outs := reference.tried(leaves)) and all(np.isfinite(x).all() for x in outs):
            found.append(Comparison(program, leaves, outs))
    return found[:4]
