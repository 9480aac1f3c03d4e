"""One forward pass and one sweep on a copy of a network, read off layer by layer."""

from __future__ import annotations

import copy
import dataclasses
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import autograd_lite as ag
from autograd_lite import engine

from ..arguments import nodes_behind, nodes_in, value_grid
from ..losses import loss_kind
from ..modules.module import clear_gradients
from ..optimizers.parameters import checked_loss
from ..perceptrons.mlp import Perceptron

Array = NDArray[Any]
PER_SAMPLE = ("z", "a", "slope", "a_grad", "delta")


@dataclass(frozen=True)
class Layer:
    """`slope` is the activation's derivative at z, `a_grad` is ∂E/∂a, and `delta` is ∂E/∂z."""

    z: Array
    a: Array
    slope: Array
    a_grad: Array
    delta: Array
    weight_grad: Array
    bias_grad: Array | None

    def transposed(self) -> Layer:
        return dataclasses.replace(self, **{name: getattr(self, name).T for name in PER_SAMPLE})


@dataclass(frozen=True)
class Signals:
    """One sample is a vector here, and a batch has one sample a row."""

    x: Array
    loss: float
    layers: list[Layer]
    weights: list[Array]
    biases: list[Array | None]
    activations: list[Any]
    loss_function: Any  # without the options of a `partial`

    def inputs(self) -> list[Array]:
        """x and then each layer's a, with one sample a row."""
        return [np.atleast_2d(a) for a in (self.x, *(layer.a for layer in self.layers))]


def function_of(activation: Any) -> Any:
    """The function behind an activation's name. A linear one, too, gives a node of its own."""
    if activation == "linear":
        return operator.pos
    return getattr(ag, activation) if isinstance(activation, str) else activation


def _slope(activation: Any, z: Array) -> Array:
    with ag.no_grad():
        return np.asarray(ag.elementwise_grad(function_of(activation))(z))


def _read(nodes: Any, slot: str) -> Array:
    if grid := value_grid(nodes):
        return np.reshape([getattr(value, slot) for value in grid[1]], grid[0])
    found = getattr(nodes, slot)
    return np.zeros(nodes.shape, nodes.dtype) if found is None else np.array(found)


def _weights(model: Perceptron) -> list[Any]:
    return [
        leaf for layer in model.layers for leaf in nodes_in(layer.weight) + nodes_in(layer.bias)
    ]


def _sweep(error: Any, signals: list[Any], model: Perceptron, twin: Perceptron) -> None:
    """Leave gradients on the twin alone, though a penalty in the loss names the model's weights."""
    ours = {*_weights(twin), *(node for signal in signals for node in nodes_in(signal))}
    before = {node: node.grad for node in nodes_behind(error) - ours if node.requires_grad}
    try:
        clear_gradients(before)
        error.backward()
        for original, leaf in zip(_weights(model), _weights(twin), strict=True):
            if original in before and original.grad is not None:
                leaf.grad = _read(leaf, "grad") + original.grad
    finally:
        for node, grad in before.items():
            node.grad = grad


def measure(model: Perceptron, x: Array, y: Any, loss: Callable[[Any, Any], Any]) -> Signals:
    twin = copy.deepcopy(model).eval()
    for leaf in _weights(twin):
        leaf.requires_grad = True  # a frozen layer has a δ too
    twin.zero_grad()
    with engine.tracking():
        pairs = twin._signals(x)
        error = checked_loss(loss(pairs[-1][1], y))
    _sweep(error, [node for pair in pairs for node in pair], model, twin)

    activations = [twin._activation_of(number) for number in range(1, len(pairs) + 1)]
    layers = []
    for (z, a), layer, activation in zip(pairs, twin.layers, activations, strict=True):
        z_data, delta, a_grad = _read(z, "data"), _read(z, "grad"), _read(a, "grad")
        slope = _slope(activation, z_data)
        if callable(activation) and not np.allclose(a_grad * slope, delta, 1e-4, 0, equal_nan=True):
            slope = np.full_like(slope, np.nan)  # it mixes the neurons, as softmax does
        weight_grad = _read(layer.weight, "grad")
        bias_grad = None if layer.bias is None else _read(layer.bias, "grad")
        layers.append(Layer(z_data, _read(a, "data"), slope, a_grad, delta, weight_grad, bias_grad))
    weights = [_read(layer.weight, "data") for layer in twin.layers]
    biases = [None if layer.bias is None else _read(layer.bias, "data") for layer in twin.layers]
    return Signals(x, error.item(), layers, weights, biases, activations, loss_kind(loss))
