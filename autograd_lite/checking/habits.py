"""Courses' habits by which a variable called dx rightly holds something else than x's gradient."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .answers import Answer
from .graph import Graph, edges_of
from .mistakes.blocks import activations
from .mistakes.factors import mean_count
from .mistakes.operands import is_a_mask
from .mistakes.slopes import is_activation

IsRight = Callable[[Answer], bool]


def mean_put_back(
    graph: Graph, answers: Sequence[Answer], is_right: IsRight
) -> tuple[list[Answer], list[str]]:
    """The answers with the 1/m that was left until the weights, if those are right, and a note."""
    weights = [x for x in answers if not x.nodes[0].inputs]
    inner = [x for x in answers if x not in weights and x.given is not None and not is_right(x)]
    if not (weights and inner and all(map(is_right, weights))):
        return list(answers), []
    means = {mean_count(edge) or 0 for node in graph.computed for edge in edges_of(node)} - {0}
    lengths = {n for x in inner for n in x.shape if n > 1 and any(m % n == 0 for m in means)}
    for count in sorted(means | lengths):
        divided = {x: replace(x, given=x.given / count) for x in inner if x.given is not None}
        forms = {x: (y, *_moved_on(graph, y)) for x, y in divided.items()}
        if late := {x: divided[x] for x in inner if any(map(is_right, forms[x]))}:
            titles = ", ".join(x.title for x in late)
            note = f"The mean's 1/{count} is left out of {titles} and comes in with the weights, "
            return [late.get(x, x) for x in answers], [f"{note}as some courses teach it."]
    return list(answers), []


def overwritten(
    graph: Graph, answers: Sequence[Answer], is_right: IsRight
) -> tuple[list[Answer], list[str]]:
    """The answers, each with the node that it is for after `dh[h <= 0] = 0`, and their notes."""
    found, notes = [], []
    for answer in answers:
        moved = (
            _moved_on(graph, answer) if answer.given is not None and not is_right(answer) else ()
        )
        found.append(next((x for x in moved if is_right(x) or _is_masked(answer, x)), answer))
        if found[-1] is not answer:
            step = graph.describe_step(answer.nodes[0])
            notes.append(f"{answer.title} is taken as the gradient of what goes into {step}.")
    return found, notes


def _moved_on(graph: Graph, answer: Answer) -> Iterator[Answer]:
    """`answer` for each input of an activation whose gradient has no name of its own to go by."""
    node = answer.nodes[0]
    while len(answer.nodes) == 1 and (source := _input_of(graph, node)) is not None:
        if source in graph.names and not _is_relu(node, source):
            return
        yield replace(answer, nodes=[source])
        node = source


def _input_of(graph: Graph, node: Any) -> Any:
    """What `node` is an activation of, or a masked copy of."""
    if len(edges := edges_of(node)) == 1 and node.op.name in ("multiply", "where"):
        others = (x.data for x in node.inputs if not x.requires_grad)
        if edges[0].operand.data.shape == node.data.shape and any(
            is_a_mask(np.asarray(x)) for x in others
        ):
            return edges[0].operand
    blocks = activations(graph, [node] if node.inputs else [])
    return next((x.source for x in reversed(list(blocks)) if is_activation(graph, x)), None)


def _is_relu(node: Any, source: Any) -> bool:
    return np.array_equal(node.data, np.maximum(source.data, 0))


def _is_masked(answer: Answer, moved: Answer) -> bool:
    """Whether it is 0 just where a ReLU is off, which shows the habit in spite of any mistake."""
    node, given = answer.nodes[0], answer.given
    if given is None or not _is_relu(node, moved.nodes[0]):
        return False
    return np.array_equal(given == 0, node.data == 0) and 0 < (given == 0).sum() < given.size
