"""From a program to its report: what is wrong, why, and the line mended."""

import linecache
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from ...core.graph import topological_order
from ...engine.variable import node_of
from ..key import AnswerKey
from ..nodes import Array
from ..repair import Forbidden, Repair, Score, mend
from ..repair.owners import is_own_code
from ..verdict import UNKNOWN, Edit, Fault, Report
from ..wording import difference, first_off, listed
from . import samples
from .exam import Case, Exam, Given
from .nodes import with_names
from .pairing import Input
from .program import FAILURES, Program, Unreadable
from .reference import Comparison, comparisons

SECONDS, SECONDS_FOR_CAUSE = 7.5, 0.7
MOST_NODES_FOR_CAUSE = 120  # on a larger graph the catalogue would take the search's time
SYMPTOMS = ("missing_path", "wrong_operand", "missing_mean")
FORWARD_FIRST = "That may only be because of the forward pass. Mend it first, and check again."
ON_OTHER_NUMBERS = "The given numbers hide this. It shows on others of the same shapes."


class Judge:
    """`editable` are the functions in which a repair may lie."""

    def __init__(self, program: Program, editable: Sequence[Any], seed: int) -> None:
        self._program, self._editable, self._seed = program, editable, seed
        self._deadline, self._is_loss = time.process_time() + SECONDS, program.backward is None
        self._parts = ["loss function"] * 2 if self._is_loss else ["forward pass", "backward pass"]

    def report(self, reference: Program | None, wrt: list[Input], mean_in_weights: bool) -> Report:
        exam, own = None, []
        try:
            exam = Exam(self._program, self._seed)
        except FAILURES as error:
            own = [_crash(error, self._parts[0])]
        if exam is not None:
            exam.choose(wrt, mean_in_weights)
        own = own if reference is None else self._forward(reference, exam)
        is_right = None if reference is None else not own
        report = Report() if exam is None else self._gradients(exam, is_settled=not own)
        return Report(report.marks, [*own, *report.faults], report.remarks, is_right)

    def _mend(self, trial: Callable[[], Score], proofs: Any, others: Any, share: float) -> Any:
        def confidence() -> float:
            return sum(map(_passes, others())) / len(others()) if others() else 1.0

        seconds = share * (self._deadline - time.process_time())
        return mend(self._editable, trial, lambda: all(map(_passes, proofs)), seconds, confidence)

    def _forward(self, reference: Program, exam: Exam | None) -> list[Fault]:
        program, rng = self._program, np.random.default_rng([self._seed, 1])
        wanted = exam.varied() if exam else program.without_masks(program.inputs)
        sets = comparisons(program, reference, rng, wanted)
        with exam.forward_only() if exam else nullcontext():
            if (failed := next((x for x in sets if not _passes(x)), None)) is None:
                return []
            try:
                outs, i = program.output(failed.leaves), int(min(failed.score().wrong))
            except FAILURES as error:
                fault = _crash(error, self._parts[0])
            else:
                name, expected = "the loss" if self._is_loss else "out", failed.expected[i]
                name = f"output {i + 1}" if len(failed.expected) > 1 else name
                told = _difference(name, [*outs, None][i], expected, expected.shape)
                hint = "It does not give the numbers that the exercise asks for."
                where = "The loss" if self._is_loss else "The forward pass"
                fault = Fault(f"{where} is wrong.", details=[told], hint=hint)
        fault = _shown(fault, failed is sets[0])
        if len(sets) > 2:
            varied = samples.variations(reference, sets[1].leaves, rng)
            others = [Comparison(program, x, reference.output(x)) for x in varied]
            trial = next((x for x in sets[1:] if not _passes(x)), failed)
            if repair := self._mend(trial.score, sets, lambda: others, 0.6):
                fault = replace(fault, edits=repair.edits)
        return [fault]

    def _gradients(self, exam: Exam, *, is_settled: bool) -> Report:
        """Advice that fits a forward pass which has yet to change would be false after it."""
        if not exam.first.is_finite:
            told = "For the given numbers its result holds a NaN or an infinity."
            return Report(faults=[Fault("The forward pass fails.", told, mistake="not_finite")])
        cases, found = [exam.first.solved(in_full=True), *exam.fresh(2)], None
        marks, failing = dict[str, str](), list[Case]()
        for case in cases:
            try:
                score = case.score(given := case.given())
            except Forbidden:
                told = "It gives other numbers each time, so it has no derivative. Give it a seed."
                return Report(faults=[Fault("The forward pass cannot be judged.", told, hint=told)])
            except FAILURES as error:
                score, found = Score(), found or _crash(error, self._parts[1])
                marks = marks or {x.name: "wrong" for x in exam.due()}
            else:
                marks = dict.fromkeys(score.right, "right") | marks
                marks |= dict.fromkeys(score.wrong, "wrong")
                found = found or (None if score.ok else _wrong(case, given, score))
            failing += [case] * (not score.ok)
        marks = {x.name: marks[x.name] for x in exam.wanted if x.name in marks}
        if found is not None:
            found = _shown(found, failing[0] is exam.first)
            if is_settled:
                found = _with_repair(found, self._repair(exam, cases[1:], failing))
            elif found.mistake not in ("crash", "missing_layer"):
                found = Fault(found.where, FORWARD_FIRST, found.name, hint=FORWARD_FIRST)
        return Report(marks, [found] if found else [], list(_remarks(exam, marks)))

    def _repair(self, exam: Exam, further: list[Case], failing: list[Case]) -> Any:
        """Further numbers make the best trial, since nothing in them ties or is equal by chance."""
        trial = next((x for x in further if x in failing), exam.first)
        proofs = [x for x in further if x is not trial]
        if len(proofs := proofs + exam.fresh(2 - len(proofs))) < 2:
            return None
        quick = trial if trial is exam.first else exam.quicker(trial)
        proofs += [*[trial] * (quick is not trial), exam.first]
        score = partial(quick.score, is_quick=quick is not exam.first)
        share = 0.15 if _is_blank(trial) else 1.0
        return self._mend(score, proofs, cache(lambda: exam.variations(quick)), share)


