"""Mistakes that leave a gradient a constant times the right one: a sign, a 2, a 1/n.

Each step's own constant is tried. A constant that was measured is explained by those of its region.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ...reading import behind
from ..graph import Graph, Region
from ..nodes import Edge, Node
from .blocks import is_curved
from .change import FITTED, LOOSER, PLAIN, Change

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


class Factors:
    """The constants that commonly go astray in a region, each with its code and its reason."""

    def __init__(self, graph: Graph, region: Region) -> None:
        self._region = region
        edges = [edge for node in region.receivers for edge in node.uses]
        sums = [x for x in region.order if x.does("sum")]
        self._means = {count for edge in edges if (count := mean_count(edge))}
        self._averaged = {n for x in sums if x.size == 1 for n in x.inputs[0].shape}
        counts = {n for x in region.order if x.inputs and x in graph.truth for n in x.shape}
        counts.update(self._means, (x.inputs[0].size // max(x.size, 1) for x in sums))
        # A mean in place of the sum that undoes a broadcast, or over the turns of a loop.
        counts.update(x.user.size // max(x.operand.size, 1) for x in edges if x.user.is_elementwise)
        counts.update(len(x.uses) for x in region.receivers if graph.periods and not x.inputs)
        self._counts = sorted(counts - {0, 1})
        # Where the gradient passes a curve as one number, or is summed to one on its way, any slip
        # there looks like a constant.
        summed = (x.operand for x in edges if x.operand.inputs and x.user.size > 1)
        self.is_narrow = any(x.size == 1 for x in (*filter(is_curved, region.order), *summed))

    def changes(self, edges: Sequence[Edge], factor: float, where: str = "") -> Iterator[Change]:
        """The accounts of a `factor` that was measured on these edges, the likeliest first."""
        if not factor or not math.isfinite(factor):
            return
        usual: dict[str, Reason] = {}
        for reason in self._reasons(self._path(edges)):
            usual.setdefault(f"{reason.factor:.9g}", reason)
        usual.pop("1", None)
        reasons = [*usual.values(), Reason(-1.0, "flipped_sign", SIGN)]
        for size, _, clause, cost in usual.values():
            reasons.append(Reason(-size, "flipped_sign", f"{SIGN}, and {clause}", cost + 1))
        nearest, code, clause, cost = min(reasons, key=lambda x: abs(x.factor - factor))
        if nearest != -1:
            clause = f"the gradient is {nearest:.4g} times the right one. Most likely, {clause}"
        yield Reason(nearest, code, where + clause, cost).on(edges, None)
        for kind, value in (("round", float(f"{factor:.2g}")), ("free", factor)):
            clause = f"{where}the gradient is {value:.{4 if abs(value - 1) > 0.01 else 8}g} times "
            clause += "the right one: a constant has slipped in or out"
            # A learning rate is small, and scales a whole gradient.
            clause += ", perhaps a learning rate" if abs(value) <= 0.5 and not where else ""
            if not math.isclose(value, nearest):
                yield Reason(value, "constant_factor", clause, FITTED).on(edges, kind)

    def _reasons(self, path: list[Edge]) -> Iterator[Reason]:
        """Of two reasons for one factor, the earlier is the better."""
        if has_square := any(_on_every_way(path, lambda edge: [is_square(edge.user)])):
            either = ", or else there is a 1/n too many, with n = 2" if 2 in self._counts else ""
            yield Reason(0.5, "missing_factor_2", TWO + either)
        yield from self._of_means()
        for n in sorted(filter(None, _on_every_way(path, lambda edge: [mean_count(edge)]))):
            for k in (*self._counts, *(n // x for x in self._counts if n % x == 0), n - 1):
                code = "constant_factor" if n % k else "missing_mean"
                clause = f"the sum is divided by {k} in place of {n}"
                # A 2 goes astray in too many ways to be blamed on a count that is merely to hand.
                if k != 2 * n and (n != 2 * k or {2, k} <= self._averaged):
                    yield Reason(n / k, code, clause, LOOSER + bool(n % k))
        for factor, code, clause, cost in self._of_means() if has_square else ():
            yield Reason(factor / 2, code, f"{clause}, and {TWO}", cost + 1)
        own = [x for x in _on_every_way(path, reasons_on) if x.code == "constant_factor"]
        yield from (x._replace(cost=LOOSER + 1) for x in own)
        for n in (n for n in self._counts if own and n > 2):  # a constant such as λ / n hides its n
            yield Reason(n, "missing_mean", f"a division by {n} is left out", LOOSER + 2)

    def _of_means(self) -> Iterator[Reason]:
        for n in self._counts:
            if n in self._means:
                yield Reason(n, "missing_mean", MEAN.format(n), LOOSER)
            clause = f"there is a 1/n too many, as for a mean, where n = {n}"
            yield Reason(1 / n, "extra_mean", clause, LOOSER)

    def _path(self, edges: Sequence[Edge]) -> list[Edge]:
        """The edges of the region that lie before these, or behind them, from the root back."""
        order, _, receivers = self._region
        before = set(behind([x.user for x in edges], lambda x: x.users if x in receivers else []))
        after = set(behind([x.operand for x in edges], lambda x: [*receivers & {*x.inputs}]))
        inner = (x for node in reversed(order) for x in node.edges if x.operand in receivers)
        return [x for x in inner if x.user in after or x.operand in before or x in edges]


def _on_every_way(path: list[Edge], facts: Callable[[Edge], Iterable[Any]]) -> list[Any]:
    """What holds of some step on each way along `path`. Only that can scale all of a gradient."""
    met: dict[Node, list[Any]] = {}
    for edge in path:
        own = [*met.get(edge.user, ()), *facts(edge)]
        met[edge.operand] = [x for x in dict.fromkeys(met.get(edge.operand, own)) if x in own]
    users = {edge.user for edge in path}
    ends = [found for node, found in met.items() if node not in users]
    return [x for x in ends[0] if all(x in found for found in ends)] if ends else []
