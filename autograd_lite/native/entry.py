"""Native functions that Python calls as it calls its own. A call by ctypes costs ten times more."""

import ctypes
import functools
import sysconfig
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int, c_void_p, py_object
from types import CellType, MemberDescriptorType
from typing import Any

import numpy as np

from . import machine
from .driver import HEAD, driver
from .words import Code, Index, Word

_FAST_CALL = 0x80  # METH_FASTCALL: the arguments come as a C array
ROUTE_WORDS = 4


def address_of(function: str) -> int:
    """Of a function of Python's C interface."""
    return ctypes.cast(ctypes.pythonapi[function], c_void_p).value or 0


def word_of(thing: Any, i: int) -> int:
    return ctypes.c_int64.from_address(id(thing) + 8 * i).value


def _objects_lie_as_expected() -> bool:
    """Whether native code can read Python's objects for itself, which also takes Python's lock."""
    items = [None] * 3
    fields = [(items, 3), (tuple(items), 3), ({1: 1}, 1), (CellType(len), id(len)), (5e-324, 1)]
    return (
        not sysconfig.get_config_var("Py_GIL_DISABLED")
        and all((word_of(x, HEAD - 1), word_of(x, HEAD)) == (id(type(x)), y) for x, y in fields)
        and ctypes.c_uint32.from_address(id(items)).value == 2  # references: `items` and `fields`
    )


MAY_READ_SLOTS = _objects_lie_as_expected()


def route(thing: Any, names: Sequence[str]) -> list[int] | None:
    """The way from `thing` through at most two slots, such as a tensor's `_node` and then `data`.

    A step is the type that it starts from and an offset, or zeros. None if a name is no plain slot.
    """
    words: list[int] = []
    for name in names:
        if type(slot := getattr(type(thing), name)) is not MemberDescriptorType:
            return None
        # The descriptor's fourth field is a PyMemberDef, whose third is the offset.
        offset = ctypes.c_ssize_t.from_address(word_of(slot, HEAD + 3) + 16).value
        words += id(type(thing)), offset
        if word_of(thing, offset // 8) != id(thing := getattr(thing, name)):
            return None
    return words + [0] * (ROUTE_WORDS - len(words))


class Builtin(Code):
    """The code of a function that `builtin` makes. It does not check its `args`."""

    def __init__(self) -> None:
        super().__init__()
        own, self.args, _ = self.parameters()
        self.orders = self.items(own)[0][HEAD]

    def python(self, function: str, *args: Index) -> Word:
        """Call a function of Python's C interface."""
        return self.word(f"add i64 0, {address_of(function)}")(*args)

    def new_float(self, bits: Word) -> Word:
        number = self.emit(f"bitcast i64 {bits} to double")
        make = f"inttoptr (i64 {address_of('PyFloat_FromDouble')} to ptr)"
        return self.word(f"call i64 {make}(double {number})")

    def items(self, of_tuple: Word) -> Word:
        return of_tuple + tuple.__basicsize__

    def answer(self, truth: bool) -> None:
        self.give(self.python("PyBool_FromLong", int(truth)))

    def follow(self, start: Word, way: Word) -> Word:
        """The address of the slot at the end of a route, or 0. `start` holds the first object."""
        place = self.variable(start)
        for kind, offset in [(way[0], way[1]), (way[2], way[3])]:
            with self.when(kind.differs(0) & place.get().differs(0)):
                holder = place.get()[0]
                place.set(holder[HEAD - 1].equals(kind).choose(holder + offset, 0))
        return place.get()

    def put(self, slot: Word, thing: Word) -> None:
        """Store a new reference in a slot, which may be empty."""
        old = slot[0]
        slot.cell().set(thing)
        with self.when(old):
            self.python("Py_DecRef", old)

    def shared(self, thing: Word) -> Word:
        """A new reference."""
        self.python("Py_IncRef", thing)
        return thing


class _Method(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("code", c_void_p), ("flags", c_int), ("doc", c_char_p))


@functools.cache
def _method(write: Callable[[Builtin], None]) -> _Method:
    write(function := Builtin())
    code, _ = machine.build(lambda target: function.text(), machine.host())
    method = _Method(b"kernel", code.address, _FAST_CALL)
    # Python reads the description even as it frees the function, so that must last for good.
    ctypes.PYFUNCTYPE(None, py_object)(address_of("Py_IncRef"))((method, code))
    return method


def builtin(write: Callable[[Builtin], None], orders: Sequence[int], *alive: Any) -> Any:
    """The function whose code `write` writes. It keeps `alive` what the `orders` point to."""
    new = ctypes.PYFUNCTYPE(py_object, c_void_p, py_object, c_void_p)
    method, own = ctypes.addressof(_method(write)), (np.array(orders, np.int64), alive)
    return new(address_of("PyCFunction_NewEx"))(method, own, None)


def _enter(code: Builtin) -> None:
    arrays, job = code.items(code.args[0]), code.python("PyLong_AsVoidPtr", code.args[1])
    thread = code.python("PyEval_SaveThread")
    status = code.orders[0](arrays, job, 0)
    code.python("PyEval_RestoreThread", thread)
    code.give(code.python("PyLong_FromSsize_t", status))


@functools.cache
def entry(target: machine.Target) -> Any:
    """Runs the driver on a tuple of arrays and a job's address, without Python's lock."""
    code, _ = machine.build(driver, target)
    return builtin(_enter, [code.address], code)
