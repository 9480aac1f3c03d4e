"""The body of a loop: a program from the state, a row of each sequence and the shared values, to
the new state and the outputs. It captures nothing, and draws no random numbers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ...engine import Cell, Tensor, Variable, node_of, switched, uniform, xp
from ...ops import joint
from ...tracing import Program, Step, trace
from ...tracing.draws import DRAW
from ...tracing.program import INPUT
from ..paths import first_row

# From the state and a row of each sequence, to the new state followed by the outputs.
Body = Callable[[list[Any], list[Any]], list[Any]]


def traced(
    f: Body, state: Sequence[Any], xs: Sequence[Any], length: int, reverse: bool, as_nodes: bool
) -> tuple[list[Any], dict[str, Any]]:
    """The arguments and params of a loop over `f`."""
    return as_loop(one_step(f, state, xs, reverse, as_nodes), state, xs, length, reverse)


def one_step(
    f: Body, state: Sequence[Any], xs: Sequence[Any], reverse: bool, as_nodes: bool
) -> Program:
    """The program of `f`. With `as_nodes`, it gets tracked float state.

    It must if a gradient may follow, since plain state may well be tracked after the first step.
    """
    firsts = [_example(x, as_nodes) for x in state]
    rows = [_example(x, False, (-reverse, ...)) for x in xs]
    with switched(origins=None):  # anomalies are looked for in the loop's results
        return trace(f, firsts, rows, name="scan")


def as_loop(
    program: Program, state: Sequence[Any], xs: Sequence[Any], length: int, reverse: bool
) -> tuple[list[Any], dict[str, Any]]:
    carried, given = len(state), len(state) + len(xs)
    draws = {step: _drawn(length, reverse, step) for step in program.steps if step.op is DRAW}
    steps = [step for step in program.steps if step not in draws]
    used = {*program.outputs, *(x for step in steps for x in step.args)}
    sequences = dict(zip(program.inputs[carried:given], xs, strict=True)) | draws
    sequences = {step: x for step, x in sequences.items() if step in used}
    shared = {
        step: x.get() if isinstance(x, Cell) else x
        for step, x in zip(program.inputs[given:], program.captured, strict=True)
        if step in used
    }
    body = body_of([*program.inputs[:carried], *sequences, *shared], steps, program.outputs)
    params = {"body": body, "carried": carried, "scanned": len(sequences)}
    params |= {"length": length, "reverse": reverse}
    return [*state, *sequences.values(), *shared.values()], params


def body_of(inputs: Sequence[Step], steps: Sequence[Step], outputs: Sequence[Step]) -> Program:
    return Program(list(inputs), list(steps), list(outputs), [], list(range(len(outputs))))


def _example(x: Any, tracked: bool, key: tuple[Any, ...] | None = None) -> Any:
    data = node_of(x).data if isinstance(x, Variable) else x
    data = data if key is None else first_row(data, key)
    if isinstance(x, Variable):
        return Tensor._holding(data, tracked or node_of(x).requires_grad)
    return Tensor._holding(data, True) if tracked and data.dtype.kind == "f" else data


def _drawn(length: int, reverse: bool, step: Step) -> Any:
    """Every step's draw, made beforehand so that the backward pass sees the same ones."""
    draws = uniform(step.params["generator"], (length, *step.shape), step.dtype)
    return xp.index(draws, key=(slice(None, None, -1),)) if reverse else draws


def reached(
    body: Program, carried: int, starts: Iterable[Step], back: bool = False, through: Any = None
) -> set[Step]:
    """The inputs and steps that `starts` lead to in some round, or with `back` come from.

    The way leads into a step only if that passes the test `through`.
    """
    edges = [(x, step) for step in body.steps for x in step.args]
    edges += zip(body.outputs[:carried], body.inputs, strict=False)
    following = defaultdict(list)
    for a, b in edges:
        if through is None or through(b):
            following[b if back else a].append(a if back else b)
    found, stack = set(), list(starts)
    while stack:
        if (step := stack.pop()) not in found:
            found.add(step)
            stack += following[step]
    return found


def on_paths(body: Program, carried: int, starts: set[Step], ends: Iterable[Step]) -> set[Step]:
    """The inputs and steps that a gradient crosses from `ends` to `starts`, in some round."""

    def has_slope(step: Step) -> bool:
        is_float = step.dtype.kind == "f" or step.form is tuple
        return is_float and (bool(step.op.rules) or step.op in (joint.part, INPUT))

    ahead = reached(body, carried, starts, through=has_slope)
    return ahead & reached(body, carried, ends, back=True, through=has_slope)
