"""Changed leaves. A change gives a node a new birth number, so it is younger than its users."""

from collections.abc import Sequence
from types import SimpleNamespace

from ..core.graph import Node, births
from .loans import loans, overwritten

# No node born after the `latest` change can be stale.
changes = SimpleNamespace(latest=-1)


def change() -> int:
    """The new birth number of the nodes that are changed now."""
    changes.latest = now = next(births)
    return now


def renumber(node: Node) -> None:
    node.born = change()


def check_unchanged(order: Sequence[Node]) -> None:
    for node in order:
        if node.born > changes.latest:
            break
        for x in node.inputs:
            if x.born > node.born:
                how = "assigning .data, an item or .requires_grad, an optimizer step or a load"
                raise _stale(x, node, how)
    if loans:
        for node in [x for x in order if x.no_gradient is None and x.inputs]:
            if (leaf := overwritten(node)) is not None:
                raise _stale(leaf, node, "a write into the array from .data; edit a .copy() of it")


def _stale(changed: Node, node: Node, how: str) -> RuntimeError:
    kind = "A Tensor" if changed.no_gradient is None else "A Value"
    return RuntimeError(
        f"{repr(changed.label) if changed.label else kind} was changed after {node.op.name} "
        f"{'made' if changed is node else 'used'} it (by {how}), so this graph's gradient would be "
        "wrong. Call backward before the change, or run the forward pass again."
    )
