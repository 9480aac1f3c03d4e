"""`scan` as users call it: nested state, numbers as state, and the checks of both."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

import numpy as np

from ... import objects
from ...engine import (
    FLOAT32,
    FLOAT64,
    Tensor,
    Value,
    Variable,
    as_operand,
    data_of,
    unsupported,
    xp,
)
from ...engine.labels import noted
from ...errors import JitError
from ...ops.table import PYTHON_NUMBERS, shape_of
from ...tracing import Program
from ...tracing.evaluation import join_draws
from ...tracing.likeness import compute_alike, overlaps, watch_writes
from ...tracing.reach import Unwatchable, repeatable
from ...tracing.reach.names import ASKS_TYPE, CATCHES
from ...tracing.tracer import giving_up, unless_unwatchable
from ..paths import is_pandas, own_copy, own_row, watch_containers
from .bodies import as_loop, one_step
from .integers import adds_booleans, are_exact
from .row import applied

Leaves = dict[str, Any]  # those of a nest, by their names


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `state, y = f(state, x)` for each row `x` of `xs`. Gives the last state, and all the y.

    The state, `xs` and y may be lists, tuples and dicts of arrays, or None. Without `xs`, `length`
    is the number of steps. With `reverse` the last row comes first, and each y keeps its row's
    place. `f` is traced rather than called for each step, so it cannot branch on the numbers.
    It is called for each if it draws, changes something or uses what `jit` could not watch.
    """
    if not callable(f):
        raise TypeError(f"scan takes a function first, but got a {type(f).__name__}.")
    watch_containers((init, xs))
    loop = _Scan(f, init, xs, length, bool(reverse))
    if not loop.steps or loop.has_stand_ins():
        with unless_unwatchable("scan", loop.steps):
            return loop.traced()
    return loop.step_by_step()


class _Trace(NamedTuple):
    program: Program
    state: Any  # what `f` returned
    y: Any


class _Retyped(Exception):
    """Bare numbers in the state take the types that `f` gives them, and `f` is traced again."""


