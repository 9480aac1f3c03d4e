"""Derivatives as functions: `grad`, `jacobian`, `hessian` and their kin.

Each call wraps its arguments in fresh nodes and sweeps only the paths that start at them, so nested
calls cannot confuse their variables. Results are nodes when they depend on some other tracked node,
passed or captured; otherwise they are plain floats and arrays.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import trees
from .backward import gradients
from .graph import LEAF, SPENT, Marker, Node, awaits_gradient, downstream, topological_order
from .modes import mode, switched
from .operand import as_operand, xp
from .ops import TABLE
from .ops.table import shape_of
from .recording import as_float, current
from .tensor import Tensor
from .value import Value
from .variable import Variable, data_of, is_number

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def _variable(x: Any) -> Variable:
    """A fresh node for one argument. A tracked argument stays connected behind it."""
    try:
        x = as_operand(x)
    except TypeError as error:
        raise TypeError(
            f"Cannot differentiate with respect to a {type(x).__name__}: choose numbers or arrays "
            f"with argnums, and use backward() or nn.flatten for a model. {error}"
        ) from None
    if isinstance(x, Node) and current(x)._op is not None and mode.grad:
        return xp.copy(x)  # type: ignore[no-any-return]
    data = data_of(x)
    return Value(data) if is_number(data) else Tensor(data, requires_grad=True)


def _zeros(like: Any) -> Any:
    return 0.0 if is_number(data_of(like)) else np.zeros(like.shape, like.dtype)


def _outside(results: Sequence[Any]) -> set[Node]:
    """The nodes behind `results` that depend on a tracked node of the caller's."""
    nodes = [current(result) for result in results if isinstance(result, Node)]
    return downstream(topological_order(*nodes), awaits_gradient) if mode.grad else set()


def _released(tree: Any, *, floats: bool = False) -> Any:
    """`tree` with plain data for each node that needs no graph, and 0-d arrays as `floats`."""
    results = trees.leaves(tree)
    keep = _outside(results)

    def release(x: Any) -> Any:
        if not isinstance(x, Node) or current(x) in keep:
            return x
        data = data_of(x)
        return as_float(data) if floats and not shape_of(data) else xp.copy(data)

    return trees.rebuild(tree, map(release, results))


class Paths:
    """The part of a graph that lies between some variables and some outputs."""

    def __init__(self, variables: Sequence[Variable], outputs: Sequence[Any]) -> None:
        self.variables = variables
        self.outputs = [current(y) if isinstance(y, Node) else as_operand(y) for y in outputs]
        whole = topological_order(*(y for y in self.outputs if isinstance(y, Node)))
        between = downstream(whole, set(variables).__contains__)
        self.order = [node for node in whole if node in between]
        self.leads_outside = any(map(awaits_gradient, whole))

    def pull(self, cotangents: Sequence[Any], *, build: bool = False) -> list[Any]:
        """The vector-Jacobian product, for each variable. A None cotangent is zero."""
        build = build or (mode.grad and (self.leads_outside or bool(_outside(cotangents))))
        seeds = [
            (y, _seed(u, build))
            for y, u in zip(self.outputs, cotangents, strict=True)
            if isinstance(y, Node) and u is not None
        ]
        with switched(grad=build):
            found = gradients(self.order, seeds, self.variables, build=build)
        return [_zeros(x) if g is None else g for x, g in zip(self.variables, found, strict=True)]

    def transposed(self) -> Paths:
        """Paths whose `pull` is the Jacobian-vector product, since `pull` is linear."""
        dummies = [_variable(_zeros(y)) for y in self.outputs]
        products = self.pull(dummies, build=True)
        for dummy in dummies:
            dummy._op = SPENT
        return Paths(dummies, products)

    def basis_pulls(self) -> list[list[Any]]:
        """For each output and variable: `pull` of each of the output's unit vectors, stacked."""
        blocks = []
        for i, y in enumerate(self.outputs):
            shape, rows = shape_of(y), []
            for place in np.ndindex(shape):
                unit = np.zeros(shape)
                unit[place] = 1.0
                rows.append(self.pull([unit if k == i else None for k in range(len(self.outputs))]))
            blocks.append(
                [_block([row[j] for row in rows], shape, x) for j, x in enumerate(self.variables)]
            )
        return blocks

    def jacobian(self) -> list[list[Any]]:
        """One block for each output and variable, by whichever direction takes fewer sweeps."""
        sweeps_back = sum(np.prod(shape_of(y)) for y in self.outputs)
        sweeps_forth = 3 * sum(x.size for x in self.variables)  # over a graph about thrice as long
        # A user's rule need not be differentiable, which the transposed paths would ask of it.
        built_in = all(isinstance(n._op, Marker) or TABLE.get(n.op) is n._op for n in self.order)
        if sweeps_back <= sweeps_forth + 3 or not built_in:
            return self.basis_pulls()
        columns = self.transposed().basis_pulls()
        return [
            [_first_axes_last(columns[j][i], x) for j, x in enumerate(self.variables)]
            for i in range(len(self.outputs))
        ]


def _seed(cotangent: Any, build: bool) -> Any:
    return cotangent if build and isinstance(cotangent, Node) else xp.copy(data_of(cotangent))


def _block(rows: list[Any], shape: tuple[int, ...], x: Variable) -> Any:
    if not shape:
        return rows[0]
    if not rows:
        return np.zeros(shape + x.shape, x.dtype)
    return xp.reshape(xp.stack(*rows, axis=0), shape=shape + x.shape)


