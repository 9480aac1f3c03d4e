"""Runs of the user's model or loss that are ours alone. Each is undone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..modules.inputs import Inputs
from ..runs.inventory import Inventory
from ..runs.snapshot import Snapshot


class Trials(Snapshot):
    """`size` is that of the user's batches. `changes` says whether a trial has stored anything."""

    def __init__(self, run: Inventory, size: int) -> None:
        super().__init__(run)
        self.size, self.changes = size, False
        self.take()

    @contextmanager
    def undone(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.changes |= not self.run.is_current()
            self.restore()

    def predict(self, x: Inputs) -> Any:
        """For the first batch of `x`. Our own layers show as much with two samples.

        A whole batch wakes BLAS's threads, which then fight the compiled steps for 0.1 s.
        """
        with self.undone():
            size = min(self.size, 2) if self.run.variables.is_all_ours else self.size
            return self.run.model.predict(x[:size])

    def settles(self, x: Inputs, y: Any) -> bool:
        """Whether the first step sets something up, such as a mask, and the next does not."""
        if self.run.iterators():
            return False
        with self.undone():
            self.run.loss_on(x[: self.size], y[: self.size])
            if (later := self.run.current()) is self.run:
                return False
            later.loss_on(x[: self.size], y[: self.size])
            return later.is_current()
