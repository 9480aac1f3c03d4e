"""The backward pass once more, with a person's answers put in and with some steps changed."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.tensor import unbroadcast
from ..engine.operands import xp
from ..ops import joint
from ..ops.table import arrays
from .nodes import Array, Edge, Gradients, Node


class Step(NamedTuple):
    """What a changed rule has to work with. `sent` has the gradient of each earlier node."""

    edge: Edge
    g: Any
    out: Any
    args: Sequence[Any]
    sent: Gradients
    earlier: Sequence[Any]  # the changes that were made to this step before

    def usual(self, **others: Any) -> Any:
        """What the rule gave before this change, perhaps with another `g`, `out` or `args`."""
        edge, g, out, args, sent, earlier = self._replace(**others) if others else self
        if earlier:
            return np.asarray(earlier[-1](Step(edge, g, out, args, sent, earlier[:-1])))
        return edge.user.op.pull(edge.position, arrays, g, out, args, edge.user.params)

    def with_operand(self, position: int, value: Any) -> Any:
        return self.usual(args=[value if i == position else x for i, x in enumerate(self.args)])

    def at(self, values: Mapping[Node, Any]) -> Any:
        """What the rule gives where the forward pass had these `values`."""
        user = self.edge.user
        return self.usual(out=values[user], args=[values.get(x, x.data) for x in user.inputs])


Rule = Callable[[Step], Any]
Rules = Mapping[Edge, Rule]


def nothing(step: Step) -> Array:
    return np.zeros(step.edge.operand.shape)


def plus(error: Array) -> Rule:
    return lambda step: unbroadcast(np.asarray(step.usual()), error.shape) + error


def replay(
    order: Sequence[Node],
    answers: Gradients,
    changes: Iterable[Rules] = (),
    earlier: Gradients | None = None,
) -> dict[Node, Array]:
    """What arrives at each node of `order`, when a node in `answers` sends that on instead.

    A changed rule that asks for the gradient of a node outside `order` gets it from `earlier`.
    """
    arrived: dict[Node, Array] = {}
    sent = ChainMap(answers, arrived, earlier or {})  # type: ignore[arg-type]
    changed: dict[Edge, list[Rule]] = {}
    for rules in changes:
        for edge, rule in rules.items():
            changed.setdefault(edge, []).append(rule)
    totals: dict[Node, Any] = dict.fromkeys(order) | {order[-1]: np.ones(order[-1].shape)}
    for node in reversed(order):
        arrived[node] = np.zeros(node.shape) if totals[node] is None else totals[node]
        if (g := answers.get(node, totals[node])) is None:
            continue
        g, shares = np.asarray(g), _joint_shares(node, g) if node.is_joint else None
        for edge in node.edges:
            if (x := edge.operand) not in totals:
                continue
            if shares is not None:
                share = shares[edge.position]
            elif edge in changed:
                share = Step(edge, g, node.data, node.args, sent, changed[edge]).usual()
            else:
                share = edge.share(g)
            if share is not None:
                share = unbroadcast(np.asarray(share, x.data.dtype), x.shape)
                totals[x] = np.asarray(share if totals[x] is None else totals[x] + share)
    return arrived


def _joint_shares(node: Node, g: Any) -> Sequence[Any]:
    """The gradients of several results wait for one another, in an array of objects."""
    if node.op is not joint.part:
        wanted = [x.is_tracked for x in node.inputs]
        gs = [None if type(x) is int else np.asarray(x) for x in g]
        return list(node.op.pull_all(xp, gs, list(node.data), node.args, wanted, node.params))
    waiting = np.zeros(node.inputs[0].shape, object)
    waiting[node.params["index"]] = g
    return [waiting]
