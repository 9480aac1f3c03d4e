"""What has changed during a trace, and who changed it: the traced function, or another thread?"""

from __future__ import annotations

import _thread
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from itertools import chain, filterfalse, islice, starmap
from typing import Any

import numpy as np

from ... import objects
from ...engine.generators import set_state, state_of
from ...engine.operands import Operand
from ...engine.plain import is_concrete
from ...engine.variable import Variable
from ...errors import JitError, located
from ...objects import ATTRIBUTE, CELL, ITEM, MEMBER, MISSING, SLOT, Parts, Place
from . import places, safe
from .names import WRITES
from .places import FIELD, GLOBAL, IMPORT, READING
from .survey import MANY, Found, Survey, Unwatchable, name_of, stored

# The methods and the listed functions that change an array, and those that change a container.
WRITING = {"at", "copyto", "fill", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}
WRITING |= {"sort"}
_CHANGING = WRITING | {
    *("add", "append", "appendleft", "clear", "discard", "extend", "extendleft", "heapify"),
    *("heappop", "heappush", "iadd", "imul", "insert", "isub", "itruediv", "move_to_end", "pop"),
    *("popitem", "popleft", "remove", "reverse", "rotate", "setdefault", "setitem", "shuffle"),
    *("subtract", "update", "__setitem__"),
}
# Those that change our own objects.
_SETTING = {"train", "eval", "apply", "step", "zero_grad", "load_state_dict", "__setattr__"}
_DRAWING = {*dir(np.random.Generator), *dir(np.random.RandomState)} - {*dir(object)}
_KEYS = (READING, places.keys)


def _left_out() -> set[int | None]:
    """This thread, and the workers of native code, which run no Python."""
    workers = (x for x in threading.enumerate() if x.name.startswith("autograd_lite worker"))
    return {threading.get_ident(), *(x.ident for x in workers)}


def _has_company() -> bool:
    """Whether another of Python's threads exists. `_count` leaves out the main one."""
    return _thread._count() > 0 and not _left_out().issuperset(sys._current_frames())


def other_threads() -> Callable[[], bool]:
    """A function that tells whether another of Python's threads may have run since this call."""
    if not _has_company():
        return _has_company
    if sys.platform == "win32":  # whose clocks are too coarse
        return lambda: True
    if sys.platform == "linux":  # elsewhere BLAS's threads count too
        before = _times_of_others()
        return lambda: _times_of_others() != before
    own, whole = time.thread_time_ns(), time.process_time_ns()
    return lambda: time.process_time_ns() - whole > time.thread_time_ns() - own


def _times_of_others() -> list[int]:
    # One call into C both lists the threads and asks for their clocks, so none can end between.
    threads = chain.from_iterable(starmap(sys._current_frames, [()]))
    clocks = set(map(time.pthread_getcpuclockid, filterfalse(_left_out().__contains__, threads)))
    try:
        return sorted(map(time.clock_gettime_ns, clocks))
    except OSError:  # one has ended
        return [-time.monotonic_ns()]


def _holds_a_stand_in(thing: Any) -> bool:
    """No other thread sees those."""
    parts = islice(objects.walk(thing, lambda x: not objects.is_container(x)), MANY)
    operands = (x for _, x in parts if issubclass(type(x), Operand))
    return not all(is_concrete(x._node.data if isinstance(x, Variable) else x) for x in operands)


class Witness(Survey):
    """A survey that undoes what is surely the traced function's doing, and nothing else."""

    def __init__(self) -> None:
        super().__init__()
        self._others_ran = other_threads()
        self._doubts: list[str] = []

    def differences(self, found: Found, thing: Any) -> Parts:
        """What `thing` holds now, where `found.real` held something else."""
        now, held = stored(thing) if found.held is not None else {}, found.held or {}
        changed = {place: now.get(place, MISSING) for place in now.keys() ^ held.keys()}
        for place, before in found.followed.items():
            # Where no code assigns a variable, it was another thread that changed it.
            if (place[0] in (GLOBAL, CELL) and place[1] not in self.assigned) or place[0] == IMPORT:
                continue
            after = now[place] if place in now else places.get(thing, place)
            if not places.same(before, after):
                changed[place] = after
        return changed

    def own_changes(self, found: Found) -> Parts:
        """What the function has changed in the real thing, for certain."""
        changed = self.differences(found, found.real)
        if not changed or not self._others_ran():
            return changed
        own = {place: x for place, x in changed.items() if _holds_a_stand_in(x)}
        if self.is_exposed(found):
            rest = changed.keys() - own.keys() - ({_KEYS} if own else set())
            self._doubts += (name_of(found, at) for at in rest if self._may_change(found, at))
        return own

    def _may_change(self, found: Found, place: Place) -> bool:
        """Whether the code that was met could make this change, to judge by its names."""
        (how, key), kind = place, type(found.real)
        is_set_by_us = safe.descends_from_ours(kind) and not _SETTING.isdisjoint(self.names)
        if self.reflects or how in (GLOBAL, CELL) or is_set_by_us:
            return True
        if how in (ATTRIBUTE, SLOT, FIELD):
            return key in self.assigned
        if WRITES in self.habits or not _CHANGING.isdisjoint(self.names):
            return True
        if issubclass(kind, np.ndarray):  # as by `np.exp(x, x)`
            return any(type(vars(np).get(name)) is np.ufunc for name in self.names)
        return kind not in (list, dict, set, deque)

    def raise_if_in_doubt(self) -> None:
        if self._doubts:
            message = (
                f"{self._doubts[0]} changed while a function was traced. Another thread ran "
                "meanwhile, and either may have done it, so it is left as it is. Let the function "
                "return what it would store, and read a copy of what others change."
            )
            raise JitError(located(message))

    def undo(self) -> Found | None:
        """Put back what the function has changed. Gives one such thing."""
        undone = None
        for found in self.found:
            if own := self.own_changes(found):
                _put_back(undone := found, own)
        return undone

    def _may_draw(self, generator: Found) -> bool:
        """Our own layers draw nothing while they are traced."""
        is_a_layers = generator.holder and safe.is_ours(type(generator.holder.real))
        is_named = not is_a_layers or generator.place[1] in self.names
        draws = self.reflects or not _DRAWING.isdisjoint(self.names)
        return is_named and draws and self.is_exposed(generator)

    def spare_generators(self) -> None:
        """A trace's draws must be taken back, and then another thread would get its own twice."""
        for found, _ in self.generators:
            if self._may_draw(found) and _has_company():
                raise Unwatchable(f"the draws from {found.name}")

    def rewind(self) -> Found | None:
        """Put back the generators, if nobody else can have drawn. Gives one that was drawn from."""
        moved = None
        for found, state in self.generators:
            if repr(state_of(found.real)) != repr(state):
                if not self._others_ran():
                    set_state((moved := found).real, state)
                elif self._may_draw(found) or (self.reflects and self.is_exposed(found)):
                    moved = found
        return moved


def _put_back(found: Found, changed: Parts) -> None:
    thing, before = found.real, (found.held or {}) | found.followed
    items = {place for place in changed if place[0] in (ITEM, MEMBER)}
    if (items or _KEYS in changed) and not objects.is_fixed(thing):
        now = stored(thing)
        if _KEYS in changed:
            items = {place for place in (*before, *now) if place[0] in (ITEM, MEMBER)}
        sources = ((at, before if at in items else now) for at in (*before, *now))
        objects.refill(thing, {at: source[at] for at, source in sources if at in source})
    for place in changed.keys() - items:
        places.put(thing, place, before.get(place, MISSING))
