"""Masks through a loop, so that it leaves out what the same steps written out would.

The reversed loop carries a mask beside a gradient only where one turns out to matter.
"""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np

from ...core.graph import Node
from ...engine.general_pass import SEEDS
from ...engine.markers import downstream
from ...engine.masks import Mask, Masks, may_be_steep
from ...engine.operands import xp
from ...engine.plain import is_concrete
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
        self._inputs = node.params["body"].inputs
        self._results = [_unless_all(x) for x in masks.of_results(node)]
        self._merge_last_step()
        self._carried = [i for i in self._state if self._results[i] is not None]
        self._partial: list[int] = []  # the arguments of which a step leaves something out

    def _merge_last_step(self) -> None:
        """State that is a result too counts wholly if its last row does, as in `outputs[-1]`."""
        params, results = self._node.params, self._results
        outputs, last = params["body"].outputs, 0 if params["reverse"] else -1
        for i, j in product(self._state, self._seeds):
            selected = True if results[j] is None else results[j]
            if outputs[i] is outputs[j] and is_concrete(selected):
                is_whole = np.broadcast_to(selected, self._node.data[j].shape)[last].all()
                results[i] = None if is_whole else results[i]

    def first(self) -> dict[int, Any]:
        """The masks that the reversed loop carries. A shared value's gathers those of all steps."""
        starts = {i: self._results[i] for i in self._state}
        return {i: _filled(starts.get(i, False), self._inputs[i].shape) for i in self._carried}

    def sequences(self) -> dict[int, Any]:
        stacked = (i for i in self._seeds if self._results[i] is not None)
        return {i: _filled(self._results[i], self._node.data[i].shape) for i in stacked}

    def step(self, paths: Paths, gs: list[Any], before: Any, rows: Any) -> tuple[Any, Any, Any]:
        """Sweep one step. Gives its shares, the masks to carry on, and those of its rows."""
        variables = dict(zip(self._varied, paths.variables, strict=True))
        masks = self._masks_of_step(paths, variables)
        given = [*map(before.get, self._state), *map(rows.get, self._seeds)]
        for y, selected in zip(paths.outputs, given, strict=True):
            if isinstance(y, Node):
                masks.add(y, None if selected is None else Mask(selected))
        shares = paths.pull(gs, masks=masks)

        found = {i: masks.finished(x) for i, x in variables.items()}
        self._partial = [i for i in variables if found[i] is not None]
        if more := [i for i in self._partial if i not in (*self._carried, *self._rows)]:
            self._carried += more
            raise MoreMasks
        for i in set(self._shared) & set(self._partial):
            found[i] = xp.logical_or(before[i], found[i])
        groups = self._carried, [i for i in self._rows if i in self._partial]
        after, stacked = ({i: _filled(found[i], self._inputs[i].shape) for i in x} for x in groups)
        return shares, after, stacked

    def finish(self, found: dict[int, Any]) -> None:
        """Tell the sweep what is selected of each argument."""
        for i in self._varied:
            self._masks.add(self._node.inputs[i], Mask(found[i]) if i in self._partial else None)

    def _masks_of_step(self, paths: Paths, variables: dict[int, Node]) -> _StepMasks:
        """Behind the state lie the steps before, and all that those have read."""
        outer, parents = self._masks, self._node.inputs
        steep = {x for i, x in variables.items() if outer.is_steep(parents[i])}
        if steep or any(map(may_be_steep, paths.order)):
            steep.update(variables[i] for i in self._state)
        followed = [i for i in variables if i in self._state or outer.follows(parents[i])]
        return _StepMasks(paths, steep, {variables[i] for i in followed})


class _StepMasks(Masks):
    """One step's. Its outputs come with masks, and its variables stand for what lies outside."""

    def __init__(self, paths: Paths, steep: set[Node], followed: set[Node]) -> None:
        super().__init__(paths.order)
        self._variables, self._followed = set(paths.variables), followed
        self._steep = downstream(paths.order, lambda x: x in steep or may_be_steep(x))

    def follows(self, node: Any) -> bool:
        return node in self._followed if node in self._variables else super().follows(node)

    def of(self, node: Any) -> Mask | None:
        return None if node in self._variables else super().of(node)

    def crossed(self, node: Any, position: int, mask: Mask | None, share: Any) -> Any:
        return share if node.op is SEEDS else super().crossed(node, position, mask, share)

    def finished(self, variable: Node) -> Any:
        """What the step selects of `variable`. None is all of it."""
        if self.follows(variable) and variable not in self._arrived:
            return False
        mask = super().of(variable)
        return None if mask is None else _unless_all(mask.selected)


def _unless_all(selected: Any) -> Any:
    return None if selected is None or (is_concrete(selected) and np.all(selected)) else selected


def _filled(selected: Any, shape: tuple[int, ...]) -> Any:
    selected = True if selected is None else selected
    full = selected if shape_of(selected) == shape else xp.broadcast_to(selected, shape=shape)
    return xp.astype(full, dtype=np.dtype(bool))
