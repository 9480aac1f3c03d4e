"""Losses that compare a row of scores with its class."""

import math
from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite import engine
from autograd_lite.engine.operands import xp
from autograd_lite.errors import warn
from autograd_lite.functions.statistics import less_one

from ..arguments import (
    as_array,
    as_floats,
    cast,
    non_negative,
    one_of,
    squeeze_advice,
    whole_number,
)
from .common import REDUCTIONS, are_probabilities, in_dtype_of, reduced, warn_if_squashed, weighted

IGNORED = -100  # the label that is passed over by default


@engine.boxed
def cross_entropy(
    logits: Any,
    labels: Any,
    weight: Any = None,
    *,
    reduction: str = "mean",
    ignore_index: int = IGNORED,
    label_smoothing: float = 0.0,
    axis: int = -1,
) -> Any:
    """−log softmax(z)[label]. The last axis of `logits` holds the K classes, numbered 0…K−1.

    Floats in the shape of `logits` are probabilities p, and give −Σ p log softmax(z). A label that
    is `ignore_index` does not count. `label_smoothing` spreads that share over all the classes.
    `weight` has a number for each class. `axis=1` gives PyTorch's layout.
    """
    if (smoothing := non_negative("label_smoothing", label_smoothing)) > 1:
        raise ValueError(f"label_smoothing is a share from 0 to 1, but is {label_smoothing}.")
    name, logits, numbers = "cross_entropy", as_floats(logits), as_array(labels)
    are_shares = numbers.shape == logits.shape != () and numbers.dtype.kind == "f"
    logits = _classes_last(name, logits, None if are_shares else numbers.shape, axis)
    weight = _class_weights(name, weight, logits)
    warn_if_squashed(name, logits)
    counts = None if are_shares else _counted(name, numbers, logits.shape[-1], ignore_index)
    if counts is not None:  # whatever padding holds, even NaN
        logits = ag.where(counts[..., None], logits, 0.0)

    # Softmax ignores a shift, so this one needs no gradient. It keeps exp from overflowing.
    shifted = logits - xp.max(engine.data_of(logits), axis=(logits.ndim - 1,), keepdims=True)
    log_total = _log_of_sum(ag.exp(shifted))
    shares = None
    if are_shares:
        surprises = log_total[..., None] - shifted
        labels = labels if axis == -1 else ag.moveaxis(labels, axis, -1)
        losses = _expected_surprise(weighted(weight, surprises), labels)
    else:
        shares = None if weight is None else _at(numbers, weight)
        losses = weighted(shares, log_total - _at(numbers, shifted))
    if smoothing and weight is None:
        losses = (1 - smoothing) * losses + smoothing * (log_total - ag.mean(shifted, -1))
    elif smoothing:
        spread = ag.mean(weight * (log_total[..., None] - shifted), -1)
        losses = (1 - smoothing) * losses + smoothing * spread
    return _reduced_by_class(losses, counts, shares, reduction)


@engine.boxed
def nll_loss(
    log_probabilities: Any,
    labels: Any,
    weight: Any = None,
    *,
    reduction: str = "mean",
    ignore_index: int = IGNORED,
    axis: int = -1,
) -> Any:
    """−log p[label], for the output of a `log_softmax`. The options are `cross_entropy`'s."""
    numbers = as_array(labels)
    logs = _classes_last("nll_loss", as_floats(log_probabilities), numbers.shape, axis)
    weight = _class_weights("nll_loss", weight, logs)
    if isinstance(logs, ag.Tensor) and are_probabilities(engine.numbers_now(engine.data_of(logs))):
        warn(
            "nll_loss takes the logs of probabilities, but got the output of a softmax, so the "
            "model would learn badly. End it in a log_softmax."
        )
    counts = _counted("nll_loss", numbers, logs.shape[-1], ignore_index)
    shares = None if weight is None else _at(numbers, weight)
    return _reduced_by_class(weighted(shares, -_at(numbers, logs)), counts, shares, reduction)


def _log_of_sum(terms: Any) -> Any:
    """The largest term is 1, beside which a sum loses the digits of a sure answer's small rest."""
    logarithm, numbers = ag.log(_row_sums(terms)), engine.data_of(terms)
    if engine.is_concrete(numbers) and (engine.data_of(logarithm) > 0.1).all():
        return logarithm
    leading = xp.astype(numbers == 1.0, dtype=terms.dtype)
    precise = xp.log1p(less_one(numbers, leading, (terms.ndim - 1,), keepdims=False))
    return logarithm + (precise - engine.data_of(logarithm))


