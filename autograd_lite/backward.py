"""The sweep: the chain rule, applied once to each node, from the output back to the leaves."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from . import anomaly
from .graph import Marker, Node, topological_order
from .modes import engine_lock, mode
from .operand import xp
from .ops import Elementwise
from .ops.elementwise import where
from .ops.table import shape_of

NOTHING = float("0")  # a gradient slot that no path has reached yet; told from 0.0 by identity

# Told of each edge as the sweep crosses it: (node, position of the input, what the input receives).
Observer = Callable[[Node, int, Any], None]


def backward(root: Node, seed: Any) -> None:
    """Set each inner node's `.grad`, and add to each leaf's. On an error, nothing changes."""
    order = topological_order(root)
    with engine_lock:
        before = [node._grad for node in order]
        try:
            _sweep(order, [(root, seed)])
            for node, earlier in zip(order, before, strict=True):
                if node._first is None and not node._second and earlier is not None:
                    node._grad = node._conform(xp.add(earlier, node._grad))
        except BaseException:
            _restore(order, before)
            raise


def gradients(
    order: list[Node],
    seeds: Sequence[tuple[Node, Any]],
    sources: Sequence[Node],
    *,
    build: bool = False,
    observer: Observer | None = None,
) -> list[Any]:
    """The gradient at each of `sources`, or None where no path arrives. Touches no `.grad`.

    Only the nodes in `order` are visited. With `build`, the rules run on nodes, so the gradients
    are a graph that can be differentiated in its turn.
    """
    wanted = set(order)
    with engine_lock:
        before = [node._grad for node in order]
        try:
            _sweep(order, [seed for seed in seeds if seed[0] in wanted], wanted, build, observer)
            return [s._grad if s in wanted and s._grad is not NOTHING else None for s in sources]
        finally:
            _restore(order, before)


@np.errstate(all="ignore")
def _sweep(
    order: list[Node],
    seeds: Sequence[tuple[Node, Any]],
    wanted: Container[Node] | None = None,
    build: bool = False,
    observer: Observer | None = None,
) -> None:
    """Leave in each node's gradient slot the sum, over all paths, of the products of slopes."""
    for node in order:
        node._grad = NOTHING
    for node, seed in seeds:
        _accumulate(node, seed)
    # For a node that only `where` leads to: which of its elements were selected.
    masks: dict[Node, Any] = {}
    floats_suffice = wanted is None and mode.recorder is None and mode.origins is None

    for node in reversed(order):
        x = node._first
        if x is not None and floats_suffice and not masks:
            # A `Value` made from `Value`s: `_propagate`, with nothing to broadcast or to mask.
            y, g, out, stamp = node._second, node._grad, node._data, node._stamp
            rules: Any = node._op.rules  # type: ignore[union-attr]
            try:
                if y is None:
                    if x._stamp <= stamp:
                        if x._op is not None:
                            x._grad += rules[0](xp, g, out, x._data)
                        continue
                elif x._stamp <= stamp and y._stamp <= stamp:
                    to_x = x._op and rules[0](xp, g, out, x._data, y._data)
                    if y._op is not None:
                        y._grad += rules[1](xp, g, out, x._data, y._data)
                    if to_x is not None:
                        x._grad += to_x
                    continue
            except ZeroDivisionError:
                pass
        _propagate(node, masks, wanted, build, observer)


def _propagate(
    node: Node,
    masks: dict[Node, Any],
    wanted: Container[Node] | None,
    build: bool,
    observer: Observer | None,
) -> None:
    """Pass `node`'s finished gradient on to its inputs."""
    op, inputs, g = node._op, node.inputs, node._grad
    mask = masks.pop(node, None)
    assert op is not None
    if isinstance(op, Marker):
        if op.error is not None:
            raise op.error()
        return
    receivers = [
        (position, x)
        for position, x in enumerate(inputs)
        if x._op is not None and (wanted is None or x in wanted)
    ]
    if not receivers or g is NOTHING:
        return
    for x in inputs:
        if x._stamp > node._stamp:
            raise _changed_error(x, node)
    out = node if build else node._data
    args = [x if build and x._op is not None else x._data for x in inputs]

    for position, x in receivers:
        share = op.pull(position, xp, g, out, args, node._params)
        selected = mask if isinstance(op, Elementwise) else None
        if op is where:
            branch = inputs[0]._data if position == 1 else xp.logical_not(inputs[0]._data)
            selected = branch if mask is None else xp.logical_and(mask, branch)
        elif selected is not None:
            share = xp.where(selected, share, 0.0)  # 0 · ∞ would be NaN
        if selected is not None or x in masks:
            _merge_mask(masks, x, selected)
        share = _unbroadcast(share, shape_of(x._data), xp.sum)
        if type(share) is np.ndarray and (share is g or share.base is not None):
            share = share.copy()  # no two gradients share memory
        _accumulate(x, share)
        if mode.origins is not None:
            anomaly.check_backward(node, x._grad)
        if observer is not None:
            observer(node, position, share)


def _accumulate(node: Node, share: Any) -> None:
    node._grad = node._conform(share if node._grad is NOTHING else node._grad + share)


def _merge_mask(masks: dict[Node, Any], node: Node, selected: Any) -> None:
    """An element of `node` counts if any path selects it. None selects them all."""
    if selected is None:
        del masks[node]
    elif node._grad is NOTHING or node in masks:
        selected = _unbroadcast(selected, shape_of(node._data), xp.any)
        masks[node] = xp.logical_or(masks[node], selected) if node in masks else selected


def _unbroadcast(x: Any, shape: tuple[int, ...], reduce: Callable[..., Any]) -> Any:
    """Collapse the axes that broadcasting added to an argument of this `shape`, or stretched."""
    if shape_of(x) == shape:
        return x
    if (added := len(shape_of(x)) - len(shape)) > 0:
        x = reduce(x, axis=tuple(range(added)), keepdims=False)
    sizes = enumerate(shape_of(x))
    stretched = tuple(i for i, size in sizes if size != 1 and shape[i - len(shape_of(x))] == 1)
    return reduce(x, axis=stretched, keepdims=True) if stretched else x


def _restore(order: list[Node], grads: list[Any]) -> None:
    for node, grad in zip(order, grads, strict=True):
        node._grad = grad


def _changed_error(leaf: Node, user: Node) -> RuntimeError:
    name = f"{leaf.label!r}" if leaf.label else f"A {type(leaf).__name__}"
    return RuntimeError(
        f"{name} was changed after {user.op} used it (by assigning .data or .requires_grad, an "
        "optimizer step or a load), so this graph's gradient would be wrong. Call backward before "
        "the change, or run the forward pass again."
    )
