"""`ag.check` in the terms of a perceptron: lists with one array a layer, and a layer's number."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite import engine
from autograd_lite.checking.history import Finding
from autograd_lite.checking.key import AnswerKey

from ..arguments import non_negative, plain_floats, whole_number
from ..losses import LOGITS_LOSSES, cross_entropy
from .signals import Array, Signals, function_of
from .verdict import Verdict

# For each kind of numbers, the letter of its nodes, and what it is called.
LETTERS = {"delta": "z", "a_grad": "a", "weight_grad": "W", "bias_grad": "b"}
TITLES = {"z": "δ", "a": "∂E/∂a", "W": "∂E/∂W", "b": "∂E/∂b"}


def judge(
    signals: Signals, given: Mapping[str, Any], in_columns: bool, rtol: float, decimals: int | None
) -> Verdict:
    given = {kind: arrays for kind, arrays in given.items() if arrays is not None}
    if not given:
        raise ValueError("check has nothing to judge. Pass deltas=, or one of the gradients.")
    if "bias_grad" in given and any(bias is None for bias in signals.biases):
        raise ValueError("This network has no biases. Leave out bias_grads=.")
    decimals = None if decimals is None else whole_number("decimals", decimals, least=0)
    rtol = non_negative("rtol", rtol, below=1)
    grads: dict[str, Array] = {}
    for kind, arrays in given.items():
        if isinstance(arrays, Mapping | str) or not np.iterable(arrays):
            raise TypeError(f"{kind}s must be a list with one array a layer, first layer first.")
        letter, arrays = LETTERS[kind], list(arrays)
        if (verdict := _if_incomplete(TITLES[letter], arrays, len(signals.layers))) is not None:
            return verdict
        grads |= {f"{letter}{i}": plain_floats(x) for i, x in enumerate(arrays, start=1)}
    with engine.tracking():
        names = _graph_of(signals, in_columns)
    findings = AnswerKey(names["E"], names, rtol=rtol, decimals=decimals).findings(grads)[0]
    if all(finding.mark == "right" for finding in findings):
        texts = (f"{TITLES[LETTERS[kind]]} is right in every layer." for kind in given)
        return Verdict(True, None, None, " ".join(texts))
    return _failed(findings, len(signals.layers), in_columns)


def _if_incomplete(title: str, arrays: list[Any], count: int) -> Verdict | None:
    present = [x is not None for x in arrays] + [False] * count
    if len(arrays) == count and all(present[:count]):
        return None
    layer = max((i + 1 for i in range(count) if not present[i]), default=None)
    text = f"The network has {count} layers, but {title} is given for {sum(present)}."
    return Verdict(False, layer, "missing_layer" if layer else "wrong_shape", text)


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


def _layer(finding: Finding) -> int:
    return int(finding.answer.name[1:])


def _is_factor(finding: Finding) -> bool:
    return len(finding.changes) == 1 and finding.changes[0].factor is not None


def _failed(findings: Sequence[Finding], count: int, in_columns: bool) -> Verdict:
    wrong = [finding for finding in findings if finding.mark == "wrong"]
    if not wrong:
        undecided = [finding for finding in findings if finding.mark == "undecided"]
        lines = (f"{_title(x)} of layer {_layer(x)} is undecided: {x.cause}." for x in undecided)
        return Verdict(False, _layer(undecided[0]), None, "\n".join(lines))
    first = wrong[0]
    if _is_factor(first) and _layer(first) == count:
        # A constant common to all layers is reported, and the search goes on.
        first = next((finding for finding in wrong if not _is_factor(finding)), first)
    code = first.code
    if code == "wrong_reduction" and first.given is None:
        code = "wrong_shape"
    told = [_told(finding, in_columns) for finding in wrong]
    told += (
        f"{_title(x)} of layer {_layer(x)} is off too, perhaps only because of an earlier mistake."
        for x in findings
        if x.may_follow
    )
    return Verdict(False, _layer(first), code, "\n".join(told))


def _title(finding: Finding) -> str:
    return TITLES[finding.answer.name[0]]


def _told(finding: Finding, in_columns: bool) -> str:
    text = f"{_title(finding)} of layer {_layer(finding)} is wrong{_likeness(finding)}."
    text = f"{text} {finding.cause}"
    if finding.code == "transposed_gradient":
        layout = "one sample a column" if in_columns else "one sample a row; see samples="
        is_weight = finding.answer.name[0] == "W"
        text += " ∂E/∂W is (out, in)." if is_weight else f" {_title(finding)} has {layout}."
    return text


def _likeness(finding: Finding) -> str:
    if finding.given is None or finding.expected is None or finding.code == "not_finite":
        return ""
    u, v = finding.given.ravel(), finding.expected.ravel()
    length, right = np.linalg.norm(u), np.linalg.norm(v)
    if not length or not right:
        return f" (its length is {length:.4g}, and should be {right:.4g})"
    return f" (cosine {u @ v / length / right:.4f}, length ratio {length / right:.4g})"
