"""A copy of all that the function reaches, with stand-ins in the places of its arrays.

The recording runs on these twins. So other threads find the user's own objects as they expect, and
a change in a twin is the function's own. What the function will meet as it really is, since it
cannot be copied or lies behind something that cannot, is *exposed*.
"""

from __future__ import annotations

import builtins
import enum
import functools
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from ... import objects
from ...engine.variable import Variable
from ...objects import ATTRIBUTE, MISSING, Place
from ...tracing.reach import Found, Unwatchable, places, safe
from ...tracing.reach.places import FIELD, IMPORT, READING
from ...tracing.reach.survey import BUILT_IN_METHODS
from ...tracing.tracer import open_tracers
from .checks import Checks
from .stand_ins import Asking, DataOverlay, Module, Overlay, type_through

_COPIED_AS_THEY_ARE = {FunctionType, ModuleType, MethodType, *BUILT_IN_METHODS, functools.partial}
_COPIED_AS_THEY_ARE |= {property, staticmethod, classmethod}
_FILLABLE = (object, list, tuple, dict, deque, OrderedDict, defaultdict, SimpleNamespace)


def _can_have_twin(found: Found) -> bool:
    kind = type(found.real)
    if issubclass(kind, enum.Enum) or hasattr(kind, "__del__"):
        return False
    if kind in _COPIED_AS_THEY_ARE:  # `singledispatch` finds its registry by itself
        return found.held is not None or (ATTRIBUTE, "registry") not in found.followed
    is_all_in_parts = found.held is not None and {places.keys}.issuperset(safe.readers(found.real))
    return is_all_in_parts and objects.native_base(kind) in _FILLABLE


