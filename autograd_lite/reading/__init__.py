"""The named graph: one frozen copy of a graph, which `derive`, `check` and `draw` all read."""

from .entries import Entry
from .graph import Graph, Use
from .loops import Loop, repeats
from .pieces import Piece
from .roots import checked_variable, loss_node
from .sweep import Sweep

__all__ = [
    "Entry",
    "Graph",
    "Loop",
    "Piece",
    "Sweep",
    "Use",
    "checked_variable",
    "loss_node",
    "repeats",
]
