"""Courses' habits by which a variable called dx rightly holds something else than x's gradient."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from .answers import Answer
from .graph import Graph
from .mistakes.blocks import activations, is_a_mask, is_relu
from .mistakes.factors import mean_count
from .nodes import Node


def as_meant(
    graph: Graph, answers: list[Answer], is_right: Callable[[Answer], bool]
) -> tuple[list[Answer], list[str]]:
    """The answers as the engine would have them, and a note on each habit that was undone."""
    answers, notes = _mean_put_back(graph, answers, is_right)
    for i, answer in enumerate(answers):
        moved = _moved_on(answer) if answer.given is not None and not is_right(answer) else ()
        if meant := next((x for x in moved if is_right(x) or _is_masked(answer, x)), None):
            answers[i], step = meant, answer.nodes[0].expression
            notes.append(f"{answer.title} is taken as the gradient of what goes into {step}.")
    return answers, notes


def _mean_put_back(
    graph: Graph, answers: list[Answer], is_right: Callable[[Answer], bool]
) -> tuple[list[Answer], list[str]]:
    """A 1/m may be left until the weights, if those are right."""
    weights = [x for x in answers if not x.nodes[0].inputs]
    inner = [x for x in answers if x not in weights and x.given is not None and not is_right(x)]
    if not (weights and inner and all(map(is_right, weights))):
        return answers, []
    means = {mean_count(edge) or 0 for node in graph.computed for edge in node.edges} - {0}
    lengths = {n for x in inner for n in x.shape if n > 1 and any(m % n == 0 for m in means)}
    for count in sorted(means | lengths):
        divided = {x: replace(x, given=x.given / count) for x in inner}
        if late := {x: y for x, y in divided.items() if any(map(is_right, (y, *_moved_on(y))))}:
            titles = ", ".join(x.title for x in late)
            note = f"The mean's 1/{count} is left out of {titles} and comes in with the weights, "
            return [late.get(x, x) for x in answers], [f"{note}as some courses teach it."]
    return answers, []


def _moved_on(answer: Answer) -> Iterator[Answer]:
    """`answer` after `dh[h <= 0] = 0`: for each input of an activation that has no name."""
    node = answer.nodes[0]
    while len(answer.nodes) == 1 and node.inputs and (source := _input_of(node)):
        if source.name and not is_relu(source, node):
            return
        yield replace(answer, nodes=[node := source])


def _input_of(node: Node) -> Node | None:
    """What `node` is an activation of, or a masked copy of."""
    if len(node.edges) == 1 and node.does("multiply", "where"):
        source, others = node.edges[0].operand, (x for x in node.inputs if not x.is_tracked)
        if source.shape == node.shape and any(is_a_mask(np.asarray(x.data)) for x in others):
            return source
    return next((x.source for x in reversed(list(activations([node]))) if x.is_activation), None)


def _is_masked(answer: Answer, moved: Answer) -> bool:
    """Whether it is 0 just where a ReLU is off, which shows the habit in spite of any mistake."""
    node, is_zero = answer.nodes[0], answer.given == 0
    is_alike = np.array_equal(is_zero, node.data == 0) and 0 < is_zero.sum() < is_zero.size
    return is_alike and is_relu(moved.nodes[0], node)
