"""The lines that compute a person's answers, taken out as a function that runs on copies."""

import __future__

import linecache
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import FrameType, FunctionType, ModuleType
from typing import Any

from ...engine.variable import Variable
from ...objects import CELL, MISSING, parts
from ..repair.flow import written
from ..repair.source import Source
from ..verdict import Edit
from . import purity, statements
from .statements import Statement


class Excerpt:
    """It reaches back from the `results` to the variables that `is_given` by the forward pass.

    It also stops at a statement that may do more than compute, such as a random draw. `values` has
    what it takes from there, and `is_whole` says that it reads the graph, and all can be copied.
    """

    def __init__(
        self, frame: FrameType, results: set[str], is_given: Callable[[Any], bool]
    ) -> None:
        scope = {**frame.f_globals, **frame.f_locals}
        self._body: list[Statement] = []
        self.origins: dict[int, tuple[str, int]] = {}  # the file and line of each compiled line
        wanted, taken = set(results), set[str]()
        for statement in reversed(statements.before(frame)):
            if not (hit := wanted & written(statement.node, within=True)):
                continue
            read, bound = statements.read_and_bound([statement.node])
            if hasattr(statement.node, "name") or not _may_run(statement, read, scope):
                wanted, taken = wanted - hit, taken | hit
                continue
            self._body.insert(0, statement)
            given = {x for x in read - results if x in scope and is_given(scope[x])}
            modules = {x for x in read if isinstance(scope.get(x), ModuleType)}
            wanted, taken = (wanted - bound) | (read - given - modules), taken | given | modules
        reads_the_graph = any(is_given(scope.get(x)) for x in taken)
        assigned = {x for own in self._body for x in written(own.node, within=True)}
        # A repair may bring in a value that the lines do not read.
        unread = (x for x in frame.f_locals if x.isidentifier() and x[0] != "_")
        at_hand = {x for x in unread if type(scope[x]) in (int, float) or is_given(scope[x])}
        taken |= wanted | (at_hand - results - assigned)
        self._parameters = sorted(x for x in taken if x in scope and purity.is_data(scope[x]))
        reached = list(_reached(taken, scope))
        self._helpers = {name: x for name, x in reached if isinstance(x, Statement)}
        self.values = {name: x for name, x in reached if _is_plain(x)}
        self.is_whole = reads_the_graph and all(
            isinstance(x, Statement) or self.values.get(name) is x for name, x in reached
        )

    def as_theirs(self, edit: Edit) -> Edit:
        """At its place in their file, and with `.data` after each node if that is their style."""
        (file, number), line = self.origins[edit.line], edit.new or ""
        is_own = any(
            x.file == file and x.node.lineno <= number <= x.node.end_lineno for x in self._body
        )
        text = "\n".join(x.text for x in self._body)
        nodes = "|".join(x for x in self._parameters if isinstance(self.values[x], Variable))
        bare = re.compile(rf"(?<![\w.\"'])({nodes})\b(?!\.(data|shape|size|ndim)\b)")
        is_by_data = nodes and is_own and ".data" in text and not bare.search(text)
        return Edit(file, number, edit.old, bare.sub(r"\1.data", line) if is_by_data else line)

    @contextmanager
    def compiled(self) -> Iterator[list[FunctionType]]:
        """In a file of its own, which is in `linecache` meanwhile."""
        lines: list[str] = []

        def add(statement: Statement, indent: str) -> None:
            for i, line in enumerate(textwrap.indent(statement.text, indent).split("\n")):
                lines.append(f"{line}\n")
                self.origins[len(lines)] = statement.file, statement.node.lineno + i

        for helper in self._helpers.values():
            add(helper, "")
        lines.append(f"def _answers({', '.join(self._parameters)}):\n")
        for statement in self._body:
            add(statement, "    ")
        lines.append("    return locals()\n")
        file = f"<answers {id(self)}>"
        silent = purity.BUILTINS["print"]
        space = self._space = {"__builtins__": purity.BUILTINS, "print": silent, **self.values}
        exec(compile("".join(lines), file, "exec", __future__.annotations.compiler_flag), space)
        linecache.cache[file] = 0, None, lines, file
        try:
            yield [space[name] for name in ("_answers", *self._helpers)]
        finally:
            linecache.cache.pop(file, None)

    def run(self, copy: Callable[[Any], Any]) -> Any:
        """Its variables at the end, when it starts from a `copy` of each value."""
        self._space.update({name: copy(x) for name, x in self.values.items()})
        return self._space["_answers"](*(self._space[name] for name in self._parameters))


def _is_plain(thing: Any) -> bool:
    return purity.is_data(thing) or purity.is_pure_function(thing) or isinstance(thing, ModuleType)


def _may_run(statement: Statement, read: set[str], scope: Mapping[str, Any]) -> bool:
    """A lambda that it calls is judged with the line that makes it."""
    others = (x for _, x in _reached(read, scope) if not (isinstance(x, Statement) or _is_plain(x)))
    only_lambdas = all(type(x) is FunctionType and x.__name__ == "<lambda>" for x in others)
    return purity.only_computes(statement.node, scope) and only_lambdas


def _reached(
    names: set[str], scope: Mapping[str, Any], depth: int = 4
) -> Iterator[tuple[str, Any]]:
    """What each name stands for. A helper that only computes gives its text, and what it reads."""
    for name in sorted(x for x in names if x in scope or x not in purity.BUILTINS):
        thing = scope.get(name, MISSING)
        if depth and type(thing) is FunctionType and (source := Source.of(thing)):
            own = thing.__globals__ | {k: x for (how, k), x in parts(thing).items() if how == CELL}
            if source.tree.name == name and purity.only_computes(source.tree, own):
                yield from _reached(statements.read_and_bound([source.tree])[0], own, depth - 1)
                thing = Statement(thing.__code__.co_filename, source.tree, source.text)
        yield name, thing
