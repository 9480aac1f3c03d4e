"""What went wrong, in words."""

from __future__ import annotations

import linecache
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..repair.owners import is_own_code
from ..verdict import Edit, Fault
from .program import Array, Unreadable


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def first_line(error: BaseException) -> str:
    text = str(error).strip().partition("\n")[0]
    return text if len(text) < 300 else text[:300] + "…"


def places_of(error: BaseException) -> list[Edit]:
    """The innermost of the person's lines in the traceback, if there is one."""
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_own_code(frame.f_code)
    ]
    return [Edit(file, line, linecache.getline(file, line).strip()) for file, line in frames[-1:]]


def crash(error: BaseException, part: str) -> Fault:
    if isinstance(error, Unreadable):
        return Fault(f"The {part} gives no result.", str(error), hint=str(error))
    if isinstance(error, NotImplementedError) and not error.args:
        return Fault(f"The {part} is not written yet.", mistake="crash", edits=places_of(error))
    told = f"{type(error).__name__}: {first_line(error)}".removesuffix(": ")
    return Fault(f"The {part} crashes.", told, mistake="crash", edits=places_of(error), hint=told)


def difference(title: str, given: Any, expected: Array | None, shape: tuple[int, ...]) -> str:
    """The first number that is clearly off, or else what is amiss with the whole."""
    if not isinstance(given, np.ndarray):
        return f"{title} is {'missing' if given is None else 'a ' + type(given).__name__}."
    if given.shape != shape:
        return f"{title} has shape {given.shape}, and should have shape {shape}."
    if expected is None:
        return f"{title} does not give the slope of the forward pass along a random direction."
    gaps = np.nan_to_num(np.abs(given - expected), nan=np.inf, posinf=np.inf)
    index = np.unravel_index(np.argmax(gaps >= min(1e-3 * gaps.max(), gaps.max())), shape)
    a, b = given[index] + 0.0, expected[index] + 0.0
    digits = next((n for n in range(4, 17) if f"{a:.{n}g}" != f"{b:.{n}g}"), 4)
    place = f"[{', '.join(map(str, index))}]" * bool(shape)
    return f"{title}{place} is {a:.{digits}g}, and should be {b:.{digits}g}."
