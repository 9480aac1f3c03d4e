"""A copy of all that the function reaches, with stand-ins in the places of its arrays.

The recording runs on these twins. So other threads find the user's own objects as they expect, and
a change in a twin is the function's own. What the function will meet as it really is, since it
cannot be copied or lies behind something that cannot, is *exposed*.
"""

from __future__ import annotations

import functools
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from ... import objects
from ...objects import ATTRIBUTE, Parts, Place
from ...tracing.reach import Found, places, safe
from ...tracing.reach.places import FIELD, IMPORT, READING
from ...tracing.reach.survey import BUILT_IN_METHODS, StandIn
from .built_ins import built_ins
from .checks import Checks
from .source import Source

_COPIED_AS_THEY_ARE = {FunctionType, ModuleType, MethodType, *BUILT_IN_METHODS, functools.partial}
_COPIED_AS_THEY_ARE |= {property, staticmethod, classmethod}
_FILLABLE = (object, list, tuple, dict, deque, OrderedDict, defaultdict, SimpleNamespace)


class _Asking(functools.partial[Any], StandIn):
    """A survey for `vmap` or `scan` must not find its way from here into the recording."""


def _can_have_twin(found: Found) -> bool:
    kind = type(found.real)
    is_all_in_parts = found.held is not None and {places.keys}.issuperset(safe.readers(found.real))
    is_fillable = is_all_in_parts and objects.native_base(kind) in _FILLABLE
    return (is_fillable or kind in _COPIED_AS_THEY_ARE) and not found.is_pinned


class Twins(Checks):
    """A subclass says what it means to `expose` a thing, and gives a part when it is `used`."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.made: dict[Found, Any] = {}  # the twins, and the stand-ins
        self.by_twin: dict[int, Found] = {}
        self.exposed: set[Found] = set()
        self.lazy: dict[Found, Any] = {}  # those whose twins ask for each part that they give
        self._links: list[tuple[Found, Found]] = []  # each meeting since `settle`, and with what
        self._built_ins = built_ins(self._twin_of_real, self._real_of, self._id_of)
        self._shared: dict[int, Any] = {}  # the twins of cells and of globals, by the real one
        self._originals: dict[int, Any] = {}  # and the way back

    def stand_in(self, found: Found, twin: Any) -> None:
        self.made[found], self.by_twin[id(twin)] = twin, found

    def of(self, found: Found | None, real: Any) -> Any:
        """What the recording uses for `real`."""
        return real if found is None else self.made.get(found, real)

    def is_handled(self, found: Found) -> bool:
        return found in self.exposed or found not in self.made

    def link(self, new: Found, found: Found) -> None:
        self._links.append((new, found))

    def settle(self) -> None:
        """Expose each thing that has been met, or give it a twin, and put that in its holder's."""
        links: list[tuple[Found, Found]] = []
        self.catch_up()
        while fresh := self._links:
            links, self._links = links + fresh, []
            self.expose([found for new, found in fresh if self._is_met_as_it_is(new, found)])
            self.catch_up()
        for _, found in links:
            self._make(found)
        for new, found in links:
            if (
                (holder := new.holder)
                and found in self.made
                and new.place[0] not in (IMPORT, READING)
            ):
                self._put(holder, new.place, found)

    def _is_met_as_it_is(self, new: Found, found: Found) -> bool:
        is_behind = new.holder in self.exposed and not issubclass(type(new.holder.real), type)
        is_copied = found in self.made or _can_have_twin(found)
        return is_behind or new.place[0] == READING or not is_copied

    def expose(self, pending: list[Found]) -> None:
        while pending:
            if (found := pending.pop()) not in self.exposed:
                self.exposed.add(found)
                self.was_exposed(found)
                if not issubclass(type(found.real), type):
                    pending += found.parts.values()

    def was_exposed(self, found: Found) -> None:
        raise NotImplementedError

    def used(self, holder: Found, name: str) -> Any:
        raise NotImplementedError

    def _make(self, found: Found) -> None:
        real, kind = found.real, type(found.real)
        if found in self.made or found in self.exposed:
            return
        if kind is FunctionType:
            twin: Any = self._function(found)
        elif kind is ModuleType:
            twin = self._module(found)
        elif objects.is_fixed(real) or kind in BUILT_IN_METHODS:
            for part in found.parts.values():
                self._make(part)
            owner = self.made.get(found.parts.get((FIELD, "__self__")))  # type: ignore[arg-type]
            if not self.made.keys() & found.parts.values():
                return
            twin = self.copy(found) if owner is None else getattr(owner, real.__name__)
        else:
            twin = objects.like(real, found.held or {})
        self.stand_in(found, twin)

    def copy(self, found: Found) -> Any:
        """A copy of a container whose parts have their twins already."""
        held = (found.held or {}).items()
        return objects.like(found.real, {at: self.of(found.parts.get(at), x) for at, x in held})

    def _put(self, holder: Found, place: Place, part: Found) -> None:
        if issubclass(type(holder.real), type):
            if place[0] == ATTRIBUTE:
                self.may_use(holder, place)
        elif holder in self.made and holder not in self.lazy:
            twin = self.made[holder]
            if places.get(twin, place) is part.real:
                places.put(twin, place, self.made[part])

    def changes_in_twin(self, found: Found, twin: Any) -> Parts:
        if type(twin) is ModuleType:
            given = self.lazy[found]
            return {
                (ATTRIBUTE, k): x for k, x in vars(twin).items() if given.get(k, given) is not x
            }
        changed = self.differences(found, twin).items()
        return {at: x for at, x in changed if x is not self.of(found.parts.get(at), self)}

    def _module(self, found: Found) -> ModuleType:
        """It begins empty, so that it learns which names are read, even the computed ones."""
        real, twin = found.real, ModuleType("")

        def attribute(name: str) -> Any:
            if found not in self.lazy:  # the recording is over
                return getattr(real, name)
            given[name] = vars(twin)[name] = self.used(found, name)
            return given[name]

        given = {name: x for name, x in vars(real).items() if name.startswith("__")}
        vars(twin).clear()
        vars(twin).update(given, __getattr__=_Asking(attribute), __dir__=_Asking(dir, real))
        self.lazy[found] = given = dict(vars(twin))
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

    def _twin_of_real(self, thing: Any) -> Any:
        return self.of(self.seen.get(id(thing)), thing)

    def _real_of(self, thing: Any) -> Any:
        return found.real if (found := self.by_twin.get(id(thing))) else thing

    def _id_of(self, thing: Any) -> int:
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
