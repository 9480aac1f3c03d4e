"""An exercise's questions, and the result of putting one to a submission."""

import ast
import inspect
import sys
import textwrap
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from .cells import Cell, Unreadable, parsed
from .statements import statements_of
from .student import Program, Student, Undefined, described, troubles_of

PREFIX = "check_"
MOST_TROUBLES = 3


class Question(NamedTuple):
    name: str  # less its prefix
    function: Callable[[Student, np.random.Generator], Any]
    points: float


@dataclass
class Result:
    """Plain data, since it leaves the process that ran the student's code."""

    ok: bool
    text: str
    cause: str | None = None  # for the tally of a class's mistakes
    hints: list[str] = field(default_factory=list)
    line: int | None = None
    repair: str | None = None

    def feedback(self, hints: int | None) -> str:
        """The whole text, or one of three hints. An error has none, and gives nothing away."""
        if hints is None or self.ok or not self.hints:
            return self.text
        return self.hints[hints - 1] if hints else "Not right yet."


def questions_in(exercise: Cell) -> list[Question]:
    """Run the teacher's file, and give the `check_...` functions that it defines, in order."""
    module = sys.modules["the exercise"] = ModuleType("the exercise")
    module.__file__ = exercise.place
    try:
        exec(compile(tree := parsed(exercise), exercise.place, "exec"), vars(module))
    except Exception as error:
        raise Unreadable(f"The exercise fails. {described(error, [exercise.place])}") from error
    imported = {name for x in statements_of(tree, exercise.place) for name in x.imports}
    questions = [
        Question(name.removeprefix(PREFIX), thing, float(getattr(thing, "points", 1)))
        for name, thing in vars(module).items()
        if name.startswith(PREFIX) and callable(thing) and name not in imported
    ]
    if not questions:
        raise Unreadable(
            f"{exercise.place} has no question. Each is a function such as "
            "`def check_affine(student, rng)`. The exercise comes first, then the submissions."
        )
    return questions


def ask(question: Question, programs: Sequence[Program], seed: int = 0) -> Result:
    """Every submission gets the same numbers, whichever questions came before."""
    rng = np.random.default_rng([seed, zlib.crc32(question.name.encode())])
    student = Student(programs, _names_asked_for(question.function))
    try:
        result = _result_of(question.function(student, rng))
    except Undefined as error:
        result = Result(False, str(error), "not defined")
    except (Exception, SystemExit) as error:
        places = {place for program in programs for place in program.places}
        result = Result(False, described(error, places), type(error).__name__)
    if not result.ok and (troubles := troubles_of(student)[:MOST_TROUBLES]):
        note = "\n".join(["This may be why:", *(textwrap.indent(x, "  ") for x in troubles)])
        result.text += f"\n{note}"
        result.hints = [f"{hint}\n{note}" for hint in result.hints]
    return result


def _result_of(verdict: Any) -> Result:
    if isinstance(verdict, list | tuple) or inspect.isgenerator(verdict):
        first = None
        for result in map(_result_of, verdict):
            if not result.ok:
                return result
            first = first or result
        return first or _result_of(None)
    if isinstance(verdict, bool | np.bool_):
        return Result(True, "Right.") if verdict else Result(False, "Wrong.", "wrong")
    if not hasattr(verdict, "hints"):
        text = f"The question gave {type(verdict).__name__}, and no verdict. Tell your teacher."
        return Result(False, text, "no verdict")
    cause = None if verdict.ok else verdict.mistake or "wrong"
    hints = list(verdict.hints)
    return Result(bool(verdict.ok), verdict.text, cause, hints, verdict.line, verdict.repair)


def _names_asked_for(function: Callable[..., Any]) -> set[str]:
    """Each `student.name` in the question's text."""
    with suppress(OSError, TypeError, SyntaxError, StopIteration):
        student = next(iter(inspect.signature(function).parameters))
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
        reads = (x for x in ast.walk(tree) if isinstance(x, ast.Attribute))
        return {x.attr for x in reads if isinstance(x.value, ast.Name) and x.value.id == student}
    return set()
