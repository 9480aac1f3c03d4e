"""The named graph, with what a picture adds: which leaves are shown, and under what names."""

import itertools
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ...core.graph import Node
from ...engine.boxes import boxes_of
from ...engine.tensors import Tensor
from ...engine.variable import node_of
from ...ops.joint import Joint
from ...ops.table import shape_of
from ...reading import Graph, Sweep
from ...reading.copying import origin_of
from ..style import subscript

_LONGEST_SCAN = 10_000  # operations in all its turns. A longer one has no inside to show


class Subject(Graph):
    """`called` has the one name of each node that the user has named, or a model holds.

    A bare number, index or condition is `folded`: it is shown as part of its operation.
    """

    def __init__(self, root: Node, names: Mapping[str, Any] | None) -> None:
        super().__init__(root, names, scan_steps=_LONGEST_SCAN)
        try:
            self.check_fresh()
        except RuntimeError as error:
            raise RuntimeError(
                "Some data has changed since this graph was computed (by an optimizer step, a "
                "load, or assigning .data or an item), so its numbers no longer add up. Call draw "
                "before the change, or run the forward pass again."
            ) from error
        self.called = {x: str(name) for x in self.nodes if (name := self._call(x)) is not None}
        self.kinds = {node: self.kind(node) for node in self.nodes}
        self.kinds |= {x: "input" for x in self.called if self.kinds[x] == "constant"}
        leaves = [x for x in self.nodes if not x.requires_grad and not x.inputs]
        self.folded = set(filter(self._is_bare, leaves))
        shown = [x for x in leaves if x not in self.folded]
        self._inputs = {id(x): y for y in shown for x in (y, origin_of(y)) if x is not None}
        named_data = [x.data for x in shown if x in self.called]
        for first in (x for node in self.computed for box in boxes_of(node) for x in box.args[:1]):
            if id(first) not in self._inputs and _is_new_data(first, named_data):
                self._add_input(first)

    def _call(self, node: Node) -> object:
        name = self.name(node)
        return self.pieces.get(node, self.paths.get(id(node))) if name is None else name

    def _add_input(self, x: Any) -> None:
        """Data that a call worked on before it met a weight left no node. This one has no uses."""
        if isinstance(x, Node):
            data, name = x.data, self.aside.get(x, x.label)
        else:
            data, name = x, next(iter(self.plain_among([id(x)])), None)
        node = self._inputs[id(x)] = node_of(Tensor(data.copy(), requires_grad=False))
        self.kinds[node] = "input"
        if name is not None:
            self.called[node] = str(name)

    def label(self, node: Node) -> str:
        """Where a label and a name differ, it is the label that marks out a layer."""
        return self.called.get(node, "") if node.label is None else str(node.label)

    def inputs_among(self, arguments: Iterable[int]) -> list[Node]:
        """The untracked nodes that are among a call's `arguments`, or are copies of them."""
        return [self._inputs[x] for x in arguments if x in self._inputs]

    def plain_among(self, arguments: Iterable[int]) -> list[str]:
        """The names of the plain arrays among `arguments` that have no node, such as labels."""
        named = self.given.by_identity
        return [named[x].name for x in arguments if x in named and x not in self._inputs]

    def _is_bare(self, node: Node) -> bool:
        if self.kinds[node] != "constant" or node is self.root:
            return False
        return not shape_of(node.data) or not self.takes_gradient(node)

    def takes_gradient(self, node: Node) -> bool:
        """Whether every use of the leaf `node` has a derivative."""
        return np.result_type(node.data).kind == "f" and all(
            user.requires_grad and (isinstance(user.op, Joint) or user.op.has_rule(place))
            for user, place in self.uses[node]
        )

    def results(self, nodes: Iterable[Node]) -> list[Node]:
        """Of some nodes, those that others use, and the root."""
        inside = dict.fromkeys(nodes)
        return [
            x for x in inside if x is self.root or any(y not in inside for y, _ in self.uses[x])
        ]

    def sweep(self, also: Iterable[Node] = ()) -> Sweep | str:
        """The backward pass, or why there is none."""
        if not self.root.requires_grad:
            return "No tracked leaf leads here, so there is no sweep to show."
        if np.size(self.root.data) != 1:
            return "This is not one number, so there is no sweep to show."
        try:
            return Sweep(self, also, shares=True)
        except (RuntimeError, TypeError, ValueError) as error:
            return str(error)


def _is_new_data(x: Any, known: list[Any]) -> bool:
    """Whether `x` is an untracked array of floats, and no `known` array is a copy of it."""
    data = x.data if isinstance(x, Node) and not x.requires_grad else x
    if not isinstance(data, np.ndarray) or data.dtype.kind != "f" or not data.ndim:
        return False
    return not any(shape_of(y) == data.shape and np.allclose(y, data) for y in known)


def names_of(nodes: Iterable[Node], given: Mapping[Node, str]) -> dict[Node, str]:
    """A different name for each node: the `given` one, or u₁, u₂, …."""
    names, taken = {}, set()
    labels = {unicodedata.normalize("NFKC", x) for x in given.values()}  # u1 is typeset as u₁
    spare = (f"u{subscript(i)}" for i in itertools.count(1) if f"u{i}" not in labels)
    for node in nodes:
        name = given[node] if node in given else next(spare)
        while name in taken:
            name += "′"
        taken.add(name)
        names[node] = name
    return names
