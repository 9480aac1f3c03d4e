"""Judge a user's own δ's or gradients: right, undecided, or wrong and in need of a diagnosis."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..arguments import non_negative, plain_floats, whole_number
from . import leeway
from .comparison import Precision, decimals_in, size_of
from .diagnosis import REVERSED, TRANSPOSED, Diagnosis, Quantity, Reading
from .signals import Array, Signals
from .verdict import Verdict

FLOAT32_RTOL = 2e-5
# A gap of so few allowances, or so small a share, may be rounding that was carried along.
NEAR_ALLOWANCES, NEAR_RTOL = 3, 1e-4
SMALLEST_JUDGED = 5  # in units of the last decimal


def judge(
    signals: Signals, given: Mapping[str, Any], in_columns: bool, rtol: float, decimals: int | None
) -> Verdict:
    given = {kind: arrays for kind, arrays in given.items() if arrays is not None}
    if not given:
        raise ValueError("check has nothing to judge. Pass deltas=, or one of the gradients.")
    if "bias_grad" in given and any(bias is None for bias in signals.biases):
        raise ValueError("This network has no biases. Leave out bias_grads=.")
    unit = 0.0 if decimals is None else 10.0 ** -whole_number("decimals", decimals, least=0)
    rtol = non_negative("rtol", rtol, below=1)
    if signals.layers[0].delta.dtype == np.float32:
        rtol = max(rtol, FLOAT32_RTOL)
    with np.errstate(all="ignore"):
        cases = [Case(Quantity(signals, kind, in_columns), Precision(rtol, unit)) for kind in given]
        verdicts = [case.verdict(given[case.kind]) for case in cases]
    if all(verdicts):
        return Verdict(True, None, None, " ".join(verdict.text for verdict in verdicts))
    failed = [(case, verdict) for case, verdict in zip(cases, verdicts, strict=True) if not verdict]
    failed.sort(key=lambda pair: (pair[0].is_undecided, -(pair[1].layer or 0)))
    return dataclasses.replace(failed[0][1], text="\n".join(v.text for _, v in failed))


class Case:
    """The judgement of one kind of numbers."""

    def __init__(self, quantity: Quantity, precision: Precision) -> None:
        self.quantity, self.precision = quantity, precision
        self.kind, self.name, self.right = quantity.kind, quantity.name, quantity.right
        self.is_undecided = False

    def verdict(self, given: Any) -> Verdict:
        if isinstance(given, Mapping | str) or not np.iterable(given):
            raise TypeError(
                f"{self.kind}s must be a list with one array a layer, first layer first."
            )
        given, count = list(given), len(self.right)
        present = [x is not None for x in given] + [False] * count
        if len(given) != count or not all(present[:count]):
            layer = max((i + 1 for i in range(count) if not present[i]), default=None)
            text = f"The network has {count} layers, but {self.name} is given for {sum(present)}."
            return Verdict(False, layer, "missing_layer" if layer else "wrong_shape", text)
        arrays = [np.asarray(plain_floats(x), float) for x in given]
        for layer in range(count, 0, -1):
            if not np.isfinite(self.right[layer - 1]).all():
                return self._undecided(layer, "the engine's own numbers there are not finite")
            if not np.isfinite(arrays[layer - 1]).all():
                text = f"{self.name} of layer {layer} holds a NaN or an infinity."
                return Verdict(False, layer, "not_finite", text)

        readings = list(self._readings(arrays))
        if not readings:
            return self._misshapen(arrays)
        seen = decimals_in(arrays)
        verdict = None if readings[0].slips else self._if_close(readings[0].arrays, seen)
        if verdict is not None:
            return verdict
        # The diagnosis allows for rounding that the user did not mention.
        precision = Precision(max(self.precision.rtol, FLOAT32_RTOL), self._unit(seen))
        verdict = Diagnosis(self.quantity, precision).of(readings)
        if verdict is None:
            return self._undecided(count, "it fits if rounded. Pass decimals=, or raise rtol")
        return verdict

    def _unit(self, seen: int | None) -> float:
        """The last decimal's worth: as stated, or else as `seen` in the numbers."""
        return self.precision.unit or (0.0 if seen is None else 10.0**-seen)

    def _fitted(self, array: Array, right: Array) -> Array | None:
        is_list = min(array.ndim, right.ndim) < 2 and max(array.shape, default=1) == array.size
        fits = is_list and array.size == right.size == max(right.shape)
        return array.reshape(right.shape) if fits or array.shape == right.shape else None

    def _readings(self, arrays: list[Array]) -> Iterator[Reading]:
        for ordered, order_slips in ((arrays, ()), (arrays[::-1], (REVERSED,))):
            plain = list(map(self._fitted, ordered, self.right))
            turned = [
                self._fitted(a.T, right) for a, right in zip(ordered, self.right, strict=True)
            ]
            mixed = [b if a is None else a for a, b in zip(plain, turned, strict=True)]
            for option, slips in ((plain, ()), (turned, (TRANSPOSED,)), (mixed, (TRANSPOSED,))):
                if all(array is not None for array in option):
                    yield Reading(option, order_slips + slips)  # type: ignore[arg-type]

    def _misshapen(self, arrays: list[Array]) -> Verdict:
        i = max(
            i
            for i, pair in enumerate(zip(arrays, self.right, strict=True))
            if self._fitted(*pair) is None
        )
        shapes = f"has shape {arrays[i].shape}, but needs {self.right[i].shape}"
        text = f"{self.name} of layer {i + 1} {shapes}."
        return Verdict(False, i + 1, "wrong_shape", text)

    def _undecided(self, layer: int, reason: str) -> Verdict:
        self.is_undecided = True
        return Verdict(False, layer, None, f"{self.name} of layer {layer} is undecided: {reason}.")

    def _if_close(self, arrays: list[Array], seen: int | None) -> Verdict | None:
        """The verdict on numbers that are right, or that only rounding keeps from being so."""
        precision, right = self.precision, self.right
        if (layer := precision.first_wrong(arrays, right, 1.0)) is None:
            limit = SMALLEST_JUDGED * precision.unit
            small = [i + 1 for i, array in enumerate(right) if 0 < size_of(array) < limit]
            if not small:
                return Verdict(True, None, None, f"{self.name} is right in every layer.")
            size = size_of(right[small[-1] - 1])
            reason = (
                f"its numbers are at most {size:.1e}, so these decimals are too coarse to judge"
            )
            return self._undecided(small[-1], f"{reason}. Give more of them")
        signals = self.quantity.signals
        for numbers in leeway.sides_of_kinks(signals, precision.unit):
            if precision.worst_gap(arrays, self.quantity.laid_out(numbers[self.kind]), 1) <= 1:
                text = (
                    f"{self.name} is right. A z lies at a kink, where either side's slope will do."
                )
                return Verdict(True, None, None, text)
        unit = self._unit(seen)
        if unit != precision.unit and Precision(0, unit).worst_gap(arrays, right, 1) <= 1:
            return self._undecided(layer, f"it fits if rounded. Pass decimals={seen}")
        near = Precision(max(NEAR_RTOL, precision.rtol), NEAR_ALLOWANCES * unit)
        carried = self.quantity.laid_out(leeway.carried_rounding(signals, unit)[self.kind])
        if all(
            (abs(u - v) <= np.maximum(slack, near.allowance(v))).all()
            for u, v, slack in zip(arrays, right, carried, strict=True)
        ):
            gap = size_of(arrays[layer - 1] - right[layer - 1])
            reason = f"it is off by {gap:.1e}, which may be rounding on the way"
            return self._undecided(layer, f"{reason}. Carry more digits, or raise rtol")
        return None
