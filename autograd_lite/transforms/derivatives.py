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
from ..engine.markers import SPENT, is_tracked_leaf
from ..engine.modes import differentiating
from ..engine.operands import as_operand
from ..engine.plain import as_float, is_number
from ..engine.variable import Variable
from ..ops.table import shape_of
from .paths import Paths, fresh_variable, released, watch_containers

Function = Callable[..., Any]
Argnums = int | Sequence[int]
Transform = TypeVar("Transform", bound=Function)


def run_on_variables(f: Function, args: Any, has_aux: bool = False) -> tuple[Paths, Any, Any]:
    """Run `f(args)` on fresh variables. Gives the paths, the output and the auxiliary output."""
    watch_containers(args)
    given = objects.leaves(args)
    variables = list(map(fresh_variable, given))
    sources = [x._settled() for x in variables]  # item assignment may move the handles on
    numpys = [node for node, x in zip(sources, given, strict=True) if isinstance(x, np.generic)]
    try:
        with differentiating(sources, numpys=numpys):
            output = f(objects.rebuild(args, variables))
    except SystemError as error:  # SciPy's solvers, in C, go on after a node has refused `float`
        raise error.__cause__ or error from None
    finally:
        for node in filter(is_tracked_leaf, sources):
            node.op = SPENT
    aux = None
    if has_aux:
        if not isinstance(output, tuple | list) or len(output) != 2:
            raise TypeError("With has_aux=True the function must return a pair (output, aux).")
        output, aux = output
    if output is None:
        raise TypeError("The function returned None. Return the value to differentiate.")
    return Paths(sources, objects.leaves(output)), output, aux


def restricted_to(
    f: Function, argnums: Argnums, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Function, Any]:
    """`f` as a function of the chosen arguments alone, and their values."""
    single = not isinstance(argnums, Sequence)
    positions: Any = [argnums] if single else list(argnums)  # type: ignore[arg-type]
    if not all(-len(args) <= position < len(args) for position in positions):
        raise TypeError(
            f"argnums={argnums} needs more than the {len(args)} positional arguments that were "
            "given. Pass the arguments to differentiate by position."
        )
    if len({position % len(args) for position in positions}) != len(positions):
        raise ValueError(f"argnums={argnums} names an argument twice. List each once.")

    def restricted(chosen: Any) -> Any:
        merged = list(args)
        for position, arg in zip(positions, [chosen] if single else chosen, strict=True):
            merged[position] = arg
        return f(*merged, **kwargs)

    chosen = tuple(args[position] for position in positions)
    return restricted, chosen[0] if single else chosen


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


def _check_real(output: Any, transform: str) -> None:
    if objects.is_complex(output):
        raise TypeError(
            f"{transform} needs a real result, not a complex one. Return abs(z) ** 2 or z.real. "
            "For the derivative of a holomorphic f, use jvp(f, (z,), (np.ones_like(z),))."
        )


def _argument_tuple(args: Any, transform: str) -> tuple[Any, ...]:
    if not isinstance(args, tuple | list):
        raise TypeError(f"{transform} takes tuples of arguments: {transform}(f, (x,), (v,)).")
    return tuple(args)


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

    @functools.wraps(f, updated=())
    def value_and_gradient(*args: Any, **kwargs: Any) -> Any:
        restricted, chosen = restricted_to(f, argnums, args, kwargs)
        paths, output, aux = run_on_variables(restricted, chosen, has_aux)
        _check_real(output, "grad")
        if isinstance(output, list | tuple | dict) or math.prod(shape_of(output)) != 1:
            found = f"shape {output.shape}" if shape_of(output) else f"a {type(output).__name__}"
            raise TypeError(
                f"grad needs a function that returns one number, but got {found}. Sum it, or use "
                "jacobian, elementwise_grad or has_aux=True."
            )
        seed = np.ones(output.shape) if shape_of(output) else 1.0
        gradient = released(objects.rebuild(chosen, paths.pull([seed])))
        value = released(output, floats=True, may_keep=paths.leads_outside)
        return ((value, released(aux, floats=True)) if has_aux else value), gradient

    return value_and_gradient


@with_argnums
def grad(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """A function that gives the gradient of `f`, or `(gradient, aux)` with `has_aux`."""
    both = value_and_grad(f, argnums, has_aux=has_aux)

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, result = both(*args, **kwargs)
        return (result, value[1]) if has_aux else result

    return gradient


@with_argnums
def elementwise_grad(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """The gradient of the sum of `f`'s output: f′ at each element, when `f` acts on each alone."""

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        restricted, chosen = restricted_to(f, argnums, args, kwargs)
        paths, output, aux = run_on_variables(restricted, chosen, has_aux)
        for _, part in objects.walk(output, lambda x: not objects.is_container(x)):
            _check_real(part, "elementwise_grad")
        found = paths.pull([np.ones(shape) for shape in paths.shapes])
        result = released(objects.rebuild(chosen, found))
        return (result, released(aux, floats=True)) if has_aux else result

    return gradient


def vjp(f: Function, *args: Any) -> tuple[Any, Function]:
    """`f(*args)`, and a function from a gradient of that output to a tuple of the arguments'."""
    paths, output, _ = run_on_variables(lambda chosen: f(*chosen), args)

    def pullback(cotangent: Any) -> Any:
        found = paths.pull(_directions(output, cotangent, "cotangent"))
        return released(objects.rebuild(args, found))

    return released(output, floats=True), pullback


def jvp(f: Function, args: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`f(*args)`, and its derivative in the direction of `tangents`, one for each argument."""
    args = _argument_tuple(args, "jvp")
    directions = _directions(args, _argument_tuple(tangents, "jvp"), "tangents")
    paths, output, _ = run_on_variables(lambda chosen: f(*chosen), args)
    found = objects.rebuild(output, paths.transposed().pull(directions))
    return released(output, floats=True), released(found)


def hvp(f: Function, args: Sequence[Any], tangents: Sequence[Any]) -> Any:
    """The Hessian of `f` at `args` times `tangents`, without forming the Hessian.

    For one argument the result is shaped like it; for several it is a tuple.
    """
    args = _argument_tuple(args, "hvp")
    directions = _directions(args, _argument_tuple(tangents, "hvp"), "tangents")
    paths, _, _ = run_on_variables(grad(lambda chosen: f(*chosen)), args)
    products = released(objects.rebuild(args, paths.pull(directions)))
    return products[0] if len(args) == 1 else products
