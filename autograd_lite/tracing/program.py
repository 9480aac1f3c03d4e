"""A function as a flat list of steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import JitError
from ..ops import effects
from ..ops.table import CONSTANT, NO_PARAMS, Op, Params, shape_of
from .draws import DRAW

INPUT = Op("input", lambda: None, listed=False)
_DTYPES = {float: np.dtype("f8"), int: np.dtype("i8"), bool: np.dtype("?"), tuple: np.dtype("?")}


class Step:
    """One operation on earlier steps. Its result is like `example`, whose Python type is `form`.

    A tuple of results has no shape or dtype to speak of. It has those of its `parts`.
    """

    __slots__ = ("args", "dtype", "form", "op", "params", "parts", "shape")

    def __init__(
        self, op: Op, example: Any, args: tuple[Step, ...] = (), params: Params = NO_PARAMS
    ) -> None:
        self.op, self.args, self.params = op, args, params
        self.form: type = type(example)
        known = _DTYPES.get(self.form)
        self.dtype: np.dtype[Any] = example.dtype if known is None else known
        self.shape: tuple[int, ...] = shape_of(example)
        if self.form is tuple:
            self.parts = [(x.shape, x.dtype) for x in example]

    def checked(self, result: Any) -> Any:
        """`result`, provided that it has the shape for which the later steps were recorded."""
        if shape_of(result) != self.shape:
            raise JitError(
                f"{self.op.name} gave shape {shape_of(result)}, but gave {self.shape} when it was "
                "recorded. Under jit a result's shape may not depend on the data."
            )
        return result


def has_effect(step: Step) -> bool:
    """Whether `step` checks or draws something, itself or in the body that it holds."""
    if step.form is tuple and "body" in step.params:
        return any(map(has_effect, step.params["body"].steps))
    return step.op is effects.require or step.op is DRAW


def behind(steps: Sequence[Step], results: Iterable[Step]) -> list[Step]:
    """Those of `steps` that the `results` are computed from."""
    found = set(results)
    for step in reversed(steps):
        if step in found:
            found.update(step.args)
    return [step for step in steps if step in found]


def needed(steps: Sequence[Step], results: Iterable[Step]) -> list[Step]:
    """Those, and what it takes to check or draw something."""
    return behind(steps, [*results, *filter(has_effect, steps)])


def last_readers(steps: Iterable[Step], kept: Iterable[Step] = ()) -> dict[Step, Step | None]:
    """For each value, the step after which it may go. None for those that are `kept`."""
    return {x: step for step in steps for x in step.args} | dict.fromkeys(kept)


@dataclass(eq=False, repr=False)
class Program:
    """`steps` lead from the `inputs` to the `outputs`, and include neither twice.

    The inputs are the leaves of the arguments, and then one for each thing in `captured`: the nodes
    and cells that the function reached by itself. `structure` is how it nested its outputs.
    """

    inputs: list[Step]
    steps: list[Step]
    outputs: list[Step]
    captured: list[Any]
    structure: Any

    def __str__(self) -> str:
        names = {step: f"x{i}" for i, step in enumerate(self.inputs)}
        lines = [f"{name}: {step.dtype}{list(step.shape)}" for step, name in names.items()]
        for step in self.steps:
            if step.op is CONSTANT and not step.shape:
                names[step] = str(step.params["value"])
                continue
            names[step] = f"v{len(lines)}"
            shown = {key: x for key, x in step.params.items() if key not in ("value", "body")}
            settings = (f"{key}={x}" for key, x in shown.items())
            arguments = ", ".join([*map(names.__getitem__, step.args), *settings])
            lines.append(f"{names[step]} = {step.op.name}({arguments})")
            lines += (f"    {line}" for line in str(step.params.get("body", "")).splitlines())
        return "\n".join([*lines, f"return {', '.join(map(names.__getitem__, self.outputs))}"])
