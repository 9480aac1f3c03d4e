"""From a program to its report: what is wrong, why, and the line mended."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.graph import topological_order
from ...engine.variable import node_of
from ..key import AnswerKey
from ..repair import Forbidden, Repair, Score, mend
from ..verdict import UNKNOWN, Fault, Report
from . import faults
from .exam import Case, Exam, Given
from .nodes import with_names
from .pairing import Input
from .program import Broken, Program
from .reference import comparisons, varied

SECONDS, SECONDS_FOR_CAUSE = 7.5, 0.7
MOST_NODES_FOR_CAUSE = 120  # on a larger graph the catalogue would take the search's time
FAILURES = (Exception, SystemExit)
SYMPTOMS = ("missing_path", "wrong_operand", "missing_mean")
FORWARD_FIRST = "That may only be because of the forward pass. Mend it first, and check again."
ON_OTHER_NUMBERS = "The given numbers hide this. It shows on others of the same shapes."


def title(x: Input) -> str:
    return f"d{x.name}"


def _passes(case: Any) -> bool:
    try:
        return bool(case.score().ok)
    except FAILURES:
        return False


def _share_passed(cases: Sequence[Any]) -> float:
    return sum(map(_passes, cases)) / len(cases) if cases else 1.0


def _is_blank(case: Case) -> bool:
    """Whether the function still gives only what a handout does: zeros, None or an excuse."""
    try:
        return not any(isinstance(x, np.ndarray) and x.any() for x in case.given().values())
    except FAILURES as error:
        return isinstance(error, NotImplementedError)


def _by_catalogue(case: Case, given: Given) -> Report:
    """What `check` says, given the forward pass's own names for its steps."""
    exam, point = case.exam, case.point
    with exam.forward_only():
        run, names = with_names(exam.program, point.leaves, exam.wanted, point.douts)
    leaves = dict(zip(exam.wanted, run.leaves, strict=True))
    answers = {leaves[x]: case.undivided(x, numbers) for x, numbers in given.items()}
    return AnswerKey(run.root, names).mark(answers, seconds=SECONDS_FOR_CAUSE)


