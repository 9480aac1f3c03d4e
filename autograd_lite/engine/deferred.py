"""The nodes of a long training run. The graph is the same, but its numbers wait to be read.

So native code can take many operations in one go, and makes only the arrays that are needed. An
inner node's gradient waits too: a sweep hands on only what the leaves are to get.
"""

from __future__ import annotations

import functools
import itertools
import math
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.backward import sweep
from ..core.graph import Node
from ..ops import Op, elementwise, joint
from ..ops.table import Params, quietly
from .general_pass import SEEDS, GeneralPass
from .lazy import SHORTEST, Lazy, Piece, layout_of, lazily, outline_of
from .masks import Masks
from .nodes import ArrayNode, array_node
from .ownership import is_held
from .tally import MOST_NODES, Tally, tallies

# A graph holds the weights as they were. So a list of losses would hold a copy for every step.
MOST_OPEN = 32
_latest: deque[weakref.ref[_Sweep]] = deque()


class DeferredNode(ArrayNode):
    """Its `data` is that of `lazy`, until the user is lent an array or assigns one."""

    __slots__ = ("lazy", "outline")
    _data: Any = vars(Node)["data"]  # the core's slots, which the properties hide
    _grad: Any = vars(Node)["grad"]
    lazy: Lazy

    def __new__(cls, *how: Any) -> Any:
        """A copy is an ordinary node."""
        return ArrayNode(*how)

    @property
    def data(self) -> Any:
        return self.lazy.computed() if self._data is None else self._data

    @data.setter
    def data(self, data: Any) -> None:
        self._data = data
        self.outline = data if data.dtype.hasobject else outline_of(layout_of(data))

    @property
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
        if type(node := getattr(x, "_node", None)) is DeferredNode and node.inputs:
            return node.lazy.tally
        if (tally := tallies.get(id(x))) and x._node.requires_grad and tally.is_warm():
            return tally
    return None


def deferred(op: Op, inputs: tuple[Any, ...], params: Params, tally: Tally) -> Any:
    """The node for an operation, or None if that cannot wait."""
    args = []
    for x in inputs:
        if type(x) is DeferredNode and x._data is None:
            args.append(x.lazy)
        elif type(x.data) is np.ndarray:
            args.append(_as_it_is_now(x))
        elif type(x.data) is float and not x.requires_grad:
            # The rule and the kernel of a power depend on its exponent, so that is fixed.
            args.append(Lazy(x.data, x.data if op is elementwise.power and args else None))
        else:
            return None
    lazy = lazily(op, args, params, tally)
    return lazy and _node(lazy, op, inputs, params)


def deferred_parts(hidden: DeferredNode) -> list[Any]:
    """A node for each float among several results, as `parts_of` gives."""
    whole, parts = hidden.lazy, []
    hidden.data = np.fromiter(whole.value, object, len(whole.value))
    for index, result in enumerate(whole.value):
        lazy = lazily(joint.part, [whole], params := {"index": index}, whole.tally)
        is_float = result.dtype.kind == "f"
        parts.append(_node(lazy, joint.part, (hidden,), params) if is_float else result.copy())
    return parts


def _node(lazy: Any, op: Op, inputs: tuple[Any, ...], params: Params) -> DeferredNode:
    node = object.__new__(DeferredNode)
    node._data = node._grad = node.label = node.box = None
    node.op, node.inputs, node.params = op, inputs, params
    node.lazy, node.born, node.outline = lazy, lazy.born, lazy.signature.outline
    node.requires_grad = True
    return node


def _as_it_is_now(node: Any) -> Lazy:
    """The array of `node`, safe from later writes. While its numbers stay, so does the result."""
    earlier = node.snapshot() if hasattr(node, "snapshot") else getattr(node, "lazy", None)
    if earlier and earlier.born == node.born and _are_same(earlier.value, node.data):
        return earlier  # type: ignore[no-any-return]
    # Whoever wants to write into a read-only array takes a copy first.
    array = node.data.copy("K") if is_held(node) else node.data
    array.setflags(False)
    lazy = Lazy(array, layout_of(array))
    node.snapshot, lazy.born = weakref.ref(lazy), node.born
    return lazy


def _are_same(x: Any, y: Any) -> bool:
    return x is y or x.tobytes() == y.tobytes()


_is_deferred = DeferredNode.__instancecheck__


