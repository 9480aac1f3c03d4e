"""What `names=` calls the nodes of a graph. Looking changes nothing, and counts as no use."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Node, topological_order
from ..ops import Op, shapes
from ..reading.pieces import is_round
from .entries import Entry, entries_in

LONGEST_SEQUENCE = 1000  # anything longer is a data set, which is no part of one sample's formulas
# No loss holds a learning rate, though it often equals a penalty's weight.
_STEP_SIZE = re.compile(r"lr\d*|eta|η|step(_size)?|(learning_)?rate", re.IGNORECASE)


class Piece(NamedTuple):
    """Untracked data that is the array `name`, or else `operation` of it, such as `x.T`.

    It `is_guess` if nothing shows that but its numbers: relu(x) equals x while x is positive.
    """

    name: str
    whole: Any
    op: Op | None
    params: dict[str, Any]
    is_guess: bool = False
    operation = property(lambda self: self.op)


class Naming:
    """The names of the nodes behind `root`. Without `names`, their labels serve.

    `names` has each node's names, the best first. `pieces` has the untracked nodes that are a copy,
    a transpose or a slice of something named. `nodes` has them all, each after its inputs.
    `aside` has the named nodes that are not behind `root`. `rates` has the Python floats that may
    be factors in the graph, and `counts` the integers that are among the `lengths` of its axes.
    """

    def __init__(self, root: Node, names: Mapping[str, Any] | None = None) -> None:
        if names is not None and not isinstance(names, Mapping):
            raise TypeError(
                f"names must map names to nodes, but is a {type(names).__name__}. "
                'Pass names=locals(), or a dict such as {"W": W}.'
            )
        computed = [x for x in topological_order(root) if x.inputs]
        self.nodes = list({x: None for node in computed for x in (*node.inputs, node)} or [root])
        self.names: dict[Node, list[str]] = {}
        self.aside: dict[Node, str] = {}
        self.pieces: dict[Node, Piece] = {}
        self.direct: set[str] = set()
        self.lengths = {n for x in self.nodes for n in getattr(x.data, "shape", ())}
        self.rates: dict[str, float] = {}
        self.counts: dict[str, float] = {}
        self._arrays: list[Entry] = []
        self._numbers: dict[tuple[float, bool], str | None] = {}
        if names is None:
            self.names = {x: [str(x.label)] for x in self.nodes if x.label is not None}
        else:
            self._read(entries_in(names))
            self._read_factors(names)
        self._by_name = {name: x for x, own in self.names.items() for name in own}

    def name(self, node: Node) -> str | None:
        """The best name of `node`, or else its label."""
        return self.names[node][0] if node in self.names else node.label

    def node(self, name: str) -> Node | None:
        """The node that has this among its names. Of several with one label, the youngest."""
        return self._by_name.get(name)

    def piece(self, data: Any, origin: Any = None, born: float = math.inf) -> Piece | None:
        """How plain `data`, a copy of `origin`, comes of something named, if that is certain.

        It does not come of a node that was `born` later, as `maximum(x, data)` may equal it.
        """
        if not np.ndim(data) and origin is None:
            # A round Python number is ignored: it may be the 2 of a square.
            name = self._numbers.get((float(data), type(data) is float))
            return None if name is None else Piece(name, data, None, {}, is_round(float(data)))
        for name, array, *_ in self._arrays:
            if (array is origin or array is data) and _equal(array, data):
                return Piece(name, array, None, {})
        if not isinstance(data, np.ndarray) or not _is_telling(data):
            return None
        distinct = {id(x.thing): x for x in reversed(self._arrays)}.values()
        for pieces in (_copies, _rearranged, _slices):
            if found := [(x, piece) for x in distinct for piece in pieces(x, data)]:
                entry, piece = found[0]
                is_view = any(np.may_share_memory(entry.thing, x) for x in (origin, data))
                is_only = len(found) == 1 and entry.born < born
                return piece._replace(is_guess=not is_view) if is_only else None
        return None

    def sources(self, data: Any) -> list[Entry]:
        """The plain arrays that `data` may have been computed from, if its numbers could tell."""
        if not isinstance(data, np.ndarray) or not _is_telling(data):
            return []
        arrays = {id(x.thing): x for x in reversed(self._arrays)}.values()
        sizes = data.size, math.prod(data.shape[:-1])
        return [x for x in reversed(arrays) if x.born < 0 and x.thing.size in sizes]

    def arrays_of_shape(self, shape: tuple[int, ...]) -> list[Entry]:
        """The plain arrays of that shape, whether or not the graph used them."""
        return [x for x in self._arrays if x.born < 0 and x.thing.shape == shape]

    def prefer_series(self) -> None:
        """After `hs.append(h)` in a loop, the last state is `hs[2]`, as the others are `hs[0]`…"""
        series = {own[0].rpartition("[")[0] for x, own in self.names.items() if x.inputs} - {""}
        for own in (own for x, own in self.names.items() if x.inputs):
            own.sort(key=lambda name: name.rpartition("[")[0] not in series)

    def _read_factors(self, names: Mapping[str, Any]) -> None:
        """Halves, ones and twos are left out: every formula has its own."""
        for name, x in names.items():
            if not isinstance(name, str) or name.startswith("_") or _STEP_SIZE.fullmatch(name):
                continue
            if type(x) is int and x > 2 and x in self.lengths:
                self.counts[name] = float(x)
            elif type(x) is float and math.isfinite(x) and x > 0 and x not in (0.25, 0.5, 1, 2, 4):
                self.rates[name] = x

    def _read(self, entries: list[Entry]) -> None:
        present = set(self.nodes)
        labels = Counter(x.label for x in present)
        taken = {entry.name for entry in entries}
        for entry in entries:
            name, thing = entry.name, entry.thing
            if entry.direct:
                self.direct.add(name)
            if isinstance(thing, float | np.number):
                for is_python in {type(thing) is float, not is_round(float(thing))}:
                    key = float(thing), is_python
                    self._numbers[key] = None if key in self._numbers else name
            elif isinstance(thing, Node):
                if thing in present:
                    own = self.names.setdefault(thing, [])
                    label = thing.label if entry.in_module and not own else None
                    if label and labels[label] == 1 and label not in taken:
                        own.append(label)
                    own.append(name)
                    name = own[0]
                else:
                    self.aside.setdefault(thing, name)
                entry, thing = entry._replace(born=thing.born), thing.data
            if isinstance(thing, np.ndarray):
                self._arrays.append(entry._replace(name=name, thing=thing))
        self._name_constants()

    def _name_constants(self) -> None:
        node_names = {name for own in self.names.values() for name in own}
        by_identity = {id(x.thing): x.name for x in reversed(self._arrays)}
        counters = {x for node in self.nodes for x in row_counters(node)}
        overwritten = []
        for node in self.nodes:
            if node.requires_grad or node in self.names:
                continue
            origin = getattr(node, "origin", lambda: None)()
            if node in counters and id(origin) not in by_identity:
                continue
            piece = self.piece(node.data, origin, node.born)
            if id(origin) in by_identity and not _equal(origin, node.data):
                overwritten.append((node, by_identity[id(origin)]))
            elif piece is not None:
                self.pieces[node] = piece
                if piece.op is None and piece.name not in node_names:
                    self.names[node] = [piece.name]
        # An array that has changed since keeps its name, for the numbers that the graph saw.
        seen = {piece.name: piece.whole for piece in self.pieces.values()}
        for node, name in overwritten:
            if name not in node_names and _equal(seen.setdefault(name, node.data), node.data):
                self.names[node] = [name]
                self.pieces[node] = Piece(name, node.data, None, {})


def row_counters(node: Node) -> list[Node]:
    """In `p[np.arange(n), y]`, the index that only counts the rows."""
    if node.op is not shapes.index or len(node.inputs) < 3:
        return []
    sizes = np.shape(node.inputs[0].data)
    return [
        x
        for x in node.inputs[1:]
        if np.size(x.data) in sizes
        and x.data.dtype.kind in "iu"
        and np.array_equal(np.ravel(x.data), np.arange(np.size(x.data)))
    ]


def _equal(array: Any, data: Any) -> bool:
    """Whether `data` is `array`, perhaps cast to floats or to another width."""
    if array.shape != np.shape(data):
        return False
    if np.result_type(data).kind != "f":
        return array.dtype.kind != "f" and np.array_equal(array, data)
    with np.errstate(all="ignore"):
        return np.array_equal(np.asarray(array, np.result_type(data)), data, equal_nan=True)


def _is_telling(data: Any) -> bool:
    """Zeros, or one small whole number, may equal something named by mere chance."""
    if not data.size:
        return False
    first = data.flat[0]
    return bool((data != first).any() or (data.dtype.kind == "f" and first != np.round(first, 4)))


def _copies(entry: Entry, data: Any) -> Iterator[Piece]:
    if _equal(entry.thing, data):
        yield Piece(entry.name, entry.thing, None, {})


def _rearranged(entry: Entry, data: Any) -> Iterator[Piece]:
    name, array = entry.name, entry.thing
    if array.size != data.size:
        return
    if _equal(array.reshape(data.shape), data):
        yield Piece(name, array, shapes.reshape, {"shape": data.shape})
    elif _equal(array.T, data):
        yield Piece(name, array, shapes.transpose, {"axes": tuple(range(array.ndim))[::-1]})


def _slices(entry: Entry, data: Any) -> Iterator[Piece]:
    """One step of a sequence: `xs[t]` or `xs[:, t]`."""
    name, array = entry.name, entry.thing
    for axis in range(array.ndim if data.ndim else 0):
        is_sequence = array.shape[axis] <= LONGEST_SEQUENCE
        if is_sequence and array.shape[:axis] + array.shape[axis + 1 :] == data.shape:
            steps = np.moveaxis(array, axis, 0)
            firsts = steps[(slice(None), *[0] * data.ndim)]
            for t in np.flatnonzero(np.isclose(firsts, data.flat[0])).tolist():
                if _equal(steps[t], data):
                    yield Piece(name, array, shapes.index, {"key": shapes.along(axis, t)})
