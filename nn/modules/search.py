"""A look inside any object, even one written in C, by what the garbage collector sees of it."""

import gc
import io
import threading
from collections.abc import Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from autograd_lite import objects

_DEPTH = 10  # a pandas frame keeps its items six references away
_ENDS = frozenset({type(None), bool, int, float, str, bytes})
_LOCKS = (type(threading.Lock()), type(threading.RLock()))


@objects.per_class
def is_live(kind: type) -> bool:
    """Whether such an object is a working part of the process, as a stream or a lock is."""
    return issubclass(kind, (io.IOBase, threading.Thread, *_LOCKS)) or _is_of(kind, "socket")


@objects.per_class
def is_a_service(kind: type) -> bool:
    """Whether it is live, or serves only to report on a run or to name it."""
    return is_live(kind) or _is_of(kind, "logging", "pathlib", "tqdm", "uuid")


def _is_of(kind: type, *packages: str) -> bool:
    return any(str(base.__module__).partition(".")[0] in packages for base in kind.__mro__)


def sought_in(thing: Any, is_sought: objects.Test) -> Iterator[Any]:
    """What `thing` refers to, by any way but a class, a global variable or a service."""
    seen, level = {}, [thing]
    for _ in range(_DEPTH):
        level, latest = [], level
        for x in latest:
            if type(x) not in _ENDS and id(x) not in seen:
                seen[id(x)] = x
                if is_sought(x):
                    yield x
                else:
                    level += _referents(x)


def _referents(thing: Any) -> list[Any]:
    if issubclass(kind := type(thing), type | ModuleType | FrameType) or is_a_service(kind):
        return []
    if kind is FunctionType:
        return list(objects.parts(thing).values())
    has_items = issubclass(kind, np.ndarray) and thing.dtype == object
    return gc.get_referents(thing) + (np.asarray(thing).ravel().tolist() if has_items else [])
