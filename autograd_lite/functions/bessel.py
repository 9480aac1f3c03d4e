"""The Bessel functions of `scipy.special`. None has a derivative by its order."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.operands import xp
from .registry import implements, register
from .special import constant, real

Function = Callable[..., Any]


def _named(function: Function, name: str) -> Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`scipy.special.{name}`, for numbers, arrays and nodes."
    return implements(name)(function)


def _of_any_order(row: str) -> Function:
    return _named(lambda v, x, /: getattr(xp, row)(constant(v, row, "v"), real(x)), row)


def _of_order(row: str, order: int) -> Function:
    return _named(lambda x: getattr(xp, row)(float(order), real(x)), row.replace("v", str(order)))


def _of_whole_order(row: str) -> Function:
    name = row.replace("v", "n")
    return _named(lambda n, x, /: getattr(xp, row)(_whole(constant(n, name, "n")), real(x)), name)


def _whole(n: Any) -> Any:
    return xp.sign(n) * xp.floor(xp.abs(n))


_ROWS = ("jv", "yv", "iv", "kv", "ive", "kve")
jv, yv, iv, kv, ive, kve = map(_of_any_order, _ROWS)
j0, y0, i0, k0, i0e, k0e = (_of_order(row, 0) for row in _ROWS)
j1, y1, i1, k1, i1e, k1e = (_of_order(row, 1) for row in _ROWS)
jn, yn, kn = jv, _of_whole_order("yv"), _of_whole_order("kv")
register(i0, np.i0)
