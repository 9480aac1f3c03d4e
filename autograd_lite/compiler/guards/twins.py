"""Copies of whatever leads to a stand-in, with the stand-in in the real thing's place.

The recording runs on these twins, so the user's own objects stay as other threads expect them.
"""

from __future__ import annotations

import functools
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from types import (
    CellType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from ... import objects
from ...objects import ATTRIBUTE, CELL, Parts
from ...tracing.reach import Found, places
from ...tracing.reach.places import FIELD, GLOBAL
from ...tracing.reach.survey import BUILT_IN_METHODS

_COPIED_AS_THEY_ARE = {FunctionType, ModuleType, MethodType, *BUILT_IN_METHODS, functools.partial}
_COPIED_AS_THEY_ARE |= {property, staticmethod, classmethod}
_FILLABLE = (object, list, tuple, dict, deque, OrderedDict, defaultdict, SimpleNamespace)


def can_have_twin(found: Found) -> bool:
    kind = type(found.real)
    is_copyable = kind in _COPIED_AS_THEY_ARE or objects.native_base(kind) in _FILLABLE
    return is_copyable and not found.is_pinned


class Twins:
    """`built_ins` are what twin functions get in place of Python's, and `assigned` is the names of
    the variables that some code assigns, which must then be shared by all who read them.
    """

    def __init__(self, built_ins: dict[str, Any], assigned: Collection[str]) -> None:
        self._built_ins, self._assigned = built_ins, assigned
        self.made: dict[Found, Any] = {}  # the twins, and the stand-ins
        self.replaced: dict[Found, Parts] = {}  # what each copy holds in place of the real parts
        self.by_twin: dict[int, Found] = {}
        self._shared: dict[int, Any] = {}  # the twins of cells and of globals, by the real one
        self._originals: dict[int, Any] = {}  # and the way back

    def stand_in(self, found: Found, twin: Any) -> None:
        self.made[found], self.by_twin[id(twin)] = twin, found

    def of(self, found: Found | None, real: Any) -> Any:
        """What the recording uses for `real`."""
        return real if found is None else self.made.get(found, real)

    def add(self, candidates: Sequence[Found], wanted: Callable[[Found], bool]) -> None:
        """Copy those `candidates` that lead to a stand-in, or to something that is `wanted`."""
        users = defaultdict(list)
        for holder in candidates:
            for part in holder.parts.values():
                users[part].append(holder)
        needed = dict.fromkeys(x for x in candidates if wanted(x) or self._needs_own_variables(x))
        pending = [*needed, *(part for part in users if part in self.made)]
        while pending:
            new = [holder for holder in users.pop(pending.pop(), ()) if holder not in needed]
            needed.update(dict.fromkeys(new))
            pending += new
        for found in needed:
            self._make(found, needed)
        for found in needed:
            self._fill(found, self.made[found])

    def copy(self, found: Found) -> Any:
        """A copy of a container whose parts have their twins already."""
        return objects.like(found.real, (found.held or {}) | self._replacements(found))

    def _needs_own_variables(self, found: Found) -> bool:
        variables = (key for how, key in found.followed if how in (GLOBAL, CELL))
        return any(key in self._assigned or key in ("id", "type") for key in variables)

    def _replacements(self, found: Found) -> Parts:
        parts = found.parts.items()
        self.replaced[found] = {place: self.made[x] for place, x in parts if x in self.made}
        return self.replaced[found]

    def _make(self, found: Found, needed: Collection[Found]) -> None:
        real, kind = found.real, type(found.real)
        if found in self.made or found not in needed:
            return
        if kind is FunctionType:
            twin: Any = self._function(found)
        elif kind is ModuleType:
            twin = ModuleType(real.__name__)
        elif objects.is_fixed(real) or kind in BUILT_IN_METHODS:
            for part in found.parts.values():
                self._make(part, needed)
            owner = self._replacements(found).get((FIELD, "__self__"))
            twin = self.copy(found) if owner is None else getattr(owner, real.__name__)
        else:
            twin = objects.blank(real)
        self.stand_in(found, twin)

    def _fill(self, found: Found, twin: Any) -> None:
        real, new = found.real, self._replacements(found)
        if type(real) is ModuleType:
            vars(twin).update(vars(real) | {key: x for (_, key), x in new.items()})
        elif type(real) is FunctionType:
            for place, part in new.items():
                if place[0] in (GLOBAL, CELL, FIELD, ATTRIBUTE):
                    places.put(twin, place, part)
        elif type(real) not in BUILT_IN_METHODS and not objects.is_fixed(real):
            objects.refill(twin, (found.held or {}) | new)

    def _function(self, found: Found) -> FunctionType:
        function = found.real
        variables = self._twin_of_shared(function.__globals__, dict)
        variables["__builtins__"] = function.__builtins__ | self._built_ins
        cells = [
            cell if name == "__class__" else self._twin_of_shared(cell, _copied_cell)
            for name, cell in objects.cells_of(function).items()
        ]
        if not any(how == FIELD for how, _ in found.followed):  # ours, whose globals are not read
            variables = function.__globals__
        return _function_like(function, variables, cells)

    def _twin_of_shared(self, real: Any, copied: Callable[[Any], Any]) -> Any:
        if id(real) not in self._shared:
            self._shared[id(real)] = twin = copied(real)
            self._originals[id(twin)] = real
        return self._shared[id(real)]

    def original(self, thing: Any, above: tuple[int, ...] = ()) -> Any:
        """The real thing for a twin. A function that a twin has defined is moved to real things."""
        if id(thing) in self._originals:
            return self._originals[id(thing)]
        if found := self.by_twin.get(id(thing)):
            return found.real
        if id(thing) in above:
            return thing
        real = functools.partial(self.original, above=(*above, id(thing)))
        if type(thing) is CellType:
            with suppress(ValueError):  # it is empty
                if (content := real(thing.cell_contents)) is not thing.cell_contents:
                    return CellType(content)
        elif type(thing) is FunctionType:
            before = [thing.__globals__, *(thing.__closure__ or ())]
            if list(map(id, now := list(map(real, before)))) != list(map(id, before)):
                return _function_like(thing, now[0], now[1:])
        elif type(thing) in (MethodType, functools.partial, tuple):
            held = {place: real(part) for place, part in objects.parts(thing).items()}
            return thing if objects.holds(thing, held) else objects.like(thing, held)
        return thing


def _copied_cell(cell: CellType) -> CellType:
    with suppress(ValueError):  # it is empty
        return CellType(cell.cell_contents)
    return CellType()


def _function_like(function: Any, variables: dict[str, Any], cells: list[CellType]) -> FunctionType:
    copy = FunctionType(function.__code__, variables, None, function.__defaults__, tuple(cells))
    for name in ("__module__", "__name__", "__qualname__", "__doc__", "__kwdefaults__"):
        setattr(copy, name, getattr(function, name))
    vars(copy).update(vars(function))
    return copy
