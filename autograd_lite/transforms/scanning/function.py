"""`scan` as users call it: nested state, numbers as state, and the checks of both."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ... import objects
from ...engine import Tensor, Value
from ...engine.labels import noted
from ...engine.modes import unsupported
from ...engine.operands import as_operand, xp
from ...engine.plain import FLOAT32, FLOAT64
from ...engine.variable import Variable, data_of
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
from .integers import are_exact
from .row import applied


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
    sequences, first = _operands(xs, "xs"), _operands(init, "state")
    steps = _length(sequences, length)
    dtypes = set(map(_dtype, [*first.values(), *sequences.values()]))
    # No node holds a float16, and no stand-in the labels of a pandas object.
    has_labels = any(is_pandas(x) or id(x) in noted for x in first.values())
    has_labels |= any(is_pandas(x) and x.ndim > 1 for x in sequences.values())
    habits: set[str] = set()
    if not steps or not (np.dtype(np.float16) in dtypes or has_labels):
        columns = list(map(_as_array, sequences.values()))
        with unless_unwatchable("scan", steps):
            return _Traced(f, init, xs, first, columns, steps, bool(reverse), habits).run(dtypes)
    # Python's own float answers such code otherwise than a `Value` does.
    as_nodes = habits.isdisjoint((ASKS_TYPE, CATCHES))
    return _python_loop(f, init, xs, range(steps)[:: -1 if reverse else 1], dtypes, as_nodes)


class _Trace(NamedTuple):
    program: Program
    state: Any  # what `f` returned
    y: Any
    names: list[str]  # of the leaves of that state, in their order


@dataclass
class _Traced:
    """A loop whose function is traced. It raises `Unwatchable` if one step cannot stand for all."""

    f: Any
    init: Any
    xs: Any
    first: dict[str, Any]
    columns: list[Any]
    steps: int
    reverse: bool
    habits: set[str]

    def run(self, dtypes: set[Any]) -> tuple[Any, Any]:
        first, steps = self.first, self.steps
        # A `Value` keeps its width where Python's float would become a float32: a float goes first.
        if FLOAT32 in dtypes and any(x.__class__ is float for x in first.values()):
            self._plain_trace()
        try:
            program, nest, y, names = found = self._trace(self.init, list(first))
        except (ArithmeticError, TypeError, ValueError):
            if steps and any(x.__class__ in (int, bool) for x in first.values()):
                raise Unwatchable("what Python's integers may do, and NumPy's may not") from None
            raise
        if steps:
            self._check(found)
            join_draws(program)
        state = list(map(_as_array, first.values()))
        results = applied(*as_loop(program, state, self.columns, steps, self.reverse))
        last = dict(zip(first, map(_like_first, results, first.values()), strict=False))
        nest, names = (nest, names) if steps and names != list(first) else (self.init, list(first))
        return _nested(nest, names, last), objects.rebuild(y, results[len(state) :])

    def _check(self, found: _Trace) -> None:
        """`f` may not tell the state of its trace from that which a Python loop would give it."""
        if not are_exact(found.program, self.first.values(), self.steps):
            raise Unwatchable("integers that may need to be Python's")
        again = replace(self, first=dict(self.first))  # its state may take other dtypes
        others = [again._plain_trace()] if ASKS_TYPE in self.habits else []
        if found.names != list(self.first):
            others.append(again._trace(found.state, found.names))
        for other in filter(None, others):
            is_nested_alike = other.names == found.names and _keys(other.y) == _keys(found.y)
            if not (is_nested_alike and compute_alike(found.program, other.program)):
                raise Unwatchable("the types or the order of the state")

    def _plain_trace(self) -> _Trace | None:
        """One in which plain state stays plain, unless `f` needs nodes."""
        with suppress(AttributeError, TypeError, ValueError, JitError):
            return self._trace(self.init, list(self.first), as_nodes=False)
        return None

    def _trace(self, nest: Any, names: list[str], as_nodes: bool = True) -> _Trace:
        first = self.first
        returned: list[Any] = []

        def body(state: list[Any], rows: list[Any]) -> list[Any]:
            # `f` may assign to these copies. Its integers are NumPy's, which native code can hold.
            given = {
                name: _like_first(xp.copy(x), old if x.dtype.kind == "f" else x)
                for x, (name, old) in zip(state, first.items(), strict=True)
            }
            written = watch_writes(given)
            row = objects.rebuild(self.xs, map(_unwrapped, rows))
            new, result = _stepped(self.f, first, _nested(nest, names, given), row)
            returned[:] = *result, list(new)
            if self.steps and (overlaps(first, written()) or overlaps(new, written())):
                raise giving_up("a change to state that has two names")
            return [*_next_state(first, new), *map(_as_array, _operands(result[1], "y").values())]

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


def _keys(y: Any) -> list[str]:
    return objects.leaf_names(y, "y")


def _nested(nest: Any, names: list[str], leaves: dict[str, Any]) -> Any:
    return objects.rebuild(nest, map(leaves.__getitem__, names))


def _python_loop(
    f: Any, init: Any, xs: Any, order: range, dtypes: set[Any], as_nodes: bool
) -> tuple[Any, Any]:
    """`f` is called for each step. With `as_nodes`, it gets its state as a trace would give it."""
    columns, first = _operands(xs, "xs").values(), _operands(init, "state")
    took_nodes = any(isinstance(x, Variable) for x in (*first.values(), *columns))
    is_narrow = any(dtype.kind == "f" and dtype != FLOAT64 for dtype in dtypes)
    state, nest = first, init
    ys: dict[int, list[Any]] = {}

    def given(x: Any) -> Any:
        if x.__class__ is float:
            return Value(x, requires_grad=False) if as_nodes and not is_narrow else x
        if as_nodes and isinstance(x, np.ndarray) and x.dtype in (FLOAT32, FLOAT64):
            return Tensor(x)
        return x if ys else own_copy(x)

    def returned(x: Any) -> Any:
        is_plain = isinstance(x, Variable) and not took_nodes and not x.requires_grad
        return xp.copy(data_of(x)) if is_plain else x

    for t in order:
        # What has two names stays one thing.
        copies = {id(x): given(x) for x in state.values()}
        own = {name: copies[id(x)] for name, x in state.items()}
        written, row = watch_writes(own), objects.rebuild(xs, (own_row(x, t) for x in columns))
        new, (nest, y) = _stepped(f, first, objects.rebuild(nest, own.values()), row)
        copied = [name for name in written() if own[name] is not state[name]]
        if name := overlaps(state, copied, as_views=True):
            raise unsupported(
                f"scan gives its function a copy of {name}, so a change to it would not reach the "
                "other part of the state that shows the same numbers. Keep one of the two in the "
                "state, and take the view inside the function."
            )
        state, ys[t] = new, [own_copy(as_operand(x)) for x in _operands(y, "y").values()]
    stacks = map(_stacked, zip(*(ys[t] for t in sorted(ys)), strict=True))
    last = objects.rebuild(
        init if list(state) == list(first) else nest, map(returned, state.values())
    )
    return last, objects.rebuild(y, map(returned, stacks))


def _stacked(ys: Sequence[Any]) -> Any:
    if PYTHON_NUMBERS.issuperset(map(type, ys)):
        return np.array(ys)  # which holds integers of any size
    dtype = np.result_type(*{_dtype(y).type().item() if _is_bare(y) else y.dtype for y in ys})
    return xp.astype(np.stack(ys), dtype=dtype)


def _stepped(f: Any, first: dict[str, Any], state: Any, row: Any) -> tuple[Any, Any]:
    """The leaves of the next state, which must be shaped like the `first`, and `f`'s result."""
    result = f(state, row)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError(
            "scan's function must return a pair (state, y). Write `return state, None` if it has "
            "no output."
        )
    if (new := _operands(result[0], "state")).keys() != first.keys():
        before, after = (", ".join(names) or "nothing" for names in (first, new))
        raise TypeError(
            f"scan's state must keep its structure, but init holds {before} and the function "
            f"returned {after}. Return (state, y), the state nested as init is."
        )
    for name, x in first.items():
        if shape_of(x) != shape_of(new[name]):
            raise ValueError(
                f"scan's {name} must keep its shape, but began as {shape_of(x)} and became "
                f"{shape_of(new[name])}. Give init the shape that it has after a step."
            )
    return new, result


class _Retyped(Exception):
    """Bare numbers in the state take the types that `f` gives them, and `f` is traced again."""


def _operands(tree: Any, name: str) -> dict[str, Any]:
    """The leaves by their names, checked. A pandas object stays one."""
    found = {}
    for path, leaf in objects.named_leaves(tree, name):
        try:
            operand = as_operand(leaf)
        except TypeError as error:
            raise TypeError(f"scan cannot take {path}. {error}") from None
        found[str(path)] = leaf if is_pandas(leaf) else operand
    return found


def _length(sequences: dict[str, Any], length: Any) -> int:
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


def _next_state(first: dict[str, Any], new: dict[str, Any]) -> list[Any]:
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
