"""The flat program that a recording leaves, and that a back end runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ..errors import JitError
from ..graph import NO_PARAMS
from ..ops.table import PYTHON_NUMBERS, Op, Params, shape_of

_NUMBER_DTYPES = {float: np.dtype(np.float64), int: np.dtype(np.int64), bool: np.dtype(bool)}


def _require(holds: Any, message: str) -> bool:
    if not holds:
        raise ValueError(message)
    return True


def _uniform(generator: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    return generator.random(shape, dtype)


INPUT = Op("input", lambda: None, listed=False)
CONSTANT = Op("constant", lambda value: value, listed=False)
REQUIRE = Op("require", _require, listed=False)
UNIFORM = Op("uniform", _uniform, listed=False)


class Step:
    """One operation on earlier steps. `form` is the Python type of its result."""

    __slots__ = ("args", "dtype", "form", "op", "params", "shape")

    def __init__(
        self, op: Op, example: Any, args: tuple[Step, ...] = (), params: Params = NO_PARAMS
    ) -> None:
        self.op = op
        self.args = args
        self.params = params
        self.form: type = type(example)
        self.shape = shape_of(example)
        self.dtype: np.dtype[Any] = (
            _NUMBER_DTYPES[self.form] if self.form in PYTHON_NUMBERS else example.dtype
        )

    def checked(self, result: Any) -> Any:
        """`result`, provided that it has the shape for which the later steps were recorded."""
        if shape_of(result) != self.shape:
            raise JitError(
                f"{self.op.name} gave shape {shape_of(result)}, but gave {self.shape} when it was "
                "recorded. Under jit a result's shape may not depend on the data."
            )
        return result


def needed(steps: Sequence[Step], results: Iterable[Step]) -> list[Step]:
    """The `steps` that the results depend on, and those that check or draw something."""
    wanted, kept = set(results), []
    for step in reversed(steps):
        if step in wanted or step.op is REQUIRE or step.op is UNIFORM:
            wanted.update(step.args)
            kept.append(step)
    return kept[::-1]


@dataclass
class Program:
    """Steps in order, with three kinds of inputs and results.

    `state` are arrays whose `new_state` may overwrite them. `numbers` are Python floats, and
    `arrays` are all else. The first `carried` number results are the next call's first numbers.
    """

    steps: list[Step] = field(default_factory=list)
    state: list[Step] = field(default_factory=list)
    arrays: list[Step] = field(default_factory=list)
    numbers: list[Step] = field(default_factory=list)
    new_state: list[Step] = field(default_factory=list)
    array_results: list[Step] = field(default_factory=list)
    number_results: list[Step] = field(default_factory=list)
    carried: int = 0
    # The one number that the function returns, if a call leaves every guard as it found it.
    repeatable: Step | None = None

    def results(self) -> list[Step]:
        return [*self.new_state, *self.array_results, *self.number_results]


Values = Sequence[Any]


class Runner(Protocol):
    def run(self, state: Values, arrays: Values, numbers: Values) -> tuple[Values, Values, Values]:
        """The new state, the array results and the number results. No two share memory."""
