"""Answers that are not laid out as their nodes are: transposed, in reverse order, or not summed."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..reading import Use
from .answers import Answer
from .graph import Graph
from .leeway import APART, Leeway
from .mistakes import reductions
from .replay import Array, Gradients, Rules, is_joint


def fitted(given: Array | None, shape: tuple[int, ...]) -> Array | None:
    """`given` in this shape, if it has it, or is a vector written as a row or as a column."""
    if given is None or given.shape == shape:
        return given
    sizes = {given.size, max(given.shape, default=1), max(shape, default=1), int(np.prod(shape))}
    is_vector = len(sizes) == 1 and (min(given.ndim, len(shape)) < 2 or given.size == 1)
    return given.reshape(shape) if is_vector else None


def turned(given: Array | None, shape: tuple[int, ...]) -> Array | None:
    """The transpose of `given`, if that has this shape."""
    if given is None or given.ndim < 2:
        return None
    return next((x for x in (given.mT, given.T) if x.shape == shape), None)


def in_order(graph: Graph, answers: Sequence[Answer]) -> tuple[list[Answer], list[list[Answer]]]:
    """The answers with each family such as W1, W2, W3 in its order, and those that were not."""
    families: dict[str, list[Answer]] = {}
    for answer in answers:
        families.setdefault(re.sub(r"[\d⁰¹²³⁴⁵⁶⁷⁸⁹₀-₉]+", "#", answer.name), []).append(answer)
    mended, found = {}, []
    for family in families.values():
        first, truth = family[0], family[0].gather(graph.truth)
        if _is_parallel(family[-1].given, truth) and not _is_parallel(first.given, truth):
            for answer, other in zip(family, reversed(family), strict=True):
                mended[answer] = dataclasses.replace(answer, given=other.given)
            if all(fitted(mended[x].given, x.shape) is not None for x in family):
                found.append([mended[answer] for answer in family])
    kept = {answer for family in found for answer in family}
    return [mended[x] if mended.get(x) in kept else x for x in answers], found


def _is_parallel(given: Array | None, truth: Array) -> bool:
    if (given := fitted(given, truth.shape)) is None:
        return False
    if truth.size == 1:  # any two single numbers are parallel
        return bool(truth.any() and np.allclose(given, truth, 2e-3, 0))
    lengths = np.linalg.norm(given) * np.linalg.norm(truth)
    return bool(abs(np.vdot(given, truth)) > 0.9995 * lengths and truth.size > 2) or bool(
        truth.any() and np.allclose(given, truth, 2e-3, 0)
    )


def wrong_sum(graph: Graph, leeway: Leeway, answer: Answer, sent: Gradients) -> str | None:
    """What was done, if an answer of the wrong shape comes of summing over the wrong axes."""
    assert answer.given is not None
    given, node = answer.given.squeeze(), answer.nodes[0]
    if not given.any() or given.shape == node.data.squeeze().shape:
        return None
    for share in _shares(graph, answer, sent):
        for done, way in reductions.reductions_of(share.shape):
            if (total := way(share).squeeze()).shape != given.shape:
                continue
            means = (total / count for count in {1, share.size // total.size, *share.shape})
            if any(leeway.closeness(answer, given, mean) < APART for mean in means):
                return reductions.advice(graph, node, share.shape, done)
    return None


def _shares(graph: Graph, answer: Answer, sent: Gradients) -> Iterator[Array]:
    """What reaches an answer's node before it is summed, and then after."""
    edges: list[Use] = graph.uses[answer.nodes[0]] if len(answer.nodes) == 1 else []
    while len(edges) == 1 and edges[0].user.op.name in ("reshape", "index"):
        if edges[0].user.data.size != edges[0].operand.data.size:
            break
        edges = graph.uses[edges[0].user]
    if edges and not any(is_joint(edge.user) for edge in edges):
        shares = [reductions.unsummed(edge, sent[edge.user]) for edge in edges]
        largest = max(shares, key=np.size).shape
        yield np.sum([share for share in shares if share.shape == largest], axis=0)
    yield answer.gather(sent)


def carried_on(answer: Answer) -> list[Rules]:
    """How a statistic's gradient of the wrong shape goes on, where broadcasting lets it."""
    given, chain = answer.given, reductions.chain_to_sum(answer.nodes[0])
    if not chain or given is None:
        return []
    full: Any = chain[-1].inputs[0].data.shape
    pairs = zip(reversed(given.shape), reversed(full), strict=False)
    if given.ndim > len(full) or any(size not in (1, whole) for size, whole in pairs):
        return []
    return [reductions.spread_as_it_is(chain, lambda sent: given)]
