"""`scan` as users call it: nested state, numbers as state, and the checks of both."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np

from ... import objects
from ...engine import Tensor, Value
from ...engine.labels import noted
from ...engine.operands import as_operand, xp
from ...engine.plain import FLOAT32, FLOAT64
from ...engine.variable import Variable, data_of
from ...errors import JitError
from ...ops.table import PYTHON_NUMBERS, shape_of
from ...tracing.program import Program, behind
from ...tracing.reach import Unwatchable, repeatable
from ..paths import is_pandas, own_copy, own_row, watch_containers
from .bodies import traced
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
    if not steps or not (np.dtype(np.float16) in dtypes or has_labels):
        columns = list(map(_as_array, sequences.values()))
        with suppress(Unwatchable):
            return _traced_loop(f, init, xs, first, columns, steps, reverse, dtypes)
    return _python_loop(f, init, xs, range(steps)[:: -1 if reverse else 1], dtypes)


def _traced_loop(
    f: Any, init: Any, xs: Any, first: Any, columns: Any, steps: int, reverse: Any, dtypes: Any
) -> tuple[Any, Any]:
    outputs = []

    def body(state: list[Any], rows: list[Any]) -> list[Any]:
        # `f` may assign to these copies. Its integers are NumPy's, which native code can hold.
        given = [
            _like_first(xp.copy(x), old if x.dtype.kind == "f" else x)
            for x, old in zip(state, first.values(), strict=True)
        ]
        new, y = _stepped(f, first, objects.rebuild(init, given), xs, map(_unwrapped, rows))
        outputs.append(y)
        return [*_next_state(first, new), *map(_as_array, _operands(y, "y").values())]

    # A `Value` keeps its width where Python's float would become a float32, so a float goes first.
    is_trial = FLOAT32 in dtypes and any(x.__class__ is float for x in first.values())
    while True:
        state = list(map(_as_array, first.values()))
        try:
            with repeatable(f) if steps else nullcontext():
                args, params = traced(body, state, columns, steps, bool(reverse), not is_trial)
            if not is_trial:
                break
        except _Retyped as found:
            for name, dtype in found.args[0].items():
                x = first[name]
                first[name] = xp.multiply(x, 1.0) if dtype == FLOAT64 else xp.astype(x, dtype=dtype)
            continue
        except (AttributeError, TypeError, JitError):
            if not is_trial:  # or else `f` needs nodes
                raise
        is_trial = False
    if steps and _may_overflow(params["body"], first.values()):
        raise Unwatchable("an integer that grows")
    results = applied(args, params)
    last = map(_like_first, results, first.values())
    return objects.rebuild(init, last), objects.rebuild(outputs[-1], results[len(state) :])


def _may_overflow(body: Program, first: Iterable[Any]) -> bool:
    """Whether Python's integers in the state do more than count. They may need over 64 bits."""
    own = {step for step, x in zip(body.inputs, first, strict=False) if x.__class__ is int}
    new = [y for x, y in zip(body.inputs, body.outputs, strict=False) if x in own]
    for step in behind(body.steps, new):
        varying = [x for x in step.args if x.form is not int]
        if step.dtype.kind == "i" and varying and own.issuperset(varying):
            if len(varying) > 1 or step.op.name in ("multiply", "power", "ufunc left_shift"):
                return True
            own.add(step)
    return False


def _python_loop(f: Any, init: Any, xs: Any, order: range, dtypes: set[Any]) -> tuple[Any, Any]:
    """`f` is called for each step, and gets its state in the form that a trace would give it."""
    columns, state = _operands(xs, "xs").values(), _operands(init, "state")
    took_nodes = any(isinstance(x, Variable) for x in (*state.values(), *columns))
    is_narrow = any(dtype.kind == "f" and dtype != FLOAT64 for dtype in dtypes)

    def given(x: Any) -> Any:
        if x.__class__ is float:
            return x if is_narrow else Value(x, requires_grad=False)
        is_plain_array = isinstance(x, np.ndarray) and x.dtype in (FLOAT32, FLOAT64)
        return Tensor(x) if is_plain_array else own_copy(x)

    def returned(x: Any) -> Any:
        is_plain = isinstance(x, Variable) and not took_nodes and not x.requires_grad
        return xp.copy(data_of(x)) if is_plain else x

    ys = {}
    for t in order:
        nest = objects.rebuild(init, map(given, state.values()))
        state, output = _stepped(f, state, nest, xs, (own_row(x, t) for x in columns))
        ys[t] = [own_copy(as_operand(y)) for y in _operands(output, "y").values()]
    stacks = map(_stacked, zip(*(ys[t] for t in sorted(ys)), strict=True))
    last = objects.rebuild(init, map(returned, state.values()))
    return last, objects.rebuild(output, map(returned, stacks))


def _stacked(ys: Sequence[Any]) -> Any:
    dtype = np.result_type(*{_dtype(y).type().item() if _is_bare(y) else y.dtype for y in ys})
    return xp.astype(np.stack(ys), dtype=dtype)


def _stepped(f: Any, first: dict[str, Any], state: Any, xs: Any, rows: Any) -> tuple[Any, Any]:
    """The leaves of the next state, which must be shaped like the `first`, and the y."""
    result = f(state, objects.rebuild(xs, rows))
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
    return {name: new[name] for name in first}, result[1]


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