class Twins(Checks):
    """A module's twin and a class's overlays fetch each part only when the function uses it."""

    def __init__(self, tracer: Any) -> None:
        super().__init__(tracer.source)
        self.tracer = tracer
        self.is_busy = False  # so what runs now is not the function
        self.made: dict[Found, Any] = {}  # the twins, and the stand-ins
        self.by_twin: dict[int, Found] = {}
        self.copies: dict[Found, Any] = {}  # those that hold their parts, and may be changed
        self.exposed: set[Found] = set()
        self._links: list[tuple[Found, Found]] = []  # each meeting since `_settle`, and with what
        self._given: dict[Found, dict[str, Any]] = {}  # what each module's twin should hold
        self._overlays: dict[tuple[Found, Place], Overlay] = {}
        self._built_ins = {
            "__import__": self._import,
            "id": self._id,
            "type": type_through(self._real_of),
        }
        self._shared: dict[int, Any] = {}  # the twins of cells and of globals, by the real one
        self._originals: dict[int, Any] = {}  # and the way back

    def stand_in(self, found: Found, twin: Any) -> None:
        self.made[found], self.by_twin[id(twin)] = twin, found

    def of(self, found: Found | None, real: Any) -> Any:
        """What the recording uses for `real`."""
        return real if found is None else self.made.get(found, real)

    def find(self, thing: Any) -> Found | None:
        """What stands for a real thing or its twin, if it has been met."""
        return self.by_twin.get(id(thing)) or self.seen.get(id(thing))

    def is_inert(self, thing: Any, is_passed: bool = False) -> bool:
        return id(thing) in self.by_twin or super().is_inert(thing, is_passed)

    def is_exposed(self, found: Found) -> bool:
        return found in self.exposed

    def met(self, new: Found, found: Found) -> None:
        self._links.append((new, found))
        super().met(new, found)

    @contextmanager
    def surveying(self) -> Iterator[None]:
        """Meet more things in this block. At its end, each is exposed or has its twin."""
        self.is_busy = True
        try:
            yield
            self._settle()
            self.check_labels()
            self.spare_generators()
        except Unwatchable as trouble:
            self.tracer.trouble = trouble
            raise
        finally:
            self.is_busy = False

    def _settle(self) -> None:
        links: list[tuple[Found, Found]] = []
        self.catch_up()
        while fresh := self._links:
            links, self._links = links + fresh, []
            self.expose([found for new, found in fresh if self._is_met_as_it_is(new, found)])
            self.catch_up()
        for _, found in links:
            self._make(found)
        for new, found in links:
            if new.holder and found in self.made and new.place[0] not in (IMPORT, READING):
                self._put(new.holder, new.place, found)

    def _is_met_as_it_is(self, new: Found, found: Found) -> bool:
        is_behind = new.holder in self.exposed and not issubclass(type(new.holder.real), type)
        is_node = issubclass(type(found.real), Variable)  # whose stand-in shares its attributes
        is_copied = not is_node and (found in self.made or _can_have_twin(found))
        return is_behind or new.place[0] == READING or not is_copied

    def expose(self, pending: list[Found]) -> None:
        while pending:
            if (found := pending.pop()) not in self.exposed:
                self.exposed.add(found)
                self.was_exposed(found)
                if not issubclass(type(found.real), type):
                    pending += found.parts.values()

    def was_exposed(self, found: Found) -> None:
        kind = type(found.real)
        if found in self.copies and objects.native_base(kind) is object:
            raise self.unwatchable(found)  # the function has its twin, and could tell them apart
        if kind is ModuleType and found in self.subjects:
            self.subjects[found] = None

    def use(self, holder: Found, place: Place) -> Any:
        """Guard a part that the running function asks for, and give its twin."""
        if place not in holder.followed:
            with self.surveying():
                self.follow(holder, place)
        return self.of(holder.parts.get(place), holder.followed[place])

    def _make(self, found: Found) -> None:
        real, kind = found.real, type(found.real)
        if found in self.made or found in self.exposed:
            return
        if kind is ModuleType:
            self.stand_in(found, self._module(found))
        elif kind is FunctionType:
            self.stand_in(found, self.copies.setdefault(found, self._function(found)))
        elif not objects.is_fixed(real) and kind not in BUILT_IN_METHODS:
            self.stand_in(found, self.copy(found))
        else:  # it gets its parts when it is made, and needs no twin unless one of them has
            for part in found.parts.values():
                self._make(part)
            if not self.made.keys() & found.parts.values():
                self.exposed.add(found)
            elif owner := found.parts.get((FIELD, "__self__")):
                self.stand_in(found, getattr(self.made[owner], real.__name__))
            else:
                self.stand_in(found, self.copy(found))

    def copy(self, found: Found) -> Any:
        """A copy with those twins of its parts that exist already."""
        held = {at: self.of(found.parts.get(at), x) for at, x in (found.held or {}).items()}
        return self.copies.setdefault(found, objects.like(found.real, held))

    def _put(self, holder: Found, place: Place, part: Found) -> None:
        if issubclass(type(holder.real), type) and place[0] == ATTRIBUTE:
            self.may_use(holder, place)
        elif holder in self.copies and places.get(self.copies[holder], place) is part.real:
            places.put(self.copies[holder], place, self.made[part])

    def may_use(self, kind: Found, place: Place) -> None:
        def chosen(real: Any) -> Any:
            is_for_f = self.tracer in open_tracers() and not self.is_busy
            return self.use(kind, place) if is_for_f else real

        if (kind, place) not in self._overlays:
            is_data = hasattr(type(vars(kind.real)[place[1]]), "__set__")
            overlay = DataOverlay if is_data else Overlay
            self._overlays[kind, place] = overlay(kind.real, place[1], chosen)

    def changes(self) -> list[tuple[Found, Place, Any]]:
        """Where the function has put something new, in a twin or in a real thing, and what."""
        self.is_busy = True
        changes: list[tuple[Found, Place, Any]] = []
        for found in self.found:
            new = self.own_changes(found)
            if found in self.copies:
                now = self.differences(found, self.copies[found]).items()
                new |= {at: x for at, x in now if x is not self.of(found.parts.get(at), self)}
            elif given := self._given.get(found):
                now = vars(self.made[found]).items()
                new |= {(ATTRIBUTE, k): x for k, x in now if given.get(k, MISSING) is not x}
            changes += ((found, place, x) for place, x in new.items())
        self.is_busy = False
        return changes

    def close(self) -> None:
        """Leave the user's objects as they were found."""
        self.is_busy = True
        try:
            for made in self._overlays.values():
                made.remove()
            self.undo()
            self.rewind()
        finally:
            # These point at each other, and would keep the user's arrays until a collection.
            for found in self.found:
                vars(found).clear()
            vars(self).clear()
            self.made, self.by_twin, self.seen, self._given = {}, {}, {}, {}

    def _module(self, found: Found) -> ModuleType:
        real, twin = found.real, Module("")

        def attribute(name: str) -> Any:
            if found not in self._given:  # the recording is over
                return getattr(real, name)
            with self.surveying():
                self.names[name] = None  # it may have been computed
                place = self.follow_in_module(found, name, ())
            part = self.use(found, place)
            given[name] = vars(twin)[name] = getattr(real, name) if part is MISSING else part
            return given[name]

        given = {name: x for name, x in vars(real).items() if name.startswith("__")}
        self._given[found] = given
        given.update(__getattr__=Asking(attribute), __dir__=Asking(dir, real))
        vars(twin).clear()
        vars(twin).update(given)
        return twin

    def _function(self, found: Found) -> FunctionType:
        function = found.real
        variables = function.__globals__
        if found.held is not None:  # or it is ours, whose globals are not read
            variables = self._twin_of_shared(variables, dict)
            variables["__builtins__"] = function.__builtins__ | self._built_ins
        cells = [
            cell if name == "__class__" else self._twin_of_shared(cell, _copied_cell)
            for name, cell in objects.cells_of(function).items()
        ]
        return objects.function_like(function, variables, cells)

    def _twin_of_shared(self, real: Any, copied: Callable[[Any], Any]) -> Any:
        if id(real) not in self._shared:
            self._shared[id(real)] = twin = copied(real)
            self._originals[id(twin)] = real
        return self._shared[id(real)]

    def original(self, thing: Any, above: tuple[int, ...] = ()) -> Any:
        """The real thing for a twin. A function that a twin has defined is moved to real things."""
        if id(thing) in self._originals:
            return self._originals[id(thing)]
        if id(thing) in above or id(thing) in self.by_twin:
            return self._real_of(thing)
        real = functools.partial(self.original, above=(*above, id(thing)))
        if type(thing) is CellType:
            with suppress(ValueError):  # it is empty
                if (content := real(thing.cell_contents)) is not thing.cell_contents:
                    return CellType(content)
        elif type(thing) is FunctionType:
            before = [thing.__globals__, *(thing.__closure__ or ())]
            if list(map(id, now := list(map(real, before)))) != list(map(id, before)):
                return objects.function_like(thing, now[0], now[1:])
        elif type(thing) in (MethodType, functools.partial, tuple):
            held = {place: real(part) for place, part in objects.parts(thing).items()}
            return thing if objects.holds(thing, held) else objects.like(thing, held)
        return thing

    def _import(self, *args: Any, **options: Any) -> Any:
        module = builtins.__import__(*args, **options)
        return self.of(self.seen.get(id(module)), module)

    def _real_of(self, thing: Any) -> Any:
        return found.real if (found := self.by_twin.get(id(thing))) else thing

    def _id(self, thing: Any) -> int:
        """The original's, which a dict from outside may have as a key."""
        inputs = (found for found, twin in self.made.items() if twin is thing)
        if (found := self.by_twin.get(id(thing)) or next(inputs, None)) is None:
            return id(thing)
        if found.fetch != (known := self.source.constant(found.real)):
            self.source.check(f"{found.fetch} is {known}", f"the id of {found.name}")
        return id(found.real)


def _copied_cell(cell: CellType) -> CellType:
    with suppress(ValueError):  # it is empty
        return CellType(cell.cell_contents)
    return CellType()
