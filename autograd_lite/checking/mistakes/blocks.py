"""Finds the functions that a person differentiates whole, boxed or written out in steps."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ...ops import Kind
from ...ops.table import arrays
from ..nodes import Array, Node, fits_in
from ..replay import Rules, nothing, replay

LONGEST = 24  # in nodes
MOST_STAND_INS = 12
SQUASHING = ("sigmoid", "tanh", "relu", "leaky_relu", "softplus", "elu", "gelu", "silu")


class Block:
    """A function from `source` to the last of its `members`, which has the same shape."""

    def __init__(self, source: Node, members: list[Node]) -> None:
        self.source, self.members, self.out = source, members, members[-1]
        self.sums = [x for x in members if x.does("sum")]

    def taken_as(self, rule: Callable[[Array], Any]) -> Rules:
        """Rules by which the source gets what `rule` makes of the result's gradient."""
        first, *others = (e for x in self.members for e in x.edges if e.operand is self.source)
        return {first: lambda step: rule(step.sent[self.out])} | dict.fromkeys(others, nothing)

    def pulled(self, g: Any = 1.0, at: Any = None, constant: Iterable[Node] = ()) -> Array:
        """What the source gets when the result gets `g`, if the source's value were `at`."""
        values = {self.source: at}
        for x in self.members if at is not None else ():
            values[x] = x.op.compute([values.get(y, y.data) for y in x.inputs], x.params)
        rules = {e: lambda step: step.at(values) for x in list(values)[1:] for e in x.edges}
        sent = {x: np.zeros(x.shape) for x in constant} | {self.out: g + np.zeros(self.out.shape)}
        return replay([self.source, *self.members], sent, [rules])[self.source]

    @cached_property
    def slope(self) -> Array:
        return self.pulled()

    @cached_property
    def function(self) -> str | None:
        """Its name, if it has one. `maximum(z, 0)` is a ReLU by any name."""
        z, out = self.source.data, self.out
        if out.does("maximum", "where") and is_relu(self.source, out):
            return "relu"
        if len(self.members) == 1 or (out.box is not None and out.box.module is None):
            return str(out.box.name if self.members[1:] else out.op.name)
        known = (x for x in ("sigmoid", "tanh") if np.allclose(getattr(arrays, x)(z), out.data))
        return next(known, None)

    @property
    def is_activation(self) -> bool:
        """Whether it is a network's usual kind, and no mere power, root or logarithm."""
        chooses = any(x.op.kind in (Kind.EXTREME, Kind.SELECT) for x in self.members)
        return chooses or self.function in SQUASHING


def is_relu(source: Node, out: Node) -> bool:
    return np.array_equal(out.data, np.maximum(source.data, 0))


def is_a_mask(value: Array) -> bool:
    kept = value[value != 0]
    return bool(0 < kept.size < value.size and (kept == kept[0]).all())


def stand_ins(user: Node, right: Node, broadcast: bool = False) -> dict[Node, Hashable]:
    """The values to hand that have the shape of `right`, each with how it is related to `user`.

    With `broadcast`, so may those of a layer with one neuron, which broadcast to that shape.
    """
    near: dict[Node, Hashable] = {x: ("operand", i) for i, x in enumerate(right.inputs)}
    graph, shape = user.graph, right.shape
    start, reach = graph.number[user], max(graph.periods, default=0)

    def is_alike(x: Node) -> bool:
        may_stretch = broadcast and len(x.shape) == len(shape) and x.size > 1 and x.inputs
        fits = fits_in(x.shape, shape) if may_stretch else x.shape == shape
        return fits and np.result_type(x.data).kind == "f" and not x.is_literal

    # Among single numbers, all have the right shape, and one would fit by chance.
    if right.size > 1:
        in_turn = graph.computed[max(start - reach, 0) : start + reach + 1]
        kept = [x for x in in_turn if is_curved(x) or len(x.uses) > 1]
        for x in (*graph.named_near(user, is_alike)[:MOST_STAND_INS], *kept, *graph.before_loop):
            number = graph.number.get(x, graph.before_loop.get(x))
            near.setdefault(x, x if number is None else ("ahead", number - start))
    return {x: kind for x, kind in near.items() if x is not right and is_alike(x)}


def is_curved(node: Node) -> bool:
    """Whether `node` is a function of each element of one operand, and no linear one."""
    if [edge.operand.shape for edge in node.edges] != [node.shape] or node.data.dtype == object:
        return False
    if node.does("divide"):
        return node.inputs[0].is_literal
    is_elementwise = node.is_elementwise or not node.op.is_pure  # a user's own may well be
    return is_elementwise and not node.op.linear and not node.does("multiply")


def activations(nodes: Iterable[Node]) -> Iterator[Block]:
    """Each curved row, and each run of steps that has no input but one: 1 / (1 + exp(−z))."""

    def is_simple(node: Node) -> bool:
        return _is_pointwise(node) and len({edge.operand for edge in node.edges}) == 1

    for node in nodes:
        if is_curved(node):
            yield Block(node.edges[0].operand, [node])
        if node.name or node.box is not None or not all(map(is_simple, node.users)):
            for block in _blocks(node, _is_pointwise):
                if (z := block.source).name or not is_simple(z) or z.box is not None:
                    bends = (is_curved(x) or _forks_at_zero(x, z.data) for x in block.members)
                    if len(block.members) > 1 and any(bends):
                        yield block
                    break


def normalisations(nodes: Iterable[Node]) -> Iterator[Block]:
    """Each function that combines an array with a statistic of itself, as softmax does."""
    for node in nodes:
        sizes = [edge.operand.size for edge in node.edges]
        if node.does("exp") or (len(sizes) == 2 and min(sizes) < max(sizes) == node.size):
            found = _blocks(node, lambda x: x.is_elementwise or x.does("sum", "max", "reshape"))
            yield from (block for block in found if block.sums)


def _forks_at_zero(node: Node, z: Array) -> bool:
    sides = (z > 0, z >= 0, z < 0, z <= 0) if node.does("where") else ()
    return any(np.array_equal(node.args[0], side) for side in sides)


def _is_pointwise(node: Node) -> bool:
    plain = (np.result_type(x.data) for x in node.inputs if not x.is_tracked and not x.is_literal)
    is_one_shape = all(edge.operand.shape == node.shape for edge in node.edges)
    return node.is_elementwise and is_one_shape and all(dtype.kind == "b" for dtype in plain)


def _blocks(out: Node, admits: Callable[[Node], bool]) -> Iterator[Block]:
    """Ever longer blocks that end in `out`. A smaller leaf, such as a gain, is no input of them."""
    members, waiting = list[Node](), {out}
    while waiting and len(members) < LONGEST:
        waiting.remove(node := max(waiting, key=lambda x: x.born))
        if not node.inputs or not admits(node):
            return
        members.append(node)
        waiting.update(x for x in node.inputs if x.is_tracked and (x.inputs or x.size >= out.size))
        if [x.shape for x in waiting] == [out.shape]:
            yield Block(next(iter(waiting)), members[::-1])
