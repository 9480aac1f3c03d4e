"""The convolutions of `scipy.signal`, for arrays and nodes. They are always summed directly."""

from typing import Any

import numpy as np

from ..errors import IN_AG_SCIPY
from ..functions.products import convolved
from ..functions.registry import implements
from ..functions.shapes import flip
from .missing import refusing_others

__all__ = list(IN_AG_SCIPY["signal"])
__getattr__ = refusing_others("ag.scipy.signal", __all__)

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
    if np.ndim(x) != 2 or boundary not in _BOUNDARIES:
        raise ValueError(
            f"Expected a matrix and a boundary of 'fill', 'wrap' or 'symm', but got shape "
            f"{np.shape(x)} and {boundary!r}."
        )
    return {"mode": _BOUNDARIES[boundary], "constant_values": fillvalue}
