"""The nodes and the plain data in `names=`, also those inside its lists, dicts and models."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import objects
from ..core.graph import Node
from ..engine.state import Watched
from ..engine.variable import Variable

DEEPEST = 8  # how far into lists, dicts and models a node is sought
PATIENCE = 100  # a list that starts with so many other things holds no nodes
_ROWS = (list, tuple)


class Entry(NamedTuple):
    """A node, a plain array or a number in `names`. It is `direct` unless something holds it.

    An item of a list or a dict has that holder's name and its own key, as its `place`.
    The data of a node has the node's `born`.
    """

    name: str
    thing: Any
    direct: bool
    in_module: bool
    place: tuple[str, Any] | None = None
    born: float = -1


def entries_in(names: Mapping[str, Any]) -> list[Entry]:
    """All of them, the best names first."""
    if not isinstance(names, Mapping):
        raise TypeError(
            f"names must map names to nodes, but is a {type(names).__name__}. "
            'Pass names=locals(), or a dict such as {"W": W}.'
        )
    found = []
    for path, thing in _within(names):
        thing = thing._settled() if isinstance(thing, Variable) else thing
        is_number = isinstance(thing, int | float | np.number) and not path.depth
        if is_number or _is_data(thing):
            in_module = any(_is_module(step.holder) for step in path.steps())
            place = None if in_module or not path.parent else (str(path.parent), path.key)
            name = str(path) if place else path.dotted
            found.append(Entry(name, thing, not path.depth, in_module, place))
    return sorted(found, key=lambda entry: (entry.name.startswith("_"), not entry.direct))


def _is_data(thing: Any) -> bool:
    is_numbers = isinstance(thing, np.ndarray) and thing.dtype.kind in "biuf"
    return is_numbers or isinstance(thing, Variable | Node)


def _is_module(thing: Any) -> bool:
    return isinstance(thing, Watched) and callable(thing)


def _within(names: Mapping[str, Any]) -> Iterator[tuple[objects.Path, Any]]:
    opened = {id(names)}

    def is_leaf(thing: Any) -> bool:
        if id(thing) in opened or not _may_hold_nodes(thing):
            return True
        opened.add(id(thing))
        return False

    for name, thing in list(names.items()):
        # Inside an `assert`, pytest keeps its own temporaries among the locals.
        if isinstance(name, str) and not name.startswith("@py_"):
            yield from objects.walk(
                thing,
                (lambda _: True) if name.startswith("_") else is_leaf,
                name,
                skip=lambda path, _: path.depth > DEEPEST or not isinstance(path.key, str | int),
            )


def _may_hold_nodes(thing: Any) -> bool:
    """Containers, modules, and objects that hold a node, as a model of one's own does."""
    if type(thing) is dict and "__builtins__" in thing:  # some module's or function's namespace
        return False
    if type(thing) in (dict, *_ROWS) or _is_object_array(thing):
        return any(_is_data(x) or _is_holder(x) for x in _first(thing))
    return _is_holder(thing)


def _is_object_array(thing: Any) -> bool:
    return isinstance(thing, np.ndarray) and thing.dtype == object and thing.ndim > 0


def _is_holder(thing: Any) -> bool:
    if objects.is_container(thing) or _is_module(thing) or _is_object_array(thing):
        return True
    own = () if _is_data(thing) else objects.attributes_of(thing).values()
    held = (x for part in own for x in (part, *_first(part)))
    return any(isinstance(x, Variable) or _is_module(x) for x in held)


def _first(thing: Any) -> Iterable[Any]:
    """The first items of a list, a dict or an array of objects."""
    items = thing.flat if _is_object_array(thing) else thing if type(thing) in _ROWS else ()
    return itertools.islice(thing.values() if type(thing) is dict else items, PATIENCE)


def attribute_paths(called: Iterable[Any], names: Mapping[str, Any]) -> dict[int, str]:
    """The shortest path to each module and node, by `id`, from a name or from an outer module."""
    paths: dict[int, str] = {}
    named = {name: x for name, x in names.items() if _is_module(x) and str(name)[:1] != "_"}
    for root in (x for x in (named, *called) if id(x) not in paths):
        for path, x in objects.walk(root, lambda x: not _may_hold_nodes(x), nearest_first=True):
            if isinstance(x, Variable) or _is_module(x):
                paths.setdefault(id(x._settled() if isinstance(x, Variable) else x), path.dotted)
    return paths
