"""Native code that rounds as NumPy does: by IEEE's own operations, or else by NumPy's own loops."""

from __future__ import annotations

import ctypes
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ops import TABLE, Op, elementwise, joint, linalg, reductions, shapes, windows
from ..ops.table import CONSTANT, PYTHON_NUMBERS
from ..tracing.program import INPUT, Step
from ..transforms.loops import LOOP
from .calls import Call
from .machine import Target
from .memory import View
from .tasks import Task

# These have one right answer, or only move numbers.
_EXACT = """
    add subtract multiply divide negative sqrt abs sign relu floor ceil where blanked
    less less_equal greater greater_equal equal not_equal isnan isinf isfinite
    logical_not logical_and logical_or invert bitwise_and bitwise_or bitwise_xor any all
    copy detach astype item reshape transpose broadcast_to index stack concatenate windows require
"""
EXACT = {CONSTANT, INPUT, joint.part, *map(TABLE.__getitem__, _EXACT.split())}


def is_exact(step: Step) -> bool:
    if step.op is elementwise.power:  # Python's floats and ours both go to the C library
        return all(x.form in PYTHON_NUMBERS for x in step.args) and step.form is float
    if step.op is LOOP:
        return all(map(is_exact, step.params["body"].steps))
    if step.op is reductions.total:  # a count
        [x] = step.args
        return x.op is elementwise.astype and x.args[0].dtype == bool and math.prod(x.shape) < 2**24
    if step.op is windows.overlap_add:  # both add up offset by offset, unless those are many
        size = step.params["size"]
        return bool(math.prod(size) <= math.prod(step.args[0].shape[-len(size) :]))
    is_padding = step.op is shapes.scatter and len(step.args) == 1
    return step.op in EXACT or is_padding or type(step.op) is ByNumPy


class ByNumPy(Op):
    """A `row` that native code must leave to its NumPy kernel."""

    def __init__(self, row: Op) -> None:
        super().__init__(f"NumPy's {row.name}", row.forward, listed=False)
        self.row, self.compute = row, row.compute  # type: ignore[method-assign]


class _UFunc(ctypes.Structure):
    """The start of NumPy's stable C struct."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.POINTER(ctypes.c_int64)),
    )


@dataclass(frozen=True)
class LoopKernel:
    """Clears some bytes of the third operand, and then calls a ufunc's loop for each row."""

    def text(self, target: Target) -> str:
        def operand(i: int) -> str:
            return f"""
  %slot{i} = extractvalue %Orders %orders, 4, {i}, 0
  %offset{i} = extractvalue %Orders %orders, 4, {i}, 1
  %advance{i} = extractvalue %Orders %orders, 4, {i}, 2
  %its_base{i} = getelementptr ptr, ptr %bases, i64 %slot{i}
  %base{i} = load ptr, ptr %its_base{i}
  %first{i} = getelementptr i8, ptr %base{i}, i64 %offset{i}"""

        def moved(i: int) -> str:
            return f"""
  %bytes{i} = mul i64 %row, %advance{i}
  %start{i} = getelementptr i8, ptr %first{i}, i64 %bytes{i}
  %arg{i} = getelementptr ptr, ptr %args, i64 {i}
  store ptr %start{i}, ptr %arg{i}"""

        return f"""
%Orders = type {{ ptr, ptr, i64, i64, [3 x [3 x i64]], [4 x i64], [9 x i64] }}
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define i64 @kernel(ptr %bases, ptr %table, ptr %own) nounwind {{
entry:
  %args = alloca [3 x ptr]
  %orders = load %Orders, ptr %table
  %loop = extractvalue %Orders %orders, 0
  %data = extractvalue %Orders %orders, 1
  %rows = extractvalue %Orders %orders, 2
  %cleared = extractvalue %Orders %orders, 3
  %sizes = getelementptr %Orders, ptr %table, i64 0, i32 5
  %steps = getelementptr %Orders, ptr %table, i64 0, i32 6{"".join(map(operand, range(3)))}
  call void @llvm.memset.p0.i64(ptr %first2, i8 0, i64 %cleared, i1 false)
  br label %next_row
next_row:
  %row = phi i64 [0, %entry], [%later, %next_row]{"".join(map(moved, range(3)))}
  call void %loop(ptr %args, ptr %sizes, ptr %steps, ptr %data)
  %later = add i64 %row, 1
  %is_done = icmp eq i64 %later, %rows
  br i1 %is_done, label %done, label %next_row
done:
  ret i64 0
}}
"""


