"""A backward pass over large arrays that comes again and again is handed to native code."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..core.backward import sweep
from ..core.graph import Node
from ..handover import handover_for
from ..ops import TABLE, joint
from ..ops.table import LEAF
from .general_pass import GeneralPass
from .nodes import ArrayNode, array_node

MOST_NODES = 1000
SIZES = range(2**15, 2**26)  # of all the nodes together, in elements
PRICE = 0.004  # of compiling, in seconds a node


def repeated_sweep(order: list[Node], seed: Any, pass_back: Callable[[Node], None]) -> None:
    """`sweep`, to the bit."""
    if len(order) > MOST_NODES or not _suits_native_code(order) or type(seed) is not np.ndarray:
        return sweep(order, seed, pass_back)
    places = {node: i for i, node in enumerate(order)}
    links = [tuple([places.setdefault(x, len(places)) for x in node.inputs]) for node in order]
    data = [node.data for node in places]
    earlier = {i: x.grad for i, x in enumerate(order) if not x.inputs and x.grad is not None}
    numbers = {i: x for i, x in enumerate(data) if type(x) is not np.ndarray}
    arrays = [seed, *earlier.values(), *(x for x in data if type(x) is np.ndarray)]
    rows = [(node.op, node.params) for node in order]  # type: ignore[attr-defined]
    key = (
        repr(rows),
        repr(numbers),
        *earlier,
        *links,
        *[(x.shape, x.strides, x.dtype) for x in arrays],
    )

    def compiled(compiler: Any) -> Any:
        gradients = partial(_gradients, rows, links, numbers, [*earlier], len(places))
        return partial(_stored, compiler.pure_function(gradients, *arrays))

    def by_numpy(*_: Any) -> None:
        sweep(order, seed, pass_back)

    handover_for(key).run(by_numpy, compiled, order, arrays, price=PRICE * len(order))


def _suits_native_code(order: list[Any]) -> bool:
    """Whether the graph is large, and holds only arrays and the table's own rules."""
    if set(map(type, order)) != {ArrayNode} or order[-1].data is None:
        return False
    return sum([node.data.size for node in order]) in SIZES and all(
        op is LEAF or (TABLE.get(op.name) is op and not isinstance(op, joint.Joint))
        for op in {node.op for node in order}
    )


def _gradients(rows: Any, links: Any, numbers: Any, earlier: Any, count: int, *arrays: Any) -> Any:
    """Those of a graph that is built anew around these `arrays`."""
    seed, data = arrays[0], iter(arrays[1 + len(earlier) :])
    nodes = [array_node(numbers[i] if i in numbers else next(data), False) for i in range(count)]
    for node, (op, params), inputs in zip(nodes, rows, links, strict=False):
        node.op, node.params, node.requires_grad = op, params, True
        node.inputs = tuple(nodes[i] for i in inputs)
    for i, gradient in zip(earlier, arrays[1:], strict=False):
        nodes[i].grad = gradient
    order: list[Any] = nodes[: len(rows)]
    sweep(order, seed, GeneralPass(order))
    return [node.grad for node in order]


def _stored(gradients: Callable[..., Any], order: list[Node], arrays: list[Any]) -> None:
    for node, gradient in zip(order, gradients(*arrays), strict=True):
        node.grad = gradient
