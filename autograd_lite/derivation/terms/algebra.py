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
from .numbers import closed_form, quotient
from .tree import NUMBER, REWRITES, SYMBOL, Term, rewrites, term_of, tidy, unspread, verbatim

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
    return quotient(above, [bottom, *(_raised(x, -power) for x, power in factors if power < 0)])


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
        return as_quantity(base.args[0])
    return base if power == 1 else verbatim(elementwise.power, (base, float(power)))


def as_quantity(term: Term) -> Term:
    """`term` in floats: booleans cannot be negated, and small integers wrap around."""
    if term.dtype.kind == "f":
        return term
    return verbatim(elementwise.astype, (term,), {"dtype": np.dtype(float)})


def cast_like(term: Term, data: Any) -> Term:
    """`term` in floats, if the `data` that it stands for is."""
    return as_quantity(term) if np.result_type(data).kind == "f" else term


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


def is_finite(*terms: Term) -> bool:
    return all(np.isfinite(x.data).all() for x in terms)


def _are_whole(*terms: Term) -> bool:
    """Arithmetic on indices stays as it is."""
    return all(x.dtype.kind != "f" for x in terms)


@rewrites
def _multiply(x: Term, y: Term) -> Any:
    if x.op is NUMBER and np.isfinite(x.data) and only_branch(y):
        return xp.where(y.args[0], x * y.args[1], x * y.args[2])
    return None if _are_whole(x, y) else Product().times(x).times(y).written()


def _is_negative(term: Term) -> bool:
    return term.is_a("negative") or (term.op is NUMBER and term.data < 0)


@rewrites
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


@rewrites
def _subtract(x: Term, y: Term) -> Any:
    is_plain = x.op is NUMBER and (y.op is NUMBER or x.is_number(0))
    is_sum = is_plain or y.is_number(0) or _is_negative(y)
    return x + -y if is_sum and not _are_whole(x, y) else None


@rewrites
def _where(condition: Term, x: Term, y: Term) -> Any:
    if condition.is_a("logical_not"):
        return xp.where(condition.args[0], y, x)
    if condition.op is NUMBER or x is y:
        return x if x is y or condition.data else y
    if x.is_a("where") and x.args[0] is condition:
        return xp.where(condition, x.args[1], y)
    is_nested = y.is_a("where") and y.args[0] is condition
    return xp.where(condition, x, y.args[2]) if is_nested else None


def only_branch(term: Term) -> int | None:
    """In a `where` that is zero on one side, the position of the other."""
    sides = (1, 2) if term.is_a("where") else ()
    return next((i for i in sides if unspread(term.args[3 - i]).is_number(0)), None)


@rewrites
def _astype(x: Term, dtype: Any) -> Term | None:
    if x.op is NUMBER:
        return term_of(np.asarray(x.data).astype(float if np.dtype(dtype).kind == "f" else dtype))
    return x if x.dtype == dtype or x.dtype.kind == np.dtype(dtype).kind == "f" else None


REWRITES.update(
    divide=lambda x, y: Product().times(x).times(y, -1).written(),
    negative=lambda x: None if _are_whole(x) else Product(-1.0).times(x).written(),
    power=lambda x, y: x if y.is_number(1) else None,
    absorbing_multiply=lambda x, y: x * y if is_finite(x, y) else None,
    item=lambda x: None if x.shape else x,
    **dict.fromkeys(("copy", "detach", "tip"), lambda *args: args[-1]),
)
