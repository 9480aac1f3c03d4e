"""What is safe: plain data, listed functions, our own code, and classes that can be read whole."""

from __future__ import annotations

import array
import collections
import contextvars
import ctypes
import datetime
import functools
import pathlib
import re
import sys
import time
import types
import typing
import weakref
from abc import ABC
from collections.abc import Callable
from operator import attrgetter, itemgetter, methodcaller
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ... import objects
from ...engine.state import Watched
from ...errors import OURS, is_users, is_users_file
from . import places, pure
from .names import code_within

_PLAIN: Any = (type(None), int, float, complex, str, bytes, range, np.generic, np.dtype, re.Pattern)
_PLAIN += (type(...), type(NotImplemented), CodeType, types.GenericAlias, types.UnionType)
_HINTS: Any = (typing.TypeVar, type(typing.Optional), type(typing.Sized).__base__)
_DESCRIPTORS: Any = (types.MethodDescriptorType, types.WrapperDescriptorType)
_DESCRIPTORS += (types.ClassMethodDescriptorType, types.GetSetDescriptorType)
# What Python itself keeps in a class: for `isinstance`, for a slot, and for a named tuple's field.
_FIELDS = (
    type(vars(ABC)["_abc_impl"]),
    types.MemberDescriptorType,
    type(vars(collections.namedtuple("Row", "item"))["item"]),
)
_WEAK_MAPPINGS = (weakref.WeakKeyDictionary, weakref.WeakValueDictionary)
_HEAP_TYPE = 1 << 9

# What a call of each of these functions gives is state too, beside the parts that `objects` sees.
_RAW = (places.raw_bytes,)
_READERS: dict[Any, tuple[Callable[[Any], Any], ...]] = {
    **dict.fromkeys((array.array, bytearray, memoryview, ctypes.Array.__base__), _RAW),
    **dict.fromkeys((ctypes.Array, ctypes.Structure, ctypes._SimpleCData), _RAW),
    **dict.fromkeys((np.ndarray, np.void), (attrgetter("shape", "dtype"), *_RAW)),
    **dict.fromkeys((dict, *objects.FIXED_MAPPINGS, set, frozenset), (places.keys,)),
    **dict.fromkeys(map(type, ({}.keys(), {}.values(), {}.items())), (tuple,)),
    **dict.fromkeys(_WEAK_MAPPINGS, (lambda mapping: tuple(mapping.items()),)),
    **dict.fromkeys(weakref.ProxyTypes, (attrgetter("__reduce_ex__.__self__"),)),  # the referent
    **dict.fromkeys((attrgetter, itemgetter, methodcaller, slice), (lambda x: x.__reduce__()[:2],)),
    **dict.fromkeys((ModuleType, *type(ctypes.c_double).__mro__, type(ctypes.Array)), ()),
    time.struct_time: (attrgetter("tm_zone", "tm_gmtoff"),),
    weakref.ref: (weakref.ref.__call__,),
    contextvars.ContextVar: (contextvars.ContextVar.get,),
    BaseException: (attrgetter("args"),),
}


class _Known(NamedTuple):
    """By `id`. The values keep the things alive."""

    pure: dict[int, Any]
    reflective: dict[int, Any]
    modules: dict[int, Any]
    code: set[CodeType]  # of the listed functions, and of the wrappers that they make


@functools.lru_cache(maxsize=1)
def _known(modules_loaded: int) -> _Known:
    listed, ours = _listed(pure.PURE), list(filter(_is_our_module, list(sys.modules.values())))
    furniture = {
        id(x): x for module in ours for x in list(vars(module).values()) if _is_furniture(x)
    }
    modules = ours + [sys.modules[name] for name in _loaded(pure.PURE) if name != "sys"]
    members = (vars(x).values() if isinstance(x, type) else [x] for x in listed.values())
    functions = (x for some in members for x in some if type(x) is FunctionType)
    code = {code for x in functions for code in code_within(x.__code__)}
    return _Known(listed | furniture, _listed(pure.REFLECTIVE), {id(x): x for x in modules}, code)


def _loaded(table: dict[str, str]) -> list[str]:
    """Those of its modules that are loaded, unless a file of the user's has taken the name."""
    return [name for name in table if name in sys.modules and not _is_users(name)]


def _listed(table: dict[str, str]) -> dict[int, Any]:
    found = (vars(sys.modules[name]).get(x) for name in _loaded(table) for x in table[name].split())
    return {id(x): x for x in found if x is not None and not _is_a_patch(x)}


def _is_a_patch(thing: Any) -> bool:
    """Whether what is in a library's module, or in a class of ours, is the user's own or a mock."""
    kind = type(thing)
    if kind is FunctionType:  # the methods of a dataclass and a named tuple are made from text
        home = thing.__globals__
        is_made = str(home.get("__file__")).startswith(OURS) or "_tuple_new" in home
        return not is_made and is_users(thing.__code__)
    if objects.is_fixed(thing):  # such as a property or a partial
        inside = (x for (how, _), x in objects.parts(thing).items() if how != objects.ATTRIBUTE)
        return kind is functools.partial or any(map(_is_a_patch, inside))
    home = (thing if issubclass(kind, type) else kind).__module__
    return kind in (np.ndarray, list, dict) or home == "unittest.mock" or _is_users(home)


def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return is_users_file(file) if file else module not in sys.stdlib_module_names


def _is_our_module(module: Any) -> bool:
    return type(module) is ModuleType and str(vars(module).get("__file__")).startswith(OURS)


def _is_furniture(thing: Any) -> bool:
    """Whether something in one of our modules is a function or a constant of ours."""
    if type(thing) is FunctionType:
        return is_our_code(thing.__code__)
    return is_ours(type(thing)) and not issubclass(type(thing), Watched)


