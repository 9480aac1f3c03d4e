"""Run a program step by step, with the kernels that eager code uses."""

from typing import Any

import numpy as np

from ..ops.table import CONSTANT
from ..tracing.lines import Lines
from ..tracing.plan import Plan, Results, Values


class Interpreter:
    def __init__(self, plan: Plan) -> None:
        inputs = [*plan.state, *plan.arrays, *plan.numbers]
        self._lines = Lines(inputs, plan.steps, plan.results())
        taken = set(inputs)
        self._arrays = []
        for step in (*plan.new_state, *plan.array_results):
            self._arrays.append((step.dtype, step in taken or step.op is CONSTANT))
            taken.add(step)

    @np.errstate(all="ignore")
    def run(self, state: Values, arrays: Values, numbers: Values) -> Results:
        values = self._lines((*state, *arrays, *numbers))
        fresh = [_owned(x, *how) for x, how in zip(values, self._arrays, strict=False)]
        return fresh[: len(state)], fresh[len(state) :], values[len(fresh) :]

    def scanner(self, rows: Values, xs: Values, stacks: list[Any]) -> None:
        """A loop in here would be no quicker than the caller's own."""

    def finished(self) -> None:
        """It overwrites nothing, so a run that raised has left all as it was."""


def _owned(x: Any, dtype: np.dtype[Any], taken: bool) -> Any:
    if taken or type(x) is not np.ndarray or x.base is not None:
        return np.array(x, dtype, order="C")
    return np.asarray(x, order="C")
