"""What eager code hands to native code. Nobody asked for compiling, so a failure is no error."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine.locks import new_lock
from ..handover import EXACT, Unfit
from ..ops import Op, elementwise
from ..ops.table import CONSTANT, Params
from ..tracing import Step, trace
from ..tracing.plan import Plan, Runner
from ..tracing.program import INPUT
from ..tracing.stretches import KINDS, STRETCH
from ..tracing.tracer import Tracer
from .backends import choose_backend
from .jitted import Jitted
from .rewrites import REWRITES

Function = Callable[..., Any]


def is_native() -> bool:
    return choose_backend("auto") == "native"


class Procedure(Jitted):
    """A function that changes state, recorded once. It gives NumPy's bits, or raises `Unfit`."""

    def __init__(self, f: Callable[[], None], has_cores: bool) -> None:
        super().__init__(f, "native", may_run_eagerly=False)
        self.has_cores = self._graph_holds_leaves = has_cores  # both come of a deferred graph

    def _recorded(self, *call: Any) -> Any:
        if self._recordings or not is_native():
            raise Unfit
        try:
            return super()._recorded(*call)
        except Exception as error:  # NumPy will meet any fault of the user's
            raise Unfit from error

    def _runner(self, plan: Plan) -> Runner:
        from ..native import Executable
        from ..native.team import NOBODY, TEAM

        if not all(map(_is_exact, plan.steps)):
            raise Unfit
        return Executable(plan, TEAM if self.has_cores else NOBODY)


def _is_exact(step: Step) -> bool:
    if step.op is elementwise.power:  # Python's floats and ours both go to the C library
        return step.form is float
    if step.op is STRETCH:
        return all(_is_exact(KINDS[code]) for code in np.unique(step.params["lines"].codes))
    return step.op in (CONSTANT, INPUT) or step.op in EXACT


class _Rewriter(Tracer):
    def record(self, op: Op, args: Sequence[Any], params: Params) -> Any:
        result = REWRITES[op](*args, **params) if op in REWRITES else None
        return super().record(op, args, params) if result is None else result


def pure(f: Function, *args: Any) -> Function | None:
    """`f`, from floats, arrays and tuples like `args` to a list of arrays, tuples or Nones."""
    try:
        return contextvars.Context().run(_pure, f, args) if is_native() else None  # in no mode
    except Exception:
        return None


def _pure(f: Function, args: tuple[Any, ...]) -> Function:
    from ..native import Executable

    program = trace(f, *args, kind=_Rewriter)
    plan = Plan(program.steps, array_results=program.outputs)
    for step in program.inputs:
        (plan.numbers if step.form is float else plan.arrays).append(step)
    runner, turn, places = Executable(plan), new_lock(), program.structure

    def compiled(*args: Any) -> list[Any]:
        arrays: list[Any] = []
        numbers: list[float] = []
        for x in args:
            if type(x) is tuple:
                arrays += x
            else:
                (numbers if type(x) is float else arrays).append(x)
        with turn:
            results = runner.run((), arrays, numbers)[1]
        return [
            results[i] if type(i) is int else i and tuple(results[j] for j in i) for i in places
        ]

    return compiled
