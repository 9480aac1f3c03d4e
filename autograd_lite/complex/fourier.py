"""`np.fft`. Each transform is the table's row `fourier`, between steps that cut and pad."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..engine.operands import xp
from ..engine.realness import without_version
from ..functions.arguments import axes_of, dtype_of
from ..functions.indexing import part_of
from ..functions.registry import define
from ..objects import is_complex
from ..ops.fourier import OPPOSITE_NORM
from ..ops.table import shape_of
from .elementary import conjugate
from .pairs import joined
from .parts import Function, full_parts, operand, version_of

Sizes = Sequence[int] | None


def _stacked(z: Any) -> Any:
    """`z` as the row takes it: in floats, with its two parts along a new last axis."""
    both = np.stack(full_parts(z), -1)
    return both if both.dtype.kind == "f" else both.astype(np.float64)


def _apart(x: Any) -> Any:
    return joined(xp.index(x, key=(..., 0)), xp.index(x, key=(..., 1)))


def _sizes(z: Any, s: Sizes, axes: Sizes) -> dict[int, int]:
    """The length of the transform along each of its axes."""
    shape = shape_of(z)
    if axes is None:
        axes = range(-len(shape if s is None else s), 0)
    axes = normalize_axis_tuple(tuple(axes), len(shape))
    if s is not None and len(s) != len(axes):
        raise ValueError(f"s has {len(s)} lengths for {len(axes)} axes. Give one for each.")
    wanted = [-1] * len(axes) if s is None else map(operator.index, s)
    return {axis: shape[axis] if n == -1 else n for axis, n in zip(axes, wanted, strict=True)}


def _resized(x: Any, sizes: dict[int, int]) -> Any:
    """Cut at the end of each axis, or padded there with zeros."""
    for axis, size in sizes.items():
        if size < 1:
            raise ValueError(f"A Fourier transform needs at least 1 point, but got {size}.")
        if size < x.shape[axis]:
            x = part_of(x, axis, 0, size)
        elif size > x.shape[axis]:
            shape = (*x.shape[:axis], size - x.shape[axis], *x.shape[axis + 1 :])
            x = np.concatenate([x, np.zeros(shape, x.dtype)], axis)
    return x


def _transformed(x: Any, sizes: dict[int, int], inverse: bool, norm: str | None) -> Any:
    if (norm := norm or "backward") not in OPPOSITE_NORM:
        raise ValueError(f'norm must be "backward", "ortho" or "forward", but is {norm!r}.')
    axes = tuple(axis + 1 - x.ndim for axis in sizes)
    return xp.fourier(_resized(x, sizes), axes=axes, inverse=inverse, norm=norm) if axes else x


def _along(axis: int, ndim: int, numbers: Any) -> Any:
    return np.reshape(numbers, (-1, *[1] * (ndim - axis - 1)))


def _has_twin(n: int) -> Any:
    """Which of a real signal's first n // 2 + 1 frequencies have a negative twin."""
    return 2 * np.arange(n // 2 + 1) % n != 0


def _complex(inverse: bool) -> Function:
    def transform(a: Any, s: Sizes = None, axes: Sizes = None, norm: str | None = None) -> Any:
        return _apart(_transformed(_stacked(a), _sizes(a, s, axes), inverse, norm))

    return transform


def rfftn(a: Any, s: Sizes = None, axes: Sizes = None, norm: str | None = None) -> Any:
    if is_complex(a):
        raise without_version("A transform of real signals, such as rfft,")
    sizes = _sizes(a, s, axes)
    axis, n = sizes.popitem()
    half = part_of(_transformed(_stacked(a), {axis: n}, False, norm), axis, 0, n // 2 + 1)
    # A frequency without a twin is exactly real: rounding must not turn an angle of π into −π.
    counts = _along(axis, half.ndim, _has_twin(n)) | [True, False]
    return _apart(_transformed(xp.blanked(counts, half), sizes, False, norm))


def irfftn(a: Any, s: Sizes = None, axes: Sizes = None, norm: str | None = None) -> Any:
    sizes = _sizes(a, s, axes)
    axis = list(sizes)[-1]
    n = sizes[axis] = 2 * (sizes[axis] - 1) if s is None else sizes[axis]
    half = _resized(_stacked(a), {axis: n // 2 + 1 if n > 0 else n})
    # A twin adds the conjugate, which doubles the real part.
    weights = _along(axis, half.ndim, 1 + _has_twin(n)).astype(dtype_of(half))
    return xp.index(_transformed(half * weights, sizes, True, norm), key=(..., 0))


def _opposite(norm: str | None) -> str | None:
    return OPPOSITE_NORM.get(norm or "backward", norm)


def _in_one_dimension(transform: Function) -> Function:
    def version(a: Any, n: int | None = None, axis: int = -1, norm: str | None = None) -> Any:
        a = operand(a)
        axis = normalize_axis_index(axis, len(shape_of(a)))
        return transform(a, None if n is None else [n], [axis], norm)

    return version


def _in_two_dimensions(transform: Function) -> Function:
    return lambda a, s=None, axes=(-2, -1), norm=None: transform(a, s, axes, norm)


def _shift(direction: int) -> Function:
    def shifted(x: Any, axes: Any = None) -> Any:
        axes = axes_of(x, axes)
        return np.roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axes)

    return shifted


_VERSIONS = {
    "hfft": _in_one_dimension(lambda a, s, at, way: irfftn(conjugate(a), s, at, _opposite(way))),
    "ihfft": _in_one_dimension(lambda a, s, at, way: conjugate(rfftn(a, s, at, _opposite(way)))),
    "fftshift": _shift(1),
    "ifftshift": _shift(-1),
}
_TRANSFORMS = {"fft": _complex(False), "ifft": _complex(True), "rfft": rfftn, "irfft": irfftn}
for _name, _transform in _TRANSFORMS.items():
    _VERSIONS[_name] = _in_one_dimension(_transform)
    _VERSIONS[f"{_name}2"] = _in_two_dimensions(_transform)
    _VERSIONS[f"{_name}n"] = _transform
define({getattr(np.fft, name): version_of(name)(version) for name, version in _VERSIONS.items()})
