"""Which argument each of the returned gradients belongs to."""

import inspect
import re
from collections.abc import Callable, Sequence
from itertools import count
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

    @property
    def holder(self) -> str:
        return re.split(r"[\[.]", self.path)[0]


def inputs_of(function: Callable[..., Any], args: Sequence[Any]) -> list[Input]:
    found, places, parameters = [], count(), [x.name for x in positional(function)]
    for argument, arg in enumerate(args):
        name = parameters[argument] if argument < len(parameters) else f"arg{argument}"
        for (path, leaf), place in zip(objects.named_leaves(arg, name), places, strict=False):
            is_array = isinstance(leaf, np.ndarray)
            if isinstance(leaf, float) or (is_array and leaf.dtype.kind == "f" and leaf.size):
                own = path.key if isinstance(path.key, str) else str(path)
                found.append(Input(place, argument, own, str(path), is_array, leaf is not arg))
    names = [x.name for x in found]
    return [x._replace(name=x.path) if names.count(x.name) > 1 else x for x in found]


def positional(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [x for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]


def chosen(inputs: Sequence[Input], wrt: Any) -> list[Input]:
    """What `wrt` lists by name or place. A dict or a list stands for the arrays in it."""
    found = []
    for key in [] if wrt is None else [wrt] if isinstance(wrt, str | int | np.integer) else wrt:
        if not (own := [x for x in inputs if key in (x.argument, x.name, x.path, x.holder)]):
            known = ", ".join(f"{x.name!r}" for x in inputs)
            raise ValueError(
                f"wrt lists {key!r}, which is no float argument. Those are: {known}. A place "
                "counts all arguments, from 0."
            )
        found += [x for x in own if x.is_array] or own
    if wrt is not None and not found:
        raise ValueError("wrt is empty. List the arguments that get a gradient.")
    return found


def answers_in(result: Any, *, to_floats: bool = False) -> dict[str | int, Any]:
    """The gradients by their keys, or else places. A list of numbers is one, unless `to_floats`."""
    found: dict[str | int, Any] = {}

    def read(x: Any, label: str | None) -> None:
        if isinstance(x, list) and not to_floats and x and _is_numbers(x):
            x = np.array(x)
        if not objects.is_container(x):
            found[len(found) if label is None or label in found else label] = data_of(x)
        for (_, key), part in objects.branches(x).items() if objects.is_container(x) else ():
            read(part, key if isinstance(key, str) else label and f"{label}[{key}]")

    read(result, None)
    return found


def _is_numbers(x: Any) -> bool:
    return all(map(_is_numbers, x)) if isinstance(x, list) else isinstance(x, int | float)


def paired(answers: dict[Any, Any], shapes: dict[Input, Any]) -> dict[Input, str | int]:
    """The label of each input's answer: by name where it has one, and else in order."""
    pairs: dict[Input, str | int] = {}
    for fold in (str, lambda name: name.lower().replace("_", "")):
        for label in [x for x in answers if isinstance(x, str) and x not in pairs.values()]:
            free = {fold(x.name): x for x in shapes if x not in pairs}
            spellings = label, label[1:], _PREFIX.sub("", label), _SUFFIX.sub("", label)
            if own := [free[name] for name in map(fold, spellings) if name in free]:
                pairs[own[0]] = label
    rest = [x for x in shapes if x not in pairs]
    placed: list[Any] = [x for x in answers if isinstance(x, int)]
    if len(placed) > len(rest):  # None may stand in for an argument that has no gradient
        placed = [x for x in placed if answers[x] is not None]
    strangers = [x for x in answers if isinstance(x, str) and x not in pairs.values()]
    if not placed and [np.shape(answers[x]) for x in strangers] == [shapes[x] for x in rest]:
        placed = strangers
    return pairs | dict(zip(rest, placed, strict=False))
