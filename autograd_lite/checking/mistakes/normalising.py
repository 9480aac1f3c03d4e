"""Mistakes in a softmax, a cross-entropy or a normalisation, boxed or written out."""

import math
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from ..nodes import Array, Edge, Node
from ..replay import Step
from .blocks import Block
from .change import CLOSER, LOOSER, PLAIN, Change
from .reductions import Reduction, all_axes, in_words

MOST_FOR_A_DIAGONAL = 2e7  # numbers computed, since it takes a sweep for each place along the axis
Row = tuple[str, str, Any, Reduction]  # a code, a text, a kind, and what becomes of the gradient


def as_elementwise(block: Block) -> Iterator[Change]:
    """Mistakes in a softmax or a normalisation, taken whole."""
    out, sums, z = block.out, block.sums, block.source.data
    axes = sums[0].params["axis"]
    if any(x.inputs[0].shape != z.shape or x.params["axis"] != axes for x in sums):
        return
    is_softmax = np.allclose(out.data, _softmax(z, axes), 1e-4, 1e-9)
    is_boxed = out.function in ("softmax", "log_softmax")
    what = out.function if is_boxed else "softmax" if is_softmax else "normalisation"

    def change(code: str, text: str, kind: Any, rule: Reduction, cost: int = PLAIN) -> Change:
        rules, inside = block.taken_as(rule), block.members[:-1]
        return Change(code, text, rules, (what, kind), cost, inside, is_term=True)

    treated = f"The {what} is treated as elementwise"
    mixes = f"But each of its results depends on every element along {in_words(axes)}."
    places = math.prod(z.shape[i] for i in axes)
    if is_softmax or places * z.size * len(block.members) <= MOST_FOR_A_DIAGONAL:
        p = out.data
        diagonal = cache(lambda: p * (1 - p) if is_softmax else _diagonal(block, axes))
        text = f"{treated}: only its Jacobian's diagonal is used. {mixes}"
        is_centring = len(sums) == 1 and out.does("subtract") and not is_boxed
        cost = LOOSER + 1 if is_centring else CLOSER
        yield change("diagonal_only", text, "diagonal", lambda g: g * diagonal(), cost)
    if len(sums) > 1 or is_boxed:
        held = "its statistics were constants" if len(sums) > 1 else "its sum were a constant"
        text, rule = f"{treated}, as if {held}. {mixes}", partial(block.pulled, constant=sums)
        yield change("diagonal_only", text, "held", rule, CLOSER)
    rows = _of_softmax(block, axes, what) if is_softmax else _of_normalisation(block, axes, what)
    yield from (change(*row) for row in rows)


def _softmax(z: Array, axes: Any) -> Any:
    return np.exp(z - np.logaddexp.reduce(z, axes, keepdims=True))


def _diagonal(block: Block, axes: tuple[int, ...]) -> Any:
    along = [size if i in axes else 1 for i, size in enumerate(block.out.shape)]
    return sum(x * block.pulled(x) for x in np.eye(math.prod(along)).reshape(-1, *along))


def _total(x: Array, axes: Any) -> Any:
    return x.sum(axes, keepdims=True)


def _softmax_rule(p: Array, axes: Any, g: Array) -> Any:
    return p * (g - _total(g * p, axes))


def _of_softmax(block: Block, axes: tuple[int, ...], what: str) -> Iterator[Row]:
    p = block.out.data
    text = "In softmax's rule, the gradient is summed without its weights, the probabilities."
    yield "wrong_operand", text, "unweighted", lambda g: p * (g - _total(g, axes))
    text = "Softmax's rule is applied, and then the slope p(1 − p) as well."
    yield "wrong_slope", text, "twice", lambda g: block.pulled(g) * p * (1 - p)
    onehot = block.out.graph.truth[block.out] != 0
    if len(axes) == 1 and (onehot.sum(axes) == 1).all():  # a cross-entropy that is written out
        for code, text, taken in _not_onehot(onehot, axes[0]):
            yield code, text, text, partial(lambda x, g: _total(g * p, axes) * (x - p), taken)
    if p.ndim > 1 and axes == (p.ndim - 1,) and p.shape[-1] == p.shape[-2]:
        text = "Each row's sum is taken from a column, as happens without keepdims=True."
        yield "wrong_reduction", text, "keepdims", lambda g: p * (g - _total(g * p, -1).mT)
    yield "missing_slope", f"The {what} is skipped.", "skipped", lambda g: g
    for other, text in _other_axes(p, axes, what):
        yield "wrong_reduction", text, other, partial(_softmax_rule, p, other)


