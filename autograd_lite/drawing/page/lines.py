"""The lines of a caption that hold numbers, and the quiz's question for them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..style import number, printable
from .equations import Expression, Piece, is_small, last_place, shape_text, written

Line = dict[str, Any]
_SLACK = 0.01  # how far a reader's answer may be off, since they work from rounded numbers


def line(kind: str, *pieces: Piece) -> Line:
    """`kind` is "words", "rule" or "numbers". A quiz hides the last."""
    return {
        "kind": kind,
        "pieces": [
            printable(x if isinstance(x, str) else str(x).replace(chr(39), "")) for x in pieces
        ],
    }


def worked_out(
    name: str, result: Any, ways: list[Expression], digits: int, *, goes_on: bool = False
) -> list[Line]:
    """Each of the `ways` to `result` in numbers. With large arrays: the shapes, and one entry.

    The equation starts with `name`, unless it `goes_on` from the line above.
    """
    if not np.size(result):
        return [line("words", f"{name} is empty.")]
    ways = [way.shortened() for way in ways]
    sides = [side for way in ways if (side := way.in_numbers(result, digits)) is not None]
    lines = []
    if ways and not sides and len(shapes := "".join(map(str, ways[0].in_shapes(digits)))) < 80:
        outcome = shape_text(result) or "one number"
        if "⟨" in shapes and shapes != outcome:
            lines.append(line("words", f"Shapes: {shapes} gives {outcome}"))
    if not is_small(result):
        entry, x = _largest(name, result)
        return [*lines, line("numbers", f"Largest in size: {entry} = {number(x, digits)}")]
    sides.append([written(result, digits)])
    sides = [side for i, side in enumerate(sides) if side not in sides[i + 1 :]]
    pieces = [piece for side in sides for piece in (" = ", *side)]
    return [*lines, line("numbers", "= " if goes_on and not lines else f"{name} = ", *pieces[1:])]


def question(name: str, data: Any, digits: int) -> dict[str, Any] | None:
    """Of an array, the quiz asks for the largest entry."""
    if not np.size(data) or not np.isfinite(data).all():
        return None
    entry, answer = _largest(name, data)
    slack = max(_SLACK * abs(answer), 0.6 * last_place(answer, digits))
    return {
        "name": printable(entry),
        "shown": number(answer, digits),
        "accepted": [[answer - slack, answer + slack]],
    }


def _largest(name: str, data: Any) -> tuple[str, float]:
    """The name and the value of the entry that is largest in size."""
    if np.size(data) == 1:
        return name, float(np.ravel(data)[0])
    place = np.unravel_index(np.abs(data).argmax(), data.shape)
    name = f"({name})" if "/" in name or " " in name else name
    return f"{name}[{', '.join(map(str, place))}]", float(data[place])
