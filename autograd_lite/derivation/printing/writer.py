"""A term as a string, in some notation, with no more brackets than it needs."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..terms import SYMBOL, Moving, Name, Term
from ..terms.rows import SOURCES
from .identifiers import Identifiers
from .notations import CODE, Notation, Typeset

Choice = TypeVar("Choice")
# How tightly a formula holds together. A product of matrices is bracketed in any other product.
TEST, SUM, MATMUL, PRODUCT, POWER, ATOM = range(6)
_NEEDS = {"": TEST, "+": SUM, "@": MATMUL, "*": PRODUCT, "^": POWER, ".": ATOM}
_SLOT = re.compile(r"<(\d+)([+@*^.]?)>")
_SETTINGS = ("size", "stride", "dilation", "shape", "lower")  # what a reader wants to see in a call


class Written(NamedTuple):
    text: str
    level: int = ATOM


Spelling = Callable[["Writer", Term], Written]
# By a row's name, or by one of our own operations. What has no entry is a call by its name.
SPELLINGS: dict[Any, Spelling] = {}


class Glossary:
    """What the notations share: the names, and what the formulas have needed so far.

    Without `ties`, the code is for this graph's numbers alone, of which none lies on a step.
    """

    def __init__(self, identifiers: Identifiers, *, ties: bool = True) -> None:
        self.identifiers, self.ties = identifiers, ties
        self.lines: dict[Term, Name] = {}  # the terms to which a line assigns
        self.read: dict[Name, Any] = {}  # from the scope
        self.sources: dict[str, str] = {}  # the functions that the code defines
        self.legend: dict[str, None] = {}  # what the unusual signs of the mathematics mean
        self._helpers: dict[Any, tuple[Name, Any]] = {}

    def helper(self, key: Any, text: str, thing: Any, *, numbered: bool = False) -> Name:
        name, thing = self._helpers.setdefault(key, (Name(text, numbered), thing))
        self.read[name] = thing
        return name

    def function(self, text: str) -> str:
        """What the code calls one of the functions that it defines."""
        name = self.identifiers.code(self._helpers.setdefault(text, (Name(text), None))[0])
        self.sources[text] = SOURCES[text].replace(text, name, 1)
        return name

    def scope(self) -> dict[str, Any]:
        """Copies, so that the code cannot reach the graph. NumPy's floats may be divided by 0."""
        return {"np": np} | {self.identifiers.code(x): _copy(y) for x, y in self.read.items()}


def _copy(x: Any) -> Any:
    if isinstance(x, dict):
        items = {key: _copy(x[key]) for key in sorted(x)}
        return list(items.values()) if list(items) == list(range(len(items))) else items
    return x if callable(x) else np.array(x)[()]


