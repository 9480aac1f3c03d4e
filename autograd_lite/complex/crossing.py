"""A transform sees the two parts of a complex array. Here its results are joined again."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import objects
from ..engine.operands import Operand
from ..objects import is_complex
from .pairs import Complex, joined
from .parts import full_parts


class ByPart(NamedTuple):
    """The derivatives of a complex result by a complex argument: a gradient for each part."""

    of_real: Any
    of_imag: Any


def _rejoined(real: Any, imag: Any) -> Any:
    """What a transform gives for a complex array, from what it has for each part."""
    if is_complex(real):
        return ByPart(real, imag)
    if objects.is_container(real):
        others = objects.branches(imag)
        both = {at: _rejoined(x, others[at]) for at, x in objects.branches(real).items()}
        return objects.like(real, objects.parts(real) | both)
    if isinstance(real, Operand | np.ndarray | np.generic | float):
        return joined(real, imag)
    return Complex._of(real, imag)  # of placeholders, such as the steps of a program


objects.complex_numbers.join, objects.complex_numbers.split = _rejoined, full_parts
