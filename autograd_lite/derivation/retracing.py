"""A function of ours, traced again: its graph holds only the outcome of its comparisons."""

from typing import Any

import numpy as np

from .. import objects
from ..core.graph import Node
from ..engine.boxes import Box
from ..engine.modes import tracking
from ..engine.tensors import Tensor
from ..errors import JitError
from ..reading.pieces import is_round
from ..tracing import Program, trace


def operands_of(box: Box) -> list[Any]:
    """The nodes and arrays among a call's arguments, which are the inputs of its traces."""
    return list(filter(_varies, objects.leaves((box.args, box.options))))


def _varies(x: Any) -> bool:
    return isinstance(x, Node | np.ndarray)


def may_depend_on_data(node: Node) -> bool:
    if node.requires_grad or getattr(node, "recipe", None) is not None:
        return False
    return not (type(node.data) is float and is_round(node.data))


def retraced(box: Box) -> Program | None:
    """The call as a program, unless its function is gone, reads numbers or has nodes of its own."""
    call, function = (box.args, box.options), None if box.function is None else box.function()
    if function is None:
        return None

    def again(*operands: Any) -> Any:
        fresh = iter(operands)
        leaves = (next(fresh) if _varies(x) else x for x in objects.leaves(call))
        args, options = objects.rebuild(call, leaves)
        return function(*args, **options)

    try:
        with tracking():
            program = trace(again, *map(Tensor._on, operands_of(box)))
    except (JitError, TypeError, ValueError):
        return None
    return None if program.captured else program
