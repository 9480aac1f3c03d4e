"""Mistakes that leave a gradient a constant times the right one: a sign, a 2, a 1/n."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..nodes import Edge, Node
from .change import LOOSER, PLAIN, Change

TWO = "the factor 2 from the square is missing"
SIGN = "the sign is flipped"
MEAN = "the mean's 1/n is missing, where n = {}"


class Reason(NamedTuple):
    """Why a gradient may be `factor` times the right one."""

    factor: float
    code: str
    clause: str
    cost: int = PLAIN

    def on(self, edges: Sequence[Edge], kind: object) -> Change:
        rules = dict.fromkeys(edges, lambda step: self.factor * step.usual())
        text = f"{self.clause[0].upper()}{self.clause[1:]}."
        return Change(self.code, text, rules, kind, self.cost, factor=self.factor)


def is_square(node: Node) -> bool:
    return is_twice(node) or (node.does("power") and node.inputs[1].literal == 2)


def is_twice(node: Node) -> bool:
    return node.does("multiply") and node.inputs[0] is node.inputs[1]


def _coefficient(edge: Edge) -> float:
    """The bare number by which this step multiplies, if that is what it does, and else 0."""
    is_scaling = edge.user.does("multiply") or (edge.user.does("divide") and edge.position == 0)
    if not is_scaling or not (number := edge.other.literal) or not math.isfinite(number):
        return 0.0
    return number if edge.user.does("multiply") else 1 / number


def mean_count(edge: Edge) -> int | None:
    """n, if this step is the 1/n of a mean. A half before a sum is there to cancel a square's 2."""
    size, total, divides = abs(_coefficient(edge)), edge.operand, edge.user.does("divide")
    count = round(1 / size) if size else 0
    if count < 2 or not math.isclose(count * size, 1, rel_tol=1e-6):
        return None
    while total.does("negative") or (total.does("multiply") and total.edges[0].other.is_literal):
        total = total.edges[0].operand
    if not total.does("sum"):
        return count if divides and total.does("add", "subtract") and total.size == 1 else None
    summed = total.inputs[0]
    counts = {summed.size // max(total.size, 1), *summed.shape}
    counts.add(math.prod(summed.shape[:-1]))  # every token of a batch, summed over classes
    if count == 2:
        return 2 if divides and 2 in counts else None
    return count if counts & {count, count / 2, count + 1} else None  # 1/2n and 1/(n − 1) too


def wrong_constants(edge: Edge) -> Iterator[Change]:
    edges = edge.user.edges if is_twice(edge.user) else [edge]
    return (x.on(edges, (x.code, x.factor)) for x in reasons_on(edge))


def reasons_on(edge: Edge) -> Iterator[Reason]:
    """A constant that belongs to this very step is dropped, or misapplied."""
    node, name, coefficient = edge.user, edge.user.op.name, _coefficient(edge)
    exponent = (0.5 if name == "sqrt" else node.inputs[1].literal if name == "power" else 0) or 0
    if is_square(node):
        # Of single numbers, x * x is the classic case of `=` for `+=`.
        is_bare = is_twice(node) and node.function == name and not node.shape
        if edge.position == 0:
            yield Reason(0.5, "missing_factor_2", TWO, LOOSER if is_bare else PLAIN)
    elif exponent not in (0, 1, -1):
        clause = f"the factor {exponent:.4g}, which the exponent brings down, is left out"
        yield Reason(1 / exponent, "constant_factor", clause)
    elif count := mean_count(edge):
        yield Reason(count, "missing_mean", MEAN.format(count))
    elif (size := abs(coefficient)) not in (0, 1):
        what = f"the factor {size:.4g}" if name == "multiply" else f"the division by {1 / size:.4g}"
        yield Reason(1 / size, "constant_factor", f"{what} is left out")
        yield Reason(size, "constant_factor", f"{what} is applied twice", LOOSER)
        yield Reason(size**-2, "constant_factor", f"{what} is applied upside down", LOOSER)
    is_negated = (name, edge.position) in (("subtract", 1), ("divide", 1), ("negative", 0))
    if is_negated or name == "cos" or exponent < 0 or coefficient < 0:
        clause = f"{SIGN}: the minus that {node.expression} brings is lost"
        yield Reason(-1.0, "flipped_sign", clause)
