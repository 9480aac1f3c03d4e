"""Watches a program run: which lines make which nodes, and which calls make its leaves."""

import bisect
import itertools
import sys
from collections.abc import Mapping
from operator import itemgetter
from types import FrameType
from typing import Any, NamedTuple, Self

from ...core.graph import births
from ...engine import Tensor, Value
from ...engine.variable import Variable, node_of

PLACE = "program.py"
LOSSES = "E", "loss", "L", "J", "cost", "Loss"
_CONSTRUCTORS = Value.__init__.__code__, Tensor.__init__.__code__


class Leaf(NamedTuple):
    """`turn` counts the leaves before it, and so names it in the next run too.

    `call` is where the program made it: its first and last lines, and their columns.
    """

    turn: int
    call: tuple[Any, ...] | None


class Watch:
    """While it is entered, a leaf whose turn is in `numbers` starts with those numbers instead.

    `leaves` are by birth number. `scope` has the variables of the last call that named a loss.
    """

    def __init__(self, numbers: Mapping[int, Any]) -> None:
        self.leaves: dict[int, Leaf] = {}
        self.scope: dict[str, Any] = {}
        self._numbers = numbers
        self._calls: list[FrameType] = []
        self._marks: list[tuple[int, tuple[int, ...]]] = [(-1, ())]  # a birth, and its lines

    def __enter__(self) -> Self:
        self._before = sys.gettrace()
        sys.settrace(self._call)
        return self

    def __exit__(self, *error: object) -> None:
        sys.settrace(self._before)
        self._calls.clear()
        self._mark()

    def lines_of(self, born: int) -> tuple[int, ...]:
        """The line that made a node, after those whose calls led there."""
        return self._marks[bisect.bisect(self._marks, born, key=itemgetter(0)) - 1][1]

    def _call(self, frame: FrameType, event: str, _: Any) -> Any:
        if frame.f_code.co_filename == PLACE:
            self._calls.append(frame)
            return self._in_program
        return self._in_constructor if frame.f_code in _CONSTRUCTORS else None

    def _in_program(self, frame: FrameType, event: str, _: Any) -> Any:
        if event == "return":
            self._calls.pop()
            if any(isinstance(frame.f_locals.get(name), Variable) for name in LOSSES):
                self.scope = dict(frame.f_locals)
        self._mark()
        return frame.f_trace  # Stop may have put another there

    def _mark(self) -> None:
        born = next(births)
        if self._marks[-1][0] == born - 1:
            self._marks.pop()  # that line made no node
        self._marks.append((born, tuple(frame.f_lineno for frame in self._calls)))

    def _in_constructor(self, frame: FrameType, event: str, _: Any) -> Any:
        if event == "exception":
            frame.f_trace = None
        elif event == "return":
            leaf, turn = frame.f_locals["self"], len(self.leaves)
            if turn in self._numbers and leaf.shape == getattr(self._numbers[turn], "shape", ()):
                leaf.data = self._numbers[turn]
            call = _position(self._calls[-1]) if self._calls else None
            self.leaves[node_of(leaf).born] = Leaf(turn, call)
        return frame.f_trace


def _position(frame: FrameType) -> tuple[Any, ...]:
    return next(itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
