"""NumPy's ways to make an array, with float results that can hold nodes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import functions
from ..engine import Operand, Tensor
from ..engine.memory import laid_out
from ..functions.arguments import layout_of, nested, reading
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


def _blank(x: Any) -> Any:
    """A plain array in the layout of an operand."""
    return layout_of(x) if isinstance(x, Tensor) else np.empty_like(x)


def _array(object: Any, dtype: Any = None, *, order: Any = "K", ndmin: int = 0, **_: Any) -> Any:
    if dtype is not None and np.dtype(dtype) == np.dtype("O"):
        return np.array(object, dtype)
    x = functions.array(object)
    if isinstance(x, Tensor):
        x = laid_out(
            x, np.empty_like(_blank(object if isinstance(object, Operand) else x), order=order)
        )
    x = x if dtype is None else x.astype(dtype)
    return x.reshape((1,) * (ndmin - x.ndim) + x.shape) if ndmin > x.ndim else x


def _full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Any:
    return _array(functions.broadcast_to(fill_value, shape), dtype, order=order)


def _flags(x: Any) -> Any:
    if not isinstance(x, Tensor):  # a stand-in for a plain array
        return x._flags
    return (x._alias.shadow if x._alias else layout_of(x)).flags


def _converting(numpys: Function, default_order: str = "K", ndmin: int = 0) -> Function:
    """What needs no conversion is given back itself, so that writes reach it."""

    @functools.wraps(numpys)
    def convert(a: Any, dtype: Any = None, *args: Any, **options: Any) -> Any:
        if operands_in(a):
            order = args[0] if args else options.get("order", default_order) or "K"
            is_array = isinstance(a, np.ndarray) or (isinstance(a, Tensor) and not a._is_scalar())
            is_in_order = is_array and (order in "KA" or _flags(a)[order])
            is_ready = (is_in_order or isinstance(a, Pair)) and dtype in (None, a.dtype)
            a = a if is_ready and not options.get("copy") else array(a, dtype, order=order)
            return a[None] if a.ndim < ndmin else a
        result = numpys(a, dtype, *args, **options)
        return Array.of(result) if result is not a and result.flags.owndata else result

    return convert


zeros, ones, empty = _holding(np.zeros), _holding(np.ones), _holding(np.empty)
eye, identity = _holding(np.eye), _holding(np.identity)
zeros_like, ones_like = _holding(np.zeros_like), _holding(np.ones_like)
empty_like, full_like = _holding(np.empty_like), _holding(np.full_like)
array, full = _holding(np.array, _array), _holding(np.full, _full)
asarray, asanyarray = _converting(np.asarray), _converting(np.asanyarray)
ascontiguousarray = _converting(np.ascontiguousarray, "C", ndmin=1)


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
