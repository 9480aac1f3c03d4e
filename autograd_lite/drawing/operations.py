"""How a picture writes an operation on its node. Any other row is written by its name."""

from collections.abc import Sequence
from typing import Any

from ..ops import Op
from ..ops.shapes import INDEX_ARRAY
from .style import abridged, superscript

OPERAND = "(·)"  # what comes in along an arrow
_SIGNS = {"add": "+", "subtract": "−", "multiply": "×", "divide": "÷", "power": "^"}
_NAMES = {
    "absorbing_multiply": "multiply",
    "blanked": "where",
    "inner": "W x",
    "affine": "W x + b",
    "sparse_matmul": "sparse A @ x",
}


def row_name(op: Op) -> str:
    """Empty for a user's primitive, even if it has the name of a row."""
    return op.name if op.is_listed else ""


def title(op: Op) -> str:
    """What a reader calls the operation."""
    return _NAMES.get(row_name(op), str(op.name))


def caption(node: Any, operands: Sequence[str]) -> str:
    """The operation of `node`, with those `operands` written in that are numbers: `(·) − 1`."""
    row, name = row_name(node.op), title(node.op)
    if row == "fourier":
        return "ifft" if node.params["inverse"] else "fft"
    if row == "index":
        return OPERAND + key_text(node.params["key"])
    if set(operands) == {OPERAND}:
        return name
    if row == "power" and operands[0] == OPERAND and operands[1].isdecimal():
        return OPERAND + superscript(int(operands[1]))
    if row and name in _SIGNS:
        return f" {_SIGNS[name]} ".join(f"({x})" if x.startswith("−") else x for x in operands)
    return f"{name}({', '.join(abridged(operands)).replace(OPERAND, '·')})"


def key_text(key: Sequence[Any]) -> str:
    """An index as it stands between brackets. An array in it is three dots."""

    def text(part: Any) -> str:
        if not isinstance(part, slice):
            return "…" if part is INDEX_ARRAY or part is Ellipsis else str(part)
        ends = (part.start, part.stop) if part.step is None else (part.start, part.stop, part.step)
        return ":".join("" if end is None else str(end) for end in ends)

    return f"[{', '.join(map(text, key))}]"
