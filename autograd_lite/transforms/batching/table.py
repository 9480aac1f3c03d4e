"""How each row of the table of operations is batched, and the interpreter that looks it up.

A row on elements, or on the matrices of stacks, needs no entry. What is no row of the table, as
a user's primitive is not, loops.
"""

import functools
from collections.abc import Sequence
from typing import Any

from ...engine import Variable
from ...ops import Elementwise, Op
from ...tracing import Program, Step, evaluate
from ...tracing.draws import DRAW
from ...tracing.evaluation import run_step
from ..scanning.bodies import reached
from ..scanning.row import SCAN, loop
from ..scanning.running import split
from . import indexing, rules
from .batch import Batch, Rule, as_stack, converted, data_in, looped, marked, moved, stacked

# By name, or by the row itself if it is not listed.
ROWS: dict[str | Op, Rule] = {
    # Effects
    "detach": rules.unchanged,
    "require": rules.required,
    DRAW: rules.drawn,
    # A program changes no array, and each result gets its step's dtype: so nothing is left to do.
    **dict.fromkeys(("copy", "astype", "item"), rules.reshape),
    # Shapes
    "reshape": rules.reshape,
    "transpose": rules.transpose,
    "broadcast_to": rules.broadcast_to,
    **dict.fromkeys(("stack", "concatenate"), rules.joined),
    "index": indexing.index,
    "scatter": indexing.scatter,
    "assigned": indexing.assigned,
    "windows": rules.unchanged,
    "overlap_add": rules.overlap_add,
    # Along axes
    **dict.fromkeys(("sum", "max", "min", "any", "all", "cumsum"), rules.along_axes),
    **dict.fromkeys(("argmax", "argmin", "argsort"), rules.along_axes),
    "fourier": rules.unchanged,
    # Linear algebra
    "matmul": rules.matmul,
    **dict.fromkeys(("inner", "affine"), rules.inner),
    "sparse_matmul": rules.unchanged,
    **dict.fromkeys(("solve", "solve_triangular"), rules.solved),
}


def rule_for(op: Op) -> Rule:
    if rule := ROWS.get(op.name if op.is_listed else op):
        return rule
    if op.on_matrices and op.is_listed:
        return rules.unchanged if len(op.rules) < 2 else rules.aligned
    return rules.elementwise if isinstance(op, Elementwise) else looped


def run_batched(program: Program, operands: Sequence[Any], size: int) -> Any:
    """`evaluate`, where some operands are a `Batch`. So is each output that depends on one."""
    return evaluate(program, operands, functools.partial(run_batched_step, size))


def run_batched_step(size: int, step: Step, args: list[Any]) -> Any:
    if step.op is not DRAW and Batch not in map(type, args):
        return run_step(step, args)
    if step.op is SCAN:
        return _scan(size, args, **step.params)
    result = rule_for(step.op)(step, size, *args)
    if step.form is tuple:  # `part` then picks one, and needs no rule
        return tuple(map(Batch, result))
    return Batch(converted(result, step.dtype))


def _scan(
    size: int,
    args: list[Any],
    body: Program,
    carried: int,
    scanned: int,
    length: int,
    reverse: bool,
) -> tuple[Any, ...]:
    """Still one loop, whose body takes all the samples at each step."""
    # State may differ from sample to sample at the start, or only after some steps.
    starts = [x for x, given in zip(body.inputs, args, strict=True) if isinstance(given, Batch)]
    varying = reached(body, carried, starts)
    varies = [x in varying for x in body.inputs]
    first, xs, shared = split(args, carried, scanned)
    results: list[Any] = []

    def advance(state: list[Any], rows: list[Any]) -> Any:
        results[:] = run_batched(body, [*map(marked, (*state, *rows), varies), *shared], size)
        new = zip(results[:carried], body.outputs, varies, strict=False)
        state = [as_stack(x, recorded, size) if vary else x for x, recorded, vary in new]
        return state, list(map(data_in, results[carried:]))

    state = [stacked(x, size) if vary else x for x, vary in zip(first, varies, strict=False)]
    sequences = [moved(x.data, 0, 1) if isinstance(x, Batch) else x for x in xs]
    as_nodes = any(isinstance(data_in(x), Variable) for x in args)
    last, ys = loop(advance, state, sequences, length, reverse, as_nodes)
    pairs = zip(ys, results[carried:], strict=True)
    stacks = (Batch(moved(y, 1, 0)) if isinstance(row, Batch) else y for y, row in pairs)
    return (*map(marked, last, varies), *stacks)
