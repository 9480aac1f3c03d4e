"""Plain functions as layers, for models that are written as in PyTorch."""

import math
import operator
from typing import Any

import numpy as np

import autograd_lite as ag

from ..arguments import are_separate, as_floats, value_grid
from ..modules.module import Module
from .common import described, refuse


def _one_array(x: Any) -> Any:
    """`x` as it is. `as_floats` refuses a pair such as an LSTM's, and says what to write."""
    return as_floats(x) if are_separate(x) else x


class Activation(Module):
    """A function of each element. Lists of `Value`s stay such lists, as in a `ScalarMLP`."""

    def _of(self, x: Any) -> Any:
        raise NotImplementedError

    def forward(self, x: Any) -> Any:
        if isinstance(x, list | tuple) and value_grid(x):
            return [self.forward(part) for part in x]
        return self._of(_one_array(x))

    def __repr__(self) -> str:
        return described(self)


class ReLU(Activation):
    """max(x, 0)."""

    def __init__(self, inplace: bool = False) -> None:
        refuse(self, inplace=inplace)

    def _of(self, x: Any) -> Any:
        return ag.relu(x)


class LeakyReLU(Activation):
    """x where it is positive, and otherwise `negative_slope` · x."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        refuse(self, inplace=inplace)
        self.negative_slope = float(negative_slope)

    def _of(self, x: Any) -> Any:
        return ag.leaky_relu(x, self.negative_slope)

    def __repr__(self) -> str:
        return described(self, negative_slope=0.01)


class Tanh(Activation):
    """tanh x."""

    def _of(self, x: Any) -> Any:
        return ag.tanh(x)


class Sigmoid(Activation):
    """σ(x) = 1 / (1 + e⁻ˣ)."""

    def _of(self, x: Any) -> Any:
        return ag.sigmoid(x)


class GELU(Activation):
    """x · Φ(x), where Φ is the normal distribution function."""

    def __init__(self, approximate: str = "none") -> None:
        refuse(self, approximate=approximate != "none")

    def _of(self, x: Any) -> Any:
        return ag.gelu(x)


class AlongAnAxis(Module):
    """What `Softmax` and `LogSoftmax` share."""

    def __init__(self, dim: int | None = None) -> None:
        self.dim = None if dim is None else operator.index(dim)

    def _axis(self, x: Any) -> int:
        if self.dim is None and x.ndim > 2:
            raise ValueError(
                f"{self!r} got shape {x.shape}, in which the classes could lie along several axes. "
                f"Name one: {type(self).__name__}(dim=-1)."
            )
        return -1 if self.dim is None else self.dim

    def __repr__(self) -> str:
        return described(self, dim=None)


class Softmax(AlongAnAxis):
    """eˣ / Σ eˣ along the axis `dim`, which rows of numbers need not name."""

    def forward(self, x: Any) -> Any:
        return ag.softmax(x := as_floats(x), self._axis(x))


class LogSoftmax(AlongAnAxis):
    """The logarithm of `Softmax`, as `nll_loss` takes it."""

    def forward(self, x: Any) -> Any:
        return ag.log_softmax(x := as_floats(x), self._axis(x))


class Identity(Module):
    """Gives its input back. It stands in for a layer, whose arguments it takes and ignores."""

    def __init__(self, *args: Any, **options: Any) -> None:
        pass

    def forward(self, x: Any) -> Any:
        return x

    def __repr__(self) -> str:
        return described(self)


class Flatten(Module):
    """Joins the axes from `start_dim` to `end_dim`. By default each sample becomes one row."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = operator.index(start_dim), operator.index(end_dim)

    def forward(self, x: Any) -> Any:
        shape = np.shape(_one_array(x))
        first, last = (i + len(shape) if i < 0 else i for i in (self.start_dim, self.end_dim))
        if not 0 <= first <= last < len(shape):
            raise ValueError(
                f"Flatten joins the axes from {self.start_dim} to {self.end_dim}, which an input "
                f"of shape {shape} does not have. Pass a batch, or change start_dim."
            )
        joined = math.prod(shape[first : last + 1])
        return ag.reshape(x, (*shape[:first], joined, *shape[last + 1 :]))

    def __repr__(self) -> str:
        return described(self, start_dim=1, end_dim=-1)
