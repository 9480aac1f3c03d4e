"""Images and sequences at another size, with PyTorch's arguments. Channels come second."""

import math
import numbers
from typing import Any

import numpy as np

from ..engine.operands import xp
from ..ops.shapes import along
from ..ops.table import shape_of
from . import reductions
from .arguments import Ints, as_floats
from .joining import stack
from .networks import Sizes, per_axis
from .registry import Misfit, implements

# Each mode, with the numbers of axes that it takes besides the batch and the channels.
MODES = {
    "nearest": (1, 2, 3),
    "nearest-exact": (1, 2, 3),
    "linear": (1,),
    "bilinear": (2,),
    "trilinear": (3,),
}


@implements()
def interpolate(
    x: Any,
    size: Ints | None = None,
    scale_factor: float | tuple[float, ...] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Any:
    """Resize the axes after (batch, channels) to `size`, or by `scale_factor`."""
    check_resizing(size, scale_factor, mode, align_corners)
    old = shape_of(x := as_floats(x))[2:]
    if len(old) not in MODES[mode] or not all(old):
        takes = f"mode={mode!r} resizes {' or '.join(map(str, MODES[mode]))} axes"
        raise Misfit(f"{takes} after the batch and the channels. Reshape it, or change mode.", x)
    if size is not None:
        new = per_axis("size", size, len(old))
        steps = [n / m for n, m in zip(old, new, strict=True)]
    else:
        factors = np.ravel(np.asarray(scale_factor)).tolist()
        factors *= len(old) if len(factors) == 1 else 1
        new = tuple(math.floor(n * factor) for n, factor in zip(old, factors, strict=False))
        if len(factors) != len(old) or min(new) < 1:
            raise ValueError(
                f"scale_factor={scale_factor!r} does not fit shape {shape_of(x)}. Give one factor, "
                "or one for each axis after the channels, that leaves at least one element."
            )
        steps = [1 / factor for factor in factors]
    for axis, (count, step) in enumerate(zip(new, steps, strict=True), start=2):
        if mode.startswith("nearest"):
            x = _nearest(x, axis, count, step, 0.5 * (mode == "nearest-exact"))
        else:
            x = _blended(x, axis, count, step, bool(align_corners))
    return x


def check_resizing(size: Any, scale_factor: Any, mode: str, align_corners: bool | None) -> None:
    if (size is None) == (scale_factor is None):
        raise ValueError("Give either size or scale_factor, as in scale_factor=2.")
    factors = scale_factor if isinstance(scale_factor, tuple | list) else [scale_factor]
    if size is None and not all(isinstance(x, numbers.Real) and x > 0 for x in factors):  # type: ignore[operator]
        raise ValueError(f"scale_factor must be positive numbers, but is {scale_factor!r}.")
    if mode not in MODES:
        raise ValueError(f"mode must be one of {', '.join(map(repr, MODES))}, but is {mode!r}.")
    if align_corners is not None and mode.startswith("nearest"):
        raise ValueError("align_corners is for the modes that blend, such as 'bilinear'.")


def _nearest(x: Any, axis: int, count: int, step: float, offset: float) -> Any:
    length, before, after = x.shape[axis], x.shape[:axis], x.shape[axis + 1 :]
    # Through float32, as in PyTorch, so that 6.999… is the pixel 7.
    places = ((np.arange(count) + offset) * step).astype(np.float32).astype(int)
    places = np.minimum(places, length - 1)
    if not np.array_equal(places, np.arange(length).repeat(count // length)):
        return x[along(axis, places)]
    # A broadcast's gradient is a sum, which is quicker than an index's.
    spaced = xp.reshape(x, shape=(*before, length, 1, *after))
    repeated = xp.broadcast_to(spaced, shape=(*before, length, count // length, *after))
    return xp.reshape(xp.copy(repeated), shape=(*before, count, *after))


def _blended(x: Any, axis: int, count: int, step: float, align_corners: bool) -> Any:
    last = x.shape[axis] - 1
    if count == last + 1:
        return xp.copy(x)
    places = np.linspace(0, last, count) if align_corners else (np.arange(count) + 0.5) * step - 0.5
    places = np.clip(places, 0, last)
    below, above = places.astype(int), np.minimum(places.astype(int) + 1, last)
    share = (places - below).astype(x.dtype).reshape(count, *[1] * (x.ndim - axis - 1))
    return (1 - share) * x[along(axis, below)] + share * x[along(axis, above)]


@implements()
def adaptive_avg_pool2d(x: Any, output_size: int | tuple[int | None, ...]) -> Any:
    """The means of windows that are chosen to give `output_size`. None keeps an axis as it is."""
    if len(shape := shape_of(x := as_floats(x))) not in (3, 4) or not all(shape[-2:]):
        raise Misfit("It takes shape (batch, channels, height, width). Reshape it.", x)
    (height, width), (rows, columns) = shape[-2:], pooled_size(output_size, shape[-2:])
    if not height % rows and not width % columns:
        blocks = (*shape[:-2], rows, height // rows, columns, width // columns)
        return reductions.mean(xp.reshape(x, shape=blocks), (-3, -1))
    for axis, count in ((x.ndim - 2, rows), (x.ndim - 1, columns)):
        length = x.shape[axis]
        windows = [slice(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
        x = stack([reductions.mean(x[along(axis, window)], axis) for window in windows], axis)
    return x


def pooled_size(output_size: Any, given: Sizes) -> Sizes:
    if isinstance(output_size, tuple | list) and len(output_size) == 2:
        output_size = tuple(n if x is None else x for x, n in zip(output_size, given, strict=True))
    return per_axis("output_size", output_size, 2)
