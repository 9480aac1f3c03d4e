"""What changes from one turn of a loop to the next, as one term in the turn's number t."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..ops import shapes
from ..reading.pieces import is_cast_of, is_telling
from .data import Data, is_unnamed, unnamed
from .terms import (
    NUMBER,
    SYMBOL,
    Clock,
    Moving,
    Name,
    Term,
    as_quantity,
    defined,
    item,
    term_of,
    verbatim,
)

_HEAVIEST = 40


class Unlike(Exception):
    """The turns differ in a way that one loop cannot say."""


class Turns:
    """Each method takes one thing for each turn, and gives what stands for them all."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self._series: dict[str, Name] = {}
        self._listed: dict[tuple[int, ...], Term | Name] = {}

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
        for entry in arrays if moving.step is None else ():
            if np.array_equal(entry.thing, values):
                moving.source = self._data.named(entry.name, entry.thing)
                self._data.guesses.append((None, moving.source))
                break
        return moving

    def term(self, terms: Sequence[Term], clock: Clock) -> Term:
        """A formula in t, or else an item of the list of them."""
        with suppress(Unlike):
            found, own, guesses = self.formula(terms, clock), set(terms), self._data.guesses
            if found.clock and any(term in own for _, term in guesses):
                guesses[:] = [*(x for x in guesses if x[1] not in own), (None, found)]
            return found
        t = Moving(range(clock.length), clock)
        if all(x.op is NUMBER or is_unnamed(x) for x in terms):
            return self._of_data(terms, t)
        listed = defined(Name("turns", numbered=True), verbatim(shapes.stack, terms, {"axis": 0}))
        listed = self._listed.setdefault(tuple(map(id, terms)), listed)  # type: ignore[assignment]
        return verbatim(shapes.index, [listed], {"key": (t,)})

    def formula(self, terms: Sequence[Term], clock: Clock) -> Term:
        first, now = terms[0], terms[clock.now]
        if all(x is first for x in terms):
            return first
        looks = {(x.op, len(x.args), x.shape) for x in terms}
        if len(looks) > 1 or first.weight > _HEAVIEST:
            raise Unlike
        if first.op is not SYMBOL and first.args:
            args = [self.term(own, clock) for own in zip(*(x.args for x in terms), strict=True)]
            return verbatim(
                first.op, args, self.setting([x.params for x in terms], clock), now.data
            )
        if first.op is not SYMBOL or first.args:
            raise Unlike
        if first.name.whole is not None and all(x.name.whole is first.name.whole for x in terms):
            items = {k: y for x in terms for k, y in (x.params["items"] or {}).items()}
            keys: Any = [x.name.at for x in terms]
            return item(first.name.whole, Moving(keys, clock), now.data, items)
        if (series := self.series([x.name.node for x in terms])) is None:
            raise Unlike
        name, keys = series
        return item(
            name,
            Moving(keys, clock),
            now.data,
            {k: x.data for k, x in zip(keys, terms, strict=True)},
        )

    def _of_data(self, terms: Sequence[Term], t: Moving) -> Term:
        """Rows with no names may be those of a named array, though each alone could not tell."""
        rows, now = np.stack([x.data for x in terms]), terms[t]
        for entry in self._data.graph.given.plain() if is_telling(rows) else ():
            for axis in (i for i, size in enumerate(entry.thing.shape) if size == len(rows)):
                moved = np.moveaxis(entry.thing, axis, 0)
                if moved.size == rows.size and is_cast_of(moved.reshape(rows.shape), rows):
                    whole = self._data.named(entry.name, entry.thing)
                    row = verbatim(shapes.index, [whole], {"key": shapes.along(axis, t)})
                    self._data.guesses.append((None, row))
                    return (as_quantity(row) if rows.dtype.kind == "f" else row).reshape(now.shape)  # type: ignore[no-any-return]
        if all(x.op is NUMBER for x in terms):
            return verbatim(shapes.index, [term_of(rows)], {"key": (t,)})
        name: Any = self._listed.setdefault(tuple(map(id, terms)), unnamed(rows))
        return item(name, t, now.data, dict(enumerate(rows)))
