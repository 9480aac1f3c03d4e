"""Whether each of many places still holds the very object that Python last read there."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..tracing.reach.places import VERSION_OFFSET
from .driver import HEAD
from .entry import MAY_READ_SLOTS, Builtin, builtin, route
from .words import Index, Word

# Code that tells whether a read would give what it gave: from the address at which the holder's
# address is, the key, and what was seen.
Way = Callable[[Builtin, Word, Word, Word], Word]
_HAS_TAGS = sys.version_info < (3, 13)  # whether a dict has a number that any change renews


def _slots(code: Builtin, at: Word, key: Word, seen: Word) -> Word:
    place = code.follow(at, key)
    return place.choose(place, at)[0].equals(seen) & place.differs(0)


def _fetching(function: str) -> Way:
    def is_same(code: Builtin, at: Word, key: Word, seen: Word) -> Word:
        code.python("Py_DecRef", now := code.python(function, at[0], key))
        return now.equals(seen)

    return is_same


def _entry(code: Builtin, at: Word, key: Word, seen: Index) -> Word:
    return code.python("PyDict_GetItemWithError", at[0], key).equals(seen)


def _keys(code: Builtin, at: Word, key: Word, seen: Word) -> Word:
    same = code.variable(code.python("PyDict_Size", at[0]).equals(length := seen[HEAD]))
    position, name = (code.variable(0) for _ in range(2))
    addresses = [code.word(f"ptrtoint ptr {x.pointer} to i64") for x in (position, name)]
    for i in code.each(same.get() * length):
        code.python("PyDict_Next", at[0], *addresses, 0)
        same.set(same.get() & name.get().equals(code.items(seen)[i]))
    return same.get()


def _version(code: Builtin, at: Word, key: Word, seen: Word) -> Word:
    now = (at[0] + VERSION_OFFSET)[0] & 0xFFFFFFFF
    return now.equals(code.python("PyLong_AsSsize_t", seen))


_IN_DICTS: dict[str, Way] = {
    "entry": _entry,
    "keys": _keys,
    "absence": lambda code, at, key, _: _entry(code, at, key, 0),
}
_WAYS: dict[str, Way] = _IN_DICTS | {
    "slots": _slots,
    "dict": _fetching("PyObject_GenericGetDict"),
    "type": lambda code, at, _, seen: at[0][HEAD - 1].equals(seen),
    "version": _version,
    "cell": lambda code, at, _, seen: at[0][HEAD].equals(seen),
    "item": lambda code, at, key, seen: code.python("PyList_GetItem", at[0], key).equals(seen),
    "length": lambda code, at, _, seen: at[0][HEAD].equals(code.python("PyLong_AsSsize_t", seen)),
    "attribute": _fetching("PyObject_GetAttr"),
}


def _all_unmoved(code: Builtin) -> None:
    """Its orders are a count and then, for each read, its way, its key and room for a tag."""
    count, pairs = code.orders[0], code.items(code.args[0])
    with code.when(code.args[0][HEAD].differs(2 * count)):
        code.answer(False)
    for i in code.each(count):
        row, at = code.orders + 8 + 24 * i, pairs + 16 * i
        with code.forever() as go_on_if:
            for number, (name, is_same) in enumerate(_WAYS.items()):
                with code.when(row[0].equals(number)):
                    if is_tagged := _HAS_TAGS and name in _IN_DICTS:
                        go_on_if((tag := at[0][HEAD + 1]).equals(row[2]))
                    with code.when(is_same(code, at, row[1], at[1]).equals(0)):
                        code.python("PyErr_Clear")
                        code.answer(False)
                    if is_tagged:
                        row.cell(2).set(tag)
                    go_on_if(row)
    code.answer(True)


def test_of(reads: Sequence[tuple[str, Any]]) -> Any:
    """What builds a test of a tuple that has each read's holder and what it gave; or None.

    A read is a way and a key. That of "slots" is an example of the holder, and a list of names.
    """
    if not MAY_READ_SLOTS:
        return None
    orders, alive = [len(reads)], []
    for way, key in reads:
        if way == "slots":
            if (found := route(*key)) is None:
                return None
            key = np.array(found, np.int64)
        word = key.ctypes.data if way == "slots" else key if way == "item" else id(key)
        orders += list(_WAYS).index(way), word, 0
        alive.append(key)
    return functools.partial(builtin, _all_unmoved, orders, alive)
