"""Work on single numbers as arrays of integers, which NumPy can rearrange however long they are."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from .arithmetic import Operation
from .ir import DType
from .memory import Buffer, Register, View
from .tasks import Scalar, Task

Array = np.ndarray[Any, Any]
MOST_SOURCES = 3
IDLE = -1  # the code of a row that does nothing


class Lines(NamedTuple):
    """A `Scalar`'s `how`, for many operations at once: line i is `operations[codes[i]]`.

    `sources` are the arguments of one line after another. Each is the number of a line, or of one
    of the task's operands, which are counted on from the last line.
    """

    operations: Sequence[Operation]
    codes: Array
    sources: Array


class Pick(Scalar):
    """Gives a register to one of the `Lines` whose target is its operand. `how` says which."""

    __slots__ = ()


class Transfer(NamedTuple):
    """Copies an element of an array into a register, or back. Its words: register, slot, offset."""

    name: str
    dtypes: tuple[DType]


Opcode = Operation | Transfer


class Instructions:
    """A row for each number: its place among the `opcodes`, and the rows that it waits for.

    Those are its arguments, and for a transfer the latest store to its array. Row 0 fills the gaps.
    `registers` has the rows that other code reads or has written, and `elements` the transfers.
    """

    def __init__(self, tasks: Sequence[Task], kept: Collection[Buffer]) -> None:
        self.opcodes: dict[Opcode, int] = {}
        self.registers: dict[int, Buffer] = {}
        self.elements: dict[int, View] = {}
        self.stores: set[int] = set()
        self._rows: dict[Buffer, int] = {}
        self._count = 1
        self._singles: list[tuple[int, ...]] = []
        self._blocks: list[tuple[int, Array, Array]] = []
        for task in tasks:
            buffer = task.target.buffer
            self._rows[buffer] = row = self._add(task)
            if type(buffer) is Register and buffer in kept:
                self.registers[row] = buffer

        self.codes = np.full(self._count, IDLE, np.int32)
        self.sources = np.zeros((self._count, MOST_SOURCES), np.int32)
        singles = np.array(self._singles, np.int32).reshape(-1, 2 + MOST_SOURCES)
        self.codes[singles[:, 0]], self.sources[singles[:, 0]] = singles[:, 1], singles[:, 2:]
        while self._blocks:
            start, codes, sources = self._blocks.pop()
            self.codes[start : start + len(codes)] = codes
            self.sources[start : start + len(codes)] = sources

    def code(self, opcode: Opcode) -> int:
        return self.opcodes.setdefault(opcode, len(self.opcodes))

    def _add(self, task: Task) -> int:
        """The row that holds the task's result."""
        target, first = task.target, task.operands[0]
        if type(task) is Pick:
            return self._rows[first.buffer] + int(task.how)
        if type(task.how) is Lines:
            return self._add_lines(task.how, list(map(self._row, task.operands)))
        if type(target.buffer) is not Register:
            sources = [self._row(first), self._rows.get(target.buffer, 0)]
            self.stores.add(self._count)
            return self._add_transfer("store", target, sources)
        if type(first.buffer) is not Register:
            return self._add_transfer("load", first, [self._rows.get(first.buffer, 0)])
        return self._add_single(task.how, list(map(self._row, task.operands)))

    def _row(self, register: View) -> int:
        if (buffer := register.buffer) not in self._rows:
            self._rows[buffer], self.registers[self._count] = self._count, buffer
            self._count += 1
        return self._rows[buffer]

    def _add_single(self, opcode: Opcode, sources: list[int]) -> int:
        gaps = (0,) * (MOST_SOURCES - len(sources))
        self._singles.append((self._count, self.code(opcode), *sources, *gaps))
        self._count += 1
        return self._count - 1

    def _add_transfer(self, name: str, element: View, sources: list[int]) -> int:
        self.elements[self._count] = element
        return self._add_single(Transfer(name, (element.dtype,)), sources)

    def _add_lines(self, lines: Lines, operands: list[int]) -> int:
        start, self._count = self._count, self._count + len(lines.codes)
        rows = np.append(np.arange(start, self._count), operands).astype(np.int32)
        codes = np.array(list(map(self.code, lines.operations)), np.int32)
        takes = [np.arange(MOST_SOURCES) < len(x.dtypes) for x in lines.operations]
        sources = np.zeros((len(lines.codes), MOST_SOURCES), np.int32)
        sources[np.array(takes)[lines.codes]] = rows[lines.sources]
        self._blocks.append((start, codes[lines.codes], sources))
        return start
