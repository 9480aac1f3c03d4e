"""Walk all that a function is given or names. Arrays become live, and the rest is guarded."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import sys
from collections import deque
from collections.abc import Hashable, Iterable, Mapping
from enum import Enum
from types import (
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from ..errors import refusal
from ..graph import Node
from ..primitive import Primitive
from ..recording import Live, Watched
from ..trees import container_like
from . import loans, reach
from .inputs import Inputs
from .loans import MISSING, is_plain

_COLLECTIONS = (list, dict, set, deque)


class Guards:
    """Each `visit` method takes an object, the expression that fetches it in a later call, and its
    name for messages. It writes the checks, and returns what the recording uses in its place.
    """

    def __init__(self, inputs: Inputs, f: Any) -> None:
        self.inputs = inputs
        self.source = inputs.source
        self.loans = loans.Loans()
        self.source.namespace.update(same=loans.same, same_items=loans.same_items)
        # An installed package that calls `jit` has its own functions followed.
        self._home = reach.package_of(getattr(inspect.unwrap(f), "__module__", None))
        self._seen: dict[int, tuple[Any, str, Any]] = {}
        # Of these objects, the attributes that any of the functions names are guarded.
        self._holders: list[tuple[Any, str, set[str]]] = []
        self._attributes = dict.fromkeys(reach.IMPLIED_NAMES)
        self._reflects = False

    def captured(self, thing: Any, name: str) -> Any:
        if id(thing) in self._seen:
            return self._seen[id(thing)][2]
        stand_in = self._visit(thing, self.source.constant(thing), name)
        self._follow_attributes()
        return stand_in

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        names = (
            f"tuple(kwargs) == {self.source.constant(tuple(kwargs))}" if kwargs else "not kwargs"
        )
        self.source.check(f"len(args) == {len(args)} and {names}", "the number of arguments")
        positional = [
            self._visit(x, f"args[{i}]", f"argument {i}", passed=True) for i, x in enumerate(args)
        ]
        named = {
            key: self._visit(x, f"kwargs[{self.source.constant(key)}]", key, passed=True)
            for key, x in kwargs.items()
        }
        self._follow_attributes()
        return positional, named

    def knows(self, thing: Any) -> bool:
        return id(thing) in self._seen

    def _is_followed(self, module_name: Any) -> bool:
        if reach.package_of(module_name) == self._home:
            return not reach.is_foundation(module_name)
        return not reach.is_library(module_name)

    def _visit(self, thing: Any, fetch: str, name: str, *, passed: bool = False) -> Any:
        source, kind = self.source, type(thing)
        if kind is Live:
            return thing
        if passed and issubclass(kind, float | np.floating):
            return self.inputs.data(thing, source.variable(fetch), name)
        if is_plain(thing) and not (passed and kind is tuple):
            known = source.constant(thing)
            source.check(f"{fetch} is {known} or same({fetch}, {known})", name)
            return thing
        if id(thing) in self._seen:
            _, earlier, stand_in = self._seen[id(thing)]
            source.check(f"{fetch} is {earlier}", f"which object {name} is")
            return stand_in

        is_array = kind in (np.ndarray, np.memmap) and thing.dtype.kind in "biuf"
        is_container = isinstance(thing, list | tuple | dict | MethodType)
        if is_array or is_container or (passed and isinstance(thing, Node)):
            fetch = source.variable(fetch)
        elif passed and hasattr(kind, "__array__"):
            raise refusal(
                f"jit takes NumPy arrays of real numbers, but {name} is a "
                f"{getattr(thing, 'dtype', '')} {kind.__name__}. Pass np.asarray(x, float)."
            )
        elif fetch != source.constant(thing):
            source.check(f"{fetch} is {source.constant(thing)}", f"which object {name} is")
            fetch = source.constant(thing)
        self._seen[id(thing)] = thing, fetch, thing

        if is_array:
            stand_in = self.inputs.data(thing, fetch, name)
        elif isinstance(thing, Node):
            stand_in = self.inputs.passed_node(thing, fetch, name) if passed else thing
        elif is_container:
            source.check(f"type({fetch}) is {source.constant(kind)}", f"the type of {name}")
            stand_in = self._visit_container(thing, fetch, name, passed)
        else:
            stand_in = self._visit_object(thing, fetch, name, passed)
        if type(thing) is not tuple:  # equal tuples are often one object, by chance
            self._seen[id(thing)] = thing, fetch, stand_in
        else:
            del self._seen[id(thing)]
        return stand_in

    def _visit_container(self, thing: Any, fetch: str, name: str, passed: bool) -> Any:
        if isinstance(thing, MethodType):
            self._visit(thing.__self__, f"{fetch}.__self__", name)
            self._visit(thing.__func__, f"{fetch}.__func__", name)
            return thing
        if isinstance(thing, dict):
            keys = self.source.constant(tuple(thing))
            self.source.check(f"same_items({fetch}, {keys})", f"the keys of {name}")
            items = self._visit_items(thing, fetch, name, "[{!r}]", passed)
            self.loans.lend(loans.whole_dict(name, thing), items)
            return thing

        if not passed and len(thing) > 3 and all(is_plain(x) or isinstance(x, Node) for x in thing):
            snapshot = self.source.constant(tuple(thing))
            self.source.check(f"same_items({fetch}, {snapshot})", f"an item of {name}")
            items = {}
        else:
            self.source.check(f"len({fetch}) == {len(thing)}", f"the length of {name}")
            items = self._visit_items(dict(enumerate(thing)), fetch, name, "[{}]", passed)
        if isinstance(thing, list):
            self.loans.lend(loans.whole_list(name, thing), items)
        elif any(item is not thing[i] for i, item in items.items()):
            return container_like(thing, list(items.values()))
        return thing

    def _visit_items(
        self, items: Mapping[Any, Any], fetch: str, name: str, suffix: str, passed: bool = False
    ) -> dict[Any, Any]:
        return {
            key: self._visit(
                item,
                f"{fetch}[{key if type(key) is int else self.source.constant(key)}]",
                name + suffix.format(key),
                passed=passed,
            )
            for key, item in list(items.items())
        }

    def _visit_object(self, thing: Any, known: str, name: str, passed: bool) -> Any:
        """Look inside an object whose identity is already guarded."""
        kind = type(thing)
        if isinstance(thing, FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, functools.partial):
            parts = [
                self._visit(getattr(thing, part), f"{known}.{part}", f"{name}.{part}")
                for part in ("func", "args", "keywords")
            ]
            return functools.partial(parts[0], *parts[1], **parts[2])
        elif isinstance(thing, staticmethod | classmethod):
            self.captured(thing.__func__, name)
        elif isinstance(thing, property):
            self.captured(thing.fget, name)
        elif isinstance(thing, Primitive):
            self.captured(thing.rules, f"the rules of {thing.name}")
        elif isinstance(thing, loans.GENERATORS):
            self.loans.add_generator(name, thing)
        elif isinstance(getattr(thing, "__self__", None), (*loans.GENERATORS, *_COLLECTIONS)):
            self.captured(thing.__self__, name)  # a built-in method, such as `log.append`
        elif isinstance(thing, set | deque | bytearray):
            self.source.check(f"same_items({known}, {self.source.constant(tuple(thing))})", name)
            self.loans.lend(loans.whole_list(name, thing), {})
        elif isinstance(thing, ModuleType):
            if self._is_followed(thing.__name__):
                self._hold(thing, name)
        elif isinstance(thing, type):
            self._visit_class(thing, reach.CONSTRUCTORS)
        elif reach.is_our_module(kind.__module__) and hasattr(thing, "__wrapped__"):
            self._visit_key(vars(thing), "__wrapped__", name)
        elif (
            isinstance(thing, Watched | SimpleNamespace)
            or self._is_followed(kind.__module__)
            or kind.__module__ == "argparse"
            or dataclasses.is_dataclass(kind)
        ):
            self._visit_instance(thing, known, name)
        elif passed and not callable(thing) and not _is_immutable(thing):
            raise refusal(
                f"jit cannot tell when {name}, a {kind.__name__}, changes. Pass its numbers as "
                "arrays, in lists or dicts if need be."
            )
        return thing

    def _visit_function(self, function: FunctionType) -> None:
        module, code = function.__globals__.get("__name__"), function.__code__
        followed = self._is_followed(module)
        if followed or reach.is_our_module(module) or hasattr(function, "__wrapped__"):
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                if _is_filled(cell) and name != "__class__":
                    self._visit_attribute(cell, "cell_contents", name)
        if not followed:
            return
        names = reach.names_in(code)
        self._attributes.update(dict.fromkeys(names.attributes))
        self._reflects |= not reach.REFLECTION.isdisjoint(names.variables + names.attributes)
        if vars(function):
            self._hold(function, function.__name__)
        for name in sys.modules.keys() & names.modules:
            self.captured(sys.modules[name], name)
        for name in names.variables:
            self._visit_key(function.__globals__, name, name)
        for part in ("__defaults__", "__kwdefaults__"):
            if getattr(function, part):
                self._visit_attribute(function, part, f"{function.__name__}.{part}")

    def _visit_instance(self, thing: Any, known: str, name: str) -> None:
        self._visit_class(type(thing))
        if hasattr(thing, "__dict__"):
            attributes = self.source.variable(f"{known}.__dict__")
            count = len(vars(thing))
            self.source.check(f"len({attributes}) == {count}", f"the attributes of {name}")
            if isinstance(thing, Watched):
                items = self._visit_items(vars(thing), attributes, name, ".{}")
                self.loans.lend(loans.whole_dict(f"an attribute of {name}", vars(thing)), items)
                return
        self._hold(thing, name)

    def _hold(self, thing: Any, name: str) -> None:
        self._holders.append((thing, name, {"__dict__", "__class__"}))

    def _visit_class(self, kind: type, also: tuple[str, ...] = ()) -> None:
        for base in kind.__mro__:
            if self._is_followed(base.__module__):
                if not any(base is holder for holder, _, _ in self._holders):
                    self._hold(base, base.__name__)
                for key in (*reach.operators_of(base), *filter(vars(base).__contains__, also)):
                    self.captured(vars(base)[key], f"{base.__name__}.{key}")

    def _visit_key(self, holder: dict[str, Any], key: str, name: str) -> None:
        stand_ins = {}
        if (thing := holder.get(key, MISSING)) is not MISSING:
            fetch = f"{self.source.constant(holder)}[{self.source.constant(key)}]"
            stand_ins[key] = self._visit(thing, fetch, name)
        self.loans.lend(loans.one_key(name, holder, key), stand_ins)

    def _visit_attribute(self, holder: Any, key: str, name: str) -> None:
        place, known = loans.one_attribute(name, holder, key), self.source.constant(holder)
        fetch = f"{known}.__dict__[{key!r}]" if isinstance(holder, type) else f"{known}.{key}"
        self.loans.lend(place, {key: self._visit(place.read()[key], fetch, name)})

    def _all_attributes(self, holder: Any) -> Iterable[str]:
        if not self._reflects or isinstance(holder, type | ModuleType | FunctionType):
            return ()
        return *getattr(holder, "__dict__", ()), *getattr(holder, "__slots__", ())

    def _follow_attributes(self) -> None:
        """Guard each named attribute of each holder. That may bring more names and holders."""
        while pending := [
            (holder, name, done, key)
            for holder, name, done in self._holders
            for key in (*self._attributes, *self._all_attributes(holder))
            if key not in done
        ]:
            for holder, name, done, key in pending:
                if key in done:
                    continue
                done.add(key)
                is_slot = isinstance(getattr(type(holder), key, None), MemberDescriptorType)
                if isinstance(holder, type):
                    if key in vars(holder):
                        self._visit_attribute(holder, key, f"{name}.{key}")
                elif is_slot and hasattr(holder, key):
                    self._visit_attribute(holder, key, f"{name}.{key}")
                elif hasattr(holder, "__dict__"):
                    self._visit_key(vars(holder), key, f"{name}.{key}")


def _is_immutable(thing: Any) -> bool:
    """Objects that are hashed by value promise not to change."""
    is_valued = isinstance(thing, Hashable) and type(thing).__hash__ is not object.__hash__
    return is_valued or type(thing) in (object, slice) or isinstance(thing, Enum)


def _is_filled(cell: CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True
