"""A loop with a small body as one kernel: a line for each number, and the state in registers.

The body is lowered as any program is. Its tasks are then carried out on symbols.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..tracing.plan import Plan
from .arithmetic import add
from .gathers import Extent, Move
from .ir import BOOL, FLOAT64, INT, Vector
from .loops import TOTAL
from .lowering import Lowering
from .machine import Target
from .matrices import Matrix, computed, each, places
from .memory import Buffer, Register, View
from .tasks import Check, Gather, Map, Matrices, Product, Reduce, Scalar, Task
from .words import Index
from .writer import Pointer, Writer

MOST_LINES = 12_000  # a longer body takes LLVM over half a second


class StraightKernel(NamedTuple):
    """Its operands are the state, which it overwrites, then the other arrays and the results."""

    source: str
    sizes: tuple[int, ...]  # which tell it from others of the same text

    def text(self, target: Target) -> str:
        return self.source


class _Unsuited(Exception):
    pass


def straight_kernel(plan: Plan, length: int, advances: Sequence[int]) -> StraightKernel | None:
    """`plan`, `length` times. Each round moves each operand on by its bytes in `advances`."""
    lowered = Lowering(plan)
    if not _ACTIONS.keys() >= set(map(type, lowered.tasks)):
        return None
    buffers = [*lowered.inputs, *lowered.results]
    writer = Writer(*(buffer.dtype for buffer in buffers))
    starts = dict(zip(buffers, writer.operands, strict=True))
    state = [buffer.whole() for buffer in lowered.inputs[: len(plan.state)]]

    def one_round(t: Index, fails: Vector, *numbers: Vector) -> list[Vector]:
        here = {
            buffer: starts[buffer].moved(t, advance // buffer.dtype.itemsize)
            for buffer, advance in zip(buffers, advances, strict=True)
        }
        symbols = _Symbols(writer, here, fails)
        symbols.put(state, numbers)
        for task in lowered.tasks:
            _ACTIONS[type(task)](symbols, task)
            if len(writer.lines) > MOST_LINES:
                raise _Unsuited
        symbols.store(lowered.results)
        return [symbols.fails, *symbols.flat([new.whole() for new in lowered.new_state])]

    ends = _Symbols(writer, starts, writer.constant(False, BOOL, 1))
    try:
        fails, *last = writer.loop(length, one_round, [ends.fails, *ends.flat(state)])
    except _Unsuited:
        return None
    ends.put(state, last)
    ends.store([view.buffer for view in state])
    text = writer.text(fails.cast(INT).lane(0))
    return StraightKernel(text, tuple(text.sizes))


class _Symbols:
    """What each element of each buffer holds so far. `fails` is whether any check has failed."""

    def __init__(self, writer: Writer, pointers: dict[Buffer, Pointer], fails: Vector) -> None:
        self._writer, self._pointers = writer, pointers
        self._known: dict[tuple[Buffer, int], Vector] = {}
        self.fails = fails

    def get(self, buffer: Buffer, place: int) -> Vector:
        if buffer.value is not None:
            return self._writer.constant(np.ravel(buffer.value)[place], buffer.dtype, 1)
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

    def flat(self, views: Sequence[View]) -> list[Vector]:
        return [x for view in views for x in self.read(view).flat]

    def put(self, views: Sequence[View], numbers: Sequence[Vector]) -> None:
        cells = [(view.buffer, i) for view in views for i in places(*view[1:]).ravel().tolist()]
        self._known.update(zip(cells, numbers, strict=True))

    def store(self, buffers: Sequence[Buffer]) -> None:
        for buffer in buffers:
            for place, x in enumerate(self.flat([buffer.whole()])):
                self._pointers[buffer].moved(place).store(x)


def _map(symbols: _Symbols, task: Task) -> None:
    symbols.write(task.target, each(task.how.emit, *map(symbols.read, task.operands)))


def _reduce(symbols: _Symbols, task: Task) -> None:
    (reduction, axes), target = task.how, task.target
    dtype = FLOAT64 if reduction == TOTAL and target.dtype.kind == "f" else target.dtype
    x = each(lambda number: number.cast(dtype), symbols.read(task.operands[0]))
    rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*target.shape, -1)
    symbols.write(target, np.frompyfunc(reduction.combine, 2, 1).reduce(rows, -1))


def _product(symbols: _Symbols, task: Task) -> None:
    a, b = map(symbols.read, task.operands)
    total = a[..., :, :1] * b[..., :1, :]
    for k in range(1, a.shape[-1]):
        total = each(Vector.times_plus, a[..., :, k, None], b[..., None, k, :], total)
    symbols.write(task.target, total)


def _matrices(symbols: _Symbols, task: Task) -> None:
    operands = list(map(symbols.read, task.operands))
    for place in np.ndindex(operands[0].shape[:-2]):
        symbols.write(task.target.indexed(place), computed(task.how, [x[place] for x in operands]))


def _check(symbols: _Symbols, task: Task) -> None:
    for x in symbols.flat(task.operands):
        whole = x.cast(INT)
        symbols.fails |= whole.test("<", task.how.low) | whole.test(">=", task.how.high)


def _gather(symbols: _Symbols, task: Task) -> None:
    """Registers have no addresses, so an index is compared with each place that it may mean."""
    (move, extents), (source, *indices) = task.how, task.operands
    chosen, other = (source, task.target) if move is Move.GET else (task.target, source)

    always = symbols.fails.like(True)

    def one(start: int, own: int, *picks: int) -> None:
        options = map(functools.partial(_options, symbols), indices, picks, extents)
        found = None if move is Move.GET else symbols.get(other.buffer, own).cast(chosen.dtype)
        for choice in itertools.product(*options):
            place = start + sum(offset for offset, _ in choice)
            is_meant = functools.reduce(operator.and_, (test for _, test in choice), always)
            old = symbols.get(chosen.buffer, place)
            if move is Move.GET:
                found = old if found is None else is_meant.choose(old, found)
                symbols.set(other.buffer, own, found)
            elif found is not None:
                new = add(old, found) if move is Move.ADD else found
                symbols.set(chosen.buffer, place, is_meant.choose(new, old))

    if np.prod([*source.shape, *(extent.size for extent in extents)]) > MOST_LINES / 4:
        raise _Unsuited
    each(one, *(places(*view[1:]) for view in (chosen, other, *indices)))


def _options(
    symbols: _Symbols, indices: View, place: int, extent: Extent
) -> Iterator[tuple[int, Vector]]:
    """Each offset that an index may stand for, and whether it does."""
    index, size = symbols.get(indices.buffer, place).cast(INT), extent.size
    fixed = indices.buffer.value
    for i in range(size) if fixed is None else [int(np.ravel(fixed)[place])]:
        yield i * extent.stride, index.test("==", i) | index.test("==", i - size)


_ACTIONS: dict[type[Task], Callable[[_Symbols, Task], None]] = {
    Map: _map,
    Scalar: _map,
    Reduce: _reduce,
    Product: _product,
    Matrices: _matrices,
    Check: _check,
    Gather: _gather,
}