class _Scan:
    """One call. `habits` gets those of `f`'s code, once that has been surveyed."""

    def __init__(self, f: Any, init: Any, xs: Any, length: int | None, reverse: bool) -> None:
        self.f, self.init, self.xs, self.reverse = f, init, xs, reverse
        self.sequences, self.first = _operands(xs, "xs"), _operands(init, "state")
        self.steps = _length(self.sequences, length)
        self.columns = list(map(_as_array, self.sequences.values()))
        self.dtypes = set(map(_dtype, [*self.first.values(), *self.sequences.values()]))
        self.habits: set[str] = set()

    def has_stand_ins(self) -> bool:
        """No node holds a float16, and no stand-in the labels of a pandas object."""
        has_labels = any(is_pandas(x) or id(x) in noted for x in self.first.values())
        has_frames = any(is_pandas(x) and x.ndim > 1 for x in self.sequences.values())
        return not (has_labels or has_frames or np.dtype(np.float16) in self.dtypes)

    def traced(self) -> tuple[Any, Any]:
        """It raises `Unwatchable` if one step cannot stand for all."""
        first, steps = dict(self.first), self.steps
        # A `Value` keeps its width where Python's float would become a float32: a float goes first.
        if FLOAT32 in self.dtypes and any(x.__class__ is float for x in first.values()):
            self._plain_trace(first)
        try:
            found = self._trace(first, self.init)
        except (ArithmeticError, TypeError, ValueError):
            if steps and any(x.__class__ in (int, bool) for x in first.values()):
                raise Unwatchable("what Python's integers may do, and NumPy's may not") from None
            raise
        if steps:
            self._check(first, found)
            join_draws(found.program)
        state = list(map(_as_array, first.values()))
        results = applied(*as_loop(found.program, state, self.columns, steps, self.reverse))
        last = dict(zip(first, map(_like_first, results, first.values()), strict=False))
        nest = found.state if steps and _names(found.state) != list(first) else self.init
        return _nested(nest, last), objects.rebuild(found.y, results[len(state) :])

    def _check(self, first: Leaves, found: _Trace) -> None:
        """`f` may not tell the state of its trace from that which a Python loop would give it."""
        if not are_exact(found.program, first.values(), self.steps):
            raise Unwatchable("integers that may need to be Python's")
        if any(x.__class__ is float for x in first.values()) and adds_booleans(found.program):
            self.habits.add(ASKS_TYPE)
            raise Unwatchable("whether the state is Python's float or NumPy's")
        again = dict(first)  # it may take other dtypes
        others = [self._plain_trace(again)] if ASKS_TYPE in self.habits else []
        if _names(found.state) != list(first):
            others.append(self._trace(again, found.state))
        for other in filter(None, others):
            is_nested_alike = _names(other[1:]) == _names(found[1:])
            if not (is_nested_alike and compute_alike(found.program, other.program)):
                raise Unwatchable("the types or the order of the state")

    def _plain_trace(self, first: Leaves) -> _Trace | None:
        """One in which plain state stays plain, unless `f` needs nodes."""
        with suppress(AttributeError, TypeError, ValueError, JitError):
            return self._trace(first, self.init, as_nodes=False)
        return None

    def _trace(self, first: Leaves, nest: Any, as_nodes: bool = True) -> _Trace:
        """Of a step from `first`, nested like `nest`. It gives `first` the types that stay."""
        returned: list[Any] = []

        def body(state: list[Any], rows: list[Any]) -> list[Any]:
            # `f` may assign to these copies. Its integers are NumPy's, which native code can hold.
            given = {
                name: _like_first(xp.copy(x), old if x.dtype.kind == "f" else x)
                for x, (name, old) in zip(state, first.items(), strict=True)
            }
            written = watch_writes(given)
            returned[:], new, ys = self._step(_nested(nest, given), map(_unwrapped, rows))
            if self.steps and (overlaps(first, written()) or overlaps(new, written())):
                raise giving_up("a change to state that has two names")
            return [*_next_state(first, new), *map(_as_array, ys)]

        while True:
            state = list(map(_as_array, first.values()))
            try:
                with repeatable(self.f, habits=self.habits) if self.steps else nullcontext():
                    program = one_step(body, state, self.columns, self.reverse, as_nodes)
                return _Trace(program, *returned)
            except _Retyped as found:
                for name, dtype in found.args[0].items():
                    x = first[name]
                    first[name] = (
                        xp.multiply(x, 1.0) if dtype == FLOAT64 else xp.astype(x, dtype=dtype)
                    )

    def step_by_step(self) -> tuple[Any, Any]:
        """`f` is called for each step. It gets its state as a trace would give it, if it can."""
        state, nest, columns = self.first, self.init, self.sequences.values()
        # Python's own float answers such code otherwise than a `Value` does.
        as_nodes = self.habits.isdisjoint((ASKS_TYPE, CATCHES))
        took_nodes = any(isinstance(x, Variable) for x in (*state.values(), *columns))
        is_narrow = any(dtype.kind == "f" and dtype != FLOAT64 for dtype in self.dtypes)
        rows: list[list[Any]] = []
        order = -1 if self.reverse else 1

        def given(x: Any) -> Any:
            if x.__class__ is float:
                return Value(x, requires_grad=False) if as_nodes and not is_narrow else x
            if as_nodes and isinstance(x, np.ndarray) and x.dtype in (FLOAT32, FLOAT64):
                return Tensor(x)
            return x if rows else own_copy(x)

        def returned(x: Any) -> Any:
            is_plain = isinstance(x, Variable) and not took_nodes and not x.requires_grad
            return xp.copy(data_of(x)) if is_plain else x

        for t in range(self.steps)[::order]:
            # What has two names stays one thing.
            copies = {id(x): given(x) for x in state.values()}
            own = {name: copies[id(x)] for name, x in state.items()}
            written, row = watch_writes(own), (own_row(x, t) for x in columns)
            (nest, y), new, ys = self._step(objects.rebuild(nest, own.values()), row)
            copied = [name for name in written() if own[name] is not state[name]]
            if name := overlaps(state, copied, as_views=True):
                raise unsupported(
                    f"scan gives its function a copy of {name}, so a change to it would not reach "
                    "the other part of the state that shows the same numbers. Keep one of the two "
                    "in the state, and take the view inside the function."
                )
            state = new
            rows.append([own_copy(as_operand(x)) for x in ys])
        nest = self.init if list(state) == list(self.first) else nest
        last = objects.rebuild(nest, map(returned, state.values()))
        stacks = map(_stacked, zip(*rows[::order], strict=True))
        return last, objects.rebuild(y, map(returned, stacks))

    def _step(self, state: Any, row: Iterable[Any]) -> tuple[Any, Leaves, Iterable[Any]]:
        """`f`'s result, and the leaves of its two halves. The state must stay as it began."""
        result = self.f(state, objects.rebuild(self.xs, row))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(
                "scan's function must return a pair (state, y). Write `return state, None` if it "
                "has no output."
            )
        if (new := _operands(result[0], "state")).keys() != self.first.keys():
            before, after = (", ".join(names) or "nothing" for names in (self.first, new))
            raise TypeError(
                f"scan's state must keep its structure, but init holds {before} and the function "
                f"returned {after}. Return (state, y), the state nested as init is."
            )
        for name, x in self.first.items():
            if shape_of(x) != shape_of(new[name]):
                raise ValueError(
                    f"scan's {name} must keep its shape, but began as {shape_of(x)} and became "
                    f"{shape_of(new[name])}. Give init the shape that it has after a step."
                )
        return result, new, _operands(result[1], "y").values()


