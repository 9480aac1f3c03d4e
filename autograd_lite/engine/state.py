"""State that lasts from step to step, and that compiled code reads and writes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ops.table import shape_of
from .changes import change
from .modes import adopted, local, mode
from .operands import xp
from .plain import as_float, conformed
from .variable import Variable


class Cell:
    """A float or a float array that compiled code reads and writes without recompiling.

    It keeps its shape and dtype. `jit` knows it by identity: load into a cell, never replace it.
    """

    __slots__ = ("__weakref__", "data")

    def __init__(self, data: Any) -> None:
        is_array = isinstance(data, np.ndarray)
        self.data = xp.astype(data, dtype=data.dtype) if is_array else as_float(data)
        adopted(self)

    def get(self) -> Any:
        return (self if (tracer := mode().tracer) is None else tracer.local(self)).data

    def set(self, data: Any) -> None:
        """Keep `data`, without a copy."""
        cell = local(self)
        if shape_of(data) != shape_of(cell.data):
            raise ValueError(
                f"State of shape {shape_of(cell.data)} cannot take a value of shape "
                f"{shape_of(data)}. Keep its shape from step to step."
            )
        cell.data = conformed(data, cell.data)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        [self.data] = state[1].values()  # whatever the release that saved it called the slot


def store_all(holders: Sequence[Variable | Cell], contents: Sequence[Any]) -> None:
    """Give each leaf or cell its new content, which is `conformed` already and held by no other.

    Once this has begun it finishes, even if Ctrl-C arrives on the way.
    """
    if mode().tracer is not None:
        holders = list(map(local, holders))

    def assign() -> None:
        now = change()
        place: Any
        for place, content in zip(holders, contents, strict=True):
            if type(place) is not Cell:
                place = place._settled()
                place.born = now
            place.data = content

    try:
        assign()
    except BaseException:
        assign()
        raise


class Watched:
    """An object whose attributes `jit` guards, and those of its lists, tuples and dicts.

    Other objects that it holds are guarded by identity alone, so they may fill up lazily.
    """


def watch(holder: Any) -> Any:
    """Guard `holder`, even if the traced function reached it by a way that `jit` cannot see.

    Gives the user's own object, of which a recording may have got a copy.
    """
    return holder if (tracer := mode().tracer) is None else tracer.watch(holder)
