"""Dropout, which acts in training mode alone."""

from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite import engine

from ..arguments import Seed, as_floats, generator_from, non_negative, value_grid
from ..modules.module import Module
from .common import Layer


class Dropout(Module):
    """In training, zeroes each element with probability `p` and scales the rest by 1/(1 − p)."""

    def __init__(self, p: float = 0.5, *, seed: Seed = None) -> None:
        self.p = non_negative("The dropout probability p", p, below=1)
        self.generator = generator_from(seed)

    def forward(self, x: Any) -> Any:
        if not self.training or not self.p:
            return x
        if grid := value_grid(x):
            return self._dropped(x, engine.uniform(self.generator, grid[0], np.float64))
        x = as_floats(x)
        return self._dropped(x, engine.uniform(self.generator, x.shape, x.dtype))

    def _dropped(self, x: Any, draws: Any) -> Any:
        if isinstance(x, list | tuple):
            return [self._dropped(*pair) for pair in zip(x, draws, strict=True)]
        kept = ag.astype(draws >= self.p, x.dtype) * (1 / (1 - self.p))
        return x * (engine.as_float(kept) if isinstance(x, ag.Value) else kept)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.p})"


class Dropout2d(Dropout):
    """Dropout of whole channels, since neighbouring pixels would stand in for a dropped one."""

    def forward(self, x: Any) -> Any:
        if (x := as_floats(x)).ndim != 4:
            raise ValueError(
                f"Dropout2d takes (batch, channels, height, width), but got shape {x.shape}. For "
                "one image, pass x[None]."
            )
        if not self.training or not self.p:
            return x
        return self._dropped(x, engine.uniform(self.generator, (*x.shape[:2], 1, 1), x.dtype))


class WithDropout(Layer):
    """A layer that drops inside. Its `dropout` is the probability, as in PyTorch, and may be set.

    Among its attributes, that name holds the `Dropout` itself, or None.
    """

    @property
    def _dropper(self) -> Dropout | None:
        return vars(self)["dropout"]  # type: ignore[no-any-return]

    @property
    def dropout(self) -> float:
        return 0.0 if self._dropper is None else self._dropper.p

    @dropout.setter
    def dropout(self, p: Any) -> None:
        if p is None or isinstance(p, Dropout):
            vars(self)["dropout"] = p
        elif vars(self).get("dropout") is not None:
            vars(self)["dropout"].p = non_negative("dropout", p, below=1)
        else:
            self._start_dropout(p, None)

    def _start_dropout(self, p: float, seed: Seed) -> None:
        p = non_negative("dropout", p, below=1)
        vars(self)["dropout"] = Dropout(p, seed=seed).train(self.training) if p else None
