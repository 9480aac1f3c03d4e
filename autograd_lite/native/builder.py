"""The list of tasks that a program becomes, and the moves from which lowering rules are made."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ops import TABLE
from ..tracing.program import INPUT, Step
from .arithmetic import Operation, copying
from .instructions import Lines
from .ir import FLOAT64, DType, is_supported
from .loops import Reduction
from .memory import ALIGNMENT, ARENA, Buffer, Register, Shape, View
from .tasks import Bounds, Check, Host, Map, Reduce, Scalar, Task, Transpose
from .transposes import transposing

SMALLEST_TRANSPOSE = 1024  # elements


class Builder:
    """`tasks` are in an order in which they can run."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self._loaded: dict[View, View] = {}
        self._copies: dict[View, View] = {}
        self.aligned_copies: dict[View, View] = {}
        self._checked: set[tuple[View, int, int]] = set()

    def elementwise(
        self, operation: Operation, operands: Sequence[View], shape: Shape, dtype: DType
    ) -> View:
        if not shape and all(map(fits_register, (dtype, *operation.dtypes))):
            return self.on_tape(operation, operands)
        full = [x for x in operands if x.shape == shape and _is_large(x)]
        if len({x.strides for x in full}) == 1 and _is_transposed(full[0]):
            # As in NumPy, the result is then transposed too.
            order = sorted(range(len(shape)), key=lambda i: -abs(full[0].strides[i]))
            if order != sorted(order):
                turned = [x.broadcast(shape).transposed(order) for x in operands]
                result = self.elementwise(operation, turned, turned[0].shape, dtype)
                return result.transposed(np.argsort(order).tolist())
        operands = [self.shared_dense(x) if _is_transposed(x) else x for x in operands]
        operands = [x.broadcast(shape) for x in operands]
        # Along an axis where no operand moves, as in a mask of rows, one result serves for all.
        axes = zip(shape, *(x.strides for x in operands), strict=True)
        needed = tuple(size if any(strides) else 1 for size, *strides in axes)
        target = Buffer(needed, dtype).whole()
        if needed != shape:
            operands = [x._replace(shape=needed) for x in operands]
        self.tasks.append(Map(operation, operands, target))
        return target._replace(shape=shape)

    def on_tape(self, operation: Operation | Lines, operands: Sequence[View]) -> View:
        target = View(Register(), 0, (), ())
        self.tasks.append(Scalar(operation, tuple(map(self._register, operands)), target))
        return target

    def on_host(self, step: Step, operands: Sequence[View]) -> View:
        target = Buffer(step.shape, step.dtype).whole()
        self.tasks.append(Host(step, operands, target))
        return target

    def _register(self, view: View) -> View:
        if type(view.buffer) is Register:
            return view
        if view not in self._loaded:
            constant = view.buffer.value
            number = None if constant is None else float(np.ravel(constant)[view.start])
            self._loaded[view] = Register(number).whole()
            if constant is None:
                self.tasks.append(Scalar(copying(FLOAT64), [view], self._loaded[view]))
        return self._loaded[view]

    def copy(self, source: View, target: View) -> None:
        if not target.shape and fits_register(target.dtype):
            self.tasks.append(Scalar(copying(FLOAT64), [self._register(source)], target))
        elif 0 not in target.shape:
            source = source.broadcast(target.shape)
            if kernel := transposing(source, target):
                self.tasks.append(Transpose(kernel, [source], target))
            else:
                self.tasks.append(Map(copying(target.dtype), [source], target))

    def dense(self, view: View, dtype: DType) -> View:
        """A copy in a buffer of its own."""
        if not is_supported(dtype):
            example: Any = np.broadcast_to(np.zeros((), dtype), view.shape)
            source = Step(INPUT, example)
            return self.on_host(Step(TABLE["copy"], example, (source,)), [view])
        target = Buffer(view.shape, dtype).whole()
        self.copy(view, target)
        return target

    def shared_dense(self, view: View) -> View:
        """A dense copy to read, which is made once."""
        if view not in self._copies:
            self._copies[view] = self.dense(view, view.dtype)
        return self._copies[view]

    def aligned(self, matrix: View) -> View:
        """`matrix`, or a copy whose rows begin at cache lines, since a load from two is slow."""
        (rows, columns), line = matrix.shape, ALIGNMENT // matrix.dtype.itemsize
        if matrix.buffer.slot == ARENA and not (matrix.start % line or matrix.strides[0] % line):
            return matrix
        if matrix not in self.aligned_copies:
            padded = Buffer((rows, columns + -columns % line), matrix.dtype).whole()
            self.aligned_copies[matrix] = padded.indexed([..., slice(columns)])
            self.copy(matrix, self.aligned_copies[matrix])
        return self.aligned_copies[matrix]

    def clear(self, target: View) -> None:
        self.copy(Register(0.0).whole(), target)

    def check(self, view: View, bounds: Bounds) -> None:
        if (key := (view, bounds.low, bounds.high)) not in self._checked:
            self._checked.add(key)
            self.tasks.append(Check(bounds, [view], view))

    def reduce(self, reduction: Reduction, x: View, axes: Shape, target: View) -> View:
        self.tasks.append(Reduce((reduction, axes), [x], target))
        return target

    def reshaped(self, view: View, shape: Shape) -> View:
        reshaped = view.reshaped(shape) or self.dense(view, view.dtype).reshaped(shape)
        assert reshaped is not None
        return reshaped


def _is_large(view: View) -> bool:
    return SMALLEST_TRANSPOSE <= math.prod(view.shape) <= math.prod(view.buffer.shape)


def _is_transposed(view: View) -> bool:
    """Whether it is quicker to copy by squares than to read lane by lane."""
    return _is_large(view) and bool(transposing(view, Buffer(view.shape, view.dtype).whole()))


def fits_register(dtype: DType) -> bool:
    return dtype.kind in "fb" and is_supported(dtype)
