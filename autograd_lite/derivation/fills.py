"""An array that a loop fills row by row is a stack of those rows."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine.boxes import members
from ..ops import shapes
from ..ops.table import shape_of


def stack_fills(computed: Sequence[Node], named: Container[Node]) -> None:
    """Rewrite each chain of assignments that nothing looks at until it is over."""
    uses = Counter(x for node in computed for x in node.inputs)
    passed: set[Node] = set()
    for last in (x for x in reversed(computed) if x not in passed):
        steps: list[Node] = []
        rows: list[Node] = []
        node = last
        while node.box is not None and node.box.name == "assign" and node.box.module is None:
            if node is not last and (node in named or uses[node] > 1):
                break
            passed.add(node)
            steps += (x for x in members(node, node.box) if x.inputs)
            node, *written = node.box.args
            rows += (x for x in written if isinstance(x, Node))
        is_fill = rows and not node.requires_grad and len(set(rows)) == len(rows)
        if is_fill and len(rows) in shape_of(last.data):
            _stack(last, node, rows, sorted(steps, key=lambda x: x.born))


def _stack(last: Any, blank: Node, rows: Sequence[Node], steps: Sequence[Any]) -> None:
    """The steps only move numbers, so numbering those of the `rows` shows where each row lands."""
    shape, size = shape_of(rows[0].data), np.size(rows[0].data)
    if not size or any(shape_of(x.data) != shape for x in rows):
        return
    numbers = {x: np.arange(size).reshape(shape) + float(i * size) for i, x in enumerate(rows)}
    numbers[blank] = np.full(last.data.shape, -1.0)
    for x in steps:
        numbers[x] = x.op.compute([numbers.get(y, y.data) for y in x.inputs], x.params)
    for axis in (i for i, length in enumerate(last.data.shape) if length == len(rows)):
        found = np.moveaxis(numbers[last], axis, 0)
        order = [rows[int(row.flat[0] // size)] for row in found.reshape(len(rows), -1)]
        if np.array_equal(found, [numbers[x] for x in order]):
            last.op, last.inputs, last.params = shapes.stack, tuple(order), {"axis": axis}
            last.box = None
            return
