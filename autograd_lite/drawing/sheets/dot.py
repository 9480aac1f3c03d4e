"""A scene in Graphviz's language."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core.graph import Node
from ...ops import Kind
from .. import style
from ..language import Digraph
from ..slopes import local_slope
from ..structure.groups import Group, Item
from ..structure.scene import Edge, has_inside
from ..style import BACKWARD, FORWARD, MUTED, digraph, number, shortened, span, table
from .cards import Cards, within
from .rows import Rows

# Outline and caption tell the kinds apart where there is no colour.
_LOOKS = {
    "input": {"shape": "octagon", "style": "filled", "fillcolor": style.INPUT_FILL, "margin": "0"},
    "array input": {"style": "filled,diagonals", "fillcolor": style.INPUT_FILL},
    "parameter": {"style": "filled", "fillcolor": style.PARAMETER_FILL, "penwidth": "2"},
    "constant": {"style": "dashed", "color": MUTED},
    "operation": {"style": "filled,rounded", "fillcolor": style.PAPER},
    "box": {"shape": "box3d", "style": "filled", "fillcolor": style.PAPER, "margin": "0.09,0.07"},
}
_MOST_LISTED = 4


class Sheet:
    """In the SVG, `ids` name the items, `frame_ids` the frames, and `arrows` each edge's parts."""

    def __init__(self, cards: Cards, rows: Rows) -> None:
        self.scene, self.cards, self.rows = cards.scene, cards, rows
        self.ids = {item: f"n{i}" for i, item in enumerate(self.scene.items)}
        self.frame_ids: dict[str, Group] = {}
        self.arrows: dict[Edge, list[str]] = {}
        self._level: set[tuple[Item, int]] = set()  # the starts and ends of the straight arrows
        self._doors: dict[tuple[Item, tuple[Group, ...]], str] = {}
        self._wraps = any(rows.row.values())
        self._members: dict[tuple[int, tuple[Group, ...]], list[tuple[str, str, Any]]] = {}
        # Labels make room between columns. The page, which pans, can afford more.
        gap = "0.1" if not cards.marks and (self._wraps or self._has_slopes()) else "0.35"
        self._graph = digraph(ranksep=gap, nodesep="0.16")
        self._edges = Digraph()  # which must follow the nodes, or would place them
        for item, name in self.ids.items():
            self._place(item, name, cards.label(item), self._looks(item))
            self._add_arrows(item)
        self._add_nodes()
        self._graph.body += self._edges.body
        labels = (label for nodes in self._members.values() for _, label, _ in nodes)
        self.has_heat_maps = any("fixedsize" in label for label in labels)
        if not cards.marks:  # the page has its key in its first caption
            self._graph.attr(label=self._legend(), labelloc="b")
        self.dot = self._graph.source

    def _has_slopes(self) -> bool:
        return any(self._slope(edge) for item in self.ids for edge in self.scene.edges(item))

    def _looks(self, item: Item) -> dict[str, str]:
        if isinstance(item, Group):
            return _LOOKS["box" if has_inside(item) else "operation"]
        kind: str = self.scene.graph.kinds[item]
        if kind == "input" or (kind == "operation" and item in self.scene.given):
            # An octagon takes much room around a gradient.
            kind = "input" if np.size(item.data) == 1 and not self.cards.marks else "array input"
        return _LOOKS[kind]

    def _place(self, near: Item, *node: Any) -> None:
        frames = self.scene.frames[near]
        for depth in range(len(frames) + 1):
            members = self._members.setdefault((self.rows.row[near], frames[:depth]), [])
        members.append(node)

    def _add_arrows(self, item: Item) -> None:
        name, scene = self.ids[item], self.scene
        wanted = [edge for edge in scene.edges(item) if not edge.is_implied]
        edges = [edge for edge in wanted if scene.item_of[edge.source] in self.ids]
        drawn: dict[Item, list[str]] = {}
        for position, edge in enumerate(edges):
            source = scene.item_of[edge.source]
            if edge in self.rows.far:
                self.arrows[edge] = [f"{name}far"]
            elif source in drawn and (isinstance(source, Group) or position >= len(self.ids) + 2):
                self.arrows[edge] = drawn[source]
            else:
                self.arrows[edge] = drawn[source] = self._add_arrow(edge, f"{name}in{position}")
        if far := [edge for edge in edges if edge in self.rows.far]:
            self._add_stand_in(item, far)
        if len(edges) < len(wanted):
            dots = table([span("…", style.ALERT, 20, bold=True)])
            self._place(item, f"{name}cut", dots, {"shape": "plain"})
            self._join(f"{name}cut", name, style="dashed", color=style.ALERT)

    def _add_arrow(self, edge: Edge, name: str) -> list[str]:
        source, target, least = self.scene.item_of[edge.source], edge.target, self.rows.least[edge]
        start, parts, looks = self.ids[source], [name], {"id": name}
        if not self.scene.is_leaf(source) and self._level.isdisjoint([(source, 0), (target, 1)]):
            looks["weight"] = "8"  # which keeps a chain level
            self._level |= {(source, 0), (target, 1)}
        if least > 1:
            # Graphviz would lead the arrow around the frame. A point inside gives it a door.
            key = source, self.scene.frames[target]
            if key not in self._doors:
                self._doors[key] = door = f"{name}door"
                self._place(target, door, "", {"shape": "point", "width": "0.04", "height": "0.04"})
                self._join(start, door, id=f"{door}way", arrowhead="none")
            start, least = self._doors[key], least - 1
            parts.append(f"{start}way")
        self._join(start, self.ids[target], least, label=self._slope(edge), **looks)
        return parts

    def _add_stand_in(self, item: Item, edges: list[Edge]) -> None:
        names = list(dict.fromkeys(shortened(self.cards.names[edge.source]) for edge in edges))
        names = names if len(names) <= _MOST_LISTED else [*names[: _MOST_LISTED - 1], "…"]
        name, label = self.ids[item], table([span(x, size=14) for x in names], padding=0)
        self._place(item, f"{name}from", label, {"style": "dotted"})
        slope = self._slope(edges[0]) if len(edges) == 1 else None
        self._join(f"{name}from", name, label=slope, id=f"{name}far")

    def _join(self, start: str, end: str, columns: int = 1, **looks: str | None) -> None:
        # Graphviz leaves a column free for the labels, except in a picture of several rows.
        self._edges.edge(start, end, minlen=str(columns * (2 if self._wraps else 1)), **looks)

    def _slope(self, edge: Edge) -> str | None:
        """The label of an arrow: the local derivative, where a number or a name says it."""
        node = edge.target
        if isinstance(node, Group) or edge.source not in (self.cards.grads or ()):
            return None
        if node.op.name == "add" and np.size(node.data) > 1:
            return None  # arrays are wide enough without a 1 beside them
        [(_, position)] = edge.uses
        if (slope := local_slope(node, position)) is not None:
            flat = np.ravel(slope)
            is_even = flat.size and (flat.size == 1 or (flat == flat[0]).all())
            text = number(float(flat[0]), self.cards.digits) if is_even else ""
        else:
            text = self._slope_in_words(node, position)
        return table([span(f" {text}", BACKWARD, 13)]) if text else None

    def _slope_in_words(self, node: Node, position: int) -> str:
        """In a product it is the other factor, and for a bias 1."""
        if node.op.kind is not Kind.PRODUCT:
            return ""
        if position > 1:
            return "1"
        return within(self.scene.frames[node], self.cards.names.get(node.inputs[1 - position], ""))

    def _add_nodes(self) -> None:
        if not self._wraps:
            self._fill(self._graph, 0, ())
            return
        # Each row is laid out alone. Graphviz stacks them from the bottom, before it turns them.
        self._graph.attr(pack="6", packmode="array_cit1")
        for row in sorted(set(self.rows.row.values()), reverse=True):
            # Old versions keep the order of nameless subgraphs alone.
            cluster = self._graph.subgraph().subgraph(f"cluster_row{row}")
            cluster.attr(label="", style="invis", margin="2")
            self._fill(cluster, row, ())

    def _fill(self, graph: Digraph, row: int, frames: tuple[Group, ...]) -> None:
        for name, label, looks in self._members[row, frames]:
            graph.node(name, label, id=name, **looks)
        for index, inner in self._frames_within(row, frames):
            self.frame_ids[name := f"cluster{index}"] = inner[-1]
            cluster = graph.subgraph(name)
            fill = style.PAPER if len(frames) % 2 else style.LAYER_FILL
            cluster.attr(style="filled,rounded", fillcolor=fill, color=style.LAYER_LINE)
            cluster.attr(label=_title(inner[-1], frames), labelloc="t", margin="6", id=name)
            self._fill(cluster, row, inner)

    def _frames_within(
        self, row: int, frames: tuple[Group, ...]
    ) -> Iterator[tuple[int, tuple[Group, ...]]]:
        for index, (its_row, inner) in enumerate(self._members):
            if its_row == row and inner and inner[:-1] == frames:
                yield index, inner

    def _legend(self) -> str:
        key = span("values flow forward →", FORWARD, 13)
        if (grads := self.cards.grads) is not None:
            arrows = ", times the local derivative on each arrow" if grads else ""
            key += span(f"      ← gradients flow back{arrows}", BACKWARD, 13)
        hints = []
        if self.rows.far:
            hints.append("A dotted box stands for the nodes that it names.")
        if self.has_heat_maps:
            hints.append("In a heat map, colour is positive and grey is negative.")
        rows = [key, span(" ".join(hints), MUTED, 13)] if hints else [key]
        notices = [span(notice, style.ALERT, 14, bold=True) for notice in self.scene.notices]
        return table([*rows, *notices])


def _title(group: Group, frames: tuple[Group, ...]) -> str:
    title = span(within(frames, group.title), MUTED, 14, bold=True)
    detail = span(f"  {shortened(group.detail)}", MUTED) if group.detail else ""
    return table([title + detail], padding=0)
