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
from ..reading import Loop
from .data import Data, is_unnamed
from .hints import suggest_names
from .losses import Errors
from .retracing import operands_of
from .shadow import Shadow
from .shadows import Shadows, Way
from .sweep import Rolled, Sweep, fitted, total
from .terms import (
    STORE,
    SYMBOL,
    Clock,
    Moving,
    Name,
    Term,
    behind,
    defined,
    item,
    spread,
    symbol,
    term_of,
    verbatim,
)
from .terms.rows import WHEN
from .turns import Turns, Unlike

_NOW = 1  # the turn that is derived: the first has no turn before it
_LEAST_TURNS, _LEAST_PLAIN_TURNS = 3, 8  # of a recurrence, and of a loop that only adds up


class LoopingShadows(Shadows):
    """`needed` are the nodes behind which a wanted gradient lies."""

    def __init__(
        self, data: Data, names: Mapping[Node, str], wanted: set[Node], needed: set[Node], way: Way
    ) -> None:
        super().__init__(data, names, wanted, way)
        self.needed, self.turns, self.counter = needed, Turns(data), Name("t")
        self.recurrences: dict[Node, Recurrence] = {}
        self.conditions: dict[Name, tuple[Term, str]] = {}
        self.inner: list[Shadow] = []  # those of the backward loops

    def roll(self, loop: Loop) -> bool:
        """Add the nodes of `loop` as one, if that can be done and is worth it."""
        before = dict(self.made)
        try:
            recurrence = Recurrence(loop, self)
            self.recurrences |= dict.fromkeys(loop.places, recurrence)
            recurrence.read()
        except Unlike:
            self.recurrences = {x: y for x, y in self.recurrences.items() if x not in loop.places}
            self.made = before
            return False
        return True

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
        self.names = {i: name for i in range(loop.period) if (name := self._name(i)) is not None}
        self.ahead = Clock(outer.counter, self.length, _NOW)
        self.back = Clock(outer.counter, self.length, _NOW, is_reversed=True)
        self._stores: dict[int, Name] = {}
        self._gradients: dict[int, Name] = {}
        self._steady: dict[int, Term] = {}
        self._previous = {i: Name(f"{self.names[i].text}_prev") for i in self.starts}
        self._shadow = Shadow(term_of(0.0), self)
        self._shadow.requires_grad = True

    def _wire(self, reads: tuple[Node, ...]) -> None:
        """One operand of one line, in each turn."""
        first, *later = places = [self.loop.places.get(x) for x in reads]
        if not any(places):
            if self.given.setdefault(reads[_NOW], reads) != reads:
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
        is_recurrent = any(
            self.columns[i][0].op.name not in ("add", "subtract") for i in self.starts
        )
        is_recurrent |= any(len(self.outer.graph.uses[self.columns[i][0]]) > 1 for i in self.starts)
        named = (x for i, x in enumerate(self.columns) if i not in self.series)
        is_spelled = any(
            sum(x in self.outer.names or x.label is not None for x in own) > 2 for own in named
        )
        if is_spelled and self.length < _LEAST_PLAIN_TURNS:
            raise Unlike
        if (
            self.length < (_LEAST_TURNS if is_recurrent else _LEAST_PLAIN_TURNS)
            or self.loop.period < 2
        ):
            raise Unlike

    def _name(self, i: int) -> Name | None:
        """That of the user's variable, which holds the last turn's node or a copy of it."""
        graph, column = self.outer.graph, self.columns[i]
        if i in self.series:
            return self.series[i][0]
        copies = [x for x, _ in graph.uses[column[-1]] if x.op is elementwise.copy]
        own = (name for x in (*column[::-1], *copies) for name in graph.names.get(x, ()))
        if text := next((name for name in own if name in graph.direct or not graph.direct), ""):
            return Name(text, suffix="_at")
        if i in self.starts or any(x in self.outer.wanted for x in column):
            return Name("state" if i in self.starts else "u", numbered=True, suffix="_at")
        return None

    def read(self) -> None:
        """Derive the forward turn. It is written only as far as its values are needed."""
        self._body = Turn(self, self.back)
        self._forward = Turn(self, self.ahead)
        reads = (x for own in (*self.given.values(), self.starts.values()) for x in own)
        self._shadow.inputs = tuple(self.outer.of(x) for x in reads if x.requires_grad)
        self._shadow.born = max(x.born for x in self._body.made.values()) + 0.5  # type: ignore[assignment]
        for i in list(self._stores):
            self._write(i)

    def data(self, i: int, at: Sequence[int] | int, clock: Clock | None = None) -> Term:
        """The column `i` in one turn, or in these turns as `clock` runs."""
        column = self.columns[i]
        turns = [at] if isinstance(at, int) else at
        data = column[turns[0 if clock is None else _NOW]].data
        if i in self.series:
            name, keys = self.series[i]
            items = dict(zip(keys, (x.data for x in column), strict=True))
            places = [keys[t] if t >= 0 else 2 * keys[0] - keys[1] for t in turns]
            return item(name, places[0] if clock is None else Moving(places, clock), data, items)
        if i not in self._stores:
            self._stores[i] = name = self.names.get(i) or Name("u", numbered=True, suffix="_at")
            name.clock = self.ahead
            if hasattr(self, "_forward"):
                self._write(i)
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
        turn = {"key": (Moving(range(self.length), clock),), "turn": 0}
        return defined(self._previous[i], verbatim(WHEN, (earlier, self._first(i)), turn))

    def _first(self, i: int) -> Term:
        start = self.outer.of(self.starts[i]).data
        if is_unnamed(start) and not self.starts[i].requires_grad and not np.any(start.data):
            self.outer.data.guesses.append((None, start := spread(term_of(0.0), start.shape)))
        return spread(start, np.broadcast_shapes(start.shape, np.shape(self.columns[i][0].data)))

    def _write(self, i: int) -> None:
        store, writes = self._stores[i], self.ahead.writes
        start = Term(STORE, (self._first(i),) if i in self.starts else (), {}, None)
        name = Name("", whole=store, at=Moving(range(self.length), self.ahead), born=i)
        writes += (
            defined(store, start),
            defined(name, self._forward.made[self.columns[i][_NOW]].formula),
        )
        writes.sort(key=lambda x: x.name.born if x.clock else -1)

    def result(self, node: Node) -> Shadow:
        """The shadow of a node of the loop, for those that read it from outside."""
        (t, i), outer = self.loop.places[node], self.outer
        is_direct = outer.names.get(node) is not None and i not in self.series
        data = (
            outer.data.named(outer.names[node], node.data, node) if is_direct else self.data(i, t)
        )
        shadow = Shadow(data, part, [self._shadow], {"index": (t, i)})
        shadow.requires_grad = node in outer.needed
        return shadow

    def is_item(self, node: Node) -> bool:
        """Whether its gradient is an item of a dict that has the name of the user's list."""
        return (i := self.loop.places[node][1]) in self.series and i in self._gradients

    def gradient(self, node: Node) -> Term | None:
        """Where the backward loop has left that of a wanted node, if any path arrives there."""
        t, i = self.loop.places[node]
        key = self.series[i][1][t] if i in self.series else t
        if i in self._steady:
            return self._steady[i]
        return item(self._gradients[i], key, node.data) if i in self._gradients else None

    def pass_back(self, shares: Mapping[Any, list[Term]]) -> Iterable[tuple[Shadow, Term]]:
        body, clock, turn = self._body, self.back, self.loop.turns[_NOW]
        seeds: dict[Shadow, list[Term]] = {}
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
            last[i] = carried[i] = self._steady[i] = self._kept(i, last[i])
        sweep = self._sweep(seeds, carried, steady) if steady else sweep
        self.outer.inner += sweep.order

        for i, node in reversed(list(enumerate(turn))):
            if i not in steady and node in body.wanted and body.made[node] in sweep.gradients:
                g = sweep.gradients[body.made[node]]
                self._gradients[i] = store = g.name.variable
                clock.writes += defined(store, Term(STORE, (), {}, None)), g
        for x, reads in self.given.items():
            if x.requires_grad and body.of(x) in sweep.gradients:
                yield from self._delivered(sweep.gradients[body.of(x)], reads)
        for i in last:
            if i not in steady:
                g = sweep.gradients.get(body.previous[i], spread(term_of(0.0), last[i].shape))
                clock.writes += (
                    defined(carried[i].name, last[i]),
                    defined(carried[i].name, g, clock),
                )
            end = last[i] if i in steady else symbol(carried[i].name, last[i].data)
            if (start := self.outer.of(self.starts[i])).requires_grad:
                yield start, fitted(end, start)

    def _sweep(
        self,
        seeds: Mapping[Shadow, list[Term]],
        carried: Mapping[int, Term],
        steady: Sequence[int] = (),
    ) -> Sweep:
        body, turn = self._body, self.loop.turns[_NOW]
        seeds, shown = dict(seeds), {x for x in body.made.values() if x.is_shown}
        for i, g in carried.items():
            seeds[body.made[turn[i]]] = [*seeds.get(body.made[turn[i]], ()), g]
        shown -= {body.made[turn[i]] for i in steady}
        return Sweep(seeds, shown, Errors(body.made.values(), self.outer.conditions))

    def _kept(self, i: int, g: Term) -> Term:
        """`g` on a line before the loop, if the user has a name for it."""
        node, outer = self.columns[i][-1], self.outer
        if node not in outer.wanted or i in self.series:
            return g
        return defined(Name("", of=outer.data.named(outer.names[node], node.data, node).name), g)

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
        turn = {"key": (Moving(range(self.length), self.back),), "turn": used[0]}
        return verbatim(WHEN, (total([], shape), totals[used[0]]), turn, totals[used[0]].data)

    def _carried(self, i: int) -> Term:
        state = self.names[i]
        name = Name("", of=Name(state.text, state.numbered, suffix="_next"), clock=self.back)
        return symbol(name, np.ones(np.shape(self.columns[i][0].data)), self.back)

    def _delivered(self, g: Term, reads: Sequence[Node]) -> Iterator[tuple[Shadow, Term]]:
        """What all turns read gets a sum, and what each reads alone gets an item."""
        clock, first = self.back, self.outer.of(reads[0])
        if len(set(reads)) == 1:
            name = Name(
                "", of=Name(first.name.text, first.name.numbered, suffix="_loop"), clock=clock
            )
            clock.writes += defined(name, total([], g.shape)), defined(name, g, clock, adds=True)
            yield first, Term(SYMBOL, (), {"name": name, "is_total": True}, g.data)
            return
        store = Name("", of=Name("input", numbered=True, suffix="_at"), clock=clock)
        name = Name("", whole=store, at=Moving(range(self.length), clock))
        clock.writes += defined(store, Term(STORE, (), {}, None)), defined(name, g)
        for t, x in enumerate(map(self.outer.of, reads)):
            if x.requires_grad:
                yield x, item(store, t, g.data)


