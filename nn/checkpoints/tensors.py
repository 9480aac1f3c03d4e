"""The tensors that `state_dict` leaves out, or for which a twin has no leaf of the same shape.

A leaf outside the model is named by its way from a root, as in `other/loss.scale`. A tensor such as
a running mean or the latest activations may come and go as the model runs.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite.engine.variable import node_of

from ..arguments import NODES, Leaf, nodes_behind, placed
from ..modules.holdings import lookup
from ..modules.keys import warn_of_unfilled
from ..modules.state import is_data
from ..runs.inventory import Inventory
from ..runs.variables import GLOBALS
from .plain import is_a_result, store_at

OTHER, COMPUTED = "other/", "computed/"


def _others(run: Inventory, stepped: dict[int, Leaf]) -> dict[str, Leaf]:
    """Each has a name from every root that leads to it, since a reader may pass fewer roots."""
    named = [pair for x in run.outside if x.nodes for pair in placed(x.name, x.part)]
    named += ((f"optimizer.{i}", leaf) for i, leaf in stepped.items())
    return {name: leaf for name, leaf in named if not leaf.inputs and leaf not in run.leaves}


def arrays(run: Inventory, stepped: Collection[Leaf]) -> dict[str, Any]:
    """With the results that come of none of the model's leaves, as `0.1 * Parameter(x)` does."""
    found = {OTHER + name: x.data for name, x in _others(run, dict(enumerate(stepped))).items()}
    for name, part, *_ in run.inside:
        is_computed = is_a_result(part) and part.inputs
        if is_computed and set(nodes_behind(part)).isdisjoint(map(node_of, run.leaves)):
            found[COMPUTED + name] = node_of(part).data
    return {name: np.array(data) for name, data in found.items()}


def make_room(root: Any, name: str, array: Any, is_cached: bool) -> None:
    """Put an untrained tensor at `name`, unless a leaf is there that can take `array`."""
    present = lookup(root, name)
    if type(present) is ag.Tensor and not present.requires_grad:
        gives_way = (is_cached or is_a_result(present)) and present.shape != array.shape
    else:
        gives_way = is_data(present) or is_a_result(present)
    if gives_way:
        store_at(root, name, ag.Tensor(array).detach())


def restore_others(run: Inventory, stepped: dict[int, Leaf], saved: dict[str, Any]) -> set[Leaf]:
    """Gives the leaves that were filled. Earlier releases kept some of the model's own apart."""
    others, roots, filled = _others(run, stepped), run.roots | {"optimizer": stepped}, set()
    known = {*others.values(), *run.leaves}
    for name in (key.removeprefix(OTHER) for key in saved if key.startswith(OTHER)):
        leaf, array = lookup(roots, name), saved[OTHER + name]
        if isinstance(leaf, NODES) and leaf in known:
            if array.shape != leaf.shape:
                raise ValueError(
                    f"{name} has shape {array.shape} in the file, but {leaf.shape} here. Use the "
                    "sizes that were saved."
                )
            leaf.data = array.copy()
            filled.add(leaf)
    unfilled = {leaf: name for name, leaf in others.items() if leaf not in filled}
    warn_of_unfilled([name for name in unfilled.values() if not name.startswith(GLOBALS)])
    return filled
