"""A traced program, such as the body of a `scan`, as the graph that Python would have made."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine.nodes import array_node
from ..ops import Kind, Op, shapes
from ..ops.joint import Joint
from ..ops.table import CONSTANT, Params, shape_of
from ..tracing import Step, evaluate

_MOST = 2**19  # nodes between one birth number and the next


class Unrolling:
    """Makes a node of each step that it runs. They are born in order, just after `born`."""

    def __init__(self, born: int) -> None:
        self.made: list[Node] = []
        self.constants: dict[Step, Node] = {}
        self._born = born

    def apply(self, op: Op, inputs: Sequence[Node], params: Params) -> Node:
        data = op.compute([x.data for x in inputs], params)
        data = np.fromiter(data, object, len(data)) if type(data) is tuple else np.asarray(data)
        has_slope = data.dtype.kind in "fO" and op.name != "detach"
        is_tracked = has_slope and any(x.requires_grad for x in inputs)
        self.made.append(node := array_node(data, is_tracked, op, tuple(inputs), params=params))
        node.born = self._born + len(self.made) / _MOST  # type: ignore[assignment]
        return node

    def constant(self, data: Any) -> Node:
        node = array_node(data, False, CONSTANT)
        node.born = self._born
        return node

    def of_step(self, step: Step, inputs: list[Node]) -> Node:
        if step.op is CONSTANT:
            return self.constants.setdefault(step, self.constant(step.params["value"]))
        if step.op.kind is Kind.COPY:
            data = inputs[0].data
            if shape_of(data) == step.shape and np.result_type(data) == step.dtype:
                return inputs[0]
        return self.apply(step.op, inputs, step.params)


def turns_of(scan: Any, most_steps: int) -> list[Node] | None:
    """The results of `scan`, made turn by turn. None for any other node, or for a longer scan."""
    if not isinstance(scan.op, Joint) or scan.op.name != "scan" or "body" not in scan.params:
        return None
    body, length, reverse = (scan.params[key] for key in ("body", "length", "reverse"))
    carried, scanned = scan.params["carried"], scan.params["scanned"]
    if not 0 < length * (len(body.steps) + scanned + 1) <= min(most_steps, _MOST / 2):
        return None
    state, sequences = scan.inputs[:carried], scan.inputs[carried : carried + scanned]
    steps, outputs = Unrolling(scan.born), {}
    for t in range(length)[:: -1 if reverse else 1]:
        rows = [steps.apply(shapes.index, [x], {"key": (t,)}) for x in sequences]
        found = evaluate(body, [*state, *rows, *scan.inputs[carried + scanned :]], steps.of_step)
        state, outputs[t] = found[:carried], found[carried:]
    stacks = zip(*(outputs[t] for t in range(length)), strict=True)
    return [*state, *(steps.apply(shapes.stack, rows, {"axis": 0}) for rows in stacks)]
