"""The multilayer perceptron: zˡ = Wˡ aˡ⁻¹ + bˡ and aˡ = σ(zˡ), layer after layer."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import autograd_lite as ag
from autograd_lite.engine.variable import node_of

from ..arguments import Seed, generator_from, one_of, whole_number
from ..layers import Linear
from ..modules.module import Module
from .notation import label

Activation = str | Callable[[Any], Any]

# But for "linear", each name is a function of the engine.
RELU_AND_KIN = ("relu", "leaky_relu", "elu", "gelu", "silu", "softplus")
ACTIVATIONS = ("linear", "sigmoid", "tanh", "sin", *RELU_AND_KIN)


class Perceptron(Module):
    """What `MLP` and `ScalarMLP` share. They differ in how a layer holds its numbers."""

    def __init__(
        self,
        sizes: Sequence[int],
        *,
        activation: Activation = "sigmoid",
        output: Activation | None = None,
        bias: bool = True,
        init: str | None = None,
        seed: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        if not isinstance(sizes, Iterable) or len(sizes := list(sizes)) < 2:
            raise ValueError(
                f"sizes lists the width of the input and of each layer, such as [2, 16, 1], but "
                f"is {sizes!r}."
            )
        sizes = [whole_number("Each size", size) for size in sizes]
        self.activation = _by_name("activation", activation)
        if output is None:
            output = "sigmoid" if self.activation == "sigmoid" else "linear"
        self.output = _by_name("output", output)
        if init is None:
            init = "he" if self.activation in RELU_AND_KIN else "lecun"
        generator = generator_from(seed)
        self.layers: list[Any] = [
            self._adopt(Linear(*pair, bias=bias, init=init, seed=generator, dtype=dtype), number)
            for number, pair in enumerate(pairwise(sizes), start=1)
        ]

    def _adopt(self, layer: Linear, number: int) -> Module:
        """A fresh `layer` in this network's form, with its parameters labelled."""
        raise NotImplementedError

    def _signals(self, x: Any) -> list[tuple[Any, Any]]:
        """Each layer's z and a, as labelled nodes. With a linear activation they are one node."""
        raise NotImplementedError

    def _activation_of(self, number: int) -> Activation:
        return self.output if number == len(self.layers) else self.activation

    def _activate(self, z: Any, number: int, *neuron: int) -> Any:
        """The a that layer `number` makes of `z`. Both get their labels."""
        activation = self._activation_of(number)
        if isinstance(activation, str):
            a = z if activation == "linear" else getattr(ag, activation)(z)
        else:
            a = activation(z)
        a.label = label("a", number, *neuron)
        z.label = label("z", number, *neuron)
        return a

    def _sizes(self) -> list[int]:
        return [len(self.layers[0].weight[0]), *(len(layer.weight) for layer in self.layers)]

    def forward(self, x: Any) -> Any:
        return self._signals(x)[-1][1]

    def __repr__(self) -> str:
        options = f"activation={self.activation!r}, output={self.output!r}"
        return f"{type(self).__name__}({self._sizes()}, {options})"


class MLP(Perceptron):
    """A fully connected network. `sizes` starts with the input's width; `.layers` are `Linear`s.

    An activation is a name or a function. By default a sigmoid network ends in a sigmoid and any
    other ends linear, and `init` is "he" for ReLU and its kin, else "lecun".
    """

    def _adopt(self, layer: Linear, number: int) -> Module:
        layer.weight.label = label("W", number)
        if layer.bias is not None:
            layer.bias.label = label("b", number)
        return layer

    def _signals(self, x: Any) -> list[tuple[Any, Any]]:
        signals = []
        for number, layer in enumerate(self.layers, start=1):
            z = layer(x)
            if number == 1 and isinstance(z, ag.Tensor):
                operands = node_of(z).inputs
                if operands and operands[0].op.name == "constant":
                    operands[0].label = "x"
            x = self._activate(z, number)
            signals.append((z, x))
        return signals


def _by_name(role: str, activation: Activation) -> Activation:
    """`activation`, by name if it has one, so that `ag.relu` gets the same defaults as "relu"."""
    if not callable(activation):
        one_of(f"{role}, unless it is a function,", activation, ACTIVATIONS)
        return activation
    name = getattr(activation, "__name__", "")
    return name if name in ACTIVATIONS and activation is getattr(ag, name, None) else activation
