"""From steps to tasks. Reshapes, transposes, broadcasts and slices become mere strides."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...ops import TABLE, linalg, shapes
from ..program import CONSTANT, INPUT, REQUIRE, Program, Step
from .arithmetic import Operation, copying, operation_for
from .ir import BOOL, FLOAT64, DType, is_supported
from .loops import REDUCTIONS
from .memory import Buffer, Register, Shape, View
from .tasks import Check, Host, Map, Product, Reduce, Scalar, Task

# BLAS takes over from this many multiplications, where its threads and packing repay their cost,
# and from this long a sum, which it adds up in blocks with less rounding.
BLAS_WORK = 2**24
BLAS_DEPTH = 2**14


class Lowering:
    """Gives `tasks` in an order in which they can run, and the buffers through which data leaves.

    The arrays of a call have the slots from 1: the state, the other inputs, and the results.
    """

    def __init__(self, program: Program) -> None:
        self.tasks: list[Task] = []
        self.views: dict[Step, View] = {}
        self._loaded: dict[View, View] = {}
        self._on_numbers: dict[tuple[Any, ...], Operation | None] = {}
        self._claimed: set[Buffer] = set()
        self.inputs = [
            Buffer(step.shape, step.dtype, slot)
            for slot, step in enumerate((*program.state, *program.arrays), start=1)
        ]
        self.numbers = [Register() for _ in program.numbers]
        given = zip(
            (*program.state, *program.arrays, *program.numbers),
            (*self.inputs, *self.numbers),
            strict=True,
        )
        self.views.update((step, buffer.whole()) for step, buffer in given)
        for step in program.steps:
            if step.op is not INPUT:
                self.views[step] = self._lower(step)

        self.new_state = [self._own_buffer(step) for step in program.new_state]
        self.results = [self._own_buffer(step) for step in program.array_results]
        for slot, buffer in enumerate(self.results, start=1 + len(self.inputs)):
            buffer.slot, buffer.offset = slot, 0
        self.number_results = [Register() for _ in program.number_results]
        for step, register in zip(program.number_results, self.number_results, strict=True):
            self._copy(self.views[step], register.whole())
        self.views.clear()

    def _own_buffer(self, step: Step) -> Buffer:
        """A buffer that holds just `step`, and that a task writes."""
        view = self.views[step]
        buffer = view.buffer
        is_written = buffer.offset is None and buffer.value is None and type(buffer) is Buffer
        if not is_written or not view.is_whole() or buffer in self._claimed:
            buffer = self._dense(view, step.dtype).buffer
        self._claimed.add(buffer)
        return buffer

    def _lower(self, step: Step) -> View:
        op, args = step.op, step.args
        if op is CONSTANT:
            value = step.params["value"]
            if not step.shape and _fits_register(step.dtype):
                return Register(float(value)).whole()
            if step.form is int and abs(value) >= 2**63:
                value = 0  # only NumPy will take it, and from the step itself
            return Buffer(step.shape, step.dtype, value=value).whole()
        operands = [self.views[arg] for arg in args]
        if step.form in (float, bool) and not step.params:
            # Most steps of a long graph come this way, and share a few operations.
            key = (op, *[arg.form for arg in args])
            if key not in self._on_numbers:
                is_plain = {float, bool}.issuperset(key[1:])
                self._on_numbers[key] = operation_for(step) if is_plain else None
            if (known := self._on_numbers[key]) and known.name != "copy":
                return self._on_tape(known, operands)
        if op is REQUIRE:
            self.tasks.append(Check(step.params["message"], operands, operands[0]))
            return operands[0]
        if 0 not in step.shape and all(0 not in arg.shape for arg in args):
            if operation := operation_for(step):
                return self._elementwise(step, operation, operands)
            fits = TABLE.get(op.name) is op and all(is_supported(s.dtype) for s in (step, *args))
            if fits and (view := self._structured(step, operands)):
                return view
        target = Buffer(step.shape, step.dtype).whole()
        self.tasks.append(Host(step, operands, target))
        return target

    def _elementwise(self, step: Step, operation: Operation, operands: list[View]) -> View:
        if operation.name == "copy" and step.args[0].dtype == step.dtype:
            return operands[0]
        if not step.shape and _suits_tape(operation):
            return self._on_tape(operation, operands)
        target = Buffer(step.shape, step.dtype).whole()
        self.tasks.append(Map(operation, [x.broadcast(step.shape) for x in operands], target))
        return target

    def _on_tape(self, operation: Operation, operands: list[View]) -> View:
        target = View(Register(), 0, (), ())
        self.tasks.append(Scalar(operation, tuple(map(self._register, operands)), target))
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

    def _copy(self, source: View, target: View) -> None:
        if not target.shape and _fits_register(target.dtype):
            self.tasks.append(Scalar(copying(FLOAT64), [self._register(source)], target))
        elif 0 not in target.shape:
            self.tasks.append(Map(copying(target.dtype), [source.broadcast(target.shape)], target))

    def _dense(self, view: View, dtype: DType) -> View:
        target = Buffer(view.shape, dtype).whole()
        if is_supported(dtype):
            self._copy(view, target)
        else:
            self.tasks.append(Host(_copy_step(view.shape, dtype), [view], target))
        return target

    def _reshaped(self, view: View, shape: Shape) -> View:
        reshaped = view.reshaped(shape) or self._dense(view, view.dtype).reshaped(shape)
        assert reshaped is not None
        return reshaped

    def _structured(self, step: Step, operands: list[View]) -> View | None:
        """The steps besides elementwise ones that native code has a way for."""
        op, params, x = step.op, step.params, operands[0]
        is_basic = len(operands) == 1 and bool not in map(type, params.get("key", ()))
        if op is shapes.reshape:
            return self._reshaped(x, step.shape)
        if op is shapes.transpose:
            return x.transposed(params["axes"])
        if op is shapes.broadcast_to:
            return x.broadcast(step.shape)
        if op is shapes.index and is_basic:
            return x.indexed(params["key"])
        if step.dtype.kind not in "fb":
            return None

        target = Buffer(step.shape, step.dtype).whole()
        if op is shapes.scatter and is_basic:
            self._copy(Register(0.0).whole(), target)
            self._copy(x, target.indexed(params["key"]))
        elif op is shapes.stack or op is shapes.concatenate:
            bounds = params.get("bounds")
            for i, part in enumerate(operands):
                place = slice(*bounds[i : i + 2]) if bounds else i
                self._copy(part, target.indexed(shapes.along(params["axis"], place)))
        elif op.name in REDUCTIONS and (step.dtype == BOOL) == (op.name in ("any", "all")):
            self.tasks.append(Reduce((op.name, params["axis"]), operands, target))
        elif (op is linalg.matmul or op is linalg.inner) and step.dtype != BOOL:
            b = operands[1].transposed((1, 0)) if op is linalg.inner else operands[1]
            return self._product(x, b, target)
        else:
            return None
        return target

    def _product(self, a: View, b: View, result: View) -> View | None:
        k = a.shape[-1]
        if len(b.shape) == 1:
            b = self._reshaped(b, (k, 1))
        if len(b.shape) == 2 or len(a.shape) == 1:
            a = self._reshaped(a, (math.prod(a.shape[:-1]), k))
        m, n = a.shape[-2], b.shape[-1]
        if m * n * k >= BLAS_WORK or k > BLAS_DEPTH:
            return None
        a, b = (x if x.dtype == result.dtype else self._dense(x, result.dtype) for x in (a, b))
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        if n == 1 and m > 1 and a.strides[-1] != 1:
            # Aᵀv is the row vᵀA, which runs along A's memory.
            a, b, m, n = _swapped(b), _swapped(a), n, m
        # Adding up a vector's lanes costs too much for short sums, unless little else is to do.
        by_dots = a.strides[-1] == b.strides[-2] == 1 and (k >= 48 or min(m, n) < 4)
        if not by_dots and n > 1 and m > 1 and b.strides[-1] != 1:
            b = self._dense(b, b.dtype)
        operands = [a.broadcast((*batch, m, k)), b.broadcast((*batch, k, n))]
        self.tasks.append(Product(by_dots, operands, self._reshaped(result, (*batch, m, n))))
        return result


def _swapped(matrices: View) -> View:
    last = len(matrices.shape) - 1
    return matrices.transposed((*range(last - 1), last, last - 1))


def _fits_register(dtype: DType) -> bool:
    return dtype.kind in "fb" and is_supported(dtype)


def _suits_tape(operation: Operation) -> bool:
    return all(map(_fits_register, operation.dtypes))


def _copy_step(shape: Shape, dtype: DType) -> Step:
    example: Any = np.broadcast_to(np.zeros((), dtype), shape)
    return Step(TABLE["copy"], example, (Step(INPUT, example),))
