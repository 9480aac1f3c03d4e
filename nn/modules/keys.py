"""The keys of a module's `state_dict`, and how PyTorch's tools spell them."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from autograd_lite import objects
from autograd_lite.errors import warn

from ..arguments import NODES, Leaf, placed
from .holdings import Held, Holder
from .state import listing

# What DataParallel, torch.compile and activation checkpointing put into a key.
_WRAPPERS = ("module", "_orig_mod", "_checkpoint_wrapped_module")


def entries(held: list[Held]) -> list[Held]:
    """Each node or nest: under each direct name, or else under its first."""
    found = []
    listed: set[int] = set()
    for x in held:
        if x.place[0] == objects.MEMBER and isinstance(x.part, (*NODES, Holder)):
            name = x.name.rpartition(".")[0]
            raise TypeError(f"{name} is a set, which gives its parameters no order. Use a list.")
        if x.nodes and (x.is_direct or not listed.issuperset(map(id, x.nodes))):
            found.append(x)
            listed.update(map(id, x.nodes))
    return found


def stored(held: list[Held]) -> dict[str, Held]:
    """Those of `entries` that are leaves, by name."""
    found: dict[str, Held] = {}
    for x in entries(held):
        if any(not node.inputs for node in x.nodes) and found.setdefault(x.name, x) is not x:
            raise ValueError(f"Two parameters are both named {x.name}. Change one's dict key.")
    return found


def leaf_names(held: list[Held]) -> dict[Leaf, str]:
    """Each leaf with its first name."""
    named = [pair for x in held if x.nodes for pair in placed(x.name, x.part) if not pair[1].inputs]
    first = {leaf: name for name, leaf in reversed(named)}
    return {leaf: first[leaf] for _, leaf in named}


def completed(state: Any, present: Mapping[str, Any], held: list[Held]) -> tuple[Any, list[str]]:
    """`state` under our keys, with what its writer leaves out. And the keys of what nobody wrote.

    PyTorch has no entry for a tensor inside a helper or a closure. That keeps its `present` one.
    """
    if not isinstance(state, Mapping):
        return state, []
    state, parts, unfilled = _respelled(state, present, held), stored(held), []
    given = {id(x.part): state[name] for name, x in parts.items() if name in state}
    for name in (name for name in parts if name not in state):
        if id((x := parts[name]).part) in given:  # a tied weight, written once
            state[name] = given[id(x.part)]
        elif x.place[1] == "num_batches_tracked" or not x.is_direct:
            state[name] = present[name]
            unfilled += [] if x.place[1] == "num_batches_tracked" else [name]
    return state, unfilled


def warn_of_unfilled(names: Collection[str]) -> None:
    if names:
        warn(
            f"What was loaded holds no numbers for {listing(names)}. They stay as they are, so set "
            "them yourself if they had been trained."
        )


def _respelled(state: Mapping[str, Any], ours: Collection[str], held: list[Held]) -> dict[str, Any]:
    """PyTorch's Sequential writes "0.weight" where ours has "layers.0.weight"."""
    chains = {x.name for x in held if getattr(type(x.part), "_is_a_chain", False)}

    def theirs(key: str) -> str:
        steps = key.split(".")
        kept = (
            x for i, x in enumerate(steps) if x != "layers" or ".".join(steps[:i]) not in chains
        )
        return _unwrapped(".".join(kept))

    spellings = {(spell(key), key) for key in ours for spell in (_unwrapped, theirs)}
    uses = Counter(spelling for spelling, _ in spellings)
    meanings = {spelling: key for spelling, key in spellings if uses[spelling] == 1}
    keys = [key if key in ours else meanings.get(_unwrapped(str(key)), key) for key in state]
    return dict(zip(keys if len(set(keys)) == len(keys) else state, state.values(), strict=True))


def _unwrapped(key: str) -> str:
    return ".".join(step for step in key.split(".") if step not in _WRAPPERS)
