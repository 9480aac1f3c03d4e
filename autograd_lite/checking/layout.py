"""Answers that are not laid out as their nodes are: in reverse order, or not summed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .answers import Answer
from .leeway import APART, Leeway
from .mistakes import reductions
from .nodes import Array, Gradients, fits_in
from .replay import Rules


def reversed_families(answers: Sequence[Answer]) -> Iterator[dict[Answer, Answer]]:
    """Each family such as W1, W2, W3 that is in reverse order, and its answers put right."""
    families: dict[str, list[Answer]] = {}
    for answer in answers:
        families.setdefault(re.sub(r"[\d⁰¹²³⁴⁵⁶⁷⁸⁹₀-₉]+", "#", answer.name), []).append(answer)
    for family in families.values():
        mended = {x: replace(x, given=y.given) for x, y in zip(family, family[::-1], strict=True)}
        is_reversed = _is_parallel(mended[family[0]]) and not _is_parallel(family[0])
        if is_reversed and all(x.fitted is not None for x in mended.values()):
            yield mended


def _is_parallel(answer: Answer) -> bool:
    if (given := answer.fitted) is None or not (truth := answer.truth).any():
        return False
    cosine = np.vdot(given, truth) / np.linalg.norm(given) / np.linalg.norm(truth)
    # One number, or two, are parallel to almost anything.
    return bool(abs(cosine) > 0.9995 and truth.size > 2) or np.allclose(given, truth, 2e-3, 0)


def wrong_sum(leeway: Leeway, answer: Answer, sent: Gradients) -> str | None:
    """What was done, if an answer of the wrong shape comes of summing over the wrong axes."""
    given, node = answer.given.squeeze(), answer.nodes[0]
    if not given.any() or given.shape == node.data.squeeze().shape:
        return None
    for share in _shares(answer, sent):
        for done, way in reductions.reductions_of(share.shape):
            if (total := way(share).squeeze()).shape == given.shape:
                means = (total / count for count in {1, share.size // total.size, *share.shape})
                if any(leeway.closeness(answer, mean, given) < APART for mean in means):
                    return reductions.advice(node, share.shape, done)
    return None


def _shares(answer: Answer, sent: Gradients) -> Iterator[Array]:
    """What reaches an answer's node before it is summed, and then after."""
    node = answer.nodes[0]
    while len(node.uses) == 1 and node.users[0].does("reshape", "index"):
        if node.users[0].size != node.size:
            break
        node = node.users[0]
    if len(answer.nodes) == 1 and node.uses and not any(x.is_joint for x in node.users):
        shares = [edge.share(sent[edge.user]) for edge in node.uses]
        largest = max(shares, key=np.size).shape
        yield np.sum([share for share in shares if share.shape == largest], axis=0)
    yield answer.gather(sent)


def carried_on(answer: Answer) -> list[Rules]:
    """How a statistic's gradient of the wrong shape goes on, where broadcasting lets it."""
    given, chain = answer.given, reductions.chain_to_sum(answer.nodes[0])
    if not chain or not fits_in(given.shape, chain[-1].inputs[0].shape):
        return []
    return [reductions.spread_as_it_is(chain, lambda sent: given)]
