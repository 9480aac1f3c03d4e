"""Products as a person writes them: one sign, and one number in front, as 2 / np.sqrt(np.pi)."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction

from ...ops import elementwise
from ...reading.pieces import is_round
from .rows import PI
from .tree import NUMBER, SYMBOL, Term, term_of, verbatim

MOST_FACTORS = 16
_LARGEST = 10_000  # numerator or denominator. Chance gives such a fraction once in 10⁷ numbers.


@dataclass
class Product:
    """`top` / `bottom`, times each of the `factors` to its power."""

    top: float = 1.0
    bottom: float = 1.0
    factors: Counter[Term] = field(default_factory=Counter)

    def times(self, term: Term, power: int = 1) -> Product:
        pending = [(term, power)]
        budget = MOST_FACTORS
        while pending:
            (term, power), budget = pending.pop(), budget - 1
            if term.op is NUMBER:
                self._scale(float(term.data), power)
            elif term.is_a("power") and term.args[1].is_number(2) and term.args[0].op is not NUMBER:
                self.factors[term.args[0].in_floats] += 2 * power
            elif budget > 0 and term.is_a("negative"):
                self.top = -self.top
                pending.append((term.args[0], power))
            elif budget > 0 and term.is_a("multiply", "divide"):
                second = power if term.is_a("multiply") else -power
                pending += [(term.args[1], second), (term.args[0], power)]
            else:
                self.factors[term.in_floats] += power
        return self

    def _scale(self, number: float, power: int) -> None:
        if number < 0:
            self.top, number = -self.top, -number
        form = None if is_round(number) else closed_form(number)
        if form is not None and form.is_a("divide"):
            self._scale(float(form.args[0].data), power)
            self._scale(float(form.args[1].data), -power)
        elif not is_round(number) or not (1e-30 < number < 1e30 or (number, power) == (0, 1)):
            self.factors[term_of(number)] += power
        elif power > 0:
            self.top = _rounded(self.top * number)
        else:
            self.bottom = _rounded(self.bottom * number)

    def written(self) -> Term:
        if not self.top:
            return term_of(0.0)
        top, bottom = _reduced(abs(self.top), self.bottom)
        factors = sorted(
            self.factors.items(),
            key=lambda x: (x[0].op is not NUMBER, not _is_setting(x[0]), x[0].is_a("astype")),
        )
        front = {x: power for x, power in factors if _is_setting(x)}
        if any(power > 0 for power in front.values()):  # lam / m * W
            term = _fraction(top, bottom, list(front.items()))
            term = _fraction(term, 1.0, [x for x in factors if x[0] not in front])
        else:
            term = _fraction(top, bottom, factors)
        if self.top > 0:
            return term
        return term_of(-term.data) if term.op is NUMBER else verbatim(elementwise.negative, [term])


def _is_setting(term: Term) -> bool:
    """A plain number with a name, such as a penalty's weight, or its root."""
    term = term.args[0] if term.is_a("sqrt") else term
    return term.op is SYMBOL and not term.shape and term.name.is_given and term.name.node is None


def _fraction(top: Term | float, bottom: float, factors: list[tuple[Term, int]]) -> Term:
    above = [top, *(_raised(x, power) for x, power in factors if power > 0)]
    return _quotient(above, [bottom, *(_raised(x, -power) for x, power in factors if power < 0)])


def _reduced(top: float, bottom: float) -> tuple[float, float]:
    """1 / 2 for 2 / 4, 1 / 6 for 0.5 / 3, and 0.005 for 0.02 / 4."""
    if top == 0.5 and bottom > 1:
        top, bottom = 1.0, 2 * bottom
    if top.is_integer() and bottom.is_integer():
        common = math.gcd(int(top), int(bottom))
        return top / common, bottom / common
    ratio = _rounded(top / bottom)
    is_plain = ratio.is_integer() or (not top.is_integer() and is_round(ratio))
    return (ratio, 1.0) if is_plain else (top, bottom)


def _rounded(number: float) -> float:
    """0.3 for 0.1 · 3."""
    return float(f"{number:.15g}")


def _raised(base: Term, power: int) -> Term:
    if power == 2 and base.is_a("sqrt"):
        return base.args[0].in_floats
    return base if power == 1 else verbatim(elementwise.power, (base, float(power)))


def coefficient_of(
    term: Term, is_fixed: Callable[[Term], bool] = lambda x: x.op is NUMBER or _is_setting(x)
) -> tuple[Term, Term]:
    """The factors of a product that are fixed, which by default are its numbers, and the rest."""
    if not term.is_a("multiply", "divide", "negative") or term.dtype.kind != "f":
        return term_of(1.0), term
    whole = Product().times(term)
    fixed = Counter({x: power for x, power in whole.factors.items() if is_fixed(x)})
    others = Counter({x: power for x, power in whole.factors.items() if not is_fixed(x)})
    number, rest = Product(whole.top, whole.bottom, fixed), Product(factors=others).written()
    return (number.written(), rest) if rest.shape == term.shape else (term_of(1.0), term)


@functools.lru_cache(maxsize=256)
def closed_form(number: float) -> Term | None:
    """A formula for a positive `number` that is not round, if it has a short one."""
    pi = PI()
    roots = [_root(pi), _root(verbatim(elementwise.multiply, (2.0, pi)))]
    logarithms = [verbatim(elementwise.log, (base,)) for base in (2.0, 10.0)]
    for unit in (term_of(1.0), pi, *roots, *logarithms):
        if ratio := _as_ratio(number / unit.data):
            return _quotient([ratio[0], unit], [ratio[1]])
        if ratio := _as_ratio(number * unit.data):
            return _quotient([ratio[0]], [ratio[1], unit])
    ratio = _as_ratio(number * number)
    return _quotient(*([] if x == 1 else [_root(x)] for x in ratio)) if ratio else None


def _root(x: Term | float) -> Term:
    return verbatim(elementwise.sqrt, (x,))


def _as_ratio(number: float) -> tuple[float, float] | None:
    if not 1 / _LARGEST <= number <= _LARGEST:
        return None
    ratio = Fraction(number).limit_denominator(_LARGEST)
    is_close = ratio.numerator <= _LARGEST and math.isclose(ratio, number, rel_tol=1e-15)
    return (float(ratio.numerator), float(ratio.denominator)) if is_close else None


def _quotient(above: Iterable[Term | float], below: Iterable[Term | float]) -> Term:
    """One product over another, each in its order and without ones."""
    top, bottom = _product(above), _product(below)
    return top if bottom.is_number(1) else verbatim(elementwise.divide, (top, bottom))


def _product(factors: Iterable[Term | float]) -> Term:
    terms = [x for x in map(term_of, factors) if not x.is_number(1)] or [term_of(1.0)]
    return functools.reduce(lambda *pair: verbatim(elementwise.multiply, pair), terms)
