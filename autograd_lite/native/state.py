"""The state that native code overwrites: its arrays, and the step that finds them for itself."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import births
from ..engine.changes import changes
from .driver import HEAD, record
from .entry import Builtin, Route
from .ir import DType
from .machine import Target
from .memory import ALIGNMENT, Shape
from .words import Index, Word

LARGE = 16 * 1024  # bytes. Alignment saves a tenth of the time of a pass over such an array.
_LATEST = "latest"


class Room(np.ndarray[Any, Any]):
    """Owns the memory of one aligned array.

    As its class is another, a view of that array refers to the array, and adds to its references.
    """


def is_large(shape: Shape, dtype: DType) -> bool:
    return math.prod(shape) * dtype.itemsize >= LARGE


def _blank(shape: Shape, dtype: DType) -> np.ndarray[Any, Any]:
    if not is_large(shape, dtype):
        return np.empty(shape, dtype)
    room = Room(math.prod(shape) * dtype.itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % ALIGNMENT)


def fitting_copy(array: Any, dtype: DType | None = None) -> np.ndarray[Any, Any]:
    """A copy in the memory that native code asks for."""
    copy = _blank(array.shape, array.dtype if dtype is None else dtype)
    copy[...] = array
    return copy


class Places(NamedTuple):
    """The orders of `InPlaceKernel`. The first five count the rows of its `table`, in order.

    A row is an argument's position, or else −1 and an object; and then a `Route` from there.
    """

    state: Any  # the first of the arrays
    arrays: Any
    new_numbers: Any  # the first of the numbers
    numbers: Any
    births: Any  # of the nodes that change
    table: Any
    driver: Any
    job: Any
    given: Any  # room for the arrays' addresses
    registers: Any
    is_long: Any


class InPlaceKernel:
    """A whole call, from the slots of nodes and cells and back, with no Python in between.

    It gives False, and has changed nothing, if anything is amiss: another type or layout, an array
    of the state that somebody else holds, or a check that fails. Ctrl-C cannot divide it.
    """

    @staticmethod
    def text(target: Target) -> str:
        code = Builtin()
        the = record(Places, code.orders)

        def place(i: Index) -> Word:
            row = the.table + i * (8 * (2 + len(Route._fields)))
            start = (row[0] < 0).choose(row + 8, code.args + row[0] * 8)
            return code.follow(start, record(Route, row + 16))

        def fetch(i: Index, kind: type) -> Word:
            with code.when((slot := place(i)).equals(0)):
                code.answer(False)
            with code.when(slot[0][HEAD - 1].differs(id(kind))):
                code.answer(False)
            return slot[0]

        def store(i: Index, thing: Word) -> None:
            with code.when(slot := place(i)):
                code.python("Py_IncRef", thing)
                old = slot[0]
                slot.cell().set(thing)
                code.python("Py_DecRef", old)

        with code.counting(0, the.arrays) as i:
            the.given.cell(i).set(array := fetch(i, np.ndarray))
            with code.when((i < the.state) & (array[0] & 0xFFFFFFFF).differs(1)):  # references
                code.answer(False)
        with code.counting(0, the.numbers) as i:
            the.registers.cell(i).set(fetch(the.arrays + i, float)[HEAD])
        with code.counting(0, the.is_long * the.arrays) as i:  # another thread may let go of one
            code.python("Py_IncRef", the.given[i])
        with code.unlocked(the.is_long):
            status = the.driver(the.given, the.job, 0)
        with code.counting(0, the.is_long * the.arrays) as i:
            code.python("Py_DecRef", the.given[i])
        with code.when(status):
            code.answer(False)
        with code.counting(0, the.new_numbers) as i:
            store(the.arrays + i, number := code.new_float(the.registers[i]))
            code.python("Py_DecRef", number)
        with code.when(the.births):  # as `engine.changes.change` does
            now = code.python("PyIter_Next", id(births))
            code.python("PyObject_SetAttr", id(changes), id(_LATEST), now)
            with code.counting(0, the.births) as i:
                store(the.arrays + the.numbers + i, now)
            code.python("Py_DecRef", now)
        code.answer(True)
        return code.text()
