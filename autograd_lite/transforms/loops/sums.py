"""State that only adds up products, as the gradient of a loop's weights does.

The sum over all rounds of `a @ b` is one product, of all the a side by side with all the b.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from ...engine import xp
from ...ops import elementwise, linalg, reductions, shapes
from ...ops.table import CONSTANT
from ...tracing import Program, Step
from ...tracing.evaluation import run_step
from ..batching.batch import Batch, with_rank

_LINEAR = frozenset((shapes.reshape, shapes.transpose, reductions.total, elementwise.negative))


def increments(body: Program, carried: int) -> dict[int, list[Step]]:
    """By position in the state: the steps from products to what each round adds to it."""
    reads = Counter([*body.outputs, *(x for step in body.steps for x in step.args)])
    added = {
        i: new.args[new.args[0] is old]
        for i, (old, new) in enumerate(zip(body.inputs, body.outputs[:carried], strict=False))
        if _is_sum(new) and old in new.args and reads[old] == reads[new] == 1
    }
    found = {i: terms for i, x in added.items() if (terms := _terms(x, body))}
    # A bias's gradient is a sum over what is kept for the weights' anyway.
    kept = {*body.outputs[carried:], *(x for terms in found.values() for x in factors(terms))}
    kept.update([x.args[0] for x in kept if x.op is shapes.transpose])
    for i, x in added.items():
        if i not in found and x.op is reductions.total and x.args[0] in kept:
            found[i] = [x]
    return found


def _terms(increment: Step, body: Program) -> list[Step]:
    """Nothing, unless `increment` is a linear function of products alone."""
    wanted, terms = {increment}, []
    for step in reversed(body.steps):
        if step in wanted and step.dtype.kind == "f":
            if step.op in _LINEAR or _is_sum(step):
                wanted.update(step.args)
            elif not _factors(step):
                return []
            wanted.remove(step)
            terms.append(step)
    return [] if wanted else terms[::-1]


def factors(terms: list[Step]) -> list[Step]:
    """The steps that `total` needs from every round."""
    return [x for step in terms for x in _factors(step) or [y for y in step.args if y not in terms]]


def total(terms: list[Step], stacks: Mapping[Step, Any]) -> Any:
    """The sum of the last of `terms` over all rounds, given the `stacks` of their factors."""
    totals: dict[Step, Any] = {}

    def total_of(x: Step) -> Any:
        return totals[x] if x in totals else xp.sum(stacks[x], axis=(0,), keepdims=False)

    for step in terms:
        args = [stacks[x] for x in _factors(step)]
        if args and step.op is not shapes.scatter:
            totals[step] = _masked_product(*args) if len(args) == 3 else _product(*args)
        else:
            totals[step] = run_step(step, args or list(map(total_of, step.args)))
    return totals[terms[-1]]


def _product(a: Any, b: Any) -> Any:
    m, n = a.shape[1], b.shape[2]
    side_by_side = xp.reshape(xp.transpose(a, axes=(1, 0, 2)), shape=(m, a.size // m))
    return xp.matmul(side_by_side, xp.reshape(b, shape=(b.size // n, n)))


def _masked_product(a: Any, b: Any, chosen: Any) -> Any:
    """To leave out rows or columns of a product is to put zeros for those of one factor.

    A NaN or an infinity in the other would spoil those zeros. So unless all of its round is chosen,
    it is left out too, and the chosen elements that it reaches are made NaN.
    """
    chosen = with_rank(Batch(chosen), 2)
    by_rows = chosen.shape[2] == 1
    masked, other, inner, order = (a, b, 1, 1) if by_rows else (b, a, 2, -1)
    is_used = xp.logical_or(xp.isfinite(other), xp.all(chosen, axis=(1, 2), keepdims=True))
    product = _product(*(xp.where(chosen, masked, 0.0), xp.where(is_used, other, 0.0))[::order])
    flags = chosen, xp.logical_not(xp.all(is_used, axis=(inner,), keepdims=True))
    reached = _product(*(xp.astype(x, dtype=product.dtype) for x in flags[::order]))
    return xp.where(reached > 0, math.nan, product)


def _factors(step: Step) -> tuple[Step, ...]:
    """Those of a product, then any mask of its rows or its columns. Or a look-up's gradient's."""
    if step.op is not elementwise.where:
        return step.args if _is_product(step) or _is_lookup_gradient(step) else ()
    chosen, product, other = step.args
    is_zero = other.op is CONSTANT and other.form is float and other.params["value"] == 0
    is_mask = chosen.dtype == bool and 1 in (1, 1, *chosen.shape)[-2:]
    fits = is_zero and is_mask and _is_product(product) and product.shape == step.shape
    return (*product.args, chosen) if fits else ()


def _is_sum(step: Step) -> bool:
    is_even = all((x.shape, x.dtype) == (step.shape, step.dtype) for x in step.args)
    return step.op is elementwise.add and is_even


def _is_product(step: Step) -> bool:
    if [len(x.shape) for x in step.args] != [2, 2] or 0 in step.shape:
        return False
    is_outer = step.args[0].shape[1] == step.args[1].shape[0] == 1
    return step.op is linalg.matmul or (step.op is elementwise.multiply and is_outer)


def _is_lookup_gradient(step: Step) -> bool:
    """Whether `step` adds rows into a table, so that more indices simply add more rows."""
    if step.op is not shapes.scatter or step.params["key"] != (shapes.INDEX_ARRAY,):
        return False
    rows, places = step.args
    return places.dtype.kind != "b" and rows.shape == places.shape + step.shape[1:]
