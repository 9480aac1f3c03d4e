"""The optimizer and the scheduler in a file. An optimizer's state goes by its parameter's name."""

from collections import Counter
from typing import Any

import numpy as np

from ..arguments import Leaf, placed
from ..modules.keys import entries, stored_parts
from ..modules.state import listing
from ..optimizers.optimizer import Optimizer, leaves_of, rearranged
from . import others
from .checkpoint_file import Contents


def _names(optimizer: Optimizer, roots: others.Roots) -> list[str]:
    """A leaf that has no name is known by its place among those that have none."""
    outside = {leaf: name for name, leaf in reversed(others.leaves(roots).items())}
    parts = reversed(stored_parts(roots["model"]).items())
    inside = {leaf: name for pair in parts for name, leaf in placed(*pair)}
    return [inside.get(x) or x.label or outside.get(x, "") for x in leaves_of(optimizer)]


def add(contents: Contents, role: str, helper: Any, roots: others.Roots) -> None:
    state = helper.state_dict()
    described: dict[str, Any] = {"class": type(helper).__name__}
    if isinstance(helper, Optimizer):
        state.pop("sums", None)  # they stand in for names
        described["parameters"] = _names(helper, roots)
    named = [name for name, item in state.items() if isinstance(item, np.ndarray)]
    contents.arrays.update({f"{role}/{name}": state.pop(name) for name in named})
    assert contents.details is not None
    contents.details[role] = {**described, "arrays": named, "plain": state}


def restore(contents: Contents, role: str, helper: Any, roots: others.Roots) -> dict[int, Leaf]:
    """Load `helper`. For an optimizer, gives each of its leaves by its position in the file."""
    if (saved := (contents.details or {}).get(role)) is None:
        raise ValueError(f"It holds no {role}. Leave out {role}=, or save with one.")
    if saved["class"] != (kind := type(helper).__name__):
        raise ValueError(f"Its {role} is {saved['class']}, but this one is {kind}. Use the same.")
    state = saved["plain"] | {name: contents.arrays[f"{role}/{name}"] for name in saved["arrays"]}
    if not isinstance(helper, Optimizer):
        helper.load_state_dict(state)
        return {}
    if "parameters" in saved:
        order = _by_name(saved["parameters"], _names(helper, roots), "loss" in roots)
    else:
        order = _by_position(len(state["t"]), helper, roots["model"])
    helper.load_state_dict(rearranged(state, order, helper) if order else state)
    return {i: leaf for i, leaf in zip(order, leaves_of(helper), strict=False) if i is not None}


def _by_name(saved: list[str], present: list[str], knows_the_loss: bool) -> list[int | None]:
    if not knows_the_loss:
        saved = ["" if name.startswith(others.PREFIX) else name for name in saved]
    faults = []
    for verb, first, second in (("has", saved, present), ("lacks", present, saved)):
        if odd := Counter(first) - Counter(second):
            faults.append(f"{verb} {listing([x or 'a leaf outside the model' for x in odd])}")
    if faults:
        raise ValueError(
            f"Unlike this optimizer, its own {', and '.join(faults)}. Give the optimizer the "
            "parameters that it had, in any order."
        )
    places: dict[str, list[int]] = {}
    for i, name in enumerate(saved):
        places.setdefault(name, []).append(i)
    return [places[name].pop(0) for name in present]


def _by_position(count: int, optimizer: Optimizer, model: Any) -> list[int | None]:
    """Earlier releases record no names, and their `parameters()` gave the direct ones alone."""
    leaves = leaves_of(optimizer)
    if len(leaves) == count:
        return list(range(count))
    new = {leaf for held, nodes in entries(model) if not held.is_direct for leaf in nodes}
    places = {leaf: i for i, leaf in enumerate(x for x in leaves if x not in new)}
    return list(map(places.get, leaves)) if len(places) == count else []
