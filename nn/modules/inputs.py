"""What `fit` and `predict` give a model: one array or several, and a frame's columns in order."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .state import listing

Columns = dict[str, list[str]]  # by the name of the input


@dataclass(frozen=True)
class Several:
    """A tuple of inputs, or a dict if there are `keys`. It is indexed by sample, like one array.

    Each is an argument of its own if they are `spread`. Otherwise the model gets them all as one.
    """

    arrays: tuple[Any, ...]
    keys: tuple[Any, ...] | None
    spread: bool

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __getitem__(self, rows: Any) -> Several:
        return self.holding(array[rows] for array in self.arrays)

    def holding(self, arrays: Iterable[Any]) -> Several:
        return replace(self, arrays=tuple(arrays))


def arrays_of(x: Any) -> tuple[Any, ...]:
    return x.arrays if isinstance(x, Several) else (x,)


def with_arrays(x: Any, arrays: Iterable[Any]) -> Any:
    """Inputs in the form of `x`, that hold `arrays`."""
    return x.holding(arrays) if isinstance(x, Several) else next(iter(arrays))


def named_inputs(x: Any, name: str = "x") -> dict[str, Any]:
    if not isinstance(x, Several):
        return {name: x}
    return {
        f"{name}[{key!r}]": a
        for key, a in zip(x.keys or range(len(x.arrays)), x.arrays, strict=True)
    }


def applied(model: Callable[..., Any], x: Any) -> Any:
    """The output of `model` for one array, or for `Several`."""
    if not isinstance(x, Several):
        return model(x)
    if x.keys is None:
        return model(*x.arrays) if x.spread else model(x.arrays)
    by_key = dict(zip(x.keys, x.arrays, strict=True))
    return model(**by_key) if x.spread else model(by_key)


def several(model: Any, x: Any) -> Several | None:
    """`x` as several inputs, if it is a dict, or a tuple of arrays or lists."""
    if isinstance(x, Mapping) and x:
        return Several(tuple(x.values()), tuple(x), _takes(model, (), x))
    if type(x) is not tuple or not x:
        return None
    if not all(getattr(part, "shape", isinstance(part, list)) for part in x):
        return None
    return Several(x, None, _takes(model, x, {}))


def _takes(model: Any, args: Any, options: Any) -> bool:
    try:
        inspect.signature(model.forward).bind(*args, **options)
    except (TypeError, ValueError):
        return False
    return True


def as_given_to(model: Any, x: Any) -> Any:
    """`x` with arrays in place of its lists and frames."""
    x = x if (parts := several(model, x)) is None else parts
    return with_arrays(x, map(_as_array, arrays_of(x)))


def _as_array(x: Any) -> Any:
    if isinstance(x, list) or hasattr(x, "to_numpy"):
        with suppress(ValueError):  # ragged lists are the model's own business
            return np.asarray(x)
    return x


def columns_of(x: Any, name: str = "x") -> Columns:
    """The columns of `x` if it is a frame, or those of each frame in a tuple or a dict."""
    frames = _by_name(x, name).items()
    return {
        name: list(map(str, a.columns))
        for name, a in frames
        if hasattr(a, "to_numpy") and a.ndim == 2 and hasattr(a, "columns")
    }


def _by_name(x: Any, name: str = "x") -> dict[str, Any]:
    if not isinstance(x, tuple | dict):
        return {name: x}
    return {
        f"{name}[{key!r}]": a for key, a in (x.items() if isinstance(x, dict) else enumerate(x))
    }


def check_columns(model: Any, x: Any) -> None:
    """Refuse a frame, or a row of one, whose columns are not those that `model` was fitted on."""
    if not (fitted := model._fitted_columns):
        return
    found = columns_of(x)
    for name, row in _by_name(x).items():
        is_series = name in fitted and name not in found and hasattr(row, "iloc")
        if is_series and sorted(labels := list(map(str, row.index))) == sorted(fitted[name]):
            found[name] = labels
    compare_columns(found, fitted, "the model was fitted on")


def compare_columns(found: Columns, wanted: Columns, source: str, prefix: str = "") -> None:
    for name in found.keys() & wanted.keys():
        if found[name] != wanted[name]:
            places = zip([*found[name], "nothing"], [*wanted[name], "nothing"], strict=False)
            i, (given, expected) = next((i, p) for i, p in enumerate(places) if p[0] != p[1])
            raise ValueError(
                f"{prefix}{name} has the columns {listing(found[name])}, but {source} "
                f"{listing(wanted[name])}: column {i} is {given}, and should be {expected}. Select "
                "those columns in that order. If they are only renamed, pass frame.to_numpy()."
            )
