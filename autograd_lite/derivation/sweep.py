"""The backward pass on formulas: the same order and the same rules, with a line for each name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
from .shadow import Shadow, Way
from .terms.products import coefficient_of
from .terms.rewrites import only_branch
from .terms.tree import NUMBER, SYMBOL, Term, defined, part_of, spread, term_of, verbatim

# An unnamed node's gradient gets a line from this weight on, if it would be written several times.
_WORTH_A_LINE = 2
_LONGEST_SUM = 8


class Rolled(Op):
    """A whole loop as one operation. Its results are picked by `part`."""

    def pass_back(self, shares: Mapping[Any, list[Term]]) -> Iterable[tuple[Shadow, Term]]:
        """What each input gets, given the `shares` of each result."""
        raise NotImplementedError


class Sweep:
    """Each shadow's gradient, given the shares of some, the `seeds`.

    With a `way`, it is for a listing: the gradients that are shown become symbols, as do others
    that deserve a line. With no way, it is for one step: it names nothing, and a seed is a whole
    gradient.
    """

    def __init__(self, seeds: Mapping[Shadow, Sequence[Term]], way: Way | None = None) -> None:
        self.order = order = cast("list[Shadow]", topological_order(*seeds))
        self.gradients: dict[Shadow, Term] = {}
        self._masks = Masks(order) if way and way.masked else None
        self._errors = Errors(order) if way and way.wholes else None
        self._shares = defaultdict(list, {x: list(terms)[::-1] for x, terms in seeds.items()})
        self._parts: dict[Shadow, dict[Any, Shadow]] = defaultdict(dict)
        self._wild: set[Shadow] = set()
        for node in (x for x in order if isinstance(x.op, Elementwise)):
            if _is_wild(node) or not self._wild.isdisjoint(node.inputs):
                self._wild.add(node)
        for node in reversed(order):
            if node.op is part:
                self._parts[node.inputs[0]][node.params["index"]] = node
            if isinstance(node.op, Rolled):
                arrived = {i: self._shares[x][::-1] for i, x in self._parts[node].items()}
                for x, share in node.op.pass_back(arrived):
                    self._shares[x].append(share)
            elif isinstance(node.op, Joint):
                self._pass_jointly(node)
            elif node.op is not part or not isinstance(node.inputs[0].op, Rolled):
                shares = self._shares[node][::-1]
                g = total(shares if way else seeds.get(node, shares), node.data.shape)
                self.gradients[node] = g = self._named(node, g, shares) if way else g
                self._pass_back(node, g)

    def _named(self, node: Shadow, g: Term, shares: Sequence[Term]) -> Term:
        name = node.delta or node.name.delta()
        if node.is_shown and g.params.get("is_total"):
            g.name.of = node.name  # a loop adds it up, and may as well use its name
            return g
        if self._errors and (error := self._errors.shorter(node, name, shares)) is not None:
            return defined(name, error)
        return defined(name, g) if node.is_shown or _deserves_a_line(node, g, shares) else g

    def _pass_back(self, node: Shadow, g: Term) -> None:
        masks = self._masks
        mask = None if masks is None else masks.of(node)
        if node.op is part:
            return None if masks is None else masks.add_part(node, mask)
        shares: Counter[tuple[Shadow, Term]] = Counter()
        for position, parent in enumerate(node.inputs):
            if parent.requires_grad:
                share = self._share(node, position, g)
                if masks is not None:
                    share = _selected(masks, mask, node, position, g, share)
                shares[parent, fitted(share, parent)] += 1
        for (parent, share), count in reversed(shares.items()):
            self._shares[parent].append(share if count == 1 else float(count) * share)

    def _share(self, node: Shadow, position: int, g: Term) -> Term:
        """The branch of a `where` that was not taken may be NaN, so the rule goes inside it."""
        meaning = g.args[0] if g.is_defined and node in self._wild else g
        branch = only_branch(meaning.unspread) if isinstance(node.op, Elementwise) else None
        if branch is None:
            return pulled(node, position, g)
        condition, *branches = meaning.unspread.args
        inner = spread(branches[branch - 1], g.shape)
        if meaning is not g and only_branch(inner.unspread) is None:
            branches[branch - 1] = pulled(node, position, g)
        else:
            branches[branch - 1] = self._share(node, position, inner)
        return xp.where(condition, *branches)  # type: ignore[no-any-return]

    def _pass_jointly(self, node: Shadow) -> None:
        op: Any = node.op
        parts, count = self._parts[node], len(node.data.data)
        gs = [self.gradients[parts[i]] if i in parts else None for i in range(count)]
        outs = [parts[i].data if i in parts else part_of(node.data, i) for i in range(count)]
        wanted, args = [x.requires_grad for x in node.inputs], _operands(node)
        if op not in TABLE.values():
            shares = _by_joint_helper(node, gs, wanted)
        elif op.name != "eigh" or not (shares := textbook.eigh(gs, outs, **node.params)):
            shares = op.pull_all(xp, gs, outs, args, wanted, node.params)
        for position, (parent, share) in enumerate(zip(node.inputs, shares, strict=True)):
            if parent.requires_grad and share is not None:
                if self._masks is not None:
                    share = _without_nan(share, self._masks.crossed_jointly(node, position, share))
                self._shares[parent].append(fitted(term_of(share), parent))


def total(shares: Sequence[Term], shape: tuple[int, ...]) -> Term:
    return sum(shares[1:], shares[0]) if shares else spread(0.0, shape)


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


def _has_nan(term: Any) -> bool:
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
    rules = textbook.RULES.get(op.name) if op.is_listed else None
    rule = rules and rules[position]
    share = rule(g, node.data, *args, **node.params) if rule else None
    if share is not None and not _has_nan(share):
        return term_of(share)
    by_table = op.pull(position, xp, g, node.data, args, node.params)
    return term_of(by_table) if share is None else _without_nan(share, by_table)


def fitted(share: Term, parent: Shadow) -> Term:
    """`share` in the shape of `parent`."""
    shape = parent.data.shape
    return spread(unbroadcast(share.in_floats, shape, xp.sum), shape)


def _selected(
    masks: Masks, mask: Mask | None, node: Shadow, position: int, g: Term, share: Term
) -> Term:
    op, careful = node.op, share
    if op.name == "assign":
        masks.add(node.inputs[position], Mask(routed(node, position, mask)))
        return share
    if mask is not None and op.kind is Kind.PRODUCT and _has_nan(share):
        factors = masks.factors(node, mask, _operands(node))
        careful = op.pull(position, xp, g, node.data, factors, node.params)
    return _without_nan(share, masks.crossed(node, position, mask, careful))


def _by_users_rule(node: Shadow, position: int, g: Term) -> Term:
    """The rule as a formula if it can run on formulas, and else as a function in the scope."""
    op, params = node.op, node.params

    def rule(g: Any, out: Any, *args: Any) -> Any:
        return op.pull(position, arrays, g, out, args, params)

    args = (g, node.data, *(x.data for x in node.inputs))
    call = verbatim(Op(f"{op.name}_gradient", rule, listed=False), args)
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
        pairs = zip(shares, args, strict=True)
        return tuple(np.zeros(np.shape(x)) if share is None else share for share, x in pairs)

    helper = Op(f"{op.name}_gradients", rule, listed=False)
    call = verbatim(helper, [*(g for g in gs if g is not None), *(x.data for x in node.inputs)])
    return [part_of(call, i) for i in range(len(wanted))]
