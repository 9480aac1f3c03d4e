"""How each row of the table of operations is batched, and the interpreter that looks it up.

A row on elements, or on the matrices of stacks, needs no entry. What is no row of the table, as
a user's primitive is not, loops.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from ...ops import TABLE, Elementwise, Op
from ...tracing import Program, Step, evaluate
from ...tracing.draws import DRAW
from ...tracing.evaluation import run_step
from ..scanning.row import SCAN
from . import indexing, loops, products, retrying, rules
from .batch import Batch, Rule, converted, looped, with_rank

ROWS: dict[str, Rule] = {
    # Effects
    "detach": rules.unchanged,
    "require": rules.required,
    "draw": rules.drawn,
    # A program changes no array, and each result gets its step's dtype: so nothing is left to do.
    **dict.fromkeys(("copy", "astype", "item"), rules.reshape),
    # Shapes
    "reshape": rules.reshape,
    "transpose": rules.transpose,
    "broadcast_to": rules.broadcast_to,
    "stack": rules.joined,
    "concatenate": rules.joined,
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
    "matmul": products.matmul,
    "inner": products.inner,
    "affine": products.inner,
    "sparse_matmul": rules.unchanged,
    "solve": rules.solved,
    "solve_triangular": rules.solved,
    # Rows that hold a program
    "scan": lambda *args: loops.scan(run_batched, *args),
    "unless_nan": retrying.batched,
}
_UNLISTED = (SCAN, DRAW, retrying.UNLESS_NAN)


def _on_stacks(step: Step, size: int, *args: Any) -> Any:
    return run_step(step, [with_rank(x, len(step.shape)) for x in args])


def rule_for(op: Op) -> Rule:
    if op.name in ROWS and (TABLE.get(op.name) is op or op in _UNLISTED):
        return ROWS[op.name]
    if op.on_matrices and TABLE.get(op.name) is op:
        return rules.unchanged if len(op.rules) < 2 else _on_stacks
    return rules.elementwise if isinstance(op, Elementwise) else looped


def run_batched(program: Program, operands: Sequence[Any], size: int) -> Any:
    """`evaluate`, where some operands are a `Batch`. So is each output that depends on one."""
    return evaluate(program, operands, functools.partial(run_batched_step, size))


def run_batched_step(size: int, step: Step, args: list[Any]) -> Any:
    if step.op is not DRAW and Batch not in map(type, args):
        return run_step(step, args)
    result = rule_for(step.op)(step, size, *args)
    if step.form is not tuple:
        return Batch(converted(result, step.dtype))
    # A loop knows which of its results vary. `part` then picks one, and needs no rule.
    return result if step.op is SCAN else tuple(map(Batch, result))