def _of_normalisation(block: Block, axes: tuple[int, ...], what: str) -> Iterator[Row]:
    y, scale = block.out.data, cache(lambda: block.pulled(constant=block.sums))

    def short_form(along: tuple[int, ...], n: int) -> Reduction:
        return lambda g: scale() * (g - (_total(g, along) + y * _total(g * y, along)) / n)

    if not block.out.does("subtract"):
        text = "The normalisation divides by a spread or a length, but its gradient is not divided."
        yield "wrong_operand", text, "undivided", lambda g: block.pulled(g) / scale()
        text = "The normalisation's gradient is divided by the square of the spread or the length."
        yield "wrong_operand", text, "squared", lambda g: block.pulled(g) * scale()
    if len(block.sums) > 1:
        yield "missing_slope", f"The {what} is skipped.", "skipped", lambda g: g
        for other, text in _other_axes(y, axes, what):
            n, places = (math.prod(y.shape[i] for i in x) for x in (other, axes))
            yield "wrong_reduction", text, other, short_form(other, n)
            if n != places:
                yield "wrong_reduction", text, (other,), short_form(other, places)
                text = f"The normalisation's means are taken with 1/{n} in place of 1/{places}."
                yield "constant_factor", text, (other, "count"), short_form(axes, n)


def _other_axes(out: Array, axes: tuple[int, ...], what: str) -> Iterator[tuple[Any, str]]:
    text = f"The {what} runs along {in_words(axes)}, but its gradient is summed over"
    return ((x, f"{text} {in_words(x)}.") for x in all_axes(out.ndim) if x != axes)


def _not_onehot(onehot: Array, axis: int) -> Iterator[tuple[str, str, Array]]:
    """What people take from p in place of `onehot`, each after a code and a text."""
    text = "In p − onehot, {} is taken from {}."
    yield "missing_slope", text.format(1, "every class, not the label alone"), np.ones(onehot.shape)
    labels = np.broadcast_to(onehot.argmax(axis, keepdims=True), onehot.shape)
    yield "wrong_operand", text.format("the label", "every class, not 1 from its own"), labels
    columns = np.broadcast_to(onehot.any(0), onehot.shape)
    if onehot.ndim == 2 and axis and not columns.all():
        where = "whole columns, as by [:, y] in place of [range(n), y]"
        yield "missing_slope", text.format(1, where), columns


def _is_choice(edge: Edge) -> bool:
    """Whether this is where `cross_entropy` picks each row's label."""
    return edge.user.does("where") and edge.position == 1 and edge.user.function == "cross_entropy"


def wrong_terms(edge: Edge) -> Iterator[Change]:
    """Something else stands for p, which comes back through the sum of exp, or for onehot."""
    user, powers = edge.user, edge.operand
    for code, text, taken in _not_onehot(user.args[0], -1) if _is_choice(edge) else ():
        rules = {edge: partial(lambda x, step: step.g * x, taken)}
        yield Change(code, text, rules, text, is_term=True)
    if not (user.does("sum") and powers.does("exp") and powers.shape):
        return
    logits, axes = powers.inputs[0], user.params["axis"]
    if logits.does("subtract") and logits.inputs[1].size == user.size:
        logits = logits.inputs[0]  # before the shift
    z, p = logits.data, powers.data / _total(powers.data, axes)
    text = f"used in place of the probabilities, the softmax of {logits}."
    rows = [("wrong_operand", f"The logits are {text}", z)]
    rows += [("wrong_operand", f"The bare exponentials are {text}", np.exp(z))]
    for other in (x for x in all_axes(np.ndim(z)) if x != axes and len(x) in (1, z.ndim)):
        where = f"along axis {other[0]}" if len(other) == 1 else "over the whole array"
        text = f"The softmax of {logits} is taken {where}, which is the wrong way."
        rows += [("wrong_reduction", text, _softmax(z, other))]
    for code, text, used in rows if logits.shape == p.shape else ():
        yield Change(code, text, {edge: partial(_times, used / p)}, text, is_term=True)


def labels_alone(node: Node) -> Iterator[Change]:
    """In `cross_entropy`, softmax's diagonal leaves a gradient at each row's label alone."""
    for edge in filter(_is_choice, node.uses if len(node.uses) == 2 else ()):
        text = (
            "The softmax in cross_entropy is treated as elementwise: only its Jacobian's "
            "diagonal is used. But each probability depends on all the logits of its row."
        )
        rules = dict.fromkeys(node.uses, partial(_times, edge.user.args[0]))
        yield Change("diagonal_only", text, rules, "labels", is_term=True)


def _times(factor: Array, step: Step) -> Any:
    return step.usual() * factor
