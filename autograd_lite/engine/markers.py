"""Rows that mark a node through which no gradient can pass."""

from collections.abc import Callable, Iterable

from ..core.graph import Node
from ..ops.table import LEAF, Op


class Marker(Op):
    """Takes the place of a tracked node's operation. A sweep that meets it raises its `error`."""

    def __init__(self, name: str, error: Callable[[], Exception]) -> None:
        super().__init__(name, lambda: None, listed=False)
        self.error = error


# A transform's own variable, once the transform has returned: nobody waits for its gradient.
SPENT = Op("leaf", lambda: None, listed=False)
EDITED = Marker(
    "edited",
    lambda: RuntimeError(
        "backward reached a computed node whose .data was overwritten, so its inputs no longer "
        "explain it. Compute the new value with operations, or edit a .detach() copy."
    ),
)
COMPILED = Marker(
    "jit",
    lambda: RuntimeError(
        "backward reached the result of a jit function, which carries no graph, so the leaves "
        "behind it would miss their gradient. Call backward inside the jit function, or use "
        "result.detach() to treat it as a constant."
    ),
)


def is_tracked_leaf(node: Node) -> bool:
    return node.requires_grad and node.op is LEAF


def awaits_gradient(node: Node) -> bool:
    """Whether gradients end at a tracked `node` and matter: it is a leaf, or hides some."""
    return node.op is LEAF or isinstance(node.op, Marker)


def downstream(order: Iterable[Node], is_source: Callable[[Node], bool]) -> set[Node]:
    """The nodes of a topological `order` that are sources, or are computed from one."""
    order = list(order)
    reached = set(filter(is_source, order))  # at once, since a changed leaf is out of its place
    for node in order:
        if not reached.isdisjoint(node.inputs):
            reached.add(node)
    return reached
