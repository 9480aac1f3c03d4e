"""A comparison gives plain booleans. The latest few remember their making, for formulas to show."""

from typing import Any

import numpy as np

from ..ops import Op
from .notes import Notes

# The operation, and its arguments as nodes or plain data.
Recipe = tuple[Op, tuple[Any, ...]]

# Each keeps a graph alive for as long as its array lives, so only a few are kept.
MOST = 8
_latest: Notes[Recipe] = Notes()


def remember(result: Any, op: Op, args: tuple[Any, ...]) -> None:
    if type(result) is np.ndarray and result.dtype.kind == "b":
        _latest.put(result, (op, args))
        for oldest in list(_latest)[:-MOST]:
            _latest.drop(oldest)


def recipe_of(array: Any) -> Recipe | None:
    """How `array` was computed, though the user may have written to it since."""
    return _latest.get(id(array))
