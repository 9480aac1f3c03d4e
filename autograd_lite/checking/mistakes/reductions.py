"""Mistakes in summing a broadcast, and in functions that mix the elements along an axis."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import combinations, product
from typing import Any

import numpy as np

from ...ops import Elementwise
from ...ops.table import arrays
from ...reading import Use
from ..graph import Graph, edges_of
from ..replay import Array, Gradients, Rule, Rules, Step
from .blocks import Block
from .change import CLOSER, LOOSER, PLAIN, Change, in_place_of
from .probabilities import not_onehot

Reduction = Callable[[Array], Array]
MOST_FOR_A_DIAGONAL = 2e7  # numbers computed, since it takes a sweep for each place along the axis


def unsummed(edge: Use, g: Array) -> Array:
    """What the rule gives on this edge, before the sweep sums it to the operand's shape."""
    user, args = edge.user, [x.data for x in edge.user.inputs]
    return np.asarray(user.op.pull(edge.position, arrays, g, user.data, args, user.params))


def _axes(axes: tuple[int, ...]) -> str:
    return f"axis {axes[0]}" if len(axes) == 1 else f"axes {axes}"


def reductions_of(shape: tuple[int, ...]) -> Iterator[tuple[str, Reduction]]:
    """Each way to sum an array of this shape, with the axes kept, and what to call it."""
    yield "is not summed", lambda share: share
    for count in range(1, len(shape) + 1):
        for axes in combinations(range(len(shape)), count):
            where = "every axis" if count == len(shape) else _axes(axes)
            yield f"is summed over {where}", partial(np.sum, axis=axes, keepdims=True)


def advice(graph: Graph, node: Any, full: tuple[int, ...], done: str) -> str:
    own = (1,) * (len(full) - node.data.ndim) + node.data.shape
    axes = tuple(i for i, size in enumerate(full) if own[i - len(full)] != size)
    name = graph.describe(node)
    if not axes:
        return f"The gradient {done}, but {name} was not broadcast: there is nothing to sum."
    return (
        f"The gradient {done}. The forward pass broadcast {name} to {full}, so it must be summed "
        f"over {_axes(axes)}."
    )


def _broadcast_shape(edge: Use) -> tuple[int, ...] | None:
    user, shape = edge.user, edge.operand.data.shape
    name = user.op.name
    is_bias = name == "affine" and edge.position == 2
    if isinstance(user.op, Elementwise) or is_bias or name == "broadcast_to":
        full = user.data.shape
    elif name == "matmul" and len(shape) == 2 and user.data.ndim > 2:
        full = (*user.data.shape[:-2], *shape)
    else:
        return None
    return full if math.prod(full) > math.prod(shape) else None


def _late_divisors(edges: list[Use]) -> list[Any]:
    """What a sum may be divided by afterwards: the y² of a denominator's slope."""
    is_denominator = all((x.op.name, at) == ("divide", 1) for x, at in edges)
    return [1.0, edges[0].operand.data ** 2] if is_denominator else [1.0]


def wrong_sums(graph: Graph, edge: Use) -> Iterator[Change]:
    """Those that still give the operand's shape."""
    node = edge.operand
    shape = node.data.shape

    def change(text: str, kind: Any, rule: Rule, cost: int = PLAIN) -> Change:
        return Change("wrong_reduction", text, {edge: rule}, kind, cost)

    def reduced(reduce: Reduction, late: Any, step: Step) -> Any:
        total = reduce(np.broadcast_to(step.usual() * late, full or ()))
        return (total.reshape(shape) if total.size > 1 else np.full(shape, total.item())) / late

    if (full := _broadcast_shape(edge)) is not None:
        probe = np.broadcast_to(0.0, full)
        right = (1,) * (len(full) - len(shape)) + shape
        ways = [(done, way) for done, way in reductions_of(full) if way(probe).shape != right]
        for axis in (i for i, size in enumerate(right) if size != full[i]):
            for place, word in ((0, "first"), (-1, "last")):
                done = f"is taken from the {word} place along axis {axis} alone"
                if not np.ptp(
                    np.broadcast_to(unsummed(edge, graph.truth[edge.user]), full), axis
                ).any():
                    done = f"is counted once, in place of {full[axis]} times"
                ways.append((done, partial(np.take, indices=[place], axis=axis)))
        for (done, way), (i, late) in product(ways, enumerate(_late_divisors([edge]))):
            if way(probe).size in (1, node.data.size):
                text = advice(graph, node, full, done)
                yield change(text, (done, i), partial(reduced, way, late))
    if edge.user.op.name == "sum" and 1 < edge.user.data.size < node.data.size:
        for axis in (i for i, size in enumerate(shape) if size == edge.user.data.size):
            if axis in edge.user.params["axis"]:
                along = tuple(size if i == axis else 1 for i, size in enumerate(shape))
                text = (
                    f"The gradient of {graph.describe(edge.user)} is spread along the wrong axis."
                )
                yield change(text, "spread", partial(_spread, along, shape))


