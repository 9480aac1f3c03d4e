"""A run as it once was, to go back to after an epoch that diverges, a trial or a failed load."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd_lite import engine, objects
from autograd_lite.engine.generators import has_state, set_state, state_of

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
        self.run, self._helpers = run, [x for x in (optimizer, scheduler) if x is not None]
        self._stepped: list[Any] = []
        if optimizer is not None:
            self._stepped += *leaves_of(optimizer), *cells_of(optimizer)
        if scheduler is not None:
            self._stepped += scheduler._epoch, *cells_of(scheduler.optimizer)

    def take(self) -> None:
        run = self.run = self.run.current()
        # Copies, since a layer may write into `.data`, and a compiled step works in place.
        holders = dict.fromkeys(self._stepped + run.every_leaf)
        self._numbers = {x: _copy(_numbers_in(x)) for x in holders}
        self._arrays = [(x, x.copy()) for x in run.arrays if x.flags.writeable]
        self._settings = [(x, objects.parts(x)) for x in self._helpers]
        own = [x for _, parts in self._settings for x in parts.values() if has_state(x)]
        self._streams = [(x, state_of(x)) for x in own + run.generators]

    def restore(self) -> None:
        """Go back to the last `take`."""
        # A leaf that is stored counts as changed, which would spoil graphs that have used it.
        changed = [x for x, old in self._numbers.items() if not _is_same(_numbers_in(x), old)]
        engine.store_all(changed, [_copy(self._numbers[x]) for x in changed])
        for array, before in self._arrays:
            if not _is_same(array, before):
                array[...] = before
        for generator, state in self._streams:
            set_state(generator, state)
        for helper, parts in self._settings:
            objects.refill(helper, parts)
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


def _numbers_in(holder: Any) -> Any:
    return holder.data if type(holder) is engine.Cell else engine.data_of(holder)


def _copy(numbers: Any) -> Any:
    return numbers if type(numbers) is float else numbers.copy()


def _is_same(a: Any, b: Any) -> bool:
    """NaN is the same as NaN, but that takes several times as long to ask."""
    return np.array_equal(a, b) or np.array_equal(a, b, equal_nan=np.asarray(a).dtype.kind == "f")
