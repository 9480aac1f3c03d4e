"""What tells apart models whose weights have the same shapes. It is compared, not restored."""

import json
from array import array
from contextlib import suppress
from enum import Enum
from numbers import Number
from types import BuiltinMethodType, MethodWrapperType
from typing import Any

import numpy as np

from autograd_lite import objects

from ..layers import Sequential
from ..modules.holdings import SHARED, lookup, of_kind
from ..modules.module import Module
from ..modules.state import is_data, is_plain
from ..perceptrons.mlp import Perceptron
from ..runs.inventory import Inventory
from ..runs.reading import arguments_of, is_a_setting
from ..runs.variables import CLASSES
from .checkpoint_file import as_json, checksum
from .traits import AS_COMPILED, traits

# These change how a layer starts or trains, and not what it predicts.
_FOR_TRAINING = {"seed", "init", "p", "dropout", "momentum", "track_running_stats", "padding_idx"}
_SAME_NETWORK = {"ScalarMLP": "MLP", "ScalarLinear": "Linear"}


def outline(run: Inventory) -> dict[str, dict[str, Any]]:
    """The class of each layer, our layers' settings, and what cannot be stored in a file.

    A helper's text goes by its checksum, since it may be a path or a password.
    """
    layers, settings, strangers, values = {}, {}, {}, {}
    for held in run.inside:
        name, part, (how, key) = f"model.{held.name}".rstrip("."), held.part, held.place
        is_read = key in run.variables.attributes or how in (objects.CELL, objects.DEFAULT)
        if isinstance(part, Module):
            if held.name not in run.modules or is_a_setting(held.holder, key):
                continue  # a second name, or the `Dropout` behind a layer's `dropout`
            layers[name] = _SAME_NETWORK.get(type(part).__name__, type(part).__name__)
            for key in sorted(arguments_of(type(part)) - _FOR_TRAINING):
                if is_plain(setting := getattr(part, key, part)):
                    settings[f"{name}.{key}"] = setting
        elif held.is_direct and callable(part):
            settings[name] = getattr(part, "__name__", "a function")
        elif held.is_direct and isinstance(part, Enum):
            settings[name] = part.name
        elif isinstance(part, slice | range | Number) and not is_data(part):
            if held.is_direct or is_read or how == objects.ITEM:
                values[name] = repr(part)
        elif type(part) is str and is_read and not (held.is_direct or held.foreign):
            values[name] = f"a text with checksum {checksum({}, part)}"
        if held.foreign == 1 and (arrays := _arrays_of(part)):
            strangers[name] = f"a {type(part).__name__} with checksum {checksum(arrays)}"
    for name, part, *_ in run.variables.held:
        if type(part) is not np.ndarray or not is_data(part) or name in run.variables.assigned:
            continue
        if name.startswith(CLASSES):
            values[name.removeprefix(CLASSES)] = f"an array with checksum {checksum({'': part})}"
        elif part.dtype.kind in "biuf":
            values[name] = f"an array with the weighted sum {_weighted_sum(part):.5g}"
    found: dict[str, Any] = {
        "layers": layers,
        "settings": settings,
        "strangers": strangers,
        "values": values,
    }
    return found | {"traits": traits(run, strangers)}


def _weighted_sum(numbers: Any) -> float:
    """Unlike a checksum, it is the same for a table that another machine has rounded otherwise."""
    x = np.nan_to_num(numbers.astype(float).ravel(), posinf=1.0, neginf=-1.0)
    return float((x + 2 * abs(x)) @ (2 + np.cos(np.arange(x.size))))


def _arrays_of(stranger: Any) -> dict[str, Any]:
    """The numbers of a library's object, such as a pandas series, a scaler or a pipeline."""

    def is_leaf(part: Any) -> bool:
        return not (part is stranger or hasattr(type(part), "fit") or objects.is_container(part))

    found = objects.walk(stranger, is_leaf, once=True, skip=lambda at, _: str(at.key)[:1] == "_")
    arrays = {path.dotted: x for path, x in found}
    if hasattr(type(stranger), "rvs"):  # a frozen distribution, whose settings are bare numbers
        arrays |= {name: np.asarray(x) for name, x in arrays.items() if isinstance(x, Number)}
    if type(stranger) in (BuiltinMethodType, MethodWrapperType):  # such as `matrix.dot`
        arrays = {"": stranger.__self__}
    if hasattr(type(stranger), "__array__") or type(stranger) is array:
        with suppress(TypeError, ValueError, RuntimeError):
            arrays = {"": np.asarray(stranger)}
    return {name: x for name, x in arrays.items() if type(x) is np.ndarray and is_data(x)}


def activations(run: Inventory) -> dict[str, list[str]]:
    """All of the outline that the files of earlier releases have."""
    found = {
        name: [f if isinstance(f, str) else "a function" for f in (part.activation, part.output)]
        for name, part in of_kind(run.inside, Perceptron).items()
    }
    for name, chain in of_kind(run.inside, Sequential).items():
        functions = (f for f in chain if not isinstance(f, Module))
        found[name] = [getattr(f, "__name__", "a function") for f in functions]
    return found


def compare(details: dict[str, Any], run: Inventory) -> None:
    """Refuse a model that differs from the file in a layer, or in what its code can read."""
    saved, present = details.get("activations", {}), activations(run)
    for name in saved.keys() & present.keys():
        if saved[name] != present[name]:
            raise ValueError(
                f"It holds a network whose activations are {saved[name]}, but here they are "
                f"{present[name]}. Build the model like that one."
            )
    # Earlier files do not record the layers that a class holds.
    shared = tuple(f"model.{x.name}." for x in run.inside if x.place[0] == SHARED)
    found = json.loads(as_json(outline(run)))
    recorded = details.get("outline", {})
    for section, then in recorded.items():
        now = found.get(section, then)
        # A layer or a library's object must be there, and other things count if they are.
        names = [name for name in then if name in now or section in ("layers", "strangers")]
        names += (x for x in now if section == "layers" and not f"{x}.".startswith(shared))
        for name in (x for x in names if then.get(x) != now.get(x)):
            if section == "layers" or run.matters(name.removesuffix(AS_COMPILED)):
                old, new = (side.get(name, "missing") for side in (then, now))
                if name not in now and (part := lookup(run.roots, name)) is not None:
                    new = f"a {type(part).__name__}"
                    new += " that is not fitted or filled" if section == "strangers" else ""
                cure = "Build the model like the one that was saved."
                if name.startswith((*found["strangers"], *recorded.get("strangers", ()))):
                    cure = "A file cannot hold a library's object, so set it as it was before."
                raise ValueError(
                    f"In it, {name} is {old}, but here it is {new}. {cure} To take the weights "
                    "alone, call nn.load with weights_only=True."
                )
