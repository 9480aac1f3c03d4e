"""The named graph as a replay needs it, and a count of the work that is done on it."""

from bisect import bisect
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cached_property
from itertools import count, filterfalse
from typing import Any, NamedTuple

import numpy as np

from .. import reading
from ..core.graph import topological_order
from ..derivation import Steps
from ..engine.boxes import boxes_of, members
from ..engine.variable import Variable
from .nodes import Array, Edge, Gradients, Node, size_of
from .replay import Rule, Rules, nothing, replay

# The time of a replay is estimated, and not measured, so that a verdict is the same everywhere.
SECONDS_A_NODE, SECONDS_A_NUMBER, SECONDS_A_PRODUCT = 15e-6, 4e-9, 5e-11
MOST_NEAR = 30


class Region(NamedTuple):
    """The steps that lead to an answer, from the root and the answers before it: its `frontier`."""

    order: list[Node]
    frontier: set[Node]
    receivers: set[Node]

    def feels(self, rules: Rules) -> bool:
        return any(edge.operand in self.receivers for edge in rules)


class Graph:
    """`order` has the tracked nodes, and `truth` has the engine's gradient for each.

    `number` is a computed node's place among them. `spent` is in estimated seconds.
    """

    def __init__(self, named: reading.Graph) -> None:
        self.named, self.nodes = named, dict[Any, Node]()
        tracked = {x: i for i, x in enumerate(topological_order(named.root))}
        for x in named.nodes:
            self.nodes[x] = Node(self, x, [self.nodes[y] for y in x.inputs], tracked.get(x, -1))
        self.order = [self.nodes[x] for x in tracked]
        self.root, self.computed = self.order[-1], [x for x in self.order if x.inputs]
        self.number = {node: i for i, node in enumerate(self.computed)}
        self.is_float32 = any(getattr(x.data, "dtype", None) == np.float32 for x in tracked)
        found = reading.Sweep(named).gradients
        self.truth = {
            x: np.asarray(found.get(x.original, np.zeros(x.shape)), float)
            for x in self.order
            if x.data.dtype != object
        }
        for result in self.computed:
            for box in (box for box in boxes_of(result.original) if box.module is None):
                for node in map(self.nodes.get, members(result.original, box)[:-1]):
                    if node and node.is_tracked and not node.name:
                        node.result = result
        self._seconds = {node: _seconds_for(node) for node in self.order}
        self.seconds, self.spent = sum(self._seconds.values()), 0.0
        self.shifts: dict[Edge, Rule] = {}
        self.blurred: dict[tuple[float, float], list[Gradients]] = {}  # by the size of the errors

    def find(self, thing: Any) -> Node | None:
        """The tracked node for a user's `Value` or `Tensor`, or for a node of the named graph."""
        node = self.nodes.get(self.named.copy_of(thing) if isinstance(thing, Variable) else thing)
        return node if node and node.is_tracked else None

    @property
    def names(self) -> dict[Any, str]:
        return {x: node.name for x, node in self.nodes.items() if node.name}

    @cached_property
    def steps(self) -> Steps:
        return Steps(self.named, self.names)

    def christen(self, node: Node) -> str:
        """The name of `node`. Leaves that have none are x1, x2 and so on, as `derive` has them."""
        if node.inputs:
            node.name = node.name or f"{node.function}_{node.born + 1}"
        elif not node.name:
            taken = {*self.named.direct, *self.names.values()}
            free = (name for i in count(1) if (name := f"x{i}") not in taken)
            for leaf in (x for x in self.order if not x.inputs):
                leaf.name = leaf.name or next(free)
        return str(node.name)

    def replay(
        self,
        *changes: Rules,
        sent: Gradients | None = None,
        order: Sequence[Node] = (),
        earlier: Gradients | None = None,
    ) -> dict[Node, Array]:
        """Of the whole graph, unless there is an `order`."""
        order, changes = order or self.order, (self._masks, self.shifts, *changes)
        self.spent += sum(map(self._seconds.__getitem__, order))
        self.spend(sum(map(len, changes)) / 2)
        return replay(order, sent or {}, changes, earlier)

    def spend(self, steps: float) -> None:
        """Count other work, of so many `steps` that each take as long as a small node's rule."""
        self.spent += steps * SECONDS_A_NODE

    def hold_shifts(self, answered: Container[Node]) -> None:
        """Take as constant each maximum that only keeps exp from overflowing, as most people do."""
        share = 1e-5 if self.is_float32 else 1e-12
        self.shifts = {
            x.edges[0]: nothing
            for x in self.computed
            if x.does("max") and x not in answered
            if size_of(self.truth[x]) < share * size_of(self.truth[x.inputs[0]])
        }

    @cached_property
    def _masks(self) -> Rules:
        """Where the engine's masks keep out the NaN of a branch not taken, so must a replay."""
        plain = replay(self.order, {})
        return {
            edge: lambda step: np.where(np.isnan(share := step.usual()), 0.0, share)
            for node, truth in self.truth.items()
            if np.isnan(plain[node]).any() and not np.isnan(truth).any()
            for edge in node.uses
        }

    def region(self, targets: Iterable[Node], answered: Container[Node] = ()) -> Region:
        def is_start(node: Node) -> bool:
            return node in answered or node is self.root

        receivers = set(reading.behind([*targets], lambda x: [*filterfalse(is_start, x.users)]))
        frontier = {user for x in receivers for user in x.users if is_start(user)}
        order = sorted(receivers | frontier, key=lambda node: node.born)
        self.spend(len(order) / 4)
        return Region(order, frontier, receivers)

    def named_near(self, user: Node, fit: Callable[[Node], bool]) -> list[Node]:
        """The named nodes that `fit`, those first that were made, or used, nearest to `user`."""
        middle = bisect(self._named, here := self.number[user], key=lambda pair: pair[0])
        near = self._named[max(middle - MOST_NEAR, 0) : middle + MOST_NEAR]
        return [x for _, x in sorted(near, key=lambda pair: abs(pair[0] - here)) if fit(x)]

    @cached_property
    def _named(self) -> list[tuple[int, Node]]:
        places = {x: self.number[y] for y in self.computed[::-1] for x in y.inputs} | self.number
        named = ((places[x], x) for x in self.nodes.values() if x.name and x in places)
        return sorted(named, key=lambda pair: pair[0])

    @cached_property
    def periods(self) -> list[int]:
        """How many tracked nodes a turn of each loop makes, the longest loops first."""
        loops = sorted(self.named.loops, key=lambda loop: -len(loop.places))
        return list(dict.fromkeys(map(self._period, loops)))[:3]

    @cached_property
    def before_loop(self) -> dict[Node, int]:
        """For a first state, the number that it would have had if an earlier turn had made it."""
        return {
            self.nodes[first]: self.number[state] - self._period(loop)
            for loop in self.named.loops
            for first, later in loop.starts.items()
            if (state := self.find(later)) and not first.inputs
        }

    def _period(self, loop: reading.Loop) -> int:
        return sum(self.nodes[x].is_tracked for x in loop.turns[-1])

    def turns(self, node: Node, period: int) -> list[Node]:
        """The nodes that the line of `node` makes in each turn of a loop."""
        return [x for x in self.computed[self.number[node] % period :: period] if x.op is node.op]

    @cached_property
    def depth(self) -> dict[Node, int]:
        """How many products lie between the root and each node: the same throughout a layer."""
        depth: dict[Node, int] = {}
        for node in reversed(self.order):
            depth[node] = max((depth[x] + x.is_weighing for x in node.users), default=0)
        return depth


def _seconds_for(node: Node) -> float:
    terms = node.inputs[0].shape[-1] if node.is_product else 0
    a_number = SECONDS_A_NUMBER + SECONDS_A_PRODUCT * terms
    return float(SECONDS_A_NODE * max(len(node.inputs), 1) + a_number * node.size)
