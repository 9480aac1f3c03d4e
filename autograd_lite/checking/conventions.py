"""Where courses differ and none is wrong: at a kink, at a tie, and about a guard against log(0)."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .answers import Answer
from .graph import Graph
from .nodes import Array, Edge, Node
from .replay import Rule, Rules, Step
from .ties import Ties

LARGEST_GUARD = 1e-3
USUAL_GUARDS = tuple(10.0**-n for n in range(4, 11))
MOST_COMBINED = 60
KINK = "At a kink, either side's slope is right."
TIE = "Where elements tie, they may share the gradient in any way."
_POLES = {"log": 0, "divide": 1}  # the operand that must not be 0


class Convention(NamedTuple):
    """Other `rules` than the engine's, and what the verdict says if they were needed."""

    rules: Rules
    notes: tuple[str, ...] = ()


class Conventions:
    """`reach` is how near to a kink a number must be to lie at it."""

    def __init__(self, graph: Graph, reach: float) -> None:
        self.graph, self._reach = graph, reach
        self._ties = cache(lambda: Ties(graph))
        self._truth = cache(lambda i: graph.replay(self.all[i].rules))

    def truths(self, answer: Answer) -> Iterator[tuple[Array, tuple[str, ...]]]:
        """Each gradient that is right for `answer`, the engine's first, with its notes."""
        yield answer.truth, ()
        yield from ((answer.gather(self._truth(i)), x.notes) for i, x in enumerate(self.all))
        if (nearest := self._ties().nearest(answer)) is not None:
            yield nearest, (TIE,)

    @cached_property
    def all(self) -> list[Convention]:
        """One choice or none in each matter, the fewest first."""
        ties = [Convention(rules, (TIE,)) for rules in self._ties().usual()]
        picks = product(*([None, *own] for own in (ties, list(self._guards()), *self._kinks())))
        chosen = sorted(([x for x in own if x] for own in picks), key=len)[1:MOST_COMBINED]
        return [
            Convention(
                {edge: rule for x in own for edge, rule in x.rules.items()},
                tuple(note for x in own for note in x.notes),
            )
            for own in chosen
        ]

    def _kinks(self) -> Iterator[list[Convention]]:
        """A person takes one side wherever they use one function."""
        by_function: dict[str, dict[Edge, Any]] = {}
        for node in self.graph.computed:
            if np.any(at := _distance_to_kink(node) <= self._reach):
                by_function.setdefault(node.op.name, {}).update(dict.fromkeys(node.edges, at))
        for edges in by_function.values():
            yield [
                Convention({x: partial(_beside, shift, at) for x, at in edges.items()}, (KINK,))
                for shift in (-3 * self._reach, 3 * self._reach)
            ]

    def _guards(self) -> Iterator[Convention]:
        """The backward pass may leave a guard out, or have one of its own."""
        edges = [edge for node in self.graph.computed for edge in node.edges]
        poles = [x for x in edges if x.position == _POLES.get(x.user.op.name)]
        if guarded := [x for x in poles if _guards_behind(x.operand)]:
            note = (
                f"The guard in {guarded[0].user.expression} is left out of the gradient. "
                "That is usual, since it only keeps a number away from 0."
            )
            yield Convention(_with_guard(guarded, 0.0), (note,))
        logs = [x for x in poles if x.user.does("log")]
        for size in USUAL_GUARDS if logs else ():
            note = f"The gradient has a guard of {size:g} against dividing by 0, as is usual."
            yield Convention(_with_guard(logs, size), (note,))


def _guards_behind(node: Node) -> list[Edge]:
    """The steps that only keep `node` from 0: the + of p + 1e-9, or the bounds of a clip."""
    found = []
    while len(node.edges) == 1 and len(node.inputs) == 2:
        edge, number = node.edges[0], node.edges[0].other.literal or 0
        gap = {"add": number, "maximum": number, "minimum": 1 - number}.get(node.op.name, 0)
        is_complement = node.does("subtract") and edge.position == 1 and number >= 1
        if not (0 < gap <= LARGEST_GUARD or is_complement):  # as in 1 - clip(p, …)
            break
        found.append(edge)
        node = edge.operand
    while found and found[-1].user.does("subtract") and found[-1].other.literal == 1:
        found.pop()
    return found if found and found[-1].other.data <= 1 + LARGEST_GUARD else []


def _with_guard(poles: list[Edge], size: float) -> Rules:
    """The rules at the `poles` and at their guards, if the only guard were a term of this size."""
    rules: dict[Edge, Rule] = {}
    for pole in poles:
        value = [pole, *(guards := _guards_behind(pole.operand))][-1].operand.data
        for edge in reversed(guards):
            value = 1 - value if edge.user.does("subtract") else value
        rules |= dict.fromkeys(pole.user.edges, partial(_moved, pole.position, value + size))
        rules |= {x: lambda step: step.g for x in guards if x.user.does("maximum", "minimum")}
    return rules


def _moved(position: int, value: Any, step: Step) -> Any:
    args = [value if i == position else x for i, x in enumerate(step.args)]
    return step.usual(args=args, out=step.edge.user.op.forward(*args))  # rules read both


def _distance_to_kink(node: Node) -> Any:
    if node.does("maximum", "minimum", "where"):
        return abs(node.args[-2] - node.args[-1])
    return abs(node.edges[0].operand.data) if node.does("relu", "abs") or mask_in(node) else np.inf


def _beside(shift: float, at: Array, step: Step) -> Any:
    """The rule for the side below the kinks, or above."""
    if step.edge.user.does("where", "multiply"):
        mask = 0 if step.edge.user.does("where") else 1 - step.edge.position
        return step.with_operand(mask, np.where(at, shift > 0, step.args[mask]))
    return _moved(0, step.args[0] + shift * at, step)


def mask_in(node: Node) -> tuple[Node, Callable[..., Any]] | None:
    """Of z * (z > 0) or where(z > 0, …): the mask, and how it compares z with 0."""
    masks = [x for x in node.inputs[:2] if not x.is_tracked and node.does("multiply", "where")]
    for mask, compare in product(masks, (np.greater, np.greater_equal, np.less, np.less_equal)):
        if np.array_equal(mask.data, compare(node.edges[0].operand.data, 0)):
            return mask, compare
    return None
