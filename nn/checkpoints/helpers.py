"""The optimizer, the scheduler and the random generators in a file. Each goes by its name."""

import random
from collections import Counter
from typing import Any

import numpy as np

from autograd_lite.engine.generators import has_state, seeds_of, set_state, state_of

from ..arguments import Leaf
from ..modules.holdings import holdings, lookup
from ..modules.keys import leaf_names, stored
from ..modules.state import listing
from ..optimizers.optimizer import Optimizer, leaves_of, places_among, rearranged
from ..runs.inventory import Inventory
from ..runs.variables import global_sources
from .tensors import OTHER

_SEEDS = ".seed_seq"


def _generators(run: Inventory, given: dict[str, Any]) -> dict[Any, str]:
    named = [(x.part, x.name if x.is_direct else f"{OTHER}model.{x.name}") for x in run.inside]
    own = {f"{role}.{key}": x for role in given for key, x in vars(given[role]).items()}
    own |= global_sources() if run.loss else {}  # a scheduler may draw from them too
    own.pop("optimizer._memory", None)
    named += ((x.part, OTHER + x.name) for x in run.outside + holdings(own))
    named = [(x, name) for x, name in named if has_state(x)]
    named += [(seeds, name + _SEEDS) for x, name in named for seeds in seeds_of(x)]
    return dict(reversed(named))


def streams(run: Inventory, given: dict[str, Any]) -> dict[str, Any]:
    """The state of each generator, by its first name. Its seeds count once it has spawned."""
    named = _generators(run, given).items()
    return {
        name: state_of(x) for x, name in named if not name.endswith(_SEEDS) or x.n_children_spawned
    }


def restore_streams(run: Inventory, given: dict[str, Any], saved: dict[str, Any]) -> None:
    roots, known = global_sources() | run.roots | given, _generators(run, given)
    for key, state in saved.items():
        name = key.removeprefix(OTHER) if key.startswith(OTHER) else f"model.{key}"
        generator = lookup(roots, name)
        if generator is None and name.endswith(_SEEDS):
            generator = next(iter(seeds_of(lookup(roots, name.removesuffix(_SEEDS)))), None)
        if has_state(generator) and generator in known:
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
    return places_among(saved, present)
