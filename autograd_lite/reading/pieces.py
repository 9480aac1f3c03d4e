"""Untracked data that comes of something named: a copy, a transpose, or one step of a sequence."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Node
from ..ops import Op, shapes
from ..ops.table import NO_PARAMS, Params, quietly
from .entries import Entry

LONGEST_SEQUENCE = 1000  # anything longer is a data set, which is no part of one sample's formulas


class Piece(NamedTuple):
    """The array `name`, or else `op` of it, such as `x.T`.

    It `is_guess` if nothing shows that but its numbers: relu(x) equals x while x is positive.
    """

    name: str
    whole: Any
    op: Op | None = None
    params: Params = NO_PARAMS
    is_guess: bool = False

    def __str__(self) -> str:
        if self.op is None:
            return f"copy of {self.name}"
        if self.op is shapes.index:
            *before, step = self.params["key"]
            return f"{self.name}[{':, ' * len(before)}{step}]"
        return f"{self.name}.T" if "axes" in self.params else f"{self.name}, reshaped"


def is_round(number: float) -> bool:
    """Whether a person may have typed it."""
    return not math.isfinite(number) or float(f"{number:.9g}") == number


class Given:
    """The named `arrays`, with the data of named nodes among them, and the named `numbers`."""

    def __init__(self, arrays: Sequence[Entry], numbers: Sequence[Entry]) -> None:
        self.arrays, self.numbers = arrays, numbers
        self.distinct = list({id(x.thing): x for x in reversed(arrays)}.values())[::-1]
        self.by_identity = {id(x.thing): x for x in self.distinct}
        # By value, and by whether a Python float may stand for it. None: several have that value.
        self._by_value: dict[tuple[float, bool], str | None] = {}
        for name, x, *_ in numbers:
            # A round Python number is ignored: it may be the 2 of a square.
            if isinstance(x, np.number) or (type(x) is float and not is_round(x)):
                for is_python in {type(x) is float, not is_round(float(x))}:
                    key = float(x), is_python
                    self._by_value[key] = None if key in self._by_value else name

    def piece(self, data: Any, origin: Any = None, born: float = math.inf) -> Piece | None:
        """How plain `data`, a copy of `origin`, comes of something named, if that is certain.

        It does not come of a node that was `born` later, as `maximum(x, data)` may equal it.
        """
        if not getattr(data, "ndim", 0) and origin is None:
            name = self._by_value.get((float(data), type(data) is float))
            return None if name is None else Piece(name, data, is_guess=is_round(float(data)))
        for entry in filter(None, map(self.by_identity.get, (id(origin), id(data)))):
            if is_cast_of(entry.thing, data):
                return Piece(entry.name, entry.thing)
        if not self.distinct or not isinstance(data, np.ndarray) or not is_telling(data):
            return None
        for pieces in (_copies, _rearranged, _slices):
            if found := [(x, y) for x in self.distinct for y in pieces(x.name, x.thing, data)]:
                entry, piece = found[0]
                is_view = any(np.may_share_memory(entry.thing, x) for x in (origin, data))
                is_only = len(found) == 1 and entry.born < born
                return piece._replace(is_guess=not is_view) if is_only else None
        return None

    def plain(self) -> list[Entry]:
        """The arrays that are no node's data, whether or not the graph used them."""
        return [x for x in self.distinct if x.born < 0]


def row_counters(node: Node) -> list[Node]:
    """In `p[np.arange(n), y]`, the index that only counts the rows."""
    if node.op is not shapes.index or len(node.inputs) < 3:
        return []
    sizes = np.shape(node.inputs[0].data)
    indices = (x for x in node.inputs[1:] if np.size(x.data) in sizes and x.data.dtype.kind in "iu")
    return [x for x in indices if np.array_equal(np.ravel(x.data), np.arange(np.size(x.data)))]


def is_cast_of(array: Any, data: Any) -> bool:
    """Whether `data` is `array`, perhaps cast to floats or to another width."""
    if array.shape != np.shape(data):
        return False
    if np.result_type(data).kind != "f":
        return array.dtype.kind != "f" and np.array_equal(array, data)
    return np.array_equal(quietly(np.asarray, array, np.result_type(data)), data, equal_nan=True)


def is_telling(data: Any) -> bool:
    """Zeros, or one small whole number, may equal something named by mere chance."""
    first = data.flat[0] if data.size else 0
    return bool((data != first).any() or (data.dtype.kind == "f" and first != np.round(first, 4)))


def _copies(name: str, array: Any, data: Any) -> list[Piece]:
    return [Piece(name, array)] if is_cast_of(array, data) else []


def _rearranged(name: str, array: Any, data: Any) -> Iterator[Piece]:
    if array.size == data.size and is_cast_of(array.reshape(data.shape), data):
        yield Piece(name, array, shapes.reshape, {"shape": data.shape})
    elif is_cast_of(array.T, data):
        yield Piece(name, array, shapes.transpose, {"axes": tuple(range(array.ndim))[::-1]})


def _slices(name: str, array: Any, data: Any) -> Iterator[Piece]:
    """One step of a sequence: `xs[t]` or `xs[:, t]`."""
    for axis in range(array.ndim if data.ndim else 0):
        is_sequence = array.shape[axis] <= LONGEST_SEQUENCE
        if is_sequence and array.shape[:axis] + array.shape[axis + 1 :] == data.shape:
            steps = np.moveaxis(array, axis, 0)
            firsts = steps[(slice(None), *[0] * data.ndim)]
            for t in np.flatnonzero(np.isclose(firsts, data.flat[0])).tolist():
                if is_cast_of(steps[t], data):
                    yield Piece(name, array, shapes.index, {"key": shapes.along(axis, t)})
