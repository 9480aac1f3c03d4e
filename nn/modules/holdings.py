"""All that a model or a loss holds: the engine's walk over objects, with where it stops."""

import inspect
import sys
import sysconfig
from collections.abc import Collection, Iterator
from enum import Enum
from functools import lru_cache, partial
from types import FunctionType, MappingProxyType, MethodType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from autograd_lite import engine, objects

from ..arguments import NODES, nodes_in
from .search import sought_in
from .state import is_data

OURS = ("autograd_lite", "nn", "builtins")
SHARED = "shared"  # the way in which an object holds an attribute of its class
_LIBRARY_DEPTH = 4  # how far into a library's object, such as a logger, a layer is sought
_MAPPINGS = (dict, MappingProxyType)
_NESTS = (list, tuple, dict)
_WRAPPERS = (MethodType, partial, property, staticmethod, classmethod)
_PLUMBING = (*_WRAPPERS, MappingProxyType, set, frozenset)
Part = TypeVar("Part")


class Holder(engine.Watched):
    """The base of `Module`, for the code that `Module` itself needs."""


class Held(NamedTuple):
    """`part`, which is at `place` in `holder`, and the `nodes` that it is or is a nest of.

    It is direct if only modules' own attributes, lists, tuples and dicts lead to it, as in PyTorch.
    `foreign` is 1 for a library's object, more for what lies inside one, and otherwise 0.
    """

    name: str
    part: Any
    holder: Any
    place: objects.Place
    nodes: list[Any]
    is_direct: bool
    foreign: int = 0


def holdings(root: Any, name: str = "", packages: set[str] | None = None) -> list[Held]:
    """What is direct, under every name that it has. Then the rest, of which each is opened once.

    A nest of `Value`s is one part, and so is a container of plain data. The modules' packages
    are the user's even if they are installed, and so are `packages`, or else that of `root`.
    """
    found: list[Held] = []
    opened, helpers, users = set(), [], {package_of(root)} if packages is None else set(packages)
    names: dict[objects.Path | None, str] = {None: ""}

    is_leaf = True  # of the latest part, which the walk asks about before it goes on
    for path, part in objects.walk(root, lambda _: is_leaf, name, read=_parts):
        holder, how, key, above = path.holder, path.how, path.key, names[path.parent]
        own, nodes = f"{above}.{key}" if above else str(key), nodes_in(part)
        is_direct = how == objects.ITEM or not (how == SHARED or isinstance(holder, _NESTS))
        found.append(Held(own, part, holder, (how, key), nodes, is_direct))
        if is_leaf := bool(nodes) or (not isinstance(part, Holder) and is_whole(part)):
            continue
        if is_leaf := how == SHARED or not isinstance(part, (Holder, *_NESTS)):
            helpers.append(len(found) - 1)
        else:
            names[path] = own
            opened.add(id(part))
    if helpers:
        users.update(package_of(x.part) for x in found if isinstance(x.part, Holder))
    for i in helpers:
        if inside := list(_inside(found[i], root, opened, users - {"autograd_lite", "builtins"})):
            found[i] = inside[0]
            found += inside[1:]
    if isinstance(root, Holder) and packages is None:
        _refuse_hidden(root, found)
    return found


def _refuse_hidden(root: Any, found: list[Held]) -> None:
    """The walk goes by names. Make sure that it has missed no layer for want of one."""
    strangers = [(x.name, x.part) for x in found if x.foreign == 1]
    keyed = (x for x in found if isinstance(x.holder, _MAPPINGS) and not is_data(x.place[1]))
    strangers += ((x.name.removesuffix(f".{x.place[1]}"), x.place[1]) for x in keyed)
    known = {id(y) for x in found for y in (x.part, *x.nodes)} if strangers else ()
    for name, stranger in strangers:
        met = list(sought_in(stranger, lambda x: isinstance(x, (engine.Watched, *NODES))))
        layers = [x for x in met if isinstance(x, Holder) or _is_a_parameter(x)]
        if not (hidden := [x for x in layers if id(x) not in known]):
            continue
        # What leads back to the model, as a trainer's callback does, is no part of it.
        if not any(id(root) in _reached(x, ()) for x in layers if x is root or id(x) not in known):
            raise TypeError(
                f"{name} holds a {type(hidden[0]).__name__} where it has no name, so it would not "
                "be trained, saved or put in eval mode. Keep it in an attribute or a list too."
            )


def _is_a_parameter(part: Any) -> bool:
    return isinstance(part, NODES) and part.requires_grad and not part.inputs


def _inside(helper: Held, root: Any, opened: set[int], users: set[str]) -> Iterator[Held]:
    """`helper`, and all that it leads to."""
    depths: dict[objects.Path | None, int] = {None: 0}  # how far each path is inside a library's

    def is_closed(part: Any) -> bool:
        was_opened = id(part) in opened
        opened.add(id(part))
        return was_opened or is_whole(part) or bool(nodes_in(part))

    def is_passed_over(path: objects.Path, part: Any) -> bool:
        holder, above, depths[path] = path.holder, depths[path.parent], 0
        if is_our_machinery(holder):  # only what it wraps is the user's
            return bool(path.key != "__wrapped__")
        if not is_stateful(part):
            depths[path] = above + 1 if above else int(_is_a_librarys(part, users))
        # A layer's lambda may name the whole model, and a model may know its trainer.
        is_captured = path.how in (objects.CELL, objects.DEFAULT) or path.key == "__self__"
        may_own = isinstance(root, Holder) and id(part) not in opened
        return depths[path] > _LIBRARY_DEPTH or (
            may_own and (is_captured or trains(part)) and id(root) in _reached(part, users)
        )

    for path, part in objects.walk(
        helper.part, is_closed, helper.name, skip=is_passed_over, read=_parts
    ):
        if path.parent is None:
            yield helper._replace(foreign=depths[path])
        else:
            place = path.how, path.key
            yield Held(path.dotted, part, path.holder, place, nodes_in(part), False, depths[path])


