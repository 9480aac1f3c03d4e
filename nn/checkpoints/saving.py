"""Save and load a model, with its optimizer, its scheduler and its random state."""

import json
from typing import Any

import numpy as np

from ..arguments import PathLike, plain_floats
from ..modules.keys import stored, warn_of_unfilled
from ..modules.module import Module
from ..optimizers.optimizer import Optimizer, leaves_of
from ..optimizers.schedulers import Scheduler
from ..runs.inventory import Inventory
from ..runs.snapshot import Snapshot
from . import checkpoint_file, helpers, outline, plain, tensors
from .checkpoint_file import Contents

# The model's arrays have the names of its `state_dict`. The others start with a role and a slash.
_ROLES = {"optimizer": Optimizer, "scheduler": Scheduler}

# Plain data goes in the header, where PyTorch's strict load does not see it, while there is room.
_ROOM_IN_THE_HEADER = 40_000_000
_OVERFLOW = "plain/json"


def save(
    path: PathLike,
    model: Module,
    *,
    optimizer: Optimizer | None = None,
    scheduler: Scheduler | None = None,
) -> None:
    """Write one safetensors file. If that fails, or the process dies, an earlier file is intact."""
    given = helpers_of(model, optimizer, scheduler)
    checkpoint_file.write(path, gather(Inventory(model), given))


def load(
    path: PathLike,
    model: Module,
    *,
    optimizer: Optimizer | None = None,
    scheduler: Scheduler | None = None,
    weights_only: bool = False,
) -> None:
    """Fill the given objects from a file of `save` or `fit`, or a model from bare safetensors.

    A damaged, newer or mismatched file is refused, and then nothing changes. With `weights_only`,
    the model takes what `state_dict` lists, and may be of other classes and settings.
    """
    given, contents = helpers_of(model, optimizer, scheduler), checkpoint_file.read(path)
    for key in ("activations", "outline", "plain", "generators") if weights_only else ():
        contents.details.pop(key, None)
    try:
        restore(path, contents, Inventory(model), given)
    except KeyboardInterrupt:  # finish, or new weights could be left with old moments
        restore(path, contents, Inventory(model), given)
        raise


def helpers_of(model: Any, optimizer: Any, scheduler: Any) -> dict[str, Any]:
    if not isinstance(model, Module):
        raise TypeError(
            f"A checkpoint holds an nn.Module, not a {type(model).__name__}. The path comes first."
        )
    given = {"optimizer": optimizer, "scheduler": scheduler}
    for role, helper in given.items():
        if helper is not None and not isinstance(helper, _ROLES[role]):
            raise TypeError(f"{role} must be an nn.{role.title()}, not a {type(helper).__name__}.")
    return {role: helper for role, helper in given.items() if helper is not None}


def gather(run: Inventory, given: dict[str, Any]) -> Contents:
    arrays = run.model.state_dict()
    details: dict[str, Any] = {
        "model": list(arrays),
        "constants": [x.name for x in stored(run.inside).values() if not x.nodes[0].requires_grad],
        "results": [x.name for x in run.inside if plain.is_a_result(x.part)],
        "activations": outline.activations(run),
        "outline": outline.outline(run),
        "plain": plain.of_the_model(run.inside),
        "generators": helpers.streams(run, given),
    }
    if len(text := json.dumps(details["plain"])) > _ROOM_IN_THE_HEADER:
        arrays[_OVERFLOW], details["plain"] = np.frombuffer(text.encode(), np.uint8), _OVERFLOW
    arrays |= tensors.arrays(run, leaves_of(given["optimizer"]) if "optimizer" in given else ())
    details |= {role: helpers.describe(role, x, run, arrays) for role, x in given.items()}
    return Contents(arrays, details)


def restore(path: PathLike, contents: Contents, run: Inventory, given: dict[str, Any]) -> None:
    try:
        with Snapshot(run, **given).undoing(only_errors=True):
            _fill(*contents, run, given)
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"{path} was not loaded. {error}") from None


def _fill(arrays: Any, details: dict[str, Any], run: Inventory, given: dict[str, Any]) -> None:
    outline.compare(details, run)
    model, results = run.model, details.get("results", ())
    # Files of earlier releases do not say which tensors were trained, and only `fit` made any.
    for name in details.get("constants", details["model"] if run.loss else ()):
        if name in arrays:
            tensors.make_room(model, name, arrays[name], name in results)
    for x in run.inside:
        array = arrays.get(tensors.COMPUTED + x.name) if plain.is_a_result(x.part) else None
        if array is not None and not np.array_equal(plain_floats(x.part), array):
            tensors.make_room(model, x.name, array, is_cached=True)
    run, stepped = run.current(), dict[int, Any]()
    for role, helper in given.items():
        stepped |= helpers.restore(role, helper, run, arrays, details)
    entries = details.get("plain", [])
    entries = json.loads(arrays[entries].tobytes()) if entries == _OVERFLOW else entries
    plain.make_histories(run, entries)
    plain.restore(model, entries, run.current())
    helpers.restore_streams(run := run.current(), given, details.get("generators", {}))
    filled = tensors.restore_others(run, stepped, arrays)

    state = {name: arrays[name] for name in details["model"]}
    lacking = [x for name, x in stored(run.inside).items() if name not in state]
    # The results that only this model has kept stay as they are.
    kept = [x for x in lacking if "results" in details and plain.is_a_result(x.part)]
    warn_of_unfilled([x.name for x in kept if x.name not in results])
    kept += (x for x in lacking if x.nodes[0] in filled)
    model.load_state_dict(state | {x.name: plain_floats(x.part) for x in kept})
