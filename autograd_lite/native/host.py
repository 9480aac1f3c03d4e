"""The steps that NumPy computes, between stretches of native code and on the same memory."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..ops import decompositions, factorisations, linalg
from ..ops.table import CONSTANT, PYTHON_NUMBERS, quietly
from ..tracing.plan import Values
from ..tracing.program import Step
from .memory import ALIGNMENT, ARENA, Arena, View

Array = np.ndarray[Any, Any]
# Does its work, given the arrays of the call.
Stage = Callable[[Values], None]


def calls_blas(step: Step) -> bool:
    """Whether NumPy is likely to compute `step` on the threads of its linear algebra."""
    is_large = any(math.prod(arg.shape[-2:]) >= 64 * 64 for arg in step.args)
    modules = linalg, factorisations, decompositions
    return is_large and any(vars(module).get(step.op.name) is step.op for module in modules)


class Memory:
    """A program's own memory, with its constants in place."""

    def __init__(self, arena: Arena) -> None:
        room = np.zeros(arena.size + ALIGNMENT, np.uint8)
        self.bytes = room[-room.ctypes.data % ALIGNMENT :]
        self._objects: dict[Step, Any] = {}  # tuples and Python's integers, which fit no buffer
        for buffer in arena.constants:
            self.array(buffer.whole(), ())[...] = buffer.value

    def array(self, view: View, arrays: Values) -> Array:
        if 0 in view.shape:
            return np.empty(view.shape, view.dtype)
        slot, offset = view.place()
        strides = [stride * view.dtype.itemsize for stride in view.strides]
        memory = self.bytes if slot == ARENA else arrays[slot - 1]
        return np.ndarray(view.shape, view.dtype, memory, offset, strides)

    def _fetcher(self, view: View) -> Callable[[Values], Array]:
        """A function from the call's arrays to the array that `view` is."""
        slot = view.buffer.slot
        if slot == ARENA:
            array = self.array(view, ())
            return lambda arrays: array
        if view.is_whole():
            return lambda arrays: arrays[slot - 1]
        return functools.partial(self.array, view)

    def stage(self, step: Step, views: Sequence[View], result_view: View) -> Stage:
        operands = list(zip(map(self._fetcher, views), step.args, strict=True))
        target = self._fetcher(result_view)
        is_product, is_object = step.op in (linalg.matmul, linalg.inner), step.form in (int, tuple)

        def compute(arrays: Values) -> None:
            args = []
            for fetch, arg in operands:
                args.append(self._as_recorded(fetch(arrays), arg))
            if is_product:
                right = args[1].T if step.op is linalg.inner else args[1]
                quietly(np.matmul, args[0], right, out=target(arrays))
                return
            result = step.checked(step.op.compute(args, step.params))
            if is_object:
                self._objects[step] = result
            if not is_object or result_view.buffer.slot != ARENA:
                target(arrays)[...] = result

        return compute

    def _as_recorded(self, array: Array, step: Step) -> Any:
        if step.op is CONSTANT:
            return step.params["value"]
        if step in self._objects:
            return self._objects[step]
        array = array.astype(step.dtype, copy=False)
        if step.form in PYTHON_NUMBERS:
            return array.item()
        return array if step.form is np.ndarray else array[()]
