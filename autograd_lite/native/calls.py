"""The calls that a schedule lists: of one kernel, or of pieces that threads share."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import machine
from .machine import Kernel
from .memory import OWN, Buffer
from .products import SCRATCH_BYTES, ProductKernel
from .runs import Run
from .tasks import Task


class Call:
    """A kernel with its table, and with the task as its `check` if it can fail."""

    def __init__(
        self, kernel: Kernel | None, table: np.ndarray[Any, Any], check: Task | None = None
    ) -> None:
        self.kernel = kernel  # None for the tape, whose kernel is known last
        sizes = kernel and machine.sizes_of(kernel, machine.host())
        self.table = np.append(table, sizes) if sizes else table
        self.check = check


class Shared(NamedTuple):
    """Pieces that may run at once. Each is as many calls, none of which can fail."""

    pieces: Sequence[Sequence[Call]]
    nanoseconds: int


def in_pieces(run: Run, bounds: Sequence[int], own: Mapping[Buffer, int]) -> list[list[Call]]:
    """`own` has the buffers that lie in each thread's own memory."""
    pieces: list[list[Call]] = [[] for _ in bounds[1:]]
    for member in run.members:
        assert member.cut is not None
        places, shifts, scale = [], [], member.cut.axis.size // run.units
        for view, access in zip(member.views, member.accesses, strict=True):
            width = view.dtype.itemsize
            if access.buffer in own:
                places.append((OWN, SCRATCH_BYTES + own[access.buffer] + view.start * width))
            else:
                places.append(view.place())
            shifts.append((0, 0 if access.buffer in own else scale * access.stride * width))
        if type(member.kernel) is ProductKernel:
            places.append((OWN, 0))
            shifts.append((0, 0))
        table, shift = np.array([places, shifts], np.int64)
        for (start, end), calls in zip(itertools.pairwise(bounds), pieces, strict=True):
            calls.append(Call(member.cut.resized(scale * (end - start)), table + start * shift))
    return pieces
