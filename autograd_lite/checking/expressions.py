"""A node's forward expression, short enough to point at it in a sentence: `1 - z`, `r * h`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine.boxes import boxes_of

DEEPEST, LONGEST = 4, 44  # in operations, and in characters
SUM, PRODUCT, SIGN, POWER, ATOM = range(5)  # how tightly each binds
_INFIX = {
    "add": (" + ", SUM),
    "subtract": (" - ", SUM),
    "multiply": (" * ", PRODUCT),
    "divide": (" / ", PRODUCT),
    "matmul": (" @ ", PRODUCT),
    "power": ("**", POWER),
}
NameOf = Callable[[Node], str | None]


def expression(node: Node, name_of: NameOf) -> str:
    """How `node` was computed, down to the nearest names. An ellipsis stands for the rest."""
    texts = (_written(node, name_of, depth)[0] for depth in range(DEEPEST, 1, -1))
    return next((text for text in texts if len(text) <= LONGEST), _written(node, name_of, 1)[0])


def _written(node: Any, name_of: NameOf, depth: int) -> tuple[str, int]:
    def operand(x: Any, least: int = SUM) -> str:
        if not isinstance(x, Node):
            return "…"
        if name := name_of(x):
            return name
        if not x.inputs and not x.requires_grad and np.size(x.data) == 1:
            number = float(np.ravel(x.data)[0])
            text, binding = f"{number:.4g}", SIGN if number < 0 else ATOM
        elif x.inputs and depth > 1:
            text, binding = _written(x, name_of, depth - 1)
        else:
            return "…"
        return text if binding >= least else f"({text})"

    name, operands = node.op.name, node.inputs
    if box := next((box for box in boxes_of(node) if box.module is None), None):
        name, operands = box.name, [x for x in box.args if isinstance(x, Node | np.ndarray)]
    elif name in _INFIX:
        sign, binding = _INFIX[name]
        left = operand(operands[0], ATOM if binding == POWER else binding)
        return f"{left}{sign}{operand(operands[1], binding + 1)}", binding
    elif name == "negative":
        return f"-{operand(operands[0], SIGN)}", SIGN
    elif name == "transpose" and node.data.ndim == 2:
        return f"{operand(operands[0], ATOM)}.T", ATOM
    elif name == "index":
        return f"{operand(operands[0], ATOM)}[…]", ATOM
    listed = [operand(x) for x in operands[:3]] + ["…"] * (not 0 < len(operands) <= 3)
    return f"{name}({', '.join(listed)})", ATOM
