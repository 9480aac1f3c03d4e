"""What `fit` and `predict` give a model: one array or several, and a frame's columns in order."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .state import listing

Columns = dict[str, list[str]]  # by the name of the input


@dataclass(frozen=True)
class Inputs:
    """One array, or if there are `keys` a tuple or a dict of them. It is indexed by sample.

    Each is an argument of its own if they are `spread`. Otherwise the model gets them all as one.
    """

    arrays: tuple[Any, ...]
    keys: tuple[Any, ...] = ()
    is_dict: bool = False
    spread: bool = True

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __getitem__(self, rows: Any) -> Inputs:
        return self.holding(array[rows] for array in self.arrays)

    def holding(self, arrays: Iterable[Any]) -> Inputs:
        return Inputs(tuple(arrays), self.keys, self.is_dict, self.spread)

    def named(self, name: str = "x") -> dict[str, Any]:
        return _by_name(self._whole(), name) if self.keys else {name: self.arrays[0]}

    def _whole(self) -> Any:
        return dict(zip(self.keys, self.arrays, strict=True)) if self.is_dict else self.arrays

    def given_to(self, model: Callable[..., Any]) -> Any:
        if not self.spread:
            return model(self._whole())
        return model(**self._whole()) if self.is_dict else model(*self.arrays)


def inputs_of(model: Any, x: Any) -> Inputs:
    """`x` is several inputs if it is a dict, or a tuple of arrays or lists."""
    if isinstance(x, Mapping) and x:
        return Inputs(tuple(x.values()), tuple(x), True, _takes(model, (), x))
    if type(x) is tuple and x and all(getattr(part, "shape", isinstance(part, list)) for part in x):
        return Inputs(x, tuple(range(len(x))), False, _takes(model, x, {}))
    return x if isinstance(x, Inputs) else Inputs((x,))


def _takes(model: Any, args: Any, options: Any) -> bool:
    try:
        inspect.signature(model.forward).bind(*args, **options)
    except (TypeError, ValueError):
        return False
    return True


def unframed(x: Any) -> Any:
    """An array in place of a list or a frame."""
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
    parts = x.items() if isinstance(x, dict) else enumerate(x)
    return {f"{name}[{key!r}]": part for key, part in parts}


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
