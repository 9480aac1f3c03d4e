"""A frozen copy of a graph, with the user's names for its nodes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ..core.graph import Node
from ..engine.boxes import boxes_of
from ..engine.changes import check_unchanged
from ..engine.markers import Marker
from ..engine.variable import Variable
from ..ops.table import CONSTANT, PYTHON_NUMBERS
from .copying import behind, copies_behind, origin_of
from .entries import Entry, attribute_paths, entries_in
from .loops import Loop, loops_in
from .pieces import Given, Piece, is_cast_of, row_counters


class Use(NamedTuple):
    """One use of a node: it is the operand of `user` at `position`."""

    user: Any
    position: int

    @property
    def operand(self) -> Any:
        return self.user.inputs[self.position]


class Graph:
    """What lies behind `root`, as it is now. Looking changes nothing, and counts as no use.

    `nodes` are copies, each after its inputs, and `computed` are those that have inputs.
    `names` has each node's names, the best first. They come of `names=`, or without it of labels.
    `aside` has the named nodes that are not among `nodes`, such as the |x| of a condition |x| < 1.
    `places` has the list and the key of a node such as `hs[2]`. `direct` are the variables' names.
    `pieces` has the untracked nodes that come of something named, and `given` the named data.

    A scan of up to `scan_steps` operations in all is opened, as if its loop were Python's.
    `rewrite` may change the computed copies before they are read, and is told which have names.
    """

    def __init__(
        self,
        root: Node,
        names: Mapping[str, Any] | None = None,
        *,
        scan_steps: int = 0,
        rewrite: Callable[[Sequence[Node], Container[Node]], None] | None = None,
    ) -> None:
        entries = [] if names is None else entries_in(names)
        named = {x.thing for x in entries if isinstance(x.thing, Node)}
        copies = copies_behind(root, named, scan_steps)
        self._copies = {(id(node), node.born): copy for node, copy in copies.items()}
        self.root = copies[root]
        if rewrite is not None:
            kept = {y for x, y in copies.items() if x in named or x.label is not None}
            rewrite(_computed_behind(self.root), kept)
        self.computed = _computed_behind(self.root)
        self.nodes = list({x: 0 for y in self.computed for x in (*y.inputs, y)} or [self.root])
        self.names: dict[Node, list[str]] = {}
        self.aside: dict[Node, str] = {}
        self.places: dict[Node, tuple[str, Any]] = {}
        self.pieces: dict[Node, Piece] = {}
        self.direct = {x.name for x in entries if x.direct and type(x.thing) not in PYTHON_NUMBERS}
        self.given = self._name_nodes(entries, copies)
        if names is None:
            self.names = {x: [str(x.label)] for x in self.nodes if x.label is not None}
        else:
            self._name_constants()
            self._merge_pieces()
        self._by_name = {name: x for x, own in self.names.items() for name in own}
        calls = {box.start: box.module for x in self.computed for box in boxes_of(x) if box.module}
        paths = attribute_paths([calls[start]() for start in sorted(calls)], names or {})
        # By the `id` of a module or of a copy: where it sits, as in `attention.query.weight`.
        self.paths = {id(x): paths.pop(id(y)) for y, x in copies.items() if id(y) in paths} | paths

    def copy_of(self, x: Variable | Node) -> Node | None:
        """The copy of the user's `Value` or `Tensor`, if that is in the graph and is unchanged."""
        node = x._settled() if isinstance(x, Variable) else x
        return self._copies.get((id(node), node.born))

    def name(self, node: Node) -> str | None:
        """The best name of `node`, or else its label."""
        return self.names[node][0] if node in self.names else node.label

    def node(self, name: str) -> Node | None:
        """The node that has this among its names. Of several with one label, the youngest."""
        return self._by_name.get(name)

    @staticmethod
    def kind(node: Node) -> Literal["operation", "constant", "input", "parameter"]:
        if node.inputs:
            return "operation"
        if node.op is CONSTANT and node.label is None:
            return "constant"
        return "parameter" if node.requires_grad and node.op.name == "leaf" else "input"

    @cached_property
    def uses(self) -> Mapping[Node, Sequence[Use]]:
        """Where each node is an operand, oldest first."""
        uses: dict[Node, list[Use]] = defaultdict(list)
        for node in self.computed:
            for position, x in enumerate(node.inputs):
                uses[x].append(Use(node, position))
        return uses

    @cached_property
    def loops(self) -> Sequence[Loop]:
        """The outermost loops, oldest first."""
        return loops_in(self.computed, self.uses)

    def check_fresh(self) -> None:
        """Raise what `backward` would, if the numbers no longer follow from one another."""
        check_unchanged(self.computed)
        for node in self.nodes:
            if node.requires_grad and isinstance(node.op, Marker):
                raise node.op.error()

    def _merge_pieces(self) -> None:
        """Each `xs[t]` in a program is a new array, but they are one thing to its reader."""
        firsts: dict[Any, Node] = {}
        same = {}
        for node, piece in list(self.pieces.items()):
            key = str(piece), piece.is_guess, np.shape(node.data), np.result_type(node.data)
            is_bare = node.op is CONSTANT and node.label is None
            if is_bare and (first := firsts.setdefault(key, node)) is not node:
                same[node] = first
                del self.pieces[node]
                self.names.pop(node, None)
        for node in self.computed if same else ():
            node.inputs = tuple(same.get(x, x) for x in node.inputs)
        self.nodes = [x for x in self.nodes if x not in same]

    def _name_nodes(self, entries: Sequence[Entry], copies: Mapping[Node, Node]) -> Given:
        present, taken = set(self.nodes), {entry.name for entry in entries}
        labels = Counter(x.label for x in present)
        arrays, numbers = [], []
        for entry in entries:
            if isinstance(node := entry.thing, Node):
                name, node = entry.name, copies.get(node, node)
                if node in present:
                    own = self.names.setdefault(node, [])
                    label = node.label if entry.in_module and not own else None
                    if label and labels[label] == 1 and label not in taken:
                        own.append(label)
                    own.append(name)
                    name = own[0]
                    if entry.place:
                        self.places.setdefault(node, entry.place)
                elif entry.thing in copies:
                    self.aside.setdefault(node, name)
                entry = entry._replace(name=name, thing=node.data, born=node.born)
            if isinstance(entry.thing, np.ndarray):
                arrays.append(entry)
            elif entry.born < 0:
                numbers.append(entry)
        return Given(arrays, numbers)

    def _name_constants(self) -> None:
        node_names = {name for own in self.names.values() for name in own}
        counters = {x for node in self.computed for x in row_counters(node)}
        overwritten = []
        for node in self.nodes:
            if node.requires_grad or node.inputs or node in self.names:
                continue
            entry = self.given.by_identity.get(id(origin := origin_of(node)))
            if entry is not None and not is_cast_of(origin, node.data):
                overwritten.append((node, entry.name))
            elif entry is None and node in counters:
                continue
            elif (piece := self.given.piece(node.data, origin, node.born)) is not None:
                self.pieces[node] = piece
                if piece.op is None and piece.name not in node_names:
                    self.names[node] = [piece.name]
                    if entry is not None and entry.place:
                        self.places[node] = entry.place
        # An array that has changed since keeps its name, for the numbers that the graph saw.
        seen = {piece.name: piece.whole for piece in self.pieces.values()}
        for node, name in overwritten:
            if name not in node_names and is_cast_of(seen.setdefault(name, node.data), node.data):
                self.names[node] = [name]
                self.pieces[node] = Piece(name, node.data)


def _computed_behind(root: Node) -> list[Node]:
    nodes = behind([root], lambda node: node.inputs)
    return sorted((x for x in nodes if x.inputs), key=lambda node: node.born)
