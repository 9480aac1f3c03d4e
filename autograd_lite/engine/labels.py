"""pandas matches by label and skips NaN, where arrays do neither. Refuse what would differ.

An operand from pandas becomes a plain array, whose labels are noted here. They pass on to whatever
would have been a Series or a DataFrame too.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import user_line
from ..ops import Elementwise, Op
from ..ops.table import Params
from .notes import Notes


class Labels(NamedTuple):
    """One pandas `Index` an axis, and whether the data had missing values."""

    axes: tuple[Any, ...]
    has_gaps: bool


noted: Notes[Labels] = Notes()  # for arrays and `Tensor`s


def _note(x: Any, axes: Sequence[Any], has_gaps: bool) -> None:
    if len(axes) == x.ndim > 0:
        noted.put(x, Labels(tuple(axes), has_gaps))


def from_pandas(given: Any, array: Any) -> Any:
    """`array`, which holds the numbers of a Series or a DataFrame, with its labels noted."""
    _note(array := array.view(), given.axes, bool(np.isnan(array).any()))
    return array


def carried(source: Any, copy: Any) -> Any:
    """`copy`, with the labels of `source` if that has any."""
    if found := noted.get(id(source)):
        noted.put(copy, found)
    return copy


def refusal(difference: str) -> ValueError:
    return ValueError(
        f"This comes from a pandas object, and pandas would {difference}. For NumPy's meaning, "
        f"call .to_numpy() on that object first.\n  at {user_line()}"
    )


def follow(op: Op, args: Sequence[Any], data: Sequence[Any], params: Params, out: Any) -> None:
    """Check an operation on `args`, whose numbers are `data`, and label its result `out`."""
    found = [noted.get(id(x)) for x in args]
    if not (given := [x for x in found if x is not None]):
        return
    axes, has_gaps = max((x.axes for x in given), key=len), any(x.has_gaps for x in given)
    if isinstance(op, Elementwise):
        for other in given:
            _match(other.axes, axes[-len(other.axes) :])
    elif op.name == "matmul":
        if len(given) == 2:
            _match(given[0].axes[-1:], given[1].axes[:1])
        axes = _product_axes(args, found)
    elif op.name == "transpose":
        axes = tuple(axes[i] for i in params["axes"])
    elif op.name == "index":
        key = args[1] if args[1:] else params["key"][0] if params["key"] else None
        picks_rows = type(key) is slice or (type(key) is np.ndarray and key.ndim == 1)
        if not (found[0] and len(params["key"]) == 1 and picks_rows):
            return
        axes = (found[0].axes[0][key], *found[0].axes[1:])
    elif has_gaps and any(np.isnan(x).any() for x, its in zip(data, found, strict=True) if its):
        raise refusal("skip its missing values. Drop or fill them, or use np.nansum")
    elif "keepdims" in params:
        axes = tuple(x for i, x in enumerate(axes) if i not in params["axis"])
    elif op.name != "cumsum":
        return
    if op.rules:
        _note(out, axes, has_gaps)


def _product_axes(args: Sequence[Any], found: Sequence[Labels | None]) -> tuple[Any, ...]:
    """A product with a frame has labels. A bare frame comes first only in NumPy's, as `np.dot`."""
    left, right = (x is not None and len(x.axes) == 2 for x in found)
    if not (right or (left and not isinstance(args[0], np.ndarray))):
        return ()
    counting = sys.modules["pandas"].RangeIndex
    first, second = (
        its.axes if its else tuple(map(counting, x.shape))
        for x, its in zip(args, found, strict=True)
    )
    return (*first[:-1], *second[1:])


def _match(ours: Sequence[Any], theirs: Sequence[Any]) -> None:
    if not all(x.equals(y) for x, y in zip(ours, theirs, strict=True)):
        raise refusal("match the operands by their labels, which differ. Reindex one of them")


def check_key(x: Any, key: Any) -> None:
    """`x[key]` goes by position here. In pandas, integers that are labels go by label."""
    if (labels := noted.get(id(x))) is None or isinstance(key, slice | tuple | None):
        return
    last = labels.axes[-1]
    if hasattr(key, "iloc") and key.dtype == bool:
        _match(key.axes, labels.axes[:1])
    is_label = np.asarray(key).dtype.kind in "iu" and last.dtype.kind in "iuf"
    if is_label and (len(labels.axes) > 1 or not np.array_equal(last, range(len(last)))):
        raise refusal("look this index up among its labels")
