"""Labels as a textbook writes them, such as W¹ and z¹: they mark out layers, and name the δ's."""

from __future__ import annotations

import re

from ...core.graph import Node
from ..style import PLAIN_DIGITS, SUBSCRIPTS, SUPERSCRIPTS
from .subject import Subject

# z¹₂ is neuron 2 of layer 1. In a chain of single neurons, z₁ or z1 is layer 1.
_LABEL = re.compile(f"([zaWwb])(?:([{SUPERSCRIPTS}]+)[{SUBSCRIPTS},]*|([0-9{SUBSCRIPTS}]+))")


def symbol_and_layer(label: str) -> tuple[str, int]:
    match = _LABEL.fullmatch(label)
    return (match[1], int((match[2] or match[3]).translate(PLAIN_DIGITS))) if match else ("", 0)


def delta_name(node: Node, graph: Subject) -> str | None:
    """The gradient of z¹ is δ¹."""
    label = graph.label(node)
    return f"δ{label[1:]}" if symbol_and_layer(label)[0] == "z" and node.inputs else None


def layers_of(graph: Subject) -> dict[Node, int]:
    """A layer reaches from its labelled weights to its labelled z or a."""
    labelled = {x: found for x in graph.called if (found := symbol_and_layer(graph.label(x)))[0]}
    if not any(symbol == "z" for symbol, _ in labelled.values()):
        return {}
    latest: dict[Node, int] = {}  # the last layer whose weights have had a part in each node
    for node in graph.nodes:
        symbol, layer = labelled.get(node, ("", 0))
        if not node.inputs:
            latest[node] = layer if symbol in ("W", "w", "b") else 0
        else:
            latest[node] = max(latest.get(x, 0) for x in node.inputs)
    layers: dict[Node, int] = {}
    stack = [n for n, (s, layer) in labelled.items() if s in "za" and latest.get(n) == layer > 0]
    while stack:
        if (node := stack.pop()) not in layers:
            layers[node] = latest[node]
            stack += [x for x in node.inputs if latest.get(x) == latest[node]]
    fed = {layers[n] for n in layers for x in n.inputs if layers.get(x) == layers[n] - 1}
    # z1 and z2 side by side are neurons, and no layers.
    return layers if fed == set(layers.values()) - {min(layers.values(), default=0)} else {}
