"""NumPy's functions that write into their first argument. Each is an assignment to its items."""

from typing import Any

import numpy as np

from ..engine.operands import ArrayOperand, as_operand, xp
from ..ops.table import shape_of
from .arguments import cast, dtype_of
from .elementwise import where
from .indexing import key_along, parsed
from .registry import define, implements, unsupported
from .shapes import broadcast_to, ravel, reshape


def _target(a: Any) -> Any:
    if not isinstance(a, ArrayOperand):
        raise unsupported("writing a node into a plain array", "Start from ag.zeros or ag.array.")
    return a


def _cycled(values: Any, size: int) -> Any:
    values = ravel(values)
    return values[np.arange(size) % len(values)]


@implements((np.add, "at"))
def add_at(a: Any, indices: Any, b: Any, /) -> None:
    """`a[indices] += b`, in which repeated indices add up."""
    key, arrays = parsed(indices)
    picked = xp.index(np.broadcast_to(False, _target(a).shape), *arrays, key=key)
    b = broadcast_to(cast(b, dtype_of(a)), shape_of(picked))
    a[...] = a + xp.scatter(b, *arrays, key=key, shape=a.shape)


define({(np.subtract, "at"): lambda a, indices, b, /: add_at(a, indices, -cast(b, dtype_of(a)))})


@implements(np.copyto)
def copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    _target(dst)[...] = src if where is True else xp.where(as_operand(where), as_operand(src), dst)


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    shape = _target(a).shape
    a[...] = where(reshape(mask, shape), reshape(_cycled(values, a.size), shape), a)


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    _target(arr)[key_along(arr, indices, axis)] = values


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    is_filled = np.zeros(_target(a).shape, bool)
    np.fill_diagonal(is_filled, True, wrap)
    a[is_filled.nonzero()] = _cycled(val, int(is_filled.sum()))
