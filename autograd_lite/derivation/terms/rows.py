"""Operations that formulas have and the table lacks, since the engine composes them."""

import math
import textwrap
from typing import Any

import numpy as np

from .tree import Row


def tiled(shape: tuple[int, ...], size: tuple[int, ...]) -> tuple[list[int], tuple[int, ...]]:
    """The shape in which each tile of this `size` has axes of its own, and those axes."""
    sizes: list[int] = []
    axes = []
    for length, tile in zip(shape, size, strict=True):
        sizes += [length // tile, tile] if tile > 1 else [length]
        axes += [len(sizes) - 1] * (tile > 1)
    return sizes, tuple(axes)


def _pool(x: Any, how: str, size: tuple[int, ...]) -> Any:
    shape, axes = tiled(x.shape, size)
    return getattr(x.reshape(shape), how)(axis=axes)


PI = Row("pi", lambda: math.pi)
OUTER, MEAN, PROD = Row("outer", np.outer), Row("mean", np.mean), Row("prod", np.prod)
VAR, STD, FLIP = Row("var", np.var), Row("std", np.std), Row("flip", np.flip)
NORM = Row("norm", lambda x, **over: np.sqrt(np.sum(x * x, **over)))
EINSUM = Row("einsum", lambda *arrays, letters: np.einsum(letters, *arrays))
LOGSUMEXP = Row("logsumexp", np.logaddexp.reduce)
LOG_SOFTMAX = Row("log softmax", lambda x, axis: x - np.logaddexp.reduce(x, axis, keepdims=True))
SOFTMAX = Row("softmax", lambda x, axis: np.exp(LOG_SOFTMAX.forward(x, axis)))
ONEHOT = Row("onehot", lambda y, count: np.asarray(y)[..., None] == np.arange(count))
STEP = Row("step", lambda x: np.heaviside(x, 0.5))
PAD = Row("pad", lambda x, widths: np.pad(x, widths))
POOL = Row("pool", _pool)
UPSAMPLE = Row("upsample", lambda x, size: np.kron(x, np.ones(size, x.dtype)))
WHEN = Row("when", lambda usual, once, key, turn: once if key[0] == turn else usual)
# These are only printed: ∂a/∂b, text that stands as it is, numbers or a shape as a page shows them,
# and the new dict of a loop's values by turn.
PARTIAL, WORD, LITERAL, STORE = map(Row, ("partial", "word", "literal", "store"))

# The code of a derivation starts with those of these functions that it calls.
_SOURCES = '''
    def correlate(x, w, letters):
        """Slide w over x along the axes i and j. The other axes combine as in np.einsum."""
        of_x, of_w, result = letters.replace("->", ",").split(",")
        slid = [a for a in "ij" if a in of_w]
        sizes, axes = [w.shape[of_w.index(a)] for a in slid], [of_x.index(a) for a in slid]
        patches = np.lib.stride_tricks.sliding_window_view(x, sizes, axes)
        of_x, of_w = of_x + "".join(slid).upper(), of_w.replace("i", "I").replace("j", "J")
        return np.einsum(f"{of_x},{of_w}->{result}", patches, w, optimize=True)

    def dilate(x, steps):
        """Set the numbers of x so many steps apart on each axis, with zeros between."""
        out = np.zeros([(n - 1) * step + 1 for n, step in zip(x.shape, steps)])
        out[tuple(slice(None, None, step) for step in steps)] = x
        return out

    def fourier(x, axes, inverse, norm):
        """The Fourier transform of complex numbers whose two parts lie along the last axis."""
        z = (np.fft.ifftn if inverse else np.fft.fftn)(x[..., 0] + 1j * x[..., 1], None, axes, norm)
        return np.stack([z.real, z.imag], axis=-1)

    def windows(x, size, stride, dilation):
        """Each window on the last axes of x, in shape (..., *size, *positions)."""
        axes = range(-len(size), 0)
        spans = [(n - 1) * gap + 1 for n, gap in zip(size, dilation)]
        view = np.lib.stride_tricks.sliding_window_view(x, spans, tuple(axes))
        view = view[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]
        return np.moveaxis(view, axes, [axis - len(size) for axis in axes])

    def overlap_add(parts, shape, size, stride, dilation):
        """Add the numbers of each window to the places that it was taken from."""
        out = np.zeros(shape)
        for offset in np.ndindex(size):
            part = parts[(..., *offset, *[slice(None)] * len(size))]
            axes = zip(offset, dilation, stride, part.shape[-len(size) :])
            key = (slice(i * gap, i * gap + n * step, step) for i, gap, step, n in axes)
            out[(..., *key)] += part
        return out
'''
SOURCES = {x[4 : x.index("(")]: x for x in textwrap.dedent(_SOURCES).strip().split("\n\n")}
_DEFINED: dict[str, Any] = {"np": np}
exec(textwrap.dedent(_SOURCES), _DEFINED)  # so a kernel is the very text that the reader is shown
CORRELATE, DILATE = (Row(name, _DEFINED[name]) for name in ("correlate", "dilate"))
