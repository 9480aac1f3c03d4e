"""Mistakes in which gradient a line starts from: another node's, or another part of its own."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from ...core.tensor import unbroadcast
from ...reading import Use
from ..graph import Graph, edges_of
from ..replay import Step
from .blocks import is_curved
from .change import LOOSER, RARE, Change
from .reductions import unsummed

MOST_OTHERS, MOST_PARTS, FURTHEST = 4, 6, 200


def other_gradients(graph: Graph, edge: Use) -> Iterator[Change]:
    """The line of a named node reads a gradient of the right shape that was found before."""
    if edge.user.data.size < 2 or (edge.user not in graph.names and len(edges_of(edge.user)) < 2):
        return
    way, right = [], edge.user
    while right not in graph.names and len(uses := graph.uses[right]) == 1:
        way.append(uses[0])
        right = uses[0].user
    if right not in graph.names or right.data.size < 2:
        return

    def rule(other: Any, step: Step) -> Any:
        g = step.sent[other]
        for link in reversed(way):
            g = unbroadcast(unsummed(link, g), link.operand.data.shape)
        return step.usual(g=g)

    earlier = graph.computed[graph.number[right] + 1 :][:FURTHEST]
    alike = [x for x in earlier if x in graph.names and x.data.shape == right.data.shape]
    for i, other in enumerate(alike[:MOST_OTHERS]):
        text = f"d{graph.names[other]} is used where d{graph.names[right]} is needed."
        is_sloped = is_curved(other) or other.box is not None or other.op.name == "divide"
        code = "missing_slope" if is_sloped and not i else "wrong_operand"
        yield Change(code, text, {edge: partial(rule, other)}, ("gradient", i), RARE)


def other_parts(graph: Graph, node: Any) -> Iterator[Change]:
    """The parts of an array that was split, or joined, are taken in another order."""
    uses, subject = graph.uses[node], graph.describe(node)
    for edge in (x for x in uses if x.user.op.name == "concatenate"):
        axis, parts = edge.user.params["axis"], edge.user.inputs
        sizes = [np.shape(x.data)[axis] for x in parts]
        shift = sum(sizes[: edge.position]) - sum(sizes[edge.position + 1 :])
        text = f"{subject} gets the wrong end of the gradient of {graph.describe(edge.user)}."
        yield Change("wrong_operand", text, {edge: partial(_rolled, shift, axis)}, "end", RARE)
    reads = [x for x in uses if x.user.op.name == "index" and len(x.user.inputs) == 1]
    shapes = {x.user.data.shape for x in reads}
    if len(shapes) == 1 and sum(x.user.data.size for x in reads) > node.data.size:
        text = f"The gradient is spread over {subject} the wrong way round: a flip is amiss."
        flipped = {x: partial(_put_at, y.user) for x, y in zip(reads, reads[::-1], strict=True)}
        yield Change("untransposed_weights", text, flipped, "flip", LOOSER)
    for first, second in combinations(reads, 2) if len(reads) <= MOST_PARTS else ():
        if first.user.data.shape == second.user.data.shape:
            text = f"The gradients of two parts of {subject} are put in each other's place."
            rules = {first: partial(_put_at, second.user), second: partial(_put_at, first.user)}
            yield Change("wrong_operand", text, rules, "swap", RARE)


def _rolled(shift: int, axis: int, step: Step) -> Any:
    return step.usual(g=np.roll(step.g, shift, axis))


def _put_at(read: Any, step: Step) -> Any:
    return step._replace(params=read.params).usual()
