"""The nodes of a long training run. The graph is the same, but its numbers wait to be read.

So native code can take many operations in one go, and makes only the arrays that are needed. An
inner node's gradient waits too: a sweep hands on only what the leaves are to get.
"""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.backward import sweep
from ..core.graph import Node
from ..ops import Op, elementwise, joint
from ..ops.table import Params, quietly
from .general_pass import SEEDS, GeneralPass
from .lazy import Lazy, Piece, layout_of, lazily, signature_of
from .masks import Masks
from .nodes import ArrayNode, array_node
from .ownership import is_held
from .tally import MOST_NODES, Tally, tallies


class DeferredNode(ArrayNode):
    """Its `data` is that of `lazy`, until the user is lent an array or assigns one."""

    __slots__ = ("_data", "_grad", "lazy")

    def __init__(self, data: Any, *how: Any) -> None:
        super().__init__(data, *how)
        self.lazy: Any = None  # as in a copy

    @property  # type: ignore[misc]
    def data(self) -> Any:
        return self.lazy.computed() if self._data is None else self._data

    @data.setter
    def data(self, data: Any) -> None:
        self._data = data

    @property
    def outline(self) -> Any:
        return self.lazy.signature.outline if self._data is None else self._data

    @property  # type: ignore[misc]
    def grad(self) -> Any:
        if type(self._grad) is _Sweep:
            self._grad = self._grad.inner_gradients[self.lazy]
        return self._grad

    @grad.setter
    def grad(self, grad: Any) -> None:
        self._grad = grad


def warm_tally(args: Sequence[Any]) -> Tally | None:
    """That of the first among these operands which is tracked and has one."""
    for x in args:
        if type(node := getattr(x, "_node", None)) is DeferredNode and node.inputs and node.lazy:
            return node.lazy.tally
        if (tally := tallies.get(id(x))) and x._node.requires_grad and tally.is_warm():
            return tally
    return None


def _is_deferred(node: Any) -> bool:
    return type(node) is DeferredNode and bool(node.inputs and node.lazy)


def deferred(op: Op, inputs: tuple[Any, ...], params: Params, tally: Tally) -> Any:
    """The node for an operation, or None if that cannot wait."""
    args = list(map(_as_it_is_now, inputs))
    if None in args:
        return None
    if op is elementwise.power and type(exponent := args[1].value) is float:
        args[1] = Lazy(exponent, exponent)  # its rule and its kernel depend on the number
    if (signature := signature_of(op, params, args)) is None:
        return None
    node = DeferredNode(None, True, op, inputs)
    node.params, node.lazy = params, lazily(signature, args, tally)
    return node


def deferred_parts(hidden: DeferredNode) -> list[Any]:
    """A node for each float among several results, as `parts_of` gives."""
    lazy, parts = hidden.lazy, []
    hidden.data = np.fromiter(lazy.value, object, len(lazy.value))
    for index, result in enumerate(lazy.value):
        if result.dtype.kind != "f":
            parts.append(result.copy())
            continue
        parts.append(node := DeferredNode(None, True, joint.part, (hidden,)))
        node.params = {"index": index}
        node.lazy = lazily(signature_of(joint.part, node.params, [lazy]), [lazy], lazy.tally)
    return parts


def _as_it_is_now(node: Any) -> Lazy | None:
    """The numbers of `node`, safe from later writes. While they stay, so does the result."""
    if type(node) is DeferredNode and node._data is None:
        return node.lazy
    if type(data := node.data) is not np.ndarray:
        return Lazy(data, None) if type(data) is float and not node.requires_grad else None
    earlier = node.lazy if _is_deferred(node) else getattr(node, "snapshot", lambda: None)()
    if earlier is not None and _are_same(earlier.value, data):
        return earlier
    del data
    # Whoever wants to write into a read-only array takes a copy first.
    array = node.data.copy("K") if is_held(node) else node.data
    array.setflags(write=False)
    node.snapshot = weakref.ref(lazy := Lazy(array, layout_of(array)))
    return lazy


