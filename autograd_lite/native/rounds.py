"""How a loop is lowered. Its body is a plan of its own, which runs once a round.

That plan's state is overwritten in place, and its sequences and results move on by a row.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..tracing.plan import Plan
from ..tracing.program import Step
from ..transforms.scanning.running import split
from .builder import Builder
from .ir import is_supported
from .memory import Register, View, blank, dense_strides


class Rounds(NamedTuple):
    """A loop's step, the views of its arguments, and those that its results are written to."""

    step: Step
    args: Sequence[View]
    results: Sequence[View]

    def plan(self) -> Plan:
        body, carried = self.step.params["body"], self.step.params["carried"]
        return Plan(
            body.steps,
            state=body.inputs[:carried],
            arrays=body.inputs[carried:],
            new_state=body.outputs[:carried],
            array_results=body.outputs[carried:],
        )

    def arrays(self) -> tuple[list[View], list[int]]:
        """The plan's arrays in the first round, and the bytes by which each round moves them on."""
        params = self.step.params
        carried, backwards = params["carried"], params["reverse"]
        _, xs, shared = split(self.args, carried, params["scanned"])
        state, stacks = self.results[:carried], self.results[carried:]
        arrays, advances = [], []
        for views, moves in ((state, False), (xs, True), (shared, False), (stacks, True)):
            for x in views:
                arrays.append(x.indexed([-backwards]) if moves else x)
                row = x.strides[0] * x.dtype.itemsize if moves else 0
                advances.append(-row if backwards else row)
        return arrays, advances


def loop(builder: Builder, step: Step, *operands: View) -> list[View] | None:
    """Gives a view for each `part` to pick."""
    if not all(is_supported(dtype) and 0 not in shape for shape, dtype in step.parts):
        return None
    args = [_dense(builder, x, arg) for x, arg in zip(operands, step.args, strict=True)]
    results = [builder.dense(x, x.dtype) for x in args[: step.params["carried"]]]
    results += [blank(*layout) for layout in step.parts[len(results) :]]
    unused = builder.add(Rounds(step, args, results), [*args, *results], blank((), step.dtype))
    return [*results, unused]


def _dense(builder: Builder, x: View, step: Step) -> View:
    if type(x.buffer) is Register or x.dtype != step.dtype:
        return builder.dense(x, step.dtype)
    return x if x.strides == dense_strides(x.shape) else builder.shared_dense(x)


def part(builder: Builder, step: Step, results: View | list[View]) -> View | None:
    index: int = step.params["index"]
    return results[index] if isinstance(results, list) else None
