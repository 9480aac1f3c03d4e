"""The true gradients for one set of numbers, and whether an answer agrees with them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...engine.variable import data_of
from .nodes import NodeRun
from .pairing import Input
from .program import Array, Program

RTOL, COARSE_RTOL = 1e-6, 1e-4


class Slope(NamedTuple):
    """A central difference, and how far it may be off, by rounding or for a kink nearby."""

    value: float
    doubt: float


class Point:
    """One set of numbers, with a random gradient for each output."""

    def __init__(self, program: Program, leaves: Sequence[Any], rng: np.random.Generator) -> None:
        self.program, self.leaves = program, leaves
        self.outs = program.output(leaves)
        if program.is_last_layer(self.outs):
            self.douts = [np.ones(x.shape) for x in self.outs]
        else:
            self.douts = [np.asarray(rng.normal(size=x.shape)) for x in self.outs]
        self.is_finite = all(np.isfinite(x).all() for x in self.outs)

    def gives(self, outs: Sequence[Array], rtol: float = 1e-9) -> bool:
        """Whether `outs` are this point's outputs."""
        rtol = max(rtol, COARSE_RTOL * self.program.is_coarse)
        return len(outs) == len(self.outs) and all(
            np.shape(x) == ours.shape and np.all(np.abs(x - ours) <= rtol * largest(ours))
            for x, ours in zip(outs, self.outs, strict=False)
        )

    def slope(self, x: Input, direction: Any) -> Slope:
        is_coarse, old = self.program.is_coarse, self.leaves[x.place]
        step = (2e-3 if is_coarse else 1e-6) * float(np.clip(largest(old), 0.1, 10))
        rises, leaves = [], list(self.leaves)
        for sign in (1, -1):
            leaves[x.place] = old + sign * step * direction
            outs = zip(self.program.output(leaves), self.outs, self.douts, strict=True)
            rises.append(sum(float(np.sum((new - out) * dout)) for new, out, dout in outs))
        size = sum(np.linalg.norm(x * y) for x, y in zip(self.outs, self.douts, strict=True))
        rounding = (3e-7 if is_coarse else 1e-14) * float(size + is_coarse * 0.1 + 1e-2)
        kink = abs(rises[0] + rises[1]) / 2
        return Slope((rises[0] - rises[1]) / (2 * step), (1.01 * kink + rounding) / step)


def largest(x: Any) -> float:
    return float(np.max(np.abs(x), initial=0.0, where=np.isfinite(x)))


class Gradient:
    """A true gradient, each of whose numbers may be off by its `doubt`."""

    def __init__(self, numbers: Array, doubt: Any) -> None:
        self.numbers, self._doubt, self._size = numbers, doubt, largest(numbers)
        self.matters = bool(np.any(np.abs(numbers) > doubt))

    def agrees(self, given: Array, rtol: float) -> Array:
        """Element by element."""
        return np.asarray(np.abs(given - self.numbers) <= rtol * self._size + self._doubt)


class Probes:
    """Slopes along two random directions: a quick test, which shows no single element."""

    numbers = None

    def __init__(self, point: Point, x: Input, rng: np.random.Generator) -> None:
        directions = rng.normal(size=(2, *np.shape(point.leaves[x.place])))
        self._slopes = [(v, point.slope(x, v)) for v in directions]
        self.doubt = max(slope.doubt for _, slope in self._slopes)
        self.matters = any(abs(slope.value) > slope.doubt for _, slope in self._slopes)

    def agrees(self, given: Array, rtol: float) -> Array:
        allowed = 3 * rtol * np.linalg.norm(given)
        gaps = [abs(np.sum(v * given) - slope.value) - slope.doubt for v, slope in self._slopes]
        return np.asarray(np.max(gaps) <= allowed)


def by_nodes(point: Point, wanted: Sequence[Input], run: NodeRun) -> dict[Input, Gradient]:
    if not point.gives([np.asarray(data_of(x)) for x in run.outs]):
        raise ArithmeticError("it gives other numbers there")
    if run.root.requires_grad:
        run.root.backward()
    grads = [np.zeros(x.shape) if x.grad is None else np.array(x.grad) for x in run.leaves]
    if not all(np.isfinite(x).all() for x in grads):
        raise ArithmeticError("its gradient is not finite there")
    # A gradient that is truly zero, as of a bias before a norm, is all rounding.
    rounding = (1e-6 if point.program.is_coarse else 1e-12) * max(map(largest, grads))
    return {x: Gradient(g, rounding + 1e-15) for x, g in zip(wanted, grads, strict=True)}


def by_differences(point: Point, x: Input) -> Gradient:
    shape = np.shape(point.leaves[x.place])
    size = int(np.prod(shape))
    slopes = [point.slope(x, (np.arange(size) == i).reshape(shape)) for i in range(size)]
    values, doubts = np.array(slopes).T
    return Gradient(values.reshape(shape), doubts.reshape(shape))
