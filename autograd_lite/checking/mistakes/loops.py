"""A loop over time that runs forwards, so that each step gets the gradient of the one before."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ...core.tensor import unbroadcast
from ...reading import Use
from ..graph import Graph, behind, is_product, is_weight
from ..replay import Rule, Step, nothing
from .change import Change
from .reductions import unsummed

MOST_SECONDS = 0.2  # since it takes a replay for each turn
_TEXT = (
    "The loop runs forwards in time, so each step gets the gradient of the step before it. It must "
    "run from the last step back."
)


def run_forwards(graph: Graph) -> Iterator[Change]:
    """For each product of a weight and the last turn's state."""
    for period in graph.periods[:1]:
        products = filter(is_product, graph.computed)
        for turns in dict.fromkeys(tuple(graph.turns(x, period)) for x in products):
            for at in (0, 1) if 2 < len(turns) < MOST_SECONDS / graph.seconds else ():
                weight, *others = {behind(x.inputs[1 - at]) for x in turns}
                reads = [Use(x, at) for x in turns]
                if is_weight(weight) and not others and reads[1].operand in graph.number:
                    yield from _forwards(graph, reads, period)


def _forwards(graph: Graph, reads: Sequence[Use], period: int) -> Iterator[Change]:
    first = graph.number[reads[1].operand]
    states = graph.computed[first::period][: len(reads)]
    if states[:-1] != [x.operand for x in reads[1:]] or first < graph.number[reads[0].user]:
        return
    outputs = [[use for use in graph.uses[x] if use not in reads] for x in states]
    if len(states) < len(reads) or not all(outputs) or len({x.data.shape for x in states}) > 1:
        return
    rules: dict[Use, Rule] = dict.fromkeys(reads[1:], nothing)
    for read, (output, *_) in zip(reads, outputs[1:], strict=False):
        carried = unsummed(read, graph.replay(graph.order, {}, [rules])[read.user])
        if carried.shape != output.operand.data.shape:
            return
        rules[output] = partial(_plus, carried)
    yield Change("reversed_layers", _TEXT, rules, edge=reads[-1])


def _plus(carried: Any, step: Step) -> Any:
    return unbroadcast(step.usual(), carried.shape) + carried
