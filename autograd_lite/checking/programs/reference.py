"""A forward pass against the teacher's."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..repair import Score
from . import samples
from .program import Array, Program
from .truth import largest

# People choose their own guards and epsilons, and none of the usual ones changes this much.
RTOL = 2e-4


class Comparison:
    """The reference's outputs for one set of numbers."""

    def __init__(self, program: Program, reference: Program, leaves: Sequence[Any]) -> None:
        self._program, self.leaves, self.expected = program, leaves, reference.output(leaves)

    def outputs(self) -> list[Array]:
        return self._program.output(self.leaves)

    def score(self) -> Score:
        outs, gaps = self.outputs(), {}
        names = [str(i) for i in range(len(self.expected))]
        for name, out, expected in zip(names, outs, self.expected, strict=False):
            if out.size == expected.size == 1:
                out = out.reshape(expected.shape)
            if out.shape != expected.shape:
                gaps[name] = -out
            elif not np.allclose(out, expected, 0, RTOL * largest(expected) + 1e-12, True):
                gaps[name] = expected - out
        wrong = frozenset([*gaps, *names[len(outs) :]])
        return Score(frozenset(names) - wrong, wrong, gaps)


def comparisons(
    program: Program, reference: Program, rng: np.random.Generator, wanted: Any
) -> list[Comparison]:
    """For the given numbers, and for up to three further sets."""
    found = [Comparison(program, reference, program.leaves)]
    for is_near in (False, False, False, True, True, True):
        leaves = samples.further(reference, wanted, rng, is_near=is_near or program.is_bounded)
        with suppress(Exception):
            comparison = Comparison(program, reference, leaves)
            if len(found) < 4 and all(np.isfinite(x).all() for x in comparison.expected):
                found.append(comparison)
    return found


def varied(program: Program, reference: Program, leaves: Any, rng: Any) -> list[Comparison]:
    return [Comparison(program, reference, x) for x in samples.variations(reference, leaves, rng)]
