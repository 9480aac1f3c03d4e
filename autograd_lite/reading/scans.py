"""A `scan` as the graph that its loop would have made in Python."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine.nodes import array_node
from ..ops import Kind, Op, shapes
from ..ops.joint import Joint
from ..ops.table import CONSTANT, NO_PARAMS, Params, shape_of
from ..tracing import Step, evaluate


def turns_of(scan: Any, most_steps: int) -> list[Node] | None:
    """The results of `scan`, made turn by turn. None for any other node, or for a longer scan."""
    if not isinstance(scan.op, Joint) or "body" not in (params := scan.params):
        return None
    body, length = params["body"], params["length"]
    carried, scanned = params["carried"], params["scanned"]
    steps = length * (len(body.steps) + scanned + 1)
    if not 0 < steps <= most_steps:
        return None
    # The new nodes are born between the scan and its results.
    births = (scan.born + i / (steps + len(body.outputs) + 1) for i in itertools.count(1))

    def node(value: Any, op: Op, inputs: Sequence[Node] = (), params: Params = NO_PARAMS) -> Node:
        is_joint = type(value) is tuple
        value = np.fromiter(value, object, len(value)) if is_joint else np.asarray(value)
        tracked = (is_joint or value.dtype.kind == "f") and any(x.requires_grad for x in inputs)
        made = array_node(value, tracked and op.name != "detach", op, tuple(inputs), params=params)
        made.born = next(births)  # type: ignore[assignment]
        return made

    def apply(op: Op, inputs: Sequence[Node], params: Params) -> Node:
        return node(op.compute([x.data for x in inputs], params), op, inputs, params)

    def run(step: Step, inputs: list[Node]) -> Node:
        if step.op is CONSTANT:
            return constants[step]
        if step.op.kind is Kind.COPY and _is_like(inputs[0].data, step):
            return inputs[0]
        return apply(step.op, inputs, step.params)

    constants = {x: _constant(x.params["value"], scan.born) for x in body.steps if x.op is CONSTANT}
    state, sequences = scan.inputs[:carried], scan.inputs[carried : carried + scanned]
    outputs = {}
    for t in range(length)[:: -1 if params["reverse"] else 1]:
        rows = [apply(shapes.index, [x], {"key": (t,)}) for x in sequences]
        found = evaluate(body, [*state, *rows, *scan.inputs[carried + scanned :]], run)
        state, outputs[t] = found[:carried], found[carried:]
    stacks = zip(*(outputs[t] for t in range(length)), strict=True)
    return [*state, *(apply(shapes.stack, rows, {"axis": 0}) for rows in stacks)]


def _is_like(value: Any, step: Step) -> bool:
    return shape_of(value) == step.shape and np.result_type(value) == step.dtype


def _constant(value: Any, born: int) -> Node:
    made = array_node(value, False, CONSTANT)
    made.born = born
    return made
