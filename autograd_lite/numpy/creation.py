"""NumPy's ways to make an array, with float results that can hold nodes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import functions
from ..engine import Tensor
from ..functions.arguments import nested, reading
from ..objects import Pair
from .arrays import Array, is_plain, numbers_of, operands_in

__all__ = [
    *("array", "asanyarray", "asarray", "ascontiguousarray", "c_", "empty", "empty_like", "eye"),
    *("full", "full_like", "identity", "ndarray", "ones", "ones_like", "r_", "zeros", "zeros_like"),
]
Function = Callable[..., Any]


def _holding(numpys: Function, ours: Function | None = None) -> Function:
    """`numpys`, unless an argument holds a gradient and `ours` is given to keep it."""

    @functools.wraps(numpys)
    def create(*args: Any, **options: Any) -> Any:
        if all(map(is_plain, operands_in([args, list(options.values())]))):
            return Array.of(reading(numpys, numbers_of)(*args, **options))
        return Array.of((ours or numpys)(*args, **options))

    return create


def _array(object: Any, dtype: Any = None, *, ndmin: int = 0, **layout: Any) -> Any:
    if dtype is not None and np.dtype(dtype) == np.dtype("O"):
        return np.array(object, dtype)
    x = functions.array(object)
    x = x if dtype is None else x.astype(dtype)
    return x.reshape((1,) * (ndmin - x.ndim) + x.shape) if ndmin > x.ndim else x


def _full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Any:
    return _array(functions.broadcast_to(fill_value, shape), dtype)


def _converting(numpys: Function) -> Function:
    """What needs no conversion is given back itself, so that writes reach it."""

    @functools.wraps(numpys)
    def convert(a: Any, dtype: Any = None, *args: Any, **options: Any) -> Any:
        if isinstance(a, Tensor | Pair) and dtype in (None, a.dtype) and not options.get("copy"):
            return a
        if operands_in(a):
            return array(a, dtype)
        result = numpys(a, dtype, *args, **options)
        return Array.of(result) if result is not a and result.flags.owndata else result

    return convert


zeros, ones, empty = _holding(np.zeros), _holding(np.ones), _holding(np.empty)
eye, identity = _holding(np.eye), _holding(np.identity)
zeros_like, ones_like = _holding(np.zeros_like), _holding(np.ones_like)
empty_like, full_like = _holding(np.empty_like), _holding(np.full_like)
array, full = _holding(np.array, _array), _holding(np.full, _full)
asarray, asanyarray = _converting(np.asarray), _converting(np.asanyarray)
ascontiguousarray = _converting(np.ascontiguousarray)


class _Joiner:
    """`r_` or `c_`. NumPy lays out the numbers of the elements, and they pick from the nodes."""

    def __init__(self, numpys: Any) -> None:
        self._numpys = numpys

    def __getitem__(self, key: Any) -> Any:
        key = key if isinstance(key, tuple) else (key,)
        if all(map(is_plain, operands_in(key))):
            return Array.of(self._numpys[nested(numbers_of, key)])
        layout: list[Any] = []
        pieces: list[Any] = []
        for item in key:
            if not isinstance(item, str):
                piece = np.r_[item] if isinstance(item, slice) else array(item)
                start = sum(x.size for x in pieces)
                item = np.arange(start, start + piece.size).reshape(piece.shape)
                pieces.append(np.ravel(piece))
            layout.append(item)
        return Array.of(np.concatenate(pieces)[self._numpys[tuple(layout)]])


r_, c_ = _Joiner(np.r_), _Joiner(np.c_)


class _AnyArray(type):
    def __instancecheck__(cls, x: Any) -> bool:
        if cls is not ndarray:
            return super().__instancecheck__(x)
        return isinstance(x, np.ndarray | Tensor | Pair)


class ndarray(np.ndarray[Any, Any], metaclass=_AnyArray):
    """`isinstance(x, np.ndarray)` holds for NumPy's arrays and for `Tensor`s."""

    def __new__(cls, *args: Any, **options: Any) -> Any:
        if cls is ndarray:
            return Array.of(np.ndarray(*args, **options))
        return super().__new__(cls, *args, **options)
