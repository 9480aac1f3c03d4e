"""From formulas to lines: what is long or repeated gets a name, and a scatter statements."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...ops import Kind, shapes
from ...ops.joint import Joint
from ..terms import NUMBER, STORE, SYMBOL, Clock, Name, Term, behind, unspread
from ..terms.rows import FLIP, SOFTMAX
from .arithmetic import as_float
from .arrays import subscript
from .writer import Writer

_WORTH_REPEATING = 2
_LONGEST_NODE, _LONGEST_TERM = 12, 24
_WIDTH = 92
_COSTLY = ("sigmoid", "solve", "inv", "argsort", "where", "windows")
# These give a new array, which later statements may add to.
_FRESH = ("add", "subtract", "multiply", "divide", "negative", "matmul", "sum", "where")


class Line(NamedTuple):
    """An assignment, or one that `adds`. With a `clock`, it stands in that loop."""

    name: Name
    formula: Term
    clock: Clock | None = None
    adds: bool = False


def needed_for(roots: Sequence[Term]) -> list[Any]:
    """`roots`, each after all that it needs. A loop's clock follows its needed assignments."""

    def loop_of(x: Term) -> Clock | None:
        return x.name.variable.clock if x.op is SYMBOL and not x.args else None

    def writes_to(x: Term) -> Sequence[Term]:
        if (clock := loop_of(x)) is None:
            return x.args
        return [write for write in clock.writes if write.name.variable is x.name.variable]

    needed = set(behind(roots, writes_to))

    def parts(x: Term | Clock) -> Sequence[Any]:
        if isinstance(x, Clock):
            return [write for write in x.writes if write in needed]
        return [clock] if (clock := loop_of(x)) else x.args

    return behind(roots, parts)


def choose_lines(
    order: Sequence[Any],
    forward: Container[Term],
    hints: Mapping[Term, Name],
    names: dict[Term, Name],
) -> list[Line]:
    """The assignments to the symbols in `order`, and to temporaries. Enters each in `names`.

    Those that repeat a part of the `forward` pass come first.
    """
    terms = [x for x in order if isinstance(x, Term)]
    uses = Counter(x for term in terms for x in term.args)
    uses.update(term.args[0] for term in terms if term.op is SOFTMAX)  # its code has it twice
    definitions = [x for x in reversed(terms) if x.op is SYMBOL and x.args]
    # A variable that a loop overwrites cannot stand for a formula.
    symbols = {
        x.args[0]: x
        for x in definitions
        if x.name.variable.clock is None and x.clock is x.args[0].clock
    }
    in_place = _in_place((x.args[0] for x in definitions), uses)
    weights: dict[Term, int] = {}
    lines: dict[Clock | None, list[Line]] = {None: []}

    def enter(line: Line, *terms: Term) -> None:
        lines.setdefault(line.clock, []).append(line)
        for term in terms:
            names[term], weights[term] = line.name, 0

    for term in order:
        if isinstance(term, Clock):
            lines[None] += lines.pop(term, [])
        elif term in names:
            continue
        elif term.op is SYMBOL and term.args:
            [formula], name = term.args, term.name
            if formula in names and name.of is None and name.variable.clock is None:
                names[term], weights[term] = names[formula], 0
            else:
                enter(Line(name, formula, term.clock, term.params["adds"]), term)
        else:
            weights[term] = weight = _own_weight(term) + sum(weights[x] for x in term.args)
            is_repeated = uses[term] > 1 and weight > _WORTH_REPEATING
            is_long = weight > (_LONGEST_NODE if term in hints else _LONGEST_TERM)
            needs_statements = term.is_a("scatter", "assigned")
            if not is_repeated and (term in in_place or not (is_long or needs_statements)):
                continue
            if term in symbols and (term not in forward or symbols[term] in forward):
                enter(Line(symbols[term].name, term, term.clock), term, symbols[term])
            else:
                enter(Line(hints.get(term) or Name("t", numbered=True), term, term.clock), term)

    def is_backward(line: Line) -> bool:
        if line.clock is not None:
            return line.clock.is_reversed
        return line.name.variable.of is not None or line.formula not in forward

    return sorted(lines[None], key=is_backward)


def _own_weight(term: Term) -> int:
    op = term.op
    is_free = term.is_a("transpose", "broadcast_to", "astype", "part") or op in (FLIP, STORE)
    if is_free or all(x.op is NUMBER for x in term.args):
        return 0
    is_costly = op.kind is Kind.PRODUCT or term.is_a(*_COSTLY) or not term.is_a(op.name)
    return _WORTH_REPEATING + 1 if is_costly or isinstance(op, Joint) else 1 + term.is_a("sum")


