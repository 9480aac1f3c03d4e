"""A loop as a loop that runs backwards: one turn is derived, and stands for them all.

What a line of the loop makes in each turn is a *column*. One that the next turn reads is a *state*.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine.boxes import Box, boxes_of
from ..ops import elementwise
from ..ops.joint import part
from ..reading import Loop, behind
from .data import Data, is_unnamed
from .hints import cell_names, suggest_names
from .recognition import sliding
from .retracing import operands_of
from .shadow import Shadow, Way
from .shadows import Shadows
from .sweep import Rolled, Sweep, fitted, total
from .terms.rows import STORE, WHEN
from .terms.tree import NOW, SYMBOL, Clock, Moving, Name, Term, defined, item, spread, symbol
from .turns import Turns, Unlike

Seeds = dict[Shadow, list[Term]]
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
                stretch, made, recurrences = [], dict(self.made), dict(self.recurrences)
                try:
                    Recurrence(firsts[node], self)
                except Unlike:
                    self.made, self.recurrences = made, recurrences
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
    """`starts` has the first state of each state's column. `given` has what else the turn reads,
    each with what every turn reads in its place."""

    def __init__(self, loop: Loop, outer: LoopingShadows) -> None:
        super().__init__("loop", lambda: None, listed=False)
        self.loop, self.outer, self.length = loop, outer, len(loop.turns)
        self.columns = list(zip(*loop.turns, strict=True))
        self.starts: dict[int, Node] = {}
        self.given: dict[Node, tuple[Node, ...]] = {}
        for column in self.columns:
            if "body" in column[0].params or len({len(x.inputs) for x in column}) > 1:
                raise Unlike
            for reads in zip(*(x.inputs for x in column), strict=True):
                self._wire(reads)
        self.series = {i: x for i, own in enumerate(self.columns) if (x := outer.turns.series(own))}
        self._check_worth()
        states = {self.columns[i][NOW]: self.columns[i][NOW - 1] for i in self.starts}
        hints = cell_names(outer.graph, states)
        self.names = {i: name for i in range(loop.period) if (name := self._name(i, hints))}
        self.ahead = Clock(outer.counter, self.length)
        self.back = Clock(outer.counter, self.length, is_reversed=True)
        # The first loop keeps each column that has no list of the user's, as far as it is needed.
        self._stores = {
            i: self.names.get(i) or Name("u", numbered=True, suffix="_at")
            for i in range(loop.period)
            if i not in self.series
        }
        for store in self._stores.values():
            store.clock = self.ahead
        self._gradients: dict[int, Name] = {}
        self._steady: dict[int, Term] = {}
        self._previous = {i: self.names[i].suffixed("_prev") for i in self.starts}
        self._shadow = Shadow(spread(0.0, ()), self)
        self._shadow.requires_grad = True
        outer.recurrences |= dict.fromkeys(loop.places, self)
        self._read()

    def _wire(self, reads: tuple[Node, ...]) -> None:
        """One operand of one line, in each turn."""
        first, *later = places = [self.loop.places.get(x) for x in reads]
        if not any(places):
            if self.given.setdefault(reads[NOW], reads) != reads:
                raise Unlike
            return
        if later[0] is None:
            raise Unlike
        i = later[0][1]
        if places == [(t, i) for t in range(self.length)]:
            return
        if first is not None or later != [(t, i) for t in range(self.length - 1)]:
            raise Unlike
        start = self.starts.setdefault(i, reads[0])
        is_copy = not (start.requires_grad or reads[0].requires_grad) and np.array_equal(
            start.data, reads[0].data
        )
        if start is not reads[0] and not is_copy:
            raise Unlike

    def _check_worth(self) -> None:
        """A short loop is clearer written out, and so is one whose every turn has its own names."""
        outer, states = self.outer, [self.columns[i][0] for i in self.starts]
        is_recurrent = any(
            x.op.name not in ("add", "subtract") or len(outer.graph.uses[x]) > 1 for x in states
        )
        lines = (x for i, x in enumerate(self.columns) if i not in self.series)
        is_spelled = any(sum(x in outer.names or bool(x.label) for x in own) > 2 for own in lines)
        least = _LEAST_TURNS if is_recurrent and not is_spelled else _LEAST_PLAIN_TURNS
        if self.length < least or self.loop.period < 2:
            raise Unlike

    def _name(self, i: int, hints: Mapping[Node, str]) -> Name | None:
        """That of the user's variable, which holds the last turn's node or a copy of it."""
        graph, column = self.outer.graph, self.columns[i]
        if i in self.series:
            return self.series[i][0]
        copies = [x for x, _ in graph.uses[column[-1]] if x.op is elementwise.copy]
        own = (y for x in (*column[::-1], *copies) for y in graph.names.get(x, ()) if y != "_")
        if text := next((name for name in own if name in graph.direct or not graph.direct), ""):
            return Name(text, suffix="_at")
        if hint := hints.get(column[NOW]):
            return Name(hint, numbered=graph.node(hint) is not None, suffix="_at")
        if i in self.starts or any(x in self.outer.wanted for x in column):
            return Name("state" if i in self.starts else "u", numbered=True, suffix="_at")
        return None

    def _read(self) -> None:
        """Derive one turn for each of the two loops, and write the one that runs forwards."""
        self._body, forward = Turn(self, self.back), Turn(self, self.ahead)
        reads = (x for own in (*self.given.values(), self.starts.values()) for x in own)
        self._shadow.inputs = tuple(self.outer.of(x) for x in reads if x.requires_grad)
        self._shadow.born = max(x.born for x in self._body.made.values()) + 0.5  # type: ignore[assignment]
        turn, stores = self.loop.turns[NOW], self._stores.items()
        t, writes = self.ahead.turn, self.ahead.writes
        writes += (_store(x, self._first(i) if i in self.starts else None) for i, x in stores)
        writes += (defined(x.item(t), forward.made[turn[i]].formula) for i, x in stores)

    def data(self, i: int, at: Sequence[int] | int, clock: Clock | None = None) -> Term:
        """The column `i` in one turn, or in these turns as `clock` runs."""
        column = self.columns[i]
        turns = [at] if isinstance(at, int) else at
        data = column[turns[0 if clock is None else NOW]].data
        if i in self.series:
            name, keys = self.series[i]
            items = dict(zip(keys, (x.data for x in column), strict=True))
            places = [keys[t] if t >= 0 else 2 * keys[0] - keys[1] for t in turns]
            return item(name, places[0] if clock is None else Moving(places, clock), data, items)
        return item(self._stores[i], turns[0] if clock is None else Moving(turns, clock), data)

    def before(self, i: int, clock: Clock) -> Term:
        """The state that a turn starts from."""
        earlier, start = self.data(i, range(-1, self.length - 1), clock), self.starts[i]
        if i not in self.series:
            return earlier
        name, key = self.series[i][0], earlier.name.at.values[0]  # type: ignore[union-attr]
        if self.outer.graph.places.get(start) == (name.text, key):
            earlier.params["items"][key] = start.data
            return earlier
        return defined(self._previous[i], WHEN(earlier, self._first(i), key=(clock.turn,), turn=0))

    def _first(self, i: int) -> Term:
        start = self.outer.of(self.starts[i]).data
        if is_unnamed(start) and not self.starts[i].requires_grad and not np.any(start.data):
            self.outer.data.guesses.append((None, start := spread(0.0, start.shape)))
        return spread(start, np.broadcast_shapes(start.shape, np.shape(self.columns[i][0].data)))

    def result(self, node: Node) -> Shadow:
        """The shadow of a node of the loop, for those that read it from outside."""
        (t, i), outer = self.loop.places[node], self.outer
        is_direct = node in outer.names and i not in self.series
        data = self._own(node) if is_direct else self.data(i, t)
        shadow = Shadow(data, part, [self._shadow], {"index": (t, i)})
        shadow.requires_grad = node in outer.needed
        return shadow

    def gradient(self, node: Node) -> tuple[Term, Term]:
        """Where the backward loop has left that of a wanted node, and the line that names it.

        An item of the user's list needs none: it is in a dict that has that list's name.
        """
        (t, i), name = self.loop.places[node], self._own(node).name
        g = self._steady.get(i, spread(0.0, np.shape(node.data)))
        if i in self._gradients:
            g = item(self._gradients[i], self.series[i][1][t] if i in self.series else t, node.data)
        is_named = g.op is SYMBOL and (i in self.series if g.name.whole else g.name.of is name)
        return g, g if is_named else defined(name.delta(), g)

    def _own(self, node: Node) -> Term:
        return self.outer.data.named(self.outer.names[node], node.data, node)

    def pass_back(self, shares: Mapping[Any, list[Term]]) -> Iterable[tuple[Shadow, Term]]:
        body, clock, turn = self._body, self.back, self.loop.turns[NOW]
        seeds: Seeds = {}
        last: dict[int, Term] = {}
        for i, node in enumerate(turn):
            by_turn = [shares.get((t, i), []) for t in range(self.length)]
            if i in self.starts and body.made[node].requires_grad:
                by_turn[-1], extra = self._apart(by_turn)
                last[i] = total(extra, np.shape(node.data))
            if any(by_turn):
                seeds[body.made[node]] = [self._seed(by_turn, np.shape(node.data))]
        carried = {i: self._carried(i) for i in last}
        sweep = self._sweep(seeds, carried)
        # What is only added up, as a loss is, has the same gradient in every turn.
        passed = {i: _meaning(sweep.gradients.get(body.previous[i])) for i in last}
        steady = [i for i in last if passed[i] is carried[i]]
        for i in steady:
            if (node := self.columns[i][-1]) in self.outer.wanted and i not in self.series:
                last[i] = defined(self._own(node).name.delta(), last[i])  # a line before the loop
            carried[i] = self._steady[i] = last[i]
        sweep = self._sweep(seeds, carried, steady) if steady else sweep
        self.outer.inner += sweep.order

        for i, node in reversed(list(enumerate(turn))):
            if i not in steady and node in body.wanted and body.made[node] in sweep.gradients:
                g = sweep.gradients[body.made[node]]
                self._gradients[i] = store = g.name.variable
                clock.writes += _store(store), g
        for x, reads in self.given.items():
            if x.requires_grad and body.of(x) in sweep.gradients:
                yield from self._delivered(sweep.gradients[body.of(x)], reads)
        for i, end in last.items():
            if i not in steady:
                name = carried[i].name
                g = sweep.gradients.get(body.previous[i], spread(0.0, end.shape))
                clock.writes += defined(name, end), defined(name, g, clock)
                end = symbol(name, end.data)
            if (start := self.outer.of(self.starts[i])).requires_grad:
                yield start, fitted(end, start)

    def _sweep(
        self, seeds: Seeds, carried: Mapping[int, Term], steady: Sequence[int] = ()
    ) -> Sweep:
        states = {i: self._body.made[self.columns[i][NOW]] for i in carried}
        seeds = seeds | {x: [*seeds.get(x, ()), carried[i]] for i, x in states.items()}
        return Sweep(seeds, Way(), but={states[i] for i in steady})

    def _apart(self, by_turn: Sequence[list[Term]]) -> tuple[list[Term], list[Term]]:
        """The last turn's shares that are like the other turns', and the rest."""
        *others, last = by_turn
        for kept in itertools.combinations(range(len(last)), len(others[0])):
            with suppress(Unlike, ValueError):
                for terms in zip(*others, (last[k] for k in kept), strict=True):
                    self.outer.turns.formula(terms, self.back)
                return [last[k] for k in kept], [x for k, x in enumerate(last) if k not in kept]
        return last, []

    def _seed(self, by_turn: Sequence[list[Term]], shape: tuple[int, ...]) -> Term:
        totals, used = [total(x, shape) for x in by_turn], [t for t, x in enumerate(by_turn) if x]
        if len(used) > 1:
            return self.outer.turns.term(totals, self.back)
        return WHEN(total([], shape), totals[used[0]], key=(self.back.turn,), turn=used[0])

    def _carried(self, i: int) -> Term:
        name = self.names[i].suffixed("_next").delta(self.back)
        return symbol(name, np.ones(np.shape(self.columns[i][0].data)), self.back)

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


def _store(name: Name, first: Term | None = None) -> Term:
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
        names = {nodes[i]: x.text for i, x in loop.names.items()}
        wanted = {x[NOW] for x in loop.columns if not outer.wanted.isdisjoint(x)}  # type: ignore[attr-defined]
        super().__init__(outer.data, names, wanted, outer.way)
        self._loop, self._clock, self._replaced = loop, clock, outer._replaced
        self.previous = {i: Shadow(loop.before(i, clock)) for i in loop.starts}
        for i, shadow in self.previous.items():
            shadow.requires_grad = loop.columns[i][-1] in outer.needed
            self.made[loop.columns[i][NOW - 1]] = shadow
        self.add(nodes)
        suggest_names([self.made[x] for x in nodes])

    def _of_reads(self, reads: Sequence[Any]) -> Shadow:
        outer = self._loop.outer
        shadows = list(map(outer._argument, reads))
        shadow = Shadow(outer.turns.term([x.data for x in shadows], self._clock))
        symbols = (x for x in behind([shadow.data]) if x.op is SYMBOL and x.clock is None)
        if any(x.name.variable.clock is self._loop.ahead for x in symbols):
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
        column: Any = self._loop.loop.column(node)
        return self._loop.outer.turns.setting([x.params for x in column], self._clock)

    def _arguments(self, node: Node, box: Box) -> list[Any]:
        def argument(values: Sequence[Any]) -> Any:
            if self._is_known(values[NOW]):
                return self.of(values[NOW])
            if isinstance(values[NOW], Node | np.ndarray | np.generic | list):
                return self._of_reads(values)
            return self._loop.outer.turns.setting(values, self._clock)

        column = self._loop.loop.column(node)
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
        loop = self._loop
        if node not in self.names:
            return super()._finished(node, shadow) if node.label is None else shadow
        i = loop.loop.places[node][1]
        shadow.data = loop.data(i, range(loop.length), self._clock)
        shadow.name, shadow.is_shown = shadow.data.name, True
        shadow.requires_grad |= node in self.wanted
        if node in self.wanted:
            shadow.delta = loop.names[i].delta(self._clock).item(shadow.name.at)
        else:
            shadow.delta = loop.names[i].suffixed("_t").delta()
        return shadow
