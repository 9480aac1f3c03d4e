"""How unlikely each statement is to hold the mistake, as a cost to add to its changes."""

import ast
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .bench import Bench, Score, Visit, head_of
from .flow import feeding, names_in, own_parts, written

LIKELY, POSSIBLE, UNLIKELY, FORWARD = 0.0, 0.6, 2.0, 3.5


def _disturbed(was_changed: list[bool], x: Any) -> Any:
    is_array = isinstance(x, np.ndarray) and x.dtype.kind in "fb"
    if not (is_array or isinstance(x, float) or type(x) in (tuple, list)):
        return x
    was_changed.append(True)
    if type(x) in (tuple, list):
        return type(x)(_disturbed(was_changed, part) for part in x)
    return ~x if is_array and x.dtype == bool else x * 1.37 + 0.11


def doubts(bench: Bench, visits: Sequence[Visit]) -> list[float]:
    """Each statement's value is disturbed in turn, to see which answers it reaches."""
    score, found = bench.score, []
    near_crash = _near_crash(score, visits)
    for visit in visits:
        head, was_changed = head_of(visit.statement), list[bool]()
        bench.hook.alter = partial(_disturbed, was_changed)
        other = bench.run(bench.altering(visit.source, head))
        if score.crash:
            doubt = near_crash.get(visit.statement, UNLIKELY)
        elif other.crash or not was_changed or isinstance(head, ast.Tuple):
            doubt = POSSIBLE
        else:
            doubt = _by_reach(score, other)
        is_returned = isinstance(visit.statement, ast.Return) and visit is visits[-1]
        found.append(FORWARD if other.is_forbidden and not is_returned else doubt)
    shared = set() if score.crash else _after_other_branches(visits)
    return [x + POSSIBLE * (y.statement in shared) for x, y in zip(found, visits, strict=True)]


def _after_other_branches(visits: Sequence[Visit]) -> set[Any]:
    """What also serves a branch that never ran, such as a test mode, which a change could break."""
    ran, found = {x.statement for x in visits}, set()
    for source, statement, _, _ in visits:
        before = (x for x in source.statements if source.span(x) < source.span(statement))
        if any(x not in ran and written(x) & names_in(*own_parts(statement)) for x in before):
            found.add(statement)
    return found


def _by_reach(score: Score, other: Score) -> float:
    reached = {
        name
        for name in score.wrong
        if name not in score.gaps or not np.array_equal(score.gaps[name], other.gaps.get(name, ()))
    }
    if not reached:
        return UNLIKELY + 0.5 + bool(other.wrong & score.right)
    if other.wrong & score.right:
        return UNLIKELY
    return LIKELY if reached == score.wrong else POSSIBLE - 0.1


def _near_crash(score: Score, visits: Sequence[Visit]) -> dict[Any, float]:
    found: dict[Any, float] = {}
    for source, statement, _, _ in visits:
        lines = range(statement.lineno, head_of(statement).end_lineno + 1)
        if any((source.original.co_filename, line) in score.crash for line in lines):
            earlier = feeding(source, statement, names_in(*own_parts(statement)))
            found = dict.fromkeys(earlier, POSSIBLE - 0.1) | found | {statement: LIKELY}
    return found
