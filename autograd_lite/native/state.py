"""The state that native code overwrites: its arrays, and the step that finds them for itself."""

import math
from typing import Any, NamedTuple

import numpy as np

from .. import objects
from ..core.graph import births
from ..engine.changes import changes
from .driver import HEAD, record
from .entry import ROUTE_WORDS, Builtin, builtin, route
from .ir import DType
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


def fitting_copy(array: Any, dtype: DType | None = None) -> np.ndarray[Any, Any]:
    """A copy in the memory that native code asks for."""
    dtype = array.dtype if dtype is None else dtype
    if is_large(array.shape, dtype):
        room = Room(array.size * dtype.itemsize + ALIGNMENT, np.uint8)
        copy = np.ndarray(array.shape, dtype, room, -room.ctypes.data % ALIGNMENT)
    else:
        copy = np.empty(array.shape, dtype)  # `np.array` may keep an equal dtype, and not this one
    copy[...] = array
    return copy


class Places(NamedTuple):
    """The orders of `whole_call`. The first five count the rows of its `table`, in order.

    A row is an argument's position, or else −1 and an object; and then a `route` from there.
    """

    state: Any  # the first of the arrays
    arrays: Any  # of which the last is for the `results` that are numbers
    new_numbers: Any  # the first of the numbers
    numbers: Any
    births: Any  # of the nodes that change
    table: Any
    results: Any
    driver: Any
    job: Any
    given: Any  # room for the arrays' addresses
    registers: Any
    others: Any  # a dict of the calls that are going on
    guards: Any = 0  # a function, which must give True for the first argument


def whole_call(code: Builtin) -> None:
    """A whole call, from the slots of nodes and cells and back. Gives the results that are floats.

    It keeps Python's lock, so that neither another thread nor Ctrl-C can come between. It gives
    None, and has changed nothing, if anything is amiss: another call that is going on, another type
    or layout, an array of the state that somebody else holds, or a guard or check that fails.
    """
    the = record(Places, code.orders)

    def give_up_if(condition: Word) -> None:
        with code.when(condition):
            code.give(code.shared(code.word(f"add i64 0, {id(None)}")))

    def place(i: Index) -> Word:
        row = the.table + i * (8 * (2 + ROUTE_WORDS))
        start = (row[0] < 0).choose(row + 8, code.args + row[0] * 8)
        return code.follow(start, row + 16)

    def fetch(i: Index, kind: type) -> Word:
        give_up_if((slot := place(i)).equals(0))
        give_up_if(slot[0][HEAD - 1].differs(id(kind)))
        return slot[0]

    give_up_if(the.others[HEAD])  # its length
    code.python("Py_DecRef", hold := code.python("PyObject_CallOneArg", the.guards, code.args[0]))
    give_up_if(hold.differs(id(True)))
    for i in code.each(the.arrays):
        the.given.cell(i).set(array := fetch(i, np.ndarray))
        give_up_if((i < the.state) & (array[0] & 0xFFFFFFFF).differs(1))  # its references
    for i in code.each(the.numbers):
        the.registers.cell(i).set(fetch(the.arrays + i, float)[HEAD])
    for i in code.each(the.births):
        give_up_if(place(the.arrays + the.numbers + i).equals(0))
    give_up_if(the.driver(the.given, the.job, 0))
    for i in code.each(the.new_numbers):
        code.put(place(the.arrays + i), code.new_float(the.registers[i]))
    with code.when(the.births):  # as `engine.changes.change` does
        now = code.python("PyIter_Next", id(births))
        code.python("PyObject_SetAttr", id(changes), id(_LATEST), now)
        for i in code.each(the.births):
            code.put(place(the.arrays + the.numbers + i), code.shared(now))
        code.python("Py_DecRef", now)
    floats, numbers = code.python("PyTuple_New", the.results), the.given[the.arrays - 1][HEAD]
    for i in code.each(the.results):
        code.python("PyTuple_SetItem", floats, i, code.new_float(numbers[i]))
    code.give(floats)


def _make(code: Builtin) -> None:
    """Its orders are an example of a handle and of its node, each with a list of filled slots."""

    def copy(example: Word, slots: Word) -> Word:
        new = code.python("PyType_GenericAlloc", example[HEAD - 1], 0)
        for i in code.each(slots[0]):
            code.put(new + slots[i + 1], code.shared((example + slots[i + 1])[0]))
        return new

    handle, node = (copy(code.orders[i], code.orders[i + 1]) for i in (0, 2))
    code.put(handle + code.orders[4], node)
    code.put(node + code.orders[5], code.shared(code.args[0]))
    code.put(node + code.orders[6], code.python("PyIter_Next", id(births)))
    code.put(node + code.orders[7], code.python("PyWeakref_NewRef", handle, 0))
    code.give(handle)


def maker(example: Any) -> Any:
    """A function that gives a leaf like `example`, around other data, in a third of the time."""

    def offset(thing: Any, name: str) -> Any:
        return route(thing, [name])[1]  # type: ignore[index]

    def shared_slots(thing: Any, own: list[int]) -> Any:
        slots = {offset(thing, name) for _, name in objects.parts(thing)}.difference(own)
        return np.array([len(slots), *slots], np.int64)

    node = example._node
    own = [offset(example, "_node"), *(offset(node, x) for x in ("data", "born", "handle"))]
    lists = shared_slots(example, own[:1]), shared_slots(node, own[1:])
    orders = [id(example), lists[0].ctypes.data, id(node), lists[1].ctypes.data, *own]
    return builtin(_make, orders, example, lists)
