"""Tensors that come and go as a model runs, such as a running mean or its latest activations.

Where a twin has none, or one of another shape, it gets the file's.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite import objects
from autograd_lite.core.graph import topological_order
from autograd_lite.engine.variable import node_of

from ..arguments import NODES, nodes_in
from ..modules.holdings import holdings, lookup
from ..modules.keys import stored_parts, warn_of_unfilled
from ..modules.module import Module
from ..modules.state import is_data
from . import plain
from .outline import is_a_setting

_PREFIX = "computed/"


def results(model: Module) -> dict[str, Any]:
    """The tensors in `model` that operations made, with a graph or without."""
    return {held.name: held.part for held in holdings(model) if plain.is_a_result(held.part)}


def arrays(model: Module, found: dict[str, Any]) -> dict[str, Any]:
    """The results that come of none of the model's leaves, as `0.1 * Parameter(x)` does."""
    if not (nodes := {name: node_of(x) for name, x in found.items() if x.inputs}):
        return {}
    own = {node_of(x) for part in stored_parts(model).values() for x in nodes_in(part)}
    return {
        _PREFIX + name: np.array(node.data)
        for name, node in nodes.items()
        if own.isdisjoint(topological_order(node))
    }


def make_room(model: Module, saved: dict[str, Any], known: Collection[str]) -> None:
    """Give `model` a leaf for each of the file's untrained tensors. `known` names its results."""
    for name, array in saved.items():
        holder, place = _place_of(model, name)
        present: Any = objects.parts(holder).get(place)
        if type(present) is ag.Tensor and not present.requires_grad:
            is_cached = name in known or plain.is_a_result(present)
            is_replaced = is_cached and present.shape != array.shape
        else:
            is_replaced = is_data(present) or plain.is_a_result(present)
        if place is not None and is_replaced:
            if type(holder) is list and place[1] == len(holder):
                holder.append(None)
            plain.store(model, holder, place, ag.Tensor(array).detach())


def restore(model: Module, saved: dict[str, Any]) -> None:
    """Fill the places that `arrays` was read from."""
    for key, array in saved.items():
        name = key.removeprefix(_PREFIX)
        present: Any = lookup(model, name) if key != name else None
        if plain.is_a_result(present) and not np.array_equal(node_of(present).data, array):
            plain.store(model, *_place_of(model, name), ag.Tensor(array).detach())


def left_over(model: Module, stored: Collection[str], known: Collection[str]) -> dict[str, Any]:
    """The results that only this model has kept, which stay as they are."""
    found = {
        name: part
        for name, part in stored_parts(model).items()
        if name not in stored and plain.is_a_result(part)
    }
    warn_of_unfilled([name for name in found if name not in known])
    return {name: np.array(part) for name, part in found.items()}


def _place_of(model: Module, name: str) -> tuple[Any, Any]:
    """The holder and the place that `name` stands for. That is None unless the user chooses it."""
    holder_name, _, key = name.rpartition(".")
    holder = lookup(model, holder_name)
    if isinstance(holder, NODES) or (isinstance(holder, Module) and is_a_setting(holder, key)):
        return holder, None
    for place in objects.parts(holder):
        if str(place[1]) == key:
            return holder, place
    if type(holder) is list:
        return holder, (objects.ITEM, len(holder)) if key == str(len(holder)) else None
    if isinstance(holder, dict):
        return holder, (objects.ITEM, key)
    return holder, (objects.ATTRIBUTE, key) if objects.has_attributes(type(holder)) else None
