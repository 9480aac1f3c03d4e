"""Whether NumPy's integers and booleans, as a traced loop has them, give what Python's would.

They do in the steps listed here, while they fit 64 bits. Once a number has met one of NumPy's, it
is NumPy's in the Python loop too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

from ...engine import is_concrete, require
from ...ops import Kind, joint, shapes
from ...ops.table import CONSTANT, PYTHON_NUMBERS
from ...tracing import Program, Step

Sizes = dict[Step, float]  # for what would be Python's: a bound on its absolute value
_LARGEST, _LARGEST_UNKNOWN = 2.0**62, 2**31

# The bound on a result, from those on its arguments. None may grow more slowly as those grow.
_BOUNDS: dict[str, Callable[..., float]] = {
    **dict.fromkeys(
        ("add", "subtract", "bitwise_or", "bitwise_xor", "bitwise_and"), lambda x, y: x + y
    ),
    **dict.fromkeys(("abs", "negative", "sign", "floor_divide"), lambda x, *_: x),
    **dict.fromkeys(("maximum", "minimum"), max),
    "invert": lambda x: x + 1,
    "multiply": lambda x, y: x * y,
    "remainder": lambda x, y: y,
    "where": lambda condition, x, y: max(x, y),
}
_OF_FLAGS = ("maximum", "minimum", "multiply", "where")  # booleans that stay 0 or 1


def are_exact(body: Program, first: Iterable[Any], steps: int) -> bool:
    """`first` is the state as the user gave it."""
    pairs = zip(body.inputs, first, strict=False)
    state = {step: _size(x) for step, x in pairs if x.__class__ in (int, bool)}
    return not state or _largest(body, state, {}, steps) < _LARGEST


def adds_booleans(body: Program) -> bool:
    """True + True is 2 for Python's, but True once a float of the state has become NumPy's."""
    return any(x.op.name == "add" and all(y.form is bool for y in x.args) for x in body.steps)


def _size(x: Any) -> float:
    if is_concrete(x):
        return min(abs(x), _LARGEST)
    message = f"A traced scan counts from at most {_LARGEST_UNKNOWN}. Pass it as an np.int64."
    require(abs(x) <= _LARGEST_UNKNOWN, message, OverflowError)
    return _LARGEST_UNKNOWN


def _largest(body: Program, state: Sizes, shared: Sizes, steps: int) -> float:
    """A bound on the `state` in all steps. Infinity, if a step adds more to it than to zeros."""

    def after(size: float) -> float:
        sizes = _through(body, dict.fromkeys(state, size) | shared)
        if not all(x < _LARGEST for x in sizes.values()):
            return math.inf
        pairs = zip(body.inputs, body.outputs, strict=False)
        return max((sizes.get(new, 0) for old, new in pairs if old in state), default=0)

    growth = after(0)
    size = max(state.values(), default=0) + steps * growth
    return size if size < _LARGEST and after(size) <= size + growth else math.inf


def _through(body: Program, given: Sizes) -> Sizes:
    sizes = dict(given)

    def size(x: Step) -> float:
        if x.op is CONSTANT and x.form is int:
            return min(abs(x.params["value"]), _LARGEST)
        return 1 if x.dtype == bool and x.form is not tuple else sizes.get(x, _LARGEST_UNKNOWN)

    for step in body.steps:
        if sizes.keys().isdisjoint(step.args) or step.shape:
            continue
        if "carried" in step.params:  # a loop within
            inner = step.params["body"]
            known = {
                x: sizes[y] for x, y in zip(inner.inputs, step.args, strict=True) if y in sizes
            }
            state = {x: known.pop(x) for x in inner.inputs[: step.params["carried"]] if x in known}
            sizes[step] = _largest(inner, state, known, step.params["length"])
        elif all(x in sizes or x.form in PYTHON_NUMBERS for x in step.args):
            sizes[step] = _bound(step, list(map(size, step.args)))
    return sizes


def _bound(step: Step, sizes: list[float]) -> float:
    op, last = step.op, step.args[-1]
    if step.dtype.kind == "f":
        return 0
    if op.kind is Kind.COPY or op in (shapes.index, shapes.reshape, joint.part):
        return sizes[0]
    if step.dtype == bool:  # Python adds booleans as integers
        return 1 if not op.rules or op.name in _OF_FLAGS else math.inf
    is_by_a_count = last.op is CONSTANT and 0 <= last.params["value"] < 16
    if op.name == "power" and is_by_a_count:
        return min(sizes[0], _LARGEST) ** sizes[1]  # type: ignore[no-any-return]
    if op.name == "power" and step.args[0].op is CONSTANT and sizes[0] == 1:  # as in (-1) ** n
        return 1
    if op.name.endswith("_shift") and is_by_a_count:
        return sizes[0] * 2 ** sizes[1] if "left" in op.name else sizes[0]
    return _BOUNDS[op.name](*sizes) if op.name in _BOUNDS else math.inf
