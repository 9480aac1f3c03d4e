"""`vmap` itself: one trace for all the samples, or else a call for each."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from ... import objects
from ...engine import (
    Tensor,
    Variable,
    as_operand,
    data_of,
    node_of,
    require,
    switched,
    unsupported,
    xp,
)
from ...errors import JitError
from ...tracing import trace
from ...tracing.evaluation import join_draws
from ...tracing.reach import repeatable
from ...tracing.reach.places import same_items
from ...tracing.tracer import Tracer, giving_up, unless_unwatchable
from ..paths import first_row, is_pandas, own_copy, own_row, watch_containers
from .axes import axes_of_leaves, check_axes, placed, stacks_of, varies
from .batch import Batch, as_stack
from .table import run_batched

_CANNOT_READ = (
    "vmap cannot read the numbers of a sample, nor branch on them: it runs the function once for "
    "all. Choose with ag.where(condition, a, b), compute with ag or NumPy functions, and fill "
    "ag.zeros in place of np.zeros. To index a captured array by a sample, write "
    "ag.array(table)[i], or pass the table as an argument with None in in_axes."
)


def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """A function that applies `f` to each sample of a batch, and stacks the results.

    `in_axes` says along which axis the samples lie: one integer, or a tuple with an entry for each
    positional argument, which is None if all samples share it. Keyword arguments are mapped along
    axis 0. `out_axes` says where the samples go in the results. Both may follow the structure of
    lists, tuples and dicts. `f` runs once, on stand-ins, so it cannot branch on a sample's numbers.
    If it draws random numbers, changes something or uses what `jit` could not watch, such as a
    frame, it runs once for each sample.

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
        def call(every: Any) -> Any:
            return f(*every[: len(args)], **dict(zip(kwargs, every[len(args) :], strict=True)))

        watch_containers(every := (*args, *kwargs.values()))
        stacks = stacks_of(args, kwargs, objects.leaves(every), in_axes)
        size = len(next(iter(stacks.values())))
        if not size or not any(map(is_pandas, stacks.values())):  # no stand-in has a row's labels
            with unless_unwatchable("vmap", size):
                return _at_once(f, call, every, stacks, size, out_axes)
        return _stacked([call(_sample(every, stacks, i)) for i in range(size)], out_axes)

    return mapped


class _SampleTracer(Tracer):
    """Its program is run at once, so the function may read whatever the samples share.

    The first `mapped` inputs are those that differ from sample to sample.
    """

    def __init__(self, name: str, mapped: int, is_made_up: bool) -> None:
        super().__init__(name)
        self.is_sketching |= is_made_up
        self._mapped_to_come = mapped

    def input(self, data: Any) -> Any:
        stand_in = super().input(data)
        if self._mapped_to_come:
            self._mapped_to_come -= 1
        else:
            self.fixable.add(stand_in.step)
        return stand_in

    def concrete(self, live: Any, reason: str | None = None) -> Any:
        return super().concrete(live, reason or _CANNOT_READ)


def _at_once(f: Any, call: Any, args: Any, stacks: dict[int, Any], size: int, out_axes: Any) -> Any:
    """Trace the `call` of `f` on one sample, and run its program on all of them."""
    given, arrays = dict(enumerate(objects.leaves(args))), list(map(as_operand, stacks.values()))
    # As a stand-in, a shared array can be indexed by a mapped one.
    shared = {i: x for i, x in given.items() if i not in stacks and _is_real_array(x)}
    others = [x for i, x in given.items() if i not in stacks and i not in shared]
    are_nodes: list[bool] = []

    def on_sample(rows: dict[int, Any], common: dict[int, Any]) -> Any:
        leaves = list((given | {i: own_copy(x) for i, x in rows.items()} | common).values())
        try:
            result = call(own := objects.rebuild(args, leaves))
        except ValueError as error:
            if isinstance(error.__cause__, JitError):  # NumPy hides a refusal in `array[i] = x`
                raise error.__cause__ from None
            raise
        if not same_items(leaves, objects.leaves(own)):
            raise giving_up("a change to an argument")
        if any(isinstance(x, Tensor) and node_of(x).grad is not None for x in rows.values()):
            raise unsupported(
                "vmap cannot change the .grad of a mapped argument by backward(). Use ag.grad."
            )
        are_nodes.extend(isinstance(y, Variable) for y in objects.leaves(result))
        return result

    tracer = functools.partial(_SampleTracer, mapped=len(stacks), is_made_up=not size)
    # Stand-ins have no numbers in which to look for anomalies.
    with repeatable(f, *others) if size else nullcontext(), switched(origins=None):
        sample = dict(zip(stacks, map(first_row, arrays), strict=True))
        program = trace(on_sample, sample, shared, name="vmap", kind=tracer)
        if size:
            join_draws(program)
    ys = objects.leaves(run_batched(program, [*map(Batch, arrays), *shared.values()], size))
    axes = axes_of_leaves(result := program.structure, out_axes, "out_axes", "result")
    for i, (step, axis) in enumerate(zip(program.outputs, axes, strict=True)):
        if axis is not None:
            ys[i] = as_stack(ys[i], step, size)
        elif isinstance(ys[i], Batch):
            raise ValueError(varies(result, i))
    outputs = map(_like, placed(result, ys, axes), are_nodes)
    return objects.rebuild(result, _apart(outputs, [*given.values(), *arrays, *program.captured]))


def _sample(args: Any, stacks: dict[int, Any], row: int) -> list[Any]:
    """What all samples share is passed as it is, since `f` may change it."""
    places = itertools.count()

    def sample(arg: Any) -> Any:
        leaves = {next(places): x for x in objects.leaves(arg)}
        own = {i: own_row(stacks[i], row) for i in leaves if i in stacks}
        return objects.rebuild(arg, (leaves | own).values()) if own else arg

    return list(map(sample, args))


def _stacked(results: list[Any], out_axes: Any) -> Any:
    first = results[0]
    columns = zip(*(objects.matching_leaves(first, y, "result") for y in results), strict=True)
    ys = [np.stack(list(map(as_operand, column))) for column in columns]
    axes = axes_of_leaves(first, out_axes, "out_axes", "result")
    for i in (i for i, axis in enumerate(axes) if axis is None):
        require(data_of(ys[i]) == data_of(ys[i])[0], varies(first, i))
        ys[i] = ys[i][0]
    return objects.rebuild(first, placed(first, ys, axes))


def _is_real_array(x: Any) -> bool:
    return x.__class__ is np.ndarray and x.dtype.kind in "biuf"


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
    data = node_of(x).data if isinstance(x, Variable) else x
    return data.base if type(data) is np.ndarray and data.base is not None else data
