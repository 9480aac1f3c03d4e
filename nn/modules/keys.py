"""The keys of a module's `state_dict`, and how PyTorch's tools spell them."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from autograd_lite import objects
from autograd_lite.errors import warn

from ..arguments import NODES, nodes_in
from .holdings import Held, Holder, holdings
from .state import listing

# What DataParallel, torch.compile and activation checkpointing put into a key.
_WRAPPERS = ("module", "_orig_mod", "_checkpoint_wrapped_module")


def entries(model: Holder) -> list[tuple[Held, list[Any]]]:
    """Each node or nest, with its nodes: under each direct name, or else under its first."""
    found = []
    listed: set[int] = set()
    for held in holdings(model):
        if held.place[0] == objects.MEMBER and isinstance(held.part, (*NODES, Holder)):
            name = held.name.rpartition(".")[0]
            raise TypeError(f"{name} is a set, which gives its parameters no order. Use a list.")
        nodes = nodes_in(held.part)
        if nodes and (held.is_direct or not listed.issuperset(map(id, nodes))):
            found.append((held, nodes))
            listed.update(map(id, nodes))
    return found


def stored_parts(model: Holder) -> dict[str, Any]:
    """Those of `entries` that are leaves, by name."""
    parts = {}
    for (name, part, *_), nodes in entries(model):
        if any(not node.inputs for node in nodes):
            if name in parts:
                raise ValueError(f"Two parameters are both named {name}. Change one's dict key.")
            parts[name] = part
    return parts


def completed(state: Any, present: Mapping[str, Any], model: Holder) -> tuple[Any, list[str]]:
    """`state` under our keys, with what its writer leaves out. And the keys of what nobody wrote.

    PyTorch has no entry for a tensor inside a helper or a closure. That keeps its `present` one.
    """
    if not isinstance(state, Mapping):
        return state, []
    state = _respelled(state, present, model)
    parts = [held for held, _ in entries(model) if held.name in present]
    given = {id(held.part): state[held.name] for held in parts if held.name in state}
    unfilled = []
    for held in (held for held in parts if held.name not in state):
        if id(held.part) in given:  # a tied weight, written once
            state[held.name] = given[id(held.part)]
        elif held.place[1] == "num_batches_tracked":
            state[held.name] = present[held.name]
        elif not held.is_direct:
            state[held.name] = present[held.name]
            unfilled.append(held.name)
    return state, unfilled


def warn_of_unfilled(names: Collection[str]) -> None:
    if names:
        warn(
            f"What was loaded holds no numbers for {listing(names)}. They stay as they are, so set "
            "them yourself if they had been trained."
        )


def _respelled(state: Mapping[str, Any], ours: Collection[str], model: Holder) -> dict[str, Any]:
    """PyTorch's Sequential writes "0.weight" where ours has "layers.0.weight"."""
    chains = {held.name for held in holdings(model) if getattr(type(held.part), "_is_a_chain", 0)}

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
