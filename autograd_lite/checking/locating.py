"""Finds where an unknown mistake was made, if that is at a node with no answer.

Answers are linear in the gradient of any node before them. If some gradient there gives all the
answers behind it, and each of them is in part foretold by the others, they share a mistake.
"""

import numpy as np

from .attempt import Account, Attempt
from .graph import Region
from .nodes import Array, Gradients, Node, size_of
from .replay import Rules, plus

MOST_SECONDS, MOST_NUMBERS = 0.3, 1e6  # as the graph estimates them, and in one linear system
FEWEST_FORETOLD, NOISE = 2, 1e-10


def shared_slip(attempt: Attempt, region: Region, account: Account) -> tuple[Node, Rules] | None:
    """The node nearest to the answers that accounts for them, and the rules that do."""
    graph, answers, seconds = attempt.graph, attempt.usable, MOST_SECONDS
    # An answer that is made from another one says nothing of what came before that.
    sent = {**attempt.written, **account.sent}

    def flat(gradients: Gradients) -> Array:
        return np.concatenate([x.gather(gradients).ravel() for x in answers])

    def arriving(node: Node, error: Array) -> tuple[Gradients, Rules]:
        rules = {node.uses[0]: plus(error.reshape(node.shape))}
        return graph.replay(*account.changes, rules, sent=sent), rules

    start = flat(graph.replay(*account.changes, sent=sent))
    owners = np.repeat(np.arange(len(answers)), [x.numbers.size for x in answers])
    for node in (x for x in region.order if x in region.receivers and x not in attempt.written):
        if not (node.name and node.size) or node.users[0].is_joint:
            continue
        seconds -= node.size * graph.seconds
        if seconds < 0 or node.size * start.size > MOST_NUMBERS:
            return None
        effects = np.array([flat(arriving(node, x)[0]) for x in np.eye(node.size)]) - start
        if not np.isfinite(effects).all():
            return None
        felt, gaps = effects.any(axis=0), flat(attempt.written) - start
        arrived, rules = arriving(node, np.linalg.lstsq(effects.T[felt], gaps[felt], NOISE)[0])
        moved = [answers[i] for i in np.unique(owners[flat(arrived) != start])]
        if len(moved) > 1 and all(attempt.leeway.fits(x, arrived) for x in moved):
            return (node, rules) if _are_foretold(effects.T[felt], owners[felt]) else None
    return None


def _are_foretold(effects: Array, owners: Array) -> bool:
    """Whether the numbers of each answer, a row of `effects` each, are tied to the others'."""

    def rank(rows: Array) -> int:
        return int((np.linalg.svd(rows, compute_uv=False) > NOISE * size_of(effects)).sum())

    whole = rank(effects)
    ranks = ((rank(effects[owners == i]), rank(effects[owners != i])) for i in np.unique(owners))
    return all(own + rest - whole >= min(own, FEWEST_FORETOLD) for own, rest in ranks)
