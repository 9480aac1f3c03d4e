"""The backward pass on formulas: the same order and the same rules, with a line for each name."""

from __future__ import annotations

import functools
import operator
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from ..core.graph import topological_order
from ..core.tensor import unbroadcast
from ..engine.masks import Mask, Masks, routed
from ..engine.operands import xp
from ..ops import TABLE, Elementwise, Kind, Op
from ..ops.joint import Joint, part
from ..ops.table import arrays, quietly
from . import textbook
from .losses import Errors
from .shadow import Shadow
from .terms import (
    NUMBER,
    SYMBOL,
    Name,
    Term,
    as_quantity,
    coefficient_of,
    defined,
    spread,
    term_of,
    unspread,
    verbatim,
)
from .terms.algebra import only_branch

# An unnamed node's gradient gets a line from this weight on, if it would be written several times.
_WORTH_A_LINE = 2
_LONGEST_SUM = 8


class Rolled(Op):
    """A whole loop as one operation. Its results are picked by `part`."""

    def pass_back(self, shares: Mapping[Any, list[Term]]) -> Iterable[tuple[Shadow, Term]]:
        """What each input gets, given the `shares` of each result."""
        raise NotImplementedError


class Sweep:
    """Each shadow's gradient, given the shares of some, the `seeds`. Those that are `shown` become
    symbols, and so do others with `temporaries`.

    With `masked`, a NaN in an element that nothing selects is dropped, as the engine drops it.
    `errors` may know a shorter formula for a gradient. A `whole` shadow gets its seeds alone.
    """

    def __init__(
        self,
        seeds: Mapping[Shadow, Sequence[Term]],
        shown: Container[Shadow] = (),
        errors: Errors | None = None,
        *,
        whole: Container[Shadow] = (),
        temporaries: bool = True,
        masked: bool = False,
    ) -> None:
        self.order = cast("list[Shadow]", topological_order(*seeds))
        self.gradients: dict[Shadow, Term] = {}
        self._masks = Masks(self.order) if masked else None
        self._shares = {x: list(terms)[::-1] for x, terms in seeds.items()}
        self._parts: dict[Shadow, dict[Any, Shadow]] = {}
        self._results: dict[Shadow, dict[Any, list[Term]]] = {}
        self._wild: set[Shadow] = set()
        for node in self.order:
            is_elementwise = isinstance(node.op, Elementwise)
            if is_elementwise and (_is_wild(node) or not self._wild.isdisjoint(node.inputs)):
                self._wild.add(node)
        for node in reversed(self.order):
            shares = self._shares.pop(node, [])[::-1]
            if isinstance(node.op, Rolled):
                for x, share in node.op.pass_back(self._results[node]):
                    self._shares.setdefault(x, []).append(share)
            elif isinstance(node.op, Joint):
                self._pass_jointly(node)
            elif node.op is part and isinstance(node.inputs[0].op, Rolled):
                self._results.setdefault(node.inputs[0], {})[node.params["index"]] = shares
            else:
                g = total(seeds[node] if node in whole else shares, node.data.shape)
                name = node.delta or Name("", of=node.name)
                shorter = None if errors is None else errors.shorter(node, name, g, shares)
                if node in shown and g.op is SYMBOL and g.params.get("is_total"):
                    g.name.of = node.name  # a loop adds it up, and may as well use its name
                elif (
                    shorter is not None
                    or node in shown
                    or (temporaries and _deserves_a_line(node, g, shares))
                ):
                    g = defined(name, g if shorter is None else shorter)
                self.gradients[node] = g
                self._pass_back(node, g)

    def _pass_back(self, node: Shadow, g: Term) -> None:
        masks = self._masks
        mask = None if masks is None else masks.of(node)
        if node.op is part:
            self._parts.setdefault(node.inputs[0], {})[node.params["index"]] = node
            if masks is not None:
                masks.add_part(node, mask)
            return
        shares: Counter[tuple[Shadow, int]] = Counter()
        terms = {}
        for position, parent in enumerate(node.inputs):
            if parent.requires_grad:
                share = self._share(node, position, g)
                if masks is not None:
                    share = _selected(masks, mask, node, position, g, share)
                share = fitted(share, parent)
                shares[parent, id(share)] += 1
                terms[id(share)] = share
        for (parent, key), count in reversed(shares.items()):
            share = terms[key] if count == 1 else float(count) * terms[key]
            self._shares.setdefault(parent, []).append(share)

    def _share(self, node: Shadow, position: int, g: Term) -> Term:
        """The branch of a `where` that was not taken may be NaN, so the rule goes inside it."""
        meaning = g.args[0] if g.op is SYMBOL and g.args and node in self._wild else g
        branch = only_branch(unspread(meaning)) if isinstance(node.op, Elementwise) else None
        if branch is None:
            return pulled(node, position, g)
        condition, *branches = unspread(meaning).args
        inner = spread(branches[branch - 1], g.shape)
        is_plain = meaning is not g and only_branch(unspread(inner)) is None
        branches[branch - 1] = (
            pulled(node, position, g) if is_plain else self._share(node, position, inner)
        )
        return xp.where(condition, *branches)  # type: ignore[no-any-return]

    def _pass_jointly(self, node: Shadow) -> None:
        op: Any = node.op
        parts, count = self._parts[node], len(node.data.data)
        gs = [self.gradients[parts[i]] if i in parts else None for i in range(count)]
        outs = [
            parts[i].data if i in parts else verbatim(part, (node.data,), {"index": i})
            for i in range(count)
        ]
        wanted, args = [x.requires_grad for x in node.inputs], _operands(node)
        if op in TABLE.values():
            shares = op.pull_all(xp, gs, outs, args, wanted, node.params)
        else:
            shares = _by_joint_helper(node, gs, wanted)
        for position, (parent, share) in enumerate(zip(node.inputs, shares, strict=True)):
            if parent.requires_grad and share is not None:
                if self._masks is not None:
                    share = _without_nan(share, self._masks.crossed_jointly(node, position, share))
                self._shares.setdefault(parent, []).append(fitted(term_of(share), parent))


