"""A caption's lines, as the script takes them: pieces of plain text and of mathematics."""

import html
from typing import Any

from ...derivation import Expression
from ..style import printable

Line = dict[str, Any]
Side = Expression | str  # of an equation. A string is words, such as "share 1"


def typeset(side: Side, sign: str = "") -> dict[str, str]:
    if isinstance(side, str):
        text, mathml = printable(side), f"<mtext>{html.escape(printable(side))}</mtext>"
    else:
        text, mathml = side.text, side.mathml
    if sign:
        text, mathml = f" {sign} {text}", f'<mo form="infix">{sign}</mo>{mathml}'
    return {"text": text, "mathml": mathml}


def words(*parts: Side) -> Line:
    pieces = [printable(x) if isinstance(x, str) else typeset(x) for x in parts]
    return {"kind": "words", "pieces": pieces}


def equation(kind: str, first: Side | None, *sides: Side) -> Line:
    """With no `first` side, it goes on from the line above. A line may wrap between sides.

    `kind` is "rule", "numbers", which a question hides, or "givens", which only a question shows.
    """
    # Of equal sides the last stays, so that the line ends at its result.
    distinct = {x["text"]: x for x in (typeset(side, "=") for side in reversed(sides))}
    return {
        "kind": kind,
        "pieces": [*([] if first is None else [typeset(first)]), *reversed(distinct.values())],
    }
