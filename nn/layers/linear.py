"""The fully connected layer, and how its weights start."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..arguments import Seed, cast, check_width, generator_from, one_of, whole_number
from ..modules.module import Module, Parameter
from .common import projected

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
        x = cast(x, (weight := self.weight).dtype)
        if x.ndim > 2 and x.shape[-1] != weight.shape[1] == math.prod(x.shape[1:]):
            raise ValueError(
                f"{self!r} takes {weight.shape[1]} features along the last axis, but got shape "
                f"{x.shape}. Put nn.Flatten() before it."
            )
        check_width("Linear", weight.shape[1], x.shape)
        return projected(x, weight, self.bias)

    def __repr__(self) -> str:
        n_out, n_in = self.weight.shape
        return f"Linear({n_in}, {n_out}{', bias=False' if self.bias is None else ''})"
