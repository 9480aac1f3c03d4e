"""A small graph of single numbers, as `to_sympy` and `chain_rule` take it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..core.graph import Node
from ..engine.variable import node_of
from ..ops.table import shape_of
from ..reading import Graph, checked_variable
from .structure.subject import names_of


def scalar_graph(root: Any, limit: int, taker: str) -> Graph:
    graph = Graph(node_of(checked_variable(root, taker)))
    if len(graph.nodes) > limit:
        raise ValueError(
            f"{taker} takes a graph of at most {limit} nodes, and this one has more. "
            "Use a smaller network, or one sample."
        )
    for node in graph.nodes:
        if shape_of(node.data):
            raise ValueError(
                f"{taker} takes a graph of single numbers, but this one holds shape "
                f"{shape_of(node.data)}. Build it from Values, for instance with nn.ScalarMLP."
            )
    return graph


def symbols_of(nodes: Iterable[Node]) -> dict[Node, str]:
    """A different name for each node but a bare number: its label, or u₁, u₂, …."""
    nodes = [x for x in nodes if Graph.kind(x) != "constant"]
    return names_of(nodes, {x: str(x.label) for x in nodes if x.label is not None})
