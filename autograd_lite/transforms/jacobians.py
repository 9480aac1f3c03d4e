"""`jacobian` and `hessian`: a sweep for each row, or for each column where those are fewer."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np

from .. import objects
from ..core.graph import Node
from ..engine import Value, mode, xp
from ..engine.general_pass import like
from ..ops.table import shape_of
from .derivatives import Argnums, Function, derivative, with_argnums
from .paths import Paths
from .primitive import has_linear_rules, primitives_in

Blocks = list[list[Any]]  # one for each output and variable
MOST_ENTRIES = 2**32


@with_argnums
def jacobian(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """A function that gives every ∂output/∂argument, with the output's axes first."""
    return derivative(f, argnums, has_aux, _nested)


@with_argnums
def hessian(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """A function that gives every second derivative of `f`."""
    return jacobian(jacobian(f, argnums, has_aux=has_aux), argnums, has_aux=has_aux)


def _nested(paths: Paths, chosen: Any, output: Any) -> Any:
    rows = (map(_typed, row, paths.variables) for row in _blocks(paths))
    return objects.rebuild(output, [objects.rebuild(chosen, row) for row in rows])


def _typed(block: Any, x: Node) -> Any:
    if not shape_of(block):
        return like(x, block)
    dtype = np.result_type(x.data)
    if type(block) is np.ndarray:
        return np.ascontiguousarray(block, dtype)  # as stacked rows would be
    return block if block.dtype == dtype else xp.astype(block, dtype=dtype)


def _blocks(paths: Paths) -> Blocks:
    rows = sum(map(math.prod, paths.shapes))
    columns = sum(np.size(x.data) for x in paths.variables)
    if rows * columns > MOST_ENTRIES:
        raise MemoryError(
            f"A matrix of {rows:,} by {columns:,} derivatives would take "
            f"{rows * columns / 2**27:,.0f} GiB. Use hvp, jvp or vjp, which give its product with "
            "a vector and never form it."
        )
    if rows > 2 * columns + 4:  # the transposed paths take some sweeps to make
        with _attempt(paths):
            if all(map(has_linear_rules, primitives_in(paths.order))):
                return _by_columns(paths)
    return _by_rows(paths)


def _attempt(paths: Paths) -> suppress:
    """A user's rule need only work on plain arrays, and may fail in any way on anything else."""
    return suppress(*[Exception] if primitives_in(paths.order) else [])


def _by_rows(paths: Paths) -> Blocks:
    if paths.order and mode().origins is None and _repays_batching(paths):
        from .basis import batched_basis_pulls  # tracing loads when it is first needed

        with _attempt(paths):
            if (blocks := batched_basis_pulls(paths)) is not None:
                return blocks
    return paths.basis_pulls()


def _repays_batching(paths: Paths) -> bool:
    """Whether there are too many sweeps to make one by one. The bounds are measured."""
    sweeps = sum(map(math.prod, paths.shapes))
    if mode().tracer is None:
        # A sweep of floats is quicker than one of arrays, but no quicker to trace.
        return sweeps > (64 if all(isinstance(x, Value) for x in paths.variables) else 16)
    # Compiled code is much quicker on single numbers than on very short vectors.
    arrays = sum(bool(shape_of(node.data)) for node in paths.order)
    return sweeps > (16 if 10 * arrays < len(paths.order) else 3)


def _by_columns(paths: Paths) -> Blocks:
    columns = _by_rows(paths.transposed(rules_get_nodes=False))

    def turned(block: Any, ndim: int) -> Any:
        axes = (*range(ndim, np.ndim(block)), *range(ndim))
        return xp.transpose(block, axes=axes) if axes else block

    return [
        [turned(row[i], np.ndim(x.data)) for row, x in zip(columns, paths.variables, strict=True)]
        for i in range(len(paths.outputs))
    ]
