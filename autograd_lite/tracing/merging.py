"""A growing list of steps, which merges duplicates and drops plain copies."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ops import Kind, Op, elementwise, joint, shapes
from ..ops.table import CONSTANT, NO_PARAMS, PYTHON_NUMBERS, Params
from .program import Step

_RESHAPING = (shapes.reshape, shapes.broadcast_to)  # to the same shape, they change nothing
_LARGEST_MERGED_CONSTANT = 4096  # bytes


class Steps(list[Step]):
    """Each method gives the step that was asked for, and appends it only if it is new."""

    def __init__(self) -> None:
        self._known: dict[Any, Step] = {}

    def holds(self, op: Op, args: tuple[Step, ...], params: Params) -> bool:
        return _key(op, args, params) in self._known

    def pure(self, op: Op, example: Any, args: tuple[Step, ...], params: Params) -> Step:
        if (same := _repeated(op, args)) and _is_like(same, example):
            return same
        if (step := self._known.get(key := _key(op, args, params))) is None:
            step = self._known[key] = self.fresh(op, example, args, params)
        return step

    def part(self, whole: Step, index: int, example: Any) -> Step:
        return self.pure(joint.part, example, (whole,), {"index": index})

    def constant(self, x: Any) -> Step:
        if type(x) in PYTHON_NUMBERS:
            key: Any = type(x), x, repr(x) if not x or x != x else ""
        elif x.nbytes <= _LARGEST_MERGED_CONSTANT:
            key = type(x), x.dtype, x.shape, x.tobytes()
        else:
            key = object()
        if key not in self._known:
            if isinstance(x, np.ndarray):
                x = np.array(x, x.dtype.newbyteorder("="), order="C")
            self._known[key] = self.fresh(CONSTANT, x, (), {"value": x})
        return self._known[key]

    def fresh(self, op: Op, example: Any, args: tuple[Step, ...], params: Params) -> Step:
        """A step that is merged with no other."""
        self.append(step := Step(op, example, args, params or NO_PARAMS))
        return step


def _key(op: Op, args: tuple[Step, ...], params: Params) -> tuple[Any, ...]:
    # Text tells 1 from 1.0, and can spell a slice. But a dtype is slow to spell.
    settings = params["dtype"] if op is elementwise.astype else repr(params) if params else ""
    return op, settings, *args


def _repeated(op: Op, args: tuple[Step, ...]) -> Step | None:
    """The argument that a copy, or a product with one, may merely repeat."""
    if op is elementwise.multiply:
        return args[1] if _is_one(args[0]) else args[0] if _is_one(args[1]) else None
    return args[0] if op.kind is Kind.COPY or op in _RESHAPING else None


def _is_like(step: Step, x: Any) -> bool:
    other = Step(step.op, x)
    return (other.form, other.shape, other.dtype) == (step.form, step.shape, step.dtype)


def _is_one(step: Step) -> bool:
    return step.op is CONSTANT and not step.shape and bool(step.params["value"] == 1)
