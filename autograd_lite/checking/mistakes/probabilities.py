"""Mistakes in p − onehot, the gradient of a cross-entropy, boxed or written out."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ...reading import Use
from ..graph import Graph
from ..replay import Array, Step
from .change import Change


def not_onehot(onehot: Array, axis: int) -> Iterator[tuple[str, str, Array]]:
    """What people take from p in place of `onehot`, each after a code and a text."""
    text = "In p − onehot, {} is taken from {}."
    yield "missing_slope", text.format(1, "every class, not the label alone"), np.ones(onehot.shape)
    labels = np.broadcast_to(onehot.argmax(axis, keepdims=True), onehot.shape)
    yield "wrong_operand", text.format("the label", "every class, not 1 from its own"), labels
    columns = np.broadcast_to(onehot.any(0), onehot.shape)
    if onehot.ndim == 2 and axis and not columns.all():
        where = "whole columns, as by [:, y] in place of [range(n), y]"
        yield "missing_slope", text.format(1, where), columns


def _is_choice(graph: Graph, edge: Use) -> bool:
    """Whether this is where `cross_entropy` picks each row's label."""
    is_where = (edge.user.op.name, edge.position) == ("where", 1)
    return is_where and graph.function_of(edge.user) == "cross_entropy"


def wrong_terms(graph: Graph, edge: Use) -> Iterator[Change]:
    """Something else stands for p, which comes back through the sum of exp, or for onehot."""

    def change(text: str, rule: Any, code: str = "wrong_operand") -> Change:
        return Change(code, text, {edge: rule}, text, is_term=True)

    user, powers = edge.user, edge.operand
    if _is_choice(graph, edge):
        for code, text, taken in not_onehot(user.inputs[0].data, -1):
            yield change(text, lambda step, x=taken: step.g * x, code)
    if (user.op.name, powers.op.name) != ("sum", "exp") or not powers.data.ndim:
        return
    logits, axes = powers.inputs[0], user.params["axis"]
    if logits.op.name == "subtract" and logits.inputs[1].data.size == user.data.size:
        logits = logits.inputs[0]  # before the shift
    z, p = logits.data, powers.data / powers.data.sum(axes, keepdims=True)
    if z.shape != p.shape:
        return
    text = f"{{}} used in place of the probabilities, the softmax of {graph.describe(logits)}."
    yield change(text.format("The logits are"), partial(_times, z / p))
    yield change(text.format("The bare exponentials are"), partial(_times, np.exp(z) / p))
    for other in {*((i,) for i in range(z.ndim)), tuple(range(z.ndim))} - {axes}:
        across = np.exp(z - np.logaddexp.reduce(z, other, keepdims=True))
        where = f"along axis {other[0]}" if len(other) == 1 else "over the whole array"
        text = f"The softmax of {graph.describe(logits)} is taken {where}, which is the wrong way."
        yield change(text, partial(_times, across / p), "wrong_reduction")


def labels_alone(graph: Graph, node: Any) -> Iterator[Change]:
    """In `cross_entropy`, softmax's diagonal leaves a gradient at each row's label alone."""
    uses = graph.uses[node]
    for edge in uses if len(uses) == 2 else ():
        if _is_choice(graph, edge):
            text = (
                "The softmax in cross_entropy is treated as elementwise: only its Jacobian's "
                "diagonal is used. But each probability depends on all the logits of its row."
            )
            rules = dict.fromkeys(uses, partial(_times, edge.user.inputs[0].data))
            yield Change("diagonal_only", text, rules, "labels", is_term=True)


def _times(factor: Array, step: Step) -> Any:
    return step.usual() * factor
