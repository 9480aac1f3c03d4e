"""A loop with a small body as one kernel: a line for each number, and the state in registers.

The body is lowered as any program is. Its tasks are then carried out on symbols.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..tracing.plan import Plan
from .arithmetic import Operation, add
from .builder import Scalar, Task
from .gathers import Check, Gather
from .ir import BOOL, FLOAT64, INT, Vector, constant
from .loops import Reduce
from .lowering import Lowering
from .machine import Kernel
from .matrices import Matrices, Matrix, each, places
from .memory import Buffer, Register, View
from .products import Product
from .writer import Pointer, Writer

MOST_LINES = 12_000  # a longer body takes LLVM over half a second
Known = dict[tuple[Buffer, int], Vector]  # by an element's buffer and its place there


def straight_kernel(plan: Plan, length: int, advances: Sequence[int]) -> Kernel | None:
    """`plan`, `length` times. Each round moves each operand on by its bytes in `advances`.

    The operands are the state, which is overwritten, then the other arrays and the results.
    """
    lowered = Lowering(plan)
    if not all(map(_is_suited, lowered.tasks)):
        return None
    buffers = [*lowered.inputs, *lowered.results]
    writer = Writer(*(buffer.dtype for buffer in buffers))
    starts = dict(zip(buffers, writer.operands, strict=True))
    state = _elements(lowered.inputs[: len(plan.state)])
    carried = [*(starts[x].moved(i).load() for x, i in state), constant(writer, False, BOOL)]
    for t in writer.loop(length, carried):
        moves = zip(buffers, advances, strict=True)
        here = {x: starts[x].moved(t, advance // x.dtype.itemsize) for x, advance in moves}
        symbols = _Symbols(here, dict(zip(state, carried, strict=False)), carried[-1])
        for task in lowered.tasks:
            symbols.carry_out(task)
            if len(writer.lines) > MOST_LINES:
                return None
        for x, i in _elements(lowered.results):
            here[x].moved(i).store(symbols.get(x, i))
        carried[:] = *itertools.starmap(symbols.get, _elements(lowered.new_state)), symbols.fails
    for (x, i), number in zip(state, carried, strict=False):
        starts[x].moved(i).store(number)
    text = writer.finished(carried[-1])
    return lambda target: text


def _is_suited(task: Task) -> bool:
    if task.kind is Gather:
        sizes = *task.target.shape, *(size for size, _ in task.how.extents)
        return math.prod(sizes) <= MOST_LINES / 4
    return task.kind in (Operation, Scalar, Reduce, Product, Matrices, Check)


def _elements(buffers: Sequence[Buffer]) -> list[tuple[Buffer, int]]:
    return [(buffer, i) for buffer in buffers for i in range(math.prod(buffer.shape))]


class _Symbols:
    """What each element of each buffer holds so far. `fails` is whether any check has failed."""

    def __init__(self, at: dict[Buffer, Pointer], known: Known, fails: Vector) -> None:
        self._pointers, self._known, self.fails = at, known, fails

    def get(self, buffer: Buffer, place: int) -> Vector:
        if buffer.value is not None:
            return constant(self.fails.writer, np.ravel(buffer.value)[place], buffer.dtype)
        if (buffer, place) not in self._known:
            self._known[buffer, place] = self._pointers[buffer].moved(place).load()
        return self._known[buffer, place]

    def set(self, buffer: Buffer, place: int, x: Vector) -> None:
        # A register would only hold it as the equal float64.
        self._known[buffer, place] = x if type(buffer) is Register else x.cast(buffer.dtype)

    def read(self, view: View) -> Matrix:
        return each(functools.partial(self.get, view.buffer), places(*view[1:]))

    def write(self, view: View, numbers: Any) -> None:
        each(functools.partial(self.set, view.buffer), places(*view[1:]), numbers)

    def carry_out(self, task: Task) -> None:
        operands, target = map(self.read, task.operands), task.target
        match task.how:
            case Scalar(operation) | (Operation() as operation):
                self.write(target, each(operation.emit, *operands))
            case Reduce(combine, axes):
                dtype = FLOAT64 if combine is add and target.dtype.kind == "f" else target.dtype
                terms = each(lambda number: number.cast(dtype), *operands)
                rows = np.moveaxis(terms, axes, range(-len(axes), 0)).reshape(*target.shape, -1)
                self.write(target, np.frompyfunc(combine, 2, 1).reduce(rows, -1))
            case Product():
                a, b = operands
                total = a[..., :, :1] * b[..., :1, :]
                for k in range(1, a.shape[-1]):
                    total = each(Vector.times_plus, a[..., :, k, None], b[..., None, k, :], total)
                self.write(target, total)
            case Matrices():
                stacks = list(operands)
                for place in np.ndindex(stacks[0].shape[:-2]):
                    self.write(target.indexed(place), task.how.of([x[place] for x in stacks]))
            case Check(low, high):
                for x in each(lambda number: number.cast(INT), *operands).flat:
                    self.fails |= x.test("<", low) | x.test(">=", high)
            case Gather():
                views = [*task.operands, target]
                each(functools.partial(self._move, task), *(places(*x[1:]) for x in views))

    def _move(self, task: Task, *at: int) -> None:
        """Registers have no addresses, so an index is compared with each place that it may mean."""
        source, *indices = (view.buffer for view in task.operands)
        target, move, choices = task.target.buffer, task.how.move, [(0, self.fails.like(True))]
        for buffer, place, (size, stride) in zip(indices, at[1:-1], task.how.extents, strict=True):
            index = self.get(buffer, place).cast(INT)
            options = range(size) if buffer.value is None else [int(np.ravel(buffer.value)[place])]
            tests = {i: index.test("==", i) | index.test("==", i - size) for i in options}
            choices = [(start + i * stride, x & tests[i]) for start, x in choices for i in tests]
        if move == "get":
            found = self.get(source, at[0] + choices[0][0])
            for offset, is_meant in choices[1:]:
                found = is_meant.choose(self.get(source, at[0] + offset), found)
            self.set(target, at[-1], found)
            return
        x = self.get(source, at[0]).cast(target.dtype)
        for offset, is_meant in choices:
            old = self.get(target, place := at[-1] + offset)
            self.set(target, place, is_meant.choose(add(old, x) if move == "add" else x, old))