class Judge:
    """`editable` are the functions in which a repair may lie."""

    def __init__(self, program: Program, editable: Sequence[Any], seed: int) -> None:
        self._program, self._editable, self._seed = program, editable, seed
        self._deadline = time.process_time() + SECONDS

    def report(self, reference: Program | None, wrt: Any, mean_in_weights: bool) -> Report:
        program, rng = self._program, np.random.default_rng([self._seed, 1])
        part = "loss function" if program.backward is None else "forward pass"
        exam, report = None, Report()
        try:
            exam = Exam(program, wrt, mean_in_weights, self._seed)
        except Broken as broken:
            report = Report(faults=[faults.crash(broken.error, part)])
        if reference is None:
            return report if exam is None else self._gradients(exam)
        wanted = exam.varied() if exam else program.without_masks(program.inputs)
        own = self._forward(reference, wanted, rng, part, exam)
        report = Report() if exam is None else self._gradients(exam, is_settled=not own)
        return replace(report, faults=[*own, *report.faults], forward=not own)

    def _mend(
        self, trial: Callable[[], Score], proofs: Sequence[Any], others: Any, share: float = 1.0
    ) -> Repair | None:
        return mend(
            self._editable,
            trial,
            lambda: all(map(_passes, proofs)),
            share * (self._deadline - time.process_time()),
            confidence=lambda: _share_passed(others()),
        )

    def _forward(
        self, reference: Program, wanted: Any, rng: Any, part: str, exam: Exam | None
    ) -> list[Fault]:
        sets = comparisons(self._program, reference, rng, wanted)
        with exam.forward_only() if exam else nullcontext():
            if (failed := next((x for x in sets if not _passes(x)), None)) is None:
                return []
            try:
                outs, i = failed.outputs(), int(min(failed.score().wrong))
            except FAILURES as error:
                fault = faults.crash(error, part)
            else:
                name = "the loss" if self._program.backward is None else "out"
                name = f"output {i + 1}" if len(failed.expected) > 1 else name
                expected = failed.expected[i]
                told = faults.difference(name, [*outs, None][i], expected, expected.shape)
                hint = "It does not give the numbers that the exercise asks for."
                where = "The loss" if self._program.backward is None else "The forward pass"
                fault = Fault(f"{where} is wrong.", details=[told], hint=hint)
        if failed is not sets[0]:
            fault = replace(fault, details=[*fault.details, ON_OTHER_NUMBERS])
        if len(sets) > 2:
            others = varied(self._program, reference, sets[1].leaves, rng)
            trial = next((x for x in sets[1:] if not _passes(x)), failed)
            if repair := self._mend(trial.score, sets, lambda: others, 0.6):
                fault = replace(fault, edits=repair.edits)
        return [fault]

    def _gradients(self, exam: Exam, *, is_settled: bool = True) -> Report:
        """Advice that fits a forward pass which has yet to change would be false after it."""
        if not exam.point.is_finite:
            told = "For the given numbers its result holds a NaN or an infinity."
            return Report(faults=[Fault("The forward pass fails.", told, mistake="not_finite")])
        cases = [exam.first, *exam.further]
        marks: dict[str, str] = {}
        found: Fault | None = None
        failing = []
        for case in cases:
            try:
                score = case.score(given := case.given())
            except Forbidden:
                told = "It gives other numbers each time, so it has no derivative. Give it a seed."
                return Report(faults=[Fault("The forward pass cannot be judged.", told, hint=told)])
            except FAILURES as error:
                part = "loss function" if exam.program.backward is None else "backward pass"
                score, fault = Score(), faults.crash(error, part)
                marks = marks or {x.name: "wrong" for x in exam.due()}
            else:
                marks = {x.name: "right" for x in given if x.name not in marks} | marks
                marks |= dict.fromkeys(score.wrong, "wrong")
                if found is None and not score.ok:
                    fault = self._wrong(case, given, score)
            if not score.ok:
                failing.append(case)
                hidden = [ON_OTHER_NUMBERS] * (case is not cases[0])
                found = found or replace(fault, details=[*fault.details, *hidden])
        marks = {x.name: marks[x.name] for x in exam.wanted if x.name in marks}
        if found is not None and is_settled:
            found = self._mended(exam, found, failing)
        elif found is not None and found.mistake not in ("crash", "missing_layer"):
            found = Fault(found.where, FORWARD_FIRST, found.name, hint=FORWARD_FIRST)
        return Report(marks, [found] if found else [], self._remarks(exam, marks))

    def _wrong(self, case: Case, given: Given, score: Score) -> Fault:
        wrong = [x for x in given if x.name in score.wrong]
        x, numbers = wrong[0], given[wrong[0]]
        shape = np.shape(case.point.leaves[x.place])
        details = [faults.difference(title(x), numbers, case.expected(x), shape)]
        where = f"{faults.listed(list(map(title, wrong)))} {'are' if wrong[1:] else 'is'} wrong."
        if not isinstance(numbers, np.ndarray):
            details += ["If it is not asked for, list the gradients that are in wrt=."] * (
                x in case.exam.unanswered and len(case.exam.unanswered) < len(given)
            )
            is_empty = all(g is None for g in given.values())
            told = "No gradient comes back. Look at the function's `return`." * is_empty
            return Fault(where, told, x.name, "missing_layer", details=details, hint=told)
        if not case.fits(x, numbers):
            return Fault(where, "", x.name, "wrong_shape", details=details)
        with suppress(Exception):
            if (known := self._known_cause(case, given)) is not None:
                return Fault(where, known.cause, x.name, known.mistake, (), details, (), known.hint)
        return Fault(where, "", x.name, details=details)

    def _known_cause(self, case: Case, given: Given) -> Fault | None:
        if (
            case.run is None
            or len(topological_order(node_of(case.run.root))) > MOST_NODES_FOR_CAUSE
        ):
            return None
        report = _by_catalogue(case, {x: g for x, g in given.items() if case.fits(x, g)})
        return next((fault for fault in report.faults if fault.mistake), None)

    def _mended(self, exam: Exam, fault: Fault, failing: list[Case]) -> Fault:
        """Further numbers make the best trial, since nothing in them ties or is equal by chance."""
        trial = next((x for x in failing if x is not exam.first), exam.first)
        proofs = [x for x in exam.further if x is not trial]
        proofs += filter(None, [exam.fresh() for _ in range(2 - len(proofs))])
        repair = None
        if len(proofs) >= 2:
            quick = trial if trial is exam.first else exam.quicker(trial)
            repair = self._mend(
                lambda: quick.score(is_quick=quick is not exam.first),
                [*proofs, *[trial] * (quick is not trial), exam.first],
                functools.cache(lambda: exam.variations(quick)),
                0.15 if _is_blank(trial) else 1.0,
            )
        if repair is None:
            return fault if fault.cause or fault.mistake else replace(fault, cause=UNKNOWN)
        if fault.mistake == "crash":
            details = [fault.cause, *fault.details]
            return replace(fault, cause=repair.cause, details=details, edits=repair.edits)
        is_symptom = repair.is_of_shape and fault.mistake in SYMPTOMS
        if fault.cause and repair.mistake in (fault.mistake, None) and not is_symptom:
            return replace(fault, edits=repair.edits)
        mistake = repair.mistake or fault.mistake
        return replace(
            fault, cause=repair.cause, mistake=mistake, hint=repair.cause, edits=repair.edits
        )

    def _remarks(self, exam: Exam, marks: dict[str, str]) -> list[str]:
        remarks = []
        if right := [f"d{name}" for name, mark in marks.items() if mark == "right"]:
            verb = "are" if right[1:] else "is"
            is_all = len(right) == len(marks)
            names = faults.listed(right)
            remarks.append(f"{names} {verb} right." if is_all else f"Right: {names}.")
        if (case := exam.first).by_convention and len(right) == len(marks):
            given = case.given()
            remarks += _by_catalogue(case, {x: given[x] for x in case.by_convention}).remarks[1:]
        if exam.unjudged:
            remarks.append(f"Not judged, as no argument matches: {', '.join(exam.unjudged)}.")
        left = [title(x) for x in exam.unanswered if x not in exam.wanted and not x.is_nested]
        if left and exam.program.backward is not None:
            remarks.append(f"Not given, and so not judged: {faults.listed(left)}.")
        if (error := exam.no_nodes) is not None:
            place = "".join(f" ({x.place})" for x in faults.places_of(error))
            why = str(error) if type(error) is ArithmeticError else "it needs plain numbers"
            remarks.append(
                "Judged by central differences, since the forward pass does not run on nodes: "
                f"{why}{place}."
            )
        return remarks
