"""The list of tasks that a program becomes, and the moves from which lowering rules are made."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..ops import TABLE
from ..tracing.program import INPUT, Step
from .arithmetic import Operation, copying
from .gathers import Check
from .ir import FLOAT64, DType, is_supported
from .memory import ALIGNMENT, ARENA, Register, Shape, View, blank
from .transposes import Transpose, is_transpose

SMALLEST_TRANSPOSE = 1024  # elements


class Task:
    """Reads its `operands` and writes its `target`. Its `kind` is the class of `how`, which is:

    - an `Operation`, for a *map*, whose operands have the target's shape;
    - some `Work` that has a kernel to itself, such as a `Product`;
    - a `Scalar`, for the tape;
    - the `Rounds` of a loop, which write to some of the operands, and not to the target;
    - or a `Step`, which NumPy computes between two stretches of native code.
    """

    __slots__ = ("how", "kind", "operands", "target")

    def __init__(self, how: Any, operands: Sequence[View], target: View) -> None:
        self.how, self.kind, self.operands, self.target = how, type(how), operands, target

    def is_copy(self) -> bool:
        return self.kind is Operation and self.how == copying(self.target.dtype)


class Scalar(NamedTuple):
    """An `Operation` on registers or `Lines` of them. A copy may have an element on one side."""

    operation: Any = copying(FLOAT64)


class Builder:
    """`tasks` are in an order in which they can run."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self._loaded: dict[View, View] = {}
        self._copies: dict[View, View] = {}
        self.aligned_copies: dict[View, View] = {}
        self._checked: set[tuple[View, Check]] = set()

    def add(self, how: Any, operands: Sequence[View], target: View) -> View:
        self.tasks.append(Task(how, operands, target))
        return target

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
        if needed != shape:
            operands = [x._replace(shape=needed) for x in operands]
        return self.add(operation, operands, blank(needed, dtype))._replace(shape=shape)

    def on_tape(self, operation: Operation, operands: Sequence[View]) -> View:
        return self.add(Scalar(operation), tuple(map(self._register, operands)), Register().whole())

    def _register(self, view: View) -> View:
        if type(view.buffer) is Register:
            return view
        if view not in self._loaded:
            if (fixed := view.buffer.value) is None:
                self._loaded[view] = self.add(Scalar(), [view], Register().whole())
            else:
                self._loaded[view] = Register(float(np.ravel(fixed)[view.start])).whole()
        return self._loaded[view]

    def copy(self, source: View, target: View) -> View:
        if not target.shape and fits_register(target.dtype):
            self.add(Scalar(), [self._register(source)], target)
        elif 0 not in target.shape:
            source = source.broadcast(target.shape)
            how = Transpose() if is_transpose(source, target) else copying(target.dtype)
            self.add(how, [source], target)
        return target

    def dense(self, view: View, dtype: DType) -> View:
        """A copy in a buffer of its own."""
        if is_supported(dtype):
            return self.copy(view, blank(view.shape, dtype))
        example: Any = np.broadcast_to(np.zeros((), dtype), view.shape)
        by_numpy = Step(TABLE["copy"], example, (Step(INPUT, example),))
        return self.add(by_numpy, [view], blank(view.shape, dtype))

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
            padded = blank((rows, columns + -columns % line), matrix.dtype)
            self.aligned_copies[matrix] = self.copy(matrix, padded.indexed([..., slice(columns)]))
        return self.aligned_copies[matrix]

    def clear(self, target: View) -> None:
        self.copy(Register(0.0).whole(), target)

    def check(self, view: View, check: Check) -> None:
        if (view, check) not in self._checked:
            self._checked.add((view, check))
            self.add(check, [view], view)

    def reshaped(self, view: View, shape: Shape) -> View:
        reshaped = view.reshaped(shape) or self.dense(view, view.dtype).reshaped(shape)
        assert reshaped is not None
        return reshaped


def _is_large(view: View) -> bool:
    return SMALLEST_TRANSPOSE <= math.prod(view.shape) <= math.prod(view.buffer.shape)


def _is_transposed(view: View) -> bool:
    """Whether it is quicker to copy by squares than to read lane by lane."""
    return _is_large(view) and is_transpose(view, blank(view.shape, view.dtype))


def fits_register(dtype: DType) -> bool:
    return dtype.kind in "fb" and is_supported(dtype)
