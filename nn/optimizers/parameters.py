"""All the parameters as one vector: its gradient's length, and its form for SciPy."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import autograd_lite as ag
from autograd_lite import engine
from autograd_lite.core.graph import Node, topological_order
from autograd_lite.engine import sweeps
from autograd_lite.engine.variable import node_of

from ..arguments import NODES, Leaf, distinct_leaves
from ..modules.module import Module

Vector = NDArray[np.float64]


def clip_grad_norm(params: Iterable[Leaf], max_norm: float) -> float:
    """Shorten the gradient of all `params` together to `max_norm`. Returns its length before."""
    leaves = [leaf for leaf in distinct_leaves(params, "clip_grad_norm") if leaf.grad is not None]
    engine.require(max_norm > 0, "max_norm must be positive.")
    max_norm = engine.as_float(max_norm)
    # Squared in float64, since the gradients that need clipping can overflow float32.
    squares = (ag.sum(ag.square(ag.astype(leaf.grad, np.float64))) for leaf in leaves)
    norm: float = ag.sqrt(functools.reduce(ag.add, map(engine.as_float, squares), 0.0))
    scale = ag.where(norm <= max_norm, 1.0, ag.divide(max_norm, norm))
    for leaf in leaves:
        leaf.grad = ag.multiply(leaf.grad, scale)
    return norm


def flatten(
    model: Module, loss_fn: Callable[[], Any]
) -> tuple[Vector, Callable[[ArrayLike], tuple[float, Vector]]]:
    """The parameters as one vector θ, and a function from θ to `loss_fn()` and its gradient.

    The function suits `scipy.optimize.minimize(..., jac=True)`. It leaves the model at the θ that
    it was given, and every `.grad` of the model as it was.
    """
    leaves = distinct_leaves(model.parameters(), "flatten")
    ends = np.cumsum([math.prod(leaf.shape) for leaf in leaves])

    def joined(parts: Iterable[Any]) -> Vector:
        return np.concatenate([np.ravel(part) for part in parts], dtype=np.float64)

    def value_and_gradient(theta: ArrayLike) -> tuple[float, Vector]:
        vector = ag.Tensor(theta).data
        if vector.shape != (ends[-1],):
            raise ValueError(
                f"This model has {ends[-1]} parameters, but θ has shape {vector.shape}. "
                "Start from the vector that flatten returned."
            )
        for leaf, part in zip(leaves, np.split(vector, ends[:-1]), strict=True):
            leaf.data = part.reshape(leaf.shape)
        if not (found := gradients_behind(loss := loss_fn())):
            loss.backward()  # which says why it has no graph
        grads = (found.get(node_of(leaf), np.zeros(leaf.shape)) for leaf in leaves)
        return loss.item(), joined(grads)

    return joined(engine.data_of(leaf) for leaf in leaves), value_and_gradient


def gradients_behind(loss: Any) -> dict[Node, Any]:
    """The gradient of `loss` at each tracked node, oldest first. No `.grad` changes."""
    if np.size((root := node_of(checked_loss(loss))).data) != 1:
        raise ValueError(f"The loss must be one number, but has shape {loss.shape}. Take its mean.")
    order = topological_order(root)
    seed = 1.0 if type(root.data) is float else np.ones_like(root.data)
    found = zip(order, sweeps.gradients(order, [(root, seed)], order) if order else (), strict=True)
    return {node: np.zeros_like(node.data) if x is None else x for node, x in found}


def checked_loss(loss: Any) -> Leaf:
    if not isinstance(loss, NODES):
        raise TypeError(
            f"The loss must be a Tensor or a Value, but is a {type(loss).__name__}. Compute it "
            "from model(x), without predict, .data or .item()."
        )
    return loss
