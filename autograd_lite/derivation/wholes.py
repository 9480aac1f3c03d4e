"""Functions of ours whose rule a textbook gives whole, where the graph holds several steps.

Each takes the function's own arguments, with terms for nodes and arrays. It is used only if its
`value` gives the graph's numbers.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..engine.operands import xp
from ..functions.arguments import Axis, axes_of
from ..functions.reductions import count_of
from ..ops import elementwise, shapes
from ..ops.reductions import restore_axes
from .convolutions import conv, pool2d
from .shadow import Whole
from .terms import rows
from .terms.rows import EINSUM, LOGSUMEXP, MEAN, SOFTMAX
from .terms.tree import SYMBOL, Name, Row, Shape, Term, defined, spread, term_of, verbatim

_LONGEST_PRODUCT = 64
_IGNORED = -100  # the label that cross_entropy passes over by default


def _probabilities(x: Term, axes: Shape) -> Term:
    return defined(Name("p"), SOFTMAX(x, axis=axes))


def _total(x: Term, axes: Shape) -> Any:
    return xp.sum(x, axis=axes, keepdims=len(axes) < x.ndim)


def softmax(x: Term, axis: Axis = -1) -> Whole:
    axes = axes_of(x, axis)
    return Whole(_probabilities(x, axes), [(x, lambda g, p: p * (g - _total(g * p, axes)))])


def log_softmax(x: Term, axis: Axis = -1) -> Whole:
    axes = axes_of(x, axis)

    def rule(g: Term, out: Term) -> Any:
        return g - (xp.exp(out) if out.op is SYMBOL else _probabilities(x, axes)) * _total(g, axes)

    return Whole(x - LOGSUMEXP(x, axis=axes, keepdims=True), [(x, rule)])


def _reduction(row: Row, rule: Callable[..., Any]) -> Callable[..., Whole]:
    """`rule(g, out, a, axes)` gets `g` and `out` in a shape that broadcasts with `a`."""

    def whole(a: Term, axis: Axis = None, *, keepdims: bool = False, **ddof: float) -> Whole:
        axes = axes_of(a, axis)

        def by_a(*ends: Term) -> Term:
            g, out = (restore_axes(xp, x, a, axes) for x in ends)
            return spread(rule(g, out, a, axes, **ddof), a.shape)

        return Whole(row(a, axis=axes, keepdims=keepdims, **ddof), [(a, by_a)])

    return whole


def _by_deviation(g: Term, a: Term, axes: Shape, ddof: float = 0) -> Any:
    centred = a - MEAN(a, axis=axes, keepdims=axes != tuple(range(len(axes))))
    return g * centred / float(count_of(a, axes) - ddof)


def _by_others(g: Term, out: Term, a: Term, axes: Shape) -> Any:
    """An element's slope is the product of the others. Dividing it out would fail at a zero."""
    [along] = axes
    itself = term_of(np.eye(size := a.shape[along], dtype=bool))
    itself = xp.reshape(itself, shape=(size, size, *[1] * (a.ndim - along - 1)))
    factors = xp.where(itself, 1.0, xp.reshape(a, shape=(*a.shape[:along], 1, *a.shape[along:])))
    return g * rows.PROD(factors, axis=(along + 1,), keepdims=False)


def prod(a: Term, axis: Axis = None, *, keepdims: bool = False) -> Whole | None:
    is_short = len(axes_of(a, axis)) == 1 and count_of(a, axis) <= _LONGEST_PRODUCT
    return _reduction(rows.PROD, _by_others)(a, axis, keepdims=keepdims) if is_short else None


