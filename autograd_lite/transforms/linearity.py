"""Whether a user's rule is linear in the gradient that it gets, as forward mode takes it to be.

A true derivative is. A rule that clips its gradient, or reads that one's numbers, is not.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..engine.masks import weights
from ..engine.operands import xp
from ..ops.table import CONSTANT, NO_PARAMS
from ..tracing import Program, Step, trace
from .primitive import Primitive


def has_linear_rules(node: Any) -> bool:
    """Whether the rules of a primitive, or of those in a loop, are seen to be. They may raise."""
    if not isinstance(op := node.op, Primitive):
        return _has_linear_steps(node.params["body"])
    wanted = [position for position, x in enumerate(node.inputs) if x.requires_grad]
    args = [x.data for x in node.inputs]
    return _is_linear(trace(lambda g: _shares(op, wanted, g, node.data, args), weights(node, None)))


def _has_linear_steps(body: Program) -> bool:
    for step in body.steps:
        if "body" in step.params and not _has_linear_steps(step.params["body"]):
            return False
        if isinstance(op := step.op, Primitive):
            wanted = list(filter(op.has_rule, range(len(step.args))))
            g, out, *args = (np.ones(x.shape, x.dtype) for x in (step, step, *step.args))
            if not _is_linear(trace(functools.partial(_shares, op, wanted), g, out, args)):
                return False
    return True


def _shares(op: Primitive, positions: list[int], g: Any, out: Any, args: list[Any]) -> list[Any]:
    return [op.pull(position, xp, g, out, args, NO_PARAMS) for position in positions]


def _is_linear(program: Program) -> bool:
    """Whether the outputs are linear in the first input."""
    linear = {program.inputs[0]}

    def are_terms(steps: Any) -> bool:
        return all(x in linear or _is_zero(x) for x in steps)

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


def _is_zero(step: Step) -> bool:
    return step.op is CONSTANT and not np.any(step.params["value"])
