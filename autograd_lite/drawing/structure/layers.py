"""Labels as a textbook writes them, such as W¹ and z¹: they mark out layers, and name the δ's."""

import re
from collections.abc import Mapping

from ...core.graph import Node
from ...reading import behind
from ..style import PLAIN_DIGITS, SUBSCRIPTS, SUPERSCRIPTS
from .items import Item
from .subject import Subject

# z¹₂ is neuron 2 of layer 1. In a chain of single neurons, z₁ or z1 is layer 1.
_LABEL = re.compile(f"([zaWwb])(?:([{SUPERSCRIPTS}]+)[{SUBSCRIPTS},]*|([0-9{SUBSCRIPTS}]+))")


def _symbol_and_layer(node: Node, graph: Subject) -> tuple[str, int]:
    match = _LABEL.fullmatch(graph.label(node))
    return (match[1], int((match[2] or match[3]).translate(PLAIN_DIGITS))) if match else ("", 0)


def delta_name(node: Node, graph: Subject) -> str | None:
    """The gradient of z¹ is δ¹."""
    is_z = node.inputs and _symbol_and_layer(node, graph)[0] == "z"
    return f"δ{graph.label(node)[1:]}" if is_z else None


def layers_of(graph: Subject) -> dict[Node, int]:
    """A layer reaches from its labelled weights to its labelled z or a."""
    labelled = {x: found for x in graph.called if (found := _symbol_and_layer(x, graph))[0]}
    if not any(symbol == "z" for symbol, _ in labelled.values()):
        return {}
    latest: dict[Node, int] = {}  # the last layer whose weights have had a part in each node
    for node in graph.nodes:
        symbol, layer = labelled.get(node, ("", 0))
        own = layer if symbol in ("W", "w", "b") else 0
        latest[node] = max((latest[x] for x in node.inputs), default=own)
    ends = [n for n, (s, layer) in labelled.items() if s in "za" and latest.get(n) == layer > 0]
    within = behind(ends, lambda node: [x for x in node.inputs if latest[x] == latest[node]])
    layers = {node: latest[node] for node in within}
    fed = {layers[n] for n in layers for x in n.inputs if layers.get(x) == layers[n] - 1}
    # z1 and z2 side by side are neurons, and no layers.
    return layers if fed == set(layers.values()) - {min(layers.values(), default=0)} else {}


def add_layers(group: Item, layers: Mapping[Node, int]) -> None:
    """Gather each labelled layer, within the outermost call that holds more than that layer."""
    found: dict[int, Item] = {}
    homes = {}
    for child in group.children:
        number, *others = {layers.get(node, 0) for node in child.nodes}
        # The frame of a whole model of one layer goes around the layer's.
        is_model = group.kind == "graph" and any(x.kind == "module" for x in child.children)
        if number and not others and not is_model:
            homes[child] = found.setdefault(number, Item("layer", f"layer {number}", layer=number))
        elif child.kind == "module":
            add_layers(child, layers)
    group.gather(homes)


def add_neurons(top: Item, graph: Subject) -> None:
    """Gather each labelled z with the unnamed steps that serve it alone."""
    for group in [x for x in top.groups() if x.kind in ("graph", "module", "layer")]:
        neurons: dict[Node, Item] = {}
        for node in (x.node for x in reversed(group.children) if not x.is_group):
            users = {neurons.get(user) for user, _ in graph.uses[node]}
            if delta_name(node, graph):
                neurons[node] = Item("neuron", "weighted sum")
            elif node not in graph.called and len(users) == 1 and (neuron := users.pop()):
                neurons[node] = neuron
        group.gather({x: neurons[x.node] for x in group.children if x.node in neurons})
