"""The guards of one recording: all that the rest of the compiler sees of this folder."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ... import objects
from ...engine import Tensor, Value
from ...engine.generators import is_numpys
from ...engine.modes import mode, paused
from ...engine.variable import Variable
from ...objects import ATTRIBUTE, ITEM, Place
from ...tracing.live import Live
from ...tracing.reach import Found, Unwatchable, places, safe
from ...tracing.reach.names import ASKS_IS
from ...tracing.reach.places import FIELD, READING
from ...tracing.reach.survey import BUILT_IN_METHODS, CACHE, StandIn, name_of
from ...tracing.tracer import refusal
from . import large, stand_ins
from .overlay import Overlay, overlay
from .twins import Twins


class Guards(Twins):
    """Call `enter`, run what it returns, ask for `disturbance` and `flags_set`, and `close`.

    `inputs` makes the stand-ins for live data. An exposed array cannot be live, so its numbers are
    guarded.
    """

    def __init__(self, inputs: Any) -> None:
        super().__init__(inputs.source)
        self._inputs, inputs.tracer.survey = inputs, self
        self.fixable: dict[Any, Found] = {}  # the inputs whose numbers may be guarded, by step
        self._unlabelled: list[tuple[Any, str]] = []  # nodes, whose labels are not yet guarded
        self._overlays: dict[tuple[Found, Place], Overlay] = {}
        self.is_busy = False

    def enter(
        self, f: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, list[Any], dict[str, Any]]:
        """Guard a call. Returns the function and the arguments to record in its place."""
        constant = self.source.constant
        with self._surveying():
            function = self.root(f, getattr(f, "__name__", "the function"))
            for kind in (Tensor, Value):  # any operation may make one
                self.root(kind, kind.__name__)
            names = f"tuple(kwargs) == {constant(tuple(kwargs))}" if kwargs else "not kwargs"
            self.source.check(f"len(args) == {len(args)} and {names}", "the number of arguments")
            given = [self.root(x, f"argument {i}", f"args[{i}]", True) for i, x in enumerate(args)]
            named = {
                key: self.root(x, key, f"kwargs[{constant(key)}]", True)
                for key, x in kwargs.items()
            }
        own = {key: self.of(named[key], real) for key, real in kwargs.items()}
        return self.of(function, f), list(map(self.of, given, args)), own

    @contextmanager
    def _surveying(self) -> Iterator[None]:
        """Meet more things in this block. At its end, each is exposed or has its twin."""
        self.is_busy = True
        try:
            yield
            self.settle()
            # A node's label costs a check only if some code may read one.
            while self._unlabelled and ("label" in self.names or self.reflects):
                node, fetch = self._unlabelled.pop()
                fetch = fetch or self.source.constant(node)
                self.root(node.label, "the label of a node", f"{fetch}.label")
            self.spare_generators()
        except Unwatchable as trouble:
            self._inputs.tracer.trouble = trouble
            raise
        finally:
            self.is_busy = False

    # What the survey meets

    def is_inert(self, thing: Any, is_passed: bool = False) -> bool:
        if id(thing) in self.by_twin:
            return True
        if is_passed and (type(thing) is tuple or self._is_input(thing, is_passed)):
            return False
        return super().is_inert(thing)

    def note(self, inert: Any) -> None:
        if issubclass(type(inert), Variable) and id(inert) not in self.nodes:
            self._unlabelled.append((inert, ""))
        super().note(inert)

    def _is_input(self, thing: Any, is_passed: bool) -> bool:
        kind = type(thing)
        if objects.is_complex(thing):
            return is_passed and not objects.is_container(thing)
        if kind is np.ndarray or kind is np.memmap:
            return thing.dtype.kind in "biuf"
        if issubclass(kind, Variable):
            return is_passed and id(thing) not in self.nodes
        return is_passed and issubclass(kind, float | np.floating) and safe.is_plain(thing)

    def met(self, new: Found, found: Found) -> None:
        thing, kind, name = new.real, type(new.real), new.name
        self.link(new, found)
        if found is new and self._is_input(thing, new.is_passed):
            new.fetch = self.source.variable(self.fetch(new, may_last=False))
            if issubclass(kind, Variable):
                self.made[new] = self._inputs.passed_node(thing, new.fetch, name)
                self._unlabelled.append((thing, new.fetch))
            else:
                self.made[new] = twin = self._inputs.data(thing, new.fetch, name)
                if not _is_an_argument(new):
                    self.fixable.update({live.step: new for live in objects.leaves(twin)})
            return
        super().met(new, found)
        is_array_like = hasattr(kind, "__array__") or safe.is_sparse(kind)
        is_known = objects.is_container(thing) or issubclass(kind, Variable)
        if found is new and _is_an_argument(new) and is_array_like and not is_known:
            cure = "x.toarray()" if safe.is_sparse(kind) else "np.asarray(x, float)"
            if issubclass(kind, np.ndarray) and hasattr(thing, "mask"):
                cure = "x.filled(0) and np.ma.getmaskarray(x), and choose with ag.where"
            raise refusal(
                f"jit takes NumPy arrays of real numbers, but {name} is a "
                f"{getattr(thing, 'dtype', '')} {kind.__name__}. Pass {cure}."
            )

    def open(self, found: Found) -> None:
        thing, kind = found.real, type(found.real)
        if found in self.made and (safe.is_ours(kind) or not issubclass(kind, Variable)):
            return
        if found in self.exposed and kind is CACHE:
            raise self.unwatchable(found)
        if found in self.exposed:
            super().open(found)
        elif kind is CACHE:
            ask = functools.partial(self._ask, found, {})
            self.stand_in(found, stand_ins.Asking(thing, ask))
        elif stand_ins.is_iterator(kind):
            self.stand_in(found, stand_ins.Refusing(found.name))
        elif _may_be_lazy(found) and large.is_large(thing, self.is_inert):
            found.is_passed, found.ways = False, {""}
            self.source.check(f"len({found.fetch}) == {len(thing)}", f"the length of {found.name}")
            self.lazy[found] = reader = large.Reader(
                thing,
                lambda key: self._use(found, (ITEM, key)),
                functools.partial(self._whole, found),
            )
            self.stand_in(found, reader.stand_in)
        else:
            super().open(found)
            if found.is_passed and objects.is_container(thing):  # a transform reads every field
                for place, part in (found.held or {}).items():
                    if self._is_input(part, True) or dataclasses.is_dataclass(part):
                        self.follow(found, place)
            if is_numpys(thing):
                self.stand_in(found, stand_ins.Drawing(thing, found.name, self._inputs.tracer))

    def may_use(self, kind: Found, place: Place) -> None:
        if (kind, place) not in self._overlays:
            chosen = functools.partial(self._member, kind, place)
            self._overlays[kind, place] = overlay(kind.real, place[1], chosen)

    def names_in_module(self, module: Found, reflects: bool) -> list[str]:
        """Its twin will tell which of the others a computed name picks."""
        is_read_whole = module in self.exposed or "__dict__" in self.names
        return super().names_in_module(module, reflects and is_read_whole)

    def was_exposed(self, found: Found) -> None:
        thing, twin = found.real, self.made.get(found)
        if isinstance(twin, Live | objects.Pair) and not objects.is_container(thing):
            self.guard_contents(found)
        elif isinstance(twin, stand_ins.Asking | stand_ins.Refusing):
            raise self.unwatchable(found)
        elif type(twin) is type(thing) and objects.native_base(type(thing)) is object:
            raise self.unwatchable(found)  # the function has its twin, and could tell them apart
        elif type(thing) is ModuleType and found in self.subjects:
            self.subjects[found] = (-1, False)
        elif isinstance(twin, StandIn) and found in self.lazy and found.held is None:
            super().open(found)

    # What the running function asks for

    def _use(self, holder: Found, place: Place) -> Any:
        if place not in holder.followed:
            with self._surveying():
                self.follow(holder, place)
        return self.of(holder.parts.get(place), holder.followed[place])

    def used(self, holder: Found, name: str) -> Any:
        with self._surveying():
            self.names[name] = None  # it may have been computed
            place = self.follow_in_module(holder, name, ())
        if holder.followed[place] is objects.MISSING:
            return getattr(holder.real, name)
        return self._use(holder, place)

    def _member(self, kind: Found, place: Place, real: Any) -> Any:
        tracer: Any = mode().tracer
        while tracer is not None and tracer is not self._inputs.tracer:
            tracer = tracer.outer
        return real if tracer is None or self.is_busy else self._use(kind, place)

    def _whole(self, container: Found) -> Any:
        with self._surveying():
            if container.held is None:
                super().open(container)
        return self.copy(container)

    def _ask(self, cache: Found, answers: dict[Any, Any], args: Any, options: Any) -> Any:
        """Each later call asks the cache the same question, and expects the same answer."""

        def real(x: Any) -> Any:
            return x.tracer.concrete(x) if isinstance(x, Live) else self.original(x)

        args, options = tuple(map(real, args)), {key: real(x) for key, x in options.items()}
        question = args, tuple(options.items()), *map(type, (*args, *options.values()))
        if question not in answers:
            with paused():
                answers[question] = cache.real(*args, **options)
            given = map(self.source.constant, (args, options))
            again = self.source.variable("{}(*{}, **{})".format(cache.fetch, *given))
            self._meet_real(answers[question], f"the result of {cache.name}", again)
        return answers[question]

    def _meet_real(self, thing: Any, name: str, fetch: str = "") -> None:
        with self._surveying():
            if found := self.root(thing, name, fetch):
                if issubclass(type(thing), ModuleType):  # no code spells out its names
                    self.subjects.setdefault(found, (-1, False))
                self.expose([found])

    def watch(self, thing: Any) -> None:
        """Guard all of an object that our own code is about to read."""
        found = self.by_twin.get(id(thing)) or self.seen.get(id(thing))
        if objects.is_container(thing):
            if found is not None and found.held is not None:
                with self._surveying():
                    self.follow_all(found)
        elif found is None or (thing is found.real and found not in self.exposed):
            self._meet_real(thing, getattr(thing, "__name__", f"a {type(thing).__name__}"))

    def guard_contents(self, found: Found) -> None:
        """From now on, other numbers in this input pick another program."""
        if isinstance(found.real, np.ndarray):
            self.follow(found, (READING, places.raw_bytes))
        elif not found.followed:
            found.followed[FIELD, "real"] = found.real
            self.met_inert(Found(found.real, found.name, fetch=found.fetch))

    def told_apart(self) -> list[str]:
        """The containers that the code might compare with `is`. Python may merge equal tuples."""
        found = (x for x in self.found if ASKS_IS in self.habits and type(x.real) is not tuple)
        return [x.fetch for x in found if objects.is_container(x.real)]

    def fetch_of(self, thing: Any) -> str | None:
        """The expression for a guarded object, or its twin, in a later call."""
        found = self.by_twin.get(id(thing)) or self.seen.get(id(thing))
        return None if found is None else found.fetch

    # What the function has changed

    def _changed(self) -> Iterator[tuple[Found, Place, Any]]:
        self.is_busy = True
        try:
            for found in self.found:
                changes, twin = self.own_changes(found), self.made.get(found)
                if isinstance(reader := self.lazy.get(found), large.Reader):
                    twin = reader.whole() if reader.is_whole() else None
                is_copy = type(twin) is type(found.real) and not isinstance(twin, Variable)
                if is_copy and type(twin) not in BUILT_IN_METHODS:
                    changes |= self.changes_in_twin(found, twin)
                yield from ((found, place, x) for place, x in changes.items())
        finally:
            self.is_busy = False

    def disturbance(self) -> str | None:
        """What the function has changed that a compiled call could not, if anything."""
        if moved := self.rewind():
            raise Unwatchable(f"the draws from {moved.name}")
        self._keep_apart()
        readers = ((x, y) for x, y in self.lazy.items() if isinstance(y, large.Reader))
        names = [found.name for found, reader in readers if reader.was_bypassed()]
        names += (name_of(*change[:2]) for change in self._changed() if not _is_flag(*change))
        self.raise_if_in_doubt()
        if not names:
            return None
        return (
            f"jit cannot change {names[0]}: only the recording would do so. Return the value and "
            "store it outside, or keep it in a Tensor and assign its .data."
        )

    def _keep_apart(self) -> None:
        """A write into a node's `.data` or `.grad` would show in an array that is taken from it."""
        inputs, source = self._inputs, self.source
        written = [x for x in inputs.fetches if inputs.tracer.stand_ins[x].step is not x]
        arrays = [x for x in self.found if issubclass(type(x.real), np.ndarray)]
        for step, found in itertools.product(written, arrays):
            place, cause = inputs.fetches[step], f"whether {found.name} is a node's own array"
            apart = f"{found.fetch} is not {place} is not {found.fetch}.base"
            own = functools.reduce(getattr, place.names, place.example)
            if own is found.real or own is found.real.base:
                source.check(f"not ({apart})", cause)
                raise Unwatchable(f"{found.name}, which a write into a node's array changes")
            if place.names[-1] == "data":  # native code sees that somebody else holds it
                inputs.layouts.setdefault(step, []).append(source.refusing(apart, cause))
            else:
                source.check(apart, cause)

    def flags_set(self) -> list[str]:
        """The lines that set the booleans that the function set, as `train` and `eval` do."""
        constant = self.source.constant
        return [
            f"{constant(places.put)}({found.fetch}, {constant(place)}, {flag})"
            for found, place, flag in self._changed()
        ]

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
            self.made, self.by_twin, self.seen, self.lazy = {}, {}, {}, {}


def _is_an_argument(found: Found) -> bool:
    """An attribute of an argument is live too, but a function may also branch on it."""
    while found.holder is not None and found.place[0] == ITEM:
        found = found.holder
    return found.is_passed and found.holder is None


def _may_be_lazy(found: Found) -> bool:
    """Python itself reads a function's defaults and a partial's arguments, past any method."""
    holder = None if found.holder is None else found.holder.real
    is_read_by_python = type(holder) is functools.partial or (
        type(holder) is FunctionType and found.place[0] == FIELD
    )
    return not is_read_by_python and not _is_an_argument(found)


def _is_flag(found: Found, place: Place, new: Any) -> bool:
    is_settable = place[0] == ATTRIBUTE or (place[0] == ITEM and place in found.followed)
    return type(new) is bool and is_settable
