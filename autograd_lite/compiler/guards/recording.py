"""The guards of one recording: all that the rest of the compiler sees of this folder."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ... import objects
from ...engine import Tensor, Value
from ...engine.generators import is_numpys
from ...engine.modes import paused
from ...engine.variable import Variable
from ...objects import ATTRIBUTE, ITEM, Place
from ...tracing.live import Live
from ...tracing.reach import Found, Unwatchable, places, safe
from ...tracing.reach.names import ASKS_IS
from ...tracing.reach.places import FIELD, READING
from ...tracing.reach.survey import CACHE, attributes, name_of
from ...tracing.tracer import refusal
from . import large, stand_ins
from .source import listed
from .twins import Twins


class Guards(Twins):
    """Call `enter`, run what it returns, ask for `disturbance` and `flags_set`, and `close`.

    The `tracer` makes the stand-ins for live data. An exposed array cannot be live, so its numbers
    are guarded.
    """

    def __init__(self, tracer: Any) -> None:
        super().__init__(tracer)
        self.fixable: dict[Any, Found] = {}  # the inputs whose numbers may be guarded, by step
        self._readers: dict[Found, large.Reader] = {}

    def enter(
        self, f: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, list[Any], dict[str, Any]]:
        """Guard a call. Returns the function and the arguments to record in its place."""
        constant = self.source.constant
        with self.surveying():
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

    # What the survey meets

    def met(self, new: Found, found: Found) -> None:
        super().met(new, found)
        thing = new.real
        if found is not new:
            return
        if not self.is_live(thing, new.is_passed):
            _refuse_other_arrays(new)
        elif issubclass(type(thing), Variable):
            self.made[new] = self.tracer.passed_node(thing, new.fetch, new.name)
            self.unlabelled.append((thing, new.fetch))
        else:
            self.made[new] = twin = self.tracer.data(thing, new.fetch, new.name)
            if not _is_an_argument(new):
                self.fixable.update({live.step: new for live in objects.leaves(twin)})

    def open(self, found: Found) -> None:
        thing, kind = found.real, type(found.real)
        if found in self.made and (safe.is_ours(kind) or not issubclass(kind, Variable)):
            return
        if found in self.exposed and kind is CACHE:
            raise self.unwatchable(found)
        if found in self.exposed:
            super().open(found)
        elif kind is CACHE:
            asking = stand_ins.Asking(self._ask, found, {})
            self.stand_in(found, functools.update_wrapper(asking, thing, updated=()))
        elif stand_ins.is_iterator(kind):
            self.stand_in(found, stand_ins.Refusing(found.name))
        elif _may_be_lazy(found) and large.is_large(thing, self.is_inert):
            found.is_passed, found.ways = False, {""}
            self.source.check(f"len({found.fetch}) == {len(thing)}", f"the length of {found.name}")
            self._readers[found] = reader = large.Reader(
                thing,
                lambda key: self.use(found, (ITEM, key)),
                functools.partial(self._whole, found),
            )
            self.stand_in(found, reader.stand_in)
        else:
            super().open(found)
            if found.is_passed and objects.is_container(thing):  # a transform reads every field
                for place, part in (found.held or {}).items():
                    if self.is_live(part, True) or dataclasses.is_dataclass(part):
                        self.follow(found, place)
            if is_numpys(thing):
                self.stand_in(found, stand_ins.Drawing(thing, found.name, self.tracer))

    def was_exposed(self, found: Found) -> None:
        thing, twin = found.real, self.made.get(found)
        if isinstance(twin, Live | objects.Pair) and not objects.is_container(thing):
            self.guard_contents(found)
        elif isinstance(twin, stand_ins.Asking | stand_ins.Refusing):
            raise self.unwatchable(found)
        elif found in self._readers and found.held is None:
            super().open(found)
        else:
            super().was_exposed(found)

    # What the running function asks for

    def _whole(self, container: Found) -> Any:
        with self.surveying():
            if container.held is None:
                super().open(container)
        return self.copy(container)

    def _ask(self, cache: Found, answers: dict[Any, Any], /, *args: Any, **options: Any) -> Any:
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
        with self.surveying():
            if found := self.root(thing, name, fetch):
                if issubclass(type(thing), ModuleType):  # no code spells out its names
                    self.subjects.setdefault(found)
                self.expose([found])

    def watch(self, thing: Any) -> None:
        """Guard all of an object that our own code is about to read."""
        found = self.find(thing)
        if objects.is_container(thing):
            if found is not None and found.held is not None:
                with self.surveying():
                    for place, _ in attributes(found):
                        self.follow(found, place)
        elif found is None or (thing is found.real and found not in self.exposed):
            self._meet_real(thing, getattr(thing, "__name__", f"a {type(thing).__name__}"))

    def guard_contents(self, found: Found) -> None:
        """From now on, other numbers in this input pick another program."""
        if isinstance(found.real, np.ndarray):
            self.follow(found, (READING, places.raw_bytes))
        elif not found.followed:
            found.followed[FIELD, "real"] = found.real
            self.met_inert(Found(found.real, found.name, fetch=found.fetch))

    def check_aliasing(self) -> None:
        """Inputs that were different objects must stay so, and containers too if `is` is used."""
        source, passed = self.source, self.tracer.passed
        arrays = [x.fetch for x in self.made if issubclass(type(x.real), np.ndarray)]
        # Python may merge equal tuples.
        others = (x for x in self.found if ASKS_IS in self.habits and type(x.real) is not tuple)
        containers = [x.fetch for x in others if objects.is_container(x.real)]
        cause, nodes = "which of the inputs are the same object", list(passed.values())
        for group in (arrays, nodes, containers):
            if len(group) == 2:
                source.check(f"{group[0]} is not {group[1]}", cause)
            elif len(group) > 2:
                source.check(f"len(set(map(id, {listed(group)}))) == {len(group)}", cause)
        if passed:
            captured = frozenset({*self.tracer.borrowed, *self.nodes} - passed.keys())
            source.check(f"{source.constant(captured)}.isdisjoint(map(id, {listed(nodes)}))", cause)

    # What the function has changed

    def disturbance(self) -> str | None:
        """What the function has changed that a compiled call could not, if anything."""
        if moved := self.rewind():
            raise Unwatchable(f"the draws from {moved.name}")
        self._keep_apart()
        names = [found.name for found, reader in self._readers.items() if reader.was_bypassed()]
        names += (name_of(*change[:2]) for change in self.changes() if not _is_flag(*change))
        self.raise_if_in_doubt()
        if not names:
            return None
        return (
            f"jit cannot change {names[0]}: only the recording would do so. Return the value and "
            "store it outside, or keep it in a Tensor and assign its .data."
        )

    def _keep_apart(self) -> None:
        """A write into a node's `.data` or `.grad` would show in an array that is taken from it."""
        tracer, source = self.tracer, self.source
        arrays = [x for x in self.found if issubclass(type(x.real), np.ndarray)]
        for step, found in itertools.product(tracer.written(), arrays):
            place, cause = tracer.fetches[step], f"whether {found.name} is a node's own array"
            apart = f"{found.fetch} is not {place} is not {found.fetch}.base"
            own = functools.reduce(getattr, place.names, place.example)
            if own is found.real or own is found.real.base:
                source.check(f"not ({apart})", cause)
                raise Unwatchable(f"{found.name}, which a write into a node's array changes")
            tracer.layouts.setdefault(step, []).append(source.refusing(apart, cause))

    def flags_set(self) -> list[str]:
        """The lines that set the booleans that the function set, as `train` and `eval` do."""
        constant = self.source.constant
        return [
            f"{constant(places.put)}({found.fetch}, {constant(place)}, {flag})"
            for found, place, flag in self.changes()
        ]


def _is_an_argument(found: Found) -> bool:
    """An attribute of an argument is live too, but a function may also branch on it."""
    while found.holder is not None and found.place[0] == ITEM:
        found = found.holder
    return found.is_passed and found.holder is None


def _refuse_other_arrays(found: Found) -> None:
    thing, kind = found.real, type(found.real)
    is_array_like = hasattr(kind, "__array__") or safe.is_sparse(kind)
    is_known = objects.is_container(thing) or issubclass(kind, Variable)
    if is_array_like and not is_known and _is_an_argument(found):
        cure = "x.toarray()" if safe.is_sparse(kind) else "np.asarray(x, float)"
        if issubclass(kind, np.ndarray) and hasattr(thing, "mask"):
            cure = "x.filled(0) and np.ma.getmaskarray(x), and choose with ag.where"
        raise refusal(
            f"jit takes NumPy arrays of real numbers, but {found.name} is a "
            f"{getattr(thing, 'dtype', '')} {kind.__name__}. Pass {cure}."
        )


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
