"""Local derivatives, by the engine's own rules."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine.operands import apply, xp
from ..ops import Elementwise
from ..ops.joint import part
from ..ops.table import quietly, shape_of
from ..transforms import jvp

_MOST_OPERATIONS, _MOST_NUMBERS = 60, 200_000  # that are run again for one column


def local_slope(node: Any, position: int) -> Any:
    """∂node/∂input, where one number an element says it. Else None."""
    if not node.requires_grad or not (isinstance(node.op, Elementwise) or _is_one_number(node)):
        return None
    one = np.ones_like(node.data) if isinstance(node.data, np.ndarray) else 1.0
    args = [x.data for x in node.inputs]
    return quietly(node.op.pull, position, xp, one, node.data, args, node.params)


def _is_one_number(node: Node) -> bool:
    return np.size(node.data) == 1 and node.op.has_rule(0)


def column(
    operations: Sequence[Any],
    uses: Container[tuple[Node, int]],
    source: Node,
    place: tuple[int, ...],
    results: Sequence[Node],
) -> list[Any] | None:
    """The derivative of each of the `results` by `source[place]`, by way of those `uses` of it.

    A path stops at the first result that it meets. None if the `operations` are too much to run.
    """
    size = sum(np.size(x.data) for node in operations for x in (node, *node.inputs))
    if len(operations) > _MOST_OPERATIONS or size > _MOST_NUMBERS:
        return None
    if not all(node.op.is_pure for node in operations):  # a user's code, or a solver
        return None

    def again(variable: Any) -> list[Any]:
        made: dict[Node, Any] = {}
        for node in operations:
            args = [
                variable if (node, i) in uses else x.data if x in results else made.get(x, x.data)
                for i, x in enumerate(node.inputs)
            ]
            is_part = node.op is part
            made[node] = (
                args[0][node.params["index"]] if is_part else apply(node.op, *args, **node.params)
            )
        return [made[x] for x in results]

    unit = np.zeros(shape_of(source.data), np.result_type(source.data))
    unit[place] = 1
    return list(map(np.asarray, jvp(again, (source.data,), (unit,))[1]))