def direct_call(task: Task) -> Call | None:
    """A host task as a call of NumPy's loop, with no Python between, if it has that form."""
    step, views = task.how, [*task.operands, task.target]
    are_alike = all(x.dtype == step.dtype for x in (*views, *step.args))
    if type(step.op) is not ByNumPy or step.dtype.kind != "f" or not are_alike:
        return None
    if any(x.form in PYTHON_NUMBERS or 0 in x.shape for x in step.args):
        return None
    if (row := step.op.row) is linalg.matmul:
        return _product(*views)
    if row is reductions.total:
        return _sum(views[0], views[1], step.params["axis"])
    if type(row.forward) is not np.ufunc or step.params:
        return None
    shape = task.target.shape
    for axis in range(max(len(shape), 1)):
        rows, length = math.prod(shape[:axis]), math.prod(shape[axis:])
        flat: list[Any] = [x.broadcast(shape).reshaped((rows, length)) for x in views]
        if None not in flat:
            advances, steps = ([x.strides[i] for x in flat] for i in (0, 1))
            return _call(row.forward, flat, advances, rows, [length], steps)
    return None


def _product(a: View, b: View, out: View) -> Call | None:
    """Stacks of matrices that BLAS takes as they lie. For vectors NumPy has other ways."""
    views: list[Any] = [a, b, out]
    if len(a.shape) > 2 == len(b.shape):
        views[::2] = (x.reshaped((math.prod(x.shape[:-1]), x.shape[-1])) for x in (a, out))
    if None in views or len(out.shape) > 4:
        return None
    if not all(len(x.shape) > 1 and min(x.strides[-2:]) == 1 for x in views):
        return None
    rows, count, m, n = (1, 1, *views[2].shape)[-4:]
    strides = [x.broadcast((rows, count, *x.shape[-2:])).strides for x in views]
    steps = [*(x[1] for x in strides), *(step for x in strides for step in x[2:])]
    return _call(np.matmul, views, [x[0] for x in strides], rows, [count, m, a.shape[-1], n], steps)


def _sum(x: View, out: View, axes: tuple[int, ...]) -> Call | None:
    """NumPy adds up the first axes row by row, and the last ones in one call for each sum."""
    count, ndim = math.prod(out.shape), len(x.shape)
    terms = math.prod(x.shape) // count
    if not x.is_whole():
        return None
    if count == 1 or axes == tuple(range(ndim - len(axes), ndim)):
        return _call(np.add, [out, x, out], [1, terms, 1], count, [terms], [0, 1, 0], count)
    if axes == tuple(range(len(axes))):
        return _call(np.add, [out, x, out], [0, count, 0], terms, [count], [1, 1, 1], count)
    return None


def _call(
    ufunc: np.ufunc,
    views: list[View],
    advances: list[int],
    rows: int,
    sizes: list[int],
    steps: list[int],
    cleared: int = 0,
) -> Call | None:
    """All is counted in elements. A row moves each view on by its entry in `advances`."""
    char, width = views[0].dtype.char, views[0].dtype.itemsize
    if (types := f"{char * ufunc.nin}->{char}") not in ufunc.types:
        return None
    struct, i = _UFunc.from_address(id(ufunc)), ufunc.types.index(types)
    table = np.zeros(26, np.int64)
    table[:4] = struct.functions[i], struct.data[i] if struct.data else 0, rows, cleared * width
    places = [(*x.place(), n * width) for x, n in zip(views, advances, strict=True)]
    table[4:13] = np.ravel([*places, places[-1]][:3])
    table[13 : 13 + len(sizes)] = sizes
    table[17 : 17 + len(steps)] = np.multiply(steps, width)
    return Call(LoopKernel(), table) if table[0] else None
