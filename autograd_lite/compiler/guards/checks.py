"""A survey that writes down what it sees, as lines of Python that check it in a later call."""

from __future__ import annotations

from collections import deque
from types import FunctionType, MappingProxyType, MethodType, ModuleType, WrapperDescriptorType
from typing import Any

import numpy as np

from ... import objects
from ...errors import warn
from ...objects import ATTRIBUTE, CELL, ITEM, SLOT, Parts
from ...tracing.reach import Found, Witness, places, safe
from ...tracing.reach.places import FIELD, GLOBAL, MISSING, READING
from ...tracing.reach.survey import CLASS_CACHES
from .source import Source

_FEW = 32  # items. A line for each is quicker to run than a loop, but slower to compile.
_SLOW = 1000  # items
_READINGS = {
    (dict, places.keys): "tuple({})",
    (np.ndarray, places.raw_bytes): "{}.tobytes()",
}


class Checks(Witness):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        self._namespaces: dict[Found, str] = {}

    def met_inert(self, new: Found) -> None:
        constant, thing, holder = self.source.constant, new.real, new.holder
        (how, key), known = new.place, constant(thing)
        if holder is not None and how == GLOBAL and key not in holder.real.__globals__:
            if thing is MISSING or callable(thing):  # one of Python's own, unless it is hidden
                return self._check_absent(new, constant(holder.real.__globals__))
        elif holder is not None and how == ATTRIBUTE and thing is MISSING:
            return self._check_absent(new, self._namespace(holder))
        elif holder is not None and safe.is_library(holder.real):
            return None
        if (fetch := self._fetch(new)) == known:
            return None
        if type(thing) is bytes or (how == READING and _is_text(thing)):
            return self.source.check(f"{fetch} == {known}", new.name)
        if not issubclass(type(thing), places.BY_VALUE) or type(thing) is bool:
            return self.source.check(f"{fetch} is {known}", new.name)
        equal = f"{constant(places.same)}({fetch}, {known})"
        return self.source.check(
            equal if how == READING else f"{fetch} is {known} or {equal}", new.name
        )

    def met(self, new: Found, found: Found) -> None:
        source, fetch, kind = self.source, self._fetch(new), type(new.real)
        if found is new and self.may_be_another(new) and not source.is_constant(fetch, new.real):
            new.fetch = source.variable(fetch)
            source.check(f"type({new.fetch}) is {source.constant(kind)}", f"the type of {new.name}")
            return
        found.fetch = found.fetch if found is not new else source.constant(new.real)
        if fetch != found.fetch and not (new.holder and safe.is_library(new.holder.real)):
            source.check(f"{fetch} is {found.fetch}", f"which object {new.name} is")

    def may_be_another(self, found: Found) -> bool:
        """Whether a later call may meet another object, as long as its parts pass their checks."""
        kind: Any = type(found.real)
        if found.place[0] == FIELD:
            return False
        is_valued = kind.__hash__ is not object.__hash__ or safe.is_ours(kind)
        is_record = found.is_passed and objects.is_container(found.real) and is_valued
        return is_record or issubclass(kind, list | tuple | dict | deque | MethodType)

    def opened(self, found: Found) -> None:
        """No part may come later: it could hide a class's attribute, or be met by a loop."""
        thing, kind, held = found.real, type(found.real), found.held or {}
        constant, check = self.source.constant, self.source.check
        names = frozenset(key for how, key in held if how == ATTRIBUTE)
        cause = f"the attributes of {found.name}"
        if issubclass(kind, type):
            check(f"{constant(names | CLASS_CACHES)}.issuperset({self._namespace(found)})", cause)
            return
        if kind is FunctionType and not names:
            check(f"not {found.fetch}.__dict__", cause)
        elif safe.descends_from_ours(kind):  # each name is looked up anyway
            if kind.__dictoffset__:
                check(f"len({self._namespace(found)}) == {len(names)}", cause)
        elif objects.has_attributes(kind) and objects.attributes_of(thing) is not thing:
            check(f"{constant(names)}.issuperset({self._namespace(found)})", cause)
        for name, slot in objects.slots_of(kind).items():
            if (SLOT, name) not in held and not safe.is_ours(slot.__objclass__):
                self.follow(found, (SLOT, name))

    def follow_items(self, found: Found, items: Parts) -> None:
        source, kind, base = self.source, type(found.real), objects.native_base(type(found.real))
        is_fixed = issubclass(kind, tuple) and source.is_constant(found.fetch, found.real)
        is_flat = base is not np.ndarray and kind is not MappingProxyType and len(items) > _FEW
        if is_flat and all(self.is_inert(x, found.is_passed) for x in items.values()):
            found.followed.update(items)
            self.note(before := tuple(items.values()))
            read = base.values if issubclass(base, dict) else base.__iter__
            now = (
                found.fetch
                if kind in (list, tuple)
                else f"[*{source.constant(read)}({found.fetch})]"
            )
            test = f"{source.constant(places.same_items)}({now}, {source.constant(before)})"
            if not is_fixed:
                source.check(test, f"an item of {found.name}")
            return
        if len(items) > _SLOW and kind is not base and not found.is_passed:
            warn(
                f"jit checks all {len(items):,} items of {found.name} in every call, which is "
                f"slow, because it is a {kind.__name__}. Pass what the function needs of it as an "
                "argument, or keep the items in a plain list or dict."
            )
        if base in (list, tuple, deque) and not is_fixed:
            length = "len" if kind is base else source.constant(base.__len__)
            source.check(f"{length}({found.fetch}) == {len(items)}", f"the length of {found.name}")
        for place in items:
            self.follow(found, place)

    def _fetch(self, new: Found) -> str:
        """The expression for what is at the place where `new` was met."""
        if (holder := new.holder) is None:
            return new.fetch or self.source.constant(new.real)
        constant, (how, key) = self.source.constant, new.place
        real, kind, of = holder.real, type(holder.real), holder.fetch
        is_same = self.source.is_constant(of, real)
        if new.real is not MISSING:
            if is_same and objects.is_fixed(real) and (how == SLOT or (how, kind) == (ITEM, tuple)):
                return constant(new.real)
            if how == ITEM and kind in (list, tuple, deque, dict):
                return f"{of}[{key if type(key) is int else constant(key)}]"
            if how == ITEM and (base := objects.native_base(kind)) in (list, tuple, deque):
                return f"{constant(base.__getitem__)}({of}, {key})"
            if how == ATTRIBUTE:
                return f"{self._namespace(holder)}[{constant(key)}]"
            if how == GLOBAL and key in real.__globals__:
                return f"{constant(real.__globals__)}[{constant(key)}]"
            if how == CELL:
                return f"{constant(objects.cells_of(real)[key])}.cell_contents"
            if how == FIELD or (how == SLOT and _is_read_plainly(kind, key)):
                return f"{of}.{key}"
            if how == READING:
                return _READINGS.get((kind, key), f"{constant(key)}({{}})").format(of)
        return f"{constant(places.get)}({of}, {constant(new.place)})"

    def _namespace(self, found: Found) -> str:
        if found not in self._namespaces:
            source, kind = self.source, type(found.real)
            if issubclass(kind, type | ModuleType):
                fetch = source.constant(vars(found.real))
            elif _is_read_plainly(kind, "__dict__"):
                fetch = source.variable(f"{found.fetch}.__dict__")
            else:
                fetch = source.variable(f"{source.constant(objects.attributes_of)}({found.fetch})")
            self._namespaces[found] = fetch
        return self._namespaces[found]

    def _check_absent(self, new: Found, namespace: str) -> None:
        test = f"{self.source.constant(new.place[1])} not in {namespace}"
        self.source.check(test, f"whether there is a {new.name}")


def _is_text(thing: Any) -> bool:
    return type(thing) is tuple and all(type(item) is str for item in thing)


def _is_read_plainly(kind: Any, name: str) -> bool:
    """Whether `thing.name` gives what is stored, and runs none of the user's code."""
    member = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
    is_hooked = not isinstance(kind.__getattribute__, WrapperDescriptorType)
    return not is_hooked and getattr(member, "__objclass__", None) is not None
