"""Judge a user's own δ's or gradients, and name the mistake in them."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import autograd_lite as ag

from ..arguments import non_negative, whole_number
from . import mistakes
from .comparison import Precision, decimals_in, likeness, size_of
from .mistakes import Mistake
from .signals import PER_SAMPLE, Array, Signals

NAMES = {"delta": "δ", "a_grad": "∂E/∂a", "weight_grad": "∂E/∂W", "bias_grad": "∂E/∂b"}
FLOAT32_RTOL = 2e-5
# A gap of so few allowances, or so small a share, may be rounding that was carried along.
NEAR_ALLOWANCES, NEAR_RTOL = 3, 1e-4
SMALLEST_JUDGED = 5  # in units of the last decimal
DIGITS_OF_EVIDENCE = 2  # a match that explains fewer could be chance


@dataclass(frozen=True)
class Verdict:
    """`layer` is the first wrong one from the output, counted from 1. `mistake` is a stable code."""

    ok: bool
    layer: int | None
    mistake: str | None
    text: str

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.text


class Reading(NamedTuple):
    """One way to take the user's arrays: in order or not, and transposed or not."""

    arrays: list[Array]
    slips: tuple[tuple[str, str], ...]


_REVERSED = "reversed_layers", "The layers are in reverse order: the first layer comes first."
_TRANSPOSED = "transposed_gradient", "The arrays are transposed."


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
        cases = [Case(signals, kind, in_columns, Precision(rtol, unit)) for kind in given]
        verdicts = [case.verdict(given[case.kind]) for case in cases]
    if all(verdicts):
        return Verdict(True, None, None, " ".join(verdict.text for verdict in verdicts))
    failed = [(case, verdict) for case, verdict in zip(cases, verdicts, strict=True) if not verdict]
    failed.sort(key=lambda pair: (pair[0].is_undecided, -(pair[1].layer or 0)))
    return dataclasses.replace(failed[0][1], text="\n".join(v.text for _, v in failed))


