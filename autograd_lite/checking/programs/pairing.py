"""Which argument each of the returned gradients belongs to."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import objects
from ...engine.variable import data_of

_PREFIX = re.compile(r"^(d[LEJC]?_?d|d(loss|cost)_?d|grads?|gradient|nabla|delta|d|g)_?")
_SUFFIX = re.compile(r"_?(grad|gradient)$")


class Input(NamedTuple):
    """A float array or a float: the leaf at `place` among the arguments' leaves."""

    place: int
    argument: int
    name: str
    path: str
    is_array: bool
    is_nested: bool


def inputs_of(function: Callable[..., Any], args: Sequence[Any]) -> list[Input]:
    found, place = [], 0
    for argument, (name, arg) in enumerate(zip(_parameters(function, args), args, strict=True)):
        for path, leaf in objects.named_leaves(arg, name):
            is_array = isinstance(leaf, np.ndarray)
            if isinstance(leaf, float) or (is_array and leaf.dtype.kind == "f" and leaf.size):
                own = path.key if isinstance(path.key, str) else str(path)
                found.append(Input(place, argument, own, str(path), is_array, leaf is not arg))
            place += 1
    names = [x.name for x in found]
    return [x._replace(name=x.path) if names.count(x.name) > 1 else x for x in found]


def _parameters(function: Callable[..., Any], args: Sequence[Any]) -> list[str]:
    names = positional(function)
    return [names[i].name if i < len(names) else f"arg{i}" for i in range(len(args))]


def positional(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [x for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]


def chosen(inputs: Sequence[Input], wrt: Any) -> list[Input]:
    """What `wrt` lists by name or place. A dict or a list stands for the arrays in it."""
    found = []
    for key in [wrt] if isinstance(wrt, str | int | np.integer) else wrt:
        if isinstance(key, str):
            own = [x for x in inputs if key in (x.name, x.path, re.split(r"[\[.]", x.path)[0])]
        else:
            own = [x for x in inputs if x.argument == key]
        if not own:
            known = ", ".join(f"{x.name!r}" for x in inputs)
            raise ValueError(
                f"wrt lists {key!r}, which is no float argument. Those are: {known}. A place "
                "counts all arguments, from 0."
            )
        found += [x for x in own if x.is_array] or own
    return found


class Answer(NamedTuple):
    """`label` is its key in a dict, and otherwise its place."""

    label: str | int
    numbers: Any


def answers_in(result: Any, *, to_floats: bool = False) -> list[Answer]:
    """The gradients in what was returned. A list of numbers is one, unless `to_floats`."""
    found: list[Answer] = []

    def read(x: Any, label: str | None) -> None:
        if isinstance(x, list) and not to_floats and x and _is_numbers(x):
            x = np.array(x)
        if isinstance(x, np.ndarray) or not objects.is_container(x):
            found.append(Answer(len(found) if label is None else label, data_of(x)))
            return
        for (_, key), part in objects.branches(x).items():
            read(part, key if isinstance(key, str) else label and f"{label}[{key}]")

    read(result, None)
    return found


def _is_numbers(x: Any) -> bool:
    return all(map(_is_numbers, x)) if isinstance(x, list) else isinstance(x, int | float)


def _spellings(label: str) -> list[str]:
    return [label, label[1:], _PREFIX.sub("", label), _SUFFIX.sub("", label)]


def paired(
    answers: Sequence[Answer], wanted: Sequence[Input], shapes: dict[Input, Any]
) -> dict[Input, str | int]:
    """The label of each input's answer: by name where it has one, and else in order."""
    pairs: dict[Input, str | int] = {}
    named = [x for x in answers if isinstance(x.label, str)]
    for fold in (str, lambda name: name.lower().replace("_", "")):
        for label in [str(x.label) for x in named if x.label not in pairs.values()]:
            free = {fold(x.name): x for x in wanted if x not in pairs}
            if own := [free[name] for name in map(fold, _spellings(label)) if name in free]:
                pairs[own[0]] = label
    rest = [x for x in wanted if x not in pairs]
    placed = [x for x in answers if isinstance(x.label, int)]
    if len(placed) > len(rest):  # None may stand in for an argument that has no gradient
        placed = [x for x in placed if x.numbers is not None]
    strangers = [x for x in named if x.label not in pairs.values()]
    if not placed and [np.shape(x.numbers) for x in strangers] == [shapes[x] for x in rest]:
        placed = strangers
    return pairs | {x: answer.label for x, answer in zip(rest, placed, strict=False)}
