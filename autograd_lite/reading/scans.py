"""A `scan` as the graph that its loop would have made in Python."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.graph import Node, blank
from ..engine.nodes import HeldNode, nobody
from ..ops import Kind, Op, shapes
from ..ops.joint import Joint
from ..ops.table import CONSTANT, NO_PARAMS, Params, shape_of
from ..tracing import Step, evaluate


def turns_of(scan: Any, most_steps: int) -> list[Node] | None:
    """The results of `scan`, made turn by turn. None for any other node, or for a longer scan."""
    if not isinstance(scan.operation, Joint) or "body" not in (params := scan.params):
        return None
    body, length = params["body"], params["length"]
    carried, scanned = params["carried"], params["scanned"]
    steps = length * (len(body.steps) + scanned + 1)
    if not 0 < steps <= most_steps:
        return None
    # The new nodes are born between the scan and its results.
    births = (scan.born + i / (steps + len(body.outputs) + 1) for i in itertools.count(1))

    def node(value: Any, op: Op, parents: Sequence[Node] = (), params: Params = NO_PARAMS) -> Node:
        is_joint = type(value) is tuple
        value = np.fromiter(value, object, len(value)) if is_joint else np.asarray(value)
        tracked = (is_joint or value.dtype.kind == "f") and any(x.tracked for x in parents)
        made: Any = blank(HeldNode).fill(value, tracked and op.name != "detach", op, tuple(parents))
        made.born, made.params, made.handle = next(births), params, nobody
        return made  # type: ignore[no-any-return]

    def apply(op: Op, parents: Sequence[Node], params: Params) -> Node:
        return node(op.compute([x.value for x in parents], params), op, parents, params)

    def run(step: Step, parents: list[Node]) -> Node:
        if step.op is CONSTANT:
            return constants[step]
        if step.op.kind is Kind.COPY and _is_like(parents[0].value, step):
            return parents[0]
        return apply(step.op, parents, step.params)

    constants = {x: _constant(x.params["value"], scan.born) for x in body.steps if x.op is CONSTANT}
    state, sequences = scan.parents[:carried], scan.parents[carried : carried + scanned]
    outputs = {}
    for t in range(length)[:: -1 if params["reverse"] else 1]:
        rows = [apply(shapes.index, [x], {"key": (t,)}) for x in sequences]
        found = evaluate(body, [*state, *rows, *scan.parents[carried + scanned :]], run)
        state, outputs[t] = found[:carried], found[carried:]
    stacks = zip(*(outputs[t] for t in range(length)), strict=True)
    return [*state, *(apply(shapes.stack, rows, {"axis": 0}) for rows in stacks)]


def _is_like(value: Any, step: Step) -> bool:
    return shape_of(value) == step.shape and np.result_type(value) == step.dtype


def _constant(value: Any, born: float) -> Node:
    made: Any = blank(HeldNode).fill(value, False, CONSTANT)
    made.born, made.params, made.handle = born, NO_PARAMS, nobody
    return made  # type: ignore[no-any-return]
