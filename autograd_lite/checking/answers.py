"""The person's numbers for one node."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..engine.variable import Variable
from .nodes import Array, Gradients, Node


@dataclass(eq=False)
class Answer:
    """The array `given` for one node, or for a list of `Value`s that stands for one array.

    `title` is what the person called it. It is None if the place was left empty.
    """

    name: str
    title: str
    nodes: list[Node]
    shape: tuple[int, ...]
    given: Any = None
    is_float32: bool = False
    source: Any = None  # the person's own object
    family: Sequence["Answer"] = ()  # such as W1, W2 and W3, if they were given in reverse order

    def gather(self, gradients: Gradients) -> Array:
        if len(self.nodes) == 1:
            return gradients[self.nodes[0]].reshape(self.shape)
        return np.reshape([gradients[node] for node in self.nodes], self.shape)

    def spread(self, array: Array) -> dict[Node, Array]:
        parts = np.reshape(array, (len(self.nodes), *self.nodes[0].shape))
        return {node: parts[i, ...] for i, node in enumerate(self.nodes)}

    @cached_property
    def truth(self) -> Array:
        return self.gather(self.nodes[0].graph.truth)

    @cached_property
    def fitted(self) -> Any:
        """In its node's shape, if it has that, or is a vector written as a row or as a column."""
        if (x := self.given) is None or x.shape == self.shape:
            return x
        sizes = {x.size, max(x.shape, default=1), max(self.shape, default=1), self.truth.size}
        is_vector = len(sizes) == 1 and (min(x.ndim, len(self.shape)) < 2 or x.size == 1)
        return x.reshape(self.shape) if is_vector else None

    @cached_property
    def turned(self) -> Any:
        """Its transpose, if only that has its node's shape."""
        if self.fitted is not None or np.ndim(self.given) < 2:
            return None
        return next((x for x in (self.given.mT, self.given.T) if x.shape == self.shape), None)

    @cached_property
    def numbers(self) -> Any:
        """What can be compared with the truth, or None: it has that shape, and is finite."""
        x = self.turned if self.fitted is None else self.fitted
        return x if x is not None and np.isfinite(x).all() else None

    def equals(self, other: "Answer") -> bool:
        a, b = self.given, other.given
        if a is None or b is None:
            return a is b
        return a.shape == b.shape and np.allclose(a, b, 1e-12, 0, equal_nan=True)


def in_order(answers: Sequence[Answer]) -> list[Answer]:
    """With each family such as W1, W2, W3 that was given in reverse order put right."""
    families: dict[str, list[Answer]] = {}
    for answer in answers:
        families.setdefault(re.sub(r"[\d⁰¹²³⁴⁵⁶⁷⁸⁹₀-₉]+", "#", answer.name), []).append(answer)
    mended: dict[Answer, Answer] = {}
    for family in families.values():
        pairs = zip(family, family[::-1], strict=True)
        turned = {x: replace(x, given=y.given, family=family) for x, y in pairs}
        is_reversed = _is_parallel(turned[family[0]]) and not _is_parallel(family[0])
        if is_reversed and all(x.fitted is not None for x in turned.values()):
            mended |= turned
    return [mended.get(x, x) for x in answers]


def _is_parallel(answer: Answer) -> bool:
    if (given := answer.fitted) is None or not (truth := answer.truth).any():
        return False
    cosine = np.vdot(given, truth) / np.linalg.norm(given) / np.linalg.norm(truth)
    # One number, or two, are parallel to almost anything.
    return bool(abs(cosine) > 0.9995 and truth.size > 2) or np.allclose(given, truth, 2e-3, 0)


def plain(given: Any) -> Any:
    """The numbers of a node or of PyTorch's tensor. Anything else stays as it is."""
    if isinstance(given, Variable):
        return given._settled().data
    if hasattr(type(given), "detach") and hasattr(given, "element_size"):
        narrow = given.is_floating_point() and given.element_size() < 8
        return np.array(given.tolist(), np.float32 if narrow else None)
    return given