def total(shares: Sequence[Term], shape: tuple[int, ...]) -> Term:
    return functools.reduce(operator.add, shares) if shares else spread(term_of(0.0), shape)


def _deserves_a_line(node: Shadow, g: Term, shares: Sequence[Term]) -> bool:
    if g.is_a("broadcast_to") or not node.inputs:
        return False
    if len(shares) > 1 and g.weight > _LONGEST_SUM:
        return True
    # Adding plain data hands the gradient on as it is.
    inputs = {x for x in node.inputs if x.requires_grad}
    if len(inputs) == 1 and node.op.name == "add":
        [node] = inputs
        inputs = set() if node.data.op is SYMBOL else {x for x in node.inputs if x.requires_grad}
    return len(inputs) > 1 and g.weight >= _WORTH_A_LINE and coefficient_of(g)[1].weight > 0


def _is_wild(node: Shadow) -> bool:
    name, last = node.op.name, node.inputs[-1].data
    if name in ("divide", "power") and last.op is NUMBER:
        return name == "power" and not (last.data >= 1 and float(last.data).is_integer())
    return not node.op.bounded and name != "multiply"


def _operands(node: Shadow) -> list[Any]:
    return [x.data.data if x.data.op is NUMBER else x.data for x in node.inputs]


def has_nan(term: Any) -> bool:
    return bool(np.isnan(term_of(term).data).any())


def _without_nan(plain: Any, careful: Any) -> Term:
    """The `plain` formula, unless it is NaN somewhere that the `careful` one is not."""
    lost = np.isnan(term_of(plain).data) & ~np.isnan(term_of(careful).data)
    return term_of(careful if lost.any() else plain)


def pulled(node: Shadow, position: int, g: Term) -> Term:
    """What the rule gives for one edge, before it is summed over the axes that were broadcast."""
    op, args = node.op, _operands(node)
    if not op.is_pure:
        return _by_users_rule(node, position, g)
    rules = textbook.RULES.get(op.name) if TABLE.get(op.name) is op else None
    rule = rules and rules[position]
    share = rule(g, node.data, *args, **node.params) if rule else None
    if share is not None and not has_nan(share):
        return term_of(share)
    by_table = op.pull(position, xp, g, node.data, args, node.params)
    return term_of(by_table) if share is None else _without_nan(share, by_table)


def fitted(share: Term, parent: Shadow) -> Term:
    """`share` in the shape of `parent`."""
    shape = parent.data.shape
    return spread(unbroadcast(as_quantity(share), shape, xp.sum), shape)


def _selected(
    masks: Masks, mask: Mask | None, node: Shadow, position: int, g: Term, share: Term
) -> Term:
    op, careful = node.op, share
    if op.name == "assign":
        masks.add(node.inputs[position], Mask(routed(node, position, mask)))
        return share
    if mask is not None and op.kind is Kind.PRODUCT and has_nan(share):
        factors = masks.factors(node, mask, _operands(node))
        careful = op.pull(position, xp, g, node.data, factors, node.params)
    return _without_nan(share, masks.crossed(node, position, mask, careful))


def _by_users_rule(node: Shadow, position: int, g: Term) -> Term:
    """The rule as a formula if it can run on formulas, and else as a function in the scope."""
    op, params = node.op, node.params

    def rule(g: Any, out: Any, *args: Any) -> Any:
        return op.pull(position, arrays, g, out, args, params)

    helper = Op(f"{op.name}_gradient", rule, listed=False)
    call = verbatim(helper, (g, node.data, *(x.data for x in node.inputs)))
    try:
        formula = term_of(op.pull(position, xp, g, node.data, _operands(node), params))
    except Exception:  # the user's code has just worked on numbers
        return call
    is_same = formula.shape == call.shape and quietly(
        np.allclose, formula.data, call.data, rtol=1e-4, equal_nan=True
    )
    return formula if is_same else call


def _by_joint_helper(node: Shadow, gs: list[Any], wanted: list[bool]) -> Any:
    """A row such as `scan`, whose rule holds a whole program, stays a function in the scope."""
    op: Any = node.op
    arrived = [g is not None for g in gs]

    def rule(*values: Any) -> tuple[Any, ...]:
        given = iter(values)
        gs = [np.asarray(next(given)) if has else None for has in arrived]
        args = list(given)
        shares = op.pull_all(xp, gs, op.compute(args, node.params), args, wanted, node.params)
        return tuple(
            np.zeros(np.shape(x)) if s is None else s for s, x in zip(shares, args, strict=True)
        )

    helper = Op(f"{op.name}_gradients", rule, listed=False)
    call = verbatim(helper, [*(g for g in gs if g is not None), *(x.data for x in node.inputs)])
    return [verbatim(part, (call,), {"index": i}) for i in range(len(wanted))]
