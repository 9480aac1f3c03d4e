"""What the `state_dict` and `load_state_dict` of modules, optimizers and schedulers share."""

import copy
import numbers
from collections import deque
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

CONTAINERS = frozenset({list, tuple, dict, deque, set, frozenset})
_ATOMS = frozenset({type(None), bool, int, float, complex, str})
_BAGS = (deque, set)  # a file holds these as lists, and one of the first release does not hold them


def listing(names: Collection[str]) -> str:
    """The first few of `names`, for a message."""
    shown = ", ".join(list(names)[:4])
    return shown if len(names) <= 4 else f"{shown} and {len(names) - 4} more"


def is_plain(item: Any) -> bool:
    """Whether `item` is a number, text, None, or a list, tuple or dict of such."""
    if isinstance(item, dict):
        return all(isinstance(key, str) and is_plain(part) for key, part in item.items())
    if isinstance(item, list | tuple):
        return all(map(is_plain, item))
    return item is None or isinstance(item, str | int | float | np.integer | np.floating | np.bool_)


def is_data(item: Any, depth: int = 20) -> bool:
    """Whether `item` is a number, text, None, an array, or one of Python's containers of such."""
    kind = type(item)
    if kind in _ATOMS:
        return True
    if kind not in CONTAINERS or not depth:
        return (kind is np.ndarray or issubclass(kind, np.generic)) and not item.dtype.hasobject
    items = [*item.values(), *item] if kind is dict else item
    return all(is_data(x, depth - 1) for x in items)


def plain_attributes(holder: object) -> dict[str, Any]:
    """A snapshot of the attributes that are plain data or arrays."""
    return {
        name: copy.deepcopy(item)
        for name, item in vars(holder).items()
        if isinstance(item, np.ndarray) or is_plain(list(item) if type(item) in _BAGS else item)
    }


def fitted(state: Mapping[str, Any], present: Mapping[str, Any], owner: object) -> dict[str, Any]:
    """A copy of `state` in the names, shapes and types of `present`, or an error if it differs."""
    kind = type(owner).__name__
    if not isinstance(state, Mapping):
        raise TypeError(
            f"load_state_dict takes what state_dict() gives, but got a {type(state).__name__}. "
            "To read a file, use nn.load."
        )
    # Such a setting is an attribute only if it is used, so states from before it existed still fit.
    optional = getattr(owner, "_optional", ())
    defaults = {x: getattr(type(owner), x) for x in optional if x in state or x in present}
    defaults |= {name: item for name, item in present.items() if type(item) in _BAGS}
    state, present = {**defaults, **state}, {**defaults, **present}
    faults = []
    if missing := [name for name in present if name not in state]:
        faults.append(f"lacks {listing(missing)}")
    if extra := [str(name) for name in state if name not in present]:
        faults.append(f"has {listing(extra)}, for which there is no place")
    if faults:
        raise ValueError(
            f"The state does not fit this {kind}: it {' and '.join(faults)}. "
            f"Build the {kind} like the one that was saved."
        )
    return {name: _like(present[name], state[name], name, kind) for name in present}


def _like(old: Any, new: Any, name: str, kind: str) -> Any:
    if type(old) in _BAGS:
        items = [tuple(x) if type(x) is list and type(old) is set else x for x in new]
        return set(items) if type(old) is set else deque(copy.deepcopy(items), old.maxlen)
    if not isinstance(old, np.ndarray):
        if isinstance(old, numbers.Real) and not isinstance(new, numbers.Real | None):
            raise TypeError(f"{name} must be a number, but the state holds {new!r}.")
        return copy.deepcopy(tuple(new) if isinstance(old, tuple) else new)
    array = _numbers(new)
    if not old.shape and array.shape == (1,):  # some tools cannot write an array with no axes
        array = array.reshape(())
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, but the state holds {array.dtype}.")
    if array.shape != old.shape:
        raise ValueError(
            f"{name} has shape {array.shape} in the state, but {old.shape} in this {kind}. "
            "Use the sizes that were saved."
        )
    return array.astype(old.dtype, order="C")


def _numbers(entry: Any) -> Any:
    """NumPy takes no PyTorch tensor that is tracked, on another device, or in bfloat16."""
    if hasattr(entry, "is_floating_point"):
        entry = entry.detach().cpu()
        entry = entry.double() if entry.is_floating_point() else entry
    array = np.asarray(entry)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array
