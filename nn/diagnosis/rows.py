"""A trial's numbers, gathered by submodule."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from autograd_lite.core.graph import Node

from ..modules.module import Module
from ..training.data import Array
from .activations import Activation, activations_in
from .trial import Trial, joined


class Row(NamedTuple):
    """Sizes are root mean squares, and shares run from 0 to 1. What does not apply is None."""

    name: str
    kind: str
    output: float | None
    gradient: float | None
    weight_gradient: float | None
    saturated: float | None
    dead: float | None


@dataclass
class Part:
    """What stands behind one row. `end` is the birth number at which it first gave an output."""

    name: str
    kind: str
    end: float
    outputs: list[Node] = field(default_factory=list)
    parameters: list[Node] = field(default_factory=list)
    activations: list[Activation] = field(default_factory=list)


def parts_in(model: Module, trial: Trial) -> list[Part]:
    """In the order of the forward pass, and then the submodules that were never called."""
    parts: dict[str, Part] = {}
    for call in trial.calls:
        part = parts.setdefault(call.name, Part(call.name, call.kind, call.span.stop))
        part.outputs += call.outputs
    for name, module in Module.named_modules(model):
        parts.setdefault(name, Part(name, type(module).__name__, np.inf))
    for leaf, name in trial.parameters.items():
        parts[_owner(name, parts)].parameters.append(leaf)

    loose = []
    for activation in activations_in(trial):
        born = activation.nodes[0].born
        home = next(call.name for call in trial.calls if born in call.span)
        if home and not any(name.startswith(f"{home}.") for name in parts):
            parts[home].activations.append(activation)
        else:  # written between the layers, so it gets a row of its own
            name = f"after {_owner(activation.after, parts) or activation.after}"
            loose.append(Part(name, activation.kind, born, activation.nodes, [], [activation]))
    whole = parts.pop("")
    if whole.parameters or not parts:
        whole.name = "model"
        loose.append(whole)
    return sorted([*parts.values(), *loose], key=lambda part: part.end)


def _owner(name: str, parts: dict[str, Part]) -> str:
    while name not in parts:
        name = name.rpartition(".")[0]
    return name


def gradient_at(nodes: list[Node], trial: Trial) -> Array:
    return joined(trial.gradients[x] for x in nodes if x in trial.gradients)


def size_of(numbers: Array) -> float | None:
    """The root mean square, which does not overflow or underflow on the way."""
    if not numbers.size:
        return None
    peak = float(np.abs(numbers).max())
    return peak * float(np.sqrt(np.mean((numbers / peak) ** 2))) if 0 < peak < np.inf else peak


def row_of(part: Part, trial: Trial) -> Row:
    """A part with several activations shows the worst."""
    shares = [
        max((share for share in map(measure, part.activations) if share is not None), default=None)
        for measure in (Activation.saturated, Activation.dead)
    ]
    used = [x for x in part.outputs if x in trial.gradients]  # not attention's weights, say
    return Row(
        part.name,
        part.kind,
        size_of(joined(x.data for x in used or part.outputs)),
        size_of(gradient_at(part.outputs, trial)),
        size_of(gradient_at(part.parameters, trial)),
        *shares,
    )
