"""The steps through one sheet. Their numbers are a record of the engine's own sweep."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...core.graph import Node
from ...reading import Sweep
from ..sheets.dot import Sheet
from ..structure.items import Item
from ..structure.layers import delta_name
from ..structure.scene import Edge
from ..style import printable
from .arrays import Arrays
from .boxes import Links
from .captions import Caption, Captions
from .lines import words

_START = "The inputs and the parameters are known. Step with → and ←, or choose a node."
_KEY = "Values are blue. Gradients are orange, and so is the local derivative on an arrow."
_HEAT = " In a heat map, colour is positive and grey is negative."
_UNTRACKED = " is not tracked, so backward skips it. Its gradient here is along these arrows."

Shown = tuple[str, Any]  # an array's name, and its numbers


class Walkthrough:
    """All that the script knows of one sheet."""

    def __init__(self, sheet: Sheet, captions: Captions, links: Links, arrays: Arrays) -> None:
        self._sheet, self._scene, self._names = sheet, sheet.scene, sheet.cards.names
        self._captions, self._links, self._arrays = captions, links, arrays
        self._steps: list[dict[str, Any]] = []
        self._steps_of: dict[Item, dict[str, int]] = defaultdict(dict)  # the last in each phase

    def data(self, sweep: Sweep | str) -> dict[str, Any]:
        self._forward()
        if isinstance(sweep, str):
            self._add("No backward pass", self._scene.items[-1:], Caption([words(sweep)]))
        else:
            self._backward(sweep)
        top, closing = self._scene.top, self._links.closing
        return {
            "key": self._links.keys[self._sheet],
            "title": printable(top.title),
            "dot": self._sheet.dot,
            "steps": self._steps,
            "nodes": self._nodes(),
            "close": closing.get(top),
            "frames": {name: closing.get(x) for name, x in self._sheet.frame_ids.items()},
        }

    def _add(
        self,
        phase: str,
        items: list[Item],
        caption: Caption,
        answer: Sequence[Shown] = (),
        givens: Sequence[Shown] = (),
        **more: Any,
    ) -> None:
        """A step about the first of `items`. The view keeps the others in sight, if it can."""
        opening = self._links.opening
        arrays = [
            {"name": printable(name), "array": self._arrays.place(x), "isAnswer": i < len(answer)}
            for i, (name, x) in enumerate(dict([*answer, *givens]).items())
            if np.size(x) > 1
        ]
        self._steps_of[items[0]][phase] = len(self._steps)
        step = {
            "key": " ".join([phase, *(self._names[self._scene.results(x)[-1]] for x in items[:2])]),
            "phase": phase,
            "nodes": self._ids(items),
            "open": next((opening[x] for x in reversed(items) if x in opening), None),
            "arrays": arrays,
            **caption._asdict(),
        }
        self._steps.append({"values": [], "gradients": [], "arrows": [], **step, **more})

    def _ids(self, items: Iterable[Item]) -> list[str]:
        return [self._sheet.ids[item] for item in items]

    def _values(self, nodes: Iterable[Node]) -> list[Shown]:
        return [(self._names[node], node.data) for node in nodes]

    def _gradient(self, node: Node) -> Shown:
        return self._captions.gradient(node).text, self._sweep.gradients[node]

    def _around(self, item: Item) -> list[Node]:
        return [*self._scene.results(item), *(edge.source for edge in self._scene.edges(item))]

    def _forward(self) -> None:
        scene = self._scene
        known = [item for item in scene.items if item.is_leaf]
        caption = Caption([words(_START), words(_KEY + _HEAT * self._sheet.has_heat_maps)])
        givens = self._values(x for item in known for x in scene.results(item))
        self._add("Start", (known or scene.items)[:1], caption, (), givens, values=self._ids(known))
        for item in scene.items[len(known) :]:
            items = [item, *(edge.start for edge in scene.edges(item))]
            shown = {"values": self._ids([item]), "open": self._links.opening.get(item)}
            givens = self._values(self._around(item))
            self._add("Forward", items, self._captions.forward(item), (), givens, **shown)

    def _backward(self, sweep: Sweep) -> None:
        scene, self._sweep = self._scene, sweep
        shown = [x for item in scene.items for x in scene.ends(item) if x in sweep.gradients]
        self._waiting = set(shown)
        edges = [
            edge
            for item in reversed(scene.items)
            for edge in sorted(scene.edges(item), key=self._is_tracked)
            if edge.source in self._waiting and sweep.share(edge.uses) is not None
        ]
        # Each node's shares in the order of their steps. None is all that has no arrow here.
        self._shares: dict[Node, dict[Edge | None, Any]] = {}
        seen = {use for edge in edges for use in edge.uses}
        for node in shown:
            unseen = sweep.share(use for use in scene.graph.uses[node] if use not in seen)
            self._shares[node] = {} if unseen is None else {None: unseen}
        for edge in edges:
            self._shares[edge.source][edge] = sweep.share(edge.uses)

        if (root := scene.graph.root) in self._shares:
            self._complete(root, self._captions.start())
        for node in shown:
            if list(self._shares[node]) == [None] and node not in scene.given:
                self._complete(node, self._captions.arrival(node))
        for edge in edges:
            self._cross(edge)

    def _is_tracked(self, edge: Edge) -> bool:
        return self._scene.graph.kinds[edge.source] != "input"

    def _cross(self, edge: Edge) -> None:
        node, captions, scene = edge.source, self._captions, self._scene
        shares, name = self._shares[node], captions.name(node)
        arrows = self._sheet.arrows.get(edge, [])
        arriving = (x for x in scene.ends(edge.target) if x in self._sweep.gradients)
        givens = [*map(self._gradient, arriving), *self._values(self._around(edge.target))]
        remarks = [] if self._is_tracked(edge) else [words(name, _UNTRACKED)]
        if len(shares) == 1:
            caption = captions.backward(edge, shares[edge])
            caption.lines.extend(remarks)
            self._complete(node, caption, edge.target, givens=givens, arrows=arrows)
            return
        count = list(shares).index(edge) + 1
        caption = captions.backward(edge, shares[edge], called := f"share {count}")
        said = f" is used more than once, so its gradient is the sum of {len(shares)} shares."
        said += " Share 1 comes from uses that have no arrow here." * (None in shares)
        caption.lines.insert(0, words(name, f"{said} This is {called}."))
        items = [edge.start, edge.target]
        self._add("Backward", items, caption, [(called, shares[edge])], givens, arrows=arrows)
        if count == len(shares):
            arrows = [x for own in shares if own for x in self._sheet.arrows.get(own, [])]
            givens = [(f"share {i}", x) for i, x in enumerate(shares.values(), start=1)]
            caption = captions.total(node, list(shares.values()))
            caption.lines.extend(remarks)
            self._complete(node, caption, givens=givens, arrows=arrows)

    def _complete(self, node: Node, caption: Caption, *near: Item, **more: Any) -> None:
        """The step that finishes the gradient of `node`. An item shows all of its own at once."""
        item = self._scene.item_of[node]
        self._waiting.discard(node)
        if self._waiting.isdisjoint(self._scene.results(item)):
            more["gradients"] = self._ids([item])
        more["givens"] = [*self._values([node]), *more.get("givens", ())]
        self._add("Backward", [item, *near], caption, [self._gradient(node)], **more)

    def _names_of(self, node: Node) -> list[str]:
        graph = self._scene.graph
        names = self._names[node], graph.called.get(node), delta_name(node, graph)
        return list(dict.fromkeys(filter(None, names)))

    def _nodes(self) -> dict[str, dict[str, Any]]:
        """For each item: what it is called, its steps, and where its arrows lead."""
        scene, leaving, nodes, paths = self._scene, self._scene.leaving(), {}, dict[Item, float]()
        ends = (x for item in scene.items if not leaving[item] for x in scene.ends(item))
        end = ", ".join(self._names[x] for x in ends)
        for item in reversed(scene.items):
            edges, steps = leaving[item], self._steps_of[item]
            paths[item] = count = sum(paths[edge.target] for edge in edges) or 1.0
            names = [x for node in scene.ends(item) for x in self._names_of(node)]
            names += [item.title] if item.is_group else []
            many = "1 path leads" if count == 1 else f"{count:,.6g} paths lead"
            arrows = [x for edge in edges for x in self._sheet.arrows.get(edge, [])]
            frames = scene.frames[item]
            nodes[self._sheet.ids[item]] = {
                "names": list(map(printable, names)),
                "born": [node.born for node in item.nodes],
                "number": _number_of(item),
                "forward": steps.get("Forward", 0),
                "step": max(steps.values(), default=0),
                "open": self._links.opening.get(item),
                "close": self._links.closing.get(frames[-1]) if frames else None,
                "next": arrows + self._ids(edge.target for edge in edges),
                "paths": printable(f"{many} from here to {end}.") if edges else "",
            }
        return dict(reversed(nodes.items()))


def _number_of(item: Item) -> float | None:
    """What a leaf holds, if that is one number."""
    if item.is_group or item.node.inputs or np.size(data := item.node.data) != 1:
        return None
    return float(np.ravel(data)[0]) if np.isfinite(data).all() else None
