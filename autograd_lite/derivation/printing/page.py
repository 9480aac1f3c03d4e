"""The lines of a derivation, set out as code, as an exercise, as text and as LaTeX."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ..terms import STORE, SYMBOL, Clock, Name, Term, behind, unspread
from ..terms.rows import STEP
from ..terms.tree import moving_in
from .arithmetic import indicator, partial
from .listing import Line, choose_lines, needed_for, signed, statements, summands
from .notations import CODE, TEXT, Latex, Notation
from .writer import Glossary, Writer

_LONGEST_GLOSS = 8
_WIDEST_COLUMN = 72
_MOST_GUESSES = 3  # in one remark
_MOST_HELPERS = 3  # before a line that is quoted
_TIE = "heaviside: a tie with 0 gets half"
_FIXED = "integer indices stay as recorded"  # the graph cannot tell t[2] from t[t.argmax()]


class Subject(NamedTuple):
    """A node of the forward pass: its term, its formula, and whether gradients pass on from it."""

    data: Term
    formula: Term
    is_inner: bool


class Page:
    """`gradients` of `root` are the symbols to assign. `subjects` has each node, by its name.

    `guesses` are the terms that were recognised by their numbers alone. `conditions` has, for some
    gradients, the data that they take something for granted of, and what that is.
    """

    def __init__(
        self,
        root: Name,
        gradients: Sequence[Term],
        subjects: Mapping[Name, Subject],
        glossary: Glossary,
        guesses: Sequence[Term],
        conditions: Mapping[Name, tuple[Term, str]],
    ) -> None:
        self.glossary, self._root = glossary, root
        self._subjects, self._conditions = subjects, conditions
        order = needed_for(gradients)
        symbols = [x for x in order if isinstance(x, Term) and x.op is SYMBOL]
        values = [x for x in symbols if x.name.variable.of is None]
        self._forward = set(behind([*values, *(x.formula for x in subjects.values())]))
        hints = {x.data: name for name, x in subjects.items() if x.data.op is not SYMBOL}
        self._lines = choose_lines(order, self._forward, hints, glossary.lines)
        data = [x.name.variable for x in symbols if not x.args and not x.name.variable.clock]
        self._unnamed = [name for name in dict.fromkeys(data) if name.numbered]
        self._guessed_terms, self._data = guesses, set(data)
        assigned = (line.name.variable.of or line.name.variable for line in self._lines)
        for name in sorted(
            dict.fromkeys([*data, *assigned]), key=lambda x: (not x.is_given, x.born)
        ):
            glossary.identifiers.code(name)

    @cached_property
    def _guesses(self) -> dict[str, tuple[Term, set[Name]]]:
        """Each guess that the code may use, by its text, with the names in it."""
        w, found = Writer(CODE, Glossary(self.glossary.identifiers)), {}
        for guess in self._guessed_terms:
            names = {x.name.variable for x in behind([guess]) if x.op is SYMBOL}
            if names <= self._data:
                found[w(guess).text] = guess, names
        return found

    def _subject(self, name: Name) -> Subject | None:
        return None if name.of is None else self._subjects.get(name.of)

    def _writer(self, notation: Notation, name: Name) -> Writer:
        subject = self._subject(name)
        is_given = subject is not None and name.of is not None and name.of.is_given
        return Writer(notation, self.glossary, subject.data if subject and is_given else None)

    def _aside(self, notation: Notation) -> Writer:
        """For a remark, which reads nothing from the scope."""
        glossary = Glossary(self.glossary.identifiers)
        glossary.lines = {x: own for x, own in self.glossary.lines.items() if own.of is None}
        return Writer(notation, glossary)

    def _gloss(self, notation: Notation, name: Name, *, always: bool = False) -> str:
        """For the gradient of a node that no line computes, which node that is.

        A name such as `h_pre` speaks for itself, unless the gloss is wanted `always`.
        """
        if (subject := self._subject(name)) is None or name.of is None:
            return ""
        if subject.data.op is SYMBOL or not (always or name.of.numbered):
            return ""
        w = self._aside(notation)
        if w.glossary.lines.get(subject.data) is name.of:
            return ""
        if _size(subject.data, w.glossary.lines, _LONGEST_GLOSS) > _LONGEST_GLOSS:
            return ""
        return w.fill("<0> = <1>", w.name(name.of), subject.data).text

    def _condition(self, notation: Notation, name: Name) -> str:
        if name not in self._conditions:
            return ""
        data, fact = self._conditions[name]
        template = f"since <0> {fact}" if notation is CODE else f"'since '<0>' {fact}'"
        return self._aside(notation).fill(template, data).text

    def _blocks(self) -> Iterator[tuple[Clock | None, list[Line]]]:
        for clock, lines in itertools.groupby(self._lines, lambda line: line.clock):
            yield clock, list(lines)

    def _in_loops(self, rows: Iterator[list[str]]) -> str:
        """The code, given the `rows` of each line."""
        found = []
        for clock, lines in self._blocks():
            if clock is not None:
                turns = f"range({clock.length})"
                turns = f"reversed({turns})" if clock.is_reversed else turns
                found.append(f"for {self.glossary.identifiers.code(clock.name)} in {turns}:")
            own = [row for _ in lines for row in next(rows)]
            if len(stores := [row.removesuffix(" = {}") for row in own if row.endswith("{}")]) > 1:
                own = [row for row in own if not row.endswith("{}")]
                own.append(f"{', '.join(stores)} = {', '.join(['{}'] * len(stores))}")
            found += (("    " if clock else "") + row for row in own)
        return "\n".join(found)

    def code(self) -> str:
        body = self._in_loops(self._remarked())
        return "\n\n".join([*self.glossary.sources.values(), body])

    def _remarked(self) -> Iterator[list[str]]:
        told: set[object] = set()

        def new(things: Iterable[object]) -> list:  # type: ignore[type-arg]
            found = [x for x in things if x not in told]
            told.update(found)
            return found

        for line in self._lines:
            own = statements(w := self._writer(CODE, line.name), line)
            read, terms = self.glossary.read.keys(), set(self._written_in(line))
            guesses = new(
                text
                for text, (x, names) in self._guesses.items()
                if x in terms or (names and names <= read)
            )
            is_fixed = any(_has_fixed_index(x) for _, x in summands(w, line.formula))
            applies = {_TIE: any(x.op is STEP for x in terms), _FIXED: is_fixed}
            remarks = (
                self._gloss(CODE, line.name),
                self._condition(CODE, line.name),
                self._unnamed_data(CODE, new(x for x in self._unnamed if x in read)),
                self._guessed(guesses),
                *new(x for x in applies if applies[x]),
            )
            if remark := "; ".join(filter(None, remarks)):
                own[-1] += f"  # {remark}"
            yield own

    def _written_in(self, line: Line) -> list[Term]:
        """The terms of one line, as far as those that have a line of their own."""
        names = self.glossary.lines
        return behind(
            [line.formula], lambda x: x.args if names.get(x, line.name) is line.name else ()
        )

    def _guessed(self, guesses: Sequence[str]) -> str:
        listed = ", ".join(guesses[:_MOST_GUESSES])
        more = " and others" if len(guesses) > _MOST_GUESSES else ""
        return listed and f"{listed}{more}: recognised by value"

    def _unnamed_data(self, notation: Notation, names: Sequence[Name]) -> str:
        w = Writer(notation, self.glossary)
        listed = w.listed(*(w.name(name).text for name in names))
        remark = ": unnamed data, held in .scope"
        return listed and listed + notation.literal(w.pick(remark, f"'{remark}'"))

    def exercise(self) -> str:
        def blank(line: Line) -> list[str]:
            name, w = line.name, self._writer(TEXT, line.name)
            if line.formula.op is STORE:
                return statements(self._writer(CODE, name), line)
            remark = self._gloss(CODE, name, always=True)
            if name.variable.of is None and line.formula in self._forward:
                remark = w.spelled(line.formula).text
            target = self._writer(CODE, name).name(name).text
            return [f"{target} {'+=' if line.adds else '='} ..." + (remark and f"  # {remark}")]

        return self._in_loops(map(blank, self._lines))

    def quoted(self, gradients: Iterable[Name]) -> list[str]:
        """The code of these gradients, each after the lines that it reads of our own making."""
        by_name, found = {line.name: line for line in self._lines}, []
        for line in (by_name[x] for x in gradients if x in by_name):
            read = (self.glossary.lines.get(x) for x in self._written_in(line))
            own = [
                by_name[x] for x in read if x and x is not line.name and not (x.of or x).is_given
            ]
            found += [*(own if len(own) <= _MOST_HELPERS else ()), line]
        found = list({line.name: line for line in found}.values())
        rows = [row for line in found for row in statements(self._writer(CODE, line.name), line)]
        data = {x.name for line in found for x in self._written_in(line) if x.op is SYMBOL}
        remark = self._unnamed_data(CODE, [x for x in self._unnamed if x in data])
        return [*rows, f"# {remark}"] if remark else rows

    def _sides(self, notation: Notation, line: Line) -> tuple[str, list[str]]:
        """What a line defines, and its formula in rows."""
        name, formula = line.name, line.formula
        w = self._writer(notation, name)
        if formula.op is STORE:
            return w.name(Name("", whole=name, at=-1)).text, [w(*formula.args).text]
        left = w.name(name).text
        if (
            (subject := self._subject(name)) is not None
            and name.of
            and not (name.clock or line.clock)
        ):
            slope = partial(w, w.name(self._root), w.name(name.of)).text
            is_read = subject.is_inner or self._is_copied(name)
            left = f"{left} = {slope}" if is_read else slope
        if self.glossary.lines.get(formula, name) is not name:
            return left, [w(formula).text]
        if formula.is_a("broadcast_to"):
            is_repeated = (small := unspread(formula)).size < formula.size and not small.is_number(
                0
            )
            return left, [w.fill("<0>', repeated'" if is_repeated else "<0>", small).text]
        if len(parts := summands(w, formula)) == 1:
            written = w.spelled(formula)
            return left, [(indicator(w, written) if formula.dtype == bool else written).text]
        rows, room, as_text = [""], _WIDEST_COLUMN, self._writer(TEXT, name)
        for i, part in enumerate(parts):
            width = len(signed(as_text, *part, is_first=not i))
            if i and width > room:
                rows, room = [*rows, ""], _WIDEST_COLUMN
            rows[-1], room = rows[-1] + signed(w, *part, is_first=not i), room - width
        return left, [row.strip() for row in rows]

    def _is_copied(self, name: Name) -> bool:
        return any(x.op is SYMBOL and x.name is name for _, x, *_ in self._lines)

    def _mathematics(self, notation: Notation) -> Iterator[tuple[str, list[_Row]]]:
        """Each stretch of lines, with its heading if it is a loop."""
        w = Writer(notation, self.glossary)
        for clock, lines in self._blocks():
            rows = []
            for line in (x for x in lines if x.formula.op is not STORE or x.formula.args):
                gloss = self._gloss(notation, line.name)
                notes = (
                    gloss and w.fill("'where '<0>", gloss).text,
                    self._condition(notation, line.name),
                )
                left, right = self._sides(notation, line)
                shown = line.formula.args[0] if line.formula.op is STORE else line.formula
                rows.append(_Row(left, line.adds, right, _shape_of(shown), [x for x in notes if x]))
            if clock is None:
                yield "", rows
            else:
                ends = (clock.length - 1, 0) if clock.is_reversed else (0, clock.length - 1)
                yield (
                    w.fill("'for '<0> = {}, …, {}':'".format(*ends), w.name(clock.name)).text,
                    rows,
                )

    def text(self) -> str:
        found = []
        for heading, rows in self._mathematics(TEXT):
            margin = max((len(x.left) + x.adds for x in rows), default=0) + 4 * bool(heading)
            width = min(max((len(x.right[-1]) for x in rows), default=0), _WIDEST_COLUMN)
            found.append(heading)
            for left, adds, (*right, last), shape, notes in rows:
                right.append(f"{last:<{width}}   {'   '.join(filter(None, [shape, *notes]))}")
                start = f"{left:>{margin - adds}} {'+=' if adds else '='} "
                found.append(start + f"\n{' ' * len(start)}".join(right).rstrip())
        ending = [self._unnamed_data(TEXT, self._unnamed), *self.glossary.legend]
        return "\n".join(filter(None, [*found, *ending]))

    def latex(self, notation: Latex) -> str:
        found = []
        for heading, rows in self._mathematics(notation):
            found += [f"& {heading}"] * bool(heading)
            for left, adds, right, shape, notes in rows:
                sign, shape = r"\mathrel{+}=" if adds else "=", shape.replace(",)", "{,})")
                formula = ", \\quad ".join([" \\\\\n&\\quad ".join(right), *notes])
                found.append(f"{left} &{sign} {formula}" + (shape and f" && {shape}"))
            found += [r"& \text{end for}"] * bool(heading)
        if self._unnamed:
            found.append(f"& {self._unnamed_data(notation, self._unnamed)}")
        for sentence in self.glossary.legend:
            sign, words = ("⋆", sentence[1:]) if sentence[0] == "⋆" else ("", sentence)
            found.append(f"& {notation.literal(sign)}{notation.prose(words)}")
        return "\\begin{aligned}\n" + " \\\\[6pt]\n".join(found) + "\n\\end{aligned}"


class _Row(NamedTuple):
    left: str
    adds: bool
    right: list[str]
    shape: str
    notes: list[str]


def _has_fixed_index(term: Term) -> bool:
    """A turn's own number is no such index, nor is one that the code reads from an array."""
    key = term.params["key"] if term.is_a("scatter", "assigned") else ()
    moving = moving_in(key)
    is_listed = any(x.source is None and x.step is None for x in moving)
    is_fixed = any(isinstance(x, int | slice) and x != slice(None) for x in key)
    return is_listed if moving else is_fixed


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
