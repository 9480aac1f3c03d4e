"""A graph's shadow: the same graph with formulas for data, and a known function as one node."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

import numpy as np

from .. import objects
from ..core.graph import Node
from ..engine.boxes import Box, boxes_of, members
from ..engine.conditions import Recipe, recipe_of
from ..engine.markers import Marker
from ..ops import elementwise
from ..ops.table import NO_PARAMS
from ..reading import behind
from ..reading.scans import Unrolling
from ..tracing import evaluate
from .data import Data, is_unnamed, recognised
from .probes import agree
from .recognition import Found, activation
from .retracing import may_depend_on_data, operands_of, retraced
from .shadow import Shadow, Way, as_written, computed, of_whole
from .terms.tree import Name, Term, term_of, verbatim
from .wholes import WHOLES

_DEEPEST_CONDITION = 6
_PARTS = ("assign", "einsum", "mean")  # calls that may be the last step of some larger function


class Shadows:
    """The shadows of the nodes that are added, and of the data that they read.

    A node in `names` stands as a symbol. The gradients of some are `wanted`.
    """

    def __init__(
        self, data: Data, names: Mapping[Node, str], wanted: Container[Any], way: Way
    ) -> None:
        self.data, self.names, self.wanted, self.way = data, names, wanted, way
        self.graph = data.graph
        self.made: dict[Node, Shadow] = {}
        self.found: dict[Node, Found] = {}
        self.spelling: set[Node] = set()  # the steps that serve a found function alone

    def recognise(self, nodes: Sequence[Node], finder: Callable[..., Found | None]) -> None:
        """Find the functions that `nodes` spell, apart from the calls of ours."""
        within, passed = set(nodes), set(self.spelling)
        named = {x for x in nodes for x in (x, *x.inputs) if x in self.names or x.label is not None}
        for node in reversed(nodes) if self.way.wholes else ():
            calls = [box for box in boxes_of(node) if box.module is None and box.name in WHOLES]
            is_known = bool(calls) and calls[0].name not in _PARTS
            is_free = node not in passed and node not in self.found and not is_known
            if is_free and (found := finder(node, self.graph, within, named)) is not None:
                inner, steps = found.steps[:-1], set(found.steps)
                if all(user in steps for x in inner for user, _ in self.graph.uses.get(x, ())):
                    self.spelling.update(inner)
                    passed.update(inner)
                elif not named.isdisjoint(inner):
                    continue
                self.found[node] = found
            passed.update(members(node, calls[0]) if calls else ())

    def add(self, nodes: Sequence[Node], unboxed: Node | None = None) -> None:
        """`nodes` are in order. The steps that made `unboxed` stay apart."""
        if unboxed is None:
            self.recognise(nodes, activation)
        for node in nodes:
            shadow = None if node is unboxed else self._of_found(node) or self._of_box(node)
            self.made[node] = self._finished(node, shadow or self._of_operation(node))

    def of(self, node: Node) -> Shadow:
        if node not in self.made:
            self.made[node] = self._of_data(node)
        return self.made[node]

    def _of_data(self, node: Node) -> Shadow:
        name, piece = self.names.get(node), self.graph.pieces.get(node)
        if name is not None and (piece is None or piece.name != name or piece.op is not None):
            shadow = Shadow(self.data.named(name, node.data, node))
        else:
            condition = None if name else self._condition(getattr(node, "recipe", None), node.data)
            shadow = Shadow(self.data.of_node(node) if condition is None else condition)
        shadow.requires_grad, shadow.born = node in self.wanted, node.born
        return shadow

    def plain(self, data: Any) -> Term:
        """An argument of a function of ours that is no node."""
        term = self.data.of_plain(data)
        condition = self._condition(recipe_of(data), data) if is_unnamed(term) else None
        return term if condition is None else condition

    def _condition(self, recipe: Recipe | None, mask: Any) -> Term | None:
        """The comparison that gave a mask, unless the mask was changed since."""
        if recipe is None:
            return None
        op, operands = recipe
        test = verbatim(op, [self._aside(x, _DEEPEST_CONDITION) for x in operands])
        return test.cast_like(mask) if np.array_equal(test.data, mask) else None

    def _aside(self, x: Any, depth: int) -> Term:
        """An operand of a comparison, which need not be in the graph: the |x| of |x| < 1."""
        if not isinstance(x, Node):
            return self.data.of_plain(x)
        x = self.graph.copy_of(x) or x
        if x in self.graph.aside:
            return self.data.named(self.graph.aside[x], x.data, x)
        if self._is_known(x) or isinstance(x.op, Marker) or not x.inputs or not depth:
            return self.of(x).data  # type: ignore[no-any-return]
        return as_written(x.op, [self._aside(y, depth - 1) for y in x.inputs], x.params)

    def _is_known(self, node: Node) -> bool:
        return node in self.made or node in self.names

    def _finished(self, node: Node, shadow: Shadow) -> Shadow:
        shadow.requires_grad |= node in self.wanted
        modules = [box.name for box in boxes_of(node) if box.module is not None]
        if node in self.names:
            shadow.data = self.data.named(self.names[node], node.data, node)
            shadow.name = shadow.data.name
        elif node.label is not None:
            shadow.show(Name(str(node.label), node=node))
        elif modules:
            shadow.show(Name(modules[-1].lower(), numbered=True, node=node))
        elif shadow.name.node is None and not shadow.name.is_given:
            shadow.name.node = node
        return shadow

    def _params(self, node: Any) -> Any:
        return node.params

    def _of_operation(self, node: Any) -> Shadow:
        inputs = list(map(self.of, node.inputs))
        for position, x in enumerate(inputs):
            term = recognised(node, position, inputs[0].data) if is_unnamed(x.data) else None
            term = self.data.of_factor(node, position, x.data) if term is None else term
            if term is not None:
                inputs[position] = Shadow(term)
        return computed(node.op, inputs, self._params(node), node.data)

    def _of_found(self, node: Node) -> Shadow | None:
        if (found := self.found.get(node)) is None:
            return None
        sources = list(map(self._argument, found.sources))
        for x, source in zip(found.sources, sources, strict=True):
            if not isinstance(x, Node):
                self.data.guess(source.data)
        whole = found.make(*(x.data for x in sources))
        if wanted := {self.made[x] for x in found.steps[:-1] if x in self.wanted}:
            steps = self._of_box(node) or self._of_operation(node)
            _cut_off(steps, set(sources), wanted)
            sources.append(steps)
            whole.rules.append((steps.data, lambda g, _: g))
        else:
            self.data.retract({x for step in found.steps for x in step.inputs if not x.inputs})
        if (shadow := of_whole(found.name, whole, sources)) is None:
            return None
        shadow.is_shown = found.name == "standardise"
        if found.gain is None:
            return shadow
        return computed(elementwise.multiply, [shadow, self.of(found.gain)], NO_PARAMS)

    def _of_box(self, node: Node) -> Shadow | None:
        for box in boxes_of(node):
            if box.module is not None:
                continue
            inside = members(node, box)[:-1]
            if any(x in self.names and x.inputs for x in inside):
                continue
            sources = {y for x in (*inside, node) for y in x.inputs if y.born < box.start}
            given = {x for x in objects.leaves((box.args, box.options)) if isinstance(x, Node)}
            if any(x.requires_grad for x in sources - given):
                continue
            shadow = self._whole(node, box) if self.way.wholes and box.name in WHOLES else None
            if shadow is None or not agree(shadow.formula.data, node.data):
                is_needed = self.way.retraces and any(map(may_depend_on_data, inside))
                shadow = self._retraced(box, node) if is_needed else None
            if shadow is not None:
                self.data.retract(set(inside))
                return shadow
        return None

    def _arguments(self, node: Node, box: Box) -> list[Any]:
        """Those of a call, and then its options, with shadows for its nodes and arrays."""
        return list(map(self._argument, (*box.args, *box.options.values())))

    def _argument(self, x: Any) -> Any:
        if isinstance(x, list) and not any(isinstance(y, Node) for y in objects.leaves(x)):
            x = np.array(x)
        if isinstance(x, np.ndarray | np.generic):
            return Shadow(self.plain(x))
        return self.of(x) if isinstance(x, Node) else x

    def _whole(self, node: Node, box: Box) -> Shadow | None:
        try:
            given, count = self._arguments(node, box), len(box.args)
            terms = [x.data if isinstance(x, Shadow) else x for x in given]
            options = dict(zip(box.options, terms[count:], strict=True))
            whole = WHOLES[box.name](*terms[:count], **options)
        except (TypeError, ValueError, AttributeError, LookupError):
            return None  # arguments that the textbook's form does not cover
        return whole and of_whole(box.name, whole, [x for x in given if isinstance(x, Shadow)])

    def _retraced(self, box: Box, node: Node) -> Shadow | None:
        if (program := retraced(box)) is None:
            return None
        steps = Unrolling(box.start)
        plain = {id(x): steps.constant(x) for x in operands_of(box) if not isinstance(x, Node)}
        self.made |= {x: Shadow(self.plain(x.data)) for x in plain.values()}
        found = evaluate(program, [plain.get(id(x), x) for x in operands_of(box)], steps.of_step)
        results = {x for x in objects.leaves(found) if agree(x.data, node.data)}
        if len(results) != 1:
            return None
        self.made |= {x: Shadow(term_of(x.data)) for x in steps.constants.values()}
        self.add(steps.made)
        return computed(elementwise.copy, [self.of(*results)], NO_PARAMS)


def _cut_off(last: Shadow, sources: set[Shadow], wanted: set[Shadow]) -> None:
    """The `wanted` steps get their gradients as ever, but pass nothing on to the `sources`."""
    steps = behind([last], lambda x: () if x in sources or not x.requires_grad else x.inputs)
    for x in (x for x in steps if x.requires_grad and x not in sources):
        x.inputs = tuple(Shadow(y.data) if y in sources else y for y in x.inputs)
        x.requires_grad = x in wanted or any(y.requires_grad for y in x.inputs)
