"""A program's gradients against the truth, on the given numbers and on further ones."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any

import numpy as np

from ..key import AnswerKey
from ..nodes import Array
from ..repair import Forbidden, Score
from ..repair.source import installed
from . import samples
from .means import sample_axis
from .nodes import NodeRun, on_nodes
from .pairing import Input, answers_in, paired
from .program import FAILURES, Program, Unreadable, floats, watching
from .state import State
from .truth import COARSE_RTOL, RTOL, Point, Probes, by_differences, by_nodes

SECONDS_FOR_DIFFERENCES, SLOW_ON_NODES, SLOW_RUN = 2.0, 0.25, 0.005
NEAR = 2e-2  # no guard changes a gradient by a larger share
Given = dict[Input, Any]  # an array in the input's shape, or whatever else was returned


class Case(Point):
    """One set of numbers with its `truth`. It runs whatever code the program has at the time."""

    def __init__(self, exam: Exam, leaves: Any) -> None:
        with exam.forward_only():
            super().__init__(exam.program, leaves, exam.rng)
        self.exam, self.truth, self.has_kink = exam, dict[Input, Any](), False
        self.run: NodeRun | None = None
        self.by_convention: set[Input] = set()  # the answers that only a convention made right
        self._codes: list[Any] = []
        self._halfway: tuple[list[Any], State, Any, Any] | None = None

    def returned(self) -> Any:
        """What the backward pass gives. The forward pass runs again only if its code changed."""
        program, before = self.program, self._codes
        codes = self._codes = [x.__code__ for x in self.exam.forward_functions]
        if self._halfway is not None and self._halfway[0] == codes:
            _, state, out, rest = self._halfway
            state.restore()
        else:
            out, rest = program.start(self.leaves)
            if not self.gives(program.numbers(out)):
                raise Forbidden
            if codes == before and codes and program.backward is not None:
                self._halfway = codes, State(*program.roots, rest), out, rest
        return program.finish(out, rest, self.douts)

    def given(self) -> Given:
        found = self.exam.read(self.returned())
        return {x: _fitted(numbers, np.shape(self.leaves[x.place])) for x, numbers in found.items()}

    def divisor(self, x: Input) -> int:
        axis, weights = self.exam.mean
        return int(self.outs[0].shape[axis]) if x in weights else 1

    def expected(self, x: Input) -> Array | None:
        return None if (numbers := self.truth[x].numbers) is None else numbers / self.divisor(x)

    def fits(self, x: Input, given: Any) -> bool:
        return isinstance(given, np.ndarray) and given.shape == np.shape(self.leaves[x.place])

    def _agreement(self, x: Input, given: Any, is_quick: bool) -> Any:
        """Element by element. If it `is_quick`, only a near miss is tried on the conventions."""
        program, truth = self.program, self.truth[x]
        if not self.fits(x, given):
            return given is None and not truth.matters
        given = given * self.divisor(x)
        agrees = truth.agrees(given, COARSE_RTOL if program.is_coarse else RTOL)
        if agrees.all() or not truth.matters:
            return agrees
        if self.run is None:  # so a guard as in `log(p + 1e-5)` can only be allowed for by its size
            return agrees | ("log" in program.state.names and truth.agrees(given, 1e-3).all())
        may_be_far = not is_quick and (self.has_kink or program.is_bounded)
        if (may_be_far or truth.agrees(given, NEAR).all()) and self._key.accepts({x.name: given}):
            self.by_convention.add(x)
            return True
        return agrees

    @cached_property
    def _key(self) -> AnswerKey:
        """It knows what is allowed at ties, kinks and guards, as it does for `check`."""
        assert self.run is not None
        return AnswerKey(self.run.root, self.run.names)

    def score(self, given: Given | None = None, *, is_quick: bool = False) -> Score:
        given = self.given() if given is None else given
        wrong, gaps, matches = set(), {}, 0
        for x, numbers in given.items():
            if np.all(agrees := self._agreement(x, numbers, is_quick)):
                continue
            wrong.add(x.name)
            if self.fits(x, numbers) and (expected := self.expected(x)) is not None:
                gaps[x.name] = expected - numbers
                matches += int(np.count_nonzero(agrees & (numbers != 0)))
            elif isinstance(numbers, np.ndarray):
                gaps[x.name] = -numbers  # it tells only whether a change reaches this answer
        return Score({x.name for x in given} - wrong, wrong, gaps, matches)

    def probed(self) -> Case:
        with self.exam.forward_only():
            self.truth = {x: Probes(self, x, self.exam.rng) for x in self.exam.wanted}
        return self

    def solved(self, *, in_full: bool) -> Case:
        """With its truth. Unless that is wanted `in_full`, probes serve where more is slow."""
        exam, start = self.exam, time.process_time()
        with exam.forward_only():
            if exam.no_nodes is None and (in_full or not exam.is_slow):
                try:
                    self._solve_on_nodes()
                    exam.is_slow = time.process_time() - start > SLOW_ON_NODES
                    return self
                except Exception as error:
                    exam.no_nodes = error
            start, _ = time.process_time(), self.probed()
            seconds = (time.process_time() - start) / (2 * len(exam.wanted))
            count = sum(np.size(self.leaves[x.place]) for x in exam.wanted)
            if seconds * count < SECONDS_FOR_DIFFERENCES * (1 if in_full else 0.1):
                self.truth = {x: by_differences(self, x) for x in exam.wanted}
        return self

    def _solve_on_nodes(self) -> None:
        """Differences vouch for the graph. If a tie could mislead them, other numbers decide."""
        exam = self.exam
        truth = by_nodes(self, run := on_nodes(self.program, self.leaves, exam.wanted, self.douts))
        for x, gradient in truth.items():
            probes = Probes(self, x, exam.rng)
            self.has_kink |= probes.doubts.max() > 1e-4 * np.linalg.norm(gradient.numbers)
            if not probes.agrees(gradient.numbers, 1e-2 if self.program.is_coarse else 10 * RTOL):
                if self is not exam.first or not (other := exam.other()):
                    raise ArithmeticError(f"a path from {x.name} to the output leaves the graph")
                other._solve_on_nodes()
                self.has_kink = True
                break
        self.truth, self.run = truth, run


class Exam:
    """The truth comes from the code that the program has now, whatever it is given later.

    To make one runs the forward pass on the given numbers, which are the `first` case.
    """

    def __init__(self, program: Program, seed: int) -> None:
        self.program, self.rng = program, np.random.default_rng([seed, 0x6A09E667])
        self._own_codes = {x: x.__code__ for x in program.state.functions}
        self._codes, self.is_slow, ran = self._own_codes | program.loss_alone(), False, set()
        self.no_nodes: Exception | None = None  # why central differences serve
        self.first = watching(lambda: Case(self, program.leaves), lambda at: ran.add(at.f_code))
        self.forward_functions = [x for x, code in self._codes.items() if code in ran]

    def forward_only(self) -> AbstractContextManager[None]:
        return installed(self._codes)

    def choose(self, listed: list[Input], mean_in_weights: bool) -> None:
        """Settle which inputs get a gradient, so that a changed program cannot answer fewer."""
        program, arrays = self.program, [x for x in self.program.inputs if x.is_array]
        self._listed, self.wanted = listed, listed or arrays or program.inputs
        self._to_floats = not any(x.is_array for x in self.wanted)
        self._labels: dict[Input, Any] | None = None
        self.unjudged, self.unanswered = list[str](), list[Input]()
        with suppress(*FAILURES):  # a crash is reported when the gradients are asked for
            returned = program.finish(*program.start(program.leaves), self.first.douts)
            self._choose_by(answers_in(returned, to_floats=self._to_floats), arrays)
        self.mean = sample_axis(program, self.wanted) if mean_in_weights else (0, set())

    def _choose_by(self, answers: dict[Any, Any], arrays: list[Input]) -> None:
        """A float gets a gradient if one comes by name, or if there is a number to spare."""
        given = {label: x for label, x in answers.items() if x is not None}
        is_named = any(isinstance(label, str) for label in answers)
        if not self._listed and (is_named or len(given) > len(arrays)):
            spare = sum(np.size(x) == 1 for x in given.values())
            spare -= sum(self.program.leaves[x.place].size == 1 for x in arrays)
            numbers = [x for x in self.program.inputs if not x.is_array]
            self.wanted = sorted(arrays + (numbers if is_named else numbers[: max(spare, 0)]))
        labels = self._labels = self._pair(answers)
        strangers = (x for x in given if x not in labels.values())
        self.unjudged = [repr(x) if isinstance(x, str) else f"result {x + 1}" for x in strangers]
        self.unanswered = [x for x in self.wanted if x not in labels and x.is_array]
        self.wanted = self._due(labels)

    def _pair(self, answers: dict[Any, Any]) -> dict[Input, Any]:
        return paired(answers, {x: np.shape(self.program.leaves[x.place]) for x in self.wanted})

    def _due(self, labels: dict[Input, Any]) -> list[Input]:
        """The inputs that are answered, and those for which it is a fault to give no gradient."""
        is_loss = self.program.backward is None or all(out.size == 1 for out in self.first.outs)
        may_leave_out = is_loss or any(isinstance(key, str) for key in labels.values())

        def is_due(x: Input) -> bool:
            if x.is_nested or not x.is_array:
                return x.is_array and any(other.argument == x.argument for other in labels)
            return not may_leave_out and set(np.unique(self.program.leaves[x.place])) != {0, 1}

        found = [x for x in self.wanted if x in labels or is_due(x)] if labels else self.wanted[:1]
        return self._listed or found

    def due(self) -> list[Input]:
        """The inputs that are marked if the program crashes."""
        return self._due({self.wanted[0]: 0}) if self._labels is None else self.wanted

    def read(self, returned: Any) -> Given:
        answers = answers_in(returned, to_floats=self._to_floats)
        labels = self._pair(answers) if self._labels is None else self._labels
        wanted = self._due(labels) if self._labels is None else self.wanted
        given = {x: answers.get(labels.get(x, "")) for x in wanted}
        self.program.note_precision(given.values())
        return given

    def varied(self) -> list[Input]:
        """The inputs that get other numbers: those that are known to have a gradient."""
        if self._labels is None:
            return self._listed or self.program.without_masks(self.wanted) or self.wanted[:1]
        return self._listed or [x for x in self.wanted if x in self._labels]

    def other(self) -> Case | None:
        """Further numbers, if any can be found that the forward pass takes."""
        for is_near in (False, True, True):
            leaves = samples.further(self.program, self.varied() or self.wanted, self.rng, is_near)
            with suppress(Exception):
                if (case := Case(self, leaves)).is_finite:
                    return case
        return None

    def fresh(self, count: int) -> list[Case]:
        return [case.solved(in_full=False) for _ in range(count) if (case := self.other())]

    def _right(self, case: Case) -> Any:
        """The answers that the person's own code gets right, or None if it crashes."""
        with suppress(*FAILURES), installed(self._own_codes):
            return case.score(is_quick=True).right
        return None

    def variations(self, case: Case) -> list[Case]:
        """Other sizes and settings, as far as what is right for `case` stays right."""
        found, right = [], self._right(case)
        with self.forward_only():
            for leaves in samples.variations(self.program, case.leaves, self.rng):
                with suppress(Exception):
                    other = Case(self, leaves).probed()
                    found += [other] * (not right or (self._right(other) or set()) >= right)
        return found

    def quicker(self, case: Case) -> Case:
        """A case that goes wrong as `case` does, and is cheap to run thousands of times."""
        start, leaves = time.process_time(), case.leaves
        with suppress(*FAILURES):
            case.returned()
        if time.process_time() - start > SLOW_RUN:
            shapes = self._fitting(leaves)
            with self.forward_only():
                leaves = samples.smaller(self.program, leaves, lambda x: self._fitting(x) == shapes)
            small = Case(self, leaves).solved(in_full=True)
            if self._right(small) == self._right(case):
                return small
        return case if case.run or self.no_nodes else case.solved(in_full=True)

    def _fitting(self, leaves: Any) -> set[Input] | None:
        """The answers that have their right shape, or None if the person's own code crashes."""
        with suppress(*FAILURES), installed(self._own_codes):
            case = Case(self, leaves)
            return {x for x, given in case.given().items() if case.fits(x, given)}
        return None


def _fitted(numbers: Any, shape: tuple[int, ...]) -> Any:
    """An answer as an array. Axes of length 1 may come and go, as for a `db` of (1, n)."""
    try:
        array = floats(numbers, "")
    except (Unreadable, ValueError):
        return numbers
    is_alike = array.squeeze().shape == tuple(n for n in shape if n != 1)
    return array.reshape(shape) if is_alike else array
