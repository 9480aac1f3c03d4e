"""The whole backward pass of a named graph: the plainest one that gives the engine's numbers."""

import bisect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from .. import reading
from ..core.graph import Node
from ..engine.markers import downstream
from ..reading.loops import loops_in
from .data import Data
from .hints import suggest_names
from .loops import LoopingShadows
from .page import Page
from .printing.identifiers import Identifiers
from .shadow import Shadow, Way
from .sweep import Sweep
from .terms.tree import Name, Term, defined, spread

_ROUNDING = 1e-3  # of the largest gradient, which leaves room for float32
_WAYS = Way(), Way(masked=True), Way(False, masked=True), Way(False, False, masked=True)


class Backward:
    """The nodes have the graph's names, or else these `names`.

    `pictured` has the names that a picture beside the formulas has made up, by the nodes' births.
    """

    def __init__(
        self,
        graph: reading.Graph,
        names: Mapping[Node, str] | None = None,
        pictured: Mapping[int, str] | None = None,
    ) -> None:
        graph.check_fresh()
        self._graph, self._pictured = graph, pictured or {}
        self._all = _series_first(graph) if names is None else {x: [names[x]] for x in names}
        self._names = names = {node: own[0] for node, own in self._all.items()}
        tracked = {x for x in graph.nodes if x.requires_grad}
        named = {x for x in names if x.requires_grad and x is not graph.root}
        self._wanted = wanted = named or {x for x in tracked if not x.inputs}
        self._needed = downstream(graph.nodes, wanted.__contains__) & tracked
        known = downstream(graph.nodes, lambda x: x in wanted or x in names or x in graph.pieces)

        def followed(node: Node) -> Sequence[Node]:
            """Back to the gradients that are wanted, and from an unnamed node to named data."""
            is_end = (self._needed if node in names else known).isdisjoint(node.inputs)
            return () if is_end else node.inputs

        reached = set(reading.behind([graph.root], followed))
        self._nodes = [x for x in graph.computed if x in reached and followed(x)]

    def page(self) -> Page:
        """With its loops as loops, if that code gives the engine's numbers."""
        if loops := loops_in(self._graph.computed, self._graph.uses, chained=False):
            page = self._attempt(Way(), loops)
            with suppress(LookupError, NameError, ValueError):  # the turns were not alike
                if not self._misses(page.numbers()):
                    return page
        return self.written_out()

    def written_out(self) -> Page:
        """Turn by turn. If no way gives the engine's numbers, the one that comes closest."""
        misses = {}
        for page in map(self._attempt, _WAYS):
            misses[page] = self._misses(page.numbers())
            if not misses[page]:
                break
        return min(misses, key=misses.__getitem__)

    @cached_property
    def _expected(self) -> dict[Node, Any]:
        return {x: g for x, g in reading.Sweep(self._graph).gradients.items() if x in self._wanted}

    @np.errstate(all="ignore")
    def _misses(self, found: Mapping[Node, Any]) -> int:
        """How many numbers differ from the engine's beyond rounding. Its own NaNs are free."""
        pairs = [(found[x], g) for x, g in self._expected.items()]
        sizes = (np.max(np.abs(g), where=np.isfinite(g), initial=0) for _, g in pairs)
        slack = _ROUNDING * max(sizes, default=0)
        wrong = (~np.isclose(ours, g, _ROUNDING, slack) & ~np.isnan(g) for ours, g in pairs)
        return sum(map(np.count_nonzero, wrong))

    def _attempt(self, way: Way, loops: Sequence[reading.Loop] = ()) -> Page:
        shadows = LoopingShadows(Data(self._graph), self._names, self._wanted, self._needed, way)
        shadows.add_with_loops(self._nodes, loops)
        top = shadows.of(self._graph.root)
        plain = {shadows.of(x): x for x in self._wanted if x not in shadows.recurrences}
        for x in (top, *plain):
            x.is_shown = x in plain
        sweep = Sweep({top: [spread(1.0, top.data.shape)]}, way)
        order, found, lines = sweep.order, {}, []
        for x in _reading_order(order, {*plain, *(x for x in order if x.is_shown)}):
            g = sweep.gradients.get(x, defined(x.name.delta(), spread(0.0, x.data.shape)))
            found[plain.get(x, x)] = g
            lines += [g, *self._copies(g, x.name.node)]
        for node in sorted(self._wanted.intersection(shadows.recurrences), key=lambda x: -x.born):
            found[node], line = shadows.recurrences[node].gradient(node)
            lines += [line, *self._copies(found[node], node)]
        suggest_names(order)
        root = top.name
        if self._graph.root in shadows.recurrences or root.numbered or not root.node:
            own = self._names.get(self._graph.root)
            root = Name("E") if own is None else Name(own, is_given=True)
        found = {x: found[x] for x in self._wanted}
        subjects, guesses = [*shadows.inner, *order], [x for _, x in shadows.data.guesses]
        return Page(root, found, lines, subjects, self._identifiers(shadows), guesses)

    def _copies(self, g: Term, node: Any) -> list[Term]:
        """A second variable that holds a node gets a line too."""
        texts = (x for x in self._all.get(node, [])[1:] if x in self._graph.direct and x[:1] != "_")
        return [defined(Name(text, is_given=True).delta(), g) for text in texts]

    def _identifiers(self, shadows: LoopingShadows) -> Identifiers:
        graph = self._graph
        given = [text for own in self._all.values() for text in own]
        given += [*(x.name for x in graph.pieces.values()), *(x for x, _ in graph.places.values())]
        shared = {
            x.name: self._pictured[node.born]
            for node, x in shadows.made.items()
            if node.born in self._pictured and x.name.numbered and node not in shadows.recurrences
        }
        return Identifiers(given, graph.direct, shared, self._pictured.values())


def _series_first(graph: reading.Graph) -> dict[Node, list[str]]:
    """After `hs.append(h)` in a loop, the last state is `hs[2]`, as the others are `hs[0]`…"""
    series = {own[0].rpartition("[")[0] for x, own in graph.names.items() if x.inputs} - {""}
    return {
        x: sorted(own, key=lambda name: not x.inputs or name.rpartition("[")[0] not in series)
        for x, own in graph.names.items()
    }


def _reading_order(order: list[Shadow], shown: set[Shadow]) -> list[Shadow]:
    """From the output back. A leaf comes as soon as all that it needs is known."""
    first_use = {x: (user.born, i) for user in reversed(order) for i, x in enumerate(user.inputs)}
    leaves = {x for x in shown if not x.inputs and (x.name.node is None or not x.name.node.inputs)}
    inner = sorted(x.born for x in shown - leaves)

    def place(x: Shadow) -> tuple[int, ...]:
        use = first_use.get(x, (x.born, 0)) if x in leaves else (x.born, 0)
        return -bisect.bisect_left(inner, use[0]), x in leaves, *use, x.born

    return sorted(shown, key=place)
