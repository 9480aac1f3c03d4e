"""Drop the state, outputs and arguments of loops that turn out to be of no use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...ops.joint import part
from ...tracing import Step
from ...tracing.program import has_effect
from ..scanning.bodies import body_of, reached
from .motion import LOOP


def pruned(steps: Sequence[Step], results: Iterable[Step]) -> list[Step]:
    """The steps that are `needed`, once each loop among them has been cut down in place."""
    wanted, kept, parts = set(results), [], defaultdict(list)
    for step in reversed(steps):
        if step in wanted or has_effect(step):
            if step.op is part:
                parts[step.args[0]].append(step)
            elif step.op is LOOP:
                _cut_down(step, parts[step])
            wanted.update(step.args)
            kept.append(step)
    return kept[::-1]


def _cut_down(loop: Step, parts: list[Step]) -> None:
    body, carried, scanned = (loop.params[name] for name in ("body", "carried", "scanned"))
    used = {step.params["index"] for step in parts}
    ends = [*(body.outputs[i] for i in used), *filter(has_effect, body.steps)]
    of_use = reached(body, carried, ends, back=True)  # a later round may read the state
    results = sorted(used.union(i for i in range(carried) if body.inputs[i] in of_use))
    outputs = [body.outputs[i] for i in results]
    steps = pruned(body.steps, outputs)
    read = {*outputs, *(x for step in steps for x in step.args)}
    taken = [i for i, x in enumerate(body.inputs) if (i in results if i < carried else x in read)]
    loop.args = tuple(loop.args[i] for i in taken)
    loop.parts = [loop.parts[i] for i in results]
    loop.params = {
        **loop.params,
        "body": body_of([body.inputs[i] for i in taken], steps, outputs),
        "carried": sum(i < carried for i in taken),
        "scanned": sum(carried <= i < carried + scanned for i in taken),
    }
    for step in parts:
        step.params = {"index": results.index(step.params["index"])}
