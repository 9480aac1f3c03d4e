"""Groups of parameters with settings of their own, written as for PyTorch."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..arguments import NODES, Leaf, distinct_leaves, non_negative

Params = Iterable[Leaf] | Iterable[Mapping[str, Any]]
Group = tuple[tuple[Leaf, ...], dict[str, Any]]

# What each setting of our optimizers must stay below. None is negative.
_LIMITS = {"momentum": 1.0, "alpha": 1.0, "rho": 1.0, "eps": np.inf, "weight_decay": np.inf}


def checked_setting(name: str, setting: Any) -> Any:
    if name == "betas":
        if np.shape(setting) != (2,):
            raise ValueError(f"betas must be a pair such as (0.9, 0.999), but is {setting!r}.")
        return tuple(non_negative("Each of betas", beta, below=1) for beta in setting)
    return non_negative(name, setting, below=_LIMITS[name]) if name in _LIMITS else setting


def groups_in(params: Any, kind: type) -> list[Group]:
    """The leaves and the settings of each group. A plain list of leaves is one, with none."""
    taker = kind.__name__
    is_listed = isinstance(params, Iterable) and not isinstance(params, NODES)
    params = list(params) if is_listed else params
    if not is_listed or not any(isinstance(item, Mapping) for item in params):
        return [(distinct_leaves(params, taker), {})]
    known = {name for base in kind.__mro__[:-1] for name in inspect.signature(base).parameters}
    groups: list[Group] = []
    owners: dict[Leaf, int] = {}
    for number, group in enumerate(params):
        if not isinstance(group, Mapping) or "params" not in group:
            raise TypeError(
                f"{taker} takes parameters or groups, but item {number} is no group. Write each "
                'as {"params": layer.parameters(), "lr": 0.01}.'
            )
        settings = dict(group)
        members = settings.pop("params")
        members = [members] if isinstance(members, NODES) else members
        is_empty = isinstance(members, list) and not members
        leaves = () if is_empty else distinct_leaves(members, f"Group {number} of {taker}")
        if strays := settings.keys() - known - {"name"}:
            raise TypeError(
                f"Group {number} has {min(strays)!r}, which is no setting of {taker}. It has "
                f"{', '.join(sorted(known - {'params'}))}."
            )
        for leaf in leaves:
            if (first := owners.setdefault(leaf, number)) != number:
                raise ValueError(
                    f"A parameter is in group {first} and in group {number} of {taker}, as a tied "
                    "weight may be. Keep it in one."
                )
        groups.append((leaves, settings))
    distinct_leaves(owners, taker)
    return groups


class ParamGroup(Mapping[str, Any]):
    """One of `optimizer.param_groups`. Setting an item, such as "lr", changes the optimizer."""

    def __init__(self, optimizer: Any, number: int) -> None:
        self._optimizer, self._number = optimizer, number

    def __getitem__(self, name: str) -> Any:
        if name == "params":
            slots = self._optimizer._memory.slots
            return [slot.leaf for slot in slots if slot.group == self._number]
        if name not in list(self):
            raise KeyError(name)
        return getattr(self._optimizer._in_group(self._number), name)

    def __setitem__(self, name: str, setting: Any) -> None:
        optimizer = self._optimizer
        if name == "params" or name not in list(self):
            raise KeyError(f"{name!r} is no setting of this group. Make a new optimizer.")
        if name == "lr":
            optimizer._in_group(self._number).lr = setting
        elif optimizer._group_settings:
            optimizer._group_settings[self._number][name] = optimizer._checked(name, setting)
        else:
            setattr(optimizer, name, optimizer._checked(name, setting))

    def __iter__(self) -> Iterator[str]:
        view = self._optimizer._in_group(self._number)
        names = ["params", "lr", *vars(view), *view._optional]
        return iter({x: 0 for x in names if x[0] != "_"})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))
