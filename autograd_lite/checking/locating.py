"""Finds where an unknown mistake was made, if that is at a node with no answer.

Answers are linear in the gradient of any node before them. If some gradient there gives all the
answers behind it, and each of them is in part foretold by the others, they share a mistake.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ..core.tensor import unbroadcast
from .answers import Answer
from .graph import Graph, Region, size_of
from .history import Account
from .leeway import APART, Leeway
from .replay import Array, Rules, Step, is_joint

MOST_SECONDS, MOST_NUMBERS = 0.3, 1e6  # as the graph estimates them, and in one linear system
FEWEST_FORETOLD, NOISE = 2, 1e-10


def shared_slip(
    graph: Graph, leeway: Leeway, fitted: Mapping[Answer, Array], region: Region, account: Account
) -> tuple[Any, Rules] | None:
    """The node nearest to the answers that accounts for them, and the rules that do."""
    # An answer that is made from another one says nothing of what came before that.
    sent = {node: g for x, given in fitted.items() for node, g in x.spread(given).items()}
    sent |= account.sent

    def arriving(*rules: Rules) -> list[Array]:
        arrived = graph.replay(graph.order, sent, [*account.changes, *rules])
        return [answer.gather(arrived) for answer in fitted]

    def off_by(node: Any, error: Array) -> Rules:
        return {graph.uses[node][0]: partial(_plus, error.reshape(node.data.shape))}

    seconds, start = MOST_SECONDS, arriving()
    flat_start = _flat(start)
    gaps = _flat(list(fitted.values())) - flat_start
    answered = {node for answer in fitted for node in answer.nodes}
    for node in (x for x in region.order if x in region.receivers and x not in answered):
        size = node.data.size
        if node not in graph.names or is_joint(graph.uses[node][0].user):
            continue
        seconds -= size * graph.seconds
        if seconds < 0 or size * flat_start.size > MOST_NUMBERS:
            return None
        effects = np.array([_flat(arriving(off_by(node, x))) for x in np.eye(size)]) - flat_start
        if not np.isfinite(effects).all():
            return None
        felt = effects.any(axis=0)
        rules = off_by(node, np.linalg.lstsq(effects.T[felt], gaps[felt], rcond=NOISE)[0])
        fits = [
            leeway.closeness(answer, fitted[answer], after) < APART
            for answer, before, after in zip(fitted, start, arriving(rules), strict=True)
            if not np.array_equal(before, after)
        ]
        if len(fits) > 1 and all(fits):
            owners = np.repeat(np.arange(len(start)), [x.size for x in start])
            return (node, rules) if _are_foretold(effects.T[felt], owners[felt]) else None
    return None


def _are_foretold(effects: Array, owners: Array) -> bool:
    """Whether the numbers of each answer, a row of `effects` each, are tied to the others'."""
    least = NOISE * size_of(effects)

    def rank(rows: Array) -> int:
        return int((np.linalg.svd(rows, compute_uv=False) > least).sum())

    whole = rank(effects)
    ranks = ((rank(effects[owners == i]), rank(effects[owners != i])) for i in np.unique(owners))
    return all(own + rest - whole >= min(own, FEWEST_FORETOLD) for own, rest in ranks)


def _flat(arrays: list[Array]) -> Array:
    return np.concatenate([x.ravel() for x in arrays])


def _plus(error: Array, step: Step) -> Any:
    return unbroadcast(np.asarray(step.usual()), error.shape) + error
