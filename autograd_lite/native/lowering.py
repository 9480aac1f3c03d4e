"""From steps to tasks, by the rules in `table`. What has no native form stays a NumPy call."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ops.joint import part
from ..ops.table import CONSTANT
from ..tracing.plan import Plan
from ..tracing.program import INPUT, Step
from ..tracing.stretches import KINDS, STRETCH
from .arithmetic import copying
from .builder import Builder, Scalar, fits_register
from .instructions import Array, Lines
from .ir import FLOAT64, is_supported
from .memory import Buffer, Register, View, blank
from .table import rule_for


class Lowering(Builder):
    """The tasks of a program, and the buffers through which data enters and leaves.

    The arrays of a call have the slots from 1: the state, the other inputs, the array results, and
    one for the number results.
    """

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._claimed: set[Buffer] = set()
        arrays = plan.state + plan.arrays
        self.inputs = [Buffer(x.shape, x.dtype, slot) for slot, x in enumerate(arrays, start=1)]
        self.numbers = [Register() for _ in plan.numbers]
        given = zip(arrays + plan.numbers, (*self.inputs, *self.numbers), strict=True)
        self.views = {step: buffer.whole() for step, buffer in given}
        self._picked = _picked(plan.steps)
        for step in plan.steps:
            if step.op is STRETCH:
                self.views[step] = self._lower_stretch(step)
            elif step.op is part and step.args[0].op is STRETCH:
                place = self._picked[step.args[0]].searchsorted(step.params["index"])
                self.views[step] = self._register(self.views[step.args[0]].indexed([place]))
            elif step.op is not INPUT:
                self.views[step] = self._lower(step)

        self.new_state = [self._own_buffer(step) for step in plan.new_state]
        self.results = [self._own_buffer(step) for step in plan.array_results]
        for slot, buffer in enumerate(self.results, start=1 + len(self.inputs)):
            buffer.slot, buffer.offset = slot, 0
        slot = 1 + len(self.inputs) + len(self.results)
        self.number_results = Buffer((len(plan.number_results),), FLOAT64, slot)
        for i, step in enumerate(plan.number_results):
            self.copy(self.views[step], View(self.number_results, i, (), ()))
        old = set(self.numbers)
        self.new_numbers = [
            self.on_tape(copying(FLOAT64), [view]) if view.buffer in old else self._register(view)
            for view in map(self.views.__getitem__, plan.new_numbers)
        ]
        self.views.clear()

    def _own_buffer(self, step: Step) -> Buffer:
        """A buffer that holds just `step`, and that a task writes."""
        view = self.views[step]
        buffer = view.buffer
        is_written = buffer.offset is None and buffer.value is None and type(buffer) is Buffer
        if not is_written or not view.is_whole() or buffer in self._claimed:
            buffer = self.dense(view, step.dtype).buffer
        self._claimed.add(buffer)
        return buffer

    def _lower_stretch(self, step: Step) -> View:
        """A vector of the lines that other steps read."""
        given, picked = step.params["lines"], self._picked[step]
        operands = [self.views[x] for x in step.args]
        earlier = zip(step.args, given.taken, strict=False)
        taken = [self._picked[x].searchsorted(lines) for x, lines in earlier]
        operands[len(taken) :] = map(self._register, operands[len(taken) :])
        lines = Lines(_operations(len(KINDS)), given.codes, given.sources, taken, picked)
        return self.add(Scalar(lines), operands, blank(picked.shape, FLOAT64))

    def _lower(self, step: Step) -> Any:
        if step.op is CONSTANT:
            return _constant(step)
        operands = [self.views[arg] for arg in step.args]
        rule = all(map(_is_native, (step, *step.args))) and rule_for(step.op)
        result = rule and rule(self, step, *operands)
        return result or self.add(step, operands, blank(step.shape, step.dtype))


@functools.cache
def _operations(count: int) -> list[Any]:
    return [rule_for(kind.op).operation(kind) for kind in KINDS[:count]]  # type: ignore[union-attr]


def _picked(steps: Sequence[Step]) -> dict[Step, Array]:
    """For each stretch, those of its lines that other steps read, in order."""
    found = defaultdict(list)
    for step in steps:
        if step.op is STRETCH:
            for stretch, lines in zip(step.args, step.params["lines"].taken, strict=False):
                found[stretch].append(lines)
        elif step.op is part and step.args[0].op is STRETCH:
            found[step.args[0]].append([step.params["index"]])
    return {stretch: np.unique(np.concatenate(lines)) for stretch, lines in found.items()}


def _constant(step: Step) -> View:
    value = step.params["value"]
    if not step.shape and fits_register(step.dtype):
        return Register(float(value)).whole()
    if step.form is int and not _is_native(step):
        value = 0  # only NumPy will take it, and from the step itself
    return Buffer(step.shape, step.dtype, value=value).whole()


def _is_native(step: Step) -> bool:
    """Whether native code can hold the result. Python's integers may need more than 64 bits."""
    if step.form is not int:
        return step.form is float or (0 not in step.shape and is_supported(step.dtype))
    return step.op is CONSTANT and abs(step.params["value"]) < 2**63
