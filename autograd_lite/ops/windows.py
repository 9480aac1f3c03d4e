"""Sliding windows over the last axes, and the sum that puts them back. Each is the other's rule.

`size`, `stride` and `dilation` have an entry for each of those axes. Windows of shape (kh, kw) on
an array of shape (N, C, H, W) have shape (N, C, kh, kw, rows, columns). With the positions last,
copies run along the array's memory, and a convolution is one product with no transpose.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .table import MOVE, SUM, Op

Ints = tuple[int, ...]


def window_layout(
    shape: Ints, strides: Ints, size: Ints, stride: Ints, dilation: Ints
) -> tuple[Ints, Ints]:
    """The shape and strides of the windows, as a view of an array with this shape and strides."""
    lead = len(shape) - len(size)
    spans = tuple((k - 1) * gap + 1 for k, gap in zip(size, dilation, strict=True))
    if min((*stride, *dilation), default=1) < 1 or min(size, default=0) < 0:
        raise ValueError(
            f"Windows need a positive size, stride and dilation, not {size}, {stride} and "
            f"{dilation}."
        )
    if lead < 0 or any(span > n for span, n in zip(spans, shape[lead:], strict=True)):
        raise ValueError(
            f"A window that spans {spans} does not fit in the last axes of shape {shape}. "
            "Add padding, or take a smaller window or a larger input."
        )
    positions = [
        (n - span) // step + 1 for n, span, step in zip(shape[lead:], spans, stride, strict=True)
    ]
    steps = [a * b for a, b in zip(strides[lead:] * 2, (*dilation, *stride), strict=True)]
    return (*shape[:lead], *size, *positions), (*strides[:lead], *steps)


def are_disjoint(size: Ints, stride: Ints, dilation: Ints) -> bool:
    return all((k - 1) * gap < step for k, step, gap in zip(size, stride, dilation, strict=True))


def _windows(x: Any, **geometry: Ints) -> Any:
    x = np.asarray(x)
    # NumPy is slow on the view itself, whose shortest axes have the shortest strides.
    return as_strided(x, *window_layout(x.shape, x.strides, **geometry)).copy()


def _overlap_add(parts: Any, shape: Ints, **geometry: Ints) -> Any:
    out, size = np.zeros(shape, np.result_type(parts)), geometry["size"]
    count, layout = len(size), window_layout(shape, out.strides, **geometry)
    places = as_strided(out, *layout)
    # No element comes twice in one window, nor twice at one offset: loop over whichever are fewer.
    positions = places.shape[-count:]
    if not places.size or math.prod(size) > math.prod(positions):
        for position in np.ndindex(positions):
            places[(..., *position)] += parts[(..., *position)]
        return out
    keys: Any = {offset: (..., *offset, *[slice(None)] * count) for offset in np.ndindex(size)}
    if are_disjoint(**geometry):
        for key in keys.values():
            places[key] = parts[key]
        return out
    # NumPy adds short rows slowly. So each offset's are spread among zeros, and added as one row.
    spread, total = np.zeros(out.size, out.dtype), out.reshape(-1)
    first = as_strided(spread, *layout)[keys[(0,) * count]]
    for offset, key in keys.items():
        first[...] = parts[key]
        start = np.dot(offset, layout[1][-2 * count : -count]) // out.itemsize
        total[start:] += spread[: out.size - start]
    return out


# fmt: off
windows = Op("windows", _windows,
    lambda xp, g, out, x, **geometry: xp.overlap_add(g, shape=x.shape, **geometry), kind=MOVE)
overlap_add = Op("overlap_add", _overlap_add,
    lambda xp, g, out, parts, shape, **geometry: xp.windows(g, **geometry), kind=SUM)
# fmt: on
