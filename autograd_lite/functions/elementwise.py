"""Functions of each element: one for every elementwise row of the table, and compositions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..operand import apply, as_operand, xp
from ..ops import TABLE, Elementwise
from ..ops.table import PYTHON_NUMBERS
from ..recording import example_of
from ..variable import data_of
from .registry import implements


def _function(op: Elementwise) -> Callable[..., Any]:
    def unary(x: Any, /) -> Any:
        return apply(op, as_operand(x))

    def binary(x1: Any, x2: Any, /) -> Any:
        return apply(op, as_operand(x1), as_operand(x2))

    ufunc = getattr(np, op.name, None)
    ufuncs = [ufunc] if isinstance(ufunc, np.ufunc) else []
    function: Callable[..., Any] = (
        unary if (ufuncs[0].nin if ufuncs else len(op.rules)) == 1 else binary
    )
    function.__name__ = function.__qualname__ = op.name
    function.__module__ = "autograd_lite"
    function.__doc__ = f"The {op.name} of each element, for numbers, arrays and nodes."
    return implements(*ufuncs, method=op.public)(function)


# Comparisons have no rules and no public name, but NumPy's ufuncs for them still come to us.
_FUNCTIONS = {
    op: _function(op)
    for op in TABLE.values()
    if isinstance(op, Elementwise) and (op.public or not op.rules)
}
ROWS = {op.name: function for op, function in _FUNCTIONS.items() if op.public}


@implements(np.where)
def where(condition: Any, x: Any, y: Any, /) -> Any:
    """`x` where `condition` holds, else `y`. The other branch gets exactly zero gradient."""
    condition = data_of(as_operand(condition))
    example = example_of(condition)
    if type(example) is not bool and (type(example) in PYTHON_NUMBERS or example.dtype != bool):
        condition = xp.not_equal(condition, 0)
    return xp.where(condition, as_operand(x), as_operand(y))
