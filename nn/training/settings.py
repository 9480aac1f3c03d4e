"""What must stay the same for a run to be resumed, by name."""

import functools
import json
from types import FunctionType
from typing import Any

import numpy as np

from ..arguments import nodes_in
from ..checkpoints import plain
from ..checkpoints.checkpoint_file import as_json, digest
from ..modules.holdings import Held, holdings
from ..modules.inputs import named_inputs
from ..modules.module import Module, parts_of
from ..modules.state import is_plain
from ..optimizers.optimizer import Optimizer, leaves_of
from ..optimizers.schedulers import Scheduler
from ..optimizers.snapshot import held_by, roots_of
from .data import Samples

Settings = dict[str, Any]
CHECKSUM = "of checksum "


def of_the_call(options: dict[str, Any], data: dict[str, Samples | None]) -> Settings:
    settings = {name: _described(option) for name, option in options.items()}
    for role, samples in data.items():
        for name, array in (named_inputs(samples.x) | {"y": samples.y}).items() if samples else ():
            checksum = digest({"": array})[:12]
            settings[f"{role} {name}"] = f"of shape {array.shape} and checksum {checksum}"
    return settings


def _described(thing: Any) -> Any:
    if isinstance(thing, functools.partial):
        return [_described(thing.func), {key: _described(x) for key, x in thing.keywords.items()}]
    return thing if is_plain(thing) else getattr(thing, "__name__", type(thing).__name__)


def of_the_objects(
    model: Module, loss: Any, optimizer: Optimizer, scheduler: Scheduler | None
) -> Settings:
    settings: Settings = {"lr": optimizer.lr, "optimizer": type(optimizer).__name__}
    for number, group in enumerate(optimizer.param_groups[1:], start=1):
        settings[f"optimizer.param_groups[{number}]['lr']"] = group["lr"]
    settings |= _attributes("optimizer", optimizer)
    settings["scheduler"] = scheduler and type(scheduler).__name__
    if scheduler is not None:
        settings |= _attributes("scheduler", scheduler)
    for name, module in parts_of(model, Module).items():
        settings |= _attributes(f"model.{name}".rstrip("."), module)
    direct = {x for held in holdings(model) if held.is_direct for x in nodes_in(held.part)}
    settings["the number of trained parameters"] = len(direct.intersection(model.parameters()))
    settings["dtype"] = sorted({leaf.dtype.name for leaf in model.parameters()})
    for held in data_of_the_loss(model, loss):
        if _is_a_setting(held, loss):
            settings[f"loss.{held.name}"] = summary(held.part)
    stepped = {*leaves_of(optimizer), *(x for held in holdings(model) for x in nodes_in(held.part))}
    for held in held_by(roots_of(model, loss) | {"model": None}):
        if constants := [x.data for x in nodes_in(held.part) if x not in stepped and not x.inputs]:
            settings[held.name] = summary(np.squeeze(constants))
    return settings


def data_of_the_loss(model: Module, loss: Any) -> list[Held]:
    """A loss may hold the model too, for a penalty on its weights."""
    models = {id(held.holder) for held in holdings(model)}
    return [held for held in plain.plain_parts(loss) if id(held.holder) not in models]


def _is_a_setting(held: Held, loss: Any) -> bool:
    """A dict or a dataclass that it holds may have other settings too, such as `epochs`."""
    if isinstance(held.holder, functools.partial):
        return True
    is_own = held.holder is loss or isinstance(held.holder, FunctionType | Module)
    return (is_own or held.name.startswith("keywords.")) and type(held.part) is not dict


def summary(data: Any) -> Any:
    if isinstance(data, np.ndarray | np.generic):
        is_number = data.size == 1 and data.dtype.kind in "biuf"
        return data.item() if is_number else CHECKSUM + digest({"": np.asarray(data)})[:12]
    text = plain.encoded(data)
    return CHECKSUM + digest({}, as_json(text))[:12] if isinstance(text, list) else text


def _attributes(name: str, holder: Any) -> Settings:
    items = vars(holder).items()
    passed_over = ("training", "_fitted_columns")
    return {f"{name}.{key}": x for key, x in items if is_plain(x) and key not in passed_over}


def differences(first: Settings, last: Settings, now: Settings) -> list[str]:
    """New objects have the run's `first` settings, and those of the run itself have its `last`."""
    now = json.loads(as_json(now))
    # A file is not held to what its release did not record.
    names = [*first, *(x for x in now if not x.startswith(("model.", "loss.", "globals.")))]
    found = []
    for name in dict.fromkeys(names):
        old, latest, new = (as_json(side.get(name)) for side in (first, last, now))
        is_a_log = old != latest and CHECKSUM in latest
        if new not in (old, latest) and not is_a_log:
            found.append(f"{name} was {first.get(name)}, and is now {now.get(name)}")
    return found
