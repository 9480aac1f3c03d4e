"""Every form of NumPy indexing."""

import operator
from typing import Any

import numpy as np

from ..errors import refusal
from ..graph import Node
from ..operand import as_operand, xp
from ..ops.shapes import INDEX_ARRAY
from ..recording import is_live
from .registry import implements


@implements(np.ndarray.__getitem__)
def index(a: Any, key: Any) -> Any:
    """`a[key]`. Index arrays become arguments of the operation; the rest is its constant key."""
    template: list[Any] = []
    arrays: list[Any] = []
    for part in key if isinstance(key, tuple) else (key,):
        if (
            is_live(part)
            or isinstance(part, Node | np.ndarray | list | tuple | range)
            or (hasattr(part, "__array__") and not isinstance(part, np.generic))
        ):
            array = _index_array(part)
            template.append(INDEX_ARRAY)
            arrays.append(array)
        elif isinstance(part, slice):
            ends = (part.start, part.stop, part.step)
            template.append(slice(*(None if end is None else operator.index(end) for end in ends)))
        else:
            template.append(part.item() if isinstance(part, np.generic) else part)
    return xp.index(as_operand(a), *arrays, key=tuple(template))


def _index_array(part: Any) -> Any:
    array = as_operand(part)
    if is_live(array) and array.dtype == bool:
        raise refusal(
            "jit cannot index with a boolean mask, because the result's shape would depend on the "
            "data. Keep the shape with ag.where(mask, x, 0.0), or pass integer indices."
        )
    if array.size == 0 and isinstance(part, list | tuple | range):
        return array.astype(np.intp)
    if array.dtype.kind not in "biu":
        raise IndexError(
            "An index array must hold integers or booleans, and a Tensor holds floats. "
            "Keep indices in a plain NumPy integer array."
        )
    return array
