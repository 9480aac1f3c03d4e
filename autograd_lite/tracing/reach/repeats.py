"""Whether one trace of a function can stand for many calls in a row, as in `vmap` and `scan`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from ... import objects
from ...engine.state import Watched
from ...engine.variable import Variable
from ...errors import JitError, located
from ...objects import Parts
from .blame import WRITING, Witness, holds_a_stand_in
from .survey import MANY, Found, Survey, Unwatchable, name_of

_SMALL = 2**16  # bytes. To compare a larger array is worth its time only where code may write.
_DATA = (int, float, str, np.generic, np.ndarray, Variable)
_current: ContextVar[Survey | None] = ContextVar("survey", default=None)


class _Watch(Witness):
    def __init__(self) -> None:
        super().__init__()
        self.large: list[Found] = []

    def open(self, found: Found) -> None:
        thing = found.real
        if type(thing) is np.ndarray and thing.dtype != object and thing.nbytes > _SMALL:
            self.large.append(found)
        else:
            super().open(found)

    def follow_items(self, found: Found, items: Parts) -> None:
        if len(items) > MANY and _is_data(items.values()):
            found.followed.update(items)
        else:
            super().follow_items(found, items)


def _is_data(items: Iterable[Any]) -> bool:
    """Whether these are numbers and arrays, or tuples of them, as a data set's samples are."""
    kinds = set(map(type, items))
    if kinds == {tuple}:
        return _is_data([x for item in items for x in item])
    return all(issubclass(kind, _DATA) for kind in kinds)


@contextmanager
def repeatable(*things: Any) -> Iterator[None]:
    """Raise `Unwatchable` unless `things` are safe, and the block leaves them as they are.

    Whatever the block changed is put back, so that the caller can begin again with a plain loop.
    """
    watch = _Watch()
    for thing in things:
        watch.root(thing, getattr(thing, "__name__", "an argument"))
    if watch.writes or not WRITING.isdisjoint(watch.names):
        for found in watch.large:
            Survey.open(watch, found)
    token = _current.set(watch)
    try:
        yield
    finally:
        _current.reset(token)
        changed = _undo(watch)
    if changed:
        raise Unwatchable(f"{changed.name}, which it changes")


def _undo(watch: Witness) -> Found | None:
    """Put back what is surely the block's doing. Gives one thing that had changed."""
    undone: list[Found] = []
    doubtful: list[str] = []
    for found in watch.found:
        if changes := watch.changes(found, found.real, {}):
            if any(map(holds_a_stand_in, changes.values())) or not watch.others_ran():
                watch.undo(found)
                undone.append(found)
            else:
                doubtful += (name_of(found, place) for place in changes)
    moved = watch.rewind()
    if doubtful:
        raise JitError(
            located(
                f"{doubtful[0]} changed while a function was traced for vmap or scan. Another "
                "thread ran meanwhile, and either may have done it, so it is left as it is. Let "
                "the function return what it would store, and read a copy of what others change."
            )
        )
    return moved or next(iter(undone), None)


def note_use(thing: Any) -> None:
    """Our own code is about to use `thing`, which may be a way to open a file or to get entropy."""
    if (watch := _current.get()) and not (
        isinstance(thing, Watched) or objects.is_container(thing)
    ):
        watch.root(thing, "")
