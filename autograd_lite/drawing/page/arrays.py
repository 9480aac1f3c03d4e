"""The arrays that a page holds in full, so that a reader can look up any of their numbers."""

import base64
from typing import Any

import numpy as np

MOST_NUMBERS = 2_000_000  # in a page: up to 21 MB of text


class Arrays:
    def __init__(self) -> None:
        self._arrays: list[Any] = []
        self._places: dict[int, int] = {}

    def place(self, array: Any) -> int:
        """Where the page's data has `array`."""
        if id(array) not in self._places:
            self._places[id(array)] = len(self._arrays)
            self._arrays.append(array)
        return self._places[id(array)]

    def data(self) -> list[dict[str, Any]]:
        """If there are too many numbers, the largest arrays all stop at one length."""
        room, most = MOST_NUMBERS, 0
        for i, size in enumerate(sorted(x.size for x in self._arrays)):
            most = min(size, room // (len(self._arrays) - i))
            room -= most
        return [_encoded(array, most) for array in self._arrays]


def _encoded(array: Any, most: int) -> dict[str, Any]:
    is_single = array.dtype == np.float32
    numbers = array.flat[:most].astype("<f4" if is_single else "<f8")
    return {
        "shape": array.shape,
        "isSingle": bool(is_single),
        "isWhole": array.dtype.kind != "f",
        "bytes": base64.b64encode(numbers.tobytes()).decode(),
    }
