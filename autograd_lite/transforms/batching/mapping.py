"""`vmap` itself: which arguments are mapped, and how the results go back."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from ... import objects
from ...engine import Tensor, local
from ...engine.operands import as_operand, xp
from ...engine.plain import require
from ...engine.variable import Variable, data_of
from ...tracing import Step
from ...tracing.reach import Unwatchable, repeatable
from ...tracing.reach.places import same_items
from ...tracing.tracer import giving_up
from ..paths import watch_containers
from .axes import axes_of_leaves, check_axes, checked_in_axis, checked_out_axis, common_size
from .batch import Batch, as_stack, moved
from .sampling import own_copy, trace_sample
from .table import run_batched


def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """A function that applies `f` to each sample of a batch, and stacks the results.

    `in_axes` says along which axis the samples lie: one integer, or a tuple with an entry for each
    positional argument, which is None if all samples share it. Keyword arguments are mapped along
    axis 0. `out_axes` says where the samples go in the results. Both may follow the structure of
    lists, tuples and dicts. `f` runs once, on stand-ins, so it cannot branch on a sample's numbers.
    If it draws random numbers, changes something or uses what `jit` could not watch, it runs once
    for each sample.

    >>> vmap(np.dot, in_axes=(0, None))(np.eye(2), np.array([3.0, 4.0]))
    array([3., 4.])
    """
    if not callable(f):
        raise TypeError(f"vmap takes a function, but got a {type(f).__name__}. Write vmap(f)(x).")
    if isinstance(in_axes, dict):
        raise TypeError(f"in_axes has an entry for each positional argument: write ({in_axes},).")
    check_axes(in_axes, "in_axes")
    check_axes(out_axes, "out_axes")

    @functools.wraps(f, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        watch_containers((args, kwargs))
        given = objects.leaves((args, kwargs))
        stacks, size = _stacks(args, kwargs, in_axes)
        # As a stand-in, a shared array can be indexed by a mapped one.
        shared = {i: x for i, x in enumerate(given) if i not in stacks and _is_real_array(x)}

        def on_sample(stand_ins: list[Any]) -> Any:
            new = dict(zip([*stacks, *shared], stand_ins, strict=True))
            own, named = objects.rebuild((args, kwargs), map(new.get, range(len(given)), given))
            before = objects.leaves((own, named))
            result = f(*own, **named)
            if not same_items(before, objects.leaves((own, named))):
                raise giving_up("a change to an argument")
            return result

        others = [x for i, x in enumerate(given) if i not in stacks and i not in shared]
        try:
            with repeatable(f, *others) if size else nullcontext():
                program, are_nodes = trace_sample(on_sample, [*stacks.values()], [*shared.values()])
        except Unwatchable:
            program = None
        if program is None:
            return _stacked(
                [_call_on_row(f, args, kwargs, stacks, i) for i in range(size)], out_axes
            )
        result = run_batched(program, [*map(Batch, stacks.values()), *shared.values()], size)
        outputs = map(
            functools.partial(_output, size),
            objects.leaves(result),
            program.outputs,
            axes_of_leaves(program.structure, out_axes, "out_axes", "result"),
            objects.leaf_names(program.structure, "result"),
        )
        others = [*given, *stacks.values(), *program.captured]
        return objects.rebuild(program.structure, _apart(map(_like, outputs, are_nodes), others))

    return mapped


def _call_on_row(f: Any, args: Any, kwargs: Any, stacks: dict[int, Any], row: int) -> Any:
    """What all samples share is passed as it is, since `f` may change it."""
    places = itertools.count()

    def sample(arg: Any) -> Any:
        leaves = {next(places): x for x in objects.leaves(arg)}
        if stacks.keys().isdisjoint(leaves):
            return arg
        return objects.rebuild(
            arg, (own_copy(stacks[i][row]) if i in stacks else x for i, x in leaves.items())
        )

    return f(*map(sample, args), **{key: sample(x) for key, x in kwargs.items()})


def _stacked(results: list[Any], out_axes: Any) -> Any:
    first, stacks = results[0], []
    columns = zip(*(objects.matching_leaves(first, y, "result") for y in results), strict=True)
    axes = axes_of_leaves(first, out_axes, "out_axes", "result")
    for column, axis, name in zip(columns, axes, objects.leaf_names(first, "result"), strict=True):
        stack = np.stack(list(map(as_operand, column)))
        if axis is None:
            require(data_of(stack) == data_of(stack)[0], _varies(name))
        stacks.append(
            stack[0] if axis is None else moved(stack, 0, checked_out_axis(stack, axis, name))
        )
    return objects.rebuild(first, stacks)


def _varies(name: str) -> str:
    return f"out_axes is None for {name}, but that differs from sample to sample. Give it an axis."


def _is_real_array(x: Any) -> bool:
    return x.__class__ is np.ndarray and x.dtype.kind in "biuf"


def _stacks(args: Any, kwargs: dict[str, Any], in_axes: Any) -> tuple[dict[int, Any], int]:
    """The mapped leaves by their place, with the samples on axis 0, and how many samples."""
    if isinstance(in_axes, list | tuple) and len(in_axes) != len(args):
        raise ValueError(
            f"in_axes={in_axes!r} has {len(in_axes)} entries, but vmap got {len(args)} positional "
            "arguments. Give one entry for each, with None for what all samples share."
        )
    axes = axes_of_leaves(args, in_axes, "in_axes", "args") + [0] * len(objects.leaves(kwargs))
    names = objects.leaf_names(args, "args") + objects.leaf_names(kwargs, "kwargs")
    stacks = {}
    for i, (x, axis) in enumerate(zip(objects.leaves((args, kwargs)), axes, strict=True)):
        if axis is not None:
            x = as_operand(x) if hasattr(x, "__array__") or isinstance(x, range) else x
            stacks[i] = moved(x, checked_in_axis(x, axis, names[i]), 0)
    return stacks, common_size([*stacks.values()], [names[i] for i in stacks])


def _output(size: int, output: Any, step: Step, axis: int | None, name: str) -> Any:
    if axis is not None:
        stack = as_stack(output, step, size)
        return moved(stack, 0, checked_out_axis(stack, axis, name))
    if isinstance(output, Batch):
        raise ValueError(_varies(name))
    return output


def _like(output: Any, is_node: bool) -> Any:
    """A node where the function gave one, and otherwise plain data."""
    if isinstance(output, Variable) == is_node:
        return output
    return Tensor(output) if is_node else data_of(output)


def _apart(outputs: Iterable[Any], others: Sequence[Any]) -> Iterator[Any]:
    """`outputs`, with a copy of each that is read-only, or shares its memory with something."""
    taken = {id(owner): owner for owner in map(_owner, others)}
    for y in outputs:
        is_free = isinstance(y, Variable) or (type(y) is np.ndarray and y.flags.writeable)
        yield y if is_free and id(_owner(y)) not in taken else xp.copy(y)
        taken[id(_owner(y))] = _owner(y)


def _owner(x: Any) -> Any:
    data = local(x)._settled().data if isinstance(x, Variable) else x
    return data.base if type(data) is np.ndarray and data.base is not None else data
