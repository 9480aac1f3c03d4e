"""`in_axes` and `out_axes`: from nests of axes to one axis for each array, with the checks."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

from ... import objects
from ...ops.table import shape_of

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


def checked_in_axis(x: Any, axis: int, name: str) -> int:
    """The non-negative `axis` of the argument `x`."""
    shape = shape_of(x)
    if not shape:
        raise ValueError(
            f"vmap cannot map {name}, which is one {type(x).__name__} and has no axis. If all "
            "samples share it, give it None in in_axes, or bind a keyword with functools.partial. "
            "If it is one sample in a list, join the list with np.stack."
        )
    if not -len(shape) <= axis < len(shape):
        raise ValueError(
            f"vmap cannot map {name} along axis {axis}, since it has shape {shape}. Choose one of "
            "its axes in in_axes, or None."
        )
    return axis % len(shape)


def checked_out_axis(stack: Any, axis: int, name: str) -> int:
    ndim = int(stack.ndim)
    if not -ndim <= axis < ndim:
        raise ValueError(
            f"vmap cannot put the samples on axis {axis} of {name}, which has shape "
            f"{stack.shape[1:]} for each. Choose out_axes from {-ndim} to {ndim - 1}."
        )
    return axis % ndim


def common_size(stacks: Sequence[Any], names: Sequence[str]) -> int:
    """How many samples there are."""
    if not stacks:
        raise ValueError(
            "vmap has nothing to map. Pass an array, and give it an integer in in_axes."
        )
    sizes = {len(x): name for x, name in reversed(list(zip(stacks, names, strict=True)))}
    if len(sizes) > 1:
        found = " and ".join(sorted(f"{name} has {size}" for size, name in sizes.items()))
        raise ValueError(
            f"vmap needs equally many samples on each mapped axis, but {found}. Choose other "
            "axes in in_axes, with None for what all samples share."
        )
    return len(stacks[0])
