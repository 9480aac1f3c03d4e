"""Vectors that are looked up by number."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import autograd_lite as ag
from autograd_lite import engine

from ..arguments import Seed, as_array, generator_from, whole_number
from ..modules.module import Module, Parameter


class Embedding(Module):
    """A table of `count` vectors, looked up by integers. They start standard normal.

    The one at `padding_idx` starts as zeros, and gets no gradient.
    """

    padding_idx: int | None = None

    def __init__(
        self,
        count: int,
        width: int,
        padding_idx: int | None = None,
        *,
        seed: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        shape = whole_number("count", count), whole_number("width", width)
        table = generator_from(seed).standard_normal(shape)
        if padding_idx is not None:
            if whole_number("padding_idx", padding_idx, least=-count) >= count:
                raise ValueError(f"padding_idx must be below {count}, but is {padding_idx}.")
            self.padding_idx = int(padding_idx % count)
            table[padding_idx] = 0.0
        self.weight = Parameter(table, dtype=dtype)

    def forward(self, indices: Any) -> Any:
        indices, count = as_array(indices), len(self.weight)
        if indices.dtype.kind not in "iu":
            raise TypeError(
                f"Embedding takes integer indices, but got {indices.dtype}. "
                "Pass a NumPy integer array, since a Tensor holds floats: indices.astype(int)."
            )
        engine.require(
            (indices >= 0) & (indices < count),
            f"Embedding got an index outside 0…{count - 1}. Renumber the items, or add rows.",
        )
        rows = self.weight[indices]
        if self.padding_idx is None:
            return rows
        return ag.where(ag.expand_dims(indices == self.padding_idx, -1), rows.detach(), rows)

    def __repr__(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{type(self).__name__}({len(self.weight)}, {self.weight.shape[1]}{padding})"
