"""Functions that were written out in steps with no names, and whose rule a textbook gives whole."""

from __future__ import annotations

from typing import Any

from ..engine.operands import xp
from ..ops import TABLE, elementwise
from ..ops.table import NO_PARAMS
from .shadow import Shadow, computed, of_whole
from .terms import SYMBOL, Name, Term, defined, tidy
from .wholes import MEAN, VAR, Whole


def idiom(x: Shadow) -> Shadow | None:
    """`x` as a sigmoid or a normalisation, if it is the last step of one."""
    return _sigmoid(x) or _normalisation(x)


def _operands(x: Shadow, row: str) -> tuple[Shadow, ...]:
    """Those of `x`, if this row made it. A step that has a name keeps its own line."""
    is_open = x.op is TABLE[row] and x.data.op is not SYMBOL
    return x.inputs if is_open else ()


def _is_number(x: Shadow, number: float) -> bool:
    return not x.requires_grad and x.data.is_number(number)


def _sigmoid(x: Shadow) -> Shadow | None:
    """1 / (1 + exp(-z)), (1 + exp(-z)) ** -1 or exp(z) / (1 + exp(z))."""
    match _operands(x, "divide"), _operands(x, "power"):
        case (top, bottom), _:
            is_reciprocal = _is_number(top, 1)
        case _, (bottom, top) if _is_number(top, -1):
            is_reciprocal = True
        case _:
            return None
    rest = [part for part in _operands(bottom, "add") if not _is_number(part, 1)]
    if len(rest) != 1 or not (exponent := _operands(rest[0], "exp")):
        return None
    if is_reciprocal:
        z = _operands(exponent[0], "negative") or (
            computed(elementwise.negative, exponent, NO_PARAMS),
        )
        return computed(elementwise.sigmoid, z, NO_PARAMS)
    is_share = _operands(top, "exp") == exponent
    return computed(elementwise.sigmoid, exponent, NO_PARAMS) if is_share else None


def _normalisation(x: Shadow) -> Shadow | None:
    """centred / deviation, or centred * (gain / deviation)."""
    if quotient := _operands(x, "divide"):
        return _standardised(*quotient)
    if (factors := _operands(x, "multiply")) and (quotient := _operands(factors[1], "divide")):
        gain, deviation = quotient
        if (xhat := _standardised(factors[0], deviation)) is not None:
            return computed(elementwise.multiply, [xhat, gain], NO_PARAMS)
    return None


def _standardised(centred: Shadow, deviation: Shadow) -> Shadow | None:
    difference, root = _operands(centred, "subtract"), _operands(deviation, "sqrt")
    if not difference or not root or not (padded := _operands(root[0], "add")):
        return None
    (x, mean), (variance, eps) = difference, padded
    if mean.data.op is not MEAN or mean.inputs != (x,) or eps.requires_grad or eps.data.shape:
        return None
    over = mean.data.params
    is_aligned = over["keepdims"] or over["axis"] == tuple(range(len(over["axis"])))
    if not is_aligned or not _is_variance(variance, centred, over):
        return None
    std = defined(Name("std"), xp.sqrt(tidy(VAR, x.data, **over, ddof=0) + eps.data))

    def rule(g: Term, xhat: Term) -> Any:
        return (g - tidy(MEAN, g, **over) - xhat * tidy(MEAN, g * xhat, **over)) / std

    whole = Whole(defined(Name("xhat"), centred.data / std), [(x.data, rule)])
    if (xhat := of_whole("standardise", whole, [x])) is not None:
        xhat.is_shown = True
    return xhat


def _is_variance(x: Shadow, centred: Shadow, over: Any) -> bool:
    if x.data.op is VAR:
        return x.inputs == centred.inputs[:1] and x.data.params == {**over, "ddof": 0}
    if x.data.op is not MEAN or x.data.params != over or len(x.inputs) != 1:
        return False
    if power := _operands(x.inputs[0], "power"):
        return power[0] is centred and _is_number(power[1], 2)
    return _operands(x.inputs[0], "multiply") == (centred, centred)
