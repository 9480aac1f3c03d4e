"""Says why a gradient may be some measured constant times the right one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from ...ops import Elementwise
from ...reading import Use
from ..graph import Graph, Region, edges_of
from .blocks import is_curved
from .change import FITTED, LOOSER, PLAIN, Change
from .factors import SIGN, TWO, is_square, mean_count, scaled, sentence, wrong_constants

T = TypeVar("T")


class Reason(NamedTuple):
    factor: float
    code: str
    clause: str
    cost: int


class Factors:
    """The constants that commonly go astray in a region, each with its code and its reason."""

    def __init__(self, graph: Graph, region: Region) -> None:
        self._graph, self._region = graph, region
        edges = [edge for node in region.receivers for edge in graph.uses[node]]
        self._means = {count for edge in edges if (count := mean_count(edge))}
        counts, self._averaged = set(self._means), set[int]()
        for node in region.order:
            if node.inputs and node.data.dtype != object:
                counts.update(node.data.shape)
            if node.op.name == "sum":
                counts.add(node.inputs[0].data.size // max(node.data.size, 1))
                if node.data.size == 1:
                    self._averaged.update(node.inputs[0].data.shape)
        # A mean in place of the sum that undoes a broadcast.
        spread = (x for x in edges if isinstance(x.user.op, Elementwise))
        counts.update(x.user.data.size // max(x.operand.data.size, 1) for x in spread)
        if graph.periods:  # a mean over the turns of a loop
            counts.update(len(graph.uses[x]) for x in region.receivers if not x.inputs)
        self._counts = sorted(counts - {0, 1})
        # Where the gradient passes a curve as one number, or is summed to one on its way, any slip
        # there looks like a constant.
        summed = (x.operand for x in edges if x.operand.inputs and x.user.data.size > 1)
        self.is_narrow = any(x.data.size == 1 for x in (*filter(is_curved, region.order), *summed))

    def changes(self, edges: Sequence[Use], factor: float, where: str = "") -> Iterator[Change]:
        """The accounts of a `factor` that was measured on these edges, the likeliest first."""
        if not factor or not math.isfinite(factor):
            return
        usual: dict[str, Reason] = {}
        for reason in self._reasons(edges):
            usual.setdefault(f"{reason.factor:.9g}", reason)
        usual.pop("1", None)
        flipped = [
            Reason(-x.factor, "flipped_sign", f"{SIGN}, and {x.clause}", x.cost + 1)
            for x in usual.values()
        ]
        reasons = [*usual.values(), Reason(-1.0, "flipped_sign", SIGN, PLAIN), *flipped]
        nearest, code, clause, cost = min(reasons, key=lambda x: abs(x.factor - factor))
        if nearest != -1:
            clause = f"the gradient is {nearest:.4g} times the right one. Most likely, {clause}"
        text = sentence(where + clause)
        yield Change(code, text, scaled(edges, nearest), None, cost, factor=nearest)
        for kind, value in (("round", float(f"{factor:.2g}")), ("free", factor)):
            if math.isclose(value, nearest):
                continue
            digits = 4 if abs(value - 1) > 0.01 else 8
            # A learning rate is small, and scales a whole gradient.
            rate = ", perhaps a learning rate" if abs(value) <= 0.5 and not where else ""
            text = sentence(
                f"{where}the gradient is {value:.{digits}g} times the right one: a constant has "
                f"slipped in or out{rate}"
            )
            rules = scaled(edges, value)
            yield Change("constant_factor", text, rules, kind, FITTED, factor=value)

    def _reasons(self, edges: Sequence[Use]) -> Iterator[Reason]:
        """Of two reasons for one factor, the earlier is the better."""
        path = self._path(edges)
        has_square = any(_on_every_way(path, lambda edge: [is_square(edge.user)]))
        if has_square:
            either = ", or else there is a 1/n too many, with n = 2" if 2 in self._counts else ""
            yield Reason(0.5, "missing_factor_2", TWO + either, PLAIN)
        of_means = list(self._of_means())
        yield from of_means
        for n in sorted(filter(None, _on_every_way(path, lambda edge: [mean_count(edge)]))):
            for k in (*self._counts, *(n // x for x in self._counts if n % x == 0), n - 1):
                code = "constant_factor" if n % k else "missing_mean"
                clause = f"the sum is divided by {k} in place of {n}"
                # A 2 goes astray in too many ways to be blamed on a count that is merely to hand.
                if k != 2 * n and (n != 2 * k or {2, k} <= self._averaged):
                    yield Reason(n / k, code, clause, LOOSER + bool(n % k))
        for factor, code, clause, cost in of_means if has_square else ():
            yield Reason(factor / 2, code, f"{clause}, and {TWO}", cost + 1)
        yield from (own := _on_every_way(path, self._constants))
        for n in self._counts if own else ():  # a constant such as λ / n hides its n
            if n > 2:
                yield Reason(n, "missing_mean", f"a division by {n} is left out", LOOSER + 2)

    def _constants(self, edge: Use) -> Iterator[Reason]:
        for change in wrong_constants(self._graph, edge):
            if change.code == "constant_factor":
                clause = change.text[0].lower() + change.text[1:-1]
                yield Reason(change.factor or 1, change.code, clause, LOOSER + 1)

    def _of_means(self) -> Iterator[Reason]:
        for n in self._counts:
            if n in self._means:
                yield Reason(n, "missing_mean", f"the mean's 1/n is missing, where n = {n}", LOOSER)
            clause = f"there is a 1/n too many, as for a mean, where n = {n}"
            yield Reason(1 / n, "extra_mean", clause, LOOSER)

    def _path(self, edges: Sequence[Use]) -> list[Use]:
        """The edges of the region that lie before these, or behind them, from the root back."""
        order, receivers = self._region.order, self._region.receivers
        before = {edge.user for edge in edges}
        behind = {edge.operand for edge in edges}
        for node in order:
            if any(x in before and x in receivers for x in node.inputs):
                before.add(node)
        path = []
        for node in reversed(order):
            for edge in (x for x in edges_of(node) if x.operand in receivers):
                if node in behind:
                    behind.add(edge.operand)
                if node in behind or edge.operand in before or edge in edges:
                    path.append(edge)
        return path


def _on_every_way(path: list[Use], facts: Callable[[Use], Iterable[T]]) -> list[T]:
    """What holds of some step on each way along `path`. Only that can scale all of a gradient."""
    met: dict[Any, list[T]] = {}
    for edge in path:
        own = [*met.get(edge.user, ()), *facts(edge)]
        met[edge.operand] = [x for x in dict.fromkeys(met.get(edge.operand, own)) if x in own]
    users = {edge.user for edge in path}
    ends = [found for node, found in met.items() if node not in users]
    return [x for x in ends[0] if all(x in found for found in ends)] if ends else []
