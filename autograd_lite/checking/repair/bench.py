"""Run a person's functions with a change, or with a look at what each statement sees."""

import ast
import traceback
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .hook import Hook, Runaway
from .source import HOOK, Source, Splice, Wrap, installed


class Forbidden(Exception):
    """A trial raises it if a change reached what must stay, such as the forward pass's output."""


@dataclass(frozen=True)
class Score:
    """Which answers are `right` and which `wrong`.

    `gaps` has what each wrong one lacks, if that is known, and `matches` counts their numbers that
    are right. `crash` holds the file and line of each frame, and `steps` says how far the run got.
    """

    right: Set[str] = frozenset()
    wrong: Set[str] = frozenset()
    gaps: Mapping[str, Any] = field(default_factory=dict)
    matches: int = 0
    crash: Sequence[tuple[str, int]] = ()
    steps: int = 0
    is_forbidden: bool = False

    @property
    def ok(self) -> bool:
        return bool(self.right) and not self.wrong

    def is_like(self, other: "Score") -> bool:
        gaps = [(x, other.gaps.get(name, 0.0)) for name, x in self.gaps.items()]
        is_close = all(
            np.shape(a) == np.shape(b) and np.allclose(a, b, equal_nan=True) for a, b in gaps
        )
        return is_close and not self.is_forbidden and self.wrong == other.wrong


FORBIDDEN = Score(is_forbidden=True)


class Visit(NamedTuple):
    """A statement that ran `turns` times, and its variables at some of them."""

    source: Source
    statement: Any
    scopes: list[dict[str, Any]]
    turns: int


def head_of(statement: Any) -> Any:
    """The expression that a statement evaluates first."""
    if isinstance(statement, ast.For):
        return statement.iter
    if isinstance(statement, ast.If | ast.While):
        return statement.test
    if isinstance(statement, ast.Expr):
        call: Any = statement.value
        is_call = isinstance(call, ast.Call)
        return call if is_call and getattr(call.func, "id", "") != "print" else None
    kinds = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return)
    return statement.value if isinstance(statement, kinds) else None


class Bench:
    """One version of the person's functions, and its `score`. They are left as they were."""

    def __init__(self, sources: Sequence[Source], hook: Hook, trial: Callable[[], Score]) -> None:
        self.sources, self.hook, self.trial = sources, hook, trial
        self._wraps = {x: hook.wraps(x) for x in sources}
        self._codes = {x.function: x.code((), self._wraps[x], hook) for x in sources}

    @cached_property
    def score(self) -> Score:
        return self.run({})

    def changed(self, source: Source, splices: Sequence[Splice]) -> "Bench":
        sources = [x.changed(splices) if x is source else x for x in self.sources]
        return Bench(sources, self.hook, self.trial)

    def code(self, source: Source, splices: Sequence[Splice] = (), *wraps: Wrap) -> Any:
        return {source.function: source.code(splices, [*self._wraps[source], *wraps], self.hook)}

    def call(self, run: Callable[..., Any], *args: Any, codes: Any = None) -> Any:
        self.hook.begin()
        with installed(self._codes | (codes or {})):
            return run(*args)

    def run(self, codes: Any) -> Score:
        """The trial, with these codes in place of some functions'."""
        try:
            return FORBIDDEN if self.hook.is_late() else self.call(self.trial, codes=codes)
        except (Forbidden, Runaway, MemoryError, RecursionError, SystemExit):
            return FORBIDDEN
        except Exception as error:
            frames = traceback.walk_tb(error.__traceback__)
            places = [(frame.f_code.co_filename, line) for frame, line in frames]
            return Score(crash=places, steps=self.hook.steps)

    def run_with(self, source: Source, splices: Sequence[Splice]) -> Score:
        try:
            return self.run(self.code(source, splices))
        except (SyntaxError, ValueError):
            return FORBIDDEN

    def look(self) -> list[Visit]:
        """The statements that run, in the order of their first turns."""
        self.hook.scopes, self.hook.counts = {}, {}
        keys: list[tuple[Source, Any]] = []
        codes: dict[Any, Any] = {}
        for source in self.sources:
            wraps = []
            for statement in source.statements:
                if (head := head_of(statement)) is not None:
                    wraps.append(source.wrap(head, f"({HOOK}.at({len(keys)}) or (", "))"))
                    keys.append((source, statement))
            codes |= self.code(source, (), *wraps)
        self.run(codes)
        counts = self.hook.counts
        return [Visit(*keys[key], scopes, counts[key]) for key, scopes in self.hook.scopes.items()]

    def altering(self, source: Source, node: Any) -> Any:
        """Code that passes the value of `node` through the hook's `alter`."""
        return self.code(source, (), source.wrap(node, f"{HOOK}.alter((", "))"))
