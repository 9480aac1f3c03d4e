"""A loop on plain data."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...ops import effects
from ...tracing import Program, Step, evaluate
from ...tracing.evaluation import run_step
from ...tracing.lines import Lines

# From the operands of a loop's body to its outputs.
Advance = Callable[[Sequence[Any]], Sequence[Any]]


_LINES: weakref.WeakKeyDictionary[Program, Lines] = weakref.WeakKeyDictionary()


def run(*args: Any, body: Program, **params: Any) -> list[Any]:
    """The final state, and then each output of the body for all the steps."""
    if body not in _LINES:
        _LINES[body] = Lines(body.inputs, body.steps, body.outputs)
    # Formulas may give a float where the body was traced on an array with no axes.
    forms = zip(args, body.inputs, strict=True)
    args = tuple(np.asarray(x) if step.form is np.ndarray else x for x, step in forms)
    return run_with(_LINES[body], args, body=body, **params)


def run_with(
    advance: Advance,
    args: Sequence[Any],
    *,
    body: Program,
    carried: int,
    scanned: int,
    length: int,
    reverse: bool,
) -> list[Any]:
    state, xs, fixed = split(args, carried, scanned)
    ys = [np.empty((length, *y.shape), y.dtype) for y in body.outputs[carried:]]
    for t in reversed(range(length)) if reverse else range(length):
        outputs = advance([*state, *[x[t, ...] for x in xs], *fixed])
        state = outputs[:carried]
        for stack, y in zip(ys, outputs[carried:], strict=True):
            stack[t] = y
    return [*(np.array(x, order="C") for x in state), *ys]


def sketch(
    *args: Any, body: Program, carried: int, scanned: int, length: int, reverse: bool
) -> tuple[Any, ...]:
    """The results as if the first step were all the steps, so that tracing takes no longer."""
    state, xs, fixed = split(args, carried, scanned)
    if length:
        outputs = evaluate(body, [*state, *(x[-reverse, ...] for x in xs), *fixed], _sketch_step)
    else:
        outputs = [np.zeros(y.shape, y.dtype) for y in body.outputs]
    ys = (np.broadcast_to(y, (length, *np.shape(y))) for y in outputs[carried:])
    return (*map(np.array, outputs[:carried] if length else state), *ys)


def _sketch_step(step: Step, args: list[Any]) -> Any:
    if step.op is effects.require:
        return True
    if quicker := getattr(step.op, "sketch", None):
        return quicker(*args, **step.params)
    return run_step(step, args)


def split(items: Sequence[Any], carried: int, scanned: int) -> tuple[Sequence[Any], ...]:
    """A loop's arguments as the state, what is taken a row a step, and what every step shares."""
    return items[:carried], items[carried : carried + scanned], items[carried + scanned :]
