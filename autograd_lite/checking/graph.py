"""The named graph as a replay needs it: its tracked nodes, as arrays of float64."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from .. import reading
from ..core.graph import Node, topological_order
from ..derivation import Steps
from ..engine.boxes import boxes_of, members
from ..engine.variable import Variable
from ..ops import Kind
from ..ops.table import CONSTANT
from ..reading import Use
from .replay import Array, Gradients, Rule, Rules, Step, nothing, replay, twin

# The time of a replay is estimated, and not measured, so that a verdict is the same everywhere.
SECONDS_A_NODE, SECONDS_A_NUMBER, SECONDS_A_PRODUCT = 15e-6, 4e-9, 5e-11
MOST_NEAR = 30


class Region(NamedTuple):
    """The steps that lead to an answer, from the root and the answers before it: its `frontier`."""

    order: list[Any]
    frontier: set[Any]
    receivers: set[Any]


class Graph:
    """`order` has a twin of each tracked node, and `truth` has the engine's gradient for each.

    `spent` counts the work that has been done on it, in estimated seconds.
    """

    def __init__(self, named: reading.Graph) -> None:
        self.named = named
        originals, found = topological_order(named.root), reading.Sweep(named).gradients
        self.is_float32 = any(getattr(x.data, "dtype", None) == np.float32 for x in originals)
        self.twins: dict[Node, Any] = {}
        for node in originals:
            self.twins[node] = twin(node.data, node, [self.twins.get(x, x) for x in node.inputs])
        self.originals = {copy: node for node, copy in self.twins.items()}
        self.order = list(self.originals)
        self.root = self.order[-1]
        self.truth = {
            node: np.asarray(found[x], float) if x in found else np.zeros(node.data.shape)
            for node, x in self.originals.items()
            if node.data.dtype != object
        }
        self.uses: dict[Any, list[Use]] = {node: [] for node in self.order}
        for node in self.order:
            for edge in edges_of(node):
                self.uses[edge.operand].append(edge)
        self._seconds = {node: _seconds_for(node) for node in self.order}
        self.seconds, self.spent = sum(self._seconds.values()), 0.0
        self.shifts: dict[Use, Rule] = {}
        self.names = {self.twins.get(x, x): name for x in named.nodes if (name := named.name(x))}

    def twin_of(self, thing: Any) -> Any:
        """That of a user's `Value` or `Tensor`, or of a node of the named graph, if it has one."""
        node: Any = self.named.copy_of(thing) if isinstance(thing, Variable) else thing
        return self.twins.get(node)

    @property
    def original_names(self) -> dict[Node, str]:
        return {self.originals.get(node, node): name for node, name in self.names.items()}

    def replay(
        self,
        order: list[Any],
        answers: Gradients,
        changes: Iterable[Rules] = (),
        earlier: Gradients | None = None,
    ) -> dict[Any, Array]:
        changes = [self._masks, self.shifts, *changes]
        self.spent += sum(map(self._seconds.__getitem__, order))
        self.spend(sum(map(len, changes)) / 2)
        return replay(order, answers, changes, earlier)

    def spend(self, steps: float) -> None:
        """Count other work, of so many `steps` that each take as long as a small node's rule."""
        self.spent += steps * SECONDS_A_NODE

    def hold_shifts(self, answered: Container[Any]) -> None:
        """Take as constant each maximum that only keeps exp from overflowing, as most people do."""
        self.shifts = {}
        share = 1e-5 if self.is_float32 else 1e-12
        for node in self.computed:
            if node.op.name == "max" and node not in answered:
                least = share * size_of(self.truth[node.inputs[0]])
                if size_of(self.truth[node]) < least:
                    self.shifts[Use(node, 0)] = nothing

    @cached_property
    def _masks(self) -> Rules:
        """Where the engine's masks keep out the NaN of a branch not taken, so must a replay."""

        def masked(step: Step) -> Array:
            return np.where(np.isnan(share := step.usual()), 0.0, share)

        plain = replay(self.order, {})
        return {
            edge: masked
            for node, truth in self.truth.items()
            if np.isnan(plain[node]).any() and not np.isnan(truth).any()
            for edge in self.uses[node]
            if edge.user in self.truth
        }

    def region(self, targets: Sequence[Any], answered: Container[Any]) -> Region:
        receivers, frontier, stack = set(targets), set(), list(targets)
        while stack:
            for user, _ in self.uses[stack.pop()]:
                if user in answered or user is self.root:
                    frontier.add(user)
                elif user not in receivers:
                    receivers.add(user)
                    stack.append(user)
        order = sorted(receivers | frontier, key=lambda node: node.born)
        self.spend(len(order) / 4)
        return Region(order, frontier, receivers)

    def turn(self, node: Any) -> tuple[int, bool, int]:
        """Sorts nodes as a person takes them: from the root back, a layer's weights after its δ."""
        if node.inputs or not self.uses[node]:
            return -node.born, False, 0
        users = [edge.user for edge in self.uses[node]]
        return -min(self._end_of_layer(user).born for user in users), True, users[0].born

    def _end_of_layer(self, node: Any) -> Any:
        while node not in self.names and len(uses := self.uses[node]) == 1:
            user = uses[0].user
            if not (is_rearranging(node) or is_rearranging(user) or user.op.name == "add"):
                break
            node = uses[0].user
        return node

    def christen(self, node: Any) -> str:
        """The name of `node`. Leaves that have none are x1, x2 and so on, as `derive` has them."""
        if node not in self.names and node.inputs:
            self.names[node] = f"{self.function_of(node)}_{self.order.index(node) + 1}"
        elif node not in self.names:
            taken = {*self.named.direct, *self.names.values()}
            free = (name for i in count(1) if (name := f"x{i}") not in taken)
            for leaf in (x for x in self.order if not x.inputs and x not in self.names):
                self.names[leaf] = next(free)
        return self.names[node]

    def describe(self, node: Any) -> str:
        """The name of `node`, or else its expression."""
        if node in self.hidden and not self.is_unseen(node):
            node = behind(node)
        if node in self.names:
            return self.names[node]
        if not node.inputs:
            return "an unnamed input"
        return self.describe_step(node)

    def describe_step(self, node: Any) -> str:
        """The expression that made `node`, or the call of which it is an inner step."""
        shown = self.hidden.get(node, node)
        return f"`{self._steps.sketch(self.originals.get(shown, shown))}`"

    @cached_property
    def _steps(self) -> Steps:
        return Steps(self.named, self.original_names)

    def function_of(self, node: Any) -> str:
        """The function that the user called to make `node`, perhaps as one of its inner steps."""
        result = self.hidden.get(node, node)
        boxes = (box.name for box in boxes_of(result) if box.module is None)
        return str(next(boxes, result.op.name))

    @cached_property
    def hidden(self) -> dict[Any, Any]:
        """The inner steps of our functions, which the user never sees, and each one's result."""
        found: dict[Any, Any] = {}
        for node, result in self.twins.items():
            for box in (box for box in boxes_of(node) if box.module is None):
                inner = (self.twins.get(x) for x in members(node, box) if x is not node)
                found |= {x: result for x in inner if x is not None and x not in self.names}
        return found

    def is_unseen(self, node: Any) -> bool:
        """Whether `node` is an inner step, and more than one of the user's values rearranged."""
        return node in self.hidden and behind(node) in self.hidden

    def named_below(self, node: Any, within: Container[Any]) -> Any:
        """The named node in whose line the gradient of `node` is first used."""
        while node not in self.names:
            if not (parents := [x for x in node.inputs if x in within]):
                break
            node = parents[0]
        return node

    @cached_property
    def computed(self) -> list[Any]:
        return [node for node in self.order if node.inputs]

    @cached_property
    def number(self) -> dict[Any, int]:
        """Each computed node's place among them."""
        return {node: i for i, node in enumerate(self.computed)}

    def named_near(self, user: Any, fit: Callable[[Any], bool], most: int) -> list[Any]:
        """The named nodes that `fit`, and were made, or first used, nearest to `user`."""
        places, nodes = self._named_in_order
        middle = bisect(places, here := self.number[user])
        near = range(max(middle - MOST_NEAR, 0), min(middle + MOST_NEAR, len(nodes)))
        alike = (i for i in near if fit(nodes[i]))
        return [nodes[i] for i in sorted(alike, key=lambda i: abs(places[i] - here))[:most]]

    @cached_property
    def _named_in_order(self) -> tuple[list[int], list[Any]]:
        places = {x: self.number[y] for y in self.computed[::-1] for x in y.inputs} | self.number
        nodes = sorted((x for x in self.names if x in places), key=places.__getitem__)
        return [places[x] for x in nodes], nodes

    @cached_property
    def periods(self) -> list[int]:
        """How many tracked nodes a turn of each loop makes, the longest loops first."""
        loops = sorted(self.named.loops, key=lambda loop: -len(loop.places))
        return list(dict.fromkeys(map(self._period, loops)))[:3]

    @cached_property
    def before_loop(self) -> dict[Any, int]:
        """For a first state, the number that it would have had if an earlier turn had made it."""
        return {
            self.twins.get(first, first): self.number[self.twins[next_]] - self._period(loop)
            for loop in self.named.loops
            for first, next_ in loop.starts.items()
            if next_ in self.twins and not first.inputs
        }

    def _period(self, loop: reading.Loop) -> int:
        return sum(node in self.twins for node in loop.turns[-1])

    def turns(self, node: Any, period: int) -> list[Any]:
        """The nodes that the line of `node` makes in each turn of a loop."""
        spaced = self.computed[self.number[node] % period :: period]
        return [x for x in spaced if x.op is node.op]

    @cached_property
    def depth(self) -> dict[Any, int]:
        """How many products lie between the root and each node: the same throughout a layer."""
        depth: dict[Any, int] = {}
        for node in reversed(self.order):
            above = (depth[x] + is_weighing(x) for x, _ in self.uses[node])
            depth[node] = max(above, default=0)
        return depth


