"""`ag.check` in the terms of a perceptron: lists with one array a layer, and a layer's number."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite import engine
from autograd_lite.checking import AnswerKey, Verdict

from ..losses import LOGITS_LOSSES, cross_entropy
from .signals import Array, Signals, function_of

LETTERS = {"deltas": "z", "a_grads": "a", "weight_grads": "W", "bias_grads": "b"}
LEGEND = "Each name ends in its layer's number: dz1 is δ of layer 1. A weight is (out, in)."


def judge(
    signals: Signals, given: Mapping[str, Any], in_columns: bool, **precision: Any
) -> Verdict:
    given = {kind: arrays for kind, arrays in given.items() if arrays is not None}
    if not given:
        raise ValueError("check has nothing to judge. Pass deltas=, or one of the gradients.")
    if "bias_grads" in given and any(bias is None for bias in signals.biases):
        raise ValueError("This network has no biases. Leave out bias_grads=.")
    grads, count = dict[str, Any](), len(signals.layers)
    for kind, arrays in given.items():
        if isinstance(arrays, Mapping | str) or not np.iterable(arrays):
            raise TypeError(f"{kind} must be a list with one array a layer, first layer first.")
        if len(arrays := list(arrays)) != count:
            text = f"The network has {count} layers, but {kind} has {len(arrays)}."
            if len(arrays) > count:
                return Verdict(False, None, "wrong_shape", text)
            return Verdict(False, f"{LETTERS[kind]}{count}", "missing_layer", text, layer=count)
        grads |= {f"{LETTERS[kind]}{i}": x for i, x in enumerate(arrays, start=1)}
    with engine.tracking():
        names = _graph_of(signals, in_columns)
    # The loss here only stands in for the user's, so its formulas would mislead.
    report = AnswerKey(names["E"], names, **precision).mark(grads, formulas=False)
    if report.ok:
        return report.verdict()
    verdict = replace(report, remarks=[*report.remarks, LEGEND]).verdict()
    name = verdict.name or next(name for name, mark in verdict.marks.items() if mark != "right")
    return replace(verdict, layer=int(name[1:]))


def _graph_of(signals: Signals, in_columns: bool) -> dict[str, Any]:
    """The network's graph by name. An explanation keeps numbers alone, so that it can be stored."""
    is_batch = signals.x.ndim == 2 and len(signals.x) > 1
    in_columns = in_columns and is_batch

    def laid_out(array: Array) -> Array:
        return array.T if in_columns else array if is_batch else array.ravel()

    a = laid_out(signals.x).astype(signals.weights[0].dtype)
    names: dict[str, Any] = {"x": a}
    penalties: list[Any] = []
    for i, (layer, inputs) in enumerate(zip(signals.layers, signals.inputs(), strict=False)):
        weight = names[f"W{i + 1}"] = ag.Tensor(signals.weights[i], requires_grad=True)
        z = weight @ a if in_columns else ag.inner(a, weight)
        delta = np.atleast_2d(layer.delta)
        penalties += _penalty(weight, layer.weight_grad, delta.T @ inputs)
        if signals.biases[i] is not None:
            bias = names[f"b{i + 1}"] = ag.Tensor(signals.biases[i], requires_grad=True)
            z = z + (bias.reshape(-1, 1) if in_columns else bias)
            penalties += _penalty(bias, layer.bias_grad, delta.sum(axis=0))
        a = function_of(signals.activations[i])(z)
        names |= {f"z{i + 1}": z, f"a{i + 1}": a}
    names["E"] = sum(penalties, _loss(signals, a, laid_out(signals.layers[-1].a_grad)))
    return names


def _loss(signals: Signals, a: Any, a_grad: Array) -> Any:
    """A loss with the gradient that the user's had, and with the 2 and the 1/n to be missed."""
    count = len(signals.inputs()[0]) if signals.loss_function is cross_entropy else a_grad.size
    if signals.loss_function in LOGITS_LOSSES:
        return (a * (count * a_grad)).sum() / count
    return ((a - a.data + count / 2 * a_grad) ** 2).sum() / count


def _penalty(leaf: Any, gradient: Any, through_layer: Array) -> list[Any]:
    """A term for what the loss gave `leaf` directly, if it gave more than rounding does."""
    direct = gradient - through_layer
    noise = 100 * np.finfo(leaf.dtype).eps * np.abs(gradient).max()
    return [(leaf * direct.astype(leaf.dtype)).sum()] if np.abs(direct).max() > noise else []
