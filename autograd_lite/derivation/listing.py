"""From formulas to lines: what is long or repeated gets a name."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from ..ops import TABLE, Kind
from ..ops.joint import Joint
from ..reading import behind
from .terms.tree import NUMBER, Clock, Name, Term

_WORTH_REPEATING = 2
_LONGEST_NODE, _LONGEST_TERM = 12, 24
_FREE = ("transpose", "broadcast_to", "astype", "part", "flip", "store")
_COSTLY = ("sigmoid", "solve", "inv", "argsort", "where", "windows")


class Line(NamedTuple):
    """An assignment, or one that `adds`. With a `clock`, it stands in that loop."""

    name: Name
    formula: Term
    clock: Clock | None = None
    adds: bool = False


def needed_for(roots: Sequence[Term]) -> list[Any]:
    """`roots`, each after all that it needs. A loop's clock follows its needed assignments."""

    def loop_of(x: Term) -> Clock | None:
        return x.name.variable.clock if x.is_read else None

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
    order: Sequence[Any], forward: Container[Term], hints: Mapping[Term, Name]
) -> tuple[list[Line], dict[Term, Name]]:
    """The assignments to the symbols in `order` and to temporaries, and the terms that they name.

    Those that repeat a part of the `forward` pass come first.
    """
    terms = [x for x in order if isinstance(x, Term)]
    uses = Counter(x for term in terms for x in term.args)
    uses.update(term.args[0] for term in terms if term.is_a("softmax"))  # twice in its code
    uses.update(x for term in terms if term.clock for x in term.args if not x.clock)  # each turn
    definitions = [x for x in reversed(terms) if x.is_defined]
    # A variable that a loop overwrites cannot stand for a formula.
    symbols = {
        x.args[0]: x
        for x in definitions
        if x.name.variable.clock is None and x.clock is x.args[0].clock
    }
    in_place = {x for symbol in definitions for x in _in_place(symbol.args[0], uses)}
    names: dict[Term, Name] = {}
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
        elif term.is_defined:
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

    return sorted(lines[None], key=is_backward), names


def _own_weight(term: Term) -> int:
    if term.is_a(*_FREE) or all(x.op is NUMBER for x in term.args):
        return 0
    is_large = term.op.kind is Kind.PRODUCT or isinstance(term.op, Joint) or term.row not in TABLE
    return _WORTH_REPEATING + 1 if is_large or term.is_a(*_COSTLY) else 1 + term.is_a("sum")


def _in_place(formula: Term, uses: Counter[Term]) -> list[Term]:
    """What a line can write as it stands: its whole formula, and the scatters in its sum."""
    found, term = [formula], formula
    while term.is_a("add", "subtract") and uses[term] == 1:
        found += [term, *(x for x in term.args if x.is_a("scatter") and x.shape == formula.shape)]
        term = term.args[0]
    return [x for x in found if uses[x] == 1]
