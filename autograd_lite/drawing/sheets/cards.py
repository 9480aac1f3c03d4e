"""What is written on a node of a picture: what it is, its name, its value and its gradient."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.graph import Node
from ...ops.table import shape_of
from ..language import span, table
from ..operations import OPERAND, caption, key_text
from ..structure.items import Item, Nest
from ..structure.layers import delta_name
from ..structure.scene import Scene
from ..style import BACKWARD, FORWARD, MUTED, constant_text, shortened
from .arrays import grid_shape, shown

BLANK = "______"
_MOST_RESULTS = 3


@dataclass
class Cards:
    """`grads` is None for no gradients. A tracked node that it lacks gets a blank.

    With `marks`, each value and gradient has a tooltip, by which the page finds it.
    """

    scene: Scene
    names: Mapping[Node, str]
    values: bool
    grads: Mapping[Node, Any] | None
    digits: int
    marks: bool = False

    def label(self, item: Item) -> str:
        rows = self._heading(item)
        results = self.scene.results(item)
        if len(results) > _MOST_RESULTS and len({shape_of(x.data) for x in results}) == 1:
            rows += [span(f"{len(results)} results", MUTED), *self._numbers(results, "grad")]
            return table(rows)
        for node in results[-_MOST_RESULTS:]:
            if node in self.names:
                name = within(self.scene.frames[item], self.names[node])
                rows.append(span(name, size=17, bold=True))
            elif len(results) > 1:
                rows.append(span("a result", size=13, bold=True))
            if shape_of(node.data):
                rows.append(span(f"shape {shape_of(node.data)}", MUTED))
            rows += self._numbers([node], shortened(delta_name(node, self.scene.graph) or "grad"))
        if len(results) > _MOST_RESULTS:
            rows.append(span(f"and {len(results) - _MOST_RESULTS} more results", MUTED))
        return table(rows)

    def _heading(self, item: Item) -> list[str]:
        if not item.is_group:
            return [span(item.kind if item.is_leaf else self._caption(item.node), MUTED)]
        title = span(within(self.scene.frames[item], item.title), size=14, bold=True)
        details = [item.detail] if item.detail else []
        if item.kind == "function" and item.title == "assign" and item.box is not None:
            details.append(f"at {key_text(item.box.args[2])}")
        if unseen := self.scene.graph.plain_among(item.arguments):
            details.append(f"with {', '.join(unseen)}")
        if any(edge.is_implied for edge in self.scene.edges(item)):
            details = [f"call {item.turn}"] if item.kind == "module" else []
            details.append("same parameters")
        return [title, *(span(shortened(detail), MUTED) for detail in details)]

    def _caption(self, node: Node) -> str:
        bare = {x for x in node.inputs if x in self.scene.graph.folded and not shape_of(x.data)}
        texts = [constant_text(x.data, self.digits) if x in bare else OPERAND for x in node.inputs]
        return shortened(caption(node, texts))

    def _numbers(self, nodes: list[Node], gradient_name: str) -> list[str]:
        """The value, and the gradient below or beside it. Several nodes show as one array."""
        data = _joined([node.data for node in nodes])
        is_shown = self.values or not nodes[0].inputs
        value = shown(data, FORWARD, self.digits) if is_shown else span(BLANK, FORWARD, 14)
        if self.grads is None or not all(x.requires_grad or x in self.grads for x in nodes):
            return [self._marked([value], "value")]
        gradient = span(BLANK, BACKWARD, 14)
        if all(node in self.grads for node in nodes):
            gradient = shown(_joined([self.grads[node] for node in nodes]), BACKWARD, self.digits)
        gradient = self._marked([span(gradient_name, BACKWARD, 13), gradient], "gradient")
        if np.size(data) == 1 or (grid_shape(np.shape(data)) or (1, 1))[1] > 1:
            return [self._marked([value], "value"), gradient]
        value = self._marked([span("value", FORWARD, 13), value], "value")
        cells = f'<td>{value}</td><td width="5"></td><td>{gradient}</td>'
        return [f'<table border="0" cellspacing="0" cellpadding="0"><tr>{cells}</tr></table>']

    def _marked(self, rows: list[str], role: str) -> str:
        return table(rows, tooltip=role if self.marks else "")


def _joined(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else np.stack(parts)


def within(frames: Nest, name: str) -> str:
    """Within the frame of `model.query`, the name `model.query.weight` is `weight`."""
    paths = (f"{x.title}." for x in reversed(frames) if x.kind == "module")
    return shortened(next((name[len(path) :] for path in paths if name.startswith(path)), name))
