"""The true gradients for one set of numbers, and whether an answer agrees with them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...engine.variable import data_of
from ..nodes import Array
from .nodes import NodeRun
from .pairing import Input
from .program import Program

RTOL, COARSE_RTOL = 1e-6, 1e-4


class Point:
    """One set of numbers, with a random gradient for each output."""

    def __init__(self, program: Program, leaves: Sequence[Any], rng: np.random.Generator) -> None:
        self.program, self.leaves = program, leaves
        self.outs = program.output(leaves)
        draw = np.ones if program.is_last_layer(self.outs) else rng.standard_normal
        self.douts = [np.asarray(draw(x.shape)) for x in self.outs]
        self.is_finite = all(np.isfinite(x).all() for x in self.outs)

    def gives(self, outs: Sequence[Array], rtol: float = 1e-9) -> bool:
        """Whether `outs` are this point's outputs."""
        rtol = max(rtol, COARSE_RTOL * self.program.is_coarse)
        return len(outs) == len(self.outs) and all(
            np.shape(x) == ours.shape and np.all(np.abs(x - ours) <= rtol * largest(ours))
            for x, ours in zip(outs, self.outs, strict=False)
        )

    def slope(self, x: Input, direction: Any) -> tuple[float, float]:
        """A central difference, and how far it may be off, by rounding or for a kink nearby."""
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
        return (rises[0] - rises[1]) / (2 * step), (1.01 * kink + rounding) / step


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
        self._directions = rng.normal(size=(2, *np.shape(point.leaves[x.place])))
        self._slopes, self.doubts = np.transpose([point.slope(x, v) for v in self._directions])
        self.matters = any(abs(self._slopes) > self.doubts)

    def agrees(self, given: Array, rtol: float) -> Array:
        gaps = abs([np.sum(v * given) for v in self._directions] - self._slopes) - self.doubts
        return np.asarray(gaps.max() <= 3 * rtol * np.linalg.norm(given))


def by_nodes(point: Point, run: NodeRun) -> dict[Input, Gradient]:
    if not point.gives([np.asarray(data_of(x)) for x in run.outs]):
        raise ArithmeticError("it gives other numbers there")
    if run.root.requires_grad:
        run.root.backward()
    grads = [np.zeros(x.shape) if x.grad is None else np.array(x.grad) for x in run.leaves.values()]
    if not all(np.isfinite(x).all() for x in grads):
        raise ArithmeticError("its gradient is not finite there")
    # A gradient that is truly zero, as of a bias before a norm, is all rounding.
    rounding = (1e-6 if point.program.is_coarse else 1e-12) * max(map(largest, grads))
    return {x: Gradient(g, rounding + 1e-15) for x, g in zip(run.leaves, grads, strict=True)}


def by_differences(point: Point, x: Input) -> Gradient:
    shape = np.shape(point.leaves[x.place])
    places = np.arange(np.prod(shape)).reshape(shape)
    values, doubts = np.transpose([point.slope(x, places == i) for i in places.flat])
    return Gradient(values.reshape(shape), doubts.reshape(shape))
