"""A program's gradients against the truth, on the given numbers and on further ones."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any

import numpy as np

from ..key import AnswerKey
from ..repair import Forbidden, Score
from ..repair.source import installed
from . import samples
from .losses import loss_alone
from .means import sample_axis
from .nodes import NodeRun, on_nodes
from .pairing import Input, answers_in, chosen, paired
from .program import Array, Broken, Program, Unreadable, floats, watching
from .state import State
from .truth import COARSE_RTOL, RTOL, Point, Probes, by_differences, by_nodes

SECONDS_FOR_DIFFERENCES, SLOW_ON_NODES, SLOW_RUN = 2.0, 0.25, 0.005
NEAR = 2e-2  # no guard changes a gradient by a larger share
Given = dict[Input, Any]  # an array in the input's shape, or whatever else was returned


class Case:
    """One set of numbers with its truth. It runs whatever code the program has at the time."""

    def __init__(
        self, exam: Exam, point: Point, truth: dict[Input, Any], run: NodeRun | None = None
    ) -> None:
        self.exam, self.point, self.truth, self.run = exam, point, truth, run
        self.has_kink = False
        self.by_convention: set[Input] = set()  # the answers that only a convention made right
        self._codes: list[Any] = []
        self._halfway: tuple[list[Any], State, Any, Any] | None = None

    def returned(self) -> Any:
        """What the backward pass gives. The forward pass runs again only if its code changed."""
        program = self.exam.program
        codes, before = [x.__code__ for x in self.exam.forward_functions], self._codes
        self._codes = codes
        if self._halfway is not None and self._halfway[0] == codes:
            _, state, out, rest = self._halfway
            state.restore()
        else:
            out, rest = program.start(self.point.leaves)
            if not self.point.gives(program.numbers(out)):
                raise Forbidden
            if codes == before and codes and program.backward is not None:
                self._halfway = codes, State(*program.roots, rest), out, rest
        return program.finish(out, rest, self.point.douts)

    def given(self) -> Given:
        return self.exam.read(self.returned(), self.point)

    def expected(self, x: Input) -> Array | None:
        numbers = self.truth[x].numbers
        return None if numbers is None else numbers / self.exam.divisor(x, self.point)

    def undivided(self, x: Input, given: Any) -> Any:
        return given * self.exam.divisor(x, self.point)

    def fits(self, x: Input, given: Any) -> bool:
        return isinstance(given, np.ndarray) and given.shape == np.shape(self.point.leaves[x.place])

    def agreement(self, x: Input, given: Any, *, is_quick: bool = False) -> Array:
        """Element by element. If it `is_quick`, only a near miss is tried on the conventions."""
        if not self.fits(x, given):
            return np.asarray(given is None and not self.truth[x].matters)
        rtol, given = COARSE_RTOL if self.exam.program.is_coarse else RTOL, self.undivided(x, given)
        agrees = np.asarray(self.truth[x].agrees(given, rtol))
        if agrees.all() or not self.truth[x].matters:
            return agrees
        if self.run is None:
            return np.asarray(agrees | self._is_guarded(x, given))
        may_be_far = not is_quick and (self.has_kink or self.exam.program.is_bounded)
        if not may_be_far and not self.truth[x].agrees(given, NEAR).all():
            return agrees
        if self.key.accepts({self.node(x): given}):
            self.by_convention.add(x)
            return np.asarray(True)
        return agrees

    def _is_guarded(self, x: Input, given: Array) -> bool:
        """With no graph, a guard as in `log(p + 1e-5)` can only be allowed for by its size."""
        return "log" in self.exam.program.state.names and self.truth[x].agrees(given, 1e-3).all()

    def node(self, x: Input) -> Any:
        assert self.run is not None
        return self.run.leaves[self.exam.wanted.index(x)]

    @cached_property
    def key(self) -> AnswerKey:
        """It knows what is allowed at ties, kinks and guards, as it does for `check`."""
        assert self.run is not None
        return AnswerKey(self.run.root, {x.name: self.node(x) for x in self.exam.wanted})

    def score(self, given: Given | None = None, *, is_quick: bool = False) -> Score:
        given = self.given() if given is None else given
        wrong, gaps, matches = set(), {}, 0
        for x, numbers in given.items():
            if (agrees := self.agreement(x, numbers, is_quick=is_quick)).all():
                continue
            wrong.add(x.name)
            if self.fits(x, numbers) and (expected := self.expected(x)) is not None:
                gaps[x.name] = expected - numbers
                matches += int(np.count_nonzero(agrees & (numbers != 0)))
            elif isinstance(numbers, np.ndarray):
                gaps[x.name] = -numbers  # it tells only whether a change reaches this answer
        return Score(frozenset(x.name for x in given) - wrong, frozenset(wrong), gaps, matches)


class Exam:
    """The truth comes from the code that the program has now, whatever it is given later."""

    def __init__(self, program: Program, wrt: Any, mean_in_weights: bool, seed: int) -> None:
        self.program, self.rng = program, np.random.default_rng([seed, 0x6A09E667])
        self._is_listed = wrt is not None
        self._own_codes = {x: x.__code__ for x in program.state.functions}
        self._codes, self._is_slow = dict(self._own_codes), False
        self.no_nodes: Exception | None = None  # why central differences serve
        self.unjudged: list[str] = []
        self.unanswered: list[Input] = []
        if program.backward is None:
            self._codes |= loss_alone(program)
        ran: set[Any] = set()
        with self.forward_only():
            try:
                self.point = watching(
                    lambda: Point(program, program.leaves, self.rng), lambda at: ran.add(at.f_code)
                )
            except (Exception, SystemExit) as error:
                raise Broken(error) from None
            self.forward_functions = [x for x in program.state.functions if x.__code__ in ran]
        self._choose(wrt)
        self._mean = sample_axis(program, self.wanted) if mean_in_weights else (0, set())

    def forward_only(self) -> AbstractContextManager[None]:
        return installed(self._codes)

    def _choose(self, wrt: Any) -> None:
        """Settle which inputs get a gradient, so that a changed program cannot answer fewer."""
        program = self.program
        arrays = [x for x in program.inputs if x.is_array]
        self.wanted = (arrays or program.inputs) if wrt is None else chosen(program.inputs, wrt)
        self._labels: dict[Input, Any] | None = None
        self._to_floats = not any(x.is_array for x in self.wanted)
        try:
            out, rest = program.start(program.leaves)
            answers = answers_in(
                program.finish(out, rest, self.point.douts), to_floats=self._to_floats
            )
        except (Exception, SystemExit):
            return  # it is reported when the gradients are asked for
        if wrt is None:
            is_named = any(isinstance(x.label, str) for x in answers)
            if sum(x.numbers is not None for x in answers) > len(arrays) or is_named:
                spare = sum(np.size(x.numbers) == 1 for x in answers if x.numbers is not None)
                spare -= sum(program.leaves[x.place].size == 1 for x in arrays)
                numbers = [x for x in program.inputs if not x.is_array]
                self.wanted = sorted(arrays + (numbers if is_named else numbers[: max(spare, 0)]))
        self._labels = self._pair(answers)
        labels = self._labels.values()
        self.unjudged = [
            repr(x.label) if isinstance(x.label, str) else f"result {x.label + 1}"
            for x in answers
            if x.label not in labels and x.numbers is not None
        ]
        self.unanswered = [x for x in self.wanted if x not in self._labels and x.is_array]
        self.wanted = [x for x in self.wanted if x in self._labels or self._is_due(x, self._labels)]

    def _pair(self, answers: Sequence[Any]) -> dict[Input, Any]:
        shapes = {x: np.shape(self.program.leaves[x.place]) for x in self.wanted}
        return paired(answers, self.wanted, shapes)

    def _is_due(self, x: Input, labels: dict[Input, Any]) -> bool:
        """Whether it is a fault to give no gradient for `x`, if the output depends on it."""
        if self._is_listed or not labels:
            return self._is_listed or x == self.wanted[0]
        if x.is_nested or not x.is_array:
            return x.is_array and any(other.argument == x.argument for other in labels)
        is_loss = self.program.backward is None or all(out.size == 1 for out in self.point.outs)
        numbers = self.program.leaves[x.place]
        is_mask = set(np.unique(numbers)) == {0, 1}
        return not (is_loss or is_mask or any(isinstance(key, str) for key in labels.values()))

    def due(self) -> list[Input]:
        """The inputs that are marked if the program crashes."""
        if self._labels is not None or self._is_listed:
            return self.wanted
        return [
            x for x in self.wanted if x == self.wanted[0] or self._is_due(x, {self.wanted[0]: 0})
        ]

    def read(self, returned: Any, point: Point) -> Given:
        answers = answers_in(returned, to_floats=self._to_floats)
        labels = self._pair(answers) if self._labels is None else self._labels
        by_label, given = dict(answers), {}
        for x in self.wanted:
            if x in labels or self._labels is not None or self._is_due(x, labels):
                numbers = by_label.get(labels.get(x, ""))
                self.program.is_coarse |= getattr(numbers, "dtype", None) == np.float32
                given[x] = _fitted(numbers, np.shape(point.leaves[x.place]))
        return given

    def divisor(self, x: Input, point: Point) -> int:
        axis, weights = self._mean
        return int(point.outs[0].shape[axis]) if x in weights else 1

    @cached_property
    def first(self) -> Case:
        """The given numbers."""
        return self._case(self.point, in_full=True)

    @cached_property
    def further(self) -> list[Case]:
        return [case for case in (self.fresh(), self.fresh()) if case is not None]

    def varied(self) -> list[Input]:
        """The inputs that get other numbers: those that are known to have a gradient."""
        if self._labels is None and not self._is_listed:
            return self.program.without_masks(self.wanted) or self.wanted[:1]
        return [x for x in self.wanted if self._is_listed or x in (self._labels or ())]

    def _further_point(self) -> Point | None:
        varied = self.varied() or self.wanted
        for is_near in (False, True, True):
            leaves = samples.further(self.program, varied, self.rng, is_near=is_near)
            with suppress(Exception), self.forward_only():
                if (point := Point(self.program, leaves, self.rng)).is_finite:
                    return point
        return None

    def fresh(self) -> Case | None:
        """Further numbers, if any can be found that the forward pass takes."""
        point = self._further_point()
        return None if point is None else self._case(point, in_full=False)

    def _probed(self, point: Point) -> Case:
        return Case(self, point, {x: Probes(point, x, self.rng) for x in self.wanted})

    def _right(self, case: Case) -> frozenset[str] | None:
        """The answers that the person's own code gets right, or None if it crashes."""
        with suppress(Exception, SystemExit), installed(self._own_codes):
            return case.score(is_quick=True).right
        return None

    def variations(self, case: Case) -> list[Case]:
        """Other sizes and settings, as far as what is right for `case` stays right."""
        found, right = [], self._right(case)
        with self.forward_only():
            for leaves in samples.variations(self.program, case.point.leaves, self.rng):
                with suppress(Exception):
                    other = self._probed(Point(self.program, leaves, self.rng))
                    found += [other] * (not right or (self._right(other) or set()) >= right)
        return found

    def quicker(self, case: Case) -> Case:
        """A case that goes wrong as `case` does, and is cheap to run thousands of times."""
        start, leaves = time.process_time(), case.point.leaves
        with suppress(Exception, SystemExit):
            case.returned()
        is_slow = time.process_time() - start > SLOW_RUN
        if not is_slow and (case.run or self.no_nodes):
            return case
        shapes = self._fitting(leaves)
        with self.forward_only():
            if is_slow:
                leaves = samples.smaller(self.program, leaves, lambda x: self._fitting(x) == shapes)
            small = self._case(Point(self.program, leaves, self.rng), in_full=True)
        if self._right(small) == self._right(case):
            return small
        with self.forward_only():
            return self._case(case.point, in_full=True)

    def _fitting(self, leaves: Any) -> set[Input] | None:
        """The answers that have their right shape, or None if the person's own code crashes."""
        with suppress(Exception, SystemExit):
            with self.forward_only():
                case = Case(self, Point(self.program, leaves, self.rng), {})
            with installed(self._own_codes):
                return {x for x, given in case.given().items() if case.fits(x, given)}
        return None

    def _case(self, point: Point, *, in_full: bool) -> Case:
        """Unless it is wanted `in_full`, probes serve where more would be slow."""
        with self.forward_only():
            start = time.process_time()
            if self.no_nodes is None and (in_full or not self._is_slow):
                try:
                    case = self._on_nodes(point)
                except Exception as error:
                    self.no_nodes = error
                else:
                    self._is_slow = time.process_time() - start > SLOW_ON_NODES
                    return case
            start, case = time.process_time(), self._probed(point)
            seconds = (time.process_time() - start) / (2 * len(self.wanted))
            count = sum(np.size(point.leaves[x.place]) for x in self.wanted)
            if seconds * count < SECONDS_FOR_DIFFERENCES * (1 if in_full else 0.1):
                return Case(self, point, {x: by_differences(point, x) for x in self.wanted})
            return case

    def _on_nodes(self, point: Point) -> Case:
        """Differences vouch for the graph. If a tie could mislead them, other numbers decide."""
        run = on_nodes(self.program, point.leaves, self.wanted, point.douts)
        truth = by_nodes(point, self.wanted, run)
        rtol = 1e-2 if self.program.is_coarse else 10 * RTOL
        case = Case(self, point, truth, run)
        for x, gradient in truth.items():
            probes = Probes(point, x, self.rng)
            case.has_kink |= probes.doubt > 1e-4 * np.linalg.norm(gradient.numbers)
            if not probes.agrees(gradient.numbers, rtol):
                if point is not self.point or not (other := self._further_point()):
                    raise ArithmeticError(f"a path from {x.name} to the output leaves the graph")
                self._on_nodes(other)
                case.has_kink = True
                break
        return case


def _fitted(numbers: Any, shape: tuple[int, ...]) -> Any:
    """An answer as an array. Axes of length 1 may come and go, as for a `db` of (1, n)."""
    try:
        array = floats(numbers, "")
    except (Unreadable, ValueError):
        return numbers
    is_alike = array.shape == shape or array.squeeze().shape == tuple(n for n in shape if n != 1)
    return array.reshape(shape) if is_alike else array