def _spread(along: tuple[int, ...], shape: tuple[int, ...], step: Step) -> Array:
    return np.broadcast_to(step.g.reshape(along), shape)


def chain_to_sum(statistic: Any) -> list[Any]:
    """The steps from a `statistic` back to the sum that it is a function of, if it is one."""
    chain = [statistic]
    while chain[-1].op.name != "sum":
        edges = edges_of(chain[-1])
        if len(edges) != 1 or not isinstance(chain[-1].op, Elementwise):
            return []
        chain.append(edges[0].operand)
    return chain


def spread_as_it_is(chain: list[Any], gradient: Callable[[Gradients], Array]) -> Rules:
    """Rules for a statistic's `gradient` of a shape that only broadcasting lets through."""

    def rule(step: Step) -> Array:
        g = gradient(step.sent)
        for node in chain[:-1]:
            g = unsummed(edges_of(node)[0], g)
        return np.broadcast_to(g, step.args[0].shape)

    return {Use(chain[-1], 0): rule}


def wrong_statistics(graph: Graph, node: Any) -> Iterator[Change]:
    """A mean or a sum that was broadcast gets its gradient from the wrong elements."""
    uses, chain = graph.uses[node], chain_to_sum(node)
    if not chain or not uses:
        return
    full = chain[-1].inputs[0].data.shape
    if any(_broadcast_shape(edge) != full for edge in uses):
        return

    def gradient(way: Reduction, late: Any, sent: Gradients) -> Any:
        return way(sum(unsummed(edge, sent[edge.user]) for edge in uses) * late) / late

    for (done, way), (i, late) in product(reductions_of(full), enumerate(_late_divisors(uses))):
        rules = spread_as_it_is(chain, partial(gradient, way, late))
        text = advice(graph, node, full, done)
        yield Change("wrong_reduction", text, rules, ("statistic", done, i), LOOSER, chain)


