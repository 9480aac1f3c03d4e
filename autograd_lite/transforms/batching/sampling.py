"""Trace a function on one sample, so that its program does for every other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ... import objects
from ...engine import Tensor
from ...engine.modes import switched, unsupported
from ...engine.variable import Variable, node_of
from ...errors import JitError
from ...tracing import Program, trace
from ...tracing.tracer import Tracer
from ..paths import first_row, own_copy

_CANNOT_READ = (
    "vmap cannot read the numbers of a sample, nor branch on them: it runs the function once for "
    "all. Choose with ag.where(condition, a, b), compute with ag or NumPy functions, and fill "
    "ag.zeros in place of np.zeros. To index a captured array by a sample, write "
    "ag.array(table)[i], or pass the table as an argument with None in in_axes."
)


class SampleTracer(Tracer):
    """Its program is run at once, so the function may read whatever the samples share.

    The first `mapped` inputs are those that differ from sample to sample.
    """

    def __init__(self, name: str, mapped: int, is_made_up: bool) -> None:
        super().__init__(name)
        self.is_sketching |= is_made_up
        self._mapped_to_come = mapped

    def input(self, data: Any) -> Any:
        stand_in = super().input(data)
        if self._mapped_to_come:
            self._mapped_to_come -= 1
        else:
            self.fixable.add(stand_in.step)
        return stand_in

    def concrete(self, live: Any, reason: str | None = None) -> Any:
        return super().concrete(live, reason or _CANNOT_READ)


def trace_sample(
    f: Callable[[list[Any]], Any], stacks: Sequence[Any], shared: Sequence[Any]
) -> tuple[Program, list[bool]]:
    """The program of `f([*samples, *shared])`, and which of its outputs `f` gave as nodes."""
    are_nodes: list[bool] = []

    def traced(*inputs: Any) -> Any:
        given, rest = inputs[: len(stacks)], inputs[len(stacks) :]
        try:
            result = f([*map(own_copy, given), *rest])
        except ValueError as error:
            if isinstance(error.__cause__, JitError):  # NumPy hides a refusal in `array[i] = x`
                raise error.__cause__ from None
            raise
        if any(isinstance(x, Tensor) and node_of(x).grad is not None for x in given):
            raise unsupported(
                "vmap cannot change the .grad of a mapped argument by backward(). Use ag.grad."
            )
        are_nodes.extend(isinstance(y, Variable) for y in objects.leaves(result))
        return result

    tracer = partial(SampleTracer, mapped=len(stacks), is_made_up=not len(stacks[0]))
    with switched(origins=None):  # stand-ins have no numbers in which to look for anomalies
        samples = map(first_row, stacks)
        return trace(traced, *samples, *shared, name="vmap", kind=tracer), are_nodes