class Case:
    """The judgement of one kind of numbers."""

    def __init__(self, signals: Signals, kind: str, in_columns: bool, precision: Precision) -> None:
        self.signals, self.kind, self.precision, self.name = signals, kind, precision, NAMES[kind]
        self.in_columns = in_columns and kind in PER_SAMPLE
        self.right = self._laid_out([getattr(layer, kind) for layer in signals.layers])
        self.is_undecided = False

    def _laid_out(self, arrays: list[Array]) -> list[Array]:
        """Our arrays as the user is asked to give them, with one sample's as a vector."""
        arrays = [np.asarray(array, float) for array in arrays]
        if self.kind in PER_SAMPLE:
            arrays = [a.ravel() if len(a) == 1 else a.T if self.in_columns else a for a in arrays]
        return arrays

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
        with ag.no_grad():
            arrays = [np.asarray(ag.Tensor(x).data, float) for x in given]
        for layer in range(count, 0, -1):
            if not np.isfinite(self.right[layer - 1]).all():
                return self._undecided(layer, "the engine's own numbers there are not finite")
            if not np.isfinite(arrays[layer - 1]).all():
                text = f"{self.name} of layer {layer} holds a NaN or an infinity."
                return Verdict(False, layer, "not_finite", text)

        readings = list(self._readings(arrays))
        if not readings:
            return self._misshapen(arrays)
        if not readings[0].slips and (verdict := self._if_close(readings[0].arrays)) is not None:
            return verdict
        # The diagnosis allows for rounding that the user did not mention.
        seen = decimals_in(arrays)
        unit = self.precision.unit or (0.0 if seen is None else 10.0**-seen)
        self.precision = Precision(max(self.precision.rtol, FLOAT32_RTOL), unit)
        return self._diagnosis(readings)

    def _fitted(self, array: Array, right: Array) -> Array | None:
        is_list = min(array.ndim, right.ndim) < 2 and max(array.shape, default=1) == array.size
        fits = is_list and array.size == right.size == max(right.shape)
        return array.reshape(right.shape) if fits or array.shape == right.shape else None

    def _readings(self, arrays: list[Array]) -> Iterator[Reading]:
        for ordered, order_slips in ((arrays, ()), (arrays[::-1], (_REVERSED,))):
            plain = list(map(self._fitted, ordered, self.right))
            turned = [
                self._fitted(a.T, right) for a, right in zip(ordered, self.right, strict=True)
            ]
            mixed = [b if a is None else a for a, b in zip(plain, turned, strict=True)]
            for option, slips in ((plain, ()), (turned, (_TRANSPOSED,)), (mixed, (_TRANSPOSED,))):
                if all(array is not None for array in option):
                    yield Reading(option, order_slips + slips)  # type: ignore[arg-type]

    def _misshapen(self, arrays: list[Array]) -> Verdict:
        i = max(
            i
            for i, pair in enumerate(zip(arrays, self.right, strict=True))
            if self._fitted(*pair) is None
        )
        text = f"{self.name} of layer {i + 1} has shape {arrays[i].shape}, but needs {self.right[i].shape}."
        return Verdict(False, i + 1, "wrong_shape", text)

    def _undecided(self, layer: int, reason: str) -> Verdict:
        self.is_undecided = True
        return Verdict(False, layer, None, f"{self.name} of layer {layer} is undecided: {reason}.")

    def _if_close(self, arrays: list[Array]) -> Verdict | None:
        """The verdict on numbers that are right, or that only rounding keeps from being so."""
        precision, right = self.precision, self.right
        if (layer := self._first_wrong(arrays, 1.0)) is None:
            limit = SMALLEST_JUDGED * precision.unit
            small = [i + 1 for i, array in enumerate(right) if 0 < size_of(array) < limit]
            if not small:
                return Verdict(True, None, None, f"{self.name} is right in every layer.")
            size = size_of(right[small[-1] - 1])
            reason = (
                f"its numbers are at most {size:.1e}, so these decimals are too coarse to judge"
            )
            return self._undecided(small[-1], f"{reason}. Give more of them")
        seen = decimals_in(arrays)
        if (
            not precision.unit
            and seen
            and Precision(0, 10.0**-seen).worst_gap(arrays, right, 1) <= 1
        ):
            return self._undecided(layer, f"it fits if rounded. Pass decimals={seen}")
        near = Precision(max(NEAR_RTOL, precision.rtol), NEAR_ALLOWANCES * precision.unit)
        if near.worst_gap(arrays, right, 1.0) <= 1:
            gap = size_of(arrays[layer - 1] - right[layer - 1])
            reason = f"it is off by {gap:.1e}, which may be rounding on the way"
            return self._undecided(layer, f"{reason}. Carry more digits, or raise rtol")
        return None

    def _first_wrong(self, arrays: list[Array], factor: float) -> int | None:
        gaps = (self.precision.gap(u, factor * v) for u, v in zip(arrays, self.right, strict=True))
        return max((i + 1 for i, gap in enumerate(gaps) if gap > 1), default=None)

    def _early_update(self, arrays: list[Array], factor: float) -> Iterator[Mistake]:
        """The rate is unknown, but the last hidden layer's numbers are linear in it."""
        if len(arrays) > 1:
            still, moved = (
                self._numbers(mistakes.updated_early(self.signals, r))[-2] for r in (0, 1)
            )
            rate = self.precision.best_factor(
                [arrays[-2] - factor * still], [factor * (moved - still)]
            )
            text = (
                f"The weights were updated (at a rate near {abs(rate / factor):.2g}) before δ was "
                "sent back through them. Finish every δ first."
            )
            yield Mistake("updated_weights", text, mistakes.updated_early(self.signals, rate), 1)

    def _numbers(self, numbers: mistakes.Numbers) -> list[Array]:
        return self._laid_out(numbers[self.kind])

    def _matches(self, readings: list[Reading]) -> Iterator[tuple[int, Reading, Mistake, float]]:
        """Each account that fits the numbers, with how far-fetched it is."""
        precision, usual = self.precision, mistakes.factors(self.signals)
        fixed = [Mistake("", "", {}), *mistakes.fixed_mistakes(self.signals)]
        for reading in readings:
            arrays = reading.arrays
            at_output = self._output_factor(arrays)
            for mistake in (*fixed, *self._early_update(arrays, at_output)):
                expected = self._numbers(mistake.numbers) if mistake.code else self.right
                best = precision.best_factor(arrays, expected)
                nearest = min(usual, key=lambda factor: abs(factor - best))
                for factor, is_free in ((1.0, False), (nearest, False), (best, True)):
                    fitted = mistake.fitted + is_free
                    if factor and precision.worst_gap(arrays, expected, factor) <= 1:
                        # A fitted rate acts on the hidden layers, so only they can confirm it.
                        witnesses = arrays[:-1] if mistake.fitted else arrays
                        if not fitted or precision.digits(witnesses, 1) >= DIGITS_OF_EVIDENCE:
                            slips = len(reading.slips) + bool(mistake.code) + (factor != 1)
                            yield slips + 2 * fitted, reading, mistake, factor
                        break

    def _output_factor(self, arrays: list[Array]) -> float:
        """The constant that the output layer is off by, or 1 if it is not just that."""
        last, right = arrays[-1:], self.right[-1:]
        best = self.precision.best_factor(last, right)
        options = sorted(mistakes.factors(self.signals), key=lambda c: (c != 1, abs(c - best)))[:2]
        if self.precision.digits(last, 1) >= DIGITS_OF_EVIDENCE:
            options.append(best)
        return next((c for c in options if self.precision.worst_gap(last, right, c) <= 1), 1.0)

    def _diagnosis(self, readings: list[Reading]) -> Verdict:
        matches = sorted(self._matches(readings), key=lambda match: match[0])
        if not matches:
            return self._unexplained(readings[0])
        accounts = [self._account(*match[1:]) for match in matches if match[0] == matches[0][0]]
        others = {v.mistake: v.text for v in accounts if v.mistake != accounts[0].mistake}
        if not others:
            return accounts[0]
        texts = " Or else: ".join([accounts[0].text, *others.values()])
        text = f"These numbers are too few or too coarse to tell the causes apart. {texts}"
        return Verdict(False, accounts[0].layer, None, text)

    def _account(self, reading: Reading, mistake: Mistake, factor: float) -> Verdict:
        codes, lines = [code for code, _ in reading.slips], [text for _, text in reading.slips]
        if _TRANSPOSED in reading.slips:
            layout = "one sample a column" if self.in_columns else "one sample a row; see samples="
            lines.append(
                f"{self.name} has {layout}." if self.kind in PER_SAMPLE else "∂E/∂W is (out, in)."
            )
        if factor != 1:
            unusual = "constant_factor", "perhaps a learning rate, or another loss"
            code, why = mistakes.factors(self.signals).get(factor, unusual)
            codes.append(code)
            lines.append(f"{self.name} is {factor:.4g} times the right one in all layers: {why}.")
        layer = self._first_wrong(reading.arrays, factor) if mistake.code else None
        if layer is not None:
            codes.insert(0, mistake.code)
            lines += [self._wrong_layer(reading.arrays, factor, layer), mistake.text]
        elif not codes:
            return self._undecided(len(self.right), "it fits if rounded. Pass decimals=")
        else:
            lines.append(f"Apart from that, {self.name} is right.")
        return Verdict(False, layer or len(self.right), codes[0], " ".join(lines))

    def _wrong_layer(self, arrays: list[Array], factor: float, layer: int) -> str:
        start = "With that divided out, the" if factor != 1 else "The"
        found = likeness(arrays[layer - 1] / factor, self.right[layer - 1])
        return f"{start} first wrong {self.name} from the output is layer {layer}'s ({found})."

    def _unexplained(self, reading: Reading) -> Verdict:
        arrays, lines = reading.arrays, [text for _, text in reading.slips]
        factor = self._output_factor(arrays)
        if self._first_wrong(arrays, factor) is None or not factor:
            factor = 1.0
        if factor != 1:
            why = mistakes.factors(self.signals).get(factor, ("", "a constant"))[1]
            lines.append(
                f"The output layer's {self.name} is {factor:.4g} times the right one: {why}."
            )
        layer = self._first_wrong(arrays, factor) or len(arrays)
        lines.append(self._wrong_layer(arrays, factor, layer))
        given, right = arrays[layer - 1], factor * self.right[layer - 1]
        if self.precision.gap(-given, right) <= 1:
            code, cause = "flipped_sign", "Its sign is flipped."
        elif given.shape == given.T.shape and self.precision.gap(given.T, right) <= 1:
            code, cause = "transposed_gradient", "It is transposed."
        else:
            code, cause = None, "No known mistake explains it, so the check cannot name the cause."
        return Verdict(False, layer, code, " ".join([*lines, cause]))
