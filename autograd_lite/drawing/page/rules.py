"""The rules of one sheet's steps, from `derive`, and the lines that state them."""

from collections.abc import Container, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core.graph import Node
from ...derivation import Expression, Steps
from ...ops.table import shape_of
from ...reading import Sweep
from ..structure.items import Item
from ..structure.scene import Edge, Scene
from ..style import number
from .lines import Line, Side, equation, words
from .working import is_small

_MOST_WAYPOINTS = 8
_LONGEST_RULE = 360  # characters, which leaves room for the four gates of an LSTM


class Rules:
    """A formula stops at the nodes that the sheet shows, and at the *waypoints* in its boxes.

    Those are the nodes with a `telling` name, and those used several times, as an LSTM's z is.
    """

    def __init__(
        self,
        scene: Scene,
        names: Mapping[Node, str],
        telling: Container[Node],
        sweep: Sweep | str,
        digits: int,
    ) -> None:
        self.scene, self.names, self._sweep, self.digits = scene, names, sweep, digits
        self.gradients = {} if isinstance(sweep, str) else sweep.gradients
        self._waypoints = {x: self._waypoints_in(x, telling) for x in scene.items}

    def _waypoints_in(self, item: Item, telling: Container[Node]) -> list[Node]:
        if not item.is_group or item.kind == "function" or not self.apply_to(item):
            return []
        inner = (x for x in item.nodes if x in self.names and x not in self.scene.results(item))
        found = [x for x in inner if x in telling or len(self.scene.graph.uses[x]) > 1]
        return found if len(found) <= _MOST_WAYPOINTS else []

    @cached_property
    def _steps(self) -> Steps:
        scene = self.scene
        shown = [x for item in scene.items for x in (*scene.results(item), *self._waypoints[item])]
        shown += (x for x in scene.item_of if not x.inputs and x in self.names)
        return Steps(scene.graph, {x: self.names[x] for x in shown}, self.gradients)

    def apply_to(self, item: Item) -> bool:
        """A whole loop has no one rule, unless it has one turn. In a fold all have the same."""
        is_loop = item.kind in ("scan", "fold") and item.turns
        return not is_loop and self.scene.top.kind != "fold"

    def forward(self, item: Item) -> dict[Node, Expression]:
        """The formula of each waypoint and result, oldest first, or none at all."""
        nodes = [*self._waypoints[item], *self.scene.results(item)]
        if not self.apply_to(item) or len(nodes) > _MOST_WAYPOINTS + 3:
            return {}
        nodes.sort(key=lambda node: node.born)
        rules = {x: rule for x in nodes if (rule := _checked(self._steps.forward(x), x.data))}
        return rules if len(rules) == len(nodes) else {}

    def backward(self, edge: Edge) -> Expression | None:
        if isinstance(self._sweep, str) or not self.apply_to(edge.target):
            return None
        if edge.target.is_group:
            rule = self._through(edge.target, edge.source)
        else:
            rule = self._steps.share(*edge.uses[0])
        return _checked(rule, self._sweep.share(edge.uses))

    def _through(self, item: Item, source: Node) -> Expression | None:
        nodes = (*self._waypoints[item], *self.scene.results(item))
        later = [
            x for x in nodes if x in self.gradients and (not source.inputs or x.born > source.born)
        ]
        return self._steps.through(later, source)

    def on_the_way(self, item: Item, rules: Sequence[Expression]) -> list[Line]:
        """The rules of the waypoints whose gradients these `rules` read, and so on."""
        read = {x.node for rule in rules for x in rule.operands if x.is_gradient}
        lines: list[Line] = []
        for node in self._waypoints[item]:
            if node in read and (rule := _checked(self._through(item, node), self.gradients[node])):
                read |= {x.node for x in rule.operands if x.is_gradient}
                lines = self.stated([Expression.delta(self.names[node])], rule) + lines
        return [words("On the way:"), *lines] if lines else []

    def stated(self, head: Sequence[Side], rule: Expression) -> list[Line]:
        """A rule, and what those of its symbols mean that are no node of the sheet."""
        said = [_gloss(name, meaning) for name, meaning in rule.glosses]
        glossed = {"", *(name.text for name, _ in rule.glosses)}
        formulas = rule, *(meaning for _, meaning in rule.glosses)
        for name, node, _, data in {x.name: x for own in formulas for x in own.operands}.values():
            if node not in self.names and name not in glossed and shape_of(data):
                said.append([Expression.name(name), *self._plain(data)])
        joints = [*[", "] * (len(said) - 1), ", and "][: len(said)]
        parts = [part for joint, one in zip(joints, said, strict=True) for part in (joint, *one)]
        remarks = [*(parts and ["Here ", *parts[1:], ". "]), " ".join(rule.legend)]
        return [equation("rule", *head, rule), *[words(*remarks)] * any(remarks)]

    def _plain(self, data: Any) -> list[Side]:
        if not is_small(data):
            return [" is plain data"]
        return [" = ", Expression.numbers(data, partial(number, digits=self.digits))]


def _gloss(name: Expression, meaning: Expression) -> list[Side]:
    """`onehot = onehot(y)` would define nothing: there the legend says what the function does."""
    is_own_function = meaning.text.startswith(f"{name.text}(")
    return [name, " is short for " if is_own_function else " = ", meaning]


def _checked(rule: Expression | None, result: Any) -> Expression | None:
    """The `rule`, if it can be read, and gives the engine's `result` but for rounding."""
    if rule is None or result is None or np.size(rule.value) != np.size(result):
        return None
    if len(rule.text) > _LONGEST_RULE:
        return None
    size = np.max(np.abs(result), where=np.isfinite(result), initial=1.0)
    is_true = np.allclose(np.ravel(rule.value), np.ravel(result), 0, 1e-5 * size, equal_nan=True)
    return rule if is_true else None