def norm(x: Term, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Whole | None:
    if ord not in (None, "fro") and (ord, len(axes_of(x, axis))) != (2, 1):
        return None
    return _reduction(rows.NORM, lambda g, out, x, _: g * x / out)(x, axis, keepdims=keepdims)


def _activation(x: Term, value: Any, slope: Any) -> Whole:
    return Whole(value, [(x, lambda g, _: g * slope)], is_elementwise=True)


def sigmoid(z: Term, sign: float = 1.0) -> Whole:
    return Whole(xp.sigmoid(sign * z), [(z, lambda g, a: sign * g * a * (1.0 - a))], True)


def tanh(z: Term) -> Whole:
    return Whole(xp.tanh(z), [(z, lambda g, a: g * (1.0 - a**2.0))], True)


def standardised(axes: Shape, x: Term, eps: Term) -> Whole:
    """The core of a layer norm or a batch norm."""
    over = {"axis": axes, "keepdims": True}
    std = defined(Name("std"), xp.sqrt(rows.VAR(x, **over) + eps))

    def rule(g: Term, xhat: Term) -> Any:
        return (g - MEAN(g, **over) - xhat * MEAN(g * xhat, **over)) / std

    return Whole(defined(Name("xhat"), (x - MEAN(x, **over)) / std), [(x, rule)])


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
        target = defined(Name("onehot"), rows.ONEHOT(labels, count=classes))
    if label_smoothing:
        smoothed = (1.0 - label_smoothing) * target + term_of(label_smoothing) / float(classes)
        target = defined(Name("target"), smoothed)
    logs = rows.LOG_SOFTMAX(logits, axis=last)
    terms = target * logs if logs.is_finite else xp.where(target != 0, target * logs, 0.0)
    losses = -terms.sum(last)
    error = _probabilities(logits, last) - target
    if labels.shape == logits.shape or (ignore_index is None and np.min(labels.data) >= 0):
        return _loss(logits, losses, error, reduction)
    counts = defined(Name("counts"), labels != (_IGNORED if ignore_index is None else ignore_index))
    error = xp.where(xp.reshape(counts, shape=(*counts.shape, 1)), error, 0.0)
    count = xp.maximum(counts.in_floats.sum(), 1.0)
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
    return Whole(rows.OUTER(a, b), [(a, lambda g, _: g @ b), (b, lambda g, _: a @ g)])


def einsum(subscripts: str, *arrays: Term, optimize: Any = False) -> Whole | None:
    """An operand's gradient is the same sum, with that operand and the result changing places."""
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    if not arrow:
        once = sorted(x for x in given if x.isalpha() and given.count(x) == 1)
        result = "..." * ("..." in given) + "".join(once)
    inputs, out = given.split(","), EINSUM(*arrays, letters=f"{given}->{result}")

    def rule(i: int, g: Term, _: Term) -> Term:
        letters = ",".join([result, *inputs[:i], *inputs[i + 1 :]])
        return EINSUM(g, *arrays[:i], *arrays[i + 1 :], letters=f"{letters}->{inputs[i]}")

    # That fails for a diagonal, an axis that one operand has alone, and one that is broadcast.
    fits = all(rule(i, out, out).shape == x.shape for i, x in enumerate(arrays))
    return Whole(out, [(x, partial(rule, i)) for i, x in enumerate(arrays)]) if fits else None


def assign(whole: Term, value: Term, key: shapes.Key, *arrays: Any) -> Whole | None:
    if not isinstance(key, tuple):
        return None
    places = tuple(map(term_of, arrays))

    def by_value(g: Term, out: Term) -> Any:
        share = xp.index(g, *places, key=key)
        if any(x.dtype.kind != "b" and x.size > 1 for x in places):
            # Where an index repeats, only the last value stays.
            turns = term_of(np.arange(share.size).reshape(share.shape))
            last = xp.assigned(spread(0, g.shape), turns, *places, key=key)
            share = share * (xp.index(last, *places, key=key) == turns)
        return xp.reshape(share, shape=(1,) * (value.ndim - share.ndim) + share.shape)

    return Whole(
        verbatim(shapes.assigned, (whole.in_floats, value, *places), {"key": key}),
        [(whole, lambda g, _: xp.assigned(g, 0.0, *places, key=key)), (value, by_value)],
    )


_BY_OWN_NAME: tuple[Callable[..., Whole | None], ...] = (
    *(softmax, log_softmax, prod, norm, outer, einsum, assign, leaky_relu, elu, silu, gelu),
    *(cross_entropy, binary_cross_entropy, binary_cross_entropy_with_logits),
)
WHOLES: dict[str, Callable[..., Any]] = {
    **{whole.__name__: whole for whole in _BY_OWN_NAME},
    "conv1d": conv,
    "conv2d": conv,
    "max_pool2d": partial(pool2d, "max"),
    "avg_pool2d": partial(pool2d, "mean"),
    "mean": _reduction(MEAN, lambda g, _, a, axes: g / float(count_of(a, axes))),
    "var": _reduction(rows.VAR, lambda g, _, *args, **ddof: 2.0 * _by_deviation(g, *args, **ddof)),
    "std": _reduction(rows.STD, lambda g, s, *args, **ddof: _by_deviation(g, *args, **ddof) / s),
    "logsumexp": _reduction(LOGSUMEXP, lambda g, _, a, axes: g * _probabilities(a, axes)),
    "square": lambda x: _activation(x, verbatim(elementwise.power, (x, 2.0)), 2.0 * x),
}
