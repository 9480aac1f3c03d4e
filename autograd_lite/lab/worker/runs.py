"""One run of a program or of an exercise's question, as far as its graph."""

import ast
import random
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...checking import Verdict, check
from ...checking.classroom.cells import Cell
from ...checking.classroom.questions import Question, Result, ask, questions_in
from ...checking.classroom.student import Program
from ...checking.programs import check_layer, check_loss, forward_graph
from ...engine.variable import Variable, node_of
from .source import Source
from .watch import LOSSES, PLACE, Watch


class Graph(NamedTuple):
    root: Any
    names: dict[str, Any]

    @property
    def name(self) -> str:
        return next((name for name, x in self.names.items() if x is self.root), "E")


class Script:
    """A program that is run from top to bottom. After an error, `graph` has what came before."""

    def __init__(self, source: Source) -> None:
        self._source, self._module = source, ModuleType("__main__")

    def run(self, watch: Watch) -> None:
        self._watch, code = watch, compile(self._source.tree, PLACE, "exec")
        self._module, before = ModuleType("__main__"), sys.modules["__main__"]
        random.seed(0)  # an edit should change only what it touches
        np.random.seed(0)
        try:
            sys.modules["__main__"] = self._module  # dataclasses and pickle look it up
            with watch:
                exec(code, vars(self._module))
        except SystemExit as error:
            if error.code:
                raise
        finally:
            sys.modules["__main__"] = before

    def graph(self) -> Graph | None:
        """It ends at the loss, by its usual names, or else at the newest node that has a name."""
        own = vars(self._module)
        for names in own, {**own, **self._watch.scope}:
            if losses := [names[x] for x in LOSSES if isinstance(names.get(x), Variable)]:
                return Graph(max(losses, key=lambda x: (x.size == 1, node_of(x).born)), names)
        nodes = {name: x for name, x in own.items() if isinstance(x, Variable)}
        answers = {f"{start}{name}" for name in nodes for start in ("d", "d_", "grad_")}
        ends = [x for name, x in nodes.items() if name not in answers]
        root = max(ends, key=lambda x: (x.requires_grad, node_of(x).born), default=None)
        return None if root is None else Graph(root, own)

    def verdict(self, graph: Graph) -> Verdict:
        """As if the program's last line called `check`, which mends the lines before its call."""
        call = ast.parse(
            f"__import__('autograd_lite').check({graph.name}, names=globals())", mode="eval"
        )
        ast.increment_lineno(call, len(self._source.lines))
        return eval(compile(call, PLACE, "eval"), graph.names)  # type: ignore[no-any-return]


class Exercise:
    """A teacher's `files`, by module. The one with no name has the questions."""

    def __init__(self, files: Mapping[str, str]) -> None:
        folder, helpers = mkdtemp(), files.keys() - {""}
        for name in helpers:
            Path(folder, f"{name}.py").write_text(files[name], "utf-8")
            sys.modules.pop(name, None)  # another exercise's
        sys.path.insert(0, folder)
        self.files, self.questions = files, questions_in(Cell("exercise.py", files[""]))


class _Called(BaseException):
    """Ends a question where it calls the checker, and holds that call's arguments."""


class Attempt:
    """A student's program, put to one question."""

    def __init__(self, source: Source, question: Question) -> None:
        self._source, self._question = source, question
        self._graph: Graph | None = None

    def result(self) -> Result:
        return ask(self._question, [Program(PLACE, [Cell(PLACE, self._source.text)])])

    def unwritten(self, *roles: str) -> str | None:
        """The first stub among the functions that the checker gets in these roles."""
        call = self._call(Watch({}))
        names = (getattr(call.get(role), "__name__", "") for role in roles)
        return next(filter(self._source.is_unwritten, names), None)

    def _call(self, watch: Watch) -> dict[str, Any]:
        """The arguments that the question hands to the checker."""
        call: dict[str, Any] = {}
        checkers = {x.__code__ for x in (check, check_layer, check_loss)}

        def stop_at_checker(frame: FrameType, event: str, _: Any) -> None:
            if event == "call" and frame.f_code in checkers:
                call.update(frame.f_locals)
                raise _Called

        try:
            sys.setprofile(stop_at_checker)
            with suppress(_Called), watch:
                self.result()
        finally:
            sys.setprofile(None)
        return {"forward": call.get("f"), **call}

    def run(self, watch: Watch) -> None:
        """The forward pass, on the question's numbers."""
        self._graph = None
        call = self._call(watch)
        if "root" in call:
            self._graph = Graph(call["root"], dict(call["names"] or {}))
        elif forward := call["forward"]:
            with watch:
                found = forward_graph(forward, call.get("backward"), call["args"], call["wrt"])
            self._graph = Graph(*found)

    def graph(self) -> Graph | None:
        return self._graph
