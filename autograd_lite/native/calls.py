"""The calls that a schedule lists: of one kernel, or of pieces that threads share."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .machine import Kernel
from .memory import OWN, Buffer
from .products import SCRATCH_BYTES, ProductKernel
from .runs import Run
from .tasks import Task


class Call(NamedTuple):
    kernel: Kernel | None  # None for the tape, whose kernel is known last
    table: np.ndarray[Any, Any]
    check: Task | None = None  # the task, if this call can fail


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
        for view, access in zip(member.work.views, member.accesses, strict=True):
            width = view.dtype.itemsize
            if access.buffer in own:
                places.append((OWN, SCRATCH_BYTES + own[access.buffer] + view.start * width))
            else:
                places.append(view.place())
            shifts.append((0, 0 if access.buffer in own else scale * access.stride * width))
        if type(member.work.kernel) is ProductKernel:
            places.append((OWN, 0))
            shifts.append((0, 0))
        table, shift = np.array([places, shifts], np.int64)
        for (start, end), calls in zip(itertools.pairwise(bounds), pieces, strict=True):
            calls.append(Call(member.cut.resized(scale * (end - start)), table + start * shift))
    return pieces
