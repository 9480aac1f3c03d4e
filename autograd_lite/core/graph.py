"""A computation is a graph of nodes. Each holds a result, and remembers where it came from."""

from __future__ import annotations

import itertools
from operator import attrgetter
from typing import Any, ClassVar

from ..ops.table import LEAF, Op

births = itertools.count()


class Node:
    """`data` came of applying `op` to the data of the `inputs`. A leaf has none: it was given.

    For z = x * y, `op` is the table's row `multiply`, and the inputs are (x, y). A node
    `requires_grad` if we want its gradient, or that of a leaf behind it. Nodes are numbered as they
    are `born`. `label` and `box` are for pictures: a name, and the function that made the node.
    """

    __slots__ = ("born", "box", "data", "grad", "inputs", "label", "op", "requires_grad")
    no_gradient: ClassVar[Any]  # what `grad` holds before any gradient has arrived

    def __init__(
        self,
        data: Any,
        requires_grad: bool = True,
        op: Op = LEAF,
        inputs: tuple[Node, ...] = (),
        label: str | None = None,
    ) -> None:
        self.data = data
        self.grad = self.no_gradient
        self.requires_grad = requires_grad
        self.op = op
        self.inputs = inputs
        self.born = next(births)
        self.label = label
        self.box: Any = None


def topological_order(*roots: Node) -> list[Node]:
    """The nodes behind `roots` that want a gradient, oldest first: each follows its inputs."""
    found, seen, waiting = [], set(), [roots]
    while waiting:
        for node in waiting.pop():
            if node.requires_grad and node not in seen:
                seen.add(node)
                found.append(node)
                waiting.append(node.inputs)
    return sorted(found, key=attrgetter("born"))
