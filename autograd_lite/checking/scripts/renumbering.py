"""A graph computed anew from other numbers, and the person's variables as they would then be."""

from typing import Any

import numpy as np

from ... import objects, reading
from ...engine import Value
from ...engine.variable import Variable
from ..conventions import mask_in
from ..key import AnswerKey
from .purity import is_data

SPREAD = 0.05  # enough to undo any coincidence, and little enough to stay in a function's domain


def renumbered(key: AnswerKey, seed: int) -> AnswerKey:
    """Another key, with the weights moved, and such data as would hide a factor or a term."""
    key, rng = AnswerKey(key.root, key.names, *key.precision), np.random.default_rng(seed)
    graph, moved = key.graph.named, set(_movable(key.graph.named))
    for node, before in key.graph.nodes.items():
        old = new = node.data
        if before.edges and (found := mask_in(before)):
            mask, z = found[0].original, before.edges[0].operand.original
            mask.data = found[1](z.data, 0) + np.zeros_like(mask.data)
        if node.inputs:
            new = node.op.compute([x.data for x in node.inputs], getattr(node, "params", {}))
        elif node in moved:
            source = rng if node.requires_grad else np.random.default_rng(seed)  # copies stay equal
            new = old + SPREAD * source.normal(size=np.shape(old)) * np.where(old, old, 1)
        if new is not old and not isinstance(old, tuple):
            new = float(new) if type(old) is float else np.asarray(new, old.dtype)
        node.data = new
    key.set_on(graph)
    return key


def _movable(graph: reading.Graph) -> list[Any]:
    numbers = {id(entry.thing) for entry in graph.given.numbers}
    leaves = [node for node in graph.nodes if not node.inputs]
    named = (x for x in leaves if x in graph.names or id(x.data) in numbers)
    floats = (x for x in named if np.result_type(x.data).kind == "f" and not x.requires_grad)
    featureless = [x for x in floats if np.all(x.data == 0) or np.all(x.data == 1)]
    return featureless + [x for x in leaves if x.requires_grad]


class _Array(np.ndarray):
    """Stands for a `Tensor`, whether or not the person's lines ask for its `.data`."""

    data = property(np.asarray)


class _Number(float):
    data = property(float)


class Variables:
    """Tells which of a person's values are part of this `graph`."""

    def __init__(self, graph: reading.Graph) -> None:
        self._graph = graph
        self._places = {node: i for i, node in enumerate(graph.nodes)}
        self._leaves = _movable(graph) + [x for x in graph.names if not x.inputs]
        self._found: dict[int, tuple[Any, int | None]] = {}

    def _place(self, thing: Any) -> int | None:
        """That of the node that `thing` is, or of the leaf that was made from it."""
        if isinstance(thing, Variable):
            return self._places.get(self._graph.copy_of(thing))  # type: ignore[arg-type]
        if id(thing) not in self._found and isinstance(thing, np.ndarray | float):
            same = (x for x in self._leaves if _is_same(x.data, thing))
            self._found[id(thing)] = thing, next(map(self._places.get, same), None)
        return self._found.get(id(thing), (None, None))[1]

    def holds_a_node(self, thing: Any) -> bool:
        """Whether it is a node or a leaf's data, or holds a node, or nothing but such data."""
        leaves = objects.leaves(thing) if is_data(thing) else []
        known = [x for x in leaves if self._place(x) is not None]
        return any(isinstance(x, Variable) for x in known) or 0 < len(known) == len(leaves)

    def copied(self, thing: Any, other: reading.Graph) -> Any:
        """A copy of `thing`, with the numbers that it has in the `other` copy of the graph."""

        def copy(x: Any) -> Any:
            data = x._settled().data if isinstance(x, Variable) else x
            if (i := self._place(x)) is not None and not _is_same(other.nodes[i].data, data):
                data = other.nodes[i].data
            if isinstance(x, Variable):
                return _Number(data) if isinstance(x, Value) else np.array(data).view(_Array)
            return np.array(data) if isinstance(x, np.ndarray) else data

        return objects.rebuild(thing, map(copy, objects.leaves(thing)))


def _is_same(data: Any, thing: Any) -> bool:
    """Single numbers are equal too often to be told by that."""
    return data is thing or (np.ndim(thing) > 0 and np.array_equal(data, thing))
