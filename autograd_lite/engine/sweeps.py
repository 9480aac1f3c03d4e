"""Around the core's `sweep`: the checks before it, the choice of `pass_back`, and the rollback."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ..core import backward as scalars
from ..core import tensor
from ..core.backward import sweep
from ..core.graph import Node, topological_order
from ..ops import TABLE, Elementwise, Kind, Op, elementwise, joint, shapes
from ..ops.table import LEAF
from .changes import check_unchanged
from .deferred import DeferredNode, DeferredPass
from .general_pass import SEEDS, SELECTED, GeneralPass, Observer
from .locks import new_lock
from .markers import Marker
from .masks import SELECTORS, Masks
from .modes import mode
from .nodes import ArrayNode, ScalarNode, array_node
from .tally import count_sweep, warm

PassBack = Callable[[Node], None]

# Their rules call no function, so they also serve for the floats that a trace follows.
_ARITHMETIC = {TABLE[name] for name in ("add", "subtract", "multiply", "divide", "negative")}
_BLANK, _NO_GRADIENT = attrgetter("no_gradient"), ScalarNode.no_gradient
_STORED = vars(Node)["grad"].__get__  # reading `.grad` would compute one that is deferred
_lock = new_lock()  # a sweep works in the nodes' own gradient slots


def backward(root: Node, seed: Any) -> None:
    """Set each inner node's gradient, and add to each leaf's. On an error, nothing changes."""
    order = topological_order(root)
    if not root.inputs:
        order, seed = [root, _above([root], SEEDS)], [seed]
    with _lock:
        before = list(map(_STORED, order))
        try:
            _checked_sweep(order, seed, before)
        except BaseException:
            _restore(order, before)
            raise
        if mode().tracer is None:
            count_sweep(order)


def gradients(
    order: list[Node],
    seeds: Sequence[tuple[Node, Any]],
    sources: Sequence[Node],
    *,
    selecting: bool = False,
    lift: Callable[[Any], Any] | None = None,
    observer: Observer | None = None,
    masks: Masks | None = None,
    is_whole: bool = False,
) -> list[Any]:
    """The gradient at each of `sources`, or None where no path arrives. Touches no `.grad`.

    Only the nodes in `order` are visited. With `selecting`, a zero in a seed leaves its element
    out, as an index would. Given `masks` are used whatever the graph holds. The order `is_whole` if
    its leaves are `sources`, and no tracked input lies outside it. `GeneralPass` explains the rest.
    """
    wanted = None if is_whole else set(order)
    whole = [*order, _above([node for node, _ in seeds], SELECTED if selecting else SEEDS)]
    with _lock:
        before = list(map(_STORED, whole))
        try:
            _restore(whole)
            _checked_sweep(
                whole, [g for _, g in seeds], None, sources, masks, wanted, lift, observer
            )
            reached = wanted or {node for node in order if not node.inputs}
            return [
                x.grad if x in reached and x.grad is not x.no_gradient else None for x in sources
            ]
        finally:
            _restore(whole, before)


def _above(outputs: Sequence[Node], row: Op) -> Node:
    return array_node(None, True, row, tuple(outputs))


def _restore(order: list[Node], gradients: list[Any] | None = None) -> None:
    for node, gradient in zip(order, gradients or map(_BLANK, order), strict=True):
        node.grad = gradient


@np.errstate(all="ignore")
def _checked_sweep(
    order: list[Node],
    seed: Any,
    start: list[Any] | None,
    sources: Sequence[Node] | None = None,
    masks: Masks | None = None,
    wanted: set[Node] | None = None,
    lift: Callable[[Any], Any] | None = None,
    observer: Observer | None = None,
) -> None:
    """`start` has the gradients before. Only those of the `sources` will be read, if given."""
    check_unchanged(order)
    operations, now = {node.op for node in order}, mode()
    for op in operations:
        if isinstance(op, Marker):
            raise op.error()
    has_loop = joint.part in operations and any(
        isinstance(op, joint.Joint) and op.masking_rule for op in operations
    )
    selects = has_loop or SELECTED in operations or not SELECTORS.isdisjoint(operations)
    is_plain = not (masks or lift or observer) and now.origins is None
    # A mask only ever replaces a NaN, so it waits for one. In a trace that pays only for a loop.
    if is_plain and (now.tracer is None or (has_loop and now.tracer.may_hope())):
        sweep(order, seed, pass_back := _quickest_pass(order, operations, wanted))
        if not selects:
            return
        total = _sum_of_gradients(order, sources, pass_back)
        if now.tracer is None and not math.isnan(total):
            return
        if now.tracer is not None and now.tracer.hopes_for(np.logical_not(np.isnan(total))):
            return
        _restore(order, start)
    if masks is None and selects:
        masks = _masks_if_needed(order, operations)
    if is_plain and masks is None:
        sweep(order, seed, _quickest_pass(order, operations, wanted))
    else:
        sweep(order, seed, GeneralPass(order, masks, wanted, lift, observer))


def _quickest_pass(order: list[Node], operations: set[Op], wanted: set[Node] | None) -> PassBack:
    """One of the core's two, for the whole graph or for its floats, and else the general one."""
    is_traced, is_seeded = mode().tracer is not None, order[-1].op in (SEEDS, SELECTED)
    if not is_traced and not is_seeded:
        if warm and DeferredNode in map(type, order):
            return DeferredPass(order)
        if not isinstance(order[-1], ArrayNode) and all(map(_suits_floats, operations - {LEAF})):
            return scalars.pass_back
        is_simple = shapes.index not in operations and joint.part not in operations
        if is_simple and set(map(type, order)) == {ArrayNode}:
            return tensor.pass_back
    general = GeneralPass(order, wanted=wanted)
    rows = _ARITHMETIC if is_traced else set(filter(_suits_floats, operations))

    def pass_back(node: Any) -> None:
        if type(node) is not ScalarNode or node.op not in rows or node.grad is _NO_GRADIENT:
            return general(node)
        scalars.pass_back(node)
        if is_traced and is_seeded:  # nobody will read an inner node's gradient
            node.grad = _NO_GRADIENT

    return pass_back if wanted is None else general


