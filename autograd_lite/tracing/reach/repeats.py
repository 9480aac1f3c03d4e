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
from ...objects import Parts
from .changes import WRITING, Witness
from .names import WRITES
from .survey import MANY, Found, Survey, Unwatchable

_SMALL = 2**16  # bytes. To compare a larger array is worth its time only where code may write.
_DATA = (int, float, str, np.generic, np.ndarray, Variable)
_current: ContextVar[Survey | None] = ContextVar("survey", default=None)
current_survey = _current.get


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
def repeatable(*things: Any, habits: set[str] | None = None) -> Iterator[None]:
    """Raise `Unwatchable` unless `things` are safe, and the block leaves them as they are.

    Whatever the block changed is put back, so that the caller can begin again with a plain loop.
    `habits` gets those of the code that was met.
    """
    watch = _Watch()
    watch.habits = set() if habits is None else habits
    for thing in things:
        watch.root(thing, getattr(thing, "__name__", "an argument"))
    if WRITES in watch.habits or not WRITING.isdisjoint(watch.names):
        for found in watch.large:
            Survey.open(watch, found)
    watch.spare_generators()
    token = _current.set(watch)
    try:
        yield
    finally:
        _current.reset(token)
        undone, moved = watch.undo(), watch.rewind()
        watch.raise_if_in_doubt()
    if changed := moved or undone:
        raise Unwatchable(f"{changed.name}, which it changes")


def note_use(thing: Any) -> None:
    """Our own code is about to use `thing`, which may be a way to open a file or to get entropy."""
    if (watch := _current.get()) and not (
        isinstance(thing, Watched) or objects.is_container(thing)
    ):
        watch.root(thing, "")
