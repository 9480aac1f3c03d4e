"""The engine's sweep once more, with a person's answers put in and with some steps changed."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.backward import sweep
from ..core.graph import Node
from ..core.tensor import TensorNode
from ..engine.general_pass import GeneralPass
from ..ops import joint
from ..ops.table import LEAF, NO_PARAMS, Op, Params, arrays
from ..reading import Use

Array = NDArray[Any]
Gradients = Mapping[Any, Array]


class Step(NamedTuple):
    """What a changed rule has to work with. `sent` has the gradient of each earlier node."""

    op: Op
    position: int
    g: Any
    out: Any
    args: Sequence[Any]
    params: Params
    sent: Gradients

    def usual(self, **others: Any) -> Any:
        """What the rule gave before this change, perhaps with another `g`, `out` or `args`."""
        step = self._replace(**others) if others else self
        return self.op.pull(self.position, arrays, step.g, step.out, step.args, self.params)

    def with_operand(self, position: int, value: Any) -> Any:
        return self.usual(args=[value if i == position else x for i, x in enumerate(self.args)])


Rule = Callable[[Step], Any]
Rules = Mapping[Use, Rule]


def nothing(step: Step) -> Array:
    return np.zeros(np.shape(step.args[step.position]))


def is_joint(node: Any) -> bool:
    """An operation with several results has one rule for all, which is not taken apart."""
    return node.op is joint.part or isinstance(node.op, joint.Joint)


class _Changed(Op):
    """A row of the table with another rule for one operand."""

    def __init__(self, op: Op, position: int, rule: Rule, sent: Gradients) -> None:
        super().__init__(op.name, op.forward, listed=False, kind=op.kind)
        self.op, self._position, self._rule, self._sent = op, position, rule, sent

    def pull(
        self, position: int, xp: Any, g: Any, out: Any, args: Sequence[Any], params: Params
    ) -> Any:
        if position != self._position:
            return self.op.pull(position, xp, g, out, args, params)
        return np.asarray(self._rule(Step(self.op, position, g, out, args, params, self._sent)))


def replay(
    order: list[Any],
    answers: Gradients,
    changes: Iterable[Rules] = (),
    earlier: Gradients | None = None,
) -> dict[Any, Array]:
    """What arrives at each node of `order`, when a node in `answers` sends that on instead.

    The nodes must be twins, since their slots are written. A changed rule that asks for the
    gradient of a node outside `order` gets it from `earlier`.
    """
    arrived: dict[Any, Array] = {}
    sent = ChainMap(answers, arrived, earlier or {})  # type: ignore[arg-type]
    wanted = set(order)
    rows: dict[Any, Op] = {}
    for rules in changes:
        for (node, position), rule in rules.items():
            if node in wanted and not is_joint(node):
                rows.setdefault(node, node.op)
                node.op = _Changed(node.op, position, rule, sent)
    step = GeneralPass(order, wanted=wanted)
    step._origins = None  # a NaN that a mistake makes is no anomaly of the user's

    def note(node: Any) -> None:
        arrived[node] = np.zeros(node.data.shape) if node.grad is None else node.grad

    def pass_back(node: Any) -> None:
        note(node)
        node.grad = answers.get(node, node.grad)
        step(node)

    leaves = [node for node in order if not node.inputs]
    try:
        for leaf in leaves:
            leaf.grad = None
        sweep(order, np.ones(order[-1].data.shape), pass_back)
    finally:
        for node, row in rows.items():
            node.op = row
    for leaf in leaves:
        note(leaf)
    return arrived


def twin(value: Any, like: Any = None, parents: Iterable[Node] = ()) -> Any:
    """A tracked node in float64, with the operation of `like` if there is one."""
    if like is None or not isinstance(like.op, joint.Joint):
        value = np.asarray(value, float)
    row = LEAF if like is None else like.op
    while isinstance(row, _Changed):  # a changed rule may ask for a twin in the midst of a replay
        row = row.op
    node = TensorNode(value, True, row, tuple(parents))
    node.params, node.box = getattr(like, "params", NO_PARAMS), getattr(like, "box", None)
    return node


def pulled_through(
    members: Sequence[Any], source: Any, g: Array, *, at: Any = None, constant: Iterable[Any] = ()
) -> Array:
    """What `source` gets when the last of `members` gets `g`, if its value were `at`.

    Nothing passes through the members that are held `constant`.
    """
    twins = {source: twin(source.data if at is None else at)}
    for member in members:
        parents = [twins.get(x, x) for x in member.inputs]
        value = member.data
        if at is not None:
            value = member.op.compute([x.data for x in parents], member.params)
        twins[member] = twin(value, member, parents)
    held = {twins[x]: np.zeros(x.data.shape) for x in constant}
    return replay(list(twins.values()), {**held, twins[members[-1]]: g})[twins[source]]
