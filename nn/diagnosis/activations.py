"""The activations in a graph, wherever they were written, and how many of their units are stuck."""

from typing import Any, NamedTuple

import numpy as np

from autograd_lite.core.graph import Node
from autograd_lite.engine.boxes import boxes_of

from ..training.data import Array
from .trial import Trial

# Beyond this |z| the slope is under 6% of its peak: |tanh z| > 0.97, and likewise for σ.
SATURATES_AT = {"tanh": 2.09, "sigmoid": 4.18}
# From this z down a unit passes back no gradient, or under 2% of it.
DIES_AT = {"relu": 0.0, "gelu": -3.0, "silu": -6.0, "elu": -4.0, "softplus": -4.0}
KINDS = {*SATURATES_AT, *DIES_AT, "leaky_relu"}


class Activation(NamedTuple):
    """The uses of one function after one parameter. `z` is their input, with one unit a column."""

    kind: str
    after: str
    nodes: list[Node]
    inputs: list[Node]
    z: Array

    def saturated(self) -> float | None:
        """The share of the outputs that lie on a flat end."""
        if self.kind not in SATURATES_AT:
            return None
        return float(np.mean(np.abs(self.z) > SATURATES_AT[self.kind]))

    def dead(self) -> float | None:
        """The share of the units that are off for every sample."""
        if self.kind not in DIES_AT:
            return None
        return float(np.mean(self.z.max(axis=0) <= DIES_AT[self.kind]))


def activations_in(trial: Trial) -> list[Activation]:
    """Uses that follow the same parameter are one activation, as in the steps of a recurrence."""
    feeders = _feeders(trial)
    groups: dict[Any, list[tuple[Node, Node]]] = {}
    start = trial.calls[-1].span.stop  # newest first, to pass over what a GELU, say, is made of
    for node in reversed(feeders):
        if node.inputs and node.born < start and (use := _applied(node)):
            kind, z, start = use
            key = kind, trial.parameters[feeders[node]], np.ndim(z.data), np.shape(z.data)[1:]
            groups.setdefault(key, []).append((node, z))
    found = []
    for (kind, after, *_), uses in reversed(groups.items()):
        nodes, inputs = map(list, zip(*reversed(uses), strict=True))
        units = _by_unit(inputs, [feeders[node] for node in nodes])
        found.append(Activation(kind, after, nodes, inputs, units))
    return found


def _feeders(trial: Trial) -> dict[Node, Node]:
    """For each node of the forward pass, the parameter that was the last to act on it."""
    feeders = {leaf: leaf for leaf in trial.parameters}
    for node in trial.order:
        fed = [x for x in node.inputs if x in feeders]
        if fed and node.born in trial.calls[-1].span and np.size(node.data):
            feeders[node] = feeders[max(fed, key=lambda x: (x in trial.parameters, x.born))]
    return feeders


def function_behind(node: Node) -> str | None:
    """The activation, or the softmax, that made `node`."""
    if any(box.name == "softmax" for box in boxes_of(node)):
        return "softmax"
    return use[0] if node.inputs and (use := _applied(node)) else None


def _applied(node: Node) -> tuple[str, Node, int] | None:
    """If an activation made `node`: its name, its input, and the birth number when it began."""
    for box in boxes_of(node):
        if box.module is None and box.name in KINDS:
            return box.name, box.args[0], box.start
    kind = node.op.name
    for z, floor in (node.inputs, node.inputs[::-1]) if kind == "maximum" else ():
        if not floor.requires_grad and not np.any(floor.data):
            return "relu", z, node.born
    return (kind, node.inputs[0], node.born) if kind in KINDS else None


def _by_unit(inputs: list[Node], feeders: list[Node]) -> Array:
    if not np.ndim(inputs[0].data):  # neuron by neuron: each has a parameter of its own
        units: dict[Node, list[float]] = {}
        for z, feeder in zip(inputs, feeders, strict=True):
            units.setdefault(feeder, []).append(z.data)
        return np.array(list(zip(*units.values(), strict=False)))
    shape, widths = inputs[0].data.shape, np.shape(feeders[0].data)[:1]
    has_channels = len(shape) > 3 or (len(shape) == 3 and shape[2:] != widths == shape[1:2])
    arrays = [np.moveaxis(z.data, 1 if has_channels else -1, -1) for z in inputs]
    return np.concatenate([z.reshape(-1, z.shape[-1] if z.ndim > 1 else 1) for z in arrays])
