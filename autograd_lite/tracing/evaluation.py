"""`trace` turns a function into a program, and `evaluate` runs a program as the function ran."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import objects
from ..engine.modes import switched
from ..engine.operands import apply, as_operand
from ..engine.plain import uniform
from ..engine.state import Cell
from ..engine.variable import Variable, node_of
from ..ops import shapes
from ..ops.table import CONSTANT
from .draws import DRAW
from .program import Program, Step, last_readers, needed
from .reach import Unwatchable
from .tracer import Tracer, refusal

# Gives the result of one step, from those of its arguments.
Interpreter = Callable[[Step, list[Any]], Any]


def trace(
    f: Callable[..., Any], *args: Any, name: str = "trace", kind: Callable[[str], Tracer] = Tracer
) -> Program:
    """What `f(*args)` computes, for any numbers of these shapes and dtypes.

    The arguments are numbers, arrays and nodes, in lists, tuples and dicts. Nodes that `f` captures
    become inputs too, and other things that it reads become constants. `name` is for messages.
    """
    tracer = kind(name)
    try:
        given = [as_operand(x) for x in objects.leaves(args)]
        with switched(tracer=tracer):
            stand_ins = [
                tracer.stand_in(x).stand_in if isinstance(x, Variable) else tracer.shared_input(x)
                for x in given
            ]
            inputs = list(tracer.stand_ins)
            result = f(*objects.rebuild(args, stand_ins))
            outputs = [
                tracer.step_of(node_of(y).data if isinstance(y, Variable) else y)
                for y in map(as_operand, objects.leaves(result))
            ]
        tracer.raise_what_was_caught()
        if any(x.was_changed() for x in tracer.borrowed.values()):
            raise refusal(
                f"{name} cannot repeat a change to a node from outside its function, be it to the "
                ".data, the items or, by backward(), the .grad. Return the new value, use ag.grad, "
                "or put a model that keeps running statistics in eval mode."
            )
        captured = {x.step: x.real for x in tracer.borrowed.values()}
        captured |= {step: tracer.examples.given[step] for step in tracer.enclosed.values()}
        structure = objects.rebuild(result, range(len(outputs)))
        steps = needed(tracer.steps, outputs)
        return Program([*inputs, *captured], steps, outputs, [*captured.values()], structure)
    finally:
        tracer.close()


def join_draws(program: Program) -> None:
    """Make one draw of all those from each generator, which is then cut into them.

    Drawn for many runs at once, that gives each run the numbers that it would get in its turn.
    """
    draws: dict[Any, list[Step]] = {}
    for step in program.steps:
        if step.op is DRAW:
            draws.setdefault(step.params["generator"], []).append(step)
    for generator, steps in draws.items():
        if len(steps) == 1:
            continue
        if len({step.dtype for step in steps}) > 1:
            raise Unwatchable("draws of two dtypes from one generator")
        bounds = shapes.bounds_of(math.prod(step.shape) for step in steps)
        blank = np.empty(bounds[-1], steps[0].dtype)
        call: Any = (blank.shape, blank.dtype), {}
        new = [Step(DRAW, blank, (), {"generator": generator, "method": "random", "call": call})]
        for step, part in zip(steps, map(slice, bounds, bounds[1:]), strict=True):
            new.append(Step(shapes.index, blank[part], (new[0],), {"key": (part,)}))
            step.op, step.args, step.params = shapes.reshape, (new[-1],), {"shape": step.shape}
        program.steps[:0] = new


def run_step(step: Step, args: list[Any]) -> Any:
    """The usual interpreter: the operation itself, on whatever the arguments are."""
    if step.op is CONSTANT:
        return step.params["value"]
    if step.op is DRAW:  # that of dropout: for any other, `vmap` and `scan` run their loop
        return uniform(step.params["generator"], step.shape, step.dtype)
    return apply(step.op, *args, **step.params)


def evaluate(program: Program, operands: Sequence[Any], interpreter: Interpreter = run_step) -> Any:
    """The program's outputs, nested as its function gave them.

    `operands` are the leaves of the arguments, and may go on to replace what was captured. On nodes
    this builds a graph with the function's own gradients, and inside a trace it adds steps there.
    """
    missing = len(program.inputs) - len(operands)
    if missing not in (0, len(program.captured)):
        count = len(program.inputs) - len(program.captured)
        raise TypeError(f"This program takes {count} operands, but got {len(operands)}.")
    captured = [x.get() if isinstance(x, Cell) else x for x in program.captured] if missing else []
    results = dict(zip(program.inputs, [*operands, *captured], strict=True))
    last_reader = last_readers(program.steps, program.outputs)
    for step in program.steps:
        results[step] = interpreter(step, [results[x] for x in step.args])
        for x in step.args:
            if last_reader[x] is step:
                results.pop(x, None)
    return objects.rebuild(program.structure, map(results.__getitem__, program.outputs))