def size_of(array: Any) -> float:
    return float(np.abs(array).max(initial=0.0))


def edges_of(node: Any) -> list[Use]:
    return [Use(node, i) for i, parent in enumerate(node.inputs) if parent.requires_grad]


def is_literal(node: Any) -> bool:
    """Whether `node` is a bare number in a formula."""
    return node.op is CONSTANT and np.size(node.data) == 1


def is_product(node: Any) -> bool:
    return node.op.kind is Kind.PRODUCT


def is_rearranging(node: Any) -> bool:
    return node.op.kind in (Kind.COPY, Kind.REARRANGE)


def behind(node: Any) -> Any:
    """`node`, or what it is a transpose or a reshape of."""
    while is_rearranging(node):
        node = node.inputs[0]
    return node


def is_weight(node: Any) -> bool:
    return bool(node.requires_grad and not behind(node).inputs)


def is_weighing(node: Any) -> bool:
    is_scaled = node.op.name == "multiply" and any(map(is_weight, node.inputs))
    return is_product(node) or is_scaled


def _seconds_for(node: Any) -> float:
    terms = node.inputs[0].data.shape[-1] if is_product(node) else 0
    a_number = SECONDS_A_NUMBER + SECONDS_A_PRODUCT * terms
    return float(SECONDS_A_NODE * max(len(node.inputs), 1) + a_number * node.data.size)
