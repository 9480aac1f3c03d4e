"""A page's contents: its sheets, their steps, and its arrays."""

from __future__ import annotations

import functools
from typing import Any

from ...core.graph import Node
from ...ops.table import LEAF
from ..reading import names_of
from ..sheets.cards import Cards, within
from ..sheets.dot import Sheet
from ..sheets.rows import Rows
from ..structure.scene import Scene
from ..structure.shares import Sweep
from .arrays import Arrays
from .boxes import Links, scenes_of
from .steps import Walkthrough


class Page:
    """Calling it gives the contents. The work waits until then, since most pictures need none."""

    def __init__(self, scene: Scene, digits: int, max_nodes: int) -> None:
        self._scene, self._digits, self._max_nodes = scene, digits, max_nodes

    def __call__(self) -> dict[str, Any]:
        return self._contents

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (dict, self._contents)  # a graph cannot be pickled

    @functools.cached_property
    def _contents(self) -> dict[str, Any]:
        graph, scenes = self._scene.graph, scenes_of(self._scene, self._max_nodes)
        sweep = _sweep_with_inputs(self._scene)
        shown = (x for scene in scenes for item in scene.items for x in scene.results(item))
        sources = (x.source for scene in scenes for item in scene.items for x in scene.edges(item))
        names = names_of(dict.fromkeys((*shown, *sources)), graph.called)
        grads = sweep.gradients or None
        sheets = [
            Sheet(
                Cards(scene, _names_within(scene, names), True, grads, self._digits, marks=True),
                Rows(scene, wrap=False),
            )
            for scene in scenes
        ]
        links, arrays = Links(sheets), Arrays()
        data = [Walkthrough(sheet, sweep, links, arrays).data() for sheet in sheets]
        return {"sheets": data, "arrays": arrays.data(), "digits": self._digits}


def _names_within(scene: Scene, names: dict[Node, str]) -> dict[Node, str]:
    """Inside a module, its parameters go without its path."""
    short = {node: within((scene.top,), name) for node, name in names.items()}
    return short if len(set(short.values())) == len(set(names.values())) else names


def _sweep_with_inputs(scene: Scene) -> Sweep:
    """Track the snapshot's inputs too, unless a call has lost sight of what it did with one."""
    graph = scene.graph

    def is_unexplained(leaf: Any) -> bool:
        return not (leaf.tracked or leaf in graph.called)

    lost = {
        node
        for call in scene.top.groups()
        if any(is_unexplained(leaf) for group in call.groups() for leaf in group.leaves)
        for node in graph.inputs_among(call.arguments)
    }
    inputs = [
        node
        for node, kind in graph.kinds.items()
        if kind == "input" and not node.tracked and node not in lost and graph.uses[node]
        if (node in graph.called or node in scene.frames) and graph.takes_gradient(node)
    ]
    for node in inputs:
        node.tracked, node.operation = True, LEAF
    if (sweep := Sweep(graph)).failure is None:
        return sweep
    for node in inputs:  # a user's own rule may fail on what it was never asked for
        node.tracked = False
    return Sweep(graph)