def _in_place(symbols: Iterable[Term], uses: Counter[Term]) -> set[Term]:
    """What a line can write as it stands: its whole formula, and the scatters in its sum."""
    found = set()
    for formula in symbols:
        term = formula
        while term.is_a("add", "subtract") and uses[term] == 1:
            found.add(term)
            found.update(x for x in term.args if _fills(x, formula) and uses[x] == 1)
            term = term.args[0]
        if uses[formula] == 1:
            found.add(formula)
    return found


def _fills(term: Term, whole: Term) -> bool:
    return term.is_a("scatter") and term.shape == whole.shape


def statements(w: Writer, line: Line) -> list[str]:
    """The code of one line, which is several for a scatter, an assignment or a long sum."""
    name, formula = line.name, line.formula
    target, sign = w.name(name).text, "+=" if line.adds else "="
    if w.glossary.lines.get(formula, name) is not name or (line.adds and formula.is_a("assigned")):
        return [f"{target} {sign} {w(formula).text}"]
    if formula.is_a("assigned"):
        x, value, *arrays = formula.args
        is_new = x.is_a("broadcast_to") and unspread(x).size < x.size and w.is_inline(x)
        start = w(x) if is_new else w.fill("<0.>.copy()" if x.shape else "np.array(<0>)", x)
        place = subscript(w, formula.params["key"], arrays)
        return [f"{target} = {start.text}", f"{target}[{place}] = {w(value).text}"]
    parts = summands(w, formula)
    scatters = [
        (added, x) for added, x in parts if x.is_a("scatter") and (w.is_inline(x) or x is formula)
    ]
    if not scatters and len(parts) < 3:
        whole = as_float(w, formula) if formula.op is NUMBER else w.spelled(formula)
        return [f"{target} {sign} {whole.text}"]
    scattered = {x for _, x in scatters}
    rows = _rows(w, [(added, x) for added, x in parts if x not in scattered])
    if not scatters and len(rows) == 1:
        return [f"{target} {sign} {w.spelled(formula).text}"]
    lines = [f"{target} += {text}" for text, _ in rows]
    if line.adds:
        pass
    elif rows and rows[0][1] == formula.shape and (formula.shape or not scatters):
        lines[0] = f"{target} = {rows[0][0]}"
    elif w.like is not None and w.like.shape == formula.shape:
        lines.insert(0, f"{target} = np.zeros_like({w(w.like).text})")
    else:
        lines.insert(0, f"{target} = np.zeros({formula.shape})")
    return lines + [_scattered(w, target, x, added) for added, x in scatters]


def summands(w: Writer, formula: Term) -> list[tuple[bool, Term]]:
    """The terms of a sum from left to right, each with whether it is added."""
    found, term = [], formula
    while term.is_a("add", "subtract") and (term is formula or w.is_inline(term)):
        if term.dtype.kind != "f":
            break
        found.append((term.is_a("add"), term.args[1]))
        term = term.args[0]
    return [(True, term), *reversed(found)]


def signed(w: Writer, added: bool, term: Term, is_first: bool) -> str:
    minus = w.pick("-", "−")
    if is_first:
        return w.fill("<0+>" if added else f"{minus}<0@>", term).text
    return w.fill(f" {'+' if added else minus} <0@>", term).text


def _rows(w: Writer, parts: list[tuple[bool, Term]]) -> list[tuple[str, tuple[int, ...] | None]]:
    """A sum, cut to fit the page. A row has its shape, if it is certain to be a new array."""
    rows: list[tuple[str, tuple[int, ...] | None]] = []
    for added, term in parts:
        more = signed(w, added, term, is_first=False)
        if rows and len(rows[-1][0] + more) <= _WIDTH and term.op is not NUMBER:
            rows[-1] = rows[-1][0] + more, rows[-1][1] or term.shape
        else:
            is_new = not added or (term.is_a(*_FRESH) and w.is_inline(term))
            rows.append((signed(w, added, term, is_first=True), term.shape if is_new else None))
    return rows


def _scattered(w: Writer, target: str, scatter: Term, added: bool) -> str:
    (x, *arrays), key = scatter.args, scatter.params["key"]
    place = subscript(w, key, arrays)
    if not any(array.dtype.kind != "b" for array in arrays):
        return f"{target}[{place}] {'+=' if added else '-='} {w(x).text}"
    if any(part is not shapes.INDEX_ARRAY for part in key):
        place = f"np.s_[{place}]"
    elif len(key) > 1:
        place = f"({place})"
    return f"np.{'add' if added else 'subtract'}.at({target}, {place}, {w(x).text})"
