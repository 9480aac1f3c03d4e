"""Who changed something during a trace: the traced function, or another thread?"""

from __future__ import annotations

import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from itertools import chain, islice, starmap
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ... import objects
from ...engine.operands import Operand
from ...engine.plain import is_concrete
from ...engine.variable import Variable
from ...objects import ATTRIBUTE, CELL, SLOT, Parts, Place
from .names import names_in
from .places import FIELD, GLOBAL
from .survey import BUILT_IN_METHODS, MANY, Found, Survey

# The methods and the listed functions that change an array, and those that change a container.
WRITING = {"at", "copyto", "fill", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}
WRITING |= {"sort"}
_CHANGING = WRITING | {
    *("add", "append", "appendleft", "clear", "discard", "extend", "extendleft", "heapify"),
    *("heappop", "heappush", "iadd", "imul", "insert", "isub", "itruediv", "move_to_end", "pop"),
    *("popitem", "popleft", "remove", "reverse", "rotate", "setdefault", "setitem", "shuffle"),
    *("subtract", "update", "__setitem__"),
}
_METHODS = (MethodType, np.ufunc, *BUILT_IN_METHODS)
# Those of our own objects, which may change anything that these hold.
_SETTING = {"train", "eval", "apply", "step", "zero_grad", "load_state_dict", "__setattr__"}


def _other_threads() -> Callable[[], bool]:
    """A function that tells whether another of Python's threads may have run since this call."""
    if len(sys._current_frames()) == 1:
        return lambda: False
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
    clocks = set(map(time.pthread_getcpuclockid, threads))
    clocks.remove(time.pthread_getcpuclockid(threading.get_ident()))
    try:
        return sorted(map(time.clock_gettime_ns, clocks))
    except OSError:  # one has ended
        return [-time.monotonic_ns()]


def holds_a_stand_in(thing: Any) -> bool:
    """No other thread sees those."""
    parts = islice(objects.walk(thing, lambda x: not objects.is_container(x)), MANY)
    operands = (x for _, x in parts if issubclass(type(x), Operand))
    return not all(is_concrete(x._node.data if isinstance(x, Variable) else x) for x in operands)


class Witness(Survey):
    """A survey that overlooks, and so never undoes, what only another thread can have changed."""

    def __init__(self) -> None:
        super().__init__()
        self.others_ran = _other_threads()

    def changes(self, found: Found, thing: Any, replaced: Parts) -> Parts:
        changed = super().changes(found, thing, replaced)
        if not changed or thing is not found.real or not self.others_ran():
            return changed
        code = _Suspect(self)
        return {
            place: x
            for place, x in changed.items()
            if holds_a_stand_in(x) or code.may_change(found, place)
        }

    def rewind(self) -> Found | None:
        is_anothers = self.generators and self.others_ran() and not _Suspect(self).may_draw()
        return None if is_anothers else super().rewind()


class _Suspect:
    """What the code that a survey has met could do, to judge by its names."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        met = [x for found in survey.found for x in (found.real, *found.followed.values())]
        functions = [
            x.real for x in survey.found if type(x.real) is FunctionType and x.held is not None
        ]
        self._assigned = {x for f in functions for x in names_in(f.__code__).assigned_attributes}
        # A method may be held ready, as by `note = log.append`.
        self._names = {
            *survey.names,
            *(getattr(x, "__name__", "") for x in met if type(x) in _METHODS),
        }

    def may_change(self, found: Found, place: Place) -> bool:
        how, key = place
        if self._survey.reflects or how in (GLOBAL, CELL) or not _SETTING.isdisjoint(self._names):
            return True
        if how in (ATTRIBUTE, SLOT, FIELD):
            return key in self._assigned
        if self._survey.writes or not _CHANGING.isdisjoint(self._names):
            return True
        if isinstance(found.real, np.ndarray):  # as by `np.exp(x, x)`
            return any(type(vars(np).get(name)) is np.ufunc for name in self._names)
        return type(found.real) not in (list, dict, set, deque)

    def may_draw(self) -> bool:
        """Our own layers draw nothing while they are traced."""
        methods = {*dir(np.random.Generator), *dir(np.random.RandomState)} - {*dir(object)}
        return self._survey.reflects or not methods.isdisjoint(self._names)
