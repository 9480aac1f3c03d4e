"""Conversions, new complex arrays, and questions about them."""

from typing import Any

import numpy as np

from .. import functions
from ..engine import Tensor, data_of
from ..engine.realness import on_complex
from ..functions.arguments import layout_of
from .pairs import Complex, joined, on_numbers
from .parts import Function, full_parts, real_dtype, version_of


@version_of()
def astype(x: Any, dtype: Any, /, *, copy: bool = True) -> Any:
    if np.dtype(dtype).kind == "b":
        return x != 0
    dtype = real_dtype(dtype)
    return joined(*(functions.astype(part, dtype) for part in full_parts(x)))


@version_of()
def array(object: Any, dtype: Any = None) -> Any:
    dtype = dtype and real_dtype(dtype)
    return joined(*(functions.array(x, dtype) for x in full_parts(object)))


@version_of("Tensor")
def leaf(kind: type[Tensor], data: Any, *, dtype: Any = None, **options: Any) -> Any:
    """Two leaves of the class `kind`."""
    dtype, label = dtype and real_dtype(dtype), options.pop("label", None)
    z = Complex._of(*(kind(x, dtype=dtype, **options) for x in full_parts(data)))
    return z if label is None else z.named(label)


@version_of()
def full(shape: Any, fill_value: Any, dtype: Any = None, **layout: Any) -> Any:
    return array(on_complex("broadcast_to", (fill_value, shape), {}), dtype)


version_of("zeros")(lambda shape, dtype: full(shape, 0.0, dtype))
version_of("ones")(lambda shape, dtype: full(shape, 1.0, dtype))


@version_of()
def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return full(np.shape(a) if shape is None else shape, fill_value, dtype or a.dtype)


# Questions, whose answers have no gradient


def _layout(x: Any) -> Any:
    return np.empty(np.shape(x), np.result_type(layout_of(x)))


def _numbers(x: Any) -> Any:
    return np.asarray(data_of(x))


def _asking(function: Function, read: Function) -> Function:
    return lambda *args, **options: on_numbers(function, read, args, options)


for _name in ("shape", "ndim", "size", "result_type", "iscomplexobj", "isrealobj"):
    version_of(_name)(_asking(getattr(np, _name), _layout))
for _name in ("zeros_like", "ones_like", "empty_like"):
    version_of(_name)(_asking(getattr(np, _name), _layout))
for _name in ("allclose", "isclose", "array_equal", "count_nonzero", "nonzero"):
    version_of(_name)(_asking(getattr(np, _name), _numbers))
