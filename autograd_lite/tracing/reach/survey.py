"""The walk from a function through all that its code can name, and what it then changes."""

from __future__ import annotations

import enum
import functools
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from types import (
    BuiltinMethodType,
    FunctionType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from ... import objects
from ...engine.generators import is_numpys, state_of
from ...engine.operands import Operand
from ...engine.state import Cell, Watched
from ...engine.variable import Variable
from ...objects import ATTRIBUTE, CELL, ITEM, SLOT, Parts, Place
from ...ops import Op
from . import places, pure, safe
from .names import REFLECTS, Chain, formatted_attributes, names_in
from .places import CLASS_CACHES, FIELD, GLOBAL, IMPORT, READING

CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
# Python calls other special methods for operators. These name much, and seldom run.
_SELDOM = {*CONSTRUCTORS, "__eq__", "__hash__", "__str__", "__repr__", "__format__", "__replace__"}
_SELDOM |= {"__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__getnewargs__"}
_SELDOM |= {"__copy__", "__deepcopy__", "__dir__", "__sizeof__"}
_NEVER = {"__del__", "__init_subclass__", "__set_name__", "__class_getitem__", "__subclasshook__"}
_NEVER |= {"__dict__", "__weakref__", "__annotate__", "__annotate_func__", "__wrapped__"}
_NEVER |= {"__doc__"}
_BEYOND_DRAWS = {"spawn", "bit_generator", "get_state"}  # a generator's state shows no use of these
_OF_LOGGERS = {"disabled", "getEffectiveLevel", "handlers", "hasHandlers", "isEnabledFor", "level"}
_OF_LOGGERS |= {"manager", "propagate"}
CACHE = type(functools.cache(abs))  # what `lru_cache` makes
BUILT_IN_METHODS = (BuiltinMethodType, MethodWrapperType)
_METHODS = (MethodType, np.ufunc, *BUILT_IN_METHODS)
_LAYERS = (Variable, Watched)
MANY = 256


class Unwatchable(BaseException):
    """The function must run as it is. No `except Exception` in it may stop this."""


class Stranger(Unwatchable):
    """Its cause is no draw or change that the function makes on purpose."""


class StandIn:
    """Something that an enclosing recording has put in a real thing's place, and answers for."""


@dataclass(eq=False)
class Found:
    """One object, which was first met at `place` in `holder`.

    `held` is all that it stored then, and `followed` what was at each place that code may read.
    `parts` are those among them that must be looked into in their turn.
    """

    real: Any
    name: str
    holder: Found | None = None
    place: Place = ("", None)
    is_passed: bool = False  # it is an argument, or an item of one
    held: Parts | None = None
    followed: Parts = field(default_factory=dict)
    parts: dict[Place, Found] = field(default_factory=dict)
    ways: set[str] = field(default_factory=set)  # the names that lead to it, and "" for other ways
    via: Found | None = None  # for messages: what was being looked into when it was met
    fetch: str = ""  # for guards: the expression that gives it in a later call


class Survey:
    """Follows each name through every object, since code does not say which one it will meet.

    Raises `Unwatchable` at the first thing that is not known to be safe. A subclass learns of each
    step through `met`, `met_inert`, `opened` and `may_use`.
    """

    def __init__(self) -> None:
        self.found: list[Found] = []
        self.seen: dict[int, Found] = {}
        self.nodes: dict[int, Any] = {}  # the captured ones
        self.names: dict[str, None] = {}
        self.assigned: set[str] = set()
        self.habits: set[str] = set()
        self._keys: set[str] = set()
        self._whole_ways = {""}  # by these, code may get more of a dict than its `_keys`
        self._unread: dict[Found, Parts] = {}  # the items of the dicts that no such way leads to
        self._picked_from: set[Found] = set()  # the modules that are read by computed names
        self.reflects = self._gets_loggers = False
        self.generators: list[tuple[Found, Any]] = []
        self._current: Found | None = None
        self._unopened: deque[Found] = deque()
        self.subjects: dict[Found, Any] = {}  # those that get all names, with their progress

    def root(self, thing: Any, name: str, fetch: str = "", passed: bool = False) -> Found | None:
        """Meet something that nothing holds, and go on through all that it leads to."""
        if found := self.meet(Found(thing, name, is_passed=passed, fetch=fetch)):
            found.ways.add("")
        self.catch_up()
        return found

    def follow(
        self, holder: Found, place: Place, chains: Iterable[Chain] = ((),), way: str = ""
    ) -> None:
        """Meet what is at `place`. If that is a module, only the `chains` of it are read.

        `way` is its name, if it is followed only because the user's code spells that out.
        """
        if place not in holder.followed:
            holder.followed[place] = thing = places.get(holder.real, place)
            is_inside = place[0] in (ITEM, ATTRIBUTE, SLOT) and objects.is_container(holder.real)
            is_passed = holder.is_passed and is_inside
            new = Found(thing, name_of(holder, place), holder, place, is_passed, via=self._current)
            if found := self.meet(new):
                holder.parts[place] = found
        if part := holder.parts.get(place):
            part.ways.add(way)
            for chain in chains if issubclass(type(part.real), ModuleType) else ():
                if chain:
                    self.follow_in_module(part, chain[0], chain[1:])
                else:
                    self.subjects.setdefault(part)

    def meet(self, new: Found) -> Found | None:
        """What stands for `new.real` in this survey, unless there is nothing to see inside it."""
        thing = new.real
        if type(thing) in _METHODS:  # it may be held ready, as by `note = log.append`
            self.names[getattr(thing, "__name__", "")] = None
        if self.is_inert(thing, new.is_passed):
            self.note(thing)
            self.met_inert(new)
            return None
        # Equal tuples and numbers are often one object, by chance.
        is_valued = type(thing) is tuple or safe.is_plain(thing)
        found = new if is_valued else self.seen.setdefault(id(thing), new)
        self.met(new, found)
        if found is new:
            self.found.append(new)
            self._unopened.append(new)
        return found

    def is_inert(self, thing: Any, is_passed: bool = False) -> bool:
        kind = type(thing)
        if issubclass(kind, Variable):
            return safe.is_ours(kind)
        is_answered_for = issubclass(kind, (Operand, StandIn, Cell))
        return is_answered_for or safe.is_inert(thing) or safe.is_reflective(thing)

    def note(self, inert: Any) -> None:
        if type(inert) is str:
            self.names.update(dict.fromkeys(formatted := formatted_attributes(inert)))
            self._whole_ways.update(formatted)
        elif type(inert) is tuple:
            for item in inert:
                self.note(item)
        elif issubclass(type(inert), Variable):
            self.nodes[id(inert)] = inert
        elif callable(inert):
            self.reflects |= safe.is_reflective(inert)
            self._gets_loggers |= inert is getattr(sys.modules.get("logging"), "getLogger", None)

    def met(self, new: Found, found: Found) -> None:
        """`found` is `new` itself, or else the same object as it was met before."""

    def met_inert(self, new: Found) -> None:
        """Nothing inside this is followed."""

    def opened(self, found: Found) -> None:
        """It has `held`, whose places must stay as they are."""

    def may_use(self, kind: Found, place: Place) -> None:
        """Code that no name leads to may yet call this method."""
        is_called = kind.place[0] in (GLOBAL, CELL, ATTRIBUTE) and kind.place[1] != "__class__"
        if self.reflects or (place[1] in CONSTRUCTORS and is_called):
            self.follow(kind, place)

    def is_exposed(self, found: Found) -> bool:
        """Whether the function gets the real thing. A module's copy tells which names it reads."""
        return True

    def catch_up(self) -> None:
        """Open what has been met, and try each name on each object. Either may bring more."""
        while True:
            while self._unopened:
                self._current = self._unopened.popleft()
                self.open(self._current)
            for found in list(self._unread):
                self._try_keys(found)
            self.reflects |= any(not self.assigned.isdisjoint(x.ways) for x in self._picked_from)
            now = len(self.names), self.reflects
            behind = [x for x, then in self.subjects.items() if then != now]
            if not (behind or self._unopened or any(map(self._is_read_whole, self._unread))):
                break
            for subject in behind:
                self.subjects[subject], self._current = now, subject
                self._try_names(subject)
        if "__subclasses__" in self.names:
            raise Unwatchable("which subclasses a class has")
        if self._gets_loggers and not _OF_LOGGERS.isdisjoint(self.names):
            raise Unwatchable("the settings of a logger that it gets by name")

    def open(self, found: Found) -> None:
        thing, kind = found.real, type(found.real)
        if is_numpys(thing):
            self.generators.append((found, state_of(thing)))
        if is_numpys(thing) or safe.is_logger(thing) or safe.is_value(thing):
            self.subjects[found] = None
        elif kind is FunctionType:
            self._open_function(found)
        elif issubclass(kind, type):
            self._open_class(found)
        elif issubclass(kind, ModuleType):
            self._follow_type(found)
        elif safe.is_sparse(kind):
            self.follow(found, (READING, places.sparse_entries))
        elif kind in BUILT_IN_METHODS and issubclass(type(thing.__self__), ModuleType | None):
            raise self.unwatchable(found)
        elif kind in BUILT_IN_METHODS or (kind is MethodType and is_numpys(thing.__self__)):
            self.follow(found, (FIELD, "__self__"))
        elif kind is not CACHE:  # which gives all calls the same
            self._open_instance(found)

    def _open_function(self, found: Found) -> None:
        function = found.real
        code, cells = function.__code__, objects.cells_of(function)
        if safe.is_our_code(code) or safe.is_wrapper(code):
            wrapped = vars(function).get("__wrapped__")
            for name in cells:
                if safe.is_our_code(code) or places.get(function, (CELL, name)) is wrapped:
                    self.follow(found, (CELL, name))
            if "registry" in vars(function):  # that of `singledispatch`
                self.follow(found, (ATTRIBUTE, "registry"))
            return
        names = names_in(code)
        self.names.update(names.attributes)
        self.assigned |= names.assigned | names.assigned_attributes
        self.habits |= names.habits
        self.reflects |= REFLECTS in names.habits
        self._keys |= names.keys
        self._whole_ways |= names.whole | (cells.keys() if "locals" in names.variables else set())
        self._hold(found)
        self.follow(found, (FIELD, "__code__"))  # a notebook's autoreload replaces it
        for key in ("__defaults__", "__kwdefaults__"):
            if getattr(function, key):
                self.follow(found, (FIELD, key))
        for name in cells:
            self.follow(found, (CELL, name), names.cells.get(name, ()), name)
        for name, chains in names.variables.items():
            self.follow(found, (GLOBAL, name), chains, name)
        for name in names.picked_from:
            part = found.parts.get((CELL if name in cells else GLOBAL, name))
            if (
                part
                and issubclass(type(part.real), ModuleType)
                and safe.is_trusted(type(part.real))
            ):
                self._picked_from.add(part)
                self.subjects[part] = None
            else:
                self.reflects = True
        for name in _imported(names.modules, function.__globals__):
            self.follow(found, (IMPORT, name))

    def _open_class(self, found: Found) -> None:
        kind = found.real
        if safe.is_ours(kind):
            self.opened(found)
            for base, name in safe.patches(kind, places.version(kind)):
                if holder := self.meet(Found(base, base.__name__)):
                    self.follow(holder, (ATTRIBUTE, name))
            return
        if not safe.is_transparent(kind):
            raise self.unwatchable(found)
        self._hold(found)
        self._follow_type(found)
        self.follow(found, (FIELD, "__bases__"))
        if issubclass(kind, enum.Enum):
            self.follow(found, (ATTRIBUTE, "_member_map_"))

    def _open_instance(self, found: Found) -> None:
        thing, kind = found.real, type(found.real)
        if not safe.is_transparent(kind) or kind is np.ufunc:
            raise self.unwatchable(found)
        self.reflects |= safe.is_reflective(kind)
        held = self._hold(found)
        self._follow_type(found)
        for read in safe.readers(thing):
            self.follow(found, (READING, read))
        if issubclass(kind, deque):
            self.follow(found, (FIELD, "maxlen"))
        items = {place: x for place, x in held.items() if place[0] == ITEM}
        if kind is dict and len(items) <= MANY and not self._is_read_whole(found):
            self._unread[found] = items
        else:
            self.follow_items(found, items)
        for place in safe.state_of_library(kind):
            self.follow(found, place)
        if safe.is_ours(kind) and (inner := _only_part(thing)):
            self.follow(found, inner)
        elif safe.descends_from_ours(kind):
            self._follow_for_our_code(found)
        else:
            for place in held:
                if place[0] == SLOT and safe.is_trusted(_slot_owner(kind, place)):
                    self.follow(found, place)

    def follow_items(self, found: Found, items: Parts) -> None:
        for place in items:
            self.follow(found, place)

    def _is_read_whole(self, found: Found) -> bool:
        return self.reflects or found.is_passed or not self._whole_ways.isdisjoint(found.ways)

    def _try_keys(self, found: Found) -> None:
        """Code that only writes `settings["rate"]` meets no other item. Our own may read data."""
        self._current = found
        if self._is_read_whole(found):
            return self.follow_items(found, self._unread.pop(found))
        for place, item in self._unread[found].items():
            is_unread = type(place[1]) is str and place[1] not in self._keys
            if place not in found.followed and (not is_unread or _is_ordinary(item)):
                self.follow(found, place)
        return None

    def _follow_for_our_code(self, found: Found) -> None:
        """Our methods are not read, so all attributes count, but a subclass's own strangers."""
        kind = type(found.real)
        for place, thing in attributes(found):
            is_private = place[1].startswith("_") and issubclass(kind, Watched)
            is_cache = is_private and safe.is_ours(type(thing)) and not isinstance(thing, _LAYERS)
            is_read = safe.is_ours(kind) or place[1] in _named_by_our_bases(kind)
            if not is_cache and (is_read or _is_ordinary(thing)):
                self.follow(found, place)
            else:
                self.met_inert(Found(thing, name_of(found, place), found, place))

    def _hold(self, found: Found) -> Parts:
        found.held = stored(found.real)
        self.opened(found)
        if not safe.is_ours(type(found.real)):
            self.subjects[found] = None
        return found.held

    def _follow_type(self, found: Found) -> None:
        if safe.is_ours(kind := type(found.real)) or not safe.is_trusted(kind):
            self.follow(found, (READING, type))

    def _try_names(self, found: Found) -> None:
        thing, kind = found.real, type(found.real)
        if issubclass(kind, ModuleType):
            is_fixed = safe.is_library(thing)
            names = list(self.names.keys() & dir(thing) if is_fixed else self.names)
            if (self.reflects or found in self._picked_from) and self.is_exposed(found):
                names[:0] = (x for x in dir(thing) if not x.startswith("__"))
            for name in names:
                self.follow_in_module(found, name, ())
            return
        if is_numpys(thing) and not _BEYOND_DRAWS.isdisjoint(self.names):
            raise self.unwatchable(found)
        if safe.is_value(thing):
            asked = self.names.keys() & dir(thing)
            if self.reflects or asked.difference(pure.OF_VALUES.split()):
                raise self.unwatchable(found)
        if safe.is_logger(thing) and (self.reflects or not _OF_LOGGERS.isdisjoint(self.names)):
            self.follow(found, (READING, places.log_settings))
        is_class = issubclass(kind, type)
        # `==` reads all the attributes of two namespaces, if those have the same names.
        reads_all = self.reflects or (kind is SimpleNamespace and self._has_a_peer(found))
        for place, member in attributes(found):
            name = place[1]
            is_special = name.startswith("__") and name.endswith("__")
            is_code = is_class and (callable(member) or hasattr(type(member), "__get__"))
            if place in found.followed or (name in _NEVER and name not in self.names):
                continue
            if is_code and name in _SELDOM:
                self.may_use(found, place)
            elif name in self.names and not is_class and kind is not SimpleNamespace:
                self.follow(found, place, way=name)
            elif (
                name in self.names
                or (is_code and is_special)
                or (is_class and not is_special and _overrides_trusted(thing, name))
            ):
                self.follow(found, place)
            elif is_code and not safe.is_inert(member):
                self.may_use(found, place)
            elif reads_all and not is_special:
                self.follow(found, place)

    def follow_in_module(self, found: Found, name: str, rest: Chain) -> Place:
        module, place = found.real, (ATTRIBUTE, name)
        if name not in vars(module) and "__getattr__" in vars(module):
            if self.is_inert(module.__getattr__):  # it loads or forwards what it is asked for
                places.get(module, (FIELD, name))
                place = place if name in vars(module) else (FIELD, name)
            else:
                self.follow(found, (ATTRIBUTE, "__getattr__"))
        self.follow(found, place, [rest])
        return place

    def _has_a_peer(self, found: Found) -> bool:
        peers = (x for x in self.subjects if type(x.real) is SimpleNamespace and x is not found)
        return any(vars(x.real).keys() == vars(found.real).keys() for x in peers)

    def unwatchable(self, found: Found) -> BaseException:
        """The error for a thing that is not safe. It names what the user's own code names."""
        culprit, above = found, found.via
        while above is not None:
            culprit = above if _is_installed(above.real) else culprit
            above = above.via
        while culprit.holder and (culprit.place[0] == READING or type(culprit.real) is tuple):
            culprit = culprit.holder
        if culprit.place == (FIELD, "__self__") or culprit.place == (SLOT, "__self__"):
            return Stranger(culprit.name.removesuffix(".__self__"))
        kind = type(culprit.real)
        is_function = callable(culprit.real) and hasattr(culprit.real, "__name__")
        return Stranger(culprit.name + ("" if is_function else f", a {kind.__name__}"))


def stored(thing: Any) -> Parts:
    """The parts of `thing`, less a function's cells, which are read by name, and a node's own."""
    kind = type(thing)
    if issubclass(kind, type):
        names = vars(thing).keys() - CLASS_CACHES
        return {(ATTRIBUTE, x): places.get(thing, (ATTRIBUTE, x)) for x in sorted(names)}
    if kind is FunctionType:
        return {(ATTRIBUTE, name): x for name, x in vars(thing).items()}
    held = objects.parts(thing)
    if issubclass(kind, Variable):
        ours = [at for at in held if at[0] == SLOT and safe.is_ours(_slot_owner(kind, at))]
        return {place: x for place, x in held.items() if place not in ours}
    return held


def _slot_owner(kind: type, place: Place) -> type:
    return objects.slots_of(kind)[place[1]].__objclass__  # type: ignore[no-any-return]


def attributes(found: Found) -> list[tuple[Place, Any]]:
    held = found.held or {}
    return [(at, x) for at, x in held.items() if at[0] in (ATTRIBUTE, SLOT) and type(at[1]) is str]


def name_of(holder: Found, place: Place) -> str:
    how, key = place
    if how in (GLOBAL, CELL, IMPORT):
        return str(key)
    if how == READING:
        return type(holder.real).__name__ if key is type else holder.name
    return holder.name + objects.spelled(holder.real, place)


def _imported(names: Iterable[str], variables: dict[str, Any]) -> Iterator[str]:
    """The modules that the imports in a function may give, the relative ones too."""
    packages = str(variables.get("__package__") or "").split(".")
    for name in names:
        yield from filter(None, (name, name.partition(".")[0]))
        for depth in range(1, len(packages) + 1):
            if (relative := ".".join([*packages[:depth], name]).strip(".")) in sys.modules:
                yield relative


def _only_part(ours: Any) -> Place | None:
    """A primitive's forward runs in every call, and a compiled function is traced as it is."""
    if isinstance(ours, Op):
        return ATTRIBUTE, "rules"
    return (ATTRIBUTE, "__wrapped__") if "__wrapped__" in places.namespace(ours) else None


def _overrides_trusted(kind: type, name: str) -> bool:
    return any(name in vars(base) for base in kind.__mro__ if safe.is_trusted(base))


@objects.per_class
def _named_by_our_bases(kind: type) -> set[str]:
    members = (x for base in kind.__mro__ if safe.is_ours(base) for x in vars(base).values())
    methods = (x for x in members if type(x) is FunctionType)
    return {name for x in methods for name in names_in(x.__code__).attributes}


def _is_data(thing: Any) -> bool:
    is_array = type(thing) is np.ndarray and thing.dtype != object
    return is_array or safe.is_plain(thing) or is_numpys(thing) or issubclass(type(thing), StandIn)


def _is_leaf(thing: Any) -> bool:
    """To open a large container's stand-in would guard all its items."""
    return not objects.is_container(thing) or issubclass(type(thing), StandIn)


def _is_ordinary(thing: Any) -> bool:
    """Whether `thing` is data, or holds parameters."""
    leaves = [x for _, x in islice(objects.walk(thing, _is_leaf), MANY) if _is_leaf(x)]
    return any(issubclass(type(x), _LAYERS) for x in leaves) or all(map(_is_data, leaves))


def _is_installed(thing: Any) -> bool:
    """Whether a library made `thing`. This picks what a message names, and decides nothing."""
    is_code = type(thing) is FunctionType or issubclass(type(thing), type)
    module = sys.modules.get(str((thing if is_code else type(thing)).__module__))
    file = str(getattr(module, "__file__", ""))
    is_library = "-packages" in file or file.startswith(os.path.dirname(os.__file__))
    return is_library and not safe.is_library(module)
