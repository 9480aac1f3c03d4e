"""The backward pass: the chain rule, applied once to each node, from the output to the leaves.

A node's gradient is ∂E/∂node: how fast the output E changes when that node's data does.
"""

from collections.abc import Callable
from typing import Any

from ..ops.table import floats
from .graph import Node


def sweep(order: list[Node], seed: Any, pass_back: Callable[[Node], None]) -> None:
    """Give each node of a topological `order` its gradient. Leaves add theirs up over sweeps.

    The last node is the output E. Its own gradient is the `seed`, which is 1, since ∂E/∂E = 1.
    """
    computed = [node for node in order if node.inputs]
    for node in computed:
        node.grad = node.no_gradient
    order[-1].grad = seed
    for node in reversed(computed):
        pass_back(node)  # its gradient is complete, since all that used it are younger


def pass_back(node: Any) -> None:
    """The chain rule at one node: of z = x * y's gradient g, x gets g * y and y gets g * x.

    The table has such a rule for each input. Where paths meet, as in x * x, their shares add up.
    A rule's first argument lends it functions such as cos: here those for Python's `floats`.
    """
    rules, g, out = node.op.rules, node.grad, node.data
    if len(node.inputs) == 1:
        [x] = node.inputs
        if x.requires_grad:
            x.grad += rules[0](floats, g, out, x.data)
    else:
        x, y = node.inputs
        if x.requires_grad:
            x.grad += rules[0](floats, g, out, x.data, y.data)
        if y.requires_grad:
            y.grad += rules[1](floats, g, out, x.data, y.data)
