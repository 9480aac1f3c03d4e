"""A run as it once was, to go back to after an epoch that diverges, a trial or a failed load."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import Any

import numpy as np

from autograd_lite import engine
from autograd_lite.engine.generators import has_state, set_state, state_of

from ..arguments import NODES
from ..modules.state import is_data
from ..optimizers.optimizer import Optimizer, cells_of, leaves_of
from ..optimizers.schedulers import Scheduler
from .inventory import Inventory


class Snapshot:
    """The numbers in every leaf, cell and array, the generators, and which object is kept where.

    The last matters since a layer may replace a tensor, as in `self.mean = 0.9 * self.mean + …`.
    """

    def __init__(
        self, run: Inventory, optimizer: Optimizer | None = None, scheduler: Scheduler | None = None
    ) -> None:
        self._stepped = () if optimizer is None else leaves_of(optimizer)
        self._cells = [] if optimizer is None else cells_of(optimizer)
        self._helpers = [vars(x) for x in (optimizer, scheduler) if x is not None]
        if scheduler is not None:
            self._cells += [scheduler._epoch, *cells_of(scheduler.optimizer)]
        self._sort(run)

    def _sort(self, run: Inventory) -> None:
        generators = (x for helper in self._helpers for x in helper.values() if has_state(x))
        parts = ({id(x): x for x in (*self._stepped, *generators)} | run.parts).values()
        self.run, self._generators = run, list(filter(has_state, parts))
        self._leaves = [x for x in parts if isinstance(x, NODES) and not x.inputs]
        arrays = (x for x in parts if type(x) is np.ndarray)
        self._arrays = [x for x in arrays if is_data(x) and x.flags.writeable]
        self._copies: list[Any] = []

    def take(self) -> None:
        if (run := self.run.current()) is not self.run:
            self._sort(run)
        # Copies, since a layer may write into `.data`, and a compiled step works in place.
        numbers = [*map(engine.data_of, self._leaves), *(x.data for x in self._cells)]
        self._copies = list(map(_copied, numbers + self._arrays, self._copies or repeat(None)))
        self._streams = list(map(state_of, self._generators))
        self._settings = list(map(dict, self._helpers))

    def restore(self) -> None:
        """Go back to the last `take`."""
        copies = iter(self._copies)
        # A leaf that is stored counts as changed, which would spoil graphs that have used it.
        changed: dict[Any, Any] = {}
        for holder, before in zip((*self._leaves, *self._cells), copies, strict=False):
            now = holder.data if type(holder) is engine.Cell else engine.data_of(holder)
            if not _is_same(now, before):
                changed[holder] = _copied(before, None)
        engine.store_all(list(changed), list(changed.values()))
        for array, before in zip(self._arrays, copies, strict=True):
            if not _is_same(array, before):
                array[...] = before
        for generator, state in zip(self._generators, self._streams, strict=True):
            set_state(generator, state)
        for helper, settings in zip(self._helpers, self._settings, strict=True):
            helper.update(settings)
            for name in helper.keys() - settings.keys():
                del helper[name]
        self.run.put_back()

    @contextmanager
    def undoing(self, *, only_errors: bool = False) -> Iterator[None]:
        self.take()
        try:
            yield
        except BaseException:
            self.restore()
            raise
        if not only_errors:
            self.restore()


def _copied(numbers: Any, room: Any) -> Any:
    """The last copy is the `room` for the next, since fresh memory costs more than copying."""
    if isinstance(numbers, float):
        return numbers
    if room is None or (room.shape, room.dtype) != (numbers.shape, numbers.dtype):
        return numbers.copy()
    room[...] = numbers
    return room


def _is_same(a: Any, b: Any) -> bool:
    """NaN is the same as NaN, but that takes several times as long to ask."""
    return np.array_equal(a, b) or np.array_equal(a, b, equal_nan=np.asarray(a).dtype.kind == "f")
