"""What `derive`, `check` and the pictures accept as the end of a graph."""

from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine.modes import is_tracing, unsupported
from ..engine.variable import Variable
from ..objects import Pair
from ..ops.table import shape_of


def checked_variable(x: Any, taker: str) -> Variable:
    if isinstance(x, Pair):
        raise TypeError(f"{taker} takes a real result, not a complex one. Pass abs(z) or z.real.")
    if not isinstance(x, Variable):
        raise TypeError(
            f"{taker} takes a Value or a Tensor, such as a loss, but got a {type(x).__name__}. "
            "Run the forward pass on nodes, such as ag.Tensor(W, requires_grad=True). For a model, "
            "pass the loss that it gives; for a list of Values, pass their sum."
        )
    return x


def loss_node(root: Any, taker: str) -> Node:
    """The node of `root`, if a backward pass can start there. Looking counts as no use."""
    node = checked_variable(root, taker)._settled()
    if is_tracing():
        raise unsupported(f"{taker} cannot read a graph that is being recorded. Call it outside.")
    if not node.requires_grad:
        raise RuntimeError(
            f"{taker} found no tracked leaf behind this result. Create the inputs with "
            "requires_grad=True, and compute it outside no_grad()."
        )
    if np.size(node.data) != 1:
        raise ValueError(
            f"{taker} needs one number to start from, but this has shape {shape_of(node.data)}. "
            "Pass the loss, or (out * dout).sum() for a layer `out` that is handed `dout`."
        )
    return node
