"""The optimizer, the scheduler and the random generators in a file. Each goes by its name."""

import random
from collections import Counter
from typing import Any

import numpy as np

from autograd_lite.engine.generators import SAMPLERS, has_state, set_state, state_of

from ..arguments import Leaf
from ..modules.holdings import holdings, lookup
from ..modules.keys import leaf_names, stored
from ..modules.state import listing
from ..optimizers.optimizer import Optimizer, leaves_of, rearranged
from ..runs.inventory import Inventory
from .tensors import OTHER


def _generators(run: Inventory, given: dict[str, Any]) -> dict[Any, str]:
    named = [(x.part, x.name if x.is_direct else f"{OTHER}model.{x.name}") for x in run.inside]
    own = {f"{role}.{key}": x for role in given for key, x in vars(given[role]).items()}
    own.pop("optimizer._memory", None)
    named += ((x.part, OTHER + x.name) for x in run.outside + holdings(own))
    return {x: name for x, name in reversed(named) if isinstance(x, SAMPLERS) and has_state(x)}


def streams(run: Inventory, given: dict[str, Any]) -> dict[str, Any]:
    """The state of each generator, by its first name."""
    return {name: state_of(generator) for generator, name in _generators(run, given).items()}


def restore_streams(run: Inventory, given: dict[str, Any], saved: dict[str, Any]) -> None:
    roots, known = run.roots | given, _generators(run, given)
    for key, state in saved.items():
        name = key.removeprefix(OTHER) if key.startswith(OTHER) else f"model.{key}"
        if has_state(generator := lookup(roots, name)) and generator in known:
            if isinstance(generator, random.Random):
                state = state[0], tuple(state[1]), state[2]  # JSON has no tuples
            set_state(generator, state)


def _names(leaves: Any, run: Inventory, inside: dict[Leaf, str]) -> list[str]:
    """A leaf that has no name is known by its place among those that have none."""
    outside = leaf_names(run.outside) if run.loss else {}
    return [
        inside.get(x) or x.label or (OTHER + outside[x] if x in outside else "") for x in leaves
    ]


def describe(role: str, helper: Any, run: Inventory, arrays: dict[str, Any]) -> dict[str, Any]:
    """What the header says of `helper`. Its arrays are added to `arrays`."""
    state = helper.state_dict()
    described: dict[str, Any] = {"class": type(helper).__name__}
    if isinstance(helper, Optimizer):
        state.pop("sums", None)  # they stand in for names
        described["parameters"] = _names(leaves_of(helper), run, run.leaves)
    named = [name for name, item in state.items() if isinstance(item, np.ndarray)]
    arrays.update({f"{role}/{name}": state.pop(name) for name in named})
    return {**described, "arrays": named, "plain": state}


def restore(
    role: str, helper: Any, run: Inventory, arrays: dict[str, Any], details: dict[str, Any]
) -> dict[int, Leaf]:
    """Load `helper`. For an optimizer, gives each of its leaves by its position in the file."""
    if (saved := details.get(role)) is None:
        raise ValueError(f"It holds no {role}. Leave out {role}=, or save with one.")
    if saved["class"] != (kind := type(helper).__name__):
        raise ValueError(f"Its {role} is {saved['class']}, but this one is {kind}. Use the same.")
    state = saved["plain"] | {name: arrays[f"{role}/{name}"] for name in saved["arrays"]}
    if not isinstance(helper, Optimizer):
        helper.load_state_dict(state)
        return {}
    # Earlier releases did not find all that lies in helpers and classes, and recorded no names.
    listed = [x for x in stored(run.inside).values() if x.is_direct or x.name in details["model"]]
    inside, leaves = leaf_names(listed), leaves_of(helper)
    late = run.leaves.keys() - inside.keys() if len(leaves) > len(state["t"]) else ()
    known = [leaf for leaf in leaves if leaf not in late]
    places = dict(zip(known, range(len(known)), strict=True))
    if "parameters" in saved:
        names = [x if run.loss or not x.startswith(OTHER) else "" for x in saved["parameters"]]
        places = dict(zip(known, _places(names, _names(known, run, inside)), strict=True))
    if len(known) == len(state["t"]):
        state = rearranged(state, list(map(places.get, leaves)), helper)
    helper.load_state_dict(state)
    return {place: leaf for leaf, place in places.items()}


def _places(saved: list[str], present: list[str]) -> list[int]:
    faults = []
    for verb, first, second in (("has", saved, present), ("lacks", present, saved)):
        if odd := Counter(first) - Counter(second):
            faults.append(f"{verb} {listing([x or 'a leaf outside the model' for x in odd])}")
    if faults:
        raise ValueError(
            f"Unlike this optimizer, its own {', and '.join(faults)}. Give the optimizer the "
            "parameters that it had, in any order."
        )
    ranked = (sorted(range(len(names)), key=names.__getitem__) for names in (present, saved))
    return [place for _, place in sorted(zip(*ranked, strict=True))]