def is_our_code(code: CodeType) -> bool:
    return code.co_filename.startswith(OURS)


@objects.per_class
def is_ours(kind: type) -> bool:
    return _is_our_module(sys.modules.get(vars(kind).get("__module__", "")))


@objects.per_class
def descends_from_ours(kind: type) -> bool:
    return any(map(is_ours, kind.__mro__))


@functools.lru_cache(maxsize=256)
def our_members(kind: type, version: int) -> tuple[tuple[type, str, Any], ...]:
    """All that one of our classes has and inherits, with the class that holds it and its name."""
    return tuple(
        (base, name, places.get(base, (objects.ATTRIBUTE, name)))
        for base in filter(is_ours, kind.__mro__)
        for name in sorted(vars(base).keys() - places.CLASS_CACHES)
    )


@functools.lru_cache(maxsize=256)
def patches(kind: type, version: int) -> list[tuple[type, str]]:
    """Where the user has put something of their own into one of our classes."""
    members = (x for x in our_members(kind, version) if callable(x[2]) or x[1][0] != "_")
    return [(base, name) for base, name, member in members if _is_a_patch(member)]


def is_plain(thing: Any) -> bool:
    """Whether `thing` cannot change, so that its value says all about it."""
    if (kind := type(thing)) is tuple:
        return all(map(is_plain, thing))
    if not issubclass(kind, _PLAIN) or kind is np.void:  # a row of a structured array is a view
        return False
    return not kind.__dictoffset__ and "__slots__" not in vars(kind)  # as a user's subclass has


def is_inert(thing: Any) -> bool:
    """Whether it is enough to know that `thing` is still the same, without looking inside."""
    kind = type(thing)
    if is_plain(thing) or kind is object or kind in _FIELDS or issubclass(kind, _HINTS):
        return True
    if kind is tuple:
        return all(map(is_inert, thing))
    if id(thing) in _known(len(sys.modules)).pure:
        return thing is not np.memmap  # its instances are arrays, but to call it opens a file
    if kind is np.ufunc:
        return not thing.__name__.endswith("(vectorized)")  # `frompyfunc` makes those
    if issubclass(kind, type):
        is_opened = is_ours(thing) or is_reflective(thing) or thing in weakref.ProxyTypes
        return is_trusted(thing) and not is_opened
    if kind in _DESCRIPTORS:
        return is_trusted(thing.__objclass__) and thing.__name__ != "__getattribute__"
    if kind is types.MethodType and is_logger(thing.__self__):
        return thing.__name__ in pure.OUTPUT
    stream = thing.__self__ if kind is types.MethodType else thing
    return stream is sys.stdout or stream is sys.stderr


def is_value(thing: Any) -> bool:
    """Whether `thing` is a path, a date or a time. It cannot change, but may read the world."""
    if (kind := type(thing)) in (datetime.datetime, datetime.time):
        return thing.tzinfo is None or type(thing.tzinfo) is datetime.timezone
    paths = pathlib.PosixPath, pathlib.WindowsPath, pathlib.PurePosixPath, pathlib.PureWindowsPath
    return kind in (*paths, datetime.date, datetime.timedelta)


def is_logger(thing: Any) -> bool:
    return issubclass(type(thing), getattr(sys.modules.get("logging"), "Logger", ()))


def is_reflective(thing: Any) -> bool:
    return id(thing) in _known(len(sys.modules)).reflective


def is_library(module: Any) -> bool:
    """Whether `module` is ours or a listed one, which gains no new names."""
    return id(module) in _known(len(sys.modules)).modules


def is_wrapper(code: CodeType) -> bool:
    """Whether a listed function, such as `contextmanager`, makes functions with this code."""
    return code in _known(len(sys.modules)).code


@objects.per_class
def is_trusted(kind: type) -> bool:
    """Whether the methods of a class need no reading."""
    known = _known(len(sys.modules))
    if id(kind) in known.pure or id(kind) in known.reflective or kind in _READERS:
        return True
    is_built_in = not kind.__flags__ & _HEAP_TYPE and issubclass(kind, (BaseException, *_PLAIN))
    return is_built_in or is_ours(kind) or kind is np.ufunc


@objects.per_class
def is_transparent(kind: type) -> bool:
    """Whether all the state of an instance is in its parts, or is given by its `readers`."""
    hidden = (x for x in kind.__mro__ if not _is_python(x) and x not in _READERS)
    is_spent_by_reading = any("__next__" in vars(x) for x in hidden)
    return not is_spent_by_reading and all(is_trusted(x) or _is_python(x) for x in kind.__mro__)


@objects.per_class
def _is_python(kind: type) -> bool:
    """Whether a class statement made `kind`. One that is written in C may hide anything."""
    return bool(kind.__flags__ & _HEAP_TYPE) and not any(
        (type(member) in _DESCRIPTORS and member.__objclass__ is kind)
        or (name == "__new__" and type(member) is types.BuiltinMethodType)
        for name, member in vars(kind).items()
        if name not in ("__dict__", "__weakref__")
    )


def is_sparse(kind: type) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and issubclass(kind, (sparse.sparray, sparse.spmatrix))


def readers(thing: Any) -> list[Callable[[Any], Any]]:
    found = dict.fromkeys(read for base in type(thing).__mro__ for read in _READERS.get(base, ()))
    if issubclass(type(thing), np.ndarray) and thing.dtype == object:
        del found[places.raw_bytes]
    return list(found)


@objects.per_class
def state_of_library(kind: type) -> list[objects.Place]:
    """The attributes that the listed bases of `kind` read."""
    bases = (base.__name__ for base in kind.__mro__ if is_trusted(base))
    return [(objects.ATTRIBUTE, name) for base in bases for name in pure.STATE.get(base, ())]
