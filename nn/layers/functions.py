"""Plain functions as layers, for models that are written as in PyTorch."""

import math
import operator
from typing import Any

import numpy as np

import autograd_lite as ag

from ..arguments import are_separate, as_floats, value_grid
from .common import Layer, refuse


def _one_array(x: Any) -> Any:
    """`x` as it is. `as_floats` refuses a pair such as an LSTM's, and says what to write."""
    return as_floats(x) if are_separate(x) else x


class Activation(Layer):
    """A function of each element. Lists of `Value`s stay such lists, as in a `ScalarMLP`."""

    _of: Any

    def forward(self, x: Any) -> Any:
        if isinstance(x, list | tuple) and value_grid(x):
            return [self.forward(part) for part in x]
        return self._of(_one_array(x))


class ReLU(Activation):
    """max(x, 0)."""

    _of = staticmethod(ag.relu)

    def __init__(self, inplace: bool = False) -> None:
        refuse(self, inplace=inplace)


class LeakyReLU(Activation):
    """x where it is positive, and otherwise `negative_slope` · x."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        refuse(self, inplace=inplace)
        self.negative_slope = float(negative_slope)

    def _of(self, x: Any) -> Any:
        return ag.leaky_relu(x, self.negative_slope)


class Tanh(Activation):
    """tanh x."""

    _of = staticmethod(ag.tanh)


class Sigmoid(Activation):
    """σ(x) = 1 / (1 + e⁻ˣ)."""

    _of = staticmethod(ag.sigmoid)


class GELU(Activation):
    """x · Φ(x), where Φ is the normal distribution function."""

    _of = staticmethod(ag.gelu)

    def __init__(self, approximate: str = "none") -> None:
        refuse(self, approximate=approximate != "none")


class AlongAnAxis(Layer):
    """What `Softmax` and `LogSoftmax` share."""

    _of: Any

    def __init__(self, dim: int | None = None) -> None:
        self.dim = None if dim is None else operator.index(dim)

    def forward(self, x: Any) -> Any:
        if (x := as_floats(x)).ndim > 2 and self.dim is None:
            raise ValueError(
                f"{self!r} got shape {x.shape}, in which the classes could lie along several axes. "
                f"Name one: {type(self).__name__}(dim=-1)."
            )
        return self._of(x, -1 if self.dim is None else self.dim)


class Softmax(AlongAnAxis):
    """eˣ / Σ eˣ along the axis `dim`, which rows of numbers need not name."""

    _of = staticmethod(ag.softmax)


class LogSoftmax(AlongAnAxis):
    """The logarithm of `Softmax`, as `nll_loss` takes it."""

    _of = staticmethod(ag.log_softmax)


class Identity(Layer):
    """Gives its input back. It stands in for a layer, whose arguments it takes and ignores."""

    def __init__(self, *args: Any, **options: Any) -> None:
        pass

    def forward(self, x: Any) -> Any:
        return x


class Flatten(Layer):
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
