"""Finds the functions that a person differentiates whole, boxed or written out in steps."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...ops import Elementwise
from ...reading import Use
from ..graph import Graph, edges_of, is_literal
from ..replay import Array, pulled_through

LONGEST = 24  # in nodes
MOST_STAND_INS = 12


@dataclass(eq=False)
class Block:
    """A function from `source` to the last of its `members`, which has the same shape."""

    source: Any
    members: list[Any]

    @property
    def out(self) -> Any:
        return self.members[-1]

    @property
    def edges(self) -> list[Use]:
        """Those that lead into the source."""
        return [e for x in self.members for e in edges_of(x) if e.operand is self.source]

    @property
    def sums(self) -> list[Any]:
        return [x for x in self.members if x.op.name == "sum"]

    def pulled(self, g: Array, **options: Any) -> Array:
        return pulled_through(self.members, self.source, g, **options)

    @cached_property
    def slope(self) -> Array:
        return self.pulled(np.ones(self.out.data.shape))


def stand_ins(graph: Graph, user: Any, right: Any, broadcast: bool = False) -> dict[Any, Hashable]:
    """The values to hand that have the shape of `right`, each with how it is related to `user`.

    With `broadcast`, so may those of a layer with one neuron, which broadcast to that shape.
    """
    near: dict[Any, Hashable] = {x: ("operand", i) for i, x in enumerate(right.inputs)}
    start, reach = graph.number[user], max(graph.periods, default=0)

    def is_alike(x: Any) -> bool:
        shape, own = np.shape(right.data), np.shape(x.data)
        if broadcast and len(own) == len(shape) and np.size(x.data) > 1 and x.inputs:
            own = tuple(n if size == 1 else size for n, size in zip(shape, own, strict=True))
        return own == shape and np.result_type(x.data).kind == "f" and not is_literal(x)

    # Among single numbers, all have the right shape, and one would fit by chance.
    if np.size(right.data) > 1:
        named = graph.named_near(user, is_alike, MOST_STAND_INS)
        in_turn = graph.computed[max(start - reach, 0) : start + reach + 1]
        kept = [x for x in in_turn if is_curved(x) or len(graph.uses[x]) > 1]
        for x in (*named, *kept, *graph.before_loop):
            number = graph.number.get(x, graph.before_loop.get(x))
            near.setdefault(x, x if number is None else ("ahead", number - start))
    return {x: kind for x, kind in near.items() if x is not right and is_alike(x)}


def is_curved(node: Any) -> bool:
    """Whether `node` is a function of each element of one operand, and no linear one."""
    op, edges = node.op, edges_of(node)
    if len(edges) != 1 or edges[0].operand.data.shape != node.data.shape:
        return False
    if op.name == "divide":
        return edges[0].position == 1 and is_literal(node.inputs[0])
    is_elementwise = isinstance(op, Elementwise) or not op.is_pure  # a user's own may well be
    return is_elementwise and not op.linear and op.name != "multiply" and node.data.dtype != object


def activations(graph: Graph, nodes: Iterable[Any]) -> Iterator[Block]:
    """Each curved row, and each run of steps that has no input but one: 1 / (1 + exp(−z))."""

    def is_simple(node: Any) -> bool:
        return _is_pointwise(node) and len({edge.operand for edge in edges_of(node)}) == 1

    for node in nodes:
        if is_curved(node):
            yield Block(edges_of(node)[0].operand, [node])
        users = [edge.user for edge in graph.uses[node]]
        if node in graph.names or node.box is not None or not all(map(is_simple, users)):
            for block in _blocks(node, _is_pointwise):
                source = block.source
                if source in graph.names or not is_simple(source) or source.box is not None:
                    bends = (is_curved(x) or _forks_at_zero(x, source) for x in block.members)
                    if len(block.members) > 1 and any(bends):
                        yield block
                    break


def normalisations(graph: Graph) -> Iterator[Block]:
    """Each function that combines an array with a statistic of itself, as softmax does."""

    def admits(node: Any) -> bool:
        op = node.op
        return isinstance(op, Elementwise) or op.name in ("sum", "max", "reshape")

    for node in graph.computed:
        sizes = [edge.operand.data.size for edge in edges_of(node)]
        is_joining = len(sizes) == 2 and min(sizes) < max(sizes) == node.data.size
        if is_joining or node.op.name == "exp":
            yield from (block for block in _blocks(node, admits) if block.sums)


def _forks_at_zero(node: Any, source: Any) -> bool:
    if node.op.name != "where":
        return False
    z, condition = source.data, node.inputs[0].data
    return any(np.array_equal(condition, side) for side in (z > 0, z >= 0, z < 0, z <= 0))


def _is_pointwise(node: Any) -> bool:
    return isinstance(node.op, Elementwise) and all(
        x.data.shape == node.data.shape
        if x.requires_grad
        else is_literal(x) or np.result_type(x.data).kind == "b"
        for x in node.inputs
    )


def _blocks(out: Any, admits: Callable[[Any], bool]) -> Iterator[Block]:
    """Ever longer blocks that end in `out`. A smaller leaf, such as a gain, is no input of them."""
    members: list[Any] = []
    waiting = {out}
    while waiting and len(members) < LONGEST:
        node = max(waiting, key=lambda x: x.born)
        if not node.inputs or not admits(node):
            return
        members.append(node)
        waiting.remove(node)
        operands = (edge.operand for edge in edges_of(node))
        waiting.update(x for x in operands if x.inputs or x.data.size >= out.data.size)
        if len(waiting) == 1 and (source := next(iter(waiting))).data.shape == out.data.shape:
            yield Block(source, members[::-1])
