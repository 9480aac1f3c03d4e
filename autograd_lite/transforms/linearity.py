"""Whether a user's rule is linear in the gradient that it gets, as forward mode takes it to be.

A true derivative is. A rule that clips its gradient, or reads that one's numbers, is not.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.masks import weights
from ..engine.operands import xp
from ..ops.table import CONSTANT
from ..tracing import Program, Step, trace


def has_linear_rules(x: Any) -> bool:
    """Whether those of a primitive's node, or its step in a loop, are seen to be. It may raise."""
    if isinstance(x, Step):
        wanted = list(filter(x.op.has_rule, range(len(x.args))))
        g, out, *args = (np.ones(step.shape, step.dtype) for step in (x, x, *x.args))
    else:
        wanted = [position for position, node in enumerate(x.inputs) if node.requires_grad]
        g, out, args = weights(x, None), x.data, [node.data for node in x.inputs]
    return _is_linear(trace(lambda g: [x.op.pull(i, xp, g, out, args, {}) for i in wanted], g))


def _is_linear(program: Program) -> bool:
    """Whether the outputs are linear in the first input."""
    linear = {program.inputs[0]}

    def are_terms(steps: Any) -> bool:
        others = (x for x in steps if x not in linear)
        return all(x.op is CONSTANT and not np.any(x.params["value"]) for x in others)

    for step in program.steps:
        op, places = step.op, [i for i, x in enumerate(step.args) if x in linear]
        if not places:
            continue
        if op.linear:
            terms = [x for i, x in enumerate(step.args) if op.has_rule(i)]
            keeps = all(map(op.has_rule, places)) and are_terms(terms)
        else:
            keeps = len(places) == 1 and places[0] in op.factors
        if not keeps or step.dtype.kind != "f":
            return False
        linear.add(step)
    return are_terms(program.outputs)