def _meaning(term: Term | None) -> Term | None:
    while term is not None and term.op is SYMBOL and term.args:
        term = term.args[0]
    return term


class Turn(Shadows):
    """The shadows of one turn, in terms of the `clock`. `previous` has the states before it."""

    def __init__(self, loop: Recurrence, clock: Clock) -> None:
        outer, nodes = loop.outer, loop.loop.turns[_NOW]
        wanted = {x[_NOW] for x in loop.columns if not outer.wanted.isdisjoint(x)}  # type: ignore[attr-defined]
        super().__init__(
            outer.data, {nodes[i]: x.text for i, x in loop.names.items()}, wanted, outer.way
        )
        self._loop, self._clock, self._replaced = loop, clock, outer._replaced
        self.previous = {i: Shadow(loop.before(i, clock)) for i in loop.starts}
        for i, shadow in self.previous.items():
            shadow.requires_grad = loop.columns[i][-1] in outer.needed
            self.made[loop.columns[i][_NOW - 1]] = shadow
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

    def _arguments(self, node: Node, box: Box) -> tuple[Sequence[Any], Mapping[str, Any]]:
        def argument(values: Sequence[Any]) -> Any:
            if self._is_known(values[_NOW]):
                return self.of(values[_NOW])
            if isinstance(values[_NOW], Node | np.ndarray | np.generic | list):
                return self._of_reads(values)
            return self._loop.outer.turns.setting(values, self._clock)

        column = self._loop.loop.column(node)
        boxes = [y for x in column for y in boxes_of(x) if y.name == box.name]
        if len(boxes) != len(column):
            raise Unlike
        options = {key: argument([x.options[key] for x in boxes]) for key in box.options}
        return list(map(argument, zip(*(x.args for x in boxes), strict=True))), options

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
        own = loop.names[i]
        if node in self.wanted:
            shadow.delta = Name("", whole=Name("", of=own, clock=self._clock), at=shadow.name.at)
        else:
            shadow.delta = Name("", of=Name(own.text, own.numbered, suffix="_t"))
        return shadow
