"""What `jit` records in place of steps that only a derivative would need as they are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.operands import xp
from ..ops import Op, effects, elementwise, linalg
from ..tracing import Program, Step, evaluate
from ..tracing.evaluation import run_step
from ..transforms.loops import lightened
from ..transforms.scanning.bodies import traced
from ..transforms.scanning.row import SCAN
from ..transforms.scanning.running import split


def _power(x: Any, y: Any) -> Any:
    is_square = type(y) in (int, float) and y == 2 and np.result_type(x).kind == "f"
    return xp.multiply(x, x) if is_square else None


def _scan(*args: Any, body: Program, carried: int, scanned: int, length: int, reverse: bool) -> Any:
    """The body is rewritten in its turn, and then relieved of what need not be in a loop."""
    first, xs, shared = split(args, carried, scanned)

    def rewritten(state: list[Any], rows: list[Any]) -> Any:
        return evaluate(body, [*state, *rows, *shared], _in_body)

    if length:
        results = lightened(*traced(rewritten, first, xs, length, reverse, as_nodes=False))
    else:
        results = [*first, *(np.zeros((0, *y.shape), y.dtype) for y in body.outputs[carried:])]
    return tuple(map(xp.copy, results))  # one may be an argument, and the caller may change it


def _in_body(step: Step, args: list[Any]) -> Any:
    if step.op is linalg.inner or step.op is linalg.affine:
        # As a step of its own, the transposing is done once for the whole loop.
        product = xp.matmul(args[0], linalg.transposed(xp, args[1]))
        return product if step.op is linalg.inner else xp.add(product, args[2])
    result = REWRITES[step.op](*args, **step.params) if step.op in REWRITES else None
    return run_step(step, args) if result is None else result


# What to record in place of an operation, unless that is None. Other rows are recorded as they are.
REWRITES: dict[Op, Callable[..., Any]] = {
    effects.detach: lambda x: x,
    elementwise.power: _power,
    linalg.affine: lambda x, w, b: xp.add(xp.inner(x, w), b),
    SCAN: _scan,
}
