"""The part of a graph that a transform sweeps, and how its variables come and its results go."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import objects
from ..core.graph import Node, topological_order
from ..engine import Tensor, Value
from ..engine.labels import carried
from ..engine.markers import SPENT, awaits_gradient, downstream
from ..engine.masks import Masks
from ..engine.modes import mode, switched
from ..engine.operands import as_operand, xp
from ..engine.plain import as_float, is_number
from ..engine.sweeps import gradients
from ..engine.variable import Variable, data_of, node_of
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


def watch_containers(tree: Any) -> None:
    """A transform reads every field of a dataclass, and so `jit` must guard them all."""
    if (tracer := mode().tracer) is not None:
        for _, part in objects.walk(tree, lambda x: not objects.is_container(x)):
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

    def pull(
        self,
        cotangents: Sequence[Any],
        *,
        build: bool = False,
        selecting: bool = False,
        lift: Callable[[Node], Any] | None = None,
        masks: Masks | None = None,
    ) -> list[Any]:
        """The vector-Jacobian product, for each variable. A None cotangent is zero."""
        build = build or self.builds or bool(_outside(cotangents))
        seeds = [
            (y, _seed(u, build))
            for y, u in zip(self.outputs, cotangents, strict=True)
            if isinstance(y, Node) and u is not None
        ]
        with switched(grad=build):
            found = gradients(
                self.order,
                seeds,
                self.variables,
                selecting=selecting,
                lift=(lift or self._lifting()) if build else None,
                masks=masks,
                is_whole=self._is_whole,
            )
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
        now, build = mode(), self.builds
        # A mask only ever replaces a NaN. So where the numbers can be seen, it can wait for one.
        can_wait = not build and now.tracer is None and now.origins is None
        lift = self._lifting() if build else None
        blocks = []
        for y, shape in zip(self.outputs, self.shapes, strict=True):
            is_one_of_many = math.prod(shape) > 1
            with switched(grad=build):
                row = self._stacked_rows(y, shape, is_one_of_many and not can_wait, lift)
                if is_one_of_many and can_wait and any(np.isnan(x).any() for x in row):
                    row = self._stacked_rows(y, shape, True, lift)
            blocks.append(row)
        return blocks

    def _stacked_rows(
        self, y: Any, shape: tuple[int, ...], selecting: bool, lift: Any
    ) -> list[Any]:
        rows = []
        for place in itertools.product(*map(range, shape)):
            unit = np.zeros(shape)
            unit[place] = 1.0
            seeds = [(y, unit)] if isinstance(y, Node) else []
            rows.append(
                gradients(self.order, seeds, self.variables, selecting=selecting, lift=lift)
            )
        return [
            _block([_zeros(x) if row[j] is None else row[j] for row in rows], shape, x)
            for j, x in enumerate(self.variables)
        ]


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
