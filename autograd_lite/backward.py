"""The sweep: the chain rule, applied once to each node, from the output back to the leaves."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from . import anomaly
from .graph import LEAF, NO_PARAMS, Marker, Node, clock, topological_order
from .modes import engine_lock, mode
from .operand import floats, kernels, xp
from .ops import Elementwise
from .ops.elementwise import add, multiply, where
from .ops.table import shape_of

NOTHING = float("0")  # a gradient slot that no path has reached yet; told from 0.0 by identity

# Told of each edge as the sweep crosses it: (node, position of the input, what the input receives).
Observer = Callable[[Node, int, Any], None]


def backward(root: Node, seed: Any) -> None:
    """Set each inner node's `.grad`, and add to each leaf's. On an error, nothing changes."""
    order = topological_order(root)
    with engine_lock:
        before: list[Any] = []
        try:
            leaves = _clear(order, before)
            _sweep(order, [(root, seed)])
            for leaf, earlier in leaves:
                leaf._grad = leaf._conform(xp.add(earlier, leaf._grad))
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
        before: list[Any] = []
        try:
            _clear(order, before)
            _sweep(order, [seed for seed in seeds if seed[0] in wanted], wanted, build, observer)
            return [s._grad if s in wanted and s._grad is not NOTHING else None for s in sources]
        finally:
            _restore(order, before)


def _clear(order: list[Node], before: list[Any]) -> list[tuple[Node, Any]]:
    """Move each gradient to `before`. Gives the leaves that had one, with it."""
    leaves = []
    for node in order:
        before.append(grad := node._grad)
        node._grad = NOTHING
        if node._op is LEAF and grad is not None:
            leaves.append((node, grad))
    return leaves


@np.errstate(all="ignore")
def _sweep(
    order: list[Any],
    seeds: Sequence[tuple[Node, Any]],
    wanted: Container[Node] | None = None,
    build: bool = False,
    observer: Observer | None = None,
) -> None:
    """Leave in each node's gradient slot the sum, over all paths, of the products of slopes."""
    for node, seed in seeds:
        _accumulate(node, seed)
    # For a node that only `where` leads to: which of its elements were selected.
    masks: dict[Node, Any] = {}
    is_plain = not build and mode.recorder is None and mode.origins is None
    floats_suffice, now = is_plain and wanted is None, clock.now

    for node in reversed(order):
        x, y = node._first, node._second
        if x is None or masks or not floats_suffice:
            if masks or node._op is not LEAF:
                _propagate(node, masks, wanted, build, observer, is_plain)
            continue
        # A `Value` made from `Value`s: `_propagate`, with nothing to broadcast or to mask.
        op, g = node._op, node._grad
        if node._stamp != now:
            _check_unchanged(node)
        if op is add:  # sums and products are most of a graph, so their rules are written out
            to_x = to_y = g
        elif op is multiply:
            to_x, to_y = g * y._content, g * x._content
        else:
            to_x, to_y = _shares(op, g, node._content, x, y)
        if x._op is not None:
            x._grad += to_x
        if y is not None and y._op is not None:
            y._grad += to_y


def _shares(op: Any, g: float, out: float, x: Node, y: Node | None) -> tuple[Any, Any]:
    """What a `Value` passes on to each of its inputs that is tracked."""
    try:
        if y is None:
            return op.rules[0](floats, g, out, x._content), None
        args = floats, g, out, x._content, y._content
        return x._op and op.rules[0](*args), y._op and op.rules[1](*args)
    except (ArithmeticError, ValueError):  # Python's floats raise where IEEE gives infinity or NaN
        data = [z._content for z in (x, y) if z is not None]
        shares = [op.pull(i, xp, g, out, data, NO_PARAMS) for i in range(len(data))]
        return shares[0], shares[-1]


def _propagate(
    node: Node,
    masks: dict[Node, Any],
    wanted: Container[Node] | None,
    build: bool,
    observer: Observer | None,
    is_plain: bool,
) -> None:
    """Pass `node`'s finished gradient on to its inputs."""
    op, g = node._op, node._grad
    mask = masks.pop(node, None) if masks else None
    if type(op) is Marker:
        if op.error is not None:
            raise op.error()
        return
    if g is NOTHING:
        return
    assert op is not None
    inputs, out = node.inputs, node if build else node._content
    args = [x if build and x._op is not None else x._content for x in inputs]
    maths = kernels if is_plain and type(g) is np.ndarray else xp
    is_checked = node._stamp == clock.now

    for position, x in enumerate(inputs):
        if x._op is None or (wanted is not None and x not in wanted):
            continue
        if not is_checked:
            _check_unchanged(node)
            is_checked = True
        share = op.pull(position, maths, g, out, args, node._params)
        if masks or mask is not None or op is where:
            share = _masked(node, position, share, mask, masks)
        if shape_of(share) != (shape := shape_of(x._content)):
            share = _unbroadcast(share, shape, maths.sum)
        if type(share) is np.ndarray and (share is g or share.base is not None):
            share = share.copy()  # no two gradients share memory
        _accumulate(x, share)
        if not is_plain and mode.origins is not None:
            anomaly.check_backward(node, x._grad)
        if observer is not None:
            observer(node, position, share)


def _accumulate(node: Node, share: Any) -> None:
    node._grad = node._conform(share if node._grad is NOTHING else node._grad + share)


def _masked(node: Node, position: int, share: Any, mask: Any, masks: dict[Node, Any]) -> Any:
    """`share` without the elements that `where` left out. Its input learns which those are."""
    x, selected = node.inputs[position], mask if isinstance(node._op, Elementwise) else None
    if node._op is where:
        condition = node.inputs[0]._content
        branch = condition if position == 1 else xp.logical_not(condition)
        selected = branch if mask is None else xp.logical_and(mask, branch)
    elif selected is not None:
        share = xp.where(selected, share, 0.0)  # 0 · ∞ would be NaN
    if selected is not None or x in masks:
        _merge_mask(masks, x, selected)
    return share


def _merge_mask(masks: dict[Node, Any], node: Node, selected: Any) -> None:
    """An element of `node` counts if any path selects it. None selects them all."""
    if selected is None:
        del masks[node]
    elif node._grad is NOTHING or node in masks:
        selected = _unbroadcast(selected, shape_of(node._content), xp.any)
        masks[node] = xp.logical_or(masks[node], selected) if node in masks else selected


def _unbroadcast(x: Any, shape: tuple[int, ...], reduce: Callable[..., Any]) -> Any:
    """Collapse the axes that broadcasting added to an argument of this `shape`, or stretched."""
    if (added := len(shape_of(x)) - len(shape)) > 0:
        x = reduce(x, axis=tuple(range(added)), keepdims=False)
    if (sizes := shape_of(x)) == shape:
        return x
    stretched = tuple(i for i, size in enumerate(sizes) if size != 1 and shape[i - len(sizes)] == 1)
    return reduce(x, axis=stretched, keepdims=True) if stretched else x


def _restore(order: list[Node], grads: list[Any]) -> None:
    for node, grad in zip(order, grads, strict=False):
        node._grad = grad


def _check_unchanged(node: Node) -> None:
    for leaf in node.inputs:
        if leaf._stamp > node._stamp:
            name = f"{leaf.label!r}" if leaf.label else f"A {type(leaf).__name__}"
            raise RuntimeError(
                f"{name} was changed after {node.op} used it (by assigning .data or "
                ".requires_grad, an optimizer step or a load), so this graph's gradient would be "
                "wrong. Call backward before the change, or run the forward pass again."
            )
