"""A survey that writes down what it sees, as lines of Python that check it in a later call."""

from __future__ import annotations

import threading
from collections import deque
from types import MethodType, ModuleType, WrapperDescriptorType
from typing import Any

import numpy as np

from ... import objects
from ...engine.variable import Variable
from ...errors import warn
from ...objects import ATTRIBUTE, CELL, ITEM, MISSING, SLOT, Parts
from ...tracing.reach import Found, Witness, places, safe
from ...tracing.reach.places import CLASS_CACHES, FIELD, GLOBAL, READING
from .source import Source

_FEW = 32  # items. A line for each is quicker to run than a loop, but slower to compile.
_SLOW = 1000  # items


class Checks(Witness):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        self.unlabelled: list[tuple[Any, str]] = []  # nodes whose labels are not yet guarded

    def is_live(self, thing: Any, is_passed: bool) -> bool:
        """Whether `thing` is an input of the program, and so may be another in each call."""
        kind = type(thing)
        if objects.is_complex(thing):
            return is_passed and not objects.is_container(thing)
        if kind is np.ndarray or kind is np.memmap:
            return thing.dtype.kind in "biuf"
        if issubclass(kind, Variable):
            return is_passed and id(thing) not in self.nodes
        return is_passed and issubclass(kind, float | np.floating) and safe.is_plain(thing)

    def is_inert(self, thing: Any, is_passed: bool = False) -> bool:
        is_opened = is_passed and (type(thing) is tuple or self.is_live(thing, is_passed))
        return not is_opened and super().is_inert(thing)

    def note(self, inert: Any) -> None:
        if issubclass(type(inert), Variable) and id(inert) not in self.nodes:
            self.unlabelled.append((inert, self.source.constant(inert)))
        super().note(inert)

    def check_labels(self) -> None:
        """A node's label costs a check only if some code may read one."""
        while self.unlabelled and ("label" in self.names or self.reflects):
            node, fetch = self.unlabelled.pop()
            self.root(node.label, "the label of a node", f"{fetch}.label")

    def met_inert(self, new: Found) -> None:
        source, thing = self.source, new.real
        if thing is MISSING and new.holder and new.place[0] == ATTRIBUTE:
            return self._check_absent(new, self._namespace(new.holder))
        if (fetch := self.fetch(new)) == (known := source.constant(thing)):
            return None
        same = f"{fetch} is {known}"
        equal = f"{source.constant(places.same)}({fetch}, {known})"
        if type(thing) is bytes or (new.place[0] == READING and _is_text(thing)):
            same = f"{fetch} == {known}"
        elif issubclass(type(thing), places.BY_VALUE):
            same = equal if new.place[0] == READING else f"{same} or {equal}"
        return source.check(same, new.name, fetch)

    def met(self, new: Found, found: Found) -> None:
        source, is_live = self.source, self.is_live(new.real, new.is_passed)
        may_vary = found is new and (is_live or self._may_be_another(new))
        fetch = self.fetch(new, may_last=not may_vary or (not is_live and _is_light(new.real)))
        if may_vary and not source.is_constant(fetch, new.real):
            new.fetch = name = source.variable(fetch)
            same = f"type({name}) is {source.constant(type(new.real))}"
            return source.check(same, f"the type of {new.name}", name)
        if found is new:
            new.fetch = source.constant(new.real)
        if fetch != found.fetch:
            depends_on = fetch if source.lasts(found.fetch) else ""
            source.check(f"{fetch} is {found.fetch}", f"which object {new.name} is", depends_on)
        return None

    def _may_be_another(self, found: Found) -> bool:
        """Whether a later call may meet another object, as long as its parts pass their checks."""
        kind: Any = type(found.real)
        if found.place[0] == FIELD:
            return False
        is_valued = kind.__hash__ is not object.__hash__ or safe.is_ours(kind)
        is_record = found.is_passed and objects.is_container(found.real) and is_valued
        return is_record or issubclass(kind, list | tuple | dict | deque | MethodType)

    def opened(self, found: Found) -> None:
        """No part may come later: it could hide a class's attribute, or be met by a loop."""
        thing, kind, source = found.real, type(found.real), self.source
        cause = f"the attributes of {found.name}"
        names = tuple(key for how, key in found.held or () if how == ATTRIBUTE)
        if issubclass(kind, type):
            version = source.read(found.fetch, "version")
            if safe.is_ours(thing):  # our code is not read, so it may use any of them
                now = f"{source.constant(safe.our_members)}({found.fetch}, {version})"
                known = source.constant(safe.our_members(thing, places.version(thing)))
                same = f"{source.constant(places.same)}({now}, {known})"
            else:
                same = (
                    f"{source.constant(CLASS_CACHES.union(names))}.issuperset(vars({found.fetch}))"
                )
            return source.check(same, cause, version)
        if objects.has_attributes(kind) and objects.attributes_of(thing) is not thing:
            now = source.read(self._namespace(found), "keys")
            source.check(f"{now} == {source.constant(names)}", cause, now)
        for name, slot in objects.slots_of(kind).items():
            if (SLOT, name) not in (found.held or ()) and not safe.is_ours(slot.__objclass__):
                self.follow(found, (SLOT, name))
        return None

    def follow_items(self, found: Found, items: Parts) -> None:
        source, kind, base = self.source, type(found.real), objects.native_base(type(found.real))
        is_fixed = issubclass(kind, tuple) and source.is_constant(found.fetch, found.real)
        is_flat = len(items) > _FEW and base not in (np.ndarray, *objects.FIXED_MAPPINGS)
        if is_flat and all(self.is_inert(x, found.is_passed) for x in items.values()):
            found.followed.update(items)
            self.note(before := tuple(items.values()))
            read = source.constant(base.values if issubclass(base, dict) else base.__iter__)
            now = found.fetch if kind in (list, tuple) else f"[*{read}({found.fetch})]"
            same = f"{source.constant(places.same_items)}({now}, {source.constant(before)})"
            if not is_fixed:
                source.check(same, f"an item of {found.name}")
            return
        if len(items) > _SLOW and kind is not base and not found.is_passed:
            warn(
                f"jit checks all {len(items):,} items of {found.name} in every call, which is "
                f"slow, because it is a {kind.__name__}. Pass what the function needs of it as an "
                "argument, or keep the items in a plain list or dict."
            )
        if base in (list, tuple, deque) and not is_fixed:
            length = f"{'len' if kind is base else source.constant(base.__len__)}({found.fetch})"
            if kind is list:
                length = source.read(found.fetch, "length")
            elif base is tuple and source.lasts(found.fetch):
                length = source.variable(length, found.fetch)
            source.check(f"{length} == {len(items)}", f"the length of {found.name}", length)
        super().follow_items(found, items)

    def fetch(self, new: Found, may_last: bool = True) -> str:
        """The expression for what is at the place where `new` was met."""
        source, (how, key) = self.source, new.place
        if (holder := new.holder) is None:
            return new.fetch or source.constant(new.real)
        real, kind, of = holder.real, type(holder.real), holder.fetch

        def read(holder: str, way: str, key: Any = None) -> str:
            return source.read(holder, way, key, may_last)

        if how == GLOBAL:
            variables = source.constant(real.__globals__)
            if key in real.__globals__:
                return read(variables, "entry", key)
            self._check_absent(new, variables)
            if key in real.__builtins__:
                return read(source.constant(real.__builtins__), "entry", key)
        is_fixed = objects.is_fixed(real) and (how == SLOT or (how, kind) == (ITEM, tuple))
        if is_fixed and source.is_constant(of, real):
            return source.constant(new.real)
        if (how, key) == (READING, type):
            return read(of, "type")
        anyhow = f"{source.constant(places.get)}({of}, {source.constant(new.place)})"
        if issubclass(kind, type) and may_last:
            return source.variable(anyhow, source.read(of, "version"))
        if new.real is MISSING:
            return anyhow
        if how == ITEM and kind in (list, dict):
            return read(of, "item" if kind is list else "entry", key)
        if how == ITEM and issubclass(kind, tuple):
            item = f"{of}[{key}]" if kind is tuple else f"tuple.__getitem__({of}, {key})"
            return source.variable(item, of) if may_last else item
        if how == ATTRIBUTE:
            return read(self._namespace(holder), "entry", key)
        if how == CELL:
            return read(source.constant(objects.cells_of(real)[key]), "cell")
        if how == FIELD or (how == SLOT and _is_read_plainly(kind, key)):
            return read(of, "attribute", key)
        if how == READING and (kind, key) == (dict, places.keys):
            return read(of, "keys")
        return f"{source.constant(key)}({of})" if how == READING else anyhow

    def _namespace(self, found: Found) -> str:
        source, kind = self.source, type(found.real)
        if issubclass(kind, type | ModuleType):
            return source.constant(vars(found.real))
        if _is_read_plainly(kind, "__dict__"):
            way = "attribute" if issubclass(kind, threading.local) else "dict"
            return source.read(found.fetch, way, "__dict__")
        return f"{source.constant(objects.attributes_of)}({found.fetch})"

    def _check_absent(self, new: Found, namespace: str) -> None:
        absence = self.source.read(namespace, "absence", new.place[1])
        self.source.check(absence, f"whether there is a {new.name}", absence)


def _is_light(container: Any) -> bool:
    """Whether to keep it from call to call holds on to no arrays, once the user has let go."""
    length = getattr(objects.native_base(type(container)), "__len__", None)
    if length and length(container) > _FEW:
        return False
    held = objects.parts(container).values()
    return not any(type(x) is np.ndarray or objects.is_container(x) for x in held)


def _is_text(thing: Any) -> bool:
    return type(thing) is tuple and all(type(item) is str for item in thing)


def _is_read_plainly(kind: Any, name: str) -> bool:
    """Whether `thing.name` gives what is stored, and runs none of the user's code."""
    member = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
    is_hooked = not isinstance(kind.__getattribute__, WrapperDescriptorType)
    return not is_hooked and getattr(member, "__objclass__", None) is not None
