"""What tells apart models whose weights have the same shapes. It is compared, not restored."""

import inspect
import json
from array import array
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from numbers import Number
from types import BuiltinMethodType, MethodWrapperType
from typing import Any

import numpy as np

from autograd_lite import objects

from ..layers import Sequential
from ..modules.holdings import Held, holdings, package_of
from ..modules.module import Module, parts_of
from ..modules.state import is_data, is_plain
from ..perceptrons.mlp import Perceptron
from .checkpoint_file import as_json, digest
from .code import reading

Outline = dict[str, dict[str, Any]]

# These change how a layer starts or trains, and not what it predicts.
_FOR_TRAINING = {"seed", "init", "p", "dropout", "momentum", "track_running_stats", "padding_idx"}
_VALUES = (slice, range, Number)
_ARRAYS = (np.ndarray, Number)
_SAME_NETWORK = {"ScalarMLP": "MLP", "ScalarLinear": "Linear"}


@lru_cache(maxsize=256)
def _arguments(kind: type) -> set[str]:
    """Our layers keep each setting under the name of its argument."""
    makers = [vars(base).get("__init__") for base in kind.__mro__ if package_of(base) == "nn"]
    return {name for maker in makers if maker for name in inspect.signature(maker).parameters}


def is_a_setting(module: Any, name: str) -> bool:
    return name == "training" or name in _arguments(type(module))  # type: ignore[arg-type]


def outline(model: Module) -> Outline:
    """The class of each layer, our layers' settings, and what cannot be stored in a file."""
    layers, settings, strangers = {}, {}, {}
    modules = parts_of(model, Module)
    for name, module in modules.items():
        holder, _, key = name.rpartition(".")
        if holder in modules and is_a_setting(modules[holder], key):
            continue  # the `Dropout` behind a layer's `dropout`
        kind, name = type(module).__name__, f"model.{name}".rstrip(".")
        layers[name] = _SAME_NETWORK.get(kind, kind)
        for key in sorted(_arguments(type(module)) - _FOR_TRAINING):  # type: ignore[arg-type]
            if is_plain(setting := getattr(module, key, module)):
                settings[f"{name}.{key}"] = setting
    outermost = ""  # the library's object that the walk is inside
    parts = holdings(model, "model")
    for held in parts:
        if held.is_direct and callable(held.part) and not isinstance(held.part, Module):
            settings[held.name] = getattr(held.part, "__name__", "a function")
        elif held.is_direct and isinstance(held.part, Enum):
            settings[held.name] = held.part.name
        if held.is_foreign and not (outermost and held.name.startswith(f"{outermost}.")):
            outermost = held.name
            if arrays := _arrays_of(held.part):
                kind = type(held.part).__name__
                strangers[held.name] = f"a {kind} with checksum {digest(arrays)[:12]}"
    found = {"layers": layers, "settings": settings, "strangers": strangers}
    found["values"] = _unstored_values(parts)
    return json.loads(as_json(found))  # type: ignore[no-any-return]


def _unstored_values(parts: list[Held]) -> dict[str, str]:
    """The values that no file holds: a slice, or what `forward` reads of a helper's text.

    Text is only compared, and by a checksum, since a helper may hold a path or a password too.
    """
    read, found = reading(parts), {}
    for held in parts:
        is_read = held.place[1] in read.names or held.place[0] in (objects.CELL, objects.DEFAULT)
        if isinstance(held.part, _VALUES) and not is_data(held.part):
            if held.is_direct or is_read or held.place[0] == objects.ITEM:
                found[held.name] = repr(held.part)
        elif type(held.part) is str and is_read and not (held.is_direct or held.is_foreign):
            found[held.name] = f"a text with checksum {digest({}, held.part)[:12]}"
    for name, part in read.shared.items():
        if type(part) is np.ndarray and is_data(part):
            found[name] = f"an array with checksum {digest({'': part})[:12]}"
    return found


def _arrays_of(stranger: Any) -> dict[str, Any]:
    """The numbers of a library's object, such as a pandas series, a scaler or a pipeline."""

    def is_leaf(part: Any) -> bool:
        is_a_step = hasattr(type(part), "fit")
        return not (part is stranger or is_a_step or objects.is_container(part))

    def is_private(path: objects.Path, part: Any) -> bool:
        return str(path.key).startswith("_")

    found = objects.walk(stranger, is_leaf, once=True, skip=is_private)
    arrays = {path.dotted: x for path, x in found}
    if hasattr(type(stranger), "rvs"):  # a frozen distribution, whose settings are bare numbers
        arrays = {name: np.asarray(x) for name, x in arrays.items() if isinstance(x, _ARRAYS)}
    if type(stranger) in (BuiltinMethodType, MethodWrapperType):  # such as `matrix.dot`
        arrays = {"": stranger.__self__}
    if hasattr(type(stranger), "__array__") or type(stranger) is array:
        with suppress(TypeError, ValueError, RuntimeError):
            arrays = {"": np.asarray(stranger)}
    return {name: x for name, x in arrays.items() if type(x) is np.ndarray and is_data(x)}


def activations(model: Module) -> dict[str, list[str]]:
    """All of the outline that the files of earlier releases have."""
    found = {
        name: [f if isinstance(f, str) else "a function" for f in (part.activation, part.output)]
        for name, part in parts_of(model, Perceptron).items()
    }
    for name, chain in parts_of(model, Sequential).items():
        functions = (f for f in chain if not isinstance(f, Module))
        found[name] = [getattr(f, "__name__", "a function") for f in functions]
    return found


def compare(details: dict[str, Any], model: Module) -> None:
    """Refuse a model that differs from what the file records."""
    saved, present = details.get("activations", {}), activations(model)
    for name in saved.keys() & present.keys():
        if saved[name] != present[name]:
            raise ValueError(
                f"It holds a network whose activations are {saved[name]}, but here they are "
                f"{present[name]}. Build the model like that one."
            )
    if "outline" not in details:
        return
    then, now = details["outline"], outline(model)
    compared = {
        "layers": {**then["layers"], **now["layers"]},
        "settings": [name for name in then["settings"] if name in now["settings"]],
        "strangers": then["strangers"],
        "values": [name for name in then.get("values", ()) if name in now["values"]],
    }
    for section, names in compared.items():
        for name in names:
            old, new = (side[section].get(name, "nothing of the kind") for side in (then, now))
            if old == new:
                continue
            cure = "Build the model like the one that was saved."
            if section == "strangers":
                cure = "A file cannot hold a library's object, so set it as it was before loading."
            raise ValueError(
                f"In it, {name} is {old}, but here it is {new}. {cure} To take the weights alone, "
                "call nn.load with weights_only=True."
            )
