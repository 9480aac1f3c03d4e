"""A term as a string, in one of three notations, with no more brackets than it needs."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .symbols import Identifiers, as_latex, as_text, upright
from .terms import SYMBOL, Name, Term

Choice = TypeVar("Choice")
CODE, TEXT, LATEX = range(3)
# How tightly a formula holds together. A product of matrices is bracketed in any other product.
TEST, SUM, MATMUL, PRODUCT, POWER, ATOM = range(6)
_NEEDS = {"": TEST, "+": SUM, "@": MATMUL, "*": PRODUCT, "^": POWER, ".": ATOM}
_SETTINGS = ("size", "stride", "dilation", "shape", "lower")  # what a reader wants to see in a call


class Written(NamedTuple):
    text: str
    level: int = ATOM


Spelling = Callable[["Writer", Term], Written]


class Glossary:
    """What the three notations share: the names, and the functions that the scope must hold."""

    def __init__(self, identifiers: Identifiers) -> None:
        self.identifiers = identifiers
        self.lines: dict[Term, Name] = {}  # the terms to which a line assigns
        self.read: dict[Name, Any] = {}  # what the code has read from its scope so far
        self._helpers: dict[Any, tuple[Name, Any]] = {}

    def helper(self, key: Any, text: str, thing: Any, *, numbered: bool = False) -> Name:
        name, thing = self._helpers.setdefault(key, (Name(text, numbered), thing))
        self.read[name] = thing
        return name

    def scope(self) -> dict[str, Any]:
        """Copies, so that the code cannot reach the graph. NumPy's floats may be divided by 0."""
        return {
            "np": np,
            **{
                self.identifiers.code(name): x if callable(x) else np.array(x)[()]
                for name, x in self.read.items()
            },
        }


class Writer:
    """`like` is the data whose gradient is being written, and lends its shape to the code."""

    def __init__(
        self,
        notation: int,
        glossary: Glossary,
        spellings: Mapping[Any, Spelling],
        like: Term | None = None,
    ) -> None:
        self.notation, self.glossary, self._spellings = notation, glossary, spellings
        self.like = like

    def __call__(self, term: Term) -> Written:
        if term in self.glossary.lines:
            return self.name(self.glossary.lines[term])
        return self.spelled(term)

    def spelled(self, term: Term) -> Written:
        """`term` itself, even if a line has given it a name."""
        if term.op is SYMBOL:
            if term.args:
                return self(term.args[0])
            if self.notation == CODE:
                self.glossary.read[term.name] = term.data
            return self.name(term.name)
        key = term.op.name if term.is_a(term.op.name) else term.op
        return self._spellings.get(key, by_helper)(self, term)

    def is_inline(self, term: Term) -> bool:
        return term not in self.glossary.lines

    def name(self, name: Name) -> Written:
        identifiers = self.glossary.identifiers
        if self.notation == CODE:
            return Written(identifiers.code(name))
        if name.of is not None:
            of = self.name(name.of).text
            return Written(f"δ{of}" if self.notation == TEXT else rf"\delta_{{{of}}}")
        if self.notation == TEXT:
            return Written(as_text(identifiers.text(name)))
        latex = as_latex(identifiers.text(name))
        return Written(latex, POWER if "^" in latex else ATOM)

    def pick(self, code: Choice, text: Choice, latex: Choice) -> Choice:
        return (code, text, latex)[self.notation]

    def fill(self, template: str, *parts: Term | Written | str, level: int = ATOM) -> Written:
        """`template` with each `<0>` replaced by that part. `<0*>` brackets what is looser than a
        product, and so on with + @ ^ and a dot for one symbol."""

        def part(match: re.Match[str]) -> str:
            x = parts[int(match[1])]
            x = self(x) if isinstance(x, Term) else Written(x) if isinstance(x, str) else x
            return x.text if x.level >= _NEEDS[match[2]] else self.bracketed(x.text)

        return Written(re.sub(r"<(\d+)([+@*^.]?)>", part, template), level)

    def bracketed(self, text: str) -> str:
        is_tall = self.notation == LATEX and re.search(r"\\(frac|sum|sqrt|left|begin)", text)
        return rf"\left({text}\right)" if is_tall else f"({text})"

    def call(self, function: str, *parts: Term | str) -> Written:
        inside = ", ".join(
            x if isinstance(x, str) else self(x).text for x in parts if x is not None
        )
        return Written(function + self.bracketed(inside))

    def word(self, text: str) -> str:
        """A function's name, or other plain words, in mathematics."""
        return upright(text) if self.notation == LATEX else text

    def shape(self, shape: tuple[int, ...]) -> str:
        if self.notation == CODE and self.like is not None and self.like.shape == shape != ():
            return f"{self(self.like).text}.shape"
        return str(tuple(shape))


def by_helper(w: Writer, term: Term) -> Written:
    """An operation that NumPy lacks is a function in the scope."""
    op, params = term.op, term.params
    if w.notation != CODE:
        return w.call(w.word(as_text(op.name)), *term.args)
    shown = {key: x for key, x in params.items() if key in _SETTINGS}
    hidden = {key: x for key, x in params.items() if key not in shown}
    function = functools.partial(_run, op, **hidden)
    name = w.glossary.helper((op, repr(hidden)), op.name, function)
    return w.call(w.name(name).text, *term.args, *(f"{key}={x!r}" for key, x in shown.items()))


def _run(op: Any, /, *args: Any, **params: Any) -> Any:
    return op.compute([x.item() if type(x) is np.float64 else x for x in args], params)
