"""How close a user's numbers are to others, given how precisely they were written down."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .signals import Array


def size_of(array: Array) -> float:
    return float(np.abs(array).max())


class Precision(NamedTuple):
    """`rtol` is relative to a layer's largest number, and `unit` is the last decimal's worth."""

    rtol: float
    unit: float

    def allowance(self, expected: Array) -> float:
        # A whole unit, since work on paper also rounds on the way.
        return self.rtol * size_of(expected) + self.unit + 1e-300

    def gap(self, given: Array, expected: Array) -> float:
        """The largest difference, in allowances: up to 1 is a match."""
        gap = size_of(given - expected) / self.allowance(expected)
        return gap if np.isfinite(gap) else np.inf

    def worst_gap(self, given: Sequence[Array], expected: Sequence[Array], factor: float) -> float:
        return max(self.gap(u, factor * v) for u, v in zip(given, expected, strict=True))

    def first_wrong(
        self, given: Sequence[Array], expected: Sequence[Array], factor: float
    ) -> int | None:
        """The layer nearest to the output that does not match, counted from 1."""
        gaps = (self.gap(u, factor * v) for u, v in zip(given, expected, strict=True))
        return max((i + 1 for i, gap in enumerate(gaps) if gap > 1), default=None)

    def best_factor(self, given: Sequence[Array], expected: Sequence[Array]) -> float:
        """The constant by which `expected` comes nearest to `given`."""
        scales = [self.allowance(u) for u in given]
        u, v = (
            np.concatenate([x.ravel() / scale for x, scale in zip(arrays, scales, strict=True)])
            for arrays in (given, expected)
        )
        return float(u @ v / (v @ v))

    def digits(self, given: Iterable[Array]) -> float:
        """How many digits a match explains, beyond the one constant that was chosen to fit."""
        sizes = np.concatenate([np.abs(u).ravel() / (2 * self.allowance(u)) for u in given])
        return float(np.sort(np.log10(np.maximum(sizes, 1)))[:-1].sum())


def decimals_in(arrays: Sequence[Array]) -> int | None:
    """The decimals to which `arrays` seem to have been rounded, if they do."""
    flat = np.concatenate([array.ravel() for array in arrays])
    return next((n for n in range(2, 11) if np.allclose(flat.round(n), flat, 1e-13, 0)), None)


def likeness(given: Array, expected: Array) -> str:
    u, v = given.ravel(), expected.ravel()
    length, right_length = np.linalg.norm(u), np.linalg.norm(v)
    if not length or not right_length:
        return f"its length is {length:.4g}, and should be {right_length:.4g}"
    return f"cosine {u @ v / length / right_length:.4f}, length ratio {length / right_length:.4g}"
