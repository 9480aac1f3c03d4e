"""What `state_dict` leaves out: random generators, and leaves that lie outside the model.

Each is named by its way from a root, such as `other/loss.scale` or `other/optimizer.3`.
"""

import random
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd_lite.engine.generators import SAMPLERS, has_state, set_state, state_of

from ..arguments import NODES, Leaf, nodes_in, placed
from ..modules.holdings import lookup
from ..modules.keys import stored_parts, warn_of_unfilled
from ..optimizers.snapshot import held_by

PREFIX = "other/"
Roots = dict[str, Any]


def leaves(roots: Roots) -> dict[str, Leaf]:
    """Each has a name from every root that leads to it, since a reader may pass fewer roots."""
    listed = {leaf for part in stored_parts(roots["model"]).values() for leaf in nodes_in(part)}
    found = {}
    for held in held_by({role: root for role, root in roots.items() if role != "model"}):
        for name, leaf in placed(PREFIX + held.name, held.part) if nodes_in(held.part) else ():
            if not leaf.inputs and leaf not in listed:
                found[name] = leaf
    return found


def arrays(roots: Roots) -> dict[str, NDArray[Any]]:
    return {name: np.array(leaf.data) for name, leaf in leaves(roots).items()}


def restore_leaves(roots: Roots, saved: Mapping[str, NDArray[Any]]) -> None:
    filled = set()
    for key, array in saved.items():
        name = key.removeprefix(PREFIX)
        leaf = lookup(roots, name) if key != name else None
        if isinstance(leaf, NODES) and not leaf.inputs:
            if array.shape != leaf.shape:
                raise ValueError(
                    f"{name} has shape {array.shape} in the file, but {leaf.shape} here. Use the "
                    "sizes that were saved."
                )
            leaf.data = array.copy()
            filled.add(leaf)
    wanted = {x: name.removeprefix(PREFIX) for name, x in leaves(roots).items() if x not in filled}
    warn_of_unfilled([name for name in wanted.values() if not name.startswith("globals.")])


def streams(roots: Roots) -> dict[str, Any]:
    """The state of each generator."""
    found: dict[int, tuple[str, Any]] = {}
    for held in held_by(roots):
        if isinstance(held.part, SAMPLERS) and has_state(held.part):
            is_listed = held.is_direct and held.name.startswith("model.")
            name = held.name.removeprefix("model.") if is_listed else PREFIX + held.name
            found.setdefault(id(held.part), (name, state_of(held.part)))
    return dict(found.values())


def restore_streams(roots: Roots, saved: Mapping[str, Any]) -> None:
    for key, state in saved.items():
        name = key.removeprefix(PREFIX) if key.startswith(PREFIX) else f"model.{key}"
        if has_state(generator := lookup(roots, name)):
            if isinstance(generator, random.Random):
                state = state[0], tuple(state[1]), state[2]  # JSON has no tuples
            set_state(generator, state)
