"""Mends the wrong line for a plain `check`, where the caller's source can be read.

Nothing of the person's runs again but an `Excerpt`: lines that only compute, on copies of their
data. Other numbers come of computing the graph anew, and not of their forward pass.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from types import FrameType
from typing import Any

import numpy as np

from ..answers import Answer
from ..key import AnswerKey
from ..nodes import size_of
from ..repair import Repair, Score, mend
from ..verdict import UNKNOWN, Edit, Fault, Report
from .excerpt import Excerpt
from .renumbering import Variables, renumbered


def mended(report: Report, key: AnswerKey, grads: Any, frame: FrameType, seconds: float) -> Report:
    """`report` with the edits that make the answers right, if the lines before `frame` have any."""
    if not report.faults or seconds <= 0 or not (repair := _repair(key, grads, frame, seconds)):
        return report
    # A 1/m that is left until the weights is no longer a fault once they are right.
    first = min(report.faults, key=lambda fault: fault.mistake == "missing_mean")

    def fault_of(edit: Edit) -> Fault:
        own = (x for x in report.faults if edit.old.partition("=")[0].strip() == x.where.split()[0])
        return next(own, first)

    def with_edits(fault: Fault) -> Fault:
        fault = replace(fault, edits=[x for x in repair.edits if fault_of(x) is fault])
        is_explained = fault.cause.startswith(UNKNOWN) and fault.edits == repair.edits
        return replace(fault, cause=repair.cause, mistake=repair.mistake) if is_explained else fault

    return replace(report, faults=list(map(with_edits, report.faults)))


@np.errstate(all="ignore")
def _repair(key: AnswerKey, grads: Any, frame: FrameType, seconds: float) -> Repair | None:
    given, graph, variables = key.read(grads), key.graph.named, Variables(key.graph.named)
    if grads is None:
        titles = {answer.title.partition("[")[0] for answer in given}
        grads = {name: x for name, x in (key.names or {}).items() if name in titles}
    places = {name: next(_places_of(x, frame.f_locals), ()) for name, x in grads.items()}
    if not all(places.values()) or not all(node.op.is_pure for node in graph.computed):
        return None
    excerpt = Excerpt(frame, {place[0] for place in places.values()}, variables.holds_a_node)
    others = cache(lambda: [renumbered(key, seed) for seed in (1, 2)])

    def answers(own: AnswerKey) -> dict[Any, Any]:
        found = excerpt.run(lambda value: variables.copied(value, own.graph.named))
        return {x: found[y[0]][y[1]] if y[1:] else found[y[0]] for x, y in places.items()}

    def trial() -> Score:
        wrong = key.gaps(answers(key))
        gaps = {name: gap for name, gap in wrong.items() if gap is not None}
        matches = sum(int((abs(gap) < 1e-9 * size_of(gap)).sum()) for gap in gaps.values())
        return Score({x.name for x in given} - set(wrong), set(wrong), gaps, matches)

    def proof() -> bool:
        return all(other.accepts(answers(other)) for other in others())

    if not excerpt.is_whole:
        return None
    # Out of their place, the lines may not compile or run. Or they are not all that ran.
    with ExitStack() as stack:
        try:
            functions = stack.enter_context(excerpt.compiled())
            again = key.read(answers(key))
        except Exception:
            return None
        is_faithful = len(again) == len(given) and all(map(Answer.equals, given, again))
        repair = mend(functions, trial, proof, seconds) if is_faithful else None
    if repair is None or any(edit.line not in excerpt.origins for edit in repair.edits):
        return None
    return repair._replace(edits=list(map(excerpt.as_theirs, repair.edits)))


def _places_of(answer: Any, scope: Mapping[str, Any]) -> Iterator[tuple[Any, ...]]:
    """A variable, and perhaps a key in it."""
    public = {name: x for name, x in scope.items() if name.isidentifier() and name[0] != "_"}
    yield from ((name,) for name, x in reversed(public.items()) if x is answer)
    for name, holder in public.items():
        if type(holder) in (dict, list, tuple) and holder is not scope:
            items = holder.items() if type(holder) is dict else enumerate(holder)
            yield from ((name, key) for key, x in items if x is answer)
