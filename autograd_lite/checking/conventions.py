"""Where courses differ and none is wrong: at a kink, at a tie, and about a guard against log(0)."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..reading import Use
from .answers import Answer
from .graph import Graph, edges_of, is_literal
from .replay import Array, Gradients, Rules, Step
from .ties import Ties

LARGEST_GUARD = 1e-3
USUAL_GUARDS = tuple(10.0**-n for n in range(4, 11))
MOST_COMBINED = 60
KINK = "At a kink, either side's slope is right."
TIE = "Where elements tie, they may share the gradient in any way."


class Convention(NamedTuple):
    """Other `rules` than the engine's, and what the verdict says if they were needed."""

    rules: Rules
    notes: tuple[str, ...] = ()


class Conventions:
    """`reach` is how near to a kink a number must be to lie at it."""

    def __init__(self, graph: Graph, reach: float) -> None:
        self._graph, self._reach = graph, reach
        self._ties = Ties(graph)
        self._truths: dict[int, Gradients] = {}

    def truths(self, answer: Answer, given: Array) -> Iterator[tuple[Array, Convention]]:
        """Each gradient that is right for `answer`, the engine's first."""
        yield answer.gather(self._graph.truth), Convention({})
        for i, convention in enumerate(self.all):
            if i not in self._truths:
                self._truths[i] = self._graph.replay(self._graph.order, {}, [convention.rules])
            yield answer.gather(self._truths[i]), convention
        if nearest := self._ties.nearest(answer, given):
            yield nearest[0], Convention(nearest[1], (TIE,))

    @cached_property
    def all(self) -> list[Convention]:
        """One choice or none in each matter, the fewest first."""
        ties = [Convention(rules, (TIE,)) for rules in self._ties.usual()]
        matters = [ties, list(self._guards()), *self._kinks()]
        picks = product(*([None, *own] for own in matters))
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
        by_function: dict[str, list[tuple[Use, Callable[..., Any]]]] = {}
        for node in self._graph.computed:
            if side := _side_of_kink(node, self._reach):
                sides = by_function.setdefault(node.op.name, [])
                sides += ((edge, side) for edge in edges_of(node))
        for sides in by_function.values():
            rules = ({edge: partial(side, way) for edge, side in sides} for way in (-1, 1))
            yield [Convention(own, (KINK,)) for own in rules]

    def _guards(self) -> Iterator[Convention]:
        """The backward pass may leave a guard out, or have one of its own."""
        graph = self._graph
        poles = [Use(x, at) for x in graph.computed if (at := _POLES.get(x.op.name, -1)) >= 0]
        guards = {x: _guards_behind(x.operand) for x in poles if x.operand.requires_grad}
        if guarded := [edge for edge, own in guards.items() if own]:
            note = (
                f"The guard in {graph.describe_step(guarded[0].user)} is left out of the gradient. "
                "That is usual, since it only keeps a number away from 0."
            )
            rules: dict[Use, Any] = {}
            for edge in guarded:
                rules |= _with_guard(edge, guards[edge], 0.0)
            yield Convention(rules, (note,))
        logs = [edge for edge in guards if edge.user.op.name == "log"]
        for size in USUAL_GUARDS if logs else ():
            rules = {x: y for z in logs for x, y in _with_guard(z, guards[z], size).items()}
            note = f"The gradient has a guard of {size:g} against dividing by 0, as is usual."
            yield Convention(rules, (note,))


_POLES = {"log": 0, "divide": 1}  # the operand that must not be 0


def _guards_behind(node: Any) -> list[Use]:
    """The steps that only keep `node` from 0: the + of p + 1e-9, or the bounds of a clip."""
    found = []
    while len(edges := edges_of(node)) == 1 and len(node.inputs) == 2:
        name, other = node.op.name, node.inputs[1 - edges[0].position]
        if not is_literal(other):
            break
        number = float(np.ravel(other.data)[0])
        gap = {"add": number, "maximum": number, "minimum": 1 - number}.get(name, 0)
        is_complement = name == "subtract" and edges[0].position == 1 and number >= 1
        if not (0 < gap <= LARGEST_GUARD or is_complement):  # as in 1 - clip(p, …)
            break
        found.append(edges[0])
        node = edges[0].operand
    while found and found[-1].user.op.name == "subtract" and _literal_of(found[-1]) == 1:
        found.pop()
    return found if not found or _literal_of(found[-1]) <= 1 + LARGEST_GUARD else []


def _literal_of(edge: Use) -> float:
    return float(np.ravel(edge.user.inputs[1 - edge.position].data)[0])


def _with_guard(pole: Use, guards: list[Use], size: float) -> Rules:
    """The rules at `pole` and at its `guards`, if the only guard were a term of this `size`."""
    value = (guards[-1] if guards else pole).operand.data
    for edge in reversed(guards):
        value = 1 - value if edge.user.op.name == "subtract" else value

    def rule(step: Step) -> Any:
        args = [value + size if i == pole.position else x for i, x in enumerate(step.args)]
        return step.usual(args=args, out=step.op.forward(*args))

    bounds = (edge for edge in guards if edge.user.op.name in ("maximum", "minimum"))
    return dict.fromkeys(edges_of(pole.user), rule) | dict.fromkeys(bounds, lambda step: step.g)


def _side_of_kink(node: Any, reach: float) -> Callable[[int, Step], Any] | None:
    """If some element of `node` lies at a kink: the rule for the side below it, or above."""
    name, args = node.op.name, [x.data for x in node.inputs]
    if name in ("relu", "abs"):
        at = abs(args[0]) <= reach
    elif name in ("maximum", "minimum", "where"):
        at = abs(args[-2] - args[-1]) <= reach
    elif name == "multiply" and (mask := mask_in(node)) is not None:
        at = abs(args[1 - mask[0]]) <= reach
    else:
        return None

    def side(way: int, step: Step) -> Any:
        if name in ("where", "multiply"):
            i = 0 if name == "where" else 1 - step.position
            return step.with_operand(i, np.where(at, way > 0, step.args[i]))
        moved = [step.args[0] + way * 3 * reach * at, *step.args[1:]]
        return step.usual(args=moved, out=step.op.forward(*moved))  # rules read both

    return side if np.any(at) else None


def mask_in(node: Any) -> tuple[int, Callable[..., Any]] | None:
    """Of z * (z > 0) or where(z > 0, …): the mask's position, and how it compares z with 0."""
    edges = edges_of(node) if node.op.name in ("multiply", "where") else []
    for i, mask in enumerate(node.inputs[:2] if edges else ()):
        for compare in (
            () if mask.requires_grad else (np.greater, np.greater_equal, np.less, np.less_equal)
        ):
            if np.array_equal(mask.data, compare(edges[0].operand.data, 0)):
                return i, compare
    return None
