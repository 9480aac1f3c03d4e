"""The arrays that native code overwrites. Large ones are aligned."""

import math
from typing import Any

import numpy as np

from .ir import DType
from .memory import ALIGNMENT, Shape

LARGE = 16 * 1024  # bytes. Alignment saves a tenth of the time of a pass over such an array.


class Room(bytearray):
    """Owns the memory of one aligned array.

    It is no ndarray, so a view of that array refers to the array, and shows in its reference count.
    """


def is_large(shape: Shape, dtype: DType) -> bool:
    return math.prod(shape) * dtype.itemsize >= LARGE


def _blank(shape: Shape, dtype: DType) -> np.ndarray[Any, Any]:
    if not is_large(shape, dtype):
        return np.empty(shape, dtype)
    room = Room(math.prod(shape) * dtype.itemsize + ALIGNMENT)
    return np.ndarray(shape, dtype, room, -np.frombuffer(room, np.uint8).ctypes.data % ALIGNMENT)


def fitting_copy(array: Any, dtype: DType | None = None) -> np.ndarray[Any, Any]:
    """A copy in the memory that native code asks for."""
    copy = _blank(array.shape, array.dtype if dtype is None else dtype)
    copy[...] = array
    return copy
