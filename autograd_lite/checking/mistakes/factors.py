"""Mistakes that leave a gradient a constant times the right one: a sign, a 2, a 1/n."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...reading import Use
from ..graph import Graph, is_literal
from ..replay import Rules
from .change import LOOSER, PLAIN, Change

TWO = "the factor 2 from the square is missing"
SIGN = "the sign is flipped"


def scaled(edges: Sequence[Use], factor: float) -> Rules:
    return dict.fromkeys(edges, lambda step: factor * step.usual())


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def is_square(node: Any) -> bool:
    if node.op.name == "multiply":
        return node.inputs[0] is node.inputs[1]
    return node.op.name == "power" and _literal(node, 1) == 2


def _literal(node: Any, position: int) -> float | None:
    parent = node.inputs[position]
    return float(np.ravel(parent.data)[0]) if is_literal(parent) else None


def _coefficient(edge: Use) -> float | None:
    """The bare number by which this step multiplies, if that is what it does."""
    name = edge.user.op.name
    if name != "multiply" and (name, edge.position) != ("divide", 0):
        return None
    number = _literal(edge.user, 1 - edge.position)
    if not number or not math.isfinite(number):
        return None
    return number if name == "multiply" else 1 / number


def mean_count(edge: Use) -> int | None:
    """n, if this step is the 1/n of a mean. A half before a sum is there to cancel a square's 2."""
    if (coefficient := _coefficient(edge)) is None:
        return None
    count, total = round(1 / abs(coefficient)), edge.operand
    if count < 2 or not math.isclose(count * abs(coefficient), 1, rel_tol=1e-6):
        return None
    while total.op.name == "negative" or (
        total.op.name == "multiply" and any(map(is_literal, total.inputs))
    ):
        total = next(x for x in total.inputs if x.requires_grad)
    if total.op.name == "sum":
        summed = total.inputs[0].data
        counts = {summed.size // max(total.data.size, 1), *summed.shape}
        counts.add(math.prod(summed.shape[:-1]))  # every token of a batch, summed over classes
        if count == 2:
            return 2 if edge.user.op.name == "divide" and 2 in counts else None
        return count if counts & {count, count / 2, count + 1} else None  # 1/2n and 1/(n − 1) too
    is_chain = total.op.name in ("add", "subtract") and total.data.size == 1
    return count if is_chain and edge.user.op.name == "divide" else None


def wrong_constants(graph: Graph, edge: Use) -> Iterator[Change]:
    """A constant that belongs to this very step is dropped, or misapplied."""
    node, name = edge.user, edge.user.op.name

    def change(code: str, clause: str, factor: float, cost: int = PLAIN) -> Change:
        edges = [edge, Use(node, 1)] if name == "multiply" and is_square(node) else [edge]
        rules = scaled(edges, factor)
        return Change(code, sentence(clause), rules, (code, factor), cost, factor=factor)

    exponent = 0.5 if name == "sqrt" else _literal(node, 1) if name == "power" else None
    coefficient = _coefficient(edge)
    if is_square(node):
        if edge.position == 0:
            # Of single numbers, x * x is the classic case of `=` for `+=`.
            is_bare = name == "multiply" and graph.function_of(node) == name
            cost = LOOSER if is_bare and not node.data.shape else PLAIN
            yield change("missing_factor_2", TWO, 0.5, cost)
    elif exponent not in (None, 0, 1, -1):
        clause = f"the factor {exponent:.4g}, which the exponent brings down, is left out"
        yield change("constant_factor", clause, 1 / exponent)
    elif count := mean_count(edge):
        yield change("missing_mean", f"the mean's 1/n is missing, where n = {count}", count)
    elif coefficient is not None and abs(coefficient) != 1:
        number = f"{abs(_literal(node, 1 - edge.position) or 0):.4g}"
        what = f"the {'factor' if name == 'multiply' else 'division by'} {number}"
        size = abs(coefficient)
        yield change("constant_factor", f"{what} is left out", 1 / size)
        yield change("constant_factor", f"{what} is applied twice", size, LOOSER)
        yield change("constant_factor", f"{what} is applied upside down", size**-2, LOOSER)
    is_negated = (name, edge.position) in (("subtract", 1), ("divide", 1), ("negative", 0))
    if is_negated or name == "cos" or (exponent or 0) < 0 or (coefficient or 0) < 0:
        clause = f"{SIGN}: the minus that {graph.describe_step(node)} brings is lost"
        yield change("flipped_sign", clause, -1.0)
