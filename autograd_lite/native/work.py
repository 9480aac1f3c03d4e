"""What each group of tasks comes to: mostly a kernel, with the views that it is called on."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from .fusion import Group
from .gathers import CheckKernel, IndexKernel, Move
from .loops import MapKernel, ReduceKernel, merged_axes
from .matrices import MatrixKernel
from .memory import ARENA, Buffer, View, dense_strides
from .products import ProductKernel
from .tasks import Check, Gather, Map, Matrices, Product, Reduce, Task, Transpose


class Work(NamedTuple):
    """Without a `kernel`, the `group` is run in a way of its own: on the tape, say, or by NumPy.

    `buffers` must have a place meanwhile.
    """

    group: Group
    kernel: Any
    views: Sequence[View]
    buffers: Sequence[Buffer]
    written: Collection[Buffer]


def work_of(group: Group) -> list[Work]:
    def call(kernel: Any, views: Sequence[View], written: Collection[Buffer]) -> Work:
        return Work(group, kernel, views, [view.buffer for view in views], written)

    task = group.tasks[0]
    if type(task) is Map:
        maps = call(*_maps(group), group.kept)
        if group.product is None:
            return [maps]
        return [call(*_product(group.product), [group.product.target.buffer]), maps]
    if type(task) in _KERNELS:
        kernel, operands = _KERNELS[type(task)](task)
        return [call(kernel, operands, [task.target.buffer])]
    passing = {task.target.buffer for task in group.tasks} - group.kept
    views = (view for task in group.tasks for view in (*task.operands, task.target))
    buffers = list(dict.fromkeys(view.buffer for view in views if view.buffer not in passing))
    return [Work(group, None, (), buffers, buffers)]


def _maps(group: Group) -> tuple[MapKernel, list[View]]:
    numbers: dict[View, int] = {}
    computed = {task.target for task in group.tasks}
    for task in group.tasks:
        for operand in task.operands:
            if operand not in computed:
                numbers.setdefault(operand, len(numbers))
    views, lines, stored = list(numbers), [], []
    for task in group.tasks:
        lines.append((task.how, tuple(numbers[operand] for operand in task.operands)))
        numbers[task.target] = len(numbers)
        if task.target.buffer in group.kept:
            views.append(task.target)
            stored.append(numbers[task.target])
    axes = merged_axes(views[0].shape, [view.strides for view in views])
    dtypes = tuple(view.dtype for view in views)
    slots = [view.buffer.slot for view in views]  # new state has the slot of the old
    in_place = any(slot != ARENA and slots.count(slot) > 1 for slot in slots[-len(stored) :])
    return MapKernel(axes, dtypes, tuple(lines), tuple(stored), in_place), views


def _product(task: Task) -> tuple[ProductKernel, list[View]]:
    a, b, c = views = [*task.operands, task.target]
    batch = merged_axes(c.shape[:-2], [x.strides[:-2] for x in views])
    (m, n), k = c.shape[-2:], a.shape[-1]
    strides = a.strides[-2:], b.strides[-2:], n
    return ProductKernel(batch, m, n, k, *strides, c.dtype, task.how), views


def _reduction(task: Task) -> tuple[ReduceKernel, list[View]]:
    (reduction, axes), [source] = task.how, task.operands
    others = [i for i in range(len(source.shape)) if i not in axes]
    in_memory_order = sorted(axes, key=lambda i: -abs(source.strides[i]))
    kept, reduced = source.transposed(others), source.transposed(in_memory_order)
    kernel = ReduceKernel(
        reduction,
        merged_axes(kept.shape, [kept.strides, dense_strides(kept.shape)]),
        merged_axes(reduced.shape, [reduced.strides, [0] * len(axes)]),
        (source.dtype, task.target.dtype),
    )
    return kernel, [source, task.target]


def _gather(task: Task) -> tuple[IndexKernel, list[View]]:
    (move, extents), (source, *indices) = task.how, task.operands
    sides = [source, task.target] if move is Move.GET else [task.target, source]
    views = [*sides, *indices]
    axes = merged_axes(source.shape, [view.strides for view in views])
    return IndexKernel(move, axes, extents, tuple(view.dtype for view in views)), views


def _check(task: Task) -> tuple[CheckKernel, list[View]]:
    view, (low, high, _) = task.target, task.how
    return CheckKernel(merged_axes(view.shape, [view.strides]), low, high, view.dtype), [view]


def _matrices(task: Task) -> tuple[MatrixKernel, list[View]]:
    views, depth = [*task.operands, task.target], len(task.operands[0].shape) - 2
    batch = merged_axes(task.target.shape[:depth], [x.strides[:depth] for x in views])
    layouts = tuple((x.shape[depth:], x.strides[depth:], x.dtype) for x in views)
    return MatrixKernel(task.how, batch, layouts), views


_KERNELS: dict[type, Any] = {
    Product: _product,
    Reduce: _reduction,
    Gather: _gather,
    Check: _check,
    Matrices: _matrices,
    Transpose: lambda task: (task.how, [*task.operands, task.target]),
}
