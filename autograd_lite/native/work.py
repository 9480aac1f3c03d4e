"""The kernel that does the work of a group of tasks, and the views that it is called on."""

from collections.abc import Callable
from typing import Any

from .fusion import Group
from .gathers import CheckKernel, IndexKernel, Move
from .loops import MapKernel, ReduceKernel, merged_axes
from .matrices import MatrixKernel
from .memory import Register, View, dense_strides
from .products import ProductKernel
from .tasks import Check, Gather, Map, Matrices, Product, Reduce, Task, Transpose

# These constants stand in a kernel's text. Others may hold a size, as a mean's divisor does.
_PLAIN = {"0.0", "0.5", "1.0", "-1.0", "2.0", "4.0"}


def kernel_of(group: Group) -> tuple[Any, list[View]]:
    """There is none for what is run in a way of its own: on the tape, say, or by NumPy."""
    task = group.tasks[0]
    if type(task) is Map:
        return _maps(group)
    return _KERNELS[type(task)](task) if type(task) in _KERNELS else (None, [])


def _maps(group: Group) -> tuple[MapKernel, list[View]]:
    computed = dict.fromkeys(task.target for task in group.tasks)
    given = dict.fromkeys(x for task in group.tasks for x in task.operands if x not in computed)
    plain = [x for x in given if type(x.buffer) is Register and str(x.buffer.value) in _PLAIN]
    loaded = [x for x in given if x not in plain]
    stored = [x for x in computed if x.buffer in group.kept]
    number = {x: i for i, x in enumerate((*loaded, *plain, *computed))}.__getitem__
    views = loaded + stored
    kernel = MapKernel(
        merged_axes(stored[0].shape, [x.strides for x in views]),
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


_KERNELS: dict[type, Callable[[Task], tuple[Any, list[View]]]] = {
    Product: _product,
    Reduce: _reduction,
    Gather: _gather,
    Check: _check,
    Matrices: _matrices,
    Transpose: lambda task: (task.how, [*task.operands, task.target]),
}
