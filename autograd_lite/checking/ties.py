"""Elements that tie for a maximum may share its gradient in any way, if the shares add up to it."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from .answers import Answer
from .graph import Graph
from .nodes import Array, Edge, Gradients, size_of
from .replay import Rules, Step

MOST_SECONDS = 1.0  # as the graph estimates them, for a replay for each tied element
MOST_TIED, MOST_ROUNDS = 200, 8


class Ties:
    """A way of sharing is a vector with a weight for each tied element."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # Where an operand reaches its maximum, and where not alone.
        self._ties: dict[Edge, tuple[Array, Array]] = {}
        results = [np.zeros(0, int)]
        for node in graph.computed:
            if node.does("max", "min") and node.edges[0] not in graph.shifts:
                x, axes = node.args[0], node.params["axis"]
                best = node.op.forward(x, axis=axes, keepdims=True)
                if (tied := (x == best) & ((x == best).sum(axes, keepdims=True) > 1)).any():
                    self._ties[node.edges[0]] = x == best, tied
                    own = results[-1].max(initial=-1) + 1 + np.arange(best.size)
                    results.append(np.broadcast_to(own.reshape(best.shape), x.shape)[tied])
        # For each tied element, the number of the result that it ties for.
        self._groups = np.unique(np.concatenate(results), return_inverse=True)[1]
        self._even = 1 / np.bincount(self._groups)[self._groups]
        self._first_probes = cache(lambda: self._probes(self._even))

    def _rules(self, weights: Array) -> Rules:
        parts = np.split(weights, np.cumsum([tied.sum() for _, tied in self._ties.values()]))
        pairs = zip(self._ties.items(), parts, strict=False)
        return {edge: partial(_shared, *tie, own) for (edge, tie), own in pairs}

    def usual(self) -> Iterator[Rules]:
        """The first takes it all, as by `argmax`, or else the last."""
        for way in (1, -1) if self._ties else ():
            weights = np.zeros(len(self._groups))
            weights[::way][np.unique(self._groups[::way], return_index=True)[1]] = 1
            yield self._rules(weights)

    def nearest(self, answer: Answer) -> Array | None:
        """The gradient nearest to `answer` that any way of sharing gives.

        It is linear in each weight, so this is Gauss–Newton, held to weights that are shares.
        """
        if not 0 < len(self._groups) <= min(MOST_TIED, MOST_SECONDS / self._graph.seconds):
            return None
        weights, probes, given = self._even, self._first_probes(), answer.numbers
        reached, groups = answer.gather(probes[0]), np.eye(self._groups.max() + 1)[self._groups]
        for _ in range(MOST_ROUNDS):
            effects = np.array([(answer.gather(x) - reached).ravel() for x in probes[1:]])
            if not np.isfinite(effects).all():
                return None
            gap, felt, scale = (given - reached).ravel(), effects.any(0), size_of(effects) or 1.0
            target = np.r_[(gap + weights @ effects)[felt] / scale, np.ones(groups.shape[1])]
            fitted = _non_negative_fit(np.hstack([effects[:, felt] / scale, groups]).T, target)
            totals = groups @ (fitted @ groups)
            weights = np.where(totals > 0, fitted / totals, weights)
            reached = answer.gather(self._graph.replay(self._rules(weights)))
            if not 1e-9 * size_of(given) < size_of(given - reached) < size_of(gap) / 2:
                break
            probes = self._probes(weights)
        return reached

    def _probes(self, weights: Array) -> list[Gradients]:
        """The gradients with these weights, and then with each of them raised by 1."""
        return [self._graph.replay(self._rules(weights + x)) for x in (0, *np.eye(len(weights)))]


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


def _shared(wins: Array, tied: Array, weights: Array, step: Step) -> Any:
    shares = np.array(wins, float)
    shares[tied] = weights
    return shares * step.edge.spread(step.g)
