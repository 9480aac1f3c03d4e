"""Puts the findings into words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..derivation import Lines
from .graph import Graph
from .history import Finding
from .verdict import Fault, Report

MOST_LISTED, MOST_TOLD, MOST_LINES = 12, 6, 3


def report_on(
    findings: Sequence[Finding], graph: Graph, notes: Sequence[str], formulas: bool
) -> Report:
    teacher = _Teacher(graph, findings, formulas)
    marks = {finding.answer.name: finding.mark for finding in findings}
    needed = (note for finding in findings for note in finding.notes)
    return Report(marks, teacher.faults(), [*teacher.remarks(), *dict.fromkeys(needed), *notes])


class _Teacher:
    def __init__(self, graph: Graph, findings: Sequence[Finding], formulas: bool) -> None:
        self._graph, self._findings = graph, findings
        self._lines = (
            Lines(graph.named, graph.original_names) if formulas and self._marked("wrong") else None
        )
        habits: dict[Any, list[Finding]] = {}
        for finding in self._marked("wrong"):
            kinds = tuple((x.code, x.kind, x.factor) for x in finding.changes)
            habits.setdefault(kinds if finding.code and kinds else finding, []).append(finding)
        self._habits = list(habits.values())

    def _marked(self, mark: str) -> list[Finding]:
        return [finding for finding in self._findings if finding.mark == mark]

    def faults(self) -> list[Fault]:
        return [self._about(first, again) for first, *again in self._habits[:MOST_TOLD]]

    def remarks(self) -> Iterator[str]:
        right = self._marked("right")
        if len(right) == len(self._findings):
            several = f"All {len(right)} gradients are right: {_listed(right)}."
            yield several if len(right) > 2 else f"{_listed(right)} {_are(right)} right."
            return
        if untold := [x for habit in self._habits[MOST_TOLD:] for x in habit]:
            yield f"Also wrong: {_listed(untold)}."
        undecided = [x for x in self._marked("undecided") if not x.may_follow]
        for finding in undecided[:MOST_TOLD]:
            yield f"{finding.answer.title} is undecided: {finding.cause}."
        if undecided[MOST_TOLD:]:
            yield f"Also undecided: {_listed(undecided[MOST_TOLD:])}."
        if right:
            yield f"Right: {_listed(right)}."

    def _about(self, finding: Finding, again: list[Finding]) -> Fault:
        answer, names = finding.answer, self._graph.names
        places = [x for x in finding.places if x in names and x not in answer.nodes]
        opening = f"{answer.title} is wrong."
        if places and len(places) == len(finding.places):
            where = " or ".join(f"d{names[x]}" for x in places[:MOST_LINES])
            where += "" if finding.changes else " or before"
            where += " or later" * (finding.code == "missing_mean")  # a 1/n fits in any line
            opening = f"{answer.title} is wrong, by a mistake on the way to it, in {where}."
        index = _first_difference(finding)
        own = answer.nodes[0 if index is None or len(answer.nodes) == 1 else index]
        unseen = [] if finding.changes else finding.way[-(MOST_LINES - 1) :]
        places = sorted({*places[: MOST_LINES - 1], *unseen}, key=lambda x: -x.born)
        shown = (self._graph.originals[x] for x in [*places, own])
        formula = self._lines.of(shown) if self._lines else []
        details = list(self._details(finding, index, again))
        return Fault(opening, finding.cause, answer.name, finding.code, formula, details)

    def _details(self, finding: Finding, index: int | None, again: list[Finding]) -> Iterator[str]:
        if index is not None:
            yield self._difference(finding, index)
        if finding.code == "missing_mean" and finding.answer.nodes[0].inputs:
            yield "It may be left until the weights, once their gradients are given and all right."
        if again:
            yield f"The same mistake is made again in {_listed(again)}."
        group = {finding, *again}
        following = [x for x in self._marked("follows") if x.sources[-1] in group]
        if doubtful := [x for x in self._findings if x.may_follow and finding in x.sources]:
            yield f"{_listed(doubtful)} {_are(doubtful)} off too, perhaps only because of this."
        if following:
            yield f"{_listed(following)} {_are(following)} wrong only because of this."

    def _difference(self, finding: Finding, index: int) -> str:
        assert finding.given is not None and finding.expected is not None
        answer = finding.answer
        place = [str(i) for i in np.unravel_index(index, answer.shape)]
        joint = "][" if len(answer.nodes) > 1 else ", "
        what = answer.title + (f"[{joint.join(place)}]" if place else "")
        given, expected = finding.given.flat[index], finding.expected.flat[index]
        truth = answer.gather(self._graph.truth).flat[index]
        digits = next((n for n in range(4, 17) if f"{given:.{n}g}" != f"{expected:.{n}g}"), 4)
        given, expected, truth = (f"{x + 0.0:.{digits}g}" for x in (given, expected, truth))
        if expected == truth:
            return f"{what} is {given}, and should be {truth}."
        return f"{what} is {given}, and should be {truth}, or {expected} from your earlier steps."


def _first_difference(finding: Finding) -> int | None:
    """The flat index of the first number that is clearly off."""
    if finding.given is None or finding.expected is None:
        return None
    gaps = np.nan_to_num(
        np.abs(finding.given - finding.expected), nan=np.inf, posinf=np.inf
    ).ravel()
    least = np.clip(finding.unit, 1e-3 * gaps.max(), gaps.max())
    return int(np.argmax(gaps >= least))


def _are(findings: Sequence[Finding]) -> str:
    return "is" if len(findings) == 1 else "are"


def _listed(findings: Sequence[Finding]) -> str:
    titles = [finding.answer.title for finding in findings]
    if len(titles) > MOST_LISTED:
        titles[MOST_LISTED - 1 :] = [f"{len(titles) - MOST_LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(titles[:-1]), titles[-1]]))
