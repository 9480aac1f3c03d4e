"""A node's shadow: the same node with a formula for its value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..core.graph import Node, births
from ..ops import TABLE, Elementwise, Op, elementwise, shapes
from ..ops.joint import part
from ..ops.table import CONSTANT, LEAF, NO_PARAMS, Params
from ..tracing import Step, evaluate
from .terms import SYMBOL, Name, Term, defined, term_of, tidy, verbatim
from .wholes import Whole, softmax

# The forward pass is written as the user wrote it, but for these.
_TIDIED = {
    TABLE[name]
    for name in ("copy", "astype", "item", "detach", "reshape", "broadcast_to", "sum", "max", "min")
}


class Shadow(Node):
    """It is `tracked` if a wanted gradient lies behind. `formula` is its value from its inputs."""

    __slots__ = ("formula", "is_shown", "name", "params")
    inputs: tuple[Shadow, ...]

    def __init__(
        self,
        formula: Term,
        operation: Op = LEAF,
        inputs: Sequence[Shadow] = (),
        params: Params = NO_PARAMS,
    ) -> None:
        self.data = self.formula = formula
        self.op, self.inputs, self.params = operation, tuple(inputs), params
        self.requires_grad = bool(operation.rules or operation is part) and any(
            x.requires_grad for x in inputs
        )
        self.born, self.label, self.is_shown = next(births), None, False
        is_own = formula.op is SYMBOL and all(formula is not x.data for x in inputs)
        self.name = formula.name if is_own else Name("u", numbered=True)

    def show(self, name: Name) -> None:
        """Give it a name that the code assigns to, and a line for its gradient."""
        self.name, self.data, self.is_shown = name, defined(name, self.formula), True


def computed(op: Op, inputs: Sequence[Shadow], params: Params, value: Any = None) -> Shadow:
    args = [x.data for x in inputs]
    formula = tidy(op, *args, **params) if op in _TIDIED else verbatim(op, args, params, value)
    return Shadow(formula, op, inputs, params)


def of_step(step: Step, inputs: list[Any]) -> Shadow:
    if step.op is CONSTANT:
        return Shadow(term_of(step.params["value"]))
    if step.op is elementwise.divide and (scores := _softmax_of(*inputs)) is not None:
        whole = softmax(scores.data, inputs[1].params["axis"])
        return of_whole("softmax", whole, [scores]) or computed(step.op, inputs, step.params)
    return computed(step.op, inputs, step.params)


def _softmax_of(top: Shadow, bottom: Shadow) -> Shadow | None:
    """A trace has no boxes. This is the x in e / e.sum(axis), if e is exp(x - x.max(axis))."""
    if top.op.name != "exp" or bottom.op.name != "sum" or bottom.inputs != (top,):
        return None
    if (shifted := top.inputs[0]).op.name != "subtract":
        return None
    x, peak = shifted.inputs
    is_shift = not peak.requires_grad and peak.data.shape == bottom.data.shape
    return x if is_shift and bottom.params["keepdims"] and x.data.shape == top.data.shape else None


def of_whole(name: str, whole: Whole, shadows: list[Shadow]) -> Shadow | None:
    inputs, rules = [], []
    for argument, rule in whole.rules:
        if (i := next((i for i, x in enumerate(shadows) if x.data is argument), None)) is not None:
            inputs.append(shadows.pop(i))
            rules.append(lambda xp, g, out, *args, rule=rule: rule(g, out))
    if any(x.requires_grad for x in shadows):
        return None
    if whole.is_elementwise:
        op: Op = Elementwise(name, lambda: None, None, *rules, never_raises=True, listed=False)
    else:
        op = Op(name, lambda: None, *rules, listed=False)
    return Shadow(whole.data, op, inputs)


def unrolled(
    params: Params, operands: Sequence[Shadow], of_constant: Callable[[Any], Term]
) -> list[Shadow]:
    """The results of a `scan`, as if its loop had been written in Python."""
    carried, scanned, length = params["carried"], params["scanned"], params["length"]
    state, sequences = list(operands[:carried]), operands[carried : carried + scanned]
    constants = {
        x: Shadow(of_constant(x.params["value"])) for x in params["body"].steps if x.op is CONSTANT
    }
    outputs = {}
    for t in range(length)[:: -1 if params["reverse"] else 1]:
        rows = [computed(shapes.index, [x], {"key": (t,)}) for x in sequences]
        inputs = [*state, *rows, *operands[carried + scanned :]]
        found = evaluate(
            params["body"], inputs, lambda x, args: constants.get(x) or of_step(x, args)
        )
        state, outputs[t] = found[:carried], found[carried:]
        for x in state:
            if x.inputs and x.data.op is not SYMBOL:
                x.show(Name("state", numbered=True))
    stacks = zip(*(outputs[t] for t in range(length)), strict=True)
    return [*state, *(computed(shapes.stack, steps, {"axis": 0}) for steps in stacks)]
