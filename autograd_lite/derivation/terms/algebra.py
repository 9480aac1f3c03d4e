"""Rewrites of sums, products and choices: one sign, one number in front, no ones and no zeros."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...engine.operands import xp
from ...ops import elementwise
from ...reading.pieces import is_round
from .numbers import chained, closed_form
from .tree import NUMBER, SYMBOL, Term, rewrites, term_of, tidy, unspread, verbatim

_MOST_FACTORS = 16


@dataclass
class Product:
    """`top` / `bottom`, times each of the `factors` to its power."""

    top: float = 1.0
    bottom: float = 1.0
    factors: Counter[Term] = field(default_factory=Counter)

    def times(self, term: Term, power: int = 1) -> Product:
        pending = [(term, power)]
        budget = _MOST_FACTORS
        while pending:
            (term, power), budget = pending.pop(), budget - 1
            if term.op is NUMBER:
                self._scale(float(term.data), power)
            elif term.is_a("power") and term.args[1].is_number(2) and term.args[0].op is not NUMBER:
                self.factors[as_quantity(term.args[0])] += 2 * power
            elif budget > 0 and term.is_a("negative"):
                self.top = -self.top
                pending.append((term.args[0], power))
            elif budget > 0 and term.is_a("multiply", "divide"):
                second = power if term.is_a("multiply") else -power
                pending += [(term.args[1], second), (term.args[0], power)]
            else:
                self.factors[as_quantity(term)] += power
        return self

    def _scale(self, number: float, power: int) -> None:
        if number < 0:
            self.top, number = -self.top, -number
        if (
            not is_round(number)
            and (form := closed_form(number)) is not None
            and form.is_a("divide")
        ):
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
        if any(_is_setting(x) and power > 0 for x, power in factors):
            # lam / m * W
            front = [x for x in factors if _is_setting(x[0])]
            rest = [x for x in factors if not _is_setting(x[0])]
            term = _fraction(_fraction(top, bottom, front), 1.0, rest)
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
    above = chained([top, *(_raised(x, power) for x, power in factors if power > 0)])
    below = chained([bottom, *(_raised(x, -power) for x, power in factors if power < 0)])
    return above if below.is_number(1) else verbatim(elementwise.divide, (above, below))


def _reduced(top: float, bottom: float) -> tuple[float, float]:
    """1 / 2 for 2 / 4, 1 / 6 for 0.5 / 3, and 0.005 for 0.02 / 4."""
    if top == 0.5 and bottom > 1:
        top, bottom = 1.0, 2 * bottom
    if top.is_integer() and bottom.is_integer():
        common = math.gcd(int(top), int(bottom))
        return top / common, bottom / common
    quotient = _rounded(top / bottom)
    is_plain = quotient.is_integer() or (not top.is_integer() and is_round(quotient))
    return (quotient, 1.0) if is_plain else (top, bottom)


def _rounded(number: float) -> float:
    """0.3 for 0.1 · 3."""
    return float(f"{number:.15g}")


def _raised(base: Term, power: int) -> Term:
    if power == 2 and base.is_a("sqrt"):
        return as_quantity(base.args[0])
    return base if power == 1 else verbatim(elementwise.power, (base, float(power)))


def as_quantity(term: Term) -> Term:
    """`term` in floats: booleans cannot be negated, and small integers wrap around."""
    if term.dtype.kind == "f":
        return term
    return verbatim(elementwise.astype, (term,), {"dtype": np.dtype(float)})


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


def _are_whole(*terms: Term) -> bool:
    """Arithmetic on indices stays as it is."""
    return all(x.dtype.kind != "f" for x in terms)


@rewrites("multiply")
def _multiply(x: Term, y: Term) -> Term | None:
    if x.op is NUMBER and np.isfinite(x.data) and only_branch(y):
        return xp.where(y.args[0], x * y.args[1], x * y.args[2])  # type: ignore[no-any-return]
    return None if _are_whole(x, y) else Product().times(x).times(y).written()


@rewrites("absorbing_multiply")
def _absorbing_multiply(x: Term, y: Term) -> Term | None:
    return _multiply(x, y) if np.isfinite(x.data).all() and np.isfinite(y.data).all() else None


@rewrites("divide")
def _divide(x: Term, y: Term) -> Term:
    return Product().times(x).times(y, -1).written()


@rewrites("negative")
def _negative(x: Term) -> Term | None:
    return None if _are_whole(x) else Product(-1.0).times(x).written()


@rewrites("power")
def _power(x: Term, y: Term) -> Term | None:
    return x if y.is_number(1) else None


def _is_negative(term: Term) -> bool:
    return term.is_a("negative") or (term.op is NUMBER and term.data < 0)


@rewrites("add")
def _add(x: Term, y: Term) -> Any:
    if _are_whole(x, y):
        return None
    if x.is_number(0) or y.is_number(0):
        return as_quantity(y if x.is_number(0) else x)
    if x.op is NUMBER and y.op is NUMBER:
        return term_of(x.data + y.data)
    if x.is_a("where") and y.is_a("where") and x.args[0] is y.args[0]:
        return xp.where(x.args[0], x.args[1] + y.args[1], x.args[2] + y.args[2])
    if y.is_a("add", "subtract") and y.weight <= _MOST_FACTORS:
        return tidy(y.op, x + as_quantity(y.args[0]), y.args[1])
    return verbatim(elementwise.subtract, (x, -y)) if _is_negative(y) else None


@rewrites("subtract")
def _subtract(x: Term, y: Term) -> Any:
    is_plain = x.op is NUMBER and (y.op is NUMBER or x.is_number(0))
    return (
        x + -y if not _are_whole(x, y) and (is_plain or y.is_number(0) or _is_negative(y)) else None
    )


@rewrites("where")
def _where(condition: Term, x: Term, y: Term) -> Any:
    if condition.is_a("logical_not"):
        return xp.where(condition.args[0], y, x)
    if condition.op is NUMBER or x is y:
        return x if x is y or condition.data else y
    for position, branch in ((1, x), (2, y)):
        if branch.is_a("where") and branch.args[0] is condition:
            inner = branch.args[position]
            return xp.where(condition, *((inner, y) if position == 1 else (x, inner)))
    return None


def only_branch(term: Term) -> int | None:
    """In a `where` that is zero on one side, the position of the other."""
    if term.is_a("where"):
        for position in (1, 2):
            if unspread(term.args[3 - position]).is_number(0):
                return position
    return None


@rewrites("copy", "detach")
def _same(x: Term) -> Term:
    return x


@rewrites("tip")
def _tip(is_tip: Term, x: Term) -> Term:
    return x


@rewrites("item")
def _item(x: Term) -> Term | None:
    return None if x.shape else x


@rewrites("astype")
def _astype(x: Term, dtype: Any) -> Term | None:
    if x.op is NUMBER:
        return term_of(np.asarray(x.data).astype(float if np.dtype(dtype).kind == "f" else dtype))
    return x if x.dtype == dtype or x.dtype.kind == np.dtype(dtype).kind == "f" else None