def _passes(case: Case | Comparison) -> bool:
    with suppress(*FAILURES):
        return case.score().ok
    return False


def _is_blank(case: Case) -> bool:
    """Whether the function still gives only what a handout does: zeros, None or an excuse."""
    try:
        return not any(isinstance(x, np.ndarray) and x.any() for x in case.given().values())
    except FAILURES as error:
        return isinstance(error, NotImplementedError)


def _places_of(error: BaseException) -> list[Edit]:
    """The innermost of the person's lines in the traceback, if there is one."""
    frames = ((x.f_code, line) for x, line in traceback.walk_tb(error.__traceback__))
    own = [(code.co_filename, line) for code, line in frames if is_own_code(code)]
    return [Edit(file, line, linecache.getline(file, line).strip()) for file, line in own[-1:]]


def _crash(error: BaseException, part: str) -> Fault:
    if isinstance(error, Unreadable):
        return Fault(f"The {part} gives no result.", str(error), hint=str(error))
    if isinstance(error, NotImplementedError) and not error.args:
        return Fault(f"The {part} is not written yet.", mistake="crash", edits=_places_of(error))
    text = str(error).strip().partition("\n")[0]
    told = f"{type(error).__name__}: {text[:300]}{'…' * (len(text) > 300)}".removesuffix(": ")
    return Fault(f"The {part} crashes.", told, mistake="crash", edits=_places_of(error), hint=told)


