"""What went wrong, in words."""

import linecache
import traceback
from typing import Any

import numpy as np

from .. import wording
from ..nodes import Array
from ..repair.owners import is_own_code
from ..verdict import Edit, Fault
from .program import Unreadable


def places_of(error: BaseException) -> list[Edit]:
    """The innermost of the person's lines in the traceback, if there is one."""
    frames = ((x.f_code, line) for x, line in traceback.walk_tb(error.__traceback__))
    own = [(code.co_filename, line) for code, line in frames if is_own_code(code)]
    return [Edit(file, line, linecache.getline(file, line).strip()) for file, line in own[-1:]]


def crash(error: BaseException, part: str) -> Fault:
    if isinstance(error, Unreadable):
        return Fault(f"The {part} gives no result.", str(error), hint=str(error))
    if isinstance(error, NotImplementedError) and not error.args:
        return Fault(f"The {part} is not written yet.", mistake="crash", edits=places_of(error))
    text = str(error).strip().partition("\n")[0]
    told = f"{type(error).__name__}: {text[:300]}{'…' * (len(text) > 300)}".removesuffix(": ")
    return Fault(f"The {part} crashes.", told, mistake="crash", edits=places_of(error), hint=told)


def difference(title: str, given: Any, expected: Array | None, shape: tuple[int, ...]) -> str:
    """The first number that is clearly off, or else what is amiss with the whole."""
    if not isinstance(given, np.ndarray):
        return f"{title} is {'missing' if given is None else 'a ' + type(given).__name__}."
    if given.shape != shape:
        return f"{title} has shape {given.shape}, and should have shape {shape}."
    if expected is None:
        return f"{title} does not give the slope of the forward pass along a random direction."
    return wording.difference(title, wording.first_off(given, expected), given, expected, expected)
