"""A graph as a tree of groups: the calls that its boxes record, and its labelled layers."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import nextafter
from typing import Any, Literal

from ...core.graph import Node
from ...engine.boxes import Box, boxes_of
from ...ops import TABLE
from ...ops.joint import Joint
from ...ops.table import shape_of
from ...reading.copying import origin_of
from ..operations import OPERAND
from .layers import delta_name
from .subject import Subject

# "results" is one operation with several results, and has no inside to show. A "fold" holds turns.
Kind = Literal[
    "graph", "module", "function", "results", "scan", "layer", "neuron", "iteration", "fold"
]


@dataclass(eq=False)
class Group:
    """`children` are operations and groups, oldest first. `leaves` are those that it alone uses.

    `layer` numbers a layer, and `turn` a turn of a loop, from 1.
    """

    kind: Kind
    title: str
    detail: str = ""
    box: Box | None = None
    layer: int = 0
    turn: int = 0
    children: list[Item] = field(default_factory=list)
    leaves: list[Node] = field(default_factory=list)

    @cached_property
    def operations(self) -> list[Node]:
        return [node for child in self.children for node in operations_in(child)]

    @cached_property
    def arguments(self) -> list[Any]:
        """All that the call was given, out of its lists and dicts."""
        return [] if self.box is None else list(_flat((self.box.args, self.box.options)))

    @cached_property
    def argument_ids(self) -> set[int]:
        return set(map(id, self.arguments))

    def groups(self) -> Iterator[Group]:
        """This group and all within it, outer ones first."""
        yield self
        for child in self.children:
            if isinstance(child, Group):
                yield from child.groups()


Item = Node | Group


def operations_in(item: Item) -> list[Node]:
    return item.operations if isinstance(item, Group) else [item]


def shared(first: Sequence[Group], second: Sequence[Item]) -> tuple[Group, ...]:
    """Of two lists of nested groups, those that are in both."""
    return tuple(a for a, b in zip(first, second, strict=False) if a is b)


def _flat(x: Any) -> Iterator[Any]:
    if type(x) in (list, tuple, dict):
        for part in x.values() if type(x) is dict else x:
            yield from _flat(part)
    else:
        yield x


def calls_in(graph: Subject) -> Group:
    """A call holds what was born between its start and its last result."""
    operations = graph.computed
    calls: dict[float, Group] = {}
    ends: dict[Group, float] = {}
    for node in operations:
        for box in boxes_of(node):
            if box.start not in calls:
                calls[box.start] = _call(box, graph.paths)
            ends[calls[box.start]] = node.born
        if isinstance(node.op, Joint):
            calls[nextafter(node.born, 0)] = group = Group("results", node.op.name)
            ends[group] = max(part.born for part, _ in graph.uses[node])
        if node.born % 1:  # a step of an opened scan, whose results are copies that come later
            group = calls.setdefault(node.born // 1, Group("scan", "scan"))
            results = (x.born for x, _ in graph.uses[node] if not x.born % 1)
            ends[group] = max(ends.get(group, 0), node.born, *results)

    begun = sorted(calls)
    for first, last in pairwise(operations):
        product = _transposed_product(first, last, graph)
        # No call may start within it.
        if product and bisect(begun, first.born) == bisect(begun, last.born):
            calls[nextafter(first.born, 0)], ends[product] = product, last.born

    starts, stack = sorted(calls, reverse=True), [Group("graph", "whole graph")]
    for node in operations:
        while ends.get(stack[-1], node.born) < node.born:
            stack.pop()
        while starts and starts[-1] < node.born:
            stack[-1].children.append(call := calls[starts.pop()])
            stack.append(call)
        stack[-1].children.append(node)
    return stack[0]


def _transposed_product(first: Any, product: Node, graph: Subject) -> Group | None:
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

    return Group("function", "matmul", " @ ".join(map(text, product.inputs)))


def _call(box: Box, paths: Mapping[int, str]) -> Group:
    if box.module is None:
        return Group("function", box.name, box=box)
    path = paths.get(id(box.module()))
    return Group("module", path or box.name, box.name if path else "", box)


def add_layers(group: Group, layers: Mapping[Node, int]) -> None:
    """Gather each labelled layer, within the outermost call that holds more than that layer."""
    children: dict[Item, None] = {}
    found: dict[int, Group] = {}
    for child in group.children:
        number, *others = {layers.get(node, 0) for node in operations_in(child)}
        if number and not others and not _is_whole_model(child, group):
            if number not in found:
                found[number] = Group("layer", f"layer {number}", layer=number)
            found[number].children.append(child)
            child = found[number]
        elif isinstance(child, Group) and child.kind == "module":
            add_layers(child, layers)
        children[child] = None
    group.children = list(children)


def add_neurons(top: Group, graph: Subject) -> None:
    """Gather each labelled z with the unnamed steps that serve it alone."""
    for group in list(top.groups()):
        neuron_of: dict[Item, Group] = {}
        for child in (x for x in reversed(group.children) if not isinstance(x, Group)):
            users = {neuron_of.get(user) for user, _ in graph.uses[child]}
            if delta_name(child, graph):
                neuron_of[child] = Group("neuron", "weighted sum")
            elif child not in graph.called and len(users) == 1 and (neuron := users.pop()):
                neuron_of[child] = neuron
        for step in reversed(neuron_of):
            neuron_of[step].children.append(step)
        group.children = list(dict.fromkeys(neuron_of.get(x, x) for x in group.children))


def _is_whole_model(child: Item, parent: Group) -> bool:
    """Whether `child` is a module of one layer, whose own frame goes around the layer's."""
    if not isinstance(child, Group) or parent.kind != "graph":
        return False
    return any(isinstance(x, Group) and x.kind == "module" for x in child.children)


def place_leaves(top: Group, graph: Subject) -> None:
    """Put each leaf in the innermost group that holds all its uses, and may call it its own."""
    around: dict[Item, tuple[Group, ...]] = {top: ()}
    for group in top.groups():
        group.leaves = []
        around.update(dict.fromkeys(group.children, (*around[group], group)))
    for leaf in graph.nodes:
        if not leaf.inputs and not graph.is_folded(leaf):
            places = {around[user] for user, _ in graph.uses[leaf]} or {(top,)}
            if graph.kinds[leaf] == "parameter":  # in a loop, it goes with the first turn
                places = {x for x in places if all(group.turn <= 1 for group in x)} or places
            first, *others = places
            for other in others:
                first = shared(first, other)
            home = top
            for group in first[1:]:
                if not _owns(group, leaf, graph):
                    break
                home = group
            home.leaves.append(leaf)


def _owns(group: Group, leaf: Node, graph: Subject) -> bool:
    origin = origin_of(leaf)
    if id(leaf) in group.argument_ids or (origin is not None and id(origin) in group.argument_ids):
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
