"""Functions of each element: one for every elementwise row of the table, and compositions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.operands import apply, as_operand, xp
from ..engine.plain import is_concrete, require
from ..engine.realness import NotReal, retried
from ..engine.variable import Variable, data_of
from ..ops import TABLE, Elementwise
from .registry import implements, register


def _function(op: Elementwise) -> Callable[..., Any]:
    def unary(x: Any, /) -> Any:
        try:
            return apply(op, as_operand(x))
        except NotReal:
            return retried(op.name, (x,), {})

    def binary(x1: Any, x2: Any, /) -> Any:
        try:
            return apply(op, as_operand(x1), as_operand(x2))
        except NotReal:
            return retried(op.name, (x1, x2), {})

    ufunc = getattr(np, op.name, None)
    ufuncs = [ufunc] if isinstance(ufunc, np.ufunc) else []
    function: Callable[..., Any] = (
        unary if (ufuncs[0].nin if ufuncs else len(op.rules)) == 1 else binary
    )
    function.__name__ = function.__qualname__ = op.name
    function.__module__ = "autograd_lite"
    function.__doc__ = f"The {op.name} of each element, for numbers, arrays and nodes."
    return register(function, *ufuncs, method=op.public)


# Comparisons have no rules and no public name, but NumPy's ufuncs for them still come to us.
_FUNCTIONS = {
    op: _function(op)
    for op in TABLE.values()
    if isinstance(op, Elementwise) and (op.public or not op.rules)
}
ROWS = {op.name: function for op, function in _FUNCTIONS.items() if op.public}


@implements()
def where(condition: Any, x: Any, y: Any, /) -> Any:
    """`x` where `condition` holds, else `y`. The other branch gets exactly zero gradient."""
    condition = data_of(as_operand(condition))
    if condition.__class__ is int:
        require(
            (condition != -1) & (condition != -2),
            "where got the condition -1 or -2, which is what ~ makes of a Python boolean. "
            "Write np.logical_not(x > 0) in place of ~(x > 0).",
            TypeError,
        )
    if np.result_type(condition).kind != "b":
        condition = xp.not_equal(condition, 0)
    return xp.where(condition, as_operand(x), as_operand(y))


def _numpys_where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    return np.nonzero(condition) if x is None and y is None else where(condition, x, y)


register(_numpys_where, np.where)


@implements(np.square, method=True)
def square(x: Any, /) -> Any:
    """Each element times itself."""
    x = as_operand(x)
    return xp.multiply(x, x)


@implements(np.reciprocal, method=True)
def reciprocal(x: Any, /) -> Any:
    """One over each element."""
    return xp.divide(1.0, as_operand(x))


@implements(np.clip, method=True)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    """`a` held between two bounds, of which either may be None. A tie shares the gradient."""
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise ValueError("clip got one bound twice. Pass a_min and a_max, or min and max.")
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = as_operand(a)
    if not isinstance(a, Variable) and (dtype := np.result_type(a)).kind in "iu":
        # A bound that these integers cannot hold leaves them all as they are.
        low = None if type(low) is int and low < np.iinfo(dtype).min else low
        high = None if type(high) is int and high > np.iinfo(dtype).max else high
    if low is not None:
        a = xp.maximum(a, as_operand(low))
    if high is not None:
        a = xp.minimum(a, as_operand(high))
    return xp.copy(a) if low is None and high is None else a


@implements(method=True)
def softplus(x: Any, /) -> Any:
    """log(1 + eˣ), without overflow."""
    return xp.logaddexp(as_operand(x), 0.0)


@implements(method=True)
def leaky_relu(x: Any, /, negative_slope: Any = 0.01) -> Any:
    """x where x > 0, else `negative_slope` · x."""
    x = as_operand(x)
    return xp.where(xp.greater(x, 0.0), x, xp.multiply(as_operand(negative_slope), x))


@implements(method=True)
def elu(x: Any, /, alpha: Any = 1.0) -> Any:
    """x where x > 0, else `alpha` · (eˣ − 1)."""
    x = as_operand(x)
    return xp.where(xp.greater(x, 0.0), x, xp.multiply(as_operand(alpha), xp.expm1(x)))


@implements(method=True)
def gelu(x: Any, /) -> Any:
    """x · Φ(x), with the exact normal distribution function Φ."""
    x = as_operand(x)
    return _gated(x, normal_cdf(x))


@implements(method=True)
def silu(x: Any, /) -> Any:
    """x · σ(x)."""
    x = as_operand(x)
    return _gated(x, xp.sigmoid(x))


def normal_cdf(x: Any) -> Any:
    # 1 + erf would round to 0 in the lower tail.
    return 0.5 * xp.erfc(xp.multiply(x, -math.sqrt(0.5)))


def _gated(x: Any, gate: Any) -> Any:
    """x · gate, for a gate that rises from 0 to 1. At ±∞ the product would meet 0 · ∞."""
    if is_concrete(endless := xp.isinf(x)) and not np.any(endless):
        return xp.multiply(x, gate)
    return xp.where(endless, xp.relu(x), xp.multiply(x, gate))
