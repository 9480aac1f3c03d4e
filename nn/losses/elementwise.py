"""Losses that compare each output with a target of its own."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite import engine

from ..arguments import as_floats, cast, non_negative, one_of, squeeze_advice, value_grid
from .common import REDUCTIONS, in_dtype_of, reduced, warn_if_squashed, weighted


@engine.boxed
def mse_loss(prediction: Any, target: Any, *, reduction: str = "mean") -> Any:
    """The squared error (a − y)²: its "mean" over outputs and samples, its "sum", or "none"."""
    return _elementwise_loss("mse_loss", lambda a, y: (a - y) ** 2.0, prediction, target, reduction)


@engine.boxed
def l1_loss(prediction: Any, target: Any, *, reduction: str = "mean") -> Any:
    """The absolute error |a − y|."""
    return _elementwise_loss("l1_loss", lambda a, y: abs(a - y), prediction, target, reduction)


@engine.boxed
def huber_loss(prediction: Any, target: Any, *, reduction: str = "mean", delta: float = 1.0) -> Any:
    """½(a − y)² up to an error of `delta`, and from there on a straight line of that slope."""
    if not (delta := non_negative("delta", delta)):
        raise ValueError("delta must be positive, but is 0. For no square part, use nn.l1_loss.")
    error = functools.partial(_huber_error, delta)
    return _elementwise_loss("huber_loss", error, prediction, target, reduction)


@engine.boxed
def binary_cross_entropy(
    probabilities: Any, target: Any, weight: Any = None, *, reduction: str = "mean"
) -> Any:
    """−y log p − (1 − y) log(1 − p), times `weight`. As in PyTorch, no log is below −100."""
    name, weights = "binary_cross_entropy", {"weight": weight}
    return _elementwise_loss(name, _binary_error, probabilities, target, reduction, **weights)


@engine.boxed
def binary_cross_entropy_with_logits(
    logits: Any, target: Any, weight: Any = None, *, reduction: str = "mean", pos_weight: Any = None
) -> Any:
    """−y log σ(z) − (1 − y) log(1 − σ(z)), for targets from 0 to 1. Finite for any finite z.

    `pos_weight` multiplies the first term, and `weight` both.
    """
    name, weights = "binary_cross_entropy_with_logits", {"weight": weight, "pos_weight": pos_weight}
    warn_if_squashed(name, logits)
    return _elementwise_loss(name, _logistic_error, logits, target, reduction, **weights)


def _huber_error(delta: float, a: Any, y: Any) -> Any:
    size = abs(error := a - y)
    return ag.where(size < delta, 0.5 * error * error, delta * (size - 0.5 * delta))


def _binary_error(p: Any, y: Any, weight: Any = None) -> Any:
    _require_shares(y, "binary_cross_entropy", "probabilities")
    engine.require(
        np.logical_not((p < 0) | (p > 1)),
        "binary_cross_entropy got a prediction outside [0, 1]. End the model in a sigmoid, or use "
        "nn.binary_cross_entropy_with_logits.",
    )
    with np.errstate(divide="ignore"):
        log_p, log_not_p = ag.maximum(ag.log(p), -100.0), ag.maximum(ag.log1p(-p), -100.0)
    return weighted(weight, -(y * log_p + (1 - y) * log_not_p))


def _logistic_error(z: Any, y: Any, weight: Any = None, pos_weight: Any = None) -> Any:
    _require_shares(y, "binary_cross_entropy_with_logits", "logits")
    # Not softplus(z) − y z, which for a sure and right answer loses every digit.
    losses = weighted(pos_weight, y) * ag.softplus(-z) + (1 - y) * ag.softplus(z)
    return weighted(weight, losses)


def _require_shares(y: Any, name: str, first: str) -> None:
    engine.require(
        (y >= 0) & (y <= 1),
        f"{name} got a target outside [0, 1]. Write the two classes as 0 and 1, and pass the "
        f"{first} first.",
    )


def _elementwise_loss(
    name: str,
    error: Callable[..., Any],
    prediction: Any,
    target: Any,
    reduction: str,
    **weights: Any,
) -> Any:
    one_of("reduction", reduction, REDUCTIONS)
    weights = {role: x for role, x in weights.items() if x is not None}
    grid = None if isinstance(target, ag.Tensor) or weights else value_grid(prediction)
    if grid is None:
        prediction = as_floats(prediction)
        target = cast(target, prediction.dtype)
        _check_shapes(name, prediction.shape, target.shape)
        for role, x in weights.items():
            weights[role] = in_dtype_of(prediction, x)
            _check_spread(name, role, weights[role].shape, prediction.shape)
        return reduced(error(prediction, target, **weights), reduction)

    # `Value`s stay `Value`s, so that a picture shows each term.
    shape, outputs = grid
    if (wanted := value_grid(target)) is None:
        target = as_floats(target)
        wanted = target.shape, list(target.reshape(-1))
    _check_shapes(name, shape, wanted[0])
    errors = list(map(error, outputs, wanted[1]))
    if reduction == "none":
        return np.fromiter(errors, object).reshape(shape).tolist()
    total = functools.reduce(operator.add, errors)
    return total if reduction == "sum" or len(errors) == 1 else total / len(errors)


def _check_spread(name: str, role: str, given: tuple[int, ...], shape: tuple[int, ...]) -> None:
    pairs = zip(reversed(given), reversed(shape), strict=False)
    if len(given) > len(shape) or any(size not in (1, wanted) for size, wanted in pairs):
        raise ValueError(
            f"{name} got a {role} of shape {given}, which does not broadcast to that of the "
            f"prediction, {shape}. Give one number for each output, or for each element."
        )


def _check_shapes(name: str, predicted: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    if predicted == wanted:
        return
    problem = f"{name} got a prediction of shape {predicted} and a target of shape {wanted}"
    if np.prod(predicted) == np.prod(wanted) and 1 in predicted + wanted:
        fix = f"Reshape the target: target.reshape({', '.join(map(str, predicted)) or '()'})."
    elif predicted == wanted[::-1]:
        fix = "Transpose the target: a batch has one sample a row."
    elif predicted[:-1] == wanted:
        fix = f"If the target holds class numbers, pass nn.one_hot(target, {predicted[-1]})."
    else:
        fix = "Give one target for each output of each sample."
    if advice := squeeze_advice(predicted, wanted):
        fix = f"{fix} {advice}".strip()
    raise ValueError(f"{problem}, but the two must be equal. {fix}")
