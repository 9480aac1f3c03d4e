"""The named graph: one frozen copy of a graph, which `derive`, `check` and `draw` all read."""

from .copying import behind
from .graph import Graph, Use
from .loops import Loop, repeats
from .roots import checked_variable, loss_node
from .sweep import Sweep

__all__ = ["Graph", "Loop", "Sweep", "Use", "behind", "checked_variable", "loss_node", "repeats"]
