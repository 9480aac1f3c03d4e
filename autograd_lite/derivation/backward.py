"""The whole backward pass of a named graph: the plainest one that gives the engine's numbers."""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Node, topological_order
from ..engine.markers import downstream
from ..engine.sweeps import gradients
from ..reading import Graph, Loop
from ..reading.loops import loops_in
from .data import Data
from .hints import suggest_names
from .loops import LoopingShadows
from .losses import Errors
from .printing import CODE, Glossary, Identifiers, Page, Writer
from .printing.page import Subject
from .shadow import Shadow
from .shadows import Way
from .sweep import Sweep
from .terms import SYMBOL, Name, Term, defined, spread, term_of

MOST_OPERATIONS = 2000
_ROUNDING = 1e-3  # of the largest gradient, which leaves room for float32
_WAYS = Way(), Way(masked=True), Way(False, masked=True), Way(False, False, masked=True)


class TooLarge(ValueError):
    def __init__(self) -> None:
        super().__init__(
            f"This graph is too large to read: derive writes out at most {MOST_OPERATIONS} "
            "operations. Choose a part: derive stops at the earliest nodes in `names`, so "
            'pass only the later ones, as in names={"h": h, "W_out": W_out}. Or take fewer '
            "steps, or Tensors in place of Values."
        )


class Attempt(NamedTuple):
    """`gradients` has the term for each wanted node's, and `lines` those to be written."""

    shadows: LoopingShadows
    order: list[Shadow]
    gradients: dict[Node, Term]
    lines: list[Term]


class Backward:
    """The nodes have the graph's names, or else these `names`.

    `pictured` has the names that a picture beside the formulas has made up, by the nodes' births.
    """

    def __init__(
        self,
        graph: Graph,
        names: Mapping[Node, str] | None = None,
        pictured: Mapping[int, str] | None = None,
    ) -> None:
        graph.check_fresh()
        self._pictured = pictured or {}
        self._graph, root = graph, graph.root
        self._all_names = (
            _series_first(graph) if names is None else {x: [y] for x, y in names.items()}
        )
        self._names = names = {node: own[0] for node, own in self._all_names.items()}
        leaves = {x for x in graph.nodes if x.requires_grad and not x.inputs}
        self._wanted = {x for x in names if x.requires_grad and x is not root} or leaves
        self._needed = {
            x for x in downstream(graph.nodes, self._wanted.__contains__) if x.requires_grad
        }
        known = downstream(
            graph.nodes, lambda x: x in self._wanted or x in names or x in graph.pieces
        )
        # Back to the gradients that are wanted, and from an unnamed node to named data.
        followed, reached = [], {root}
        for node in reversed(graph.computed):
            if node in reached and not (self._needed if node in names else known).isdisjoint(
                node.inputs
            ):
                followed.append(node)
                reached.update(node.inputs)
        self._nodes = followed[::-1]
        self._expected: dict[Node, Any] = {}

    def page(self) -> Page:
        """With its loops as loops, if that code gives the engine's numbers."""
        if loops := loops_in(self._graph.computed, self._graph.uses, chained=False):
            attempt = self._attempt(Way(), loops)
            if attempt.shadows.recurrences:
                page = self.page_of(attempt)
                with suppress(LookupError, NameError, ValueError):  # the turns were not alike
                    if not self._misses(_run(page, attempt.gradients)):
                        return page
        return self.page_of(self.written_out())

    def written_out(self) -> Attempt:
        """Turn by turn. If no way gives the engine's numbers, the one that comes closest."""
        attempts = []
        for way in _WAYS:
            attempt = self._attempt(way)
            attempts.append(
                (self._misses({x: g.data for x, g in attempt.gradients.items()}), attempt)
            )
            if not attempts[-1][0]:
                break
        return min(attempts, key=lambda pair: pair[0])[1]

    def _shadows(self, way: Way, loops: Sequence[Loop]) -> LoopingShadows:
        shadows = LoopingShadows(Data(self._graph), self._names, self._wanted, self._needed, way)
        shadows.recognise(self._nodes)
        free = set(self._nodes).difference(shadows.spelling, shadows.found)
        firsts = {x.turns[0][0]: x for x in loops if free.issuperset(x.places)}
        stretch: list[Node] = []
        count = 0
        for node in self._nodes:
            if node in firsts:
                shadows.add(stretch)
                stretch = []
                shadows.roll(firsts[node])
            if node not in shadows.recurrences:
                stretch.append(node)
                if (count := count + (node not in shadows.spelling)) > MOST_OPERATIONS:
                    raise TooLarge
        shadows.add(stretch)
        return shadows

    def _attempt(self, way: Way, loops: Sequence[Loop] = ()) -> Attempt:
        shadows = self._shadows(way, loops)
        top = shadows.of(self._graph.root)
        order: list[Any] = topological_order(top)
        plain = {x: shadows.of(x) for x in self._wanted if x not in shadows.recurrences}
        shown = {*plain.values(), *(x for x in order[:-1] if x.is_shown)}
        errors = Errors(order, shadows.conditions) if way.wholes else None
        sweep = Sweep(
            {top: [spread(term_of(1.0), top.data.shape)]}, shown, errors, masked=way.masked
        )
        for x in shown.difference(order):
            sweep.gradients[x] = defined(Name("", of=x.name), spread(term_of(0.0), x.data.shape))
        found = {node: sweep.gradients[x] for node, x in plain.items()}
        lines = []
        for x in _reading_order(order, sorted(shown, key=lambda x: x.born)):
            own = self._all_names.get(x.name.node, []) if x.name.node is not None else []
            lines += [sweep.gradients[x], *self._copies(sweep.gradients[x], own[1:])]
        for node in sorted(self._wanted.intersection(shadows.recurrences), key=lambda x: -x.born):
            recurrence, own = shadows.recurrences[node], self._all_names[node]
            g = recurrence.gradient(node)
            found[node] = g = spread(term_of(0.0), np.shape(node.data)) if g is None else g
            is_item = recurrence.is_item(node)
            name = shadows.data.named(own[0], node.data, node).name
            is_done = is_item or (g.op is SYMBOL and g.name.of is name)
            lines += [g if is_done else defined(Name("", of=name), g), *self._copies(g, own[1:])]
        suggest_names(order)
        return Attempt(shadows, order, found, lines)

    def _copies(self, g: Term, names: Sequence[str]) -> list[Term]:
        """A second variable that holds a node gets a line too."""
        texts = (x for x in names if x in self._graph.direct and not x.startswith("_"))
        return [defined(Name("", of=Name(text, is_given=True)), g) for text in texts]

    def _misses(self, found: Mapping[Node, Any]) -> int:
        if not self._expected:
            root, wanted = self._graph.root, list(self._wanted)
            order = [x for x in topological_order(root) if x in self._needed]
            seed = 1.0 if isinstance(root.data, float) else np.ones_like(root.data)
            self._expected = dict(
                zip(wanted, gradients(order, [(root, seed)], wanted), strict=True)
            )
        return _misses([(found[x], g) for x, g in self._expected.items() if g is not None])

    def page_of(self, attempt: Attempt, *, ties: bool = True) -> Page:
        graph, shadows = self._graph, attempt.shadows
        given = [text for own in self._all_names.values() for text in own]
        given += [*(x.name for x in graph.pieces.values()), *(x for x, _ in graph.places.values())]
        shared = {
            x.name: self._pictured[node.born]
            for node, x in shadows.made.items()
            if node.born in self._pictured and x.name.numbered and node not in shadows.recurrences
        }
        identifiers = Identifiers(given, graph.direct, shared, self._pictured.values())
        glossary = Glossary(identifiers, ties=ties)
        subjects = {
            x.name: Subject(x.data, x.formula, any(y.requires_grad for y in x.inputs))
            for x in (*shadows.inner, *attempt.order)
        }
        root = shadows.of(graph.root).name
        if graph.root in shadows.recurrences or root.numbered or not root.node:
            root = Name(self._names.get(graph.root, "E"), is_given=graph.root in self._names)
        return Page(root, attempt.lines, subjects, glossary, shadows.guesses(), shadows.conditions)


