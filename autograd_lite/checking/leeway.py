"""How far a right answer may lie from the engine's: by rounding."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..ops import Kind
from ..reading import Use
from .answers import Answer
from .graph import Graph, edges_of, size_of
from .replay import Array, Gradients, Rule, Step, is_joint

FLOAT32_RTOL = 2e-5
# A gap of so few units of the last decimal, or so small a share, may be rounding carried along.
NEAR_UNITS, NEAR_RTOL = 3, 1e-4
# How many times the typical effect of rounding at every step is forgiven.
SPREADS_OF_DECIMALS, SPREADS_OF_FLOATS = 8, 20
SMALLEST_JUDGED = 5  # in units of the last decimal

# How closely two arrays agree: as the caller asked, as the numbers seem to have been written down,
# as rounding at every step allows, or not at all.
STRICT, WRITTEN, CARRIED, APART = range(4)


class Allowances(NamedTuple):
    """The largest difference that counts as a match, at each closeness."""

    strict: float
    written: float
    carried: float

    def closeness(self, given: Array, expected: Array) -> int:
        gap = size_of(given - expected)
        return next((level for level, most in enumerate(self) if gap <= most), APART)


class Rounding:
    """How far each gradient moves when every step errs a little. It depends on the graph alone."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._passes: dict[tuple[float, float], list[Gradients]] = {}

    def of_floats(self, answer: Answer, eps: float) -> float:
        return self._spread(answer, (eps, 0.0), passes=3, rank=2)

    def of_decimals(self, answer: Answer, unit: float) -> float:
        # The middle pass, since a rounded probability near 0 throws a few of them far out.
        passes = int(np.clip(0.02 / self._graph.seconds, 3, 11))
        return self._spread(answer, (0.0, unit / 2), passes, rank=passes // 2)

    def _spread(self, answer: Answer, errors: tuple[float, float], passes: int, rank: int) -> float:
        """The error of this `rank`, among passes with these relative and absolute `errors`."""
        graph = self._graph
        if errors not in self._passes:
            blur = _Blur(np.random.default_rng(0), *errors)
            found = [graph.replay(graph.order, {}, [blur.rules(graph)]) for _ in range(passes)]
            self._passes[errors] = [graph.replay(graph.order, {}), *found]
        exact, *blurred = map(answer.gather, self._passes[errors])
        gaps = np.nan_to_num(abs(np.array(blurred) - exact), posinf=0.0)
        return size_of(np.sort(gaps, axis=0)[rank])


class Leeway:
    """`unit` is the worth of the last decimal that was stated, and `seen` of the last one seen."""

    def __init__(
        self,
        graph: Graph,
        rounding: Rounding,
        answers: Sequence[Answer],
        rtol: float,
        decimals: int | None,
    ) -> None:
        self._rounding = rounding
        self._spreads: dict[Answer, tuple[float, float]] = {}
        is_float32 = graph.is_float32 or any(answer.is_float32 for answer in answers)
        self._eps = float(np.finfo(np.float32 if is_float32 else np.float64).eps)
        self._rtol = max(rtol, FLOAT32_RTOL) if is_float32 else rtol
        self.unit = 0.0 if decimals is None else 10.0**-decimals
        self.is_coarse = is_float32 or decimals is not None
        shown = {answer: _decimals_in(answer.given) for answer in answers}
        # Numbers such as 6 or 0.25 are short without rounding, if the right ones are as short.
        self._rounded = {
            answer
            for answer, count in shown.items()
            if count is not None and (_decimals_in(answer.gather(graph.truth)) or 99) > count
        }
        self.seen = max((count for count in shown.values() if count is not None), default=None)

    def is_plainly_right(self, given: Array, expected: Array) -> bool:
        """The quick test, which most answers pass."""
        return size_of(given - expected) <= self._rtol * size_of(expected) + self.unit

    def allowances(self, answer: Answer, size: float) -> Allowances:
        """For `answer`, when the largest number that is expected has this `size`."""
        unit = self._unit_seen if self.unit or answer in self._rounded else 0.0
        if answer not in self._spreads:
            # Floats leave something of terms that cancel, as a bias's do before a normalisation.
            noise = SPREADS_OF_FLOATS * self._rounding.of_floats(answer, self._eps) + 1e-300
            carried = unit and SPREADS_OF_DECIMALS * self._rounding.of_decimals(answer, unit)
            self._spreads[answer] = noise, carried
        noise, carried = self._spreads[answer]
        # A whole unit, since work on paper also rounds on the way.
        return Allowances(
            noise + self._rtol * size + self.unit,
            noise + max(self._rtol, FLOAT32_RTOL) * size + unit,
            noise + max(self._rtol, NEAR_RTOL) * size + max(NEAR_UNITS * unit, carried),
        )

    def closeness(self, answer: Answer, given: Array, expected: Array) -> int:
        if self.is_plainly_right(given, expected) and np.isfinite(expected).all():
            return STRICT
        if not np.isfinite(size := size_of(expected)):
            return APART
        return self.allowances(answer, size).closeness(given, expected)

    def seems_rounded(self, answer: Answer) -> bool:
        """Whether it has few decimals, though the caller stated none."""
        return not self.unit and answer in self._rounded

    def is_too_coarse(self, answer: Answer, expected: Array) -> bool:
        size = size_of(expected)
        return (
            size < SMALLEST_JUDGED * self.unit
            and size > self.allowances(answer, 0).strict - self.unit
        )

    @property
    def _unit_seen(self) -> float:
        return self.unit or (0.0 if self.seen is None else 10.0**-self.seen)


class _Blur(NamedTuple):
    rng: np.random.Generator
    relative: float
    absolute: float

    def __call__(self, x: Any, scale: Any = None) -> Any:
        reach = self.absolute + self.relative * abs(x if scale is None else scale)
        return x + reach * self.rng.uniform(-1, 1, np.shape(x))

    def rules(self, graph: Graph) -> dict[Use, Rule]:
        values: dict[Any, Any] = {}
        rules: dict[Use, Rule] = {}
        for node in graph.computed:
            if is_joint(node):
                continue
            op, args = node.op, [values.get(x, x.data) for x in node.inputs]
            values[node] = self(op.compute(args, node.params) if op.is_pure else node.data)
            seen = {"out": values[node], "args": args}
            if op.kind is Kind.EXTREME or op.name in ("abs", "where") or not op.is_pure:
                seen = {}
            rules |= dict.fromkeys(edges_of(node), partial(self._share, seen))
        return rules

    def _share(self, seen: dict[str, Any], step: Step) -> Any:
        share = self(step.usual(**seen))
        if step.op.name in ("sigmoid", "tanh"):
            # People take these slopes from the output, and 1 − a keeps few digits in the tails.
            return share + step.g * self(np.zeros(np.shape(step.g)), scale=step.out)
        return share


def _decimals_in(given: Array | None) -> int | None:
    """The decimals to which the numbers seem to have been rounded, if they do."""
    if given is None or not given.any():
        return None
    some = given[given != 0][:200]
    is_short = (np.allclose(some.round(n), some, 1e-13, 0) for n in range(2, 11))
    return next((n for n, fits in enumerate(is_short, start=2) if fits), None)
