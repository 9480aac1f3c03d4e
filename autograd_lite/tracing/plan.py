"""A traced program as a back end takes it: its inputs and results, sorted by how they travel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from .program import Step

Values = Sequence[Any]
Results = tuple[Values, Values, Values]


@dataclass
class Plan:
    """Steps in order, with three kinds of inputs and results.

    `state` are arrays whose `new_state` may overwrite them. `numbers` are Python floats, of which
    the first are state too, and get `new_numbers`. `arrays` are all else.
    """

    steps: list[Step] = field(default_factory=list)
    state: list[Step] = field(default_factory=list)
    arrays: list[Step] = field(default_factory=list)
    numbers: list[Step] = field(default_factory=list)
    new_state: list[Step] = field(default_factory=list)
    new_numbers: list[Step] = field(default_factory=list)
    array_results: list[Step] = field(default_factory=list)
    number_results: list[Step] = field(default_factory=list)

    def results(self) -> list[Step]:
        return [*self.new_state, *self.array_results, *self.new_numbers, *self.number_results]


class Runner(Protocol):
    def run(self, state: Values, arrays: Values, numbers: Values) -> Results:
        """The new state, the array results, and all the numbers. No two share memory."""

    def finished(self) -> Results | None:
        """What the latest `run` would have returned, if it raised with its state written."""
