"""How an eager loop is known again when it comes in every step of a training run."""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from ...engine.modes import mode
from ...ops.table import CONSTANT, Params
from ...tracing import Program, evaluate, trace

LARGEST_CONSTANT = 2**12  # elements. Beyond this, to spell it out would be costly.

T = TypeVar("T")
_texts: weakref.WeakKeyDictionary[Program, str | None] = weakref.WeakKeyDictionary()


def spelled(params: Params) -> str | None:
    """Equal for loops that compute the same, in any process. None if one holds a user's code."""
    if (body := params["body"]) not in _texts:
        _texts[body] = _spelled_out(body)
    return (text := _texts[body]) and f"{text}{dict(params, body=None)}"


def _spelled_out(body: Program) -> str | None:
    places = {step: i for i, step in enumerate((*body.inputs, *body.steps))}
    lines: list[Any] = [(x.form.__name__, x.shape, x.dtype.char) for x in body.inputs]
    for step in body.steps:
        if step.op is CONSTANT and math.prod(step.shape) <= LARGEST_CONSTANT:
            value = step.params["value"]
            numbers = value if step.form is int else np.asarray(value).tobytes()
            lines.append((step.form.__name__, step.shape, step.dtype.char, numbers))
        elif step.op.is_listed:
            lines.append((step.op.name, step.params, *map(places.__getitem__, step.args)))
        else:
            return None
    return repr([*lines, *map(places.__getitem__, body.outputs)])


def traced_once(f: Callable[..., Any], args: Sequence[Any], params: Params, *purpose: Any) -> Any:
    """`f(*args)`, where `f` depends on nothing but the loop's `params` and the `purpose`."""
    is_plain = all(type(x) in (np.ndarray, float) for x in args)
    is_eager = mode().tracer is None and mode().origins is None
    if not (is_plain and is_eager and params["length"] and spelled(params)):
        return f(*args)
    kinds = [None if type(x) is float else (x.shape, x.strides, x.dtype) for x in args]
    return evaluate(once_for(params, lambda: trace(f, *args, name="scan"), purpose, *kinds), args)


def once_for(params: Params, make: Callable[[], T], *key: Hashable) -> T:
    """`make()`, or what that gave lately for an equal loop and the same `key`."""
    known = _made(text, *key) if (text := spelled(params)) else []
    if not known:
        known.append(make())
    return known[0]  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=64)
def _made(*key: Hashable) -> list[Any]:
    return []
