"""A result worked out in numbers, and the quiz's question on it.

No equation is shown that has not been evaluated from its digits, as a reader would.
"""

from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...derivation import Expression
from ...ops.table import shape_of
from ..style import number
from .lines import Line, Side, equation, typeset, words

Place = tuple[int, ...]

_MOST_NUMBERS, _LONGEST_SIDE = 16, 8  # of an array that is written out
_MOST_OPERANDS = 48  # numbers on one side of an equation
_MOST_DIGITS, _LONGEST_RULE, _LONGEST_SHAPES = 17, 50, 80
_SLACK = 0.01  # how far an answer may be off, since a reader rounds on the way


class Entry(NamedTuple):
    """One number of a result: its name, and a `way` to it, which the `lines` lead up to."""

    name: Side
    way: Expression | None = None
    lines: Sequence[Line] = ()


def largest(data: Any) -> Place:
    """Where the entry is that is largest in size."""
    sizes = np.abs(data)
    return tuple(map(int, np.unravel_index(sizes.argmax(), sizes.shape))) if sizes.size else ()


class Working:
    """`lines` take each of the `ways` to `result`, if their numbers are few enough to write.

    Otherwise they work out its `largest` entry. Without a `name`, they go on from the line above.
    While the quiz asks its `question`, it shows the `givens` in their place.
    """

    def __init__(
        self, name: Side | None, result: Any, ways: Sequence[Expression], entry: Entry, digits: int
    ) -> None:
        self.lines: list[Line] = []
        self.givens: list[Line] = []
        self.question: dict[str, Any] | None = None
        self._digits, result, place = digits, np.asarray(result), largest(result)
        if not result.size:
            self.lines.append(words("The result is empty."))
            return
        ways = [x if _are_small(x) and len(x.text) < _LONGEST_RULE else _shorter(x) for x in ways]
        if is_small(result):
            sides = self._sides(ways, result)
            self.lines.append(equation("numbers", name, *sides, self._written(result)))
            if sides:
                self.givens.append(equation("givens", name, sides[0]))
                self._ask(entry.name, result, place, ways)
                return
        elif ways:
            self._add_shapes(ways[0], result)
        self._add_entry(entry, np.asarray(result[place]), is_shown=is_small(result))

    def _add_shapes(self, way: Expression, result: Any) -> None:
        """Unless they are all the same."""
        is_telling = any(shape_of(x.data) not in ((), result.shape) for x in way.operands)
        if is_telling and len((shapes := way.in_shapes()).text) < _LONGEST_SHAPES:
            outcome = Expression.name("", result).in_shapes()
            self.lines.append(words("Shapes: ", shapes, " gives ", outcome, "."))

    def _add_entry(self, entry: Entry, result: Any, is_shown: bool) -> None:
        ways = [entry.way] if entry.way else []
        if (sides := self._sides(ways, result)) or not is_shown:
            self.lines += entry.lines or [words("The entry that is largest in size:")]
            self.lines.append(equation("numbers", entry.name, *sides, self._written(result)))
        if sides:
            self.givens.append(equation("givens", entry.name, *sides))
            self._ask(entry.name, result, (), ways)

    def _written(self, data: Any) -> Expression:
        return Expression.numbers(data, partial(number, digits=self._digits))

    def _sides(self, ways: Sequence[Expression], result: Any) -> list[Expression]:
        """Each way in numbers, with more digits where it takes those to give `result`."""
        unit = max(_last_place(float(x), self._digits) for x in np.ravel(result))
        shown, sides = self._written(result).value, []
        for way in filter(_are_small, ways):
            for digits in range(self._digits, _MOST_DIGITS + 1):
                side = way.in_numbers(partial(number, digits=digits))
                if np.allclose(side.value, shown, 1e-14, 1.01 * unit, equal_nan=True):
                    sides.append(side)
                    break
        return sides

    def _ask(self, name: Side, result: Any, place: Place, ways: Sequence[Expression]) -> None:
        """Right are the answer, what the numbers give as they are shown, and 0 for next to 0."""
        if not np.isfinite(answer := result[place]):
            return
        show = partial(number, digits=self._digits)
        values = (x.in_numbers(show).value for x in ways if _are_small(x))
        readings = [np.broadcast_to(x, result.shape)[place] for x in values]
        accepted = [[0.0, 0.0]] if abs(answer) < 0.5 * 10.0**-self._digits else []
        for x in map(float, filter(np.isfinite, (answer, *readings))):
            slack = max(_SLACK * abs(x), 0.6 * _last_place(x, self._digits))
            accepted.append(np.nan_to_num([x - slack, x + slack]).tolist())
        self.question = {"name": typeset(name), "shown": show(float(answer)), "accepted": accepted}


def is_small(data: Any) -> bool:
    """Whether `data` can be written out, as a number, a vector or a matrix."""
    shape = shape_of(data) or (1,)
    return len(shape) <= 2 and 0 < np.size(data) <= _MOST_NUMBERS and max(shape) <= _LONGEST_SIDE


def _shorter(way: Expression) -> Expression:
    """With its functions worked out, if that leaves some arithmetic on few numbers."""
    shorter = way.worked_out()
    return shorter if len(shorter.operands) > 1 and _are_small(shorter) else way


def _are_small(way: Expression) -> bool:
    operands = [x.data for x in way.operands]
    return all(map(is_small, operands)) and sum(map(np.size, operands)) <= _MOST_OPERANDS


def _last_place(x: float, digits: int) -> float:
    """What a 1 in the last decimal of `x` is worth, as it is written."""
    if not np.isfinite(x):
        return 0.0
    return 10.0 ** int(Decimal(number(abs(x), digits).replace("−", "-")).as_tuple().exponent)
