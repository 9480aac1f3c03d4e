"""A loop as a loop that runs backwards: one turn is derived, and stands for them all."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.graph import Node, births
from ..engine.boxes import Box, boxes_of
from ..ops import elementwise
from ..ops.joint import part
from ..reading import Loop
from .data import Data, is_unnamed
from .hints import cell_names, suggest_names
from .recognition import sliding
from .retracing import operands_of
from .shadow import Shadow, Way
from .shadows import Shadows
from .sweep import Rolled, Sweep, fitted, total
from .terms.rows import STORE, WHEN
from .terms.tree import NOW, SYMBOL, Clock, Name, Term, defined, item, spread, symbol, symbols_in
from .turns import Column, Turns, Unlike, columns_of

States = dict[Column, Term]
MOST_OPERATIONS = 2000
_LEAST_TURNS, _LEAST_PLAIN_TURNS = 3, 8  # of a recurrence, and of a loop that only adds up


class TooLarge(ValueError):
    def __init__(self) -> None:
        super().__init__(
            f"This graph is too large to read: derive writes out at most {MOST_OPERATIONS} "
            "operations. Choose a part: derive stops at the earliest nodes in `names`, so "
            'pass only the later ones, as in names={"h": h, "W_out": W_out}. Or take fewer '
            "steps, or Tensors in place of Values."
        )


class LoopingShadows(Shadows):
    """`needed` are the nodes behind which a wanted gradient lies."""

    def __init__(
        self, data: Data, names: Mapping[Node, str], wanted: set[Node], needed: set[Node], way: Way
    ) -> None:
        super().__init__(data, names, wanted, way)
        self.needed, self.turns, self.counter = needed, Turns(data), Name("t")
        self.recurrences: dict[Node, Recurrence] = {}
        self.inner: list[Shadow] = []  # those of the backward loops

    def add_with_loops(self, nodes: Sequence[Node], loops: Sequence[Loop]) -> None:
        """Each of the `loops` is added as one node, if that can be done and is worth it."""
        self.recognise(nodes, sliding)
        free = set(nodes).difference(self.spelling, self.found)
        firsts = {x.turns[0][0]: x for x in loops if free.issuperset(x.places)}
        stretch: list[Node] = []
        count = 0
        for node in nodes:
            if node in firsts:
                self.add(stretch)
                stretch, before = [], (dict(self.made), dict(self.recurrences))
                try:
                    Recurrence(firsts[node], self)
                except Unlike:
                    self.made, self.recurrences = before
            if node not in self.recurrences:
                stretch.append(node)
                if (count := count + (node not in self.spelling)) > MOST_OPERATIONS:
                    raise TooLarge
        self.add(stretch)

    def _of_data(self, node: Node) -> Shadow:
        if node in self.recurrences:
            return self.recurrences[node].result(node)
        return super()._of_data(node)

    def _is_known(self, node: Node) -> bool:
        return node in self.recurrences or super()._is_known(node)


class Recurrence(Rolled):
    """A loop as one node among the `outer` shadows, with one turn for each of its two clocks."""

    def __init__(self, loop: Loop, outer: LoopingShadows) -> None:
        super().__init__("loop", lambda: None, listed=False)
        self.loop, self.outer, length = loop, outer, len(loop.turns)
        self.columns, self.given = columns_of(loop)
        self.starts = {x: x.start for x in self.columns if x.start}
        self.ahead = Clock(outer.counter, length)
        self.back = Clock(outer.counter, length, is_reversed=True)
        hints = cell_names(outer.graph, {x.now: x.nodes[NOW - 1] for x in self.starts})
        for column in self.columns:
            self._name(column, hints.get(column.now))
        if length < self._least_turns() or len(self.columns) < 2:
            raise Unlike
        self._previous = {x: x.store.suffixed("_prev") for x in self.starts}
        self._gradients: dict[Column, Name] = {}
        self._steady: dict[Column, Term] = {}
        self._shadow = Shadow(spread(0.0, ()), self)
        outer.recurrences |= dict.fromkeys(loop.places, self)

        self._body, forward = Turn(self, self.back), Turn(self, self.ahead)
        reads = (x for own in (*self.given.values(), self.starts.values()) for x in own)
        self._shadow.inputs = tuple(outer.of(x) for x in reads if x.requires_grad)
        self._shadow.born, self._shadow.requires_grad = next(births), True
        # The loop that runs forwards is written only as far as its values are needed.
        stored, t = [x for x in self.columns if not x.is_listed], self.ahead.turn
        self.ahead.writes += (_store(x.store, x.start and self._first(x)) for x in stored)
        self.ahead.writes += (defined(x.store.item(t), forward.of(x.now).formula) for x in stored)

    def _name(self, column: Column, hint: str | None) -> None:
        """By the user's list, or variable, which holds the last turn's node or a copy of it."""
        graph, nodes = self.outer.graph, column.nodes
        if series := self.outer.turns.series(nodes):
            column.store, column.keys = series
            column.is_listed = column.is_named = True
            return
        copies = [x for x, _ in graph.uses[nodes[-1]] if x.op is elementwise.copy]
        own = (y for x in (*nodes[::-1], *copies) for y in graph.names.get(x, ()) if y != "_")
        text = next((name for name in own if name in graph.direct or not graph.direct), "")
        stem = text or hint or ("state" if column.start else "")
        is_numbered = not text and (not hint or graph.node(hint) is not None)
        column.store = Name(stem or "u", is_numbered, suffix="_at", clock=self.ahead)
        column.is_named = bool(stem) or any(x in self.outer.wanted for x in nodes)

    def _least_turns(self) -> int:
        """A short loop is clearer written out, and so is one whose every turn has its own names."""
        names, uses = self.outer.names, self.outer.graph.uses
        states = (x.nodes[0] for x in self.starts)
        is_sum = all(x.op.name in ("add", "subtract") and len(uses[x]) < 2 for x in states)
        lines = (x.nodes for x in self.columns if not x.is_listed)
        is_spelled = any(sum(x in names or bool(x.label) for x in own) > 2 for own in lines)
        return _LEAST_PLAIN_TURNS if is_sum or is_spelled else _LEAST_TURNS

    def before(self, state: Column, clock: Clock) -> Term:
        """The state that a turn starts from. The user's list may lack the first."""
        earlier, start, key = state.at(-1, clock), self.starts[state], state.key(-1)
        if self.outer.graph.places.get(start) == (state.store.text, key) and state.is_listed:
            earlier.params["items"][key] = start.data
        elif state.is_listed:
            chosen = WHEN(earlier, self._first(state), key=(clock.turn,), turn=0)
            return defined(self._previous[state], chosen)
        return earlier

    def _first(self, state: Column) -> Term:
        start = self.outer.of(node := self.starts[state]).data
        if is_unnamed(start) and not node.requires_grad and not np.any(start.data):
            start = self.outer.data.guess(spread(0.0, start.shape))
        return spread(start, np.broadcast_shapes(start.shape, state.shape))

    def place(self, node: Node) -> tuple[int, Column]:
        t, i = self.loop.places[node]
        return t, self.columns[i]

    def result(self, node: Node) -> Shadow:
        """The shadow of a node of the loop, for those that read it from outside."""
        t, column = self.place(node)
        is_direct = node in self.outer.names and not column.is_listed
        data = self._own(node) if is_direct else column.at(t)
        shadow = Shadow(data, part, [self._shadow], {"index": node})
        shadow.requires_grad = node in self.outer.needed
        return shadow

    def gradient(self, node: Node) -> tuple[Term, Term]:
        """Where the backward loop has left that of a wanted node, and the line that names it.

        An item of the user's list needs none: it is in a dict that has that list's name.
        """
        (t, column), name = self.place(node), self._own(node).name
        g = self._steady.get(column, spread(0.0, column.shape))
        is_named = g.op is SYMBOL and g.name.of is name
        if column in self._gradients:
            g, is_named = item(self._gradients[column], column.key(t), node.data), column.is_listed
        return g, g if is_named else defined(name.delta(), g)

    def _own(self, node: Node) -> Term:
        return self.outer.data.named(self.outer.names[node], node.data, node)

    def pass_back(self, shares: Mapping[Any, list[Term]]) -> Iterable[tuple[Shadow, Term]]:
        body, writes = self._body, self.back.writes
        sweep, carried, last = self._swept(shares)
        self.outer.inner += sweep.order
        for column in reversed(self.columns):
            g = sweep.gradients.get(body.of(column.now))
            if g is not None and column.now in body.wanted and column not in self._steady:
                self._gradients[column] = store = g.name.variable
                writes += _store(store), g
        for x, reads in self.given.items():
            if x.requires_grad and body.of(x) in sweep.gradients:
                yield from self._delivered(sweep.gradients[body.of(x)], reads)
        for state, end in last.items():
            if state not in self._steady:
                name, zero = carried[state].name, spread(0.0, state.shape)
                g = sweep.gradients.get(body.previous[state], zero)
                writes += defined(name, end), defined(name, g, self.back)
                end = symbol(name, end.data)
            if (start := self.outer.of(self.starts[state])).requires_grad:
                yield start, fitted(end, start)

    def _swept(self, shares: Mapping[Any, list[Term]]) -> tuple[Sweep, States, States]:
        """One turn's sweep, what each state gets from the next turn, and what the last one gets."""
        body, seeds, carried, last = self._body, {}, {}, {}
        for column in self.columns:
            by_turn = [shares.get(x, []) for x in column.nodes]
            if column.start and body.of(column.now).requires_grad:
                by_turn[-1], extra = self._apart(by_turn)
                name = column.store.suffixed("_next").delta(self.back)
                carried[column] = symbol(name, np.ones(column.shape), self.back)
                last[column] = total(extra, column.shape)
            if any(by_turn):
                seeds[column] = [self._seed(by_turn, column.shape)]

        def swept() -> Sweep:
            both = seeds | {x: [*seeds.get(x, ()), g] for x, g in carried.items()}
            return Sweep({body.of(x.now): own for x, own in both.items()}, Way())

        # What is only added up, as a loss is, has the same gradient in every turn.
        sweep = swept()
        for x in [x for x in last if _meaning(sweep.gradients.get(body.previous[x])) is carried[x]]:
            if x.nodes[-1] in self.outer.wanted and not x.is_listed:
                last[x] = defined(self._own(x.nodes[-1]).name.delta(), last[x])
            carried[x] = self._steady[x] = last[x]
            body.of(x.now).is_shown = False
        return swept() if self._steady else sweep, carried, last

    def _apart(self, by_turn: Sequence[list[Term]]) -> tuple[list[Term], list[Term]]:
        """The last turn's shares that are like the other turns', and the rest."""
        *others, last = by_turn
        for kept in itertools.combinations(range(len(last)), len(others[0])):
            with suppress(Unlike, ValueError):
                for terms in zip(*others, (last[k] for k in kept), strict=True):
                    self.outer.turns.formula(terms, self.back)
                return [last[k] for k in kept], [x for k, x in enumerate(last) if k not in kept]
        return last, []

    def _seed(self, by_turn: Sequence[list[Term]], shape: tuple[int, ...]) -> Any:
        totals, used = [total(x, shape) for x in by_turn], [t for t, x in enumerate(by_turn) if x]
        if len(used) > 1:
            return self.outer.turns.term(totals, self.back)
        return WHEN(total([], shape), totals[used[0]], key=(self.back.turn,), turn=used[0])

    def _delivered(self, g: Term, reads: Sequence[Node]) -> Iterator[tuple[Shadow, Term]]:
        """What all turns read gets a sum, and what each reads alone gets an item."""
        clock, first = self.back, self.outer.of(reads[0])
        if len(set(reads)) == 1:
            name = first.name.suffixed("_loop").delta(clock)
            clock.writes += defined(name, total([], g.shape)), defined(name, g, clock, adds=True)
            yield first, Term(SYMBOL, (), {"name": name, "is_total": True}, g.data)
            return
        store = Name("input", numbered=True, suffix="_at").delta(clock)
        clock.writes += _store(store), defined(store.item(clock.turn), g)
        for t, x in enumerate(map(self.outer.of, reads)):
            if x.requires_grad:
                yield x, item(store, t, g.data)