def _classes_last(name: str, scores: Any, labels: tuple[int, ...] | None, axis: int) -> Any:
    """`scores` with the classes on the last axis. The others must be those of the `labels`."""
    axis, given = whole_number("axis", axis, least=-math.inf), scores.shape
    if given and axis != -1:
        scores = ag.moveaxis(scores, axis, -1)
    if given and labels in (None, scores.shape[:-1]):
        return scores
    assert labels is not None
    fix = squeeze_advice(given, labels + given[-1:])
    if not given:
        fix = "Give the logits an axis of classes."
    elif labels == given:
        fix = f"If they are one-hot, pass labels.argmax(axis={axis})"
        fix += ", or pass them as floats." if name == "cross_entropy" else "."
    elif len(given) > 2 and labels == given[:1] + given[2:]:
        fix = "They fit PyTorch's layout: pass axis=1, or ag.moveaxis(logits, 1, -1)."
    elif labels == given[:-1]:
        fix = "They fit classes on the last axis: leave out axis."
    raise ValueError(
        f"{name} got logits of shape {given} and labels of shape {labels}, but needs one class "
        f"number a row, in shape {scores.shape[:-1]}. " + (fix.strip() or "Reshape the labels.")
    )


def _class_weights(name: str, weight: Any, scores: Any) -> Any:
    if weight is not None and (weight := in_dtype_of(scores, weight)).shape != scores.shape[-1:]:
        raise ValueError(
            f"{name} got a weight of shape {weight.shape} for {scores.shape[-1]} classes. Give "
            "one number for each class."
        )
    return weight


def _at(labels: Any, rows: Any) -> Any:
    """Each row's number at its label, or 0 if that is no class."""
    return _row_sums(xp.where(labels[..., None] == np.arange(rows.shape[-1]), rows, 0.0))


def _row_sums(rows: Any) -> Any:
    return xp.sum(rows, axis=(rows.ndim - 1,), keepdims=False)


def _reduced_by_class(losses: Any, counts: Any, shares: Any, reduction: str) -> Any:
    """The mean is over the labels that count, each with its class's share. With none it is 0."""
    one_of("reduction", reduction, REDUCTIONS)
    losses = losses if counts is None else xp.blanked(counts, losses)
    if reduction != "mean" or (counts is None and shares is None):
        return reduced(losses, reduction)
    if shares is None:
        return ag.sum(losses) / ag.maximum(ag.sum(ag.astype(counts, losses.dtype)), 1.0)
    total = ag.sum(shares if counts is None else xp.blanked(counts, shares))
    return ag.sum(losses) / ag.where(total == 0, 1.0, total)


def _counted(name: str, labels: Any, classes: int, ignore_index: int) -> Any:
    """Which labels count, or None if all are known to. It refuses those that are no class."""
    ignored = np.int64(whole_number("ignore_index", ignore_index, least=-math.inf))
    are_plain = type(labels) is np.ndarray and labels.dtype.kind in "iu" and labels.size
    if are_plain and ignored < 0 <= labels.min() and labels.max() < classes:
        return None
    counts = labels != ignored
    engine.require(
        names_a_class(labels, classes) | np.logical_not(counts),
        f"{name} got a label outside 0…{classes - 1}, for logits of {classes} classes. "
        "Number the classes from 0 in whole numbers, and give the model one output for each.",
    )
    # Masks slow a compiled step. Where padding is announced, batches with and without it may mix.
    may_ask = engine.is_concrete(counts) or ignore_index == IGNORED
    return None if may_ask and engine.is_sure(counts) else counts


def _expected_surprise(surprises: Any, targets: Any) -> Any:
    p, targets = as_array(targets), cast(targets, surprises.dtype)
    engine.require(
        is_a_distribution(p),
        "cross_entropy got float targets in the shape of the logits, but a row of them is negative "
        "or does not add up to 1. Pass probabilities, or one class number a row.",
    )
    is_ruled_out = (p == 0) & np.isinf(as_array(surprises))  # 0 · ∞ counts as 0
    return ag.sum(targets * ag.where(is_ruled_out, 0.0, surprises), -1)


def is_a_distribution(rows: Any) -> Any:
    """For each row, whether it holds probabilities, perhaps rounded ones."""
    return (ag.min(rows, -1) >= 0) & (abs(ag.sum(rows, -1) - 1) <= 0.02)


def names_a_class(labels: Any, classes: int) -> Any:
    """For each label, whether it is one of 0…classes − 1."""
    inside = (labels >= 0) & (labels < classes)
    return inside & (labels == ag.floor(labels)) if labels.dtype.kind == "f" else inside
