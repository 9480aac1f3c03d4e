"""What tells apart models whose weights have the same shapes. It is compared, and not restored.

It gives each place a text. The `layers` must be the same on both sides, and the `strangers`, which
are libraries' objects that hold numbers, must be there. A trait counts if both sides have it, so
a cache that is not filled yet, or a setting that a library's next release adds, is no difference.
"""

import dis
import json
import re
import sys
from enum import Enum
from numbers import Number
from types import FunctionType, NoneType
from typing import Any

import numpy as np

from autograd_lite import engine, objects

from ..layers import Sequential
from ..layers.common import arguments_of, is_a_setting
from ..modules.holdings import SHARED, Held, is_stateful, lookup, of_kind
from ..modules.module import Module
from ..modules.state import is_data, is_plain
from ..perceptrons.mlp import Perceptron
from ..runs.inventory import Inventory
from ..runs.variables import CLASSES
from . import plain
from .checkpoint_file import as_json, checksum
from .strangers import arrays_of, computes, described, traits_of

# These change how a layer starts or trains, and not what it predicts.
_FOR_TRAINING = {"seed", "init", "p", "dropout", "momentum", "track_running_stats", "padding_idx"}
_SAME_NETWORK = {"ScalarMLP": "MLP", "ScalarLinear": "Linear"}
_AS_COMPILED = ", as Python {}.{} compiles it,".format(*sys.version_info)


def outline(run: Inventory) -> dict[str, dict[str, Any]]:
    layers, strangers, traits = {}, {}, dict[str, Any]()
    for name, module in of_kind(run.of_the_model, Module).items():
        layers[name] = _SAME_NETWORK.get(type(module).__name__, type(module).__name__)
        for key in sorted(arguments_of(type(module)).keys() - _FOR_TRAINING):
            if is_plain(setting := getattr(module, key, module)):
                traits[f"{name}.{key}"] = setting
    for held in run.of_the_model:
        name, part = held.name, held.part
        if is_a_setting(held.holder, held.place[1]) and (is_plain(part) or is_stateful(part)):
            # Such a module may come and go, as the `Dropout` behind a layer's `dropout` does.
            if (kind := layers.pop(name, None)) and held.place[1] not in _FOR_TRAINING:
                traits[name] = kind
            continue
        if held.foreign == 1 and (arrays := arrays_of(part)):
            strangers[name] = f"a {type(part).__name__} with checksum {checksum(arrays)}"
        if _is_a_trait(held, run) and (name in strangers or _is_read(held, run)):
            traits |= traits_of(part, name) if held.foreign else {name: described(part)}
            if type(part) is FunctionType and part.__code__.co_name == "<lambda>":
                traits[name + _AS_COMPILED] = _formula(part)
        if text := _as_a_setting(held, run):
            traits[name] = text
    for name, part, *_ in run.variables.held:
        if type(part) is np.ndarray and is_data(part) and name not in run.variables.assigned:
            if name.startswith(CLASSES):
                traits[name.removeprefix(CLASSES)] = described(part)
            elif part.dtype.kind in "biuf":
                traits[name] = f"an array with the weighted sum {_weighted_sum(part):.5g}"
    return {"layers": layers, "strangers": strangers, "traits": traits}


def _is_a_trait(held: Held, run: Inventory) -> bool:
    """Not what a file gives back, what its parts describe, or a result that `forward` keeps."""
    part, (how, key) = held.part, held.place
    home = held.holder.__globals__.get("__name__", "") if how == objects.CELL else ""
    if home.startswith("autograd_lite."):
        return False  # a transform's own variables may be others in the next release
    is_result = key in run.variables.assigned_attributes and not callable(part)
    if is_result or held.foreign > 1 or how == objects.MEMBER or plain.is_a_time(part):
        return False
    has_state = is_data(part) or is_stateful(part) or isinstance(part, engine.Watched)
    is_nest = isinstance(part, list | tuple | dict) or type(part) is np.ndarray
    return bool(held.foreign) or part is None or not (has_state or is_nest)


def _is_read(held: Held, run: Inventory) -> bool:
    """What only other methods read may be a logger or a callback, unless it is known to compute."""
    if held.foreign and computes(held.part):
        return run.matters(held.name)
    return held.name in run.read_by_forward


def _as_a_setting(held: Held, run: Inventory) -> str | None:
    """A module's own function or choice, a slice and the like, or a helper's text."""
    part, (how, key) = held.part, held.place
    is_named = key in run.variables.attributes or how in (objects.CELL, objects.DEFAULT)
    if held.is_direct and callable(part) and not isinstance(part, Module):
        return getattr(part, "__name__", None) or described(part)
    if held.is_direct and isinstance(part, Enum):
        return part.name
    if isinstance(part, slice | range | Number) and not is_data(part):
        return repr(part) if held.is_direct or is_named or how == objects.ITEM else None
    is_a_text = type(part) is str and not (held.is_direct or held.foreign)
    if is_a_text and (is_named or held.name in run.read_by_forward):
        return f"a text with checksum {checksum({}, part)}"  # it may be a path or a password
    return None


def _formula(function: FunctionType) -> str:
    """A lambda has no name to go by. What its variables are called does not count."""
    lines = dis.get_instructions(function)
    words = [x.argrepr for x in lines if re.search("CONST|SMALL_INT|_OP$|UNARY", x.opname)]
    # The text of a code object or of a set is another in each process.
    words = [word for word in words if not word.startswith(("<code", "frozenset"))]
    return f"a formula with checksum {plain.checksum_of([*function.__code__.co_names, *words])}"


def _weighted_sum(numbers: Any) -> float:
    """Unlike a checksum, it is the same for a table that another machine has rounded otherwise."""
    x = np.nan_to_num(numbers.astype(float).ravel(), posinf=1.0, neginf=-1.0)
    return float((x + 2 * abs(x)) @ (2 + np.cos(np.arange(x.size))))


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
    if "outline" in details:
        _compare_outlines(details["outline"], json.loads(as_json(outline(run))), run)


def _compare_outlines(saved: dict[str, Any], present: dict[str, Any], run: Inventory) -> None:
    # Earlier files keep some traits apart, and do not record the layers that a class holds.
    apart = (saved.get("settings", {}) | saved.get("values", {})).items()
    saved["traits"] = saved.get("traits", {}) | {name: x for name, x in apart if x != "a function"}
    shared = tuple(f"{x.name}." for x in run.of_the_model if x.place[0] == SHARED)
    for section, now in present.items():
        then = saved[section]
        names = [name for name in then if name in now or section != "traits"]
        names += (x for x in now if section == "layers" and not f"{x}.".startswith(shared))
        for name in (x for x in names if then.get(x) != now.get(x)):
            if section != "layers" and not run.matters(name.removesuffix(_AS_COMPILED)):
                continue
            old, new = (side.get(name, "missing") for side in (then, now))
            part = lookup(run.roots, name)
            if (old, type(part)) in (("None", str), ("a History", NoneType)):
                continue  # a file gives those back
            if name not in now and part is not None:
                new = f"a {type(part).__name__}"
                new += " that is not fitted or filled" if section == "strangers" else ""
            cure = "Build the model like the one that was saved."
            if name.startswith((*present["strangers"], *saved["strangers"])):
                cure = "A file cannot hold a library's object, so set it as it was before."
            raise ValueError(
                f"In it, {name} is {old}, but here it is {new}. {cure} To take the weights "
                "alone, call nn.load with weights_only=True."
            )
