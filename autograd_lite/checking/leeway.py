"""How far a right answer may lie from the engine's: by rounding, or at a kink."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .answers import Answer
from .graph import Graph, edges_of, seconds_for, size_of
from .replay import Array, Edge, Rule, Rules, Step, is_joint

FLOAT32_RTOL = 2e-5
# A gap of so few units of the last decimal, or so small a share, may be rounding carried along.
NEAR_UNITS, NEAR_RTOL = 3, 1e-4
# How many times the typical effect of rounding at every step is forgiven.
SPREADS_OF_DECIMALS, SPREADS_OF_FLOATS = 8, 20
SMALLEST_JUDGED = 5  # in units of the last decimal
# Rows whose rule depends on which side of something a number lies.
CHOOSING = ("relu", "abs", "maximum", "minimum", "max", "min", "where")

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


class Leeway:
    """`unit` is the worth of the last decimal that was stated, and `seen` of the last one seen."""

    def __init__(
        self, graph: Graph, answers: Sequence[Answer], rtol: float, decimals: int | None
    ) -> None:
        self._graph = graph
        is_float32 = graph.is_float32 or any(answer.is_float32 for answer in answers)
        self._eps = float(np.finfo(np.float32 if is_float32 else np.float64).eps)
        self._rtol = max(rtol, FLOAT32_RTOL) if is_float32 else rtol
        self.unit = 0.0 if decimals is None else 10.0**-decimals
        shown = {answer: _decimals_in(answer.given) for answer in answers}
        # Numbers such as 6 or 0.25 are short without rounding, if the right ones are as short.
        self._rounded = {
            answer
            for answer, count in shown.items()
            if count is not None and (_decimals_in(answer.gather(graph.truth)) or 99) > count
        }
        self.seen = max((count for count in shown.values() if count is not None), default=None)
        self._answered = [node for answer in answers for node in answer.nodes]

    def is_plainly_right(self, given: Array, expected: Array) -> bool:
        """The quick test, which most answers pass."""
        return size_of(given - expected) <= self._rtol * size_of(expected) + self.unit

    def noise(self, answer: Answer) -> float:
        """What floats leave of terms that cancel, as those of a bias before a normalisation do."""
        return SPREADS_OF_FLOATS * max(self._of_floats[node] for node in answer.nodes) + 1e-300

    def allowances(self, answer: Answer, size: float) -> Allowances:
        """For `answer`, when the largest number that is expected has this `size`."""
        unit = self._unit_seen if self.unit or answer in self._rounded else 0.0
        noise, carried = self.noise(answer), 0.0
        if unit:
            carried = SPREADS_OF_DECIMALS * max(self._of_decimals[node] for node in answer.nodes)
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
        return size < SMALLEST_JUDGED * self.unit and size > self.noise(answer)

    @property
    def _unit_seen(self) -> float:
        return self.unit or (0.0 if self.seen is None else 10.0**-self.seen)

    @cached_property
    def _of_floats(self) -> dict[Any, float]:
        return self._spreads(self._eps, 0.0, passes=3, rank=2)

    @cached_property
    def _of_decimals(self) -> dict[Any, float]:
        # The middle pass, since a rounded probability near 0 throws a few of them far out.
        passes = int(np.clip(0.02 / seconds_for(self._graph.order), 3, 11))
        return self._spreads(0.0, self._unit_seen / 2, passes, rank=passes // 2)

    def _spreads(
        self, relative: float, absolute: float, passes: int, rank: int
    ) -> dict[Any, float]:
        """Each answer's error of this `rank`, among passes in which every step errs by so much."""
        graph, rng = self._graph, np.random.default_rng(0)
        exact = graph.replay(graph.order, {})
        errors: dict[Any, list[Array]] = {node: [] for node in self._answered}
        for _ in range(passes):
            found = graph.replay(graph.order, {}, [_Blur(rng, relative, absolute).rules(graph)])
            for node, own in errors.items():
                own.append(np.nan_to_num(abs(found[node] - exact[node]), posinf=0.0))
        return {node: size_of(np.sort(own, axis=0)[rank]) for node, own in errors.items()}

    @cached_property
    def sides(self) -> list[Rules]:
        """If a number lies at a kink, where either slope will do: the rules for each side."""
        reach = max(self.unit / 2, 100 * self._eps)
        edges = [
            edge
            for node in self._graph.order
            if node.operation.name in CHOOSING and np.any(_at_kink(node, reach))
            for edge in edges_of(node)
        ]
        ways = (-1, 1) if edges else ()
        return [{edge: partial(_beside, edge, reach, way) for edge in edges} for way in ways]


class _Blur(NamedTuple):
    rng: np.random.Generator
    relative: float
    absolute: float

    def __call__(self, x: Any, scale: Any = None) -> Any:
        reach = self.absolute + self.relative * abs(x if scale is None else scale)
        return x + reach * self.rng.uniform(-1, 1, np.shape(x))

    def rules(self, graph: Graph) -> dict[Edge, Rule]:
        values: dict[Any, Any] = {}
        rules: dict[Edge, Rule] = {}
        for node in graph.computed:
            if is_joint(node):
                continue
            op, args = node.operation, [values.get(x, x.value) for x in node.parents]
            values[node] = self(op.compute(args, node.params) if op.is_pure else node.value)
            seen = {"out": values[node], "args": args}
            if op.name in CHOOSING or not op.is_pure:
                seen = {}
            rules |= dict.fromkeys(edges_of(node), partial(self._share, seen))
        return rules

    def _share(self, seen: dict[str, Any], step: Step) -> Any:
        share = self(step.usual(**seen))
        if step.op.name in ("sigmoid", "tanh"):
            # People take these slopes from the output, and 1 − a keeps few digits in the tails.
            return share + step.g * self(np.zeros(np.shape(step.g)), scale=step.out)
        return share


def _at_kink(node: Any, reach: float) -> Any:
    name, args = node.operation.name, [x.value for x in node.parents]
    if name in ("max", "min"):
        extreme = node.operation.forward(args[0], axis=node.params["axis"], keepdims=True)
        return (args[0] == extreme).sum() > node.value.size
    return abs(args[0] if len(args) == 1 else args[-2] - args[-1]) <= reach


def _beside(edge: Edge, reach: float, way: int, step: Step) -> Any:
    name, first = step.op.name, step.args[0]
    if name in ("max", "min"):
        # The first of the tied elements takes it all, or each of them does.
        wins, axes = step.usual(g=np.ones(step.out.shape)) != 0, step.params["axis"]
        if way < 0:
            places = np.where(wins, np.arange(wins.size).reshape(wins.shape), wins.size)
            wins = places == places.min(axis=axes, keepdims=True)
        return wins * step.g.reshape(wins.any(axis=axes, keepdims=True).shape)
    at_kink = _at_kink(edge.user, reach)
    if name == "where":
        return step.with_operand(0, np.where(at_kink, way > 0, first))
    args = [first + way * 3 * reach * at_kink, *step.args[1:]]
    return step.usual(args=args, out=step.op.forward(*args, **step.params))  # rules read both


def _decimals_in(given: Array | None) -> int | None:
    """The decimals to which the numbers seem to have been rounded, if they do."""
    if given is None or not given.any():
        return None
    some = given[given != 0][:200]
    is_short = (np.allclose(some.round(n), some, 1e-13, 0) for n in range(2, 11))
    return next((n for n, fits in enumerate(is_short, start=2) if fits), None)
