"""Run steps on plain data, with the kernels that eager code uses."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..ops import Elementwise, elementwise
from ..ops.table import CONSTANT, PYTHON_NUMBERS
from .program import Step, last_readers


def _is_numpy_number(step: Step, dtype: np.dtype[Any]) -> bool:
    return issubclass(step.form, np.generic) and step.dtype == dtype


def _kernel(step: Step) -> Callable[..., Any]:
    op = step.op
    if op in (elementwise.copy, elementwise.astype) and _is_numpy_number(step.args[0], step.dtype):
        return lambda x: x[()]  # every kernel takes it in place of an array without axes
    if step.params:
        return functools.partial(op.forward, **step.params)
    if isinstance(op, Elementwise):
        on_numbers = all(arg.form in PYTHON_NUMBERS for arg in step.args)
        return op.scalar if on_numbers else op.forward
    if op.is_listed:
        return op.forward
    return lambda *args: step.checked(op.forward(*args))


class Lines:
    """Keeps values in a list. A place is used again after its last reader, which frees arrays."""

    def __init__(
        self, inputs: Sequence[Step], steps: Sequence[Step], outputs: Sequence[Step]
    ) -> None:
        constants = [step for step in steps if step.op is CONSTANT]
        places = {step: place for place, step in enumerate((*inputs, *constants))}
        self._start = [step.params["value"] for step in constants]

        last_reader = last_readers(steps, (*places, *outputs))
        free: list[int] = []
        self._lines = []
        for step in steps:
            if step in places:
                continue
            free += {places[arg] for arg in step.args if last_reader[arg] is step}
            if not free:
                free.append(len(inputs) + len(self._start))
                self._start.append(None)
            places[step] = free.pop()
            self._lines.append((_kernel(step), [places[a] for a in step.args], places[step]))
        self._outputs = [places[step] for step in outputs]

    def __call__(self, operands: Sequence[Any]) -> list[Any]:
        values = [*operands, *self._start]
        read = values.__getitem__
        for kernel, args, place in self._lines:
            if len(args) == 2:
                values[place] = kernel(values[args[0]], values[args[1]])
            elif len(args) == 1:
                values[place] = kernel(values[args[0]])
            else:
                values[place] = kernel(*map(read, args))
        return [values[place] for place in self._outputs]
