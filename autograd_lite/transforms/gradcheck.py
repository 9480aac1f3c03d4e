"""Check the sweep's derivatives against central differences."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import objects
from ..core.graph import Node
from ..engine import (
    Tensor,
    Value,
    Variable,
    as_operand,
    data_of,
    is_number,
    no_grad,
    node_of,
    switched,
    xp,
)
from ..engine.markers import is_tracked_leaf
from .paths import Paths

Array = NDArray[np.float64]

RELATIVE_TOLERANCE = 1e-6
# In units of the element's size, or of 1. The shorter steps settle steep functions and near kinks.
STEPS = (1e-5, 1e-6, 1e-7)
# Differences from two steps disagree by their own error, which is forgiven within these bounds.
NOISE_BOUNDS = (1e-14, 1e-8)


@dataclass(frozen=True)
class Report:
    """For each argument and parameter, the largest gap between a derivative and its estimate."""

    errors: dict[str, float]

    @property
    def max_error(self) -> float:
        return max(self.errors.values())

    def __str__(self) -> str:
        return "\n".join(f"{name}: largest error {gap:.1e}" for name, gap in self.errors.items())


def gradcheck(f: Callable[..., Any], *args: Any, params: Iterable[Any] = ()) -> Report:
    """Compare every derivative of `f(*args)` with a central difference, in float64.

    Numbers, float arrays and nodes among `args` are checked, also inside lists, tuples and dicts;
    anything else, such as an array of labels, is passed as it is. `params` are tracked leaves that
    `f` captures, such as a model's parameters, and are left as they were. Raises `AssertionError`
    at the first derivative that is wrong.
    """
    given = [_as_variable(x) for x in objects.leaves(args)]
    names = (x for i, arg in enumerate(args) for x in objects.leaf_names(arg, f"argument {i}"))
    pairs = zip(given, names, strict=True)
    variables = {node_of(x): name for x, name in pairs if isinstance(x, Variable)}
    variables.update(_named_parameters(params))
    if not variables:
        raise ValueError(
            "gradcheck has nothing to check. Pass floats or float arrays as arguments, or "
            "leaves as params=model.parameters()."
        )

    def outputs(*, tracked: bool) -> list[Any]:
        with switched(grad=tracked, in_transform=True):
            own = (xp.copy(x) if isinstance(x, Variable) else x for x in given)  # for `x += 1`
            found = [as_operand(y) for y in objects.leaves(f(*objects.rebuild(args, own)))]
        if not found:
            raise TypeError("The function returned nothing. Return the value to differentiate.")
        return found

    def evaluate() -> Array:
        return _flat(outputs(tracked=False))

    with ExitStack() as restoring:
        for x in variables:  # float64 copies are no change: older graphs stay valid
            restoring.callback(setattr, x, "data", x.data)
            x.data = x.data if is_number(x.data) else x.data.astype(np.float64)
        results = outputs(tracked=True)
        with no_grad():
            blocks = Paths(list(variables), results).basis_pulls()
        # Not bit for bit: how BLAS rounds may depend on where an array lies.
        if not np.allclose(_flat(results), evaluate(), 1e-12, 1e-14, equal_nan=True):
            raise ValueError(
                "gradcheck needs a function that gives the same result twice. Fix its random "
                "numbers, and call model.eval() to switch dropout off."
            )
        errors = {}
        for j, (x, name) in enumerate(variables.items()):
            jacobian = _flat(row[j] for row in blocks).reshape(_flat(results).size, np.size(x.data))
            errors[name] = _check_variable(evaluate, x, name, jacobian)
    return Report(errors)


def _as_variable(x: Any) -> Any:
    """A fresh float64 leaf for anything that has a derivative. The rest stays as it is."""
    data = data_of(x)
    if isinstance(data, numbers.Real) and not isinstance(data, bool):
        return Value(data)
    if hasattr(data, "__array__") and np.asarray(data).dtype.kind == "f":
        return Tensor(data, requires_grad=True, dtype=np.float64)
    return x


def _named_parameters(params: Iterable[Any]) -> dict[Node, str]:
    named, is_one = {}, isinstance(params, Variable | objects.Pair)
    for i, leaf in enumerate(objects.leaves(params if is_one else list(params))):
        if not isinstance(leaf, Variable) or not is_tracked_leaf(node_of(leaf)):
            raise TypeError(
                f"params[{i}] is not a tracked leaf. Pass model.parameters(), or nodes made with "
                "requires_grad=True."
            )
        named[node_of(leaf)] = f"params[{i}]" + (f" ({leaf.label})" if leaf.label else "")
    return named


def _flat(results: Iterable[Any]) -> Array:
    return np.concatenate([np.ravel(data_of(y)) for y in results], dtype=np.float64)


def _check_variable(evaluate: Callable[[], Array], x: Node, name: str, jacobian: Array) -> float:
    centre, largest = x.data, 0.0
    for column, place in enumerate(np.ndindex(np.shape(centre))):

        def at(number: float, place: tuple[int, ...] = place) -> Array:
            moved = np.array(centre)
            moved[place] = number
            x.data = number if is_number(centre) else moved
            return evaluate()

        slopes = jacobian[:, column]
        estimates, agree = _estimate(at, float(np.asarray(centre)[place]), slopes)
        if not agree.all():
            row = int(np.argmin(agree))
            element = f", element {list(place)}" if place else ""
            output = f" for output element {row}" if len(slopes) > 1 else ""
            raise AssertionError(
                f"gradcheck failed at {name}{element}{output}: backward gives {slopes[row]:.10g}, "
                f"but central differences give {estimates[row]:.10g}. Either a rule is wrong, or "
                "part of the function leaves the graph (.data, .detach()) or rounds to float32, or "
                "the function is not smooth at this point."
            )
        largest = max(largest, np.abs(estimates - slopes).max(initial=0.0))
    x.data = centre
    return float(largest)


def _estimate(at: Callable[[float], Array], x: float, slopes: Array) -> tuple[Array, Any]:
    """Central differences of `at` around `x`, and which of them confirm the `slopes`."""
    steps = [step * max(abs(x), 1.0) for step in STEPS]
    if 0 < abs(x) < 1:
        steps.append(STEPS[0] * abs(x))  # stays on this side of a pole at 0
    agree = np.zeros(slopes.shape, bool)
    best = previous = None
    for step in steps:
        above, below = at(x + step), at(x - step)
        with np.errstate(all="ignore"):
            estimate = np.where(above == below, 0.0, above - below) / ((x + step) - (x - step))
            rounding = 8 * np.spacing(np.abs(above)) / steps[0]
            noise = 0.0 if previous is None else 4 * np.abs(estimate - previous)
            allowed = (
                RELATIVE_TOLERANCE * np.abs(estimate) + rounding + np.clip(noise, *NOISE_BOUNDS)
            )
            confirms = (np.abs(estimate - slopes) <= allowed) & np.isfinite(estimate)
        confirms |= (above == below) & (slopes == 0)  # constant, if only at infinity
        best = estimate if best is None else np.where(confirms & ~agree, estimate, best)
        agree, previous = agree | confirms, estimate
        if agree.all():
            break
    assert best is not None
    return best, agree