def _suits_floats(op: Op) -> bool:
    return isinstance(op, Elementwise) and len(op.rules) <= 2 and op is not elementwise.item


def _masks_if_needed(order: list[Node], operations: set[Op]) -> Masks | None:
    """A `relu`, a `max` or a window makes one only where a slope behind it is steep."""
    masks = Masks(order)
    if any(op is SELECTED or op is joint.part or op.kind is Kind.SELECT for op in operations):
        return masks
    behind = (x for node in order if node.op in SELECTORS for x in node.inputs)
    return masks if any(map(masks.is_steep, behind)) else None


def _sum_of_gradients(order: list[Node], sources: Sequence[Node] | None, used: PassBack) -> Any:
    """A number that is NaN if a gradient that matters holds one, after the pass that was `used`."""
    if used is scalars.pass_back:
        return sum(map(_STORED, order))
    if sources is not None:  # the table's rules hand a NaN on or leave it out, but others may not
        order = [*sources, *(x for x in order if x.op is joint.part or not x.op.is_pure)]
    is_whole = sources is None and not isinstance(used, DeferredPass)
    total = 0.0
    for node in getattr(used, "unchecked", order):
        if type(g := node.grad) is float:
            total = total + g
        elif type(g) is np.ndarray:
            if not (is_whole and g.size > 2**15 and _hands_on_nan(node)):
                total = total + float(np.vdot(g, g) if g.ndim else g)  # squares cannot cancel
        elif not isinstance(g, list | tuple | None) and not (is_whole and _hands_on_nan(node)):
            total = total + np.sum(g)
    return total


def _hands_on_nan(node: Node) -> bool:
    """Whether each element of its gradient goes into that of a tracked input."""
    op, inputs = node.op, node.inputs
    if isinstance(op, Elementwise):
        uses_all = op.kind in (Kind.COPY, Kind.SUM) or len(op.factors) == len(inputs)
    else:
        spreads = op.kind in (Kind.REARRANGE, Kind.MOVE) and len(inputs) == 1
        uses_all = spreads or op.kind is Kind.PRODUCT
    is_tracked = any(x.requires_grad for x in inputs)
    return uses_all and is_tracked and all(np.size(x.data) for x in inputs)
