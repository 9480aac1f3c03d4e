"""The turns of a loop side by side: what changes from each to the next is one term in t."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.graph import Node
from ..ops import shapes
from ..ops.table import CONSTANT
from ..reading import Loop
from ..reading.pieces import is_cast_of, is_telling
from .data import Data, is_unnamed, unnamed
from .terms.tree import NOW, NUMBER, Clock, Moving, Name, Term, defined, item, term_of, verbatim

_HEAVIEST = 40


class Unlike(Exception):
    """The turns differ in a way that one loop cannot say."""


class Column:
    """What one line makes in each turn. If the next turn reads it, it is a state, with a `start`.

    The code finds the values by their `keys`, in a list or dict that is called `store`. That is
    the user's own if it `is_listed`, and else a first loop fills it.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes, self.now, self.shape = nodes, nodes[NOW], np.shape(nodes[NOW].data)
        self.start: Node | None = None
        self.keys: Sequence[int] = range(len(nodes))
        self.store = Name("u", numbered=True, suffix="_at")
        self.is_listed = self.is_named = False

    def key(self, turn: int) -> int:
        return self.keys[turn] if turn >= 0 else 2 * self.keys[0] - self.keys[1]

    def at(self, turn: int, clock: Clock | None = None) -> Term:
        """Its value in one turn. With a `clock`, `turn` counts from that clock's own."""
        pairs = zip(self.keys, self.nodes, strict=True) if self.is_listed else ()
        items = {key: x.data for key, x in pairs}
        if clock is None:
            return item(self.store, self.key(turn), self.nodes[turn].data, items)
        keys = Moving((self.key(t + turn) for t in range(clock.length)), clock)
        return item(self.store, keys, self.nodes[NOW + turn].data, items)


def columns_of(loop: Loop) -> tuple[list[Column], Mapping[Node, Sequence[Node]]]:
    """The columns, and what else a turn reads, each with what every turn reads in its place."""
    columns = list(map(Column, zip(*loop.turns, strict=True)))
    given: dict[Node, Sequence[Node]] = {}
    for nodes in (column.nodes for column in columns):
        if "body" in getattr(nodes[0], "params", ()) or len({len(x.inputs) for x in nodes}) > 1:
            raise Unlike
        for reads in zip(*(x.inputs for x in nodes), strict=True):
            if reads[NOW] not in loop.places:
                is_alike = given.setdefault(reads[NOW], reads) == reads
                is_alike &= loop.places.keys().isdisjoint(reads)
            elif (source := columns[loop.places[reads[NOW]][1]]).nodes == reads:
                continue
            else:
                source.start = source.start or reads[0]
                is_alike = reads[1:] == source.nodes[:-1] and reads[0] not in loop.places
                is_alike &= _are_one(source.start, reads[0])
            if not is_alike:
                raise Unlike
    return columns, given


def _are_one(x: Node, y: Node) -> bool:
    return x is y or (not (x.requires_grad or y.requires_grad) and np.array_equal(x.data, y.data))


