"""What each group of tasks comes to: mostly a kernel, with the views that it is called on."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from .fusion import Group
from .gathers import CheckKernel, IndexKernel, Move
from .loops import MapKernel, ReduceKernel, merged_axes
from .matrices import MatrixKernel
from .memory import Buffer, Register, View, dense_strides
from .products import ProductKernel
from .tasks import Check, Gather, Map, Matrices, Product, Reduce, Task, Transpose

# These constants stand in a kernel's text. Others may hold a size, as a mean's divisor does.
_PLAIN = {"0.0", "0.5", "1.0", "-1.0", "2.0", "4.0"}


class Work(NamedTuple):
    """Without a `kernel`, the `group` is run in a way of its own: on the tape, say, or by NumPy.

    `buffers` must have a place meanwhile.
    """

    group: Group
    kernel: Any
    views: Sequence[View]
    buffers: Sequence[Buffer]
    written: Collection[Buffer]


def work_of(group: Group) -> Work:
    task = group.tasks[0]
    if type(task) is Map or type(task) in _KERNELS:
        kernel, views = _maps(group) if type(task) is Map else _KERNELS[type(task)](task)
        written = [task.target.buffer] if type(task) is Check else group.kept
        return Work(group, kernel, views, [view.buffer for view in views], written)
    passing = {task.target.buffer for task in group.tasks} - group.kept
    used = (view for task in group.tasks for view in (*task.operands, task.target))
    buffers = list(dict.fromkeys(view.buffer for view in used if view.buffer not in passing))
    return Work(group, None, (), buffers, buffers)


def _maps(group: Group) -> tuple[MapKernel, list[View]]:
    computed = [task.target for task in group.tasks]
    given = dict.fromkeys(x for task in group.tasks for x in task.operands if x not in computed)
    plain = [x for x in given if type(x.buffer) is Register and str(x.buffer.value) in _PLAIN]
    loaded = [x for x in given if x not in plain]
    stored = [x for x in computed if x.buffer in group.kept]
    number = {x: i for i, x in enumerate((*loaded, *plain, *computed))}.__getitem__
    views = loaded + stored
    kernel = MapKernel(
        merged_axes(computed[0].shape, [x.strides for x in views]),
        tuple(x.dtype for x in views),
        tuple(x.buffer.value for x in plain),
        tuple((task.how, tuple(map(number, task.operands))) for task in group.tasks),
        tuple(map(number, stored)),
        in_place=any(x.buffer.home is y.buffer.home for x in stored for y in loaded),
    )
    return kernel, views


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
