"""Layers. Each is its forward formula; the engine's sweep supplies the rest."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import autograd_lite as ag
from autograd_lite import recording

from .arguments import (
    Seed,
    as_array,
    as_floats,
    cast,
    check_width,
    generator_from,
    non_negative,
    one_of,
    value_grid,
    whole_number,
)
from .module import Module, Parameter

# The variance of the normal distribution from which each initialisation draws weights.
VARIANCES: dict[str, Callable[[int, int], float]] = {
    "lecun": lambda n_in, n_out: 1 / n_in,
    "xavier": lambda n_in, n_out: 2 / (n_in + n_out),
    "he": lambda n_in, n_out: 2 / n_in,
}


class Linear(Module):
    """z = W x + b, for one sample or for one a row. `.weight` is (out, in); `.bias` starts at 0."""

    def __init__(
        self,
        n_in: int,
        n_out: int,
        *,
        bias: bool = True,
        init: str = "lecun",
        seed: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        n_in, n_out = whole_number("n_in", n_in), whole_number("n_out", n_out)
        one_of("init", init, VARIANCES)
        deviation = math.sqrt(VARIANCES[init](n_in, n_out))
        weight = generator_from(seed).normal(0.0, deviation, (n_out, n_in))
        self.weight = Parameter(weight, dtype=dtype)
        self.bias = Parameter(np.zeros(n_out), dtype=dtype) if bias else None

    def forward(self, x: Any) -> Any:
        weight, bias = self.weight, self.bias
        x = cast(x, weight.dtype)
        check_width("Linear", weight.shape[1], x.shape)
        return ag.inner(x, weight) if bias is None else ag.affine(x, weight, bias)

    def __repr__(self) -> str:
        n_out, n_in = self.weight.shape
        return f"Linear({n_in}, {n_out}{', bias=False' if self.bias is None else ''})"


class Sequential(Module):
    """Modules and plain functions, such as `ag.relu`, applied one after another."""

    def __init__(self, *layers: Callable[[Any], Any]) -> None:
        for position, layer in enumerate(layers):
            if isinstance(layer, type) or not callable(layer):
                raise TypeError(
                    f"Sequential takes layers and functions, but item {position} is {layer!r}. "
                    "Write Sequential(Linear(2, 8), ag.relu, ...), or Sequential(*layers)."
                )
        self.layers = list(layers)

    def forward(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def __getitem__(self, position: int) -> Any:
        return self.layers[position]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)

    def __repr__(self) -> str:
        names = (getattr(layer, "__name__", repr(layer)) for layer in self.layers)
        return f"Sequential({', '.join(names)})"


class Dropout(Module):
    """In training, zeroes each element with probability `p` and scales the rest by 1/(1 − p)."""

    def __init__(self, p: float = 0.5, *, seed: Seed = None) -> None:
        self.p = non_negative("The dropout probability p", p, below=1)
        self.generator = generator_from(seed)

    def forward(self, x: Any) -> Any:
        if not self.training or not self.p:
            return x
        if grid := value_grid(x):
            return self._dropped(x, recording.uniform(self.generator, grid[0], np.float64))
        x = as_floats(x)
        return self._dropped(x, recording.uniform(self.generator, x.shape, x.dtype))

    def _dropped(self, x: Any, draws: Any) -> Any:
        if isinstance(x, list | tuple):
            return [self._dropped(*pair) for pair in zip(x, draws, strict=True)]
        kept = ag.astype(draws >= self.p, x.dtype) * (1 / (1 - self.p))
        return x * (recording.as_float(kept) if isinstance(x, ag.Value) else kept)

    def __repr__(self) -> str:
        return f"Dropout({self.p})"


class LayerNorm(Module):
    """Gives each sample's `width` features mean 0 and variance 1, then scales and shifts them."""

    def __init__(self, width: int, *, eps: float = 1e-5, dtype: DTypeLike = np.float64) -> None:
        width = whole_number("width", width)
        self.eps = non_negative("eps", eps)
        self.weight = Parameter(np.ones(width), dtype=dtype)
        self.bias = Parameter(np.zeros(width), dtype=dtype)

    def forward(self, x: Any) -> Any:
        x = cast(x, self.weight.dtype)
        check_width("LayerNorm", self.weight.size, x.shape)
        centred = x - ag.mean(x, -1, keepdims=True)
        variance = ag.mean(centred * centred, -1, keepdims=True)
        return centred / ag.sqrt(variance + self.eps) * self.weight + self.bias

    def __repr__(self) -> str:
        return f"LayerNorm({self.weight.size})"


class Embedding(Module):
    """A table of `count` vectors, looked up by integers. They start standard normal."""

    def __init__(
        self, count: int, width: int, *, seed: Seed = None, dtype: DTypeLike = np.float64
    ) -> None:
        shape = whole_number("count", count), whole_number("width", width)
        self.weight = Parameter(generator_from(seed).standard_normal(shape), dtype=dtype)

    def forward(self, indices: Any) -> Any:
        indices, count = as_array(indices), len(self.weight)
        if indices.dtype.kind not in "iu":
            raise TypeError(
                f"Embedding takes integer indices, but got {indices.dtype}. "
                "Pass a NumPy integer array: indices.astype(int)."
            )
        recording.require(
            (indices >= 0) & (indices < count),
            f"Embedding got an index outside 0…{count - 1}. Renumber the items, or add rows.",
        )
        return self.weight[indices]

    def __repr__(self) -> str:
        return f"Embedding{self.weight.shape}"
