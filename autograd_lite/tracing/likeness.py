"""Whether two programs compute the same, and whether two operands show the same numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import Tensor, local
from ..ops import Kind, effects, joint, shapes
from ..ops.table import CONSTANT
from .draws import DRAW
from .live import Live
from .program import Program, Step


def compute_alike(*programs: Program) -> bool:
    """Whether these are the same formulas, whichever copies and types of number they go through."""
    known: dict[Any, int] = {}
    return len({_formulas(program, known) for program in programs}) == 1


def _formulas(program: Program, known: dict[Any, int]) -> tuple[int, ...]:
    """A number for each output. Equal formulas get the same from `known`."""
    given = len(program.inputs) - len(program.captured)
    captured = [x.step if isinstance(x, Live) else id(x) for x in program.captured]
    numbers: dict[Step, int] = {}
    for step, key in zip(program.inputs, [*range(given), *captured], strict=True):
        numbers[step] = known.setdefault(key, len(known))
    loops: dict[Step, tuple[int, ...]] = {}
    draws = [step for step in program.steps if step.op is DRAW]
    for step in program.steps:
        formula: Any = step.op, repr(step.params), *map(numbers.__getitem__, step.args)
        if step.op is CONSTANT:
            formula = step.shape, np.asarray(step.params["value"], float).tobytes()
        elif step.op is DRAW:
            formula += (draws.index(step),)
        elif body := step.params.get("body"):  # it may have more outputs, for its gradient
            loops[step] = _formulas(body, known)
            settings = {**step.params, "body": loops[step][: step.params.get("carried")]}
            formula = step.op, repr(settings), *formula[2:]
        elif step.op is joint.part and step.args[0] in loops:
            formula += (loops[step.args[0]][step.params["index"] :][:1],)
        is_copy = _only_repeats(step)
        numbers[step] = numbers[step.args[0]] if is_copy else known.setdefault(formula, len(known))
    return tuple(map(numbers.__getitem__, program.outputs))


def _only_repeats(step: Step) -> bool:
    if step.op.kind is Kind.COPY:  # to floats, or from one kind of integer to the same
        return step.dtype.kind in ("f", step.args[0].dtype.kind)
    return step.op is effects.detach or (step.op is shapes.index and step.params["key"] == ())


def watch_writes(state: dict[str, Any]) -> Callable[[], list[str]]:
    """A function that gives the names of those that have been changed in place since."""
    before = {name: _version(x) for name, x in state.items()}
    return lambda: [name for name, x in state.items() if _version(x) != before[name]]


def _version(x: Any) -> Any:
    if isinstance(x, Tensor):
        return x._alias.memory.version if x._alias else 0
    if isinstance(x, Live):
        return x.step, bool(x.viewed)
    return x.tobytes() if isinstance(x, np.ndarray) else None


def overlaps(state: dict[str, Any], names: list[str], as_views: bool = False) -> str | None:
    """One of `names` whose numbers another part of `state` shows too, if there is one."""
    for name in names:
        for other, x in state.items():
            if other != name and (not as_views if x is state[name] else _share(x, state[name])):
                return name
    return None


def _share(x: Any, y: Any) -> bool:
    (whole, part), (other_whole, other_part) = _place(x), _place(y)
    return whole is other_whole and bool(np.shares_memory(part, other_part))


def _place(x: Any) -> tuple[Any, Any]:
    """What `x` may be a view of, and an array that lies in memory as it does."""
    if isinstance(x, Tensor) and (alias := local(x)._alias):
        return alias.memory, alias.shadow
    if isinstance(x, Live):
        return x.viewed[0] if x.viewed else x, x.example
    return None if isinstance(x, np.ndarray) else x, x