class DeferredPass:
    """A `pass_back` that takes each stretch of deferred nodes in one go, if it is compiled."""

    def __init__(self, order: Sequence[Node]) -> None:
        computed = [node for node in order if node.inputs]
        stretches = [list(nodes) for _, nodes in itertools.groupby(computed, _is_deferred)]
        if _is_deferred(computed[-1]):
            stretches[-1:] = _with_its_end_apart(stretches[-1])
        self._stretches = {nodes[-1]: nodes for nodes in stretches}
        self._pass_back: Callable[[Node], None] | None = None
        self.unchecked: list[Node] = []  # those whose gradients may hold a NaN

    def __call__(self, node: Node) -> None:
        if nodes := self._stretches.get(node):
            self._pass_back = None
            may_be_native = _is_deferred(node) and len(nodes) <= MOST_NODES
            if not (may_be_native and _swept_natively(nodes)):
                self._pass_back = GeneralPass(nodes)
                self.unchecked += nodes + [x for y in nodes for x in y.inputs if not x.inputs]
        if self._pass_back is not None:
            self._pass_back(node)


def _with_its_end_apart(nodes: list[Any]) -> list[list[Any]]:
    """A loss often branches on its numbers. Each branch should not compile a whole network anew."""
    if len(nodes) < 32:
        return [nodes]
    are_heavy = [x.lazy.signature.seconds > SHORTEST or x.op is joint.part for x in nodes]
    cut = max((i + 1 for i, is_heavy in enumerate(are_heavy) if is_heavy), default=0)
    return [part for part in (nodes[:cut], nodes[cut:]) if part]


def _swept_natively(nodes: list[Any]) -> bool:
    inside, outside = {node: node.lazy for node in nodes}, {}
    for node in nodes:
        if not node.lazy.args:  # it was settled
            return False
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
        if x.value is None:
            x.computed()
    piece = Piece(list(inside.values()))
    whole = _Sweep(piece, seeds, list(outside))
    purpose = [len(seeds), *map(piece.places.__getitem__, (*seeds, *outside))]
    shares = piece.natively(purpose, list(seeds.values()), whole.shares, kept)
    if shares is None or np.isnan(shares.pop()):
        return False
    for node in nodes[:-1]:
        node._grad = whole
    _latest.append(weakref.ref(whole))
    if len(_latest) > MOST_OPEN and (oldest := _latest.popleft()()):
        oldest.settle()
    for x, share in zip(outside.values(), shares, strict=True):
        if share is not None:
            x.grad = share if x.grad is None else np.asarray(x.grad + share)
    return True


def _room(lazies: Sequence[Lazy]) -> int:
    return sum(math.prod(x.layout[0]) for x in lazies if type(x.layout) is tuple)


class _Sweep:
    """A backward pass over a `piece`, from the `seeds` to the `ends`, which lie outside it."""

    def __init__(self, piece: Piece, seeds: dict[Lazy, Any], ends: list[Lazy]) -> None:
        self._piece, self._seeds, self._ends = piece, seeds, ends
        self._args = [x.args for x in piece.steps]  # another sweep may settle some of the steps

    def shares(self, values: dict[Lazy, Any], *seeds: Any) -> list[Any]:
        """The gradient of each end, and then the sum of them all, in which a NaN would show."""
        shares = list(map(self._gradients(values, seeds, lambda order: None).get, self._ends))
        return [*shares, sum(np.sum(x) for x in shares if x is not None)]

    @functools.cached_property
    def inner_gradients(self) -> dict[Lazy, Any]:
        values = {x: x.computed() for x in self._piece.places}
        return quietly(self._gradients, values, list(self._seeds.values()), Masks)  # type: ignore[no-any-return]

    def settle(self) -> None:
        """Compute all that waits, if the weights for it take more room than the results would."""
        steps = self._piece.steps
        if _room(self._ends) <= 2 * _room(steps):
            return
        self.inner_gradients = {x: self.inner_gradients[x] for x in steps}
        for x in steps:
            x.args, x.depth = (), 0
        del self._piece, self._ends, self._args

    def _gradients(self, values: dict[Lazy, Any], seeds: Any, masks: Any) -> dict[Lazy, Any]:
        """Those of a graph that is built anew around these `values`."""
        nodes = {x: array_node(value, False) for x, value in values.items()}
        for x, args in zip(self._piece.steps, self._args, strict=True):
            nodes[x].op, nodes[x].params = x.signature.op, x.signature.params
            nodes[x].inputs = tuple(map(nodes.__getitem__, args))
        order: list[Any] = [nodes[x] for x in (*self._ends, *self._piece.steps)]
        for node in order:
            node.requires_grad = True
        order.append(array_node(None, True, SEEDS, tuple(nodes[x] for x in self._seeds)))
        sweep(order, seeds, GeneralPass(order, masks(order)))
        return {x: node.grad for x, node in nodes.items()}
