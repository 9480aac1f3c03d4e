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
from autograd_lite.engine.variable import node_of

from ..arguments import nodes_in, value_grid
from ..losses import loss_kind
from ..optimizers.parameters import gradients_behind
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


def _array(part: Any, read: Callable[[Any], Any] = engine.data_of) -> Array:
    """What `read` gives for a `Tensor`, or for each of a nest of `Value`s."""
    grid = value_grid(part)
    return np.reshape(list(map(read, grid[1])), grid[0]) if grid else np.array(read(part))


def measure(model: Perceptron, x: Array, y: Any, loss: Callable[[Any, Any], Any]) -> Signals:
    twin = copy.deepcopy(model).eval()
    for layer in twin.layers:
        for leaf in nodes_in(layer.weight) + nodes_in(layer.bias):
            leaf.requires_grad = True  # a frozen layer has a δ too
    with engine.tracking():
        pairs = twin._signals(x)
        found = gradients_behind(error := loss(pairs[-1][1], y))
    if not found:
        error.backward()  # which says why it has no graph

    def gradient(*parts: Any) -> Array:
        """Of a weight there are two, since a penalty in the loss names the model's own."""
        shares = [
            _array(p, lambda x: found.get(node_of(x), np.zeros(x.shape, x.dtype))) for p in parts
        ]
        return sum(shares[1:], shares[0])

    activations = [twin._activation_of(number) for number in range(1, len(pairs) + 1)]
    layers = []
    for (z, a), ours, theirs, f in zip(pairs, twin.layers, model.layers, activations, strict=True):
        delta, a_grad = gradient(z), gradient(a)
        with ag.no_grad():
            slope = np.asarray(ag.elementwise_grad(function_of(f))(_array(z)))
        if callable(f) and not np.allclose(a_grad * slope, delta, 1e-4, 0, equal_nan=True):
            slope = np.full_like(slope, np.nan)  # it mixes the neurons, as softmax does
        weight_grad = gradient(ours.weight, theirs.weight)
        bias_grad = None if ours.bias is None else gradient(ours.bias, theirs.bias)
        layers.append(Layer(_array(z), _array(a), slope, a_grad, delta, weight_grad, bias_grad))
    weights = [_array(layer.weight) for layer in twin.layers]
    biases = [None if layer.bias is None else _array(layer.bias) for layer in twin.layers]
    return Signals(x, error.item(), layers, weights, biases, activations, loss_kind(loss))