def as_elementwise(graph: Graph, block: Block) -> Iterator[Change]:
    """Mistakes in a softmax or a normalisation, taken whole."""
    out, sums, z = block.out, block.sums, block.source.data
    axes = sums[0].params["axis"]
    if any(x.inputs[0].data.shape != z.shape or x.params["axis"] != axes for x in sums):
        return
    powers = np.exp(z - z.max(axes, keepdims=True))
    is_softmax = np.allclose(out.data, powers / powers.sum(axes, keepdims=True), 1e-4, 1e-9)
    function = graph.function_of(out)
    is_boxed = function in ("softmax", "log_softmax")
    what = function if is_boxed else "softmax" if is_softmax else "normalisation"

    def change(code: str, text: str, kind: Any, f: Reduction, cost: int = CLOSER) -> Change:
        rules = in_place_of(block.edges, lambda step: f(step.sent[out]))
        return Change(code, text, rules, (what, kind), cost, block.members[:-1], is_term=True)

    mixes = f"But each of its results depends on every element along {_axes(axes)}."
    places = math.prod(z.shape[i] for i in axes)
    if is_softmax or places * z.size * len(block.members) <= MOST_FOR_A_DIAGONAL:
        diagonal = cache(lambda: out.data * (1 - out.data) if is_softmax else _diagonal(block))
        text = (
            f"The {what} is treated as elementwise: only its Jacobian's diagonal is used. {mixes}"
        )
        is_centring = len(sums) == 1 and out.op.name == "subtract" and not is_boxed
        cost = LOOSER + 1 if is_centring else CLOSER
        yield change("diagonal_only", text, "diagonal", lambda g: g * diagonal(), cost)
    if len(sums) > 1 or is_boxed:
        held = "its statistics were constants" if len(sums) > 1 else "its sum were a constant"
        text = f"The {what} is treated as elementwise, as if {held}. {mixes}"
        yield change("diagonal_only", text, "held", partial(block.pulled, constant=sums))
    if not is_softmax and out.op.name != "subtract":
        scale = cache(lambda: block.pulled(np.ones(z.shape), constant=sums))
        text = "The normalisation divides by a spread or a length, but its gradient is not divided."
        yield change("wrong_operand", text, "undivided", lambda g: block.pulled(g) / scale(), PLAIN)
        text = "The normalisation's gradient is divided by the square of the spread or the length."
        yield change("wrong_operand", text, "squared", lambda g: block.pulled(g) * scale(), PLAIN)
    if is_softmax:
        text = "In softmax's rule, the gradient is summed without its weights, the probabilities."
        yield change(
            "wrong_operand", text, "unweighted", partial(_softmax_unweighted, block), PLAIN
        )
        text = "Softmax's rule is applied, and then the slope p(1 − p) as well."
        slope = out.data * (1 - out.data)
        yield change("wrong_slope", text, "twice", lambda g: block.pulled(g) * slope, PLAIN)
        onehot = graph.truth[out] != 0
        if len(axes) == 1 and (onehot.sum(axes) == 1).all():  # a cross-entropy that is written out
            for code, text, taken in not_onehot(onehot, axes[0]):
                yield change(code, text, text, partial(_p_minus, taken, block), PLAIN)
    if is_softmax and z.ndim > 1 and axes == (z.ndim - 1,) and z.shape[-1] == z.shape[-2]:
        text = "Each row's sum is taken from a column, as happens without keepdims=True."
        yield change("wrong_reduction", text, "keepdims", partial(_softmax_across, block), PLAIN)
    if is_softmax or len(sums) > 1:
        yield change("missing_slope", f"The {what} is skipped.", "skipped", lambda g: g, PLAIN)
        # In their short forms, both take from g what is common to its elements along the axis.
        short = _softmax_along if is_softmax else _normalisation_along
        for count in range(1, z.ndim + 1):
            for other in set(combinations(range(z.ndim), count)) - {axes}:
                text = f"The {what} runs along {_axes(axes)}, but its gradient is summed over "
                rule = partial(short, block, other)
                yield change("wrong_reduction", f"{text}{_axes(other)}.", other, rule, PLAIN)
                if not is_softmax and (n := math.prod(z.shape[i] for i in other)) != places:
                    rule = partial(_normalisation_along, block, other, n=places)
                    yield change("wrong_reduction", f"{text}{_axes(other)}.", (other,), rule, PLAIN)
                    rule = partial(_normalisation_along, block, axes, n=n)
                    text = f"The normalisation's means are taken with 1/{n} in place of 1/{places}."
                    yield change("constant_factor", text, (other, "count"), rule, PLAIN)


def _diagonal(block: Block) -> Array:
    shape, axes = block.out.data.shape, block.sums[0].params["axis"]
    along = [size if i in axes else 1 for i, size in enumerate(shape)]
    diagonal = np.zeros(shape)
    for place in np.eye(math.prod(along)):
        chosen = np.broadcast_to(place.reshape(along), shape)
        diagonal += chosen * block.pulled(chosen.copy())
    return diagonal


def _softmax_along(block: Block, axes: tuple[int, ...], g: Array) -> Any:
    p = block.out.data
    return p * (g - (g * p).sum(axes, keepdims=True))


def _softmax_unweighted(block: Block, g: Array) -> Any:
    return block.out.data * (g - g.sum(block.sums[0].params["axis"], keepdims=True))


def _softmax_across(block: Block, g: Array) -> Any:
    p = block.out.data
    return p * (g - (g * p).sum(-1, keepdims=True).mT)


def _p_minus(taken: Array, block: Block, g: Array) -> Any:
    p = block.out.data
    return (g * p).sum(block.sums[0].params["axis"], keepdims=True) * (taken - p)


def _normalisation_along(block: Block, axes: tuple[int, ...], g: Array, n: int = 0) -> Any:
    y, scale = block.out.data, block.pulled(np.ones(g.shape), constant=block.sums)
    common = g.sum(axes, keepdims=True) + y * (g * y).sum(axes, keepdims=True)
    return scale * (g - common / (n or math.prod(g.shape[i] for i in axes)))
