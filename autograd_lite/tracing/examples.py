"""The numbers behind stand-ins. A graph would keep them all until its sweep, so old ones go.

Recording needs only shapes, dtypes and layouts, and zeros have those too. In the rare case that the
numbers matter, they are computed again from the steps.
"""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from ..ops.table import CONSTANT
from .live import Live, stand_in_for
from .program import Step

MOST_BYTES = 2**24  # of the latest arrays, which keep their numbers
SMALLEST = 1024  # bytes. Below this, an array weighs less than its node and its step.


class Examples:
    """Those of one trace, which may lie within an `outer` one."""

    def __init__(self, outer: Examples | None = None) -> None:
        self._outer, self.has_gaps = outer, False
        self.given: dict[Step, Any] = {}
        self._known: dict[Step, Any] = {}
        self._latest: deque[tuple[Live, int]] = deque()
        self._bytes = 0
        self._zeros: dict[Any, Any] = {}

    @property
    def are_true(self) -> bool:
        """Whether none was let go yet. After that, any example may be computed from zeros."""
        return not self.has_gaps and (self._outer is None or self._outer.are_true)

    def keep(self, step: Step, given: Any) -> None:
        """For a step that cannot be computed again: its numbers, or an outer trace's stand-in."""
        if isinstance(given, Live):  # a copy, since `+=` moves a stand-in on to another step
            given = stand_in_for(given.tracer, given.step, given.example)
        self.given[step] = given

    def add(self, live: Live) -> None:
        """Note a new array, and put zeros in place of the oldest."""
        if live.example.base is not None or (size := live.example.nbytes) < SMALLEST:
            return
        self._latest.append((live, size))
        self._bytes += size
        while self._bytes > MOST_BYTES:
            old, size = self._latest.popleft()
            self._bytes -= size
            if (layout := (old.shape, old.dtype, old.example.strides)) not in self._zeros:
                self._zeros[layout] = np.zeros_like(old.example)
            old.example, self.has_gaps = self._zeros[layout], True

    def _of(self, last: Step) -> Any:
        known, stack = self._known, [last]
        while stack:
            if (step := stack[-1]) in known:
                stack.pop()
            elif step in self.given:
                known[step] = numbers_of(self.given[step])
            elif missing := [x for x in step.args if x not in known]:
                stack += missing
            elif step.op is CONSTANT:
                known[step] = step.params["value"]
            else:
                known[step] = step.op.compute([known[x] for x in step.args], step.params)
        return known[last]


def numbers_of(data: Any) -> Any:
    """What a stand-in holds in the call that is being traced. Plain data stays as it is."""
    if not isinstance(data, Live):
        return data
    examples = data.tracer.examples
    return data.example if examples.are_true else examples._of(data.step)
