"""Sums over a batch, as for weights that all samples share: each thread sums its own first."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence

from . import pieces
from .arithmetic import copying
from .loops import TOTAL
from .memory import Buffer, Register, View
from .products import LONGEST_SUM
from .tasks import Map, Product, Reduce, Task

SUBTOTAL_BYTES = 2**20  # for all the subtotals of one sum


def with_summed_products(tasks: Sequence[Task], results: Collection[Buffer]) -> list[Task]:
    """`tasks`, where such products add themselves up as they go, unless they are few and small.

    They do so into subtotals, so that each thread reads only its own samples.
    """
    batches = {task.target: task for task in tasks if type(task) is Product}
    if not any(len(view.shape) > 2 for view in batches):
        return list(tasks)
    reads = Counter(operand.buffer for task in tasks for operand in task.operands)
    replacements: dict[Task, list[Task]] = {}
    for task in tasks:
        if type(task) is not Reduce or (product := batches.get(task.operands[0])) is None:
            continue
        (reduction, axes), shape, buffer = task.how, product.target.shape, product.target.buffer
        terms = math.prod(shape[i] for i in axes)
        is_over_batch = axes and all(i < len(shape) - 2 for i in axes) and terms <= LONGEST_SUM
        is_spare = reads[buffer] == 1 and buffer not in results and buffer.nbytes > SUBTOTAL_BYTES
        if reduction == TOTAL and is_over_batch and is_spare:
            *replacements[product], last = _in_subtotals(product, axes, task.target)
            replacements[task] = [last]
    return [new for task in tasks for new in replacements.get(task, [task])]


def _in_subtotals(product: Task, axes: Sequence[int], total: View) -> list[Task]:
    """The first summed axis becomes two, of which the outer numbers the subtotals."""
    shape, first = product.target.shape, axes[0]
    most = min(max(SUBTOTAL_BYTES // total.buffer.nbytes, 1), shape[first])
    count = next(n for n in range(most, 0, -1) if shape[first] % n == 0)

    def split(view: View) -> View:
        parts = (*view.shape[:first], count, shape[first] // count, *view.shape[first + 1 :])
        reshaped = view.reshaped(parts)
        assert reshaped is not None
        return reshaped

    kept = [1 if i in axes else size for i, size in enumerate(shape)]
    subtotals = Buffer((*kept[:first], count, *kept[first:]), total.dtype).whole()
    target = subtotals._replace(shape=split(product.target).shape)
    return [
        Map(copying(total.dtype), [Register(0.0).whole().broadcast(subtotals.shape)], subtotals),
        Product(product.how, list(map(split, product.operands)), target),
        Reduce((TOTAL, (first,)), [subtotals], total),
    ]


def with_inner_sums_first(tasks: Sequence[Task], results: Collection[Buffer]) -> list[Task]:
    """`tasks`, where a large sum over the batch and then within a sample goes the other way."""
    sums = [task for task in tasks if type(task) is Reduce and task.how[0] == TOTAL]
    large = (task for task in sums if task.operands[0].buffer.nbytes > pieces.PIECE_BYTES)
    outer = {task.target: task for task in large if task.how[1] == (0,)}
    if not outer:
        return list(tasks)
    reads = Counter(operand.buffer for task in tasks for operand in task.operands)
    replacements: dict[Task, list[Task]] = {}
    for task in sums:
        [partial], axes = task.operands, tuple(i + 1 for i in task.how[1])
        is_spare = reads[partial.buffer] == 1 and partial.buffer not in results
        if (first := outer.get(partial)) is None or not is_spare or task.target in outer:
            continue
        [source] = first.operands
        is_long = math.prod(partial.shape[i - 1] for i in axes) >= pieces.LINE
        if is_long and source.shape[1:] == partial.shape:
            kept = tuple(size for i, size in enumerate(source.shape) if i not in axes)
            subtotals = Buffer(kept, partial.dtype).whole()
            replacements[first] = [Reduce((TOTAL, axes), [source], subtotals)]
            replacements[task] = [Reduce((TOTAL, (0,)), [subtotals], task.target)]
    return [new for task in tasks for new in replacements.get(task, [task])]
