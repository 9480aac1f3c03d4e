"""How far a right answer may lie from the engine's: by rounding."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from ..ops import Kind
from .answers import Answer
from .graph import Graph
from .nodes import Array, Gradients, Node, size_of
from .replay import Rules, Step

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

    def closeness(self, gap: Any) -> int:
        size = size_of(gap)
        return next((level for level, most in enumerate(self) if size <= most), APART)


class Leeway:
    """`unit` is the worth of the last decimal that was stated, and `seen` counts those seen."""

    def __init__(
        self, graph: Graph, answers: Sequence[Answer], rtol: float, decimals: int | None
    ) -> None:
        self._graph, self._answers, self._spread = graph, answers, cache(self._rounding)
        is_float32 = graph.is_float32 or any(answer.is_float32 for answer in answers)
        self._eps = float(np.finfo(np.float32 if is_float32 else np.float64).eps)
        self._rtol = max(rtol, FLOAT32_RTOL) if is_float32 else rtol
        self.unit = 0.0 if decimals is None else 10.0**-decimals
        self.is_coarse = is_float32 or decimals is not None

    @cached_property
    def _shown(self) -> dict[Answer, int]:
        return {x: count for x in self._answers if (count := _decimals_in(x.given))}

    @cached_property
    def seen(self) -> int:
        return max(self._shown.values(), default=0)

    @cached_property
    def rounded(self) -> set[Answer]:
        """Numbers such as 6 or 0.25 are short without rounding, if the right ones are as short."""
        return {x for x, count in self._shown.items() if (_decimals_in(x.truth) or 99) > count}

    def _rounding(self, answer: Answer, unit: float) -> float:
        """What rounding to this `unit` at every step does, or else what floats leave of terms that
        cancel, as a bias's do before a normalisation."""
        graph, errors = self._graph, (0.0, unit / 2) if unit else (self._eps, 0.0)
        passes = int(np.clip(0.02 / graph.seconds, 3, 11)) if unit else 3
        if errors not in graph.blurred:
            rng = np.random.default_rng(0)
            found = [graph.replay(_blurring(graph, rng, *errors)) for _ in range(passes)]
            graph.blurred[errors] = [graph.replay(), *found]
        exact, *blurred = map(answer.gather, graph.blurred[errors])
        gaps = np.sort(np.nan_to_num(abs(np.array(blurred) - exact), posinf=0.0), axis=0)
        if unit:  # the middle pass, since a rounded probability near 0 throws a few far out
            return SPREADS_OF_DECIMALS * size_of(gaps[passes // 2])
        return SPREADS_OF_FLOATS * size_of(gaps[-1]) + 1e-300

    def is_right(self, answer: Answer, expected: Array) -> bool:
        """Whether its numbers agree as closely as the caller asked."""
        size, gap = size_of(expected), size_of(expected - answer.numbers)
        allowed = self._rtol * size + self.unit
        return size < np.inf and (gap <= allowed or gap <= allowed + self._spread(answer, 0.0))

    def allowances(self, answer: Answer, expected: Array) -> Allowances:
        unit = self.unit or (10.0**-self.seen if answer in self.rounded else 0.0)
        noise, carried = self._spread(answer, 0.0), unit and self._spread(answer, unit)
        size = size_of(expected)
        # A whole unit, since work on paper also rounds on the way.
        return Allowances(
            noise + self._rtol * size + self.unit,
            noise + max(self._rtol, FLOAT32_RTOL) * size + unit,
            noise + max(self._rtol, NEAR_RTOL) * size + max(NEAR_UNITS * unit, carried),
        )

    def closeness(self, answer: Answer, expected: Array, given: Array | None = None) -> int:
        """Of its own numbers, or else of those that are `given` for it."""
        if given is None and self.is_right(answer, expected):  # which spares the work on rounding
            return STRICT
        gap = expected - (answer.numbers if given is None else given)
        is_finite = np.isfinite(expected).all()
        return self.allowances(answer, expected).closeness(gap) if is_finite else APART

    def fits(self, answer: Answer, gradients: Gradients) -> bool:
        return self.closeness(answer, answer.gather(gradients)) < APART

    def is_too_coarse(self, answer: Answer, expected: Array) -> bool:
        return SMALLEST_JUDGED * self.unit > size_of(expected) > self._spread(answer, 0.0)


def _blurring(graph: Graph, rng: np.random.Generator, relative: float, absolute: float) -> Rules:
    """Rules by which every step errs a little, forwards and backwards."""

    def error(x: Any) -> Any:
        return (absolute + relative * abs(x)) * rng.uniform(-1, 1, np.shape(x))

    def rule(step: Step) -> Any:
        user = step.edge.user
        chooses = user.op.kind is Kind.EXTREME or user.does("abs", "where") or not user.op.is_pure
        share = step.usual() if chooses else step.at(values)
        # People take these slopes from the output, and 1 − a keeps few digits in the tails.
        is_squashing = user.does("sigmoid", "tanh")
        return share + error(share) + (step.g * error(step.out) if is_squashing else 0)

    values: dict[Node, Any] = {}
    for node in (x for x in graph.computed if not x.is_joint):
        args = [values.get(x, x.data) for x in node.inputs]
        value = node.op.compute(args, node.params) if node.op.is_pure else node.data
        values[node] = value + error(value)
    return {edge: rule for node in values for edge in node.edges}


def _decimals_in(given: Array | None) -> int | None:
    """The decimals to which the numbers seem to have been rounded, if they do."""
    some = np.zeros(0) if given is None else given[given != 0][:200]
    if not 0 < size_of(some) <= 1e9:  # larger floats have few decimals anyway
        return None
    return next((n for n in range(2, 11) if np.allclose(some.round(n), some, 1e-13, 0)), None)
