"""What a picture shows: nodes and closed groups, the frames around them, and the arrows."""

from dataclasses import dataclass

from ...core.graph import Node
from ...reading import Use
from .items import Item
from .subject import Subject


@dataclass(eq=False, slots=True)
class Edge:
    """An arrow from the node `source`, which the item `start` shows, to the item `target`.

    A closed group has one for each source, however many `uses` it makes of it. It may make none of
    an argument, since what comes of untracked data alone leaves no graph. A parameter that a loop
    uses again `is_implied`, and has no arrow drawn.
    """

    source: Node
    start: Item
    target: Item
    uses: list[Use]
    is_implied: bool = False


class Scene:
    """The inside of `top`, where each `closed` group is one item. Items follow their sources.

    `frames` has the open groups around each item. `given` are the nodes that `top` takes from
    outside, which are leaves here. `notices` say what was left out.
    """

    def __init__(self, graph: Subject, top: Item, closed: set[Item]) -> None:
        self.graph, self.top, self.closed = graph, top, closed
        self.notices: list[str] = []
        parts = dict(top.parts(closed))
        framed = {nest: tuple(filter(_is_frame, nest)) for nest in set(parts.values())}
        self.frames = {item: framed[nest] for item, nest in parts.items()}
        groups = [item for item in parts if item.is_group]
        self.item_of = {item.node: item for item in parts if not item.is_group}
        self.item_of |= {x.node: group for group in groups for x, _ in group.parts()}
        self.given: set[Node] = set()
        self._results = {group: graph.results(group.nodes) for group in groups}
        # These may take something from outside. Of a large graph, most others are never asked.
        takers = groups if top.kind == "graph" else parts
        self._edges = {item: self._edges_into(item) for item in takers}
        leaves = sorted((x for x in self.frames if x.is_leaf), key=lambda x: len(self.frames[x]))
        backwards = (self.item_of[x] for x in reversed(graph.nodes) if x in self.item_of)
        self.items = leaves + [x for x in dict.fromkeys(backwards) if not x.is_leaf][::-1]

    def results(self, item: Item) -> list[Node]:
        """The nodes whose numbers an item shows: for a group, those that are used outside it."""
        return self._results.get(item, item.nodes)

    def edges(self, item: Item) -> list[Edge]:
        """The arrows into `item`."""
        if item not in self._edges:
            self._edges[item] = [] if item.is_leaf else self._edges_into(item)
        return self._edges[item]

    def _edges_into(self, item: Item) -> list[Edge]:
        uses = [
            (source, Use(node, position))
            for node in item.nodes
            for position, source in enumerate(node.inputs)
            if self.item_of.get(source) is not item and source not in self.graph.folded
        ]
        if not item.is_group:
            return [Edge(source, self._start(source), item, [use]) for source, use in uses]
        inputs = self.graph.inputs_among(item.arguments)
        found: dict[Node, list[Use]] = {x: [] for x in inputs if self.item_of.get(x) is not item}
        for source, use in uses:
            found.setdefault(source, []).append(use)
        return [
            Edge(x, self._start(x), item, own, item.turn > 1 and self._was_used(x, own))
            for x, own in found.items()
        ]

    def _start(self, source: Node) -> Item:
        if source not in self.item_of:
            leaf = Item("input" if source.inputs else self.graph.kinds[source], node=source)
            self.item_of[source], self.frames[leaf] = leaf, ()
            self.given.add(source)
        return self.item_of[source]

    def _was_used(self, source: Node, uses: list[Use]) -> bool:
        """Whether `source` is a parameter that was used before these `uses`."""
        return self.graph.kinds[source] == "parameter" and self.graph.uses[source][0] not in uses

    def leaving(self) -> dict[Item, list[Edge]]:
        """The arrows out of each item."""
        leaving: dict[Item, list[Edge]] = {item: [] for item in self.items}
        for edge in (x for item in self.items for x in self.edges(item) if x.start in leaving):
            leaving[edge.start].append(edge)
        return leaving

    def ends(self, item: Item) -> list[Node]:
        """The results whose gradients get steps: of a fold, only those of its last turn."""
        results = self.results(item)
        return [x for x in results if item.kind != "fold" or x in item.children[-1].nodes]

    def keep_nearest(self, count: int) -> None:
        """Drop all but the `count` items that are nearest to the output."""
        queue, found = self.items[-1:], set(self.items[-1:])
        for item in queue:  # which grows on the way
            for edge in self.edges(item):
                if edge.start not in found and len(found) < count:
                    found.add(edge.start)
                    queue.append(edge.start)
        self.items = [item for item in self.items if item in found]


def _is_frame(group: Item) -> bool:
    """An open weighted sum, or a function of one step, has none."""
    return group.has_inside and group.kind != "neuron"
