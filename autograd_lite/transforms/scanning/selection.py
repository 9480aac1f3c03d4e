"""Masks through a loop, so that it leaves out what the same steps written out would.

The reversed loop carries a mask beside a gradient only where one turns out to matter.
"""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np

from ...core.graph import Node
from ...engine import is_concrete, xp
from ...engine.general_pass import SEEDS
from ...engine.markers import downstream
from ...engine.masks import Mask, Masks, mask_of, may_be_steep
from ...ops.table import shape_of
from ..paths import Paths


class MoreMasks(Exception):
    """A step has given a mask that the loop does not carry yet, so it is traced again."""


class Selection:
    """The masks of the loop `node`, within a sweep that has `masks`.

    `state`, `shared` and `rows` are the positions of the arguments that get a gradient. `seeds` are
    those of the stacked results that have one.
    """

    def __init__(self, masks: Masks, node: Any, *positions: list[int]) -> None:
        self._masks, self._node = masks, node
        self._state, self._shared, self._rows, self._seeds = positions
        self._varied = [*self._state, *self._shared, *self._rows]
        self._inputs, outputs = node.params["body"].inputs, node.params["body"].outputs
        self._results = list(masks.results[node])
        # State that is a result too counts wholly if its last row does, as in `outputs[-1]`.
        for i, j in product(self._state, self._seeds):
            if outputs[i] is outputs[j] and is_concrete(self._results[j]):
                rows = np.broadcast_to(self._results[j], node.data[j].shape)
                if rows[0 if node.params["reverse"] else -1].all():
                    self._results[i] = True
        self._carried = [i for i in self._state if mask_of(self._results[i])]
        self._partial: dict[int, Any] = {}  # the arguments of which a step leaves something out

    def first(self) -> tuple[dict[int, Any], dict[int, Any]]:
        """The masks that the reversed loop carries, and those that it takes a row of."""
        starts = {i: i in self._state and self._results[i] for i in self._carried}
        stacked = {i: self._results[i] for i in self._seeds if mask_of(self._results[i])}
        return _filled(starts, self._inputs), _filled(stacked, self._node.data)

    def step(self, paths: Paths, gs: list[Any], before: Any, rows: Any) -> tuple[Any, Any, Any]:
        """Sweep one step. Gives its shares, the masks to carry on, and those of its rows."""
        variables = dict(zip(self._varied, paths.variables, strict=True))
        outside = {x: self._node.inputs[i] for i, x in variables.items()}
        masks = _StepMasks(paths, self._masks, outside, {variables[i] for i in self._state})
        given = [*map(before.get, self._state), *map(rows.get, self._seeds)]
        for y, selected in zip(paths.outputs, given, strict=True):
            if isinstance(y, Node):
                masks.add(y, None if selected is None else Mask(selected))
        shares = paths.pull(gs, masks=masks)

        found = {i: mask.selected for i, x in variables.items() if (mask := masks.finished(x))}
        if more := [i for i in found if i not in (*self._carried, *self._rows)]:
            self._carried += more
            raise MoreMasks
        for i in found.keys() & self._shared:  # it gathers those of all steps
            found[i] = xp.logical_or(before[i], found[i])
        self._partial = found
        after = {i: found.get(i, True) for i in self._carried}
        stacked = {i: found[i] for i in self._rows if i in found}
        return shares, _filled(after, self._inputs), _filled(stacked, self._inputs)

    def finish(self, found: dict[int, Any]) -> None:
        """Tell the sweep what is selected of each argument."""
        for i in self._varied:
            self._masks.add(self._node.inputs[i], Mask(found[i]) if i in self._partial else None)


class _StepMasks(Masks):
    """One step's. Its outputs come with masks, and its variables stand for the nodes `outside`."""

    def __init__(
        self, paths: Paths, outer: Masks, outside: dict[Node, Node], state: set[Node]
    ) -> None:
        super().__init__(paths.order)
        # Behind the state lie the steps before, and all that those have read.
        self._followed = {x: x in state or outer.follows(real) for x, real in outside.items()}
        steep = {x for x, real in outside.items() if outer.is_steep(real)}
        if steep := steep.union(filter(may_be_steep, paths.order)):
            steep |= state
        self._steep = downstream(paths.order, steep.__contains__)

    def follows(self, node: Any) -> bool:
        return self._followed.get(node, super().follows(node))

    def of(self, node: Any) -> Mask | None:
        return None if node in self._followed else super().of(node)

    def crossed(self, node: Any, position: int, mask: Mask | None, share: Any) -> Any:
        return share if node.op is SEEDS else super().crossed(node, position, mask, share)

    def finished(self, variable: Node) -> Mask | None:
        """What the step selects of `variable`."""
        if self.follows(variable) and variable not in self._arrived:
            return Mask(False)
        return (mask := super().of(variable)) and mask_of(mask.selected)


def _filled(masks: dict[int, Any], likes: Any) -> dict[int, Any]:
    """Each as an array of booleans, in the shape of what `likes` has at its position."""

    def filled(selected: Any, shape: tuple[int, ...]) -> Any:
        full = selected if shape_of(selected) == shape else xp.broadcast_to(selected, shape=shape)
        return xp.astype(full, dtype=np.dtype(bool))

    return {i: filled(x, likes[i].shape) for i, x in masks.items()}
