"""A mistake is a changed step: another rule on some of the edges that lead into one node."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...reading import Use
from ..graph import Graph, behind, is_weight
from ..replay import Array, Rule, Rules, nothing

# Of two mistakes that give the same numbers, the cheaper is named. At one cost, neither is. The
# first and the third are for a mistake that is a closer, or a looser, description of another.
CLOSER, PLAIN, LOOSER, RARE, FITTED = 9, 10, 11, 14, 30


@dataclass(frozen=True, eq=False)
class Change:
    """`kind` is shared by the changes that one habit would make, wherever it is repeated.

    One with no `text` is no mistake until it is tuned. One with no `code` can be told, not named.
    `inside` has the nodes that the rules skip over, for which the person cannot have answered. With
    `tuned`, the change may also be made by any amount, for which that gives the mistakes. A
    path that `is_cut` by any amount is scaled. `factor` is the constant of a change that scales.
    One that `is_term` spoils a whole term of a function's rule, so it needs no sight of its steps.
    A `stand_in` is an array of the person's own that the rules use.
    """

    code: str | None
    text: str
    rules: Rules
    kind: Hashable = None
    cost: int = PLAIN
    inside: Sequence[Any] = ()
    tuned: Callable[[Change, float], Iterator[Change]] | None = None
    is_cut: bool = False
    is_term: bool = False
    factor: float | None = None
    stand_in: Array | None = None
    steps: int = 1
    edge: Use = field(default=None)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.edge is None:
            object.__setattr__(self, "edge", next(iter(self.rules)))

    def by_amount(self, amount: float) -> Rules:
        """The rules that go `amount` of the way from the usual ones to these."""

        def blend(rule: Rule) -> Rule:
            return lambda step: (1 - amount) * step.usual() + amount * rule(step)

        return {edge: blend(rule) for edge, rule in self.rules.items()}


def in_place_of(edges: Sequence[Use], rule: Rule) -> Rules:
    """Rules by which one share takes the place of those on all these edges."""
    return {edge: nothing if i else rule for i, edge in enumerate(edges)}


def habits(graph: Graph, changes: Sequence[Change]) -> list[Change]:
    """Each kind of change, made at once wherever one line of a program may have made it."""
    groups: dict[Hashable, list[Change]] = {}
    for change in changes:
        for key in _lines(graph, change.edge):
            groups.setdefault((change.kind, key), []).append(change)
    distinct = {tuple(group): None for group in groups.values() if len(group) > 1}
    return list(map(together, distinct))


def together(changes: Sequence[Change]) -> Change:
    rules = {edge: rule for change in changes for edge, rule in change.rules.items()}
    return replace(changes[0], rules=rules, inside=(), steps=len(changes))


def _lines(graph: Graph, edge: Use) -> Iterator[Hashable]:
    """Ways to tell that two edges come of the same line, in a loop over layers or over time."""
    user = edge.user
    name = user.op.name
    step = name, None if name in ("stack", "concatenate") else edge.position
    yield None
    yield step
    yield name, "layer", graph.depth[user]
    yield step, "layer", graph.depth[user]
    yield step, frozenset(behind(x) for x in user.inputs if is_weight(x))
    for period in graph.periods:
        yield step, period, graph.number[user] % period
