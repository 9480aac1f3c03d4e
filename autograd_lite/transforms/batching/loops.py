"""The batching rule for `scan`: still one loop, whose body takes all the samples at each step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...engine.variable import Variable
from ...tracing import Step
from ..scanning.bodies import reached
from ..scanning.row import loop
from ..scanning.running import split
from .batch import Batch, as_stack, data_in, moved, stacked


def scan(run_batched: Callable[..., Any], step: Step, size: int, *args: Any) -> tuple[Any, ...]:
    params, body, carried = step.params, step.params["body"], step.params["carried"]
    first, xs, shared = split(args, carried, params["scanned"])
    # State may differ from sample to sample at the start, or only after some steps.
    starts = [x for x, given in zip(body.inputs, args, strict=True) if isinstance(given, Batch)]
    varying = reached(body, carried, starts)
    varies = [x in varying for x in body.inputs[:carried]]
    outputs_vary: list[bool] = []

    def advance(state: list[Any], rows: list[Any]) -> Any:
        operands = [*_marked(state, varies), *_marked(rows, [isinstance(x, Batch) for x in xs])]
        outputs = run_batched(body, [*operands, *shared], size)
        outputs_vary[:] = [isinstance(y, Batch) for y in outputs[carried:]]
        new = zip(outputs, body.outputs, varies, strict=False)
        state = [as_stack(x, recorded, size) if vary else x for x, recorded, vary in new]
        return state, list(map(data_in, outputs[carried:]))

    state = [stacked(x, size) if vary else x for x, vary in zip(first, varies, strict=True)]
    sequences = [moved(x.data, 0, 1) if isinstance(x, Batch) else x for x in xs]
    as_nodes = any(isinstance(data_in(x), Variable) for x in args)
    last, ys = loop(advance, state, sequences, params["length"], params["reverse"], as_nodes)
    pairs = zip(ys, outputs_vary, strict=True)
    return (*_marked(last, varies), *(Batch(moved(y, 1, 0)) if vary else y for y, vary in pairs))


def _marked(operands: Sequence[Any], vary: Sequence[bool]) -> list[Any]:
    return [Batch(x) if varying else x for x, varying in zip(operands, vary, strict=True)]
