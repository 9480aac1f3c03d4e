"""Rewrites that keep a formula short: no ones and no zeros, and no reshapes that cancel."""

import math
from itertools import zip_longest
from typing import Any

import numpy as np

from ...engine.operands import xp
from ...ops import elementwise, shapes
from ...ops.linalg import matmul, transposed
from .products import MOST_FACTORS, Product, coefficient_of
from .rows import OUTER
from .tree import NUMBER, REWRITES, Shape, Term, moving_in, spread, tidy, verbatim

_ALL = slice(None)


def _are_whole(*terms: Term) -> bool:
    """Arithmetic on indices stays as it is."""
    return all(x.dtype.kind != "f" for x in terms)


def _multiply(x: Term, y: Term) -> Any:
    if x.op is NUMBER and np.isfinite(x.data) and only_branch(y):
        return xp.where(y.args[0], x * y.args[1], x * y.args[2])
    return None if _are_whole(x, y) else Product().times(x).times(y).written()


def _is_negative(term: Term) -> bool:
    return term.is_a("negative") or (term.op is NUMBER and term.data < 0)


def _add(x: Term, y: Term) -> Any:
    if _are_whole(x, y):
        return None
    if x.is_number(0) or y.is_number(0):
        return (y if x.is_number(0) else x).in_floats
    if x.op is NUMBER and y.op is NUMBER:
        return x.data + y.data
    if x.is_a("where") and y.is_a("where") and x.args[0] is y.args[0]:
        return xp.where(x.args[0], x.args[1] + y.args[1], x.args[2] + y.args[2])
    if y.is_a("add", "subtract") and y.weight <= MOST_FACTORS:
        return tidy(y.op, x + y.args[0].in_floats, y.args[1])
    return verbatim(elementwise.subtract, (x, -y)) if _is_negative(y) else None


def _subtract(x: Term, y: Term) -> Any:
    is_plain = x.op is NUMBER and (y.op is NUMBER or x.is_number(0))
    is_sum = is_plain or y.is_number(0) or _is_negative(y)
    return x + -y if is_sum and not _are_whole(x, y) else None


def _where(condition: Term, x: Term, y: Term) -> Any:
    if condition.is_a("logical_not"):
        return xp.where(condition.args[0], y, x)
    if condition.op is NUMBER or x is y:
        return x if x is y or condition.data else y
    if x.is_a("where") and x.args[0] is condition:
        return xp.where(condition, x.args[1], y)
    is_nested = y.is_a("where") and y.args[0] is condition
    return xp.where(condition, x, y.args[2]) if is_nested else None


def only_branch(term: Term) -> int | None:
    """In a `where` that is zero on one side, the position of the other."""
    sides = (1, 2) if term.is_a("where") else ()
    return next((i for i in sides if term.args[3 - i].unspread.is_number(0)), None)


def _astype(x: Term, dtype: Any) -> Term | None:
    return x if x.dtype == dtype or x.dtype.kind == np.dtype(dtype).kind == "f" else None


def is_swap(axes: Shape) -> bool:
    """Whether a transpose swaps the last two axes, and leaves the others."""
    last = len(axes) - 1
    return axes == (*range(last - 1), last, last - 1)


def _compact(x: Term) -> Term:
    """What `x` repeats, with all of `x`'s axes."""
    small = x.unspread
    return spread(small, (1,) * (x.ndim - small.ndim) + small.shape)


def _is_repeated(x: Term) -> bool:
    return x.unspread.size != x.size


def _reshape(x: Term, shape: Shape) -> Any:
    shape = np.reshape(x.data, shape).shape
    if _is_repeated(x):
        if x.unspread.size == 1:
            return spread(xp.reshape(x.unspread, shape=()), shape)
        if not x.lies_as(shape):
            return None
        sizes = (own for own, full in zip(_compact(x).shape, x.shape, strict=True) if full != 1)
        small = tuple(1 if size == 1 else next(sizes) for size in shape)
        return spread(xp.reshape(x.unspread, shape=small), shape)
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
    if len(shape) > 1 and shape[0] == 1 and x.lies_as(shape):
        return spread(xp.reshape(x, shape=shape[1:]), shape)
    return verbatim(shapes.reshape, (x,), {"shape": shape})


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


def _sum(x: Term, axis: Shape, keepdims: bool) -> Any:
    if x.dtype.kind != "f":
        return None
    if not axis:
        return x
    if x.is_a("broadcast_to"):
        shape, small = np.sum(x.data, axis, keepdims=keepdims).shape, x.unspread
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


def _matmul(a: Term, b: Term) -> Any:
    (left, a_rest), (right, b_rest) = coefficient_of(a), coefficient_of(b)
    if not (left.is_number(1) and right.is_number(1)):
        return left * right * xp.matmul(a_rest, b_rest)
    # A factor that is the same all along the summed axis leaves a plain sum of the other.
    sides, are_matrices = [(a, a.ndim - 1), (b, max(b.ndim - 2, 0))], min(a.ndim, b.ndim) > 1
    for (x, own), (other, axis) in (sides, sides[::-1]):
        is_level = _is_repeated(x) and _compact(x).shape[own] == 1
        if is_level and (are_matrices or max(a.ndim, b.ndim) < 3):
            same = _compact(x) if are_matrices else _compact(x).squeeze(own)
            total = xp.sum(other, axis=(axis,), keepdims=are_matrices)
            return spread(same * total, verbatim(matmul, (a, b)).shape)
    return None


def outer(a: Term, b: Term) -> Any:
    (left, a), (right, b) = coefficient_of(a), coefficient_of(b)
    if _is_repeated(a) or _is_repeated(b):
        return left * right * xp.reshape(a, shape=(a.size, 1)) * b
    return left * right * OUTER(a, b)


def _index(x: Term, *arrays: Term, key: shapes.Key) -> Any:
    if all(part is ... or part == _ALL for part in key):
        return x
    if x.is_a("broadcast_to") and x.unspread.size == 1:
        shape = verbatim(shapes.index, (x, *arrays), {"key": key}).shape
        return spread(xp.reshape(x.unspread, shape=()), shape)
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


def _scatter(x: Term, *arrays: Term, key: shapes.Key, shape: Shape) -> Any:
    if x.unspread.is_number(0):
        return spread(x, shape)
    adds_axes = all(part is None or part is ... or part == _ALL for part in key)
    if not arrays and x.size == math.prod(shape) and (x.size == 1 or adds_axes):
        return xp.reshape(x, shape=shape)
    return verbatim(shapes.scatter, (x.unspread, *arrays), {"key": key, "shape": shape})


REWRITES.update(
    add=_add,
    subtract=_subtract,
    multiply=_multiply,
    divide=lambda x, y: Product().times(x).times(y, -1).written(),
    negative=lambda x: None if _are_whole(x) else Product(-1.0).times(x).written(),
    power=lambda x, y: x if y.is_number(1) else None,
    absorbing_multiply=lambda x, y: x * y if x.is_finite and y.is_finite else None,
    where=_where,
    astype=_astype,
    item=lambda x: None if x.shape else x,
    broadcast_to=lambda x, shape: spread(x, tuple(shape)),
    reshape=_reshape,
    transpose=_transpose,
    sum=_sum,
    matmul=_matmul,
    index=_index,
    scatter=_scatter,
    **dict.fromkeys(("copy", "detach", "tip"), lambda *args: args[-1]),
    **dict.fromkeys(("max", "min", "any", "all"), lambda x, axis, keepdims: None if axis else x),
)
