"""Numbers as a person would have typed them: 0.01, 1 / 3, np.sqrt(8), 2 / np.sqrt(np.pi)."""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

from ...ops import Op, elementwise
from .tree import Term, term_of, verbatim

PI = Op("pi", lambda: math.pi, listed=False)
_LARGEST = 10_000  # numerator or denominator. Chance gives such a fraction once in 10⁷ numbers.


@functools.lru_cache(maxsize=256)
def closed_form(number: float) -> Term | None:
    """A formula for a positive `number` that is not round, if it has a short one."""
    pi = verbatim(PI, ())
    roots = [_root(pi), _root(verbatim(elementwise.multiply, (2.0, pi)))]
    logarithms = [verbatim(elementwise.log, (base,)) for base in (2.0, 10.0)]
    if ratio := _as_ratio(number):
        return _quotient([ratio[0]], [ratio[1]])
    for unit in (pi, *roots, *logarithms):
        if ratio := _as_ratio(number / unit.data):
            return _quotient([ratio[0], unit], [ratio[1]])
        if ratio := _as_ratio(number * unit.data):
            return _quotient([ratio[0]], [ratio[1], unit])
    if ratio := _as_ratio(number * number):
        top, bottom = ([] if x == 1 else [_root(x)] for x in ratio)
        return _quotient(top, bottom)
    return None


def _root(x: Term | float) -> Term:
    return verbatim(elementwise.sqrt, (x,))


def _as_ratio(number: float) -> tuple[float, float] | None:
    if not 1 / _LARGEST <= number <= _LARGEST:
        return None
    ratio = Fraction(number).limit_denominator(_LARGEST)
    if ratio.numerator > _LARGEST or not math.isclose(ratio, number, rel_tol=1e-15):
        return None
    return float(ratio.numerator), float(ratio.denominator)


def _quotient(above: Sequence[Term | float], below: Sequence[Term | float]) -> Term:
    top, bottom = chained(above), chained(below)
    return top if bottom.is_number(1) else verbatim(elementwise.divide, (top, bottom))


def chained(factors: Sequence[Term | float]) -> Term:
    """The product of `factors`, in their order and without ones."""
    first, *others = [x for x in map(term_of, factors) if not x.is_number(1)] or [term_of(1.0)]
    for factor in others:
        first = verbatim(elementwise.multiply, (first, factor))
    return first
