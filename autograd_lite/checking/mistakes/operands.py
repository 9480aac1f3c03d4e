"""Mistakes in what a gradient is multiplied by, and in which way round."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.tensor import unbroadcast
from ..nodes import Edge, Node
from ..replay import Rule, Step
from .blocks import MOST_STAND_INS, is_a_mask, is_curved, stand_ins
from .change import CLOSER, FITTED, LOOSER, PLAIN, RARE, Change
from .factors import is_square

_AMISS = "the wrong way round: a transpose is amiss."
_BY_DENOMINATOR: dict[str, Rule] = {
    "−1 / y² is used.": lambda step: -step.g / step.args[1] ** 2,
    "−x / y is used.": lambda step: -step.g * step.out,
    "−y / x² is used.": lambda step: -step.g / step.args[0] / step.out,
    "x is used, as for a product.": lambda step: step.g * step.args[0],
    "1 / x is used.": lambda step: step.g / step.args[0],
    "1 / y is used, which is the slope by x.": lambda step: step.g / step.args[1],
    "−x / y³ is used.": lambda step: step.usual() / step.args[1],
}


def _is_square(node: Node) -> bool:
    return len(node.shape) > 1 and node.shape[-1] == node.shape[-2] > 1


def _name(node: Node, otherwise: Any) -> str:
    return node.name or node.behind.name or str(otherwise)


def _using(edge: Edge, value: Any) -> dict[Edge, Rule]:
    """The rule with `value` in place of the other operand."""
    return {edge: lambda step: step.with_operand(1 - edge.position, value)}


def transpositions(node: Node) -> Iterator[Change]:
    change = partial(Change, "transposed_gradient")
    if node.uses and _is_square(node):
        rules = dict.fromkeys(node.uses, lambda step: step.usual().mT)
        cost = PLAIN if _name(node, "") else LOOSER
        yield change(f"The gradient of {node} is transposed.", rules, "turned", cost)
    for edge in node.uses:
        if edge.user.does("transpose"):
            text = f"The transpose of {node} is undone by a reshape, or not at all."
            yield change(text, {edge: lambda step: step.g.reshape(node.shape)}, "reshape", LOOSER)
        elif edge.user.does("reshape") and np.squeeze(edge.user.data).ndim > 1:
            text = f"The gradient is transposed before it gets the shape of {node}."
            yield change(text, {edge: lambda step: step.g.T.reshape(node.shape)}, "before", RARE)
        elif edge.user.does("windows"):
            text = "The gradient is spread over each window the wrong way round: a flip is amiss."
            yield Change("untransposed_weights", text, {edge: _flipped}, "flip")
        elif edge.user.is_product and edge.position < 2:
            yield from _untransposed(edge, edge.other)


def _flipped(step: Step) -> Any:
    count = len(step.edge.user.params["size"])
    return step.usual(g=np.flip(step.g, (*range(-2 * count, -count),)))


def _untransposed(edge: Edge, other: Node) -> Iterator[Change]:
    change = partial(Change, "untransposed_weights")
    text = f"The gradient is multiplied by {_name(other, 'the other factor')}"
    if _is_square(other):
        yield change(f"{text} {_AMISS}", _using(edge, other.data.mT), "square")
    elif other.does("reshape") and _is_square(other.behind):
        turned = other.behind.data.mT.reshape(other.shape)
        yield change(f"{text} {_AMISS}", _using(edge, turned), "reshaped")
    if len(other.shape) == 2 and min(other.shape) > 1 and not _is_square(other):
        for order in "CF":
            rules = _using(edge, other.data.reshape(other.shape[::-1], order=order).T)
            yield change(f"{text} reshaped, where it must be transposed.", rules, order)
    if _is_square(edge.user):
        text = f"The incoming gradient enters the product {_AMISS}"
        yield change(text, {edge: lambda step: step.usual(g=step.g.mT)}, "gradient", LOOSER)


def wrong_choices(edge: Edge) -> Iterator[Change]:
    user = edge.user
    chooses = user.does("where", "max", "min", "maximum", "minimum") and not is_curved(user)
    if chooses and user.function != "cross_entropy":
        text = f"The gradient also goes to the elements that {user} did not choose."
        yield Change("missing_slope", text, {edge: _to_all}, "unchosen", is_term=True)
    if user.does("max", "min"):
        text = "Elements that tie each get the whole gradient, but must share it."
        rules = {edge: lambda step: _to_all(step) * (step.usual(g=np.ones(user.shape)) != 0)}
        yield Change("wrong_reduction", text, rules, "tie", CLOSER, is_term=True)
    if user.does("where") and edge.position == 1:
        text = f"The two branches of {user.expression} are the wrong way round."
        rules = dict.fromkeys(user.edges, lambda x: x.with_operand(0, np.logical_not(x.args[0])))
        yield Change("wrong_slope", text, rules, "swapped", LOOSER + 1)


def _to_all(step: Step) -> Any:
    return step.edge.spread(step.g) if step.edge.user.does("max", "min") else step.g


def wrong_operands(edge: Edge) -> Iterator[Change]:
    user, change = edge.user, partial(Change, "wrong_operand")
    whole = user.way_up(lambda _, above: above.does("add"))[-1]  # a sum hands its gradient on
    if whole.name and (user.does("multiply", "divide") or is_curved(user)):
        text = f"This is the local slope alone. The chain rule multiplies it by d{whole.name}."
        rules = {edge: lambda step: step.usual(g=np.ones(user.shape))}
        yield change(text, rules, "unchained", LOOSER + 2)
    if user.does("divide") and edge.position == 1:
        for used, rule in _BY_DENOMINATOR.items() if not edge.other.is_literal else ():
            text = f"For x / y, the slope by y is −x / y², but {used}"
            # A slip in the slope of a root below gives the numbers of a cube as well.
            yield change(text, {edge: rule}, text, LOOSER if "³" in used else PLAIN)
    elif (user.does("multiply", "divide") or user.is_product) and edge.position < 2:
        yield from () if is_square(user) else _wrong_factors(edge, user, edge.other)


def _wrong_factors(edge: Edge, user: Node, other: Node) -> Iterator[Change]:
    change, as_it_is = partial(Change, "wrong_operand"), {edge: lambda step: step.g}
    by, right = "divided by" if user.does("divide") else "multiplied by", _name(other, other)
    is_mask = not other.is_tracked and other.size > 1 and is_a_mask(other.data)
    if user.is_product and _is_square(other) and user.shape == edge.operand.shape:
        yield change(f"The gradient is not {by} {right}.", as_it_is, "skipped")
    if not user.is_product and not other.is_literal:
        unnamed = right if other.inputs else "the other operand"
        what = _name(other, "its mask" if is_mask else unnamed)
        code = "missing_slope" if is_mask else "wrong_operand"
        yield Change(code, f"The gradient is not {by} {what}.", as_it_is, "none")
        text = f"The gradient must be {by} {what}, and the opposite is done."
        yield change(text, _using(edge, np.divide(1, other.data)), "inverse")
        yield change(f"The gradient is {by} {what} twice.", _using(edge, other.data**2), "twice")
    for kind, value, said in _stand_ins(edge, user, other):
        # A step's own result is its slope's stand-in more often than a factor's. A mask or a given
        # gradient is seldom mixed up with a node.
        is_rare = not other.is_tracked and not user.is_product
        cost = RARE if is_rare else LOOSER if kind == "result" else PLAIN
        text = f"The gradient is {by} {said} in place of {right}."
        yield change(text, _using(edge, value), kind, cost)
    if not other.is_tracked and other.size > 1:
        # The graph holds `A @ X` as mere numbers, so X may stand in for it without being a node.
        alike = [x for x in user.graph.named.given.plain() if x.thing.shape == other.shape]
        found = [(x.name, np.asarray(x.thing, float)) for x in alike[:MOST_STAND_INS]]
        if is_mask:
            opposite = float(other.data.max()) - other.data
            found.insert(0, (f"the opposite of {other.name or 'the mask'}", opposite))
        meant = other.name or "the data that the forward pass used there"
        for said, value in found:
            text = f"The gradient is {by} {said} in place of {meant}."
            yield change(text, _using(edge, value), said, RARE + 1, stand_in=value)


def _stand_ins(edge: Edge, user: Node, other: Node) -> Iterator[tuple[Hashable, Any, Any]]:
    """Other values of the right shape that lie to hand: a kind, the value and its name."""
    if not user.is_product:
        yield "own", edge.operand.data, _name(edge.operand, edge.operand)
    if other.is_literal:
        return
    source = other.behind

    def laid_out(value: Any) -> Any:
        is_turned = other.does("transpose") and other.inputs[0] is source
        return value.transpose(other.params["axes"]) if is_turned else value.reshape(other.shape)

    if other.does("sigmoid"):
        yield "complement", 1 - other.data, f"1 − {other.name or 'the gate'}"
    if source.is_weight and source.name and user.is_product:
        yield "gradient", laid_out(user.graph.truth[source]), f"d{source.name}"
    own = ((edge.operand.behind, "own"), (user, "result"))
    near = {x: kind for x, kind in own if x is not source and x.shape == source.shape}
    for x, kind in (stand_ins(user, source) | near).items():
        yield kind, laid_out(np.asarray(x.data, float)), x


def early_updates(edge: Edge) -> Iterator[Change]:
    """A weight takes its step before the gradient has been sent back through it."""
    is_through = edge.user.is_weighing and edge.position < 2 and edge.other.is_weight
    if is_through and not edge.operand.is_weight:
        yield Change(None, "", {edge: partial(_stepped, 1.0)}, "update", FITTED, tuned=_at_rate)


def _stepped(rate: float, step: Step) -> Any:
    edge = step.edge.user.slots[1 - step.edge.position]
    weight, gradient = step.args[edge.position], step.usual(edge=edge, earlier=())
    return step.with_operand(edge.position, weight - rate * unbroadcast(gradient, weight.shape))


def _at_rate(change: Change, rate: float) -> Change:
    text = (
        f"The weights were updated (at a rate near {abs(rate):.2g}) before the gradient was sent "
        f"back through {_name(change.edge.other, 'a weight')}. Finish every gradient first."
    )
    rules = dict.fromkeys(change.rules, partial(_stepped, rate))
    return replace(change, code="updated_weights", text=text, rules=rules)
