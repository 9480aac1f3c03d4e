"""A graph's shadow: the same graph with formulas for values, and a function of ours as one node."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import trees
from ..core.graph import Node
from ..engine.boxes import Box, boxes_of, members
from ..engine.conditions import Recipe, recipe_of
from ..engine.markers import Marker
from ..ops import elementwise
from ..ops.joint import Joint
from ..ops.table import NO_PARAMS, Params, quietly
from ..tracing import evaluate
from .algebra import as_quantity
from .data import Data, recognised
from .idioms import idiom
from .naming import Naming
from .numbers import is_round
from .retracing import operands_of, retraced
from .shadow import Shadow, computed, of_step, of_whole, unrolled
from .terms import SYMBOL, Name, Term, verbatim
from .wholes import WHOLES

MOST_OPERATIONS = 2000
_LONGEST_SCAN = 400  # operations. A longer one stays a function in the scope.
_DEEPEST_CONDITION = 6


class Shadows:
    """The shadows of `root` and of what lies behind it, as far as nodes are `followed`.

    A node in `names` stands as a symbol. Without `wholes`, a function's steps stay apart, and so
    do those that made the node `unboxed`. Without `retraces`, no function is run again.
    """

    def __init__(
        self,
        root: Node,
        names: Mapping[Node, str],
        wanted: Callable[[Node], bool],
        followed: Callable[[Node], bool],
        naming: Naming | None = None,
        *,
        wholes: bool = True,
        retraces: bool = True,
        unboxed: Node | None = None,
    ) -> None:
        self._names, self._wanted, self._naming, self._wholes = names, wanted, naming, wholes
        self._data, self._retraces = Data(naming), retraces
        self._replaced: set[Node] = set()  # the steps of the functions that are given whole
        self._shadows: dict[Node, Shadow] = {}
        self._results: dict[Node, list[Shadow]] = {}  # of each scan that is written out
        for node in _followed_from(root, followed):
            if node is not root and _is_short_scan(node):
                operands = list(map(self.of, node.inputs))
                self._results[node] = unrolled(_params(node), operands, self._data.of_plain)
                continue
            if node is unboxed:
                shadow = self._of_operation(node)
            else:
                shadow = self._of_box(node) or self._of_idiom(node)
            self._shadows[node] = self._finished(node, shadow)

    def of(self, node: Node) -> Shadow:
        if node not in self._shadows:
            is_piece = self._naming is not None and node in self._naming.pieces
            if node in self._names and not is_piece:
                shadow = Shadow(self._data.named(self._names[node], node.data, node))
            else:
                recipe = None if node in self._names else getattr(node, "recipe", None)
                condition = self._condition(recipe, node.data)
                shadow = Shadow(self._data.of_node(node) if condition is None else condition)
            shadow.requires_grad, shadow.born = self._wanted(node), node.born
            self._shadows[node] = shadow
        return self._shadows[node]

    def guesses(self) -> list[Term]:
        """The terms that stand for unnamed data only because their numbers are equal."""
        return [term for node, term in self._data.guesses if node not in self._replaced]

    def _plain(self, data: Any) -> Term:
        """An argument of a function of ours that is no node."""
        term = self._data.of_plain(data)
        is_unnamed = term.op is SYMBOL and term.name.numbered
        condition = self._condition(recipe_of(data), data) if is_unnamed else None
        return term if condition is None else condition

    def _condition(self, recipe: Recipe | None, mask: Any) -> Term | None:
        """The comparison that gave a mask, unless the mask was changed since."""
        if recipe is None:
            return None
        op, operands = recipe
        test = verbatim(op, [self._aside(x, _DEEPEST_CONDITION) for x in operands])
        if not np.array_equal(test.data, mask):
            return None
        return as_quantity(test) if mask.dtype.kind == "f" else test

    def _aside(self, x: Any, depth: int) -> Term:
        """An operand of a comparison, which need not be in the graph: the |x| of |x| < 1."""
        if not isinstance(x, Node):
            return self._data.of_plain(x)
        if self._naming is not None and x in self._naming.aside:
            return self._data.named(self._naming.aside[x], x.data, x)
        is_known = x in self._shadows or x in self._names or isinstance(x.op, Marker)
        if is_known or not x.inputs or not depth:
            return self.of(x).data  # type: ignore[no-any-return]
        return verbatim(x.op, [self._aside(p, depth - 1) for p in x.inputs], _params(x))

    def _finished(self, node: Node, shadow: Shadow) -> Shadow:
        shadow.requires_grad |= self._wanted(node)
        modules = [box.name for box in boxes_of(node) if box.module is not None]
        if node in self._names:
            shadow.data = self._data.named(self._names[node], node.data, node)
            shadow.name = shadow.data.name
        elif node.label is not None:
            shadow.show(Name(str(node.label), node=node))
        elif modules:
            shadow.show(Name(modules[-1].lower(), numbered=True, node=node))
        else:
            shadow.name.node = node
        return shadow

    def _of_idiom(self, node: Node) -> Shadow:
        steps = self._of_operation(node)
        whole = idiom(steps) if self._wholes else None
        return whole if whole is not None and _agree(whole.formula.data, node.data) else steps

    def _of_operation(self, node: Any) -> Shadow:
        if results := self._results.get(node.inputs[0]):
            return computed(elementwise.copy, [results[node.params["index"]]], NO_PARAMS)
        inputs = list(map(self.of, node.inputs))
        for position, parent in enumerate(inputs):
            is_unnamed = parent.data.op is SYMBOL and parent.name.numbered
            term = recognised(node, position, inputs[0].data) if is_unnamed else None
            if term is None:
                term = self._data.of_factor(node, position, parent.data)
            if term is not None:
                inputs[position] = Shadow(term)
        return computed(node.op, inputs, _params(node), node.data)

    def _of_box(self, node: Node) -> Shadow | None:
        for box in boxes_of(node):
            if box.module is not None:
                continue
            inside = members(node, box)[:-1]
            if any(x in self._names and x.inputs for x in inside):
                continue
            sources = {p for x in (*inside, node) for p in x.inputs if p.born < box.start}
            given = {x for x in trees.leaves((box.args, box.options)) if isinstance(x, Node)}
            if any(x.requires_grad for x in sources - given):
                continue
            shadow = self._whole(box) if self._wholes and box.name in WHOLES else None
            if shadow is None or not _agree(shadow.formula.data, node.data):
                is_needed = self._retraces and any(map(_may_depend_on_data, inside))
                shadow = self._retraced(box, node) if is_needed else None
            if shadow is not None:
                self._replaced.update(inside)
                return shadow
        return None

    def _whole(self, box: Box) -> Shadow | None:
        shadows: list[Shadow] = []

        def as_term(x: Any) -> Any:
            if isinstance(x, Node):
                shadows.append(self.of(x))
                return shadows[-1].data
            if isinstance(x, list) and not any(isinstance(y, Node) for y in trees.leaves(x)):
                x = np.array(x)
            return self._plain(x) if isinstance(x, np.ndarray | np.generic) else x

        try:
            options = {key: as_term(x) for key, x in box.options.items()}
            whole = WHOLES[box.name](*map(as_term, box.args), **options)
        except (TypeError, ValueError, AttributeError, LookupError):
            return None  # arguments that the textbook's form does not cover
        return None if whole is None else of_whole(box.name, whole, shadows)

    def _retraced(self, box: Box, node: Node) -> Shadow | None:
        if (program := retraced(box)) is None:
            return None
        given = operands_of(box)
        inputs = [self.of(x) if isinstance(x, Node) else Shadow(self._plain(x)) for x in given]
        results = trees.leaves(evaluate(program, inputs, of_step))
        matches = {x for x in results if _agree(x.data.data, node.data)}
        return computed(elementwise.copy, list(matches), NO_PARAMS) if len(matches) == 1 else None


def _followed_from(root: Node, followed: Callable[[Node], bool]) -> list[Node]:
    found, stack = set(), [root]
    while stack:
        if (node := stack.pop()) not in found and node.inputs and followed(node):
            found.add(node)
            stack += node.inputs
            if len(found) > MOST_OPERATIONS:
                raise ValueError(
                    f"This graph is too large to read: derive writes out at most {MOST_OPERATIONS} "
                    "operations. Choose a part: derive stops at the earliest nodes in `names`, so "
                    'pass only the later ones, as in names={"h": h, "W_out": W_out}. Or take fewer '
                    "steps, or Tensors in place of Values."
                )
    return sorted(found, key=lambda node: node.born)


def _params(node: Node) -> Params:
    return getattr(node, "params", NO_PARAMS)


def _is_short_scan(node: Node) -> bool:
    if not isinstance(node.op, Joint) or node.op.name != "scan":
        return False
    return 0 < _params(node)["length"] * len(_params(node)["body"].steps) <= _LONGEST_SCAN  # type: ignore[no-any-return]


def _may_depend_on_data(node: Node) -> bool:
    if node.requires_grad or getattr(node, "recipe", None) is not None:
        return False
    return not (type(node.data) is float and is_round(node.data))


def _agree(found: Any, expected: Any) -> bool:
    if np.shape(found) != np.shape(expected):
        return False
    return bool(quietly(np.allclose, found, expected, rtol=1e-4, atol=1e-5, equal_nan=True))
