"""The `pass_back` for any graph: with masks, many indices, an observer, or higher derivatives."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from ..core.graph import Node
from ..core.tensor import unbroadcast
from ..ops import Kind, joint, shapes
from ..ops.table import Variadic, arrays, shape_of
from . import anomalies
from .masks import Mask, Masks, weights
from .modes import mode
from .nodes import parts_of
from .operands import Operand, xp
from .plain import FLOAT64, as_float

# Told of each edge as the sweep crosses it: (node, position of the parent, what that receives).
Observer = Callable[[Any, int, Any], None]

# A root above all the outputs, whose gradient is their seeds. `SELECTED` leaves out their zeros.
SEEDS, SELECTED = (
    Variadic("seed", lambda: None, lambda xp, g, position, args: g[position], listed=False)
    for _ in range(2)
)
# Each index would make a gradient as large as what it reads from. Past so many, they share one.
FEW_INDICES = 8


class GeneralPass:
    """Only `wanted` nodes get a share, if it is given.

    With `lift`, which makes an operand of a node, the rules run on nodes. The gradients are then a
    graph that can be differentiated in its turn.
    """

    def __init__(
        self,
        order: Sequence[Node],
        masks: Masks | None = None,
        wanted: Container[Node] | None = None,
        lift: Callable[[Any], Any] | None = None,
        observer: Observer | None = None,
    ) -> None:
        self._masks, self._wanted, self._lift, self._observer = masks, wanted, lift, observer
        self._origins = mode().origins
        self._is_plain = lift is None and mode().tracer is None
        self._indices: dict[Node, list[Node]] = defaultdict(list)  # by what they read from
        if observer is None and self._origins is None:
            for x in order:
                if x.op is shapes.index:
                    self._indices[x.inputs[0]].append(x)

    def __call__(self, node: Any) -> None:
        op, g, masks = node.op, node.grad, self._masks
        if op is shapes.index and len(indices := self._indices[node.inputs[0]]) > FEW_INDICES:
            return self._pass_together(indices) if node is indices[0] else None
        mask = None if masks is None else masks.of(node)
        if g is node.no_gradient:
            return
        if op is joint.part:
            return self._hand_on(node, mask)
        if isinstance(op, joint.Joint):
            return self._pass_jointly(node)
        out, args = node.data, [x.data for x in node.inputs]
        if self._lift is not None and out is not None:
            out, args = self._lift(node), list(map(self._operand, node.inputs))
        if masks is not None and mask is not None and op.kind is Kind.PRODUCT:
            args = masks.factors(node, mask, args)
        maths = arrays if self._is_plain and type(g) is np.ndarray else xp

        for position, x in enumerate(node.inputs):
            if not x.requires_grad or (self._wanted is not None and x not in self._wanted):
                continue
            share = op.pull(position, maths, g, out, args, node.params)
            if masks is not None and op is SELECTED:
                masks.add(x, Mask(xp.not_equal(share, 0.0)))
            elif masks is not None:
                share = masks.crossed(node, position, mask, share)
            self._deliver(node, position, share, maths)

    def _wants(self, node: Node) -> bool:
        return node.requires_grad and (self._wanted is None or node in self._wanted)

    def _operand(self, node: Node) -> Any:
        return self._lift(node) if self._lift is not None and node.requires_grad else node.data

    def _deliver(self, node: Any, position: int, share: Any, maths: Any) -> None:
        x = node.inputs[position]
        if share.__class__ is not float:
            share = unbroadcast(share, shape_of(x.data), maths.sum)
        if type(share) is np.ndarray and (share is node.grad or share.base is not None):
            share = share.copy()  # no two gradients share memory
        _receive(x, share)
        if self._origins is not None:
            anomalies.check_backward(self._origins, node, xp.detach(share))
        if self._observer is not None and node.op is not SEEDS:
            self._observer(node, position, share)

    def _hand_on(self, node: Any, mask: Mask | None) -> None:
        """Put the gradient of one of several results in its place among the others."""
        [hidden], index = node.inputs, node.params["index"]
        if not self._wants(hidden):
            return
        gs = list(hidden.grad or [None] * len(hidden.data))
        gs[index] = node.grad if gs[index] is None else gs[index] + node.grad
        hidden.grad = tuple(gs)
        if self._masks is not None:
            self._masks.add_part(node, mask)
        if self._observer is not None:
            self._observer(node, 0, node.grad)

    def _pass_jointly(self, node: Any) -> None:
        wanted = list(map(self._wants, node.inputs))
        outs, args = list(node.data), list(map(self._operand, node.inputs))
        if self._lift is not None:
            outs = [self._lift(x) if isinstance(x, Node) else x for x in parts_of(node)]
        op, masks = node.op, self._masks
        if masks is not None and op.masking_rule is not None:
            shares = op.masking_rule(masks, node, outs, args, wanted)
            masks = None
        else:
            shares = op.pull_all(xp, node.grad, outs, args, wanted, node.params)
        for position, share in enumerate(shares):
            if share is None or not wanted[position]:
                continue
            if masks is not None:
                share = masks.crossed_jointly(node, position, share)
            self._deliver(node, position, share.copy() if type(share) is np.ndarray else share, xp)

    def _pass_together(self, indices: list[Any]) -> None:
        """When the sweep has come to the oldest of them, their source gets one share for all."""
        source, masks = indices[0].inputs[0], self._masks
        parts = [x for x in reversed(indices) if x.grad is not x.no_gradient]
        if not parts or not self._wants(source):
            return
        shape = shape_of(source.data)
        numbers = np.arange(math.prod(shape)).reshape(shape)
        places = in_a_row(
            [xp.index(numbers, *(i.data for i in x.inputs[1:]), **x.params) for x in parts]
        )

        def spread(shares: list[Any]) -> Any:
            key = (shapes.INDEX_ARRAY,)
            flat = xp.scatter(in_a_row(shares), places, key=key, shape=(numbers.size,))
            return xp.reshape(flat, shape=shape)

        _receive(source, spread([x.grad for x in parts]))
        if masks is not None and masks.follows(source):
            selected = spread([weights(x, masks.of(x)) for x in parts])
            masks.add(source, Mask(xp.not_equal(selected, 0.0)))


def in_a_row(parts: Sequence[Any]) -> Any:
    """All the elements of `parts` in one vector. Neighbours of one shape take a single step."""
    runs = [list(run) for _, run in itertools.groupby(parts, shape_of)]
    rows = [xp.reshape(xp.stack(*x, axis=0) if x[1:] else x[0], shape=(-1,)) for x in runs]
    bounds = shapes.bounds_of(map(len, rows))
    return xp.concatenate(*rows, axis=0, bounds=bounds) if rows[1:] else rows[0]


def _receive(node: Node, share: Any) -> None:
    total = share if node.grad is node.no_gradient else node.grad + share
    node.grad = like(node, total)


def like(node: Node, gradient: Any) -> Any:
    """`gradient`, which has `node`'s shape, in `node`'s number type."""
    is_node = isinstance(gradient, Operand) and gradient._rank
    is_value = is_node and gradient._node.no_gradient is not None
    if node.no_gradient is not None:
        if gradient.__class__ is float or is_value:
            return gradient
        return xp.item(xp.astype(gradient, dtype=FLOAT64)) if is_node else as_float(gradient)
    dtype = node.data.dtype
    if not isinstance(gradient, Operand):
        return np.asarray(gradient, dtype)
    fits = is_node and not is_value and gradient.dtype == dtype
    return gradient if fits else xp.astype(gradient, dtype=dtype)
