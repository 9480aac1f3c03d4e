"""What a loop keeps of each step for its gradient: the state, or the items that it overwrites.

The latter serves a large state of which a step assigns a few items. The gradient's loop then begins
with the last state, and undoes the assignments one by one.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...engine import is_tracing
from ...engine.assignment import assign
from ...ops import elementwise, shapes
from ...ops.table import CONSTANT, PRODUCT
from ...tracing.program import Program, Step
from .bodies import body_of

_SAVING = 16  # how many times larger than its assigned items a state must be
_MOST_COSTLY = 2**22  # elements, in all rounds together
_bodies: weakref.WeakKeyDictionary[Program, tuple[Program, Program]] = weakref.WeakKeyDictionary()


def keeping(body: Program, carried: int, length: int) -> Program:
    """`body`, with what its gradient needs among the outputs. Eager code adds the costly steps."""
    if body not in _bodies:
        lean = Kept(body, carried).body
        costly = [x for x in costly_steps(lean) if x not in lean.outputs[carried:]]
        _bodies[body] = lean, body_of(lean.inputs, lean.steps, [*lean.outputs, *costly])
    lean, ample = _bodies[body]
    size = length * sum(math.prod(x.shape) for x in ample.outputs[len(lean.outputs) :])
    return lean if is_tracing() or size > _MOST_COSTLY else ample


def costly_steps(body: Program) -> list[Step]:
    """Those whose results take less time to keep than to compute again."""
    return [
        step
        for step in body.steps
        if (op := step.op).kind is PRODUCT or op is elementwise.sigmoid or getattr(op, "libm", None)
        if math.prod(step.shape) >= 512
    ]


class Kept:
    """`body` is the loop's, with the `steps` to keep among its outputs.

    `edits` has, for the states that are not kept, the steps that read what is overwritten.
    """

    def __init__(self, body: Program, carried: int) -> None:
        self._carried = carried
        self.edits = {i: edits for i in range(carried) if (edits := _edits(body, i))}
        self.steps: list[Step] = []
        for i, state in enumerate(body.inputs[:carried]):
            logged = [x for old in self.edits.get(i, ()) for x in (old, *old.args[1:])]
            self.steps += logged or [state]
        olds = [old for edits in self.edits.values() for old in edits]
        missing = [x for x in dict.fromkeys(self.steps) if x not in body.outputs[carried:]]
        steps = [*body.steps, *(old for old in olds if old not in body.steps)]
        self.body = body_of(body.inputs, steps, [*body.outputs, *missing])

    def states(self, edited: Sequence[Any], row: Iterator[Any]) -> list[Any]:
        """All the states before a step, from the `edited` ones after it and what it has kept."""
        states = dict(zip(self.edits, edited, strict=True))
        for i in range(self._carried):
            for edit in self.edits.get(i, ()):
                old, *indices = (next(row) for _ in edit.args)
                states[i] = assign(states[i], old, edit.params["key"], *indices)
            if i not in states:
                states[i] = next(row)
        return [states[i] for i in range(self._carried)]


def _edits(body: Program, i: int) -> list[Step]:
    """What a step overwrites in a state, last first, if that is little and all that it does."""
    edits, step = [], body.outputs[i]
    while assignment := _as_assignment(step):
        step, indices, key = assignment
        edits.append(_reading(body, (step, *indices), {"key": key}))
    size = sum(math.prod(old.shape) for old in edits)
    return edits if step is body.inputs[i] and _SAVING * size < math.prod(step.shape) else []


def _as_assignment(step: Step) -> tuple[Step, Sequence[Step], Any] | None:
    """The array before, the indices and the key. A tensor's is a `where` on the marked cells."""
    if step.op is shapes.assigned:
        before, indices, key = step.args[0], step.args[2:], step.params["key"]
    elif step.op is not elementwise.where or step.args[0].shape != step.shape:
        return None
    elif (marks := step.args[0]).op is CONSTANT and marks.params["value"].any() and step.shape:
        cells = marks.params["value"].nonzero()
        before, indices = step.args[2], ()
        key = tuple(slice(int(axis.min()), int(axis.max()) + 1) for axis in cells)
    elif marks.op is shapes.assigned and not np.any(marks.args[0].params.get("value", True)):
        before, indices, key = step.args[2], marks.args[2:], marks.params["key"]
    else:
        return None
    is_alike = (before.shape, before.dtype) == (step.shape, step.dtype)
    return (before, indices, key) if is_alike and all(x.dtype != bool for x in indices) else None


def _reading(body: Program, args: tuple[Step, ...], params: dict[str, Any]) -> Step:
    for step in body.steps:
        if step.op is shapes.index and step.args == args and step.params == params:
            return step
    examples = [np.broadcast_to(np.zeros((), x.dtype), x.shape) for x in args]
    return Step(shapes.index, shapes.index.compute(examples, params), args, params)
