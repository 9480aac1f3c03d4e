"""What a step says: its rule in symbols, from `derive`, and then the same with the numbers."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ...core.graph import Node
from ...derivation import Expression, Steps
from ...ops.table import shape_of
from ..slopes import column, local_slope
from ..structure.groups import Group, Item, operations_in
from ..structure.layers import delta_name
from ..structure.loops import turns_in
from ..structure.scene import Edge, Scene
from ..style import number
from .lines import Line, Side, equation, words
from .working import Entry, Place, Working, is_small

_MOST_TERMS, _MOST_NAMED_TERMS = 12, 2  # of a sum in numbers, and of one in symbols
_MOST_RESULTS = 3  # that are written out


class Caption(NamedTuple):
    lines: list[Line]
    question: dict[str, Any] | None = None


class Captions:
    """`insides` has the captions of each box that opens, from which a loop takes one turn's."""

    def __init__(
        self,
        scene: Scene,
        names: Mapping[Node, str],
        gradients: Mapping[Node, Any],
        digits: int,
        insides: Mapping[Item, Captions],
    ) -> None:
        self._scene, self._names, self._gradients = scene, names, gradients
        self._digits, self._insides = digits, insides

    @cached_property
    def _steps(self) -> Steps:
        """Formulas stop at the nodes that the sheet shows, and at the leaves that its boxes hold."""
        scene = self._scene
        shown = [x for item in scene.items for x in scene.results(item)]
        shown += (x for x in scene.item_of if not x.inputs and x in self._names)
        return Steps(scene.graph, {x: self._names[x] for x in shown}, self._gradients)

    def name(self, node: Node, place: Place = ()) -> Expression:
        name = Expression.name(self._names[node])
        return name[place] if place else name

    def gradient(self, node: Node, place: Place = ()) -> Expression:
        root, value = self.name(self._scene.graph.root), np.asarray(self._gradients[node])[place]
        return Expression.partial(root, self.name(node, place), value=value)

    def listed(self, nodes: Iterable[Node]) -> list[Side]:
        nodes = list(dict.fromkeys(nodes))
        shown = nodes if len(nodes) <= 5 else [*nodes[:2], None, nodes[-1]]
        return [part for x in shown for part in (", ", "…" if x is None else self.name(x))][1:]

    # Forward

    def forward(self, item: Item) -> Caption:
        results, lines = self._scene.results(item), []
        rules = self._forward_rules(item)
        if not rules:
            sources = self.listed(edge.source for edge in self._scene.edges(item))
            start = f"{_title(item)} compute{'' if _is(item, 'fold') else 's'} "
            lines.append(
                words(start, *self.listed(results), *(sources and [" from ", *sources]), ".")
            )
            if found := self._last_turn(item):
                inside, turn = found
                lines.append(words(f"Every turn of the loop has the rule of {turn.title}:"))
                for node, rule in inside._forward_rules(turn).items():
                    lines += inside._stated([inside.name(node)], rule)
        for node in results[-_MOST_RESULTS:]:
            name, entry = self.name(node), partial(self._bare_entry, node)
            if node in rules:
                lines += self._stated([name], rules[node])
            ways = [rules[node]] if node in rules else []
            lines += Working(None if ways else name, node.data, ways, entry, self._digits).lines
        return Caption([line for line in lines if line["kind"] != "givens"])

    def _forward_rules(self, item: Item) -> dict[Node, Expression]:
        results = self._scene.results(item)
        if not self._has_rules(item) or len(results) > _MOST_RESULTS:
            return {}
        rules = {x: rule for x in results if (rule := self._steps.forward(x)) is not None}
        return rules if len(rules) == len(results) else {}

    def _bare_entry(self, node: Node, place: Place) -> Entry:
        return Entry(self.name(node, place))

    # Backward

    def start(self) -> Caption:
        root = self._scene.graph.root
        short = Expression.delta("u"), " is short for ", Expression.partial(self.name(root), "u")
        lines = [equation("rule", self.gradient(root), Expression.numbers(1, str))]
        return Caption(
            [words("The sweep starts at the output. From here on, ", *short, "."), *lines]
        )

    def backward(self, edge: Edge, share: Any, called: str | None = None) -> Caption:
        """What `edge` carries back: a share that is `called` so, or else the whole gradient."""
        head: list[Side] = [called] if called else self._in_full(edge.source)
        rule, entry = self._rule(edge), partial(self._entry, edge, called)
        is_scalar = not any(shape_of(x.data) for x in (edge.source, *self._fed(edge)))
        terms = self._terms(edge, (), called) if is_scalar else None
        chain = reduce(operator.add, terms) if terms else None
        ways = [way for way in (rule, chain) if way is not None]
        if rule is not None:
            lines = self._stated([*head, *ways[1:]], rule)
        elif chain is not None:
            lines = [equation("rule", *head, chain)]
        else:
            lines = self._in_words(edge)
        name = None if ways else called or self.gradient(edge.source)
        working = Working(name, share, ways, entry, self._digits)
        return Caption(lines + working.lines, working.question)

    def total(self, node: Node, shares: Sequence[Any]) -> Caption:
        def added(place: Place) -> Expression:
            terms = (Expression.name("share", value=np.asarray(x)[place]) for x in shares)
            return reduce(operator.add, terms)

        def entry(place: Place) -> Entry:
            return Entry(self.gradient(node, place), added(place) if is_short else None)

        terms = [f"share {i}" for i in range(1, len(shares) + 1)]
        terms = terms if len(terms) <= 4 else [terms[0], "…", terms[-1]]
        is_short = len(shares) <= _MOST_TERMS
        ways = [added(())] if is_short and len(shares) * np.size(shares[0]) <= 48 else []
        working = Working(None, self._gradients[node], ways, entry, self._digits)
        lines = [
            words("Paths meet at ", self.name(node), ", so their shares add up."),
            equation("rule", *self._in_full(node), " + ".join(terms)),
        ]
        return Caption(lines + working.lines, working.question)

    def arrival(self, node: Node) -> Caption:
        def entry(place: Place) -> Entry:
            return Entry(self.gradient(node, place))

        working = Working(self.gradient(node), self._gradients[node], [], entry, self._digits)
        return Caption([words("This gradient arrives from outside the box."), *working.lines])

    def _in_full(self, node: Node) -> list[Side]:
        """A gradient's names. Later rules call a computed node's δ."""
        if delta := delta_name(node, self._scene.graph):
            return [Expression.name(delta), self.gradient(node)]
        return [*[Expression.delta(self._names[node])] * bool(node.inputs), self.gradient(node)]

    def _fed(self, edge: Edge) -> list[Node]:
        return [x for x in self._scene.ends(edge.target) if x in self._gradients]

    def _rule(self, edge: Edge) -> Expression | None:
        if not self._has_rules(edge.target):
            return None
        if isinstance(edge.target, Group):
            return self._steps.through(self._fed(edge), edge.source)
        return self._steps.share(*edge.uses[0])

    def _has_rules(self, item: Item) -> bool:
        """A whole loop has no one rule, and within a fold all turns have the same."""
        return not _is(item, "scan", "fold") and self._scene.top.kind != "fold"

    def _stated(self, head: Sequence[Side], rule: Expression) -> list[Line]:
        """A rule, and what its symbols mean that are no node of the sheet."""
        said: list[list[Side]] = [[name, " = ", meaning] for name, meaning in rule.glosses]
        for name, node, _, data in rule.operands:
            if node not in self._names and shape_of(data):
                numbers = is_small(data) and Expression.numbers(
                    data, partial(number, digits=self._digits)
                )
                said.append([name, *([" = ", numbers] if numbers else [" is plain data"])])
        parts = [part for one in said for part in (", and ", *one)]
        remarks = [*(parts and ["Here ", *parts[1:], ". "]), " ".join(rule.legend)]
        return [equation("rule", *head, rule), *[words(*remarks)] * any(remarks)]

    def _in_words(self, edge: Edge) -> list[Line]:
        if (found := self._last_turn(edge.target)) is None:
            through = f" passes back through {_title(edge.target)}."
            if _is(edge.target, "fold"):
                through += " Each has the rule of the loop's last turn, and the shares add up."
            return [words("The gradient of ", *self.listed(self._fed(edge)), through)]
        inside, turn = found
        edges, lines = inside._scene.edges(turn), []
        states = [x for x in edges if x.source.inputs and x.source not in inside._scene.given]
        for own in (x for x in states if (rule := inside._rule(x)) is not None):
            lines += inside._stated([Expression.delta(inside._names[own.source])], rule)
        opening = f"The sweep runs the loop backwards. Each turn passes on the state's gradient as {turn.title} does:"
        lines = [words(opening), *lines] if lines else [words("The sweep runs the loop backwards.")]
        for own in (x for x in edges if x.source is edge.source and (rule := inside._rule(x))):
            lines.append(
                words("Each turn gives ", self.name(own.source), " a share, and these add up:")
            )
            lines += inside._stated([f"share of {turn.title}"], rule)
        return lines

    def _last_turn(self, item: Item) -> tuple[Captions, Group] | None:
        if isinstance(item, Group) and _is(item, "scan") and item in self._insides:
            return next(((self._insides[item], turn) for turn in turns_in(item)[::-1]), None)
        return None

    # One entry, by the chain rule for single numbers

    def _entry(self, edge: Edge, called: str | None, place: Place) -> Entry:
        name: Side = self.gradient(edge.source, place)
        if called:
            name = f"entry {list(place)} of {called}" if place else called
        if not place or (terms := self._terms(edge, place, called)) is None:
            return Entry(name)
        way, source = reduce(operator.add, terms), self.name(edge.source, place)
        if len(terms) <= _MOST_NAMED_TERMS and not called:
            return Entry(name, way, [words("Its largest entry, by the chain rule: ", way)])
        count = "the one entry" if len(terms) == 1 else f"each of the {len(terms)} entries"
        changed = f" has gradient × slope for {count} of ", *self.listed(self._fed(edge))
        return Entry(name, way, [words("Its largest entry", *changed, " that ", source, " moves:")])

    def _terms(self, edge: Edge, place: Place, called: str | None) -> list[Expression] | None:
        """For each number that `source[place]` moves, its gradient times the local derivative.

        Where the source has several shares, ∂result/∂source would stand for more than this arrow.
        """
        results, (user, position) = self._fed(edge), edge.uses[0]
        slopes: list[Any] | None = None
        if user is edge.target and not place and not shape_of(user.data):
            slopes = None if (slope := local_slope(user, position)) is None else [np.asarray(slope)]
        elif self._has_rules(edge.target):
            slopes = column(operations_in(edge.target), set(edge.uses), edge.source, place, results)
        if slopes is None or sum(map(np.count_nonzero, slopes)) > _MOST_TERMS:
            return None
        terms = []
        for result, slope in zip(results, slopes, strict=True):
            for at in map(tuple, np.argwhere((slope != 0) | (slope.size == 1)).tolist()):
                names = self.name(result, at), self.name(edge.source, place)
                local = Expression.partial(*names, value=slope[at])
                local = Expression.name("slope", value=slope[at]) if called else local
                terms.append(self.gradient(result, at) * local)
        return terms or None


def _is(item: Item, *kinds: str) -> bool:
    return isinstance(item, Group) and item.kind in kinds


def _title(item: Item) -> str:
    return item.title if isinstance(item, Group) else item.op.name
