"""The usual ways to get a step of backpropagation wrong, on any graph."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

from ...ops import Elementwise
from ..graph import Graph, Region, edges_of
from ..replay import is_joint
from . import blocks, factors, loops, operands, paths, probabilities, reductions, slopes, sources
from .change import CLOSER, Change, habits, together

__all__ = ["Catalogue", "Change"]

STEPS_A_CHANGE = 4  # the work of making one, and of sorting it among the habits
_ON_A_USE = (
    *(factors.wrong_constants, operands.wrong_operands, operands.early_updates),
    *(sources.other_gradients, reductions.wrong_sums, probabilities.wrong_terms),
)
_ON_A_NODE = (
    *(sources.other_parts, paths.cuts, paths.overwrites, operands.transpositions),
    *(reductions.wrong_statistics, probabilities.labels_alone),
)


class Catalogue:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._activations = list(blocks.activations(graph, graph.computed))
        self._normalisations = list(blocks.normalisations(graph))
        self._throughout = [*loops.run_forwards(graph), *slopes.all_left_out(self._activations)]

    def within(self, region: Region) -> tuple[list[Change], list[Change]]:
        """The mistakes that `region` allows: the likely, and those in one turn of a loop."""
        graph = self._graph
        found = [
            change
            for change in self._into(region.receivers, region.receivers | region.frontier)
            if region.frontier.isdisjoint(change.inside)
        ]
        likely = habits(graph, found)
        likely += (
            x for x in self._throughout if any(e.operand in region.receivers for e in x.rules)
        )
        in_one_turn: list[Change] = []

        @cache
        def repeats(node: Any) -> bool:
            turns = (graph.turns(node, period) for period in graph.periods)
            return any(len(region.receivers.intersection(own)) > 1 for own in turns)

        for change in found:
            is_repeated = repeats(change.edge.user)
            keeps_one = change.edge not in change.rules and len(change.rules) > 1  # = for +=
            is_likely = change.is_cut or keeps_one or change.cost == CLOSER or not is_repeated
            (likely if is_likely else in_one_turn).append(change)
        return likely, in_one_turn

    def in_every_turn(self, change: Change) -> Iterator[Change]:
        """`change`, made throughout each loop that it may lie in."""
        graph, position = self._graph, change.edge.position
        for period in graph.periods if change.kind is not None else ():
            turns = graph.turns(change.edge.user, period)
            receivers = {x.inputs[position] for x in turns if position < len(x.inputs)}
            edges = {(x, position) for x in turns}
            alike = [
                other
                for other in self._into(receivers, set(graph.order))
                if other.kind == change.kind and other.edge in edges
            ]
            if len(alike) > change.steps:
                yield together(alike)

    def are_in_one_slope(self, first: Change, second: Change) -> bool:
        """Two slips in one function of each element can make almost any simple slope by chance.

        So can two wrong factors in a run of such steps.
        """
        users = {first.edge.user, second.edge.user}
        if {first.code, second.code} <= {"wrong_operand", "wrong_slope"}:
            node, end = sorted((first.edge.user, second.edge.user), key=lambda x: x.born)
            while isinstance(node.op, Elementwise) and len(self._graph.uses[node]) == 1:
                if (node := self._graph.uses[node][0].user) is end:
                    return isinstance(end.op, Elementwise)
        return any(users.issubset(block.members) for block in self._activations)

    def _into(self, receivers: set[Any], near: set[Any]) -> list[Change]:
        """The changes to what these nodes receive, from the root back."""
        graph = self._graph
        found: list[Change] = []
        for block in self._activations:
            if block.source in receivers:
                found += slopes.wrong_slopes(graph, block)
            if block.source in near:
                found += slopes.bypasses(graph, block)
            if block.out in receivers:
                found += slopes.taken_early(graph, block)
        for block in self._normalisations:
            if block.source in receivers:
                found += reductions.as_elementwise(graph, block)
            if block.out in receivers:
                found += slopes.taken_early(graph, block)
        for node in graph.order:
            if node in receivers and not any(is_joint(user) for user, _ in graph.uses[node]):
                found += _into_node(graph, node)
        graph.spend(len(graph.order) / 10 + STEPS_A_CHANGE * len(found))
        wanted = (change for change in found if change.edge.operand in receivers)
        wanted = (change for change in wanted if _can_be_written(graph, change))
        return sorted(wanted, key=lambda change: -change.edge.user.born)


def _can_be_written(graph: Graph, change: Change) -> bool:
    """Inside one of our functions, a person can lose a term or a constant, but sees no step."""
    if change.is_term or change.code == "missing_path" or change.factor is not None:
        return True
    return not all(graph.is_unseen(edge.operand) for edge in edges_of(change.edge.user))


def _into_node(graph: Graph, node: Any) -> Iterator[Change]:
    for edge in graph.uses[node]:
        yield from (change for mistakes in _ON_A_USE for change in mistakes(graph, edge))
    yield from (change for mistakes in _ON_A_NODE for change in mistakes(graph, node))
