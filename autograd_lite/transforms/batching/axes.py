"""`in_axes` and `out_axes`: the samples go to the first axis on their way in, and back after."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Sequence
from typing import Any

from ... import objects
from ...engine import as_operand
from ...ops.table import shape_of
from ..paths import is_pandas
from .batch import moved

_CONTAINERS = (list, tuple, dict)


def check_axes(axes: Any, role: str) -> None:
    for axis in objects.leaves(axes):
        if not isinstance(axis, numbers.Integral) or isinstance(axis, bool):
            raise TypeError(
                f"{role} holds {axis!r}, but an axis is an integer, or None for what is not "
                "mapped. Lists, tuples and dicts may hold several."
            )


def axes_of_leaves(tree: Any, axes: Any, role: str, name: str) -> list[int | None]:
    """An axis for each leaf of `tree`. One entry of `axes` may stand for a whole branch."""
    if not isinstance(axes, _CONTAINERS):
        return [None if axes is None else int(axes)] * len(objects.leaves(tree))
    if _outline(axes) != _outline(tree):
        raise ValueError(
            f"{role} has {axes!r} for {name}, which is {_outline(tree)}. Give it an axis for each "
            "of its parts, or one integer or None for all of it."
        )
    keys = tree if isinstance(tree, dict) else range(len(tree))
    found = (axes_of_leaves(tree[key], axes[key], role, f"{name}[{key!r}]") for key in keys)
    return [axis for branch in found for axis in branch]


def _outline(x: Any) -> str:
    if isinstance(x, dict):
        return f"a dict with the keys {', '.join(sorted(map(repr, x)))}"
    return f"a list or tuple of length {len(x)}" if isinstance(x, _CONTAINERS) else "no container"


def stacks_of(args: Any, kwargs: Any, given: Sequence[Any], in_axes: Any) -> dict[int, Any]:
    """Those of the `given` leaves that are mapped, by their place. A frame stays one."""
    if isinstance(in_axes, list | tuple) and len(in_axes) != len(args):
        raise ValueError(
            f"in_axes={in_axes!r} has {len(in_axes)} entries, but vmap got {len(args)} positional "
            "arguments. Give one entry for each, with None for what all samples share."
        )

    def name(i: int) -> str:
        return (objects.leaf_names(args, "args") + objects.leaf_names(kwargs, "kwargs"))[i]

    axes, stacks = dict(enumerate(axes_of_leaves(args, in_axes, "in_axes", "args"))), {}
    for i, leaf in enumerate(given):
        if (axis := axes.get(i, 0)) is None:
            continue
        is_frame = is_pandas(leaf) and leaf.ndim == 2  # its rows may hold text too
        is_array = hasattr(leaf, "__array__") or isinstance(leaf, range)
        x = as_operand(leaf) if is_array and not is_frame else leaf
        if not shape_of(x):
            raise ValueError(
                f"vmap cannot map {name(i)}, which is one {type(x).__name__} and has no axis. If "
                "all samples share it, give it None in in_axes, or bind a keyword with "
                "functools.partial. If it is one sample in a list, join the list with np.stack."
            )
        if not -x.ndim <= axis < x.ndim:
            raise ValueError(
                f"vmap cannot map {name(i)} along axis {axis}, since it has shape {x.shape}. "
                "Choose one of its axes in in_axes, or None."
            )
        stacks[i] = (leaf.T if axis % 2 else leaf) if is_frame else moved(x, axis % x.ndim, 0)
    if not stacks:
        raise ValueError(
            "vmap has nothing to map. Pass an array, and give it an integer in in_axes."
        )
    if len(sizes := {len(x): i for i, x in reversed(stacks.items())}) > 1:
        found = " and ".join(sorted(f"{name(i)} has {size}" for size, i in sizes.items()))
        raise ValueError(
            f"vmap needs equally many samples on each mapped axis, but {found}. Choose other "
            "axes in in_axes, with None for what all samples share."
        )
    return stacks


def placed(result: Any, stacks: Sequence[Any], axes: Sequence[int | None]) -> Iterator[Any]:
    """The stack for each leaf of `result`, with the samples on its axis if it has one."""
    for i, (y, axis) in enumerate(zip(stacks, axes, strict=True)):
        if axis is not None and not -y.ndim <= axis < y.ndim:
            raise ValueError(
                f"vmap cannot put the samples on axis {axis} of "
                f"{objects.leaf_names(result, 'result')[i]}, which has shape {y.shape[1:]} for "
                f"each. Choose out_axes from {-y.ndim} to {y.ndim - 1}."
            )
        yield y if axis is None else moved(y, 0, axis % y.ndim)


def varies(result: Any, i: int) -> str:
    name = objects.leaf_names(result, "result")[i]
    return f"out_axes is None for {name}, but that differs from sample to sample. Give it an axis."
