"""What is left out contributes exactly nothing, even where its slope is infinite or NaN.

`sqrt(x)[0]` sends the other elements a gradient of 0, and at x = 0 the root would make 0 · ∞ of it.
So a node may carry a mask beside its gradient: which of its elements any path has selected.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.tensor import unbroadcast
from ..ops import TABLE, Elementwise, Kind, joint, windows
from ..ops.table import shape_of
from .markers import downstream
from .operands import xp
from .plain import is_concrete

# These leave elements out: by their places, by their values, or between their strides. For the last
# two kinds, a mask is made only where a slope behind them is steep.
_CHOOSING = frozenset(
    [windows.windows, *(op for op in TABLE.values() if op.kind in (Kind.SELECT, Kind.EXTREME))]
)
SELECTORS = _CHOOSING | {op for op in TABLE.values() if op.reads}


class Mask(NamedTuple):
    """For one branch of a `where`: also that node, its own mask, and whether this is the first."""

    selected: Any
    fork: Any = None
    before: Mask | None = None
    is_first: bool = False


def mask_of(selected: Any) -> Mask | None:
    """None, if it can be seen that all is selected."""
    return None if is_concrete(selected) and np.all(selected) else Mask(selected)


def may_be_steep(node: Any) -> bool:
    """Whether `node`'s slope may be infinite, as far as can be told without its numbers."""
    op = node.op
    if not node.inputs or op.bounded or op.kind is Kind.PRODUCT or op is joint.part:
        return False
    fixed = [x.data for x in node.inputs if not x.requires_grad]
    if not all(is_concrete(x) and np.isfinite(x).all() for x in fixed):
        return True
    if op.name == "multiply":
        return not fixed and bool(shape_of(node.data))
    if op.name in ("divide", "power") and not (second := node.inputs[1]).requires_grad:
        return not np.all(second.data != 0 if op.name == "divide" else second.data >= 1)
    return True


class Masks:
    """The masks of one sweep. They go past a product only if a steep node lies behind it."""

    def __init__(self, order: Sequence[Any]) -> None:
        self._order = order
        self._steep: set[Any] | None = None
        # Each node's masks, by their fork or their id. None: some path selects it all.
        self._arrived: dict[Any, dict[Any, Mask] | None] = {}
        self._weighed: tuple[Any, ...] = (None,)  # once for all the parents of a wide node
        self.results: dict[Any, list[Any]] = {}  # what is selected of each, by their hidden node

    def of(self, node: Any) -> Mask | None:
        """The finished mask of `node`. An element counts if any path selects it."""
        if not (arrived := self._arrived.pop(node, None)):
            return None
        [first, *others], shape = arrived.values(), shape_of(node.data)
        if not others and np.broadcast_shapes(shape_of(first.selected), shape) == shape:
            return first
        parts = (unbroadcast(mask.selected, shape, xp.any) for mask in arrived.values())
        return mask_of(functools.reduce(xp.logical_or, parts))

    def follows(self, node: Any) -> bool:
        """Whether anything lies behind `node` that its mask could matter to."""
        return bool(node.inputs)

    def add(self, node: Any, mask: Mask | None) -> None:
        if not self.follows(node) or (arrived := self._arrived.setdefault(node, {})) is None:
            return
        if mask is None:
            self._arrived[node] = None
            return
        key = id(mask) if mask.fork is None else mask.fork
        if arrived.setdefault(key, mask).is_first != mask.is_first:
            del arrived[key]  # both branches lead here, as in leaky_relu
            self.add(node, mask.before)

    def crossed(self, node: Any, position: int, mask: Mask | None, share: Any) -> Any:
        """Tell the parent at `position` what is selected. Gives its `share`, without the rest."""
        op, parent = node.op, node.inputs[position]
        selects = op.kind is Kind.SELECT or (op in _CHOOSING and self.is_steep(parent))
        if mask is None and not (selects and self.follows(parent)):
            self._tell(node, position, None)
            return share
        # The rule of such a row only routes the gradient, so it routes a mask as well.
        routes = (op.linear or op.kind is Kind.EXTREME) and not isinstance(op, Elementwise)
        if op.name == "where":
            reached: Mask | None = _branch(node, position, mask)
        elif selects or routes:
            selected = self._routed(node, position, mask) if self.follows(parent) else True
            reached = mask_of(selected) if op is windows.windows else Mask(selected)
        elif op.kind is Kind.PRODUCT and not self.is_steep(parent):
            reached = None
            if mask is not None and position < 2 and self._may_hold_nan(node.inputs[1 - position]):
                share = xp.where(_reach(node, position, mask.selected), share, 0.0)
        elif mask is not None and hasattr(op, "tried") and shape_of(node.data):  # a primitive
            reached = Mask(op.tried(node, position, mask.selected, share, self.is_steep(parent)))
            share = xp.where(reached.selected, share, 0.0)
        else:
            assert mask is not None
            is_elementwise = isinstance(op, Elementwise)
            reached = mask if is_elementwise else Mask(_reach(node, position, mask.selected))
            if not op.linear and op.kind is not Kind.EXTREME:
                share = xp.where(reached.selected, share, 0.0)
        self._tell(node, position, reached)
        return share

    def _tell(self, node: Any, position: int, mask: Mask | None) -> None:
        """Give an input its `mask`, less what `node` never reads, such as one triangle."""
        parent = node.inputs[position]
        if node.op.reads and position == 0 and self.is_steep(parent):
            is_read = node.op.reads(parent.data, **node.params)
            mask = Mask(is_read if mask is None else xp.logical_and(mask.selected, is_read))
        self.add(parent, mask)

    def add_part(self, part: Any, mask: Mask | None) -> None:
        [hidden], i = part.inputs, part.params["index"]
        found = self.results.setdefault(hidden, [False] * len(hidden.data))
        found[i] = mask is None or found[i] is True or xp.logical_or(found[i], mask.selected)

    def crossed_jointly(self, node: Any, position: int, share: Any) -> Any:
        """`crossed`, for a node with several results."""
        own, reached = shape_of(node.inputs[position].data), False
        for result, selected in zip(node.data, self.results[node], strict=True):
            if selected is True:
                self._tell(node, position, None)
                return share
            if selected is not False:
                whole = xp.broadcast_to(selected, shape=result.shape)
                reached = xp.logical_or(reached, _matrices(whole, own, node.op.on_matrices))
        self._tell(node, position, Mask(reached))
        return xp.where(reached, share, 0.0)

    def factors(self, node: Any, mask: Mask, args: Sequence[Any]) -> list[Any]:
        """The arguments of a product, with zeros for the rows and columns that nothing selects."""
        return [
            xp.where(unbroadcast(_reach(node, i, mask.selected), shape_of(x), xp.any), x, 0.0)
            if i < 2 and self._may_hold_nan(node.inputs[i])
            else x
            for i, x in enumerate(args)
        ]

    def _routed(self, node: Any, position: int, mask: Mask | None) -> Any:
        op, shape = node.op, shape_of(node.data)
        if mask is not None and shape and (op.kind is Kind.REARRANGE or op.name == "index"):
            # These rules only move their gradient, and booleans are less to move than floats.
            selected, args = xp.broadcast_to(mask.selected, shape=shape), node.inputs
            return op.pull(position, xp, selected, node.data, [x.data for x in args], node.params)
        if self._weighed[0] is not node:
            self._weighed = node, weights(node, mask), [x.data for x in node.inputs]
        return _arrives(node, position, *self._weighed[1:])

    def _may_hold_nan(self, factor: Any) -> bool:
        return not factor.requires_grad or self.is_steep(factor)

    def is_steep(self, node: Any) -> bool:
        """Whether the slope of `node`, or of anything behind it, may be infinite."""
        if self._steep is None:
            self._steep = downstream(self._order, may_be_steep)
        return node in self._steep