class Turns:
    """Each method takes one thing for each turn, and gives what stands for them all."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self._series: dict[str, Name] = {}
        self._listed: dict[tuple[int, ...], Any] = {}

    def series(self, nodes: Sequence[Any]) -> tuple[Name, list[int]] | None:
        """The user's list or dict that holds these nodes, and their keys."""
        places = [self._data.graph.places.get(x, ("", None)) for x in nodes]
        keys = [key for holder, key in places if holder == places[0][0] and type(key) is int]
        if len(keys) < len(nodes):
            return None
        return self._series.setdefault(places[0][0], Name(places[0][0], is_given=True)), keys

    def setting(self, values: Sequence[Any], clock: Clock) -> Any:
        """An operation's `params` or a part of them. Only the integers of an index may differ."""
        first = values[0]
        if all(x is first or (type(x) is type(first) and repr(x) == repr(first)) for x in values):
            return first
        if all(isinstance(x, int) for x in values):
            return self._index(values, clock)
        if all(type(x) is slice and x.step == first.step for x in values):
            ends = ([x.start for x in values], [x.stop for x in values])
            start, stop = (self.setting(x, clock) for x in ends)
            if any(isinstance(x, Moving) and x.step is None for x in (start, stop)):
                raise Unlike  # one loop inside another
            return slice(start, stop, first.step)
        if all(type(x) is tuple and len(x) == len(first) for x in values):
            return tuple(self.setting(parts, clock) for parts in zip(*values, strict=True))
        if all(isinstance(x, dict) and x | {"key": 0} == first | {"key": 0} for x in values):
            return {**first, "key": self.setting([x["key"] for x in values], clock)}
        raise Unlike

    def _index(self, values: Sequence[int], clock: Clock) -> Moving:
        moving = Moving(values, clock)
        arrays = (x for x in self._data.graph.given.plain() if x.thing.dtype.kind in "iu")
        if moving.step is None and (own := [x for x in arrays if np.array_equal(x.thing, values)]):
            moving.source = self._data.guess(self._data.named(own[0].name, own[0].thing))
        return moving

    def term(self, terms: Sequence[Term], clock: Clock) -> Any:
        """A formula in t, or else an item of the list of them."""
        with suppress(Unlike):
            found, guesses = self.formula(terms, clock), {x for _, x in self._data.guesses}
            is_guess = found.clock and not guesses.isdisjoint(terms)
            return self._data.guess(found, instead=terms) if is_guess else found
        t, key, rows = clock.turn, tuple(map(id, terms)), np.stack([x.data for x in terms])
        if all(map(_is_plain, terms)) and (row := self._row(rows, t)) is not None:
            return self._data.guess(row, instead=terms).cast_like(rows).reshape(rows.shape[1:])
        if all(x.op is NUMBER for x in terms):
            listed = term_of(rows)
        elif all(x.op is NUMBER or is_unnamed(x) for x in terms):
            name = self._listed.setdefault(key, unnamed(rows))
            return item(name, t, terms[t].data, dict(enumerate(rows)))
        else:
            listed = verbatim(shapes.stack, terms, {"axis": 0})
            listed = self._listed.setdefault(key, defined(Name("turns", numbered=True), listed))
        return verbatim(shapes.index, [listed], {"key": (t,)})

    def formula(self, terms: Sequence[Term], clock: Clock) -> Term:
        first, now = terms[0], terms[NOW]
        if all(x is first for x in terms):
            return first
        looks = {(x.op, len(x.args), x.shape) for x in terms}
        if len(looks) > 1 or first.weight > _HEAVIEST:
            raise Unlike
        if first.args and not first.is_defined:
            args = [self.term(own, clock) for own in zip(*(x.args for x in terms), strict=True)]
            params = self.setting([x.params for x in terms], clock)
            return verbatim(first.op, args, params, now.data)
        if not all(x.is_read for x in terms):
            raise Unlike
        if (whole := first.name.whole) and all(x.name.whole is whole for x in terms):
            keys: Any = [x.name.at for x in terms]
            items = {key: y for x in terms for key, y in (x.params["items"] or {}).items()}
        elif series := self.series([x.name.node for x in terms]):
            whole, keys = series
            items = {key: x.data for key, x in zip(keys, terms, strict=True)}
        else:
            raise Unlike
        return item(whole, Moving(keys, clock), now.data, items)

    def _row(self, rows: Any, t: Moving) -> Term | None:
        """Plain rows may be those of a named array, though each alone could not tell."""
        for entry in self._data.graph.given.plain() if is_telling(rows) else ():
            for axis in (i for i, size in enumerate(entry.thing.shape) if size == len(rows)):
                moved = np.moveaxis(entry.thing, axis, 0)
                if moved.size == rows.size and is_cast_of(moved.reshape(rows.shape), rows):
                    whole = self._data.named(entry.name, entry.thing)
                    return verbatim(shapes.index, [whole], {"key": shapes.along(axis, t)})
        return None


def _is_plain(term: Term) -> bool:
    """A number, or an array that is no node or a step of one, as the x of `for x in xs` is."""
    term = term.args[0] if term.is_a("index") else term
    node = term.name.node if term.is_read else None
    is_array = term.is_read and term.name.is_given and (node is None or node.op is CONSTANT)
    return term.op is NUMBER or is_unnamed(term) or is_array
