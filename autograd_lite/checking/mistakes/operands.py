"""Mistakes in what a gradient is multiplied by, and in which way round."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from ...core.tensor import unbroadcast
from ...reading import Use
from ..graph import Graph, behind, edges_of, is_literal, is_product, is_weighing, is_weight
from ..replay import Array, Rule, Step
from .blocks import MOST_STAND_INS, is_curved, stand_ins
from .change import CLOSER, FITTED, LOOSER, PLAIN, RARE, Change
from .factors import is_square


def _is_square(value: Any) -> bool:
    return np.ndim(value) > 1 and value.shape[-1] == value.shape[-2] > 1


def _name(graph: Graph, node: Any, otherwise: str) -> str:
    return graph.names.get(node) or graph.names.get(behind(node), otherwise)


def transpositions(graph: Graph, node: Any) -> Iterator[Change]:
    uses = graph.uses[node]
    if uses and _is_square(node.data):
        text = f"The gradient of {graph.describe(node)} is transposed."
        rules = dict.fromkeys(uses, lambda step: step.usual().mT)
        cost = PLAIN if node in graph.names or behind(node) in graph.names else LOOSER
        yield Change("transposed_gradient", text, rules, "turned", cost)
    for edge in uses:
        user = edge.user
        if user.op.name == "transpose":
            text = f"The transpose of {graph.describe(node)} is undone by a reshape, or not at all."
            rules = {edge: lambda step: step.g.reshape(node.data.shape)}
            yield Change("transposed_gradient", text, rules, "reshape", LOOSER)
        elif user.op.name == "reshape" and np.squeeze(user.data).ndim > 1:
            text = f"The gradient is transposed before it gets the shape of {graph.describe(node)}."
            rules = {edge: lambda step: step.g.T.reshape(node.data.shape)}
            yield Change("transposed_gradient", text, rules, "before", RARE)
        elif user.op.name == "windows":
            text = "The gradient is spread over each window the wrong way round: a flip is amiss."
            axes = range(-2 * len(user.params["size"]), -len(user.params["size"]))
            rules = {edge: lambda step, axes=axes: step.usual(g=np.flip(step.g, axes))}  # type: ignore[misc]
            yield Change("untransposed_weights", text, rules, "flip")
        elif is_product(user) and edge.position < 2:
            yield from _untransposed(graph, edge)


def _untransposed(graph: Graph, edge: Use) -> Iterator[Change]:
    user, at = edge.user, 1 - edge.position
    other = user.inputs[at]
    name, matrix = _name(graph, other, "the other factor"), other.data

    def change(text: str, kind: str, rule: Rule, cost: int = PLAIN) -> Change:
        return Change("untransposed_weights", text, {edge: rule}, kind, cost)

    if _is_square(matrix):
        text = f"The gradient is multiplied by {name} the wrong way round: a transpose is amiss."
        yield change(text, "square", lambda step: step.with_operand(at, matrix.mT))
    elif other.op.name == "reshape" and _is_square(behind(other).data):
        text = f"The gradient is multiplied by {name} the wrong way round: a transpose is amiss."
        turned = behind(other).data.mT.reshape(matrix.shape)
        yield change(text, "reshaped", lambda step: step.with_operand(at, turned))
    if matrix.ndim == 2 and min(matrix.shape) > 1 and not _is_square(matrix):
        text = f"The gradient is multiplied by {name} reshaped, where it must be transposed."
        for order in "CF":
            misread = matrix.reshape(matrix.shape[::-1], order=order).T
            yield change(text, order, lambda step, x=misread: step.with_operand(at, x))  # type: ignore[misc]
    if _is_square(user.data):
        text = "The incoming gradient enters the product the wrong way round: a transpose is amiss."
        yield change(text, "gradient", lambda step: step.usual(g=step.g.mT), LOOSER)


def wrong_operands(graph: Graph, edge: Use) -> Iterator[Change]:
    user, name, at = edge.user, edge.user.op.name, 1 - edge.position
    if name in ("where", "max", "min", "maximum", "minimum") and not is_curved(user):
        text = f"The gradient also goes to the elements that {graph.describe(user)} did not choose."
        if graph.function_of(user) != "cross_entropy":
            yield Change("missing_slope", text, {edge: _to_all}, "unchosen", is_term=True)
    if name in ("max", "min"):
        text = "Elements that tie each get the whole gradient, but must share it."
        yield Change("wrong_reduction", text, {edge: _to_each_winner}, "tie", CLOSER, is_term=True)
    if name == "where" and edge.position == 1:
        text = f"The two branches of {graph.describe_step(user)} are the wrong way round."
        swapped = dict.fromkeys(edges_of(user), _other_branch)
        yield Change("wrong_slope", text, swapped, "swapped", LOOSER + 1)
    if (name in ("multiply", "divide") or is_curved(user)) and (whole := _sum_of(graph, user)):
        text = f"This is the local slope alone. The chain rule multiplies it by d{whole}."
        rules = {edge: lambda step: step.usual(g=np.ones(step.out.shape))}
        yield Change("wrong_operand", text, rules, "unchained", LOOSER + 2)
    is_scaling = name in ("multiply", "divide") or is_product(user)
    if not is_scaling or edge.position > 1 or is_square(user):
        return
    other = user.inputs[at]
    own, right = (_name(graph, x, graph.describe(x)) for x in (edge.operand, other))

    def change(
        text: str, kind: Hashable, rule: Rule, code: str = "wrong_operand", **more: Any
    ) -> Change:
        return Change(code, text, {edge: rule}, kind, **more)

    def using(value: Any) -> Rule:
        return lambda step: step.with_operand(at, value)

    if name == "divide" and edge.position == 1:
        if not is_literal(other):
            yield from (change(text, text, rule) for text, rule in _BY_DENOMINATOR.items())
            # A slip in the slope of a root below gives these numbers as well.
            text = f"{_RULE} −x / y³ is used."
            yield change(text, text, lambda step: step.usual() / step.args[1], cost=LOOSER)
        return
    verb = "divided" if name == "divide" else "multiplied"
    if is_product(user) and _is_square(other.data) and user.data.shape == edge.operand.data.shape:
        yield change(f"The gradient is not multiplied by {right}.", "skipped", lambda step: step.g)
    if not is_product(user) and not is_literal(other):
        is_mask = not other.requires_grad and np.ndim(other.data) > 0 and is_a_mask(other.data)
        unnamed = right if other.inputs else "the other operand"
        what = _name(graph, other, "its mask" if is_mask else unnamed)
        code = "missing_slope" if is_mask else "wrong_operand"
        yield change(f"The gradient is not {verb} by {what}.", "none", lambda step: step.g, code)
        text = f"The gradient must be {verb} by {what}, and the opposite is done."
        yield change(text, "inverse", lambda step: step.with_operand(at, 1 / other.data))
        text = f"The gradient is {verb} by {what} twice."
        yield change(text, "twice", lambda step: step.with_operand(at, other.data**2))
    for kind, value, said in _stand_ins(graph, edge):
        text = f"The gradient is {verb} by {said or own} in place of {right}."
        # A step's own result is its slope's stand-in more often than a factor's.
        cost = LOOSER if kind == "result" else PLAIN
        if not other.requires_grad and not is_product(user):
            cost = RARE  # a mask or a given gradient is seldom mixed up with a node
        yield change(text, kind, using(value), cost=cost)
    for said, value in _other_data(graph, other):
        meant = graph.names.get(other, "the data that the forward pass used there")
        text = f"The gradient is {verb} by {said} in place of {meant}."
        yield change(text, said, using(value), cost=RARE + 1, stand_in=value)


def _sum_of(graph: Graph, node: Any) -> str | None:
    """The name of `node`, or of a sum that hands its own gradient to it."""
    while node not in graph.names and len(uses := graph.uses[node]) == 1:
        if uses[0].user.op.name != "add":
            break
        node = uses[0].user
    return graph.names.get(node)


def _other_branch(step: Step) -> Any:
    return step.with_operand(0, np.logical_not(step.args[0]))


def is_a_mask(value: Array) -> bool:
    kept = value[value != 0]
    return bool(0 < kept.size < value.size and (kept == kept[0]).all())


def _to_all(step: Step) -> Any:
    if "axis" not in step.params:
        return step.g
    x = step.args[0]
    return np.broadcast_to(step.g.reshape(x.sum(step.params["axis"], keepdims=True).shape), x.shape)


def _to_each_winner(step: Step) -> Any:
    return _to_all(step) * (step.usual(g=np.ones(step.out.shape)) != 0)


_RULE = "For x / y, the slope by y is −x / y², but"
_BY_DENOMINATOR: dict[str, Rule] = {
    f"{_RULE} −1 / y² is used.": lambda step: -step.g / step.args[1] ** 2,
    f"{_RULE} −x / y is used.": lambda step: -step.g * step.out,
    f"{_RULE} −y / x² is used.": lambda step: -step.g / step.args[0] / step.out,
    f"{_RULE} x is used, as for a product.": lambda step: step.g * step.args[0],
    f"{_RULE} 1 / x is used.": lambda step: step.g / step.args[0],
    f"{_RULE} 1 / y is used, which is the slope by x.": lambda step: step.g / step.args[1],
}


def _stand_ins(graph: Graph, edge: Use) -> Iterator[tuple[Hashable, Any, str | None]]:
    """Other values of the right shape that lie to hand: a kind, the value and its name."""
    user, other = edge.user, edge.user.inputs[1 - edge.position]
    if not is_product(user):
        yield "own", edge.operand.data, None
    if is_literal(other):
        return
    source, shape = behind(other), np.shape(other.data)
    is_turned = other.op.name == "transpose" and other.inputs[0] is source
    if source.op.name == "sigmoid" and source is other:
        yield "complement", 1 - source.data, f"1 − {_name(graph, source, 'the gate')}"
    if is_weight(source) and source in graph.names and is_product(user):
        gradient = graph.truth[source]
        gradient = gradient.transpose(other.params["axes"]) if is_turned else gradient
        yield "gradient", gradient.reshape(shape), f"d{graph.names[source]}"
    near = stand_ins(graph, user, source)
    for x, kind in ((behind(edge.operand), "own"), (user, "result")):
        if x is not source and np.shape(x.data) == np.shape(source.data):
            near[x] = kind
    for x, relation in near.items():
        value = np.asarray(x.data, float)
        value = value.transpose(other.params["axes"]) if is_turned else value.reshape(shape)
        yield relation, value, graph.describe(x)


def _other_data(graph: Graph, data: Any) -> Iterator[tuple[str, Array]]:
    """The graph holds `A @ X` as mere numbers, so X may stand in for it without being a node."""
    if data.requires_grad or np.size(data.data) < 2:
        return
    if is_a_mask(data.data):
        yield f"the opposite of {graph.names.get(data, 'the mask')}", data.data.max() - data.data
    alike = [x for x in graph.named.given.plain() if x.thing.shape == data.data.shape]
    for entry in alike[:MOST_STAND_INS]:
        yield entry.name, np.asarray(entry.thing, float)


def early_updates(graph: Graph, edge: Use) -> Iterator[Change]:
    """A weight takes its step before the gradient has been sent back through it."""
    user, at = edge.user, 1 - edge.position
    if not is_weighing(user) or edge.position > 1 or not is_weight(user.inputs[at]):
        return
    if is_weight(edge.operand):
        return
    row, name = user.op, _name(graph, user.inputs[at], "A weight")

    def stepped(step: Step) -> Any:
        weight = step.args[at]
        gradient = step._replace(op=row, position=at).usual()
        return step.with_operand(at, weight - unbroadcast(gradient, weight.shape))

    def tuned(change: Change, rate: float) -> Iterator[Change]:
        text = (
            f"The weights were updated (at a rate near {abs(rate):.2g}) before the gradient was "
            f"sent back through {name}. Finish every gradient first."
        )
        rules = change.by_amount(rate)
        yield dataclasses.replace(change, code="updated_weights", text=text, rules=rules)

    yield Change(None, "", {edge: stepped}, "update", FITTED, tuned=tuned)
