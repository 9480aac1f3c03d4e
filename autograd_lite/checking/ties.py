"""Elements that tie for a maximum may share its gradient in any way, if the shares add up to it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..reading import Use
from .answers import Answer
from .graph import Graph, size_of
from .replay import Array, Gradients, Rules, Step

MOST_SECONDS = 1.0  # as the graph estimates them, for a replay for each tied element
MOST_TIED, MOST_ROUNDS = 200, 8


class Tie(NamedTuple):
    """A maximum or minimum. `wins` is where its operand reaches it, and `tied` where not alone."""

    node: Any
    wins: Array
    tied: Array

    @property
    def axes(self) -> Any:
        return self.node.params["axis"]


class Ties:
    """A way of sharing is a vector with a weight for each tied element."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @cached_property
    def _ties(self) -> list[Tie]:
        found = []
        for node in self._graph.computed:
            if node.op.name in ("max", "min") and Use(node, 0) not in self._graph.shifts:
                x, axes = node.inputs[0].data, node.params["axis"]
                wins = x == node.op.forward(x, axis=axes, keepdims=True)
                if (tied := wins & (wins.sum(axes, keepdims=True) > 1)).any():
                    found.append(Tie(node, wins, tied))
        return found

    @cached_property
    def _groups(self) -> Array:
        """For each tied element, the number of the result that it ties for."""
        numbers, start = [np.zeros(0, int)], 0
        for tie in self._ties:
            results = tie.wins.any(tie.axes, keepdims=True)
            own = start + np.arange(results.size).reshape(results.shape)
            numbers.append(np.broadcast_to(own, tie.wins.shape)[tie.tied])
            start += results.size
        return np.unique(np.concatenate(numbers), return_inverse=True)[1]

    def _rules(self, weights: Array) -> Rules:
        parts = np.split(weights, np.cumsum([tie.tied.sum() for tie in self._ties]))
        return {
            Use(x.node, 0): partial(_shared, x, w) for x, w in zip(self._ties, parts, strict=False)
        }

    def usual(self) -> Iterator[Rules]:
        """The first takes it all, as by `argmax`, or else the last."""
        for way in (1, -1) if self._ties else ():
            weights = np.zeros(len(self._groups))
            weights[::way][np.unique(self._groups[::way], return_index=True)[1]] = 1
            yield self._rules(weights)

    def nearest(self, answer: Answer, given: Array) -> tuple[Array, Rules] | None:
        """The gradient nearest to `given` that any way of sharing gives, and its rules.

        It is linear in each weight, so this is Gauss–Newton, held to weights that are shares.
        """
        if not 0 < len(self._groups) <= min(MOST_TIED, MOST_SECONDS / self._graph.seconds):
            return None
        weights, probes = self._even, self._first_probes
        reached = answer.gather(probes[0])
        for _ in range(MOST_ROUNDS):
            effects = np.array([(answer.gather(x) - reached).ravel() for x in probes[1:]])
            if not np.isfinite(effects).all():
                return None
            gap, felt = (given - reached).ravel(), effects.any(axis=0)
            weights = self._fitted(weights, effects[:, felt], gap[felt])
            reached = answer.gather(self._replay(weights))
            if not 1e-9 * size_of(given) < size_of(given - reached) < size_of(gap) / 2:
                break
            probes = self._probes(weights)
        return reached, self._rules(weights)

    def _fitted(self, start: Array, effects: Array, gap: Array) -> Array:
        """The shares that come nearest to closing the `gap` that is left at `start`."""
        groups = np.eye(self._groups.max() + 1)[self._groups]
        scale = size_of(effects) or 1.0
        matrix = np.hstack([effects / scale, groups]).T
        sums = np.ones(groups.shape[1])
        weights = _non_negative_fit(matrix, np.r_[(gap + start @ effects) / scale, sums])
        totals = groups @ (weights @ groups)
        return np.where(totals > 0, weights / totals, start)

    @cached_property
    def _even(self) -> Array:
        return 1 / np.bincount(self._groups)[self._groups]

    @cached_property
    def _first_probes(self) -> list[Gradients]:
        return self._probes(self._even)

    def _probes(self, weights: Array) -> list[Gradients]:
        """The gradients with these weights, and then with each of them raised by 1."""
        return [self._replay(weights + x) for x in (0, *np.eye(len(weights)))]

    def _replay(self, weights: Array) -> Gradients:
        return self._graph.replay(self._graph.order, {}, [self._rules(weights)])


def _non_negative_fit(matrix: Array, target: Array) -> Array:
    """Least squares with no unknown below 0, by Lawson and Hanson's method."""
    x, free = np.zeros(matrix.shape[1]), np.zeros(matrix.shape[1], bool)
    for _ in range(3 * len(x)):
        pull = np.where(free, 0, (target - matrix @ x) @ matrix)
        if pull.max() < 1e-12:
            break
        free[pull.argmax()] = True
        while free.any():
            best = np.zeros(len(x))
            best[free] = np.linalg.lstsq(matrix[:, free], target)[0]
            below = best < 0
            x += np.min(x[below] / (x - best)[below], initial=1) * (best - x)
            if not below.any():
                break
            free &= x > 1e-14
    return x.clip(0)


def _shared(tie: Tie, weights: Array, step: Step) -> Any:
    shares = np.array(tie.wins, float)
    shares[tie.tied] = weights
    return shares * step.g.reshape(tie.wins.any(tie.axes, keepdims=True).shape)
