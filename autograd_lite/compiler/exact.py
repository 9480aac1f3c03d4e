"""The compiled forms that a `Handover` takes. Each gives NumPy's bits, or raises `Unfit`."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..engine.operands import apply
from ..handover import Function, Unfit
from ..ops import elementwise, linalg
from ..tracing import Step, evaluate, trace
from ..tracing.evaluation import run_step
from ..tracing.plan import Plan
from ..transforms.loops import LOOP
from ..transforms.scanning.bodies import traced
from ..transforms.scanning.row import SCAN
from ..transforms.scanning.running import split
from .backends import choose_backend
from .jitted import Jitted
from .rewrites import REWRITES

TRIALS = 8
FEWEST_SUMS = 16  # in a product: fewer might pass the trials by chance
_COMPOSED = (linalg.inner, linalg.affine, elementwise.sigmoid)  # their kernels are a few other rows


@contextmanager
def _or_unfit() -> Iterator[None]:
    """Whatever goes wrong, the user asked for no compiling. NumPy will meet any fault of theirs."""
    try:
        if choose_backend("auto") != "native":
            raise Unfit
        yield
    except Exception as error:
        raise Unfit from error


class Procedure(Jitted):
    """A function that changes state, recorded once. It may hold exact operations alone."""

    def __init__(self, f: Callable[[], None]) -> None:
        super().__init__(f, "exact", may_run_eagerly=False)

    def _recorded(self, *call: Any) -> Any:
        if self._recordings:
            raise Unfit
        with _or_unfit():
            return super()._recorded(*call)


def pure_function(f: Function, *args: Any) -> Function:
    """`f`, from arrays and floats like these `args` to a list of arrays and Nones.

    The order in which BLAS sums depends on how arrays lie in memory. So the first calls run both
    forms, and the compiled one must give the same results, sooner.
    """
    with _or_unfit():
        from ..native import exact_executable

        orders = list(map(_axes_in_memory, args))
        backs = [order and tuple(np.argsort(order).tolist()) for order in orders]
        recorded = trace(lambda *xs: f(*_transposed(xs, backs)), *_transposed(args, orders))
        program = trace(lambda *xs: evaluate(recorded, xs, _exactly), *_transposed(args, orders))
        plan = Plan(program.steps, array_results=program.outputs)
        for step in program.inputs:
            (plan.numbers if step.form is float else plan.arrays).append(step)
        runner = exact_executable(plan)
    places: list[int | None] = program.structure
    gains: list[float] = []

    def quick(*args: Any) -> list[Any]:
        start = time.perf_counter()
        given = _transposed(args, orders)
        arrays, numbers = ([x for x in given if (type(x) is float) == kind] for kind in (0, 1))
        found = runner.run((), arrays, numbers)[1]
        results = [None if i is None else found[i] for i in places]
        if len(gains) < TRIALS:
            middle = time.perf_counter()
            expected = f(*args)
            gains.append(time.perf_counter() - 2 * middle + start)
            is_slower = len(gains) == TRIALS and max(gains) < 0
            if is_slower or not all(map(_are_equal, results, expected)):
                raise Unfit
        return results

    return quick


def _axes_in_memory(x: Any) -> tuple[int, ...] | None:
    """Native code takes arrays in C's order, which a transposed one has with these axes."""
    if type(x) is float or x.flags.c_contiguous:
        return None
    return tuple(sorted(range(x.ndim), key=lambda axis: -x.strides[axis]))


def _transposed(xs: Sequence[Any], orders: Sequence[Any]) -> list[Any]:
    return [x.transpose(axes) if axes else x for x, axes in zip(xs, orders, strict=True)]


def _are_equal(x: Any, y: Any) -> bool:
    return x is y or (x is not None and y is not None and np.array_equal(x, y, equal_nan=True))


def _exactly(step: Step, args: list[Any]) -> Any:
    """An interpreter that keeps native code from any operation that it would round otherwise."""
    from ..native.exact import is_exact

    if step.op is SCAN:
        return _loop(*args, **step.params)
    if step.op in _COMPOSED and step.shape and step.args[0].dtype.kind == "f":
        return evaluate(trace(step.op.forward, *args), args, _exactly)
    if (
        step.op is elementwise.power
        and step.shape
        and (square := REWRITES[step.op](*args)) is not None
    ):
        return square
    is_sum = step.op is linalg.matmul and step.args[0].shape[-1] > 1
    if is_sum and math.prod(step.shape) < FEWEST_SUMS:
        raise Unfit
    if is_exact(step):
        return run_step(step, args)
    return apply(_by_numpy(step.op), *args, **step.params)


@functools.cache  # so that duplicates still merge
def _by_numpy(row: Any) -> Any:
    from ..native.exact import ByNumPy

    return ByNumPy(row)


def _loop(*args: Any, body: Any, carried: int, scanned: int, length: int, reverse: bool) -> Any:
    first, xs, shared = split(args, carried, scanned)

    def rewritten(state: list[Any], rows: list[Any]) -> Any:
        return evaluate(body, [*state, *rows, *shared], _exactly)

    operands, params = traced(rewritten, first, xs, length, reverse, as_nodes=False)
    return apply(LOOP, *operands, **params)
