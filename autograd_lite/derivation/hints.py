"""Names for the unnamed nodes, in case one needs a line: `h_1` for an earlier h, `h_pre` for the
input of its activation, and a textbook's letters for the states and gates of a recurrent cell."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from typing import Any

from ..core.graph import Node
from ..ops import Elementwise, Kind
from ..reading import Graph
from .shadow import Shadow
from .terms.tree import SYMBOL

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


def cell_names(graph: Graph, states: Mapping[Node, Node]) -> dict[Node, str]:
    """`states` has each with the one before it. That which meets a matrix is h.

    An LSTM is c = f ⊙ c + i ⊙ g and h = o ⊙ tanh(c), with its four gates cut from z.
    A GRU is h = z ⊙ h + (1 − z) ⊙ n, or the other way round, with a gate r inside n.
    """
    uses = graph.uses
    names = {x: "h" for x in states if any(y.op.kind is Kind.PRODUCT for y, _ in uses[states[x]])}
    for c, kept, new in ((x, *pair) for x in states for pair in _both(x, "add")):
        for (f, before), (i, g) in product(_both(kept, "multiply"), _both(new, "multiply")):
            if before is not states[c] or g.op.name != "tanh":
                continue
            [inner] = g.inputs
            gated = ((h, o) for h in states for o, x in _both(h, "multiply") if x.inputs == (c,))
            if outputs := dict(zip(next(gated, ()), "ho", strict=False)):
                names |= {c: "c", f: "f", i: "i", g: "g", **outputs}
                names |= {inner.inputs[0]: "z"} if inner.op.name == "index" else {}
            else:
                names |= {x: "r" for y in inner.inputs for x in y.inputs if x.op.name == "sigmoid"}
                names |= {i if f.op.name == "subtract" else f: "z", g: "n"}
    return names


def _both(node: Node, row: str) -> list[tuple[Node, ...]]:
    """The operands of such a row, in either order."""
    return [node.inputs, node.inputs[::-1]] if node.op.name == row else []
