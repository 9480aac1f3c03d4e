"""Find the operation that makes the first NaN or infinity."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ..core.graph import Node
from ..errors import describe_line, user_line, user_place
from .modes import mode, switched

Origins = dict[Node, tuple[str, int]]


def detect_anomaly() -> AbstractContextManager[None]:
    """Raise `FloatingPointError` at the first NaN or infinity, forward or backward.

    The error names the operation and the line that made it. The block keeps its nodes alive, and
    runs `jit` functions eagerly.
    """
    origins = mode().origins
    return switched(origins={} if origins is None else origins)


def _fault(data: Any) -> str | None:
    if np.isfinite(data).all():
        return None
    return "NaN" if np.isnan(data).any() else "infinity"


def check_forward(origins: Origins, name: str, node: Node, args: Sequence[Any]) -> None:
    origins[node] = user_place()
    if fault := _fault(node.data):
        given = next(filter(None, map(_fault, args)), None)
        cause = f", from an input that already held {given}" if given else ""
        raise FloatingPointError(
            f"{name} gave {fault} in the forward pass{cause}\n  at {user_line()}"
        )


def check_backward(origins: Origins, node: Node, share: Any) -> None:
    if fault := _fault(share):
        if node in origins:
            place = f"made at {describe_line(*origins[node])}"
        else:
            place = "made outside detect_anomaly(): move the forward pass inside to see its line"
        raise FloatingPointError(f"{node.op.name} gave {fault} in the backward pass\n  {place}")
