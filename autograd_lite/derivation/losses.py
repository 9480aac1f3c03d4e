"""The best-known line of the subject: a cross-entropy's gradient by the logits is p − y.

However the loss was spelled, its gradient is a formula in the logits z and the targets y. Where
that is a fixed multiple of p − y on random numbers, it is written so.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ..engine.operands import xp
from ..ops import shapes
from ..ops.table import quietly
from ..reading import behind
from .probes import TOLERANCE, agree, is_guard, is_passable, probed
from .shadow import Shadow
from .terms.rows import ONEHOT, SOFTMAX
from .terms.tree import ARRAY, NUMBER, SYMBOL, Name, Term, defined, term_of, verbatim

_MOST_TERMS = 80
_MOST_ARRAYS, _MOST_NUMBERS = 3, 5  # the targets, a shift and a mask; named factors
_LINKS = ("exp", "sigmoid", "tanh", "softmax", "logsumexp")
_AFTER_LOGITS = ("exp", "sigmoid", "logaddexp", "softmax", "log_softmax", "logsumexp")
_FURTHEST = 4
_DIVISORS = 10**7  # the largest count that a mean is over


class Errors:
    def __init__(self, shadows: Collection[Shadow]) -> None:
        self._named = {x.data: x for x in shadows if x.inputs and x.data is not x.formula}
        # Logits lie a few steps before an exponential, as in exp(-abs(z)).
        self._logits: set[Shadow] = set()
        nearest = {x for x in shadows if x.op.name in _AFTER_LOGITS}
        for _ in range(_FURTHEST):
            self._logits |= (nearest := {y for x in nearest for y in x.inputs})

    def shorter(self, z: Shadow, name: Name, shares: Sequence[Term]) -> Term | None:
        """The gradient `name` of `z`, if its `shares`, or some of them, are a multiple of p − y."""
        if z not in self._logits or not z.data.size or not shares:
            return None
        named = {x: [own.formula] if own.born > z.born else [] for x, own in self._named.items()}
        every = range(len(shares))
        for count in range(len(shares), 0, -1) if len(shares) < 4 else [len(shares)]:
            for some in itertools.combinations(every, count):
                g = sum((shares[i] for i in some[1:]), shares[some[0]])
                if g.weight and (error := _Formula(z.data, g, named).as_error(name)) is not None:
                    return sum((shares[i] for i in every if i not in some), error)
        return None


class _Formula:
    """A gradient of `z`, written out as far as `z` and the data, which are `free`.

    Each of the `named` nodes has its formula, if it comes later than `z`, and else nothing.
    """

    def __init__(self, z: Term, g: Term, named: Mapping[Term, list[Term]]) -> None:
        self._z, self._g, self._named = z, g, named
        self._terms = terms = behind([g], self._parts, _MOST_TERMS)
        self._free = [x for x in terms if x.op is SYMBOL and x is not z and not self._parts(x)]
        self._moving = {z}
        for x in terms:
            if not self._moving.isdisjoint(self._parts(x)):
                self._moving.add(x)

    def _parts(self, x: Term) -> Sequence[Term]:
        return () if x is self._z else self._named.get(x, x.args)

    def as_error(self, name: Name) -> Term | None:
        steps = [x for x in self._terms if x.op is not SYMBOL and self._parts(x)]
        if (
            len(self._terms) > _MOST_TERMS
            or not any(x.is_a(*_LINKS) and x in self._moving for x in steps)
            or not all(is_passable(x.op) for x in steps)
            or sum(x.size > 1 for x in self._free) > _MOST_ARRAYS
            or any(x.op is NUMBER and is_guard(x.data) for x in self._terms)
        ):
            return None
        for (axes, p), y in itertools.product(self._links(), self._targets()):
            if (found := self._in(axes, p, y.in_floats)) is not None:
                error, fact = found
                name.since = (y, fact) if fact else None
                return error
        return None

    def _links(self) -> Iterator[tuple[tuple[int, ...], Term]]:
        """A sigmoid, which has no axes, and each softmax, by the user's name if there is one."""
        z = self._z
        helpers = [x for x in self._terms if x.is_defined and not x.name.variable.of]
        alike = [x for x in (*filter(self._named.get, self._named), *helpers) if x.lies_as(z.shape)]
        for over in ((), *((i,) for i in reversed(range(z.ndim)) if z.shape[i] > 1)):
            p = SOFTMAX(z, axis=over) if over else xp.sigmoid(z)
            own = (x for x in alike if agree(np.reshape(x.data, z.shape), p.data))
            yield over, xp.reshape(next(own, defined(Name("p"), p)), shape=z.shape)

    def _targets(self) -> Iterator[Term]:
        """The places that are picked, and what has the shape of `z` and does not come of it."""
        z, terms = self._z, [x for x in self._terms if x.op is not NUMBER]
        for x in (x for x in terms if x.is_a("scatter") and x.shape == z.shape):
            yield defined(Name("onehot"), _picked(x))
        fixed = (x for x in terms if x not in self._moving and x.lies_as(z.shape))
        for x in sorted(fixed, key=lambda x: x.op is not SYMBOL)[:4]:
            yield xp.reshape(x, shape=z.shape)

    def _in(self, axes: tuple[int, ...], p: Term, y: Term) -> tuple[Term, str] | None:
        """The gradient as a multiple of p − y, and what that takes for granted of y."""
        mass = y.sum(axes, keepdims=len(axes) < y.ndim) if axes else term_of(1.0)
        if _ratio(self._g.data, (p * mass - y).data, 1e-3) is None and np.any(self._g.data):
            return None
        if (factor := self._factor(p * mass - y)) is None:
            is_binary = not axes and np.isin(y.data, (0, 1)).all()
            factor = self._factor(p - y, is_binary=True) if is_binary else None
            return None if factor is None else (factor * (p - y), "is 0 or 1")
        if not axes or not np.allclose(mass.data, 1):
            return factor * (p * mass - y), ""
        is_certain = any(x.is_a("onehot", "scatter") for x in behind([y]))
        along = f" along axis {axes[0]}" if y.ndim > 1 else ""
        return factor * (p - y), "" if is_certain else f"sums to 1{along}"

    def _factor(self, error: Term, *, is_binary: bool = False) -> Any:
        """The gradient over `error`, if that is a fraction times or over some named numbers."""
        z, read = self._z, set(behind([error], self._parts))
        steps = [x for x in behind([self._g, error], self._parts) if self._parts(x)]
        # Integers that are not the targets are indices, and stay.
        indexed = (x for x in steps if x.op is ONEHOT or "key" in x.params)
        indices = set(behind(y for x in indexed for y in x.args[x.op is not ONEHOT :]))
        free = [x for x in self._free if x not in indices and x.dtype.kind in "fbiu"]
        numbers = [x for x in free if not x.shape and x not in read]

        def draw(rng: np.random.Generator) -> dict[Any, Any]:
            drawn = {x: rng.random(x.shape) for x in free}
            for x in (x for x in free if x.shape or x in read):
                if is_binary or (x.dtype.kind == "b" and not x.lies_as(z.shape)):
                    drawn[x] = (drawn[x] < 0.5).astype(x.dtype)
            return drawn | {z: rng.normal(size=z.shape)}

        runs = probed(steps, self._parts, draw, error.size)
        found = [run.get(self._g, self._g.data) for run in runs]
        for powers in itertools.product((0, 1, -1), repeat=len(numbers[:_MOST_NUMBERS])):
            pairs = list(zip(numbers, powers, strict=False))
            scaled = [run[error] * math.prod(run[x] ** n for x, n in pairs) for run in runs]
            if (ratio := _ratio(found, scaled, TOLERANCE * 100)) is not None:
                top, bottom = Fraction(ratio).limit_denominator(_DIVISORS).as_integer_ratio()
                is_plain = math.isclose(top / bottom, ratio, rel_tol=1e-12) and abs(top) <= 1000
                named = (x if n > 0 else 1.0 / x for x, n in pairs if n)
                return math.prod(named, start=term_of(float(top))) / bottom if is_plain else None
        return None


def _picked(scatter: Term) -> Term:
    """Ones at the places where `scatter` puts something."""
    (_, *arrays), shape = scatter.args, scatter.shape
    if [x.shape for x in arrays] == [shape[:1]] * len(shape) == [shape[:1]] * 2:
        rows, labels = arrays
        counts = rows.op is ARRAY and np.array_equal(rows.data, np.arange(shape[0]))
        if counts and np.min(labels.data) >= 0:
            return ONEHOT(labels, count=shape[1])
    return verbatim(shapes.scatter, (1.0, *arrays), scatter.params)


def _ratio(top: Any, bottom: Any, tolerance: float) -> float | None:
    """The number that `bottom` times gives `top`, if there is one."""
    top, bottom = np.ravel(top), np.ravel(bottom)
    ratio = float(quietly(np.divide, np.vdot(top, bottom), np.vdot(bottom, bottom)))
    is_fit = math.isfinite(ratio) and ratio and agree(top / ratio, bottom, tolerance)
    return ratio if is_fit else None
