"""Elementwise operations as instructions.

A row of the table needs no entry here: it calls its `libm` function, or else runs through NumPy.
"""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...ops import TABLE, Elementwise
from ...ops.table import PYTHON_NUMBERS
from ..program import CONSTANT, Step
from . import vector_maths
from .ir import BOOL, FLOAT64, INT, DType, Vector, is_supported

Emitter = Callable[..., Vector]


class Operation(NamedTuple):
    """An elementwise operation, with the dtypes to which its operands are cast first."""

    name: str
    dtypes: tuple[DType, ...]

    def emit(self, *operands: Vector) -> Vector:
        args = [x.cast(dtype) for x, dtype in zip(operands, self.dtypes, strict=True)]
        if self.name in _RELATIONS:
            return args[0].test(_RELATIONS[self.name], args[1])
        if emitter := _ARITHMETIC.get(self.name) or _OTHERS.get(self.name):
            return emitter(*args)
        return _function(self.name, *args)


def copying(dtype: DType) -> Operation:
    return Operation("copy", (dtype,))


def _function(name: str, *args: Vector) -> Vector:
    """Our vector code, or the C library's for each lane. For one lane, that is the quicker."""
    writer, lanes = args[0].writer, args[0].lanes
    if name in _VECTOR_MATHS and lanes > 1:
        return _VECTOR_MATHS[name](*args)
    function, wide = TABLE[name].libm, [x.cast(FLOAT64) for x in args]  # type: ignore[attr-defined]
    results = [
        writer.emit(writer.call("double", function, [f"double {x.lane(i)}" for x in wide]))
        for i in range(lanes)
    ]
    return writer.assembled(results, FLOAT64).cast(args[0].dtype)


def maximum(x: Vector, y: Vector) -> Vector:
    return (x.test(">=", y) | x.test("!=", x)).choose(x, y)


def minimum(x: Vector, y: Vector) -> Vector:
    return (x.test("<=", y) | x.test("!=", x)).choose(x, y)


def _logaddexp(x: Vector, y: Vector) -> Vector:
    gap = x.test("==", y).choose(0, (x - y).intrinsic("fabs"))  # equal infinities have no gap
    return maximum(x, y) + _function("log1p", _function("exp", -gap))


_VECTOR_MATHS: dict[str, Emitter] = {
    name: getattr(vector_maths, name) for name in ("exp", "expm1", "log", "log1p", "tanh")
}
# These work in the result's dtype, which is float32 or float64.
_ARITHMETIC: dict[str, Emitter] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "abs": lambda x: x.intrinsic("fabs"),
    "floor": lambda x: x.intrinsic("floor"),
    "ceil": lambda x: x.intrinsic("ceil"),
    "sign": lambda x: x.test(">", 0).choose(1, x.test("<", 0).choose(-1, x + 0)),
    "relu": lambda x: x.test("<=", 0).choose(0, x),
    "sigmoid": lambda x: 1 / (1 + _function("exp", -x)),
    "maximum": maximum,
    "minimum": minimum,
    "logaddexp": _logaddexp,
}
_RELATIONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
_OTHERS: dict[str, Emitter] = {
    "copy": lambda x: x,
    "where": Vector.choose,
    "product_plus": lambda x, y, z: x * y + z,  # rounded twice, like the two steps that it joins
    "isnan": lambda x: x.test("!=", x),
    "isinf": lambda x: x.intrinsic("fabs").test("==", math.inf),
    "isfinite": lambda x: x.intrinsic("fabs").test("<", math.inf),
    "logical_not": operator.invert,
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "bitwise_xor": operator.xor,
}
_ON_BOOLEANS = {
    "invert": "logical_not",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "bitwise_xor",
}


def operation_for(step: Step) -> Operation | None:
    """How native code computes `step`, if it is elementwise and native code can."""
    op, args, out = step.op, step.args, step.dtype
    if type(op) is not Elementwise or TABLE.get(name := op.name) is not op:
        return None
    if not all(map(_is_loadable, (step, *args))):
        return None
    is_float = out.kind == "f"
    if name in _ARITHMETIC or op.libm:
        return Operation(name, (out,) * len(args)) if is_float else None
    if name in ("copy", "astype", "item"):
        return copying(out) if out.kind in "fb" or out == args[0].dtype else None
    if name == "where":
        return Operation(name, (BOOL, out, out)) if out.kind in "fb" else None
    if name in _RELATIONS:
        common = np.result_type(*(a.form() if a.form in PYTHON_NUMBERS else a.dtype for a in args))
        return Operation(name, (common if common.kind == "f" else INT,) * 2)
    if name in ("isnan", "isinf", "isfinite"):
        return Operation(name, (args[0].dtype,)) if args[0].dtype.kind == "f" else None
    if name in _ON_BOOLEANS:
        return Operation(_ON_BOOLEANS[name], (BOOL,) * len(args)) if out == BOOL else None
    return Operation(name, (BOOL,) * len(args)) if name in _OTHERS else None


def _is_loadable(step: Step) -> bool:
    if step.form is int and step.op is CONSTANT:
        return bool(abs(step.params["value"]) < 2**63)
    return step.form is float or is_supported(step.dtype)
