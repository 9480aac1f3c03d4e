"""Which groups are closed: functions always, and then as few as let the picture fit a slide."""

from collections import Counter
from collections.abc import Iterator

from ..structure.items import Item, calls_in, place_leaves
from ..structure.layers import add_layers, add_neurons, layers_of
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
    top, layers, has_arrays = calls_in(graph), layers_of(graph), _has_arrays(graph)
    if layers:
        add_layers(top, layers)
    add_iterations(scans := [group for group in top.groups() if group.kind == "scan"], graph)
    place_leaves(top, graph)
    kinds = ("results", "scan") if expand else ("results", "scan", "function")
    closed = {x for x in top.groups() if x.kind in kinds}
    closed |= {x for scan in scans for x in scan.groups() if x.turn > 1}
    scene = Scene(graph, top, closed)
    # Whoever builds layers from single numbers wants to see every neuron.
    is_worth_fitting = len(scene.items) <= HOPELESS and (has_arrays or not layers)
    if not expand and is_worth_fitting and _is_crowded(scene):
        add_iterations((x for x in top.groups() if x.kind in ("graph", "module")), graph)
        if any(group.turn for group in top.groups()):
            place_leaves(top, graph)
            scene = Scene(graph, top, closed)
        for groups in _closings(top, has_arrays):
            if groups and _is_crowded(scene):
                sizes = _sizes(scene)
                most = _LARGEST_PART * len(scene.items)
                closed |= {x for x in groups if sizes[x] <= most or x.turn > 1}
                scene = Scene(graph, top, closed)
    return scene if len(scene.items) <= max_nodes else _shortened(scene, max_nodes)


def by_neurons(scene: Scene) -> Scene:
    """A still picture of `Value`s in layers closes each weighted sum, if it is far too large."""
    graph, top = scene.graph, scene.top
    has_neurons = not _has_arrays(graph) and layers_of(graph)
    if not has_neurons or Rows(scene, wrap=True).scale >= _LEAST_FOR_WEIGHTS:
        return scene
    add_neurons(top, graph)  # the page shares this tree, and leaves them open
    place_leaves(top, graph)
    return Scene(graph, top, scene.closed | {x for x in top.groups() if x.kind == "neuron"})


def _has_arrays(graph: Subject) -> bool:
    return any(getattr(node.data, "ndim", 0) for node in graph.nodes)


def _is_crowded(scene: Scene) -> bool:
    count = len(scene.items)
    return count > MANY or (count > FEW and Rows(scene, wrap=True).scale < LEGIBLE)


def _sizes(scene: Scene) -> Counter[Item]:
    """How many items each frame holds."""
    return Counter(frame for item in scene.items for frame in scene.frames[item])


def _closings(top: Item, has_arrays: bool) -> Iterator[list[Item]]:
    """A loop's later turns, then modules from the inside out, and last the first turns."""
    turns = [group for group in top.groups() if group.turn]
    yield [group for group in turns if group.turn > 1]
    modules = [group for group in top.groups() if group.kind == "module" and has_arrays]
    # A module with weights of its own is one layer, even if it calls others, as attention does.
    heights = {x: 1 if "parameter" in (y.kind for y in x.leaves) else _height(x) for x in modules}
    for height in sorted(set(heights.values())):
        yield [group for group in modules if heights[group] == height]
    yield turns


def _height(item: Item) -> int:
    """How many modules deep it is."""
    return max(map(_height, item.children), default=0) + (item.kind == "module")


def _shortened(scene: Scene, max_nodes: int) -> Scene:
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
        scene = Scene(scene.graph, scene.top, scene.closed | set(folded))
    scene.notices.append(f"This graph has {total:,} nodes, and max_nodes is {max_nodes}.")
    if layers:
        numbers = sorted({group.layer for group in folded})
        scene.notices.append(f"Folded layers: {', '.join(map(str, numbers))}.")
    if (hidden := len(scene.items) - max_nodes) > 0:
        scene.keep_nearest(max_nodes)
        scene.notices.append(f"The far end is cut off: {hidden:,} more are hidden.")
    return scene
