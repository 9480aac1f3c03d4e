"""Ways to fill a parameter in place, with PyTorch's names and defaults. Each returns it.

A weight is (out, in, *kernel). Those that draw take a `seed`, or else follow `nn.manual_seed`.
"""

import math
from typing import Any, TypeVar

import numpy as np

import autograd_lite as ag

from .arguments import Seed, generator_from, non_negative, one_of

__all__ = [
    "calculate_gain",
    "constant_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

Filled = TypeVar("Filled")

_LINEAR = ("linear", "conv1d", "conv2d", "conv_transpose2d", "sigmoid")
_GAINS = dict.fromkeys(_LINEAR, 1.0) | {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 0.75}


def constant_(tensor: Filled, val: Any) -> Filled:
    """Fill with `val`."""
    _shape(tensor)
    with ag.no_grad():
        tensor[...] = val  # type: ignore[index]
    return tensor


def zeros_(tensor: Filled) -> Filled:
    """Fill with 0."""
    return constant_(tensor, 0.0)


def ones_(tensor: Filled) -> Filled:
    """Fill with 1."""
    return constant_(tensor, 1.0)


def normal_(tensor: Filled, mean: float = 0.0, std: float = 1.0, *, seed: Seed = None) -> Filled:
    """Draw from the normal distribution."""
    std = non_negative("std", std)
    return constant_(tensor, generator_from(seed).normal(mean, std, _shape(tensor)))


def uniform_(tensor: Filled, a: float = 0.0, b: float = 1.0, *, seed: Seed = None) -> Filled:
    """Draw evenly from `a` to `b`."""
    if not a <= b:
        raise ValueError(f"uniform_ draws from a up to b, but they are {a} and {b}. Swap them.")
    return constant_(tensor, generator_from(seed).uniform(a, b, _shape(tensor)))


def xavier_normal_(tensor: Filled, gain: float = 1.0, *, seed: Seed = None) -> Filled:
    """Normal, with variance gain² · 2 / (fan_in + fan_out)."""
    return normal_(tensor, 0.0, _xavier(tensor, gain), seed=seed)


def xavier_uniform_(tensor: Filled, gain: float = 1.0, *, seed: Seed = None) -> Filled:
    """Uniform, with variance gain² · 2 / (fan_in + fan_out)."""
    bound = math.sqrt(3) * _xavier(tensor, gain)
    return uniform_(tensor, -bound, bound, seed=seed)


def kaiming_normal_(
    tensor: Filled,
    a: float = 0.0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    *,
    seed: Seed = None,
) -> Filled:
    """Normal, with variance gain² / fan. `a` is a leaky ReLU's slope."""
    return normal_(tensor, 0.0, _kaiming(tensor, a, mode, nonlinearity), seed=seed)


def kaiming_uniform_(
    tensor: Filled,
    a: float = 0.0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    *,
    seed: Seed = None,
) -> Filled:
    """Uniform, with variance gain² / fan. `a` is a leaky ReLU's slope."""
    bound = math.sqrt(3) * _kaiming(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, seed=seed)


def orthogonal_(tensor: Filled, gain: float = 1.0, *, seed: Seed = None) -> Filled:
    """Orthonormal rows, or columns if those are fewer, times `gain`."""
    columns, rows = _fans(tensor)["fan_in"], _shape(tensor)[0]
    q, r = np.linalg.qr(generator_from(seed).normal(size=sorted((rows, columns), reverse=True)))
    q = q * np.sign(np.diag(r))  # without which some directions would be likelier than others
    return constant_(tensor, gain * (q.T if rows < columns else q).reshape(_shape(tensor)))


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that makes up for what an activation takes from the variance."""
    one_of("nonlinearity", nonlinearity, (*_GAINS, "leaky_relu"))
    slope = 0.01 if param is None else param
    return _GAINS.get(nonlinearity, math.sqrt(2 / (1 + slope**2)))


def _shape(tensor: Any) -> tuple[int, ...]:
    if not isinstance(tensor, ag.Tensor | np.ndarray):
        cure = "The layer may have been built with bias=False." if tensor is None else ""
        raise TypeError(
            f"nn.init fills a Tensor or an array, such as layer.weight, but got "
            f"{type(tensor).__name__}. {cure}".strip()
        )
    return tuple(tensor.shape)


def _fans(tensor: Any) -> dict[str, int]:
    if len(shape := _shape(tensor)) < 2:
        raise ValueError(
            f"This start is for a weight, with at least two axes, but got shape {shape}. Fill a "
            "bias with nn.init.zeros_."
        )
    return {"fan_in": math.prod(shape[1:]), "fan_out": shape[0] * math.prod(shape[2:])}


def _xavier(tensor: Any, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_fans(tensor).values()))


def _kaiming(tensor: Any, a: float, mode: str, nonlinearity: str) -> float:
    one_of("mode", mode, fans := _fans(tensor))
    return calculate_gain(nonlinearity, a) / math.sqrt(fans[mode])
