"""The `student` that a question gets: the names that a submission defines, loaded as needed."""

import ast
import linecache
import sys
import traceback
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any

from .cells import Cell, parsed
from .statements import Statement, needed_for, statements_of

LONGEST_ERROR = 1000  # characters


class Undefined(AttributeError):
    """A submission lacks a name that a question asks for, or has it twice."""


class Program:
    """One script or notebook. What goes wrong in it costs that statement, or that cell, alone."""

    def __init__(self, name: str, cells: Sequence[Cell]) -> None:
        self.name = name
        self.places = {cell.place for cell in cells}
        self.statements: list[Statement] = []
        self.syntax_errors: list[str] = []
        for cell in cells:
            try:
                self.statements += statements_of(parsed(cell), cell.place)
            except (SyntaxError, ValueError, RecursionError) as error:
                self.syntax_errors.append(_syntax_error(error, cell.place))

    def definition(self, name: str) -> str | None:
        """The text of all that assigns `name`. An import defines nothing."""
        return "\n".join(ast.unparse(x.tree) for x in self.statements if name in x.assigns) or None

    def leaves_blank(self, name: str) -> bool:
        """Whether `name` is a function as a handout has it, with nothing filled in."""
        last = [x.tree for x in self.statements if name in x.assigns][-1]
        return isinstance(last, ast.FunctionDef) and all(
            isinstance(x, ast.Pass | ast.Raise)
            or (isinstance(x, ast.Expr) and isinstance(x.value, ast.Constant))
            for x in last.body
        )

    def run(self, names: Iterable[str], errors: list[str]) -> ModuleType:
        """A new module with these names in it, but for those whose statements add to `errors`."""
        module = ModuleType(f"handed in {self.name}")
        sys.modules[module.__name__] = module  # dataclasses look their module up
        module.__file__ = self.name
        for statement in needed_for(names, self.statements):
            try:
                code = compile(ast.Module([statement.tree], []), statement.place, "exec")
                exec(code, vars(module))
            except (Exception, SystemExit) as error:
                errors.append(described(error, self.places))
        return module


class Student:
    """Has each name of the submission as an attribute, whichever of its files defines it."""

    def __init__(self, programs: Sequence[Program], expected: Iterable[str] = ()) -> None:
        self._programs = programs
        self._errors: list[str] = []
        self._load(set(expected))

    def _homes(self, name: str) -> list[Program]:
        """One file for each different definition of `name`. A blank one gives way."""
        homes = {text: x for x in self._programs if (text := x.definition(name))}
        written = [x for x in homes.values() if not x.leaves_blank(name)]
        # A lone file may also import the name.
        lone = list(self._programs) if len(self._programs) == 1 else []
        return written or list(homes.values())[:1] or lone

    def _load(self, names: set[str]) -> None:
        # Names that are asked for together share one module, and so its global variables.
        for program in self._programs:
            if here := [name for name in names if self._homes(name) == [program]]:
                found = vars(program.run(here, self._errors))
                vars(self).update({name: found[name] for name in here if name in found})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if len(homes := self._homes(name)) > 1:
            raise Undefined(
                f"{name} is defined in both {homes[0].name} and {homes[1].name}, in different "
                "ways. Hand in only the one that is to be marked."
            )
        self._load({name})
        if name not in vars(self):
            is_unread = any(program.syntax_errors for program in self._programs)
            advice = (
                "Python cannot read all that was handed in" if is_unread else "Check its spelling"
            )
            raise Undefined(f"{name} is not defined. {advice}.")
        return vars(self)[name]


def troubles_of(student: Student) -> list[str]:
    """What could not be read or run, which may be why a question failed."""
    unread = [error for program in student._programs for error in program.syntax_errors]
    return list(dict.fromkeys([*student._errors, *unread]))


def described(error: BaseException, places: Iterable[str]) -> str:
    """The error, under the last line of its traceback that lies in one of these `places`."""
    if isinstance(error, EOFError) and "reading a line" in str(error):
        what = "input() gets no answer during marking. Take it out."
    elif isinstance(error, MemoryError):
        what = "This asks for more memory than the limit."
    elif isinstance(error, NotImplementedError) and not error.args:
        what = "This is not written yet."
    else:
        what = f"{type(error).__name__}: {error}".removesuffix(": ")[:LONGEST_ERROR]
    frames = [x for x in traceback.extract_tb(error.__traceback__) if x.filename in places]
    return at_line(what, frames[-1].filename, frames[-1].lineno) if frames else what


def at_line(what: str, place: str, number: int | None) -> str:
    if number is None:
        return f"{what}\n  {place}"
    text = linecache.getline(place, number).strip()[:LONGEST_ERROR]
    return f"{what}\n  {place}, line {number}:\n    {text}".rstrip()


def _syntax_error(error: Exception, place: str) -> str:
    what, number = f"{getattr(error, 'msg', error)}.", getattr(error, "lineno", None)
    if "U+00A0" in what:
        what = "it holds non-breaking spaces, as text that is copied from a web page or a PDF "
        what += "often does. They look like spaces. Replace them all with ordinary ones."
    return at_line(f"Python cannot read this: {what}", place, number)
