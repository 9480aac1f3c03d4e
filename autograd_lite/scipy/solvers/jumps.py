"""Where a slope jumps at a moment that depends on the parameters, that moment has a derivative too.

The sensitivity equations leave it out. So a jump is looked for, and refused.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...ops import elementwise
from ...tracing import Program, Step
from ...tracing.lines import Lines

_STEPPED = ("sign", "floor", "ceil", "rint", "floor_divide")
_LOOKS = 4  # at each switch, so that the kinks of a network do not cost a search at every step


def _switches(program: Program, moving: Sequence[int]) -> list[Step]:
    """The steps with a few possible results, whose choice depends on the `moving` inputs."""
    moved, found = {program.inputs[i] for i in moving}, []
    for step in program.steps:
        if moved.intersection(step.args):
            is_whole = step.dtype.kind != "f" and step.form is not tuple
            if is_whole or step.op.name in _STEPPED:
                found.append(step)
                continue
            moved.add(step)
            if step.op is elementwise.remainder:
                found.append(Step(elementwise.floor_divide, step, step.args))
            elif step.op is elementwise.arctan2:
                found.append(Step(elementwise.sign, step.args[0], step.args[:1]))
    return found


def watched(
    f: Callable[[float, Any], Any], program: Program, moving: Sequence[int], shared: Sequence[Any]
) -> Callable[[float, Any], Any]:
    """`f`, which raises if `program` jumps between the points of two calls."""
    if not (switches := _switches(program, moving)):
        return f
    steps = list(dict.fromkeys([*program.steps, *switches]))
    lines = Lines(program.inputs, steps, [*program.outputs, *switches])
    size, looks = program.inputs[1].shape[0], Counter[int]()
    last: Any = None

    def at(point: Any) -> list[Any]:
        return lines([point[0, ...], point[1:], *shared])

    def watching(t: float, y: Any) -> Any:
        nonlocal last
        point = np.append(t, y[:size])
        now = at(point)
        for i in range(1, len(now)) if last else ():
            if looks[i] < _LOOKS and np.any(now[i] != last[1][i]):
                looks[i] += 1
                _refuse_jump(at, i, last[0], point)
        last = point, now
        return f(t, y)

    return watching


def _refuse_jump(at: Callable[[Any], list[Any]], switch: int, near: Any, far: Any) -> None:
    """Halve the way between two points, on which a switch flips. A kink's gap closes meanwhile."""
    first = at(near)
    size = np.maximum(abs(first[0]), abs(at(far)[0]))
    for _ in range(100):
        middle = (near + far) / 2
        is_before = np.all(at(middle)[switch] == first[switch])
        near, far = (middle, far) if is_before else (near, middle)
    if np.any(abs(at(near)[0] - at(far)[0]) > 1e-6 * size + 1e-12):
        raise RuntimeError(
            f"The slope jumps near t = {near[0]:g}, at a moment that moves with the state or a "
            "parameter, so this derivative would be wrong. Smooth the switch with ag.sigmoid, or "
            "solve each side apart: the ends of t_span have derivatives."
        )
