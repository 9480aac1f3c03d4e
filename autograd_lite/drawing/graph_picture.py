"""`draw`: a snapshot of a graph, with what the sweep has found."""

import numbers
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine.variable import node_of
from ..reading import checked_variable
from .page import Page
from .picture import Picture, checked_path
from .sheets.cards import Cards
from .sheets.dot import Sheet
from .sheets.fitting import by_neurons, fitted
from .sheets.rows import Rows
from .structure.scene import Scene
from .structure.subject import Subject, names_of


def draw(
    root: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    values: bool = True,
    grads: bool | None = None,
    digits: int = 4,
    max_nodes: int = 500,
    names: Mapping[str, Any] | None = None,
    expand: bool = False,
) -> Picture:
    """A picture of the graph behind `root`. `path` ends in .svg, .png, .pdf, .dot or .html.

    The last is a page that steps through both passes. `names`, usually `locals()`, names the nodes.
    A function such as `softmax` is one node, and loops and modules close to fit a slide, unless
    `expand`. Gradients show once a sweep has run. `values=False` and `grads=False` leave blanks to
    fill in. Past `max_nodes`, layers are folded and the far end is cut off.
    """
    root = node_of(checked_variable(root, "draw"))
    for name, given, least, most in (("digits", digits, 0, 17), ("max_nodes", max_nodes, 1, None)):
        if not isinstance(given, numbers.Integral) or not least <= given <= (most or given):
            limits = f"from {least} to {most}" if most else f"of at least {least}"
            raise ValueError(f"{name} must be a whole number {limits}, but is {given!r}.")
    file = None if path is None else checked_path(path)

    scene = fitted(Subject(root, names), expand, max_nodes)
    has_page = values and (grads is None or grads) and not scene.notices
    # The page pans, and an exercise sheet needs its givens.
    still = by_neurons(scene) if has_page and not expand else scene
    rows = Rows(still, wrap=True)
    cards = Cards(still, _names(still, rows), values, _gradients(still, grads), digits)
    picture = Picture(Sheet(cards, rows).dot, Page(scene, digits, max_nodes) if has_page else None)
    if file is not None:
        picture.save(file)
    return picture


def _names(scene: Scene, rows: Rows) -> dict[Node, str]:
    """The user's names, and one for each node that a stand-in must refer to."""
    sources = {edge.source for edge in rows.far}
    nodes = (node for node in scene.graph.kinds if node in sources)
    given = scene.graph.called
    return given | names_of(nodes, given)


def _gradients(scene: Scene, wanted: bool | None) -> dict[Node, Any] | None:
    """What `.grad` holds after a sweep, or else, if they are `wanted`, what it would hold."""
    graph = scene.graph
    if wanted is not None and not wanted:
        return {}
    if (seed := graph.root.grad) is None or (type(seed) is float and seed == 0):  # no sweep yet
        return _swept(graph) if wanted else None
    found = {x: x.grad for x in graph.nodes if x.requires_grad and x.grad is not None}
    if not scene.notices and np.array_equal(np.ravel(seed), [1]):
        own = _swept(graph)
        if not all(_agree(found.get(node), own[node]) for node in own if not node.inputs):
            scene.notices.append("Some .grad is not this pass's: it was cleared, or added to.")
    return found


def _swept(graph: Subject) -> dict[Node, Any]:
    return {} if isinstance(sweep := graph.sweep(), str) else sweep.gradients


def _agree(held: Any, own: Any) -> bool:
    size = np.abs(np.nan_to_num(own)).max(initial=0.0)
    return held is not None and np.allclose(held, own, 1e-3, 1e-4 * size + 1e-12, equal_nan=True)