class Writer:
    """`like` is the data whose gradient is being written, and lends its shape to the code."""

    def __init__(self, notation: Notation, glossary: Glossary, like: Term | None = None) -> None:
        self.notation, self.glossary, self.like = notation, glossary, like
        self.is_code = notation is CODE
        self.typeset = notation if isinstance(notation, Typeset) else None

    def __call__(self, term: Term) -> Written:
        if term in self.glossary.lines:
            return self.name(self.glossary.lines[term])
        return self.spelled(term)

    def spelled(self, term: Term) -> Written:
        """`term` itself, even if a line has given it a name."""
        if term.op is not SYMBOL:
            key = term.op.name if term.is_a(term.op.name) else term.op
            return SPELLINGS.get(key, by_helper)(self, term)
        if term.args:
            return self(term.args[0])
        name, read = term.name, self.glossary.read
        if self.is_code and name.variable.clock is None:
            items = term.params.get("items")
            read[name.variable] = read.get(name.variable, {}) | items if items else term.data
        return self.name(name)

    def is_inline(self, term: Term) -> bool:
        return term not in self.glossary.lines

    def name(self, name: Name) -> Written:
        notation, identifiers = self.notation, self.glossary.identifiers
        whole = name.variable
        if self.is_code:
            return self._at(identifiers.code(whole), name.at)
        if whole.of is None:
            text = self._at(notation.name(identifiers.text(whole)), name.at).text
            return Written(text, POWER if re.search(r"\^|<msu(bsu)?p", text) else ATOM)
        of = self.name(whole.of if name.at is None else Name("", whole=whole.of, at=name.at)).text
        return Written(notation.lowered(notation.name("δ"), of) if self.typeset else f"δ{of}")

    def _at(self, whole: str, at: int | None) -> Written:
        return Written(whole if at is None else self.notation.lowered(whole, self.integer(at)))

    def integer(self, x: int) -> str:
        """An index, which may depend on the turn: 3, t - 1, 2 * t, y[t] or [4, 0, 7][t]."""
        minus = self.pick("-", "−")
        if not isinstance(x, Moving):
            return self.notation.literal(str(x).replace("-", minus))
        turn, first, step = self.name(x.clock.name), x.values[0], x.step
        if x.source is not None:
            return self.fill("<0.>[<1>]", x.source, turn).text
        if step is None:
            return self.fill("[<0>][<1>]", self.listed(*map(self.integer, x.values)), turn).text
        moved = "<0>" if abs(step) == 1 else self.pick("{} * <0>", "{}<0>").format(abs(step))
        if step < 0:
            return self.fill(f"<1> {minus} {moved}", turn, self.integer(first)).text
        shift = f" {'+' if first > 0 else minus} {abs(first)}" if first else ""
        return self.fill(moved + shift, turn).text

    def pick(self, code: Choice, mathematics: Choice) -> Choice:
        return code if self.is_code else mathematics

    def fill(self, template: str, *parts: Term | Written | str, level: int = ATOM) -> Written:
        """`template` with each `<0>` replaced by that part. `<0*>` brackets what is looser than a
        product, and so on with + @ ^ and a dot for one symbol. A string is a part as written."""
        pieces = _SLOT.split(template)
        found = [self.notation.literal(pieces[0])]
        for number, need, after in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            x = parts[int(number)]
            x = self(x) if isinstance(x, Term) else Written(x) if isinstance(x, str) else x
            found.append(x.text if x.level >= _NEEDS[need] else self.notation.fenced(x.text))
            found.append(self.notation.literal(after))
        return Written("".join(found), level)

    def listed(self, *parts: Term | str) -> str:
        texts = (x if isinstance(x, str) else self(x).text for x in parts)
        return self.notation.literal(", ").join(texts)

    def call(self, function: str, *parts: Term | str, below: str = "") -> Written:
        """`function` is its plain name. In mathematics, something may stand `below` that."""
        head = function if self.is_code else self.notation.word(function)
        head = self.notation.lowered(head, below) if below else head
        return Written(head + self.notation.fenced(self.listed(*parts)))

    def explain(self, sentence: str) -> None:
        if not self.is_code:
            self.glossary.legend[sentence] = None

    def shape(self, shape: tuple[int, ...]) -> str:
        if self.is_code and self.like is not None and self.like.shape == shape != ():
            return f"{self(self.like).text}.shape"
        return self.notation.literal(str(tuple(shape)))


def by_helper(w: Writer, term: Term) -> Written:
    """An operation that NumPy lacks is a function in the scope."""
    op, params = term.op, term.params
    if not w.is_code:
        return w.call(op.name if op.name.isidentifier() else repr(op.name), *term.args)
    if term.is_a(op.name) and isinstance(getattr(np, op.name, None), np.ufunc) and not params:
        return w.call(f"np.{op.name}", *term.args)
    shown = {key: x for key, x in params.items() if key in _SETTINGS}
    hidden = {key: x for key, x in params.items() if key not in shown}
    function = functools.partial(_run, op, **hidden)
    name = w.glossary.helper((op, repr(hidden)), op.name, function)
    return w.call(w.name(name).text, *term.args, *(f"{key}={x!r}" for key, x in shown.items()))


def _run(op: Any, /, *args: Any, **params: Any) -> Any:
    return op.compute([x.item() if type(x) is np.float64 else x for x in args], params)
