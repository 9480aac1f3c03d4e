"""All that a training step reaches, found in one walk and kept for as long as it is true."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from autograd_lite import engine, objects
from autograd_lite.engine.generators import has_state, seeds_of

from ..arguments import NODES
from ..modules.holdings import Held, holdings, is_our_machinery, is_stateful, of_kind, package_of
from ..modules.inputs import Inputs
from ..modules.keys import leaf_names
from ..modules.modes import evaluating
from ..modules.module import Module
from ..modules.state import CONTAINERS, is_data
from .reading import Reading
from .variables import GLOBALS, Variables

_NUMERICAL, _OF_PYTHON = ("scipy", "sklearn"), ("builtins", "itertools")


class Inventory:
    """`inside` is what the model holds, with its `modules` by name and its `leaves` with theirs.

    `of_the_model` is the same by names that start from `roots`, and `outside` is what the loss and
    the `variables` hold. With no loss, as for a model's own file, nothing of the global variables
    counts but their weights.
    """

    def __init__(self, model: Module, loss: Any = None) -> None:
        self.model, self.loss, self.inside = model, loss, holdings(model)
        self.modules, self.leaves = of_kind(self.inside, Module), leaf_names(self.inside)
        self.of_the_model = [
            x._replace(name=f"model.{x.name}" if x.name else "model") for x in self.inside
        ]
        self._held = self.of_the_model + (of_the_loss := holdings(loss, "loss"))
        self.variables = Variables(self._held)
        self.roots = self.variables.values
        self.roots.update(model=model, loss=loss)
        # A loss may hold the model too, for a penalty on its weights.
        holders = {id(x.holder) for x in self.inside}
        self.outside = [x for x in of_the_loss + self.variables.held if id(x.holder) not in holders]
        self._foreign = [x for x in self.of_the_model + self.outside if x.foreign]
        if loss is None:
            self.outside = [x for x in self.outside if _is_a_weight(x) or GLOBALS not in x.name]
        else:
            self.outside += _numerical(self._foreign)

        own = [x for x in self.inside + self.outside if not x.foreign]
        parts = {id(y): y for x in own for y in (x.part, *x.nodes, *_within(x.part))}.values()
        self.every_leaf = [x for x in parts if isinstance(x, NODES) and not x.inputs]
        self.arrays = [x for x in parts if type(x) is np.ndarray and is_data(x)]
        self.generators = list(filter(has_state, parts))
        holding = [x.holder for x in own] + [self.roots, *self.modules.values()]
        holding += filter(_may_gain_parts, [loss, *parts])
        changeable = {id(x): x for x in holding if not (x is None or objects.is_fixed(x))}
        self._holders = [
            (x, objects.parts(x)) for x in changeable.values() if not is_our_machinery(x)
        ]

    @cached_property
    def read_by_forward(self) -> Reading:
        """Or by the loss, if there is one."""
        return Reading(self._held, self.variables, self.variables)

    @cached_property
    def _read_by_a_method(self) -> Reading:
        return Reading(self._held, Variables(self._held, every_method=True), self.variables)

    def matters(self, name: str) -> bool:
        """Whether a difference at a place such as "model.scaler" is a reason to refuse a file."""
        return name in self._read_by_a_method

    def is_current(self) -> bool:
        """Whether each place still has the same object."""
        return all(itertools.starmap(_is_unchanged, self._holders)) and not self.variables.changed()

    def current(self) -> Inventory:
        return self if self.is_current() else Inventory(self.model, self.loss)

    def put_back(self) -> None:
        """Give each place the object that it had."""
        for holder, held in self._holders:
            if not _is_unchanged(holder, held):
                objects.refill(holder, held)
        self.variables.assign()

    def modules_to_wake(self) -> list[Module]:
        """Those that `fit` puts in training mode. Inside a model that is in it, none is touched."""
        return [] if self.model.training else [x for x in self.modules.values() if not x.training]

    @contextmanager
    def as_in_a_step(self) -> Iterator[None]:
        """With a graph, and the modes that `fit` would set, but for this thread and block alone."""
        training = [x for x in self.modules.values() if x.training] + self.modules_to_wake()
        with evaluating(), engine.tracking(), np.errstate(all="ignore"):
            for module in training:
                module.training = True
            yield

    def loss_on(self, x: Inputs, y: Any) -> Any:
        """As a step would find it."""
        with self.as_in_a_step():
            return self.loss(x.given_to(self.model), y)

    def iterators(self) -> dict[str, Held]:
        """Those that keep their place to themselves. A file that is written to is no state."""
        found = (x for x in self._foreign if x.foreign == 1 and isinstance(x.part, Iterator))
        return {x.name: x for x in found if not hasattr(x.part, "write") and self.matters(x.name)}

    @contextmanager
    def sparing_iterators(self) -> Iterator[None]:
        """The items that the block takes from Python's own iterators will be given again."""
        plain = (x for x in self.iterators().values() if package_of(x.part) in _OF_PYTHON)
        lent = [x for x in plain if not objects.is_fixed(x.holder)]
        if not lent or "send" in self.variables.attributes:
            yield
            return
        taken: dict[Any, list[Any]] = {x.part: [] for x in lent}
        self._replace(lent, {x: _noting(x, items) for x, items in taken.items()})
        try:
            yield
        finally:
            again = {x: _noting(itertools.chain(items, x)) for x, items in taken.items() if items}
            self._replace(lent, again)

    def _replace(self, held: list[Held], new: dict[Any, Any]) -> None:
        for x in held:
            objects.put(x.holder, x.place, new.get(x.part, x.part))
        self.variables.assign()


def _noting(iterator: Iterator[Any], taken: list[Any] | None = None) -> Iterator[Any]:
    for item in iterator:
        if taken is not None:
            taken.append(item)
        yield item


def _is_a_weight(held: Held) -> bool:
    return any(x.requires_grad or isinstance(held.holder, Module) for x in held.nodes)


def _numerical(foreign: list[Held]) -> list[Held]:
    """What objects such as a scaler or a Sobol sampler hold. Unlike a queue's, it is only data."""
    found, opened = [], set()
    for x in foreign:
        if is_inside := id(x.holder) in opened:
            found.append(x._replace(foreign=0))
        if package_of(type(x.part)) in _NUMERICAL or (is_inside and objects.is_container(x.part)):
            opened.add(id(x.part))
    return [x for x in found if is_data(x.part)]


def _may_gain_parts(part: Any) -> bool:
    """A container or a helper, which may be empty so far."""
    is_helper = objects.has_attributes(type(part)) and not isinstance(part, engine.Watched)
    return type(part) in CONTAINERS or (is_helper and not is_stateful(part))


def _within(part: Any) -> list[Any]:
    """The arrays and the containers inside a container of plain data, or a generator's seeds."""
    if type(part) not in CONTAINERS or not is_data(part):
        return seeds_of(part)
    items = part.values() if type(part) is dict else part
    inner = [x for x in items if type(x) in CONTAINERS or type(x) is np.ndarray]
    return inner + [y for x in inner for y in _within(x)]


def _is_unchanged(holder: Any, held: objects.Parts) -> bool:
    """`objects.holds`, but quicker for what most models consist of, since each epoch asks."""
    items = holder.__dict__ if isinstance(holder, Module) else holder
    if type(items) not in (list, dict):
        return objects.holds(holder, held)
    now = items.values() if type(items) is dict else items
    return len(now) == len(held) and all(map(operator.is_, now, held.values()))
