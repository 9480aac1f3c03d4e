"""Save and load a model, with its optimizer, its scheduler and its random state."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite.errors import warn

from ..arguments import PathLike, nodes_in
from ..modules.holdings import holdings, lookup
from ..modules.keys import stored_parts
from ..modules.module import Module
from ..modules.state import listing
from ..optimizers import Optimizer
from ..optimizers.optimizer import leaves_of
from ..optimizers.schedulers import Scheduler
from ..optimizers.snapshot import Snapshot, held_by, roots_of
from . import checkpoint_file, constants, helpers, others, outline, plain
from .checkpoint_file import Contents
from .code import reading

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
    checkpoint_file.write(path, gather(model, optimizer, scheduler))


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
    _checked(model, optimizer, scheduler)
    contents = checkpoint_file.read(path)
    if weights_only and contents.details:
        unread = ("activations", "outline", "plain", "generators")
        details = {key: x for key, x in contents.details.items() if key not in unread}
        contents = Contents(contents.arrays, details)
    try:
        restore(path, contents, model, optimizer, scheduler)
    except KeyboardInterrupt:  # finish, or new weights could be left with old moments
        restore(path, contents, model, optimizer, scheduler)
        raise


def _checked(model: Any, optimizer: Any, scheduler: Any) -> dict[str, Any]:
    if not isinstance(model, Module):
        raise TypeError(
            f"A checkpoint holds an nn.Module, not a {type(model).__name__}. The path comes first."
        )
    given = {"optimizer": optimizer, "scheduler": scheduler}
    for role, helper in given.items():
        if helper is not None and not isinstance(helper, _ROLES[role]):
            raise TypeError(f"{role} must be an nn.{role.title()}, not a {type(helper).__name__}.")
    return {role: helper for role, helper in given.items() if helper is not None}


def gather(
    model: Module, optimizer: Optimizer | None, scheduler: Scheduler | None, loss: Any = None
) -> Contents:
    given = _checked(model, optimizer, scheduler)
    roots = {"model": model} if loss is None else roots_of(model, loss)
    arrays = model.state_dict()
    parts, results = stored_parts(model).items(), constants.results(model)
    details: dict[str, Any] = {
        "model": list(arrays),
        "constants": [name for name, part in parts if not nodes_in(part)[0].requires_grad],
        "results": list(results),
        "activations": outline.activations(model),
        "outline": outline.outline(model),
        "plain": list(map(plain.entry, plain.plain_parts(model))),
        "generators": others.streams(roots | {role: vars(x) for role, x in given.items()}),
    }
    if len(text := json.dumps(details["plain"])) > _ROOM_IN_THE_HEADER:
        arrays[_OVERFLOW], details["plain"] = np.frombuffer(text.encode(), np.uint8), _OVERFLOW
    arrays |= constants.arrays(model, results)
    arrays |= others.arrays(
        roots | _shared(model) | {"optimizer": optimizer and leaves_of(optimizer)}
    )
    contents = Contents(arrays, details)
    for role, helper in given.items():
        helpers.add(contents, role, helper, roots)
    return contents


def restore(
    path: PathLike,
    contents: Contents,
    model: Module,
    optimizer: Optimizer | None,
    scheduler: Scheduler | None,
    loss: Any = None,
) -> None:
    before = Snapshot(model, loss, optimizer, scheduler)
    before.take()
    try:
        _fill(contents, model, _checked(model, optimizer, scheduler), loss)
    except BaseException as error:
        before.restore()
        if isinstance(error, ValueError | TypeError | KeyError):
            raise ValueError(f"{path} was not loaded. {error}") from None
        raise


def _fill(contents: Contents, model: Module, given: dict[str, Any], loss: Any) -> None:
    arrays, details = contents.arrays, contents.details or {"model": contents.arrays}
    roots = {"model": model} if loss is None else roots_of(model, loss)
    outline.compare(details, model)
    # Files of earlier releases do not say which tensors were trained, and only `fit` made any.
    untrained = details.get("constants", details["model"] if loss else ())
    entries = details.get("plain", [])
    entries = json.loads(arrays[entries].tobytes()) if entries == _OVERFLOW else entries
    results = details.get("results", ())
    constants.make_room(model, {x: arrays[x] for x in untrained if x in arrays}, results)
    constants.restore(model, arrays)
    stepped: dict[int, Any] = {}
    for role, helper in given.items():
        stepped |= helpers.restore(contents, role, helper, roots)
    plain.restore(model, entries)
    settings = {role: vars(helper) for role, helper in given.items()}
    others.restore_streams(roots | settings, details.get("generators", {}))
    others.restore_leaves(roots | _shared(model) | {"optimizer": stepped}, arrays)
    state = {name: arrays[name] for name in details["model"]} | _once_other(model, arrays)
    if "results" in details:
        state |= constants.left_over(model, state, results)
    model.load_state_dict(state)
    if loss is not None:
        _warn_of_iterators({"model": model, "loss": loss})


def _warn_of_iterators(roots: others.Roots) -> None:
    held = [x for x in held_by(roots) if isinstance(x.part, Iterator)]
    if names := [x.name for x in held if not hasattr(x.part, "write")]:  # a log is no state
        warn(
            f"No checkpoint holds how far an iterator has come, so {listing(names)} is not where "
            "it was, and this run will differ from an unbroken one. Count in a plain integer."
        )


def _shared(model: Module) -> others.Roots:
    """A layer that is made in a class's body, and not in `__init__`, is saved too."""
    return {"classes": reading(holdings(model)).shared}


def _once_other(model: Module, arrays: dict[str, Any]) -> dict[str, Any]:
    """Earlier releases kept the leaves inside a model's helpers apart. They are loaded by now."""
    prefix = f"{others.PREFIX}model."
    loaded = {id(lookup(model, x.removeprefix(prefix))) for x in arrays if x.startswith(prefix)}
    with ag.no_grad():
        parts = stored_parts(model).items()
        return {name: np.array(part) for name, part in parts if id(nodes_in(part)[0]) in loaded}
