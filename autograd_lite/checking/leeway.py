"""How far a right answer may lie from the engine's: by rounding."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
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
        self._graph, self._answers = graph, answers
        is_float32 = graph.is_float32 or any(answer.is_float32 for answer in answers)
        self._eps = float(np.finfo(np.float32 if is_float32 else np.float64).eps)
        self._rtol = max(rtol, FLOAT32_RTOL) if is_float32 else rtol
        self.unit = 0.0 if decimals is None else 10.0**-decimals
        self.is_coarse = is_float32 or decimals is not None
        self._spreads: dict[tuple[Answer, float], float] = {}

    @cached_property
    def _shown(self) -> dict[Answer, int]:
        counts = {answer: _decimals_in(answer.given) for answer in self._answers}
        return {answer: count for answer, count in counts.items() if count is not None}

    @cached_property
    def seen(self) -> int | None:
        return max(self._shown.values(), default=None)

    @cached_property
    def _rounded(self) -> set[Answer]:
        """Numbers such as 6 or 0.25 are short without rounding, if the right ones are as short."""
        right = {x: _decimals_in(x.gather(self._graph.truth)) or 99 for x in self._shown}
        return {answer for answer, count in self._shown.items() if right[answer] > count}

    def _spread(self, answer: Answer, unit: float = 0.0) -> float:
        """What rounding to this `unit` at every step does, or else what floats leave of terms that
        cancel, as a bias's do before a normalisation."""
        if (answer, unit) not in self._spreads:
            self._spreads[answer, unit] = (
                SPREADS_OF_DECIMALS * self._rounding.of_decimals(answer, unit)
                if unit
                else SPREADS_OF_FLOATS * self._rounding.of_floats(answer, self._eps) + 1e-300
            )
        return self._spreads[answer, unit]

    def is_right(self, answer: Answer, given: Array, expected: Array) -> bool:
        """Whether they agree as closely as the caller asked."""
        size, gap = size_of(expected), size_of(given - expected)
        allowed = self._rtol * size + self.unit
        return size < np.inf and (gap <= allowed or gap <= allowed + self._spread(answer))

    def allowances(self, answer: Answer, size: float) -> Allowances:
        """For `answer`, when the largest number that is expected has this `size`."""
        unit = self._unit_seen if self.unit or answer in self._rounded else 0.0
        noise, carried = self._spread(answer), unit and self._spread(answer, unit)
        # A whole unit, since work on paper also rounds on the way.
        return Allowances(
            noise + self._rtol * size + self.unit,
            noise + max(self._rtol, FLOAT32_RTOL) * size + unit,
            noise + max(self._rtol, NEAR_RTOL) * size + max(NEAR_UNITS * unit, carried),
        )

    def closeness(self, answer: Answer, given: Array, expected: Array) -> int:
        if self.is_right(answer, given, expected):
            return STRICT
        if not np.isfinite(size := size_of(expected)):
            return APART
        return self.allowances(answer, size).closeness(given, expected)

    def seems_rounded(self, answer: Answer) -> bool:
        """Whether it has few decimals, though the caller stated none."""
        return not self.unit and answer in self._rounded

    def is_too_coarse(self, answer: Answer, expected: Array) -> bool:
        size = size_of(expected)
        return size < SMALLEST_JUDGED * self.unit and size > self._spread(answer)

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
    if size_of(some) > 1e9:  # floats this large have few decimals anyway
        return None
    is_short = (np.allclose(some.round(n), some, 1e-13, 0) for n in range(2, 11))
    return next((n for n, fits in enumerate(is_short, start=2) if fits), None)
