"""Masks through a loop, so that it leaves out what the same steps written out would.

The reversed loop carries a mask beside a gradient only where one turns out to matter.
"""

from __future__ import annotations

from collections.abc import Sequence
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
        self._inputs = node.params["body"].inputs
        self._results = [_unless_all(x) for x in masks.of_results(node)]
        self._merge_last_step()
        self._carried = [i for i in self._state if self._results[i] is not None]
        self._stacked = [i for i in self._seeds if self._results[i] is not None]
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

    def first(self) -> list[Any]:
        """The masks that the reversed loop carries. A shared value's gathers those of all steps."""
        starts = {i: True if self._results[i] is None else self._results[i] for i in self._state}
        return [_filled(starts.get(i, False), self._inputs[i].shape) for i in self._carried]

    def sequences(self) -> list[Any]:
        return [_filled(self._results[i], self._node.data[i].shape) for i in self._stacked]

    def step(
        self, paths: Paths, gs: list[Any], carried: Sequence[Any], rows: Sequence[Any]
    ) -> tuple[list[Any], list[Any]]:
        """Sweep one step. Gives its shares, and its masks: those to carry on, then the rows'."""
        before = dict(zip(self._carried, carried, strict=True))
        varied = [*self._state, *self._shared, *self._rows]
        variables = dict(zip(varied, paths.variables, strict=True))
        masks = _StepMasks(paths, self._steep(paths, variables), self._followed(variables))
        given = list(map(before.get, self._state))
        given += map(dict(zip(self._stacked, rows, strict=True)).get, self._seeds)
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
        filled = {
            i: _filled(True if x is None else x, self._inputs[i].shape) for i, x in found.items()
        }
        return shares, [filled[i] for i in self._given()]

    def finish(self, results: Sequence[Any]) -> None:
        """Tell the sweep what is selected of each argument."""
        found = dict(zip(self._given(), results, strict=True))
        for i in (*self._state, *self._shared, *self._rows):
            self._masks.add(self._node.inputs[i], Mask(found[i]) if i in self._partial else None)

    def _given(self) -> list[int]:
        return [*self._carried, *(i for i in self._rows if i in self._partial)]

    def _steep(self, paths: Paths, variables: dict[int, Node]) -> set[Node]:
        """Behind the state lie the steps before, and all that those have read."""
        steep = {i for i in variables if self._masks.is_steep(self._node.inputs[i])}
        if steep or any(map(may_be_steep, paths.order)):
            steep.update(self._state)
        return {variables[i] for i in steep}

    def _followed(self, variables: dict[int, Node]) -> set[Node]:
        follows, parents = self._masks.follows, self._node.inputs
        return {x for i, x in variables.items() if i in self._state or follows(parents[i])}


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
    full = selected if shape_of(selected) == shape else xp.broadcast_to(selected, shape=shape)
    return xp.astype(full, dtype=np.dtype(bool))
