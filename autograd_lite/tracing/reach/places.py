"""The places of `objects`, and those that only code can reach: how to read and restore one."""

from __future__ import annotations

import ctypes
import itertools
import operator
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import numpy as np

from ... import objects
from ...objects import ATTRIBUTE, CELL, ITEM, MISSING, SLOT, Place

# A function's global and imported module; what `getattr` gives; what a reader (below) gives.
GLOBAL, IMPORT, FIELD, READING = "global", "import", "field", "reading"
BY_VALUE = (int, float, complex, str, bytes, range, tuple, np.generic, np.dtype)
# Python adds these to a class when it is copied, pickled or inspected.
CLASS_CACHES = frozenset({"__slotnames__", "__annotations__", "__annotations_cache__"})
VERSION_OFFSET = object.__basicsize__ + 46 * ctypes.sizeof(ctypes.c_void_p)  # `tp_version_tag`
_no_version = itertools.count(-1, -1)


def namespace(thing: Any) -> Mapping[str, Any]:
    """The attributes that `thing` itself has, be it an object, a class or a module."""
    is_instance = not issubclass(type(thing), type | ModuleType)
    return objects.attributes_of(thing) if is_instance else vars(thing)


def get(holder: Any, place: Place) -> Any:
    """What `holder` has at `place` now, or MISSING."""
    how, key = place
    try:
        if how == ATTRIBUTE:
            member = namespace(holder)[key]
            return member.real if issubclass(type(member), Overlaid) else member
        if how == ITEM:
            base = objects.native_base(type(holder))
            if base is np.ndarray:
                return np.asarray(holder).flat[key]
            if hasattr(base, "get"):  # a `defaultdict` must not make the item
                return base.get(holder, key, MISSING)
            return base.__getitem__(holder, key)
        if how == SLOT:
            return objects.slots_of(type(holder))[key].__get__(holder)
        if how == CELL:
            return objects.cells_of(holder)[key].cell_contents
        if how == GLOBAL:
            return (holder.__globals__ if key in holder.__globals__ else holder.__builtins__)[key]
        if how == IMPORT:
            return sys.modules[key]
        return getattr(holder, key) if how == FIELD else key(holder)
    except (LookupError, AttributeError, ValueError, ReferenceError):
        return MISSING


def put(holder: Any, place: Place, part: Any) -> None:
    """Make `get` give `part`, where there is a way to."""
    how, key = place
    if how == READING:
        if key is raw_bytes:
            _write_bytes(holder, part)
        elif key is ContextVar.get and part is not MISSING:
            holder.set(part)
    elif how == FIELD or issubclass(type(holder), type):
        assign: Any = type if issubclass(type(holder), type) else object
        if part is MISSING:
            assign.__delattr__(holder, key)
        else:
            assign.__setattr__(holder, key, part)
    elif how == GLOBAL or issubclass(type(holder), ModuleType):
        variables = holder.__globals__ if how == GLOBAL else vars(holder)
        variables[key] = part
        if part is MISSING:
            del variables[key]
    else:
        objects.put(holder, place, part)


class Overlaid:
    """Takes the place of `real` in a class, while a function is recorded."""

    real: Any


def _tag(kind: type) -> int:
    type.__getattribute__(kind, "__init__")  # a class gets its tag when it is first asked something
    return ctypes.c_uint.from_address(id(kind) + VERSION_OFFSET).value


def _tags_follow_changes() -> bool:
    base: Any = type("Base", (), {})
    before, base.member = _tag(kind := type("Kind", (base,), {})), 1
    return 0 != before != _tag(kind)


_HAS_TAGS = _tags_follow_changes()


def version(kind: type) -> int:
    """A number that is a new one after any change to a class or its bases, as Python keeps it."""
    return (_HAS_TAGS and _tag(kind)) or next(_no_version)


def same(x: Any, y: Any) -> bool:
    """Identity, or for numbers and text equality that tells 1 from 1.0 and 0.0 from −0.0."""
    if x is y or type(x) is not type(y):
        return x is y
    if issubclass(type(x), tuple):
        return same_items(x, y)
    if issubclass(type(x), float | complex | np.inexact):
        return repr(complex(x)) == repr(complex(y))
    return issubclass(type(x), BY_VALUE) and bool(x == y)


def same_items(xs: Any, ys: Any) -> bool:
    return len(xs) == len(ys) and (all(map(operator.is_, xs, ys)) or all(map(same, xs, ys)))


# The readers. Each gives plain data or a tuple, so that `same` can compare two readings.


def keys(container: Any) -> tuple[Any, ...]:
    return tuple(objects.native_base(type(container)).__iter__(container))


def raw_bytes(buffer: Any) -> bytes:
    is_numpys = issubclass(type(buffer), np.ndarray | np.generic)
    return (np.asarray(buffer) if is_numpys else memoryview(buffer)).tobytes()


def _write_bytes(buffer: Any, data: bytes) -> None:
    if issubclass(type(buffer), np.ndarray | np.void):
        np.asarray(buffer)[...] = np.frombuffer(data, buffer.dtype).reshape(buffer.shape)
    elif len(raw_bytes(buffer)) != len(data):
        del buffer[:]
        getattr(buffer, "frombytes", buffer.extend)(data)
    else:
        memoryview(buffer).cast("B")[:] = data


def sparse_entries(matrix: Any) -> tuple[Any, ...]:
    rows = matrix.tocsr()
    return rows.shape, rows.dtype, *(x.tobytes() for x in (rows.data, rows.indices, rows.indptr))


def log_settings(logger: Any) -> tuple[Any, ...]:
    levels = logger.level, logger.getEffectiveLevel(), logger.manager.disable
    return *levels, logger.disabled, logger.propagate, len(logger.handlers), logger.hasHandlers()
