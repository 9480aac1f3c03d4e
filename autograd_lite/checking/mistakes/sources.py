"""Mistakes in which gradient a line starts from: another node's, part's or turn's."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from ...core.tensor import unbroadcast
from ..graph import Graph
from ..nodes import Edge, Node
from ..replay import Rule, Rules, Step, nothing, plus
from .blocks import is_curved
from .change import LOOSER, RARE, Change

MOST_OTHERS, MOST_PARTS, FURTHEST = 4, 6, 200
MOST_SECONDS = 0.2  # for a loop, since it takes a replay for each turn


def other_gradients(edge: Edge) -> Iterator[Change]:
    """The line of a named node reads a gradient of the right shape that was found before."""
    user, graph, (*way, right) = edge.user, edge.user.graph, edge.user.way_up()
    if not right.name or min(user.size, right.size) < 2 or (way and len(user.edges) < 2):
        return

    def rule(other: Node, step: Step) -> Any:
        g = step.sent[other]
        for node in reversed(way):
            g = unbroadcast(node.uses[0].share(g), node.shape)
        return step.usual(g=g)

    earlier = graph.computed[graph.number[right] + 1 :][:FURTHEST]
    for i, x in enumerate([x for x in earlier if x.name and x.shape == right.shape][:MOST_OTHERS]):
        is_sloped = is_curved(x) or x.box is not None or x.does("divide")
        code = "missing_slope" if is_sloped and not i else "wrong_operand"
        text = f"d{x} is used where d{right} is needed."
        yield Change(code, text, {edge: partial(rule, x)}, ("gradient", i), RARE)


def other_parts(node: Node) -> Iterator[Change]:
    """The parts of an array that was split, or joined, are taken in another order."""
    for edge in (x for x in node.uses if x.user.does("concatenate")):
        text = f"{node} gets the wrong end of the gradient of {edge.user}."
        yield Change("wrong_operand", text, {edge: _other_end}, "end", RARE)
    reads = [x for x in node.uses if x.user.does("index") and len(x.user.inputs) == 1]
    if len({x.user.shape for x in reads}) == 1 and sum(x.user.size for x in reads) > node.size:
        text = f"The gradient is spread over {node} the wrong way round: a flip is amiss."
        yield Change("untransposed_weights", text, _reversed(reads), "flip", LOOSER)
    for first, second in combinations(reads, 2) if len(reads) <= MOST_PARTS else ():
        if first.user.shape == second.user.shape:
            text = f"The gradients of two parts of {node} are put in each other's place."
            yield Change("wrong_operand", text, _reversed([first, second]), "swap", RARE)


def _other_end(step: Step) -> Any:
    axis, at = step.edge.user.params["axis"], step.edge.position
    sizes = [x.shape[axis] for x in step.edge.user.inputs]
    return step.usual(g=np.roll(step.g, sum(sizes[:at]) - sum(sizes[at + 1 :]), axis))


def _reversed(reads: list[Edge]) -> Rules:
    other = dict(zip(reads, reads[::-1], strict=True))
    return dict.fromkeys(reads, lambda step: step.usual(edge=other.get(step.edge, step.edge)))


def run_forwards(graph: Graph) -> Iterator[Change]:
    """For each product of a weight and the last turn's state."""
    text = (
        "The loop runs forwards in time, so each step gets the gradient of the step before it. It "
        "must run from the last step back."
    )
    for period in graph.periods[:1]:
        products = (tuple(graph.turns(x, period)) for x in graph.computed if x.is_product)
        for turns in dict.fromkeys(products):
            for at in (0, 1) if 2 < len(turns) < MOST_SECONDS / graph.seconds else ():
                reads = [x.slots[at] for x in turns]
                if rules := _forwards(graph, reads, period):
                    yield Change("reversed_layers", text, rules, place=reads[-1])


def _forwards(graph: Graph, reads: list[Edge], period: int) -> Rules:
    weight, *others = {x.other.behind for x in reads}
    first = graph.number.get(reads[1].operand, -1)
    if others or not weight.is_weight or first < graph.number[reads[0].user]:
        return {}
    states = graph.computed[first::period][: len(reads)]
    outputs = [[use for use in x.uses if use not in reads] for x in states]
    is_chain = states[:-1] == [x.operand for x in reads[1:]] and len({x.shape for x in states}) == 1
    if not is_chain or not all(outputs):
        return {}
    rules: dict[Edge, Rule] = dict.fromkeys(reads[1:], nothing)
    for read, (output, *_) in zip(reads, outputs[1:], strict=False):
        if (carried := read.share(graph.replay(rules)[read.user])).shape != output.operand.shape:
            return {}
        rules[output] = plus(carried)
    return rules
