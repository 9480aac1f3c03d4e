"""A page's contents: its sheets, their steps, and its arrays."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any

from ...core.graph import Node
from ...reading import Sweep
from ..sheets.cards import Cards, within
from ..sheets.dot import Sheet
from ..sheets.rows import Rows
from ..structure.groups import Item
from ..structure.loops import states_named
from ..structure.scene import Scene
from ..structure.subject import names_of
from .arrays import Arrays
from .boxes import Links, scenes_of
from .captions import Captions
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
        scenes, sweep = scenes_of(self._scene, self._max_nodes), _sweep_with_inputs(self._scene)
        gradients, names = {} if isinstance(sweep, str) else sweep.gradients, _names(scenes)
        sheets, captions = [], dict[Sheet, Captions]()
        insides: dict[Item, Captions] = {}
        for scene in scenes:
            own = _names_within(scene, names)
            cards = Cards(scene, own, True, gradients or None, self._digits, marks=True)
            sheets.append(sheet := Sheet(cards, Rows(scene, wrap=False)))
            captions[sheet] = Captions(scene, own, gradients, self._digits, insides)
            insides.setdefault(scene.top, captions[sheet])
        links, arrays = Links(sheets), Arrays()
        data = [Walkthrough(x, captions[x], links, arrays).data(sweep) for x in sheets]
        return {"sheets": data, "arrays": arrays.data(), "digits": self._digits}


def _names(scenes: list[Scene]) -> dict[Node, str]:
    """A name for each node that some sheet shows, and for each leaf that has one."""
    graph = scenes[0].graph
    items = [(scene, item) for scene in scenes for item in scene.items]
    shown = [x for scene, item in items for x in scene.results(item)]
    shown += (edge.source for scene, item in items for edge in scene.edges(item))
    shown += (x for x in graph.nodes if not x.inputs and (x.requires_grad or x in graph.called))
    return names_of(dict.fromkeys(shown), states_named(scenes[0].top, graph) | graph.called)


def _names_within(scene: Scene, names: dict[Node, str]) -> dict[Node, str]:
    """Inside a module, its parameters go without its path."""
    if scene.top.kind != "module":
        return names
    short = {node: within((scene.top,), name) for node, name in names.items()}
    return short if len(set(short.values())) == len(names) else names


def _sweep_with_inputs(scene: Scene) -> Sweep | str:
    """Inputs get gradients too, but none that would leave out a path.

    A call may have lost sight of what it did with one, or one may have become several nodes.
    """
    graph = scene.graph

    def is_unexplained(leaf: Node) -> bool:
        return not (leaf.requires_grad or leaf in graph.called)

    lost = {
        node
        for call in scene.top.groups()
        if any(is_unexplained(leaf) for group in call.groups() for leaf in group.leaves)
        for node in graph.inputs_among(call.arguments)
    }
    counts = Counter(graph.called.values())
    inputs = [
        node
        for node, kind in graph.kinds.items()
        if kind == "input" and node not in lost and graph.uses[node] and graph.takes_gradient(node)
        if (counts[graph.called[node]] == 1 if node in graph.called else node in scene.frames)
    ]
    # A user's own rule may fail on what it was never asked for.
    return graph.sweep() if isinstance(sweep := graph.sweep(inputs), str) else sweep
