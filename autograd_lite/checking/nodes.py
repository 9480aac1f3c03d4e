"""A node of the named graph as `check` sees it: in float64, with its uses, and put into words."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..engine.boxes import boxes_of
from ..ops import Elementwise, Kind, joint
from ..ops.table import CONSTANT, NO_PARAMS, arrays, shape_of

Array = np.ndarray[Any, Any]
Gradients = Mapping["Node", Array]


@dataclass(eq=False)
class Edge:
    """One use of a node: it is the `operand` of `user` at `position`."""

    user: Node
    position: int
    operand: Node

    @property
    def other(self) -> Node:
        """The other one of two operands."""
        return self.user.inputs[1 - self.position]

    def share(self, g: Any) -> Array:
        """What the rule gives on this edge, before it is summed to the operand's shape."""
        x = self.user
        return np.asarray(x.op.pull(self.position, arrays, g, x.data, x.args, x.params))

    def spread(self, g: Array) -> Array:
        """The gradient of a reduction, at each element that went into it."""
        x = self.operand.data
        kept = x.sum(self.user.params["axis"], keepdims=True).shape
        return np.broadcast_to(g.reshape(kept), x.shape)


class Node:
    """`edges` lead to its tracked inputs. `str(node)` is its name, or else its expression.

    `born` is its place among the tracked nodes, or else -1.
    An inner step of one of our functions, which the user never sees, has that function's `result`.
    """

    def __init__(self, graph: Any, original: Any, inputs: list[Node], born: int) -> None:
        self.graph, self.original, self.inputs = graph, original, inputs
        self.op, self.params = original.op, getattr(original, "params", NO_PARAMS)
        self.is_tracked, self.box, self.born = born >= 0, original.box, born
        self.name: str | None = graph.named.name(original)
        self.result: Node | None = None
        is_cast = self.is_tracked and not isinstance(self.op, joint.Joint)
        self.data: Any = np.asarray(original.data, float) if is_cast else original.data
        self.shape, self.size = shape_of(self.data), getattr(self.data, "size", 1)
        self.args = [x.data for x in inputs]
        self.slots = [Edge(self, i, x) for i, x in enumerate(inputs)]
        self.edges = [x for x in self.slots if self.is_tracked and x.operand.is_tracked]
        self.uses: list[Edge] = []
        for edge in self.edges:
            edge.operand.uses.append(edge)
        # An operation with several results has one rule for all, which is not taken apart.
        self.is_joint = self.op is joint.part or isinstance(self.op, joint.Joint)
        self.is_elementwise = isinstance(self.op, Elementwise)
        self.is_product = self.op.kind is Kind.PRODUCT
        self.is_rearranging = self.op.kind in (Kind.COPY, Kind.REARRANGE)
        self.is_literal = self.op is CONSTANT and self.size == 1  # a bare number in a formula

    def does(self, *operations: str) -> bool:
        return self.op.name in operations

    @property
    def literal(self) -> float | None:
        return float(np.ravel(self.data)[0]) if self.is_literal else None

    @property
    def users(self) -> list[Node]:
        return [edge.user for edge in self.uses]

    @property
    def behind(self) -> Node:
        """The node itself, or what it is a transpose or a reshape of."""
        node = self
        while node.is_rearranging:
            node = node.inputs[0]
        return node

    @property
    def is_weight(self) -> bool:
        return self.is_tracked and not self.behind.inputs

    @property
    def is_weighing(self) -> bool:
        return self.is_product or (self.does("multiply") and any(x.is_weight for x in self.inputs))

    @property
    def is_unseen(self) -> bool:
        """Whether it is an inner step, and more than one of the user's values rearranged."""
        return bool(self.result and self.behind.result)

    def way_up(self, passes: Callable[[Node, Node], bool] = lambda node, user: True) -> list[Node]:
        """The node, then each only user that the way `passes` to, as far as the first name."""
        way = [node := self]
        while not node.name and len(node.uses) == 1 and passes(node, node.users[0]):
            way.append(node := node.users[0])
        return way

    @property
    def function(self) -> str:
        """The function that the user called to make it, perhaps as one of its inner steps."""
        result = self.result or self
        boxes = (box.name for box in boxes_of(result.original) if box.module is None)
        return str(next(boxes, result.op.name))

    @cached_property
    def expression(self) -> str:
        """The expression that made it, or the call of which it is an inner step."""
        return f"`{self.graph.steps.sketch((self.result or self).original)}`"

    def __str__(self) -> str:
        node = self.behind if self.result and not self.is_unseen else self
        return node.name or (node.expression if node.inputs else "an unnamed input")


def size_of(array: Any) -> float:
    return float(np.abs(array).max(initial=0.0))


def fits_in(shape: tuple[int, ...], room: tuple[int, ...]) -> bool:
    """Whether it broadcasts to `room`."""
    pairs = zip(shape[::-1], room[::-1], strict=False)
    return len(shape) <= len(room) and all(n in (1, full) for n, full in pairs)
