"""Running a few steps again on random numbers, to see which function they are.

Two smooth functions that agree at random points agree everywhere. So a probe passes only through
rows that are known to be smooth, and through kinks of which it has seen both sides.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..ops import Elementwise, Kind, Op
from ..ops.table import shape_of
from .terms.tree import SYMBOL, Row

_SMOOTH = {
    *("multiply", "divide", "power", "sqrt", "exp", "exp2", "expm1", "log", "log1p", "log2"),
    *("log10", "logaddexp", "sinh", "cosh", "tanh", "sigmoid", "max", "min", "detach"),
    *("softmax", "log softmax", "logsumexp", "mean", "onehot"),
}
_KINKS = {"maximum", "minimum", "relu", "abs", "sign", "step"}
_ENOUGH, _MOST_PROBES = 24, 12  # numbers in all, and probes
_TINY = 1e-6  # a smaller number that is added, as in log(p + 1e-12), might pass for rounding
TOLERANCE = 1e-11


def is_passable(op: Op) -> bool:
    is_known = (op.is_listed or type(op) is Row) and (op.name in _SMOOTH or op.name in _KINKS)
    is_test = op.is_listed and not op.rules and op.is_pure
    return op.linear or op.kind is Kind.PRODUCT or is_known or is_test


def is_guard(data: Any) -> bool:
    return not shape_of(data) and 0 < abs(data) < _TINY


@np.errstate(all="ignore")
def agree(found: Any, expected: Any, tolerance: float = 1e-4) -> bool:
    """By default, as far as float32 can tell."""
    is_alike = np.shape(found) == np.shape(expected)
    return is_alike and np.allclose(found, expected, tolerance, tolerance / 10, equal_nan=True)


def _computed(x: Any, args: Sequence[Any]) -> Any:
    """A symbol is its definition. Floats stay float64."""
    if x.op.kind is Kind.COPY and np.result_type(x.data).kind == "f":
        return np.asarray(args[0], float).reshape(shape_of(x.data))
    return args[0] if x.op is SYMBOL else x.op.compute(args, x.params)


def probed(
    steps: Sequence[Any],
    inputs_of: Callable[[Any], Iterable[Any]],
    draw: Callable[[np.random.Generator], dict[Any, Any]],
    size: int,
) -> list[dict[Any, Any]]:
    """The numbers of the `steps`, which are nodes or terms, for several `draw`s of what they read.

    Whatever is not drawn keeps its data. The list is empty if some kink showed only one side.
    """
    rng, found = np.random.default_rng(0), []
    sides: dict[Any, set[bool]] = defaultdict(set)
    for _ in range(min(max(_ENOUGH // max(size, 1), 2), _MOST_PROBES)):
        numbers = draw(rng)
        for x in (x for x in steps if x not in numbers):
            args = [numbers.get(y, y.data) for y in inputs_of(x)]
            try:
                numbers[x] = _computed(x, args)
            except (TypeError, ValueError, IndexError):  # a row for integers has met floats
                return []
            is_test = isinstance(x.op, Elementwise) and not x.op.rules
            if x.op.name in _KINKS:
                sides[x].update(np.ravel(np.greater(args[0], args[1] if args[1:] else 0)).tolist())
            elif is_test and any(y in numbers for y in inputs_of(x)):
                sides[x].update(np.ravel(numbers[x]).tolist())
        found.append(numbers)
    return found if all(len(seen) > 1 for seen in sides.values()) else []
