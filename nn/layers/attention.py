"""Attention with several heads, as in a transformer."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import autograd_lite as ag
from autograd_lite.functions.networks import attended, checked_mask

from ..arguments import Seed, cast, generator_from, whole_number
from ..modules.module import Parameter
from .common import projected, refuse, uniform_start
from .dropout import WithDropout
from .linear import Linear


class MultiheadAttention(WithDropout):
    """Each query takes a weighted mean of the values, in `num_heads` ways that share the width.

    Inputs are (length, batch, width), with `batch_first` (batch, length, width), or else one
    sequence (length, width). A boolean mask is True where a query may *not* look.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        *,
        seed: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        self.embed_dim = width = whole_number("embed_dim", embed_dim)
        self.num_heads, self.batch_first = whole_number("num_heads", num_heads), bool(batch_first)
        refuse(self, add_bias_kv=add_bias_kv, add_zero_attn=add_zero_attn)
        refuse(self, kdim=kdim not in (None, width), vdim=vdim not in (None, width))
        if width % num_heads:
            raise ValueError(
                f"The heads share the width, so num_heads must divide embed_dim, but they are "
                f"{num_heads} and {width}."
            )
        generator = generator_from(seed)
        # Xavier's bound, √(6 / (in + out)), for the projections of query, key and value in one.
        self.in_proj_weight = uniform_start(4 * width / 6, generator, dtype)(3 * width, width)
        self.in_proj_bias = Parameter(np.zeros(3 * width), dtype=dtype) if bias else None
        self.out_proj = Linear(width, width, bias=bias, dtype=dtype)
        self.out_proj.weight = uniform_start(width, generator, dtype)(width, width)
        self._start_dropout(dropout, generator)

    def forward(
        self,
        query: Any,
        key: Any,
        value: Any,
        key_padding_mask: Any = None,
        need_weights: bool = True,
        attn_mask: Any = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Any, Any]:
        """The output in the query's shape, and the weights (batch, queries, keys) or None."""
        inputs = [cast(x, self.in_proj_weight.dtype) for x in (query, key, value)]
        time = int(self.batch_first and inputs[0].ndim == 3)
        self._check(time, *(x.shape for x in inputs))
        q, k, v = (self._heads(x, position, time) for position, x in enumerate(inputs))
        mask = self._mask(attn_mask, key_padding_mask, q.shape[:-3], q.shape[-2], k.shape[-2])
        mixed, weights = attended(q, k, v, mask, is_causal, self._dropper)
        output = self.out_proj(ag.reshape(ag.moveaxis(mixed, -2, time), inputs[0].shape))
        if not need_weights:
            return output, None
        return output, ag.mean(weights, -3) if average_attn_weights else weights

    def _check(self, time: int, *shapes: tuple[int, ...]) -> None:
        query, key, value = shapes
        others = {shape[:time] + shape[time + 1 :] for shape in shapes}  # all but the length
        fits = len(query) in (2, 3) and query[-1] == self.embed_dim
        if fits and key == value and len(others) == 1:
            return
        layout = "batch, length" if self.batch_first else "length, batch"
        raise ValueError(
            f"{self!r} takes shape ({layout}, {self.embed_dim}), but got a query of shape {query}, "
            f"a key of shape {key} and a value of shape {value}. Only the query's length may "
            "differ from the others'."
        )

    def _heads(self, x: Any, position: int, time: int) -> Any:
        """The projection at this `position`, in shape (batch, heads, length, a head's width)."""
        rows = slice(position * self.embed_dim, (position + 1) * self.embed_dim)
        x = projected(
            x, *(p[rows] for p in (self.in_proj_weight, self.in_proj_bias) if p is not None)
        )
        shape = (*x.shape[:-1], self.num_heads, self.embed_dim // self.num_heads)
        return ag.moveaxis(ag.reshape(x, shape), time, -2)

    def _mask(
        self, attn_mask: Any, padding: Any, batch: tuple[int, ...], queries: int, keys: int
    ) -> Any:
        """Both masks as one, to add to the scores (batch, heads, queries, keys)."""
        pair, heads = (queries, keys), self.num_heads
        by_head = {pair: pair, (math.prod(batch) * heads, *pair): (*batch, heads, *pair)}
        by_sample = {(*batch, keys): (*batch, 1, 1, keys)}
        total = None
        for name, mask, shapes in (
            ("attn_mask", attn_mask, by_head),
            ("key_padding_mask", padding, by_sample),
        ):
            if mask is None:
                continue
            mask = checked_mask(name, mask, "may not")
            if np.shape(mask) not in shapes:
                raise ValueError(
                    f"{self!r} takes {name} in shape {' or '.join(map(str, shapes))} for these "
                    f"inputs, but got {np.shape(mask)}. Reshape it, or check batch_first."
                )
            mask = ag.reshape(mask, shapes[mask.shape])
            mask = ag.where(mask, -math.inf, 0.0) if mask.dtype == bool else mask
            total = mask if total is None else total + mask
        return total
