"""What must stay the same for a run to be resumed, by name."""

import functools
from types import FunctionType
from typing import Any

import numpy as np

from ..checkpoints import plain
from ..checkpoints.checkpoint_file import as_json, checksum
from ..modules.holdings import Held
from ..modules.module import Module
from ..modules.state import is_plain
from ..optimizers.optimizer import leaves_of
from ..runs.inventory import Inventory
from ..runs.variables import PREFIXES
from .data import Samples

Settings = dict[str, Any]
_CHECKSUM = "of checksum "


def of_the_call(options: dict[str, Any], data: dict[str, Samples | None]) -> Settings:
    settings = {name: _described(option) for name, option in options.items()}
    for role, samples in data.items():
        for name, x in (samples.x.named() | {"y": samples.y}).items() if samples else ():
            settings[f"{role} {name}"] = f"of shape {x.shape} and checksum {checksum({'': x})}"
    return settings


def _described(thing: Any) -> Any:
    if isinstance(thing, functools.partial):
        return [_described(thing.func), {key: _described(x) for key, x in thing.keywords.items()}]
    return thing if is_plain(thing) else getattr(thing, "__name__", type(thing).__name__)


def of_the_objects(run: Inventory, helpers: dict[str, Any], marks: Settings) -> Settings:
    optimizer = helpers["optimizer"]
    settings: Settings = {"lr": optimizer.lr, "scheduler": None}
    for number, group in enumerate(optimizer.param_groups[1:], start=1):
        settings[f"optimizer.param_groups[{number}]['lr']"] = group["lr"]
    for role, helper in helpers.items():
        settings[role] = type(helper).__name__
        settings |= {f"{role}.{key}": x for key, x in vars(helper).items() if is_plain(x)}
    settings |= {name: x.part for name, x in of_the_modules(run).items()}
    direct = {leaf for x in run.inside if x.is_direct for leaf in x.nodes if leaf in run.leaves}
    settings["the number of trained parameters"] = sum(x.requires_grad for x in direct)
    settings["dtype"] = sorted({leaf.dtype.name for leaf in run.leaves if leaf.requires_grad})
    accounted = {*leaves_of(optimizer), *run.leaves}
    for held in run.outside:
        if held.name in marks and _is_a_setting(held, run):
            settings[held.name] = marks[held.name]
        elif constants := [x.data for x in held.nodes if x not in accounted and not x.inputs]:
            settings[held.name] = _summary(np.squeeze(constants))
    return settings


def of_the_modules(run: Inventory) -> dict[str, Held]:
    """Their plain attributes, such as a dropout's `p`."""
    held = (x for x in run.of_the_model if isinstance(x.holder, Module) and is_plain(x.part))
    return {x.name: x for x in held if x.place[1] not in ("training", "_fitted_columns")}


def marks_of(run: Inventory) -> Settings:
    """For each piece of plain data outside the model, something short that changes with it."""
    return {x.name: _summary(x.part) for x in run.outside if plain.is_saved(x)}


def _is_a_setting(held: Held, run: Inventory) -> bool:
    """A dict or a dataclass that the loss holds may have other settings too, such as `epochs`."""
    if isinstance(held.holder, functools.partial):
        return True
    is_own = held.holder is run.loss or isinstance(held.holder, FunctionType | Module)
    is_own |= held.holder is run.roots or held.name.startswith("loss.keywords.")
    return is_own and type(held.part) is not dict


def _summary(data: Any) -> Any:
    if isinstance(data, np.ndarray | np.generic):
        is_number = data.size == 1 and data.dtype.kind in "biuf"
        return data.item() if is_number else _CHECKSUM + plain.checksum_of(np.asarray(data))
    is_atom = data is None or isinstance(data, int | float | str)
    return data if is_atom else _CHECKSUM + plain.checksum_of(data)


def differences(first: Settings, last: Settings, now: Settings, run: Inventory) -> list[str]:
    """New objects have the run's `first` settings, and those of the run itself have its `last`."""
    # A file is not held to what its release did not record, nor to what is no longer read.
    names = [x for x in first if x in now or not x.startswith(("loss.", *PREFIXES))]
    names += (x for x in now if not x.startswith(("model.", "loss.", *PREFIXES)))
    found = []
    for name in dict.fromkeys(names):
        old, latest, new = (as_json(side.get(name)) for side in (first, last, now))
        is_state = old != latest and (_CHECKSUM in latest or name.startswith(PREFIXES))
        if new not in (old, latest) and not is_state and run.matters(name):
            found.append(f"{name} was {first.get(name)}, and is now {now.get(name)}")
    return found
