"""Operations that formulas have and the table lacks, since the engine composes them."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from ...ops import Op


def _row(name: str, forward: Callable[..., Any]) -> Op:
    return Op(name, forward, listed=False)


def _log_softmax(x: Any, axis: tuple[int, ...]) -> Any:
    return x - np.logaddexp.reduce(x, axis, keepdims=True)


def _spread_of(measure: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, axis, keepdims, ddof: measure(x, axis, ddof=ddof, keepdims=keepdims)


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


def _upsample(x: Any, size: tuple[int, ...]) -> Any:
    for axis, count in enumerate(size):
        x = x.repeat(count, axis)
    return x


OUTER, MEAN, PROD = _row("outer", np.outer), _row("mean", np.mean), _row("prod", np.prod)
VAR, STD = (_row(f.__name__, _spread_of(f)) for f in (np.var, np.std))
NORM = _row("norm", lambda x, **over: np.sqrt(np.sum(x * x, **over)))
EINSUM = _row("einsum", lambda *arrays, letters: np.einsum(letters, *arrays))
SOFTMAX = _row("softmax", lambda x, axis: np.exp(_log_softmax(x, axis)))
LOG_SOFTMAX, LOGSUMEXP = _row("log softmax", _log_softmax), _row("logsumexp", np.logaddexp.reduce)
ONEHOT = _row("onehot", lambda y, count: np.asarray(y)[..., None] == np.arange(count))
STEP = _row("step", lambda x: np.heaviside(x, 0.5))
PAD, FLIP = _row("pad", lambda x, widths: np.pad(x, widths)), _row("flip", np.flip)
# These are only printed: ∂a/∂b, and text that stands as it is, perhaps as a function.
PARTIAL, WORD = _row("partial", lambda: None), _row("word", lambda: None)
WHEN = _row("when", lambda usual, once, key, turn: once if key[0] == turn else usual)
POOL, UPSAMPLE = _row("pool", _pool), _row("upsample", _upsample)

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


def _defined(name: str) -> Op:
    """A row whose kernel is the very text that the reader is shown."""
    scope: dict[str, Any] = {"np": np}
    exec(SOURCES[name], scope)
    return _row(name, scope[name])


CORRELATE, DILATE = _defined("correlate"), _defined("dilate")