def _difference(title: str, given: Any, expected: Array | None, shape: tuple[int, ...]) -> str:
    """The first number that is clearly off, or else what is amiss with the whole."""
    if not isinstance(given, np.ndarray):
        return f"{title} is {'missing' if given is None else 'a ' + type(given).__name__}."
    if given.shape != shape:
        return f"{title} has shape {given.shape}, and should have shape {shape}."
    if expected is None:
        return f"{title} does not give the slope of the forward pass along a random direction."
    return difference(title, first_off(given, expected), given, expected, expected)


def _shown(fault: Fault, is_on_given: bool) -> Fault:
    return fault if is_on_given else replace(fault, details=[*fault.details, ON_OTHER_NUMBERS])


def _by_catalogue(case: Case, given: Given) -> Report:
    """What `check` says, given the forward pass's own names for its steps."""
    with case.exam.forward_only():
        run = with_names(case.program, case.leaves, case.exam.wanted, case.douts)
    answers = {run.leaves[x]: g * case.divisor(x) for x, g in given.items() if case.fits(x, g)}
    return AnswerKey(run.root, run.names).mark(answers, SECONDS_FOR_CAUSE, formulas=False)


def _wrong(case: Case, given: Given, score: Score) -> Fault:
    x = next(x for x in given if x.name in score.wrong)
    shape, unanswered = np.shape(case.leaves[x.place]), case.exam.unanswered
    details = [_difference(f"d{x.name}", given[x], case.expected(x), shape)]
    where = listed((f"d{y.name}" for y in given if y.name in score.wrong), "wrong")
    if not isinstance(given[x], np.ndarray):
        if x in unanswered and len(unanswered) < len(given):
            details.append("If it is not asked for, list the gradients that are in wrt=.")
        is_empty = all(g is None for g in given.values())
        told = "No gradient comes back. Look at the function's `return`." * is_empty
        return Fault(where, told, x.name, "missing_layer", details=details, hint=told)
    if not case.fits(x, given[x]):
        return Fault(where, "", x.name, "wrong_shape", details=details)
    with suppress(Exception):
        if case.run and len(topological_order(node_of(case.run.root))) <= MOST_NODES_FOR_CAUSE:
            for known in (y for y in _by_catalogue(case, given).faults if y.mistake):
                return Fault(where, known.cause, x.name, known.mistake, details=details)
    return Fault(where, "", x.name, details=details)


def _with_repair(fault: Fault, repair: Repair | None) -> Fault:
    """The catalogue's cause stays, if the repair agrees with it."""
    if repair is None:
        return fault if fault.cause or fault.mistake else replace(fault, cause=UNKNOWN)
    fault, cause = replace(fault, edits=repair.edits), repair.cause
    if fault.mistake == "crash":
        return replace(fault, cause=cause, details=[fault.cause, *fault.details])
    is_symptom = repair.is_of_shape and fault.mistake in SYMPTOMS
    if fault.cause and repair.mistake in (fault.mistake, None) and not is_symptom:
        return fault
    return replace(fault, cause=cause, mistake=repair.mistake or fault.mistake, hint=cause)


def _remarks(exam: Exam, marks: dict[str, str]) -> Iterator[str]:
    right, case = [f"d{name}" for name, mark in marks.items() if mark == "right"], exam.first
    if right:
        yield listed(right, "right") if len(right) == len(marks) else f"Right: {listed(right)}."
    if case.by_convention and len(right) == len(marks):
        given = {x: g for x, g in case.given().items() if x in case.by_convention}
        yield from _by_catalogue(case, given).remarks[1:]
    if exam.unjudged:
        yield f"Not judged, as no argument matches: {', '.join(exam.unjudged)}."
    left = [f"d{x.name}" for x in exam.unanswered if x not in exam.wanted and not x.is_nested]
    if left and exam.program.backward is not None:
        yield f"Not given, and so not judged: {listed(left)}."
    if (error := exam.no_nodes) is not None:
        why = str(error) if type(error) is ArithmeticError else "it needs plain numbers"
        why += "".join(f" ({x.place})" for x in _places_of(error))
        yield f"Judged by central differences, since the forward pass does not run on nodes: {why}."
