"""A node's shadow: the same node with a formula for its value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..core.graph import Node
from ..ops import TABLE, Elementwise, Kind, Op
from ..ops.joint import part
from ..ops.table import LEAF, NO_PARAMS, Params
from .terms.tree import SYMBOL, Name, Term, defined, tidy, verbatim

# The forward pass is written as the user wrote it, but for these and for copies.
_TIDIED = {TABLE[x] for x in ("detach", "reshape", "broadcast_to", "sum", "max", "min", "tip")}


class Way(NamedTuple):
    """Whether known functions are given whole, whether ours are traced again where their graph
    holds only the outcome of a comparison, and whether a NaN that nothing selects is dropped."""

    wholes: bool = True
    retraces: bool = True
    masked: bool = False


class Shadow(Node):
    """It `requires_grad` if a wanted gradient lies behind. `formula` is its data from its inputs.

    If it `is_shown`, its gradient gets a line. That is called `delta`, or else after its `name`.
    """

    __slots__ = ("delta", "formula", "is_shown", "name", "params")
    inputs: tuple[Shadow, ...]
    no_gradient = None

    def __init__(
        self,
        formula: Term,
        op: Op = LEAF,
        inputs: Sequence[Shadow] = (),
        params: Params = NO_PARAMS,
    ) -> None:
        is_tracked = bool(op.rules or op is part) and any(x.requires_grad for x in inputs)
        super().__init__(formula, is_tracked, op, tuple(inputs))
        self.formula, self.params, self.is_shown = formula, params, False
        self.delta: Name | None = None
        is_own = formula.op is SYMBOL and all(formula is not x.data for x in inputs)
        self.name = formula.name if is_own else Name("u", numbered=True)

    def show(self, name: Name) -> None:
        """Give it a name that the code assigns to, and a line for its gradient."""
        self.name, self.data, self.is_shown = name, defined(name, self.formula), True


def as_written(op: Op, args: Sequence[Term], params: Params, data: Any = None) -> Term:
    is_tidied = op in _TIDIED or op.kind is Kind.COPY
    return tidy(op, *args, **params) if is_tidied else verbatim(op, args, params, data)


def computed(op: Op, inputs: Sequence[Shadow], params: Params, data: Any = None) -> Shadow:
    return Shadow(as_written(op, [x.data for x in inputs], params, data), op, inputs, params)


class Whole(NamedTuple):
    """A function's result, and each argument that takes a gradient with its `rule(g, out)`."""

    data: Term
    rules: list[tuple[Term, Callable[[Term, Term], Any]]]
    is_elementwise: bool = False


def of_whole(name: str, whole: Whole, shadows: list[Shadow]) -> Shadow | None:
    """None if `whole` has no rule for one of the `shadows` that needs a gradient."""
    inputs, rules = [], []
    for argument, rule in whole.rules:
        if (i := next((i for i, x in enumerate(shadows) if x.data is argument), None)) is not None:
            inputs.append(shadows.pop(i))
            rules.append(lambda xp, g, out, *args, rule=rule: rule(g, out))
    if any(x.requires_grad for x in shadows):
        return None
    op = Op(name, lambda: None, *rules, listed=False)
    if whole.is_elementwise:
        op = Elementwise(name, op.forward, None, *rules, never_raises=True, listed=False)
    return Shadow(whole.data, op, inputs)
