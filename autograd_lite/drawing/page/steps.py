"""The steps through one sheet. Their numbers are a record of the engine's own sweep."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...core.graph import Node
from ..sheets.dot import Sheet
from ..structure.groups import Group, Item, operations_in
from ..structure.layers import delta_name
from ..structure.scene import Edge
from ..structure.shares import Sweep
from ..style import printable
from .arrays import Arrays
from .boxes import Links
from .captions import Captions
from .lines import Line, line, question

_HINT = "Step with → and ←. Choose a node to see where its gradient comes from."
_UNTRACKED = "{0} is not tracked, so backward skips it. Its gradient here is along these arrows."


class Walkthrough:
    """All that the script knows of one sheet."""

    def __init__(self, sheet: Sheet, sweep: Sweep, links: Links, arrays: Arrays) -> None:
        self._arrays = arrays
        self._forward_step: dict[Item, int] = {}
        self._sheet, self._scene, self._sweep, self._links = sheet, sheet.scene, sweep, links
        self._names = sheet.cards.names
        self._captions = Captions(sheet.scene, self._names, sweep.gradients, sheet.cards.digits)
        self._steps: list[dict[str, Any]] = []
        self._step_of: dict[Item, int] = {}  # the last step that is about each item
        self._leaving: dict[Item, list[Edge]] = defaultdict(list)
        for item in self._scene.items:
            for edge in self._scene.edges(item):
                self._leaving[self._scene.item_of[edge.source]].append(edge)

    def data(self) -> dict[str, Any]:
        self._forward()
        if self._sweep.failure is None:
            self._backward()
        else:
            self._add(
                "No backward pass", self._scene.items[-1:], [line("words", self._sweep.failure)]
            )
        top, closing = self._scene.top, self._links.closing
        frames = self._sheet.frame_ids.items()
        return {
            "key": printable(top.title),
            "title": printable(top.title),
            "dot": self._sheet.dot,
            "steps": self._steps,
            "nodes": self._nodes(),
            "close": closing.get(top),
            "frames": {name: closing.get(frame) for name, frame in frames},
        }

    def _add(self, phase: str, items: list[Item], lines: list[Line], **more: Any) -> None:
        """A step about the first of `items`. The view keeps the others in sight, if it can."""
        opening = self._links.opening
        link = next((opening[x] for x in reversed(items) if x in opening), None)
        step = {"phase": phase, "nodes": self._ids(items), "lines": lines, "open": link}
        step["key"] = f"{phase} {[self._names[x] for y in items for x in self._scene.results(y)]}"
        step["arrays"] = []
        if phase == "Forward":
            self._forward_step[items[0]] = len(self._steps)
        self._step_of[items[0]] = len(self._steps)
        self._steps.append({"values": [], "gradients": [], "arrows": [], **step, **more})

    def _ids(self, items: Iterable[Item]) -> list[str]:
        return [self._sheet.ids[item] for item in items]

    def _forward(self) -> None:
        scene = self._scene
        known = list(filter(scene.is_leaf, scene.items))
        lines = [line("words", "The inputs and the parameters are known."), line("words", _HINT)]
        self._add("Start", [(known or scene.items)[0]], lines, values=self._ids(known))
        for item in scene.items:
            if not scene.is_leaf(item):
                sources = [scene.item_of[edge.source] for edge in scene.edges(item)]
                shown = {"values": self._ids([item]), "open": self._links.opening.get(item)}
                self._add("Forward", [item, *sources], self._captions.forward(item), **shown)

    def _backward(self) -> None:
        scene, sweep = self._scene, self._sweep
        shown = [x for item in scene.items for x in scene.results(item) if x in sweep.gradients]
        self._waiting = set(shown)
        # Each node's shares in the order of their steps. None is all that comes from outside.
        self._shares: dict[Node, dict[Edge | None, Any]] = {node: {} for node in shown}
        for node in shown:
            outside = [use for use in scene.graph.uses[node] if not self._has_arrow(node, use[0])]
            if (share := sweep.share(outside)) is not None:
                self._shares[node][None] = share
        edges = [
            edge
            for item in reversed(scene.items)
            for edge in sorted(
                scene.edges(item), key=lambda x: scene.graph.kinds[x.source] != "input"
            )
        ]
        edges = [x for x in edges if x.source in self._shares and sweep.share(x.uses) is not None]
        for edge in edges:
            self._shares[edge.source][edge] = sweep.share(edge.uses)

        if (root := scene.graph.root) in self._shares:
            first = line("rule", f"{self._captions.gradient(root)} = 1")
            words = f"The sweep starts at the output. δu is short for ∂{self._names[root]}/∂u."
            self._complete(root, [first, line("words", words)])
        for node in shown:
            if list(self._shares[node]) == [None] and node not in scene.given:
                self._complete(node, self._captions.arrival(node))
        for edge in edges:
            self._cross(edge)

    def _has_arrow(self, node: Node, user: Node) -> bool:
        item_of = self._scene.item_of
        is_inside = user in item_of and user not in self._scene.given
        return is_inside and item_of[user] is not item_of[node]

    def _cross(self, edge: Edge) -> None:
        node, captions = edge.source, self._captions
        shares, name = self._shares[node], self._names[node]
        items = [self._scene.item_of[node], edge.target]
        arrows = self._sheet.arrows.get(edge, [])
        is_untracked = self._scene.graph.kinds[node] == "input"
        remarks = [line("words", _UNTRACKED.format(name))] if is_untracked else []
        if len(shares) == 1:
            lines = captions.backward(edge, shares[edge]) + remarks
            self._complete(node, lines, edge.target, arrows=arrows, asks=True)
            return
        count = list(shares).index(edge) + 1
        called = f"share {count}"
        words = f"The gradient of {name} has {len(shares)} shares. This is {called}."
        if None in shares:
            words += " Share 1 comes from its uses that are not shown here."
        lines = [line("words", words), *captions.backward(edge, shares[edge], called)]
        asked = question(called, shares[edge], self._sheet.cards.digits)
        self._add("Backward", items, lines, arrows=arrows, question=asked)
        if count == len(shares):
            arrows = [x for own in shares if own for x in self._sheet.arrows.get(own, [])]
            lines = captions.total(node, list(shares.values())) + remarks
            self._complete(node, lines, arrows=arrows, asks=True)

    def _complete(
        self, node: Node, lines: list[Line], *near: Item, asks: bool = False, **more: Any
    ) -> None:
        """The step that finishes the gradient of `node`. An item shows all of its own at once."""
        item = self._scene.item_of[node]
        self._waiting.discard(node)
        if self._waiting.isdisjoint(self._scene.results(item)):
            more["gradients"] = self._ids([item])
        if asks:
            name, gradient = self._captions.gradient(node), self._sweep.gradients[node]
            more["question"] = question(name, gradient, self._sheet.cards.digits)
        self._add("Backward", [item, *near], lines, **more)

    def _names_of(self, node: Node) -> list[str]:
        names = self._names[node], self._scene.graph.called.get(node), delta_name(node)
        return list(dict.fromkeys(filter(None, names)))

    def _nodes(self) -> dict[str, dict[str, Any]]:
        """For each item: what it is called, its step, and where its arrows lead."""
        nodes, paths = {}, dict[Item, float]()
        ends = [item for item in self._scene.items if not self._leaving[item]]
        end = self._captions.listed([x for item in ends for x in self._scene.results(item)])
        for item in reversed(self._scene.items):
            edges, results = self._leaving[item], self._scene.results(item)
            paths[item] = count = sum(paths[edge.target] for edge in edges) or 1.0
            names = [x for node in results for x in self._names_of(node)]
            names += [item.title] if isinstance(item, Group) else []
            arrows = [x for edge in edges for x in self._sheet.arrows.get(edge, [])]
            frames = self._scene.frames[item]
            many = "1 path leads" if count == 1 else f"{count:,.6g} paths lead"
            summary = f"{many} from {self._captions.listed(results)} to {end}." if edges else ""
            nodes[self._sheet.ids[item]] = {
                "names": list(map(printable, names)),
                "born": [x.born for x in operations_in(item)],
                "number": _number_of(item),
                "forward": self._forward_step.get(item, 0),
                "step": self._step_of.get(item, 0),
                "open": self._links.opening.get(item),
                "close": self._links.closing.get(frames[-1]) if frames else None,
                "next": arrows + self._ids(edge.target for edge in edges),
                "paths": printable(summary),
            }
        return dict(reversed(nodes.items()))


def _number_of(item: Item) -> float | None:
    """What a leaf holds, if that is one number."""
    if isinstance(item, Group) or item.parents or np.size(item.value) != 1:
        return None
    return float(np.ravel(item.value)[0]) if np.isfinite(item.value).all() else None
