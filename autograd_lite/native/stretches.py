"""Long stretches of arithmetic on Python's numbers, held as integers and not as a task a step."""

from __future__ import annotations

from array import array
from collections.abc import Container, Iterable, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..ops.table import CONSTANT
from ..tracing.program import INPUT, FloatStep, Step
from .arithmetic import Operation
from .instructions import Lines
from .rules import Arithmetic
from .table import rule_for

# Straight code takes no stretch, and has no room for a loop's body of more steps than this.
LONGEST_UNPACKED = 12_000
SHORTEST_STRETCH = 16
_AT_A_TIME = 4096
_ARGS = attrgetter("args")


class Stretch(NamedTuple):
    """It reads the steps `inputs`. Others read its `outputs`, which are given with their lines."""

    lines: Lines
    inputs: list[Step]
    outputs: dict[Step, int]


def with_stretches(steps: Sequence[Step], results: Iterable[Step]) -> Sequence[Step | Stretch]:
    """`steps`, with a `Stretch` for each run of arithmetic if they are many."""
    if len(steps) <= LONGEST_UNPACKED:
        return steps
    given: list[Step] = []
    computed: list[Step] = []
    for step in steps:
        (given if step.op is CONSTANT or step.op is INPUT else computed).append(step)
    codes, operations = _coded(computed)
    backwards: list[Step | Stretch] = []
    wanted, end = set(results), len(computed)
    for is_arithmetic, members in groupby(reversed(codes), bool):
        start = end - len(array("H", members))
        run = computed[start:]
        del computed[start:]
        if is_arithmetic and len(run) >= SHORTEST_STRETCH:
            stretch = _packed(run, codes[start:end], operations, wanted)
            backwards.append(stretch)
            wanted.update(stretch.inputs)
        else:
            backwards += reversed(run)
            wanted.update(chain.from_iterable(map(_ARGS, run)))
        end = start
    return [*given, *reversed(backwards)]


def _coded(steps: Sequence[Step]) -> tuple[array[int], list[Operation]]:
    """For each step its place in a list of operations, counted from 1. Or 0, if it has none."""
    known: dict[object, int] = {}
    codes = array("H")
    operations: list[Operation] = []
    for step in steps:
        key = type(step) if isinstance(step, FloatStep) else (step.op, *_forms(step))
        if (code := known.get(key)) is None:
            rule, code = rule_for(step.op), 0
            is_arithmetic = isinstance(rule, Arithmetic) and {float, bool}.issuperset(_forms(step))
            if is_arithmetic and (operation := rule.operation(step)):  # type: ignore[union-attr]
                operations.append(operation)
                code = len(operations)
            known[key] = code
        codes.append(code)
    return codes, operations


def _forms(step: Step) -> list[type]:
    return [x.form for x in (step, *step.args)]


def _packed(
    run: Sequence[Step], codes: Sequence[int], operations: list[Operation], wanted: Container[Step]
) -> Stretch:
    # Steps are looked up by sorted address, since a dict of them would outweigh the steps.
    addresses = np.fromiter(map(id, run), np.uint64, len(run))
    order = addresses.argsort().astype(np.int32)
    addresses.sort()
    inputs: dict[Step, int] = {}
    sources = array("i")
    for start in range(0, len(run), _AT_A_TIME):
        args = list(chain.from_iterable(map(_ARGS, run[start : start + _AT_A_TIME])))
        sought = np.fromiter(map(id, args), np.uint64, len(args))
        places = np.minimum(addresses.searchsorted(sought), len(run) - 1)
        numbers = order[places]
        for i in (addresses[places] != sought).nonzero()[0].tolist():
            numbers[i] = inputs.setdefault(args[i], len(run) + len(inputs))
        sources.frombytes(numbers.tobytes())
    lines = Lines(operations, np.asarray(codes) - 1, np.asarray(sources))
    return Stretch(lines, list(inputs), {x: i for i, x in enumerate(run) if x in wanted})