def _are_same(x: Any, y: Any) -> bool:
    if x is y or x is None:
        return x is y
    return bool(x.flat[:8].tobytes() == y.flat[:8].tobytes() and x.tobytes() == y.tobytes())


class DeferredPass:
    """A `pass_back` that takes each stretch of deferred nodes in one go, if it is compiled."""

    def __init__(self, order: Sequence[Node]) -> None:
        computed = [node for node in order if node.inputs]
        stretches = [list(nodes) for _, nodes in itertools.groupby(computed, _is_deferred)]
        self._stretches = {nodes[-1]: nodes for nodes in stretches}
        self._pass_back: Callable[[Node], None] | None = None
        self.stored = [node for node in order if not node.inputs]  # whose gradients do not wait

    def __call__(self, node: Node) -> None:
        if nodes := self._stretches.get(node):
            self._pass_back = None
            if not (_is_deferred(node) and len(nodes) <= MOST_NODES and _swept_natively(nodes)):
                self._pass_back = GeneralPass(nodes)
                self.stored += nodes
        if self._pass_back is not None:
            self._pass_back(node)


def _swept_natively(nodes: list[Any]) -> bool:
    inside, outside = {node: node.lazy for node in nodes}, {}
    for node in nodes:
        for x, arg in zip(node.inputs, node.lazy.args, strict=True):
            if x.requires_grad and inside.get(x) is not arg:
                outside[arg] = x
    if not inside.keys().isdisjoint(outside.values()):  # its array was edited before a use
        return False
    seeds = {node.lazy: node._grad for node in reversed(nodes) if node._grad is not None}
    if not seeds:
        return False
    kept = [x for x in reversed(inside.values()) if not x.depth]
    for x in (*seeds, *kept):  # the last first, which takes all the rest with it
        x.computed()
    piece = Piece(list(inside.values()))
    whole = _Sweep(piece, seeds, list(outside))
    purpose = [len(seeds), *map(piece.places.__getitem__, (*seeds, *outside))]
    shares = piece.natively(purpose, list(seeds.values()), whole.shares, kept)
    if shares is None:
        return False
    for node in nodes[:-1]:
        node._grad = whole
    for x, share in zip(outside.values(), shares, strict=True):
        if share is not None:
            x.grad = share if x.grad is None else np.asarray(x.grad + share)
    return True


class _Sweep:
    """A backward pass over a `piece`, from the `seeds` to the `ends`, which lie outside it."""

    def __init__(self, piece: Piece, seeds: dict[Lazy, Any], ends: list[Lazy]) -> None:
        self._piece, self._seeds, self._ends = piece, seeds, ends

    def shares(self, values: dict[Lazy, Any], *seeds: Any) -> list[Any]:
        gradients = self._gradients(values, seeds, lambda order: None)
        return [gradients[x] for x in self._ends]

    @functools.cached_property
    def inner_gradients(self) -> dict[Lazy, Any]:
        values = {x: x.computed() for x in self._piece.places}
        return quietly(self._gradients, values, list(self._seeds.values()), Masks)  # type: ignore[no-any-return]

    def _gradients(self, values: dict[Lazy, Any], seeds: Any, masks: Any) -> dict[Lazy, Any]:
        """Those of a graph that is built anew around these `values`."""
        nodes = {x: array_node(value, False) for x, value in values.items()}
        for x in self._piece.steps:
            nodes[x].op, nodes[x].params = x.signature.op, x.signature.params
            nodes[x].inputs = tuple(map(nodes.__getitem__, x.args))
        order: list[Any] = [nodes[x] for x in (*self._ends, *self._piece.steps)]
        for node in order:
            node.requires_grad = True
        order.append(array_node(None, True, SEEDS, tuple(nodes[x] for x in self._seeds)))
        sweep(order, seeds, GeneralPass(order, masks(order)))
        return {x: node.grad for x, node in nodes.items()}