def _store(name: Name, first: Any = None) -> Term:
    """The line that makes a dict for a loop to fill, which may hold a state from before it."""
    return defined(name, Term(STORE, () if first is None else (first,), {}, None))


def _meaning(term: Term | None) -> Term | None:
    while term is not None and term.is_defined:
        term = term.args[0]
    return term


class Turn(Shadows):
    """The shadows of one turn, in terms of the `clock`. `previous` has the states before it."""

    def __init__(self, loop: Recurrence, clock: Clock) -> None:
        outer, nodes = loop.outer, loop.loop.turns[NOW]
        names = {x.now: x.store.text for x in loop.columns if x.is_named}
        wanted = {x.now for x in loop.columns if any(y in outer.wanted for y in x.nodes)}
        super().__init__(outer.data, names, wanted, outer.way)
        self._loop, self._clock = loop, clock
        self.previous = {x: Shadow(loop.before(x, clock)) for x in loop.starts}
        for state, shadow in self.previous.items():
            shadow.requires_grad = state.nodes[-1] in outer.needed
            self.made[state.nodes[NOW - 1]] = shadow
        self.add(nodes)
        suggest_names([self.made[x] for x in nodes])

    def _of_reads(self, reads: Sequence[Any]) -> Shadow:
        outer = self._loop.outer
        shadows = list(map(outer._argument, reads))
        shadow = Shadow(outer.turns.term([x.data for x in shadows], self._clock))
        stores = (x.name.variable for x in symbols_in(shadow.data) if x.clock is None)
        if any(x.clock is self._loop.ahead for x in stores):
            raise Unlike  # it would be needed before the loop that makes it
        shadow.requires_grad = any(x.requires_grad for x in shadows)
        return shadow

    def _of_data(self, node: Node) -> Shadow:
        if node not in self._loop.given:
            raise Unlike
        condition = self._condition(getattr(node, "recipe", None), node.data)
        return self._of_reads(self._loop.given[node]) if condition is None else Shadow(condition)

    def _is_known(self, node: Any) -> bool:
        return isinstance(node, Node) and (node in self.made or node in self._loop.given)

    def _params(self, node: Any) -> Any:
        if node not in self._loop.loop.places:  # a step of a function that was traced again
            return node.params
        column: Any = self._loop.place(node)[1].nodes
        return self._loop.outer.turns.setting([x.params for x in column], self._clock)

    def _arguments(self, node: Node, box: Box) -> list[Any]:
        def argument(values: Sequence[Any]) -> Any:
            if self._is_known(values[NOW]):
                return self.of(values[NOW])
            if isinstance(values[NOW], Node | np.ndarray | np.generic | list):
                return self._of_reads(values)
            return self._loop.outer.turns.setting(values, self._clock)

        column = self._loop.place(node)[1].nodes
        boxes = [y for x in column for y in boxes_of(x) if y.name == box.name]
        if len(boxes) != len(column) or any(list(x.options) != list(box.options) for x in boxes):
            raise Unlike
        calls = ((*x.args, *x.options.values()) for x in boxes)
        return list(map(argument, zip(*calls, strict=True)))

    def _retraced(self, box: Box, node: Node) -> Shadow | None:
        """Plain arguments would be this turn's alone."""
        if all(map(self._is_known, operands_of(box))):
            return super()._retraced(box, node)
        return None

    def _finished(self, node: Node, shadow: Shadow) -> Shadow:
        if node not in self.names:
            return super()._finished(node, shadow) if node.label is None else shadow
        column = self._loop.place(node)[1]
        shadow.data = column.at(0, self._clock)
        shadow.name, shadow.is_shown = shadow.data.name, True
        shadow.delta = column.store.suffixed("_t").delta()
        if node in self.wanted:
            shadow.requires_grad = True
            shadow.delta = column.store.delta(self._clock).item(shadow.name.at)
        return shadow
