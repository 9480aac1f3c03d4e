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

_SPREADING = Kind.REARRANGE, Kind.MOVE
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
            options = {"wanted": wanted, "lift": lift, "observer": observer}
            _checked_sweep(whole, [seed for _, seed in seeds], None, masks, **options)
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
    order: list[Node], seed: Any, start: Any, masks: Masks | None = None, **options: Any
) -> None:
    check_unchanged(order)
    operations = {node.op for node in order}
    for op in operations:
        if isinstance(op, Marker):
            raise op.error()
    selects = SELECTED in operations or not SELECTORS.isdisjoint(operations)
    has_loop = joint.part in operations and any(
        isinstance(op, joint.Joint) and op.masking_rule for op in operations
    )
    selects, now = selects or has_loop, mode()
    # A mask only ever replaces a NaN. So where the numbers can be seen, it can wait for one.
    can_wait = masks is None and now.origins is None
    can_wait = can_wait and not (options.get("lift") or options.get("observer"))
    if can_wait and now.tracer is not None and has_loop and now.tracer.may_hope():
        # In a loop, masks cost more than it does to look.
        sweep(order, seed, _mixed_pass(order, operations, None, **options))
        if now.tracer.hopes_for(_is_free_of_nan(order, options.get("wanted") is None)):
            return
        _restore(order, start)
    elif can_wait and now.tracer is None:
        simple = None if options else _simple_pass(order, operations)
        if warm and not options and DeferredNode in map(type, order):
            sweep(order, seed, in_pieces := DeferredPass(order))
            has_nan = selects and _has_nan(in_pieces.unchecked, False)
        elif simple is scalars.pass_back:
            sweep(order, seed, simple)
            has_nan = selects and math.isnan(sum(map(_STORED, order)))
        else:
            sweep(order, seed, simple or _mixed_pass(order, operations, None, **options))
            has_nan = selects and _has_nan(order, not options)
        if not has_nan:
            return
        _restore(order, start)
    if masks is None and selects:
        masks = _masks_if_needed(order, operations)
    sweep(order, seed, _mixed_pass(order, operations, masks, **options))


def _mixed_pass(
    order: list[Node], operations: set[Op], masks: Masks | None, **options: Any
) -> Callable[[Node], None]:
    """The general pass. Where nothing asks for more, the core's takes the nodes that are floats."""
    general, now = GeneralPass(order, masks, **options), mode()
    if any(x is not None for x in (masks, now.origins, *options.values())):
        return general
    rows = set(filter(_suits_floats, operations)) if now.tracer is None else _ARITHMETIC
    forgets = bool(options and now.tracer)  # nobody will read an inner node's gradient

    def pass_back(node: Any) -> None:
        if type(node) is not ScalarNode or node.op not in rows or node.grad is _NO_GRADIENT:
            general(node)
            return
        scalars.pass_back(node)
        if forgets:
            node.grad = _NO_GRADIENT

    return pass_back


def _masks_if_needed(order: list[Node], operations: set[Op]) -> Masks | None:
    """A `relu`, a `max` or a window makes one only where a slope behind it is steep."""
    masks = Masks(order)
    if any(op is SELECTED or op is joint.part or op.kind is Kind.SELECT for op in operations):
        return masks
    behind = (x for node in order if node.op in SELECTORS for x in node.inputs)
    return masks if any(map(masks.is_steep, behind)) else None


def _simple_pass(order: list[Node], operations: set[Op]) -> Callable[[Node], None] | None:
    """One of the core's two, if it does for this graph."""
    if SEEDS in operations or joint.part in operations:
        return None
    if not isinstance(order[-1], ArrayNode):
        fits = all(op is LEAF or _suits_floats(op) for op in operations)
        return scalars.pass_back if fits else None
    fits = shapes.index not in operations and set(map(type, order)) == {ArrayNode}
    return tensor.pass_back if fits else None


def _suits_floats(op: Op) -> bool:
    return isinstance(op, Elementwise) and len(op.rules) <= 2 and op is not elementwise.item


def _has_nan(order: list[Node], is_whole: bool) -> bool:
    """If the order `is_whole`, a NaN that a node hands on is found further down."""
    for node in order:
        if type(g := node.grad) is np.ndarray:
            if is_whole and g.size > 2**15 and _hands_on_nan(node):
                continue
            g = np.vdot(g, g) if g.ndim else g.item()
        if g != g:
            return True
    return False


def _is_free_of_nan(order: list[Node], is_whole: bool) -> Any:
    """The opposite of `_has_nan`, in a form that a trace can follow."""
    nodes = (x for x in order[:-1] if not (is_whole and x.inputs and _hands_on_nan(x)))
    shares = (x.grad for x in nodes if x.grad is not None and type(x.grad) is not tuple)
    return np.logical_not(np.isnan(sum(map(np.sum, shares))))


def _hands_on_nan(node: Node) -> bool:
    """Whether each element of its gradient goes into that of a tracked input."""
    op, inputs = node.op, node.inputs
    if isinstance(op, Elementwise):
        uses_all = op.kind in (Kind.COPY, Kind.SUM) or len(op.factors) == len(inputs)
    else:
        uses_all = op.kind is Kind.PRODUCT or (op.kind in _SPREADING and len(inputs) == 1)
    is_tracked = any(x.requires_grad for x in inputs)
    return uses_all and is_tracked and all(np.size(x.data) for x in inputs)
