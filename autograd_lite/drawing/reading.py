"""What pictures and formulas read off a graph: its nodes, their names and their local slopes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..graph import LITERAL, Marker, Node
from ..operand import xp
from ..ops import Elementwise
from ..ops.table import quietly, shape_of
from .style import number, subscript

INFIX = {"add": "+", "subtract": "−", "multiply": "×", "divide": "÷", "power": "^", "matmul": "@"}
_LISTED = 3  # an array with more elements is shown by its norm


def checked_node(node: Any, taker: str) -> Node:
    if not isinstance(node, Node):
        raise TypeError(
            f"{taker} takes a Value or a Tensor, such as a loss, but got a {type(node).__name__}. "
            "For a model, pass the loss that it gives; for a list of Values, pass their sum."
        )
    return node


def all_nodes(root: Node, limit: float = np.inf) -> list[Node]:
    """Every node behind `root`, constants too, each after its inputs. It stops past `limit`."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[Any] = [root]
    while stack:
        if (node := stack.pop()) is None:
            order.append(stack.pop())
        elif node not in seen:
            seen.add(node)
            if len(seen) > limit:
                return list(seen)
            stack += (node, None, *reversed(node.inputs))
    return order


def scalar_nodes(root: Any, limit: int, taker: str) -> list[Node]:
    nodes = all_nodes(checked_node(root, taker), limit)
    if len(nodes) > limit:
        raise ValueError(
            f"{taker} takes a graph of at most {limit} nodes, and this one has more. "
            "Use a smaller network, or one sample."
        )
    for node in nodes:
        if shape_of(node):
            raise ValueError(
                f"{taker} takes a graph of single numbers, but this one holds shape "
                f"{shape_of(node)}. Build it from Values, for instance with nn.ScalarMLP."
            )
    return nodes


def kind_of(node: Node) -> str:
    if node.inputs:
        return "operation"
    if node._stamp == LITERAL and node.label is None:
        return "constant"
    return "input" if node._op is None or node.op != "leaf" else "parameter"


def names_of(nodes: Iterable[Node], digits: int = 4) -> dict[Node, str]:
    """A different name for each node: its label, or a constant's number, or u₁, u₂ and so on."""
    nodes, names, taken = list(nodes), {}, set()
    labels = {str(node.label) for node in nodes}
    spare = (name for i in itertools.count(1) if (name := f"u{subscript(i)}") not in labels)
    for node in nodes:
        if kind_of(node) == "constant" and not shape_of(node):
            names[node] = constant_text(node._content, digits)
            continue
        name = next(spare) if node.label is None else str(node.label)
        while name in taken:
            name += "′"
        taken.add(name)
        names[node] = name
    return names


def constant_text(x: Any, digits: int) -> str:
    is_whole = abs(x) < 1e6 and x == int(x)
    return number(float(x), 0 if is_whole else digits)


def definition(node: Node, operands: list[str]) -> str:
    """How `node` is computed from operands with these names."""
    if node.op in INFIX and len(operands) == 2:
        left, right = (f"({x})" if x.startswith("−") else x for x in operands)
        return f"{left} {INFIX[node.op]} {right}"
    listed = operands if len(operands) <= 4 else [*operands[:3], "…"]
    return f"{'σ' if node.op == 'sigmoid' else node.op}({', '.join(listed)})"


def summary(data: Any, digits: int) -> str:
    """A number, a few numbers, or an array's norm."""
    flat = np.ravel(data).astype(np.float64)
    if flat.size == 1:
        return number(flat[0], digits)
    if flat.size <= _LISTED:
        return f"[{', '.join(number(x, digits) for x in flat)}]"
    return f"norm {number(quietly(np.linalg.norm, flat), digits)}"


def is_stale(node: Node) -> bool:
    """Whether the data around `node` has changed since it was computed."""
    return isinstance(node._op, Marker) or any(x._stamp > node._stamp for x in node.inputs)


def local_slope(node: Node, position: int) -> Any:
    """∂node/∂input by the operation's own rule, where one number an element says it. Else None."""
    op, data = node._op, node._content
    if op is None or is_stale(node) or node.inputs[position]._op is None:
        return None
    if not isinstance(op, Elementwise) and np.size(data) != 1:
        return None
    one = np.ones_like(data) if isinstance(data, np.ndarray) else 1.0
    args = [x._content for x in node.inputs]
    return quietly(op.pull, position, xp, one, data, args, node._params)
