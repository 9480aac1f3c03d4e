"""Notes on objects that cannot take an attribute, such as arrays."""

import weakref
from typing import Any, TypeVar

Note = TypeVar("Note")


class Notes(dict[int, Note]):
    """What is known of some objects, by their ids, for as long as they live."""

    def __init__(self) -> None:
        self._watching: dict[int, Any] = {}

    def put(self, thing: Any, note: Note) -> None:
        key = id(thing)
        self._watching[key] = weakref.ref(thing, lambda _: self.drop(key))
        self[key] = note

    def drop(self, key: int) -> None:
        self.pop(key, None)
        self._watching.pop(key, None)
