"""A loss function without its gradient's lines, which may crash, and need not run on nodes."""

from __future__ import annotations

from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from ..repair.flow import first_result_alone
from ..repair.source import Source, installed
from .program import Program


def _loss(program: Program, leaves: Any) -> Any:
    with suppress(Exception):
        return program.output(leaves)
    return None


def loss_alone(program: Program) -> dict[FunctionType, CodeType]:
    """Code that gives the same loss, or gives one where the person's crashes."""
    loss = _loss(program, program.leaves)
    for function in program.state.functions:
        source = Source.of(function)
        if source is None or not (splices := first_result_alone(source)):
            continue
        with installed(codes := {function: source.code(splices)}):
            alone = _loss(program, program.leaves)
        if alone is not None and (loss is None or np.array_equal(alone, loss)):
            return codes
    return {}
