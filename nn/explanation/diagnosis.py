"""Find the simplest known mistake, with a constant factor or without, that gives wrong numbers."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from . import mistakes
from .comparison import Precision, likeness
from .mistakes import Mistake
from .signals import PER_SAMPLE, Array, Signals
from .verdict import Verdict

NAMES = {"delta": "δ", "a_grad": "∂E/∂a", "weight_grad": "∂E/∂W", "bias_grad": "∂E/∂b"}
DIGITS_OF_EVIDENCE = 2  # a match that explains fewer could be chance
UNSURE = 99  # how far-fetched such a match counts as


class Reading(NamedTuple):
    """One way to take the user's arrays: in order or not, and transposed or not."""

    arrays: list[Array]
    slips: tuple[tuple[str, str], ...]


REVERSED = "reversed_layers", "The layers are in reverse order: the first layer comes first."
TRANSPOSED = "transposed_gradient", "The arrays are transposed."


class Quantity:
    """One kind of numbers, such as δ, with its `right` arrays."""

    def __init__(self, signals: Signals, kind: str, in_columns: bool) -> None:
        self.signals, self.kind, self.name = signals, kind, NAMES[kind]
        self.in_columns = in_columns and kind in PER_SAMPLE
        self.right = self.laid_out([getattr(layer, kind) for layer in signals.layers])

    def laid_out(self, arrays: list[Array]) -> list[Array]:
        """Our arrays as the user is asked to give them, with one sample's as a vector."""
        arrays = [np.asarray(array, float) for array in arrays]
        if self.kind in PER_SAMPLE:
            arrays = [a.ravel() if len(a) == 1 else a.T if self.in_columns else a for a in arrays]
        return arrays


class Diagnosis:
    def __init__(self, quantity: Quantity, precision: Precision) -> None:
        self.quantity, self.precision, self.signals = quantity, precision, quantity.signals
        self.kind, self.name, self.right = quantity.kind, quantity.name, quantity.right
        self.usual = mistakes.factors(self.signals)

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
        return self.quantity.laid_out(numbers[self.kind])

    def _matches(self, readings: list[Reading]) -> Iterator[tuple[int, Reading, Mistake, float]]:
        """Each account that fits the numbers, with how far-fetched it is."""
        precision = self.precision
        fixed = [Mistake("", "", {}), *mistakes.fixed_mistakes(self.signals)]
        for reading in readings:
            arrays = reading.arrays
            at_output = self._output_factor(arrays)
            for mistake in (*fixed, *self._early_update(arrays, at_output)):
                expected = self._numbers(mistake.numbers) if mistake.code else self.right
                best = precision.best_factor(arrays, expected)
                nearest = min(self.usual, key=lambda factor: abs(factor - best))
                for factor, is_free in ((1.0, False), (nearest, False), (best, True)):
                    fitted = mistake.fitted + is_free
                    if factor and precision.worst_gap(arrays, expected, factor) <= 1:
                        slips = len(reading.slips) + bool(mistake.code) + (factor != 1)
                        # A fitted rate acts on the hidden layers, so only they can confirm it.
                        digits = precision.digits(arrays[:-1] if mistake.fitted else arrays)
                        is_sure = not fitted or digits >= min(
                            slips + mistake.fitted, DIGITS_OF_EVIDENCE
                        )
                        yield slips + 2 * fitted if is_sure else UNSURE, reading, mistake, factor
                        break

    def _output_factor(self, arrays: list[Array]) -> float:
        """The constant that the output layer is off by, or 1 if it is not just that."""
        last, right = arrays[-1:], self.right[-1:]
        best = self.precision.best_factor(last, right)
        options = sorted(self.usual, key=lambda c: (c != 1, abs(c - best)))[:2]
        if self.precision.digits(last) >= DIGITS_OF_EVIDENCE:
            options.append(best)
        return next((c for c in options if self.precision.worst_gap(last, right, c) <= 1), 1.0)

    def of(self, readings: list[Reading]) -> Verdict | None:
        """The simplest account of the numbers, or None if they are right at this precision."""
        matches = sorted(self._matches(readings), key=lambda match: match[0])
        if not matches or matches[0][0] == UNSURE:
            verdict = self._unexplained(readings[0])
            if not matches or verdict.mistake:
                return verdict
            _, _, mistake, factor = min(matches, key=lambda match: bool(match[2].code))
            guess = mistake.text or f"All layers are about {factor:.2g} times the right ones."
            doubt = "The numbers are too few or too coarse to confirm this guess:"
            return dataclasses.replace(verdict, text=f"{verdict.text} {doubt} {guess}")
        if matches[0][0] == 0:
            return None
        accounts = [self._account(*match[1:]) for match in matches if match[0] == matches[0][0]]
        others = {v.mistake: v.text for v in accounts if v.mistake != accounts[0].mistake}
        if not others:
            return accounts[0]
        texts = " Or else: ".join([accounts[0].text, *others.values()])
        text = f"These numbers are too few or too coarse to tell the causes apart. {texts}"
        return Verdict(False, accounts[0].layer, None, text)

    def _account(self, reading: Reading, mistake: Mistake, factor: float) -> Verdict:
        codes, lines = [code for code, _ in reading.slips], [text for _, text in reading.slips]
        if TRANSPOSED in reading.slips:
            layout = (
                "one sample a column"
                if self.quantity.in_columns
                else "one sample a row; see samples="
            )
            lines.append(
                f"{self.name} has {layout}." if self.kind in PER_SAMPLE else "∂E/∂W is (out, in)."
            )
        if factor != 1:
            unusual = "constant_factor", "perhaps a learning rate, or another loss"
            code, why = self.usual.get(factor, unusual)
            codes.append(code)
            lines.append(f"{self.name} is {factor:.4g} times the right one in all layers: {why}.")
        layer = self.precision.first_wrong(reading.arrays, self.right, factor)
        if mistake.code and layer is not None:
            codes.insert(0, mistake.code)
            lines += [self._wrong_layer(reading.arrays, factor, layer), mistake.text]
        else:
            lines.append(f"Apart from that, {self.name} is right.")
        return Verdict(False, layer or len(self.right), next(iter(codes), None), " ".join(lines))

    def _wrong_layer(self, arrays: list[Array], factor: float, layer: int) -> str:
        start = "With that divided out, the" if factor != 1 else "The"
        found = likeness(arrays[layer - 1] / factor, self.right[layer - 1])
        return f"{start} first wrong {self.name} from the output is layer {layer}'s ({found})."

    def _unexplained(self, reading: Reading) -> Verdict:
        arrays, lines = reading.arrays, [text for _, text in reading.slips]
        factor = self._output_factor(arrays)
        if self.precision.first_wrong(arrays, self.right, factor) is None or not factor:
            factor = 1.0
        if factor != 1:
            why = self.usual.get(factor, ("", "a constant"))[1]
            lines.append(
                f"The output layer's {self.name} is {factor:.4g} times the right one: {why}."
            )
        layer = self.precision.first_wrong(arrays, self.right, factor) or len(arrays)
        lines.append(self._wrong_layer(arrays, factor, layer))
        given, right = arrays[layer - 1], factor * self.right[layer - 1]
        if self.precision.gap(-given, right) <= 1:
            code, cause = "flipped_sign", "Its sign is flipped."
        elif given.shape == given.T.shape and self.precision.gap(given.T, right) <= 1:
            code, cause = "transposed_gradient", "It is transposed."
        else:
            code, cause = None, "The check cannot name the cause."
        return Verdict(False, layer, code, " ".join([*lines, cause]))
