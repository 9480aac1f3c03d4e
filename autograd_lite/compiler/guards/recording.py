"""The guards of one recording: all that the rest of the compiler sees of this folder."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ... import objects
from ...engine.generators import is_numpys
from ...engine.modes import mode, paused
from ...engine.variable import Variable
from ...objects import ATTRIBUTE, ITEM, Place
from ...tracing.live import Live
from ...tracing.reach import Found, Unwatchable, places, safe
from ...tracing.reach.places import FIELD, READING
from ...tracing.reach.survey import BUILT_IN_METHODS, CACHE, name_of
from ...tracing.tracer import refusal
from . import large, stand_ins
from .built_ins import built_ins
from .checks import Checks
from .overlay import Overlay, overlay
from .twins import Twins, can_have_twin


class Guards(Checks):
    """Call `enter`, run what it returns, ask for `disturbance` and `flags_set`, and `close`.

    `inputs` makes the stand-ins for live data. What the function will meet as it really is, and
    not as a twin, is *exposed*. An exposed array cannot be live, so its numbers are guarded.
    """

    def __init__(self, inputs: Any) -> None:
        super().__init__(inputs.source)
        self._inputs = inputs
        answering = built_ins(self._twin_of_real, self._real_of, self._id_of)
        self._twins = Twins(answering, self.assigned)
        self.fixable: dict[Any, Found] = {}  # the inputs whose numbers may be guarded, by step
        self._passed_nodes: list[Found] = []
        self._labelled: set[int] = set()
        self._exposed: set[Found] = set()
        self._settled: set[Found] = set()  # these have their twins by now, if they get any
        self._links: list[Found] = []  # each place that has been followed since
        self._readers: dict[Found, large.Reader] = {}
        self._lazy_modules: set[Found] = set()
        self._copies: dict[Found, Any] = {}  # of the large containers that were needed whole
        self._overlays: dict[tuple[Found, Place], Overlay | None] = {}
        self.is_busy = False

    def enter(
        self, f: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, list[Any], dict[str, Any]]:
        """Guard a call. Returns the function and the arguments to record in its place."""
        constant, twin = self.source.constant, self._twins.of
        with self._surveying():
            function = self.root(f, getattr(f, "__name__", "the function"))
            names = f"tuple(kwargs) == {constant(tuple(kwargs))}" if kwargs else "not kwargs"
            self.source.check(f"len(args) == {len(args)} and {names}", "the number of arguments")
            given = [self.root(x, f"argument {i}", f"args[{i}]", True) for i, x in enumerate(args)]
            named = {
                key: self.root(x, key, f"kwargs[{constant(key)}]", True)
                for key, x in kwargs.items()
            }
        own = {key: twin(named[key], real) for key, real in kwargs.items()}
        return twin(function, f), list(map(twin, given, args)), own

    # What the survey meets

    def is_inert(self, thing: Any, is_passed: bool = False) -> bool:
        if id(thing) in self._twins.by_twin:
            return True
        if is_passed and (type(thing) is tuple or self._is_input(thing, is_passed)):
            return False
        return super().is_inert(thing)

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
        if new.holder is not None:
            self._links.append(new)
        if found is new and self._is_input(thing, new.is_passed):
            new.fetch = self.source.variable(self._fetch(new))
            if issubclass(kind, Variable):
                self._twins.made[new] = self._inputs.passed_node(thing, new.fetch, name)
                self._passed_nodes.append(new)
            else:
                self._twins.made[new] = twin = self._live(thing, new.fetch, name)
                if not _is_an_argument(new):
                    self.fixable.update({live.step: new for live in objects.leaves(twin)})
            return
        super().met(new, found)
        is_array_like = hasattr(kind, "__array__") or safe.is_sparse(kind)
        is_known = objects.is_container(thing) or issubclass(kind, Variable)
        if found is new and _is_an_argument(new) and is_array_like and not is_known:
            raise refusal(
                f"jit takes NumPy arrays of real numbers, but {name} is a "
                f"{getattr(thing, 'dtype', '')} {kind.__name__}. Pass np.asarray(x, float)."
            )

    def _live(self, data: Any, fetch: str, name: str) -> Any:
        if not objects.is_complex(data):
            return self._inputs.data(data, fetch, name)
        kind = self.source.constant(type(data))
        self.source.check(f"type({fetch}) is {kind}", f"the type of {name}")
        if type(data) is np.ndarray:
            self.source.check(f"{fetch}.dtype.kind == 'c'", f"the dtype of {name}")
        parts = (
            self._inputs.data(getattr(data, x), f"{fetch}.{x}", name) for x in ("real", "imag")
        )
        return objects.rebuild(data, parts)

    def open(self, found: Found) -> None:
        thing, kind, stand_in = found.real, type(found.real), self._twins.stand_in
        if found in self._twins.made and (safe.is_ours(kind) or not issubclass(kind, Variable)):
            return
        if found in self._exposed:
            if kind is CACHE:
                raise self.unwatchable(found)
            super().open(found)
        elif kind is CACHE:
            stand_in(found, stand_ins.Asking(thing, functools.partial(self._ask, found, {})))
        elif stand_ins.is_iterator(kind):
            stand_in(found, stand_ins.Refusing(found.name))
        elif _may_be_lazy(found) and large.is_large(thing, self.is_inert):
            found.is_passed = False
            self.source.check(f"len({found.fetch}) == {len(thing)}", f"the length of {found.name}")
            self._readers[found] = reader = large.Reader(
                thing,
                lambda key: self._use(found, (ITEM, key)),
                functools.partial(self._whole, found),
            )
            stand_in(found, reader.stand_in)
        else:
            super().open(found)
            if found.is_passed and objects.is_container(thing):  # a transform reads every field
                for place, part in (found.held or {}).items():
                    if self._is_input(part, True) or dataclasses.is_dataclass(part):
                        self.follow(found, place)
            if is_numpys(thing):
                stand_in(found, stand_ins.Drawing(thing, found.name, self._inputs.tracer))

    def may_use(self, kind: Found, place: Place) -> None:
        self._overlays.setdefault((kind, place), None)

    def names_in_module(self, module: Found, reflects: bool) -> list[str]:
        """Its twin will tell which of the others a computed name picks."""
        is_too_late = module in self._settled and module not in self._lazy_modules
        return super().names_in_module(
            module, reflects and (is_too_late or module in self._exposed)
        )

    # Twins, and what cannot have one

    @contextmanager
    def _surveying(self) -> Iterator[None]:
        """Meet more things in this block. At its end, each is exposed or may have a twin."""
        self.is_busy = True
        try:
            yield
            self._settle()
        except Unwatchable as trouble:
            self._inputs.tracer.trouble = trouble
            raise
        finally:
            self.is_busy = False

    def _settle(self) -> None:
        checked = len(self._settled)
        while True:
            self.catch_up()
            self._guard_labels()
            links, self._links = self._links, []
            fresh, checked = self.found[checked:], len(self.found)
            if not links and not fresh:
                break
            self._expose([x for x in fresh if x not in self._twins.made and not can_have_twin(x)])
            self._expose([x.holder.parts[x.place] for x in links if self._is_past_twins(x)])  # type: ignore[union-attr]
        new = self.found[len(self._settled) :]
        self._settled.update(new)
        free = [x for x in new if x not in self._exposed and x not in self._twins.made]
        self._twins.add(free, self._is_read_by_computed_names)
        for found in filter(self._is_read_by_computed_names, free):
            self._make_lazy(found)
        for found in self.found:
            if issubclass(type(found.real), type):
                twinned = (at for at, x in found.parts.items() if x in self._twins.made)
                for place in twinned:
                    if place[0] == ATTRIBUTE:
                        self.may_use(found, place)
        for (kind, place), made in self._overlays.items():
            if made is None:
                chosen = functools.partial(self._member, kind, place, (kind.held or {})[place])
                self._overlays[kind, place] = overlay(kind.real, place[1], chosen)

    def _is_past_twins(self, link: Found) -> bool:
        """Whether the function reads this place in a real object, or in a copy made before."""
        holder: Any = link.holder
        if issubclass(type(holder.real), type):
            return False
        is_lazy = holder in self._readers or holder in self._lazy_modules
        is_made = holder in self._settled and not is_lazy
        return is_made or holder in self._exposed or link.place[0] == READING

    def _expose(self, pending: list[Found]) -> None:
        while pending:
            if (found := pending.pop()) in self._exposed:
                continue
            self._exposed.add(found)
            thing, stand_in = found.real, self._twins.made.get(found)
            if isinstance(stand_in, Live | objects.Pair) and not objects.is_container(thing):
                self.guard_contents(found)
            elif isinstance(stand_in, stand_ins.Asking | stand_ins.Refusing):
                raise self.unwatchable(found)
            elif found in self._readers and found.held is None:
                super().open(found)
            elif type(thing) is ModuleType and found in self.subjects:
                self.subjects[found] = (-1, False)
            if not issubclass(type(thing), type):
                pending += found.parts.values()

    def _is_read_by_computed_names(self, found: Found) -> bool:
        return self.reflects and type(found.real) is ModuleType and found in self.subjects

    def _make_lazy(self, module: Found) -> None:
        def attribute(name: str) -> Any:
            with self._surveying():
                place = self.follow_in_module(module, name, ())
            if module.followed[place] is places.MISSING:
                return getattr(module.real, name)
            return self._twins.of(module.parts.get(place), module.followed[place])

        self._lazy_modules.add(module)
        variables = vars(self._twins.made[module])
        for name in [x for x in variables if not x.startswith("__")]:
            del variables[name]
        variables.update(__getattr__=attribute, __dir__=lambda: dir(module.real))

    def _guard_labels(self) -> None:
        """A node's label costs a check only if some code may read one."""
        if "label" in self.names or self.reflects:
            captured = [
                Found(x, "a node", fetch=self.source.constant(x)) for x in self.nodes.values()
            ]
            for node in (*captured, *self._passed_nodes):
                if id(node.real) not in self._labelled:
                    self._labelled.add(id(node.real))
                    self.root(node.real.label, "the label of a node", f"{node.fetch}.label")

    # What the running function asks for

    def _use(self, holder: Found, place: Place) -> Any:
        if place not in holder.followed:
            with self._surveying():
                self.follow(holder, place)
        return self._twins.of(holder.parts.get(place), holder.followed[place])

    def _member(self, kind: Found, place: Place, real: Any) -> Any:
        tracer: Any = mode().tracer
        while tracer is not None and tracer is not self._inputs.tracer:
            tracer = tracer.outer
        return real if tracer is None or self.is_busy else self._use(kind, place)

    def _whole(self, container: Found) -> Any:
        with self._surveying():
            if container.held is None:
                super().open(container)
        self._copies[container] = self._twins.copy(container)
        return self._copies[container]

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
                self._expose([found])

    def watch(self, thing: Any) -> None:
        """Guard all of an object that our own code is about to read."""
        found = self._twins.by_twin.get(id(thing)) or self.seen.get(id(thing))
        if objects.is_container(thing):
            if found is not None and found.held is not None:
                with self._surveying():
                    self.follow_all(found)
        elif found is None or (thing is found.real and found in self._twins.made):
            self._meet_real(thing, getattr(thing, "__name__", f"a {type(thing).__name__}"))

    def guard_contents(self, found: Found) -> None:
        """From now on, other numbers in this input pick another program."""
        if isinstance(found.real, np.ndarray):
            self.follow(found, (READING, places.raw_bytes))
        elif not found.followed:
            found.followed[FIELD, "real"] = found.real
            self.met_inert(Found(found.real, found.name, fetch=found.fetch))

    def original(self, thing: Any) -> Any:
        """What to keep in place of `thing`, which may be a twin, after the recording."""
        return self._twins.original(thing)

    def fetch_of(self, thing: Any) -> str | None:
        """The expression for a guarded object, or its twin, in a later call."""
        found = self._twins.by_twin.get(id(thing)) or self.seen.get(id(thing))
        return None if found is None else found.fetch

    def _twin_of_real(self, thing: Any) -> Any:
        return self._twins.of(self.seen.get(id(thing)), thing)

    def _real_of(self, thing: Any) -> Any:
        return found.real if (found := self._twins.by_twin.get(id(thing))) else thing

    def _id_of(self, thing: Any) -> int:
        """The original's, which a dict from outside may have as a key."""
        twins = self._twins
        inputs = (
            x for x in (*self.fixable.values(), *self._passed_nodes) if twins.made[x] is thing
        )
        if (found := twins.by_twin.get(id(thing)) or next(inputs, None)) is None:
            return id(thing)
        if found.fetch != (known := self.source.constant(found.real)):
            self.source.check(f"{found.fetch} is {known}", f"the id of {found.name}")
        return id(found.real)

    # What the function has changed

    def _changed(self) -> Iterator[tuple[Found, Place, Any]]:
        self.is_busy, twins = True, self._twins
        try:
            for found in self.found:
                changes = self.changes(found, found.real, {})
                if type(found.real) in BUILT_IN_METHODS or type(found.real) is MethodType:
                    continue
                if found in twins.replaced and type(found.real) is not ModuleType:
                    copy = self._copies.get(found, twins.made[found])
                    changes |= self.changes(found, copy, twins.replaced[found])
                elif found in twins.replaced:
                    now = vars(twins.made[found])
                    before = found.followed | twins.replaced[found]
                    changes |= {
                        at: now[at[1]] for at, x in before.items() if now.get(at[1], x) is not x
                    }
                yield from ((found, place, x) for place, x in changes.items())
        finally:
            self.is_busy = False

    def disturbance(self) -> str | None:
        """What the function has changed that a compiled call could not, if anything."""
        names = [x.name for x, reader in self._readers.items() if reader.was_bypassed()]
        names += (name_of(*change[:2]) for change in self._changed() if not _is_flag(*change))
        if not names:
            return None
        return (
            f"jit cannot change {names[0]}: only the recording would do so. Return the value and "
            "store it outside, or keep it in a Tensor and assign its .data."
        )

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
                if made is not None:
                    made.remove()
            for found in self.found:
                self.undo(found)
            self.rewind()
        finally:
            # These point at each other, and would keep the user's arrays until a collection.
            for found in self.found:
                vars(found).clear()
            vars(self).clear()
            self._twins, self.seen, self.fixable, self._passed_nodes = Twins({}, ()), {}, {}, []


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
