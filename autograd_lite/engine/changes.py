"""Changed leaves. A change gives a node a new birth number, so it is younger than its users."""

from collections.abc import Iterable
from types import SimpleNamespace

from ..core.forward import Value
from ..core.graph import Node, births

# No node born after the `latest` change can be stale.
changes = SimpleNamespace(latest=-1)


def change() -> int:
    """The new birth number of the nodes that are changed now."""
    changes.latest = now = next(births)
    return now


def renumber(node: Node) -> None:
    node.born = change()


def changed_parent(node: Node) -> Node | None:
    """A parent whose data is no longer what `node` was computed from."""
    return next((x for x in node.inputs if x.born > node.born), None)


def check_unchanged(order: Iterable[Node]) -> None:
    for node in order:
        if node.born > changes.latest:
            return
        if node.inputs and (leaf := changed_parent(node)) is not None:
            kind = "A Value" if isinstance(leaf, Value) else "A Tensor"
            raise RuntimeError(
                f"{repr(leaf.label) if leaf.label else kind} was changed after "
                f"{node.op.name} used it (by assigning .data, an item or .requires_grad, an "
                "optimizer step or a load), so this graph's gradient would be wrong. Call backward "
                "before the change, or run the forward pass again."
            )