def _branch(node: Any, position: int, mask: Mask | None) -> Mask:
    condition = node.inputs[0].data
    taken = condition if position == 1 else xp.logical_not(condition)
    return Mask(
        taken if mask is None else xp.logical_and(mask.selected, taken), node, mask, position == 1
    )


def weights(node: Any, mask: Mask | None) -> Any:
    """A gradient for `node` that is 1 where it is selected, and 0 elsewhere."""
    selected, shape = True if mask is None else mask.selected, shape_of(node.data)
    if node.data.__class__ is float:
        return xp.where(selected, 1.0, 0.0)
    return xp.astype(xp.broadcast_to(selected, shape=shape), dtype=node.data.dtype)


def routed(node: Any, position: int, mask: Mask | None) -> Any:
    return _arrives(node, position, weights(node, mask), [x.data for x in node.inputs])


def _arrives(node: Any, position: int, g: Any, args: list[Any]) -> Any:
    return xp.not_equal(node.op.pull(position, xp, g, node.data, args, node.params), 0.0)


def _reach(node: Any, position: int, selected: Any) -> Any:
    """Which rows, columns or matrices of a parent have a part in a selected element."""
    op, shape = node.op, shape_of(node.data)
    selected, own = xp.broadcast_to(selected, shape=shape), shape_of(node.inputs[position].data)

    def any_over(axes: Sequence[int], new_shape: tuple[int, ...]) -> Any:
        return xp.reshape(xp.any(selected, axis=tuple(axes), keepdims=False), shape=new_shape)

    last = len(shape) - 1
    if op.kind is Kind.PRODUCT:
        if position == 2:
            return selected
        if len(own) > 1 and position == 0:
            has_columns = node.inputs[1].data.ndim > 1
            return any_over([last], (*shape[:-1], 1)) if has_columns else any_over([], (*shape, 1))
        if len(own) == 2 and position == 1:
            return any_over(range(last), (shape[-1], 1) if op.name != "matmul" else shape[-1:])
        if len(own) > 2 and node.inputs[0].data.ndim > 1:
            return any_over([last - 1], (*shape[:-2], 1, shape[-1]))
    if op.on_matrices and position in op.factors and len(own) > 1:
        return any_over([last - 1], (*shape[:-2], 1, shape[-1]))  # `solve` takes each column alone
    return _matrices(selected, own, op.on_matrices)


def _matrices(selected: Any, own: tuple[int, ...], each_alone: bool) -> Any:
    """Which matrices of a stack of shape `own` lead to something selected, or whether any does."""
    shape, stack = shape_of(selected), own[:-2]
    if not (each_alone and shape[: len(stack)] == stack and len(shape) <= len(own)):
        stack = ()
    found = xp.any(selected, axis=tuple(range(len(stack), len(shape))), keepdims=False)
    return xp.reshape(found, shape=(*stack, 1, 1) if stack else ())
