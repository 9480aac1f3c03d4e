"""Names for the unnamed nodes, in case one needs a line: `h_1` for an earlier h, `h_pre` for the
input of its activation."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ..ops import Elementwise
from .shadow import Shadow
from .terms import SYMBOL

_ACTIVATIONS = ("sigmoid", "tanh", "relu", "leaky_relu", "elu", "gelu", "silu")
_DEPTH = 4


def suggest_names(order: list[Shadow]) -> None:
    """Renames the unnamed shadows in `order`."""
    kinds: dict[Any, list[Shadow]] = defaultdict(list)
    for x in order:
        if x.inputs and _is_unnamed(x):
            kinds[x.op.name, x.data.shape].append(x)
    for named in (x for x in order if x.name.is_given and x.inputs and x.data.shape):
        kind = kinds[named.op.name, named.data.shape]
        earlier = [
            x for x in kind if x.born < named.born and _is_unnamed(x) and _repeats(named, x, _DEPTH)
        ]
        for step, x in enumerate(earlier, start=1):
            x.name.text, x.name.numbered = f"{named.name.text}_{step}", False
    for x in order:
        is_activation = isinstance(x.op, Elementwise) and x.op.name in _ACTIVATIONS
        if is_activation and not x.name.variable.numbered and _is_unnamed(before := x.inputs[0]):
            before.name.text, before.name.numbered = f"{x.name.variable.text}_pre", False


def _is_unnamed(x: Shadow) -> bool:
    return x.name.numbered and x.data.op is not SYMBOL


def _repeats(late: Shadow, early: Shadow, depth: int) -> bool | None:
    """True if two formulas have one form and share weights, False if they differ, else None."""
    if not late.inputs and late.requires_grad:
        return late is early
    if late is early or not depth or not late.inputs or not early.inputs:
        return None
    if (late.op.name, len(late.inputs)) != (early.op.name, len(early.inputs)):
        return False
    found = {_repeats(x, y, depth - 1) for x, y in zip(late.inputs, early.inputs, strict=True)}
    return False if False in found else True if True in found else None
