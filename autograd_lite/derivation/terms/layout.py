"""Rewrites of shapes: reshapes and transposes that cancel go, and so do products with ones."""

import math
from itertools import zip_longest
from typing import Any

import numpy as np

from ...engine.operands import xp
from ...ops import shapes
from ...ops.linalg import matmul, transposed
from .algebra import coefficient_of
from .rows import OUTER
from .tree import REWRITES, Shape, Term, moving_in, rewrites, spread, unspread, verbatim

_ALL = slice(None)


def is_swap(axes: Shape) -> bool:
    """Whether a transpose swaps the last two axes, and leaves the others."""
    last = len(axes) - 1
    return axes == (*range(last - 1), last, last - 1)


def without_ones(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def lies_as(x: Any, y: Any) -> bool:
    """Whether two shapes differ only by axes of length 1."""
    return without_ones(x.shape) == without_ones(y.shape)


def _compact(x: Term) -> Term:
    """What `x` repeats, with all of `x`'s axes."""
    small = unspread(x)
    return spread(small, (1,) * (x.ndim - small.ndim) + small.shape)


def _is_repeated(x: Term) -> bool:
    return unspread(x).size != x.size


@rewrites
def _reshape(x: Term, shape: Shape) -> Any:
    shape = np.reshape(x.data, shape).shape
    if _is_repeated(x):
        if unspread(x).size == 1:
            return spread(xp.reshape(unspread(x), shape=()), shape)
        if without_ones(shape) != without_ones(x.shape):
            return None
        sizes = (own for own, full in zip(_compact(x).shape, x.shape, strict=True) if full != 1)
        small = tuple(1 if size == 1 else next(sizes) for size in shape)
        return spread(xp.reshape(unspread(x), shape=small), shape)
    while x.is_a("reshape", "broadcast_to") and not _is_repeated(x):
        x = x.args[0]
    if shape == (1,) * (len(shape) - x.ndim) + x.shape:
        return spread(x, shape)
    if "keepdims" in x.params and x.args and isinstance(x.params.get("axis"), tuple):
        other = verbatim(x.op, x.args, {**x.params, "keepdims": not x.params["keepdims"]})
        if other.shape == shape:
            return other
    number, rest = coefficient_of(x)
    if not number.is_number(1):
        return number * xp.reshape(rest, shape=shape)
    if len(shape) > 1 and shape[0] == 1 and without_ones(shape) == without_ones(x.shape):
        return spread(xp.reshape(x, shape=shape[1:]), shape)
    return verbatim(shapes.reshape, (x,), {"shape": shape})


@rewrites
def _transpose(x: Term, axes: Shape) -> Any:
    shape = tuple(x.shape[i] for i in axes)
    if list(axes) == sorted(axes):
        return x
    if x.is_a("transpose"):
        return xp.transpose(x.args[0], axes=tuple(x.params["axes"][i] for i in axes))
    if _is_repeated(x):
        return spread(xp.transpose(_compact(x), axes=axes), shape)
    longer = [i for i in axes if x.shape[i] != 1]
    if x.is_a("reshape", "broadcast_to") and longer == sorted(longer):
        return xp.reshape(x, shape=shape)
    number, rest = coefficient_of(x)
    if not number.is_number(1):
        return number * xp.transpose(rest, axes=axes)
    if x.op is OUTER:
        return OUTER(*x.args[::-1])
    if x.is_a("matmul") and is_swap(axes) and min(factor.ndim for factor in x.args) > 1:
        return xp.matmul(*(transposed(xp, factor) for factor in x.args[::-1]))
    return None


@rewrites
def _sum(x: Term, axis: Shape, keepdims: bool) -> Any:
    if x.dtype.kind != "f":
        return None
    if not axis:
        return x
    if x.is_a("broadcast_to"):
        shape, small = np.sum(x.data, axis, keepdims=keepdims).shape, unspread(x)
        added, sizes = x.ndim - small.ndim, _compact(x).shape
        copies = math.prod(x.shape[i] for i in axis if sizes[i] == 1)
        own = tuple(i - added for i in axis if sizes[i] != 1)
        left = tuple(
            1 if i in axis else n for i, n in enumerate(sizes) if keepdims or i not in axis
        )
        total = xp.reshape(xp.sum(small, axis=own, keepdims=False), shape=left)
        return spread(float(copies) * total, shape)

    def is_fixed(factor: Term) -> bool:
        """Whether it is the same all along the sum, and will broadcast with the result."""
        own = [i for i in range(-factor.ndim, 0) if i + x.ndim in axis]
        if keepdims:
            return all(factor.shape[i] == 1 for i in own)
        return not factor.shape or max(axis) < x.ndim - factor.ndim

    fixed, rest = coefficient_of(x, is_fixed)
    if not fixed.is_number(1):
        total = xp.sum(rest, axis=axis, keepdims=keepdims)
        return total * fixed if fixed.is_a("divide") else fixed * total
    if x.is_a("sum") and not x.params["keepdims"]:
        kept = [i for i in range(x.args[0].ndim) if i not in x.params["axis"]]
        both = tuple(sorted({*x.params["axis"], *(kept[i] for i in axis)}))
    elif x.is_a("transpose") and x.params["axes"] == (1, 0):
        both = tuple(sorted(1 - i for i in axis))
    else:
        return None
    shape = np.sum(x.data, axis, keepdims=keepdims).shape
    return xp.reshape(xp.sum(x.args[0], axis=both, keepdims=False), shape=shape)


@rewrites
def _matmul(a: Term, b: Term) -> Any:
    (left, a_rest), (right, b_rest) = coefficient_of(a), coefficient_of(b)
    if not (left.is_number(1) and right.is_number(1)):
        return left * right * xp.matmul(a_rest, b_rest)
    # A factor that is the same all along the summed axis leaves a plain sum of the other.
    sides, are_matrices = [(a, a.ndim - 1), (b, max(b.ndim - 2, 0))], min(a.ndim, b.ndim) > 1
    for (x, own), (other, axis) in (sides, sides[::-1]):
        is_level = _is_repeated(x) and _compact(x).shape[own] == 1
        if is_level and (are_matrices or max(a.ndim, b.ndim) < 3):
            same = _compact(x) if are_matrices else _without_axis(_compact(x), own)
            total = xp.sum(other, axis=(axis,), keepdims=are_matrices)
            return spread(same * total, verbatim(matmul, (a, b)).shape)
    return None


def _without_axis(x: Term, axis: int) -> Any:
    return xp.reshape(x, shape=x.shape[:axis] + x.shape[axis + 1 :])


def outer(a: Term, b: Term) -> Any:
    (left, a), (right, b) = coefficient_of(a), coefficient_of(b)
    if _is_repeated(a) or _is_repeated(b):
        return left * right * xp.reshape(a, shape=(a.size, 1)) * b
    return left * right * OUTER(a, b)


@rewrites
def _index(x: Term, *arrays: Term, key: shapes.Key) -> Any:
    if all(part is ... or part == _ALL for part in key):
        return x
    if x.is_a("broadcast_to") and unspread(x).size == 1:
        shape = verbatim(shapes.index, (x, *arrays), {"key": key}).shape
        return spread(xp.reshape(unspread(x), shape=()), shape)
    if x.is_a("stack") and x.params["axis"] == 0 and len(key) == 1 and type(key[0]) is int:
        return x.args[key[0]]
    if moving_in(key):
        return None
    if x.is_a("index") and (both := _on_other_axes(x.params["key"], key)):
        return xp.index(x.args[0], key=both)
    # Filling an array row by row: what is read here may not have been written there.
    whole = x
    while not arrays and whole.is_a("assigned") and len(whole.args) == 2:
        written = np.zeros(x.shape, bool)
        written[whole.params["key"]] = True
        if written[key].any():
            break
        whole = whole.args[0]
    return None if whole is x else xp.index(whole, key=key)


def _on_other_axes(first: shapes.Key, second: shapes.Key) -> shapes.Key | None:
    """The one key for `[:, 1:5][1:4]`, if each axis is sliced once."""
    pairs = list(zip_longest(first, second, fillvalue=_ALL))
    are_apart = all(type(a) is type(b) is slice and _ALL in (a, b) for a, b in pairs)
    return tuple(b if a == _ALL else a for a, b in pairs) if are_apart else None


@rewrites
def _scatter(x: Term, *arrays: Term, key: shapes.Key, shape: Shape) -> Any:
    if unspread(x).is_number(0):
        return spread(x, shape)
    adds_axes = all(part is None or part is ... or part == _ALL for part in key)
    if not arrays and x.size == math.prod(shape) and (x.size == 1 or adds_axes):
        return xp.reshape(x, shape=shape)
    return verbatim(shapes.scatter, (unspread(x), *arrays), {"key": key, "shape": shape})


REWRITES.update(
    dict.fromkeys(("max", "min", "any", "all"), lambda x, axis, keepdims: None if axis else x),
    broadcast_to=lambda x, shape: spread(x, tuple(shape)),
)
