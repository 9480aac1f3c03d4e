"""The lines of a derivation, set out as code, as an exercise, as text and as LaTeX."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..core.graph import Node
from .arithmetic_forms import INDICATOR
from .listing import behind, choose_lines, signed, statements, summands
from .shadow import Shadow
from .spelling import SPELLINGS
from .symbols import Identifiers
from .terms import SYMBOL, Name, Term, unspread
from .writing import CODE, LATEX, TEST, TEXT, Glossary, Writer

_LONGEST_GLOSS = 8
_WIDEST_COLUMN = 72
_MOST_GUESSES = 3  # in one remark
_STEP, _TIE = "np.heaviside(", "heaviside: a tie with 0 gets half"
_FIXED = "integer indices stay as recorded"  # the graph cannot tell t[2] from t[t.argmax()]


class Formula(NamedTuple):
    """One formula in three notations.

    `reads` gives the node behind each identifier in `code`, and whether its gradient is meant.
    """

    code: str
    text: str
    latex: str
    reads: dict[str, tuple[Node, bool]]
    scope: dict[str, Any]


class Page:
    """`gradients` are the symbols to assign, and `order` has the shadows behind them.

    `guesses` are the terms that were recognised by their numbers alone.
    """

    def __init__(
        self,
        root: Shadow,
        gradients: Sequence[Term],
        order: Sequence[Shadow],
        hints: Mapping[Term, Name],
        identifiers: Identifiers,
        guesses: Sequence[Term],
    ) -> None:
        self.glossary = Glossary(identifiers)
        self._shadows = {x.name: x for x in order}
        self._root = root.name if not root.name.numbered and root.name.node else Name("E")
        terms = behind(gradients)
        values = [x for x in terms if x.op is SYMBOL and x.name.of is None]
        self._forward = forward = set(behind([*values, *(x.formula for x in order)]))
        self._lines = lines = choose_lines(terms, forward, hints, self.glossary.lines)
        data = [x.name for x in terms if x.op is SYMBOL and not x.args]
        self._unnamed = [name for name in data if name.numbered]
        self._guesses = {
            guess: names
            for guess in guesses
            if (names := {x.name for x in behind([guess]) if x.op is SYMBOL}).issubset(data)
        }
        used = dict.fromkeys([*data, *(name.of or name for name, _ in lines)])
        for name in sorted(used, key=lambda x: (not x.is_given, x.born)):
            identifiers.code(name)

    def _writer(self, notation: int, name: Name) -> Writer:
        shadow = self._shadows.get(name.of) if name.of is not None else None
        like = shadow.data if shadow is not None and shadow.name.is_given else None
        return Writer(notation, self.glossary, SPELLINGS, like)

    def _gloss(self, notation: int, name: Name, *, always: bool = False) -> str:
        """For the gradient of a node that no line computes, which node that is.

        A name such as `h_pre` speaks for itself, unless the gloss is wanted `always`.
        """
        shadow = self._shadows.get(name.of) if name.of is not None else None
        if shadow is None or shadow.data.op is SYMBOL or not (always or shadow.name.numbered):
            return ""
        glossary = Glossary(self.glossary.identifiers)  # a remark reads nothing from the scope
        glossary.lines = {x: own for x, own in self.glossary.lines.items() if own.of is None}
        if glossary.lines.get(shadow.data) is shadow.name:
            return ""
        w = Writer(notation, glossary, SPELLINGS)
        if _size(shadow.data, glossary.lines, _LONGEST_GLOSS) > _LONGEST_GLOSS:
            return ""
        return f"{w.name(shadow.name).text} = {w(shadow.data).text}"

    def code(self) -> str:
        rows: list[str] = []
        told, untold = set(), self._guesses
        for name, formula in self._lines:
            own = statements(w := self._writer(CODE, name), name, formula)
            new = [x for x in self._unnamed if x in self.glossary.read and x not in told]
            told.update(new)
            read = self.glossary.read.keys()
            guesses = [x for x, names in untold.items() if names <= read]
            untold = {x: names for x, names in untold.items() if not names <= read}
            remarks = self._gloss(CODE, name), self._unnamed_data(CODE, new), self._guessed(guesses)
            is_fixed = any(_has_fixed_index(x) for _, x in summands(w, formula))
            applies = {_TIE: _STEP in "".join(own), _FIXED: is_fixed}
            once = [x for x in applies if applies[x] and x not in "".join(rows)]
            if remark := "; ".join(filter(None, [*remarks, *once])):
                own[-1] += f"  # {remark}"
            rows += own
        return "\n".join(rows)

    def _guessed(self, guesses: Sequence[Term]) -> str:
        w = Writer(CODE, Glossary(self.glossary.identifiers), SPELLINGS)
        listed = ", ".join(w(x).text for x in guesses[:_MOST_GUESSES])
        more = " and others" if len(guesses) > _MOST_GUESSES else ""
        return listed and f"{listed}{more}: recognised by value"

    def _unnamed_data(self, notation: int, names: Sequence[Name]) -> str:
        w = Writer(notation, self.glossary, SPELLINGS)
        listed = ", ".join(w.name(name).text for name in names)
        remark = ": unnamed data, held in .scope"
        return listed and listed + w.pick(remark, remark, rf"\text{{{remark}}}")

    def exercise(self) -> str:
        rows = []
        for name, formula in self._lines:
            w, remark = self._writer(TEXT, name), self._gloss(CODE, name, always=True)
            if name.of is None and formula in self._forward:
                remark = w.spelled(formula).text
            target = self.glossary.identifiers.code(name)
            rows.append(f"{target} = ..." + (f"  # {remark}" if remark else ""))
        return "\n".join(rows)

    def _sides(self, notation: int, name: Name, formula: Term) -> tuple[str, list[str]]:
        """What a line defines, and its formula in rows."""
        w = self._writer(notation, name)
        left = w.name(name).text
        if name.of is not None:
            template = w.pick("", "∂<0>/∂<1>", r"\frac{\partial <0>}{\partial <1>}")
            partial = w.fill(template, w.name(self._root), w.name(name.of)).text
            shadow = self._shadows.get(name.of)
            is_read = shadow is not None and any(x.requires_grad for x in shadow.inputs)
            left = f"{left} = {partial}" if is_read or self._is_copied(name) else partial
        if self.glossary.lines.get(formula, name) is not name:
            return left, [w(formula).text]
        if formula.is_a("broadcast_to"):
            everywhere = w.pick("", ", repeated", r"\text{, repeated}")
            small = unspread(formula)
            return left, [w(small).text + (everywhere if small.size < formula.size else "")]
        if len(parts := summands(w, formula)) == 1:
            written = w.spelled(formula)
            is_test = written.level == TEST and formula.dtype == bool
            return left, [w.fill(INDICATOR[notation], written).text if is_test else written.text]
        rows, room, as_text = [""], _WIDEST_COLUMN, self._writer(TEXT, name)
        for i, part in enumerate(parts):
            width = len(signed(as_text, *part, is_first=not i))
            if i and width > room:
                rows, room = [*rows, ""], _WIDEST_COLUMN
            rows[-1], room = rows[-1] + signed(w, *part, is_first=not i), room - width
        return left, [row.strip() for row in rows]

    def _is_copied(self, name: Name) -> bool:
        return any(x.op is SYMBOL and x.name is name for _, x in self._lines)

    def text(self) -> str:
        lines = [(*self._sides(TEXT, *line), line) for line in self._lines]
        margin = max(len(left) for left, _, _ in lines)
        width = min(max(len(rows[-1]) for _, rows, _ in lines), _WIDEST_COLUMN)
        found = []
        for left, rows, (name, formula) in lines:
            gloss = self._gloss(TEXT, name)
            notes = [_shape_of(formula), gloss and f"where {gloss}"]
            rows[-1] = f"{rows[-1]:<{width}}   {'   '.join(filter(None, notes))}".rstrip()
            found.append(f"{left:>{margin}} = " + f"\n{' ' * (margin + 3)}".join(rows))
        return "\n".join(filter(None, [*found, self._unnamed_data(TEXT, self._unnamed)]))

    def latex(self) -> str:
        found = []
        for name, formula in self._lines:
            left, rows = self._sides(LATEX, name, formula)
            gloss, shape = self._gloss(LATEX, name), _shape_of(formula).replace(",)", "{,})")
            rows[-1] += gloss and rf", \quad \text{{where }} {gloss}"
            found.append(f"{left} &= " + " \\\\\n&\\quad ".join(rows) + (shape and f" && {shape}"))
        if self._unnamed:
            found.append(f"& {self._unnamed_data(LATEX, self._unnamed)}")
        return "\\begin{aligned}\n" + " \\\\[6pt]\n".join(found) + "\n\\end{aligned}"

    def line_of(self, node: Node) -> Formula | None:
        for name, formula in self._lines:
            if name.of is not None and name.of.node is node:
                code = "\n".join(statements(self._writer(CODE, name), name, formula))
                sides = (self._sides(notation, name, formula) for notation in (TEXT, LATEX))
                text, latex = (f"{left} = {' '.join(rows)}" for left, rows in sides)
                return Formula(
                    without_ties(code), text, latex, reads_of(formula, self.glossary), {}
                )
        return None


def without_ties(code: str) -> str:
    """For this graph's numbers alone, as in a verdict: a step is only written where none is 0."""
    code = code.replace(f"  # {_TIE}", "").replace(f"; {_TIE}", "")
    return re.sub(r"(?<=\* )np\.heaviside\(([^(),]+), 0\.5\)", r"(\1 > 0)", code)


def _has_fixed_index(term: Term) -> bool:
    key = term.params["key"] if term.is_a("scatter", "assigned") else ()
    return any(isinstance(x, int | slice) and x != slice(None) for x in key)


def _size(term: Term, named: Mapping[Term, Name], most: int) -> int:
    """The operations that `term` would show, counted no further than just past `most`."""
    size, stack = 0, [term]
    while stack and size <= most:
        if (x := stack.pop()) not in named and x.args:
            size += 1
            stack += x.args
    return size


def _shape_of(formula: Term) -> str:
    is_array = formula.shape and formula.data.dtype != object
    return str(formula.shape) if is_array else ""


def reads_of(formula: Term, glossary: Glossary) -> dict[str, tuple[Node, bool]]:
    found, stack, seen = {}, [formula], set()
    while stack:
        if (x := stack.pop()) in seen:
            continue
        seen.add(x)
        name = x.name if x.op is SYMBOL and not x.args else glossary.lines.get(x)
        if name is None or (x is formula and x.op is not SYMBOL):
            stack += x.args
        elif (node := (name.of or name).node) is not None:
            found[glossary.identifiers.code(name)] = node, name.of is not None
    return found
