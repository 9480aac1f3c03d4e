"""Derivatives as functions: `grad`, `vjp`, `jvp` and their kin.

Each call wraps its arguments in fresh nodes and sweeps only the paths that start at them, so nested
calls cannot confuse their variables. Results are nodes when they depend on some other tracked node,
passed or captured; otherwise they are plain floats and arrays.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from .. import objects
from ..engine import Variable, as_float, as_operand, is_number, mode, switched
from ..engine.markers import SPENT, is_tracked_leaf
from ..ops.table import shape_of
from .paths import Paths, fresh_variable, is_leaf, released, watch_containers

Function = Callable[..., Any]
Argnums = int | Sequence[int]
Transform = TypeVar("Transform", bound=Function)


def run_on_variables(f: Function, args: Any, has_aux: bool = False) -> tuple[Paths, Any]:
    """Run `f(args)` on fresh variables. Gives the paths to its output, and what it returned."""
    watch_containers(args)
    given = objects.leaves(args)
    variables = list(map(fresh_variable, given))
    sources = [x._settled() for x in variables]  # item assignment may move the handles on
    now = mode()
    numpys = set() if now.numpys is None else now.numpys
    numpys.update(node for node, x in zip(sources, given, strict=True) if isinstance(x, np.generic))
    try:
        with switched(
            grad=True, in_transform=True, variables=now.variables.union(sources), numpys=numpys
        ):
            output = f(objects.rebuild(args, variables))
    finally:
        for node in filter(is_tracked_leaf, sources):
            node.op = SPENT
    if has_aux and (not isinstance(output, tuple | list) or len(output) != 2):
        raise TypeError("With has_aux=True the function must return a pair (output, aux).")
    if (wanted := output[0] if has_aux else output) is None:
        raise TypeError("The function returned None. Return the value to differentiate.")
    return Paths(sources, objects.leaves(wanted)), output


def _positions(argnums: Argnums, count: int) -> list[int]:
    positions = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    if not all(-count <= position < count for position in positions):
        raise TypeError(
            f"argnums={argnums} needs more than the {count} positional arguments that were "
            "given. Pass the arguments to differentiate by position."
        )
    if len({position % count for position in positions}) != len(positions):
        raise ValueError(f"argnums={argnums} names an argument twice. List each once.")
    return [position % count for position in positions]


def derivative(
    f: Function, argnums: Argnums, has_aux: bool, derive: Function, with_value: bool = False
) -> Function:
    """A function that runs `f`, and gives `derive(paths, chosen arguments, output)`."""

    @functools.wraps(f, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        positions, several = _positions(argnums, len(args)), isinstance(argnums, Sequence)
        chosen = tuple(args[i] for i in positions) if several else args[positions[0]]

        def restricted(variables: Any) -> Any:
            new = dict(zip(positions, variables if several else [variables], strict=True))
            return f(*map(new.get, range(len(args)), args), **kwargs)

        paths, output = run_on_variables(restricted, chosen, has_aux)
        output, aux = output if has_aux else (output, None)
        result, aux = released(derive(paths, chosen, output)), released(aux, floats=True)
        if with_value:
            value = released(output, floats=True, may_keep=paths.leads_outside)
            return ((value, aux) if has_aux else value), result
        return (result, aux) if has_aux else result

    return differentiated


def _directions(tree: Any, given: Any, role: str) -> list[Any]:
    """The user's tangents or cotangents for the leaves of `tree`, checked."""
    directions = [as_operand(x) for x in objects.matching_leaves(tree, given, role)]
    for leaf, direction in zip(objects.leaves(tree), directions, strict=True):
        if shape_of(direction) != shape_of(leaf):
            raise ValueError(
                f"The {role} must match shape {shape_of(leaf)}, but got shape "
                f"{shape_of(direction)}. Reshape it."
            )
    return [as_float(x) if not isinstance(x, Variable) and is_number(x) else x for x in directions]


