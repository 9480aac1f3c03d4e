"""Layers that standardise their input."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

import autograd_lite as ag
from autograd_lite.engine import data_of

from ..arguments import Seed, as_floats, cast, check_width, non_negative, whole_number
from ..modules.module import Module, Parameter
from .common import Layer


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


class BatchNorm(Layer):
    """What `BatchNorm1d` and `BatchNorm2d` share. They differ in the shapes that they take."""

    _layouts: ClassVar[dict[int, str]]  # by the number of axes
    running_mean: Any = None
    running_var: Any = None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        seed: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        self.num_features = count = whole_number("num_features", num_features)
        self.eps = non_negative("eps", eps)
        self.momentum = None if momentum is None else non_negative("momentum", momentum)
        if self.momentum is not None and self.momentum > 1:
            raise ValueError(f"momentum is the newest batch's share, at most 1, but is {momentum}.")
        self.affine, self.track_running_stats = bool(affine), bool(track_running_stats)
        self.weight = self.bias = None
        if affine:
            self.weight = Parameter(np.ones(count), dtype=dtype)
            self.bias = Parameter(np.zeros(count), dtype=dtype)
        if track_running_stats:
            self.running_mean = ag.Tensor(np.zeros(count), dtype=dtype)
            self.running_var = ag.Tensor(np.ones(count), dtype=dtype)
            self.num_batches_tracked = ag.Tensor(0.0)

    def forward(self, x: Any) -> Any:
        own = self.weight if self.running_mean is None else self.running_mean
        x = as_floats(x) if own is None else cast(x, own.dtype)
        if x.ndim not in self._layouts or x.shape[1] != self.num_features:
            wanted = " or ".join(self._layouts.values()).format(self.num_features)
            raise ValueError(
                f"{self!r} takes shape {wanted}, but got {x.shape}. Put the features second, or "
                "change num_features."
            )
        shape = (self.num_features, *[1] * (x.ndim - 2))  # a vector that lies along axis 1
        if self.training or self.running_mean is None:
            centred, variance = self._by_the_batch(x)
        else:
            centred = x - data_of(self.running_mean).reshape(shape)
            variance = data_of(self.running_var).reshape(shape)
        deviation = ag.sqrt(variance + self.eps)
        if self.weight is None:
            return centred / deviation
        return centred * (ag.reshape(self.weight, shape) / deviation) + ag.reshape(self.bias, shape)

    def _by_the_batch(self, x: Any) -> tuple[Any, Any]:
        """`x` less its mean, and its variance. The running statistics take note of both."""
        axes, count = (0, *range(2, x.ndim)), x.size // self.num_features
        if count < 2:
            raise ValueError(
                f"{self!r} needs more than one number a feature to take a variance, but got shape "
                f"{x.shape}. Choose a batch_size that leaves no last batch of one sample. To run "
                "single samples, use model.predict or model.eval()."
            )
        mean = ag.mean(x, axes, keepdims=True)
        centred = x - mean
        variance = ag.mean(centred * centred, axes, keepdims=True)
        if self.track_running_stats and self.running_mean is not None:
            batches = data_of(self.num_batches_tracked) + 1.0
            share = 1 / batches if self.momentum is None else self.momentum
            for running, new, correction in (
                (self.running_mean, mean, 1.0),
                (self.running_var, variance, count / (count - 1)),
            ):
                new = correction * data_of(new).reshape(-1)
                running.data = (1 - share) * data_of(running) + share * new
            self.num_batches_tracked.data = batches
        return centred, variance


class BatchNorm1d(BatchNorm):
    """Standardises each feature over the batch, and in eval mode by its running statistics."""

    _layouts: ClassVar = {2: "(batch, {0})", 3: "(batch, {0}, length)"}


class BatchNorm2d(BatchNorm):
    """The same for each channel of a batch of images."""

    _layouts: ClassVar = {4: "(batch, {0}, height, width)"}