def _parts(thing: Any) -> objects.Parts:
    """With a layer or a tensor that its class holds, unless that is a list of the instances."""
    found = objects.parts(thing)
    for base in _users_classes(thing if isinstance(thing, type) else type(thing)):
        for key, part in vars(base).items():
            if key[:2] == "__" or hasattr(type(part), "__get__") or isinstance(part, type):
                continue
            reached = {} if (objects.ATTRIBUTE, key) in found else _reached(part, ())
            if id(thing) not in reached and any(map(is_stateful, reached.values())):
                found.setdefault((SHARED, key), part)
    return found


@objects.per_class
def _users_classes(kind: type) -> list[type]:
    """Those among `kind` and its bases that are neither ours nor a library's."""
    bases = (base for base in kind.__mro__ if package_of(base) not in OURS)
    return [x for x in bases if issubclass(x, Holder) or not is_installed(package_of(x))]


def _reached(part: Any, users: Collection[str]) -> dict[int, Any]:
    """What `part` leads to, but not by way of a function or of a library's object."""

    def is_leaf(x: Any) -> bool:
        return not isinstance(x, Holder) and (
            callable(x) or is_whole(x) or _is_a_librarys(x, users)
        )

    return {id(x): x for _, x in objects.walk(part, is_leaf, once=True)}


def is_stateful(part: Any) -> bool:
    return isinstance(part, _stateful_kinds())


@lru_cache
def _stateful_kinds() -> tuple[type, ...]:
    from autograd_lite.engine.generators import SOURCES  # np.random loads slowly

    return (*NODES, Holder, *SOURCES)


def is_whole(part: Any) -> bool:
    """Optimizers and schedulers, which are `Watched`, answer for their own state."""
    if isinstance(part, engine.Watched):
        return not isinstance(part, Holder)
    if type(part) is FunctionType:  # one of ours is opened only for a node in its variables
        inner = inspect.unwrap(part)
        is_ours = type(inner) is FunctionType and package_of(inner) in ("autograd_lite", "nn")
        if not is_ours or "<locals>" not in inner.__qualname__:  # or else a call has made it
            return is_ours
        return not any(map(is_stateful, objects.leaves(objects.parts(inner))))
    return is_data(part) or is_stateful(part)


def is_our_machinery(part: Any) -> bool:
    """Such as a compiled function."""
    return package_of(type(part)) == "autograd_lite" and not objects.is_container(part)


def trains(part: Any) -> bool:
    """Whether it has an optimizer."""
    held = objects.attributes_of(part).values()
    return any(isinstance(x, engine.Watched) and not isinstance(x, Holder) for x in held)


def package_of(thing: Any) -> str:
    maker = thing if isinstance(thing, type | FunctionType) else type(thing)
    return str(maker.__module__).partition(".")[0]


def _is_a_librarys(part: Any, users: Collection[str]) -> bool:
    if isinstance(part, _PLUMBING) or type(part) is np.ndarray:
        return False
    if objects.is_container(part) or is_data(part) or is_our_machinery(part):
        return False
    # An enumeration's member belongs to its class, and is never changed.
    package = package_of(part)
    return isinstance(part, Enum) or (package not in users and is_installed(package))


@lru_cache(maxsize=256)
def is_installed(package: str) -> bool:
    file = str(getattr(sys.modules.get(package), "__file__", None))
    is_builtin = package in sys.builtin_module_names
    return is_builtin or "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))


def of_kind(held: list[Held], kind: type[Part] | tuple[type[Part], ...]) -> dict[str, Part]:
    """Each object of this `kind`, once, by its first name."""
    found = {id(x.part): x for x in reversed(held) if isinstance(x.part, kind)}
    return {x.name: x.part for x in held if found.get(id(x.part)) is x}


def lookup(root: Any, name: str) -> Any:
    """What `root` holds under a dotted `name`, or None."""
    if not name:
        return root
    held = _parts(root)
    places = [(str(key), part) for (_, key), part in held.items()]
    # Checkpoints of earlier releases number a function's defaults.
    defaults = [part for (how, _), part in held.items() if how == objects.DEFAULT]
    for key, part in places + [(str(i), part) for i, part in enumerate(defaults)]:
        is_on_the_way = f"{name}.".startswith(f"{key}.")
        if is_on_the_way and (found := lookup(part, name[len(key) + 1 :])) is not None:
            return found
    # They also reach the parameters of a frozen distribution by way of one of its methods.
    is_ours = package_of(root) == "autograd_lite" and objects.is_container(root)
    return lookup(root, name.partition(".")[2]) if is_ours and "." in name else None
