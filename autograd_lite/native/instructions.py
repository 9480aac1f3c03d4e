"""Work on single numbers as arrays of integers, which NumPy can rearrange however long they are."""

from array import array
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from .arithmetic import Operation
from .builder import Task
from .ir import DType
from .memory import Buffer, Register, View

Array = np.ndarray[Any, Any]
MOST_SOURCES = 3
IDLE = -1  # the code of a row that does nothing
_GAPS, _WIDTH = (0,) * MOST_SOURCES, 1 + MOST_SOURCES


class Lines(NamedTuple):
    """A stretch as `tracing` has it. Line i is `operations[codes[i]]`.

    The target is a vector of the lines that are `picked`. Earlier stretches are such vectors too.
    """

    operations: Sequence[Operation]
    codes: Array
    sources: Array
    taken: Sequence[Array]
    picked: Array


class Transfer(NamedTuple):
    """Copies an element of an array into a register, or back. Its words: register, slot, offset."""

    name: str
    dtypes: tuple[DType]


Opcode = Operation | Transfer


class Instructions:
    """A row for each number: its place among the `opcodes`, and the rows that it waits for.

    Those are its arguments, and for a transfer the latest store to its array. Row 0 fills the gaps.
    `homes` has the rows that other code reads or has written: those of a register's one number, or
    of a stretch's vector. `elements` has the transfers.
    """

    def __init__(
        self, tasks: Sequence[Task], kept: Collection[Buffer], opcodes: dict[Opcode, int]
    ) -> None:
        self.opcodes = opcodes
        self.homes: dict[Buffer, Any] = {}
        self.elements: dict[int, View] = {}
        self.stores: set[int] = set()
        self._rows: dict[Buffer, int] = {}
        self._table = array("i", (IDLE, *_GAPS))
        for task in tasks:
            buffer = task.target.buffer
            if type(task.how.operation) is Lines:
                self.homes[buffer] = self._add_lines(task.how.operation, task.operands)
                continue
            self._rows[buffer] = row = self._add(task)
            if type(buffer) is Register and buffer in kept:
                self.homes[buffer] = row
        table = np.asarray(self._table).reshape(-1, _WIDTH)
        self.codes, self.sources = table[:, 0], table[:, 1:]

    def code(self, opcode: Opcode) -> int:
        return self.opcodes.setdefault(opcode, len(self.opcodes))

    def _add(self, task: Task) -> int:
        """The row that holds the task's result."""
        operation, target, first = task.how.operation, task.target, task.operands[0]
        if type(target.buffer) is not Register:
            sources = self._row(first), self._rows.get(target.buffer, 0)
            self.stores.add(row := self._add_transfer("store", target, *sources))
            return row
        if type(first.buffer) is Register:
            return self._add_row(self.code(operation), *map(self._row, task.operands))
        if first.buffer in self.homes:
            return self._add_row(self.code(operation), self.homes[first.buffer][first.start])
        return self._add_transfer("load", first, self._rows.get(first.buffer, 0))

    def _row(self, register: View) -> int:
        if (buffer := register.buffer) not in self._rows:
            self._rows[buffer] = self.homes[buffer] = self._add_row(IDLE)
        return self._rows[buffer]

    def _add_row(self, code: int, *sources: int) -> int:
        self._table.extend((code, *sources, *_GAPS[len(sources) :]))
        return len(self._table) // _WIDTH - 1

    def _add_transfer(self, name: str, element: View, *sources: int) -> int:
        row = self._add_row(self.code(Transfer(name, (element.dtype,))), *sources)
        self.elements[row] = element
        return row

    def _add_rows(self, count: int) -> Array:
        start = len(self._table) // _WIDTH
        self._table += array("i", (IDLE, *_GAPS)) * count
        return np.arange(start, start + count, dtype=np.int32)

    def _add_lines(self, lines: Lines, operands: Sequence[View]) -> Array:
        """The rows of those that are picked."""
        given = []
        for vector, places in zip(operands, lines.taken, strict=False):
            if vector.buffer not in self.homes:
                self.homes[vector.buffer] = self._add_rows(vector.shape[0])
            given.append(self.homes[vector.buffer][places])
        given.append(np.array(list(map(self._row, operands[len(given) :])), np.int32))
        rows = np.concatenate([self._add_rows(count := len(lines.codes)), *given])
        codes, takes = np.zeros((2, len(lines.operations)), np.int32)
        for i in np.bincount(lines.codes).nonzero()[0].tolist():
            codes[i], takes[i] = self.code(lines.operations[i]), len(lines.operations[i].dtypes)
        table = np.asarray(self._table).reshape(-1, _WIDTH)[-count:]
        table[:, 0] = codes[lines.codes]
        table[:, 1:][(np.arange(MOST_SOURCES) < takes[:, None])[lines.codes]] = rows[lines.sources]
        return rows[lines.picked]
