"""The usual ways to get backpropagation wrong, each carried out to give its numbers.

Only the check holds the δ formulas. The engine and the layers do without them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..losses import LOGITS_LOSSES, mse_loss
from .signals import Array, Signals

Numbers = dict[str, list[Array]]
# From a layer's index, δ and ∂E/∂a, to the ∂E/∂a of the layer before.
SendBack = Callable[[int, Array, Array], Array]


class Mistake(NamedTuple):
    code: str
    text: str
    numbers: Numbers
    fitted: int = 0  # how many constants were chosen to suit the user's numbers


def factors(signals: Signals) -> dict[float, tuple[str, str]]:
    """The constants that commonly go missing, each with its code and its explanation."""
    samples, outputs = np.atleast_2d(signals.layers[-1].a).shape
    counts = {
        samples: "the samples",
        outputs: "the outputs",
        samples * outputs: "outputs × samples",
    }
    two = "the factor 2 from the square is missing, as if E were ½Σ(a − y)²"
    may_be_squared = signals.loss_function not in LOGITS_LOSSES
    sizes = {1.0: ("", "")} | ({0.5: ("missing_factor_2", two)} if may_be_squared else {})
    scales = {1.0: ""} | ({0.5: f", and {two}"} if signals.loss_function is mse_loss else {})
    for scale, also in scales.items():
        for n, what in counts.items():
            missing = f"the mean's 1/n is missing, where n = {n} counts {what}"
            extra = f"there is a 1/n too many, as for a mean, where n = {n} counts {what}"
            sizes.setdefault(scale * n, ("missing_mean", missing + also))
            sizes.setdefault(scale / n, ("extra_mean", extra + also))
    if samples * outputs == 2 and may_be_squared:
        sizes[0.5] = "missing_factor_2", f"{two}, or else there is a 1/n too many, with n = 2"
    flipped = "the sign is flipped, as by y − a in place of a − y"
    return sizes | {
        -size: ("flipped_sign", flipped + (text and f", and {text}"))
        for size, (_, text) in sizes.items()
    }


def propagate(
    signals: Signals, slopes: dict[int, Array | float] | None = None, send: SendBack | None = None
) -> Numbers:
    """Backpropagation with some layers' slopes replaced, or with another way to send δ back."""
    inputs = signals.inputs()
    a_grad = np.atleast_2d(signals.layers[-1].a_grad)
    found: Numbers = {"delta": [], "a_grad": [], "weight_grad": [], "bias_grad": []}
    for i, layer in reversed(list(enumerate(signals.layers))):
        delta = a_grad * (slopes or {}).get(i, layer.slope)
        results = delta, a_grad, delta.T @ inputs[i], delta.sum(axis=0)
        for arrays, result in zip(found.values(), results, strict=True):
            arrays.insert(0, result)
        if i:
            a_grad = send(i, delta, a_grad) if send else delta @ signals.weights[i]
    return found


def updated_early(signals: Signals, rate: float) -> Numbers:
    """Each layer's weights take their step before δ is sent back through them."""

    def send(i: int, delta: Array, a_grad: Array) -> Array:
        step = rate * delta.T @ np.atleast_2d(signals.layers[i - 1].a)
        moved: Array = signals.weights[i] - step
        return delta @ moved

    return propagate(signals, send=send)


def fixed_mistakes(signals: Signals) -> Iterator[Mistake]:
    last, weights = len(signals.layers) - 1, signals.weights
    places: dict[tuple[int, ...], str] = {(i,): f"layer {i + 1}" for i in range(last + 1)}
    places |= {tuple(range(last)): "the hidden layers"} if last > 1 else {}
    places |= {tuple(range(last + 1)): "every layer"} if last else {}
    for indices, where in places.items():
        text = f"The activation's slope σ′(z) is left out in {where}."
        yield Mistake("missing_slope", text, propagate(signals, dict.fromkeys(indices, 1.0)))
        text = f"The slope is taken at a in place of z in {where}: σ′(z) is a(1 − a), not σ′(a)."
        slopes = {i: signals.slope(i, signals.layers[i].a) for i in indices}
        yield Mistake("slope_at_activation", text, propagate(signals, slopes))  # type: ignore[arg-type]

    def if_square(i: int, delta: Array, a_grad: Array) -> Array:
        w = weights[i]
        return delta @ (w.T if len(w) == len(w.T) else w)

    def misread(i: int, delta: Array, a_grad: Array) -> Array:
        return delta @ weights[i].reshape(weights[i].T.shape).T

    for send in (if_square, misread):
        text = "δ is sent back through W in place of Wᵀ."
        yield Mistake("untransposed_weights", text, propagate(signals, send=send))

    text = "This is Rashid's shortcut: the raw error is sent back, without the output layer's σ′."
    for raw in ({last}, set(range(last + 1))):

        def shortcut(i: int, delta: Array, a_grad: Array, raw: set[int] = raw) -> Array:
            return (a_grad if i in raw else delta) @ weights[i]

        yield Mistake("rashid_shortcut", text, propagate(signals, send=shortcut))
