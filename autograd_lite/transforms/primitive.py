"""A user's own operation: a row of the table that is not listed in it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine import FLOAT32, FLOAT64, Variable, apply, as_operand, data_of, mode, xp
from ..engine.masks import weights
from ..engine.variable import untracked_data
from ..ops.table import CONSTANT, PYTHON_NUMBERS, Kernel, Op, Params, Rule, shape_of


def primitive(forward: Kernel, *rules: Rule | None, name: str | None = None) -> Callable[..., Any]:
    """A differentiable function made from `forward`, which may be any code on floats and arrays.

    There is one rule for each argument: `rule(g, out, *args)` is that argument's gradient, when the
    result `out` has the gradient `g`. Write rules with ag or NumPy functions, and they give higher
    derivatives too. An argument that takes no gradient, such as an index, has the rule None.

    >>> cube = primitive(lambda x: x**3, lambda g, out, x: g * 3 * x**2, name="cube")
    """
    if not callable(forward) or not all(rule is None or callable(rule) for rule in rules):
        raise TypeError("primitive takes functions: primitive(forward, rule, ..., name='text').")
    if all(rule is None for rule in rules):
        raise TypeError("primitive needs a rule(g, out, *args) for at least one argument.")
    own_name = getattr(forward, "__name__", "")
    op = Primitive(name or (own_name if own_name.isidentifier() else "primitive"), forward, rules)

    def function(*args: Any) -> Any:
        return apply(op, *map(as_operand, args))

    function.__name__ = function.__qualname__ = op.name
    function.__doc__ = forward.__doc__
    vars(function)["__wrapped__"] = forward  # by which a model finds the layers that it uses
    return function


class Primitive(Op):
    """The user's code gets copies and its results are copied, so it cannot damage a graph."""

    is_pure = False

    def __init__(self, name: str, forward: Kernel, rules: Sequence[Rule | None]) -> None:
        super().__init__(str(name), self._checked_forward, *rules, listed=False)
        self.users_forward = forward

    def compute(self, args: Sequence[Any], params: Params) -> Any:
        with np.errstate(all="ignore"):  # the user's code keeps its other context variables
            return self.forward(*args)

    def _checked_forward(self, *args: Any) -> Any:
        result = self.users_forward(*map(_private, args))
        if result is None or isinstance(result, tuple):
            raise TypeError(
                f"{self.name} must return one number or one array, not {type(result).__name__}. "
                "Join several results with np.stack."
            )
        result = untracked_data(result, f"Returning a node from the forward of {self.name}")
        if PYTHON_NUMBERS.issuperset(map(type, args)) and not shape_of(result):
            return float(result)
        widths = {x.dtype for x in args if type(x) not in PYTHON_NUMBERS and x.dtype.kind == "f"}
        return np.array(result, FLOAT32 if widths == {FLOAT32} else FLOAT64, order="C")

    def gives_number(self, result: Any) -> bool:
        return result.__class__ is float

    def pull(
        self, position: int, xp: Any, g: Any, out: Any, args: Sequence[Any], params: Params
    ) -> Any:
        if not self.has_rule(position):
            raise TypeError(
                f"{self.name} has no rule for argument {position}, which needs a gradient. Give "
                "primitive a rule for it, or pass plain data or a .detach() copy."
            )
        rule: Any = self.rules[position]
        share = rule(*map(_private, (g, out, *args)))
        if share is None:
            raise TypeError(f"Rule {position} of {self.name} returned None. Return the gradient.")
        share = as_operand(share)
        self._check_shape(position, shape_of(share), shape_of(args[position]), shape_of(out))
        builds = isinstance(out, Variable) or isinstance(g, Variable)
        return _private(data_of(share) if isinstance(share, Variable) and not builds else share)

    def tried(self, node: Any, position: int, selected: Any, share: Any, is_steep: bool) -> Any:
        """Which elements of a `share` the `selected` results depend on, as far as that matters."""
        tracer: Any = mode().tracer
        row = Op("trial", (self if tracer is None else tracer.runnable(self))._trial, listed=False)
        row.is_pure = False
        data = (selected, data_of(share), node.data, *(x.data for x in node.inputs))
        return apply(row, *data, at=position, steep=is_steep)

    def _trial(self, selected: Any, share: Any, out: Any, *args: Any, at: int, steep: bool) -> Any:
        """A NaN in a share is in doubt, and so is a 0 that may yet meet an infinite slope.

        They are left out if the selected results stay the same with NaN in the argument there.
        """
        share, selected = np.asarray(share), np.broadcast_to(selected, out.shape)
        in_doubt = np.isnan(share) | ((share == 0) & steep) | ~selected.any()
        if share.shape == out.shape:
            in_doubt &= ~selected
        if in_doubt.any() and selected.any() and share.shape == shape_of(args[at]):
            spoilt = (*args[:at], np.where(in_doubt, np.nan, args[at]), *args[at + 1 :])
            try:
                in_doubt &= np.array_equal(self.forward(*spoilt)[selected], out[selected])
            except Exception:  # it takes no NaN
                in_doubt &= False
        return np.asarray(~in_doubt)

    def _check_shape(
        self, position: int, found: tuple[int, ...], own: tuple[int, ...], result: tuple[int, ...]
    ) -> None:
        """A gradient has its argument's shape, or the result's if the argument was broadcast."""
        pairs = zip(reversed(own), reversed(result), strict=False)
        broadcast = len(own) <= len(result) and all(size in (1, full) for size, full in pairs)
        if found != own and not (broadcast and found == result):
            raise ValueError(
                f"Rule {position} of {self.name} gave a gradient of shape {found} for an argument "
                f"of shape {own}. Reshape, sum or broadcast it to the argument's shape."
            )


def primitives_in(graph: Iterable[Any]) -> list[Any]:
    """The nodes or steps that run a user's code, with those in the bodies of loops."""
    found = []
    for x in graph:
        if isinstance(x.op, Primitive):
            found.append(x)
        elif not x.op.is_pure and "body" in x.params:
            found += primitives_in(x.params["body"].steps)
    return found


def has_linear_rules(x: Any) -> bool:
    """Whether those of one of these are seen to be linear in their gradient. It may raise.

    Forward mode takes them to be. A rule that clips its gradient, or reads its numbers, is not.
    """
    from ..tracing import trace  # it loads when it is first needed

    if isinstance(x, Node):
        wanted = [position for position, node in enumerate(x.inputs) if node.requires_grad]
        g, out, args = weights(x, None), x.data, [node.data for node in x.inputs]
    else:
        wanted = list(filter(x.op.has_rule, range(len(x.args))))
        g, out, *args = (np.ones(step.shape, step.dtype) for step in (x, x, *x.args))
    program = trace(lambda g: [x.op.pull(i, xp, g, out, args, {}) for i in wanted], g)
    linear = {program.inputs[0]}

    def is_term(step: Any) -> bool:
        return step in linear or (step.op is CONSTANT and not np.any(step.params["value"]))

    for step in program.steps:
        if places := [i for i, arg in enumerate(step.args) if arg in linear]:
            if (op := step.op).linear:
                terms = [arg for i, arg in enumerate(step.args) if op.has_rule(i)]
                keeps = all(map(op.has_rule, places)) and all(map(is_term, terms))
            else:
                keeps = len(places) == 1 and places[0] in op.factors
            if not keeps or step.dtype.kind != "f":
                return False
            linear.add(step)
    return all(map(is_term, program.outputs))


def _private(x: Any) -> Any:
    return xp.copy(x) if isinstance(x, np.ndarray) else x