def _of_sum(paths: Paths, chosen: Any, output: Any, transform: str = "elementwise_grad") -> Any:
    if any(objects.is_complex(part) for _, part in objects.walk(output, is_leaf)):
        raise TypeError(
            f"{transform} needs a real result, not a complex one. Return abs(z) ** 2 or z.real. "
            "For the derivative of a holomorphic f, use jvp(f, (z,), (np.ones_like(z),))."
        )
    seeds = [np.ones(shape) if shape else 1.0 for shape in paths.shapes]
    return objects.rebuild(chosen, paths.pull(seeds))


def _of_number(paths: Paths, chosen: Any, output: Any) -> Any:
    is_one = not isinstance(output, list | tuple | dict) and math.prod(shape_of(output)) == 1
    if not is_one and not objects.is_complex(output):
        found = f"shape {output.shape}" if shape_of(output) else f"a {type(output).__name__}"
        raise TypeError(
            f"grad needs a function that returns one number, but got {found}. Sum it, or use "
            "jacobian, elementwise_grad or has_aux=True."
        )
    return _of_sum(paths, chosen, output, "grad")


def _with_tangents(args: Any, tangents: Any, transform: str) -> tuple[Any, list[Any]]:
    if not isinstance(args, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError(f"{transform} takes tuples of arguments: {transform}(f, (x,), (v,)).")
    return tuple(args), _directions(tuple(args), tuple(tangents), "tangents")


def with_argnums(transform: Transform) -> Transform:
    """Tell those who come from HIPS autograd how its `argnum` is spelled here."""

    @functools.wraps(transform)
    def checked(*args: Any, **options: Any) -> Any:
        if "argnum" in options:
            raise TypeError(
                f"{transform.__name__} has no option argnum. Write argnums={options['argnum']!r}."
            )
        return transform(*args, **options)

    return checked  # type: ignore[return-value]


@with_argnums
def value_and_grad(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """A function that gives `f`'s value, one number, and its gradient.

    `argnums` picks the argument, or a tuple of them. With `has_aux`, `f` returns `(value, aux)` and
    the result is `((value, aux), gradient)`.
    """
    return derivative(f, argnums, has_aux, _of_number, with_value=True)


@with_argnums
def grad(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """A function that gives the gradient of `f`, or `(gradient, aux)` with `has_aux`."""
    return derivative(f, argnums, has_aux, _of_number)


@with_argnums
def elementwise_grad(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """The gradient of the sum of `f`'s output: f′ at each element, when `f` acts on each alone."""
    return derivative(f, argnums, has_aux, _of_sum)


def vjp(f: Function, *args: Any) -> tuple[Any, Function]:
    """`f(*args)`, and a function from a gradient of that output to a tuple of the arguments'."""
    paths, output = run_on_variables(lambda chosen: f(*chosen), args)

    def pullback(cotangent: Any) -> Any:
        found = paths.pull(_directions(output, cotangent, "cotangent"))
        return released(objects.rebuild(args, found))

    return released(output, floats=True), pullback


def jvp(f: Function, args: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`f(*args)`, and its derivative in the direction of `tangents`, one for each argument."""
    args, directions = _with_tangents(args, tangents, "jvp")
    paths, output = run_on_variables(lambda chosen: f(*chosen), args)
    found = objects.rebuild(output, paths.transposed().pull(directions))
    return released(output, floats=True), released(found)


def hvp(f: Function, args: Sequence[Any], tangents: Sequence[Any]) -> Any:
    """The Hessian of `f` at `args` times `tangents`, without forming the Hessian.

    For one argument the result is shaped like it; for several it is a tuple.
    """
    args, directions = _with_tangents(args, tangents, "hvp")
    paths, _ = run_on_variables(grad(lambda chosen: f(*chosen)), args)
    products = released(objects.rebuild(args, paths.pull(directions)))
    return products[0] if len(args) == 1 else products
