"""How far a right answer may lie from the engine's: by rounding on the way, or at a kink."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .mistakes import Numbers, propagate
from .signals import Signals

SPREADS = 4  # how many standard deviations of carried rounding are forgiven


def carried_rounding(signals: Signals, unit: float) -> Numbers:
    """How much each number may be off, if every step towards it was rounded to this `unit`."""
    own = unit**2 / 12  # the variance of one rounding; all that follows are variances too
    inputs = signals.inputs()
    of_a = [np.zeros(inputs[0].shape)]
    for layer, weight in zip(signals.layers, signals.weights, strict=True):
        of_z = of_a[-1] @ weight.T**2 + own
        of_a.append(of_z * np.nan_to_num(layer.slope) ** 2 + own)

    found: Numbers = {"delta": [], "a_grad": [], "weight_grad": [], "bias_grad": []}
    of_a_grad = 4 * of_a[-1] + own
    for i, layer in reversed(list(enumerate(signals.layers))):
        of_slope = 4 * of_a[i + 1] + own
        of_delta = of_a_grad * np.nan_to_num(layer.slope) ** 2 + of_slope * layer.a_grad**2 + own
        of_weights = of_delta.T @ inputs[i] ** 2 + np.atleast_2d(layer.delta).T ** 2 @ of_a[i]
        variances = of_delta, of_a_grad, of_weights + own, of_delta.sum(axis=0)
        for arrays, variance in zip(found.values(), variances, strict=True):
            arrays.insert(0, SPREADS * np.sqrt(variance))
        of_a_grad = of_delta @ signals.weights[i] ** 2 + own
    return found


def sides_of_kinks(signals: Signals, unit: float) -> Iterator[Numbers]:
    """If a z lies at a kink, where rounding picks the slope: the numbers for either side of it."""
    reach = max(unit / 2, 100 * float(np.finfo(signals.layers[0].z.dtype).eps))
    indices = range(len(signals.layers))
    sides = [
        [signals.slope(i, signals.layers[i].z + way) for i in indices] for way in (-reach, reach)
    ]
    at_kink = [abs(left - right) > 0.5 for left, right in zip(*sides, strict=True)]
    if any(mask.any() for mask in at_kink):
        for side in sides:
            slopes = {i: np.where(at_kink[i], side[i], signals.layers[i].slope) for i in indices}
            yield propagate(signals, dict(slopes))
