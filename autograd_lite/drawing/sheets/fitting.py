"""Which groups are closed: functions always, and then as few as let the picture fit a slide."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..structure.groups import Group, add_layers, add_neurons, calls_in, place_leaves
from ..structure.layers import layers_of
from ..structure.loops import add_iterations
from ..structure.scene import Scene
from ..structure.subject import Subject
from .rows import LEGIBLE, Rows

FEW = 24  # so many items are shown as they are
MANY = 120  # and so many fit no slide
HOPELESS = 20_000  # and among so many, no loop is sought
_LEAST_FOR_WEIGHTS = 0.55  # the scale down to which every weight of a neuron is shown
_LARGEST_PART = 0.7  # a group with more of the items is the picture, and stays open


def fitted(graph: Subject, expand: bool, max_nodes: int) -> Scene:
    top, layers = calls_in(graph), layers_of(graph)
    if layers:
        add_layers(top, layers)
    add_iterations(scans := [group for group in top.groups() if group.kind == "scan"], graph)
    place_leaves(top, graph)
    kinds = ("results", "scan") if expand else ("results", "scan", "function")
    closed = {x for x in top.groups() if x.kind in kinds}
    closed |= {x for scan in scans for x in scan.groups() if x.turn > 1}
    scene = Scene(graph, top, closed)
    has_arrays = _has_arrays(graph)
    # Whoever builds layers from single numbers wants to see every neuron.
    is_worth_fitting = len(scene.items) <= HOPELESS and (has_arrays or not layers)
    if not expand and is_worth_fitting and _is_crowded(scene):
        add_iterations((x for x in top.groups() if x.kind in ("graph", "module")), graph)
        if any(group.turn for group in top.groups()):
            place_leaves(top, graph)
            scene = Scene(graph, top, closed)
        for groups in _closings(top, graph, has_arrays):
            if groups and _is_crowded(scene):
                sizes = _sizes(scene)
                most = _LARGEST_PART * len(scene.items)
                closed |= {x for x in groups if sizes[x] <= most or x.turn > 1}
                scene = Scene(graph, top, closed)
    return scene if len(scene.items) <= max_nodes else _shortened(scene, closed, max_nodes)


def by_neurons(scene: Scene) -> Scene:
    """A still picture of `Value`s in layers closes each weighted sum, if it is far too large."""
    graph = scene.graph
    if scene.notices or _has_arrays(graph) or not (layers := layers_of(graph)):
        return scene
    if Rows(scene, wrap=True).scale >= _LEAST_FOR_WEIGHTS:
        return scene
    add_layers(top := calls_in(graph), layers)
    add_neurons(top, graph)
    place_leaves(top, graph)
    kinds = ("results", "scan", "function", "neuron")
    return Scene(graph, top, {group for group in top.groups() if group.kind in kinds})


def _has_arrays(graph: Subject) -> bool:
    return any(getattr(node.data, "ndim", 0) for node in graph.nodes)


def _is_crowded(scene: Scene) -> bool:
    count = len(scene.items)
    return count > MANY or (count > FEW and Rows(scene, wrap=True).scale < LEGIBLE)


def _sizes(scene: Scene) -> Counter[Group]:
    """How many items each frame holds."""
    return Counter(frame for item in scene.items for frame in scene.frames[item])


def _closings(top: Group, graph: Subject, has_arrays: bool) -> Iterator[list[Group]]:
    """A loop's later turns, then modules from the inside out, and last the first turns."""
    turns = [group for group in top.groups() if group.turn]
    yield [group for group in turns if group.turn > 1]
    modules = [group for group in top.groups() if group.kind == "module" and has_arrays]
    heights = {group: 1 if _has_weights(group, graph) else _height(group) for group in modules}
    for height in sorted(set(heights.values())):
        yield [group for group in modules if heights[group] == height]
    yield turns


def _has_weights(module: Group, graph: Subject) -> bool:
    """A module with weights of its own is one layer, even if it calls others, as attention does."""
    return any(graph.kinds[leaf] == "parameter" for leaf in module.leaves)


def _height(group: Group) -> int:
    inner = (_height(child) for child in group.children if isinstance(child, Group))
    return max(inner, default=0) + (group.kind == "module")


def _shortened(scene: Scene, closed: set[Group], max_nodes: int) -> Scene:
    """Fold layers, or else the innermost modules, largest first. Then cut off the far end."""
    count = total = len(scene.items)
    sizes = _sizes(scene)
    layers = [group for group in sizes if group.kind == "layer"]
    modules = [group for group in sizes if group.kind == "module" and _height(group) == 1]
    folded = []
    for group in sorted(layers or modules, key=lambda group: -sizes[group]):
        if count > max_nodes:
            folded.append(group)
            count -= sizes[group] - 1
    if folded:
        scene = Scene(scene.graph, scene.top, closed | set(folded))
    scene.notices.append(f"This graph has {total:,} nodes, and max_nodes is {max_nodes}.")
    if layers:
        numbers = sorted({group.layer for group in folded})
        scene.notices.append(f"Folded layers: {', '.join(map(str, numbers))}.")
    if (hidden := len(scene.items) - max_nodes) > 0:
        scene.keep_nearest(max_nodes)
        scene.notices.append(f"The far end is cut off: {hidden:,} more are hidden.")
    return scene
