"""An eager loop that comes again and again, as a training step's does, is handed to native code."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ...engine.modes import mode
from ...handover import Function, handover_for
from ...ops import TABLE
from ...ops.table import CONSTANT, Params
from ...tracing import Program, Step, evaluate, trace

SHORTEST = 4  # rounds
# In elements. Beyond these NumPy's calls cost little beside their work, and a key would be costly.
LARGEST_STEP, LARGEST_CONSTANT = 2**18, 2**12


def handed_over(f: Function, args: Sequence[Any], params: Params) -> Any:
    """`f(*args)`, where `f` runs the loop that has these `params`."""
    if (key := _key(args, params)) is None:
        return f(*args)
    return handover_for(key).run(f, lambda compiler: compiler.pure_function(f, *args), *args)


def traced_once(f: Function, args: Sequence[Any], params: Params, *purpose: Hashable) -> Any:
    """`f(*args)`, where `f` depends on nothing but the loop's `params` and the `purpose`."""
    if (key := _key(args, params)) is None:
        return f(*args)
    if not (programs := _programs((key, purpose))):
        programs.append(trace(f, *args, name="scan"))
    return evaluate(programs[0], args)


@functools.lru_cache(maxsize=32)
def _programs(key: Hashable) -> list[Program]:
    return []


def _key(args: Sequence[Any], params: Params) -> Hashable:
    now = mode()
    is_plain = all(type(x) in (np.ndarray, float) for x in args)
    is_eager = now.tracer is None and now.origins is None and params["length"] >= SHORTEST
    if not (is_plain and is_eager and (text := _spelled_out(params["body"]))):
        return None
    kinds = tuple(None if type(x) is float else (x.shape, x.strides, x.dtype) for x in args)
    return text, *({**params, "body": None}).values(), kinds


def _spelled_out(body: Program) -> Hashable:
    """Equal for bodies that compute the same. None if one holds a user's code, or is too large."""
    places = {step: i for i, step in enumerate((*body.inputs, *body.steps))}
    lines: list[Any] = [(x.form, x.shape, x.dtype) for x in body.inputs]
    for step in body.steps:
        size = math.prod(step.shape)
        if step.op is CONSTANT and size <= LARGEST_CONSTANT:
            lines.append(_constant(step))
        elif TABLE.get(step.op.name) is step.op and size <= LARGEST_STEP:
            lines.append((step.op, repr(step.params), *map(places.__getitem__, step.args)))
        else:
            return None
    return *lines, *map(places.__getitem__, body.outputs)


def _constant(step: Step) -> Hashable:
    value = step.params["value"]
    numbers = value if step.form is int else np.asarray(value).tobytes()
    return step.form, step.shape, step.dtype, numbers
