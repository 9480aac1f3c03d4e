"""Changes to the list of tasks that give the same results for less work.

A rule looks at one task. It gives None, or what is to stand in the place of some tasks.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from . import pieces
from .arithmetic import Operation, add, copying
from .builder import Scalar, Task
from .gathers import Gather
from .loops import Reduce
from .memory import Buffer, Register, View, blank
from .products import LONGEST_SUM, Product
from .rounds import Rounds
from .transposes import Transpose

Replacements = dict[Task, list[Task]] | None

SUBTOTAL_BYTES = 2**20  # for all the subtotals of one sum
BULKY_BYTES, FEWEST_REPEATS = pieces.OWN_BYTES, 4  # of a copy that is made again
LONGEST_SLOPE = 16  # tasks


class Flow:
    """The tasks that write and read each buffer, in order. The caller reads results, as None."""

    def __init__(self, tasks: Sequence[Task], results: Collection[Buffer]) -> None:
        self.writers: dict[Buffer, list[Task]] = defaultdict(list)
        self.readers: dict[Buffer, list[Task | None]] = defaultdict(list)
        for task in tasks:
            for view in task.operands if task.kind is Rounds else [task.target]:
                self.writers[view.buffer].append(task)
            for view in task.operands:
                self.readers[view.buffer].append(task)
        for buffer in results:
            self.readers[buffer].append(None)

    def serving(self, view: View) -> Sequence[Task]:
        """The tasks that write `view`, if nothing else needs them."""
        return self.writers[view.buffer] if len(self.readers[view.buffer]) == 1 else ()


def improved(tasks: Sequence[Task], results: Collection[Buffer]) -> Sequence[Task]:
    flow = Flow(tasks, results)
    for kinds, rule in _RULES:
        changes: dict[Task, list[Task]] = {}
        for task in tasks:
            if task.kind in kinds and (new := rule(task, flow)) and changes.keys().isdisjoint(new):
                changes |= new
        if changes:
            tasks = [new for task in tasks for new in changes.get(task, [task])]
            flow = Flow(tasks, results)
    # Arithmetic on the call's numbers, such as an optimizer's rates, makes one tape at the start.
    first: dict[Task, None] = {}
    for task in tasks:
        is_number = task.kind is Scalar and type(task.target.buffer) is Register
        if is_number and all(x in first for y in task.operands for x in flow.writers[y.buffer]):
            first[task] = None
    return [*first, *(task for task in tasks if task not in first)]


def _summed_products(task: Task, flow: Flow) -> Replacements:
    """Large products that are summed over a batch, as for shared weights, add up as they go.

    They do so into subtotals, so that each thread reads only its own samples. For that the first
    summed axis becomes two, of which the outer numbers the subtotals.
    """
    axes, [source], total = task.how.axes, task.operands, task.target
    if task.how.combine is not add or source.buffer.nbytes <= SUBTOTAL_BYTES:
        return None
    shape, [product, *_] = source.shape, flow.serving(source) or [task]
    is_over_batch = axes and max(axes) < len(shape) - 2
    is_short = math.prod(shape[i] for i in axes) <= LONGEST_SUM
    if not (product.kind is Product and product.target == source and is_over_batch and is_short):
        return None
    first = axes[0]
    most = min(max(SUBTOTAL_BYTES // total.buffer.nbytes, 1), shape[first])
    count = next(n for n in range(most, 0, -1) if shape[first] % n == 0)
    outer = (*shape[:first], count, shape[first] // count)
    kept = [1 if i in axes else size for i, size in enumerate(shape)]
    subtotals = blank((*kept[:first], count, *kept[first:]), total.dtype)
    target = subtotals._replace(shape=outer + shape[first + 1 :])
    factors: Any = [x.reshaped(outer + x.shape[first + 1 :]) for x in product.operands]
    clear = Task(
        copying(total.dtype), [Register(0.0).whole().broadcast(subtotals.shape)], subtotals
    )
    return {
        product: [clear, Task(product.how, factors, target)],
        task: [Task(Reduce(add, (first,)), [subtotals], total)],
    }


def _samples_summed_first(task: Task, flow: Flow) -> Replacements:
    """A large sum over the batch and within its samples begins within, where those are computed.

    It may come as two sums, of which the first is over the batch.
    """
    is_sum, axes, [source], gone = task.how.combine is add, task.how.axes, task.operands, {}
    [first, *_] = flow.serving(source) or [task]
    is_chain = first.how == Reduce(add, (0,)) and first.target == source
    if is_chain and first.operands[0].shape[1:] == source.shape:
        axes, [source], gone = (0, *(i + 1 for i in axes)), first.operands, {first: list[Task]()}
    is_large = math.prod(source.shape) * source.dtype.itemsize > pieces.PIECE_BYTES
    is_long = math.prod(source.shape[i] for i in axes[1:]) >= pieces.LINE
    if not (is_sum and is_large and is_long and axes[:1] == (0,) and source.shape[0] > 1):
        return None
    kept = tuple(size for i, size in enumerate(source.shape) if i not in axes[1:])
    subtotals = blank(kept, task.target.dtype)
    within = Task(Reduce(add, axes[1:]), [source], subtotals)
    return gone | {task: [within, Task(Reduce(add, (0,)), [subtotals], task.target)]}


def _slice_added(task: Task, flow: Flow) -> Replacements:
    """x + (zeros, but for one slice) is a copy of x, to which the slice is added.

    The copy usually takes over x's room, so the gradients of a split's parts cost one pass in all.
    """
    total, dtype = task.target, task.target.dtype
    if task.how != Operation(add, (dtype, dtype)) or dtype.kind != "f":
        return None
    for other, x in (task.operands, task.operands[::-1]):
        writers = flow.serving(x)
        if len(writers) == 2 and all(map(Task.is_copy, writers)) and x.dtype == dtype:
            clear, put = writers
            filler = clear.operands[0].buffer
            is_cleared = type(filler) is Register and filler.value == 0 and clear.target == x
            if is_cleared and x.is_whole() and total.is_whole():
                part = put.target._replace(buffer=total.buffer)
                added = Task(Gather("add"), put.operands, part)
                return {clear: [], put: [], task: [Task(copying(dtype), [other], total), added]}
    return None


def _copies_remade(task: Task, flow: Flow) -> Replacements:
    """A copy that repeats its source many times over, as windows do, is cheaper made than kept.

    Each product gets one to itself, which can then stay in the cache.
    """
    copies, operands = [], list(task.operands)
    for i, view in enumerate(operands):
        old, writers, readers = view.buffer, flow.writers[view.buffer], flow.readers[view.buffer]
        if len(writers) == 1 and readers[0] is not task and readers[-1] is not None:
            [copy] = writers
            if not (copy.is_copy() and copy.target.is_whole()):
                continue
            if old.nbytes > max(BULKY_BYTES, FEWEST_REPEATS * copy.operands[0].buffer.nbytes):
                operands[i] = view._replace(buffer=(new := Buffer(old.shape, old.dtype)))
                copies.append(Task(copy.how, copy.operands, new.whole()))
    return {task: [*copies, Task(task.how, operands, task.target)]} if copies else None


def _slope_with_value(task: Task, flow: Flow) -> Replacements:
    """If x is kept only for one more function of x, such as a slope, that is kept in its place.

    It is computed beside `task`, the first to read x, and the two often share their exponential.
    """
    x = task.operands[0]
    first, *waiting = flow.readers[x.buffer]
    if first is not task or not waiting or not flow.writers[x.buffer] or not x.is_whole():
        return None
    known, moved = {x}, list[Task]()
    for other in waiting:  # which grows
        if other is None or other.kind is not Operation or other in (task, *moved):
            continue
        is_alone = other.target.is_whole() and len(flow.writers[other.target.buffer]) == 1
        is_ready = all(y in known or y.buffer.value is not None for y in other.operands)
        if is_alone and is_ready and len(moved) < LONGEST_SLOPE:
            moved.append(other)
            known.add(other.target)
            waiting += flow.readers[other.target.buffer]
    kept = [y for y in known if not {task, *moved}.issuperset(flow.readers[y.buffer])]
    if len(kept) != 1 or kept[0] is x or kept[0].dtype.itemsize > x.dtype.itemsize:
        return None
    return {**{other: [] for other in moved}, task: [*moved, task]}


_RULES = [
    ((Reduce,), _summed_products),
    ((Reduce,), _samples_summed_first),
    ((Operation,), _slice_added),
    ((Product, Transpose), _copies_remade),
    ((Operation,), _slope_with_value),
]
