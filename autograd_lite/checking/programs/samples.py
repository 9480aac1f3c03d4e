"""Further sets of numbers for a program, so that the given ones can hide nothing."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import Any

import numpy as np

from .pairing import Input
from .program import Array, Program

MOST_RESIZINGS, SECONDS_FOR_VARIATIONS = 60, 0.7


def further(
    program: Program, wanted: Sequence[Input], rng: np.random.Generator, *, is_near: bool
) -> list[Any]:
    """New numbers for the `wanted` inputs. Labels, masks and settings stay as they are."""
    keeps_range = is_near or program.is_bounded
    leaves = list(program.leaves)
    for x in wanted:
        old = np.asarray(leaves[x.place])
        new = _within_range(old, rng) if keeps_range else None
        if new is None:
            size = np.sqrt(np.mean(old[np.isfinite(old)] ** 2))
            if not is_near or not size:
                size = np.clip(size, 0.7 / np.sqrt(max(old.shape, default=1)), 1.0)
            new = np.where(np.isfinite(old), size * rng.normal(size=old.shape), old)
        leaves[x.place] = new if x.is_array else float(new)
    return leaves


def _within_range(old: Array, rng: np.random.Generator) -> Array | None:
    if old.min() < 0 or not old.any():
        return None
    if old.max() <= 1:
        return np.asarray(np.clip(old, 0.05, 0.95) * rng.uniform(0.6, 1.0, old.shape))
    return np.asarray(np.maximum(old, 0.1) * rng.uniform(0.6, 1.4, old.shape))


def _runs(program: Program, leaves: Sequence[Any]) -> bool:
    try:
        return all(x.size and np.isfinite(x).all() for x in program.output(leaves))
    except Exception:
        return False


def variations(
    program: Program, leaves: Sequence[Any], rng: np.random.Generator
) -> Iterator[list[Any]]:
    """Other settings and sizes on which the forward pass runs.

    They tell a stride of 2 from the number 2, and N from D where the two happen to be equal.
    """
    deadline = time.process_time() + SECONDS_FOR_VARIATIONS
    for place, x in enumerate(leaves):
        if type(x) is int or isinstance(x, float):
            others = (x + 1, x - 1, 2 * x, 1) if type(x) is int else (0.77 * x or 0.3,)
            changed = ([*leaves[:place], y, *leaves[place + 1 :]] for y in others if y and y != x)
            yield from islice((x for x in changed if _runs(program, x)), 1)
    axes: dict[int, list[tuple[int, int]]] = {}
    for place, x in enumerate(leaves):
        for axis, length in enumerate(x.shape if _is_numeric(x) else ()):
            axes.setdefault(length, []).append((place, axis))
    for length, alike in axes.items():
        counts = sorted(range(1, len(alike) + 1), key=lambda n: min(n, len(alike) - n + 2.5))
        groups = (group for count in counts for group in combinations(alike, count))
        done: set[tuple[int, int]] = set()
        for group in islice(groups, MOST_RESIZINGS if length > 1 else 0):
            if time.process_time() > deadline:
                return
            # Windows that must fit exactly take no single further row, but twice as many.
            for extra in (1, length) if done.isdisjoint(group) else ():
                if _runs(program, changed := _longer(leaves, group, extra, rng)):
                    done.update(group)
                    yield changed
                    break


def _is_numeric(x: Any) -> bool:
    return isinstance(x, np.ndarray) and x.dtype.kind in "biuf"


def _longer(leaves: Sequence[Any], axes: Any, extra: int, rng: np.random.Generator) -> list[Any]:
    leaves = list(leaves)
    for place, axis in axes:
        x = leaves[place]
        last = x.take(range(extra), axis)
        if x.ndim > 1 and np.allclose(x.sum(axis), 1):  # they are probabilities, or one-hot
            last = np.zeros_like(last)
        elif x.dtype.kind == "f" and (x != x.round()).any():
            last = last * rng.uniform(0.6, 1.0, last.shape)
        leaves[place] = np.concatenate([x, last], axis)
    return leaves
