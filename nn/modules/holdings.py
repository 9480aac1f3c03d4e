"""All that a model or a loss holds: the engine's walk over objects, with where it stops."""

import inspect
import sys
import sysconfig
from collections.abc import Iterator
from enum import Enum
from functools import cache, lru_cache, partial
from types import FunctionType, MappingProxyType, MethodType
from typing import Any, NamedTuple

import numpy as np

from autograd_lite import engine, objects

from ..arguments import NODES, nodes_in
from .state import is_data

_LIBRARY_DEPTH = 4  # how far into a library's object, such as a logger, a layer is sought
_PLUMBING = (MethodType, partial, MappingProxyType, set, frozenset)


class Holder(engine.Watched):
    """The base of `Module`, for the code that `Module` itself needs."""


_NESTS = (list, tuple, dict)
_DIRECT = (Holder, *_NESTS)


@cache
def stateful_kinds() -> tuple[type, ...]:
    from autograd_lite.engine.generators import SAMPLERS  # np.random loads slowly

    return (*NODES, Holder, *SAMPLERS)


class Held(NamedTuple):
    """`part`, which is at `place` in `holder`.

    It is direct if only modules, lists, tuples and dicts lead to it, as in PyTorch. It is foreign
    if it is a library's object, or lies inside one.
    """

    name: str
    part: Any
    holder: Any
    place: objects.Place
    is_direct: bool
    is_foreign: bool = False


def holdings(root: Any, name: str = "") -> list[Held]:
    """What is direct, under every name that it has. Then the rest, of which each is opened once.

    A nest of `Value`s is one part, and so is a container of plain data.
    """
    found: list[Held] = []
    opened, helpers = set(), []
    names: dict[objects.Path | None, str] = {}

    def is_leaf(part: Any) -> bool:
        if _is_whole(part):
            return True
        if isinstance(part, _DIRECT):
            opened.add(id(part))
            return False
        helpers.append(len(found) - 1)
        return True

    for path, part in objects.walk(root, is_leaf):
        above = names.get(path.parent)
        names[path] = own = (
            name if above is None else f"{above}.{path.key}" if above else str(path.key)
        )
        is_direct = path.how == objects.ITEM or not isinstance(path.holder, _NESTS)
        found.append(Held(own, part, path.holder, (path.how, path.key), is_direct))
    if not helpers:
        return found
    users = {package_of(x.part) for x in found if isinstance(x.part, Holder) or x.part is root}
    for i in helpers:
        if inside := list(_inside(found[i], root, opened, users - {"autograd_lite"})):
            found[i] = inside[0]
            found += inside[1:]
    return found


def _inside(helper: Held, root: Any, opened: set[int], packages: set[str]) -> Iterator[Held]:
    """`helper`, and all that it leads to. `packages` are the user's, even if installed."""
    depths: dict[objects.Path | None, int] = {None: 0}  # how far each path is inside a library's

    def is_closed(part: Any) -> bool:
        was_opened = id(part) in opened
        opened.add(id(part))
        return was_opened or _is_whole(part)

    def is_passed_over(path: objects.Path, part: Any) -> bool:
        if package_of(type(path.holder)) == "autograd_lite" and not objects.is_container(
            path.holder
        ):
            # Of our own machinery, such as a compiled function, only what it wraps is the user's.
            depths[path] = 0
            return bool(path.key != "__wrapped__")
        if isinstance(part, stateful_kinds()):
            depths[path] = 0
        else:
            above = depths[path.parent]
            depths[path] = above + 1 if above else int(_is_a_librarys(part, packages))
        # A layer's lambda may name the whole model, and a model may know its trainer.
        is_captured = path.how in (objects.CELL, objects.DEFAULT) or path.key == "__self__"
        if isinstance(root, Holder) and id(part) not in opened and (is_captured or _trains(part)):
            return depths[path] > _LIBRARY_DEPTH or _owns(part, root, packages)
        return depths[path] > _LIBRARY_DEPTH

    for path, part in objects.walk(helper.part, is_closed, helper.name, skip=is_passed_over):
        if path.parent is None:
            yield helper._replace(is_foreign=depths[path] > 0)
        else:
            place = path.how, path.key
            yield Held(path.dotted, part, path.holder, place, False, depths[path] > 0)


def _owns(part: Any, module: Holder, packages: set[str]) -> bool:
    def is_leaf(x: Any) -> bool:
        if isinstance(x, Holder):
            return False
        return callable(x) or _is_whole(x) or _is_a_librarys(x, packages)

    return any(x is module for _, x in objects.walk(part, is_leaf, once=True))


def _is_whole(part: Any) -> bool:
    """Optimizers and schedulers, which are `Watched`, answer for their own state."""
    if isinstance(part, engine.Watched):
        return not isinstance(part, Holder)
    if type(part) is FunctionType:  # ours, such as an activation, hold nothing of the user's
        return package_of(inspect.unwrap(part)) == "autograd_lite"
    return isinstance(part, stateful_kinds()) or is_data(part) or bool(nodes_in(part))


def _trains(part: Any) -> bool:
    """Whether it has an optimizer."""
    held = objects.attributes_of(part).values()
    return any(isinstance(x, engine.Watched) and not isinstance(x, Holder) for x in held)


def package_of(thing: Any) -> str:
    maker = thing if isinstance(thing, type | FunctionType) else type(thing)
    return str(maker.__module__).partition(".")[0]


def _is_a_librarys(part: Any, users_packages: set[str]) -> bool:
    if isinstance(part, _PLUMBING) or type(part) is np.ndarray:
        return False
    if objects.is_container(part) or is_data(part):
        return False
    if isinstance(part, Enum):  # a member belongs to its class, and is never changed
        return True
    return package_of(part) not in users_packages and _is_installed(package_of(part))


@lru_cache(maxsize=256)
def _is_installed(package: str) -> bool:
    file = str(getattr(sys.modules.get(package), "__file__", None))
    is_builtin = package in sys.builtin_module_names
    return is_builtin or "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))


def lookup(root: Any, name: str) -> Any:
    """What `root` holds under a dotted `name`, or None."""
    if not name:
        return root
    held = objects.parts(root)
    places = [(str(key), part) for (_, key), part in held.items()]
    # Checkpoints of earlier releases number a function's defaults.
    defaults = [part for (how, _), part in held.items() if how == objects.DEFAULT]
    for key, part in places + [(str(i), part) for i, part in enumerate(defaults)]:
        if (
            f"{name}.".startswith(f"{key}.")
            and (x := lookup(part, name[len(key) + 1 :])) is not None
        ):
            return x
    return None
