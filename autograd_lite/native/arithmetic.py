"""Elementwise operations as instructions, and the dtypes in which they work."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..ops.table import CONSTANT, PYTHON_NUMBERS
from ..tracing.program import Step
from .ir import BOOL, FLOAT32, FLOAT64, INT, DType, Vector, assembled

Emitter = Callable[..., Vector]
# The dtypes to which a step's operands are cast, or None if native code has no way for them.
Typing = Callable[[Step], tuple[DType, ...] | None]


class Operation(NamedTuple):
    """An elementwise operation, with the dtypes to which its operands are cast first."""

    emitter: Emitter
    dtypes: tuple[DType, ...]

    def emit(self, *operands: Vector) -> Vector:
        return self.emitter(*map(Vector.cast, operands, self.dtypes))


def copy(x: Vector) -> Vector:
    return x


def copying(dtype: DType) -> Operation:
    return Operation(copy, (dtype,))


@functools.cache
def library(function: str, on_vectors: Emitter | None = None) -> Emitter:
    """Our vector code, or the C library's for each lane. For one lane, that is the quicker."""

    def emit(*args: Vector) -> Vector:
        writer, lanes = args[0].writer, args[0].lanes
        if on_vectors and lanes > 1:
            return on_vectors(*args)
        wide = [x.cast(FLOAT64) for x in args]
        results = [
            writer.emit(writer.call("double", function, [f"double {x.lane(i)}" for x in wide]))
            for i in range(lanes)
        ]
        return assembled(writer, results, FLOAT64).cast(args[0].dtype)

    return emit


def add(x: Vector, y: Vector) -> Vector:
    return x | y if x.dtype == BOOL else x + y


def multiply(x: Vector, y: Vector) -> Vector:
    return x & y if x.dtype == BOOL else x * y


def maximum(x: Vector, y: Vector) -> Vector:
    return (x.test(">=", y) | x.test("!=", x)).choose(x, y)


def minimum(x: Vector, y: Vector) -> Vector:
    return (x.test("<=", y) | x.test("!=", x)).choose(x, y)


def sign(x: Vector) -> Vector:
    return x.test(">", 0).choose(1, x.test("<", 0).choose(-1, x + 0))


@functools.cache
def small_power(halves: int) -> Emitter:
    """x to the power of `halves` / 2. No partial result overflows unless the whole does."""
    whole, has_root = divmod(abs(halves), 2)

    def emit(x: Vector) -> Vector:
        factors = []
        if has_root:
            x = x.test("==", -math.inf).choose(math.inf, x + 0)  # `pow` drops these two signs
            factors.append(x.intrinsic("sqrt") if halves > 0 else 1 / x.intrinsic("sqrt"))
        if whole:
            factors += [x if halves > 0 else 1 / x] * whole
        return functools.reduce(multiply, factors)

    return emit


def floor_divide(x: Vector, y: Vector) -> Vector:
    """Of integers. The processor traps on a division by 0, and of the least integer by −1."""
    by_zero = y.test("==", 0)
    if x.dtype.kind == "u":
        return by_zero.choose(0, x / by_zero.choose(1, y))
    by_minus_one = y.test("==", -1)
    truncated = x / (by_zero | by_minus_one).choose(1, y)
    rounded_up = (truncated * y).test("!=", x) & (x ^ y).test("<", 0)
    return by_zero.choose(0, by_minus_one.choose(-x, rounded_up.choose(truncated - 1, truncated)))


def remainder(x: Vector, y: Vector) -> Vector:
    return y.test("==", 0).choose(0, x - floor_divide(x, y) * y)


def as_result(kinds: str) -> Typing:
    """Work in the result's dtype, if that is of one of these kinds."""
    return lambda step: (step.dtype,) * len(step.args) if step.dtype.kind in kinds else None


FLOATS, NUMBERS, INTEGERS, BITS, ANY = map(as_result, ("f", "fiu", "iu", "iub", "fiub"))


def as_booleans(step: Step) -> tuple[DType, ...]:
    return (BOOL,) * len(step.args)


def as_choice(step: Step) -> tuple[DType, ...]:
    return BOOL, *[step.dtype] * (len(step.args) - 1)


def as_float(step: Step) -> tuple[DType, ...]:
    dtype = step.args[0].dtype
    return (dtype if dtype.kind == "f" else FLOAT64,)


def as_compared(step: Step) -> tuple[DType, ...] | None:
    """Integers are compared exactly, also with a Python integer that their dtype cannot hold."""
    args = step.args
    common = np.result_type(*(a.form() if a.form in PYTHON_NUMBERS else a.dtype for a in args))
    if common.kind != "f":
        return (FLOAT32 if common == BOOL else INT,) * 2  # the scalar tape holds no integers
    if step.form is bool and any(map(_may_round, args)):
        return None  # Python compares an integer with a float exactly, where NumPy rounds it
    return common, common


def _may_round(step: Step) -> bool:
    return step.form is int and (step.op is not CONSTANT or abs(step.params["value"]) > 2**53)
