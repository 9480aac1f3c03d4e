"""The part of a graph that a transform sweeps, and how its variables come and its results go."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import objects
from ..core.graph import Node, topological_order
from ..engine import (
    Tensor,
    Value,
    Variable,
    as_float,
    as_operand,
    data_of,
    is_number,
    mode,
    node_of,
    switched,
    xp,
)
from ..engine.labels import carried
from ..engine.markers import SPENT, awaits_gradient, downstream
from ..engine.sweeps import gradients
from ..ops.table import shape_of


def fresh_variable(x: Any) -> Variable:
    """A fresh node for one argument. A tracked argument stays connected behind it."""
    try:
        x = as_operand(x)
    except TypeError as error:
        raise TypeError(
            f"Cannot differentiate with respect to a {type(x).__name__}: choose numbers or arrays "
            f"with argnums, and use backward() or nn.flatten for a model. {error}"
        ) from None
    if isinstance(x, Variable) and node_of(x).requires_grad and mode().grad:
        return xp.copy(x)  # type: ignore[no-any-return]
    data = data_of(x) if isinstance(x, Variable) else x
    return Value(data) if is_number(data) else carried(x, Tensor(data, requires_grad=True))


def is_leaf(x: Any) -> bool:
    return not objects.is_container(x)


def is_pandas(x: Any) -> bool:
    return hasattr(type(x), "iloc")


def own_copy(x: Any) -> Any:
    """What a function may change, while the caller's array stays as it is."""
    return xp.copy(x) if isinstance(x, Tensor | np.ndarray) else x.copy() if is_pandas(x) else x


def own_row(x: Any, i: int) -> Any:
    return own_copy(x.iloc[i] if is_pandas(x) else x[i])


def first_row(x: Any, key: tuple[Any, ...] = (0,)) -> Any:
    """One to trace a function on. If there is none, it has ones to divide by or zeros to index."""
    if not len(x):
        rows = np.full((1, *x.shape[1:]), x.dtype.kind == "f", x.dtype)
        is_node = isinstance(x, Tensor)
        x = Tensor(rows, requires_grad=x.requires_grad and mode().grad) if is_node else rows
    return xp.index(x, key=key)


def watch_containers(tree: Any) -> None:
    """A transform reads every field of a dataclass, and so `jit` must guard them all."""
    if (tracer := mode().tracer) is not None:
        for _, part in objects.walk(tree, is_leaf):
            if objects.is_container(part):
                tracer.watch(part)


def _contents(x: Any) -> Any:
    return x.data if isinstance(x, Node) else x


def _zeros(x: Any) -> Any:
    data = _contents(x)
    return 0.0 if is_number(data) else np.zeros(data.shape, data.dtype)


def _outside(results: Sequence[Any]) -> set[Node]:
    """The nodes behind `results` that depend on a tracked node of the caller's."""
    nodes = [node_of(result) for result in results if isinstance(result, Variable)]
    if not nodes or not mode().grad:
        return set()
    return downstream(topological_order(*nodes), awaits_gradient)


def released(tree: Any, *, floats: bool = False, may_keep: bool = True) -> Any:
    """`tree` with plain data for each node that needs no graph, and 0-d arrays as `floats`."""
    results = objects.leaves(tree)
    keep = _outside(results) if may_keep else ()

    def release(x: Any) -> Any:
        if not isinstance(x, Variable) or node_of(x) in keep:
            return x
        data = node_of(x).data if mode().grad else data_of(x)
        return as_float(data) if floats and not shape_of(data) else xp.copy(data)

    return objects.rebuild(tree, map(release, results))


class Paths:
    """The part of a graph that lies between some variables and some outputs."""

    def __init__(self, variables: Sequence[Node], outputs: Sequence[Any]) -> None:
        self.variables = variables
        self.outputs = [
            node_of(y) if isinstance(y, Variable) else y for y in map(as_operand, outputs)
        ]
        self.shapes = [shape_of(_contents(y)) for y in self.outputs]
        whole = topological_order(*(y for y in self.outputs if isinstance(y, Node)))
        self.order, chosen = whole, set(variables)
        self.leads_outside = any(map(awaits_gradient, {x.op: x for x in whole}.values()))
        self._is_whole = not self.leads_outside and all(x in chosen for x in whole if not x.inputs)
        if not self._is_whole:
            between = downstream(whole, chosen.__contains__)
            self.order = [node for node in whole if node in between]
        self._tracer = mode().tracer

    @property
    def builds(self) -> bool:
        """Whether derivatives must be a graph, since the caller may differentiate them in turn."""
        return mode().grad and self.leads_outside

    def pull(self, cotangents: Sequence[Any], *, build: bool = False, **how: Any) -> list[Any]:
        """The vector-Jacobian product, for each variable. `how` is as for `gradients`."""
        build = build or self.builds or bool(_outside(cotangents))
        pairs = zip(self.outputs, cotangents, strict=True)
        seeds = [(y, _seed(u, build)) for y, u in pairs]
        with switched(grad=build):
            return self._swept(seeds, **how)

    def _swept(self, seeds: list[tuple[Any, Any]], lift: Any = None, **how: Any) -> list[Any]:
        seeds = [(y, u) for y, u in seeds if isinstance(y, Node)]
        how["lift"] = (lift or self._lifting()) if mode().grad else None
        found = gradients(self.order, seeds, self.variables, is_whole=self._is_whole, **how)
        return [_zeros(x) if g is None else g for x, g in zip(self.variables, found, strict=True)]

    def _lifting(self) -> Callable[[Node], Any]:
        """A trace that began after these nodes were made must capture them, or cut their graph."""
        if mode().tracer is self._tracer:
            return Tensor._on
        return functools.cache(switched(tracer=self._tracer)(Tensor._on))

    def transposed(self, *, rules_get_nodes: bool = True) -> Paths:
        """Paths whose `pull` is the Jacobian-vector product, since `pull` is linear.

        Unless `rules_get_nodes`, a rule gets a node for its gradient alone, where that will do.
        """
        dummies = [fresh_variable(_zeros(y)) for y in self.outputs]
        lift = None if rules_get_nodes or self.builds else _contents
        products = self.pull(dummies, build=True, lift=lift)
        sources = list(map(node_of, dummies))
        for node in sources:
            node.op = SPENT
        return Paths(sources, products)

    def basis_pulls(self) -> list[list[Any]]:
        """For each output and variable: `pull` of each of the output's unit vectors, stacked."""
        lift = self._lifting()

        def blocks(y: Any, shape: tuple[int, ...]) -> list[Any]:
            count = math.prod(shape)
            units = (np.eye(1, count, i).reshape(shape) for i in range(count))
            rows = [self._swept([(y, u)], lift, selecting=count > 1) for u in units]
            return [_block([g[j] for g in rows], shape, x) for j, x in enumerate(self.variables)]

        with switched(grad=self.builds):
            return list(map(blocks, self.outputs, self.shapes))


def _seed(cotangent: Any, build: bool) -> Any:
    if not isinstance(cotangent, Variable):
        return xp.copy(cotangent)
    return cotangent if build else xp.copy(data_of(cotangent))


def _block(rows: list[Any], shape: tuple[int, ...], x: Node) -> Any:
    if not shape:
        return rows[0]
    if not rows:
        return np.zeros(shape + shape_of(x.data), np.result_type(x.data))
    if all(type(row) is np.ndarray for row in rows):
        return np.array(rows).reshape(shape + rows[0].shape)
    return xp.reshape(xp.stack(*rows, axis=0), shape=shape + shape_of(x.data))
