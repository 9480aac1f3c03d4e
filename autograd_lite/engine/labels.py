"""pandas matches by label and skips NaN, where arrays do neither. Refuse what would differ.

An operand from pandas becomes a plain array, whose labels are noted here. Arithmetic passes them
on. For any other call, pandas itself is asked which labels the result would have.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from .. import objects
from ..errors import is_users, user_line
from ..ops import Elementwise, Op
from ..ops.table import COPY, MOVE, REARRANGE, SELECT, Params
from .notes import Notes

Labels = tuple[Any, ...]  # one pandas `Index` an axis
Thing = TypeVar("Thing")

noted: Notes[Labels] = Notes()  # for arrays and `Tensor`s
_SKIPS = "skip the NaN in it. Drop or fill missing values, or use np.nansum"
_BY_COLUMN = ("sum", "prod", "mean", "std", "var", "min", "max", "cumsum", "cumprod", "any", "all")


def _note(x: Any, axes: Sequence[Any]) -> None:
    if len(axes) == getattr(x, "ndim", 0) > 0:
        noted.put(x, tuple(axes))


def from_pandas(given: Any, array: Any) -> Any:
    """`array`, which holds the numbers of a Series or a DataFrame, with its labels noted."""
    _note(array := array.view(), given.axes)
    return array


def carried(source: Any, copy: Thing) -> Thing:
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
    axes = max(given, key=len)
    if isinstance(op, Elementwise):
        for other in given:
            _match(other, axes[-len(other) :])
    elif op.name == "matmul":
        if len(given) == 2:
            _match(given[0][-1:], given[1][:1])
        axes = _product_axes(args, found)
    elif op.name == "transpose":
        axes = tuple(axes[i] for i in params["axes"])
    elif op.kind in (REARRANGE, MOVE, SELECT):
        return
    elif op.kind is not COPY:
        if any(np.isnan(x).any() for x, its in zip(data, found, strict=True) if its):
            raise refusal(_SKIPS)
        if "keepdims" not in params:
            return
        axes = tuple(x for i, x in enumerate(axes) if i not in params["axis"])
    _note(out, axes)


def _is_for_the_user() -> bool:
    """Whether the user's own line called the method that calls our caller."""
    return is_users(sys._getframe(3).f_code)


def _labelled(array: Any, axes: Labels) -> Any:
    pandas = sys.modules["pandas"]
    return (pandas.Series if len(axes) == 1 else pandas.DataFrame)(array, *axes)


def handed_out(result: Any) -> Any:
    """A plain array cannot keep labels, so the user gets a pandas object, as from a comparison."""
    is_labelled = type(result) is np.ndarray and id(result) in noted
    return _labelled(result, noted[id(result)]) if is_labelled and _is_for_the_user() else result


def _numbers(x: Any) -> Any:
    """Those of an operand, or ones while it is traced."""
    data = x._settled().data if getattr(x, "_rank", 0) else x
    return data if not hasattr(type(data), "_rank") else np.ones(x.shape, x.dtype)


def _twin(x: Any) -> Any:
    """What would have been there without the engine."""
    if not hasattr(type(x), "_rank"):
        return x
    numbers = np.array(_numbers(x))
    return _labelled(numbers, noted[id(x)]) if id(x) in noted else numbers[()]


def _answer(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """What the call gives on pandas' own objects, or None if it means nothing there."""
    given = objects.leaves((args, options))
    runs_code = any(callable(x) and not isinstance(x, type) for x in given)
    if not runs_code and any(id(x) in noted or hasattr(type(x), "iloc") for x in given):
        args, options = objects.rebuild((args, options), map(_twin, given))
        with suppress(Exception), np.errstate(all="ignore"):
            return function(*args, **options)
    return None


def _gaps(numbers: Any) -> int:
    return int(np.isnan(np.asarray(numbers)).sum())


def as_in_pandas(result: Any, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """Our `result` of this call, with the labels that it has in pandas."""
    has_gaps = any(id(x) in noted and _gaps(_numbers(x)) for x in args)
    if not (hasattr(result, "ndim") and (result.ndim or has_gaps) and _is_for_the_user()):
        return result
    theirs = _answer(function, *args, **options)
    if has_gaps and theirs is not None and _gaps(theirs) < _gaps(_numbers(result)):
        raise refusal(_SKIPS)
    if hasattr(type(theirs), "iloc"):
        if theirs.shape != result.shape:
            raise refusal(f"give the shape {theirs.shape} here, and not {result.shape}")
        if type(result) is np.ndarray:
            return _labelled(result, theirs.axes)
        _note(result, theirs.axes)
    elif theirs is not None and not any(result is x for x in args):
        noted.drop(id(result))
    return result


def _product_axes(args: Sequence[Any], found: Sequence[Labels | None]) -> tuple[Any, ...]:
    """A product with a frame has labels. A bare frame comes first only in NumPy's, as `np.dot`."""
    left, right = (x is not None and len(x) == 2 for x in found)
    if not (right or (left and not isinstance(args[0], np.ndarray))):
        return ()
    counting = sys.modules["pandas"].RangeIndex
    first, second = (
        its or tuple(map(counting, x.shape)) for x, its in zip(args, found, strict=True)
    )
    return (*first[:-1], *second[1:])


def _match(ours: Sequence[Any], theirs: Sequence[Any]) -> None:
    if not all(x.equals(y) for x, y in zip(ours, theirs, strict=True)):
        raise refusal("match the operands by their labels, which differ. Reindex one of them")


def check_defaults(x: Any, method: str, args: Sequence[Any], options: dict[str, Any]) -> None:
    """Some of pandas' methods have other defaults than NumPy's."""
    if method in ("std", "var") and "ddof" not in options:
        raise refusal("divide by n − 1 here. Pass ddof=1 for that, or ddof=0 for n")
    if method in _BY_COLUMN and x.ndim > 1 and not args and "axis" not in options:
        raise refusal("go by column here. Pass axis=0 for that, or axis=None for all")


def check_assigned(x: Any, key: Any, value: Any) -> None:
    """`x[key] = value` goes by position here, and may go by label in pandas."""
    if id(value) in noted and hasattr(part := _answer(operator.getitem, x, key), "iloc"):
        _match(noted[id(value)][:1], part.axes[:1])


def check_key(x: Any, key: Any) -> None:
    """`x[key]` goes by position here. In pandas, integers that are labels go by label."""
    if (labels := noted.get(id(x))) is None or isinstance(key, slice | tuple | None):
        return
    last = labels[-1]
    if hasattr(key, "iloc") and key.dtype == bool:
        _match(key.axes, labels[:1])
    is_label = np.asarray(key).dtype.kind in "iu" and last.dtype.kind in "iuf"
    if is_label and (len(labels) > 1 or not np.array_equal(last, range(len(last)))):
        raise refusal("look this index up among its labels")
