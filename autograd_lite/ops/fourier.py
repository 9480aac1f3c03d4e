"""The discrete Fourier transform. The last axis holds each number's real and imaginary part."""

from typing import Any

import numpy as np

from .table import Op

# The transpose of a transform is the inverse one, with the factor 1/n left where it was.
OPPOSITE_NORM = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _transform(x: Any, axes: tuple[int, ...], inverse: bool, norm: Any) -> Any:
    """`axes` are those of the complex array, counted from the end."""
    z = np.ascontiguousarray(x).view(np.result_type(x, 1j))[..., 0]
    z = (np.fft.ifftn if inverse else np.fft.fftn)(z, axes=axes, norm=norm)
    return np.stack([z.real, z.imag], -1)


def _rule(xp: Any, g: Any, out: Any, x: Any, axes: Any, inverse: bool, norm: str) -> Any:
    return xp.fourier(g, axes=axes, inverse=not inverse, norm=OPPOSITE_NORM[norm])


fourier = Op("fourier", _transform, _rule, factors=(0,))
