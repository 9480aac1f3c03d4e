"""The lines of a derivation, set out as code, as an exercise, as text and as LaTeX."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Node
from ..reading import behind
from .listing import Line, choose_lines, needed_for
from .printing.code import Code
from .printing.identifiers import Identifiers
from .printing.mathematics import Mathematics
from .printing.notations import TEXT, Latex
from .printing.statements import statements
from .printing.writer import Writer
from .shadow import Shadow
from .terms.rows import STEP, STORE
from .terms.tree import SYMBOL, Name, Term, moving_in, symbols_in

_LONGEST_GLOSS = 8
_WIDEST_COLUMN = 72
_MOST_GUESSES = 3  # in one remark
_MOST_HELPERS = 3  # before a line that is quoted
_TIE = "heaviside: a tie with 0 gets half"
_FIXED = "integer indices stay as recorded"  # the graph cannot tell t[2] from t[t.argmax()]


class _Row(NamedTuple):
    left: str
    adds: bool
    right: list[str]
    shape: str
    notes: list[str]


class Page:
    """`gradients` of `root` are those of the wanted nodes, and `symbols` are all that is assigned.

    `subjects` are the nodes of the forward pass. `guesses` were recognised by their numbers alone.
    """

    def __init__(
        self,
        root: Name,
        gradients: Mapping[Node, Term],
        symbols: Sequence[Term],
        subjects: Sequence[Shadow],
        identifiers: Identifiers,
        guesses: Sequence[Term],
    ) -> None:
        self._root, self.gradients, self._identifiers = root, gradients, identifiers
        self._subjects: dict[Name | None, Shadow] = {x.name: x for x in subjects}
        order = needed_for(symbols)
        symbols = [x for x in order if isinstance(x, Term) and x.op is SYMBOL]
        values = [x for x in symbols if x.name.variable.of is None]
        self._forward = set(behind([*values, *(x.formula for x in self._subjects.values())]))
        hints = {x.data: x.name for x in subjects if x.data.op is not SYMBOL}
        self._lines, self._names = choose_lines(order, self._forward, hints)
        self._values = {x: name for x, name in self._names.items() if name.of is None}
        data = [x.name.variable for x in symbols if x.is_read and not x.name.variable.clock]
        self._unnamed = [name for name in dict.fromkeys(data) if name.numbered]
        assigned = (line.name.variable.of or line.name.variable for line in self._lines)
        for name in sorted([*data, *assigned], key=lambda x: (not x.is_given, x.born)):
            identifiers.code(name)
        reads = {guess: {x.name.variable for x in symbols_in(guess)} for guess in guesses}
        self._guesses = {x: reads[x] for x in guesses if reads[x].issubset(data)}

    def _gloss(self, w: Writer, name: Name, *, always: bool = False) -> str:
        """For the gradient of a node that no line computes, which node that is.

        A name such as `h_pre` speaks for itself, unless the gloss is wanted `always`.
        """
        x, named = self._subjects.get(name.of), self._values
        if x is None or x.data.op is SYMBOL or named.get(x.data) is x.name:
            return ""
        if not (always or x.name.numbered) or _size(x.data, named) > _LONGEST_GLOSS:
            return ""
        return w.aside(named).fill("<0> = <1>", w.name(x.name), x.data).text

    def _since(self, w: Writer, name: Name) -> str:
        if name.since is None:
            return ""
        return w.aside(self._values).fill(f"'since '<0>' {name.since[1]}'", name.since[0]).text

    def _in_scope(self, w: Writer, names: Iterable[Name]) -> str:
        listed = w.listed(*(w.name(name).text for name in names))
        return listed and listed + w.plain("': unnamed data, held in .scope'")

    def _written_in(self, line: Line) -> list[Term]:
        """The terms of one line, as far as those that have a line of their own."""
        names, own = self._names, line.name
        return behind([line.formula], lambda x: x.args if names.get(x, own) is own else ())

    def _statements(self, w: Code, line: Line) -> list[str]:
        subject = self._subjects.get(line.name.of)
        w.like = subject.data if subject and subject.name.is_given else None
        return statements(w, line.name, line.formula, adds=line.adds)

    def _in_loops(self, rows_of: Callable[[Line], list[str]]) -> str:
        found = []
        for clock, lines in itertools.groupby(self._lines, lambda line: line.clock):
            own = [row for line in lines for row in rows_of(line)]
            if len(stores := [row.removesuffix(" = {}") for row in own if row.endswith("{}")]) > 1:
                own = [row for row in own if not row.endswith("{}")]
                own.append(f"{', '.join(stores)} = {', '.join(['{}'] * len(stores))}")
            if clock is not None:
                turns = f"range({clock.length})"
                turns = f"reversed({turns})" if clock.is_reversed else turns
                found.append(f"for {self._identifiers.code(clock.name)} in {turns}:")
            found += (("    " if clock else "") + row for row in own)
        return "\n".join(found)

    def code(self) -> tuple[str, dict[str, Any]]:
        """The code and its scope. A remark stands at the first line to which it applies."""
        w, told = Code(self._identifiers, self._names), set[Any]()
        guesses = {w.aside({})(x).text: x for x in self._guesses}

        def new(things: Iterable[Any]) -> list[Any]:
            told.update(found := [x for x in things if x not in told])
            return found

        def remarked(line: Line) -> list[str]:
            *rows, last = self._statements(w, line)
            terms = set(self._written_in(line))
            is_read = {x for x, names in self._guesses.items() if names and names <= w.read.keys()}
            guessed = new(text for text, x in guesses.items() if x in terms or x in is_read)
            listed = ", ".join(guessed[:_MOST_GUESSES])
            listed += " and others" if len(guessed) > _MOST_GUESSES else ""
            remarks = (
                self._gloss(w, line.name),
                self._since(w, line.name),
                self._in_scope(w, new(x for x in self._unnamed if x in w.read)),
                listed and f"{listed}: recognised by value",
                *new(_TIE for x in terms if x.op is STEP),
                *new(_FIXED for _, x in w.summands(line.formula) if _has_fixed_index(x)),
            )
            return [*rows, _with_remark(last, "; ".join(dict.fromkeys(filter(None, remarks))))]

        body = self._in_loops(remarked)
        return "\n\n".join([*w.sources, body]), w.scope()

    @np.errstate(all="ignore")
    def numbers(self) -> dict[Node, Any]:
        """The gradients. A term in a loop has one turn's alone, so only the code can tell those."""
        if not any(line.clock for line in self._lines):
            return {node: term.data for node, term in self.gradients.items()}
        (code, scope), w = self.code(), Code(self._identifiers, self._names)
        exec(code, scope)
        return {node: eval(w(term).text, scope) for node, term in self.gradients.items()}

    def exercise(self) -> str:
        w, words = Code(self._identifiers, self._names), self._mathematics(TEXT)

        def blank(line: Line) -> list[str]:
            if line.formula.op is STORE:
                return self._statements(w, line)
            remark = self._gloss(w, line.name, always=True)
            if line.name.variable.of is None and line.formula in self._forward:
                remark = words.spelled(line.formula).text
            return [_with_remark(f"{w.name(line.name).text} {'+' * line.adds}= ...", remark)]

        return self._in_loops(blank)

    def quoted(self, nodes: Iterable[Node]) -> list[str]:
        """The code of their gradients, each after the lines that it reads of our own making."""
        w = Code(self._identifiers, self._names)
        w.ties = False
        by_name, found = {line.name: line for line in self._lines}, dict[Name, Line]()
        for name in (self.gradients[x].name for x in nodes if x in self.gradients):
            read = (self._names.get(x, name) for x in self._written_in(by_name[name]))
            own = [x for x in read if x is not name and not (x.of or x).is_given]
            found |= {x: by_name[x] for x in (*(own if len(own) <= _MOST_HELPERS else ()), name)}
        rows = [row for line in found.values() for row in self._statements(w, line)]
        remark = self._in_scope(w, (x for x in self._unnamed if x in w.read))
        return [*rows, f"# {remark}"] if remark else rows

    def _mathematics(self, notation: Any) -> Mathematics:
        return Mathematics(self._identifiers, self._names, notation)

    def _left(self, w: Mathematics, line: Line) -> str:
        """A gradient that is read again has a short name too: δz = ∂E/∂z."""
        name, subject = line.name, self._subjects.get(line.name.of)
        left = w.name(name.item(-1) if line.formula.op is STORE else name).text
        if subject is None or name.clock or line.clock:
            return left
        slope = w.on_partial(None, w.name(self._root), w.name(subject.name)).text
        copies = (x.op is SYMBOL and x.name is name for _, x, *_ in self._lines)
        is_read = any(x.requires_grad for x in subject.inputs) or any(copies)
        return f"{left} = {slope}" if is_read else slope

    def _right(self, w: Mathematics, name: Name, formula: Term) -> list[str]:
        if self._names.get(formula, name) is not name:
            return [w(formula).text]
        if formula.is_a("broadcast_to"):
            small = formula.unspread
            is_repeated = small.size < formula.size and not small.is_number(0)
            return [w.fill("<0>', repeated'" if is_repeated else "<0>", small).text]
        if len(parts := w.summands(formula)) == 1:
            written = w.spelled(formula)
            return [(w.indicator(written) if formula.dtype == bool else written).text]
        rows = self._mathematics(TEXT).wrapped(parts, _WIDEST_COLUMN)
        return [w.summed(row, goes_on=i > 0).strip() for i, row in enumerate(rows)]

    def _blocks(self, w: Mathematics) -> Iterator[tuple[str, list[_Row]]]:
        """Each stretch of lines, with its heading if it is a loop."""
        for clock, lines in itertools.groupby(self._lines, lambda line: line.clock):
            rows, heading = [], ""
            for line in lines:
                gloss, since = self._gloss(w, line.name), self._since(w, line.name)
                notes = list(filter(None, (gloss and w.plain("'where '") + gloss, since)))
                for x in line.formula.args if line.formula.op is STORE else [line.formula]:
                    shape = str(x.shape) if x.shape and x.data.dtype != object else ""
                    right = self._right(w, line.name, x)
                    rows.append(_Row(self._left(w, line), line.adds, right, shape, notes))
            if clock is not None:
                ends = (clock.length - 1, 0) if clock.is_reversed else (0, clock.length - 1)
                heading = w.fill("'for '<0> = {}, …, {}':'".format(*ends), w.name(clock.name)).text
            yield heading, rows

    def text(self) -> str:
        w, found = self._mathematics(TEXT), []
        for heading, rows in self._blocks(w):
            margin = max((len(x.left) + x.adds for x in rows), default=0) + 4 * bool(heading)
            width = min(max((len(x.right[-1]) for x in rows), default=0), _WIDEST_COLUMN)
            found.append(heading)
            for left, adds, (*right, last), shape, notes in rows:
                right.append(f"{last:<{width}}   {'   '.join(filter(None, [shape, *notes]))}")
                start = f"{left:>{margin - adds}} {'+' * adds}= "
                found.append(start + f"\n{' ' * len(start)}".join(right).rstrip())
        return "\n".join(filter(None, [*found, self._in_scope(w, self._unnamed), *w.legend]))

    def latex(self, notation: Latex) -> str:
        w, found = self._mathematics(notation), []
        for heading, rows in self._blocks(w):
            found += [f"& {heading}"] * bool(heading)
            for left, adds, right, shape, notes in rows:
                sign, shape = r"\mathrel{+}=" if adds else "=", shape.replace(",)", "{,})")
                formula = ", \\quad ".join([" \\\\\n&\\quad ".join(right), *notes])
                found.append(f"{left} &{sign} {formula}" + (shape and f" && {shape}"))
            found += [r"& \text{end for}"] * bool(heading)
        found += [f"& {self._in_scope(w, self._unnamed)}"] * bool(self._unnamed)
        for sentence in w.legend:
            _, sign, words = sentence.rpartition("⋆")
            found.append(f"& {notation.literal(sign)}{notation.prose(words)}")
        return "\\begin{aligned}\n" + " \\\\[6pt]\n".join(found) + "\n\\end{aligned}"


def _with_remark(statement: str, remark: str) -> str:
    return f"{statement}  # {remark}" if remark else statement


def _has_fixed_index(term: Term) -> bool:
    """A turn's own number is no such index, nor is one that the code reads from an array."""
    key = term.params["key"] if term.is_a("scatter", "assigned") else ()
    if moving := moving_in(key):
        return any(x.source is None and x.step is None for x in moving)
    return any(isinstance(x, int | slice) and x != slice(None) for x in key)


def _size(term: Term, named: Mapping[Term, Name]) -> int:
    """The operations that `term` would show, counted no further than a gloss may go."""
    size, stack = 0, [term]
    while stack and size <= _LONGEST_GLOSS:
        if (x := stack.pop()) not in named and x.args:
            size += 1
            stack += x.args
    return size
