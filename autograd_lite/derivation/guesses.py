"""How plain data may have been computed from named data, out of the graph's sight.

Equal numbers are the only evidence, so the code says which of its terms were found here.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine.operands import xp
from .terms.rows import ONEHOT
from .terms.tree import Term, term_of

Form = Callable[..., Any]

_OF_ONE: tuple[Form, ...] = (
    lambda y: 1.0 - y,
    lambda y: 2.0 * y - 1.0,
    lambda y: y**2.0,
    lambda y: 1.0 / y,
    lambda y: xp.log(y),
    lambda y: xp.sqrt(y),
)
_OF_TWO: tuple[Form, ...] = operator.sub, lambda x, y: y - x, operator.add, operator.mul
_MOST_PAIRED = 8
_GLANCE = 16  # so many numbers are compared before the whole array is computed


@np.errstate(all="ignore")
def array_from(sources: Sequence[Term], data: Any) -> Term | None:
    """`data` in one obvious step from `sources`, unless several of them would do."""
    alike = [xp.reshape(x, shape=data.shape) for x in sources if x.lies_as(data.shape)]
    if data.dtype.kind == "b":
        found = [xp.logical_not(x) for x in alike if x.dtype.kind == "b"]
    else:
        found = _by_arithmetic([x.in_floats for x in alike], data)
    labels = (x for x in sources if data.ndim and x.shape == data.shape[:-1])
    found += [ONEHOT(y, count=data.shape[-1]) for y in labels]
    found = [x for x in found if _gives(x, data)]
    return found[0] if len(found) == 1 else None


def _gives(term: Term, data: Any) -> bool:
    return bool(np.array_equal(np.asarray(term.data).astype(data.dtype), data))


def _by_arithmetic(sources: Sequence[Term], data: Any) -> list[Term]:
    def first(forms: Sequence[Form], *operands: Term) -> list[Term]:
        starts = [np.asarray(x.data).flat[:_GLANCE] for x in operands]
        likely = (f for f in forms if np.allclose(f(*starts), data.flat[:_GLANCE], atol=1e-3))
        return [term for f in likely if _gives(term := f(*operands), data)][:1]

    found = [term for x in sources for term in first((*_OF_ONE, *_multiples(x, data)), x)]
    if found or len(sources) > _MOST_PAIRED:
        return found
    return [term for pair in itertools.combinations(sources, 2) for term in first(_OF_TWO, *pair)]


def _multiples(x: Term, data: Any) -> list[Form]:
    """-x, x / 255 or 0.1 * x. A mask's factor is often a count, and -x may be |x| by chance."""
    values = np.ravel(x.data)
    if not (values > 0).any():
        return []
    if len(np.unique(values[: _GLANCE**2])) < 3:
        return [operator.neg]
    largest = np.argmax(np.abs(values))
    ratio = data.flat[largest] / values[largest]
    factor, divisor = float(f"{ratio:.3g}"), float(f"{1 / ratio:.3g}")
    if not 0 < abs(ratio) < math.inf or factor == 1:
        return []
    return [lambda y: factor * y, lambda y: y / divisor]


def factor_from(rates: Sequence[Term], counts: Sequence[Term], number: float) -> Term | None:
    """`number` as lam, lam / m, 1 / m or 1 / √m, or half of one. 0.1 is not taken for 1 / m."""
    found = _quotient(rates, [term_of(1.0)], number)
    if found is None:
        found = _quotient(rates, counts, number)
    if found is None and float(f"{number:.2g}") != number:
        found = _quotient([term_of(1.0)], _with_roots(counts), number)
    return found


def divisor_from(rates: Sequence[Term], counts: Sequence[Term], number: float) -> Term | None:
    """`number` as keep, m or √m, or twice one."""
    found = _quotient([term_of(1.0)], [*rates, *_with_roots(counts)], 1 / number)
    return None if found is None else 1.0 / found


def _with_roots(counts: Sequence[Term]) -> list[Term]:
    return [*counts, *(xp.sqrt(x) for x in counts if not math.sqrt(x.data).is_integer())]


def _quotient(tops: Sequence[Term], bottoms: Sequence[Term], number: float) -> Term | None:
    """The one top / bottom, or else top / (2 * bottom), that gives `number`."""
    ratios, goal = [(x.data / y.data, x, y) for x in tops for y in bottoms], abs(number)
    for two in (1.0, 2.0):
        found = [x / y for own, x, y in ratios if math.isclose(own, goal * two, rel_tol=1e-15)]
        if found:
            return found[0] / math.copysign(two, number) if len(found) == 1 else None
    return None
