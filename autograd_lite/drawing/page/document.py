"""A page's contents: its sheets, their steps, and its arrays."""

import functools
from collections import Counter
from typing import Any

from ...core.graph import Node
from ...reading import Sweep
from ..sheets.cards import Cards, within
from ..sheets.dot import Sheet
from ..sheets.rows import Rows
from ..structure.items import Item
from ..structure.loops import states_named
from ..structure.scene import Scene
from ..structure.subject import Subject, names_of
from .arrays import Arrays
from .boxes import Links, scenes_of
from .captions import Captions
from .rules import Rules
from .steps import Walkthrough


class Page:
    """Calling it gives the contents. The work waits until then, since most pictures need none."""

    def __init__(self, scene: Scene, digits: int, max_nodes: int) -> None:
        self._scene, self._digits, self._max_nodes = scene, digits, max_nodes

    def __call__(self, boxes: bool = True) -> dict[str, Any]:
        scenes = scenes_of(self._scene, self._max_nodes) if boxes else [self._scene]
        sweep = _sweep_with_inputs(self._scene)
        graph, gradients = self._scene.graph, {} if isinstance(sweep, str) else sweep.gradients
        telling = states_named(self._scene.top, graph) | _without_paths(graph)
        names, rules = _names(scenes, telling), {}
        for scene in scenes:
            own = _names_within(scene, names)
            cards = Cards(scene, own, True, gradients or None, self._digits, marks=True)
            sheet = Sheet(cards, Rows(scene, wrap=False))
            rules[sheet] = Rules(scene, own, telling, sweep, self._digits)
        insides: dict[Item, Rules] = {x.scene.top: x for x in rules.values()}
        links, arrays = Links(list(rules)), Arrays()
        data = [
            Walkthrough(sheet, Captions(its, insides), links, arrays).data(sweep)
            for sheet, its in rules.items()
        ]
        made_up = [[x.born, name] for x, name in names.items() if x not in telling]
        return {"sheets": data, "arrays": arrays.data(), "digits": self._digits, "madeUp": made_up}

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (_finished, self())  # a graph cannot be pickled


def _finished(contents: dict[str, Any], boxes: bool = True) -> dict[str, Any]:
    return contents


def _without_paths(graph: Subject) -> dict[Node, str]:
    """A parameter goes without its module's path, unless another has the same name."""
    ends = {
        x: name.rpartition(".")[2] if id(x) in graph.paths else name
        for x, name in graph.called.items()
    }
    counts = Counter(ends.values())
    return {
        x: end if counts[end] == 1 and end.isidentifier() else graph.called[x]
        for x, end in ends.items()
    }


def _names(scenes: list[Scene], given: dict[Node, str]) -> dict[Node, str]:
    """A name for each node that some sheet shows, or that a rule may mention."""
    graph = scenes[0].graph
    items = [(scene, item) for scene in scenes for item in scene.items]
    shown = [x for scene, item in items for x in scene.results(item)]
    shown += (edge.source for scene, item in items for edge in scene.edges(item))
    shown += (x for x in graph.nodes if x in given or (x.requires_grad and not x.inputs))
    return names_of(dict.fromkeys(shown), given)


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
    unexplained = {x for x in graph.nodes if not (x.inputs or x.requires_grad or x in graph.called)}
    calls = (x for x in scene.top.groups() if any(y.node in unexplained for y, _ in x.parts()))
    lost = {node for call in calls for node in graph.inputs_among(call.arguments)}
    counts, shown = Counter(graph.called.values()), {item.node for item in scene.items}
    inputs = [
        node
        for node, kind in graph.kinds.items()
        if kind == "input" and node not in lost and graph.uses[node] and graph.takes_gradient(node)
        if (counts[graph.called[node]] == 1 if node in graph.called else node in shown)
    ]
    # A user's own rule may fail on what it was never asked for.
    return graph.sweep() if isinstance(sweep := graph.sweep(inputs), str) else sweep
