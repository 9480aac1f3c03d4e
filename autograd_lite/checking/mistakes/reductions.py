"""Mistakes in summing a broadcast."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

from ..answers import Answer
from ..leeway import APART, Leeway
from ..nodes import Array, Edge, Gradients, Node, fits_in
from ..replay import Rules, Step, nothing
from .change import LOOSER, Change

Reduction = Callable[[Array], Array]


def in_words(axes: tuple[int, ...]) -> str:
    return f"axis {axes[0]}" if len(axes) == 1 else f"axes {axes}"


def all_axes(ndim: int) -> list[tuple[int, ...]]:
    return [axes for count in range(ndim) for axes in combinations(range(ndim), count + 1)]


def _reductions_of(shape: tuple[int, ...]) -> Iterator[tuple[str, Reduction]]:
    """Each way to sum an array of this shape, with the axes kept, and what to call it."""
    yield "is not summed", lambda share: share
    for axes in all_axes(len(shape)):
        where = "every axis" if len(axes) == len(shape) else in_words(axes)
        yield f"is summed over {where}", partial(np.sum, axis=axes, keepdims=True)


def _stretched(node: Node, full: tuple[int, ...]) -> tuple[int, ...]:
    own = (1,) * len(full) + node.shape
    return tuple(i for i, size in enumerate(full) if own[i - len(full)] != size)


def _advice(node: Node, full: tuple[int, ...], done: str) -> str:
    if not (axes := _stretched(node, full)):
        return f"The gradient {done}, but {node} was not broadcast: there is nothing to sum."
    cure = f"so it must be summed over {in_words(axes)}."
    return f"The gradient {done}. The forward pass broadcast {node} to {full}, {cure}"


def _broadcast_shape(edge: Edge) -> tuple[int, ...] | None:
    user, shape = edge.user, edge.operand.shape
    is_bias = user.does("affine") and edge.position == 2
    if user.is_elementwise or user.does("broadcast_to") or is_bias:
        return user.shape if user.size > edge.operand.size else None
    is_batched = user.does("matmul") and len(shape) == 2 and math.prod(user.shape[:-2]) > 1
    return (*user.shape[:-2], *shape) if is_batched else None


def _late_divisors(edges: list[Edge]) -> Iterator[tuple[int, Any]]:
    """What a sum may be divided by afterwards: the y² of a denominator's slope."""
    is_denominator = all(x.user.does("divide") and x.position == 1 for x in edges)
    return enumerate([1.0, edges[0].operand.data ** 2] if is_denominator else [1.0])


def wrong_sums(edge: Edge) -> Iterator[Change]:
    """Those that still give the operand's shape."""
    node, user, shape = edge.operand, edge.user, edge.operand.shape

    def reduced(way: Reduction, late: Any, step: Step) -> Any:
        total = way(np.broadcast_to(step.usual() * late, full or ()))
        return (total.reshape(shape) if total.size > 1 else np.full(shape, total.item())) / late

    if (full := _broadcast_shape(edge)) is not None:
        share = np.broadcast_to(edge.share(node.graph.truth[user]), full)
        right = (1,) * (len(full) - len(shape)) + shape
        ways = [(done, way) for done, way in _reductions_of(full) if way(share).shape != right]
        for axis, place in product(_stretched(node, full), (0, -1)):
            done = f"is taken from the {('first', 'last')[place]} place along axis {axis} alone"
            if not np.ptp(share, axis).any():
                done = f"is counted once, in place of {full[axis]} times"
            ways.append((done, partial(np.take, indices=[place], axis=axis)))
        for (done, way), (i, late) in product(ways, _late_divisors([edge])):
            if way(share).size in (1, node.size):
                rules = {edge: partial(reduced, way, late)}
                yield Change("wrong_reduction", _advice(node, full, done), rules, (done, i))
    for axis in user.params["axis"] if user.does("sum") and 1 < user.size < node.size else ():
        if shape[axis] == user.size:
            text = f"The gradient of {user} is spread along the wrong axis."
            yield Change("wrong_reduction", text, {edge: partial(_spread, axis)}, "spread")


def _spread(axis: int, step: Step) -> Any:
    return np.moveaxis(np.moveaxis(nothing(step), axis, -1) + step.g.ravel(), -1, axis)


def _chain_to_sum(statistic: Node) -> list[Node]:
    """The steps from a `statistic` back to the sum that it is a function of, if it is one."""
    chain = [statistic]
    while chain[-1].is_elementwise and len(chain[-1].edges) == 1:
        chain.append(chain[-1].edges[0].operand)
    return chain if chain[-1].does("sum") else []


def _spread_as_it_is(chain: list[Node], gradient: Callable[[Gradients], Array]) -> Rules:
    """Rules for a statistic's `gradient` of a shape that only broadcasting lets through."""

    def rule(step: Step) -> Array:
        g = gradient(step.sent)
        for node in chain[:-1]:
            g = node.edges[0].share(g)
        return np.broadcast_to(g, step.args[0].shape)

    return {chain[-1].edges[0]: rule}


def wrong_statistics(node: Node) -> Iterator[Change]:
    """A mean or a sum that was broadcast gets its gradient from the wrong elements."""

    def gradient(way: Reduction, late: Any, sent: Gradients) -> Any:
        return way(sum(edge.share(sent[edge.user]) for edge in node.uses) * late) / late

    chain = _chain_to_sum(node)
    if chain and set(map(_broadcast_shape, node.uses)) == {full := chain[-1].inputs[0].shape}:
        for (done, way), (i, late) in product(_reductions_of(full), _late_divisors(node.uses)):
            rules = _spread_as_it_is(chain, partial(gradient, way, late))
            kind = "statistic", done, i
            yield Change("wrong_reduction", _advice(node, full, done), rules, kind, LOOSER, chain)


def sum_behind(leeway: Leeway, answer: Answer, sent: Gradients) -> str | None:
    """What was done, if an answer of the wrong shape comes of summing over the wrong axes."""
    given, node = answer.given.squeeze(), answer.nodes[0]
    if not given.any() or given.shape == node.data.squeeze().shape:
        return None
    for share in _shares(answer, sent):
        for done, way in _reductions_of(share.shape):
            if (total := way(share).squeeze()).shape == given.shape:
                means = (total / count for count in {1, share.size // total.size, *share.shape})
                if any(leeway.closeness(answer, mean, given) < APART for mean in means):
                    return _advice(node, share.shape, done)
    return None


def _shares(answer: Answer, sent: Gradients) -> Iterator[Array]:
    """What reaches an answer's node before it is summed, and then after."""
    node = answer.nodes[0]
    while len(node.uses) == 1 and node.users[0].does("reshape", "index"):
        if node.users[0].size != node.size:
            break
        node = node.users[0]
    if len(answer.nodes) == 1 and node.uses and not any(x.is_joint for x in node.users):
        shares = [edge.share(sent[edge.user]) for edge in node.uses]
        largest = max(shares, key=np.size).shape
        yield np.sum([share for share in shares if share.shape == largest], axis=0)
    yield answer.gather(sent)


def carried_on(answer: Answer) -> list[Rules]:
    """How a statistic's gradient of the wrong shape goes on, where broadcasting lets it."""
    given, chain = answer.given, _chain_to_sum(answer.nodes[0])
    if not chain or not fits_in(given.shape, chain[-1].inputs[0].shape):
        return []
    return [_spread_as_it_is(chain, lambda sent: given)]
