"""Functions of ours whose rule a textbook gives whole, where the graph holds several steps.

Each takes the function's own arguments, with terms for nodes and arrays. It is used only if its
`value` gives the graph's numbers.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.operands import xp
from ..functions.arguments import Axis, axes_of
from ..functions.reductions import count_of
from ..ops import Op, elementwise, shapes
from ..ops.reductions import restore_axes
from .convolutions import avg_pool2d, conv, max_pool2d
from .shadow import Whole
from .terms import SYMBOL, Name, Term, as_quantity, defined, spread, term_of, tidy, verbatim
from .terms.rows import (
    EINSUM,
    LOG_SOFTMAX,
    LOGSUMEXP,
    MEAN,
    NORM,
    ONEHOT,
    OUTER,
    PROD,
    SOFTMAX,
    STD,
    VAR,
)

_LONGEST_PRODUCT = 64
_IGNORED = -100  # the label that cross_entropy passes over by default


def _probabilities(x: Term, axes: tuple[int, ...]) -> Term:
    return defined(Name("p"), tidy(SOFTMAX, x, axis=axes))


def _total(x: Term, axes: tuple[int, ...]) -> Any:
    return xp.sum(x, axis=axes, keepdims=len(axes) < x.ndim)


def softmax(x: Term, axis: Axis = -1) -> Whole:
    axes = axes_of(x, axis)
    return Whole(_probabilities(x, axes), [(x, lambda g, p: p * (g - _total(g * p, axes)))])


def log_softmax(x: Term, axis: Axis = -1) -> Whole:
    axes = axes_of(x, axis)

    def rule(g: Term, out: Term) -> Any:
        return g - (xp.exp(out) if out.op is SYMBOL else _probabilities(x, axes)) * _total(g, axes)

    return Whole(x - tidy(LOGSUMEXP, x, axis=axes, keepdims=True), [(x, rule)])


def logsumexp(a: Term, axis: Axis = None, *, keepdims: bool = False) -> Whole:
    axes = axes_of(a, axis)
    value = tidy(LOGSUMEXP, a, axis=axes, keepdims=keepdims)
    return Whole(value, [(a, lambda g, _: restore_axes(xp, g, a, axes) * _probabilities(a, axes))])


def mean(a: Term, axis: Axis = None, *, keepdims: bool = False) -> Whole:
    axes, count = axes_of(a, axis), float(count_of(a, axis))
    value = tidy(MEAN, a, axis=axes, keepdims=keepdims)
    return Whole(value, [(a, lambda g, _: spread(restore_axes(xp, g, a, axes) / count, a.shape))])


def prod(a: Term, axis: Axis = None, *, keepdims: bool = False) -> Whole | None:
    """An element's slope is the product of the others. Dividing it out would fail at a zero."""
    [along] = axes = axes_of(a, axis)
    if (size := a.shape[along]) > _LONGEST_PRODUCT:
        return None
    itself = xp.reshape(
        term_of(np.eye(size, dtype=bool)), shape=(size, size, *[1] * (a.ndim - along - 1))
    )
    rows = xp.reshape(a, shape=(*a.shape[:along], 1, *a.shape[along:]))
    others = tidy(PROD, xp.where(itself, 1.0, rows), axis=(along + 1,), keepdims=False)
    value = tidy(PROD, a, axis=axes, keepdims=keepdims)
    return Whole(value, [(a, lambda g, _: restore_axes(xp, g, a, axes) * others)])


