"""Says why a gradient may be some measured constant times the right one."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ...reading import behind
from ..graph import Graph, Region
from ..nodes import Edge, Node
from .blocks import is_curved
from .change import FITTED, LOOSER, Change
from .factors import MEAN, SIGN, TWO, Reason, is_square, mean_count, reasons_on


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
