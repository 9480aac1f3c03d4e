"""A run as it once was, to go back to after an epoch that diverges, a trial or a failed load."""

import math
import operator
from itertools import repeat
from typing import Any

import numpy as np

from autograd_lite import engine, objects
from autograd_lite.engine.generators import has_state, set_state, state_of

from ..arguments import NODES, nodes_in
from ..modules.global_state import global_state
from ..modules.holdings import Held, holdings
from ..modules.module import Module
from ..modules.state import CONTAINERS, is_data
from .optimizer import Optimizer, cells_of, leaves_of
from .schedulers import Scheduler


def roots_of(model: Module, loss: Any) -> dict[str, Any]:
    """What a training step reaches, but for the optimizer."""
    roots = {"model": model, "loss": loss}
    return roots | {"globals": global_state(x for root in roots.values() for x in holdings(root))}


def held_by(roots: dict[str, Any]) -> list[Held]:
    return [held for role, root in roots.items() for held in holdings(root, role)]


class Snapshot:
    """The numbers in every leaf, cell and array, the generators, and which object is kept where.

    The last matters since a layer may replace a tensor, as in `self.mean = 0.9 * self.mean + …`.
    """

    def __init__(
        self,
        model: Module,
        loss: Any,
        optimizer: Optimizer | None,
        scheduler: Scheduler | None = None,
    ) -> None:
        self._model, self._loss = model, loss
        self._stepped = () if optimizer is None else leaves_of(optimizer)
        self._cells = [] if optimizer is None else cells_of(optimizer)
        self._helpers = [vars(x) for x in (optimizer, scheduler) if x is not None]
        if scheduler is not None:
            self._cells += [scheduler._epoch, *cells_of(scheduler.optimizer)]
        self._holders: list[tuple[Any, objects.Parts]] = []
        self._copies: list[Any] = []

    def take(self) -> None:
        if not self._holders or not all(_is_unchanged(*pair) for pair in self._holders):
            self._find_parts()
        # Copies, since a layer may write into `.data`, and a compiled step works in place.
        numbers = [
            *map(engine.data_of, self._leaves),
            *(x.data for x in self._cells),
            *self._arrays,
        ]
        self._copies = list(map(_copied, numbers, self._copies or repeat(None)))
        self._streams = list(map(state_of, self._generators))

    def _find_parts(self) -> None:
        found: dict[int, Any] = {id(x): x for x in (*self._stepped, *self._helpers)}
        found |= {id(x): x for helper in self._helpers for x in helper.values() if has_state(x)}
        holders: list[Any] = [*self._helpers]
        for held in held_by(roots_of(self._model, self._loss)):
            if held.is_foreign:
                continue
            if held.holder is not None:
                holders.append(held.holder)
            inner = [held.part, *nodes_in(held.part)]
            if is_data(held.part):
                inner = [x for _, x in objects.walk(held.part, once=True)]
                holders += (x for x in inner if type(x) in CONTAINERS)
            elif isinstance(held.part, Module):
                holders.append(held.part)
            found |= {id(x): x for x in inner}
        parts = found.values()
        self._leaves = [x for x in parts if isinstance(x, NODES) and not x.inputs]
        self._arrays = [
            x for x in parts if type(x) is np.ndarray and is_data(x) and x.flags.writeable
        ]
        self._copies = []
        self._generators = list(filter(has_state, parts))
        distinct = {id(x): x for x in holders if not objects.is_fixed(x)}
        self._holders = [(x, objects.parts(x)) for x in distinct.values()]

    def restore(self) -> None:
        """Go back to the last `take`, once."""
        copies, self._copies = iter(self._copies), []
        numbers, contents = ([next(copies) for _ in xs] for xs in (self._leaves, self._cells))
        for array, before in zip(self._arrays, copies, strict=True):
            array[...] = before
        # A leaf that is stored counts as changed, which would spoil graphs that have used it.
        changed = {
            leaf: data
            for leaf, data in zip(self._leaves, numbers, strict=True)
            if not np.array_equal(engine.data_of(leaf), data, equal_nan=True)
        }
        engine.store_all([*changed, *self._cells], [*changed.values(), *contents])
        for generator, state in zip(self._generators, self._streams, strict=True):
            set_state(generator, state)
        for holder, held in self._holders:
            if not objects.holds(holder, held):
                objects.refill(holder, held)

    def is_sound(self) -> bool:
        """Whether all that the optimizer steps is finite now."""
        return all(_is_finite(engine.data_of(leaf)) for leaf in self._stepped)


def _copied(numbers: Any, room: Any) -> Any:
    """The last copy is the `room` for the next, since fresh memory costs more than copying."""
    if isinstance(numbers, float):
        return numbers
    if room is None or (room.shape, room.dtype) != (numbers.shape, numbers.dtype):
        return numbers.copy()
    room[...] = numbers
    return room


def _is_unchanged(holder: Any, held: objects.Parts) -> bool:
    """`objects.holds`, but quicker for what most models consist of, since each epoch asks."""
    items = holder.__dict__ if isinstance(holder, Module) else holder
    if type(items) not in (list, dict):
        return objects.holds(holder, held)
    now = items.values() if type(items) is dict else items
    return len(now) == len(held) and all(map(operator.is_, now, held.values()))


def _is_finite(x: Any) -> bool:
    return math.isfinite(x) if type(x) is float else np.count_nonzero(np.isfinite(x)) == x.size
