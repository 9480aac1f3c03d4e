"""From numbers to arrays. The graph, the order, the sweep and the rules stay as they are.

There is one new idea. In `x + b`, NumPy *broadcasts* a row b: it uses it once for each row of x.
Each use is a path to the output, and paths add up. So b's gradient is summed over those rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..ops.table import Params, arrays, shape_of
from .graph import Node


class TensorNode(Node):
    """A node whose data is an array. Its `params` are settings, such as the axis of a sum.

    It is made as a `Value` is, with NumPy's kernel for the operation. The user holds it by a
    `Tensor`, a handle that `t[0] = x` can move on to a new node.
    """

    __slots__ = ("params",)
    params: Params
    no_gradient = None


def unbroadcast(share: Any, shape: tuple[int, ...], total: Callable[..., Any] = arrays.sum) -> Any:
    """Sum `share` over the axes that broadcasting put before `shape`, or stretched from size 1."""
    if (sizes := shape_of(share)) == shape:
        return share
    if (added := len(sizes) - len(shape)) > 0:
        return unbroadcast(total(share, axis=tuple(range(added)), keepdims=False), shape, total)
    wanted = shape[len(shape) - len(sizes) :]  # shapes line up from the right
    stretched = tuple(axis for axis, size in enumerate(wanted) if size == 1 != sizes[axis])
    return total(share, axis=stretched, keepdims=True) if stretched else share


def pass_back(node: Any) -> None:
    """The chain rule at one node. `pull` calls the table's rule for the input at a position."""
    g, args = node.grad, [x.data for x in node.inputs]
    for position, x in enumerate(node.inputs):
        if x.requires_grad:
            share = node.op.pull(position, arrays, g, node.data, args, node.params)
            share = unbroadcast(share, x.data.shape)
            total = np.asarray(share if x.grad is None else x.grad + share, x.data.dtype)
            # The rule of + or of a reshape hands on g's own memory, which is the node's to keep.
            x.grad = total.copy() if total is g or total.base is not None else total
