"""A graph as a tree of items: its nodes, in the groups that its calls make."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import pairwise
from math import nextafter
from typing import Any, Literal

from ...core.graph import Node
from ...engine.boxes import Box, boxes_of
from ...ops import TABLE
from ...ops.joint import Joint
from ...ops.table import shape_of
from ...reading.copying import origin_of
from ..operations import OPERAND, title
from .subject import Subject

OfNode = Literal["constant", "input", "parameter", "operation"]
# "results" is one operation with several results, and has no inside to show. A "fold" holds turns.
OfGroup = Literal[
    "graph", "module", "function", "results", "scan", "layer", "neuron", "iteration", "fold"
]


@dataclass(eq=False)
class Item:
    """One `node`, or a group, with its `children`, oldest first, and the `leaves` that it owns.

    A call has a `box`. `layer` numbers a layer, and `turn` a turn of a loop, from 1.
    """

    kind: OfNode | OfGroup
    title: str = ""
    detail: str = ""
    box: Box | None = None
    node: Any = None
    layer: int = 0
    turn: int = 0
    children: list[Item] = field(default_factory=list)
    leaves: list[Item] = field(default_factory=list)

    @property
    def is_group(self) -> bool:
        return self.node is None

    @property
    def is_leaf(self) -> bool:
        return self.kind in ("constant", "input", "parameter")

    @property
    def has_inside(self) -> bool:
        """Whether opening it shows more than the one box that it is when closed."""
        if self.kind == "function":
            return len(self.children) > 1 or self.children[0].has_inside
        return self.is_group and self.kind != "results"

    @cached_property
    def nodes(self) -> list[Any]:
        """Its one node, or the operations of a group, oldest first."""
        if not self.is_group:
            return [self.node]
        return sorted((x for child in self.children for x in child.nodes), key=lambda x: x.born)

    @cached_property
    def arguments(self) -> dict[int, None]:
        """The `id` of each thing that the call was given, also in lists and dicts, in order."""
        return dict.fromkeys(_ids((self.box.args, self.box.options)) if self.box else ())

    @property
    def turns(self) -> list[Item]:
        """Those of the loops that stand directly in it."""
        inner = (child for child in self.children if child.turn)
        return [x for child in inner for x in (child.turns if child.kind == "fold" else [child])]

    def groups(self) -> Iterator[Item]:
        """This group and all within it, outer ones first."""
        yield self
        for child in self.children:
            if child.is_group:
                yield from child.groups()

    def parts(self, closed: Container[Item] = (), nest: Nest = ()) -> Iterator[tuple[Item, Nest]]:
        """Each leaf, operation and `closed` group in it, with the groups around that."""
        for item in (*self.leaves, *self.children):
            if item.is_group and item not in closed:
                yield from item.parts(closed, (*nest, item))
            else:
                yield item, nest

    def gather(self, homes: Mapping[Item, Item]) -> None:
        """Move children into new groups, each of which stands where its first child did."""
        for child, home in homes.items():
            home.children.append(child)
        self.children = list(dict.fromkeys(homes.get(x, x) for x in self.children))


Nest = tuple[Item, ...]  # groups, each within the one before


def shared(first: Nest, second: Nest) -> Nest:
    """Of two nests, the groups that are in both."""
    return tuple(a for a, b in zip(first, second, strict=False) if a is b)


def _ids(x: Any) -> list[int]:
    if type(x) not in (list, tuple, dict):
        return [id(x)]
    return [key for part in (x.values() if type(x) is dict else x) for key in _ids(part)]


def calls_in(graph: Subject) -> Item:
    """A call holds what was born between its start and its last result."""
    operations = graph.computed
    calls: dict[float, Item] = {}
    ends: dict[Item, float] = {}
    for node in operations:
        for box in boxes_of(node):
            if box.start not in calls:
                calls[box.start] = _call(box, graph.paths)
            ends[calls[box.start]] = node.born
        if isinstance(node.op, Joint):
            calls[nextafter(node.born, 0)] = group = Item("results", node.op.name)
            ends[group] = max(part.born for part, _ in graph.uses[node])
        if node.born % 1:  # a step of an opened scan, whose results are copies that come later
            group = calls.setdefault(node.born // 1, Item("scan", "scan"))
            results = (x.born for x, _ in graph.uses[node] if not x.born % 1)
            ends[group] = max(ends.get(group, 0), node.born, *results)

    begun = sorted(calls)
    for first, last in pairwise(operations):
        product = _transposed_product(first, last, graph)
        # No call may start within it.
        if product and bisect(begun, first.born) == bisect(begun, last.born):
            calls[nextafter(first.born, 0)], ends[product] = product, last.born

    starts, stack = sorted(calls, reverse=True), [Item("graph", "whole graph")]
    for node in operations:
        while ends.get(stack[-1], node.born) < node.born:
            stack.pop()
        while starts and starts[-1] < node.born:
            stack[-1].children.append(call := calls[starts.pop()])
            stack.append(call)
        stack[-1].children.append(Item("operation", title(node.op), node=node))
    return stack[0]


def _transposed_product(first: Any, product: Node, graph: Subject) -> Item | None:
    """`x @ W.T` is one step to whoever writes it, and W's gradient has one rule."""
    if product.op is not TABLE["matmul"] or first.op is not TABLE["transpose"]:
        return None
    is_private = [user for user, _ in graph.uses[first]] == [product] and first not in graph.called
    if not is_private or boxes_of(first) or first.params["axes"] != (1, 0):
        return None

    def text(node: Node) -> str:
        if node is first:
            return f"{text(first.inputs[0])}ᵀ"
        name = graph.called.get(node, "")
        return name if name.isalnum() else OPERAND

    return Item("function", "matmul", " @ ".join(map(text, product.inputs)))


def _call(box: Box, paths: Mapping[int, str]) -> Item:
    if box.module is None:
        return Item("function", box.name, box=box)
    path = paths.get(id(box.module()))
    return Item("module", path or box.name, box.name if path else "", box)


def place_leaves(top: Item, graph: Subject) -> None:
    """Put each leaf in the innermost group that holds all its uses, and may call it its own."""
    for group in top.groups():
        group.leaves = []
    nests = {item.node: nest for item, nest in top.parts()}
    for leaf in (x for x in graph.nodes if not x.inputs and x not in graph.folded):
        places = {nests[user] for user, _ in graph.uses[leaf]} or {()}
        if graph.kinds[leaf] == "parameter":  # in a loop, it goes with the first turn
            places = {x for x in places if all(group.turn <= 1 for group in x)} or places
        home = top
        for group in reduce(shared, places):
            if not _owns(group, leaf, graph):
                break
            home = group
        home.leaves.append(Item(graph.kinds[leaf], node=leaf))


def _owns(group: Item, leaf: Node, graph: Subject) -> bool:
    if any(id(x) in group.arguments for x in (leaf, origin_of(leaf)) if x is not None):
        return False
    if graph.kinds[leaf] == "parameter":
        return group.kind not in ("function", "results", "scan")
    if group.kind == "fold":
        return True
    if graph.name(leaf) is not None or group.kind in ("results", "scan"):
        return False
    if group.box is None:
        return group.kind == "iteration" or not shape_of(leaf.data)
    return leaf.born > group.box.start
