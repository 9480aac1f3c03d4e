"""The convolutions of `scipy.signal`, for arrays and nodes. They are always summed directly."""

import math
from typing import Any

import numpy as np

from ..engine.operands import as_operand, xp
from ..functions.joining import pad
from ..functions.registry import implements
from ..functions.shapes import flip, ravel, reshape
from .missing import refusing_others

__all__ = ["convolve", "convolve2d", "correlate", "correlate2d"]
__getattr__ = refusing_others("ag.scipy.signal", __all__)

_BOUNDARIES = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}


@implements()
def convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    """The convolution along every axis. For `mode="same"` it has the shape of `in1`."""
    return _convolved(in1, in2, mode)


@implements()
def correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    """The convolution with `in2` reversed."""
    return _convolved(in1, flip(in2), mode)


@implements()
def convolve2d(
    in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Any:
    """`convolve` for matrices, with `in1` continued by a number, by wrapping or by mirroring."""
    return _convolved(in1, in2, mode, _padding(in1, boundary, fillvalue))


@implements()
def correlate2d(
    in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Any:
    """`correlate` for matrices. SciPy centres an even kernel on the other side here."""
    return flip(_convolved(flip(in1), in2, mode, _padding(in1, boundary, fillvalue)))


def _padding(x: Any, boundary: str, fillvalue: Any) -> dict[str, Any]:
    if np.ndim(x) != 2 or boundary not in _BOUNDARIES:
        raise ValueError(
            f"Expected a matrix and a boundary of 'fill', 'wrap' or 'symm', but got shape "
            f"{np.shape(x)} and {boundary!r}."
        )
    return {"mode": _BOUNDARIES[boundary], "constant_values": fillvalue}


def _convolved(x: Any, kernel: Any, mode: str, padding: dict[str, Any] | None = None) -> Any:
    x, kernel = as_operand(x), as_operand(kernel)
    shapes = np.shape(x), np.shape(kernel)
    if len(shapes[0]) != len(shapes[1]) or 0 in (*shapes[0], *shapes[1]):
        raise ValueError(
            "A convolution needs two arrays with the same number of axes, none of them empty, but "
            f"got shapes {shapes[0]} and {shapes[1]}."
        )
    if not shapes[0]:
        return xp.multiply(x, kernel)
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode must be 'full', 'same' or 'valid', but is {mode!r}.")
    if kernel.size > x.size and (mode == "valid" or (mode == "full" and not padding)):
        x, kernel = kernel, x
    if mode != "valid":
        margins = [
            (k - 1, k - 1) if mode == "full" else (k // 2, (k - 1) // 2) for k in kernel.shape
        ]
        x = pad(x, margins, **padding or {})
    elif any(k > n for k, n in zip(kernel.shape, x.shape, strict=True)):
        raise ValueError(
            f"For mode='valid' one array must fit inside the other, but they have shapes "
            f"{shapes[0]} and {shapes[1]}."
        )
    ones = (1,) * x.ndim
    windows = xp.windows(x, size=kernel.shape, stride=ones, dilation=ones)
    places = windows.shape[x.ndim :]
    columns = reshape(windows, (kernel.size, math.prod(places)))
    return reshape(xp.matmul(ravel(flip(kernel)), columns), places)
