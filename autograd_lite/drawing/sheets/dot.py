"""A scene in Graphviz's language."""

import numpy as np

from ...ops import Kind
from .. import style
from ..language import Digraph, digraph, span, table
from ..slopes import local_slope
from ..structure.items import Item, Nest
from ..structure.scene import Edge
from ..style import BACKWARD, FORWARD, MUTED, abridged, number, shortened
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


class Sheet:
    """In the SVG, `ids` name the items, `frame_ids` the frames, and `arrows` each edge's parts."""

    def __init__(self, cards: Cards, rows: Rows) -> None:
        self.scene, self.cards, self.rows = cards.scene, cards, rows
        self.ids = {item: f"n{i}" for i, item in enumerate(self.scene.items)}
        self.frame_ids: dict[str, Item] = {}
        self.arrows: dict[Edge, list[str]] = {}
        self._level: set[tuple[Item, int]] = set()  # the starts and ends of the straight arrows
        self._doors: dict[tuple[Item, Nest], str] = {}
        self._wraps = any(rows.row.values())
        edges = (edge for item in self.ids for edge in self.scene.edges(item))
        self._slopes = {edge: self._slope(edge) for edge in edges}
        # Labels make room between columns. The page, which pans, can afford more.
        is_tight = not cards.marks and (self._wraps or any(self._slopes.values()))
        self._graph = digraph(ranksep="0.1" if is_tight else "0.35", nodesep="0.16")
        self._clusters: dict[tuple[int, Nest], Digraph] = {(0, ()): self._graph}  # by row
        if self._wraps:
            self._add_rows()
        labels = {item: cards.label(item) for item in self.ids}
        self.has_heat_maps = any("fixedsize" in label for label in labels.values())
        for item, name in self.ids.items():
            self._place(item, name, labels[item], **self._looks(item))
            self._add_arrows(item)
        # The page has its key in its first caption.
        self.dot = self._graph.source("" if cards.marks else self._legend())

    def _add_rows(self) -> None:
        """Each is laid out alone. Graphviz stacks them from the bottom, before it turns them."""
        self._graph.add("graph", pack="6", packmode="array_cit1")
        for row in sorted(set(self.rows.row.values()), reverse=True):
            # Old versions keep the order of nameless subgraphs alone.
            cluster = self._clusters[row, ()] = self._graph.subgraph().subgraph(f"cluster_row{row}")
            cluster.add("graph", label="", style="invis", margin="2")

    def _cluster(self, row: int, frames: Nest) -> Digraph:
        """The innermost of `frames`, which is drawn in each row where it holds something."""
        if (row, frames) not in self._clusters:
            outer, around = self._cluster(row, frames[:-1]), frames[:-1]
            self.frame_ids[name := f"cluster{len(self._clusters)}"] = frames[-1]
            cluster = self._clusters[row, frames] = outer.subgraph(name)
            fill = style.PAPER if len(around) % 2 else style.LAYER_FILL
            cluster.add("graph", style="filled,rounded", fillcolor=fill, color=style.LAYER_LINE)
            title = _title(frames[-1], around)
            cluster.add("graph", label=title, labelloc="t", margin="6", id=name)
        return self._clusters[row, frames]

    def _place(self, near: Item, name: str, label: str, **looks: str) -> None:
        cluster = self._cluster(self.rows.row[near], self.scene.frames[near])
        cluster.add(name, label=label, id=name, **looks)

    def _looks(self, item: Item) -> dict[str, str]:
        if item.is_group:
            return _LOOKS["box" if item.has_inside else "operation"]
        if item.kind == "input" and (np.size(item.node.data) != 1 or self.cards.marks):
            return _LOOKS["array input"]  # an octagon takes much room around a gradient
        return _LOOKS[item.kind]

    def _add_arrows(self, item: Item) -> None:
        name = self.ids[item]
        wanted = [edge for edge in self.scene.edges(item) if not edge.is_implied]
        edges = [edge for edge in wanted if edge.start in self.ids]
        drawn: dict[Item, list[str]] = {}
        for position, edge in enumerate(edges):
            if edge in self.rows.far:
                self.arrows[edge] = [f"{name}far"]
            elif edge.start in drawn and (edge.start.is_group or position >= len(self.ids) + 2):
                self.arrows[edge] = drawn[edge.start]
            else:
                self.arrows[edge] = drawn[edge.start] = self._add_arrow(edge, f"{name}in{position}")
        if far := [edge for edge in edges if edge in self.rows.far]:
            names = list(dict.fromkeys(shortened(self.cards.names[edge.source]) for edge in far))
            label = table(span(x, size=14) for x in abridged(names))
            self._place(item, f"{name}from", label, style="dotted")
            slope = self._slopes[far[0]] if len(far) == 1 else None
            self._join(f"{name}from", name, label=slope, id=f"{name}far")
        if len(edges) < len(wanted):
            dots = table([span("…", style.ALERT, 20, bold=True)], padding=1)
            self._place(item, f"{name}cut", dots, shape="plain")
            self._join(f"{name}cut", name, style="dashed", color=style.ALERT)

    def _add_arrow(self, edge: Edge, name: str) -> list[str]:
        source, target, least = edge.start, edge.target, self.rows.least[edge]
        start, parts, looks = self.ids[source], [name], {"id": name}
        if not source.is_leaf and self._level.isdisjoint([(source, 0), (target, 1)]):
            looks["weight"] = "8"  # which keeps a chain level
            self._level |= {(source, 0), (target, 1)}
        if least > 1:
            # Graphviz would lead the arrow around the frame. A point inside gives it a door.
            key = source, self.scene.frames[target]
            if key not in self._doors:
                self._doors[key] = door = f"{name}door"
                self._place(target, door, "", shape="point", width="0.04", height="0.04")
                self._join(start, door, id=f"{door}way", arrowhead="none")
            start, least = self._doors[key], least - 1
            parts.append(f"{start}way")
        self._join(start, self.ids[target], least, label=self._slopes[edge], **looks)
        return parts

    def _join(self, start: str, end: str, columns: int = 1, **looks: str | None) -> None:
        # Graphviz leaves a column free for the labels, except in a picture of several rows.
        self._graph.edge(start, end, minlen=str(columns * (2 if self._wraps else 1)), **looks)

    def _slope(self, edge: Edge) -> str | None:
        """The label of an arrow: the local derivative, where a number or a name says it."""
        if edge.target.is_group or edge.source not in (self.cards.grads or ()):
            return None
        [(node, position)], text = edge.uses, ""
        if node.op.name == "add" and np.size(node.data) > 1:
            return None  # arrays are wide enough without a 1 beside them
        if (slope := local_slope(node, position)) is not None:
            flat = np.ravel(slope)
            if flat.size and (flat.size == 1 or (flat == flat[0]).all()):
                text = number(float(flat[0]), self.cards.digits)
        elif node.op.kind is Kind.PRODUCT:  # it is the other factor, and for a bias 1
            text = "1" if position > 1 else self.cards.names.get(node.inputs[1 - position], "")
            text = within(self.scene.frames[edge.target], text)
        return table([span(f" {text}", BACKWARD, 13)], padding=1) if text else None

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
        return table([*rows, *notices], padding=1)


def _title(group: Item, frames: Nest) -> str:
    title = span(within(frames, group.title), MUTED, 14, bold=True)
    detail = span(f"  {shortened(group.detail)}", MUTED) if group.detail else ""
    return table([title + detail])