def _series_first(graph: Graph) -> dict[Node, list[str]]:
    """After `hs.append(h)` in a loop, the last state is `hs[2]`, as the others are `hs[0]`…"""
    series = {own[0].rpartition("[")[0] for x, own in graph.names.items() if x.inputs} - {""}
    return {
        x: sorted(own, key=lambda name: not x.inputs or name.rpartition("[")[0] not in series)
        for x, own in graph.names.items()
    }


@np.errstate(all="ignore")
def _run(page: Page, terms: Mapping[Node, Term]) -> dict[Node, Any]:
    """A term in a loop has the numbers of one turn alone, so only the code itself can tell."""
    code, w = page.code(), Writer(CODE, page.glossary)
    scope = page.glossary.scope()
    exec(code, scope)
    return {node: eval(w(term).text, scope) for node, term in terms.items()}


@np.errstate(all="ignore")
def _misses(pairs: list[tuple[Any, Any]]) -> int:
    """How many numbers differ from the engine's, by more than rounding. Its own NaNs are free."""
    sizes = (np.max(np.abs(g), where=np.isfinite(g), initial=0) for _, g in pairs)
    slack = _ROUNDING * max(sizes, default=0)
    wrong = (~np.isclose(found, g, _ROUNDING, slack) & ~np.isnan(g) for found, g in pairs)
    return sum(map(np.count_nonzero, wrong))


def _reading_order(order: list[Shadow], shown: list[Shadow]) -> list[Shadow]:
    """From the output back. A leaf comes as soon as all that it needs is known."""
    first_use = {
        x: (node.born, position)
        for node in reversed(order)
        for position, x in enumerate(node.inputs)
    }
    leaves = {x for x in shown if not x.inputs and (x.name.node is None or not x.name.node.inputs)}
    inner = [x.born for x in shown if x not in leaves]

    def place(x: Shadow) -> tuple[int, ...]:
        use = first_use.get(x, (x.born, 0)) if x in leaves else (x.born, 0)
        return -bisect.bisect_left(inner, use[0]), x in leaves, *use

    return sorted(shown, key=place)
