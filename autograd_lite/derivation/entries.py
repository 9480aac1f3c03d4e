"""The nodes and the plain data in `names=`, also those inside its lists, dicts and modules."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..engine.state import Watched
from ..engine.variable import Variable
from ..reading.pieces import is_round

DEEPEST = 8  # how far into lists, dicts and modules a node is sought
PATIENCE = 100  # a list that starts with so many other things holds no nodes


class Entry(NamedTuple):
    """A node or a plain array in `names`. It is `direct` unless a list or a module holds it."""

    name: str
    thing: Any
    direct: bool
    in_module: bool
    born: int = -1


def entries_in(names: Mapping[str, Any]) -> list[Entry]:
    """All of them, the best names first."""
    return sorted(_entries(names), key=_rank)


def _rank(entry: Entry) -> tuple[bool, bool]:
    return entry.name.startswith("_"), not entry.direct


def _entries(names: Mapping[str, Any]) -> Iterator[Entry]:
    visited = {id(names)}
    for name, thing in list(names.items()):
        # Inside an `assert`, pytest keeps its own temporaries among the locals.
        if isinstance(name, str) and not name.startswith("@py_"):
            yield from _within(name, thing, 0, False, visited)


def _within(
    name: str, thing: Any, depth: int, in_module: bool, visited: set[int]
) -> Iterator[Entry]:
    if isinstance(thing, Variable):
        yield Entry(name, thing._settled(), not depth, in_module)
    elif isinstance(thing, np.ndarray) and thing.dtype.kind in "biuf":
        yield Entry(name, thing, not depth, in_module)
    elif isinstance(thing, np.floating | np.integer) or (
        type(thing) is float and not is_round(thing)
    ):
        if not depth:
            yield Entry(name, thing, True, False)
    elif depth < DEEPEST and id(thing) not in visited and (depth or not name.startswith("_")):
        in_module, holds_any = in_module or is_module(thing), False
        for count, (key, part) in enumerate(parts_of(thing)):
            visited.add(id(thing))
            if count > PATIENCE and not holds_any:
                return
            inner = f"{name}.{key}" if in_module else f"{name}[{key!r}]"
            for entry in _within(inner, part, depth + 1, in_module, visited):
                holds_any = True
                yield entry


def is_module(thing: Any) -> bool:
    return isinstance(thing, Watched) and callable(thing)


def parts_of(thing: Any) -> Iterator[tuple[Any, Any]]:
    """The items of a list or a dict, or the attributes of a module, each with its key."""
    thing = vars(thing) if is_module(thing) else thing
    if isinstance(thing, dict):
        # A dict that has `__builtins__` is some module's or function's namespace.
        items = () if "__builtins__" in thing else thing.items()
        return ((key, part) for key, part in items if isinstance(key, str | int))
    is_row = isinstance(thing, list | tuple) or (
        isinstance(thing, np.ndarray) and thing.dtype == object and thing.ndim > 0
    )
    return enumerate(thing if is_row else ())
