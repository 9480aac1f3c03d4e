"""The convolutions of `scipy.signal`, for arrays and nodes. They are always summed directly."""

from typing import Any

import numpy as np

from ..functions.products import convolved
from ..functions.registry import Misfit, implements
from ..functions.shapes import flip

_BOUNDARIES = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}


@implements()
def convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    """The convolution along every axis. For `mode="same"` it has the shape of `in1`."""
    return convolved(in1, in2, mode)


@implements()
def correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    """The convolution with `in2` reversed."""
    return convolved(in1, flip(in2), mode)


@implements()
def convolve2d(
    in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Any:
    """`convolve` for matrices, with `in1` continued by a number, by wrapping or by mirroring."""
    return convolved(in1, in2, mode, _padding(in1, boundary, fillvalue))


@implements()
def correlate2d(
    in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Any:
    """`correlate` for matrices. SciPy centres an even kernel on the other side here."""
    return flip(convolved(flip(in1), in2, mode, _padding(in1, boundary, fillvalue)))


def _padding(x: Any, boundary: str, fillvalue: Any) -> dict[str, Any]:
    if np.ndim(x) != 2:
        raise Misfit("It takes matrices.", x)
    if boundary not in _BOUNDARIES:
        raise ValueError(f"boundary must be 'fill', 'wrap' or 'symm', but is {boundary!r}.")
    return {"mode": _BOUNDARIES[boundary], "constant_values": fillvalue}
