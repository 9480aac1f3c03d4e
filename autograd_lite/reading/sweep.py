"""A record of the engine's own sweep over a named graph: each gradient, and each share of it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core.graph import Node, topological_order
from ..engine.general_pass import like
from ..engine.sweeps import gradients
from ..ops.table import LEAF, quietly, shape_of
from .graph import Graph


class Sweep:
    """`gradients` has each node at which a path arrives. It raises what `backward` would.

    The untracked leaves in `also` get theirs too. With `shares`, each share is kept.
    """

    def __init__(self, graph: Graph, also: Iterable[Node] = (), *, shares: bool = False) -> None:
        self._shares: dict[tuple[Node, int], Any] = {}
        root, rows = graph.root, {x: x.op for x in also if not x.requires_grad}
        seeds = [(root, like(root, np.ones(shape_of(root.data))))]
        try:
            for leaf in rows:
                leaf.requires_grad, leaf.op = True, LEAF
            order = topological_order(root)
            found = gradients(order, seeds, order, observer=self._note if shares else None)
        finally:
            for leaf, row in rows.items():
                leaf.requires_grad, leaf.op = False, row
        self.gradients = {x: g for x, g in zip(order, found, strict=True) if g is not None}

    def _note(self, node: Node, position: int, share: Any) -> None:
        self._shares[node, position] = share

    def share(self, uses: Iterable[tuple[Node, int]]) -> Any:
        """What comes back by way of these uses of one node, or None if nothing does."""
        found = [self._shares[use] for use in uses if use in self._shares]
        return quietly(sum, found[1:], found[0]) if found else None
