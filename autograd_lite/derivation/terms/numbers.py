"""Numbers as a person would have typed them: 0.01, 1 / 3, np.sqrt(8), 2 / np.sqrt(np.pi)."""

import functools
import math
from collections.abc import Iterable
from fractions import Fraction

from ...ops import elementwise
from .tree import Row, Term, term_of, verbatim

PI = Row("pi", lambda: math.pi)
_LARGEST = 10_000  # numerator or denominator. Chance gives such a fraction once in 10⁷ numbers.


@functools.lru_cache(maxsize=256)
def closed_form(number: float) -> Term | None:
    """A formula for a positive `number` that is not round, if it has a short one."""
    pi = PI()
    roots = [_root(pi), _root(verbatim(elementwise.multiply, (2.0, pi)))]
    logarithms = [verbatim(elementwise.log, (base,)) for base in (2.0, 10.0)]
    for unit in (term_of(1.0), pi, *roots, *logarithms):
        if ratio := _as_ratio(number / unit.data):
            return quotient([ratio[0], unit], [ratio[1]])
        if ratio := _as_ratio(number * unit.data):
            return quotient([ratio[0]], [ratio[1], unit])
    ratio = _as_ratio(number * number)
    return quotient(*([] if x == 1 else [_root(x)] for x in ratio)) if ratio else None


def _root(x: Term | float) -> Term:
    return verbatim(elementwise.sqrt, (x,))


def _as_ratio(number: float) -> tuple[float, float] | None:
    if not 1 / _LARGEST <= number <= _LARGEST:
        return None
    ratio = Fraction(number).limit_denominator(_LARGEST)
    is_close = ratio.numerator <= _LARGEST and math.isclose(ratio, number, rel_tol=1e-15)
    return (float(ratio.numerator), float(ratio.denominator)) if is_close else None


def quotient(above: Iterable[Term | float], below: Iterable[Term | float]) -> Term:
    """One product over another, each in its order and without ones."""
    top, bottom = _product(above), _product(below)
    return top if bottom.is_number(1) else verbatim(elementwise.divide, (top, bottom))


def _product(factors: Iterable[Term | float]) -> Term:
    terms = [x for x in map(term_of, factors) if not x.is_number(1)] or [term_of(1.0)]
    return functools.reduce(lambda *pair: verbatim(elementwise.multiply, pair), terms)