def _first_axes_last(block: Any, x: Variable) -> Any:
    if not shape_of(block):
        return x._conform(block)
    moved = xp.transpose(block, axes=(*range(x.ndim, block.ndim), *range(x.ndim)))
    return xp.astype(moved, dtype=x.dtype)


def _trace(f: Function, args: Any, has_aux: bool = False) -> tuple[Paths, Any, Any]:
    """Run `f(args)` on fresh variables. Gives the paths, the output and the auxiliary output."""
    variables = [_variable(x) for x in trees.leaves(args)]
    try:
        with switched(grad=True, in_transform=True):
            output = f(trees.rebuild(args, variables))
    finally:
        for x in variables:
            if x._op is LEAF:
                x._op = SPENT
    aux = None
    if has_aux:
        if not isinstance(output, tuple | list) or len(output) != 2:
            raise TypeError("With has_aux=True the function must return a pair (output, aux).")
        output, aux = output
    if output is None:
        raise TypeError("The function returned None. Return the value to differentiate.")
    return Paths(variables, trees.leaves(output)), output, aux


def _select(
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
    directions = [as_operand(x) for x in trees.matching_leaves(tree, given, role)]
    for leaf, direction in zip(trees.leaves(tree), directions, strict=True):
        if shape_of(direction) != shape_of(leaf):
            raise ValueError(
                f"The {role} must match shape {shape_of(leaf)}, but got shape "
                f"{shape_of(direction)}. Reshape it."
            )
    return [as_float(x) if not isinstance(x, Node) and is_number(x) else x for x in directions]


def _argument_tuple(args: Any, transform: str) -> tuple[Any, ...]:
    if not isinstance(args, tuple | list):
        raise TypeError(f"{transform} takes tuples of arguments: {transform}(f, (x,), (v,)).")
    return tuple(args)


def value_and_grad(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """A function that gives `f`'s value, one number, and its gradient.

    `argnums` picks the argument, or a tuple of them. With `has_aux`, `f` returns `(value, aux)` and
    the result is `((value, aux), gradient)`.
    """

    @functools.wraps(f, updated=())
    def value_and_gradient(*args: Any, **kwargs: Any) -> Any:
        restricted, chosen = _select(f, argnums, args, kwargs)
        paths, output, aux = _trace(restricted, chosen, has_aux)
        if isinstance(output, list | tuple | dict) or shape_of(output) != ():
            found = f"shape {output.shape}" if shape_of(output) else f"a {type(output).__name__}"
            raise TypeError(
                f"grad needs a function that returns one number, but got {found}. Sum it, or use "
                "jacobian, elementwise_grad or has_aux=True."
            )
        gradient = _released(trees.rebuild(chosen, paths.pull([1.0])))
        value = _released(output, floats=True)
        return ((value, _released(aux, floats=True)) if has_aux else value), gradient

    return value_and_gradient


def grad(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """A function that gives the gradient of `f`, or `(gradient, aux)` with `has_aux`."""
    both = value_and_grad(f, argnums, has_aux=has_aux)

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, result = both(*args, **kwargs)
        return (result, value[1]) if has_aux else result

    return gradient


def elementwise_grad(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """The gradient of the sum of `f`'s output: f′ at each element, when `f` acts on each alone."""

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        restricted, chosen = _select(f, argnums, args, kwargs)
        paths, _, aux = _trace(restricted, chosen, has_aux)
        found = paths.pull([np.ones(shape_of(y)) for y in paths.outputs])
        result = _released(trees.rebuild(chosen, found))
        return (result, _released(aux, floats=True)) if has_aux else result

    return gradient


def jacobian(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """A function that gives every ∂output/∂argument, with the output's axes first."""

    @functools.wraps(f, updated=())
    def derivatives(*args: Any, **kwargs: Any) -> Any:
        restricted, chosen = _select(f, argnums, args, kwargs)
        paths, output, aux = _trace(restricted, chosen, has_aux)
        blocks = [trees.rebuild(chosen, row) for row in paths.jacobian()]
        result = _released(trees.rebuild(output, blocks))
        return (result, _released(aux, floats=True)) if has_aux else result

    return derivatives


def hessian(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """A function that gives every second derivative of `f`."""
    return jacobian(jacobian(f, argnums, has_aux=has_aux), argnums, has_aux=has_aux)


def vjp(f: Function, *args: Any) -> tuple[Any, Function]:
    """`f(*args)`, and a function from a gradient of that output to a tuple of the arguments'."""
    paths, output, _ = _trace(lambda chosen: f(*chosen), args)

    def pullback(cotangent: Any) -> Any:
        found = paths.pull(_directions(output, cotangent, "cotangent"))
        return _released(trees.rebuild(args, found))

    return _released(output, floats=True), pullback


def jvp(f: Function, args: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`f(*args)`, and its derivative in the direction of `tangents`, one for each argument."""
    args = _argument_tuple(args, "jvp")
    directions = _directions(args, _argument_tuple(tangents, "jvp"), "tangents")
    paths, output, _ = _trace(lambda chosen: f(*chosen), args)
    found = trees.rebuild(output, paths.transposed().pull(directions))
    return _released(output, floats=True), _released(found)


def hvp(f: Function, args: Sequence[Any], tangents: Sequence[Any]) -> Any:
    """The Hessian of `f` at `args` times `tangents`, without forming the Hessian.

    For one argument the result is shaped like it; for several it is a tuple.
    """
    args = _argument_tuple(args, "hvp")
    directions = _directions(args, _argument_tuple(tangents, "hvp"), "tangents")
    paths, _, _ = _trace(grad(lambda chosen: f(*chosen)), args)
    products = _released(trees.rebuild(args, paths.pull(directions)))
    return products[0] if len(args) == 1 else products
