"""Conversions, new complex arrays, and questions about them."""

from typing import Any

import numpy as np

from .. import functions
from ..engine import Tensor
from ..engine.operands import NUMPY_FUNCTIONS
from ..engine.realness import COMPLEX_FUNCTIONS, on_complex
from ..functions.queries import OF_DATA, OF_LAYOUT
from .pairs import Complex, joined
from .parts import full_parts, real_dtype, version_of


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


COMPLEX_FUNCTIONS |= {f.__name__: NUMPY_FUNCTIONS[f] for f in (*OF_LAYOUT, *OF_DATA)}
