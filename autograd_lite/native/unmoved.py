"""Whether each of many places still holds the very object that Python last read there."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..tracing.reach.places import VERSION_OFFSET
from . import machine
from .driver import HEAD, record
from .entry import MAY_READ_SLOTS, Builtin, Route, builtin, route
from .words import Word


def _slots(code: Builtin, at: Word, key: Word, seen: Word) -> Word:
    place = code.follow(at, record(Route, key))
    return place.choose(place, at)[0].equals(seen) & place.differs(0)


def _attribute(code: Builtin, at: Word, key: Word, seen: Word) -> Word:
    code.python("Py_DecRef", now := code.python("PyObject_GetAttr", at[0], key))
    return now.equals(seen)


def _keys(code: Builtin, at: Word, key: Word, seen: Word) -> Word:
    same = code.variable(code.python("PyDict_Size", at[0]).equals(length := seen[HEAD]))
    position, name = (code.variable(0) for _ in range(2))
    addresses = [code.word(f"ptrtoint ptr {x.pointer} to i64") for x in (position, name)]
    with code.counting(0, same.get() * length) as i:
        code.python("PyDict_Next", at[0], *addresses, 0)
        same.set(same.get() & name.get().equals(code.items(seen)[i]))
    return same.get()


def _version(code: Builtin, at: Word, key: Word, seen: Word) -> Word:
    now = (at[0] + VERSION_OFFSET)[0] & 0xFFFFFFFF
    return now.equals(code.python("PyLong_AsSsize_t", seen))


# For each way of reading, the code that tells whether it would give `seen` again. The holder's
# address is `at` that address.
_WAYS: dict[str, Callable[[Builtin, Word, Word, Word], Word]] = {
    "slots": _slots,
    "entry": lambda code, at, key, seen: code.python("PyDict_GetItem", at[0], key).equals(seen),
    "attribute": _attribute,
    "keys": _keys,
    "absence": lambda code, at, key, _: code.python("PyDict_GetItem", at[0], key).equals(0),
    "item": lambda code, at, key, seen: code.python("PyList_GetItem", at[0], key).equals(seen),
    "length": lambda code, at, _, seen: at[0][HEAD].equals(code.python("PyLong_AsSsize_t", seen)),
    "type": lambda code, at, _, seen: at[0][HEAD - 1].equals(seen),
    "version": _version,
}


class _UnmovedKernel:
    @staticmethod
    def text(target: machine.Target) -> str:
        code = Builtin()
        count, pairs = code.orders[0], code.items(code.args[0])
        with code.when(code.args[0][HEAD].differs(2 * count)):
            code.answer(False)
        with code.counting(0, count) as i:
            way, key, same = code.orders[2 * i + 1], code.orders[2 * i + 2], code.variable(0)
            with code.forever() as leave_if:
                for number, is_same in enumerate(_WAYS.values()):
                    with code.when(is_it := way.equals(number)):
                        same.set(is_same(code, pairs + 16 * i, key, pairs[2 * i + 1]))
                    leave_if(is_it)
            with code.when(same.get().equals(0)):
                code.python("PyErr_Clear")
                code.answer(False)
        code.answer(True)
        return code.text()


def test_of(reads: Sequence[tuple[str, Any]]) -> Callable[[tuple[Any, ...]], bool] | None:
    """A test of a tuple that has, for each read in turn, the holder and what it gave.

    A read is a way and a key. That of "slots" is an example of the holder, and a list of names.
    """
    orders, alive = [len(reads)], []
    for way, key in reads:
        if way == "slots":
            if (found := route(*key)) is None:
                return None
            key = np.array(found, np.int64)
        word = key.ctypes.data if way == "slots" else key if way == "item" else id(key)
        orders += list(_WAYS).index(way), word
        alive.append(key)
    return builtin(_UnmovedKernel, orders, alive) if MAY_READ_SLOTS else None
