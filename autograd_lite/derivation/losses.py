"""The best-known line of the subject: a cross-entropy's gradient by the logits is p − y.

However the loss was spelled, its gradient is a formula in the logits z and the targets y. Where
that is a fixed multiple of p − y on random numbers, it is written so.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np

from ..engine.operands import xp
from ..ops import elementwise, shapes
from ..ops.table import quietly
from .probes import TOLERANCE, agree, is_guard, is_passable, probed
from .shadow import Shadow
from .terms import (
    ARRAY,
    NUMBER,
    SYMBOL,
    Name,
    Term,
    as_quantity,
    behind,
    defined,
    term_of,
    verbatim,
)
from .terms.layout import without_ones
from .terms.rows import LOGSUMEXP, ONEHOT, SOFTMAX

_MOST_TERMS = 80
_MOST_ARRAYS = 3  # the targets, a shift and a mask
_LINKS = (elementwise.exp, elementwise.sigmoid, elementwise.tanh, SOFTMAX, LOGSUMEXP)
_AFTER_LOGITS = ("exp", "sigmoid", "logaddexp", "softmax", "log_softmax", "logsumexp")
_FURTHEST = 4
_DIVISORS = 10**7  # the largest count that a mean is over


class _TooLong(Exception):
    pass


class Errors:
    """`conditions` has what a shorter gradient takes for granted of the targets, by its name."""

    def __init__(
        self, shadows: Collection[Shadow], conditions: dict[Name, tuple[Term, str]]
    ) -> None:
        self._conditions = conditions
        self._named = {x.data: x for x in shadows if x.inputs and x.data is not x.formula}
        # Logits lie a few steps before an exponential, as in exp(-abs(z)).
        self._logits: set[Shadow] = set()
        nearest = {x for x in shadows if x.op.name in _AFTER_LOGITS}
        for _ in range(_FURTHEST):
            self._logits |= (nearest := {y for x in nearest for y in x.inputs})

    def shorter(self, z: Shadow, name: Name, g: Term, shares: Sequence[Term]) -> Term | None:
        """`g`, the gradient `name` of `z`, if it or one of its `shares` is a multiple of p − y."""
        if z not in self._logits or not z.data.size or not g.weight:
            return None
        if (error := self._error(z, name, g)) is not None:
            return error
        for share in shares if 1 < len(set(shares)) == len(shares) < 4 else ():
            if (error := self._error(z, name, share)) is not None:
                return sum((x for x in shares if x is not share), error)
        return None

    def _error(self, z: Shadow, name: Name, g: Term) -> Term | None:
        with suppress(_TooLong):
            formula = _Formula(z, g, self._named)
            for axes, p in formula.links() if formula.is_likely else ():
                for y in formula.targets():
                    if (found := formula.as_error(axes, p, y)) is not None:
                        return self._accepted(name, g, y, *found)
        return None

    def _accepted(self, name: Name, g: Term, y: Term, error: Term, fact: str) -> Term | None:
        """A formula that is as short already, as those of our own losses are, stays."""
        symbols = (x for x in behind([g], _inline) if x.op is SYMBOL)
        if error is g or (error.weight > g.weight and not any(x.name.variable.of for x in symbols)):
            return None
        if fact:
            self._conditions[name] = y, fact
        return error


def _inline(term: Term) -> Sequence[Term]:
    return () if term.op is SYMBOL else term.args


class _Formula:
    """A gradient of `z`, written out as far as `z` and the data, which are `free`."""

    def __init__(self, z: Shadow, g: Term, named: dict[Term, Shadow]) -> None:
        self._z, self._g, self._named = z, g, named
        self._parts: dict[Term, Sequence[Term]] = {}
        self._terms: list[Term] = behind([g], self._parts_of)
        self._free = [x for x in self._terms if x.op is SYMBOL and not self._parts[x]]
        self._free = [x for x in self._free if x is not z.data and x.dtype.kind in "fbiu"]
        self._moving = {z.data}
        for x in self._terms:
            self._moving.update([x] * (not self._moving.isdisjoint(self._parts[x])))
        self.is_likely = (
            any(x.op in _LINKS and x in self._moving and self._parts[x] for x in self._terms)
            and sum(x.size > 1 for x in self._free) <= _MOST_ARRAYS
            and not any(x.op is NUMBER and is_guard(x.data) for x in self._terms)
        )

    def _parts_of(self, x: Term) -> Sequence[Term]:
        parts: Sequence[Term] = () if x is self._z.data else x.args
        if x is not self._z.data and (shadow := self._named.get(x)) is not None:
            parts = [shadow.formula] if shadow.born > self._z.born else ()
        is_step = bool(parts) and x.op is not SYMBOL
        if len(self._parts) > _MOST_TERMS or (is_step and not is_passable(x.op)):
            raise _TooLong
        self._parts[x] = parts
        return parts

    def links(self) -> Iterator[tuple[tuple[int, ...], Term]]:
        """A sigmoid, which has no axes, and each softmax, by the user's name if there is one."""
        z = self._z.data
        axes = [(i,) for i, size in enumerate(z.shape) if size > 1]
        named = [x for x, own in self._named.items() if own.born > self._z.born]
        helpers = [x for x in self._terms if x.op is SYMBOL and x.args and not x.name.variable.of]
        alike = [x for x in (*named, *helpers) if _lies_as(x, z)]
        for over in ((), *axes[::-1]):
            p = verbatim(SOFTMAX, [z], {"axis": over}) if over else xp.sigmoid(z)
            own = (x for x in alike if agree(np.reshape(x.data, z.shape), p.data))
            yield over, xp.reshape(next(own, defined(Name("p"), p)), shape=z.shape)

    def targets(self) -> Iterator[Term]:
        """The places that are picked, and what has the shape of `z` and does not come of it."""
        z, moving = self._z.data, self._moving
        fixed = [
            x for x in self._terms if x not in moving and _lies_as(x, z) and x.op is not NUMBER
        ]
        for x in (x for x in self._terms if x.is_a("scatter") and x.shape == z.shape):
            yield defined(Name("onehot"), _picked(x))
        for x in sorted(fixed, key=lambda x: x.op is not SYMBOL)[:4]:
            yield xp.reshape(x, shape=z.shape)

    def as_error(self, axes: tuple[int, ...], p: Term, y: Term) -> tuple[Term, str] | None:
        """The gradient as a multiple of p − y, and what that takes for granted of y."""
        y = as_quantity(y)
        mass = y.sum(axes, keepdims=len(axes) < y.ndim) if axes else term_of(1.0)
        if _ratio(self._g.data, (p * mass - y).data, 1e-3) is None and np.any(self._g.data):
            return None
        if (factor := self._factor(p * mass - y)) is None:
            if axes or not np.isin(y.data, (0, 1)).all():
                return None
            factor = self._factor(p - y, is_binary=True)
            return None if factor is None else (factor * (p - y), "is 0 or 1")
        if not axes or not np.allclose(mass.data, 1):
            return factor * (p * mass - y), ""
        is_certain = any(x.op is ONEHOT or x.is_a("scatter") for x in behind([y]))
        along = f" along axis {axes[0]}" if y.ndim > 1 else ""
        return factor * (p - y), "" if is_certain else f"sums to 1{along}"

    def _factor(self, error: Term, *, is_binary: bool = False) -> Any:
        """The gradient over `error`, if that is a fraction times powers of some named numbers."""
        steps = [x for x in behind([self._g, error], self._parts_again) if self._parts[x]]
        read = set(behind([error], self._parts_again))
        settings = [x for x in self._free if not x.shape and x not in read]

        def ratio(doubled: Term | None = None) -> float | None:
            draw = functools.partial(self._drawn, settings, doubled, is_binary)
            runs = probed(steps, self._parts.__getitem__, draw, error.size)
            top, bottom = ([run.get(x, x.data) for run in runs] for x in (self._g, error))
            return _ratio(top, bottom, TOLERANCE * 100) if runs else None

        if (number := ratio()) is None:
            return None
        factor: Any = term_of(1.0)
        for x in settings:
            power = math.log2(abs((ratio(x) or 0) / number) or 3)
            if not math.isclose(power, round(power), abs_tol=1e-9) or abs(power) > 1.5:
                return None
            factor = (factor, factor * x, factor / x)[round(power)]
        number /= factor.data
        fraction = Fraction(number).limit_denominator(_DIVISORS)
        if not math.isclose(fraction, number, rel_tol=1e-12) or abs(fraction.numerator) > 1000:
            return None
        return float(fraction.numerator) * factor / float(fraction.denominator)

    def _parts_again(self, x: Term) -> Sequence[Term]:
        return self._parts[x] if x in self._parts else self._parts_of(x)

    def _drawn(
        self,
        settings: Sequence[Term],
        doubled: Term | None,
        is_binary: bool,
        rng: np.random.Generator,
    ) -> dict[Any, Any]:
        """Integers that are not the targets are indices, and stay."""
        z = self._z.data
        numbers: dict[Term, Any] = {x: x.data * (1.0 + (x is doubled)) for x in settings}
        indices = {
            y
            for x in self._parts
            if x.op is ONEHOT or "key" in x.params
            for y in x.args[x.op is not ONEHOT :]
        }
        indices = set(behind(indices))
        for x in (x for x in self._free if x not in numbers and x not in indices):
            drawn = rng.random(x.shape)
            is_mask = is_binary or (x.dtype.kind == "b" and not _lies_as(x, z))
            numbers[x] = (drawn < 0.5).astype(x.dtype) if is_mask else drawn
        return numbers | {z: rng.normal(size=z.shape)}


def _lies_as(x: Term, z: Term) -> bool:
    return without_ones(x.shape) == without_ones(z.shape)


def _picked(scatter: Term) -> Term:
    """Ones at the places where `scatter` puts something."""
    (_, *arrays), key, shape = scatter.args, scatter.params["key"], scatter.shape
    if [x.shape for x in arrays] == [shape[:1]] * len(shape) == [shape[:1]] * 2:
        rows, labels = arrays
        counts = rows.op is ARRAY and np.array_equal(rows.data, np.arange(shape[0]))
        if counts and np.min(labels.data) >= 0:
            return verbatim(ONEHOT, [labels], {"count": shape[1]})
    return verbatim(shapes.scatter, (1.0, *arrays), {"key": key, "shape": shape})


def _ratio(top: Any, bottom: Any, tolerance: float) -> float | None:
    """The number that `bottom` times gives `top`, if there is one."""
    top, bottom = np.ravel(top), np.ravel(bottom)
    ratio = float(quietly(np.divide, np.vdot(top, bottom), np.vdot(bottom, bottom)))
    is_fit = math.isfinite(ratio) and ratio and agree(top / ratio, bottom, tolerance)
    return ratio if is_fit else None
