"""How the kinds of row are lowered. `table` says which row takes which of these rules.

A rule is `rule(builder, step, *operands)`. It adds tasks, and gives the view that holds the step's
result. Or it gives None, and NumPy computes the step.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ops import shapes
from ..ops.table import CONSTANT
from ..tracing.program import Step
from .arithmetic import FLOATS, Emitter, Operation, Typing, copying, minimum, small_power
from .builder import Builder
from .gathers import Check
from .ir import FLOAT32, FLOAT64, INT, Vector
from .loops import Reduce
from .matrices import MOST_COLUMNS, MOST_ROWS, Formula, Matrices, solve_lower, solve_upper
from .memory import Buffer, View, blank
from .products import LONGEST_SUM, SCRATCH_BYTES, Product, suits_dots

Rule = Callable[..., Any]

# BLAS takes over from this many multiplications, where its threads and packing repay their cost.
# That is later in float32: those products are a network's, whose other steps want our workers.
BLAS_WORK = {FLOAT32: 2**29, FLOAT64: 2**26}
LARGE_FACTOR = 256 * 1024  # bytes


def through_numpy(builder: Builder, step: Step, *operands: View) -> None:
    return None


@dataclass(frozen=True)
class Arithmetic:
    """The rule of an elementwise row."""

    emitter: Emitter
    typing: Typing = FLOATS

    def operation(self, step: Step) -> Operation | None:
        dtypes = self.typing(step)
        return None if dtypes is None else Operation(self.emitter, dtypes)

    def __call__(self, builder: Builder, step: Step, *operands: View) -> View | None:
        operation = self.operation(step)
        return operation and builder.elementwise(operation, operands, step.shape, step.dtype)


class Power(Arithmetic):
    """An array to a small constant exponent, whole or half, needs only products and a root."""

    def __call__(self, builder: Builder, step: Step, *operands: View) -> View | None:
        exponent = step.args[1]
        if step.shape and step.dtype.kind == "f" and exponent.op is CONSTANT and not exponent.shape:
            halves = 2 * float(exponent.params["value"])
            if halves.is_integer() and halves and -6 <= halves <= 8:  # more would round too much
                operation = Operation(small_power(int(halves)), (step.dtype,))
                return builder.elementwise(operation, operands[:1], step.shape, step.dtype)
        return super().__call__(builder, step, *operands)


class Choice(Arithmetic):
    """A mask is often known to leave nothing out."""

    def __call__(self, builder: Builder, step: Step, *operands: View) -> View | None:
        condition, x, _ = step.args
        is_alike = (x.shape, x.dtype, x.form) == (step.shape, step.dtype, step.form)
        if is_alike and condition.op is CONSTANT and np.all(condition.params["value"]):
            return operands[1]
        return super().__call__(builder, step, *operands)


def converted(builder: Builder, step: Step, x: View) -> View:
    """The same numbers, perhaps in another dtype, or as a Python number."""
    x = builder.reshaped(x, step.shape)
    if step.args[0].dtype == step.dtype:
        return x
    return builder.elementwise(copying(step.dtype), [x], step.shape, step.dtype)


def required(builder: Builder, step: Step, holds: View) -> View:
    error, message = step.params["error"], step.params["message"]

    def complain(_: object) -> None:
        raise error(message)

    builder.check(holds, Check(1, 2, complain))
    return holds


def joined(builder: Builder, step: Step, *parts: View) -> View:
    target, bounds = blank(step.shape, step.dtype), step.params.get("bounds")
    for i, part in enumerate(parts):
        place = slice(*bounds[i : i + 2]) if bounds else i
        builder.copy(part, target.indexed(shapes.along(step.params["axis"], place)))
    return target


def reduced(combine: Emitter) -> Rule:
    def rule(builder: Builder, step: Step, x: View) -> View:
        return builder.add(Reduce(combine, step.params["axis"]), [x], blank(step.shape, step.dtype))

    return rule


def place_of(extremum: Emitter) -> Rule:
    """The rule of argmax or argmin: the least place that holds the extremum, or a NaN."""

    def rule(builder: Builder, step: Step, x: View) -> View:
        axis = step.params["axis"]
        if axis is None or not x.shape:
            x, axis = builder.reshaped(x, (math.prod(x.shape),)), 0
        axis %= len(x.shape)
        size, dtype = x.shape[axis], x.dtype
        shape = tuple(1 if i == axis else n for i, n in enumerate(x.shape))
        best = builder.add(Reduce(extremum, (axis,)), [x], blank(shape, dtype))
        places = np.arange(size).reshape(size, *[1] * (len(shape) - axis - 1))
        operands = [x, best, Buffer(places.shape, INT, value=places).whole()]
        marks = builder.elementwise(Operation(_mark, (dtype, dtype, INT)), operands, x.shape, INT)
        return builder.add(Reduce(minimum, (axis,)), [marks], blank(step.shape, INT))

    return rule


def _mark(x: Vector, best: Vector, place: Vector) -> Vector:
    return (x.test("==", best) | x.test("!=", x)).choose(place, np.iinfo(INT).max)


def if_small(formula: Formula) -> Rule:
    """The rule of a row on square matrices. Large ones are left to LAPACK."""

    def rule(builder: Builder, step: Step, *matrices: View) -> View | None:
        rows, columns = matrices[-1].shape[-2:]
        if rows > MOST_ROWS or columns > MOST_COLUMNS:
            return None
        batch = np.broadcast_shapes(*(x.shape[:-2] for x in matrices))
        operands = [x.broadcast(batch + x.shape[-2:]) for x in matrices]
        return builder.add(Matrices(formula), operands, blank(step.shape, step.dtype))

    return rule


def solve_triangular(builder: Builder, step: Step, a: View, b: View) -> Any:
    return if_small(solve_lower if step.params["lower"] else solve_upper)(builder, step, a, b)


def inner(builder: Builder, step: Step, x: View, w: View) -> View | None:
    return product(builder, step, x, w.transposed((1, 0)))


def product(builder: Builder, step: Step, a: View, b: View) -> View | None:
    if step.dtype.kind != "f":
        return None
    k = a.shape[-1]
    if len(b.shape) == 1:
        b = builder.reshaped(b, (k, 1))
    if len(b.shape) == 2 or len(a.shape) == 1:
        a = builder.reshaped(a, (math.prod(a.shape[:-1]), k))
    m, n = a.shape[-2], b.shape[-1]
    if m * n * k >= BLAS_WORK[step.dtype] or k > LONGEST_SUM:
        return None
    a, b = (x if x.dtype == step.dtype else builder.dense(x, step.dtype) for x in (a, b))
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if n == 1 and m > 1 and a.strides[-1] != 1:
        # Aᵀv is the row vᵀA, which runs along A's memory.
        a, b, m, n = _swapped(b), _swapped(a), n, m
    by_dots = a.strides[-1] == b.strides[-2] == 1 and suits_dots(m, n, k, step.dtype)
    # The kernel transposes a large B itself, a strip at a time, which saves a trip to memory.
    is_packed = b.strides[-2] == 1 and 64 <= m < n and n * k * step.dtype.itemsize > LARGE_FACTOR
    if not by_dots and not is_packed and n > 1 and m > 1 and b.strides[-1] != 1:
        b = builder.shared_dense(b)
    # Read across its rows, a large A evicts itself from the cache, for each strip of B again.
    if min(m, n) >= 64 and a.strides[-1] * k * step.dtype.itemsize > LARGE_FACTOR:
        a = builder.shared_dense(a)
    if by_dots and n >= 64 and len(a.shape) == 2 and m * k * step.dtype.itemsize > SCRATCH_BYTES:
        a = builder.aligned(a)  # it passes by once for each few columns of B
    b = builder.aligned_copies.get(b, b)  # so that the cache need not hold both
    operands = [a.broadcast((*batch, m, k)), b.broadcast((*batch, k, n))]
    result = blank(step.shape, step.dtype)
    builder.add(Product(by_dots), operands, builder.reshaped(result, (*batch, m, n)))
    return result


def _swapped(matrices: View) -> View:
    last = len(matrices.shape) - 1
    return matrices.transposed((*range(last - 1), last, last - 1))
