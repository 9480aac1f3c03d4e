"""Rows of a Jacobian that have no column in common can share one sweep.

A banded Jacobian so takes as many sweeps as it has bands. Rows that share one have one *colour*.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..engine import apply, xp
from ..ops import Elementwise, shapes
from ..ops.table import CONSTANT, Variadic
from ..tracing import Program, Step, evaluate, trace


class _Dense(Exception):
    """A step may mix any elements, for all that is known of it."""


def reach_of(sweep: Program) -> Program | None:
    """A program like `sweep`, of its first input alone, which is 0 where that has no influence.

    That holds whatever the numbers in the other inputs are. None if it cannot be told.
    """

    def reach(marks: Any) -> Any:
        return evaluate(sweep, [marks, *[None] * len(sweep.captured)], _reach_of_step)

    try:
        program = trace(reach, np.ones(sweep.inputs[0].shape, np.float32))
    except _Dense:
        return None
    return program if program.outputs else None


def _reach_of_step(step: Step, marks: list[Any]) -> Any:
    """None stands for a value that the first input has no part in."""
    if not (given := [x for x in marks if x is not None]):
        return None
    if isinstance(step.op, Elementwise):
        return xp.broadcast_to(functools.reduce(xp.add, given), shape=step.shape)
    if isinstance(step.op, Variadic):
        blanks = (np.zeros(x.shape, np.float32) for x in step.args)
        parts = (blank if x is None else x for x, blank in zip(marks, blanks, strict=True))
        return apply(step.op, *parts, **step.params)
    if not step.op.linear or any(x.op is not CONSTANT for x in step.args[1:]):
        raise _Dense
    return apply(step.op, marks[0], *(x.params["value"] for x in step.args[1:]), **step.params)


def colours_of(pattern: Any, most: int) -> Any:
    """For each row of a boolean matrix, the first colour that fits. None past `most` colours."""
    colours, taken = np.empty(len(pattern), np.intp), np.zeros((most, pattern.shape[1]), bool)
    for i, row in enumerate(pattern):
        clashes = taken[:, row].any(axis=1)
        if clashes.all():
            return None
        colours[i] = clashes.argmin()
        taken[colours[i]] |= row
    return colours


def separated(shared: Any, pattern: Any, colours: Any) -> Any:
    """The whole matrix, from one row for each colour."""
    rows, columns = pattern.nonzero()
    key = (shapes.INDEX_ARRAY,) * 2
    entries = xp.index(shared, colours[rows], columns, key=key)
    return xp.scatter(entries, rows, columns, key=key, shape=pattern.shape)
