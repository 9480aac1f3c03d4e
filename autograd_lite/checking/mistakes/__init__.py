"""The usual ways to get a step of backpropagation wrong, on any graph."""

from collections.abc import Container, Hashable, Iterator
from functools import cache

from ..graph import Graph, Region
from ..nodes import Edge, Node
from . import blocks, factors, normalising, operands, paths, reductions, slopes, sources
from .change import CLOSER, Change, together

__all__ = ["Catalogue", "Change"]

STEPS_A_CHANGE = 4  # the work of making one, and of sorting it among the habits
_ON_A_USE = (
    *(factors.wrong_constants, operands.wrong_choices, operands.wrong_operands),
    *(operands.early_updates, sources.other_gradients, reductions.wrong_sums),
    normalising.wrong_terms,
)
_ON_A_NODE = (
    *(sources.other_parts, paths.cuts, paths.overwrites, operands.transpositions),
    *(reductions.wrong_statistics, normalising.labels_alone),
)


class Catalogue:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._activations = list(blocks.activations(graph.computed))
        self._normalisations = list(blocks.normalisations(graph.computed))
        self._throughout = [*sources.run_forwards(graph), *slopes.all_left_out(self._activations)]

    def within(self, region: Region) -> tuple[list[Change], list[Change]]:
        """The mistakes that `region` allows: the likely, and those in one turn of a loop."""
        graph, (order, frontier, receivers) = self._graph, region
        found = [x for x in self._into(receivers, set(order)) if frontier.isdisjoint(x.inside)]
        lines: dict[Hashable, list[Change]] = {}
        for change in found:
            for line in self._lines(change.edge):
                lines.setdefault((change.kind, line), []).append(change)
        # A habit is one kind of change, made wherever one line of a program may have made it.
        likely = list(map(together, dict.fromkeys(tuple(x) for x in lines.values() if x[1:])))
        likely += (x for x in self._throughout if region.feels(x.rules))
        in_one_turn: list[Change] = []

        @cache
        def repeats(node: Node) -> bool:
            return any(len(receivers.intersection(graph.turns(node, x))) > 1 for x in graph.periods)

        for change in found:
            keeps_one = change.edge not in change.rules and len(change.rules) > 1  # = for +=
            is_likely = change.is_cut or keeps_one or change.cost == CLOSER
            (likely if is_likely or not repeats(change.edge.user) else in_one_turn).append(change)
        return likely, in_one_turn

    def _lines(self, edge: Edge) -> Iterator[Hashable]:
        """Ways to tell that two edges come of the same line, in a loop over layers or over time."""
        graph, user = self._graph, edge.user
        step = user.op.name, None if user.does("stack", "concatenate") else edge.position
        yield from (None, step, (user.op.name, "layer", graph.depth[user]))
        yield step, "layer", graph.depth[user]
        yield step, frozenset(x.behind for x in user.inputs if x.is_weight)
        yield from ((step, period, graph.number[user] % period) for period in graph.periods)

    def in_every_turn(self, change: Change) -> Iterator[Change]:
        """`change`, made throughout each loop that it may lie in."""
        graph, edge = self._graph, change.edge
        for period in graph.periods if change.kind is not None else ():
            turns = graph.turns(edge.user, period)
            edges = {x for user in turns for x in user.edges if x.position == edge.position}
            found = self._into({x.operand for x in edges}, graph.truth)
            alike = [x for x in found if x.kind == change.kind and x.edge in edges]
            if len(alike) > change.steps:
                yield together(alike)

    def are_in_one_slope(self, first: Change, second: Change) -> bool:
        """Two slips in one function of each element can make almost any simple slope by chance.

        So can two wrong factors in a run of such steps.
        """
        node, end = users = sorted((first.edge.user, second.edge.user), key=lambda x: x.born)
        if {first.code, second.code} <= {"wrong_operand", "wrong_slope"}:
            while node.is_elementwise and len(node.uses) == 1:
                if (node := node.users[0]) is end:
                    return end.is_elementwise
        return any(set(users).issubset(block.members) for block in self._activations)

    def _into(self, receivers: Container[Node], near: Container[Node]) -> list[Change]:
        """The changes to what these nodes receive, from the root back."""
        found: list[Change] = []
        for block in (*self._activations, *self._normalisations):
            if block.source in receivers:
                found += (normalising.as_elementwise if block.sums else slopes.wrong_slopes)(block)
            if block.source in near and not block.sums:
                found += slopes.bypasses(block)
            if block.out in receivers:
                found += slopes.taken_early(block)
        for node in self._graph.order:
            if node in receivers and not any(user.is_joint for user in node.users):
                found += (x for edge in node.uses for family in _ON_A_USE for x in family(edge))
                found += (x for family in _ON_A_NODE for x in family(node))
        self._graph.spend(len(self._graph.order) / 10 + STEPS_A_CHANGE * len(found))
        wanted = (x for x in found if x.edge.operand in receivers and _can_be_written(x))
        return sorted(wanted, key=Change.from_the_root)


def _can_be_written(change: Change) -> bool:
    """Inside one of our functions, a person can lose a term or a constant, but sees no step."""
    if change.is_term or change.code == "missing_path" or change.factor is not None:
        return True
    return not all(edge.operand.is_unseen for edge in change.edge.user.edges)
