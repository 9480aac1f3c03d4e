"""All the rows of a Jacobian at once: one sweep is traced, and run on a batch of unit vectors."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine import Cell, apply, data_of, is_concrete, is_tracing, paused, xp
from ..engine.general_pass import in_a_row
from ..ops import Op
from ..ops.linalg import matmul
from ..ops.shapes import along, bounds_of
from ..ops.table import shape_of
from ..tracing import Program, Step, evaluate, trace
from ..tracing.program import last_readers
from .batching.batch import (
    Batch,
    Shape,
    as_stack,
    converted,
    data_in,
    looped,
    marked,
    reshaped,
    stacked,
)
from .batching.table import ROWS, run_batched_step
from .paths import Paths
from .sparsity import colours_of, reach_of, separated

# How many numbers a chunk of rows may hold at a time, on its way through the sweep.
CHUNK = 2**22
# Sharing sweeps must save this factor, to repay picking their results apart.
ROWS_A_COLOUR = 8


def batched_basis_pulls(paths: Paths) -> list[list[Any]] | None:
    """`paths.basis_pulls()`, or None where sweeping one by one does better."""
    if (matrix := _as_graph(paths) if paths.builds else _as_data(paths)) is None:
        return None
    own_shapes = [shape_of(x.data) for x in paths.variables]
    return [
        [reshaped(block, shape + own) for own, block in _split(rows, own_shapes, 1)]
        for shape, rows in _split(matrix, paths.shapes, 0)
    ]


def _as_graph(paths: Paths) -> Any:
    """A graph keeps every chunk. So past one, single rows do better: they can drop their masks."""
    program = _traced_sweep(paths, selecting=True)
    [rows] = program.inputs[0].shape
    return _swept(program, np.arange(rows)) if rows <= _rows_in_a_chunk(program) else None


def _as_data(paths: Paths) -> Any:
    """A row masks what it leaves out, and so would need its own copy of a product's matrix.

    But a mask only ever replaces a NaN. So the masks wait for one, in a compiled call too.
    """
    program = _traced_sweep(paths, selecting=False)
    is_ours = all(node.op.is_pure for node in paths.order)
    sparse = _colouring(program) if is_tracing() and is_ours else None
    colours = sparse[1] if sparse else np.arange(*program.inputs[0].shape)
    matrix = _swept(program, colours)
    if not is_concrete(matrix):
        masked = _traced_sweep(paths, selecting=True)
        captured = [x.get() if isinstance(x, Cell) else data_of(x) for x in masked.captured]
        matrix = apply(
            UNLESS_NAN,
            data_of(matrix),
            *captured,
            careful=lambda _, *operands: _swept(masked, colours, operands),
        )
    elif _has_nan(matrix):
        return None
    return separated(matrix, *sparse) if sparse else matrix


def _has_nan(x: Any) -> bool:
    return bool(np.isnan(np.vdot(x, x)))  # squares cannot cancel, as infinities would


def _unless_nan(quick: Any, *operands: Any, careful: Callable[..., Any]) -> Any:
    return careful(quick, *operands) if _has_nan(quick) else quick


def _unless_any_nan(step: Step, size: int, quick: Any, *operands: Any) -> Any:
    """Under `vmap`, the samples are taken one by one only if some of them has a NaN."""
    are_batches = [isinstance(x, Batch) for x in operands]

    def careful(quick: Any, *data: Any) -> Any:
        return looped(step, size, Batch(quick), *map(marked, data, are_batches))

    return apply(UNLESS_NAN, stacked(quick, size), *map(data_in, operands), careful=careful)


# A row by which a program puts off a careful computation until the quick one has failed.
UNLESS_NAN = Op("unless_nan", _unless_nan, listed=False)
ROWS[UNLESS_NAN] = _unless_any_nan


def _colouring(program: Program) -> tuple[Any, Any] | None:
    """Where the matrix may be other than 0, and its rows' colours, if those are few.

    Finding them takes as long as the matrix, and so pays only in a program that runs again.
    """
    [rows] = program.inputs[0].shape
    with paused():
        if rows < 4 * ROWS_A_COLOUR or (reach := reach_of(program)) is None:
            return None
        pattern = _swept(reach, np.arange(rows)) != 0
    colours = colours_of(pattern, rows // ROWS_A_COLOUR)
    return None if colours is None else (pattern, colours)


def _traced_sweep(paths: Paths, *, selecting: bool) -> Program:
    """From one vector with the gradients of all outputs, to one with those of all variables."""

    def sweep(unit: Any) -> Any:
        seeds = [reshaped(seed, shape) for shape, seed in _split(unit, paths.shapes, 0)]
        return in_a_row(paths.pull(seeds, selecting=selecting))

    dtype = np.result_type(*(y.data if isinstance(y, Node) else 0.0 for y in paths.outputs))
    return trace(sweep, np.ones(sum(map(math.prod, paths.shapes)), dtype), name="jacobian")


def _swept(program: Program, colours: Any, captured: Sequence[Any] = ()) -> Any:
    """A row for each colour: the program's result for the sum of that colour's unit vectors."""
    count, at_once, chunks = colours.max() + 1, _rows_in_a_chunk(program), []
    for start in range(0, count, at_once):
        chosen = np.arange(start, min(start + at_once, count))
        seeds = Batch((colours == chosen[:, None]).astype(program.inputs[0].dtype))
        rows = evaluate(program, [seeds, *captured], functools.partial(_run_step, len(chosen)))
        chunks.append(as_stack(rows, program.outputs[0], len(chosen)))
    return np.concatenate(chunks) if chunks[1:] else chunks[0]


def _run_step(size: int, step: Step, args: list[Any]) -> Any:
    """As in `vmap`, but unit vectors times a matrix are simply some of its rows."""
    if step.op is matmul and list(map(type, args)).count(Batch) == 1:
        is_left = isinstance(args[0], Batch)
        vectors, matrix = args if is_left else args[::-1]
        if matrix.ndim == 2 and (rows := _as_slice(vectors.data, step.args[0].shape[-1])):
            picked = xp.index(matrix if is_left else matrix.T, key=(rows,))
            return Batch(converted(reshaped(picked, (size, *step.shape)), step.dtype))
    return run_batched_step(size, step, args)


def _as_slice(vectors: Any, length: int) -> slice | None:
    """Which rows of the identity matrix these are, if they are known to be."""
    if not is_concrete(vectors) or not length or vectors.size != len(vectors) * length:
        return None
    rows, first = vectors.reshape(-1, length), int(vectors[0].argmax())
    are_units = np.count_nonzero(rows) == len(rows) == np.sum(rows.diagonal(first) == 1)
    return slice(first, first + len(rows)) if are_units else None


def _rows_in_a_chunk(program: Program) -> int:
    """Judged by the most numbers that one row holds at any time."""
    sizes = {program.inputs[0]: _size(program.inputs[0])}
    last_reader = last_readers(program.steps)
    held = most = _size(program.inputs[0])
    for step in program.steps:
        if any(x in sizes for x in step.args):
            sizes[step] = _size(step)
            most = max(most, held := held + sizes[step])
            held -= sum(sizes.pop(x, 0) for x in step.args if last_reader[x] is step)
    return max(CHUNK // most, 1)


def _size(step: Step) -> int:
    shapes = [shape for shape, _ in step.parts] if step.form is tuple else [step.shape]
    return sum(map(math.prod, shapes))


def _split(x: Any, shapes: Sequence[Shape], axis: int) -> list[tuple[Shape, Any]]:
    """Each of `shapes`, with the stretch of `axis` that holds its elements."""
    if len(shapes) == 1:
        return [(shapes[0], x)]
    ends = itertools.pairwise(bounds_of(map(math.prod, shapes)))
    parts = (xp.index(x, key=along(axis, slice(*pair))) for pair in ends)
    return list(zip(shapes, parts, strict=True))
