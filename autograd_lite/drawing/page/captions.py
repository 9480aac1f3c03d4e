"""What a step says: its rule in symbols, from `derive`, and then the same with the numbers."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ...core.graph import Node
from ...derivation import Expression
from ...ops.table import shape_of
from ..slopes import column, local_slope
from ..structure.items import Item
from ..structure.layers import delta_name
from ..structure.scene import Edge
from .lines import Line, Side, equation, words
from .rules import Rules
from .working import Entry, Place, Working, largest

_MOST_TERMS, _MOST_NAMED_TERMS = 12, 2  # of a sum in numbers, and of one in symbols
_MOST_RESULTS = 3  # that are written out


class Caption(NamedTuple):
    lines: list[Line]
    question: dict[str, Any] | None = None


class Captions:
    """`insides` has the rules of each box that opens, from which a loop takes one turn's."""

    def __init__(self, rules: Rules, insides: Mapping[Item, Rules]) -> None:
        self._rules, self._insides = rules, insides
        self._scene, self._names = rules.scene, rules.names
        self._gradients, self._digits = rules.gradients, rules.digits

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
        rules, results = self._rules.forward(item), self._scene.results(item)
        lines = [] if rules else self._forward_in_words(item)
        for node in rules or results[-_MOST_RESULTS:]:
            name, ways = self.name(node), [rules[node]] if rules else []
            lines += self._rules.stated([name], *ways) if ways else []
            if node in results:
                entry = Entry(self.name(node, largest(node.data)))
                lines += Working(None if ways else name, node.data, ways, entry, self._digits).lines
        return Caption(lines)

    def _forward_in_words(self, item: Item) -> list[Line]:
        sources = self.listed(edge.source for edge in self._scene.edges(item))
        start = f"{item.title} {'compute' if item.kind == 'fold' else 'computes'} "
        results = self.listed(self._scene.results(item))
        lines = [words(start, *results, *(sources and [" from ", *sources]), ".")]
        for inside, turn in self._last_turn(item):
            if rules := inside.forward(turn):
                lines.append(words(f"Every turn of its loop does as {turn.title} does:"))
            for node, rule in rules.items():
                lines += inside.stated([Expression.name(inside.names[node])], rule)
        return lines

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
        rule, entry = self._rules.backward(edge), self._entry(edge, called, largest(share))
        is_scalar = not any(shape_of(x.data) for x in (edge.source, *self._fed(edge)))
        terms = self._terms(edge, (), called) if is_scalar else None
        chain = reduce(operator.add, terms) if terms else None
        ways = [way for way in (rule, chain) if way is not None]
        if rule is not None:
            lines = self._rules.stated([*head, *ways[1:]], rule)
        elif chain is not None:
            lines = [equation("rule", *head, chain)]
        else:
            lines = self._in_words(edge)
        name = None if ways else called or self.gradient(edge.source)
        working = Working(name, share, ways, entry, self._digits)
        lines += working.lines
        if edge.target.is_group or not is_scalar:  # otherwise the graph shows them
            lines += working.givens
        lines += self._rules.on_the_way(edge.target, [rule] if rule else [])
        return Caption(lines, working.question)

    def total(self, node: Node, shares: Sequence[Any]) -> Caption:
        def added(place: Place) -> Expression:
            terms = (Expression.name("share", value=np.asarray(x)[place]) for x in shares)
            return reduce(operator.add, terms)

        place, is_short = largest(self._gradients[node]), len(shares) <= _MOST_TERMS
        entry = Entry(self.gradient(node, place), added(place) if is_short else None)
        ways = [added(())] if is_short else []
        working = Working(None, self._gradients[node], ways, entry, self._digits)
        terms = [f"share {i}" for i in range(1, len(shares) + 1)]
        terms = terms if len(terms) <= 4 else [terms[0], "…", terms[-1]]
        said = words("Paths meet at ", self.name(node), ", so their shares add up.")
        rule = equation("rule", *self._in_full(node), " + ".join(terms))
        return Caption([said, rule, *working.lines, *working.givens], working.question)

    def arrival(self, node: Node) -> Caption:
        entry = Entry(self.gradient(node, largest(self._gradients[node])))
        working = Working(self.gradient(node), self._gradients[node], [], entry, self._digits)
        return Caption([words("This gradient arrives from outside the box."), *working.lines])

    def _in_full(self, node: Node) -> list[Side]:
        """A gradient's names. Later rules call a computed node's δ."""
        if delta := delta_name(node, self._scene.graph):
            return [Expression.name(delta), self.gradient(node)]
        return [*[Expression.delta(self._names[node])] * bool(node.inputs), self.gradient(node)]

    def _fed(self, edge: Edge) -> list[Node]:
        return [x for x in self._scene.ends(edge.target) if x in self._gradients]

    def _in_words(self, edge: Edge) -> list[Line]:
        for inside, turn in self._last_turn(edge.target):
            return self._through_loop(edge.source, inside, turn)
        if edge.target.kind == "fold":
            said = f"The sweep runs back through {edge.target.title}, each by the rule of the last"
            return [words(f"{said} turn. This is all that they give ", self.name(edge.source), ".")]
        through = f" passes back through {edge.target.title}."
        through += " Open it to follow its steps." * (edge.target in self._insides)
        return [words("The gradient of ", *self.listed(self._fed(edge)), through)]

    def _through_loop(self, source: Node, inside: Rules, turn: Item) -> list[Line]:
        """Backpropagation through time, by the rules of one turn."""
        edges, name = inside.scene.edges(turn), self.name(source)
        states = (edge for edge in edges if not edge.start.is_leaf)
        heads: dict[Edge, Side] = {x: Expression.delta(inside.names[x.source]) for x in states}
        said = "The sweep runs the loop backwards, and each turn hands the gradient of its state on"
        parts: list[Side] = [f"{said}, at last to ", name, "."]
        if own := [edge for edge in edges if edge.source is source]:
            heads[own[0]] = f"this turn's share of δ{self._names[source]}"
            parts = [f"{said}. Each gives ", name, " a share, and these add up."]
        rules = {edge: rule for edge in heads if (rule := inside.backward(edge)) is not None}
        lines = [words(*parts, f" In {turn.title}:" if rules else " Open it to follow a turn.")]
        for edge, rule in rules.items():
            lines += inside.stated([heads[edge]], rule)
        return lines + inside.on_the_way(turn, list(rules.values()))

    def _last_turn(self, item: Item) -> list[tuple[Rules, Item]]:
        """Of a scan that opens: its rules inside, and the turn with which the sweep begins."""
        opens = item.kind == "scan" and item in self._insides
        return [(self._insides[item], turn) for turn in item.turns[-1:] if opens]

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
        said = "Its largest entry has a term gradient × slope for each entry of "
        moved = *self.listed(self._fed(edge)), " that depends on ", source
        return Entry(name, way, [words(said, *moved, ". Terms of 0 are left out.")])

    def _terms(self, edge: Edge, place: Place, called: str | None) -> list[Expression] | None:
        """For each number that `source[place]` moves, its gradient times the local derivative.

        Where the source has several shares, ∂result/∂source would stand for more than this arrow,
        and at the output for the gradient itself. There it is called the slope.
        """
        results, (user, position) = self._fed(edge), edge.uses[0]
        slopes: list[Any] | None = None
        if not edge.target.is_group and not place and not shape_of(user.data):
            slopes = None if (slope := local_slope(user, position)) is None else [np.asarray(slope)]
        elif self._rules.apply_to(edge.target):
            slopes = column(edge.target.nodes, set(edge.uses), edge.source, place, results)
        if slopes is None:
            return None
        counts = [
            ((slope != 0) & (self._gradients[x] != 0)) | (not place and slope.size == 1)
            for x, slope in zip(results, slopes, strict=True)
        ]
        if sum(map(np.count_nonzero, counts)) > _MOST_TERMS:
            return None
        terms, source = [], self.name(edge.source, place)
        for result, slope, counted in zip(results, slopes, counts, strict=True):
            for at in map(tuple, np.argwhere(counted).tolist()):
                local = Expression.partial(self.name(result, at), source, slope[at])
                if called or result is self._scene.graph.root:
                    local = Expression.name("slope", slope[at])
                terms.append(self.gradient(result, at) * local)
        return terms or None