def _deviation(op: Op) -> Callable[..., Whole]:
    def whole(a: Term, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Whole:
        axes, freedom = axes_of(a, axis), float(count_of(a, axis) - ddof)

        def rule(g: Term, out: Term) -> Any:
            centred = a - tidy(MEAN, a, axis=axes, keepdims=axes != tuple(range(len(axes))))
            share = restore_axes(xp, g, a, axes) * centred / freedom
            return 2.0 * share if op is VAR else share / restore_axes(xp, out, a, axes)

        return Whole(tidy(op, a, axis=axes, keepdims=keepdims, ddof=ddof), [(a, rule)])

    return whole


def norm(x: Term, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Whole | None:
    axes = axes_of(x, axis)
    if ord not in (None, "fro") and (ord, len(axes)) != (2, 1):
        return None

    def rule(g: Term, out: Term) -> Any:
        return restore_axes(xp, g, x, axes) * x / restore_axes(xp, out, x, axes)

    return Whole(tidy(NORM, x, axis=axes, keepdims=keepdims), [(x, rule)])


def _activation(x: Term, value: Any, slope: Any) -> Whole:
    return Whole(value, [(x, lambda g, _: g * slope)], is_elementwise=True)


def sigmoid(z: Term, sign: float = 1.0) -> Whole:
    return Whole(xp.sigmoid(sign * z), [(z, lambda g, a: sign * g * a * (1.0 - a))], True)


def tanh(z: Term) -> Whole:
    return Whole(xp.tanh(z), [(z, lambda g, a: g * (1.0 - a**2.0))], True)


def standardised(x: Term, axes: tuple[int, ...], eps: Term) -> Whole:
    """The core of a layer norm or a batch norm."""
    over = {"axis": axes, "keepdims": True}
    std = defined(Name("std"), xp.sqrt(tidy(VAR, x, **over, ddof=0) + eps))

    def rule(g: Term, xhat: Term) -> Any:
        return (g - tidy(MEAN, g, **over) - xhat * tidy(MEAN, g * xhat, **over)) / std

    return Whole(defined(Name("xhat"), (x - tidy(MEAN, x, **over)) / std), [(x, rule)])


def leaky_relu(x: Term, negative_slope: Any = 0.01) -> Whole:
    value = xp.where(x > 0.0, x, negative_slope * x)
    return _activation(x, value, xp.where(x > 0.0, 1.0, negative_slope))


def elu(x: Term, alpha: Any = 1.0) -> Whole:
    value = xp.where(x > 0.0, x, alpha * xp.expm1(x))
    return _activation(x, value, xp.where(x > 0.0, 1.0, alpha * xp.exp(x)))


def silu(x: Term) -> Whole:
    gate = defined(Name("gate"), xp.sigmoid(x))
    return _activation(x, x * gate, gate * (1.0 + x * (1.0 - gate)))


def gelu(x: Term) -> Whole:
    cdf = defined(Name("cdf"), xp.erfc(-x / math.sqrt(2)) / 2.0)
    pdf = defined(Name("pdf"), xp.exp(-x * x / 2.0) / math.sqrt(2 * math.pi))
    return _activation(x, x * cdf, cdf + x * pdf)


def _loss(logits: Term, losses: Term, error: Term, reduction: str, count: Any = None) -> Whole:
    """A loss whose gradient for one sample is the `error`. A mean is over `count` samples."""
    if reduction == "none":
        shape = losses.shape + (1,) * (error.ndim - losses.ndim)
        return Whole(losses, [(logits, lambda g, _: xp.reshape(g, shape=shape) * error)])
    n = 1.0 if reduction == "sum" else float(losses.size) if count is None else count
    return Whole(losses.sum() / n, [(logits, lambda g, _: g * error / n)])


def cross_entropy(
    logits: Term,
    labels: Any,
    weight: None = None,
    *,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    axis: int = -1,
) -> Whole | None:
    if weight is not None or axis % logits.ndim != logits.ndim - 1:
        return None
    labels, last, classes = term_of(labels), (logits.ndim - 1,), logits.shape[-1]
    target = labels
    if labels.shape != logits.shape:
        target = defined(Name("onehot"), tidy(ONEHOT, labels, count=classes))
    if label_smoothing:
        smoothed = (1.0 - label_smoothing) * target + term_of(label_smoothing) / float(classes)
        target = defined(Name("target"), smoothed)
    logs = tidy(LOG_SOFTMAX, logits, axis=last)
    is_finite = np.isfinite(logs.data).all()
    losses = -(target * logs if is_finite else xp.where(target != 0, target * logs, 0.0)).sum(last)
    error = _probabilities(logits, last) - target
    if labels.shape == logits.shape or (ignore_index is None and np.min(labels.data) >= 0):
        return _loss(logits, losses, error, reduction)
    counts = defined(Name("counts"), labels != (_IGNORED if ignore_index is None else ignore_index))
    error = xp.where(xp.reshape(counts, shape=(*counts.shape, 1)), error, 0.0)
    count = xp.maximum(as_quantity(counts).sum(), 1.0)
    return _loss(logits, xp.where(counts, losses, 0.0), error, reduction, count)


def binary_cross_entropy_with_logits(
    logits: Term, target: Any, *, reduction: str = "mean"
) -> Whole:
    losses = xp.logaddexp(logits, 0.0) - target * logits
    return _loss(logits, losses, defined(Name("p"), xp.sigmoid(logits)) - target, reduction)


def binary_cross_entropy(
    p: Term, y: Any, weight: None = None, *, reduction: str = "mean"
) -> Whole | None:
    losses = -(y * xp.log(p) + (1.0 - y) * xp.log(1.0 - p))
    return _loss(p, losses, (p - y) / (p * (1.0 - p)), reduction) if weight is None else None


def outer(a: Term, b: Term) -> Whole | None:
    if (a.ndim, b.ndim) != (1, 1):
        return None
    return Whole(tidy(OUTER, a, b), [(a, lambda g, _: g @ b), (b, lambda g, _: a @ g)])


def einsum(subscripts: str, *arrays: Term, optimize: Any = False) -> Whole | None:
    """An operand's gradient is the same sum, with that operand and the result changing places."""
    subscripts = subscripts.replace(" ", "")
    given, arrow, result = subscripts.partition("->")
    inputs = given.split(",")
    if not arrow:
        result = "..." * ("..." in given) + "".join(sorted(x for x in given if given.count(x) == 1))
        result = result.replace(",", "")
    sizes = {
        pair
        for text, x in zip(inputs, arrays, strict=True)
        for pair in zip(_letters(text, x), x.shape, strict=True)
    }
    hidden = {len(_letters(t, x)) - len(t) for t, x in zip(inputs, arrays, strict=True) if "." in t}
    if len(dict(sizes)) < len(sizes) or len(hidden) > 1:
        return None  # some axis is broadcast
    rules = []
    for i, (own, array) in enumerate(zip(inputs, arrays, strict=True)):
        texts = [result, *inputs[:i], *inputs[i + 1 :]]
        letters = own.replace("...", "")
        if len(set(letters)) < len(letters) or not set(own) <= set("".join(texts)):
            return None
        if "..." in result and "..." not in own:
            return None
        rule = _contraction(f"{','.join(texts)}->{own}", (*arrays[:i], *arrays[i + 1 :]))
        rules.append((array, rule))
    return Whole(tidy(EINSUM, *arrays, letters=f"{given}->{result}"), rules)


def _letters(text: str, x: Term) -> list[Any]:
    before, dots, after = text.partition("...")
    return [*before, *range(x.ndim - len(before + after) if dots else 0), *after]


def _contraction(letters: str, others: tuple[Term, ...]) -> Callable[[Term, Term], Term]:
    return lambda g, _: tidy(EINSUM, g, *others, letters=letters)


def assign(whole: Term, value: Term, key: shapes.Key, *arrays: Any) -> Whole | None:
    if not isinstance(key, tuple):
        return None
    places = tuple(map(term_of, arrays))

    def by_value(g: Term, out: Term) -> Any:
        share = xp.index(g, *places, key=key)
        if any(x.dtype.kind != "b" and x.size > 1 for x in places):
            # Where an index repeats, only the last value stays.
            turns = term_of(np.arange(share.size).reshape(share.shape))
            last = xp.assigned(spread(term_of(0), g.shape), turns, *places, key=key)
            share = share * (xp.index(last, *places, key=key) == turns)
        return xp.reshape(share, shape=(1,) * (value.ndim - share.ndim) + share.shape)

    return Whole(
        verbatim(shapes.assigned, (as_quantity(whole), value, *places), {"key": key}),
        [(whole, lambda g, _: xp.assigned(g, 0.0, *places, key=key)), (value, by_value)],
    )


_BY_OWN_NAME: tuple[Callable[..., Whole | None], ...] = (
    *(softmax, log_softmax, logsumexp, mean, prod, norm, outer, einsum, assign),
    *(binary_cross_entropy, max_pool2d, avg_pool2d),
    *(leaky_relu, elu, silu, gelu, cross_entropy, binary_cross_entropy_with_logits),
)
WHOLES: dict[str, Callable[..., Whole | None]] = {
    **{whole.__name__: whole for whole in _BY_OWN_NAME},
    "conv1d": conv,
    "conv2d": conv,
    "var": _deviation(VAR),
    "std": _deviation(STD),
    "square": lambda x: _activation(x, verbatim(elementwise.power, (x, 2.0)), 2.0 * x),
}
