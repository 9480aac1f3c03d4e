"""Puts the findings into words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..derivation import Lines
from .attempt import Finding
from .graph import Graph
from .nodes import Array
from .verdict import Fault, Report

MOST_LISTED, MOST_TOLD, MOST_LINES = 12, 6, 3


def listed(titles: Iterable[Any], said: str = "") -> str:
    """As in "dx, dW and db", and then what is `said` of them after an "is" or an "are"."""
    words = list(map(str, titles))
    if len(words) > MOST_LISTED:
        words[MOST_LISTED - 1 :] = [f"{len(words) - MOST_LISTED + 1} more"]
    text = " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
    return f"{text} {'are' if words[1:] else 'is'} {said}." if said else text


def first_off(given: Array, expected: Array, unit: float = 0.0) -> int:
    """The flat index of the first number that is clearly off."""
    gaps = np.nan_to_num(np.abs(given - expected), nan=np.inf, posinf=np.inf)
    return int(np.argmax(gaps >= np.clip(unit, 1e-3 * gaps.max(), gaps.max())))


def difference(title: str, index: int, given: Array, truth: Array, expected: Array) -> str:
    """One number of an answer. `expected` is what the person's own earlier steps lead to."""
    place = ", ".join(map(str, np.unravel_index(index, given.shape)))
    a, b, c = (x.flat[index] + 0.0 for x in (given, truth, expected))
    n = next((n for n in range(4, 17) if f"{a:.{n}g}" != f"{c:.{n}g}"), 4)
    own = f", or {c:.{n}g} from your earlier steps" * (f"{b:.{n}g}" != f"{c:.{n}g}")
    return f"{title}{f'[{place}]' * bool(place)} is {a:.{n}g}, and should be {b:.{n}g}{own}."


def report_on(
    findings: Sequence[Finding], graph: Graph, notes: Sequence[str], unit: float, formulas: bool
) -> Report:
    habits: dict[Any, list[Finding]] = {}
    for finding in (x for x in findings if x.mark == "wrong"):
        kinds = tuple((x.code, x.kind, x.factor) for x in finding.changes)
        habits.setdefault(kinds if finding.code and kinds else finding, []).append(finding)
    lines = Lines(graph.named, graph.names) if formulas and habits else None
    faults = [_fault(x, findings, lines, unit) for x in list(habits.values())[:MOST_TOLD]]
    untold = [x for habit in list(habits.values())[MOST_TOLD:] for x in habit]
    needed = dict.fromkeys(note for finding in findings for note in finding.notes)
    marks = {finding.answer.name: finding.mark for finding in findings}
    return Report(marks, faults, [*_remarks(findings, untold), *needed, *notes])


def _remarks(findings: Sequence[Finding], untold: Sequence[Finding]) -> Iterator[str]:
    right = [x for x in findings if x.mark == "right"]
    undecided = [x for x in findings if x.mark == "undecided" and x.cause]
    if len(right) == len(findings):
        several = f"All {len(right)} gradients are right: {listed(right)}."
        yield several if len(right) > 2 else listed(right, "right")
        return
    if untold:
        yield f"Also wrong: {listed(untold)}."
    yield from (f"{x} is undecided: {x.cause}." for x in undecided[:MOST_TOLD])
    if undecided[MOST_TOLD:]:
        yield f"Also undecided: {listed(undecided[MOST_TOLD:])}."
    if right:
        yield f"Right: {listed(right)}."


def _fault(
    habit: list[Finding], findings: Sequence[Finding], lines: Lines | None, unit: float
) -> Fault:
    """The first finding of a `habit` is told, and the others are only listed."""
    finding, *again = habit
    answer, own, details = finding.answer, finding.answer.nodes[0], []
    places = [x for x in finding.places if x.name and x not in answer.nodes]
    opening = f"{finding} is wrong."
    if places and len(places) == len(finding.places):
        where = " or ".join(f"d{x.name}" for x in places[:MOST_LINES])
        where += "" if finding.changes else " or before"
        where += " or later" * (finding.code == "missing_mean")  # a 1/n fits in any line
        opening = f"{finding} is wrong, by a mistake on the way to it, in {where}."
    given = answer.fitted if answer.numbers is None else answer.numbers
    if given is not None and finding.expected is not None:
        index = first_off(given, finding.expected, unit)
        text = difference(answer.title, index, given, answer.truth, finding.expected)
        if len(answer.nodes) > 1:  # a nest of lists is indexed as a[i][j]
            own, text = answer.nodes[index], re.sub(r"(?<=\d), (?=\d)", "][", text)
        details.append(text)
    if finding.code == "missing_mean" and answer.nodes[0].inputs:
        details += [
            "It may be left until the weights, once their gradients are given and all right."
        ]
    if again:
        details.append(f"The same mistake is made again in {listed(again)}.")
    unsure = [x for x in findings if x.mark == "undecided" and not x.cause]
    if doubtful := [x for x in unsure if finding in x.sources]:
        details.append(listed(doubtful, "off too, perhaps only because of this"))
    if following := [x for x in findings if x.mark == "follows" and x.sources[-1] in habit]:
        details.append(listed(following, "wrong only because of this"))
    unseen = [] if finding.changes else finding.way[-(MOST_LINES - 1) :]
    shown = [*sorted({*places[: MOST_LINES - 1], *unseen}, key=lambda x: -x.born), own]
    formula = lines.of(x.original for x in shown) if lines else []
    return Fault(opening, finding.cause, answer.name, finding.code, formula, details)
