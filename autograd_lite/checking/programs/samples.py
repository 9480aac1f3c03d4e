"""Further sets of numbers for a program, so that the given ones can hide nothing."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, islice
from typing import Any

import numpy as np

from ..nodes import Array
from .pairing import Input
from .program import Program

MOST_RESIZINGS, SECONDS_FOR_VARIATIONS = 60, 0.7
Axis = tuple[int, int]  # a leaf's place, and one of its axes


def further(program: Program, wanted: Sequence[Input], rng: Any, is_near: bool) -> list[Any]:
    """New numbers for the `wanted` inputs. Labels, masks and settings stay as they are."""
    keeps_range = is_near or program.is_bounded
    is_near |= "clip" in program.state.names  # larger gradients may be clipped on purpose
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
    outs = program.tried(leaves)
    return bool(outs) and all(x.size and np.isfinite(x).all() for x in outs)


def variations(program: Program, leaves: Sequence[Any], rng: Any) -> Iterator[list[Any]]:
    """Other settings and sizes on which the forward pass runs.

    They tell a stride of 2 from the number 2, and N from D where the two happen to be equal.
    """
    for place, x in enumerate(leaves):
        if type(x) is int or isinstance(x, float):
            others = (x + 1, x - 1, 2 * x, 1) if type(x) is int else (0.77 * x or 0.3,)
            settings = ([*leaves[:place], y, *leaves[place + 1 :]] for y in others if y and y != x)
            yield from islice((x for x in settings if _runs(program, x)), 1)
    done: set[Axis] = set()
    for length, group in _groups_of_axes(leaves):
        # Windows that must fit exactly take no single further row, but twice as many.
        for extra in (x for x in (1, length) if done.isdisjoint(group)):
            changed = _longer(leaves, group, extra, rng)
            if _runs(program, changed) and _uses_the_ends(program, changed, group):
                done.update(group)
                yield changed


def smaller(program: Program, leaves: Sequence[Any], is_alike: Callable[[Any], bool]) -> Any:
    """The same numbers with shorter axes, as far as the program still behaves alike."""
    done: set[Axis] = set()
    for length, group in _groups_of_axes(leaves):
        first = 2 if any(axis == 0 for _, axis in group) else length // 2 + 1
        for new in (x for x in (first, length // 2) if 1 < x < length and done.isdisjoint(group)):
            changed = list(leaves)
            for place, axis in group:
                changed[place] = changed[place].take(range(new), axis)
            if _runs(program, changed) and is_alike(changed):
                done.update(group)
                leaves = changed
    return leaves


def _groups_of_axes(leaves: Sequence[Any]) -> Iterator[tuple[int, tuple[Axis, ...]]]:
    """Axes of one length that may have to change together, the likeliest first, for some time."""
    deadline, axes = time.process_time() + SECONDS_FOR_VARIATIONS, dict[int, list[Axis]]()
    for place, x in enumerate(leaves):
        is_numeric = isinstance(x, np.ndarray) and x.dtype.kind in "biuf"
        for axis, length in enumerate(x.shape if is_numeric else ()):
            axes.setdefault(length, []).append((place, axis))
    for length, alike in axes.items():
        counts = sorted(range(1, len(alike) + 1), key=lambda n: min(n, len(alike) - n + 2.5))
        groups = (group for count in counts for group in combinations(alike, count))
        for group in islice(groups, MOST_RESIZINGS if length > 1 else 0):
            if time.process_time() < deadline:
                yield length, group


def _uses_the_ends(program: Program, leaves: Sequence[Any], axes: Sequence[Axis]) -> bool:
    """A bias that is too long for its layer may run, and is still no fair question."""
    outs = program.output(leaves)
    floats = [(place, axis) for place, axis in axes if leaves[place].dtype.kind == "f"]
    for place, axis in floats:
        changed = [*leaves[:place], leaves[place].copy(), *leaves[place + 1 :]]
        np.moveaxis(changed[place], axis, 0)[-1] += 3.0
        if (others := program.tried(changed)) and all(map(np.array_equal, others, outs)):
            return False
    return bool(floats)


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