def _names(nest: Any) -> list[str]:
    return objects.leaf_names(nest, "state")


def _nested(nest: Any, leaves: Leaves) -> Any:
    return objects.rebuild(nest, map(leaves.__getitem__, _names(nest)))


def _stacked(ys: Sequence[Any]) -> Any:
    if PYTHON_NUMBERS.issuperset(map(type, ys)):
        return np.array(ys)  # which holds integers of any size
    dtype = np.result_type(*{_dtype(y).type().item() if _is_bare(y) else y.dtype for y in ys})
    return xp.astype(np.stack(ys), dtype=dtype)


def _operands(tree: Any, name: str) -> Leaves:
    """The leaves by their names, checked. A pandas object stays one."""
    found = {}
    for path, leaf in objects.named_leaves(tree, name):
        try:
            operand = as_operand(leaf)
        except TypeError as error:
            raise TypeError(f"scan cannot take {path}. {error}") from None
        found[str(path)] = leaf if is_pandas(leaf) else operand
    return found


def _length(sequences: Leaves, length: Any) -> int:
    sizes = {}
    if length is not None:
        if not isinstance(length, numbers.Integral) or isinstance(length, bool):
            raise TypeError(f"scan's length must be an integer, not a {type(length).__name__}.")
        if length < 0:
            raise ValueError(f"scan's length must be 0 or more, but is {length}.")
        sizes["length"] = int(length)
    for name, x in sequences.items():
        if not shape_of(x):
            raise ValueError(
                f"scan takes a row of {name} at each step, but that is one number. A list in xs "
                "is several sequences: make one sequence with np.array or ag.stack."
            )
        sizes[f"len({name})"] = x.shape[0]
    if not sizes:
        raise ValueError("scan needs xs or length, to know how many steps to take.")
    if len(set(sizes.values())) > 1:
        listed = ", ".join(f"{name} is {size}" for name, size in sizes.items())
        raise ValueError(f"scan needs one number of steps, but {listed}. Trim or pad them.")
    return next(iter(sizes.values()))


def _is_bare(x: Any) -> bool:
    """Whether `x` is a number that takes the dtype of the arrays that it meets."""
    return x.__class__ in PYTHON_NUMBERS or isinstance(x, Value)


def _dtype(x: Any) -> np.dtype[Any]:
    return np.dtype(x.__class__) if x.__class__ in PYTHON_NUMBERS else as_operand(x).dtype


def _as_array(x: Any) -> Any:
    dtype = _dtype(x := as_operand(x))
    if dtype.kind == "f" and dtype not in (FLOAT32, FLOAT64):
        return xp.astype(x, dtype=FLOAT32 if dtype.itemsize == 4 else FLOAT64)
    return x if shape_of(x) else xp.astype(x, dtype=dtype)


def _like_first(x: Any, first: Any) -> Any:
    return xp.item(x) if _is_bare(first) else _unwrapped(x)


def _unwrapped(x: Any) -> Any:
    """Plain data without axes is a number, as it is in a `for` loop over a vector."""
    return x if x.shape or isinstance(x, Variable) else xp.index(x, key=())


def _next_state(first: Leaves, new: Leaves) -> list[Any]:
    """The `new` leaves, in the dtypes of the `first`."""
    state, retyped = [], {}
    for name, x in first.items():
        old, found = _dtype(_as_array(x)), _dtype(new[name])
        if old == found or (_is_bare(new[name]) and _absorbs(old, found)):
            state.append(xp.astype(as_operand(new[name]), dtype=old))
        elif _is_bare(x) and _absorbs(found, old):
            retyped[name] = found
        else:
            raise TypeError(
                f"scan's {name} must keep its dtype, but began as {old} and became {found}. Give "
                "init that dtype, or convert the new state with .astype."
            )
    if retyped:
        raise _Retyped(retyped)
    return state


def _absorbs(dtype: np.dtype[Any], bare: np.dtype[Any]) -> bool:
    """Whether an array of `dtype` keeps it on meeting a Python number, whose dtype is `bare`."""
    return np.result_type(dtype, bare.type().item()) == dtype
