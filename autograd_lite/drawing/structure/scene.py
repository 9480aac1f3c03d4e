"""What a picture shows: nodes and closed groups, the frames around them, and the arrows."""

from __future__ import annotations

from collections import deque
from collections.abc import Set
from dataclasses import dataclass

from ...core.graph import Node
from ...reading import Use
from .groups import Group, Item, operations_in
from .subject import Subject


@dataclass(frozen=True, eq=False)
class Edge:
    """An arrow. A closed group has one for each `source`, however many `uses` it makes of it.

    It may make none of an argument, since what comes of untracked data alone leaves no graph.
    A parameter that a loop uses again `is_implied`, and has no arrow drawn.
    """

    source: Node
    target: Item
    uses: tuple[Use, ...]
    is_implied: bool = False


class Scene:
    """The inside of `top`, where each `closed` group is one item. Items follow their sources.

    `frames` has the open groups around each item. `given` are the nodes that `top` takes from
    outside, which are items too. `notices` say what was left out.
    """

    def __init__(self, graph: Subject, top: Group, closed: Set[Group]) -> None:
        self.graph, self.top, self.closed = graph, top, closed
        self.frames: dict[Item, tuple[Group, ...]] = {}
        self.item_of: dict[Node, Item] = {}
        self.notices: list[str] = []
        self._enter(top, ())
        self._edges: dict[Item, list[Edge]] = {}
        self._results: dict[Group, list[Node]] = {}
        # Only a closed group can take something from outside the whole graph.
        takers = [x for x in self.frames if top.kind != "graph" or x in closed]
        edges = (edge for item in takers for edge in self.edges(item))
        self.given = {edge.source: None for edge in edges if edge.source not in self.item_of}
        for node in self.given:
            self.item_of[node], self.frames[node], self._edges[node] = node, (), []
        backwards = (self.item_of[x] for x in reversed(graph.nodes) if x in self.item_of)
        computed = [item for item in dict.fromkeys(backwards) if not self.is_leaf(item)][::-1]
        leaves = list(filter(self.is_leaf, self.frames))
        self.items = sorted(leaves, key=lambda leaf: len(self.frames[leaf])) + computed

    def _enter(self, group: Group, frames: tuple[Group, ...]) -> None:
        for item in (*group.leaves, *group.children):
            if not isinstance(item, Group):
                self.item_of[item], self.frames[item] = item, frames
            elif item in self.closed:
                leaves = (leaf for inner in item.groups() for leaf in inner.leaves)
                self.item_of.update(dict.fromkeys((*leaves, *item.operations), item))
                self.frames[item] = frames
            else:
                is_framed = item.kind != "function" or has_inside(item)
                self._enter(item, (*frames, item) if is_framed else frames)

    def is_leaf(self, item: Item) -> bool:
        return not isinstance(item, Group) and (not item.inputs or item in self.given)

    def edges(self, item: Item) -> list[Edge]:
        """The arrows into `item`. Most of a large graph is cut off, and is never asked for them."""
        if item not in self._edges:
            self._edges[item] = self._edges_into(item)
        return self._edges[item]

    def _edges_into(self, item: Item) -> list[Edge]:
        uses = [
            (source, Use(node, position))
            for node in operations_in(item)
            for position, source in enumerate(node.inputs)
            if self.item_of.get(source) is not item and not self.graph.is_folded(source)
        ]
        if not isinstance(item, Group):
            return [Edge(source, item, (use,)) for source, use in uses]
        inputs = (
            x for x in self.graph.inputs_among(item.arguments) if self.item_of.get(x) is not item
        )
        by_source: dict[Node, list[Use]] = {source: [] for source in inputs}
        for source, use in uses:
            by_source.setdefault(source, []).append(use)
        return [
            Edge(source, item, tuple(found), item.turn > 1 and self._was_used(source, found))
            for source, found in by_source.items()
        ]

    def _was_used(self, source: Node, uses: list[Use]) -> bool:
        """Whether `source` is a parameter that was used before these `uses`."""
        is_parameter = self.graph.kinds[source] == "parameter"
        return is_parameter and self.graph.uses[source][0] not in set(uses)

    def results(self, item: Item) -> list[Node]:
        """The nodes whose numbers an item shows: for a group, those that are used outside it."""
        if not isinstance(item, Group):
            return [item]
        if item not in self._results:
            self._results[item] = [
                node
                for node in item.operations
                if node is self.graph.root
                or any(self.item_of.get(user) is not item for user, _ in self.graph.uses[node])
            ]
        return self._results[item]

    def ends(self, item: Item) -> list[Node]:
        """The results whose gradients get steps: of a fold, only those of its last turn."""
        if isinstance(item, Group) and item.kind == "fold":
            return [x for x in self.results(item) if x in operations_in(item.children[-1])]
        return self.results(item)

    def keep_nearest(self, count: int) -> None:
        """Drop all but the `count` items that are nearest to the output."""
        found = {self.items[-1]: None}
        queue = deque(found)
        while queue:
            for edge in self.edges(queue.popleft()):
                if (item := self.item_of[edge.source]) not in found and len(found) < count:
                    found[item] = None
                    queue.append(item)
        self.items = [item for item in self.items if item in found]


def has_inside(group: Group) -> bool:
    """Whether opening `group` shows more than the one node that it is when closed."""
    if group.kind != "function":
        return group.kind != "results"
    first, *others = group.children
    return bool(others) or (isinstance(first, Group) and has_inside(first))
